// Backup, and Settings.

import { act } from "./actions.js";
import { run } from "./dialog.js";
import { button, card, h, hint, rows, setting } from "./dom.js";

export function backup(key) {
  const { folder, newest } = key.backups;
  const isThere = key.state !== "absent";
  const inUse = isThere && !key.empty;
  const last = key.has_recovery
    ? `Last backup: ${key.last_backup ?? "not known"}.`
    : "The key first needs a recovery code; see Home.";
  const toRestore = key.empty
    ? "Fill this empty key from a backup."
    : "That needs an empty key.";
  return [
    h("h1", {}, "Backup"),
    card(
      "",
      rows([
        inUse && setting("This key", last, key.has_recovery && act("backup", "primary")),
        setting(
          "Your paper and your file",
          "Now and then, make sure that the two still go together.",
          act("check_backup"),
        ),
        setting(
          "A spare",
          "Make a backup of the main key first, and then plug in the spare in its place.",
          key.state === "ready" && act("spare"),
        ),
        inUse &&
          key.has_recovery &&
          setting(
            "A lost paper",
            "Without the code no backup opens. The key's card can give it a new one.",
            act("code_by_card"),
          ),
        inUse &&
          setting(
            "Your other key's new code",
            "A key and its spare need the same recovery code. This key's card can give it that.",
            act("existing_code_by_card"),
          ),
        setting("A lost or dead key", toRestore, key.empty && act("restore")),
      ]),
    ),
    hint(
      newest ? `Backups are in ${folder}, and the newest is ${newest}` : `Backups go to ${folder}`,
    ),
  ];
}

function toggle(title, text, action, isOn) {
  const change = button(
    isOn ? "Turn off" : "Turn on",
    () => run(title, action, { on: !isOn }),
    "plain",
    title,
  );
  return setting(title, `${isOn ? "On" : "Off"}. ${text}`, change);
}

export function settings(key) {
  const hasSecret = key.challenge_slots?.includes(2);
  const secret = hasSecret ? "Replace the secret" : "Make a secret";
  const inOrder = key.state === "ready";
  return [
    h("h1", {}, "Settings"),
    inOrder &&
      card(
        "",
        rows([
          setting(
            "PIN",
            "It seals what the key holds. Eight wrong tries block it.",
            key.has_pin && !key.locked && act("lock"),
            act(key.has_pin ? "change_pin" : "set_pin"),
            key.has_pin && act("reset_pin"),
          ),
          key.has_pin &&
            !key.locked &&
            toggle(
              "Ask for the PIN at every use",
              "Even where a site would take a touch alone.",
              "always_uv",
              key.always_uv,
            ),
          setting(`Protection: ${key.mode}`, key.modes[key.mode], act("protect")),
          toggle(
            "Smart card",
            "GnuPG, KeePassXC and Yubico Authenticator need it.",
            "smart_card",
            key.smart_card,
          ),
          setting(
            "KeePassXC",
            hasSecret
              ? "Slot 2 has a secret."
              : "A database can ask for this key as well as its password.",
            button(secret, () => run(secret, "challenge", {})),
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
