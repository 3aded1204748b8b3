//! Replaces SQLite's date functions, so that `'now'` and `'localtime'` mean the shop's time and not UTC or the host's.
//!
//! What `apply_modifier` and `format_time` support is evaluated here, for speed. SQLite's own function does the rest.

use std::sync::Arc;

use jiff::{Timestamp, ZonedDateTime};
use parking_lot::Mutex;
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Result, params_from_iter};

use crate::types::calendar::{Day, LocalDateTime, SECONDS_PER_DAY};

/// The time of the current query.
pub type SharedClock = Arc<Mutex<ZonedDateTime>>;

/// Each function, the built-in one that it stands for, and the format of its result if that is fixed text.
pub const DATE_FUNCTIONS: [(&str, &str, Option<&str>); 10] = [
    ("date", "date", Some("%Y-%m-%d")),
    ("time", "time", Some("%H:%M:%S")),
    ("datetime", "datetime", Some("%Y-%m-%d %H:%M:%S")),
    ("current_date", "date", None),
    ("current_time", "time", None),
    ("current_timestamp", "datetime", None),
    ("julianday", "julianday", None),
    ("unixepoch", "unixepoch", None),
    ("strftime", "strftime", None),
    ("timediff", "timediff", None),
];
const UNIX_EPOCH_JULIAN_SECONDS: i64 = 210_866_760_000;
const MAX_ZONE_OFFSET_SECONDS: f64 = 14.0 * 3600.0;

pub fn register_date_functions(connection: &Connection, clock: &SharedClock) -> Result<()> {
    let built_ins = Arc::new(Mutex::new(Connection::open_in_memory()?));
    for (name, built_in, format) in DATE_FUNCTIONS {
        let (built_ins, clock) = (built_ins.clone(), clock.clone());
        let call = move |context: &mut Context| match evaluate_stored_time(built_in, format, context) {
            Some(value) => Ok(value),
            None => call_with_shop_time(&built_ins.lock(), &clock.lock(), built_in, context),
        };
        let (flags, argument_count) = (FunctionFlags::SQLITE_DETERMINISTIC, if name == "timediff" { 2 } else { -1 });
        connection.create_scalar_function(name, argument_count, flags | FunctionFlags::SQLITE_UTF8, call)?;
    }
    Ok(())
}

/// Returns `None` unless the time is a valid `YYYY-MM-DD[ HH:MM[:SS]]`, and each modifier and field is supported.
fn evaluate_stored_time(function: &str, format: Option<&str>, context: &Context) -> Option<Value> {
    let mut texts = (0..context.len()).map(|index| match context.get_raw(index) {
        ValueRef::Text(text) => Some(text),
        _ => None,
    });
    let format = if function == "strftime" { Some(texts.next()??) } else { format.map(str::as_bytes) };
    let (text, mut padded) = (texts.next()??, *b"0000-00-00 00:00:00");
    let has_stored_format = text.iter().zip(padded).all(|(&a, b)| a == b || (b == b'0' && a.is_ascii_digit()));
    padded
        .get_mut(..text.len())
        .filter(|_| has_stored_format && matches!(text.len(), 10 | 16 | 19))?
        .copy_from_slice(text);
    let [century, year, month, day, hour, minute, second] =
        [0, 2, 5, 8, 11, 14, 17].map(|start| u32::from((padded[start] - b'0') * 10 + padded[start + 1] - b'0'));
    let day = Day::new(century * 100 + year, month, day).filter(|_| hour < 24 && minute < 60 && second < 60)?;
    let time = LocalDateTime { day, second: hour * 3600 + minute * 60 + second };
    let time = texts.try_fold(time, |time, modifier| apply_modifier(time, str::from_utf8(modifier?).ok()?))?;
    let seconds = i64::from(time.day - Day::EPOCH) * SECONDS_PER_DAY + i64::from(time.second);
    match (format, function) {
        (Some(format), _) => format_time(time, format).map(Value::Text),
        (None, "julianday") => Some((((seconds + UNIX_EPOCH_JULIAN_SECONDS) * 1000) as f64 / 86_400_000.0).into()),
        (None, _) => (function == "unixepoch").then_some(seconds.into()),
    }
}

fn apply_modifier(time: LocalDateTime, modifier: &str) -> Option<LocalDateTime> {
    let (day, parse) = (time.day, |number: &str| number.parse::<i16>().ok().map(i32::from));
    let time = match modifier.rsplit_once(' ')? {
        ("start of", "day") => day.into(),
        ("start of", "month") => Day::from(day.to_date().first_of_month()).into(),
        ("weekday", index @ ("0" | "1")) => {
            LocalDateTime { day: day + (parse(index)? + 13 - day.get_weekday() as i32) % 7, ..time }
        }
        (count, "day" | "days") => LocalDateTime { day: day + parse(count)?, ..time },
        (count, "hour" | "hours") => time.add_seconds(i64::from(parse(count)?) * 3600),
        _ => return None,
    };
    (Day::EARLIEST..Day::LATEST).contains(&time.day).then_some(time)
}

