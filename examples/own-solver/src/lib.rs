//! Conjugate gradients on the normal equations, as a solver of your own.
//!
//! ```
//! use leastsq::lab::{Entrant, Outcome, RaceSettings, Recipe, Status, conform, race, standard_cases};
//! use leastsq::{Auto, SolverSpec};
//!
//! let mine = Entrant::new(own_solver::ConjugateGradients);
//! let checks = conform(&[mine.clone()], &standard_cases()?)?;
//! assert!(checks.iter().all(|check| check.outcome != Outcome::Failed));
//!
//! let data = Recipe::new(5000, 20).generate()?;
//! let entrants = [mine, "direct".parse::<SolverSpec>()?.entrant()];
//! let race = race(&data.problem()?, &entrants, &Auto::default(), RaceSettings::default())?;
//! assert_eq!(race.solvers[0].status, Status::Reached);
//! println!("{}", race.recommendation);
//! # Ok::<(), leastsq::Error>(())
//! ```

use leastsq::ndarray::{Array1, Array2};
use leastsq::{Judge, Options, Problem, Result, Solution, Solver, Standardized};

/// It takes no penalty, which is what `Solver::supports` assumes unless told otherwise.
pub struct ConjugateGradients;

impl Solver for ConjugateGradients {
    fn name(&self) -> &str {
        "cg"
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        // Standardised columns have the weights, the intercept and the units taken out.
        let (rows, mut judge) = (problem.rows_for("cg")?, Judge::new(problem)?);
        let coordinates = Standardized::new(judge.moments());
        let columns = coordinates.columns(&rows, &(0..problem.n_features()).collect::<Vec<_>>());
        let x = Array2::from_shape_fn(columns.shape(), |place| columns[place]);
        let (mut theta, mut residual) = (Array1::zeros(x.ncols()), Array1::from(coordinates.target(&rows)));
        let mut gradient = residual.dot(&x);
        let (mut direction, small) = (gradient.clone(), 1e-27 * residual.dot(&residual));
        for _ in 0..options.epochs.unwrap_or(1000) {
            problem.check_cancelled()?;
            let size = gradient.dot(&gradient);
            if size <= small {
                break;
            }
            let change = x.dot(&direction);
            let step = size / change.dot(&change);
            theta.scaled_add(step, &direction);
            residual.scaled_add(-step, &change);
            gradient = residual.dot(&x);
            direction = &gradient + direction * (gradient.dot(&gradient) / size);
        }
        let tolerance = options.tolerance.unwrap_or(self.tolerance());
        Ok(Solution::judged(judge.evaluate(coordinates.point(&theta.to_vec()), tolerance)?))
    }
}
