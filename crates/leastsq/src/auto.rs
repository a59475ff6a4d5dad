//! The default solver.

use leastsq_cd::CoordinateDescent;
use leastsq_core::{Collinear, Options, Problem, Result, Solution, Solver, Stop};
use leastsq_faer::Direct;
use leastsq_sgd::Svrg;

/// From this many features, a Gram matrix costs more passes than SVRG needs (`examples/experiments/crossover.toml`).
const MANY_FEATURES: usize = 1500;
/// With fewer rows than this for each feature, a sample is no saving.
const ROWS_PER_FEATURE: usize = 20;
/// SVRG needs about half as many. Past them the problem is hard for it.
const EPOCHS: usize = 20;

/// Picks a solver from the problem's shape and penalty, and says which in the fit's route.
///
/// It gives every digit that the data allows. Only a tolerance in the options lets it trade digits for time.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Auto {}

fn exact(problem: &Problem<'_>) -> &'static dyn Solver {
    if problem.regularization().has_l1() { &CoordinateDescent } else { &Direct }
}

fn suits_sampling(problem: &Problem<'_>, options: &Options) -> bool {
    options.tolerance.is_some_and(|tolerance| tolerance >= 1e-10)
        && problem.n_features() >= MANY_FEATURES
        && problem.n_rows() >= ROWS_PER_FEATURE * problem.n_features()
        // Sampling rows from column-major data is over twice as slow.
 && problem.rows().is_some_and(|rows| rows.x.col_stride() == 1)
        && problem.collinear_policy() == Collinear::Alias
        && !(problem.wants_inference() || problem.regularization().has_l1())
}

impl Solver for Auto {
    fn name(&self) -> &str {
        "auto"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        exact(problem).supports(problem)
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        let by = |solver: &dyn Solver, options: &Options| {
            solver.solve(problem, options).map(|solution| {
                let route = format!("{}: {}", solver.name(), solution.route);
                solution.route(route)
            })
        };
        if suits_sampling(problem, options) {
            let solution = by(&Svrg::default(), &Options { epochs: Some(EPOCHS), ..options.clone() })?;
            if matches!(solution.stop, Stop::Tolerance | Stop::Cancelled) {
                return Ok(solution);
            }
        }
        by(exact(problem), options)
    }
}
