// The controls and the result. Text enters the page only as textContent.

import { register, signIn } from "./ceremonies.js";
import { draw, quantity } from "./chart.js";
import { memory, recall, remember } from "./memory.js";
import { account, run } from "./status.js";

const FLAGS = {
  UP: "touched",
  UV: "PIN verified",
  BE: "can be backed up",
  BS: "backed up",
  AT: "new credential",
  ED: "extensions",
};

const element = (id) => document.getElementById(id);
const kind = (report) => (report.post_quantum ? "post-quantum" : "classical");
const count = (algorithms) => `${algorithms.length} algorithm${algorithms.length > 1 ? "s" : ""}`;

const compared = new Map(); // what an interrupted comparison need not do again: times, by name
const latest = new Set(); // the times of the results of this page's latest try
let isComparing = false;

// In the chart's order.
function ticked() {
  return [...element("algorithm").options]
    .map((option) => ({ name: option.text, number: Number(option.value) }))
    .filter(({ name }) => element(`alg-${name}`).checked);
}

// Another tab may have cleared or replaced a row meanwhile.
const isDone = ({ name }) => compared.has(name) && compared.get(name) === memory.results[name]?.at;
const remaining = () => ticked().filter((algorithm) => !isDone(algorithm));

function redraw() {
  draw(memory.results, ticked().map(({ name }) => name), latest);
}

function plan() {
  const [all, left] = [ticked(), remaining()];
  if (!all.length) return "Compare";
  if (left.length === all.length) return `Compare ${count(all)}`;
  return left.length ? `Go on with ${left[0].name}` : `Finish with ${count(all)}`;
}

function refresh() {
  element("compare").textContent = isComparing ? "Comparing…" : plan();
  redraw();
}

function clearResult() {
  for (const value of document.querySelectorAll("#result dd")) value.textContent = "";
}

const isWhole = (row) => Number.isFinite(row?.register) && Number.isFinite(row?.signIn);

function record(report) {
  const signed = report.signature_size !== null;
  const values = {
    algorithm: report.algorithm,
    "public-key": quantity(report.public_key_size, "B"),
    signature: signed ? quantity(report.signature_size, "B") : "",
    time: quantity(report.milliseconds, "ms"),
    user: report.user,
    counter: quantity(report.counter),
    flags: report.flags.map((flag) => `${flag} (${FLAGS[flag] ?? "reserved"})`).join(", "),
  };
  for (const [name, text] of Object.entries(values)) element(`result-${name}`).textContent = text;
  element("result").className = kind(report);

  // A row holds the figures of one credential, and so of one key. A part never replaces a whole.
  const at = performance.timeOrigin + performance.now();
  remember(({ results, registered }) => {
    const { algorithm, user, milliseconds } = report;
    if (!signed) registered[algorithm] = { user, milliseconds };
    const register = registered[algorithm]?.user === user ? registered[algorithm].milliseconds : null;
    const sizes = { publicKey: report.public_key_size, signature: report.signature_size };
    const row = { at, ...sizes, register, signIn: signed ? milliseconds : null };
    if (isWhole(row) || !isWhole(results[algorithm])) results[algorithm] = row;
  });
  latest.add(at);
  refresh();
}

// Its credentials have accounts of their own and are not stored, so it replaces nobody's.
async function compare(task) {
  const [all, left] = [ticked(), remaining()];
  if (!all.length) throw new Error("Tick at least one algorithm to compare.");
  if (left.length === all.length) compared.clear();
  const progress = element("progress");
  Object.assign(progress, { max: 2 * all.length, value: 2 * (all.length - left.length) });
  const step = (text) => `Step ${progress.value + 1} of ${progress.max}. ${text}`;
  const guided = { ...task, say: (text) => task.say(step(text)) };
  progress.hidden = false;
  isComparing = true;
  refresh();
  try {
    for (const algorithm of left) {
      const name = `${algorithm.name} trial`;
      for (const ceremony of [register, signIn]) {
        record(await ceremony({ name, algorithm, discoverable: false, pin: false }, guided));
        progress.value += 1;
      }
      compared.set(algorithm.name, memory.results[algorithm.name].at);
    }
    compared.clear();
    const earlier = all.length - left.length;
    const mixed = earlier ? ` ${earlier} of them ${earlier > 1 ? "are" : "is"} from the try before, perhaps with another key.` : "";
    return `Compared ${count(all)}. The site verified every signature.${mixed}`;
  } catch (error) {
    clearResult();
    throw error;
  } finally {
    isComparing = false;
    refresh();
  }
}

async function registerName(task) {
  const [option] = element("algorithm").selectedOptions;
  const choices = {
    name: element("name").value,
    algorithm: { name: option.text, number: Number(option.value) },
    discoverable: element("discoverable").checked,
    pin: element("pin").checked,
  };
  const report = await register(choices, task);
  remember((kept) => (kept.names = [...new Set([...kept.names, report.user])]));
  record(report);
  const instead = report.replaced ? " in place of this name's old one" : "";
  return `Registered. The site now holds a ${kind(report)} public key${instead}.`;
}

async function signInAs(name, task) {
  try {
    const report = await signIn({ name, pin: element("pin").checked }, task);
    record(report);
    return ["Signed in as ", account(report.user), `. The site verified a ${kind(report)} signature.`];
  } catch (error) {
    if (!error.noAccount || !memory.names.includes(name.trim().normalize())) throw error;
    throw new Error("The site forgot that account when it stopped. Press Register to make it again.");
  }
}

// Enter never replaces a credential: it registers only a name that is new.
function enter(task) {
  return signInAs(element("name").value, task).catch((error) =>
    error.noAccount ? registerName(task) : Promise.reject(error),
  );
}

async function start(work) {
  await run((task) => {
    clearResult();
    latest.clear();
    redraw();
    element("progress").hidden = true;
    return work(task);
  });
  // In one column the banner is at the foot, and must cover neither an account's result nor,
  // when an error has made it tall, the control that was used.
  if (element("latest").offsetTop < element("form").offsetTop) return;
  const shown = work !== compare && element("result-user").textContent;
  (shown ? element("latest") : document.activeElement).scrollIntoView({ block: "nearest" });
}

function clearChart() {
  remember((kept) => (kept.results = {}));
  compared.clear();
  refresh();
  return "The chart is clear.";
}

const ACTIONS = {
  compare,
  register: registerName,
  "sign-in": (task) => signInAs(element("name").value, task),
  "sign-in-nameless": (task) => signInAs(undefined, task),
  clear: clearChart,
};
for (const [id, work] of Object.entries(ACTIONS)) {
  element(id).addEventListener("click", () => start(work));
}
element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  start(enter);
});

element("comparison").addEventListener("change", refresh);

recall(refresh);
refresh();
