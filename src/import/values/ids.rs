//! Ids as spreadsheets respell them.

use std::borrow::Cow;

/// Returns `17850` for `17850.0`, which is how some programs write that id.
#[inline]
pub fn strip_zero_decimals(text: &str) -> &str {
    let whole = text.strip_suffix('0').and_then(|text| text.trim_end_matches('0').strip_suffix(['.', ',']));
    whole
        .filter(|whole| text.len() - whole.len() <= 3 && whole.bytes().all(|byte| byte.is_ascii_digit()))
        .unwrap_or(text)
}

/// Returns the id in `text`. The error completes a sentence about its column.
#[inline]
pub fn parse_id(text: &str) -> Result<Cow<'_, str>, &'static str> {
    if let Some(digits) = expand_exact_exponent(text) {
        return Ok(digits.into());
    }
    let is_rounded = text.as_bytes().get(1).is_some_and(|second| b".,Ee".contains(second))
        && (text.contains(['.', ',', '+']) || text.ends_with("E15"))
        && text.contains(['E', 'e'])
        && text.replace(',', ".").parse::<f64>().is_ok();
    if is_rounded {
        return Err(
            "was turned into a number like 1.23E+15 by a spreadsheet, and its digits are lost; export it again and import \
                    that file without saving it from a spreadsheet",
        );
    }
    Ok(strip_zero_decimals(check_legible(text)?).into())
}

/// Returns `7001` for `7.001E+03`, and `None` unless `text` is such a number with every digit written.
#[inline]
pub fn expand_exact_exponent(text: &str) -> Option<String> {
    if !matches!(text.as_bytes(), [b'1'..=b'9', b'.' | b',', ..]) {
        return None;
    }
    let (fraction, exponent) = text[2..].split_once("E+")?;
    let (digits, rest) = fraction.split_at_checked(exponent.parse().ok()?)?;
    let is_exact = digits.bytes().all(|byte| byte.is_ascii_digit()) && rest.bytes().all(|byte| byte == b'0');
    is_exact.then(|| format!("{}{digits}", &text[..1]))
}

/// Returns `number` without the leading zeros that a spreadsheet drops and the separators that it adds.
pub fn normalize_order_number(number: &str) -> Cow<'_, str> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    if number.chars().all(|c| matches!(c, '0'..='9' | '０'..='９') || is_separator(c)) {
        crate::types::text::normalize_nfkc(number).trim_start_matches('0').replace(is_separator, "").into()
    } else {
        number.into()
    }
}

/// Fails if decoding replaced a character of `text`.
#[inline]
pub fn check_legible(text: &str) -> Result<&str, &'static str> {
    if text.contains('\u{fffd}') {
        Err("has characters that were damaged, or are in a second encoding; export it again")
    } else {
        Ok(text)
    }
}
