// One of the manager's actions in the dialog: its form, its waits and questions, and its end.

import { announce, close, isOpen, paragraphs, show } from "./dialog.js";
import { button, h, hint, save } from "./dom.js";
import { QUESTIONS, answerOf, onAScreen } from "./questions.js";
import { Gone, events, post, upload, uploadAll } from "./server.js";
import { page, restamp, state } from "./state.js";

export const tasks = { isOpen: false, isRunning: false, started: 0, hasShownSheet: false };

const DANGEROUS = /^(Delete|Reset|Replace the)/;
const alert = (text) => h("p.error", { role: "alert" }, text);

/**
 * @typedef {object} Ending the last event of a job
 * @property {any} [done] the action's result
 * @property {string} [stamp] the key's, if only this action has changed it
 * @property {string} [failed]
 * @property {boolean} [cancelled]
 * @property {boolean} [isLost] the manager did not say how it ended
 * @property {boolean} [final] it is no use to try again
 */

// One run of an action on the server.
class Job {
  /** @type {string[]} what has been said since the last answer */
  notes = [];
  /** @type {{question: string, notes: string[], typed: string} | null} */
  lastAnswer = null;
  id = "";
  isCancelled = false;
  timer = 0;
  /** @type {[string, () => void]} */
  cancel = ["Cancel", () => this.stop()];

  /**
   * @param {string} title
   * @param {import("./state.js").Key} key
   */
  constructor(title, key) {
    this.title = title;
    this.key = key;
    // A form that has been sent goes at once, or what is typed into it next would be lost.
    if (isOpen()) this.wait();
    else this.timer = setTimeout(() => this.wait(), 400);
  }

  stop() {
    if (!this.isCancelled) this.notes = []; // so that only what the cancel costs is said
    this.isCancelled = true;
    this.wait("Cancelling…");
    if (this.id) post("cancel", { job: this.id }).catch(() => {});
  }

  /**
   * @param {string} [wanted]
   * @param {number} [share] of a transfer
   */
  wait(wanted, share) {
    clearTimeout(this.timer);
    const shown = document.querySelector("progress");
    if (shown && share !== undefined) return void (shown.value = share);
    const bar = h("progress", { ariaLabel: "Progress" });
    if (share !== undefined) bar.value = share;
    const parts = wanted ? h("p.wanted", { role: "alert" }, wanted) : [hint("Working…"), bar];
    show(wanted ? "wanted" : "working", this.title, [paragraphs(this.notes), parts], {
      cancel: this.cancel,
    });
  }

  // A question that comes again has had its answer refused. It keeps what it first said, such as a
  // suggested PIN, and what has been said since is the reason.
  ask({ ask: kind, text, rule, options }) {
    clearTimeout(this.timer);
    tasks.hasShownSheet ||= kind === "sheet";
    const question = `${kind} ${text}`;
    const earlier = this.lastAnswer?.question === question ? this.lastAnswer : null;
    const notes = earlier?.notes ?? this.notes;
    const [parts, label] = QUESTIONS[kind](text, earlier?.typed ?? "", options);
    const danger = kind === "confirm" && DANGEROUS.test(this.title);
    const answer = (form) => {
      const { answer, again } = form.elements;
      if (again && again.value !== answer.value) {
        again.setCustomValidity("The two differ.");
        again.oninput = answer.oninput = () => again.setCustomValidity("");
        return again.reportValidity();
      }
      const typed = answerOf(kind, form);
      post("answer", { job: this.id, answer: typed }).catch(() => {});
      this.lastAnswer = { question, notes, typed: kind === "secret" ? "" : typed };
      for (const each of [answer, again]) if (each) each.value = "";
      this.notes = [];
      this.wait();
    };
    // What was said before an offer still holds if it is declined, such as what a reset erases.
    const decline = () => {
      post("answer", { job: this.id, answer: "no" }).catch(() => {});
      this.lastAnswer = null;
      this.notes = notes;
      this.wait();
    };
    const no = kind === "offer" && button("No", decline);
    const reasons = earlier ? this.notes.map(alert) : [];
    show(kind, this.title, [paragraphs(notes), reasons, parts, rule && hint(rule)], {
      submit: [danger ? this.title.split(" ")[0] : label, answer],
      cancel: this.cancel,
      danger,
      more: no || (kind === "sheet" && button("Print", () => print())),
    });
    // An Enter that was meant for the step before must not agree to either.
    if (no || kind === "keep") document.querySelector("dialog").querySelector("button").focus();
    if (kind === "new") document.querySelector("dialog").querySelector("input")?.select();
  }

