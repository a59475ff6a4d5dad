//! Direct solvers for least squares and ridge regression.

mod accuracy;
mod direct;
mod dual;
mod graded_qr;
mod interpolate;
mod kernel;
mod least_norm;
mod normal;
mod orthogonal;
mod ridge_path;
mod row_space;

pub use direct::Direct;
use leastsq_core::{Collinear, Evaluation, Judge, Problem, Result, Solution};
pub use normal::Normal;
pub use orthogonal::{Qr, Svd};
pub use ridge_path::{LeaveOneOut, fit_ridge_path, fit_ridge_path_to_gram, leave_one_out};

/// Completes the fit on the kept columns: the policy for dependent ones, and what the factor knows.
fn finish(problem: &Problem<'_>, mut judge: Judge<'_>, basic: Evaluation) -> Result<Solution> {
    let Some(factor) = judge.factor() else { return Ok(Solution::judged(basic)) };
    let (rank, condition, aliased) = (factor.rank(), factor.condition(), factor.aliased());
    let mut solution = if !judge.get_dependent_penalized_columns().is_empty() {
        // A ridge term too weak for the factor still decides how dependent columns share their effect.
        let root_ridge: Vec<f64> = judge.terms().ridge.iter().map(|term| term.sqrt()).collect();
        let point = least_norm::project_out_null_space(factor, &root_ridge, basic.point());
        Solution::judged(judge.evaluate(point, 0.0)?)
    } else if problem.regularization().is_active() {
        Solution::judged(basic)
    } else if problem.collinear_policy() == Collinear::MinNorm && !aliased.is_empty() {
        let (point, root) = least_norm::least_norm(problem, factor, basic.point());
        let mut solution = Solution::judged(judge.evaluate(point, 0.0)?);
        (solution.rank, solution.root) = (Some(rank), root);
        solution
    } else {
        let mut solution = Solution::judged(basic);
        (solution.rank, solution.aliased) = (Some(rank), aliased.into_iter().map(|j| j - 1).collect());
        solution
    };
    solution.condition = Some(condition);
    solution.factor = judge.into_factor();
    Ok(solution)
}

/// A matrix product on one thread, whose bits do not depend on the thread count.
fn product(left: faer::MatRef<'_, f64>, right: faer::MatRef<'_, f64>) -> faer::Mat<f64> {
    let mut product = faer::Mat::zeros(left.nrows(), right.ncols());
    faer::linalg::matmul::matmul(&mut product, faer::Accum::Replace, left, right, 1.0, faer::Par::Seq);
    product
}

/// The judge whose factor a solver of this crate starts from.
fn judge<'a>(problem: &'a Problem<'a>, start: leastsq_linalg::Precision, contraction: f64) -> Result<Judge<'a>> {
    if problem.wants_inference() { Judge::for_inference(problem) } else { Judge::factored(problem, start, contraction) }
}
