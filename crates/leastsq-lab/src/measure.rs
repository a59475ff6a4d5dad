//! Times one entrant. Nothing here judges, so it can run in another process.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use leastsq_core::{Coefficients, Epoch, Error, Options, Problem, Result, Stop};
use serde::{Deserialize, Serialize};

use crate::Entrant;

/// Quick fits are repeated for at least this long, as a few alone are mostly noise.
const LEAST_SECONDS: f64 = 0.02;

/// The rules of a race.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RaceSettings {
    /// The excess loss to reach.
    pub target: f64,
    /// The seconds that one entrant has. Repeats stop when they are used up.
    pub time_limit: f64,
    /// Timed runs after the warm-up.
    pub repeats: usize,
}

impl Default for RaceSettings {
    fn default() -> Self {
        Self { target: 1e-10, time_limit: 10.0, repeats: 5 }
    }
}

impl RaceSettings {
    /// Checks that the rules make sense.
    pub fn validate(&self) -> Result<()> {
        Error::check_setting(
            self.target > 0.0 && self.target.is_finite(),
            "target",
            self.target,
            "finite and above 0",
        )?;
        Error::check_setting(
            self.time_limit > 0.0 && self.time_limit <= 1e7,
            "time limit",
            self.time_limit,
            "above 0 and at most 1e7 seconds",
        )?;
        Error::check_setting((1..=1000).contains(&self.repeats), "number of repeats", self.repeats, "from 1 to 1000")
    }

    /// When a solver that ignores the limit between epochs is stopped in the middle of a pass.
    pub fn hard_limit(&self) -> Duration {
        Duration::from_secs_f64(1.1 * self.time_limit + 0.05)
    }
}

/// How a run ended, in the solver's own account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// It returned, and this says how.
    Returned(String),
    /// It does not support the problem.
    Skipped(String),
    /// Its loss grew without bound.
    Diverged(String),
    /// It ran past the limit.
    TimedOut,
    /// It gave an error or panicked.
    Failed(String),
}

/// What was seen of one entrant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// How it ended.
    pub(crate) ending: Ending,
    /// The whole time of each run: set-up, copies and its own proof of convergence included.
    pub seconds: Vec<f64>,
    /// Its answer.
    pub coefficients: Option<Coefficients>,
    /// Whether it said that it converged.
    pub(crate) claimed: bool,
    /// Its passes over the rows.
    pub passes: Option<f64>,
    /// Its point after some of the epochs.
    pub snapshots: Vec<Epoch>,
    /// The most bytes that it held beyond the data, where that can be measured.
    pub peak_bytes: Option<u64>,
}

impl From<Ending> for Measurement {
    fn from(ending: Ending) -> Self {
        Self {
            ending,
            seconds: Vec::new(),
            coefficients: None,
            claimed: false,
            passes: None,
            snapshots: Vec::new(),
            peak_bytes: None,
        }
    }
}

/// Runs an entrant once to warm up, and then as often as the settings ask and the limit allows.
pub fn measure(problem: &Problem<'_>, entrant: &Entrant, settings: &RaceSettings) -> Measurement {
    // The threads start outside the clock, as the global pool's do.
    let runs = entrant.options.install(|| {
        let started = Instant::now();
        let (mut last, mut seconds) = (run(problem, entrant, settings), Vec::new());
        while last.claimed
            && (seconds.len() < settings.repeats
                || (seconds.iter().sum::<f64>() < LEAST_SECONDS && seconds.len() < 1000))
        {
            if started.elapsed().as_secs_f64() + last.seconds[0] > settings.time_limit {
                break;
            }
            last = run(problem, entrant, settings);
            seconds.extend(&last.seconds);
        }
        Ok(if seconds.is_empty() { last } else { Measurement { seconds, ..last } })
    });
    runs.unwrap_or_else(|error| Ending::Failed(error.to_string()).into())
}

fn run(problem: &Problem<'_>, entrant: &Entrant, settings: &RaceSettings) -> Measurement {
    let (snapshots, limit) = (Arc::new(Mutex::new(Vec::<Epoch>::new())), settings.time_limit);
    let (seen, started) = (Arc::clone(&snapshots), Instant::now());
    let observer = move |epoch: &Epoch| {
        let (mut seen, seconds) =
            (seen.lock().unwrap_or_else(PoisonError::into_inner), started.elapsed().as_secs_f64());
        // Even steps on a log axis.
        if seen.last().is_none_or(|last| epoch.epoch > last.epoch + last.epoch / 6) {
            seen.push(Epoch { seconds, ..epoch.clone() });
        }
        if seconds > limit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let options = Options {
        tolerance: Some(settings.target),
        best_effort: true,
        observer: Some(Arc::new(observer)),
        deadline: Some(started + settings.hard_limit()),
        ..entrant.options.clone()
    };
    let result = catch_unwind(AssertUnwindSafe(|| problem.fit_with(&*entrant.solver, &options)));
    let seconds = started.elapsed().as_secs_f64();
    let mut measurement: Measurement = match result {
        Ok(Ok(fit)) => {
            let how = if fit.stop == Stop::Budget {
                format!("its budget of {} epochs ran out", fit.epochs)
            } else {
                fit.route.clone()
            };
            let ending = if seconds > limit { Ending::TimedOut } else { Ending::Returned(how) };
            Measurement {
                coefficients: Some((&fit).into()),
                claimed: fit.converged(),
                passes: Some(fit.passes),
                ..ending.into()
            }
        }
        Ok(Err(Error::Cancelled)) => Ending::TimedOut.into(),
        Ok(Err(Error::Unsupported { reason, .. })) => Ending::Skipped(reason).into(),
        Ok(Err(error @ Error::Diverged { .. })) => Ending::Diverged(error.to_string()).into(),
        Ok(Err(error)) => Ending::Failed(error.to_string()).into(),
        Err(panic) => {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Ending::Failed(format!("it panicked: {}", message.unwrap_or("no message"))).into()
        }
    };
    measurement.seconds = vec![seconds];
    measurement.snapshots = std::mem::take(&mut snapshots.lock().unwrap_or_else(PoisonError::into_inner));
    measurement
}
