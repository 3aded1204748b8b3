//! Writes simulated orders in each built-in layout.

use itertools::Itertools;

use super::{Order, PRICES, Status, format_day};

/// How one platform exports orders.
pub struct ExportLayout {
    pub name: &'static str,
    /// Each column as `HEADER=TEMPLATE`, separated by commas. A bare header shares the next template.
    /// `format_export` lists the placeholders.
    columns: &'static str,
    /// The `{status}` of a pending, completed, cancelled and returned order, as far as the layout has them.
    pub statuses: &'static [&'static str],
}

pub const LAYOUTS: [ExportLayout; 10] = [
    ExportLayout {
        name: "sheet",
        columns: "order id={id},order date={date},status={status},email={email},refund amount={refund},sku={sku},\
                  product name=Item {sku},quantity={quantity},unit price={price}",
        statuses: &["pending", "completed", "cancelled", "returned"],
    },
    ExportLayout {
        name: "shopify",
        columns: "Name={id},Email={email},Financial Status,Fulfillment Status={status},Currency=JPY,Subtotal={total},\
                  Shipping=0,Taxes=0,Total={total},Discount Amount=0,Created at={date} 10:00:00 +0900,\
                  Lineitem quantity={quantity},Lineitem name=Item {sku},Lineitem price={price},Lineitem sku={sku},\
                  Refunded Amount={refund},Lineitem discount=0,Cancelled at={blank}",
        statuses: &["paid,unfulfilled", "paid,fulfilled", "voided,unfulfilled", "refunded,fulfilled"],
    },
    ExportLayout {
        name: "woocommerce",
        columns: "order_id={id},order_date={date} 10:00:00,status={status},order_total={total},refunded_total={refund},\
                  order_currency=JPY,billing_email={email},item_name=Item {sku},item_sku={sku},item_quantity={quantity},\
                  item_total={amount},shipping_total=0,tax_total=0",
        statuses: &["processing", "completed", "cancelled", "refunded"],
    },
    ExportLayout {
        name: "amazon",
        columns: "amazon-order-id={id},purchase-date={date}T01:00:00+00:00,last-updated-date={updated}T02:00:00+00:00,\
                  order-status={status},product-name=Item {sku},sku={sku},quantity={quantity},currency=JPY,item-price={amount},\
                  item-promotion-discount=0,shipping-price=0,sales-channel=Amazon.co.jp",
        statuses: &["Unshipped", "Shipped", "Cancelled", "Shipped - Returned to Seller"],
    },
    ExportLayout {
        name: "rakuten",
        columns: "注文番号={id},ステータス={status},注文日時={date} 10:00:00,商品合計金額={total},注文者メールアドレス={email},\
                  商品名=Item {sku},商品番号={sku},単価={price},個数={quantity},店舗発行クーポン利用額=0,送料合計=0,外税合計=0,税込別=1",
        statuses: &["300", "500", "800"],
    },
    ExportLayout {
        name: "base",
        columns: "注文ID={id},注文日時={date} 10:00:00,メールアドレス(請求先)={email},商品名=Item {sku},価格={price},\
                  数量={quantity},合計金額={amount},発送状況={status},商品ID={sku},送料=0",
        statuses: &["未発送", "発送済み", "キャンセル"],
    },
    ExportLayout {
        name: "eccube",
        columns: "注文番号={id},メールアドレス={email},小計={total},合計={total},対応状況(ID)={status},受注日={date} 10:00:00,\
                  更新日={updated} 11:00:00,商品名=Item {sku},商品コード={sku},価格={price},個数={quantity},税率=0,明細区分(ID)=1,\
                  値引き=0,送料=0",
        statuses: &["1", "5", "3", "9"],
    },
    ExportLayout {
        name: "colorme",
        columns: "売上ID={id},受注日={date},購入者 メールアドレス={email},入金状態,発送状態={status},購入商品 型番={sku},\
                  購入商品 商品名=Item {sku},購入商品 販売個数={quantity},購入商品 販売価格(消費税込)={price},総合計金額={total},\
                  割引金額=0,送料合計=0",
        statuses: &["入金済,未発送", "入金済,発送済", "キャンセル,キャンセル", "全額返金済,発送済"],
    },
    ExportLayout {
        name: "etsy",
        columns: "Sale Date={date},Item Name=Item {sku},Quantity={quantity},Price={price},Item Total={amount},Currency=JPY,\
                  Listing ID={sku},Date Shipped={status},Order ID={id},Discount Amount=0,Order Shipping=0,Order Sales Tax=0",
        statuses: &["", "2025-12-01"],
    },
    ExportLayout {
        name: "square",
        columns: "Date={date},Time=10:00:00,Time Zone=Tokyo,Item=Item {sku},Qty={quantity},Price Point Name=Regular,SKU={sku},\
                  Net Sales={amount},Transaction ID={id}",
        statuses: &[],
    },
];

impl ExportLayout {
    pub fn has_refunds(&self) -> bool {
        self.columns.contains("{refund}")
    }

    pub fn has_status(&self, status: Status) -> bool {
        status == Status::Completed || (status as usize) < self.statuses.len()
    }

    pub fn format_export(&self, orders: &[Order]) -> String {
        let columns = self.columns.split(',').map(|column| column.split_once('=').unwrap_or((column, "")));
        let header = columns.clone().map(|(header, _)| header).join(",");
        let template = columns.map(|(_, template)| template).filter(|template| !template.is_empty()).join(",");
        let format_row = |order: &Order, product: usize, quantity: i64| {
            let values = [
                ("{blank}", String::new()),
                ("{id}", order.id.to_string()),
                ("{date}", format_day(order.day)),
                ("{updated}", format_day(order.updated_day)),
                ("{status}", self.statuses.get(order.status as usize).unwrap_or(&"").to_string()),
                ("{email}", format!("buyer{}@example.com", order.id % 17)),
                ("{total}", order.sum_amounts().to_string()),
                ("{refund}", order.refunded.to_string()),
                ("{sku}", format!("P{product}")),
                ("{quantity}", quantity.to_string()),
                ("{price}", PRICES[product].to_string()),
                ("{amount}", (PRICES[product] * quantity).to_string()),
            ];
            values.iter().fold(template.clone(), |row, (placeholder, value)| row.replace(placeholder, value))
        };
        let mut rows = orders.iter().flat_map(|order| {
            order.quantities.iter().map(move |(&product, &quantity)| format_row(order, product, quantity))
        });
        format!("{header}\n{}\n", rows.join("\n")).replace(',', if self.name == "amazon" { "\t" } else { "," })
    }
}
