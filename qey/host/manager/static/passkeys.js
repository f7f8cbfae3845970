// Passkeys: searching, renaming and deleting.

import { act } from "./actions.js";
import {
  NAME_LIMIT,
  button,
  buttons,
  card,
  count,
  h,
  hint,
  item,
  name,
  nameField,
  p,
  quoted,
  tag,
} from "./dom.js";
import { NOT_SEALED, forget, isExposed, sealMark, unlisted } from "./lists.js";
import { place, searchable } from "./search.js";
import { state } from "./state.js";
import { run } from "./task.js";

/**
 * @typedef {object} Passkey
 * @property {string} id
 * @property {string} short_id
 * @property {string} user_id
 * @property {string} site
 * @property {string} name
 * @property {string} display_name
 * @property {string} algorithm
 * @property {boolean} post_quantum
 * @property {boolean} sealed
 */

/** @param {Passkey} passkey */
const names = (passkey) => [...new Set([passkey.name, passkey.display_name])].filter(Boolean);
/** @param {Passkey} passkey */
const details = (passkey) => [passkey.algorithm, `ID ${passkey.short_id}`];
/**
 * Tell a passkey from all others, even from one with the same site and names.
 * @param {Passkey} passkey
 */
const described = (passkey) =>
  `${passkey.site} (${[...names(passkey).map(quoted), ...details(passkey)].join(", ")})`;

/** @param {Passkey} passkey */
function rename(passkey) {
  const parts = [
    nameField("User name", { name: "name", value: passkey.name }),
    nameField("Display name", { name: "display_name", value: passkey.display_name }),
    hint(`${NAME_LIMIT} Only the key's own list changes, and the site keeps its name for you.`),
  ];
  const keep = (done) => {
    place().renamed = Object.assign(passkey, done.item);
    return `Renamed the passkey for ${described(passkey)}.`;
  };
  const form = { parts, label: "Rename" };
  const title = `Rename the passkey for ${described(passkey)}`;
  run(title, "rename_passkey", { form, given: passkey, keep });
}

/** @param {Passkey} passkey */
function remove(passkey) {
  const keep = () => {
    forget("passkeys", passkey);
    return `Deleted the passkey for ${described(passkey)}.`;
  };
  run(`Delete the passkey for ${described(passkey)}`, "delete_passkey", { given: passkey, keep });
}

/** @param {Passkey} passkey */
const line = (passkey) =>
  item(
    passkey.id,
    [
      h(
        "h3",
        {},
        name(passkey.site),
        passkey.post_quantum && tag("post-quantum", "safe"),
        sealMark(passkey),
      ),
      hint(
        names(passkey).map((each) => [name(each), " · "]),
        details(passkey).join(" · "),
      ),
    ],
    button("Rename", () => rename(passkey), "plain", described(passkey)),
    button("Delete", () => remove(passkey), "plain", described(passkey)),
  );

/** @param {Passkey} passkey */
const words = (passkey) => [
  passkey.site,
  ...names(passkey),
  ...details(passkey),
  passkey.post_quantum ? "post-quantum" : "",
  isExposed(passkey) ? NOT_SEALED : "",
];

/** @param {import("./state.js").Key} key */
export function passkeys(key) {
  /** @type {Passkey[]} */
  const held = state.held.passkeys?.items;
  const title = h("h1", {}, "Passkeys");
  if (!key.has_pin) {
    const begin = act(key.empty ? "set_up" : "set_pin", "primary");
    return [
      title,
      card("", p("The key lists its passkeys only once it has a PIN."), buttons(begin)),
    ];
  }
  if (!held) {
    const why =
      "The key shows its passkeys to whoever knows its PIN, and asks again after a change.";
    return [title, unlisted("passkeys", why, "Show the passkeys")];
  }
  const postQuantum = held.filter((each) => each.post_quantum).length.toLocaleString("en");
  const total = held.length
    ? `${count(held.length, "passkey")}, ${postQuantum} post-quantum.`
    : "The key holds no passkeys. A site makes one when you add a passkey there.";
  return [
    title,
    card("", p(total), held.length > 0 && searchable("Search passkeys", held, words, line)),
    hint(
      "Where the key is only a second factor beside a password, it stores nothing, so those sites are not listed.",
    ),
  ];
}
