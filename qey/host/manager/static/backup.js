// Backups and spares.

import { act } from "./actions.js";
import { card, h, hint, rows, setting } from "./dom.js";

/** @param {import("./state.js").Key} key */
export function backup(key) {
  const { folder, newest } = key.backups;
  const isThere = key.state !== "absent";
  const inUse = isThere && !key.empty;
  const last = key.has_recovery
    ? `Last backup: ${key.last_backup ?? "not known"}.`
    : "The key first needs a recovery code; see Home.";
  const toRestore = key.empty ? "Fill this empty key from a backup." : "That needs an empty key.";
  return [
    h("h1", {}, "Backup"),
    card(
      "",
      rows([
        inUse && setting("This key", last, key.has_recovery && act("backup", "primary")),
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
    hint(
      newest ? `Backups are in ${folder}, and the newest is ${newest}` : `Backups go to ${folder}`,
    ),
  ];
}
