//! Infers from a column's values the precision in which they were stored.

use serde::{Deserialize, Serialize};

/// A column is sampled once in each of this many equal ranges of its rows.
const SAMPLE_COUNT: usize = 16;
/// Rows searched in each range for a value that is not a small integer.
const MAX_SEARCHED_ROWS: usize = 16;
/// Every integer up to this is an `f32`, so such a value shows no rounding.
const MAX_EXACT_INTEGER: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
/// The digit count of a value that needs more than nine.
const MANY_DIGITS: i32 = 10;

/// The significant decimal digits of a value whose leading one stands for `10^exponent`.
fn count_digits(value: f64, exponent: i32) -> i32 {
    let power = 10_f64.powi((8 - exponent).abs());
    let mantissa = if exponent > 8 { value / power } else { value * power }.round();
    let restored = if exponent > 8 { mantissa * power } else { mantissa / power };
    // Powers of ten are exact up to 1e22.
    let tolerance = if (8 - exponent).abs() <= 22 { 0.0 } else { 8.0 * f64::EPSILON * value.abs() };
    let trailing_zero_count = (1..9).take_while(|&count| mantissa as i64 % 10_i64.pow(count) == 0).count() as i32;
    if (restored - value).abs() <= tolerance { 9 - trailing_zero_count } else { MANY_DIGITS }
}

#[inline(always)]
fn shows_rounding(value: f64) -> bool {
    let magnitude = value.abs();
    if magnitude <= MAX_EXACT_INTEGER { f64::from(value as i32) != value } else { magnitude < f64::INFINITY }
}

/// How a column's values were stored, as far as they show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// Integers.
    Exact,
    /// Decimals of at most six digits, which single precision may have held without showing it.
    ShortDecimal,
    /// `f32` numbers, or decimals of seven to nine digits.
    Single,
    /// Anything else.
    Double,
}

/// Evidence of the rounding in a column, for the rank rule. The default is a column of integers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rounding {
    has_fraction: bool,
    /// Whether some value is no `f32` number, even as printed with its own count of digits.
    exceeds_f32: bool,
    /// Whether some value is not exactly an `f32` number.
    has_inexact_f32: bool,
    digit_count: i32,
    /// The least and the greatest sampled value.
    range: Option<[f64; 2]>,
    /// The sum of the decimal logarithms of the sampled magnitudes, and their count.
    log_magnitudes: (f64, u64),
    /// The standard deviation that the column was divided by after centring, if it was.
    standardized_by: Option<f64>,
    /// How many numeric columns were multiplied to make it, or 0 if that is none or unknown.
    pub degree: u32,
}

impl Rounding {
    /// The degree of a power or another function of columns, which equals that of no product.
    pub const NONLINEAR: u32 = u32::MAX;

    /// Samples a column of `len` values in constant time, or with `is_thorough` searches one that is mostly integers.
    pub fn measure(len: usize, is_thorough: bool, get_value: impl Fn(usize) -> f64) -> Self {
        let find_sample = |k: usize| {
            let indices = (k * len / SAMPLE_COUNT..(k + 1) * len / SAMPLE_COUNT).take(MAX_SEARCHED_ROWS);
            indices.map(&get_value).find(|&value| shows_rounding(value))
        };
        let sampled = Self::from_values((0..SAMPLE_COUNT).filter_map(find_sample));
        let is_sufficient =
            sampled.log_magnitudes.1 >= SAMPLE_COUNT as u64 / 2 || sampled.get_storage() == Storage::Double;
        if is_sufficient || !is_thorough {
            return sampled;
        }
        Self::from_values((0..len).map(&get_value).filter(|&value| shows_rounding(value)).take(2 * SAMPLE_COUNT))
    }

    fn from_values(values: impl Iterator<Item = f64>) -> Self {
        let mut rounding = Self::default();
        for value in values {
            let log_magnitude = value.abs().log10();
            let exponent = log_magnitude.floor() as i32;
            let digit_count = count_digits(value, exponent);
            rounding.merge(&Self {
                has_fraction: value.fract() != 0.0,
                exceeds_f32: (f64::from(value as f32) - value).abs() > 0.501 * 10_f64.powi(exponent + 1 - digit_count),
                has_inexact_f32: f64::from(value as f32) != value,
                digit_count,
                range: Some([value; 2]),
                log_magnitudes: (log_magnitude, 1),
                ..Self::default()
            });
            if rounding.get_storage() == Storage::Double {
                break;
            }
        }
        rounding
    }

    /// Adds the evidence from other rows of the same column.
    pub fn merge(&mut self, other: &Self) {
        self.has_fraction |= other.has_fraction;
        self.exceeds_f32 |= other.exceeds_f32;
        self.has_inexact_f32 |= other.has_inexact_f32;
        self.log_magnitudes.0 += other.log_magnitudes.0;
        self.log_magnitudes.1 += other.log_magnitudes.1;
        self.digit_count = self.digit_count.max(other.digit_count);
        self.range = self.range.into_iter().chain(other.range).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
    }

    /// The same evidence for a feature made from the column, by centring and dividing by `deviation` if that is given.
    pub fn derive(self, deviation: Option<f64>) -> Self {
        Self { log_magnitudes: (0.0, 0), standardized_by: deviation, ..self }
    }

    /// The largest root mean square that the rounding error is proportional to. A greater one is due to outliers,
    /// whose own rounding the regression absorbs.
    pub fn get_max_magnitude(&self) -> f64 {
        let (sum, count) = self.log_magnitudes;
        if count == 0 { f64::INFINITY } else { 10_f64.powf(3.0 + sum / count as f64) }
    }

    /// The precision that the evidence points to.
    pub fn get_storage(&self) -> Storage {
        match self.digit_count {
            // Integers show rounding only as `f32` numbers that are too large to be exact and are not round.
            _ if !self.has_fraction && (self.has_inexact_f32 || self.digit_count <= 6) => Storage::Exact,
            ..=6 => Storage::ShortDecimal,
            MANY_DIGITS if self.exceeds_f32 => Storage::Double,
            _ => Storage::Single,
        }
    }

    /// The error that single precision may have left, relative to the column's norm. Zero for other storage.
    ///
    /// It stays under 1e-4 of the values' range, so that variation about a large offset is not taken for rounding.
    pub fn get_relative_error(&self) -> f64 {
        let (Some([least, greatest]), Storage::ShortDecimal | Storage::Single) = (self.range, self.get_storage())
        else {
            return 0.0;
        };
        let magnitude = greatest.max(-least);
        let mut error = f64::from(f32::EPSILON) * magnitude;
        if self.exceeds_f32 {
            // Decimals that no `f32` gave, such as large amounts with cents, were rounded at their last digit at most.
            error = error.min(0.5 * 10_f64.powi(magnitude.log10().floor() as i32 + 1 - self.digit_count));
        }
        error.min(1e-4 * (greatest - least)) / self.standardized_by.unwrap_or(magnitude)
    }
}
