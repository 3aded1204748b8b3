//! A table that has been parsed, from which each order's record is built on demand.

use anyhow::{Result, bail};
use foldhash::HashMap;
use itertools::Itertools;
use rayon::prelude::*;

use super::allocation::{Allocator, TotalCheck};
use super::batch::{OrderBatch, OrderStatus, PackedLine, Problem};
use super::buyers::{BuyerMention, Buyers};
use super::order_parser::OrderParser;
use super::refunds::{convert_to_refund, number_refunds};
use crate::config::{Locale, TimezoneOrigin};
use crate::import::layout::{Columns, Field, LineKind, Status, VALUE_SEPARATOR};
use crate::import::reader::{SourceTable, read_ahead};
use crate::import::record::{LineRecord, OrderRecord, OrderState, ProductDetails};
use crate::import::values::{
    DateOrder, DecimalMark, NumberParser, ParsedTime, TimeParser, normalize_order_number, normalize_region,
};
use crate::types::calendar::{DateRange, Day, LocalDateTime};
use crate::types::capability::Capabilities;
use crate::types::dictionary::Dictionary;
use crate::types::money::{Currency, Fixed};

/// This many orders decide whether the table's prices usually include tax.
const TAX_SAMPLE_ORDERS: usize = 200;

/// How ambiguous cells are read.
#[derive(Default, clap::Args)]
pub struct ParseOptions {
    /// For dates such as 6/1/2025, where the file does not settle it
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// For numbers such as 1.980, where the file does not settle it
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
}

/// The orders of one table.
pub struct ParsedExport {
    pub columns: Columns,
    pub buyers: Buyers,
    pub capabilities: Capabilities,
    batch: OrderBatch,
    currency: Currency,
    date_order: DateOrder,
    usually_includes_tax: Option<bool>,
    /// By label code, for the labels that are prefectures.
    regions: HashMap<u32, Option<String>>,
}

/// What a table says of one order.
pub struct ParsedOrder {
    pub number: String,
    pub first_row: u32,
    pub row_count: u32,
    pub day: Option<Day>,
    pub updated_at: Option<LocalDateTime>,
    pub buyer: Option<BuyerMention>,
    pub total_check: TotalCheck,
    /// The value of the lines that could be read.
    pub amount: Fixed,
    pub state: Result<OrderState, Problem>,
}

impl ParsedExport {
    /// With `sets_aside_currencies`, an order in another currency than the locale's does not stop the import.
    pub fn parse(
        columns: Columns,
        mut table: SourceTable,
        locale: &Locale,
        options: &ParseOptions,
        sets_aside_currencies: bool,
    ) -> Result<Self> {
        let (layout, currency) = (&columns.layout, locale.currency);
        let mut number_fields = columns.filter_present(&[Field::ORDER_AMOUNTS, Field::LINE_NUMBERS].concat());
        // A quantity of `2,0` does not make `¥3,000` three yen.
        number_fields.retain(|&field| field != Field::Quantity);
        let cells = table
            .rows
            .get_sample()
            .iter()
            .cartesian_product(&number_fields)
            .map(|(row, &field)| columns.get_text(row, 0, field))
            .collect_vec();
        let number_parser =
            NumberParser::new(currency, options.decimal, table.separator, cells.iter().map(|cell| &**cell));
        drop(cells);
        let time_parser = &TimeParser {
            shop_zone: locale.timezone.0.clone(),
            file_zone: layout.timezone.as_ref().map(|zone| zone.0.clone()),
            // An inferred zone may have other daylight saving rules than the shop's own.
            ignores_offsets: layout.offsets_are_local && locale.timezone_origin == TimezoneOrigin::Inferred,
        };
        let (batch, buyers) = Buyers::collect_during(|buyers| {
            let (batch, separator, last_time) = (OrderBatch::new(&columns), table.separator, Default::default());
            let parser = OrderParser {
                batch,
                buyers,
                number_parser,
                time_parser,
                currency,
                sets_aside_currencies,
                separator,
                section_start: 0,
                last_time,
            };
            read_ahead(&mut table.rows, |rows| parser.parse_rows(&columns, rows))
        });
        let batch = batch?;
        let date_order = options.date_order.map_or_else(|| detect_date_order(&batch, &columns), Ok)?;
        let prefectures =
            batch.labels.iter().filter(|(_, field, _)| *field == Field::Prefecture).map(|(.., &code)| code).unique();
        let regions = prefectures
            .map(|code| (code, batch.label_texts.get_text(code).and_then(|text| normalize_region(&text))))
            .collect();
        let mut export = Self {
            capabilities: list_capabilities(&columns),
            columns,
            buyers,
            batch,
            currency,
            date_order,
            usually_includes_tax: None,
            regions,
        };
        let allocator = export.build_allocator();
        let votes = (0..export.count_orders().min(TAX_SAMPLE_ORDERS))
            .filter_map(|order| allocator.allocate_order(order).includes_tax);
        export.usually_includes_tax = votes
            .counts()
            .into_iter()
            .max_by_key(|&(includes_tax, count)| (count, includes_tax))
            .map(|(includes_tax, _)| includes_tax);
        if !export.capabilities.contains(Capabilities::ORDER_IDS) {
            export.number_rows_by_time();
        } else if export.columns.has_line_rule(LineKind::Credit) {
            let days = (0..export.count_orders()).map(|order| Some(export.get_time(order, Field::OrderedAt)?.day));
            export.batch.numbers = number_refunds(&export.batch.numbers, days);
        }
        export.check_last_row();
        Ok(export)
    }

