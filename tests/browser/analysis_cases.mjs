// The charts of customers, products and progress, on the demo shop and on exports with gaps.

import assert from "node:assert/strict";

import {
  countElements,
  formatPercent,
  formatYen,
  getBarLabels,
  getBarValues,
  getColumn,
  getTexts,
} from "./queries.mjs";
import { serveDemoShop, serveExports } from "./shops.mjs";

/** @typedef {import("./queries.mjs").Case} Case */

/** Returns the points of a path, in pixels. @param {import("./queries.mjs").Frame} view @param {string} selector */
async function getPathPoints(view, selector) {
  const commands = await view.locator(selector).getAttribute("d");
  return commands
    .split(/[ML]/)
    .slice(1)
    .map((point) => point.split(" ").map(Number));
}

/** @param {string} tool @param {object} input @returns {Case} */
const buildEmptyCase = (tool, input) => [
  tool,
  { period: "1999", ...input },
  async (view) => assert.equal(await countElements(view, ".empty"), 1),
];

/** @type {Record<string, Case>} */
const demoCases = {
  cohorts: [
    "customer_report",
    { view: "retention", date_from: "2024-10-01" },
    async (view, { rows }) => {
      const later = rows.filter(([, month]) => month > 0);
      assert.deepEqual(
        await getTexts(view, ".retention td"),
        later.map(([, , , rate, , isPartial]) => formatPercent(rate) + (isPartial ? "*" : "")),
      );
      assert.deepEqual(
        await getTexts(view, ".retention th .faint"),
        rows.filter(([, month]) => month === 0).map(([, , size, , , isPartial]) => size + (isPartial ? "*" : "")),
      );
      // The darkest shade is used although month 0 is higher.
      assert.ok(await countElements(view, '.retention td[style*=" 55%"]'));
      assert.equal(await view.getByText("表をスクロールすると").count(), 1);
      await view.locator("select").selectOption("cumulative_ltv");
      assert.equal(await countElements(view, ".retention td"), rows.length);
    },
  ],
  rfm: [
    "customer_report",
    { view: "rfm" },
    async (view, { grid, thresholds }) => {
      assert.deepEqual(await getTexts(view, ".rfm td b"), getColumn(grid, "customers").map(String));
      assert.match((await getTexts(view, ".rfm td"))[4], /^最優良/);
      const [limits, headers] = [thresholds.recency_days_below, await getTexts(view, ".rfm th:has(+ td)")];
      assert.deepEqual([headers[0], headers[4]], [`0〜${limits[3] - 1}日`, `${limits[0]}日〜`]);
    },
  ],
  rfm_english: [
    "customer_report",
    { view: "rfm" },
    async (view, { notes }) => {
      assert.deepEqual(await getTexts(view, ".notes li"), notes);
      assert.ok((await getBarLabels(view)).includes("previously loyal"));
    },
    "en-US",
  ],
  repeat: [
    "customer_report",
    {},
    async (view, report) => {
      assert.deepEqual(await getBarValues(view), getColumn(report, "repeat_rate").map(formatPercent));
      assert.deepEqual(
        await getTexts(view, ".bars .detail"),
        report.rows.map(([, all, repeating]) => `${all}人中${repeating}人`),
      );
    },
  ],
  repeat_by_product: [
    "customer_report",
    { group_by: "first_product", within_days: 90, limit: 10 },
    async (view, report) => {
      assert.deepEqual(await getBarLabels(view), getColumn(report, "product_name"));
      assert.equal(await view.getByText("初回購入から90日以内").count(), 1);
    },
  ],
  customer_list: [
    "customer_report",
    { view: "list", limit: 12 },
    async (view, report) => {
      assert.ok(await view.locator("table").isVisible());
      assert.deepEqual(await getTexts(view, "td:first-child"), getColumn(report, "customer_id"));
    },
  ],
  pareto: [
    "top_products",
    { limit: 20 },
    async (view, report) => {
      assert.deepEqual(await getTexts(view, ".bars .badge"), getColumn(report, "abc_class"));
      assert.equal(await countElements(view, ".pareto circle"), report.pareto.length + 1);
      const share = formatPercent(new Map(report.pareto).get(report.abc_counts.A));
      assert.equal(
        (await getTexts(view, ".pareto ~ .legend span"))[0],
        `A${report.abc_counts.A}商品（売上の${share}）`,
      );
    },
  ],
  product_rates: [
    "top_products",
    { metrics: ["return_rate"], sort_by: "return_rate" },
    async (view, report) =>
      assert.deepEqual(
        await getTexts(view, ".bars .detail"),
        getColumn(report, "placed_orders").map((count) => `${count.toLocaleString("ja")}件`),
      ),
  ],
  pairs: [
    "product_affinity",
    { sort: "lift", limit: 8 },
    async (view, report) => {
      assert.deepEqual(
        await getBarLabels(view),
        report.rows.map((row) => `${row[1]} → ${row[3]}`),
      );
      assert.deepEqual(await getBarValues(view), getColumn(report, "lift").map(String));
    },
  ],
  category_pairs: [
    "product_affinity",
    { level: "category", limit: 5 },
    async (view, { rows }) =>
      assert.deepEqual(
        await getBarLabels(view),
        rows.map((row) => `${row[0]} → ${row[1]}`),
      ),
  ],
  progress: [
    "period_report",
    { target: 4000000 },
    async (view, { target, forecast, totals }) => {
      assert.deepEqual(await getTexts(view, ".outlook .value"), [
        formatPercent(target.attainment),
        formatYen(target.remaining),
        formatYen(forecast.expected),
      ]);
      assert.equal((await getTexts(view, ".progress title")).at(-1), `12/18 ${formatYen(totals.revenue)}`);
      const [[origin, high, low], [, expected], [, goal]] = await Promise.all(
        [".range", ".expected", ".target"].map((name) => getPathPoints(view, name)),
      );
      const last = view.locator(".progress circle").last();
      assert.deepEqual(origin, [Number(await last.getAttribute("cx")), Number(await last.getAttribute("cy"))]);
      // All four are on one linear scale.
      const slope = (high[1] - low[1]) / (forecast.high - forecast.low);
      for (const [[, y], amount] of [
        [expected, forecast.expected],
        [goal, target.amount],
      ]) {
        assert.ok(Math.abs(y - low[1] - slope * (amount - forecast.low)) < 0.01);
      }
    },
  ],
  unusual_days: [
    "period_report",
    { period: "2024", target: 15000000 },
    async (view, { unusual_days: days }) => {
      assert.ok(days.rows.length > 0);
      assert.deepEqual(
        await getTexts(view, ".stacked .detail"),
        days.rows.map(([, revenue, usual]) => `${formatYen(revenue)}（同じ曜日の通常は${formatYen(usual)}）`),
      );
      assert.equal(await countElements(view, ".range"), 0);
    },
  ],
  date_metrics: [
    "sales_summary",
    {
      period: "2025",
      group_by: "customer_type",
      metrics: ["first_order_date", "last_order_date"],
      sort_by: "last_order_date",
      compare: "previous_year",
    },
    async (view, report) => {
      assert.deepEqual(await getBarValues(view), getColumn(report, "revenue").map(formatYen));
      assert.ok(!(await getTexts(view, "option")).includes("最終注文日"));
      assert.ok((await getTexts(view, ".headline .value")).includes(report.totals.last_order_date));
      assert.ok(
        await view
          .locator("td", { hasText: getColumn(report, "last_order_date")[0] })
          .first()
          .isVisible(),
      );
    },
  ],
  empty_rfm: buildEmptyCase("customer_report", { view: "rfm" }),
  empty_pairs: buildEmptyCase("product_affinity", {}),
  empty_products: buildEmptyCase("top_products", {}),
};

