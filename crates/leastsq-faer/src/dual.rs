//! Ridge regression with more columns than rows, through a matrix of the rows' square.

use leastsq_core::{Judge, Problem, Result, Solution, Standardized};
use leastsq_linalg::Precision;

use crate::kernel::Kernel;
use crate::ridge_path::fit_reduced_path;

/// From this many rows, halving the matrix's cost pays for one more round of refinement.
const SINGLE_FROM: usize = 200;

/// Solves `(K + I) r = t` for the residual, and refines it against the columns themselves.
///
/// Where columns differ too much in size for that, QR reduces the problem to a square one.
pub(crate) fn solve(problem: &Problem<'_>, mut judge: Judge<'_>, tolerance: f64) -> Result<Solution> {
    let rows = problem.rows_for("wide ridge regression")?;
    let coordinates = Standardized::new(judge.moments());
    let ridge = coordinates.penalty(problem.regularization()).ridge;
    let attempts = [(Precision::Single, 1e-16), (Precision::Double, 1e-12)];
    for &(precision, max_error) in &attempts[usize::from(rows.n_rows() < SINGLE_FROM)..] {
        let kernel = Kernel::new(&rows, &coordinates, ridge.clone(), precision);
        problem.check_cancelled()?;
        let solved = kernel.factor(1.0).map(|cholesky| kernel.refine(&cholesky, 1.0));
        if let Some((theta, _)) = solved.filter(|solved| solved.1 <= max_error) {
            let evaluation = judge.evaluate(coordinates.point(&theta), 0.0)?;
            if evaluation.is_within(tolerance) {
                let route = format!("{} Gram matrix of the rows, Cholesky, refinement", precision.name());
                return Ok(Solution::judged(evaluation).route(route));
            }
        }
    }
    let path = fit_reduced_path(problem, judge.moments(), &[problem.regularization().lambda])?;
    judge.free_weakest_ridge_columns();
    let evaluation = judge.evaluate_coefficients(&path.points[0].coefficients(problem.n_features()), 0.0)?;
    Ok(Solution::judged(evaluation).route("QR of the transpose, double-double Gram matrix, Cholesky"))
}
