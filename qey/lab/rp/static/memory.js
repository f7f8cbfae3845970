// What outlasts a reload: the controls, the chart's results and the names registered from here.
// Every tab shares it, so a change starts from what is stored now.

const KEY = "qey-site-1";
const controls = document.querySelectorAll("input, select");
const property = (control) => (control.type === "checkbox" ? "checked" : "value");

export const memory = { controls: {}, results: {}, registered: {}, names: [] };

function load() {
  try {
    Object.assign(memory, JSON.parse(localStorage.getItem(KEY)));
  } catch {
    // The browser keeps nothing for sites, so the memory is this page's alone.
  }
}

export function remember(change) {
  load();
  change(memory);
  try {
    localStorage.setItem(KEY, JSON.stringify(memory));
  } catch {
    // As above.
  }
}

// `changed` is called whenever another tab has changed the memory.
export function recall(changed) {
  load();
  for (const control of controls) {
    if (control.id in memory.controls) control[property(control)] = memory.controls[control.id];
    control.addEventListener("input", () =>
      remember((kept) => (kept.controls[control.id] = control[property(control)])),
    );
  }
  addEventListener("storage", () => {
    load();
    changed();
  });
}
