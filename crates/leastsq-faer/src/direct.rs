//! The default solver.

use leastsq_core::{Collinear, Evaluation, Judge, Options, Problem, Result, Solution, Solver};
use leastsq_linalg::{Factor, Precision};

use crate::accuracy::Accuracy;

/// A factor this good gains at least two digits a pass, which is cheaper than the next precision.
const CONTRACTION: f64 = 1e-2;
/// The worst coefficient's relative error at which refinement stops. The estimate is rarely within 30 times of it.
const TARGET: f64 = 3e-15;
const MOST_PASSES: usize = 12;

/// Every digit that the data allows, at about the cost of the normal equations.
///
/// It factors a Gram matrix in the cheapest arithmetic that the conditioning permits, then refines the answer with
/// residuals in double-double. The result has the same bits for any number of threads.
#[derive(Clone, Copy, Debug, Default)]
pub struct Direct;

impl Solver for Direct {
    fn name(&self) -> &str {
        "direct"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        problem.require(false, false)
    }

    fn solve(&self, problem: &Problem<'_>, _: &Options) -> Result<Solution> {
        if let Some(solution) = crate::interpolate::solve(problem, self.tolerance())? {
            return Ok(solution);
        }
        let start = Precision::cheapest_to_refine(problem.n_rows(), problem.n_features());
        let mut judge = crate::judge(problem, start, CONTRACTION)?;
        let Some(factor) = judge.factor() else { return crate::dual::solve(problem, judge, self.tolerance()) };
        let (precision, short_rank) = (factor.precision(), !factor.aliased().is_empty());
        let (evaluation, error, passes) = refine(problem, &mut judge)?;
        let mut solution = crate::finish(problem, judge, evaluation)?;
        let moved = short_rank && problem.collinear_policy() == Collinear::MinNorm;
        solution.error_estimate = (!moved && !problem.regularization().is_active()).then_some(error);
        let refinement = match passes {
            0 => String::new(),
            1 => ", 1 refinement pass".to_owned(),
            _ => format!(", {passes} refinement passes"),
        };
        Ok(solution.route(format!("{} Gram matrix, Cholesky{refinement}", precision.name())))
    }
}

/// The refined point, its worst relative error and the passes spent.
fn refine(problem: &Problem<'_>, judge: &mut Judge<'_>) -> Result<(Evaluation, f64, usize)> {
    let factor: &Factor = judge.factor().expect("the caller checked");
    let accuracy = Accuracy::new(factor, &judge.terms().ridge);
    let (last, unit) = (factor.frame().response(), factor.frame().scale[factor.frame().response()]);
    let point = factor.regression(last);
    let reported = |point: &[_], error| (accuracy.relative(point, error, false) + f64::EPSILON / 2.0).min(1.0);
    let mut error = accuracy.unrefined(&point);
    if !problem.can_read_rows() || accuracy.relative(&point, error, true) <= TARGET {
        let error = reported(&point, error);
        return Ok((judge.evaluate(point, 0.0)?, error, 0));
    }
    let mut evaluation = judge.evaluate_on_rows(point, 0.0)?;
    let (mut passes, mut earlier_step, mut drift) = (1, f64::INFINITY, 0.0);
    loop {
        let step = accuracy.size(evaluation.step());
        let limit = accuracy.limit(evaluation.point(), evaluation.residual_norm() * unit);
        let stalled = step > earlier_step / 2.0;
        // Two steps show the true rate, which is usually far below its bound.
        let contraction =
            if passes == 1 { accuracy.contraction() } else { accuracy.contraction().min(100.0 * step / earlier_step) };
        error = if stalled { 2.0 * step } else { contraction.min(1.0) * step };
        let loss_is_known =
            evaluation.is_exact() || contraction * evaluation.step_share() <= TARGET * (1.0 - evaluation.step_share());
        let accurate = error <= limit || accuracy.relative(evaluation.point(), error, true) <= TARGET;
        if (accurate && loss_is_known) || stalled || passes == MOST_PASSES {
            let untaken = if accuracy.contraction() < 0.25 { 0.0 } else { step };
            let evaluation = judge.take_step(evaluation)?;
            let error = reported(evaluation.point(), error + limit + untaken + drift);
            return Ok((evaluation, error, passes));
        }
        drift += accuracy.plain(step);
        let plain = accuracy.relative(evaluation.point(), drift, true) <= TARGET;
        (evaluation, drift) =
            (judge.after_step(&evaluation, evaluation.step(), plain, 0.0)?, if plain { drift } else { 0.0 });
        (passes, earlier_step) = (passes + 1, step);
    }
}
