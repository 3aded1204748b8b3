// Translations and number formats. The page holds words.js, charts.js and view.js, in that order.

/** @typedef {string | number | boolean | null} Cell */
/** @typedef {{ columns: string[], rows: Cell[][], truncated?: boolean }} Table */
/** @typedef {"money" | "number" | "percent"} Unit */

/** @type {{ locale: string, currency: string, units: Record<string, Unit> }} */
const settings = { locale: "ja", currency: "JPY", units: {} };

/** @type {Record<string, string>} */
const JAPANESE = {
  day: "日",
  week: "週",
  month: "月",
  quarter: "四半期",
  year: "年",
  fiscal_quarter: "会計四半期",
  fiscal_year: "年度",
  weekday: "曜日",
  hour: "時",
  channel: "チャネル",
  category: "カテゴリ",
  prefecture: "都道府県",
  status: "ステータス",
  customer: "顧客",
  customer_type: "顧客区分",
  cohort: "初回購入月",
  day_of_month: "日にち",
  order_value_band: "注文額帯",
  order_sequence: "購入回数",
  months_since_first: "初回購入からの月数",
  first_channel: "初回購入チャネル",
  payment_method: "支払方法",
  coupon_code: "クーポン",
  country: "国",
  brand: "ブランド",
  tax_rate: "税率",
  product: "商品",
  product_id: "商品ID",
  product_name: "商品名",
  orders: "注文数",
  revenue: "売上",
  average_order_value: "平均注文額",
  units: "販売数",
  quantity: "販売数",
  customers: "顧客数",
  new_customers: "新規顧客数",
  shipping_fees: "送料",
  refunds: "返金",
  cancellation_rate: "キャンセル率",
  return_rate: "返品率",
  share: "売上構成比",
  cumulative_revenue: "累計売上",
  median_order_value: "注文額の中央値",
  discounts: "値引額",
  gross_sales: "値引前売上",
  discount_rate: "値引率",
  tax: "消費税",
  revenue_ex_tax: "税抜売上",
  net_revenue: "返金差引後売上",
  total_charged: "請求総額",
  gross_profit: "粗利",
  gross_margin: "粗利率",
  revenue_without_cost: "原価未登録の売上",
  days_to_ship: "発送までの日数",
  revenue_change: "売上の増減",
  revenue_change_pct: "増減率",
  quantity_change: "販売数の増減",
  from_order_count: "注文数の影響",
  from_order_value: "注文額の影響",
  channels: "チャネル別の増減",
  categories: "カテゴリ別の増減",
  products: "商品別の増減",
  previous: "比較期間",
  date_from: "開始",
  date_to: "終了",
  "Completed orders": "発送済みベース",
  "Completed and open orders": "受注ベース",
  metric: "指標",
  none: "（なし）",
  "Show the table": "表を表示",
  "No orders match.": "該当する注文はありません。",
  "Fictional demo data": "架空のデモデータ",
  "Only the first rows are shown.": "上位の行のみ表示しています。",
  "Compared with": "比較:",
  Monday: "月",
  Tuesday: "火",
  Wednesday: "水",
  Thursday: "木",
  Friday: "金",
  Saturday: "土",
  Sunday: "日",
  new: "新規",
  returning: "リピート",
  guest: "ゲスト",
};

/**
 * Returns the display text of a column name or message. A declared name has no translation and is shown as it is.
 * @param {string} name @returns {string}
 */
function translateName(name) {
  if (!settings.locale.startsWith("ja")) return name.replace(/_pct$/, " %").replaceAll("_", " ");
  if (name.startsWith("previous_")) return `${JAPANESE.previous}の${translateName(name.slice("previous_".length))}`;
  return Object.hasOwn(JAPANESE, name) ? JAPANESE[name] : name;
}

/** Returns whether `column` is one of the report's metrics. @param {string} column */
function isMetric(column) {
  return Object.hasOwn(settings.units, column);
}

/** Returns the unit of `column`, or undefined for a text column. @param {string} column @returns {Unit | undefined} */
function getUnit(column) {
  if (column === "revenue_change_pct") return "percent";
  const metric = [column, column.replace(/^previous_/, ""), column.replace(/_change$/, "")].find(isMetric);
  return metric === undefined ? undefined : settings.units[metric];
}

/** Returns whether `column` is the change of a metric, which is shown with its sign. @param {string} column */
function isChange(column) {
  const metric = column.replace(/_change(_pct)?$/, "");
  return metric !== column && isMetric(metric);
}

/** Formats a group key. Only the server's own labels are translated. @param {Cell} value @param {string} column */
function formatLabel(value, column) {
  if (value === null) return translateName("none");
  if (column === "order_value_band" && typeof value === "number") {
    const lowerBound = value.toLocaleString(settings.locale, { style: "currency", currency: settings.currency });
    return lowerBound + (settings.locale.startsWith("ja") ? "〜" : "+");
  }
  return ["weekday", "customer_type"].includes(column) ? translateName(String(value)) : String(value);
}

/** Formats a number in the unit of `column`. @param {Cell} value @param {string} column @param {boolean} [isCompact] */
function formatValue(value, column, isCompact = false) {
  if (typeof value !== "number") return "–";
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
