//! Allocates an order's discounts and tax to its lines, and compares the result with the totals that the file states.

use itertools::Itertools;

use super::batch::{OrderBatch, PackedLine, Problem};
use super::shipping_tax::TaxedAmounts;
use crate::import::layout::{Columns, Field, LineKind};
use crate::types::money::{Currency, Fixed};

/// How an order's stated total or subtotal compares with its parts.
#[derive(Clone, Copy, PartialEq)]
pub enum TotalCheck {
    Unstated,
    Matches,
    Differs,
}

/// The settings with which the orders of one table are allocated.
pub struct Allocator<'a> {
    pub batch: &'a OrderBatch,
    pub columns: &'a Columns,
    pub currency: Currency,
    /// Whether most of the table's prices include tax. It decides for an order whose total does not show.
    pub usually_includes_tax: Option<bool>,
}

/// One order's money.
pub struct Allocation<'a> {
    allocator: &'a Allocator<'a>,
    order: usize,
    /// Products only, once the allocation is complete.
    pub lines: Vec<PackedLine>,
    pub shipping_fee: Fixed,
    fees: Fixed,
    /// The order's own discount, which has not been taken off the lines.
    discount: Fixed,
    pub total_check: TotalCheck,
    /// Whether the prices include tax, if the total proves it either way.
    pub includes_tax: Option<bool>,
    /// The first check that failed.
    pub problem: Option<Problem>,
}

impl Allocator<'_> {
    pub fn allocate_order(&self, order: usize) -> Allocation<'_> {
        let get_stated = |field| self.batch.get_amount(order, field).unwrap_or_default();
        let discount = match self.columns.has(Field::Discount) {
            true => get_stated(Field::Discount).abs(),
            false => get_stated(Field::GrossDiscount).abs() - get_stated(Field::ReimbursedDiscount).abs(),
        };
        let mut allocation = Allocation {
            allocator: self,
            order,
            lines: Vec::new(),
            shipping_fee: get_stated(Field::ShippingFee) - get_stated(Field::ShippingDiscount).abs(),
            fees: get_stated(Field::Fees),
            discount,
            total_check: TotalCheck::Unstated,
            includes_tax: None,
            problem: None,
        };
        self.batch.list_lines(order).into_iter().for_each(|line| allocation.add_line(line));
        allocation.complete();
        allocation
    }
}

