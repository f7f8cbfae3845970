// The controls and the result. Text enters the page only as textContent.

import { register, signIn } from "./ceremonies.js";
import { plot, quantity } from "./chart.js";

const FLAGS = {
  UP: "touched",
  UV: "PIN verified",
  BE: "can be backed up",
  BS: "backed up",
  AT: "new credential",
  ED: "extensions",
};

const element = (id) => document.getElementById(id);

function setStatus(state, text) {
  element("status").dataset.state = state;
  element("status").textContent = text;
  // Not "disabled", which would take the keyboard's focus away.
  for (const button of document.querySelectorAll("button")) {
    button.setAttribute("aria-disabled", state === "waiting");
  }
}

function show(report) {
  const values = {
    algorithm: report.algorithm,
    "public-key": quantity(report.public_key_size, "B"),
    signature: report.signature_size === null ? "" : quantity(report.signature_size, "B"),
    time: quantity(report.milliseconds, "ms"),
    user: report.user,
    counter: quantity(report.counter),
    flags: report.flags.map((flag) => `${flag} (${FLAGS[flag] ?? "reserved"})`).join(", "),
  };
  for (const [name, text] of Object.entries(values)) element(`result-${name}`).textContent = text;
  element("result").className = report.post_quantum ? "post-quantum" : "classical";
}

async function run(ceremony, choices, timeMeasure, success) {
  if (element("status").dataset.state === "waiting") return;
  for (const value of document.querySelectorAll("#result dd")) value.textContent = "";
  setStatus("waiting", "Follow the browser's prompt, and touch the key when it blinks.");
  try {
    const report = await ceremony({ ...choices, pin: element("pin").checked });
    show(report);
    plot(report.algorithm, {
      publicKey: report.public_key_size,
      signature: report.signature_size,
      [timeMeasure]: report.milliseconds,
    });
    setStatus("ok", success(report.post_quantum ? "post-quantum" : "classical"));
  } catch (error) {
    setStatus("error", error.message);
  }
}

const registered = (kind) => `Registered. The site now holds a ${kind} public key.`;
const signedIn = (kind) => `Signed in. The site verified a ${kind} signature.`;

element("form").addEventListener("submit", (event) => {
  event.preventDefault();
  const choices = {
    name: element("name").value,
    algorithms: new FormData(event.target).getAll("algorithm").map(Number),
    discoverable: element("discoverable").checked,
  };
  run(register, choices, "register", registered);
});
element("sign-in").addEventListener("click", () =>
  run(signIn, { name: element("name").value }, "signIn", signedIn),
);
element("sign-in-nameless").addEventListener("click", () => run(signIn, {}, "signIn", signedIn));
