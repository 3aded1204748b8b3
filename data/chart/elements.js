/* global translateName, formatMessage, isMetric, getUnit, formatLabel, formatValue, state, renderReport */
// The parts that every report uses. Text from the data is only ever inserted as a text node.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @param {string} tag @param {Record<string, string | number>} attributes @param {...(Node | string)} children */
function createElement(tag, attributes = {}, ...children) {
  const element = tag.startsWith("svg:")
    ? document.createElementNS(SVG_NAMESPACE, tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/** @param {string} message */
const renderHeading = (message) => createElement("h2", {}, translateName(message));

/** @param {string} message @param {...string} values */
const renderCaption = (message, ...values) =>
  createElement("div", { class: "faint" }, formatMessage(message, ...values));

/** @param {string} message */
const renderEmptyState = (message) => createElement("p", { class: "empty" }, translateName(message));

/** @param {Table} table */
const renderTruncation = (table) => (table.truncated ? [renderCaption("Only the first rows are shown.")] : []);

/** @param {Table} table @param {string} name */
const getColumnValues = ({ columns, rows }, name) => rows.map((row) => row[columns.indexOf(name)]);

/** Returns each row as an object. @param {Table} table @returns {Record<string, Cell>[]} */
const listRecords = ({ columns, rows }) =>
  rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));

/** @param {string} name @param {string} value @param {string} [detail] */
function renderCard(name, value, detail) {
  return createElement(
    "div",
    {},
    createElement("dt", {}, translateName(name)),
    createElement("dd", { class: "value" }, value),
    detail ? createElement("dd", { class: "faint" }, detail) : "",
  );
}

/** Renders a card for each metric in `totals`. @param {Record<string, Cell>} totals */
function renderTotals(totals) {
  const formatComparison = (/** @type {string} */ name) => {
    const [current, previous] = [totals[name], totals[`previous_${name}`]];
    if (typeof current !== "number" || typeof previous !== "number") return undefined;
    const arrow = current > previous ? "↑" : current < previous ? "↓" : "→";
    const change = name === "revenue" ? `${formatValue(totals.revenue_change_pct, "revenue_change_pct")} ` : "";
    return `${arrow} ${change}(${translateName("previous")} ${formatValue(previous, name)})`;
  };
  const cards = Object.keys(totals)
    .filter(isMetric)
    .map((name) => renderCard(name, formatValue(totals[name], name), formatComparison(name)));
  return createElement("dl", { class: "headline" }, ...cards);
}

/**
 * Renders a selector of `choices`, and returns it with its column: the user's, or else the first valid preference.
 * @param {string[]} choices @param {unknown[]} preferences
 */
function renderColumnSelector(choices, preferences) {
  const isChoice = (/** @type {unknown} */ name) => typeof name === "string" && choices.includes(name);
  const column = String([state.selectedColumn, ...preferences].find(isChoice) ?? choices[0]);
  const options = choices.map((name) =>
    createElement("option", { value: name, ...(name === column && { selected: "" }) }, translateName(name)),
  );
  const select = createElement("select", { "aria-label": translateName("metric") }, ...options);
  select.addEventListener("change", () => {
    state.selectedColumn = /** @type {HTMLSelectElement} */ (select).value;
    renderReport();
  });
  return { select, column };
}

/** Renders all of a table. @param {Table} table */
function renderTable({ columns, rows }) {
  const renderCell = (/** @type {Cell} */ value, /** @type {number} */ index) =>
    getUnit(columns[index])
      ? createElement("td", { class: "number" }, formatValue(value, columns[index]))
      : createElement("td", {}, formatLabel(value, columns[index]));
  const headers = columns.map((name) =>
    createElement("th", { class: getUnit(name) ? "number" : "" }, translateName(name)),
  );
  const table = createElement(
    "table",
    {},
    createElement("tr", {}, ...headers),
    ...rows.map((row) => createElement("tr", {}, ...row.map(renderCell))),
  );
  return createElement("div", { class: "scroll" }, table);
}

/** Renders a table on request. It starts open if it has a date metric, which no chart shows. @param {Table} table */
function renderDataTable(table) {
  const summary = createElement("summary", {}, translateName("Show the table"));
  const hasDates = table.columns.some((name) => getUnit(name) === "date");
  return createElement("details", hasDates ? { open: "" } : {}, summary, renderTable(table));
}
