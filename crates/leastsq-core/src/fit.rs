//! A judged answer.

use leastsq_kernels::{Sweep, matrix_view};
use leastsq_linalg::{Dd, Rows};
use ndarray::{Array1, ArrayView1, ArrayView2};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::solver::Answer;
use crate::{Coefficients, Collinear, Epoch, Error, Judge, Options, Problem, Result, Solution, Solver, Stop};

/// What the judge made of an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The excess loss is proved to be within the tolerance.
    Converged,
    /// The bound on the excess loss is above the tolerance.
    NotConverged,
    /// There is no bound.
    Unverified,
}

/// Coefficients, with how they were found and how good they are. It holds no training rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// Zero when the problem has none.
    pub intercept: f64,
    /// One for each feature, in the data's units. Zero where aliased.
    pub coefficients: Vec<f64>,
    /// The features left out because earlier ones explain them.
    pub aliased: Vec<usize>,
    /// The rank, the intercept included, if the solver knows it.
    pub rank: Option<usize>,
    /// The rows with a positive weight.
    pub n_rows: usize,
    /// Half the weighted mean squared error, plus the penalty.
    pub objective: f64,
    /// The square root of the weighted sum of squared residuals, which stays in range where the sum would not.
    pub residual_norm: f64,
    /// The share of the response's variation explained: about its mean, or about zero without an intercept.
    /// `None` for a constant response.
    pub r_squared: Option<f64>,
    /// Whether the response depends on the features to within rounding.
    pub exact: bool,
    /// The judge's verdict.
    pub verdict: Verdict,
    /// A bound on `J / J* - 1` for the optimum `J*`, beyond what rounding the coefficients costs.
    pub excess_loss: Option<f64>,
    /// Under a penalty, the duality gap as a share of the objective.
    pub duality_gap: Option<f64>,
    /// The excess loss that was asked for.
    pub tolerance: f64,
    /// The solver's name.
    pub solver: String,
    /// The method that it used.
    pub route: String,
    /// Why it stopped.
    pub stop: Stop,
    /// The epochs that it ran.
    pub epochs: usize,
    /// Passes over the rows, judging included.
    pub passes: f64,
    /// The seconds spent on proving the answer, where that is work apart from finding it.
    pub judge_seconds: f64,
    /// An estimate of the condition number after centring and scaling.
    pub condition: Option<f64>,
    /// An estimate of the worst coefficient's relative error.
    pub error_estimate: Option<f64>,
    /// The loss as it fell. Long runs keep fewer of their late epochs unless traced.
    pub history: Vec<Epoch>,
    /// What the user should know about this fit.
    pub notices: Vec<String>,
    /// A point near the features' means. Predicting from there loses nothing to large offsets.
    pub centre: Vec<f64>,
    /// The prediction at `centre`.
    pub level: f64,
}

impl Fit {
    pub(crate) fn judge(
        problem: &Problem<'_>,
        solver: &dyn Solver,
        options: &Options,
        solution: Solution,
    ) -> Result<Self> {
        let tolerance = options.tolerance.unwrap_or_else(|| solver.tolerance());
        let evaluation = match solution.answer {
            Answer::Judged(evaluation) => *evaluation,
            Answer::Proposed(proposed) => {
                // Making the judge first blames bad data for the NaNs that it causes.
                let mut judge = Judge::new(problem)?;
                if !proposed.slopes.iter().chain([&proposed.intercept]).all(|value| value.is_finite()) {
                    let reason = "it returned coefficients that are not finite; use the solver auto".to_owned();
                    return Err(Error::Failed { solver: solver.name().to_owned(), reason });
                }
                judge.evaluate_coefficients(&proposed, tolerance)?
            }
        };
        let (frame, point) = (evaluation.frame(), evaluation.point());
        let Coefficients { intercept, slopes } = evaluation.coefficients();
        if !slopes.iter().chain([&intercept]).all(|value| value.is_finite()) {
            return Err(Error::Overflow);
        }
        let last = frame.response();
        let verdict = match evaluation.excess_loss() {
            Some(excess) if excess <= tolerance => Verdict::Converged,
            Some(_) => Verdict::NotConverged,
            None => Verdict::Unverified,
        };
        let mut aliased = solution.aliased;
        aliased.extend(evaluation.aliased_unpenalized.iter().filter(|&&j| slopes[j] == 0.0));
        let mut fit = Self {
            intercept,
            coefficients: slopes,
            aliased,
            rank: solution.rank,
            n_rows: problem.n_rows(),
            objective: evaluation.objective(),
            residual_norm: evaluation.residual_norm(),
            r_squared: evaluation.r_squared(),
            exact: evaluation.is_exact(),
            verdict,
            excess_loss: evaluation.excess_loss(),
            duality_gap: evaluation.duality_gap(),
            tolerance,
            solver: solver.name().to_owned(),
            route: solution.route,
            stop: solution.stop,
            epochs: solution.epochs,
            passes: problem.passes(),
            judge_seconds: evaluation.judge_seconds(),
            condition: solution.condition,
            error_estimate: solution.error_estimate,
            history: solution.history,
            notices: Vec::new(),
            centre: frame.shift[1..last].to_vec(),
            level: (point[0].scaled(frame.scale[0] / frame.scale[last]) + Dd::from(frame.shift[last])).hi,
        };
        fit.add_notices(problem);
        if verdict == Verdict::Converged || options.best_effort {
            Ok(fit)
        } else {
            Err(Error::NotConverged(fit.into()))
        }
    }

