// The one dialog, and the line that tells of a result which needs none.

import { button, buttons, h } from "./dom.js";

const dialog = document.querySelector("dialog");
const toast = document.getElementById("toast");
const TOAST_LASTS = 8000;

let onEscape = () => {};
let isClosedForGood = false;
let toastTimer = 0;
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  onEscape();
});
dialog.addEventListener("close", () => dialog.open || onEscape());

export const isOpen = () => dialog.open;

/**
 * @typedef {object} Controls
 * @property {[string, (form: HTMLFormElement) => void]} [submit] the button that Enter presses
 * @property {[string, () => void]} [cancel] the button that Escape presses
 * @property {boolean} [danger]
 * @property {Node} [more]
 */

/**
 * @param {string} step which tests and styles can tell the dialog's steps by
 * @param {string} title
 * @param {import("./dom.js").Child} parts
 * @param {Controls} controls
 */
export function show(step, title, parts, { submit, cancel, danger, more }) {
  const [label, act] = submit ?? [];
  /** @type {HTMLFormElement} */
  const form = h(
    "form",
    { autocomplete: "off", tabIndex: -1 },
    h("h2", { id: "dialog-title" }, title),
    parts,
    buttons(
      more,
      cancel && button(...cancel),
      label && h(`button.${danger ? "danger" : "primary"}`, {}, label),
    ),
  );
  if (isClosedForGood) return form;
  form.onsubmit = (event) => {
    event.preventDefault();
    act?.(form);
  };
  onEscape = cancel?.[1] ?? (() => act(form));
  toast.replaceChildren();
  dialog.dataset.state = step;
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  const control = [...form.querySelectorAll("input")].find(
    (each) => !each.closest("details") && (each.type !== "radio" || each.checked),
  );
  const choices = [...form.querySelectorAll("button")];
  const safest = choices.at(danger ? 0 : -1);
  (control ?? (submit || step === "failed" ? safest : form)).focus(); // a second Enter cancels no wait
  return form;
}

export function close({ forGood = false } = {}) {
  isClosedForGood ||= forGood;
  onEscape = () => {};
  dialog.close();
  dialog.replaceChildren();
}

/** @param {string[]} notes */
export const paragraphs = (notes) => notes.map((note) => h("p.note", {}, note));

/**
 * Show some sentences until the owner has read them.
 * @param {string} title
 * @param {string[]} notes
 */
export function notice(title, notes) {
  if (dialog.open) dialog.querySelector("h2").after(...paragraphs(notes));
  else show("done", title, paragraphs(notes), { submit: ["Close", () => close()] });
}

/** @param {string} result */
export function announce(result) {
  toast.textContent = result;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_LASTS);
}
