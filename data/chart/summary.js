/* global renderBarChart, renderHeatMap, renderEmptyState, renderTruncation, getColumnValues, renderColumnSelector */
/* global renderDataTable, translateName, getUnit, isPlottable, formatLabel, DASH_PATTERNS, renderLineChart, state */
// The chart of `sales_summary`, which depends on the table's groupings.

/** @typedef {{ name: string, keys: Cell[], labels: string[] }} Grouping The key and the label of each row. */

const TIME_GROUPING_PATTERN = /^(day|week|month|weekday|hour|day_of_month|(fiscal_)?(quarter|year))$/;
const MAX_RANKED_BARS = 30;

/** @param {Grouping} grouping */
const isTemporal = ({ name }) => TIME_GROUPING_PATTERN.test(name);

/** @param {Grouping} grouping */
const isNumeric = ({ keys }) => keys.every((key) => key === null || typeof key === "number");

/** Returns the table's groupings, which precede its first numeric column. @param {Table} table @returns {Grouping[]} */
function listGroupings(table) {
  const { columns } = table;
  // A product's name, and its category in a product ranking, are attributes of the product.
  const names = columns[0] === "product_id" ? ["product_id"] : columns.slice(0, columns.findIndex(getUnit));
  return names
    .filter((name) => name !== "product_name")
    .map((name) => {
      const keys = getColumnValues(table, name);
      const productNames = ["product", "product_id"].includes(name) ? getColumnValues(table, "product_name") : [];
      return { name, keys, labels: keys.map((key, index) => formatLabel(productNames[index] ?? key, name)) };
    });
}

/** Returns each distinct key with its label. Times and numbers ascend, with null last. @param {Grouping} grouping */
function listAxisEntries(grouping) {
  const entries = [...new Map(grouping.keys.map((key, index) => [key, grouping.labels[index]]))];
  if (grouping.name === "weekday" || !(isTemporal(grouping) || isNumeric(grouping))) return entries;
  return entries.sort(([a], [b]) => (a === null ? 1 : b === null || a < b ? -1 : 1));
}

/** @param {Table} table @param {string} column @returns {Bar[]} */
function listBars(table, column) {
  const [grouping] = listGroupings(table);
  return getColumnValues(table, column).map((value, index) => ({
    label: grouping?.labels[index] ?? translateName(column),
    value,
  }));
}

/** Renders `column` over two groupings. @param {Table} table @param {Grouping[]} groupings @param {string} column */
function renderPivot(table, [first, second], column) {
  const [seriesGrouping, tickGrouping] = isTemporal(first) && !isTemporal(second) ? [second, first] : [first, second];
  const ticks = listAxisEntries(tickGrouping);
  const cells = new Map(
    getColumnValues(table, column).map((value, index) => [
      JSON.stringify([seriesGrouping.keys[index], tickGrouping.keys[index]]),
      value,
    ]),
  );
  /** @type {Series[]} */
  const series = listAxisEntries(seriesGrouping).map(([key, label]) => [
    label,
    ticks.map(([tick]) => cells.get(JSON.stringify([key, tick])) ?? null),
  ]);
  const isLineChart =
    hasTimeAxis(tickGrouping) && series.length <= DASH_PATTERNS.length && seriesGrouping.name !== "cohort";
  return (isLineChart ? renderLineChart : renderHeatMap)(
    ticks.map(([, label]) => label),
    series,
    column,
  );
}

/** A null hour has no position on an axis, and `sort_by` makes the rows a ranking. @param {Grouping} grouping */
function hasTimeAxis(grouping) {
  return isTemporal(grouping) && !grouping.keys.includes(null) && !state.input.sort_by;
}

/** Returns the chart of `column`, and whether it omits rows. @param {Table} table @param {string} column */
function renderChart(table, column) {
  const groupings = listGroupings(table);
  if (groupings.length > 1) return { chart: renderPivot(table, groupings, column), isTruncated: false };
  if (groupings.some(hasTimeAxis)) {
    const names = [column, `previous_${column}`].filter((name) => table.columns.includes(name));
    /** @type {Series[]} */
    const series = names.map((name) => [translateName(name), getColumnValues(table, name)]);
    return { chart: renderLineChart(groupings[0].labels, series, column), isTruncated: false };
  }
  // A distribution over numeric keys would mislead without its tail.
  const limit = groupings.some(isNumeric) ? Infinity : MAX_RANKED_BARS;
  return {
    chart: renderBarChart(listBars(table, column).slice(0, limit), column),
    isTruncated: table.rows.length > limit,
  };
}

/** Returns the columns that a chart can show. @param {Table} table */
const listChartColumns = ({ columns }) => columns.filter((name) => isPlottable(name) && !name.startsWith("previous_"));

/** Returns whether no order matches. A null revenue is unknown, so it does not show that. @param {Table} table */
function isEmpty(table) {
  const values = table.columns.filter(getUnit).flatMap((name) => getColumnValues(table, name));
  return !values.some(Boolean) && !getColumnValues(table, "revenue").includes(null);
}

/** Renders the column selector, the selected column's chart and the data table. @param {Table} table */
function renderSummary(table) {
  if (isEmpty(table)) return [renderEmptyState("No orders match.")];
  const preferences = [state.input.sort_by, state.input.metrics, "revenue"].flat();
  const { select, column } = renderColumnSelector(listChartColumns(table), preferences);
  const { chart, isTruncated } = renderChart(table, column);
  return [
    select,
    chart,
    ...renderTruncation({ ...table, truncated: table.truncated || isTruncated }),
    renderDataTable(table),
  ];
}