    fn add_notices(&mut self, problem: &Problem<'_>) {
        let (n_rows, n_columns) = (problem.n_rows(), problem.n_features() + usize::from(problem.has_intercept()));
        if problem.regularization().is_active() {
            return;
        }
        match problem.collinear_policy() {
            Collinear::Alias if n_columns > n_rows => self.notices.push(format!(
                "there are more columns ({n_columns}) than rows ({n_rows}), so many answers fit equally well; \
                 choose one with --collinear min-norm or a penalty such as --ridge"
            )),
            Collinear::MinNorm if self.rank.is_none_or(|rank| rank < n_columns && !self.aliased.is_empty()) => {
                self.notices.push(format!(
                    "if columns are dependent, the solver {} gives the right fitted values but not the coefficients \
                     of least norm; direct, qr and svd do",
                    self.solver
                ));
            }
            _ => {}
        }
    }

    /// Whether the judge confirmed the tolerance.
    pub fn converged(&self) -> bool {
        self.verdict == Verdict::Converged
    }

    /// The weighted sum of squared residuals.
    pub fn rss(&self) -> f64 {
        self.residual_norm.powi(2)
    }

    /// A prediction for each row of `x`. A row with a NaN gets NaN.
    pub fn predict(&self, x: ArrayView2<'_, f64>) -> Result<Array1<f64>> {
        Error::check_length("columns in x", x.ncols(), self.coefficients.len())?;
        let mut predictions = vec![self.level; x.nrows()];
        let rows = Rows::new(matrix_view(x), faer::ColRef::from_repeated_ref(&0.0, x.nrows()));
        add_product(&rows, &self.centre, &self.coefficients, &mut predictions);
        Ok(predictions.into())
    }

    /// `y` less the predictions.
    pub fn residuals(&self, x: ArrayView2<'_, f64>, y: ArrayView1<'_, f64>) -> Result<Array1<f64>> {
        Error::check_length("values in y", y.len(), x.nrows())?;
        Ok(&y - self.predict(x)?)
    }
}

/// `target += (X - centre) slopes`.
pub(crate) fn add_product(rows: &Rows<'_>, centre: &[f64], slopes: &[f64], target: &mut [f64]) {
    let tile_rows = Sweep::tile_rows(rows);
    let add = |sweep: &mut Sweep<'_>, (index, target): (usize, &mut [f64])| {
        sweep.tile(rows, index * tile_rows..index * tile_rows + target.len()).add_product(slopes, target);
    };
    let sweep = || Sweep::new(centre, centre);
    if target.len() * slopes.len() < 1 << 18 {
        let mut sweep = sweep();
        target.chunks_mut(tile_rows).enumerate().for_each(|task| add(&mut sweep, task));
    } else {
        target.par_chunks_mut(tile_rows).enumerate().with_min_len(16).for_each_init(sweep, add);
    }
}
