//! Whether the residuals are normal.

use std::f64::consts::PI;

use rayon::prelude::*;
use serde::Serialize;

use super::{Assumption, SIGNIFICANT, SUGGESTIVE, Test};
use crate::distribution::{chi_squared_tail, normal_quantile, normal_tail};

const SKEWNESS: f64 = 0.3;
const EXCESS_KURTOSIS: f64 = 0.7;
/// Anderson and Darling's statistic for each row, which catches shapes that the two moments miss.
const DISTANCE: f64 = 0.004;

/// The tests of normality.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Normality {
    /// By Royston's approximation, which holds up to 5000 rows.
    pub shapiro_wilk: Test,
    /// From the skewness and kurtosis.
    pub jarque_bera: Test,
    /// With Stephens' p for an estimated mean and variance.
    pub anderson_darling: Test,
}

fn polynomial(coefficients: &[f64], x: f64) -> f64 {
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * x + coefficient)
}

pub(super) fn check(mut errors: Vec<f64>, remedy: &str) -> Assumption<Normality> {
    let n = errors.len() as f64;
    let mean = errors.iter().sum::<f64>() / n;
    errors.iter_mut().for_each(|error| *error -= mean);
    errors.par_sort_unstable_by(f64::total_cmp);
    let [variance, third, fourth] =
        [2, 3, 4].map(|power| errors.iter().map(|error| error.powi(power)).sum::<f64>() / n);
    let (skewness, kurtosis) = (third / variance.powf(1.5), fourth / (variance * variance) - 3.0);
    let statistic = n / 6.0 * (skewness * skewness + kurtosis * kurtosis / 4.0);
    let tests = Normality {
        shapiro_wilk: shapiro_wilk(&errors, n * variance),
        jarque_bera: Test::new(statistic, chi_squared_tail(statistic, 2.0)),
        anderson_darling: anderson_darling(&errors, (n * variance / (n - 1.0)).sqrt()),
    };
    // Jarque and Bera's p is unreliable in samples small enough for Shapiro and Wilk's.
    let is_below = |level: f64| match tests.shapiro_wilk.p {
        Some(p) => p < level,
        None => tests.jarque_bera.is_below(level) || tests.anderson_darling.is_below(level),
    };
    let (is_significant, is_suggestive) = (is_below(SIGNIFICANT), is_below(SUGGESTIVE));
    let far = tests.anderson_darling.statistic.is_some_and(|statistic| statistic >= DISTANCE * n);
    let shape = format!("skewness {skewness:.2}, excess kurtosis {kurtosis:.2}");
    match (is_significant, far || skewness.abs() >= SKEWNESS || kurtosis.abs() >= EXCESS_KURTOSIS) {
        (_, true) if is_suggestive => {
            let message = format!("The residuals are not normal ({shape}), which harms prediction intervals most.");
            Assumption::report_breach(tests, is_significant, message, remedy)
        }
        (true, _) => {
            Assumption::ok(tests, format!("The residuals depart detectably from normal, but only slightly ({shape})."))
        }
        (false, _) => Assumption::ok(tests, format!("The residuals look normal ({shape}).")),
    }
}

/// Royston (1992), for sorted, centred values with this sum of squares.
fn shapiro_wilk(sorted: &[f64], squares: f64) -> Test {
    let (count, n) = (sorted.len(), sorted.len() as f64);
    if !(4..=5000).contains(&count) {
        return Test::skipped("it holds only from 4 to 5000 rows");
    }
    let scores: Vec<f64> = (0..count / 2).map(|i| -normal_quantile((i as f64 + 0.625) / (n + 0.25))).collect();
    let total = 2.0 * scores.iter().map(|score| score * score).sum::<f64>();
    let corrections = [
        [0.0, 0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
        [0.0, 0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
    ];
    let outer = scores.iter().zip(&corrections).take(if count > 5 { 2 } else { 1 });
    let mut weights: Vec<f64> =
        outer.map(|(score, correction)| score / total.sqrt() + polynomial(correction, n.sqrt().recip())).collect();
    let square = |values: &[f64]| 2.0 * values.iter().map(|value| value * value).sum::<f64>();
    let divisor = ((total - square(&scores[..weights.len()])) / (1.0 - square(&weights))).sqrt();
    weights.extend(scores[weights.len()..].iter().map(|score| score / divisor));
    let slope: f64 = weights.iter().enumerate().map(|(i, weight)| weight * (sorted[count - 1 - i] - sorted[i])).sum();
    let statistic = (slope * slope / squares).min(1.0 - f64::EPSILON);
    let z = if count <= 11 {
        let transformed = -(polynomial(&[-2.273, 0.459], n) - (1.0 - statistic).ln()).max(1e-300).ln();
        (transformed - polynomial(&[0.5440, -0.39978, 0.025054, -6.714e-4], n))
            / polynomial(&[1.3822, -0.77857, 0.062767, -0.0020322], n).exp()
    } else {
        ((1.0 - statistic).ln() - polynomial(&[-1.5861, -0.31082, -0.083751, 0.0038915], n.ln()))
            / polynomial(&[-0.4803, -0.082676, 0.0030302], n.ln()).exp()
    };
    Test::new(statistic, normal_tail(z))
}

fn anderson_darling(sorted: &[f64], deviation: f64) -> Test {
    let n = sorted.len() as f64;
    if sorted.len() < 8 {
        return Test::skipped("it needs 8 rows");
    }
    let term = |(i, value): (usize, &f64)| {
        let z = value.abs() / deviation;
        // Past 30 the tail nears underflow, and its asymptote is exact enough.
        let small =
            if z < 30.0 { normal_tail(z).ln() } else { -z * z / 2.0 - (z * (2.0 * PI).sqrt()).ln() - 1.0 / (z * z) };
        let (below, above) =
            if *value < 0.0 { (small, (-small.exp()).ln_1p()) } else { ((-small.exp()).ln_1p(), small) };
        -1.0 - ((2 * i + 1) as f64 * below + (2.0 * n - (2 * i + 1) as f64) * above) / n
    };
    let part = |part: std::ops::Range<usize>| part.clone().zip(&sorted[part]).map(term).sum::<f64>();
    let statistic = leastsq_kernels::reduce(sorted.len(), 1024, 150, part, |sum, term| *sum += term);
    let adjusted = (statistic * (1.0 + 0.75 / n + 2.25 / (n * n))).min(10.0);
    let p = match adjusted {
        ..0.2 => 1.0 - polynomial(&[-13.436, 101.14, -223.73], adjusted).exp(),
        ..0.34 => 1.0 - polynomial(&[-8.318, 42.796, -59.938], adjusted).exp(),
        ..0.6 => polynomial(&[0.9177, -4.279, -1.38], adjusted).exp(),
        ..10.0 => polynomial(&[1.2937, -5.709, 0.0186], adjusted).exp(),
        // The approximation ends here, and this is its last value.
        _ => 3.7e-24,
    };
    Test::new(statistic, p)
}
