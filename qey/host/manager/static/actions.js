// The jobs that more than one view offers: each has the label of its button, and what that does.

import { button, card, field, h, hint, option, p, rows, setting } from "./dom.js";
import { state } from "./state.js";
import { run } from "./task.js";

function modes(chosen, usual) {
  const choices = [...(usual ? [["", usual]] : []), ...Object.entries(state.key.modes)];
  /** @param {string[]} choice */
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
  const choice = state.key.empty && modes("", "As strong as the backup's.");
  const all = more(choice, allow, unbound);
  // "Automatic" promises the backup's strength, so the owner has to name a weaker protection.
  all.onchange = () => {
    const isUnnamed = choice && allow.control.checked && !choice.querySelector(":checked").value;
    allow.control.setCustomValidity(
      isUnnamed ? "Choose above which protection that is to be." : "",
    );
  };
  all.addEventListener("invalid", () => (all.open = true), true);
  return all;
}

const SET_UP =
  "You choose a PIN, write a recovery code on paper, and hold the key's button. It takes a few minutes.";
const SET_UP_ON_A_SCREEN =
  "The key's screen leads you through its PIN and its recovery code. Have paper at hand.";
const RESTORE =
  "You need the backup's recovery code. This key gets all that the backup holds, and a new PIN.";
const SPARE =
  "The spare must be the key that is plugged in. It takes in the main key's backup, and keeps a PIN of its own.";

const FORMS = {
  set_up: () => [
    p(state.key.has_screen ? SET_UP_ON_A_SCREEN : SET_UP),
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

// A spare's form asks for a swap of keys, and a check changes no key.
const FOR_ANY_KEY = ["spare", "check_backup"];

export function act(action, kind = "plain", label = LABELS[action]) {
  const start = () => {
    const form = action in FORMS ? { parts: FORMS[action]() } : undefined;
    run(label, action, { form, anyKey: FOR_ANY_KEY.includes(action) });
  };
  return button(label, start, kind);
}

// The three things that an empty key can become.
export const beginnings = () =>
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
  );
