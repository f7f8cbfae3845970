// The frame: which view is shown, and keeping up with the key and with the manager.

import { backup } from "./backup.js";
import { codes, takePaste } from "./codes.js";
import { announce, close, isOpen, notice } from "./dialog.js";
import { button, h, p, quoted } from "./dom.js";
import { keepFocus } from "./focus.js";
import { absent, busy, home } from "./home.js";
import { keys } from "./keys.js";
import { passkeys } from "./passkeys.js";
import { Gone, events, post } from "./server.js";
import { settings } from "./settings.js";
import { learn, page, stampOf, state } from "./state.js";
import { tasks } from "./task.js";

const VIEWS = {
  Home: home,
  Passkeys: passkeys,
  Codes: codes,
  Keys: keys,
  Backup: backup,
  Settings: settings,
};
// What a look brings along for each view. The passkeys take the PIN, so the owner asks for those.
const PARTS = { Home: "advice", Codes: "accounts", Keys: "keys", Backup: "backups" };
const LOOK_EVERY = 1500;
const [nav, main] = [document.querySelector("nav"), document.querySelector("main")];
const presence = document.getElementById("presence");

let hasEnded = false;
let lastLook = Promise.resolve();
let isDrawDue = false;
if (!(state.view in VIEWS)) state.view = "Home";

/** @param {import("./state.js").Key} key */
function viewFor(key) {
  const view = VIEWS[state.view];
  if (key.state === "busy") return busy;
  if (key.state === "absent" && view !== backup) return absent;
  return key.state === "fault" && view !== backup && view !== settings ? home : view;
}

function draw() {
  if (hasEnded) return;
  isDrawDue = main.matches(":active") && !isOpen(); // a click would be lost with its button
  if (isDrawDue) return;
  const { key } = state;
  keepFocus(() => main.replaceChildren(...viewFor(key)(key).filter(Boolean)));
  for (const link of nav.children)
    link.ariaCurrent = link.textContent === state.view ? "page" : null;
  const [className, textContent] = {
    absent: ["absent", "No key"],
    fault: ["danger", "Out of order"],
    busy: ["absent", key.why ? "In use" : ""],
    ready: key.locked ? ["due", "Locked"] : ["safe", "Plugged in"],
  }[key.state];
  const named = key.name && !key.empty ? `${textContent}: ${quoted(key.name)}` : textContent;
  Object.assign(presence, { className, textContent: named });
}

// Looks take turns, so that none is answered after a later one.
const look = () => (lastLook = lastLook.then(lookNow));

async function lookNow() {
  if (tasks.isRunning) return;
  const part = viewFor(state.key) === home ? "advice" : (PARTS[state.view] ?? "");
  const query = new URLSearchParams({ part, known: state.held[part]?.stamp ?? "" });
  const { started } = tasks;
  const reply = await post(`look?${query}`).catch(() => null);
  if (!reply || hasEnded) return;
  const { part: items, unheard, ...key } = reply;
  if (unheard?.length) notice("A job ended with its tab", unheard);
  if (started !== tasks.started) return; // that job ends with a look of its own
  const isNew = items !== undefined || JSON.stringify(key) !== JSON.stringify(state.key);
  learn(key);
  if (items !== undefined) state.held[part] = { stamp: stampOf(part), items };
  if (isNew || isDrawDue) draw();
}

async function keepLooking() {
  while (!hasEnded) {
    if (!document.hidden) await look();
    await new Promise((resolve) => setTimeout(resolve, LOOK_EVERY));
  }
}

// The manager ends with its last page. A change of network breaks the connection too, so one
// that has worked is made again.
async function stayOpen() {
  for (;;) {
    let hasWorked = false;
    try {
      for await (const beat of events("watch")) hasWorked = Boolean(beat);
    } catch (error) {
      if (!(hasWorked && error instanceof Gone)) return end(error.message);
    }
  }
}

/** @param {string} why */
function end(why) {
  hasEnded = true;
  state.held = {};
  const wasBusy = tasks.isRunning && " What was under way may not have finished.";
  const sheet =
    tasks.hasShownSheet && " Unless the key turns out to be set up, its recovery sheet is void.";
  close({ forGood: true });
  nav.replaceChildren();
  presence.replaceChildren();
  main.replaceChildren(
    h(
      "section.verdict.absent",
      { role: "alert" },
      h("h1", {}, "This page has ended"),
      p(why, wasBusy, sheet),
    ),
  );
}

function go(view, query = "") {
  announce("");
  state.view = view;
  state.places[view] = { query };
  delete state.held.advice; // it also depends on this computer
  history.replaceState({ ...history.state, view }, "");
  draw();
  look();
}

Object.assign(page, { look, draw, go });
nav.append(...Object.keys(VIEWS).map((view) => button(view, () => go(view))));
// The key may have been swapped while the tab was hidden, so it shows nothing until it has looked.
document.addEventListener("visibilitychange", () => {
  if (document.hidden || tasks.isRunning) return;
  main.classList.add("unsure");
  look().then(() => {
    main.classList.remove("unsure");
    draw();
  });
});
document.addEventListener("paste", (event) => {
  if (viewFor(state.key) === codes && !isOpen()) takePaste(event);
});
addEventListener("pointerup", () => isDrawDue && setTimeout(draw));
draw();
stayOpen();
keepLooking();