impl Allocation<'_> {
    fn add_line(&mut self, line: PackedLine) {
        match (line.kind, self.lines.last_mut()) {
            (LineKind::Shipping, _) => self.shipping_fee += line.amount,
            (LineKind::Discount, _) => self.discount += line.amount.abs(),
            (LineKind::Fee, _)
                if self.allocator.batch.get_amount(self.order, Field::Fees).is_some_and(|fees| fees != Fixed::ZERO) => {
            }
            (LineKind::Fee, _) => self.fees += line.amount,
            (LineKind::Option, Some(product)) => product.amount += line.amount,
            _ => self.lines.push(line),
        }
    }

    fn complete(&mut self) {
        let Allocator { currency, columns, .. } = *self.allocator;
        // A negative fee is how some shops give a discount.
        if self.fees < Fixed::ZERO {
            self.discount += std::mem::take(&mut self.fees).abs();
        }
        self.check_subtotal();
        // A layout that marks the lines without tax has thereby said that the others have it.
        let marks_untaxed_lines = columns.layout.lines.iter().any(|rule| rule.kind == LineKind::BeforeTax);
        if let Some(tax) = self.get_stated(Field::Tax).filter(|_| marks_untaxed_lines) {
            self.distribute_amount(tax, |line| line.kind == LineKind::BeforeTax, add_tax);
        }
        self.deduct_discount();
        self.distribute_amount(
            self.get_stated(Field::Adjustment).unwrap_or_default(),
            |_| true,
            |line, share| {
                line.amount += share;
                line.discount = line.discount - share.min(Fixed::ZERO);
            },
        );
        if self.lines.iter().all(|line| line.discount == Fixed::ZERO) {
            self.distribute_amount(
                self.get_stated(Field::IncludedDiscount).unwrap_or_default().abs(),
                |_| true,
                |line, share| line.discount = share,
            );
        }
        if !marks_untaxed_lines {
            self.apply_order_tax();
        }
        if let Some(total) = self.get_stated(Field::Total) {
            let is_equal =
                (total - self.sum_goods() - self.shipping_fee - self.fees).abs() <= currency.get_minor_unit();
            self.total_check = if is_equal { TotalCheck::Matches } else { TotalCheck::Differs };
        }
        self.lines.retain(|line| line.kind != LineKind::GiftCard);
        for line in self.lines.iter_mut().filter(|line| line.tax == Fixed::NULL && line.tax_rate != Fixed::NULL) {
            line.tax = currency.scale_amount(line.amount, line.tax_rate, line.tax_rate.abs() + Fixed::from_count(100));
        }
    }

    fn check_subtotal(&mut self) {
        let Some(subtotal) = self.get_stated(Field::Subtotal) else { return };
        let difference = subtotal - self.sum_goods();
        // Shops choose how to round each unit's tax.
        let unit_count: Fixed = self.lines.iter().map(|line| line.quantity.abs()).sum();
        let is_rounding = self.allocator.columns.has(Field::TaxPercent)
            && Some(difference.abs()) <= self.allocator.currency.get_minor_unit().checked_mul(unit_count);
        let pending_tax =
            self.get_stated(Field::Tax).filter(|_| self.lines.iter().any(|line| line.kind == LineKind::BeforeTax));
        if is_rounding {
            self.distribute_amount(difference, |_| true, |line, share| line.amount += share);
        } else if difference != Fixed::ZERO && Some(difference) != pending_tax {
            return self.report_mismatch(Field::Subtotal, self.sum_goods());
        }
        self.total_check = TotalCheck::Matches;
    }

    fn deduct_discount(&mut self) {
        let goods = self.sum_goods();
        let (off_goods, off_shipping) = match self.get_stated(Field::SubtotalAfterDiscount) {
            None if self.discount > goods.max(Fixed::ZERO) + self.shipping_fee + self.fees && goods >= Fixed::ZERO => {
                return self.report_problem(|row| {
                    Problem::new(row, "its order's discount is more than the order's value").into_unusable()
                });
            }
            None => {
                let off_goods = self.discount.min(goods.max(Fixed::ZERO));
                (off_goods, (self.discount - off_goods).min(self.shipping_fee))
            }
            // The stated discount may or may not include the lines' own, and free shipping.
            Some(subtotal) => {
                let line_discounts: Fixed = self.lines.iter().map(|line| line.discount).sum();
                let remainders =
                    [self.discount, self.discount - line_discounts].map(|discount| discount - (goods - subtotal));
                match [Fixed::ZERO, self.shipping_fee].into_iter().find(|part| remainders.contains(part)) {
                    Some(off_shipping) => (goods - subtotal, off_shipping),
                    None => return self.report_mismatch(Field::SubtotalAfterDiscount, goods - self.discount),
                }
            }
        };
        self.shipping_fee = self.shipping_fee - off_shipping;
        self.distribute_amount(
            off_goods,
            |_| true,
            |line, share| (line.amount, line.discount) = (line.amount - share, line.discount + share),
        );
    }

    /// Adds the order's tax to its parts, unless the total shows that they include it, and records each line's share.
    fn apply_order_tax(&mut self) {
        let Some(tax) = self.get_stated(Field::Tax) else { return };
        let Allocator { currency, columns, usually_includes_tax, .. } = *self.allocator;
        let stated_taxes = [Field::ShippingTax, Field::FeesTax].map(|field| self.get_stated(field));
        let line_taxes: Option<Fixed> = self.lines.iter().map(|line| line.tax.to_option()).sum();
        if let Some(line_taxes) = line_taxes.filter(|_| columns.has(Field::LineTax) && !self.lines.is_empty()) {
            let (rest, taxed) = (tax - line_taxes, self.shipping_fee + self.fees);
            let on_shipping = stated_taxes[0]
                .unwrap_or_else(|| currency.scale_amount(rest.max(Fixed::ZERO), self.shipping_fee, taxed));
            self.shipping_fee += on_shipping;
            self.fees += (rest - on_shipping).max(Fixed::ZERO);
            // It is negative only where a negative fee was taxed.
            return self.distribute_amount((rest - on_shipping).min(Fixed::ZERO), |_| true, add_tax);
        }
        let excess =
            self.get_stated(Field::Total).map(|total| total - self.sum_goods() - self.shipping_fee - self.fees);
        self.includes_tax = excess.filter(|_| tax != Fixed::ZERO).and_then(|excess| match excess {
            Fixed::ZERO => Some(true),
            _ => ((excess - tax).abs() <= currency.get_minor_unit()).then_some(false),
        });
        let is_included = self
            .includes_tax
            .or(usually_includes_tax)
            .unwrap_or_else(|| excess.is_some_and(|excess| excess.abs() < (excess - tax).abs()));
        let is_taxable = |line: &PackedLine| line.kind != LineKind::GiftCard;
        let goods = self.lines.iter().filter(|line| is_taxable(line)).map(|line| line.amount).sum();
        let amounts = TaxedAmounts {
            goods,
            shipping: self.shipping_fee,
            fees: self.fees,
            tax,
            is_included,
            line_count: self.lines.len() as u32,
        };
        let [on_shipping, on_fees] = match (stated_taxes, columns.layout.shipping_tax_percent) {
            ([None, _], Some(percent)) => amounts.estimate_other_taxes(currency, percent),
            _ => stated_taxes.map(|tax| tax.unwrap_or_default().max(Fixed::ZERO)),
        };
        let on_goods = (tax - on_shipping - on_fees).max(tax.min(Fixed::ZERO));
        if is_included {
            self.distribute_amount(on_goods, is_taxable, |line, share| line.tax = share);
        } else {
            (self.shipping_fee, self.fees) = (self.shipping_fee + on_shipping, self.fees + on_fees);
            self.distribute_amount(on_goods, is_taxable, add_tax);
        }
    }

    /// Applies to each selected line its share of `amount`, in proportion to its value and so that the shares add up.
    fn distribute_amount(
        &mut self,
        amount: Fixed,
        is_selected: impl Fn(&PackedLine) -> bool,
        apply: impl Fn(&mut PackedLine, Fixed),
    ) {
        if amount == Fixed::ZERO {
            return self.lines.iter_mut().filter(|line| is_selected(line)).for_each(|line| apply(line, amount));
        }
        let weights = self.lines.iter().filter(|line| is_selected(line)).map(|line| line.amount).collect_vec();
        let shares = self.allocator.currency.allocate(amount, &weights);
        self.lines.iter_mut().filter(|line| is_selected(line)).zip(shares).for_each(|(line, share)| apply(line, share));
    }

    pub fn sum_goods(&self) -> Fixed {
        self.lines.iter().map(|line| line.amount).sum()
    }

    fn get_stated(&self, field: Field) -> Option<Fixed> {
        self.allocator.batch.get_amount(self.order, field)
    }

    fn report_mismatch(&mut self, field: Field, computed: Fixed) {
        let column = self.allocator.columns.format_column_name(None, 0, field);
        let [stated, computed] = [self.get_stated(field).unwrap_or_default(), computed].map(Fixed::to_json);
        self.report_problem(|row| Problem::new(row, format!("column {column} says {stated}, but the order's rows come to {computed}; rows may be missing or repeated")));
    }

    fn report_problem(&mut self, build_problem: impl FnOnce(u32) -> Problem) {
        self.problem.get_or_insert_with(|| build_problem(self.allocator.batch.orders[self.order].first_row));
    }
}

fn add_tax(line: &mut PackedLine, tax: Fixed) {
    line.amount += tax;
    line.tax = line.tax.to_option().unwrap_or_default() + tax;
}