  /** @returns {Promise<Ending>} */
  async follow(action, { file = null, files = null, ...given }) {
    if (file) Object.assign(given, await upload(file));
    if (files) given.files = await uploadAll(files);
    const { identity, stamp, has_screen } = this.key;
    for await (const event of events("start", { action, given, identity, stamp })) {
      if ("done" in event || "failed" in event) return event;
      this.id ||= event.job;
      if (event.say) {
        this.notes.push(event.say);
      } else if (this.isCancelled) {
        if (event.job) this.stop();
      } else if (event.ask) {
        this.ask(event);
      } else if (event.wanted) {
        this.wait(has_screen ? onAScreen(event.wanted) : event.wanted);
      } else if ("progress" in event) {
        this.wait(undefined, event.progress);
      }
    }
  }
}

/**
 * Show a form until it is sent or cancelled. Its parts keep what was typed, for another time.
 * @param {string} title
 * @param {Form} form
 * @param {import("./dom.js").Child} complaint why it has come back
 * @returns {Promise<object | void>} the values of its controls, by name
 */
function fill(title, { parts, label = "Go on", prepare }, complaint) {
  return new Promise((resolve) => {
    const submit = ({ elements }) => {
      const chosen = [...elements].filter(
        (each) => each.name && (each.type !== "radio" || each.checked),
      );
      const files = (each) => (each.multiple ? [...each.files] : each.files?.[0]);
      const value = (each) =>
        ({ checkbox: each.checked, file: files(each) })[each.type] ?? each.value;
      resolve(Object.fromEntries(chosen.map((each) => [each.name, value(each)])));
    };
    const shown = show("form", title, [complaint, parts], {
      submit: [label, /** @type {any} */ (submit)],
      cancel: ["Cancel", () => resolve()],
    });
    prepare?.(shown);
  });
}

/**
 * Show how a job has ended, if there is anything to say.
 * @param {Job} job
 * @param {Ending} ending
 * @returns {Promise<boolean>} whether to try again
 */
function conclude({ title, notes }, { done, failed, cancelled, final }) {
  return new Promise((resolve) => {
    const leave = () => resolve(false);
    if (done?.message) {
      const bytes = () => Uint8Array.from(atob(done.copy.content), (each) => each.charCodeAt(0));
      const parts = [
        h(done.warns ? "p.warning" : "p.success", { role: "status" }, done.message),
        paragraphs(notes),
      ];
      show("done", title, parts, {
        submit: ["Done", leave],
        more: done.copy && button("Save a copy", () => save(done.copy.name, bytes())),
      });
    } else if (done || (cancelled && !notes.length)) {
      leave();
    } else {
      show("failed", title, [alert(failed), paragraphs(notes)], {
        submit: final || cancelled ? null : ["Try again", () => resolve(true)],
        cancel: ["Close", leave],
      });
    }
  });
}

/**
 * @typedef {object} Form
 * @property {import("./dom.js").Child} parts
 * @property {string} [label] of its button
 * @property {(form: HTMLFormElement) => void} [prepare] runs each time that it is shown
 */

/**
 * Do one of the manager's actions, on the key that the page shows now and on no other.
 * @param {string} title
 * @param {string} action
 * @param {object} [how]
 * @param {Form} [how.form] which comes first, and comes back if the action fails
 * @param {object} [how.given] what the action gets besides
 * @param {(done: any) => string | void} [how.keep] takes in the result, and may put it in words
 * @param {boolean} [how.anyKey] the form asks for a swap, so it is for the key that is there after
 */
export async function run(title, action, { form, given, keep, anyKey } = {}) {
  if (tasks.isOpen) return;
  tasks.isOpen = true;
  let { key } = state;
  let complaint, result;
  for (;;) {
    const filled = form ? await fill(title, form, complaint) : {};
    if (!filled) break;
    if (anyKey) {
      show("working", title, hint("Working…"), { cancel: ["Cancel", () => {}] });
      await page.look();
      key = state.key;
    }
    const job = new Job(title, key);
    tasks.isRunning = true;
    tasks.started++;
    /** @type {Ending} */
    const ending = await job
      .follow(action, { ...given, ...filled })
      .catch((error) => ({ failed: error.message, final: error instanceof Gone, isLost: true }));
    if (!(ending.final && ending.isLost)) tasks.isRunning = tasks.hasShownSheet = false;
    if (ending.stamp) restamp(key.stamp, ending.stamp);
    if (ending.done) result = keep?.(ending.done);
    await page.look();
    clearTimeout(job.timer);
    page.draw();
    if (form && ending.failed && !ending.cancelled && !ending.final)
      complaint = [alert(ending.failed), paragraphs(job.notes)];
    else if (!(await conclude(job, ending))) break;
  }
  close();
  tasks.isOpen = false;
  page.draw();
  if (result) announce(result);
}
