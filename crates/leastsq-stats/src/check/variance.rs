//! Whether the squared residuals depend on the features.

use faer::{ColRef, Mat};
use leastsq_core::Factor;
use leastsq_kernels::reduce;
use leastsq_linalg::{Frame, Gram, Ladder, Moments, Precision, Rows};
use serde::Serialize;

use super::{Assumption, SIGNIFICANT, SUGGESTIVE, Test};
use crate::distribution::chi_squared_tail;
use crate::{Inference, Result};

/// How much the variance must vary, as a share of its mean, to matter.
const VARIATION: f64 = 0.2;
const MOST_WHITE_COLUMNS: usize = 500;
/// White's test rejects too often when its columns are many for the rows, so it must pass a higher bar.
const WHITE_SIGNIFICANT: f64 = 0.002;
const WHITE_BLOCK_ROWS: usize = 2048;

/// The tests of constant variance.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Homoscedasticity {
    /// Studentised, on the model's own columns.
    pub breusch_pagan: Test,
    /// On all their squares and products too.
    pub white: Test,
}

/// The `n R^2` test of a regression of the squared errors, and how much their variance varies beyond chance.
fn regression_test(factor: &Factor, n: f64) -> (Test, f64) {
    let (moments, last, df) = (factor.moments(), factor.frame().response(), factor.rank() as f64 - 1.0);
    // Errors of one size, as in a balanced design of pairs, leave only rounding to explain.
    if df == 0.0 || moments.spread(last) <= 1e-9 * moments.centre(last) {
        return (
            Test::skipped(if df == 0.0 { "the model has no features" } else { "all residuals have one size" }),
            0.0,
        );
    }
    let explained: f64 = factor.effects(last)[1..].iter().map(|effect| effect.hi.powi(2)).sum();
    let statistic = n * explained / moments.norm(last).powi(2);
    let variation = ((statistic - df).max(0.0) / n).sqrt() * moments.spread(last) / moments.centre(last);
    (Test::new(statistic, chi_squared_tail(statistic, df)), variation)
}

pub(super) fn check(
    inference: &Inference,
    rows: &Rows<'_>,
    errors: &[f64],
    remedy: &str,
) -> Result<Assumption<Homoscedasticity>> {
    let (mut squares, mut unweighted) = (vec![0.0; rows.x.nrows()], *rows);
    errors.iter().enumerate().for_each(|(i, error)| squares[rows.index(i)] = error * error);
    (unweighted.y, unweighted.weights) = (ColRef::from_slice(&squares), None);
    let start = Precision::cheapest_for(rows.n_features());
    let ladder = Ladder { intercept: true, start, contraction: 1e-8, moments: None, ridge: &|_| Vec::new() };
    let factor = ladder.climb(&unweighted).map_err(leastsq_core::Error::from)?.0;
    let (breusch_pagan, linear) = regression_test(&factor, errors.len() as f64);
    let features: Vec<usize> = inference.whitener.kept.iter().filter_map(|j| j.checked_sub(1)).collect();
    let width = features.len() * (features.len() + 3) / 2;
    let (white, quadratic) = match width {
        _ if width > MOST_WHITE_COLUMNS => (Test::skipped("it would need over 500 columns"), 0.0),
        _ if 2 * width > errors.len() => (Test::skipped("it would need more columns than half the rows"), 0.0),
        _ => regression_test(&white_factor(&unweighted, factor.moments(), &features, width)?, errors.len() as f64),
    };
    // The greatest variation among the tests that are below their levels.
    let find_variation = |levels: [f64; 2]| {
        let results = [(&breusch_pagan, linear), (&white, quadratic)].into_iter().zip(levels);
        results.filter(|((test, _), level)| test.is_below(*level)).map(|((_, variation), _)| variation).reduce(f64::max)
    };
    let (significant, suggestive) = (find_variation([SIGNIFICANT, WHITE_SIGNIFICANT]), find_variation([SUGGESTIVE; 2]));
    let tests = Homoscedasticity { breusch_pagan, white };
    let is_large = |&variation: &f64| variation >= VARIATION;
    Ok(match (significant.filter(is_large).or(suggestive.filter(is_large)), tests.breusch_pagan.skipped.clone()) {
        (_, Some(reason)) => Assumption::skipped(tests, &reason),
        (Some(variation), _) => {
            let percent = 100.0 * variation;
            let message =
                format!("The residuals' variance changes with the features, by about {percent:.0}% of its mean.");
            Assumption::report_breach(tests, significant == Some(variation), message, remedy)
        }
        _ if significant.is_some() => Assumption::ok(
            tests,
            "The residuals' variance changes detectably with the features, but by under 20% of its mean.",
        ),
        _ => Assumption::ok(tests, "The residuals' variance does not change with the features."),
    })
}

/// The factor of the features with their squares and products, made a block at a time.
fn white_factor(rows: &Rows<'_>, moments: &Moments, features: &[usize], width: usize) -> Result<Factor> {
    // Centring on a mean that an outlier has moved would round the other rows' products away.
    let (mut centring, kept) = (moments.frame().clone(), Vec::from_iter(features.iter().map(|j| j + 1)));
    for &j in &kept {
        let mut sample =
            Vec::from_iter((0..rows.n_rows()).step_by(rows.n_rows().div_ceil(64)).map(|i| rows.value(i, j)));
        sample.sort_by(f64::total_cmp);
        centring.shift[j] = sample[sample.len() / 2];
    }
    let frame = Frame { shift: vec![0.0; width + 2], scale: vec![1.0; width + 2] };
    // Standardised products are well enough conditioned for `f64` once there are too many rows for the rank rule.
    let precision =
        if rows.n_rows() * width * width <= 2_000_000_000 { Precision::Extended } else { Precision::Double };
    let pairs: Vec<(usize, usize)> = (0..features.len()).flat_map(|a| (0..=a).map(move |b| (a, b))).collect();
    let add = |sum: &mut Option<Gram>, term: Option<Gram>| *sum = term.map(|term| term.sum(sum.iter())).or(sum.take());
    let part = |part| {
        let (mut sum, mut columns) = (None, Mat::zeros(0, width));
        for block in rows.blocks(part, WHITE_BLOCK_ROWS) {
            columns.resize_with(block.len(), width, |_, _| 0.0);
            let standardized = rows.copy_framed_block(&centring, &kept, block.clone());
            columns.get_mut(.., ..features.len()).copy_from(&standardized);
            for (k, &(a, b)) in pairs.iter().enumerate() {
                let sides = standardized.col_as_slice(a).iter().zip(standardized.col_as_slice(b));
                columns
                    .col_as_slice_mut(features.len() + k)
                    .iter_mut()
                    .zip(sides)
                    .for_each(|(product, (a, b))| *product = a * b);
            }
            let squares: Vec<f64> = block.map(|i| rows.y[rows.index(i)]).collect();
            add(
                &mut sum,
                Some(Gram::in_frame(
                    &Rows::new(columns.as_ref(), ColRef::from_slice(&squares)),
                    frame.clone(),
                    true,
                    precision,
                )),
            );
        }
        sum
    };
    // Only cancellation leaves no block.
    let gram =
        reduce(rows.n_rows(), WHITE_BLOCK_ROWS, width * width / 4, part, add).ok_or(leastsq_core::Error::Cancelled)?;
    Ok(Factor::new(gram, &[]))
}
