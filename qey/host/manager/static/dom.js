// Elements. Text enters the page only as text nodes, so no name can become markup.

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

// A name from a site or a file. It can neither reorder the words around it nor hide a part of itself.
export const name = (text) =>
  h(
    "bdi",
    {},
    text.replace(/[\p{Cc}\p{Cf}]/gu, (each) => `\\u{${each.codePointAt(0).toString(16)}}`),
  );

// `about` tells a screen reader which row it is for.
export function button(text, onclick, kind = "plain", about = "") {
  return h(
    `button.${kind}`,
    { type: "button", onclick, ariaLabel: about ? `${text} ${about}` : null },
    text,
  );
}

export const row = (words, ...controls) =>
  h("li.row", {}, h("div.words", {}, words), buttons(controls));
export const rows = (items) => h("ul.rows", {}, items);
export const setting = (title, text, ...controls) =>
  row([h("h3", {}, title), hint(text)], controls);

export function field(label, properties, kind = "input") {
  const quiet = { autocomplete: "off", autocapitalize: "none", spellcheck: false };
  return h("label.field", {}, h("span", {}, label), h(kind, { ...quiet, ...properties }));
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

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const PAGE = 50;

// A list with a search box. Only a page of it is ever drawn, so its length costs nothing.
export function searchable(label, items, kept, textOf, rowOf) {
  const texts = items.map((item) => fold(textOf(item)));
  const found = h("div");
  function draw() {
    const words = fold(kept.query ?? "").split(/\s+/);
    const matches = items.filter((_, at) => words.every((word) => texts[at].includes(word)));
    const shown = kept.shown ?? PAGE;
    const more = () => {
      kept.shown = shown + PAGE;
      draw();
      found.querySelectorAll(".row")[shown].querySelector("button").focus();
    };
    const rest = matches.length - shown;
    found.replaceChildren(
      matches.length ? rows(matches.slice(0, shown).map(rowOf)) : hint("Nothing matches that."),
      rest > 0 ? buttons(button("Show more", more), hint(`${rest.toLocaleString("en")} more`)) : "",
    );
  }
  const oninput = ({ target }) => {
    Object.assign(kept, { query: target.value, shown: PAGE });
    draw();
  };
  draw();
  return [
    h("input.search", {
      type: "search",
      ariaLabel: label,
      placeholder: label,
      value: kept.query ?? "",
      oninput,
      autocomplete: "off",
    }),
    found,
  ];
}
