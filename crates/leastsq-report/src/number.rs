//! Numbers for people to read.

/// A number to so many significant digits, or a dash if it is undefined.
pub(crate) fn significant(value: impl Into<Option<f64>>, digits: usize) -> String {
    match value.into() {
        None => "-".to_owned(),
        Some(0.0) => "0".to_owned(),
        Some(value) if (1e-4..1e9).contains(&value.abs()) => {
            format!("{value:.*}", (digits as f64 - 1.0 - value.abs().log10().floor()).max(0.0) as usize)
        }
        Some(value) => format!("{value:.*e}", digits - 1),
    }
}

/// A tail area. One that underflowed is not zero.
pub(crate) fn probability(p: impl Into<Option<f64>>) -> String {
    match p.into() {
        Some(p) if p < 1e-300 => "<1e-300".to_owned(),
        p => significant(p, 3),
    }
}

pub(crate) fn duration(seconds: impl Into<Option<f64>>) -> String {
    match seconds.into() {
        Some(seconds @ ..1e-3) => significant(seconds * 1e6, 3) + " us",
        Some(seconds @ ..1.0) => significant(seconds * 1e3, 3) + " ms",
        Some(seconds) => significant(seconds, 3) + " s",
        None => "-".to_owned(),
    }
}

/// With all its digits, or empty if it is undefined.
pub fn exact(value: impl Into<Option<f64>>) -> String {
    value.into().filter(|value| value.is_finite()).map_or_else(String::new, |value| format!("{value:?}"))
}
