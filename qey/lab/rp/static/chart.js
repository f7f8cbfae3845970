// The algorithms side by side: a table whose cells are bars. Cells of one unit share a scale.

const moment = new Intl.DateTimeFormat("en-GB", {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
});

export function quantity(value, unit = "") {
  if (unit === "ms" && value >= 10_000) return `${(value / 1000).toFixed(1)} s`;
  return `${Math.round(value).toLocaleString("en")} ${unit}`.trim();
}

// `results` holds each algorithm's measures by its name. Those `ticked` get a row even without any.
// A page cannot see a key come or go, so every result is dated unless its time is among `latest`.
export function draw(results, ticked, latest) {
  const bars = [];
  for (const row of document.querySelectorAll("#chart tbody tr")) {
    const measures = results[row.dataset.name];
    row.hidden = !measures && !ticked.includes(row.dataset.name);
    const earlier = Boolean(measures) && !latest.has(measures.at);
    row.classList.toggle("earlier", earlier);
    row.cells[0].dataset.when = earlier && measures.at ? moment.format(measures.at) : "";
    for (const cell of row.querySelectorAll("td")) {
      const value = measures?.[cell.dataset.measure];
      const { unit } = cell.dataset;
      cell.textContent = Number.isFinite(value) ? quantity(value, unit) : "";
      if (cell.textContent) bars.push({ cell, value, unit });
    }
  }
  document.getElementById("earlier").hidden = !document.querySelector("#chart .earlier");
  for (const { cell, value, unit } of bars) {
    const largest = Math.max(1, ...bars.filter((bar) => bar.unit === unit).map((bar) => bar.value));
    cell.style.setProperty("--share", value / largest);
  }
}
