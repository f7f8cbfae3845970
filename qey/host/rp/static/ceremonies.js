// WebAuthn's two ceremonies. Each gives the site's report, or throws an Error in plain words.

const BROWSER_ERRORS = {
  NotAllowedError:
    "The browser gave up and, for privacy, does not say why: the request was cancelled or " +
    "timed out, or the key has no such passkey or none of the ticked algorithms.",
  NotSupportedError: "This browser supports none of the ticked algorithms; tick ES256 as well.",
  ConstraintError: "The key cannot store a passkey or check a PIN; set a PIN, or untick those.",
  InvalidStateError: "The key is registered here already, or busy with another request.",
  OperationError: "The browser is busy with another request; close its dialog and try again.",
  SecurityError: "The browser refuses this address; open the site as localhost.",
  AbortError: "The request was cancelled.",
};

export function register(choices) {
  return ceremony("/register", choices, (options) =>
    navigator.credentials.create({
      publicKey: PublicKeyCredential.parseCreationOptionsFromJSON(options),
    }),
  );
}

export function signIn(choices) {
  return ceremony("/sign-in", choices, (options) =>
    navigator.credentials.get({
      publicKey: PublicKeyCredential.parseRequestOptionsFromJSON(options),
    }),
  );
}

async function ceremony(path, choices, askKey) {
  if (!window.PublicKeyCredential?.parseCreationOptionsFromJSON) {
    throw new Error("This browser lacks WebAuthn Level 3; use a newer one.");
  }
  const options = await post(`${path}/begin`, choices);
  const start = performance.now();
  const credential = await askKey(options).catch((error) => {
    throw new Error(BROWSER_ERRORS[error.name] ?? `The browser failed: ${error.message}`);
  });
  const milliseconds = performance.now() - start;
  return { ...(await post(`${path}/complete`, credential)), milliseconds };
}

async function post(path, body) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The site does not answer; start it again with: qey rp");
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}
