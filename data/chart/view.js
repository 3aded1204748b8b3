/* global renderCustomerReport, createElement, renderHeading, renderCaption, renderTotals, settings, isJapanese */
/* global translateName, formatMessage, formatCount, formatRange, translateNote, renderPeriodReport */
/* global renderProductRanking, renderPairs, renderSummary */
// Lays out a result, and implements the view's side of MCP Apps. It runs on load, so it is the page's last script.

/**
 * @typedef {{ date_from: string, date_to: string, previous_date_from?: string, previous_date_to?: string,
 *   date_field?: string, basis: string, currency: string, units: Record<string, Unit>, totals: Record<string, Cell>,
 *   missing_data?: { channel: string, date_from: string, date_to: string }[], notes: string[], demo?: boolean }} Header
 * @typedef {Header & (Table | CustomerReport | ProductRanking | PeriodReport)} ShopReport
 * @typedef {{ structuredContent?: ShopReport, content?: { text?: string }[] }} Result
 */

/** @type {{ input: Record<string, unknown>, result?: Result, selectedColumn?: string, width?: number }} */
const state = { input: {} };

/** Selects the charts by the result's shape, since a host need not name the tool. @param {ShopReport} report */
function renderContent(report) {
  if ("change" in report) return renderPeriodReport(report);
  if ("view" in report) return renderCustomerReport(report);
  if ("pareto" in report) return renderProductRanking(report);
  return "min_orders" in report ? renderPairs(report) : renderSummary(report);
}

/** @param {ShopReport} report */
function renderHeader(report) {
  const { previous_date_from: previousFrom, previous_date_to: previousTo, date_field: dateField } = report;
  const captions = [
    formatRange(report.date_from, report.date_to),
    previousFrom && previousTo && `${translateName("Compared with")} ${formatRange(previousFrom, previousTo)}`,
    dateField && formatMessage("Dated by {0}", translateName(dateField)),
    "within_days" in report &&
      report.within_days &&
      formatMessage("Within {0} days of the first order", formatCount(report.within_days)),
    "as_of" in report && report.as_of && report.as_of !== report.date_to && formatMessage("As of {0}", report.as_of),
    translateName(report.basis === "ordered" ? "Completed and open orders" : "Completed orders"),
    report.demo && translateName("Fictional demo data"),
  ].filter(Boolean);
  return createElement(
    "div",
    { class: "faint legend" },
    ...captions.map((text) => createElement("span", {}, String(text))),
  );
}

/** @param {Header} report */
function renderNotes({ notes, missing_data: gaps = [] }) {
  const ranges = gaps
    .map((gap) => `${gap.channel} ${formatRange(gap.date_from, gap.date_to)}`)
    .join(isJapanese() ? "、" : ", ");
  const texts = [
    ...(ranges ? [formatMessage("No export covers these dates: {0}.", ranges)] : []),
    ...notes.map(translateNote),
  ];
  return createElement("ul", { class: "notes" }, ...texts.map((text) => createElement("li", {}, text)));
}

function renderReport() {
  const report = state.result?.structuredContent;
  state.width = document.body.clientWidth;
  if (!report) {
    const error = state.result?.content?.[0]?.text;
    const parts = error ? [renderHeading("The report failed."), createElement("div", { class: "faint" }, error)] : [];
    return document.body.replaceChildren(...parts);
  }
  settings.currency = report.currency;
  settings.units = report.units;
  document.body.replaceChildren(
    renderHeader(report),
    renderTotals(report.totals),
    ...renderContent(report),
    renderNotes(report),
  );
  // Many systems hide scrollbars, and a table that is cut between two columns looks complete.
  for (const element of document.querySelectorAll("body > .scroll")) {
    const isClipped = element.scrollWidth > element.clientWidth || element.scrollHeight > element.clientHeight;
    if (isClipped) element.after(renderCaption("Scroll the table for the rest."));
  }
}

/** @param {{ theme?: string, locale?: string }} context */
function applyHostContext({ theme, locale }) {
  if (theme) document.documentElement.style.colorScheme = theme;
  if (locale) document.documentElement.lang = settings.locale = locale.replace("_", "-");
  renderReport();
}

const sendMessage = (/** @type {object} */ message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

addEventListener("message", ({ source, data: { id, method, params, result } }) => {
  if (source !== parent) return;
  if (method === undefined && result) {
    applyHostContext(result.hostContext ?? {});
    sendMessage({ method: "ui/notifications/initialized" });
  } else if (method === "ui/notifications/tool-input") {
    state.input = params.arguments ?? {};
  } else if (method === "ui/notifications/tool-result") {
    state.result = params;
    renderReport();
  } else if (method === "ui/notifications/host-context-changed") {
    applyHostContext(params);
  } else if (method && id !== undefined) {
    sendMessage(
      ["ui/resource-teardown", "ping"].includes(method)
        ? { id, result: {} }
        : { id, error: { code: -32601, message: "method not found" } },
    );
  }
});

new ResizeObserver(() => {
  if (state.width !== document.body.clientWidth) requestAnimationFrame(renderReport);
  sendMessage({
    method: "ui/notifications/size-changed",
    params: { height: Math.ceil(document.body.getBoundingClientRect().height) },
  });
}).observe(document.body);

sendMessage({
  id: 1,
  method: "ui/initialize",
  params: { appInfo: { name: "ec-orders-chart", version: "1" }, appCapabilities: {}, protocolVersion: "2026-01-26" },
});
