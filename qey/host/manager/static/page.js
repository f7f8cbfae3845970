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

// The keyboard's focus stays on the control of the same name.
function draw() {
  if (hasEnded) return;
  const { key } = state;
  const nameOf = (control) => control.ariaLabel ?? control.textContent;
  const focused = main.contains(document.activeElement) && nameOf(document.activeElement);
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
  if (focused)
    (
      [...main.querySelectorAll("button, input")].find((each) => nameOf(each) === focused) ?? main
    ).focus();
  for (const link of nav.children)
    link.ariaCurrent = link.textContent === state.view ? "page" : null;
  const [level, words] =
    { absent: ["absent", "No key"], fault: ["danger", "Out of order"], busy: ["absent", ""] }[
      key.state
    ] ?? (key.locked ? ["todo", "Locked"] : ["safe", "Plugged in"]);
  Object.assign(presence, { className: level, textContent: words });
}

async function look() {
  const key = await post("look").catch(() => state.key);
  const isNew = key.state !== "busy" && JSON.stringify(key) !== JSON.stringify(state.key);
  if (!isNew) return;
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
