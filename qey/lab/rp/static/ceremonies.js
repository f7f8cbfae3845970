// WebAuthn's two ceremonies. Each gives the site's report, or throws an Error in plain words.
// A task has the `signal` that stops it, and `say` and `warn` to tell how it is going.

import { post } from "./server.js";

const either = new Intl.ListFormat("en-GB", { type: "disjunction" });

const NO_ROOM =
  " It may also be full: Chromium's virtual one holds 3 passkeys. Delete one, or untick Store a passkey.";

// Only one algorithm is offered, so a key that lacks it cannot quietly take another.
export function register({ name, algorithm, discoverable, pin }, task) {
  const needs = [`do ${algorithm.name}`, discoverable && "store a passkey", pin && "check a PIN"];
  return ceremony(task, {
    path: "/register",
    choices: { name, algorithms: [algorithm.number], discoverable, pin },
    purpose: `register with ${algorithm.name}`,
    suspicion: `the key cannot ${either.format(needs.filter(Boolean))}`,
    advice: discoverable ? NO_ROOM : "",
    ask: (options) =>
      navigator.credentials.create({
        publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options),
        signal: task.signal,
      }),
  });
}

export function signIn({ name, algorithm, pin }, task) {
  const lack = name === undefined ? "has no passkey for this site" : "is not the one registered";
  return ceremony(task, {
    path: "/sign-in",
    choices: { name, pin },
    purpose: algorithm ? `sign in with ${algorithm.name}` : "sign in",
    suspicion: `the key ${lack}${pin ? " or cannot check a PIN" : ""}`,
    ask: (options) =>
      navigator.credentials.get({
        publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options),
        signal: task.signal,
      }),
  });
}

async function ceremony(task, { path, choices, purpose, suspicion, advice = "", ask }) {
  if (!window.PublicKeyCredential?.parseCreationOptionsFromJSON) {
    throw new Error("This browser lacks WebAuthn Level 3; use a newer one.");
  }
  task.say("Asking the site for a challenge.");
  const { launch, ...options } = await post(`${path}/begin`, choices, task);
  task.say(`Touch the key to ${purpose}.`);
  const start = performance.now();
  const credential = await ask(options).catch((error) => {
    throw new Error(explain(error, purpose, suspicion, advice));
  });
  const milliseconds = performance.now() - start;
  task.say("The site is checking the answer.");
  return { ...(await post(`${path}/complete`, credential, task, launch)), milliseconds };
}

function explain(error, purpose, suspicion, advice) {
  switch (error.name) {
    case "NotAllowedError": // for privacy, one error stands for nearly every cause
      return `The browser does not say why it gave up: a wrong PIN, a cancel, a time-out, or ${suspicion}.${advice}`;
    case "ConstraintError":
      return `The browser says that ${suspicion}.`;
    case "NotSupportedError":
      return `This browser or this key cannot ${purpose}.`;
    case "InvalidStateError":
    case "OperationError":
      return "The browser is busy with another request; close its dialog and try again.";
    case "SecurityError":
      return "The browser refuses this address; open the site as localhost.";
    default:
      return `The browser failed: ${error.message}`;
  }
}
