//! The solution of least norm for wide data with clearly independent rows: ridge regression as its penalty vanishes.

use faer::Mat;
use leastsq_core::{Collinear, Judge, Problem, Result, Solution, Standardized};
use leastsq_linalg::{Cholesky, Precision, RANK_TOLERANCE, Rows};

use crate::kernel::Kernel;
use crate::least_norm::FEW;

/// The least eigenvalue of the rows' Gram matrix must be this share of its trace, which is far above its rounding.
const LEAST_SHARE: f64 = 1e-11;

/// `None` for any other problem, and where the rank is in doubt.
pub(crate) fn solve(problem: &Problem<'_>, tolerance: f64) -> Result<Option<Solution>> {
    let applies = problem.collinear_policy() == Collinear::MinNorm
        && !problem.regularization().is_active()
        && problem.n_features() > problem.n_rows() + FEW;
    let Some(rows) = problem.rows().filter(|_| applies) else { return Ok(None) };
    let mut judge = Judge::new(problem)?;
    let coordinates = Standardized::new(judge.moments());
    let sizes = coordinates.norms();
    let unit = sizes.iter().copied().fold(0.0, f64::max);
    let ridge: Vec<f64> = sizes.iter().map(|&size| if size > 0.0 { (unit / size).powi(2) } else { 0.0 }).collect();
    if ridge.iter().any(|&term| term > 1e100) {
        return Ok(None);
    }
    // Offsets magnify the rounding of the inputs, which the rank rule forgives.
    let (moments, scale) = (judge.moments(), &judge.moments().frame().scale);
    let raw = |j: usize| if sizes[j] > 0.0 { moments.raw_norm(j + 1) / scale[j + 1] / unit } else { 0.0 };
    let rounding = (100.0 * RANK_TOLERANCE).powi(2) * (0..sizes.len()).map(|j| raw(j).powi(2)).sum::<f64>();

    let kernel = Kernel::new(&rows, &coordinates, ridge, Precision::Double);
    problem.check_cancelled()?;
    let least = rounding.max(LEAST_SHARE * kernel.trace());
    let Some(cholesky) = kernel.factor(0.0).filter(|cholesky| cholesky.least_eigenvalue() > least) else {
        return Ok(None);
    };
    let evaluation = judge.evaluate(coordinates.point(&kernel.refine(&cholesky, 0.0).0), 0.0)?;
    if !evaluation.is_within(tolerance) {
        return Ok(None);
    }
    let mut solution = Solution::judged(evaluation).route("f64 Gram matrix of the rows, Cholesky, refinement");
    solution.rank = Some(problem.n_rows());
    solution.root = Some(root(&rows, &kernel, &cholesky) * faer::Scale(unit));
    Ok(Some(solution))
}

/// The factor without the directions that were filled in, so that its square is the kernel.
fn root(rows: &Rows<'_>, kernel: &Kernel<'_>, cholesky: &Cholesky) -> Mat<f64> {
    let entry = |i, j| if i >= j { cholesky.lower()[(i, j)] } else { 0.0 };
    let mut root = Mat::from_fn(rows.n_rows(), rows.n_rows(), entry);
    (0..root.ncols()).for_each(|j| kernel.project(root.col_as_slice_mut(j)));
    root
}
