// Settings.

import { act, beginnings } from "./actions.js";
import { button, card, h, quoted, rows, setting } from "./dom.js";
import { run } from "./task.js";

function toggle(title, text, action, isOn) {
  const change = button(
    isOn ? "Turn off" : "Turn on",
    () => run(title, action, { given: { on: !isOn } }),
    "plain",
    title,
  );
  return setting(title, `${isOn ? "On" : "Off"}. ${text}`, change);
}

/**
 * A locked key may ask for its PIN only because it is locked, so it cannot say that this is on.
 * @param {import("./state.js").Key} key
 */
function alwaysAsk(key) {
  const title = "Ask for the PIN at every use";
  return key.locked && key.always_uv
    ? setting(title, "Unlock the key to see and change this.", act("unlock"))
    : toggle(title, "Even where a site would take a touch alone.", "always_uv", key.always_uv);
}

/** @param {import("./state.js").Key} key */
export function settings(key) {
  const inOrder = key.state === "ready";
  return [
    h("h1", {}, "Settings"),
    inOrder && key.empty && beginnings(),
    inOrder &&
      !key.empty &&
      card(
        "",
        rows([
          setting(`Name: ${quoted(key.name)}`, "Its backups carry this name.", act("name_key")),
          setting(
            "PIN",
            "It seals what the key holds. Eight wrong tries block it.",
            key.has_pin && !key.locked && act("lock"),
            act(key.has_pin ? "change_pin" : "set_pin"),
            key.has_pin && act("reset_pin"),
          ),
          key.has_pin && alwaysAsk(key),
          setting(`Protection: ${key.mode}`, key.modes[key.mode], act("protect")),
          toggle(
            "Smart card",
            "GnuPG, KeePassXC and Yubico Authenticator need it.",
            "smart_card",
            key.smart_card,
          ),
          setting(
            "If a site cannot add the key",
            "Your browser or Windows may not take a post-quantum passkey. Add the line " +
              "list_ml_dsa = false to qey.toml on the key's card, and the key makes a classical one.",
          ),
        ]),
      ),
    card(
      "",
      rows([
        setting(
          `Qey ${key.version}`,
          "A check reads all that the key holds, and changes nothing.",
          act("check"),
        ),
        setting(
          "Reset",
          "This erases the PIN, the recovery code and all that the key holds.",
          act("reset", "danger"),
        ),
      ]),
    ),
  ];
}
