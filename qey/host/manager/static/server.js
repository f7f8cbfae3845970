// Requests to `qey manager`. Its secret comes after the address's #, and moves at once to this
// tab's own entry in the history, where it outlasts a reload and no other site or port can read it.

const secret = location.hash.slice(1) || history.state?.secret || "";
history.replaceState({ ...history.state, secret }, "", "/");
addEventListener("hashchange", () => location.reload());

const STOPPED = "The manager has stopped. Start it again, and it opens a new page.";

export class Gone extends Error {}

let isForeign = false;

async function send(path, body = {}) {
  if (isForeign) throw new Gone(STOPPED);
  if (!/^[0-9a-f]{64}$/.test(secret))
    throw new Gone("Open the manager by the whole address that it gave you.");
  const response = await fetch(`/api/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", "Qey-Page": secret.slice(0, 32) },
    body: JSON.stringify(body),
    redirect: "error",
  }).catch(gone);
  isForeign = response.headers.get("Qey-Manager") !== secret.slice(32);
  if (isForeign) throw new Gone(STOPPED);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/** @returns {never} */
function gone() {
  throw new Gone(STOPPED);
}

export const post = async (path, body) => (await send(path, body)).json().catch(gone);

// A reply of one event to a line. One that ends before its reader has had enough has broken off.
export async function* events(path, body) {
  const reader = (await send(path, body)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ;) {
    const { value, done } = await reader.read().catch(gone);
    if (done) gone();
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

const MOST_BYTES = 20 << 20;

export function upload(file) {
  if (file.size > MOST_BYTES) return Promise.reject(new Error("That file is larger than 20 MiB."));
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ file_name: file.name, file: String(reader.result).split("base64,")[1] ?? "" });
    reader.onerror = () => reject(new Error("That file cannot be read."));
    reader.readAsDataURL(file);
  });
}

export function uploadAll(files) {
  if (files.reduce((sum, each) => sum + each.size, 0) > MOST_BYTES)
    return Promise.reject(new Error("The manager takes at most 20 MiB of files at a time."));
  return Promise.all(files.map(upload));
}
