// SSH, age and OpenPGP keys. All that is shown or saved here is public.

import { fill, run } from "./dialog.js";
import {
  button,
  buttons,
  card,
  copyButton,
  field,
  h,
  hint,
  name,
  option,
  p,
  row,
  rows,
  save,
} from "./dom.js";
import { state } from "./state.js";

const TITLE = "SSH, age and OpenPGP";
const KINDS = {
  ssh: {
    noun: "SSH key",
    ending: "pub",
    text: "For logging in to servers and signing commits. Give a server the public key.",
  },
  age: {
    noun: "age key",
    ending: "txt",
    text: "For encrypting files. Others need what Copy gives, and age needs the file that Save gives.",
  },
};
const SLOTS = {
  sign: "Signature key",
  decrypt: "Decryption key",
  authenticate: "Authentication key",
};

export const loadKeys = () => run(TITLE, "keys", {}, (done) => (state.held.keys = done));
const changed = () => delete state.held.keys;

function section(kind, held) {
  const { noun, ending, text } = KINDS[kind];
  const make = async () => {
    const parts = [
      field("Name", { name: "name", required: true }),
      state.key.has_pin && option("Ask for the PIN at each use", { name: "pin" }),
    ];
    const given = await fill(`Make an ${noun}`, parts, "Make it");
    run(`Make an ${noun}`, "new_key", given && { ...given, kind }, changed);
  };
  const line = (key) =>
    row(
      [h("h3", {}, name(key.name)), h("p.hint.public", {}, key.text.slice(0, 120))],
      copyButton(key.text, key.name),
      button("Save", () => save(`${key.name}.${ending}`, key.file), "plain", key.name),
      button(
        "Delete",
        () =>
          run(
            `Delete the ${noun} ${name(key.name).textContent}`,
            "delete_passkey",
            { id: key.id, kind },
            changed,
          ),
        "plain",
        key.name,
      ),
    );
  return card(
    `${noun}s`,
    h("div.bar", {}, hint(text), button(`Make an ${noun}`, make, "accent")),
    held.length > 0 && rows(held.map(line)),
  );
}

export function keys() {
  const held = state.held.keys;
  const title = h("h1", {}, TITLE);
  if (!held)
    return [
      title,
      card(
        "",
        p("The key can hold keys for servers, for files and for mail."),
        buttons(button("Show the keys", loadKeys, "primary")),
      ),
    ];
  const slot = ({ key, algorithm, fingerprint }) =>
    row(
      [h("h3", {}, SLOTS[key]), h("p.hint.public", {}, `${algorithm} ${fingerprint}`)],
      copyButton(fingerprint, `the fingerprint of the ${SLOTS[key]}`),
    );
  return [
    title,
    section("ssh", held.ssh),
    section("age", held.age),
    card(
      "OpenPGP keys",
      hint(
        "GnuPG makes these and exports their public halves, once the smart card is on under Settings.",
      ),
      held.openpgp.length > 0 && rows(held.openpgp.map(slot)),
    ),
  ];
}
