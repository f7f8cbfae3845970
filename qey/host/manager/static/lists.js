// What the lists of passkeys, accounts and keys have in common.

import { button, buttons, card, hint, p, tag } from "./dom.js";
import { state } from "./state.js";
import { run } from "./task.js";

/** @typedef {import("./state.js").Part} Part */

export const NOT_SEALED = "not sealed";

/**
 * Say whether to mark an item. Without a PIN nothing is sealed, and Home says that once.
 * @param {{sealed: boolean}} item
 */
export const isExposed = (item) => state.key.has_pin && !item.sealed;

/** @param {{sealed: boolean}} item */
export const sealMark = (item) =>
  isExposed(item) &&
  Object.assign(tag(NOT_SEALED, "due"), {
    title: "A copy of the card may give this away without the PIN.",
  });

/**
 * Stand in for a list that the page does not have: it is on its way, or else it takes the PIN.
 * @param {Part} part
 * @param {string} text
 * @param {string} label of the button that asks for it
 */
export function unlisted(part, text, label) {
  if (part !== "passkeys" && !state.key.locked && !state.held[part])
    return hint("Reading the key…");
  const keep = ({ stamp, items }) => void (state.held[part] = { stamp, items });
  const read = () => run(state.view, part, { keep });
  return card("", p(text), buttons(button(label, read, "primary")));
}

/**
 * Take a deleted item out of its list.
 * @param {Part} part
 * @param {object} item
 */
export function forget(part, item) {
  const list = state.held[part];
  if (list?.items) list.items = list.items.filter((each) => each !== item);
}
