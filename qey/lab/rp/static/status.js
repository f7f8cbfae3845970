// One task at a time, and the banner that tells how it goes.

const status = document.getElementById("status");
const stop = document.getElementById("stop");
let running = null;
let startedBy = null;

// A line may break at any hyphen, which would tear an algorithm's name or a command.
function unbroken(text) {
  return text.split(/(ML-DSA-\d+|qey rp.*)/).map((textContent, index) =>
    index % 2 ? Object.assign(document.createElement("b"), { textContent }) : textContent,
  );
}

// Whatever is scrolled into view stays clear of the banner.
function measure() {
  document.documentElement.style.setProperty("--banner", `${status.parentNode.offsetHeight}px`);
}
addEventListener("resize", measure);

// A user's name among the words, which it can neither restyle nor reorder.
export const account = (textContent) => Object.assign(document.createElement("bdi"), { textContent });

// `words` is a text, or a list of texts and accounts.
function setStatus(state, words) {
  status.dataset.state = state;
  status.replaceChildren(...(Array.isArray(words) ? words : unbroken(words)));
  const isOver = state !== "waiting" && state !== "stalled";
  if (isOver && document.activeElement === stop) startedBy.focus();
  stop.hidden = isOver;
  measure();
  // Not "disabled", which would take the keyboard's focus away.
  for (const button of document.querySelectorAll(".card button")) {
    button.setAttribute("aria-disabled", state === "waiting");
  }
}

// `work` takes a task and gives the words for its success. It replaces a task that has stalled.
export async function run(work) {
  if (status.dataset.state === "waiting") return;
  running?.abort();
  startedBy = document.activeElement;
  running = new AbortController();
  const { signal } = running;
  const tell = (state) => (words) => signal.aborted || setStatus(state, words);
  try {
    tell("ok")(await work({ signal, say: tell("waiting"), warn: tell("stalled") }));
  } catch (error) {
    tell("error")(error.message);
  }
}

stop.addEventListener("click", () => {
  running.abort();
  setStatus("idle", "Stopped.");
});