    pub fn count_orders(&self) -> usize {
        self.batch.orders.len()
    }

    /// Returns the number of notes and sums, which belong to no order.
    pub fn count_other_rows(&self) -> u32 {
        self.batch.other_row_count
    }

    /// Returns the number of the last row, if it ends in a number that may be truncated and was accepted.
    pub fn get_unterminated_row(&self) -> Option<u32> {
        self.batch.unterminated_row.map(|(_, row)| row)
    }

    pub fn has_order(&self, number: &str) -> bool {
        self.batch.numbers.find_code(number.as_bytes()).is_some()
    }

    /// Returns the first and last day of any of its orders.
    pub fn find_days(&self) -> Option<DateRange> {
        let days =
            (0..self.count_orders()).filter_map(|order| self.get_time(order, Field::OrderedAt)).map(|time| time.day);
        days.minmax().into_option().map(|(first, last)| DateRange { first, last })
    }

    pub fn find_product(&self, code: &str) -> Option<&ProductDetails> {
        self.batch.product_codes.find_code(code.as_bytes()).map(|index| &self.batch.product_details[index as usize])
    }

    /// Returns the indexes of the orders by number. Stored in this order, they follow the database's indexes.
    pub fn list_order_indexes(&self) -> Vec<u32> {
        let (numbers, mut indexes) = (&self.batch.numbers, (0..self.count_orders() as u32).collect_vec());
        // Of two spellings of one number, the later in the file must come last.
        if numbers.iter_labels().all(|(_, number)| normalize_order_number(&number) == number) {
            indexes
                .par_sort_unstable_by_key(|&index| (numbers.get_bytes(index + 1).len(), numbers.get_bytes(index + 1)));
        }
        indexes
    }

