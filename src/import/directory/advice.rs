//! Rewrites a message of `import` for a served directory, which takes none of that command's options.

use itertools::Itertools;

/// Each text that marks advice for the command only, with the step that has the same effect in a directory.
const REPLACEMENTS: [(&str, &str); 10] = [
    ("--currency", "Set currency under [shop] in the config file; orders in another are then set aside"),
    ("--timezone", "Set timezone under [shop] in the config file, such as timezone = \"Europe/London\""),
    ("in the same run", "If another file has that column, put it in the same subdirectory"),
    (
        "--column",
        "In the file, give each column a header that says what it holds, such as Order ID, Order Date, Product Name, Quantity, \
         Unit Price, Line Total, Discount Amount, Discount Rate or Tax Amount, and delete any that should not count. If it holds \
         no orders, move it out of the directory",
    ),
    ("--channel", "Put each store's files in a subdirectory of its own"),
    ("--date-order", "Export a longer period, or save the dates with the year first, such as 2025-06-01"),
    ("--decimal", "Save the numbers without thousands separators, or save the file as .xlsx"),
    ("--encoding", "If its text is garbled, save it as UTF-8"),
    ("--sheet", "Hide any sheet that should not be read"),
    ("a command of its own", "If one export replaces the other, remove the older file"),
];

/// Returns `message` with each clause that names an option replaced by a step that works in a directory.
pub fn adapt_advice(message: &str) -> String {
    let steps = REPLACEMENTS.iter().filter(|(marker, _)| message.contains(marker)).map(|(_, step)| step).join(". ");
    if steps.is_empty() {
        return message.to_owned();
    }
    format!("{}. {steps}", message.lines().map(remove_option_clauses).join("\n"))
}

fn remove_option_clauses(line: &str) -> String {
    let has_marker = |text: &str| REPLACEMENTS.iter().any(|(marker, _)| text.contains(marker));
    // In "add the header, or use --sheet", the first alternative still applies.
    let shorten_clause = |clause| match has_marker(clause) {
        true => str::split_once(clause, ", or ").map(|(first, _)| first).filter(|first| !has_marker(first)),
        false => Some(clause),
    };
    let sentences = line.split(". ").map(|sentence| sentence.split("; ").filter_map(shorten_clause).join("; "));
    sentences.filter(|sentence| !sentence.is_empty()).join(". ")
}
