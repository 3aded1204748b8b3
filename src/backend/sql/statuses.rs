//! The SQL that classifies an order by its status.

use itertools::Itertools;

use super::ast::{JoinKind, Select, SqlExpr};
use super::schema::Schema;
use super::values::fold_text;
use crate::model::column::orders;
use crate::query::labels::LabelDictionary;
use crate::types::statuses::StatusClass;
use crate::types::table::Table;
use crate::types::text::fold_label;

/// Listing the spellings that do not match only saves time, and each is a parameter.
const MAX_EXCLUDED_SPELLINGS: usize = 64;

/// Builds predicates on `orders.status` from the spellings that are known to occur.
#[derive(Clone, Copy)]
pub struct StatusClassifier<'a> {
    pub schema: &'a Schema,
    pub spellings: &'a LabelDictionary,
}

impl StatusClassifier<'_> {
    /// Returns the predicate that `is_included` holds for the class of an order's status.
    pub fn build_predicate(self, is_included: &dyn Fn(StatusClass) -> bool) -> SqlExpr {
        let schema = self.schema;
        if !schema.columns.has(orders::STATUS) {
            return SqlExpr::Boolean(is_included(StatusClass::REVENUE));
        }
        if is_included(StatusClass::empty()) {
            return self.build_predicate(&|class| !is_included(class)).test_not_true();
        }
        let names = schema.shop.list_statuses(is_included).into_iter().map(fold_label).collect_vec();
        if names.is_empty() {
            return SqlExpr::FALSE;
        }
        let spellings = (1..self.spellings.count_codes()).filter_map(|code| self.spellings.get_spelling(code));
        let (included, mut excluded): (Vec<_>, Vec<_>) =
            spellings.partition(|spelling| is_included(schema.shop.classify_status(spelling)));
        excluded.truncate(MAX_EXCLUDED_SPELLINGS);
        // The known spellings are fast to test. Folding is slow, and catches one that has appeared since.
        let is_new_match = (!schema.build_id_predicate(orders::STATUS, &excluded))
            .and(schema.build_list_predicate(fold_text(schema.build_text(orders::STATUS)), &names));
        schema.build_id_predicate(orders::STATUS, &included).or(is_new_match)
    }

    /// Returns the predicate that an order's status is open.
    pub fn build_open_predicate(self) -> SqlExpr {
        self.build_predicate(&|class| class.contains(StatusClass::OPEN))
    }

    /// Joins the unpriced orders to `select`, which reads `table`, and returns the predicate that a row belongs to one.
    pub fn join_unpriced_orders(self, select: &mut Select, table: Table) -> SqlExpr {
        const ALIAS: &str = "unpriced";
        let (schema, is_open) = (self.schema, self.build_open_predicate());
        if is_open == SqlExpr::FALSE {
            return SqlExpr::FALSE;
        }
        let [order_key, line_key] = schema.build_order_keys();
        let mut unpriced = schema.select_from(Table::Orders);
        schema.join_table(&mut unpriced, JoinKind::Inner, orders::ORDER_ID, Table::OrderItems);
        unpriced.add_condition(is_open);
        unpriced.having = schema.build_unpriced_line_predicate().to_indicator().pass_to("MIN").infix("=", 1);
        let id = unpriced.add_group(order_key.clone()).to_expr(ALIAS);
        let key = if table == Table::Orders { order_key } else { line_key };
        select.add_join(JoinKind::Left, unpriced.into_subquery(ALIAS), id.clone().infix("=", key));
        !id.test_null()
    }
}
