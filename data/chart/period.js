/* global renderBarChart, createElement, renderHeading, renderCaption, renderTruncation, listRecords, renderCard */
/* global renderDataTable, settings, translateName, formatMessage, formatCount, formatMoney, formatPercent */
/* global formatRange, buildStroke, createPlot, drawTicks, drawPath, drawSeries, renderLegend, listBars */
// The charts of `period_report`.

/**
 * @typedef {{ amount: number, attainment: Cell, remaining: Cell, remaining_days: number, daily_needed: Cell }} Target
 * @typedef {{ low: number, expected: number, high: number, confidence: number, as_of: string }} Forecast
 * @typedef {{ date_from: string, date_to: string, change: Record<string, Cell>, target?: Target, forecast?: Forecast,
 *   daily_revenue?: (number | null)[], unusual_days: Table | null, channels?: Table, categories?: Table,
 *   products?: Table }} PeriodReport
 */

const MILLISECONDS_PER_DAY = 86_400_000;
const RANGE_COLOR = "color-mix(in srgb, var(--s2) 25%, transparent)";

/** Returns the days since 1970 of a date, ignoring any time of day. @param {string} date */
const parseDay = (date) => Date.parse(date.slice(0, 10)) / MILLISECONDS_PER_DAY;

/** @param {number} day @param {Intl.DateTimeFormatOptions} [options] */
const formatDay = (day, options) =>
  new Date(day * MILLISECONDS_PER_DAY).toLocaleDateString(settings.locale, {
    timeZone: "UTC",
    month: "numeric",
    day: "numeric",
    ...options,
  });

/** @param {PeriodReport} report */
function renderPeriodReport(report) {
  return [...renderProgress(report), ...renderChangeBreakdown(report), ...renderUnusualDays(report.unusual_days)];
}

/** @param {PeriodReport} report */
function renderProgress(report) {
  const { target, forecast, daily_revenue: amounts = [] } = report;
  const cards = [];
  if (target) {
    const pace = target.daily_needed
      ? formatMessage("{0} a day for {1} days", formatMoney(target.daily_needed), formatCount(target.remaining_days))
      : undefined;
    cards.push(
      renderCard(
        "attainment",
        formatPercent(target.attainment),
        `${translateName("target")} ${formatMoney(target.amount)}`,
      ),
      renderCard("Short of the target", formatMoney(target.remaining), pace),
    );
  }
  if (forecast) {
    cards.push(
      renderCard(
        "forecast",
        formatMoney(forecast.expected),
        formatRange(formatMoney(forecast.low), formatMoney(forecast.high)),
      ),
    );
  }
  if (cards.length === 0) return [];
  return [
    renderHeading("progress"),
    createElement("dl", { class: "headline outlook" }, ...cards),
    ...(amounts.length > 0 ? renderProgressChart(report, amounts) : []),
    ...(amounts.includes(null)
      ? [renderCaption("Days without data are left blank, and are not in the cumulative revenue.")]
      : []),
  ];
}

/** Renders cumulative revenue, where x is the number of days since the start. @param {PeriodReport} report @param {(number | null)[]} amounts */
function renderProgressChart({ date_from: from, date_to: to, target, forecast }, amounts) {
  const [column, firstDay] = ["cumulative_revenue", parseDay(from)];
  const dayCount = parseDay(to) - firstDay + 1;
  const sumDays = (/** @type {number} */ count) =>
    amounts.slice(0, count).reduce((/** @type {number} */ sum, amount) => sum + (amount ?? 0), 0);
  const points = amounts.map((amount, index) => {
    const y = amount === null ? null : sumDays(index + 1);
    return { x: index + 1, y, title: `${formatDay(firstDay + index)} ${formatMoney(y)}` };
  });
  const values = [...points.map(({ y }) => y), target?.amount ?? null, forecast?.high ?? null];
  const plot = createPlot({ className: "progress", maxX: dayCount, values, column: "revenue" });
  drawTicks(
    plot,
    Array.from({ length: dayCount }, (_, index) => formatDay(firstDay + index)),
    1,
  );
  /** @type {[string, Attributes][]} */
  const legend = [[translateName(column), buildStroke(0)]];
  if (forecast) {
    // The estimate starts at `as_of`. At midnight, that is the point of the day before.
    const x = parseDay(forecast.as_of) - firstDay + (forecast.as_of.endsWith(" 00:00") ? 0 : 1);
    /** @type {[number, number]} */
    const origin = [x, sumDays(x)];
    drawPath(plot, [origin, [dayCount, forecast.high], [dayCount, forecast.low]], {
      class: "range",
      fill: RANGE_COLOR,
    });
    // The bar shows the range on the last day too, when the triangle has no width.
    drawPath(
      plot,
      [
        [dayCount, forecast.high],
        [dayCount, forecast.low],
      ],
      { stroke: RANGE_COLOR, "stroke-width": 6 },
    );
    drawPath(plot, [origin, [dayCount, forecast.expected]], { class: "expected", ...buildStroke(2) });
    legend.push(
      [translateName("forecast"), buildStroke(2)],
      [formatMessage("Forecast range ({0}%)", String(forecast.confidence)), { stroke: RANGE_COLOR, "stroke-width": 8 }],
    );
  }
  if (target) {
    drawPath(
      plot,
      [
        [0, target.amount],
        [dayCount, target.amount],
      ],
      { class: "target", ...buildStroke(1) },
    );
    legend.push([translateName("target"), buildStroke(1)]);
  }
  drawSeries(plot, points, 0);
  return [plot.svg, renderLegend(legend)];
}

/** @param {Table | null} table */
function renderUnusualDays(table) {
  const heading = renderHeading("unusual_days");
  if (!table) return [heading, renderCaption("Not checked: the data is too short, or the period too long.")];
  if (table.rows.length === 0) return [heading, renderCaption("No day was unusual.")];
  const bars = listRecords(table).map((row) => ({
    label: formatDay(parseDay(String(row.date)), { year: "numeric", weekday: "short" }),
    value: row.revenue_change_pct,
    detail: formatMessage("{0}, usually {1}", formatMoney(row.revenue), formatMoney(row.usual_revenue)),
  }));
  return [heading, renderBarChart(bars, "revenue_change_pct", true), ...renderTruncation(table)];
}

/** Renders the breakdown of the change in revenue. @param {PeriodReport} report */
function renderChangeBreakdown(report) {
  const column = "revenue_change";
  const effects = Object.entries(report.change)
    .filter(([name]) => name !== column)
    .map(([name, value]) => ({ label: translateName(name), value }));
  const sections = /** @type {const} */ (["channels", "categories", "products"]).flatMap((name) => {
    const table = report[name];
    if (!table?.rows.length) return [];
    return [renderHeading(name), renderBarChart(listBars(table, column), column), renderDataTable(table)];
  });
  return [renderHeading(column), renderBarChart(effects, column), ...sections];
}
