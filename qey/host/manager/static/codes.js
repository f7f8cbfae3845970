// One-time codes. A code stays on the page only while it is good.

import { fill, run } from "./dialog.js";
import {
  button,
  buttons,
  card,
  copyButton,
  count,
  field,
  h,
  hint,
  name,
  p,
  row,
  searchable,
} from "./dom.js";
import { state } from "./state.js";

const search = {};
const SHOWN_IF_COUNTED = 60;
const FILES = { name: "files", type: "file", multiple: true };

export const loadAccounts = () =>
  run("Codes", "accounts", {}, (done) => (state.held.accounts = done.accounts));
const changed = () => delete state.held.accounts;

function ask(account) {
  run(
    `A code for ${name(account.name).textContent}`,
    "code",
    { id: account.id },
    ({ digits, seconds_left }) => {
      account.code = {
        digits,
        counts: seconds_left === null,
        until: Date.now() + 1000 * (seconds_left ?? SHOWN_IF_COUNTED),
      };
    },
  );
}

function shown({ code }, about) {
  if (!code || code.until <= Date.now()) return null;
  const left = h("span.left");
  const whole = h(
    "span.code",
    {},
    h("output", {}, code.digits),
    left,
    copyButton(code.digits, `the code of ${about}`),
  );
  const tick = () => {
    const seconds = Math.ceil((code.until - Date.now()) / 1000);
    left.textContent = code.counts ? "" : `${seconds} s`;
    if (seconds <= 0) whole.remove();
    else setTimeout(() => whole.isConnected && tick(), 250);
  };
  tick();
  return whole;
}

async function rename(account) {
  const given = await fill(
    "Rename the account",
    field("Name", { name: "name", value: account.name, required: true }),
    "Rename",
  );
  run("Rename the account", "rename_account", given && { ...given, id: account.id }, changed);
}

function line(account) {
  const [site, ...user] = account.name.split(":");
  return row(
    [h("h3", {}, name(site)), user.length > 0 && hint(name(user.join(":")))],
    shown(account, account.name),
    button("Get a code", () => ask(account), "accent", `for ${account.name}`),
    button("Rename", () => rename(account), "plain", account.name),
    button(
      "Delete",
      () => run("Delete the account", "delete_account", { id: account.id }, changed),
      "plain",
      account.name,
    ),
  );
}

async function add() {
  const parts = [
    p(
      "Paste a screenshot of the site's QR code here, or its link, or the secret that it shows beside the code.",
    ),
    field("Link or secret", { name: "text" }),
    field("Name, for a bare secret", { name: "name", placeholder: "Site:user" }),
    field("Or a picture of the QR code", { ...FILES, accept: "image/*" }),
  ];
  const takePictures = (form) => {
    form.onpaste = ({ clipboardData: { files } }) => {
      if (!files.length) return;
      form.elements.files.files = files;
      form.requestSubmit();
    };
  };
  run(
    "Add an account",
    "add_accounts",
    await fill("Add an account", parts, "Add", takePictures),
    changed,
  );
}

async function importFile() {
  const parts = [
    p(
      "This takes the plain export of Aegis, 2FAS, Ente, Bitwarden, Proton Authenticator, FreeOTP+, andOTP or Stratum, or a list of links. For Google Authenticator, choose the pictures of all its export's pages together.",
    ),
    field("One or more files", { ...FILES, required: true }),
  ];
  run("Import a file", "add_accounts", await fill("Import a file", parts, "Import"), changed);
}

export function codes() {
  const held = state.held.accounts;
  const title = h("h1", {}, "Codes");
  if (!held)
    return [
      title,
      card(
        "",
        p("The key makes the codes that sites ask for after a password."),
        buttons(button("Show the accounts", loadAccounts, "primary")),
      ),
    ];
  const total = held.length
    ? `${count(held.length, "account")}.`
    : "The key has no accounts yet. It can take the place of an authenticator app.";
  return [
    title,
    card(
      "",
      h(
        "div.bar",
        {},
        p(total),
        buttons(button("Import a file", importFile), button("Add an account", add, "primary")),
      ),
      held.length > 0 && searchable("Search accounts", held, search, (each) => each.name, line),
    ),
  ];
}
