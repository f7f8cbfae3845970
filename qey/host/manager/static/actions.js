// The jobs that more than one view offers: each has the label of its button, and what that does.

import {
  button,
  card,
  field,
  h,
  hint,
  nameField,
  option,
  p,
  quoted,
  rows,
  setting,
} from "./dom.js";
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

const folder = (label, properties) => [
  field(label, { name: "folder", ...properties }),
  hint("Type or paste the whole path of a folder, such as a synced one or one on a stick."),
];

// On a new computer the owner names a folder, since one file may lack what a twin's holds.
function backupFile(...others) {
  const file = field("Use only this backup file", { name: "file", type: "file" });
  return state.key.backups.any
    ? [
        hint("Qey finds the backups on this computer by itself."),
        more(folder("One more folder to look in"), file, others),
      ]
    : [
        hint("This computer has no backups, so say where your copies are."),
        folder("The folder with your backups"),
        more(file, others),
      ];
}

function fileAndWeaker() {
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
  const parts = backupFile(choice, allow, unbound);
  const all = parts.at(-1);
  // "Automatic" promises the backup's strength, so the owner has to name a weaker protection.
  all.onchange = () => {
    const isUnnamed = choice && allow.control.checked && !choice.querySelector(":checked").value;
    allow.control.setCustomValidity(
      isUnnamed ? "Choose above which protection that is to be." : "",
    );
  };
  all.addEventListener("invalid", () => (all.open = true), true);
  return parts;
}

const SET_UP =
  "You choose a PIN, write a recovery code on paper, and hold the key's button. It takes a few minutes.";
const SET_UP_ON_A_SCREEN =
  "The key's screen leads you through its PIN and its recovery code. Have paper at hand.";
const RESTORE =
  "You need the backup's recovery code. This key gets all that the backup holds, and a new PIN.";
const SPARE =
  "The spare must be the key that is plugged in. It takes in the main key's backup, and keeps a PIN of its own.";

const MOST_IN_A_NAME = 32; // bytes

const FORMS = {
  set_up: () => [
    p(state.key.has_screen ? SET_UP_ON_A_SCREEN : SET_UP),
    !state.key.backups.second && folder("A second place for its backups, if you wish"),
    more(
      modes("", "The best for this key's hardware."),
      option("I have a recovery code already", { name: "existing_code" }),
    ),
  ],
  restore: () => [p(RESTORE), fileAndWeaker()],
  spare: () => [p(SPARE), fileAndWeaker()],
  update_main: () => [
    p("Plug in the main key in place of this one. It takes in this key's backup."),
    fileAndWeaker(),
  ],
  update: () => [
    p(
      "This key takes in what its twins' backups hold. It asks before it deletes or weakens anything.",
    ),
    fileAndWeaker(),
  ],
  protect_twin: () => [
    p(
      `Plug in the weaker twin in place of this key. It gets the protection ${state.key.mode}, and keeps all that it holds.`,
    ),
  ],
  second_place: () => [
    p("Each backup goes there too, and Qey reads both places. Only your recovery code opens them."),
    folder("Folder", { value: state.key.backups.second ?? "", required: true }),
  ],
  name_key: () => [
    nameField("Name", { name: "name", value: state.key.name, required: true }, MOST_IN_A_NAME),
    hint(`It tells this key from its twins, and has at most ${MOST_IN_A_NAME} plain letters.`),
  ],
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
  update_main: "Update the main key",
  update: "Update this key",
  protect_twin: "Protect the twin",
  choose_key: "Choose a key",
  second_place: "Choose a second place",
  end_second_place: "End the second place",
  name_key: "Rename the key",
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

// These forms ask for a swap of keys, and a check changes no key.
const FOR_ANY_KEY = ["spare", "update_main", "protect_twin", "check_backup"];

export function act(action, kind = "plain", label = LABELS[action]) {
  const start = () => {
    const { mode, twins } = state.key;
    run(label, action.startsWith("update") ? "spare" : action, {
      form: action in FORMS ? { parts: FORMS[action]() } : undefined,
      given: action === "protect_twin" ? { mode, twins } : {},
      keep: (done) =>
        action === "name_key" ? `This key is now named ${quoted(done.name)}.` : undefined,
      anyKey: FOR_ANY_KEY.includes(action),
    });
  };
  return button(label, start, kind);
}

/**
 * Make the button that ends the reminders of an unreadable file, or of the key that made a backup.
 * @param {string} id the warning's or the backup's
 * @param {string} about
 */
export const dismissal = (id, about) =>
  button("Dismiss", () => run("Dismiss a reminder", "dismiss", { given: { id } }), "plain", about);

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
