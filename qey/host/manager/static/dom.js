// Elements. Text enters the page only as text nodes, so no name can become markup.

/** @typedef {Node | string | false | null | undefined | 0 | Children} Child */
/** @typedef {Child[]} Children */

/**
 * @param {string} kind a tag and its classes, as in "p.hint"
 * @param {object} properties
 * @param {any[]} children
 * @returns {any}
 */
export function h(kind, properties = {}, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return Object.assign(element, properties);
}

export const p = (...words) => h("p", {}, words);
export const hint = (...words) => h("p.hint", {}, words);
export const tag = (text, kind = "plain") => h(`span.tag.${kind}`, {}, text);
export const buttons = (...children) => h("div.buttons", {}, children);
export const card = (title, ...children) =>
  h("section.card", {}, title && h("h2", {}, title), children);
export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? one : many}`;

// A joiner is spelling within a script from Arabic to Sinhala, such as Persian, and in an emoji.
const SPELLING = String.raw`\p{RGI_Emoji}|(?<=[\u0620-\u0dff])[\u200c\u200d](?=[\u0620-\u0dff])`;
const HIDDEN = new RegExp(String.raw`(${SPELLING})|[\p{Cc}\p{Cf}]`, "gv");

/**
 * Spell out what would hide a part of a name from a site or a file, or reorder the words around it.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(HIDDEN, (each, spelling) => spelling ?? `\\u{${each.codePointAt(0).toString(16)}}`);
/** @param {string} text */
export const name = (text) => h("bdi", {}, visible(text));
/**
 * Give a name as a part of a sentence, whose order a right-to-left name leaves alone.
 * @param {string} text
 */
export const quoted = (text) =>
  /[\p{sc=Arabic}\p{sc=Hebrew}]/u.test(text) ? `\u2068${visible(text)}\u2069` : visible(text);

// `about` tells a screen reader which row it is for.
export function button(text, onclick, kind = "plain", about = "") {
  const ariaLabel = about ? `${text} ${about}` : null;
  const made = h(`button.${kind}`, { type: "button", onclick, ariaLabel }, text);
  made.dataset.name = text;
  return made;
}

export const row = (words, ...controls) =>
  h("li.row", {}, h("div.words", {}, words), buttons(controls));
/**
 * Make the row of one thing that the key holds. Its id keeps the focus on it.
 * @param {string} id
 */
export function item(id, words, ...controls) {
  const made = Object.assign(row(words, controls), { tabIndex: -1 });
  made.dataset.id = id;
  return made;
}
export const rows = (items) => h("ul.rows", {}, items);
export const setting = (title, text, ...controls) =>
  item(title, [h("h3", {}, title), hint(text)], controls);

export function field(label, properties, kind = "input") {
  const quiet = { autocomplete: "off", autocapitalize: "none", spellcheck: false };
  return h("label.field", {}, h("span", {}, label), h(kind, { ...quiet, ...properties }));
}

const nameLimit = (most) => `A name has at most ${most} bytes, which is ${most} plain letters.`;
export const NAME_LIMIT = nameLimit(64);

// A field for a name, which is not sent while it is longer than the key can store.
export function nameField(label, properties, most = 64) {
  const made = field(label, properties);
  made.oninput = ({ target }) => {
    const size = new TextEncoder().encode(target.value.normalize()).length;
    target.setCustomValidity(size > most ? `${nameLimit(most)} This has ${size}.` : "");
  };
  return made;
}

export function option(label, properties, text) {
  const input = h("input", { type: "checkbox", ...properties });
  return h("label.option", {}, input, h("span", {}, label, text && h("small", {}, text)));
}

export function copyButton(text, about) {
  const copy = async ({ target }) => {
    const done = await navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
    target.textContent = done ? "Copied" : "Not copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  };
  return button("Copy", copy, "plain", about);
}

export function save(download, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download }).click();
  setTimeout(URL.revokeObjectURL, 60_000, href);
}
