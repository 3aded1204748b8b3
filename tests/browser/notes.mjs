// Checks that the page translates every note of real calls, and that real calls reach every pattern.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { runInNewContext } from "node:vm";

import { listEnglishWords } from "./queries.mjs";
import { serveDemoShop, serveExports } from "./shops.mjs";

const source = ["words", "format", "note_patterns", "notes"].map((name) =>
  readFileSync(`data/chart/${name}.js`, "utf8"),
);
const { NOTE_PATTERNS, findNotePattern, translateNote } = runInNewContext(
  `${source.join("")}; ({ NOTE_PATTERNS, findNotePattern, translateNote })`,
);

const FAULTS = `
  UPDATE orders SET status = '確認中' WHERE rowid % 97 = 0;
  UPDATE orders SET status = NULL WHERE rowid % 101 = 0;
  UPDATE orders SET total = NULL, refunded = NULL WHERE rowid % 7 = 0;
  UPDATE orders SET ordered_at = substr(ordered_at, 1, 10) WHERE rowid % 11 = 0;
  UPDATE order_items SET tax = NULL WHERE rowid % 13 = 0;
  UPDATE order_items SET amount = 'unknown' WHERE rowid % 53 = 0;
  UPDATE order_items SET amount = NULL, unit_price = NULL WHERE order_id IN (SELECT order_id FROM orders WHERE status = 'pending');
  DELETE FROM order_items WHERE order_id IN (SELECT order_id FROM orders WHERE rowid % 89 = 0);
`;
const METRICS = [
  "customers",
  "refunds",
  "cancellation_rate",
  "return_rate",
  "tax",
  "total_charged",
  "discounts",
  "shipping_fees",
];

/** Each is made on every shop, which may refuse it. @type {[tool: string, input: object][]} */
const CALLS = [
  ...["status", "customer", "cohort", "hour", "category", "product", "brand", "tax_rate", "week"].map((name) => [
    "sales_summary",
    { group_by: name, metrics: ["share"] },
  ]),
  ...METRICS.flatMap((name) =>
    [{}, { channel: "etsy" }].map((filter) => ["sales_summary", { metrics: [name], ...filter }]),
  ),
  ...["shipped_at", "cancelled_at", "refunded_at"].map((name) => ["sales_summary", { date_field: name }]),
  ...["1999", "2023", "2025-03", "this_month", "this_year"].flatMap((period) => [
    ["sales_summary", { period, group_by: "week", compare: "previous_year" }],
    ["sales_summary", { period, group_by: "day", compare: "previous_period" }],
    ["sales_summary", { period, status: "unshipped" }],
    ["period_report", { period, basis: "completed" }],
    ["customer_report", { period, view: "rfm" }],
  ]),
  ["sales_summary", { group_by: "day" }],
  ["customer_report", { group_by: "first_product", within_days: 90 }],
  ["customer_report", { period: "this_month", group_by: "first_product", channel: "own_store" }],
  ["customer_report", { view: "retention", period: "2025" }],
  ["top_products", { period: "2025-06", metrics: ["return_rate"] }],
  ["product_affinity", { period: "2025-06" }],
  ["customer_report", { view: "list", limit: 500 }],
  ["product_affinity", { min_orders: 100000, category: "お茶" }],
];

/** Returns the distinct notes of `CALLS` on every shop. @returns {Promise<Set<string>>} */
async function collectNotes() {
  const notes = new Set();
  for (const client of [
    await serveDemoShop({ now: "2025-12-18 12:00", config: "limits.max_result_bytes = 8000" }),
    await serveDemoShop({ sql: FAULTS, config: "shop.skip_unreadable = true" }),
    await serveDemoShop({ sql: "DELETE FROM order_items; DELETE FROM orders;" }),
    await serveExports(),
  ]) {
    for (const [name, input] of CALLS) {
      const result = await client.callTool({ name, arguments: input });
      result.structuredContent?.notes?.forEach((note) => notes.add(note));
    }
  }
  return notes;
}

/** Only a PostgreSQL or BigQuery database gives this note, so it is read from the source. */
function readStaleStatisticsNote() {
  const [, literal] = /fn get_caveat[^"]*"([^"]*)"/.exec(readFileSync("src/backend/sql/session.rs", "utf8"));
  return literal.replace(/\\\n\s*/g, "");
}

export async function checkNotes() {
  const notes = [...(await collectNotes()), readStaleStatisticsNote()];
  assert.deepEqual(
    notes.map(translateNote).filter((text) => listEnglishWords(text).length > 0),
    [],
    "untranslated notes",
  );
  const usedIndexes = new Set(notes.map(findNotePattern));
  assert.deepEqual(
    [...NOTE_PATTERNS].filter((_, index) => !usedIndexes.has(index)).map(([english]) => english),
    [],
    "patterns that no call reached",
  );

  const listPlaceholders = (/** @type {string} */ text) => text.match(/\{\w+\}/g)?.sort();
  for (const [english, japanese] of NOTE_PATTERNS)
    assert.deepEqual(listPlaceholders(japanese), listPlaceholders(english), english);
  for (const [note, expected] of [
    ["A note of a later version.", "A note of a later version."],
    [
      "Not in revenue because of its status: cancelled 3160962 (orders: 1564), held, $& 2 -50 (orders: 1), an unreadable value (orders: 2) and 3 more.",
      "次のステータスの注文は、売上に含めていません：キャンセル ￥3,160,962（1,564件）、held, $& 2 -￥50（1件）、読み取れない値のある注文（2件） ほか3件。",
    ],
    [
      "The exports of etsy, base do not record refunds, so refunds, net_revenue cannot be known: each is null.",
      "etsy、base のデータには返金の記録がないため、返金、返金差引後売上は「–」（不明）としています。",
    ],
  ]) {
    assert.equal(translateNote(note), expected);
  }
}