const outletFilter = { channel: "outlet" };
/** @type {Record<string, Case>} */
const exportCases = {
  cohorts_with_gap: [
    "customer_report",
    { view: "retention", ...outletFilter },
    async (view, report) => {
      assert.equal(getColumn(report, "retention_rate")[1], null);
      assert.equal((await getTexts(view, ".retention td"))[0], "–");
      assert.equal(await view.locator(".retention td").first().getAttribute("style"), null);
    },
  ],
  progress_with_gap: [
    "period_report",
    { date_from: "2025-01-01", date_to: "2025-03-31", target: 150000, ...outletFilter },
    async (view, { daily_revenue: amounts }) => {
      assert.ok(amounts.includes(null));
      assert.equal(await countElements(view, ".progress circle"), amounts.filter((amount) => amount !== null).length);
      assert.equal((await view.locator(".progress path").last().getAttribute("d")).match(/M/g).length, 2);
      assert.match((await getTexts(view, ".notes li"))[0], /outlet 2025-02-01〜2025-02-28/);
    },
  ],
};

const now = "2025-12-18 21:00";
const sql = `
  DELETE FROM order_items WHERE order_id IN (SELECT order_id FROM orders WHERE ordered_at > '${now}');
  DELETE FROM orders WHERE ordered_at > '${now}';
`;
export const suites = [
  { client: await serveDemoShop({ now, sql }), cases: demoCases },
  { client: await serveExports(), cases: exportCases },
];
