// The algorithms side by side: a table whose cells are bars. Cells of one unit share a scale.

export function quantity(value, unit = "") {
  return `${Math.round(value).toLocaleString("en")} ${unit}`.trim();
}

export function plot(algorithm, measures) {
  const row = document.getElementById(`chart-${algorithm}`);
  row.hidden = false;
  for (const [measure, value] of Object.entries(measures)) {
    if (value === null) continue;
    const cell = row.querySelector(`[data-measure="${measure}"]`);
    cell.dataset.value = value;
    cell.textContent = quantity(value, cell.dataset.unit);
    rescale(cell.dataset.unit);
  }
}

function rescale(unit) {
  const cells = [...document.querySelectorAll(`#chart [data-unit="${unit}"][data-value]`)];
  const largest = Math.max(1, ...cells.map((cell) => cell.dataset.value));
  for (const cell of cells) cell.style.setProperty("--share", cell.dataset.value / largest);
}
