// A list with a search box. Only a page of it is ever drawn, so its length costs nothing.

import { button, buttons, h, hint, rows } from "./dom.js";
import { state } from "./state.js";

/**
 * Where the owner is in a list.
 * @typedef {object} Place
 * @property {string} [query]
 * @property {number} [shown] how many rows
 * @property {object} [renamed] an item that stays until the next search, even if it matches no more
 * @property {HTMLInputElement} [box] which is kept, and so keeps its caret
 */

const PAGE = 50;
// Letters that Unicode does not take apart into a plain one and its accent.
const PLAIN = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ð: "d", þ: "th", ı: "i" };

/** @param {string} text */
const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\p{M}\p{Cf}]/gu, "")
    .replace(/[^ -~]/g, (each) => PLAIN[each] ?? each);

/**
 * List what would match a word. For an address, that is its host, each domain above that, and the
 * site's bare name, which is all that many accounts have.
 * @param {string} word
 */
function readings(word) {
  const address = /^(?:[a-z]+:\/\/)?((?:[^\s/:@.]+\.)+[^\s/:@.?#]+)(?:[:/?#].*)?$/.exec(word);
  if (!address) return [word];
  const labels = address[1].split(".");
  const isShared = labels.length > 2 && labels.at(-1).length === 2 && labels.at(-2).length <= 3;
  const site = labels.length - (isShared ? 3 : 2); // as in example.co.uk
  const domains = labels.slice(0, site + 1).map((_, at) => labels.slice(at).join("."));
  return [word, ...domains, ` ${labels[site]} `];
}

/** @returns {Place} */
export const place = () => (state.places[state.view] ??= {});

/**
 * @template Item
 * @param {string} label
 * @param {Item[]} items
 * @param {(item: Item) => string[]} wordsOf all that its row shows
 * @param {(item: Item) => HTMLElement} rowOf
 */
export function searchable(label, items, wordsOf, rowOf) {
  const kept = place();
  const found = h("div");
  /** @type {string[]} */
  let texts;
  function matching() {
    const wanted = fold(kept.query ?? "")
      .split(/\s+/)
      .filter(Boolean)
      .map(readings);
    if (!wanted.length) return items;
    texts ??= items.map((item) => fold(` ${wordsOf(item).join(" ")} `));
    const fits = (text) => wanted.every((word) => word.some((each) => text.includes(each)));
    return items.filter((item, at) => item === kept.renamed || fits(texts[at]));
  }
  function draw() {
    const [matches, shown] = [matching(), kept.shown ?? PAGE];
    const more = () => {
      kept.shown = shown + PAGE;
      draw();
      found.querySelectorAll(".row")[shown].focus();
    };
    const rest = matches.length - shown;
    found.replaceChildren(
      matches.length ? rows(matches.slice(0, shown).map(rowOf)) : hint("Nothing matches that."),
      rest > 0 ? buttons(button("Show more", more), hint(`${rest.toLocaleString("en")} more`)) : "",
    );
  }
  kept.box ??= h("input.search", {
    type: "search",
    ariaLabel: label,
    placeholder: label,
    value: kept.query ?? "",
    autocomplete: "off",
  });
  kept.box.oninput = () => {
    Object.assign(kept, { query: kept.box.value, shown: PAGE, renamed: undefined });
    draw();
  };
  draw();
  return [kept.box, found];
}
