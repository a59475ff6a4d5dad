//! What a solver is, and what it hands back.

use leastsq_linalg::Factor;
use serde::{Deserialize, Serialize};

use crate::{Coefficients, Epoch, Evaluation, Options, Problem, Result};

/// A method for a [`Problem`]. Its fields are the method's own settings; shared ones are in [`Options`].
///
/// Call it through [`Problem::fit`], which judges what it returns.
pub trait Solver: Send + Sync {
    /// A short name.
    fn name(&self) -> &str;

    /// Why it cannot solve this problem, if it cannot. By default it needs rows and no penalty.
    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        if problem.regularization().is_active() {
            return Err("it takes no penalty; use auto or cd".to_owned());
        }
        needs_rows(problem)
    }

    /// The excess loss that it promises when the options name none.
    fn tolerance(&self) -> f64 {
        1e-10
    }

    /// Proposes coefficients.
    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution>;
}

fn needs_rows(problem: &Problem<'_>) -> Result<(), String> {
    problem.rows().map(drop).ok_or_else(|| "it needs the rows, and only their summary is known; use auto".to_owned())
}

impl Problem<'_> {
    /// For [`Solver::supports`]: refuses a summary, and an L1 penalty unless `l1`.
    pub fn require(&self, rows: bool, l1: bool) -> Result<(), String> {
        if self.regularization().has_l1() && !l1 {
            return Err("it cannot do an L1 penalty; auto, cd, gd, sgd, minibatch, svrg and linfa can".to_owned());
        }
        if rows { needs_rows(self) } else { Ok(()) }
    }
}

/// Why a solver stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// The method has an end, and came to it.
    Finished,
    /// The judge confirmed the tolerance.
    Tolerance,
    /// The epochs ran out.
    Budget,
    /// Rounding errors prevent progress.
    Stalled,
    /// The observer asked it to.
    Cancelled,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Proposed(Coefficients),
    Judged(Box<Evaluation>),
}

/// A solver's answer, and what it can tell of how it got there.
#[derive(Debug)]
pub struct Solution {
    pub(crate) answer: Answer,
    /// The method used, in a few words.
    pub route: String,
    /// Why it stopped.
    pub stop: Stop,
    /// The epochs run.
    pub epochs: usize,
    /// The loss as it fell.
    pub history: Vec<Epoch>,
    /// The rank, the intercept included, if known.
    pub rank: Option<usize>,
    /// The features left out as aliased.
    pub aliased: Vec<usize>,
    /// An estimate of the condition number after centring and scaling.
    pub condition: Option<f64>,
    /// An estimate of the worst coefficient's relative error.
    pub error_estimate: Option<f64>,
    /// The factor that the solver made, if any. If [`Problem::wants_inference`], it must be good enough for that.
    pub factor: Option<Factor>,
    /// A small matrix with the singular values of the weighted and centred features, if the factor cannot give one.
    pub root: Option<faer::Mat<f64>>,
}

impl Solution {
    /// Coefficients for the judge to look at.
    pub fn new(intercept: f64, slopes: Vec<f64>) -> Self {
        Self::with_answer(Answer::Proposed(Coefficients { intercept, slopes }))
    }

    /// The point of an evaluation, which spares the judge another pass.
    pub fn judged(evaluation: Evaluation) -> Self {
        Self::with_answer(Answer::Judged(Box::new(evaluation)))
    }

    fn with_answer(answer: Answer) -> Self {
        Self {
            answer,
            route: String::new(),
            stop: Stop::Finished,
            epochs: 0,
            history: Vec::new(),
            rank: None,
            aliased: Vec::new(),
            condition: None,
            error_estimate: None,
            factor: None,
            root: None,
        }
    }

    /// Sets the route.
    pub fn route(mut self, route: impl Into<String>) -> Self {
        self.route = route.into();
        self
    }
}
