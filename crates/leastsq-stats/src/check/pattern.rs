//! Patterns in the residuals: against the fitted values, and along the rows.

use faer::{ColRef, Mat};
use leastsq_kernels::{Triangle, dot, extended_gram, gram_times, reduce};
use leastsq_linalg::{Dd, Frame, Rows};
use serde::Serialize;

use super::{Assumption, Remedies, SIGNIFICANT, SUGGESTIVE, Test};
use crate::distribution::{chi_squared_tail, f_tail, normal_tail};
use crate::whiten::{BLOCK_ROWS, Whitener, add_square};

/// The share of the residual variance that curvature must explain to matter.
const CURVATURE: f64 = 0.01;
/// Below this correlation, standard errors are off by under a tenth.
const CORRELATION: f64 = 0.1;
/// Up to this many rows for each coefficient, Durbin-Watson's moments depend on the design enough to compute them.
const EXACT_MOMENTS: usize = 1000;

/// The test of linearity.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Linearity {
    /// Ramsey's F test of the fitted values squared and cubed.
    pub reset: Test,
}

/// The tests of independence.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Independence {
    /// With the normal approximation's p against positive correlation.
    pub durbin_watson: Test,
    /// Of order 1, chi-squared.
    pub breusch_godfrey: Test,
}

/// Sums over rows, with `U` the whitened design.
struct DifferenceSums {
    /// The lower triangle of the square of the first differences of `U`.
    differences: Mat<f64>,
    /// The squared norm of its second differences.
    second_differences: f64,
}

fn sum_differences(whitener: &Whitener, rows: &Rows<'_>) -> DifferenceSums {
    let (n, rank) = (rows.n_rows(), whitener.rank());
    let sum_part = |part| {
        let mut sums = DifferenceSums { differences: Mat::zeros(rank, rank), second_differences: 0.0 };
        for block in rows.blocks(part, BLOCK_ROWS) {
            let first = block.start.saturating_sub(1);
            let whitened = whitener.whiten_block(rows, first..n.min(block.end + 1));
            let step = |i: usize, k: usize| {
                if i == 0 || i == n { 0.0 } else { whitened[(i - first, k)] - whitened[(i - 1 - first, k)] }
            };
            add_square(
                &mut sums.differences,
                Mat::from_fn(block.len(), rank, |i, k| step(block.start + i, k)).as_ref(),
            );
            sums.second_differences +=
                (0..rank).flat_map(|k| block.clone().map(move |i| (step(i, k) - step(i + 1, k)).powi(2))).sum::<f64>();
        }
        sums
    };
    reduce(n, BLOCK_ROWS.max(4 * rank), whitener.cycles_per_row(), sum_part, |sum, term| {
        sum.differences += term.differences;
        sum.second_differences += term.second_differences;
    })
}

/// The columns that the tests add to the design, and then the errors.
const SQUARE: usize = 0;
const CUBE: usize = 1;
const LAG: usize = 2;
const ERRORS: usize = 3;

/// The weighted inner products of the added columns' residuals on the design, and each column's own squared norm.
///
/// They are in double-double, as one outlier can make a power of the fitted values all but dependent on the design.
fn project_out_design(whitener: &Whitener, rows: &Rows<'_>, added: &Mat<f64>) -> (Triangle, Vec<f64>) {
    let (mut frame, last) = (whitener.get_frame().clone(), whitener.get_frame().response());
    (frame.shift[last], frame.scale[last]) = (0.0, 1.0);
    let response_only = [Vec::from_iter((0..=last).map(|j| if j == last { Dd::ONE } else { Dd::ZERO }))];
    let project = |column: ColRef<'_, f64>| {
        let mut rows = *rows;
        rows.y = column;
        whitener.factor.whiten(&gram_times(&rows, &frame, &response_only)[0].values)
    };
    let projections: Vec<Vec<Dd>> = added.col_iter().map(project).collect();
    let mut added_rows = Rows::new(added.subcols(0, ERRORS), added.col(ERRORS));
    (added_rows.weights, added_rows.picked) = (rows.weights, rows.picked);
    let gram = extended_gram(&added_rows, &Frame { shift: vec![0.0; ERRORS + 2], scale: vec![1.0; ERRORS + 2] });
    let get_product = |a: usize, b: usize| gram.get(a + 1, b + 1) - Dd::dot(&projections[a], &projections[b]);
    (Triangle::from_fn(ERRORS + 1, get_product), (0..=ERRORS).map(|k| gram.get(k + 1, k + 1).hi).collect())
}

