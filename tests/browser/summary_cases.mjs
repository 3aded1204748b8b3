// The general charts, on a shop with declared names, negative amounts and markup in a product's name.

import assert from "node:assert/strict";

import { countElements, formatPercent, formatYen, getBarLabels, getBarValues, getColumn } from "./queries.mjs";
import { serveDemoShop, XSS_PAYLOAD } from "./shops.mjs";

const payloadLiteral = `'${XSS_PAYLOAD.replaceAll("'", "''")}'`;
export const client = await serveDemoShop({
  sql: `
    UPDATE products SET product_name = ${payloadLiteral}, category = ${payloadLiteral} WHERE product_id = 'P0001';
    UPDATE order_items SET amount = -amount WHERE order_id IN (SELECT order_id FROM orders WHERE ordered_at LIKE '2023-03%');
    ALTER TABLE orders ADD COLUMN gift_wrap TEXT;
    ALTER TABLE orders ADD COLUMN points INTEGER;
    UPDATE orders SET gift_wrap = CASE rowid % 5 WHEN 0 THEN 'のし' WHEN 1 THEN 'リボン' END, points = rowid % 7 * 50;
    UPDATE orders SET ordered_at = substr(ordered_at, 1, 10) WHERE ordered_at LIKE '2024-02-1%';
  `,
  // The names suggest other units than the declared ones, so that a format guessed from a name fails.
  config: `dimensions.gift_wrap = { column = "orders.gift_wrap" }
    metrics.exchange_rate_points = { sum = "orders.points", unit = "money" }
    metrics.revenue_in_points = { ratio = ["exchange_rate_points", "revenue"], unit = "percent" }
    metrics.max_fees = { max = "orders.points", unit = "number" }`,
});

