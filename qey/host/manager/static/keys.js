// SSH, age and OpenPGP keys, and the slots for KeePassXC. All that is shown or saved is public.

import {
  NAME_LIMIT,
  button,
  card,
  copyButton,
  h,
  hint,
  item,
  name,
  nameField,
  option,
  quoted,
  rows,
  save,
  setting,
} from "./dom.js";
import { forget, sealMark, unlisted } from "./lists.js";
import { page, state } from "./state.js";
import { run } from "./task.js";

/**
 * @typedef {object} Held an SSH or age key
 * @property {string} id
 * @property {"ssh" | "age"} kind
 * @property {string} name
 * @property {string} fingerprint
 * @property {string} text for others
 * @property {string} file
 * @property {boolean} sealed
 */

const KINDS = {
  ssh: { noun: "SSH key", ending: "pub", text: "For logging in to servers and signing commits." },
  age: {
    noun: "age key",
    ending: "txt",
    text: "For encrypting files, with age 1.3 or later. Others need what Copy gives, and age needs the file that Save gives.",
  },
};
const OPENPGP_SLOTS = {
  sign: "Signature key",
  decrypt: "Decryption key",
  authenticate: "Authentication key",
};

/** @param {Held} key */
const described = (key) => `${quoted(key.name)} (${key.fingerprint})`;
/** @param {Held} key */
const meant = ({ id, kind }) => ({ id, kind });

/** @param {"ssh" | "age"} kind */
function make(kind) {
  const parts = [
    nameField("Name", { name: "name", required: true }),
    hint(NAME_LIMIT),
    state.key.has_pin && option("Ask for the PIN at each use", { name: "pin" }),
  ];
  const form = { parts, label: "Make it" };
  run(`Make an ${KINDS[kind].noun}`, "new_key", { form, given: { kind } });
}

/** @param {Held} key */
function rename(key) {
  const { noun } = KINDS[key.kind];
  const parts = [
    nameField("Name", { name: "name", value: key.name, required: true }),
    hint(`${NAME_LIMIT} The key itself stays the same.`),
  ];
  const keep = (done) => {
    delete state.held.keys; // the name is in its line and its file too
    return `Renamed the ${noun} ${quoted(key.name)} to ${quoted(done.name)}.`;
  };
  const form = { parts, label: "Rename" };
  run(`Rename the ${noun} ${described(key)}`, "rename_key", { form, given: meant(key), keep });
}

/** @param {Held} key */
function remove(key) {
  const about = `the ${KINDS[key.kind].noun} ${described(key)}`;
  const keep = () => {
    forget("keys", key);
    return `Deleted ${about}.`;
  };
  run(`Delete ${about}`, "delete_key", { given: meant(key), keep });
}

/** @param {Held} key */
function line(key) {
  const about = described(key);
  return item(
    key.id,
    [h("h3", {}, name(key.name), sealMark(key)), h("p.hint.public", {}, key.fingerprint)],
    copyButton(key.text, about),
    button("Save", () => save(`${key.name}.${KINDS[key.kind].ending}`, key.file), "plain", about),
    button("Rename", () => rename(key), "plain", about),
    button("Delete", () => remove(key), "plain", about),
  );
}

function sshSteps() {
  const code = (text) => h("code", {}, text);
  const accepted = () => h("pre", {}, "PubkeyAcceptedKeyTypes +ssh-*ed25519*");
  const steps = [
    [
      "This computer and the server both need OpenSSH 10.4 or later. It calls this type of key experimental, so keep another way in.",
    ],
    [
      "Start Qey's agent, on Linux or macOS, and put the second line in your shell's profile too.",
      h("pre", {}, "qey ssh autostart on\nexport SSH_AUTH_SOCK=~/.ssh/qey.sock"),
    ],
    [
      ["On the server, add what Copy gives to ", code("~/.ssh/authorized_keys"), ". "],
      ["Put this line in its ", code("sshd_config"), ", and reload sshd.", accepted()],
    ],
    [
      ["Put the same line under the server's ", code("Host"), " in ", code("~/.ssh/config"), ". "],
      "If a login then asks for no touch, it has used another key; the manual's “SSH, git and age” says how to prefer this one.",
    ],
  ];
  const items = steps.map((step) => h("li", {}, step));
  return [h("h3", {}, "Before an SSH key works"), h("ol.steps", {}, items)];
}

/**
 * @param {"ssh" | "age"} kind
 * @param {Held[]} all
 */
function section(kind, all) {
  const { noun, text } = KINDS[kind];
  const held = all.filter((each) => each.kind === kind);
  const needs = kind === "ssh" && !held.length && " Both ends need OpenSSH 10.4 or later.";
  const making = button(`Make an ${noun}`, () => make(kind), "accent");
  return card(
    `${noun}s`,
    h("div.bar", {}, hint(text, needs), making),
    held.length > 0 && [rows(held.map(line)), kind === "ssh" && sshSteps()],
  );
}

/** @param {import("./state.js").Key} key */
function openpgp(key) {
  const slot = ({ key, algorithm, fingerprint }) =>
    item(
      key,
      [h("h3", {}, OPENPGP_SLOTS[key]), h("p.hint.public", {}, `${algorithm} ${fingerprint}`)],
      copyButton(fingerprint, `the fingerprint of the ${OPENPGP_SLOTS[key]}`),
    );
  const off = !key.smart_card && [
    " It needs the smart card, which is off in ",
    button("Settings", () => page.go("Settings"), "link"),
    ".",
  ];
  return card(
    "OpenPGP keys",
    hint("GnuPG makes these, and exports their public halves.", off),
    key.openpgp.length > 0 && rows(key.openpgp.map(slot)),
  );
}

/** @param {import("./state.js").Key} key */
function challenges(key) {
  const slot = (slot) => {
    const [given, about] = [{ slot }, `in slot ${slot}`];
    const control = (label, action, keep) =>
      button(label, () => run(`${label} ${about}`, action, { given, keep }), "plain", about);
    if (!key.challenge_slots?.includes(slot))
      return setting(`Slot ${slot}`, "It is empty.", control("Make a secret", "challenge"));
    return setting(
      `Slot ${slot}`,
      "It has a secret.",
      control("Replace the secret", "challenge"),
      control("Delete the secret", "delete_challenge", () => `Slot ${slot} is empty.`),
    );
  };
  return card(
    "KeePassXC",
    hint("A database can ask for this key as well as its password. Slot 2 is the usual one."),
    rows([1, 2].map(slot)),
  );
}

/** @param {import("./state.js").Key} key */
export function keys(key) {
  /** @type {Held[]} */
  const held = state.held.keys?.items;
  const what = "The key can hold SSH keys for servers, and age keys for files.";
  const listed = held
    ? [section("ssh", held), section("age", held)]
    : [unlisted("keys", what, "Show the keys")];
  // Nothing stands below a list that is on its way, since that would move it under the pointer.
  const isReading = !state.held.keys && !key.locked;
  return [h("h1", {}, "Keys"), ...listed, ...(isReading ? [] : [openpgp(key), challenges(key)])];
}
