// The frame: which view is shown, and keeping up with the key and with the manager.

import { codes, loadAccounts } from "./codes.js";
import { close, dialogs } from "./dialog.js";
import { button, h, hint, p } from "./dom.js";
import { absent, home } from "./home.js";
import { keys, loadKeys } from "./keys.js";
import { passkeys, search } from "./passkeys.js";
import { Gone, events, post } from "./server.js";
import { backup, settings } from "./settings.js";
import { learn, state } from "./state.js";

const VIEWS = {
  Home: home,
  Passkeys: passkeys,
  Codes: codes,
  "SSH, age and OpenPGP": keys,
  Backup: backup,
  Settings: settings,
};
// What an unlocked key lists without its PIN is fetched unasked.
const LISTS = new Map([
  [codes, ["accounts", loadAccounts]],
  [keys, ["keys", loadKeys]],
]);
const LOOK_EVERY = 1500;
const [nav, main, presence] = ["nav", "main", "#presence"].map((each) =>
  document.querySelector(each),
);

let hasEnded = false;
let wasFetched = false;

const isIdle = () => !dialogs.isBusy && !document.querySelector("dialog").open;

function viewFor(key) {
  const view = VIEWS[state.view];
  if (key.state === "busy" || (key.state === "absent" && view !== backup)) return absent;
  return key.state === "fault" && view !== backup && view !== settings ? home : view;
}

// The keyboard's focus comes back to the control of the same name, after a dialog too.
const nameOf = (control) => control.ariaLabel ?? control.textContent;
let focused = null;
main.addEventListener("focusin", ({ target }) => target === main || (focused = nameOf(target)));
nav.addEventListener("focusin", () => (focused = null));

function restoreFocus() {
  if (focused === null || document.querySelector("dialog").open) return;
  const controls = [...main.querySelectorAll("button, input")];
  (controls.find((each) => nameOf(each) === focused) ?? main).focus({ preventScroll: true });
}

function draw() {
  if (hasEnded) return;
  const { key } = state;
  const view = viewFor(key);
  const [list, load] = LISTS.get(view) ?? [];
  if (!list || state.held[list]) wasFetched = false;
  else if (!wasFetched && !key.locked && isIdle()) wasFetched = Boolean(load());
  const isReading = wasFetched && dialogs.isBusy;
  main.replaceChildren(
    ...(isReading
      ? [h("h1", {}, state.view), hint("Reading the key…")]
      : view(key).filter(Boolean)),
  );
  restoreFocus();
  for (const link of nav.children)
    link.ariaCurrent = link.textContent === state.view ? "page" : null;
  const [level, words] =
    { absent: ["absent", "No key"], fault: ["danger", "Out of order"], busy: ["absent", ""] }[
      key.state
    ] ?? (key.locked ? ["due", "Locked"] : ["safe", "Plugged in"]);
  Object.assign(presence, { className: level, textContent: words });
}

async function look() {
  const key = await post("look").catch(() => state.key);
  const isNew = key.state !== "busy" && JSON.stringify(key) !== JSON.stringify(state.key);
  if (!isNew || main.matches(":active")) return; // a click would be lost with its button
  learn(key);
  draw();
}

async function keepLooking() {
  while (!hasEnded) {
    if (!document.hidden && isIdle()) await look();
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY));
  }
}

// The manager ends with its last page. A change of network breaks the connection too, so one
// that has worked is made again.
async function stayOpen() {
  for (;;) {
    let hasWorked = false;
    try {
      for await (const _ of events("watch")) hasWorked = true;
    } catch (error) {
      if (!(hasWorked && error instanceof Gone)) return end(error.message);
    }
  }
}

function end(why) {
  hasEnded = true;
  state.held = {};
  const wasBusy = dialogs.isBusy && " What was under way may not have finished.";
  close();
  nav.replaceChildren();
  presence.replaceChildren();
  main.replaceChildren(
    h(
      "section.verdict.absent",
      { role: "alert" },
      h("h1", {}, "This page has ended"),
      p(why, wasBusy),
    ),
  );
}

state.go = (view, query = "") => {
  Object.assign(search, { query, shown: undefined });
  state.view = view;
  wasFetched = false;
  history.replaceState({ ...history.state, view }, "");
  draw();
};
Object.assign(dialogs, { look, draw });
nav.append(...Object.keys(VIEWS).map((view) => button(view, () => state.go(view))));
draw();
stayOpen();
keepLooking();
