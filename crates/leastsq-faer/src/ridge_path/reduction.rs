//! A wide ridge problem as a square one with the same fitted values, for columns of any sizes.
//!
//! Let `A` be the penalised columns, each divided by the root of its penalty weight, and `A' = QR`. Ridge on `A` with
//! unit weights has the solution `Q w`, where `w` is that of ridge on `R'`. No column is squared, so none is lost
//! beside a larger one.

use faer::Mat;
use leastsq_core::{Coefficients, Path, Penalty, Problem, Result};
use leastsq_linalg::{Dd, Moments, Precision};
use rayon::prelude::*;

use super::build_path;
use super::primal::PrimalPath;
use crate::graded_qr::GradedQr;

pub(super) struct Reduction {
    /// The varying features with no penalty. They come first in the square problem, unchanged.
    unpenalized: Vec<usize>,
    /// What is subtracted from each penalised feature: its median, which unlike a mean is not moved by an outlier.
    shifts: Vec<f64>,
    /// What it is then multiplied by. Zero for the other features.
    scales: Vec<f64>,
    /// `None` if no penalised feature varies.
    qr: Option<GradedQr>,
    /// `R'`, with its rows in the problem's order.
    reduced: Mat<f64>,
}

impl Reduction {
    pub fn new(problem: &Problem<'_>, moments: &Moments) -> Result<Self> {
        let (rows, penalty) = (problem.rows_for("wide ridge regression")?, problem.regularization());
        let (row_count, varies) = (rows.n_rows(), |j: usize| !moments.is_constant(j + 1));
        let unpenalized = (0..rows.n_features()).filter(|&j| varies(j) && penalty.factor(j) == 0.0).collect();
        let measure_feature = |j: usize| {
            if !varies(j) || penalty.factor(j) == 0.0 {
                return (0.0, (0.0, 0.0));
            }
            let mut values: Vec<f64> = (0..row_count).map(|i| rows.value(i, j + 1)).collect();
            let median = *values.select_nth_unstable_by(row_count / 2, f64::total_cmp).1;
            let shift = if problem.has_intercept() { median } else { 0.0 };
            let scale =
                1.0 / (penalty.factor(j).sqrt() * if penalty.standardize { moments.spread(j + 1) } else { 1.0 });
            (shift, (scale, scale * values.iter().fold(0.0_f64, |max, value| max.max((value - shift).abs()))))
        };
        let (shifts, (scales, sizes)): (Vec<f64>, (Vec<f64>, Vec<f64>)) =
            (0..rows.n_features()).into_par_iter().map(measure_feature).unzip();
        let copy_features = |features: &[usize]| {
            Mat::from_fn(features.len(), row_count, |k, i| {
                (rows.value(i, features[k] + 1) - shifts[features[k]]) * scales[features[k]]
            })
        };
        let qr = sizes.iter().any(|&size| size > 0.0).then(|| GradedQr::new(&sizes, row_count, copy_features));
        let triangle = qr.as_ref().map_or_else(Mat::new, GradedQr::get_triangle);
        let mut reduced = Mat::zeros(row_count, triangle.nrows());
        for (&i, column) in qr.iter().flat_map(|qr| &qr.column_order).zip(triangle.col_iter()) {
            reduced.row_mut(i).copy_from(column.transpose());
        }
        problem.check_cancelled().map(|()| Self { unpenalized, shifts, scales, qr, reduced })
    }

    /// Passes the square problem and its path to `consume`.
    pub fn run<T>(
        &self,
        problem: &Problem<'_>,
        lambdas: &[f64],
        consume: impl FnOnce(&Problem<'_>, &PrimalPath<'_>) -> Result<T>,
    ) -> Result<T> {
        let rows = problem.rows_for("wide ridge regression")?;
        let (mut x, mut y, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for i in 0..rows.n_rows() {
            x.extend(self.unpenalized.iter().map(|&j| rows.value(i, j + 1)).chain(self.reduced.row(i).iter().copied()));
            y.push(rows.y[rows.index(i)]);
            weights.push(rows.weight(i));
        }
        let factors = [vec![0.0; self.unpenalized.len()], vec![1.0; self.reduced.ncols()]].concat();
        let square = Problem::from_slices(&x, factors.len(), &y)?.intercept(problem.has_intercept());
        let square =
            square.weights(weights[..].into())?.penalty(Penalty::ridge(1.0).standardize(false).factors(factors))?;
        let gram = square.gram(Precision::Extended)?;
        let unit_ridge = square.regularization().terms(gram.moments()).ridge;
        consume(&square, &PrimalPath::from_extended(gram, unit_ridge, lambdas)?)
    }

    /// A path of the square problem as one of the wide problem.
    pub fn expand_path(&self, square_path: &Path) -> Path {
        let (first, width) = (self.unpenalized.len(), self.reduced.ncols());
        let fits: Vec<Coefficients> =
            square_path.points.iter().map(|point| point.coefficients(first + width)).collect();
        let reduced_slopes = Mat::from_fn(width, fits.len(), |j, k| fits[k].slopes[first + j]);
        let rotated = self.qr.as_ref().map(|qr| qr.apply_q(reduced_slopes.as_ref()));
        build_path(&Vec::from_iter(square_path.points.iter().map(|point| point.lambda)), |k| {
            let get_slope = |j: usize| rotated.as_ref().map_or(0.0, |rotated| rotated[(j, k)] * self.scales[j]);
            let mut slopes: Vec<f64> = (0..self.scales.len()).map(get_slope).collect();
            let shifted: Dd =
                slopes.iter().zip(&self.shifts).map(|(&slope, &shift)| Dd::exact_product(slope, shift)).sum();
            self.unpenalized.iter().zip(&fits[k].slopes).for_each(|(&j, &slope)| slopes[j] = slope);
            Coefficients { intercept: (Dd::from(fits[k].intercept) - shifted).hi, slopes }
        })
    }
}