    pub fn build_order(&self, index: u32) -> ParsedOrder {
        let (order, allocator) = (index as usize, self.build_allocator());
        let (packed, allocation) = (&self.batch.orders[order], allocator.allocate_order(order));
        let ordered_at = self.get_time(order, Field::OrderedAt);
        let build_problem = |text: &str| Problem::new(packed.first_row, text);
        let format_column = |field| self.columns.format_column_name(None, 0, field);
        let is_fulfilled = matches!(packed.status, Some(OrderStatus::Known(Status::Completed | Status::Returned)));
        let state = match (packed.status, ordered_at) {
            _ if let Some(problem) = &packed.problem => Err(Problem::clone(problem)),
            (Some(OrderStatus::Known(Status::Ignored)), _) => Ok(OrderState::Ignored),
            (Some(OrderStatus::Known(Status::Deleted)), _) => Ok(OrderState::Deleted),
            (_, None) => Err(build_problem(&format!(
                "column {} is blank, or no date in the given order of day, month and year",
                format_column(Field::OrderedAt)
            ))),
            (None, _) => Err(build_problem("no row of its order has a status")),
            _ if is_fulfilled && packed.has_undetermined_amount => {
                Err(build_problem("its order is fulfilled, but has an amount that is not determined yet"))
            }
            _ if is_fulfilled && packed.has_blank_price => Err(build_problem(&format!(
                "its order is fulfilled, but column {} is blank",
                format_column(Field::Amount)
            ))
            .into_unusable()),
            // A cancelled order's totals are often zeroed, and the cancellation must be stored all the same.
            (Some(status), _)
                if status != OrderStatus::Known(Status::Cancelled)
                    && let Some(problem) = &allocation.problem =>
            {
                Err(problem.clone())
            }
            (Some(status), Some(time)) => Ok(OrderState::Placed(
                self.build_record(order, status, time, &allocation.lines, allocation.shipping_fee).into(),
            )),
        };
        let is_cancelled = packed.status == Some(OrderStatus::Known(Status::Cancelled));
        ParsedOrder {
            number: self.batch.numbers.get_text(index + 1).unwrap_or_default().into_owned(),
            first_row: packed.first_row,
            row_count: packed.row_count,
            day: ordered_at.map(|time| time.day),
            updated_at: self.get_time(order, Field::UpdatedAt),
            buyer: packed.buyer,
            total_check: if is_cancelled { TotalCheck::Unstated } else { allocation.total_check },
            amount: allocation.sum_goods(),
            state,
        }
    }

    fn build_record(
        &self,
        order: usize,
        status: OrderStatus,
        ordered_at: LocalDateTime,
        lines: &[PackedLine],
        shipping_fee: Fixed,
    ) -> OrderRecord {
        let get_label = |code| self.batch.label_texts.get_text(code).map(|text| text.replace(VALUE_SEPARATOR, ", "));
        let if_recorded = |capability, amount: Fixed| self.capabilities.contains(capability).then_some(amount);
        let build_line = |line: &PackedLine| LineRecord {
            product_code: self.batch.product_codes.get_text(line.product).map(String::from),
            quantity: line.quantity,
            unit_price: line.unit_price.to_option(),
            amount: line.amount,
            discount: if_recorded(Capabilities::DISCOUNTS, line.discount),
            tax: line.tax.to_option(),
            tax_rate: line.tax_rate.to_option(),
            cost: line.cost.to_option(),
        };
        let mut record = OrderRecord {
            ordered_at: ordered_at.to_string(),
            status: match status {
                OrderStatus::Known(status) => <&str>::from(status).to_owned(),
                OrderStatus::Unknown(code) => get_label(code).unwrap_or_default(),
            },
            customer_id: None,
            labels: std::array::from_fn(|index| {
                match (Field::ORDER_LABELS[index], *self.batch.labels.get(order, Field::ORDER_LABELS[index])) {
                    (Field::Prefecture, code) => self.regions.get(&code).cloned().flatten(),
                    (_, code) => get_label(code),
                }
            }),
            event_times: [Field::ShippedAt, Field::CancelledAt, Field::RefundedAt]
                .map(|field| self.get_time(order, field).map(|time| time.to_string())),
            shipping_fee: if_recorded(Capabilities::SHIPPING, shipping_fee),
            refunded: if_recorded(
                Capabilities::REFUNDS,
                self.batch.get_amount(order, Field::Refunded).unwrap_or_default().abs(),
            ),
            total: self.batch.get_amount(order, Field::Charged).or(self.batch.get_amount(order, Field::Total)),
            lines: lines.iter().map(build_line).collect(),
        };
        if lines.first().is_some_and(|line| line.kind == LineKind::Credit)
            && status != OrderStatus::Known(Status::Cancelled)
        {
            convert_to_refund(&mut record);
        }
        record
    }

    fn get_time(&self, order: usize, field: Field) -> Option<LocalDateTime> {
        self.batch.times.get(order, field).as_ref()?.resolve_in(self.date_order)
    }

