// The one dialog: a form before a job, the job's waits and questions, and how it has ended.

import { button, buttons, field, h, hint, p, save } from "./dom.js";
import { Gone, events, post, upload, uploadAll } from "./server.js";
import { state } from "./state.js";

const dialog = document.querySelector("dialog");
let onEscape = () => {};
dialog.addEventListener("cancel", (event) => {
  event.preventDefault();
  onEscape();
});
dialog.addEventListener("close", () => dialog.open || onEscape());

// The page sets `look` and `draw`. A job ends with a look at the key, so that no stale button shows.
export const dialogs = { isBusy: false, look() {}, draw() {} };

// `submit` is the label of the button that Enter presses, and what it does with the form.
function show(state, title, parts, { submit, cancel, danger, more }) {
  const [label, act] = submit ?? [];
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
  form.onsubmit = (event) => {
    event.preventDefault();
    act?.(form);
  };
  onEscape = cancel?.[1] ?? act;
  dialog.dataset.state = state;
  dialog.replaceChildren(form);
  if (!dialog.open) dialog.showModal();
  const control = form.querySelector(
    "input:not([type=radio]):not(details *), textarea, input:checked",
  );
  const safest = form.querySelector(danger ? "button" : "button:last-child");
  (control ?? (submit || state === "failed" ? safest : form)).focus(); // a second Enter cancels no wait
  return form;
}

export function close() {
  onEscape = () => {};
  dialog.close();
  dialog.replaceChildren();
}

const DANGEROUS = /^(Delete|Reset|Replace)/;

// The values of the form's controls by name, or undefined if it is cancelled.
export function fill(title, parts, label, prepare = () => {}) {
  if (dialogs.isBusy) return Promise.resolve();
  return new Promise((resolve) => {
    const submit = (form) => {
      const chosen = [...form.elements].filter(
        (each) => each.name && (each.type !== "radio" || each.checked),
      );
      const files = (each) => (each.multiple ? [...each.files] : each.files?.[0]);
      const value = (each) =>
        ({ checkbox: each.checked, file: files(each) })[each.type] ?? each.value;
      resolve(Object.fromEntries(chosen.map((each) => [each.name, value(each)])));
    };
    const cancel = () => resolve(close());
    prepare(show("form", title, parts, { submit: [label, submit], cancel: ["Cancel", cancel] }));
  });
}

// A browser's password manager leaves a field for a one-time code alone.
const hidden = (label, name) =>
  field(label, { name, type: "password", autocomplete: "one-time-code", required: true });
const capital = (text) => text[0].toUpperCase() + text.slice(1);

function sheet(code) {
  return h(
    "div.sheet",
    {},
    h("h3", {}, "Qey recovery code"),
    h(
      "p.recovery",
      {},
      code.split(" ").map((group) => h("span", {}, `${group} `)),
    ),
    p(
      "With this code and a backup, a new key takes the place of this one, and needs no PIN for it.",
    ),
    p("Keep it on paper, away from the key and from your backups. It is not shown again."),
    hint(`Made on ${new Date().toLocaleDateString("en-GB", { dateStyle: "long" })}`),
  );
}

// What each kind of question shows, and the label of its button.
const QUESTIONS = {
  confirm: (text, title) => [p(text), DANGEROUS.test(title) ? title.split(" ")[0] : "Go on"],
  retry: (text) => [p(text), "Try again"],
  text: (text) => [field(capital(text), { name: "answer", required: true }), "Go on"],
  code: (text) => [
    field(capital(text), { name: "answer", required: true, className: "typed-code" }),
    "Go on",
  ],
  secret: (text) => [hidden(capital(text), "answer"), "Go on"],
  new: (text) => [[hidden(capital(text), "answer"), hidden("Once more", "again")], "Go on"],
  sheet: (code) => [sheet(code), "I have it on paper"],
};

class Task {
  notes = [];

