/* global createElement, formatValue */
// Bars and heat maps. Each prints its values, so that no meaning depends on colour alone.

/** @typedef {[name: string, values: Cell[]]} Series */
/** @typedef {{ label: string, value: Cell, detail?: string, badge?: Cell }} Bar */

/** Returns the minimum and maximum of zero and the numbers in `cells`. @param {Cell[]} cells */
function computeExtent(cells) {
  const values = cells.filter((cell) => typeof cell === "number");
  return [Math.min(0, ...values), Math.max(0, ...values)];
}

/**
 * Renders a horizontal bar for each value that is not null.
 * @param {Bar[]} bars @param {string} column @param {boolean} [isStacked] Whether long labels get a line of their own.
 */
function renderBarChart(bars, column, isStacked = false) {
  const [min, max] = computeExtent(bars.map(({ value }) => value));
  const toPercent = (/** @type {number} */ value) => (100 * value) / (max - min || 1);
  const renderBar = (/** @type {number} */ value) =>
    createElement("i", {
      class: value < 0 ? "negative" : "",
      style: `left:${toPercent(Math.min(value, 0) - min)}%;width:${toPercent(Math.abs(value))}%`,
    });
  const hasDetailColumn = !isStacked && bars.some(({ detail }) => detail);
  const cells = bars.flatMap(({ label, value, detail = "", badge }) => {
    const [name, detailText] = [
      createElement("span", { class: "label" }, label),
      createElement("span", { class: "detail faint" }, detail),
    ];
    return [
      createElement("span", { class: "name" }, badge ? renderBadge(badge) : "", name, isStacked ? detailText : ""),
      createElement("span", { class: "track" }, typeof value === "number" ? renderBar(value) : ""),
      createElement("span", { class: "number" }, formatValue(value, column)),
      hasDetailColumn ? detailText : "",
    ];
  });
  return createElement("div", { class: `bars ${isStacked ? "stacked" : hasDetailColumn ? "detailed" : ""}` }, ...cells);
}

/** @param {Cell} text */
const renderBadge = (text) => createElement("b", { class: "badge" }, String(text));

/** Returns a cell's background, which is darkest from `maxMagnitude` on. @param {number} value @param {number} maxMagnitude */
function buildShadeStyle(value, maxMagnitude) {
  const opacity = 55 * Math.sqrt(Math.min(1, Math.abs(value) / (maxMagnitude || 1)));
  return `background:color-mix(in srgb, var(${value < 0 ? "--s1" : "--s0"}) ${opacity}%, transparent)`;
}

/** Renders a row of shaded cells for each series. @param {string[]} ticks @param {Series[]} series @param {string} column */
function renderHeatMap(ticks, series, column) {
  const maxMagnitude = Math.max(...computeExtent(series.flatMap(([, values]) => values)).map(Math.abs));
  const renderCell = (/** @type {Cell} */ value) => {
    if (typeof value !== "number") return createElement("td");
    const style = buildShadeStyle(value, maxMagnitude);
    return createElement(
      "td",
      { class: "number", style, title: formatValue(value, column) },
      formatValue(value, column, true),
    );
  };
  const header = createElement(
    "tr",
    {},
    ...["", ...ticks].map((name) => createElement("th", { class: "number" }, name)),
  );
  const rows = series.map(([name, values]) =>
    createElement("tr", {}, createElement("th", {}, name), ...values.map(renderCell)),
  );
  return createElement("div", { class: "scroll" }, createElement("table", { class: "heat" }, header, ...rows));
}
