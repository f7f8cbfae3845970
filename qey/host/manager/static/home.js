// Home: whether this key is safe, and what to do next.

import { act, beginnings, dismissal } from "./actions.js";
import { button, card, h, hint, name, p, rows, setting } from "./dom.js";
import { NOT_SEALED } from "./lists.js";
import { page, state } from "./state.js";

/** @typedef {import("./state.js").Key} Key */
/** @typedef {{level: string, title: string, text: string, action: string, unsealed?: string, dismiss?: string}} Advice */

const VIEW_OF_KIND = {
  passkeys: "Passkeys",
  otp: "Codes",
  ssh: "Keys",
  age: "Keys",
  slots: "Keys",
};

const verdict = (level, title, text) =>
  h(`section.verdict.${level}`, {}, h("h1", {}, title), p(text));

/** @param {Key} key */
export const absent = ({ why }) => [verdict("absent", "Plug in your Qey", why)];

/** @param {Key} key */
export const busy = ({ why }) => [
  why
    ? verdict("absent", "The key is in use", `Leave it plugged in. ${why}`)
    : hint("Looking at the key…"),
];

/** @param {Key} key */
function facts(key) {
  const fact = (title, value) => h("div", {}, h("dt", {}, title), h("dd", {}, value));
  const wide = (made) => Object.assign(made, { className: "wide" });
  const passkeys = state.held.passkeys?.items.length.toLocaleString("en");
  return h(
    "dl.facts",
    {},
    fact("Name", name(key.name ?? "")),
    fact("PIN", key.has_pin ? "set" : "none"),
    fact("Protection", key.protection),
    fact("Passkeys", passkeys ?? button("Review them", () => page.go("Passkeys"), "link")),
    wide(fact("Last backup", key.last_backup)),
    key.brought_up_to && wide(fact("Last brought up to", key.brought_up_to)),
  );
}

/**
 * @param {Advice} advice
 * @param {number} at
 */
function line({ level, title, text, action, unsealed, dismiss }, at) {
  const kind = at || level === "note" ? "plain" : "primary";
  const control = unsealed
    ? button("Show them", () => page.go(VIEW_OF_KIND[unsealed], NOT_SEALED), kind, `(${title})`)
    : action && act(action, kind);
  const made = setting(title, text, control, dismiss && dismissal(dismiss, `(${text})`));
  made.classList.add(level);
  made.dataset.id = title + text; // two spares may be behind
  return made;
}

/**
 * @param {Key} key
 * @param {Advice[]} advice
 */
function summary(key, advice) {
  const has = (level) => advice.some((each) => each.level === level);
  const next = advice.length > 1 ? "Begin with the first of these." : "Here is what to do.";
  if (key.state === "fault")
    return verdict("danger", "This key cannot be used", "It signs nothing until this is mended.");
  if (has("danger")) return verdict("danger", "This key is not safe yet", next);
  if (has("due")) return verdict("due", "This key needs a moment of your time", next);
  return verdict(
    "safe",
    "This key is safe",
    "Its PIN seals its passkeys, keys and accounts, and a backup on this computer holds all of it.",
  );
}

/** @param {Key} key */
export function home(key) {
  if (key.state === "ready" && key.empty)
    return [
      verdict("note", "This key is new", "It holds nothing yet. What is it to be?"),
      beginnings(),
    ];
  /** @type {Advice[]} */
  const advice = state.held.advice?.items;
  if (!advice) return [hint("Checking the key…")];
  return [
    summary(key, advice),
    advice.length > 0 && card("", rows(advice.map(line))),
    key.state === "ready" && card("", facts(key)),
  ];
}
