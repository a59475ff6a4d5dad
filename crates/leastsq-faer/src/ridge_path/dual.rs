//! Wide ridge paths from the eigendecomposition of the rows' Gram matrix `K`.
//!
//! The residuals are `lambda (K + lambda)^-1 t`, and the same matrix has `1 - leverage` on its diagonal.

use faer::{ColRef, Mat, Side};
use leastsq_core::{Path, PathPoint, Problem, Result, Standardized};
use leastsq_linalg::{Moments, Precision};

use super::{ErrorSums, report_decomposition_failure};
use crate::kernel::Kernel;

/// The largest error in an eigenvalue of `K + lambda`, relative to the least one.
const TOLERANCE: f64 = 1e-8;

pub(super) struct DualPath {
    pub path: Path,
    pub errors: ErrorSums,
}

impl DualPath {
    /// `None` where `f64` cannot resolve the small eigenvalues of `K` beside its large ones.
    pub fn new(problem: &Problem<'_>, moments: &Moments, lambdas: &[f64]) -> Result<Option<Self>> {
        let (rows, coordinates) = (problem.rows_for("a wide ridge path")?, Standardized::new(moments));
        let ridge = coordinates.penalty(&problem.regularization().with_lambda(1.0)).ridge;
        let kernel = Kernel::new(&rows, &coordinates, ridge, Precision::Double);
        problem.check_cancelled()?;
        let (row_count, unpenalized_rank) = (rows.n_rows(), kernel.basis.ncols());
        let fits_a_row_alone = kernel.basis.row_iter().any(|row| row.squared_norm_l2() > 1.0 - 1e-6);
        if fits_a_row_alone || !kernel.unprojected_max.is_normal() || !kernel.matrix.is_all_finite() {
            return Ok(None);
        }
        // A negative eigenvalue marks the unpenalised directions, which leave no residual.
        let marked = &kernel.matrix - &kernel.basis * kernel.basis.transpose() * faer::Scale(kernel.unprojected_max);
        let eigen = marked.self_adjoint_eigen(Side::Lower).map_err(report_decomposition_failure)?;
        let values: Vec<f64> = eigen.S().column_vector().iter().skip(unpenalized_rank).copied().collect();
        let rounding = f64::EPSILON * values[values.len() - 1].max(kernel.unprojected_max);
        if rounding > TOLERANCE * (values[0] + lambdas[lambdas.len() - 1]) {
            return Ok(None);
        }
        let vectors = eigen.U().get(.., unpenalized_rank..);
        let projections = vectors.transpose() * ColRef::from_slice(&coordinates.target(&rows));
        let inverses = Mat::from_fn(values.len(), lambdas.len(), |j, k| 1.0 / (values[j] + lambdas[k]));
        let duals = vectors * Mat::from_fn(values.len(), lambdas.len(), |j, k| inverses[(j, k)] * projections[j]);
        let diagonals = Mat::from_fn(row_count, values.len(), |i, j| vectors[(i, j)].powi(2)) * inverses;
        let (mut errors, mut thetas) = (ErrorSums::zeros(lambdas.len()), kernel.coefficients(duals.as_ref()));
        let fit_point = |(k, &lambda): (usize, &f64)| {
            errors.add_rows(k, (0..row_count).map(|i| (duals[(i, k)] / diagonals[(i, k)], 1.0 / rows.weight(i))));
            kernel.fit_spared(thetas.col_as_slice_mut(k));
            PathPoint::new(lambda, &coordinates, &Vec::from_iter(thetas.col_as_slice(k).iter().copied().enumerate()))
        };
        let path = Path { points: lambdas.iter().enumerate().map(fit_point).collect() };
        Ok(Some(Self { path, errors }))
    }
}
