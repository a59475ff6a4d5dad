//! The normal equations as textbooks give them.

use leastsq_core::{Error, Judge, Options, Problem, Result, Solution, Solver};
use leastsq_linalg::Precision;

/// Past this, no digit of the answer is sure.
const CONTRACTION: f64 = 0.1;

/// Cholesky on the `f64` Gram matrix of the centred columns, with no refinement.
///
/// It loses twice as many digits as the condition number has, and refuses where none would be left.
#[derive(Clone, Copy, Debug, Default)]
pub struct Normal;

impl Solver for Normal {
    fn name(&self) -> &str {
        "normal"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        problem.require(true, false)?;
        if problem.is_wide() { Err("it needs more rows than columns; use direct".to_owned()) } else { Ok(()) }
    }

    fn solve(&self, problem: &Problem<'_>, _: &Options) -> Result<Solution> {
        let mut judge = Judge::factored(problem, Precision::Double, CONTRACTION)?;
        let factor = judge.factor().expect("a problem that is not wide has a factor");
        if factor.precision() != Precision::Double {
            let condition = if factor.contraction() > 1e-17 { factor.condition() } else { f64::INFINITY };
            return Err(Error::IllConditioned { solver: self.name().to_owned(), condition });
        }
        let (rank, condition, aliased) = (factor.rank(), factor.condition(), factor.aliased());
        let point = factor.regression(factor.frame().response());
        let mut solution = Solution::judged(judge.evaluate(point, 0.0)?);
        solution.condition = Some(condition);
        if !problem.regularization().is_active() {
            (solution.rank, solution.aliased) = (Some(rank), aliased.into_iter().map(|j| j - 1).collect());
        }
        Ok(solution.route("f64 Gram matrix, Cholesky"))
    }
}
