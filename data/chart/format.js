/* global JAPANESE, JAPANESE_LABELS */
// Formats names, labels and numbers for the host's locale.

/** @typedef {string | number | boolean | null} Cell */
/** @typedef {{ columns: string[], rows: Cell[][], truncated?: boolean }} Table */
/** @typedef {"money" | "number" | "percent" | "date"} Unit */

/** @type {{ locale: string, currency: string, units: Record<string, Unit> }} */
const settings = { locale: "ja", currency: "JPY", units: {} };

const isJapanese = () => settings.locale.startsWith("ja");

/**
 * Returns the display text of a column name or message. A declared name has no translation and is shown as it is.
 * @param {string} name @returns {string}
 */
function translateName(name) {
  if (!isJapanese()) return name.replace(/_pct$/, " %").replaceAll("_", " ");
  if (name.startsWith("previous_")) return `${JAPANESE.previous}の${translateName(name.slice("previous_".length))}`;
  return Object.hasOwn(JAPANESE, name) ? JAPANESE[name] : name;
}

/** Translates `message` and fills in its `{0}`, `{1}` and so on. @param {string} message @param {...string} values */
function formatMessage(message, ...values) {
  return translateName(message).replace(/\{(\d)\}/g, (_, index) => values[index]);
}

/** Returns whether `column` is one of the report's metrics. @param {string} column */
function isMetric(column) {
  return Object.hasOwn(settings.units, column);
}

/** Returns the unit of `column`, or undefined for a text column. @param {string} column @returns {Unit | undefined} */
function getUnit(column) {
  if (column === "revenue_change_pct") return "percent";
  const metric = [column, column.replace(/^(previous|usual)_/, ""), column.replace(/_change$/, "")].find(isMetric);
  return metric === undefined ? undefined : settings.units[metric];
}

/** Returns whether `column` holds numbers, which a date metric does not. @param {string} column */
function isPlottable(column) {
  return ![undefined, "date"].includes(getUnit(column));
}

/** Returns whether `column` is the change of a metric, which is shown with its sign. @param {string} column */
function isChange(column) {
  const metric = column.replace(/_change(_pct)?$/, "");
  return metric !== column && isMetric(metric);
}

/** Formats a group key. Only the server's own labels are translated. @param {Cell} value @param {string} column */
function formatLabel(value, column) {
  if (value === null) return translateName("none");
  if (typeof value === "boolean") return translateName(value ? "yes" : "no");
  if (column === "order_value_band" && typeof value === "number")
    return formatMoney(value) + (isJapanese() ? "〜" : "+");
  const label = String(value);
  if (!Object.hasOwn(JAPANESE_LABELS, column) || !Object.hasOwn(JAPANESE_LABELS[column], label)) return label;
  return isJapanese() ? JAPANESE_LABELS[column][label] : translateName(label);
}

/** @param {Cell} value */
function formatCount(value) {
  return typeof value === "number" ? value.toLocaleString(settings.locale) : "–";
}

/** @param {Cell} value */
function formatMoney(value) {
  const { locale, currency } = settings;
  return typeof value === "number" ? value.toLocaleString(locale, { style: "currency", currency }) : "–";
}

/** @param {Cell} value */
function formatPercent(value) {
  if (typeof value !== "number") return "–";
  return `${value.toLocaleString(settings.locale, { minimumFractionDigits: 1, maximumFractionDigits: 1 })}%`;
}

/** @param {string} from @param {string} to */
function formatRange(from, to) {
  return from === to ? from : `${from}${isJapanese() ? "〜" : " – "}${to}`;
}

/** Formats a value in the unit of `column`. @param {Cell} value @param {string} column @param {boolean} [isCompact] */
function formatValue(value, column, isCompact = false) {
  if (typeof value !== "number") return typeof value === "string" ? value : "–";
  const { locale, currency } = settings;
  const signDisplay = isChange(column) ? "exceptZero" : "auto";
  const unit = getUnit(column);
  if (unit === "percent") return `${value.toLocaleString(locale, { signDisplay, minimumFractionDigits: 1 })}%`;
  /** @type {Intl.NumberFormatOptions} */
  const style =
    unit === "money" ? { style: "currency", currency } : { maximumFractionDigits: Math.abs(value) < 1 ? 4 : 2 };
  /** @type {Intl.NumberFormatOptions} */
  const notation = isCompact ? { notation: "compact", maximumSignificantDigits: 3 } : {};
  return value.toLocaleString(locale, { signDisplay, ...style, ...notation });
}
