//! linfa's solvers behind the [`Solver`] trait, for comparison.
//!
//! linfa ignores weights, does not centre for the elastic net, and returns `Ok` on singular or unconverged problems.
//! So it is handed a weighted, centred and scaled copy, and its answer is judged like any other.

use leastsq_core::{Error, Judge, Options, Problem, Result, Solution, Solver, Standardized, Stop};
use linfa::Dataset;
use linfa::traits::Fit;
use linfa_elasticnet::ElasticNet;
use linfa_linear::LinearRegression;
use ndarray016::{Array1, Array2, ShapeBuilder};

/// linfa-linear, or linfa-elasticnet under a penalty.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linfa;

impl Solver for Linfa {
    fn name(&self) -> &str {
        "linfa"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        problem.require(true, true)?;
        let penalty = problem.regularization();
        let mut factors = (0..problem.n_features()).map(|j| penalty.factor(j));
        let mixed = penalty.l1_ratio > 0.0 && penalty.l1_ratio < 1.0;
        if !penalty.is_active() && problem.n_features() + usize::from(problem.has_intercept()) > problem.n_rows() {
            Err("without a penalty it needs at least as many rows as columns; use direct".to_owned())
        } else if penalty.is_active() && factors.any(|factor| factor == 0.0 || (mixed && factor != penalty.factor(0))) {
            Err("it cannot express these penalty factors; use auto or cd".to_owned())
        } else {
            Ok(())
        }
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        let (rows, penalty) = (problem.rows_for("linfa")?, problem.regularization());
        let mut judge = Judge::new(problem)?;
        let (coordinates, tolerance) =
            (Standardized::new(judge.moments()), options.tolerance.unwrap_or(self.tolerance()));
        let features: Vec<usize> =
            (0..problem.n_features()).filter(|&j| coordinates.inverse_norms()[j] > 0.0).collect();
        let mut theta = vec![0.0; problem.n_features()];
        let Some(&first) = features.first() else {
            return Ok(
                Solution::judged(judge.evaluate(coordinates.point(&theta), tolerance)?).route("no column varies")
            );
        };
        // linfa has one strength for all columns, so each is stretched until that is its own.
        let terms = coordinates.penalty(penalty);
        let stretch = |j: usize| match penalty.is_active() {
            true if penalty.has_l1() => terms.l1[first] / terms.l1[j],
            true => (terms.ridge[first] / terms.ridge[j]).sqrt(),
            false => 1.0,
        };
        let columns = coordinates.columns(&rows, &features);
        let mut x = Array2::zeros((rows.n_rows(), features.len()).f());
        for (k, mut column) in x.columns_mut().into_iter().enumerate() {
            column.scaled_add(stretch(features[k]), &ndarray016::aview1(columns.col_as_slice(k)));
        }
        drop(columns);
        let dataset = Dataset::new(x, Array1::from(coordinates.target(&rows)));
        let mut evaluate = |found: &Array1<f64>| {
            features.iter().zip(found).for_each(|(&j, value)| theta[j] = value * stretch(j));
            judge.evaluate(coordinates.point(&theta), tolerance)
        };
        if !penalty.is_active() {
            let model = LinearRegression::new().with_intercept(false).fit(&dataset).map_err(failed)?;
            return Ok(Solution::judged(evaluate(model.params())?).route("linfa-linear"));
        }
        let (strength, elements) = (terms.l1[first] + terms.ridge[first], rows.n_rows() * features.len());
        let budget = options.epochs.unwrap_or((1_000_000_000 / elements).clamp(1000, 200_000));
        // Its own stopping rule never fires for ridge, and it has no warm start, so it is run with growing budgets.
        let mut epochs = budget.min(32);
        loop {
            let settings = ElasticNet::params().with_intercept(false).tolerance(tolerance / 1e3);
            let settings = settings.penalty(strength / rows.n_rows() as f64).l1_ratio(terms.l1[first] / strength);
            let model = settings.max_iterations(epochs.try_into().unwrap_or(u32::MAX)).fit(&dataset).map_err(failed)?;
            let (evaluation, used) = (evaluate(model.hyperplane())?, model.n_steps() as usize);
            rows.count(used * rows.n_rows());
            let stop = match evaluation.is_within(tolerance) {
                true => Stop::Tolerance,
                false if used < epochs => Stop::Finished,
                false if epochs == budget => Stop::Budget,
                false => {
                    epochs = budget.min(4 * epochs);
                    continue;
                }
            };
            let mut solution = Solution::judged(evaluation).route("linfa-elasticnet");
            (solution.stop, solution.epochs) = (stop, used);
            return Ok(solution);
        }
    }
}

fn failed(error: impl ToString) -> Error {
    Error::Failed { solver: "linfa".to_owned(), reason: error.to_string() + "; use the solver auto" }
}