  constructor(title) {
    this.title = title;
    this.cancel = ["Cancel", () => this.stop()];
    this.timer = setTimeout(() => this.wait(), dialog.open ? 0 : 400);
  }

  stop() {
    this.isCancelled = true;
    this.wait("Cancelling…");
    if (this.job) post("cancel", { job: this.job }).catch(() => {});
  }

  said() {
    clearTimeout(this.timer);
    return this.notes.map((note) => h("p.note", {}, note));
  }

  wait(wanted, share) {
    const bar = h("progress", {
      ariaLabel: "Progress",
      ...(share === undefined ? {} : { value: share }),
    });
    const parts = wanted ? h("p.wanted", { role: "alert" }, wanted) : [hint("Working…"), bar];
    const shown = dialog.open && dialog.querySelector("progress");
    if (shown && share !== undefined) shown.value = share;
    else
      show(wanted ? "wanted" : "working", this.title, [this.said(), parts], {
        cancel: this.cancel,
      });
  }

  ask(kind, text) {
    const [parts, label] = QUESTIONS[kind](text, this.title);
    const answer = ({ elements: { answer, again } }) => {
      if (again && again.value !== answer.value) {
        again.setCustomValidity("The two differ.");
        again.oninput = answer.oninput = () => again.setCustomValidity("");
        return again.reportValidity();
      }
      post("answer", { job: this.job, answer: answer?.value ?? "" }).catch(() => {});
      for (const each of [answer, again]) if (each) each.value = "";
      this.notes = [];
      this.wait();
    };
    show(kind, this.title, [this.said(), parts], {
      submit: [label, answer],
      cancel: this.cancel,
      danger: kind === "confirm" && DANGEROUS.test(this.title),
      more: kind === "sheet" && button("Print", () => print()),
    });
  }

  // The job's last event.
  async follow(action, { file, files, ...given }) {
    if (action === "spare") await dialogs.look(); // its form asks for a swap of keys
    const { identity } = state.key;
    if (file) Object.assign(given, await upload(file));
    if (files) given.files = await uploadAll(files);
    for await (const event of events("start", { action, given, identity })) {
      if ("done" in event || "failed" in event) return event;
      this.job ??= event.job;
      if (this.isCancelled) {
        if (event.job) this.stop();
      } else if (event.say) {
        this.notes.push(event.say);
      } else if (event.ask) {
        this.ask(event.ask, event.text);
      } else if (event.wanted || "progress" in event) {
        this.wait(event.wanted, event.progress);
      }
    }
  }

  // Whether to try again.
  end({ done, failed, cancelled, isFinal }) {
    const notes = this.said();
    if (cancelled || (done && !done.message)) return close();
    return new Promise((resolve) => {
      const leave = () => resolve(close());
      if (!done) {
        const submit = isFinal ? null : ["Try again", () => resolve(true)];
        return show("failed", this.title, h("p.error", { role: "alert" }, failed), {
          submit,
          cancel: ["Close", leave],
        });
      }
      const bytes = () => Uint8Array.from(atob(done.copy.content), (each) => each.charCodeAt(0));
      const more = done.copy && button("Save a copy", () => save(done.copy.name, bytes()));
      show("done", this.title, [h("p.success", { role: "status" }, done.message), notes], {
        submit: ["Done", leave],
        more,
      });
    });
  }
}

// Run one of the manager's actions, unless `given` is a form that was cancelled.
// `keep` gets its result, before the page is drawn anew.
export async function run(title, action, given, keep = () => {}) {
  if (!given || dialogs.isBusy) return;
  dialogs.isBusy = true;
  for (let again = true; again;) {
    const task = new Task(title);
    const failure = (error) => ({ failed: error.message, isFinal: error instanceof Gone });
    const last = await task.follow(action, given).catch(failure);
    await dialogs.look();
    if (last.done) keep(last.done);
    dialogs.draw();
    again = await task.end(last);
  }
  dialogs.isBusy = false;
  dialogs.draw();
}
