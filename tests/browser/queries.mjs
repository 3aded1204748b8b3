// Reads the page and the results, for the cases' assertions.

/** @typedef {import("playwright-core").Frame} Frame */
/** @typedef {[tool: string, input: object, check: (view: Frame, report: any) => Promise<void>, locale?: string]} Case */

/** @param {number} amount */
export const formatYen = (amount) => amount.toLocaleString("ja", { style: "currency", currency: "JPY" });
/** @param {number} value */
export const formatPercent = (value) => `${value.toFixed(1)}%`;
/** @param {{ columns: string[], rows: any[][] }} table @param {string} name */
export const getColumn = ({ columns, rows }, name) => rows.map((row) => row[columns.indexOf(name)]);
/** @param {Frame} view @param {string} selector */
export const countElements = (view, selector) => view.locator(selector).count();
/** @param {Frame} view @param {string} selector */
export const getTexts = (view, selector) => view.locator(selector).allTextContents();
/** @param {Frame} view */
export const getBarLabels = (view) => getTexts(view, ".bars .label");
/** @param {Frame} view */
export const getBarValues = (view) => getTexts(view, ".bars .number");

/** Returns the lower-case English words in `text`, apart from the test shops' own names. @param {string} text */
export function listEnglishWords(text) {
  const shopNames =
    /marketplace_\w|own_store|amazon|base|etsy|rakuten|shopify|square|outlet|[\w/]+\.(csv|xlsx)|Claude|Tea|\d+ml/g;
  return text.replace(shopNames, "").match(/[a-z_]{2,}/g) ?? [];
}
