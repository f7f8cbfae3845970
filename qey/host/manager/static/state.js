// What the page knows. All of it is in memory, and it belongs to one key as that was at one moment.

/**
 * The key that is plugged in, as overview.py describes it. Only `state` is always there.
 * @typedef {object} Key
 * @property {"busy" | "absent" | "fault" | "ready"} state
 * @property {string} [why] it is busy or absent
 * @property {string} [identity]
 * @property {string} [stamp] changes with the key, and with anything that it holds
 * @property {string} [advice_stamp]
 * @property {string} [version]
 * @property {string} [name]
 * @property {string} [twins] the same for a key and its spares
 * @property {string} [brought_up_to]
 * @property {number} [keys_aside]
 * @property {boolean} [empty]
 * @property {boolean} [locked]
 * @property {boolean} [has_pin]
 * @property {boolean} [has_recovery]
 * @property {boolean} [has_screen]
 * @property {boolean} [always_uv]
 * @property {boolean} [smart_card]
 * @property {string} [last_backup]
 * @property {string} [mode]
 * @property {string} [protection]
 * @property {Record<string, string>} [modes]
 * @property {number[]} [challenge_slots]
 * @property {{key: string, algorithm: string, fingerprint: string}[]} [openpgp]
 * @property {{folder: string, second?: string, second_is_absent: boolean, any: boolean}} [backups]
 */

/** @typedef {"advice" | "backups" | "passkeys" | "accounts" | "keys"} Part */

export const state = {
  /** @type {Key} */
  key: { state: "busy" },
  /**
   * Each part that has been read, with its stamp. It has no items if it takes the PIN.
   * @type {Partial<Record<Part, {stamp: string, items: any}>>}
   */
  held: {},
  /**
   * Where the owner is in each list.
   * @type {Record<string, import("./search.js").Place>}
   */
  places: {},
  /** @type {string} */
  view: history.state?.view ?? "Home",
};

// What page.js does for the other modules.
export const page = {
  /** @type {() => Promise<void>} */
  look: async () => {},
  draw() {},
  /** @type {(view: string, query?: string) => void} */
  go() {},
};

/** @type {Key} */
let lastSeen = state.key;

/** @param {string} part */
export const stampOf = (part, key = state.key) =>
  ["advice", "backups"].includes(part) ? key.advice_stamp : key.stamp;

/**
 * Take in a look at the key, and forget all that it has made untrue.
 * @param {Key} key
 */
export function learn(key) {
  state.key = key;
  if (key.state === "busy") return; // no list shows meanwhile, and the next look decides
  if (key.identity !== lastSeen.identity) state.places = {};
  if (key.locked && !lastSeen.locked) state.held = {};
  for (const [part, { stamp }] of Object.entries(state.held))
    if (stamp !== stampOf(part, key)) delete state.held[part];
  lastSeen = key;
}

/**
 * Keep the lists of a key that only the page's own action has changed.
 * @param {string} before
 * @param {string} after
 */
export function restamp(before, after) {
  for (const part of Object.values(state.held)) if (part.stamp === before) part.stamp = after;
}
