//! Ridge paths from the Gram matrix `G` of the columns, with `D` the ridge terms at a strength of 1.
//!
//! With `L L' = G + least D`, and `Q diag(mu) Q' = L^-1 D L^-T`, the basis `B = L^-T Q` gives
//! `(G + lambda D)^-1 = B diag(1 / (1 + (lambda - least) mu)) B'`. One such basis serves a window of strengths.

use std::borrow::Cow;
use std::ops::Range;

use faer::{Col, Mat};
use leastsq_core::{Coefficients, Path, Penalty, Problem, Result};
use leastsq_linalg::{Dd, Factor, Gram, Precision};

use super::{build_path, report_decomposition_failure};
use crate::least_norm::project_out_null_space;

/// The largest `(lambda - least) mu` in a window. Its square root times the unit roundoff is the basis's error.
const MAX_WINDOW_RATIO: f64 = 1e9;
/// The largest [`Factor::contraction`] to accept where a more precise Gram matrix can be made.
const MAX_CONTRACTION: f64 = 1e-7;

/// The decomposition for a range of the strengths.
pub(super) struct Window {
    pub lambda_indices: Range<usize>,
    /// The kept columns of the frame.
    pub kept: Vec<usize>,
    pub basis: Mat<f64>,
    /// `1 / (1 + (lambda - least) mu)`, with a column for each strength.
    pub shrinkage: Mat<f64>,
    /// The fits in the coordinates of `basis`, likewise.
    pub rotated_fits: Mat<f64>,
    /// The relative error of a leverage at each strength, apart from the rounding of its row's product with `basis`.
    pub relative_errors: Vec<f64>,
    /// The fits as points in the frame.
    pub points: Vec<Vec<Dd>>,
}

pub(super) struct PrimalPath<'a> {
    pub gram: Cow<'a, Gram>,
    /// `D`, for each column of the frame.
    pub unit_ridge: Vec<f64>,
    pub lambdas: &'a [f64],
    /// From the weakest strengths up.
    pub windows: Vec<Window>,
}

/// The factor of `G + lambda D`.
pub(super) fn factor_with_ridge(gram: &Gram, unit_ridge: &[f64], lambda: f64) -> Factor {
    Factor::new(gram.clone(), &Vec::from_iter(unit_ridge.iter().map(|term| (lambda * term).min(1e250))))
}

fn is_precise(factor: &Factor) -> bool {
    let moments = factor.moments();
    let response_error = factor.contraction() * moments.squares(factor.frame().response()).sqrt();
    let resolves_residuals = factor.precision() == Precision::Extended
        || response_error <= 10.0 * MAX_CONTRACTION * factor.residual_squares().sqrt();
    // A dependence must be checked on the rows.
    factor.contraction() <= MAX_CONTRACTION
        && resolves_residuals
        && factor.aliased().into_iter().all(|j| moments.is_constant(j))
}

impl Window {
    /// The window that starts at the last of `lambdas`, whose factor this is.
    fn new(factor: &Factor, unit_ridge: &[f64], lambdas: &[f64]) -> Result<Self> {
        let (kept, inverse) = (Vec::from_iter(factor.kept()), factor.inverse_triangle());
        let (rank, least, last) = (kept.len(), lambdas[lambdas.len() - 1], factor.frame().response());
        // The SVD of this root resolves twice as many orders of magnitude of `mu` as an eigendecomposition would.
        let root = Mat::from_fn(rank, rank, |i, j| inverse[(i, j)] * unit_ridge[kept[j]].sqrt());
        let (mut rotation, mut mu) = (Mat::identity(rank, rank), vec![0.0; rank]);
        // A ridge term that is negligible here may separate dependent columns at the next strength.
        let omits_ridge = factor.find_dependent_columns().into_iter().any(|j| unit_ridge[j] > 0.0);
        if lambdas.len() > 1 && !omits_ridge && root.norm_max() > 0.0 {
            let (size, svd) = (root.norm_max(), (&root / root.norm_max()).svd().map_err(report_decomposition_failure)?);
            rotation = svd.U().to_owned();
            mu = svd.S().column_vector().iter().map(|value| (value * size).powi(2).min(f64::MAX)).collect();
        }
        let get_ratio = |lambda: f64| (lambda - least) * mu.first().unwrap_or(&0.0);
        let first =
            lambdas.partition_point(|&lambda| lambda > least && (omits_ridge || get_ratio(lambda) > MAX_WINDOW_RATIO));
        let (own_lambdas, effects) = (&lambdas[first..], factor.effects(last));
        let projections = rotation.transpose() * Col::from_fn(rank, |k| effects[kept[k]].hi);
        let shrinkage = Mat::from_fn(rank, own_lambdas.len(), |j, k| 1.0 / (1.0 + (own_lambdas[k] - least) * mu[j]));
        let rotated_fits = Mat::from_fn(rank, own_lambdas.len(), |j, k| shrinkage[(j, k)] * projections[j]);
        let basis = inverse.transpose() * rotation;
        let (fits, weakest_fit) = (&basis * &rotated_fits, factor.regression(last));
        let get_point = |k: usize| {
            let mut point = weakest_fit.clone();
            if omits_ridge {
                let root_ridge: Vec<f64> = unit_ridge.iter().map(|term| term.sqrt()).collect();
                point = project_out_null_space(factor, &root_ridge, &point);
            } else if own_lambdas[k] > least {
                kept.iter().zip(fits.col_as_slice(k)).for_each(|(&j, &value)| point[j] = value.into());
            }
            point
        };
        let gram_error = if factor.precision() == Precision::Extended { 0.0 } else { factor.contraction() / 16.0 };
        let get_error = |&lambda: &f64| gram_error + 4.0 * f64::EPSILON * (1.0 + get_ratio(lambda)).sqrt();
        let (points, relative_errors) =
            ((0..own_lambdas.len()).map(get_point).collect(), own_lambdas.iter().map(get_error).collect());
        Ok(Self { lambda_indices: first..lambdas.len(), kept, basis, shrinkage, rotated_fits, relative_errors, points })
    }
}