/// `errors` are the weighted residuals over sigma.
pub(super) fn check(
    whitener: &Whitener,
    rows: &Rows<'_>,
    errors: &[f64],
    fitted: &[f64],
    remedies: &Remedies,
) -> (Assumption<Linearity>, Assumption<Independence>) {
    let (n, rank, has_intercept) = (errors.len(), whitener.rank(), whitener.factor.moments().intercept());
    // Powers of centred fitted values span the same space. Unlike the mean, the median is not moved by an outlier.
    let centre = if has_intercept { *fitted.to_vec().select_nth_unstable_by(n / 2, f64::total_cmp).1 } else { 0.0 };
    let unit = fitted.iter().fold(f64::MIN_POSITIVE, |max, value| max.max((value - centre).abs()));
    let mut added = Mat::zeros(rows.x.nrows(), ERRORS + 1);
    for i in 0..n {
        let (index, value, root_weight) = (rows.index(i), (fitted[i] - centre) / unit, rows.weight(i).sqrt());
        (added[(index, SQUARE)], added[(index, CUBE)]) = (value.powi(2), value.powi(3));
        added[(index, LAG)] = i.checked_sub(1).map_or(0.0, |before| errors[before] / root_weight);
        added[(index, ERRORS)] = errors[i] / root_weight;
    }
    let (products, squares) = project_out_design(whitener, rows, &added);
    let min_fraction = whitener.factor.contraction().clamp(1e-22, 1e-10);
    let is_independent = |k: usize, square: Dd| square.hi > min_fraction * squares[k];
    let (square, total) = (products.get(SQUARE, SQUARE), products.get(ERRORS, ERRORS));
    let slope = if is_independent(SQUARE, square) { products.get(SQUARE, CUBE) / square } else { Dd::ZERO };
    let get_cube_product = |k: usize| products.get(CUBE, k) - slope * products.get(SQUARE, k);
    let powers =
        [(SQUARE, square, products.get(SQUARE, ERRORS)), (CUBE, get_cube_product(CUBE), get_cube_product(ERRORS))];
    let gains: Vec<Dd> = powers
        .into_iter()
        .filter(|power| rank > usize::from(has_intercept) && is_independent(power.0, power.1))
        .map(|(_, square, product)| product * product / square)
        .collect();
    let lag_product = products.get(LAG, ERRORS).hi;
    let statistic = n as f64 * lag_product.powi(2) / products.get(LAG, LAG).hi / total.hi;
    let sums = (n <= EXACT_MOMENTS * rank.clamp(1, 20)).then(|| sum_differences(whitener, rows));
    let tests = Independence {
        durbin_watson: durbin_watson(errors, rank, sums.as_ref()),
        breusch_godfrey: Test::new(statistic, chi_squared_tail(statistic, 1.0)),
    };
    (
        linearity(&gains, total, (n - rank) as f64, &remedies.linearity),
        independence(tests, lag_product / total.hi, &remedies.independence),
    )
}

fn linearity(gains: &[Dd], total: Dd, df: f64, remedy: &str) -> Assumption<Linearity> {
    if gains.is_empty() {
        let reason = "the model already fits every curve in its fitted values";
        return Assumption::skipped(Linearity { reset: Test::skipped(reason) }, reason);
    }
    let (gain, count) = (gains.iter().copied().sum::<Dd>(), gains.len() as f64);
    let f = gain.hi / count / ((total - gain).hi.max(1e-30 * total.hi) / (df - count));
    let (tests, share) = (Linearity { reset: Test::new(f, f_tail(f, count, df - count)) }, gain.hi / total.hi);
    match (tests.reset.is_below(SIGNIFICANT), share >= CURVATURE) {
        (is_significant, true) if tests.reset.is_below(SUGGESTIVE) => {
            let percent = 100.0 * share;
            let message = format!(
                "The residuals curve with the fitted values, which accounts for {percent:.0}% of their variance."
            );
            Assumption::report_breach(tests, is_significant, message, remedy)
        }
        (true, _) => Assumption::ok(tests, "The residuals curve detectably, but by under 1% of their variance."),
        (false, _) => Assumption::ok(tests, "The residuals show no curve against the fitted values."),
    }
}

fn durbin_watson(errors: &[f64], rank: usize, sums: Option<&DifferenceSums>) -> Test {
    let (n, df) = (errors.len() as f64, (errors.len() - rank) as f64);
    let statistic = errors.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum::<f64>() / dot(errors, errors);
    let (mean, variance) = sums.map_or((2.0, 4.0 / n), |sums| {
        let trace: f64 = (0..rank).map(|k| sums.differences[(k, k)]).sum();
        let square =
            2.0 * sums.differences.squared_norm_l2() - sums.differences.diagonal().column_vector().squared_norm_l2();
        let (first, second) = (2.0 * (n - 1.0) - trace, 2.0 * (3.0 * n - 4.0) - 2.0 * sums.second_differences + square);
        (first / df, 2.0 * (second - first * first / df) / (df * (df + 2.0)))
    });
    Test::new(statistic, normal_tail((mean - statistic) / variance.sqrt()))
}

fn independence(tests: Independence, correlation: f64, remedy: &str) -> Assumption<Independence> {
    let caveat = "assuming that the rows' order means something";
    if tests.breusch_godfrey.is_below(SUGGESTIVE) && correlation.abs() >= CORRELATION {
        let message = format!("Neighbouring rows' residuals have a correlation of {correlation:.2}, {caveat}.");
        let is_significant = tests.breusch_godfrey.is_below(SIGNIFICANT);
        Assumption::report_breach(tests, is_significant, message, remedy)
    } else {
        Assumption::ok(
            tests,
            format!("Neighbouring rows' residuals have no correlation that matters ({correlation:.2}), {caveat}."),
        )
    }
}
