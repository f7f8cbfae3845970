// Brings the keyboard's focus back to the same control of the same row, after a view is drawn anew.

const main = document.querySelector("main");

/** @type {{row: string, neighbours: string[], control: string} | null} */
let focused = null;

/** @param {Element} [element] */
const rowOf = (element) => element?.closest("[data-id]")?.getAttribute("data-id") ?? "";
/** @param {HTMLElement} control */
const nameOf = (control) => control.dataset.name ?? control.ariaLabel ?? control.textContent;

main.addEventListener("focusin", ({ target }) => {
  if (!(target instanceof HTMLElement) || target === main) return;
  const row = target.closest("[data-id]");
  const neighbours = [row?.nextElementSibling, row?.previousElementSibling].map(rowOf);
  const control = target === row ? "" : nameOf(target);
  focused = { row: rowOf(target), neighbours: neighbours.filter(Boolean), control };
});
document.querySelector("nav").addEventListener("focusin", () => (focused = null));

/** @param {string} id */
const row = (id) => id && main.querySelector(`[data-id="${CSS.escape(id)}"]`);

/**
 * If the control has gone, its row or the next takes the focus, and never that row's own Delete.
 * @param {() => void} draw
 */
export function keepFocus(draw) {
  draw();
  if (!focused || document.querySelector("dialog").open) return;
  const { control, neighbours } = focused;
  const same = [...main.querySelectorAll("button, input")].find(
    (each) =>
      each instanceof HTMLElement && rowOf(each) === focused.row && nameOf(each) === control,
  );
  const next = same || row(focused.row) || neighbours.map(row).find(Boolean) || main;
  if (next instanceof HTMLElement) next.focus({ preventScroll: true });
}

/**
 * Follow a row whose id has changed.
 * @param {string} before
 * @param {string} after
 */
export function followRow(before, after) {
  if (focused?.row === before) focused.row = after;
}
