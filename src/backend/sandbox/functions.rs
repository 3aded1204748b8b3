//! The maths and statistics functions that the bundled SQLite is built without.

use rusqlite::functions::{Aggregate, Context, FunctionFlags, WindowAggregate};
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, Error, Result};

use super::memory::MemoryReservation;

type Unary = fn(f64) -> f64;
type Binary = fn(f64, f64) -> f64;

const UNARY: [(&str, Unary); 17] = [
    ("sqrt", f64::sqrt),
    ("exp", f64::exp),
    ("ln", |x| compute_logarithm(x, f64::ln)),
    ("log", |x| compute_logarithm(x, f64::log10)),
    ("log10", |x| compute_logarithm(x, f64::log10)),
    ("log2", |x| compute_logarithm(x, f64::log2)),
    ("sin", f64::sin),
    ("cos", f64::cos),
    ("tan", f64::tan),
    ("asin", f64::asin),
    ("acos", f64::acos),
    ("atan", f64::atan),
    ("sinh", f64::sinh),
    ("cosh", f64::cosh),
    ("tanh", f64::tanh),
    ("degrees", f64::to_degrees),
    ("radians", f64::to_radians),
];
/// The rounding functions, which return an integer argument unchanged.
const ROUNDING: [(&str, Unary); 4] =
    [("ceil", f64::ceil), ("ceiling", f64::ceil), ("floor", f64::floor), ("trunc", f64::trunc)];
const BINARY: [(&str, Binary); 5] = [
    ("pow", f64::powf),
    ("power", f64::powf),
    ("mod", |x, y| x % y),
    ("atan2", f64::atan2),
    ("log", |base, x| if base > 1.0 { compute_logarithm(x, f64::ln) / base.ln() } else { f64::NAN }),
];

/// An aggregate's name, the maximum of its second argument if it has one, and its function of sorted values and a
/// fraction.
#[derive(Clone, Copy)]
struct Statistic(&'static str, Option<f64>, fn(&[f64], f64) -> f64);

const STATISTICS: [Statistic; 10] = [
    Statistic("median", None, |sorted, _| interpolate_percentile(sorted, 0.5)),
    Statistic("percentile", Some(100.0), interpolate_percentile),
    Statistic("percentile_cont", Some(1.0), interpolate_percentile),
    Statistic("percentile_disc", Some(1.0), |sorted, fraction| sorted[(fraction * (sorted.len() - 1) as f64) as usize]),
    Statistic("variance", None, |numbers, _| compute_variance(numbers, 1)),
    Statistic("var_samp", None, |numbers, _| compute_variance(numbers, 1)),
    Statistic("var_pop", None, |numbers, _| compute_variance(numbers, 0)),
    Statistic("stddev", None, |numbers, _| compute_variance(numbers, 1).sqrt()),
    Statistic("stddev_samp", None, |numbers, _| compute_variance(numbers, 1).sqrt()),
    Statistic("stddev_pop", None, |numbers, _| compute_variance(numbers, 0).sqrt()),
];

/// Returns the names of the functions that `register_functions` adds.
pub fn list_names() -> impl Iterator<Item = &'static str> {
    let unary = UNARY.iter().chain(&ROUNDING).map(|(name, _)| *name);
    unary.chain(BINARY.map(|(name, _)| name)).chain(STATISTICS.map(|statistic| statistic.0)).chain(["pi"])
}

/// Registers the functions. A domain error gives NaN, which SQLite converts to NULL as for its own functions.
pub fn register_functions(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function("pi", 0, flags, |_| Ok(std::f64::consts::PI))?;
    for (name, function) in UNARY {
        connection
            .create_scalar_function(name, 1, flags, move |context| Ok(get_number_argument(context, 0).map(function)))?;
    }
    for (name, function) in ROUNDING {
        connection.create_scalar_function(name, 1, flags, move |context| match context.get_raw(0) {
            ValueRef::Integer(integer) => Ok(Value::Integer(integer)),
            _ => Ok(get_number_argument(context, 0).map(function).into()),
        })?;
    }
    for (name, function) in BINARY {
        connection.create_scalar_function(name, 2, flags, move |context| {
            Ok(get_number_argument(context, 0).zip(get_number_argument(context, 1)).map(|(x, y)| function(x, y)))
        })?;
    }
    for statistic in STATISTICS {
        connection.create_window_function(statistic.0, 1 + i32::from(statistic.1.is_some()), flags, statistic)?;
    }
    Ok(())
}

fn get_number_argument(context: &Context, argument: usize) -> Option<f64> {
    match context.get_raw(argument) {
        ValueRef::Integer(integer) => Some(integer as f64),
        ValueRef::Real(number) => Some(number),
        other => other.as_str().ok()?.trim().parse().ok().filter(|number: &f64| number.is_finite()),
    }
}

fn compute_logarithm(x: f64, function: Unary) -> f64 {
    if x > 0.0 { function(x) } else { f64::NAN }
}

fn interpolate_percentile(sorted: &[f64], fraction: f64) -> f64 {
    let position = fraction * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}

fn compute_variance(numbers: &[f64], correction: usize) -> f64 {
    let mean = numbers.iter().sum::<f64>() / numbers.len() as f64;
    numbers.iter().map(|number| (number - mean).powi(2)).sum::<f64>() / (numbers.len() - correction) as f64
}

#[derive(Default)]
struct Sample {
    numbers: Vec<f64>,
    fraction: f64,

    reservation: MemoryReservation,
}

impl Statistic {
    fn build_error(&self, problem: &str) -> Error {
        Error::UserFunctionError(format!("{}() {problem}", self.0).into())
    }
}

impl Aggregate<Sample, Option<f64>> for Statistic {
    fn init(&self, context: &mut Context) -> Result<Sample> {
        let Some(scale) = self.1 else { return Ok(Sample::default()) };
        let fraction = get_number_argument(context, 1)
            .map(|value| value / scale)
            .filter(|fraction| (0.0..=1.0).contains(fraction));
        Ok(Sample {
            fraction: fraction
                .ok_or_else(|| self.build_error(&format!("needs a second argument from 0 to {scale}")))?,
            ..Sample::default()
        })
    }

    fn step(&self, context: &mut Context, sample: &mut Sample) -> Result<()> {
        if context.get_raw(0) != ValueRef::Null {
            sample.numbers.push(get_number_argument(context, 0).ok_or_else(|| self.build_error("takes numbers only"))?);
            sample.reservation.cover_buffer(&sample.numbers)?;
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, mut sample: Option<Sample>) -> Result<Option<f64>> {
        self.value(sample.as_mut())
    }
}

impl WindowAggregate<Sample, Option<f64>> for Statistic {
    fn value(&self, sample: Option<&mut Sample>) -> Result<Option<f64>> {
        Ok(sample.filter(|sample| !sample.numbers.is_empty()).map(|sample| {
            // The stable sort is fast on nearly sorted input, such as a moving window.
            sample.numbers.sort_by(f64::total_cmp);
            self.2(&sample.numbers, sample.fraction)
        }))
    }

    fn inverse(&self, context: &mut Context, sample: &mut Sample) -> Result<()> {
        if let Some(position) = get_number_argument(context, 0)
            .and_then(|removed| sample.numbers.iter().position(|&number| number == removed))
        {
            sample.numbers.remove(position);
        }
        Ok(())
    }
}
