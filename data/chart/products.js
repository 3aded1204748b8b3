/* global renderBarChart, renderBadge, createElement, renderHeading, renderCaption, renderEmptyState */
/* global renderTruncation, listRecords, renderColumnSelector, renderDataTable, translateName, formatMessage */
/* global getUnit, formatLabel, formatCount, formatPercent, formatValue, getContentWidth, createPlot, drawTick */
/* global drawSeries, MAX_RANKED_BARS, listChartColumns, state */
// The charts of `top_products` and `product_affinity`.

/** @typedef {Table & { pareto: [count: number, share: number][], abc_counts: Record<string, number> | null }} ProductRanking */

const SIDE_PLOT_WIDTH = 260;
const MIN_TWO_COLUMN_WIDTH = 660;

/** Renders the ranked bars, each with its ABC class, beside the Pareto curve. @param {ProductRanking} report */
function renderProductRanking(report) {
  if (report.rows.length === 0) return [renderEmptyState("No orders match.")];
  const { metrics, sort } = state.input;
  const metric = state.input.sort_by ?? state.input.metric ?? "revenue";
  const rankingColumn = sort === "growth" || sort === "decline" ? `${metric}_change` : metric;
  const { select, column } = renderColumnSelector(listChartColumns(report), [rankingColumn, metrics, "revenue"].flat());
  const isRate = getUnit(column) === "percent" && !/share$|_change_pct$/.test(column);
  const isStatusRate = ["cancellation_rate", "return_rate"].includes(column);
  const bars = listRecords(report).map((row) => {
    const orderCount = isStatusRate ? row.placed_orders : row.orders;
    return {
      label: formatLabel(row.product_name ?? row.product_id, "product"),
      value: row[column],
      badge: row.abc_class,
      detail: isRate && orderCount !== undefined ? formatMessage("{0} orders", formatCount(orderCount)) : undefined,
    };
  });
  const ranking = createElement(
    "div",
    {},
    select,
    renderBarChart(bars.slice(0, MAX_RANKED_BARS), column),
    ...renderTruncation({ ...report, truncated: report.truncated || bars.length > MAX_RANKED_BARS }),
  );
  const curve =
    report.abc_counts && report.pareto.length > 1 ? renderParetoCurve(report.pareto, report.abc_counts) : "";
  return [createElement("div", { class: "columns" }, ranking, curve), renderDataTable(report)];
}

/** @param {ProductRanking["pareto"]} points @param {Record<string, number>} classCounts */
function renderParetoCurve(points, classCounts) {
  const [column, shares] = ["cumulative_share", new Map([[0, 0], ...points])];
  const productCount = Math.max(...shares.keys());
  const width = getContentWidth() < MIN_TWO_COLUMN_WIDTH ? getContentWidth() : SIDE_PLOT_WIDTH;
  const plot = createPlot({ className: "pareto", maxX: productCount, values: [...shares.values()], column, width });
  const legend = createElement("div", { class: "legend" });
  let [start, tickX] = [0, -Infinity];
  for (const [name, count] of Object.entries(classCounts).filter(([, count]) => count > 0)) {
    const end = start + count;
    const [left, right] = [plot.scaleX(start), plot.scaleX(end)];
    const boundary = { x1: right, x2: right, y1: plot.top, y2: plot.baseline };
    plot.svg.append(createElement("svg:line", { ...boundary, stroke: "var(--faint)", "stroke-dasharray": "3 3" }));
    // A narrow class has no room for its labels; the legend has its figures.
    if (right - left >= 10) {
      const position = { x: (left + right) / 2, y: plot.baseline - 8, "text-anchor": "middle" };
      plot.svg.append(createElement("svg:text", { ...position, class: "strong" }, name));
    }
    const [tick, lastTick] = [formatCount(end), formatCount(productCount)];
    const minDistance = 7 * lastTick.length + 10;
    if (end === productCount || Math.min(right - tickX, plot.scaleX(productCount) - right) >= minDistance) {
      drawTick(plot, end, tick);
      tickX = right;
    }
    const share = formatPercent((shares.get(end) ?? 0) - (shares.get(start) ?? 0));
    legend.append(
      createElement(
        "span",
        {},
        renderBadge(name),
        formatMessage("{0} products, {1} of revenue", formatCount(count), share),
      ),
    );
    start = end;
  }
  const formatTitle = (/** @type {number} */ count, /** @type {number} */ share) =>
    formatMessage("{0} products, {1} of revenue", formatCount(count), formatPercent(share));
  drawSeries(
    plot,
    [...shares].map(([x, y]) => ({ x, y, title: formatTitle(x, y) })),
    0,
  );
  const axisTitle = createElement("div", { class: "faint number" }, translateName("Number of products, by revenue"));
  const heading = renderHeading("ABC analysis (cumulative share of revenue)");
  return createElement("div", { style: `width:${width}px` }, heading, plot.svg, axisTitle, legend);
}

/** Renders a bar for each pair, with the orders behind its rates. @param {Table} table */
function renderPairs(table) {
  if (table.rows.length === 0) return [renderEmptyState("No pairs match.")];
  const { select, column } = renderColumnSelector(["orders", "confidence", "lift", "support"], [state.input.sort]);
  const bars = listRecords(table).map((row) => {
    const formatName = (/** @type {string} */ prefix) =>
      formatLabel(
        row[`${prefix}product_name`] ?? row[`${prefix}product_id`] ?? row[`${prefix}category`] ?? null,
        "product",
      );
    const figures = ["orders", "item_orders", "confidence", "lift"].map((name) => formatValue(row[name], name));
    return {
      label: `${formatName("")} → ${formatName("other_")}`,
      value: row[column],
      detail: formatMessage("{0} of {1} orders ({2}), lift {3}", ...figures),
    };
  });
  return [
    renderHeading("Bought together"),
    renderCaption("A → B: of the orders with A, those that also have B. A lift above 1 is more often than chance."),
    select,
    renderBarChart(bars.slice(0, MAX_RANKED_BARS), column, true),
    ...renderTruncation({ ...table, truncated: table.truncated || bars.length > MAX_RANKED_BARS }),
    renderDataTable(table),
  ];
}