    fn build_allocator(&self) -> Allocator<'_> {
        Allocator {
            batch: &self.batch,
            columns: &self.columns,
            currency: self.currency,
            usually_includes_tax: self.usually_includes_tax,
        }
    }

    /// A platform ends every row of its export, so an unterminated one is invalid unless its order's total confirms it.
    fn check_last_row(&mut self) {
        let Some((order, row)) = self.batch.unterminated_row else { return };
        if self.build_allocator().allocate_order(order).total_check == TotalCheck::Matches {
            self.batch.unterminated_row = None;
        } else if !self.columns.layout.recognised_by.is_empty() {
            let text = "it ends in a number without a line end, so the file seems to be cut off; download it again, or add the line end";
            self.batch.orders[order].problem = Some(Problem::new(row, text).into());
            self.batch.unterminated_row = None;
        }
    }

    /// Numbers the rows of a table without order ids as `TIME-N`, so that a later export of the same days replaces them.
    fn number_rows_by_time(&mut self) {
        let (mut counts_by_time, mut numbers) = (HashMap::<_, u32>::default(), Dictionary::default());
        for order in 0..self.count_orders() {
            let time = self.get_time(order, Field::OrderedAt).map(|time| time.to_string()).unwrap_or_default();
            let prefix = time.trim_end_matches(" 00:00").replace(['-', ':'], "").replace(' ', "T");
            let count = counts_by_time.entry(time).and_modify(|count| *count += 1).or_insert(1);
            numbers.intern(Some(format!("{prefix}-{count}").as_bytes()));
        }
        self.batch.numbers = numbers;
    }
}

/// Returns the one order of day, month and year in which all the table's dates exist.
fn detect_date_order(batch: &OrderBatch, columns: &Columns) -> Result<DateOrder> {
    let mut ambiguous = batch.times.iter().filter_map(|(order, field, time)| {
        Some((order, field, time.as_ref().filter(|time| matches!(time, ParsedTime::Ambiguous(_)))?))
    });
    let possible = DateOrder::ALL
        .into_iter()
        .filter(|&order| ambiguous.clone().all(|(.., time)| time.resolve_in(order).is_some()))
        .collect_vec();
    if let Some(usual) = columns.layout.date_order.filter(|usual| possible.contains(usual)) {
        return Ok(usual);
    }
    match ambiguous.find(|(.., time)| possible.iter().map(|&order| time.resolve_in(order)).all_equal_value().is_err()) {
        None => Ok(possible[0]),
        Some((order, field, _)) => bail!(
            "row {}: column {} does not show which part is the day and which the month; say so with --date-order dmy, mdy or ymd",
            batch.orders[order].first_row,
            columns.format_column_name(None, 0, field)
        ),
    }
}

fn list_capabilities(columns: &Columns) -> Capabilities {
    use Field::{
        Adjustment, Customer, CustomerId, Discount, DiscountRate, Email, GrossDiscount, IncludedDiscount,
        IncludedLineDiscount, LineDiscount, LineShippingFee, OrderId, Refunded, ShippingFee,
    };
    let has_any = |fields: &[Field]| fields.iter().any(|&field| columns.has(field));
    let has_rule = |kind| columns.layout.lines.iter().any(|rule| rule.kind == kind);
    let discounts =
        [Discount, GrossDiscount, IncludedDiscount, Adjustment, LineDiscount, DiscountRate, IncludedLineDiscount];
    let capabilities = [
        (Capabilities::ORDER_IDS, columns.has(OrderId)),
        (Capabilities::REFUNDS, columns.has(Refunded) || columns.has_line_rule(LineKind::Credit)),
        (Capabilities::REFUNDS_IN_ORDERS, !columns.has_line_rule(LineKind::Credit)),
        (Capabilities::RETURNS, columns.can_express(Status::Returned) && !columns.layout.omits_returns),
        (Capabilities::CANCELLATIONS, columns.can_express(Status::Cancelled)),
        (Capabilities::DISCOUNTS, has_any(&discounts) || has_rule(LineKind::Discount)),
        (Capabilities::SHIPPING, has_any(&[ShippingFee, LineShippingFee]) || has_rule(LineKind::Shipping)),
        (Capabilities::CUSTOMERS, has_any(&[CustomerId, Customer, Email, Field::Name, Field::Phone])),
    ];
    capabilities.into_iter().filter(|&(_, is_present)| is_present).map(|(capability, _)| capability).collect()
}
