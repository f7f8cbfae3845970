// What the page knows. All of it is in memory, and what the key holds goes when the key does.

export const state = {
  key: { state: "busy" },
  held: {},
  view: history.state?.view ?? "Home",
  go() {},
};

export function learn(key) {
  const before = state.key;
  state.key = key;
  if (key.state !== "ready" || key.identity !== before.identity || (key.locked && !before.locked))
    state.held = {};
}
