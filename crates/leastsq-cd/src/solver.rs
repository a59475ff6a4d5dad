//! Coordinate descent at one strength.

use leastsq_core::{Judge, Options, Problem, Result, Solution, Solver, Stop};
use leastsq_linalg::Precision;

use crate::active_set::MIN_STEPS_PER_EPOCH;
use crate::extended::ExtendedSolver;
use crate::refine::{Refinement, point_of};
use crate::screening::{MOST_SWEEPS, PathSolver};

/// Up to this many features, the whole Gram matrix costs less than the passes that screening takes.
const GRAM_UP_TO: usize = 400;

/// Coordinate descent, finished by an exact solve on the coefficients that are not zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct CoordinateDescent;

impl Solver for CoordinateDescent {
    fn name(&self) -> &str {
        "cd"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        if problem.is_wide() && !problem.regularization().is_active() {
            return Err("without a penalty it needs more rows than columns; use direct".to_owned());
        }
        Ok(())
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        let (penalty, tolerance) = (problem.regularization(), options.tolerance.unwrap_or(self.tolerance()));
        let screen = problem.is_wide() || (problem.n_features() > GRAM_UP_TO && penalty.has_l1());
        let (mut judge, solver, precision) = if let Some(rows) = problem.rows().filter(|_| screen) {
            let judge = Judge::new(problem)?;
            let solver = PathSolver::of_rows(rows, judge.moments());
            (judge, solver, None)
        } else {
            let (judge, gram) = Judge::with_gram(problem)?;
            (judge, PathSolver::of_gram(&gram), Some(gram.precision()))
        };
        let budget = options.epochs.unwrap_or(MOST_SWEEPS);
        let (supports, mut set) = solver.descend(problem, penalty, &[penalty.lambda], budget, |_| true);
        // A refinement step is cheaper than the judge's work on a loose bound, and usually makes that needless.
        let first_tolerance = if supports.is_empty() || !penalty.has_l1() { tolerance } else { f64::MAX };
        let mut evaluation = judge.evaluate(point_of(&solver.coordinates, &set), first_tolerance)?;
        if !supports.is_empty() {
            let rough = precision == Some(Precision::Single);
            evaluation = Refinement { coordinates: &solver.coordinates, set: &mut set, rough, tolerance }
                .run(&mut judge, evaluation)?;
        }
        let source =
            precision.map_or("a working set".to_owned(), |precision| format!("the {} Gram matrix", precision.name()));
        let mut route = format!("coordinate descent on {source}, exact solve on the support");
        let (mut is_finished, mut epochs) = (!supports.is_empty(), set.sweeps);
        if penalty.has_l1() && epochs < budget && !(is_finished && evaluation.is_within(tolerance) && set.is_resolved())
        {
            let (mut point, max_steps) =
                (evaluation.point().to_vec(), (budget - epochs).saturating_mul(MIN_STEPS_PER_EPOCH).min(MOST_SWEEPS));
            let steps =
                ExtendedSolver::new(problem, judge.moments())?.minimize(judge.terms(), &mut point, max_steps)?;
            (is_finished, epochs) =
                (steps.is_some(), steps.map_or(budget, |steps| epochs + steps.div_ceil(MIN_STEPS_PER_EPOCH)));
            evaluation = judge.evaluate(point, tolerance)?;
            route += ", active set in double-double";
        }
        let mut solution = Solution::judged(evaluation).route(route);
        (solution.stop, solution.epochs) = (if is_finished { Stop::Finished } else { Stop::Budget }, epochs);
        Ok(solution)
    }
}
