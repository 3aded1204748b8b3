//! The service that deletes an order or cancels a test order.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::consent::{ConfirmationChannel, Confirmed, Consent};
use super::image::Image;
use super::intent::Intent;
use super::undo::{Edit, Record, Undo};
use super::writer::{Purpose, Writer, unsafe_change};
use crate::backend::{Backend, QueryContext, RunMode};
use crate::config::Location;
use crate::config::Settings;
use crate::config::ShopConfig;
use crate::error::{ErrorCode, Result, ToolError};
use crate::query::order::OrderDetail;
use crate::types::text::{quote_order_id, quote_text};

/// Applies and restores changes. It exists only if the database is writable.
pub struct MutationService {
    pub(super) database: PathBuf,
    shop: ShopConfig,
    consent: Consent,
    pub(super) undo: Undo,
}

/// The per-call dependencies of a change.
pub struct MutationContext<'a> {
    pub backend: &'a dyn Backend,
    pub query_context: &'a QueryContext,
    pub confirmation: &'a ConfirmationChannel,
    /// Writes the audit line that must precede a change to the order with the given id.
    pub record_intent: &'a dyn Fn(&str) -> Result<Intent>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DeleteArgs {
    order_id: String,
    /// Leave out for a preview; true only once the user has agreed to it
    #[serde(default)]
    #[schemars(with = "Option<bool>")]
    confirm: Value,
}

#[derive(Deserialize, JsonSchema)]
pub struct CancelArgs {
    order_id: String,
}

#[derive(Serialize)]
pub struct Changed {
    order_id: String,
    changed: bool,
    message: String,
}

impl MutationService {
    /// Creates the service, or returns the reason that writes are disabled.
    pub fn from_settings(settings: &Settings, run_mode: RunMode) -> Result<Self, &'static str> {
        if settings.read_only {
            return Err("MCP_READ_ONLY or --read-only is set");
        }
        if matches!(settings.database, Location::Directory { .. }) {
            return Err("a directory of exports is only ever read");
        }
        if !settings.config.tables.is_empty() {
            return Err("a schema mapped with [tables] is never written to");
        }
        Ok(Self {
            database: settings
                .database
                .as_file_path()
                .ok_or("MySQL, PostgreSQL and BigQuery are only ever read")?
                .to_owned(),
            shop: settings.config.shop.clone(),
            consent: Consent::new(&settings.home, settings.config.changes, run_mode),
            undo: Undo::in_home(&settings.home),
        })
    }

    /// Deletes an order after confirmation. Without `confirm`, fails with a preview.
    pub fn delete_order(&self, context: &MutationContext, args: DeleteArgs) -> Result<Changed> {
        let (order, image, read_connection) = self.read_order(context, &args.order_id)?;
        read_connection.check_nothing_refers_to(&order.id)?;
        drop(read_connection);
        let currency = self.shop.currency;
        let preview = format!(
            "order {} of {} (status {}, amount {} {}, lines: {})",
            quote_order_id(&order.id),
            order.ordered_at,
            order.status.as_deref().map_or("none".to_owned(), quote_text),
            currency.format_amount(order.amount),
            currency.code(),
            order.lines.len()
        );
        let subject = image.fingerprint(&self.database);
        if args.confirm != true {
            return Err(self.consent.preview(subject, &preview));
        }
        let confirmed = self.consent.obtain(subject, &preview, context.confirmation)?;
        context.query_context.check_not_cancelled()?;
        self.delete_confirmed(confirmed, &order.id, &(context.record_intent)(&order.id)?)?;
        Ok(Changed::from_undoable_change(order.id, format!("Deleted {preview}.")))
    }

    fn delete_confirmed(&self, confirmed: Confirmed, id: &str, intent: &Intent) -> Result<()> {
        self.apply_change(id, Edit::Deleted, intent, |writer, image| {
            confirmed.covers(&image.fingerprint(&self.database))?;
            writer.check_nothing_refers_to(id)?;
            writer.delete(id, image)
        })
    }

    /// Sets a test order's status to the first of `shop.cancelled_statuses`.
    pub fn cancel_test_order(&self, context: &MutationContext, args: CancelArgs) -> Result<Changed> {
        let (order, expected_image, _) = self.read_order(context, &args.order_id)?;
        let id = order.id;
        if !order.is_test {
            return Err(unsafe_change(&format!("Order {} is not a test order", quote_order_id(&id))));
        }
        let cancelled = &self.shop.cancelled_statuses;
        if order.status.is_some_and(|status| cancelled.contains(&status)) {
            return Ok(Changed { order_id: id, changed: false, message: "It was already cancelled.".to_owned() });
        }
        let Some(status) = cancelled.iter().next().filter(|_| expected_image.has_status()) else {
            let problem = "This shop has no cancelled status: it needs orders.status and shop.cancelled_statuses.";
            return Err(ToolError::new(ErrorCode::NotAvailable, problem));
        };
        self.apply_change(&id, Edit::Cancelled(status.to_owned()), &(context.record_intent)(&id)?, |writer, image| {
            if *image != expected_image {
                return Err(unsafe_change("The order was changed by someone else just now"));
            }
            writer.set_status(&id, status)
        })?;
        Ok(Changed::from_undoable_change(id, format!("Its status is now {}.", quote_text(status))))
    }

    /// Reads the row image before the order's details, so that a concurrent change invalidates the image.
    fn read_order(&self, context: &MutationContext, input_id: &str) -> Result<(OrderDetail, Image, Writer)> {
        let id = context.backend.fetch_order(input_id, context.query_context)?.id;
        let read_connection = Writer::open(&self.database, Purpose::Look)?;
        let image = read_connection.image(&id)?;
        let order = context.backend.fetch_order(&id, context.query_context)?;
        if image.row_counts() != [1, order.lines.len()] {
            return Err(unsafe_change("The order's rows cannot be told apart from others, or changed just now"));
        }
        Ok((order, image, read_connection))
    }

    fn apply_change(
        &self,
        id: &str,
        edit: Edit,
        intent: &Intent,
        apply_edit: impl FnOnce(&Writer, &Image) -> Result<()>,
    ) -> Result<()> {
        let purpose = if edit == Edit::Deleted { Purpose::Delete(intent) } else { Purpose::Cancel(intent) };
        let writer = Writer::open(&self.database, purpose)?;
        let witnesses = writer.witnesses(id)?;
        writer.begin()?;
        let image = writer.image(id)?;
        apply_edit(&writer, &image)?;
        let saved = self.undo.save(&Record::new(&self.database, id, edit, intent.recorded_at(), witnesses, image)?)?;
        // After any other failure the commit may have reached the disk, so the record stays.
        writer
            .commit()
            .inspect_err(|tool_error| drop((tool_error.code == ErrorCode::DatabaseBusy).then(|| saved.erase())))
    }
}

impl Changed {
    fn from_undoable_change(order_id: String, summary: String) -> Self {
        Self {
            order_id,
            changed: true,
            message: format!("{summary} The operator can undo it with `ec-orders-mcp restore`."),
        }
    }
}
