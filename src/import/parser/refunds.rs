//! Refunds that an export lists as rows of their own. The order that they refund may be in another file, so each is
//! stored as a returned order, which adds to `refunds` and to no count or revenue.

use foldhash::HashMap;

use crate::import::layout::Status;
use crate::import::record::OrderRecord;
use crate::types::calendar::Day;
use crate::types::dictionary::Dictionary;
use crate::types::money::Fixed;

/// While rows are grouped, it separates a refund's order number from the text of its time.
pub const REFUND_MARKER: &str = "\0refund\0";

/// Returns `numbers` with each refund's as `NUMBER-refund-DAY`, which no respelling of its time changes. `days` has the
/// day of each order.
pub fn number_refunds(numbers: &Dictionary, days: impl Iterator<Item = Option<Day>>) -> Dictionary {
    let (mut renumbered, mut counts) = (Dictionary::default(), HashMap::<_, u32>::default());
    for (code, day) in (1..).zip(days) {
        let number = numbers.get_text(code).unwrap_or_default();
        let mut number = match number.split_once(REFUND_MARKER) {
            Some((order, _)) => {
                format!("{order}-refund-{}", day.map(|day| day.to_string()).unwrap_or_default().replace('-', ""))
            }
            None => number.into_owned(),
        };
        while renumbered.find_code(number.as_bytes()).is_some() {
            let count = *counts.entry(number.clone()).and_modify(|count| *count += 1).or_insert(2);
            number = format!("{number}-{count}");
        }
        renumbered.intern(Some(number.as_bytes()));
    }
    renumbered
}

/// Moves the money of a `record` of refunded items to `refunded`. Its lines keep their products and quantities.
pub fn convert_to_refund(record: &mut OrderRecord) {
    record.refunded = Some((record.sum_amounts() + record.shipping_fee.unwrap_or_default()).abs());
    record.status = <&str>::from(Status::Returned).to_owned();
    let [.., refunded_at] = &mut record.event_times;
    refunded_at.get_or_insert_with(|| record.ordered_at.clone());
    (record.shipping_fee, record.total) = (record.shipping_fee.and(Some(Fixed::ZERO)), None);
    for line in &mut record.lines {
        line.amount = Fixed::ZERO;
        [line.discount, line.tax] = [line.discount, line.tax].map(|amount| amount.and(Some(Fixed::ZERO)));
    }
}
