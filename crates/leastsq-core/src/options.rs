//! What every solver shares about how to run.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::{Coefficients, Error, Fit, Problem, Result};

/// Called after each epoch. `Break` stops the solver at its current point.
pub type Observer = Arc<dyn Fn(&Epoch) -> ControlFlow<()> + Send + Sync>;

/// Settings that affect the work done, never the optimum.
///
/// ```
/// # use leastsq_core::Options;
/// let options = Options { epochs: Some(100), seed: 7, ..Options::default() };
/// ```
#[derive(Clone, Default)]
pub struct Options {
    /// The excess loss to reach, if not the solver's own. Zero spends the whole budget.
    pub tolerance: Option<f64>,
    /// A cap on the epochs, if not one that follows from the problem's size.
    pub epochs: Option<usize>,
    /// Seeds shuffling and random starts.
    pub seed: u64,
    /// Where iterative solvers begin.
    pub start: Start,
    /// Returns a fit that missed the tolerance, with its verdict, instead of an error.
    pub best_effort: bool,
    /// Records the exact loss, gradient norm and coefficients of every epoch, which may cost a pass each.
    pub trace: bool,
    /// A number of threads for this fit alone, if not rayon's current pool.
    pub threads: Option<usize>,
    /// Sees each epoch.
    pub observer: Option<Observer>,
    /// Setting this flag ends the fit with [`Error::Cancelled`], even in the middle of a pass.
    pub cancel: Option<Arc<AtomicBool>>,
    /// So does reaching this time.
    pub deadline: Option<Instant>,
}

impl Options {
    /// Checks the settings and runs `work` on the threads that they ask for.
    pub fn install<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        let tolerance = self.tolerance.unwrap_or(0.0);
        Error::check_setting(
            tolerance.is_finite() && tolerance >= 0.0,
            "tolerance",
            tolerance,
            "finite and not negative",
        )?;
        Error::check_setting(self.epochs != Some(0), "number of epochs", 0, "at least 1")?;
        let Some(threads) = self.threads.filter(|&threads| threads != rayon::current_num_threads()) else {
            return work();
        };
        Error::check_setting((1..=1024).contains(&threads), "number of threads", threads, "from 1 to 1024")?;
        match rayon::ThreadPoolBuilder::new().num_threads(threads).build() {
            Ok(pool) => pool.install(work),
            Err(error) => Err(Error::Setting {
                name: "number of threads",
                value: format!("{threads} ({error})"),
                expected: "few enough for the system to start".into(),
            }),
        }
    }
}

/// Where an iterative solver begins.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Start {
    /// All coefficients zero.
    #[default]
    Zero,
    /// Standard normal coordinates, drawn from the seed.
    Random,
    /// These coefficients.
    At(Coefficients),
}

impl Start {
    pub(crate) fn validate(&self, problem: &Problem<'_>) -> Result<()> {
        let Self::At(start) = self else { return Ok(()) };
        Error::check_length("start coefficients", start.slopes.len(), problem.n_features())?;
        let mut values = start.slopes.iter().chain([&start.intercept]);
        values.try_for_each(|value| Error::check_setting(value.is_finite(), "start value", value, "finite"))
    }
}

impl From<&Fit> for Coefficients {
    fn from(fit: &Fit) -> Self {
        Self { intercept: fit.intercept, slopes: fit.coefficients.clone() }
    }
}

impl From<&Fit> for Start {
    /// A warm start.
    fn from(fit: &Fit) -> Self {
        Self::At(fit.into())
    }
}

/// The state after one epoch of an iterative solver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// Its number, from 1.
    pub epoch: usize,
    /// The objective. Between the judge's looks, stochastic solvers give the mean over the epoch's batches.
    pub loss: f64,
    /// The judge's latest bound on the excess loss.
    pub excess_loss: Option<f64>,
    /// Passes over the rows so far, set-up and judging included.
    pub passes: f64,
    /// Seconds since the solver began.
    pub seconds: f64,
    /// When tracing, the norm of the objective's gradient in the data's units.
    pub gradient_norm: Option<f64>,
    /// The current point. Observers always see it, and the history keeps it when tracing.
    pub coefficients: Option<Coefficients>,
}