fn format_time(time: LocalDateTime, format: &[u8]) -> Option<String> {
    let (date, mut result, mut bytes) = (time.day.to_date(), String::with_capacity(19), format.iter());
    while let Some(&byte) = bytes.next() {
        let (number, width) = match (byte == b'%').then(|| bytes.next()) {
            None if matches!(byte, b' '..=b'~') => {
                result.push(byte.into());
                continue;
            }
            Some(Some(b'Y')) => (date.year() as u32, 4),
            Some(Some(b'm')) => (date.month() as u32, 2),
            Some(Some(b'd')) => (date.day() as u32, 2),
            Some(Some(b'H')) => (time.second / 3600, 2),
            Some(Some(b'M')) => (time.second / 60 % 60, 2),
            Some(Some(b'S')) => (time.second % 60, 2),
            Some(Some(b'w')) => ((time.day.get_weekday() + 1) % 7, 1),
            Some(Some(b'W')) => ((date.day_of_year() as u32 + 6 - time.day.get_weekday()) / 7, 2),
            _ => return None,
        };
        let digits = [number / 1000, number / 100 % 10, number / 10 % 10, number % 10];
        result.extend(digits[4 - width..].iter().map(|&digit| char::from(b'0' + digit as u8)));
    }
    Some(result)
}

/// Calls the built-in `function`, with each argument that depends on a clock or a zone replaced by a constant.
fn call_with_shop_time(
    built_ins: &Connection,
    now: &ZonedDateTime,
    function: &str,
    context: &Context,
) -> Result<Value> {
    let call = |function: &str, arguments: &[Value]| {
        let sql = ["SELECT ", function, "(", "?,".repeat(arguments.len()).trim_end_matches(','), ")"].concat();
        built_ins.prepare_cached(&sql)?.query_row(params_from_iter(arguments), |row| row.get::<_, Value>(0))
    };
    let is_word = |value: &Value, word: &str| matches!(value, Value::Text(text) if text.eq_ignore_ascii_case(word));
    let mut arguments = (0..context.len()).map(|index| context.get(index)).collect::<Result<Vec<Value>>>()?;
    let time_index = usize::from(function == "strftime").min(arguments.len());
    if arguments.get(time_index).is_none_or(|time| is_word(time, "subsec") || is_word(time, "subsecond")) {
        arguments.insert(time_index, Value::Text("now".to_owned()));
    }
    let names_zone = |it: &Value| is_word(it, "localtime") || is_word(it, "utc") || is_zone_offset(it.into(), now);
    let starts_in_utc = arguments[time_index + 1..].iter().any(names_zone);
    // As in SQLite, a conversion to the zone that the time is known to be in does nothing.
    let mut is_local = None;
    for index in time_index..arguments.len() {
        if is_word(&arguments[index], "now") && (index == time_index || function == "timediff") {
            let time = if starts_in_utc { now.timestamp().to_string() } else { now.datetime().to_string() };
            (arguments[index], is_local) = (time.into(), Some(false));
        } else if let Some(to_local) = [("localtime", true), ("utc", false)]
            .into_iter()
            .find_map(|(word, to_local)| (index > time_index && is_word(&arguments[index], word)).then_some(to_local))
        {
            let Value::Integer(seconds) = call("unixepoch", &arguments[time_index..index])? else {
                return Ok(Value::Null);
            };
            let get_offset =
                |seconds| Timestamp::from_second(seconds).map_or(0, |it| now.time_zone().to_offset(it).seconds());
            let shift =
                if to_local { get_offset(seconds) } else { -get_offset(seconds - i64::from(get_offset(seconds))) };
            arguments[index] =
                format!("{:+} seconds", if is_local.replace(to_local) == Some(to_local) { 0 } else { shift }).into();
        }
    }
    call(function, &arguments)
}

/// Returns whether a modifier such as `+9 hours` converts from UTC by hand. In Tokyo, `-3 hours` is a duration instead.
fn is_zone_offset(modifier: ValueRef, now: &ZonedDateTime) -> bool {
    let text = modifier.as_str().unwrap_or_default().to_ascii_lowercase();
    let Some((number, unit)) = text.split_once([' ', ':']) else { return false };
    let (number, offset) = (number.parse().unwrap_or(0.0), f64::from(now.offset().seconds()));
    if unit.trim_start().starts_with("hour") || unit.starts_with(|first: char| first.is_ascii_digit()) {
        let seconds: f64 = number * 3600.0;
        // West of UTC, the offset of the other season counts too.
        return (1.0..=MAX_ZONE_OFFSET_SECONDS).contains(&seconds)
            || (offset < 0.0 && (seconds - offset).abs() <= 3600.0);
    }
    unit.trim_start().starts_with("minute") && number * 60.0 == offset
}
