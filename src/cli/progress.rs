//! Progress indicators, which are drawn only on a terminal and cleared when dropped.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// Creates a progress bar that is full at `length`.
pub fn create_progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{wide_bar} {percent}%").expect("the template is a constant");
    ProgressBar::new(length).with_style(style)
}

/// Shows a spinner while `operation` runs.
pub fn with_spinner<T>(operation: impl FnOnce() -> T) -> T {
    let style =
        ProgressStyle::with_template("{spinner} reading the database {elapsed}").expect("the template is a constant");
    let spinner = ProgressBar::new_spinner().with_style(style);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(120));
    }
    operation()
}
