//! The MCP Apps view of a report: one self-contained HTML page.

use rmcp::model::{ClientCapabilities, Resource, ResourceContents};

use crate::pipeline::EnabledTools;

pub const URI: &str = "ui://ec-orders/chart";
const MIME_TYPE: &str = "text/html;profile=mcp-app";
const EXTENSION: &str = "io.modelcontextprotocol/ui";

const PAGE: &str = include_str!("../../data/chart/page.html");
/// The scripts share one scope, so each follows those whose constants it reads on load.
const SCRIPT: &str = concat!(
    include_str!("../../data/chart/words.js"),
    include_str!("../../data/chart/format.js"),
    include_str!("../../data/chart/note_patterns.js"),
    include_str!("../../data/chart/notes.js"),
    include_str!("../../data/chart/elements.js"),
    include_str!("../../data/chart/charts.js"),
    include_str!("../../data/chart/plots.js"),
    include_str!("../../data/chart/summary.js"),
    include_str!("../../data/chart/customers.js"),
    include_str!("../../data/chart/products.js"),
    include_str!("../../data/chart/period.js"),
    include_str!("../../data/chart/view.js")
);

/// Returns whether any enabled tool has a chart.
pub fn is_enabled(enabled: &EnabledTools) -> bool {
    enabled.tools.iter().any(|tool| tool.has_chart)
}

/// Builds the list entry if `client` supports MCP Apps. Other hosts would show the page as a document to attach.
pub fn build_resource(client: Option<ClientCapabilities>) -> Option<Resource> {
    client?.extensions?.contains_key(EXTENSION).then(|| Resource::new(URI, "chart").with_mime_type(MIME_TYPE))
}

/// Returns the page with its script inlined.
pub fn render_page() -> ResourceContents {
    ResourceContents::text(PAGE.replace("/* SCRIPT */", SCRIPT), URI).with_mime_type(MIME_TYPE)
}
