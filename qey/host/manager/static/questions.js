// How the dialog shows each thing that a job can ask or wait for.

import { field, h, hint, option, p } from "./dom.js";

// A browser's password manager leaves a field for a one-time code alone.
const hidden = (label, name, value = "") =>
  field(label, { name, value, type: "password", autocomplete: "one-time-code", required: true });
const capital = (text) => text[0].toUpperCase() + text.slice(1);

/** @param {string} code */
function sheet(code) {
  const groups = code.split(" ").map((group) => h("span", {}, `${group} `));
  return [
    h(
      "div.sheet",
      {},
      h("h3", {}, "Qey recovery code"),
      h("p.recovery", {}, groups),
      p(
        "With this code and a backup, a new key takes the place of this one, and needs no PIN for it.",
      ),
      p("Keep it on paper, away from the key and from your backups. It is not shown again."),
      hint(`Made on ${new Date().toLocaleDateString("en-GB", { dateStyle: "long" })}`),
    ),
    hint("The key does not have this code yet. If you stop before the end, the sheet is void."),
  ];
}

/**
 * @param {string[]} options
 * @param {"radio" | "checkbox"} type
 */
const ticks = (options, type) =>
  h(
    "div.ticks",
    {},
    options.map((each) =>
      option(capital(each), { type, name: "tick", required: type === "radio" }),
    ),
  );

/** @param {string[]} losses */
function kept(losses) {
  const list = ticks(
    losses.map((each) => `Do not ${each}`),
    "checkbox",
  );
  const all = option("Keep all of these", {});
  const boxes = [...list.querySelectorAll("input")];
  all.onchange = () => boxes.forEach((each) => (each.checked = all.control.checked));
  list.onchange = () => (all.control.checked = boxes.every((each) => each.checked));
  return [list, losses.length > 1 && all];
}

/**
 * Give the answer of a question's form. Of options, it is a 0 or a 1 for each.
 * @param {string} kind
 * @param {any} form
 * @returns {string}
 */
export function answerOf(kind, form) {
  if (kind === "offer") return "yes";
  const ticked = [...form.querySelectorAll("[name=tick]")].map((each) => Number(each.checked));
  return form.elements.answer?.value ?? ticked.join("");
}

/**
 * What each kind of question shows, and the label of its button. `value` is an answer that was
 * refused, which the owner can now mend. A wrong PIN is not kept, since each try counts. A new
 * PIN is typed once more in full, so that it cannot have a forgotten beginning.
 * @type {Record<string, (text: string, value: string, options: string[]) => [import("./dom.js").Child, string]>}
 */
export const QUESTIONS = {
  confirm: (text) => [p(text), "Go on"],
  offer: (text) => [p(text), "Yes"],
  choose: (text, _, options) => [[p(text), ticks(options, "radio")], "Go on"],
  keep: (text, _, options) => [[p(text), kept(options)], "Update"],
  retry: (text) => [p(text), "Try again"],
  text: (text, value) => [field(capital(text), { name: "answer", value, required: true }), "Go on"],
  code: (text, value) => [
    field(capital(text), { name: "answer", value, required: true, className: "typed-code" }),
    "Go on",
  ],
  secret: (text) => [hidden(capital(text), "answer"), "Go on"],
  new: (text, value) => [
    [hidden(capital(text), "answer", value), hidden("Once more", "again")],
    "Go on",
  ],
  sheet: (code) => [sheet(code), "I have it on paper"],
};

/**
 * Word a request for a touch for a key with a screen, whose wired button does not count.
 * @param {string} wanted
 */
export const onAScreen = (wanted) =>
  wanted
    .replace(/^Touch the key's button\./, "Approve that on the key's screen.")
    .replace(/^Touch the key, or approve on its screen,/, "Approve on the key's screen")
    .replace(/^Touch the (key|Qey) /, "Approve on the key's screen ")
    .replace(/^Hold the key's button/, "Hold the button that the key's screen names");
