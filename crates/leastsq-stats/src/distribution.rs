//! Tail areas and quantiles that hold from 1 to 1e9 degrees of freedom.
//!
//! statrs' incomplete beta function loses a digit for each power of ten in the degrees of freedom, and its t quantile
//! fails past 1e6, so those two are made here.

use std::f64::consts::SQRT_2;

use leastsq_linalg::Dd;
use statrs::function::erf::erfc_inv;
use statrs::function::gamma::{gamma_ur, ln_gamma};

/// `P(F > f)`.
pub fn f_tail(f: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    if f.is_nan() || f <= 0.0 || f * numerator_df > 1e300 {
        return if f <= 0.0 { 1.0 } else { 0.0 * f.signum() };
    }
    let (a, b, spread) = (denominator_df / 2.0, numerator_df / 2.0, Dd::exact_product(f, numerator_df));
    let total = spread + denominator_df.into();
    let (x, y) = (Dd::from(denominator_df) / total, spread / total);
    // The continued fraction converges quickly only on one side of the mean.
    if y.hi > (b + 1.0) / (a + b + 2.0) { incomplete_beta(a, b, x, y) } else { 1.0 - incomplete_beta(b, a, y, x) }
}

/// `P(|T| > |t|)`.
pub(crate) fn t_tails(t: f64, df: f64) -> f64 {
    f_tail(t * t, 1.0, df)
}

/// The `t` with `P(|T| < t) = level`, by bisection on its logarithm.
pub fn t_critical(level: f64, df: f64) -> f64 {
    let (mut low, mut high) = (1e-20_f64, 1e20_f64);
    for _ in 0..62 {
        let middle = (low * high).sqrt();
        *(if t_tails(middle, df) > 1.0 - level { &mut low } else { &mut high }) = middle;
    }
    high
}

/// `P(X > x)` for a chi-squared variable.
pub(crate) fn chi_squared_tail(x: f64, df: f64) -> f64 {
    if x > 0.0 && x.is_finite() { gamma_ur(df / 2.0, x / 2.0) } else { f64::from(u8::from(x <= 0.0)) }
}

/// `P(Z > z)` for a standard normal variable.
pub(crate) fn normal_tail(z: f64) -> f64 {
    libm::erfc(z / SQRT_2) / 2.0
}

/// The `z` with `P(Z < z) = probability`.
pub fn normal_quantile(probability: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * probability)
}

/// `I_x(a, b)` with `y = 1 - x`, by Lentz's method. Its terms cancel when `a` is large, so they are double-double.
fn incomplete_beta(a: f64, b: f64, x: Dd, y: Dd) -> f64 {
    let (mut fraction, mut upper, mut lower) = (Dd::ONE, Dd::ONE, Dd::ZERO);
    for step in 1..200_000_u32 {
        let m = f64::from(step / 2);
        let numerator = if step % 2 == 1 { -Dd::exact_product(a + m, a + b + m) } else { Dd::exact_product(m, b - m) };
        let term = numerator * x / Dd::exact_product(a + f64::from(step - 1), a + f64::from(step));
        (upper, lower) = (Dd::ONE + term / upper, Dd::ONE / (Dd::ONE + term * lower));
        fraction = fraction * upper * lower;
        // Even terms are tiny when `a` is large, so only an odd one shows convergence.
        if step % 2 == 1 && (upper * lower - Dd::ONE).hi.abs() < 1e-16 {
            break;
        }
    }
    let ln = |value: Dd, complement: Dd| if value.hi > 0.5 { (-complement.hi).ln_1p() } else { value.hi.ln() };
    (a * ln(x, y) + b * ln(y, x) - ln_beta(a.max(b), a.min(b))).exp() / (a * fraction.hi)
}

/// Stirling's series gives the ratio of the two large gamma functions without their cancellation.
fn ln_beta(large: f64, small: f64) -> f64 {
    if large < 200.0 {
        return ln_gamma(large) + ln_gamma(small) - ln_gamma(large + small);
    }
    let rest = |z: f64| (1.0 / 12.0 - (1.0 / 360.0 - 1.0 / (1260.0 * z * z)) / (z * z)) / z;
    ln_gamma(small) + small - small * (large + small).ln() - (large - 0.5) * (small / large).ln_1p() + rest(large)
        - rest(large + small)
}