impl<'a> PrimalPath<'a> {
    /// From the problem's Gram matrix, or from one in double-double if that is not precise enough.
    pub fn new(problem: &Problem<'_>, gram: &'a Gram, lambdas: &'a [f64]) -> Result<Self> {
        if let Some(path) = Self::if_precise(gram, problem.regularization(), lambdas)? {
            return Ok(path);
        }
        let gram = problem.gram(Precision::Extended)?;
        let unit_ridge = problem.regularization().with_lambda(1.0).terms(gram.moments()).ridge;
        let rows = problem.rows();
        let check_factor = |factor: &Factor| {
            problem.check_cancelled()?;
            rows.iter().try_for_each(|rows| factor.check_dependences(rows, factor.aliased()))?;
            Ok(true)
        };
        Ok(Self::decompose(Cow::Owned(gram), unit_ridge, lambdas, &check_factor)?.expect("every factor is accepted"))
    }

    /// From a double-double Gram matrix in its rows' own frame, which is as precise as one can be.
    pub fn from_extended(gram: Gram, unit_ridge: Vec<f64>, lambdas: &'a [f64]) -> Result<Self> {
        Ok(Self::decompose(Cow::Owned(gram), unit_ridge, lambdas, &|_| Ok(true))?.expect("every factor is accepted"))
    }

    /// `None` if the Gram matrix is not precise enough at some strength.
    pub fn if_precise(gram: &'a Gram, penalty: &Penalty, lambdas: &'a [f64]) -> Result<Option<Self>> {
        Self::decompose(Cow::Borrowed(gram), penalty.with_lambda(1.0).terms(gram.moments()).ridge, lambdas, &|factor| {
            Ok(is_precise(factor))
        })
    }

    fn decompose(
        gram: Cow<'a, Gram>,
        unit_ridge: Vec<f64>,
        lambdas: &'a [f64],
        is_accepted: &dyn Fn(&Factor) -> Result<bool>,
    ) -> Result<Option<Self>> {
        let (mut windows, mut remaining) = (Vec::new(), lambdas);
        while let Some(&least) = remaining.last() {
            let factor = factor_with_ridge(&gram, &unit_ridge, least);
            if !is_accepted(&factor)? {
                return Ok(None);
            }
            let window = Window::new(&factor, &unit_ridge, remaining)?;
            remaining = &lambdas[..window.lambda_indices.start];
            windows.push(window);
        }
        Ok(Some(Self { gram, unit_ridge, lambdas, windows }))
    }

    /// The fit at one of the strengths, in the frame of the Gram matrix.
    pub fn get_point(&self, lambda_index: usize) -> &[Dd] {
        let window = &self.windows[self.windows.partition_point(|window| window.lambda_indices.start > lambda_index)];
        &window.points[lambda_index - window.lambda_indices.start]
    }

    pub fn get_path(&self) -> Path {
        build_path(self.lambdas, |index| Coefficients::from_frame(self.gram.moments().frame(), self.get_point(index)))
    }
}
