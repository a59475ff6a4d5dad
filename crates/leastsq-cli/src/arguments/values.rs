//! Parsers of numbers with a range.

use clap::builder::TypedValueParser;
use clap::value_parser;

fn number(text: &str, valid: impl Fn(f64) -> bool, expected: &str) -> Result<f64, String> {
    text.trim()
        .parse()
        .ok()
        .filter(|&value: &f64| value.is_finite() && valid(value))
        .ok_or_else(|| format!("it must be {expected}"))
}

pub fn not_negative(text: &str) -> Result<f64, String> {
    number(text, |value| value >= 0.0, "a number that is not negative")
}

pub fn lambda(text: &str) -> Result<f64, String> {
    number(text, |value| value >= 0.0, "a lambda that is not negative")
}

pub fn positive(text: &str) -> Result<f64, String> {
    number(text, |value| value > 0.0, "a number above 0")
}

pub fn ratio(text: &str) -> Result<f64, String> {
    number(text, |value| (0.0..=1.0).contains(&value), "from 0 (ridge) to 1 (lasso)")
}

pub fn level(text: &str) -> Result<f64, String> {
    number(text, |value| value > 0.0 && value < 1.0, "between 0 and 1, such as 0.95")
}

pub fn count(most: u64) -> impl TypedValueParser<Value = usize> {
    value_parser!(u64).range(1..=most).map(|count| count as usize)
}
