//! What a read tool works with.

use super::export_guard::ExportGuard;
use crate::backend::{Backend, QueryContext};
use crate::config::Config;
use crate::model::SemanticModel;
use crate::types::calendar::LocalDateTime;

/// The resources of one call to a read tool.
#[derive(Clone, Copy)]
pub struct ReportContext<'a> {
    pub backend: &'a dyn Backend,
    pub config: &'a Config,
    pub model: &'a SemanticModel,
    pub query_context: &'a QueryContext,
    /// The time of the call on the shop's clock.
    pub now: LocalDateTime,
    /// Where the main table's rows go, if the call is exported.
    pub row_sink: Option<&'a ExportGuard<'a>>,
}
