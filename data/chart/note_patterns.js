// The server's notes, each with its Japanese. `PLACEHOLDERS` defines the names in braces; a digit tells two of a kind apart.

/** @type {[english: string, japanese: string][]} */
const NOTE_PATTERNS = [
  // The period
  ["The period is not over: it is now {time}.", "期間の途中です（{time} 時点）。"],
  [
    "The period is not over: it is now {time}. {range1} is compared with {range2}.",
    "期間の途中です（{time} 時点）。{range1} を {range2} と比較しています。",
  ],
  ["The database has no orders.", "注文データが1件もありません。"],
  ["The {side} lies outside the data, which covers {range}.", "{side}は、データのある期間（{range}）の範囲外です。"],
  [
    "The {side} lies partly outside the data, which covers {range}.",
    "{side}の一部は、データのある期間（{range}）の範囲外です。",
  ],
  [
    "The period has {count1} days, and the comparison period {count2}.",
    "日数が異なります（対象期間は{count1}日、比較期間は{count2}日）。",
  ],
  [
    "The order history starts on {time}, so customers who had bought before then count as new.",
    "注文データは {time} からのため、それ以前に購入したことのある顧客も新規として数えています。",
  ],
  [
    "Orders of the period that are after the compared part, and left out: {count}.",
    "比較している範囲より後の日時の注文{count}件は、含めていません。",
  ],
  [
    "The first or last time bucket is only partly within the dates.",
    "最初または最後の区間（週や月など）は、一部の日だけを集計しています。",
  ],
  [
    "Each row is compared with its own dates, so the rows' previous figures need not add up to those in totals.",
    "行ごとに対応する日付と比較しているため、各行の比較期間の値を足しても合計と一致しないことがあります。",
  ],
  [
    "A row's change is null where it has no comparison window of the same length within the data.",
    "同じ長さの比較期間がデータにない行は、増減を「–」としています。",
  ],

  // What the totals leave out
  [
    "Refunded on counted orders, and not deducted from revenue: {money}.",
    "集計対象の注文には{money}の返金がありますが、売上からは差し引いていません。",
  ],
  [
    "Not in revenue because of its status: {statusAmounts}.",
    "次のステータスの注文は、売上に含めていません：{statusAmounts}。",
  ],
  [
    "In none of shop.revenue_statuses, open_statuses, cancelled_statuses and returned_statuses, so counted on neither basis: {statuses}.",
    "次のステータスは設定で分類（売上・未完了・キャンセル・返品）されていないため、受注ベースでも発送済みベースでも集計していません：{statuses}。",
  ],
  [
    "Statuses taken for unshipped: {statuses1}. The others are: {statuses2}.",
    "未発送として扱ったステータス：{statuses1}。それ以外のステータス：{statuses2}。",
  ],
  [
    "Orders left out because they hold unreadable values: {count}.",
    "読み取れない値のある注文{count}件を、集計から除いています。",
  ],
  [
    "Orders of any status left out of the rows as unreadable: {count}.",
    "読み取れない値のある注文{count}件（全ステータス）を、内訳から除いています。",
  ],
  [
    "{count} of the orders placed in the period have no {name}, and are left out.",
    "期間中の注文のうち{count}件は、{name}がないため含めていません。",
  ],
  [
    "{count} of the open orders have no price yet, and are not counted.",
    "未完了の注文のうち{count}件は、金額が未確定のため集計していません。",
  ],
  [
    "{count} of the counted orders have no lines, so their value is taken as 0.",
    "集計対象の注文のうち{count}件は、明細がないため金額を0としています。",
  ],
  ["The rows were cut to fit {count} bytes.", "結果が上限（{count}バイト）を超えたため、後ろの行を省いています。"],
  [
    "The whole database is checked every 10 minutes, and has changed since. Figures are current, but a new duplicate order, invalid or unmatched line, or order without lines or time of day may be unreported.",
    "データベース全体の点検は10分ごとで、前回の点検後にデータが更新されています。数値は最新ですが、新たに生じた注文の重複、不正な明細や注文と対応しない明細、明細や時刻のない注文は、お知らせできていない場合があります。",
  ],

  // Metrics
  [
    "{count} of the orders are guests', who are not counted as customers.",
    "ゲスト購入の注文{count}件は、顧客数に含めていません。",
  ],
  [
    "{count} of the lines have no tax on record, so none is counted for them.",
    "明細{count}件は税額の記録がないため、消費税を0として計算しています。",
  ],
  [
    "{count} of the returned orders have no amount in orders.refunded, so refunds may be too low.",
    "返品された注文のうち{count}件は返金額の記録がないため、返金が実際より少ない可能性があります。",
  ],
  [
    "{count} of the orders have a status in no list. If none has one in shop.cancelled_statuses, cancellation_rate is null.",
    "注文{count}件は、ステータスが未分類です。キャンセルに分類された注文が1件もない場合、キャンセル率は「–」（不明）になります。",
  ],
  [
    "{count} of the orders have a status in no list. If none has one in shop.returned_statuses, return_rate is null.",
    "注文{count}件は、ステータスが未分類です。返品に分類された注文が1件もない場合、返品率は「–」（不明）になります。",
  ],
  [
    "{count} of the orders have no orders.total, and are not in total_charged.",
    "注文{count}件は請求額の記録がないため、請求総額に含めていません。",
  ],
  [
    "A rate with fewer than {count} customers behind it may be chance. Give the count with it.",
    "顧客数が{count}人未満の割合は、偶然に左右されやすい数値です。人数とあわせてご覧ください。",
  ],
  [
    "A rate with fewer than {count} orders behind it may be chance. Give the count with it.",
    "注文数が{count}件未満の割合は、偶然に左右されやすい数値です。件数とあわせてご覧ください。",
  ],

  // Groupings
  [
    "Each status shows its orders' value under revenue; totals keeps to the statuses counted as revenue.",
    "ステータス別の「売上」は、そのステータスの注文金額です。合計には、売上として数えるステータスだけを含めています。",
  ],
  ["Each row's share is of the value of all statuses.", "各行の構成比は、全ステータスの注文金額に対する割合です。"],
  ["A null customer stands for all guests.", "顧客が「（なし）」の行は、ゲスト購入の合計です。"],
  [
    "A null cohort holds guests, and customers who have no revenue order.",
    "初回購入月が「（なし）」の行は、ゲスト購入と、売上になった注文のない顧客です。",
  ],
  [
    "A null hour holds the orders that have only a date.",
    "時間帯が「（なし）」の行は、日付だけで時刻の記録がない注文です。",
  ],
  [
    "An order counts in each {name} that it touches; totals counts it once.",
    "複数の{name}にまたがる注文はそれぞれに数え、合計では1件として数えています。",
  ],

  // Customers, pairs and forecasts
  [
    "The filters select customers by their first order. All their later orders count.",
    "絞り込み条件は初回の注文に適用しています。2回目以降の注文は、条件にかかわらずすべて数えています。",
  ],
  [
    "Recent customers have had less time to order again. within_days makes groups comparable.",
    "最近の顧客は再購入までの期間がまだ短いため、F2転換率が低めに出ます。「初回から90日以内」のように日数を指定すると、同じ条件で比較できます。",
  ],
  [
    "A customer counts in each group that the first order touches; totals counts each once.",
    "初回の注文が複数の商品やカテゴリにまたがる顧客はそれぞれに数え、合計では1人として数えています。",
  ],
  [
    "Customers left out because their {count1} days pass the data's last date, {time}: {count2}.",
    "データの最終日（{time}）の時点で初回購入から{count1}日たっていない顧客{count2}人は、除いています。",
  ],
  [
    "Scores rank these {count1} customers against each other over {count2} days, which is too little for the segments' names to hold.",
    "スコアは、{count2}日間・顧客{count1}人の中での相対評価です。データが少ないため、セグメント名は目安としてご覧ください。",
  ],
  [
    "Filters on lines apply to both products of a pair. To start from one product, give product_id or product_name.",
    "商品やカテゴリの絞り込みは、組み合わせの両方の商品にかかります。特定の商品の併売を見るには、その商品を指定してください。",
  ],
  ["No pair is in {count} or more orders.", "{count}件以上の注文で併売された組み合わせはありません。"],
  [
    "There is no forecast, because the data is not current or has too little unbroken history to test one on.",
    "データが最新でないか、検証に必要な連続した実績が足りないため、着地見込みは出していません。",
  ],
  [
    "The forecast's range held {count}% of outcomes in this shop's past. It cannot foresee a sale event or a seasonal peak.",
    "着地見込みの幅は、このショップの過去の実績の{count}%が収まった範囲です。セールや季節的な繁忙期は織り込んでいません。",
  ],
  [
    'Open orders are not counted, so the last days and any forecast read low. Basis "ordered" counts them.',
    "未完了の注文を含めていないため、直近の売上と着地見込みは低めに出ます。受注ベースで集計すると含まれます。",
  ],

  // Imported exports
  [
    "In {list}, each refund is a returned order of value 0 on the day of the refund. It is in refunds and net_revenue, and is not deducted from revenue.",
    "{list} では、返金を返金日付の返品注文（金額0）として扱っています。「返金」と「返金差引後売上」には反映し、売上からは差し引いていません。",
  ],
  [
    "The exports of {list} do not record {fact}, so {names} cannot be known: each is null.",
    "{list} のデータには{fact}の記録がないため、{names}は「–」（不明）としています。",
  ],
  [
    "The exports of {list} do not record {fact}, so {names} cannot be known there: each is null, or covers only the other channels.",
    "{list} のデータには{fact}の記録がないため、{names}は「–」（不明）か、他のチャネルだけの値です。",
  ],
  [
    "The exports of these channels start later than the others': {list}. If a channel opened then, nothing is missing before that day; otherwise the figures lack its earlier orders. A change across that day is null.",
    "次のチャネルは、データの開始日が他より遅くなっています：{list}。その日に出店したのであれば漏れはありませんが、そうでなければ、それ以前の注文が数値に含まれていません。開始日をまたぐ増減は「–」としています。",
  ],
  [
    "These files were removed or overwritten, and no other file covers all their dates: {list}.",
    "次のファイルが削除または上書きされ、他のファイルでは補えない日があります：{list}。",
  ],
  [
    "Orders of these dates that were set aside at import, and are in no figure: {count}, whose readable lines come to {money}. They are in {list}.",
    "この期間の注文{count}件（読み取れた明細の合計{money}）は取り込み時に除外したため、どの数値にも含まれていません。該当ファイル：{list}。",
  ],
  [
    "These files could not be read, so the figures may be incomplete; describe_schema says why: {list}.",
    "次のファイルを読み込めなかったため、数値に漏れがある可能性があります（理由はClaudeに尋ねると確認できます）：{list}。",
  ],
];

/** The words that notes put in `{side}` and `{fact}`. @type {Record<string, string>} */
const NOTE_TERMS = {
  period: "対象期間",
  "comparison period": "比較期間",
  "order numbers": "注文番号",
  refunds: "返金",
  returns: "返品",
  cancellations: "キャンセル",
  discounts: "値引",
  customers: "顧客",
  "shipping fees": "送料",
};