/** @type {Record<string, import("./queries.mjs").Case>} */
export const cases = {
  declared: [
    "sales_summary",
    {
      period: "2025",
      group_by: "gift_wrap",
      metrics: ["max_fees", "revenue_in_points", "exchange_rate_points"],
      sort_by: "exchange_rate_points",
    },
    async (view, report) => {
      assert.deepEqual((await getBarLabels(view)).sort(), ["のし", "リボン", "（なし）"]);
      assert.deepEqual(await getBarValues(view), getColumn(report, "exchange_rate_points").map(formatYen));
      assert.ok(
        (await view.locator(".headline .value").allInnerTexts()).includes(
          formatYen(report.totals.exchange_rate_points),
        ),
      );
      await view.locator("select").selectOption("revenue_in_points");
      assert.deepEqual(await getBarValues(view), getColumn(report, "revenue_in_points").map(formatPercent));
      await view.locator("select").selectOption("max_fees");
      assert.deepEqual(await getBarValues(view), ["300", "300", "300"]);
    },
  ],
  declared_over_time: [
    "sales_summary",
    { period: "2025", then_by: "gift_wrap", metrics: ["revenue_in_points"] },
    async (view) => {
      assert.equal(await countElements(view, ".lines circle"), 36);
      assert.equal(await view.locator(".lines text").first().textContent(), "0.0%");
    },
  ],
  null_values: [
    "sales_summary",
    { period: "2025", group_by: "product", category: "生活雑貨", metrics: ["gross_margin"] },
    async (view, report) => {
      const margins = getColumn(report, "gross_margin");
      assert.ok(margins.includes(null));
      assert.deepEqual(
        await getBarValues(view),
        margins.map((value) => (value === null ? "–" : formatPercent(value))),
      );
      assert.equal(await countElements(view, ".track i"), margins.filter((value) => value !== null).length);
    },
  ],
  null_hour: [
    "sales_summary",
    { period: "2024-02", group_by: "hour" },
    async (view, report) => {
      assert.ok(getColumn(report, "hour").includes(null));
      assert.deepEqual(
        await getBarLabels(view),
        getColumn(report, "hour").map((hour) => String(hour ?? "（なし）")),
      );
    },
  ],
  bands: [
    "sales_summary",
    { period: "2025", group_by: "order_value_band", band_width: 5000 },
    async (view) =>
      assert.deepEqual(
        (await getBarLabels(view)).slice(0, 3),
        [0, 5000, 10000].map((bound) => `${formatYen(bound)}〜`),
      ),
  ],
  retention: [
    "sales_summary",
    { period: "2023", group_by: "cohort", then_by: "months_since_first", metrics: ["customers"] },
    async (view) => {
      const headers = await view.locator(".heat tr:first-child th").allInnerTexts();
      assert.deepEqual(
        headers.slice(1, 13),
        Array.from({ length: 12 }, (_, month) => String(month)),
      );
    },
  ],
  empty_comparison: [
    "sales_summary",
    { period: "1999", compare: "previous_year" },
    async (view) => assert.equal(await countElements(view, ".empty"), 1),
  ],
  lines: [
    "sales_summary",
    { period: "2025", compare: "previous_year" },
    async (view, { totals }) => {
      assert.equal(await countElements(view, ".lines circle"), 24);
      assert.match(
        await view.locator(".headline").innerText(),
        new RegExp(`売上\\s+${formatYen(totals.revenue)}\\s+[↑↓]`),
      );
    },
  ],
  several_lines: [
    "sales_summary",
    { period: "2025", then_by: "channel" },
    async (view) => {
      assert.equal(
        new Set(
          await view
            .locator(".lines path")
            .evaluateAll((paths) => paths.map((path) => path.getAttribute("stroke-dasharray"))),
        ).size,
        4,
      );
    },
  ],
  bars: [
    "sales_summary",
    { period: "2025", group_by: "channel" },
    async (view, { rows }) => {
      assert.deepEqual(
        await view.locator(".bars .number").allInnerTexts(),
        rows.map((row) => formatYen(row[2])),
      );
      assert.ok(!(await view.locator("details table").isVisible()));
      await view.locator("select").selectOption("orders");
      assert.equal(await view.locator(".bars .number").first().innerText(), rows[0][1].toLocaleString("ja"));
      await view.getByText("表を表示").click();
      assert.ok(await view.locator("details table").isVisible());
    },
  ],
  heat_map: [
    "sales_summary",
    { period: "2023", group_by: "cohort", then_by: "month", metrics: ["customers"] },
    async (view, { rows }) => {
      assert.equal(await countElements(view, ".heat td:not(:empty)"), rows.length);
    },
  ],
  week: [
    "sales_summary",
    { group_by: "weekday", then_by: "hour" },
    async (view) => {
      assert.deepEqual((await view.locator(".heat th").allInnerTexts()).slice(9, 13), ["8", "9", "10", "11"]);
    },
  ],
  report: [
    "period_report",
    { period: "2025-09" },
    async (view) => {
      assert.equal(await countElements(view, ".bars:not(.stacked)"), 4);
      assert.ok(await countElements(view, ".bars .negative"));
    },
  ],
  negative: [
    "sales_summary",
    { period: "2023" },
    async (view) => {
      assert.ok((await view.locator(".lines text").allTextContents()).some((text) => text.startsWith("-")));
    },
  ],
  decline: [
    "top_products",
    { period: "2025-01", sort: "decline" },
    async (view) => assert.equal(await countElements(view, ".negative"), 10),
  ],
  escaping: [
    "top_products",
    { product_id: "P0001" },
    async (view) => {
      assert.equal(await view.locator(".bars .label").first().innerText(), XSS_PAYLOAD);
      assert.deepEqual([await countElements(view, "img"), await view.title()], [0, "ec-orders"]);
    },
  ],
  escaping_pairs: [
    "product_affinity",
    { product_id: "P0001" },
    async (view) => {
      assert.ok((await getBarLabels(view))[0].startsWith(`${XSS_PAYLOAD} → `));
      assert.equal(await countElements(view, "img"), 0);
    },
  ],
  empty: ["sales_summary", { period: "1999" }, async (view) => assert.equal(await countElements(view, ".empty"), 1)],
  refused: [
    "sales_summary",
    { period: "someday" },
    async (view) => assert.match(await view.locator("body").innerText(), /period/),
  ],
};
