// The jobs that more than one view offers: each has the label of its button, and what that does.

import { fill, run } from "./dialog.js";
import { button, field, h, hint, option, p } from "./dom.js";
import { state } from "./state.js";

export function modes(chosen, usual) {
  const choices = [...(usual ? [["", usual]] : []), ...Object.entries(state.key.modes)];
  const choice = ([value, text]) =>
    option(
      value || "Automatic",
      { type: "radio", name: "mode", value, checked: value === chosen },
      text,
    );
  return h("fieldset", {}, h("legend", {}, "Protection"), choices.map(choice));
}

const more = (...parts) => h("details", {}, h("summary", {}, "More choices"), parts);

function backupFile() {
  const { newest } = state.key.backups;
  const label = newest ? "Another backup file, if you wish" : "The backup file";
  return [
    newest && hint(`The newest backup on this computer is ${newest}`),
    field(label, { name: "file", type: "file", required: !newest }),
  ];
}

function weaker() {
  const allow = option(
    "Allow weaker protection",
    { name: "weaker" },
    "than the key that made the backup had.",
  );
  const unbound = option(
    "Allow no device key",
    { name: "without_device_key" },
    "although the key that made the backup had one.",
  );
  return more(state.key.empty && modes("", "As strong as the backup's."), allow, unbound);
}

const SET_UP =
  "You choose a PIN, write a recovery code on paper, and hold the key's button. It takes a few minutes.";
const RESTORE =
  "You need the backup's recovery code. This key gets all that the backup holds, and a new PIN.";
const SPARE =
  "The spare must be the key that is plugged in. It takes in the main key's backup, and keeps a PIN of its own.";

const FORMS = {
  set_up: () => [
    p(SET_UP),
    more(
      modes("", "The best for this key's hardware."),
      option("I have a recovery code already", { name: "existing_code" }),
    ),
  ],
  restore: () => [p(RESTORE), backupFile(), weaker()],
  spare: () => [p(SPARE), backupFile(), weaker()],
  check_backup: () => [
    p("This shows that your recovery code opens the backup. It changes nothing."),
    backupFile(),
  ],
  reset_pin: () => [
    p("You need the recovery code and a backup, even an old one. The key keeps all that it holds."),
    backupFile(),
  ],
  protect: () => [p("All that the key holds stays on it."), modes(state.key.mode)],
};

const LABELS = {
  set_up: "Set up the key",
  restore: "Restore a backup",
  spare: "Update the spare",
  backup: "Make a backup",
  check_backup: "Check a backup",
  code_by_card: "Get a recovery code",
  existing_code_by_card: "Enter a recovery code",
  set_pin: "Set a PIN",
  change_pin: "Change the PIN",
  reset_pin: "Replace a forgotten PIN",
  unlock: "Unlock",
  lock: "Lock",
  protect: "Change the protection",
  check: "Check the key",
  reset: "Reset the key",
};

export function act(action, kind = "plain", label = LABELS[action]) {
  const start = async () => {
    const given = action in FORMS ? await fill(label, FORMS[action](), "Go on") : {};
    if (given && ["restore", "spare", "reset"].includes(action)) state.held = {}; // keys get swapped
    run(label, action, given);
  };
  return button(label, start, kind);
}
