// Backups and spares.

import { act, dismissal } from "./actions.js";
import { card, count, h, hint, item, name, quoted, rows, setting, tag } from "./dom.js";
import { state } from "./state.js";

/**
 * A backup, or a key by its last backup, as known.py describes it.
 * @typedef {object} Known
 * @property {string} id
 * @property {string} name
 * @property {string} file
 * @property {string[]} marks
 * @property {string} [made]
 * @property {string} [held]
 */

const TONES = { "this key": "safe", behind: "due", partial: "danger", damaged: "danger" };

/** @param {Known} known */
const heading = (known) =>
  h(
    "h3",
    {},
    name(known.name),
    known.marks.map((mark) => tag(mark, TONES[mark])),
  );

/** @param {Known} last */
const keyRow = (last) =>
  item(
    `key ${last.id}`,
    [heading(last), hint(`Its last backup here was made ${last.made}, with ${last.held}.`)],
    last.marks.includes("its twin") && dismissal(last.id, last.name),
  );

/** @param {Known} each */
const backupRow = (each) =>
  item(each.id, [
    heading(each),
    each.made && hint(`${each.made}, with ${each.held}`),
    hint(each.file),
  ]);

function known() {
  /** @type {{keys: Known[], backups: Known[], more_keys: number, more_backups: number}} */
  const all = state.held.backups?.items;
  if (!all) return [];
  const rest = (number, noun) => number > 0 && hint(`And ${count(number, noun)}.`);
  return [
    all.keys.length > 0 &&
      card(
        "Keys that this computer knows",
        rows(all.keys.map(keyRow)),
        rest(all.more_keys, "more key"),
      ),
    card(
      "Backups on this computer",
      all.backups.length ? rows(all.backups.map(backupRow)) : hint("There are none yet."),
      rest(all.more_backups, "earlier backup"),
    ),
  ];
}

/** @param {import("./state.js").Key} key */
function secondPlace({ backups: { folder, second, second_is_absent } }) {
  const first = `Backups go to ${folder}`;
  const absence = second_is_absent ? ", which is not there now" : "";
  return setting(
    "A second place",
    second
      ? `${first} and to ${second}${absence}.`
      : `${first} only, and are lost with this computer.`,
    act("second_place"),
    second && act("end_second_place"),
  );
}

/** @param {import("./state.js").Key} key */
export function backup(key) {
  const isThere = key.state !== "absent";
  const inUse = isThere && !key.empty;
  const last = key.has_recovery
    ? `Last backup: ${key.last_backup ?? "not known"}.`
    : "The key first needs a recovery code; see Home.";
  const source = key.brought_up_to ? ` It was last brought up to ${key.brought_up_to}.` : "";
  const toRestore = key.empty ? "Fill this empty key from a backup." : "That needs an empty key.";
  return [
    h("h1", {}, "Backup"),
    card(
      "",
      rows([
        inUse &&
          setting(
            `This key: ${quoted(key.name ?? "")}`,
            last + source,
            key.has_recovery && act("backup", "primary"),
          ),
        secondPlace(key),
        setting(
          "Your paper and your file",
          "Now and then, make sure that the two still go together.",
          act("check_backup"),
        ),
        setting(
          "A spare",
          "Make a backup of the main key first, and then plug in the spare in its place.",
          key.state === "ready" && act("spare"),
        ),
        key.keys_aside > 0 &&
          setting(
            "Keys that are kept aside",
            "Twins each made a key for one slot. Both are kept, and one is in use.",
            act("choose_key"),
          ),
        inUse &&
          key.has_recovery &&
          setting(
            "A lost paper",
            "Without the code no backup opens. The key's card can give it a new one.",
            act("code_by_card"),
          ),
        inUse &&
          setting(
            "Your other key's new code",
            "A key and its spare need the same recovery code. This key's card can give it that.",
            act("existing_code_by_card"),
          ),
        setting("A lost or dead key", toRestore, key.empty && act("restore")),
      ]),
    ),
    ...known(),
  ];
}
