// Passkeys: searching, renaming and deleting.

import { act } from "./actions.js";
import { fill, run } from "./dialog.js";
import {
  button,
  buttons,
  card,
  count,
  field,
  h,
  hint,
  name,
  p,
  row,
  searchable,
  tag,
} from "./dom.js";
import { state } from "./state.js";

export const search = {};

const load = () => run("Passkeys", "passkeys", {}, (done) => (state.held.passkeys = done.passkeys));

async function rename(passkey) {
  const fields = [
    hint("Only the key's own list changes. The site keeps its name for you."),
    field("User name", { name: "name", value: passkey.name }),
    field("Display name", { name: "display_name", value: passkey.display_name }),
  ];
  const names = await fill("Rename the passkey", fields, "Rename");
  run("Rename the passkey", "rename_passkey", names && { ...passkey, ...names }, (done) =>
    Object.assign(passkey, done),
  );
}

function remove(passkey) {
  const forget = () =>
    (state.held.passkeys = state.held.passkeys?.filter((each) => each !== passkey));
  run(
    `Delete the passkey for ${passkey.site} (${name(passkey.name).textContent})`,
    "delete_passkey",
    passkey,
    forget,
  );
}

const marks = (passkey) =>
  [passkey.post_quantum && "post-quantum", passkey.sealed === false && "not sealed"].filter(
    Boolean,
  );

function line(passkey) {
  const about = `${passkey.site} ${passkey.name}`;
  const tags = marks(passkey).map((mark) => tag(mark, mark === "not sealed" ? "due" : "safe"));
  const names = [...new Set([passkey.name, passkey.display_name])]
    .filter(Boolean)
    .map((each) => [name(each), " · "]);
  return row(
    [h("h3", {}, name(passkey.site), tags), hint(...names, passkey.algorithm)],
    button("Rename", () => rename(passkey), "plain", about),
    button("Delete", () => remove(passkey), "plain", about),
  );
}

export function passkeys(key) {
  const held = state.held.passkeys;
  const title = h("h1", {}, "Passkeys");
  if (!key.has_pin)
    return [
      title,
      card(
        "",
        p("The key lists its passkeys only once it has a PIN."),
        buttons(act("set_pin", "primary")),
      ),
    ];
  if (!held)
    return [
      title,
      card(
        "",
        p("The key shows its passkeys to whoever knows its PIN."),
        buttons(button("Show the passkeys", load, "primary")),
      ),
    ];
  const text = (each) => [each.site, each.name, each.display_name, ...marks(each)].join(" ");
  const total = `${count(held.length, "passkey")}, ${held.filter((each) => each.post_quantum).length.toLocaleString("en")} post-quantum.`;
  return [
    title,
    card(
      "",
      h(
        "div.bar",
        {},
        p(
          held.length
            ? total
            : "The key holds no passkeys. A site makes one when you add a passkey there.",
        ),
        button("Read again", load),
      ),
      held.length > 0 && searchable("Search passkeys", held, search, text, line),
    ),
    hint(
      "Where the key is only a second factor beside a password, it stores nothing, so those sites are not listed.",
    ),
  ];
}
