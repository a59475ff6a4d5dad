//! Small problems with a random mix of hardships.

use leastsq::Penalty;
use leastsq::lab::{Data, Layout};
use leastsq::ndarray::{Array1, Array2};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::rng;

pub struct Sample {
    pub data: Data,
    /// The indices of the rows with a positive weight.
    pub used_rows: Vec<usize>,
    /// The hardships, for messages.
    pub description: String,
}

/// One seed in 64 has over 32 features, where the Gram matrix is not in double-double. `allows_wide` adds as many
/// with more features than rows.
pub fn generate_sample(seed: u64, allows_wide: bool) -> Sample {
    let mut rng = rng(seed);
    let (row_count, feature_count) = match seed % 64 {
        0 => (44, 33),
        1 if allows_wide => (rng.random_range(7..12), 34),
        _ => (rng.random_range(14..30), rng.random_range(2..7)),
    };
    // Short binary fractions keep sums exact, and the rational arithmetic quick.
    let mut draw = |denominator: f64| f64::from(rng.random_range(-200..=200)) / denominator;
    let mut x = Array2::from_shape_simple_fn((row_count, feature_count), || draw(64.0));
    let (slopes, noise) = (
        Array1::from_shape_simple_fn(feature_count, || draw(64.0)),
        Array1::from_shape_simple_fn(row_count, || draw(128.0)),
    );
    let mut hardships = Vec::new();
    let mut is_chosen = |name: &'static str, probability: f64| {
        let is_chosen = rng.random_bool(probability);
        hardships.extend(is_chosen.then_some(name));
        is_chosen
    };
    let mut rng = crate::rng(!seed);
    let (last, magnitude) = (feature_count - 1, 10_f64.powi(rng.random_range(3..=9)));
    if is_chosen("dummy", 0.3) {
        x.column_mut(0).assign(&Array1::from_shape_fn(row_count, |i| f64::from(i % 3 == 0)));
    }
    let mut y = x.dot(&slopes) + noise * if is_chosen("small noise", 0.15) { 2_f64.powi(-20) } else { 1.0 };
    if is_chosen("large parts", 0.15) {
        x.column_mut(last - 1).mapv_inplace(|value| value * magnitude);
    }
    if is_chosen("dependence", 0.3) {
        let combination = &x.column(last - 1) * 2.0 + &x.column(0) * f64::from(u8::from(last > 1)) + 32.0;
        x.column_mut(last).assign(&combination);
    }
    if is_chosen("outlier in x", 0.2) {
        x[(2, rng.random_range(0..feature_count))] = magnitude;
    }
    if is_chosen("outlying row", 0.07) {
        x.row_mut(4).fill(magnitude);
    }
    if is_chosen("outlier in y", 0.2) {
        y[rng.random_range(2..5)] = magnitude;
    }
    let intercept = !is_chosen("no intercept", 0.15);
    if intercept && is_chosen("offsets", 0.25) {
        x.columns_mut().into_iter().skip(1).step_by(2).for_each(|mut column| column += 1.7e9);
    }
    if is_chosen("units", 0.3) {
        x.columns_mut().into_iter().for_each(|mut column| column *= 2_f64.powi(rng.random_range(-24..=24)));
    }
    // Squares, so that the weighted residuals are rational too.
    let draw_weight = || f64::from(rng.random_range(1..12_i32).pow(2)) / 16.0;
    let mut weights = is_chosen("weights", 0.4).then(|| Array1::from_shape_simple_fn(row_count, draw_weight));
    if let Some(weights) = weights.as_mut().filter(|_| is_chosen("zero weights", 0.6)) {
        (weights[1], weights[5], x[(1, last)], y[5]) = (0.0, 0.0, f64::MIN, f64::MAX);
    }
    let used_rows = (0..row_count).filter(|&i| weights.as_ref().is_none_or(|weights| weights[i] > 0.0)).collect();
    let layout = *[Layout::RowMajor, Layout::ColumnMajor, Layout::Strided].choose(&mut rng).unwrap();
    let description = format!("seed {seed}, {row_count} x {feature_count}, {hardships:?} at {magnitude:e}");
    Sample { data: Data { weights, intercept, ..Data::new(x, y) }.in_layout(layout), used_rows, description }
}

/// A penalty whose factors, if it has any, leave some features unpenalised.
pub fn generate_penalty(seed: u64, feature_count: usize, l1_ratio: f64) -> Penalty {
    let mut rng = rng(seed ^ 0x5555_5555);
    let mut penalty =
        Penalty::elastic_net(10_f64.powi(rng.random_range(-7..=2)), l1_ratio).standardize(rng.random_bool(0.5));
    if rng.random_bool(0.4) {
        let zero_probability = (1.5 / feature_count as f64).min(0.4);
        let mut draw_factor =
            |_| if rng.random_bool(zero_probability) { 0.0 } else { f64::from(rng.random_range(1..4)) };
        penalty.factors = Some((0..feature_count).map(&mut draw_factor).collect());
    }
    penalty
}

/// Whether the manual lets the default solver decline: wide data, with a penalty that double-double rounds away.
pub fn has_unresolvable_penalty(data: &Data, penalty: &Penalty) -> bool {
    let used_values = data.x.iter().filter(|value| value.abs() < f64::MAX);
    let largest = used_values.fold(0.0, |max: f64, value| max.max(value.abs()));
    data.x.ncols() > data.x.nrows()
        && penalty.is_active()
        && !penalty.standardize
        && penalty.lambda < 1e-30 * largest * largest
}
