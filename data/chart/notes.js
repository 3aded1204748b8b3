/* global isJapanese, translateName, formatLabel, formatCount, formatMoney, NOTE_PATTERNS, NOTE_TERMS */
// Translates a note by the first of `NOTE_PATTERNS` that matches all of it.

const PLACEHOLDER_PATTERN = /\{(([a-zA-Z]+)\d?)\}/g;
const NUMBER_SOURCE = String.raw`-?\d+(?:\.\d+)?`;
const TIME_SOURCE = String.raw`\d{4}-\d\d-\d\d(?: [\d:]+)?`;
const TERM_SOURCE = Object.keys(NOTE_TERMS).join("|");

/** What each placeholder matches, and how it is formatted. @type {Record<string, [source: string, format: (text: string) => string]>} */
const PLACEHOLDERS = {
  count: [NUMBER_SOURCE, (text) => formatCount(Number(text))],
  money: [NUMBER_SOURCE, (text) => formatMoney(Number(text))],
  time: [TIME_SOURCE, (text) => text],
  range: [`${TIME_SOURCE} to ${TIME_SOURCE}`, (text) => text.replace(" to ", "〜")],
  side: [TERM_SOURCE, (text) => NOTE_TERMS[text]],
  fact: [TERM_SOURCE, (text) => NOTE_TERMS[text]],
  name: [".+?", translateName],
  names: [".+?", (text) => translateList(text, translateName)],
  list: [".+?", (text) => translateList(text, (item) => item)],
  statuses: [".+?", (text) => (text === "none" ? "なし" : translateList(text, translateStatus))],
  // A status may itself hold a comma.
  statusAmounts: [".+?", (text) => translateList(text, translateStatusAmount, /(?<=\(orders: \d+\)), /)],
};

const NOTE_EXPRESSIONS = NOTE_PATTERNS.map(([english]) => {
  const source = english
    .replace(/[.*+?^$()|[\]\\]/g, "\\$&")
    .replace(PLACEHOLDER_PATTERN, (_, name, kind) => `(?<${name}>${PLACEHOLDERS[kind][0]})`);
  return new RegExp(`^${source}$`, "s");
});

/**
 * Translates a list, which the server ends with "and N more" if it is long.
 * @param {string} text @param {(item: string) => string} translateItem @param {string | RegExp} [separator]
 */
function translateList(text, translateItem, separator = ", ") {
  const [, items = text, omittedCount] = /^(.*) and (\d+) more$/s.exec(text) ?? [];
  return items.split(separator).map(translateItem).join("、") + (omittedCount ? ` ほか${omittedCount}件` : "");
}

/** @param {string} status */
function translateStatus(status) {
  return status === "no status" ? "ステータスなし" : formatLabel(status, "status");
}

/** @param {string} item Such as "cancelled 3100 (orders: 2)". */
function translateStatusAmount(item) {
  const [, status, amount, count] = /^(?:an unreadable value|(.*) (-?[\d.]+)) \(orders: (\d+)\)$/s.exec(item) ?? [];
  if (count === undefined) return item;
  const subject =
    amount === undefined ? "読み取れない値のある注文" : `${translateStatus(status)} ${formatMoney(Number(amount))}`;
  return `${subject}（${formatCount(Number(count))}件）`;
}

/** Returns the index in `NOTE_PATTERNS` of the pattern of `note`, or -1. @param {string} note */
function findNotePattern(note) {
  return NOTE_EXPRESSIONS.findIndex((expression) => expression.test(note));
}

/** Returns `note` in the host's language. An unknown note stays in English. @param {string} note */
function translateNote(note) {
  const index = isJapanese() ? findNotePattern(note) : -1;
  if (index < 0) return note;
  const values = NOTE_EXPRESSIONS[index].exec(note)?.groups ?? {};
  return NOTE_PATTERNS[index][1].replace(PLACEHOLDER_PATTERN, (_, name, kind) => PLACEHOLDERS[kind][1](values[name]));
}
