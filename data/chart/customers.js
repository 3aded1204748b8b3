/* global computeExtent, renderBarChart, buildShadeStyle, createElement, renderHeading, renderCaption */
/* global renderEmptyState, renderTruncation, getColumnValues, listRecords, renderColumnSelector, renderTable */
/* global renderDataTable, translateName, formatMessage, formatLabel, formatCount, formatValue, listBars */
/* global listChartColumns */
// The four views of `customer_report`.

/**
 * @typedef {Table & { view: "repeat" | "retention" | "rfm" | "list", within_days?: number, as_of?: string, grid?: Table,
 *   thresholds?: { recency_days_below: number[] } | null, total_count?: number }} CustomerReport
 */

const SCORES = [1, 2, 3, 4, 5];

/** @param {CustomerReport} report */
function renderCustomerReport(report) {
  if (report.rows.length === 0) return [renderEmptyState("No customers match.")];
  const renderers = {
    repeat: renderRepeatRates,
    retention: renderRetention,
    rfm: renderSegments,
    list: renderCustomerList,
  };
  return renderers[report.view](report);
}

/** Renders a bar for each group, with the number of customers behind its value. @param {CustomerReport} report */
function renderRepeatRates(report) {
  const { select, column } = renderColumnSelector(listChartColumns(report), ["repeat_rate"]);
  const formatSample = (/** @type {Record<string, Cell>} */ row) => {
    const [all, repeating] = [formatCount(row.customers), formatCount(row.repeat_customers)];
    if (column === "repeat_rate") return formatMessage("{0} of {1}", repeating, all);
    if (column === "customers") return undefined;
    return formatMessage("{0} customers", column === "median_days_to_second_order" ? repeating : all);
  };
  const [grouping] = report.columns;
  const bars = listRecords(report).map((row) => ({
    label: formatLabel(row.product_name ?? row[grouping], grouping),
    value: row[column],
    detail: formatSample(row),
  }));
  return [
    renderHeading(grouping),
    select,
    renderBarChart(bars, column),
    ...renderTruncation(report),
    renderDataTable(report),
  ];
}

/** Renders a row of shaded months for each cohort. @param {CustomerReport} report */
function renderRetention(report) {
  const { select, column } = renderColumnSelector(listChartColumns(report), ["retention_rate"]);
  const records = listRecords(report);
  // Month 0 is the cohort's size, or 100%. As a cell it would take up the scale, so it is in the row's header.
  const firstMonth = column === "cumulative_ltv" ? 0 : 1;
  const cells = records.filter((row) => Number(row.months_since_first) >= firstMonth);
  const [, maxValue] = computeExtent(cells.map((row) => row[column]));
  const [, lastMonth] = computeExtent(getColumnValues(report, "months_since_first"));
  const getMark = (/** @type {Record<string, Cell>} */ row) => (row.is_partial ? "*" : "");
  const renderCell = (/** @type {Record<string, Cell>} */ row) => {
    const value = row[column];
    if (typeof value !== "number") return createElement("td", { class: "number" }, "–");
    const attributes = {
      class: row.is_partial ? "number partial" : "number",
      style: buildShadeStyle(value, maxValue),
      title: formatMessage("{0} customers", formatCount(row.customers)),
    };
    return createElement("td", attributes, formatValue(value, column) + getMark(row));
  };
  const rows = records
    .filter((row) => row.months_since_first === 0)
    .map((first) => {
      const size = createElement("span", { class: "faint" }, formatCount(first.customers) + getMark(first));
      const header = createElement("th", {}, String(first.cohort), size);
      return createElement("tr", {}, header, ...cells.filter((row) => row.cohort === first.cohort).map(renderCell));
    });
  const months = Array.from({ length: lastMonth + 1 }, (_, month) =>
    createElement("th", { class: "number" }, formatMessage(month ? "Month {0}" : "First month", String(month))),
  );
  const header = createElement(
    "tr",
    {},
    createElement("th", {}, translateName("Cohort and size")),
    ...months.slice(firstMonth),
  );
  return [
    select,
    createElement("div", { class: "scroll" }, createElement("table", { class: "heat retention" }, header, ...rows)),
    ...(records.some((row) => row.is_partial) ? [renderCaption("* The data covers only part of the month.")] : []),
    ...(cells.some((row) => row[column] === null) ? [renderCaption("– Unknown.")] : []),
    ...renderTruncation(report),
    renderDataTable(report),
  ];
}

/** Formats the days since the last order that earn `score`. @param {number} score @param {number[]} limits Those of the scores 2 to 5. */
function formatRecency(score, limits) {
  const [min, limit] = [limits[score - 1] ?? 0, limits[score - 2]];
  if (limit === undefined) return formatMessage("{0}+ days", String(min));
  // Equal limits leave a score that no customer can have.
  return min < limit ? formatMessage("{0}–{1} days", String(min), String(limit - 1)) : "–";
}

/** @param {Table} grid @param {number[]} recencyLimits */
function renderScoreGrid(grid, recencyLimits) {
  const cells = listRecords(grid);
  const [, maxCount] = computeExtent(getColumnValues(grid, "customers"));
  const renderCell = (/** @type {Record<string, Cell>} */ { segment, customers }) =>
    createElement(
      "td",
      { style: buildShadeStyle(Number(customers), maxCount) },
      formatLabel(segment, "segment"),
      createElement("b", {}, formatCount(customers)),
    );
  const rows = SCORES.toReversed().map((score) =>
    createElement(
      "tr",
      {},
      createElement("th", {}, formatRecency(score, recencyLimits)),
      ...cells.filter((cell) => cell.recency_score === score).map(renderCell),
    ),
  );
  const axisTitles = createElement(
    "tr",
    { class: "faint" },
    createElement("th", { rowspan: 2 }, translateName("Days since the last order")),
    createElement("th", { colspan: SCORES.length }, translateName("Score of orders and revenue (5 is best)")),
  );
  const scores = createElement("tr", {}, ...SCORES.map((score) => createElement("th", {}, String(score))));
  return createElement(
    "table",
    { class: "rfm" },
    createElement("colgroup", {}, createElement("col")),
    axisTitles,
    scores,
    ...rows,
  );
}

/** Renders the RFM grid, and a bar for each segment. @param {CustomerReport} report */
function renderSegments(report) {
  const { grid, thresholds } = report;
  const { select, column } = renderColumnSelector(listChartColumns(report), ["customers"]);
  return [
    ...(grid && thresholds
      ? [renderHeading("Customers by RFM score"), renderScoreGrid(grid, thresholds.recency_days_below)]
      : []),
    select,
    renderBarChart(listBars(report, column), column),
    renderDataTable(report),
  ];
}

/** @param {CustomerReport} report */
function renderCustomerList(report) {
  const counts = [report.rows.length, report.total_count ?? null].map(formatCount);
  return [
    createElement("p", { class: "faint" }, formatMessage("Showing {0} of {1} customers, by revenue.", ...counts)),
    renderTable(report),
  ];
}
