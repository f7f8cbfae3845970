// Home: whether this key is safe, and what to do next.

import { act } from "./actions.js";
import { button, card, count, h, hint, p, row, rows, setting } from "./dom.js";
import { state } from "./state.js";

const verdict = (level, title, text) =>
  h(`section.verdict.${level}`, {}, h("h1", {}, title), p(text));

export const absent = ({ why }) => [
  verdict("absent", "Plug in your Qey", why ?? "Looking for the key…"),
];

function welcome() {
  return [
    verdict("note", "This key is new", "It holds nothing yet. What is it to be?"),
    card(
      "",
      rows([
        setting(
          "Your first Qey",
          "Give it a PIN, a recovery code and a first backup.",
          act("set_up", "primary"),
        ),
        setting(
          "In place of a lost or dead one",
          "You need its backup and its recovery code.",
          act("restore"),
        ),
        setting(
          "A spare for your Qey",
          "It signs in wherever the main key does.",
          act("spare", "plain", "Make it a spare"),
        ),
      ]),
    ),
  ];
}

function passkeyAdvice({ has_pin }) {
  const weak = state.held.passkeys?.filter((each) => each.sealed === false).length;
  if (!weak || !has_pin) return [];
  const title = `${count(weak, "passkey is", "passkeys are")} worth registering again`;
  const text =
    "A copy of the card may give those away without the PIN. Make a new one at each site, and remove the old.";
  return [
    {
      level: "due",
      title,
      text,
      control: button("Show them", () => state.go("Passkeys", "not sealed")),
    },
  ];
}

function facts(key) {
  const fact = (title, value) => h("div", {}, h("dt", {}, title), h("dd", {}, value));
  const { passkeys } = state.held;
  return h(
    "dl.facts",
    {},
    fact("PIN", key.has_pin ? "set" : "none"),
    fact("Last backup", key.last_backup),
    fact("Protection", key.protection),
    fact(
      "Passkeys",
      passkeys
        ? passkeys.length.toLocaleString("en")
        : button("Review them", () => state.go("Passkeys"), "link"),
    ),
  );
}

export function home(key) {
  if (key.state === "ready" && key.empty) return welcome();
  const advice = [...key.advice, ...passkeyAdvice(key)];
  const has = (level) => advice.some((each) => each.level === level);
  const item = ({ level, title, text, action, control }, at) => {
    const made = row(
      [h("h3", {}, title), hint(text)],
      control ?? (action && act(action, at ? "plain" : "primary")),
    );
    made.classList.add(level);
    return made;
  };
  const next = advice.length > 1 ? "Begin with the first of these." : "Here is what to do.";
  let top = verdict(
    "safe",
    "This key is safe",
    "It has a PIN and a recovery code, and its last backup holds all of it.",
  );
  if (has("due")) top = verdict("due", "This key needs a moment of your time", next);
  if (has("danger")) top = verdict("danger", "This key is not safe yet", next);
  if (key.state === "fault")
    top = verdict("danger", "This key cannot be used", "It signs nothing until this is mended.");
  return [
    top,
    advice.length > 0 && card("", rows(advice.map(item))),
    key.state === "ready" && card("", facts(key)),
  ];
}
