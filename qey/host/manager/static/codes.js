// One-time codes. A code stays on the page only while it is good.

import {
  NAME_LIMIT,
  button,
  buttons,
  card,
  copyButton,
  count,
  field,
  h,
  hint,
  item,
  name,
  nameField,
  p,
  quoted,
} from "./dom.js";
import { followRow } from "./focus.js";
import { NOT_SEALED, forget, isExposed, sealMark, unlisted } from "./lists.js";
import { place, searchable } from "./search.js";
import { state } from "./state.js";
import { run } from "./task.js";

/**
 * @typedef {object} Account
 * @property {string} id
 * @property {string} name
 * @property {string} kind with its period
 * @property {boolean} sealed
 * @property {{digits: string, counts: boolean, until: number}} [code]
 */

const SHOWN_IF_COUNTED = 60;
const FILES = { name: "files", type: "file", multiple: true };

/** @param {Account} account */
const described = (account) => `${quoted(account.name)} (${account.kind})`;
/** @param {Account} account */
const meant = ({ id, kind }) => ({ id, kind });

/** @param {Account} account */
function ask(account) {
  const keep = ({ digits, seconds_left }) => {
    const until = Date.now() + 1000 * (seconds_left ?? SHOWN_IF_COUNTED);
    account.code = { digits, counts: seconds_left === null, until };
  };
  run(`A code for ${described(account)}`, "code", { given: meant(account), keep });
}

/** @param {Account} account */
function shown(account) {
  const { code } = account;
  if (!code || code.until <= Date.now()) return null;
  const left = h("span.left");
  const copy = copyButton(code.digits, `the code of ${described(account)}`);
  const whole = h("span.code", {}, h("output", {}, code.digits), left, copy);
  const tick = () => {
    const seconds = Math.ceil((code.until - Date.now()) / 1000);
    left.textContent = code.counts ? "" : `${seconds} s`;
    if (seconds <= 0) whole.remove();
    else setTimeout(() => whole.isConnected && tick(), 250);
  };
  tick();
  return whole;
}

/** @param {Account} account */
function rename(account) {
  const before = described(account);
  const parts = [
    nameField("Name", { name: "name", value: account.name, required: true }),
    hint(NAME_LIMIT),
  ];
  const keep = (done) => {
    followRow(account.id, done.item.id);
    place().renamed = Object.assign(account, done.item, { code: undefined });
    return `Renamed ${before} to ${quoted(account.name)}.`;
  };
  const form = { parts, label: "Rename" };
  run(`Rename the account ${before}`, "rename_account", { form, given: meant(account), keep });
}

/** @param {Account} account */
function remove(account) {
  const keep = () => {
    forget("accounts", account);
    return `Deleted the account ${described(account)}.`;
  };
  const given = meant(account);
  run(`Delete the account ${described(account)}`, "delete_account", { given, keep });
}

/** @param {Account} account */
function line(account) {
  const [site, ...user] = account.name.split(":");
  const about = described(account);
  const who = user.length > 0 && h("span.user", {}, " ", name(user.join(":")));
  return item(
    account.id,
    [
      h("h3", {}, name(site), who, sealMark(account)),
      h("div.under", {}, hint(account.kind), shown(account)), // whose height is fixed
    ],
    button("Get a code", () => ask(account), "accent", `for ${about}`),
    button("Rename", () => rename(account), "plain", about),
    button("Delete", () => remove(account), "plain", about),
  );
}

/** @param {Account} account */
const words = (account) => [
  account.name,
  ...account.name.split(":"),
  account.kind,
  isExposed(account) ? NOT_SEALED : "",
];

/** @param {DataTransfer} [pasted] */
function add(pasted) {
  const text = field("Link or secret", { name: "text" });
  const picture = field("Or a picture of the QR code", { ...FILES, accept: "image/*" });
  const parts = [
    p(
      "Paste a screenshot of the site's QR code here, or its link, or the secret that it shows beside the code.",
    ),
    text,
    nameField("Name, for a bare secret", { name: "name", placeholder: "Site:user" }),
    hint(NAME_LIMIT),
    picture,
  ];
  // What the owner types takes the place of a picture, which may have been refused.
  text.oninput = () => (picture.control.value = "");
  /** @param {HTMLFormElement} form */
  const prepare = (form) => {
    /** @param {DataTransfer} data */
    const takePictures = ({ files }) => {
      if (!files.length) return;
      picture.control.files = files;
      form.requestSubmit();
    };
    form.onpaste = (event) => takePictures(event.clipboardData);
    if (!pasted) return;
    text.control.value = pasted.getData("text").replace(/\s*[\r\n]\s*/g, " ");
    takePictures(pasted);
    pasted = undefined;
  };
  run("Add an account", "add_accounts", { form: { parts, label: "Add", prepare } });
}

/**
 * Begin to add the screenshot or the link that is pasted on the view.
 * @param {ClipboardEvent} event
 */
export function takePaste(event) {
  const { clipboardData } = event;
  if (!clipboardData.files.length && !/^\s*otpauth/i.test(clipboardData.getData("text"))) return;
  event.preventDefault();
  add(clipboardData);
}

function importFile() {
  const parts = [
    p(
      "This takes the plain export of Aegis, 2FAS, Ente, Bitwarden, Proton Authenticator, FreeOTP+, andOTP or Stratum, or a list of links. For Google Authenticator, choose the pictures of all its export's pages together.",
    ),
    field("One or more files", { ...FILES, required: true }),
    hint("The files may have 20 MiB together, and the key holds up to 2,000 accounts."),
  ];
  run("Import a file", "add_accounts", { form: { parts, label: "Import" } });
}

export function codes() {
  /** @type {Account[]} */
  const held = state.held.accounts?.items;
  const title = h("h1", {}, "Codes");
  if (!held) {
    const what = "The key makes the codes that sites ask for after a password.";
    return [title, unlisted("accounts", what, "Show the accounts")];
  }
  const total = held.length
    ? `${count(held.length, "account")}.`
    : "The key has no accounts yet. It can take the place of an authenticator app.";
  const adding = buttons(
    button("Import a file", importFile),
    button("Add an account", () => add(), "primary"),
  );
  return [
    title,
    card(
      "",
      h("div.bar", {}, p(total), adding),
      held.length > 0 && searchable("Search accounts", held, words, line),
    ),
  ];
}
