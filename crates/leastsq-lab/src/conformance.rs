//! Holds solvers to what they claim, against the exact oracle.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use leastsq_core::{Error, Fit, Options, Penalty, Problem, Result};
use serde::Serialize;

use crate::{Data, Entrant, Oracle, Score};

/// A problem for the suite.
#[derive(Clone, Debug)]
pub struct Case {
    /// Its name in tables.
    pub name: String,
    /// Its arrays.
    pub data: Data,
    /// Its penalty.
    pub penalty: Penalty,
    /// The digits owed by a solver that promises all that the data allows.
    pub digits: f64,
    /// Whether other solvers may give up on it, as long as they say so.
    pub hard: bool,
}

impl Case {
    /// The budget on a hard case: where giving up is allowed, it should not take long.
    pub const HARD_EPOCHS: usize = 10_000;

    /// An unpenalised case that every solver must manage.
    pub fn new(name: impl Into<String>, data: Data) -> Self {
        Self { name: name.into(), data, penalty: Penalty::default(), digits: 14.0, hard: false }
    }
}

/// How a solver fared on a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It was as accurate as it claimed and promised.
    Passed,
    /// It does not support the problem.
    Skipped,
    /// It said that it could not reach its accuracy, on a case where that is allowed.
    Declined,
    /// It missed its accuracy, or claimed one that it lacked.
    Failed,
}

/// One solver on one case.
#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// The case's name.
    pub case: String,
    /// The entrant's label.
    pub solver: String,
    /// The verdict.
    pub outcome: Outcome,
    /// Why, unless it passed.
    pub reason: Option<String>,
    /// The true accuracy of its answer, if it gave one.
    #[serde(flatten)]
    pub score: Option<Score>,
    /// The time of one fit.
    pub seconds: f64,
}

/// Runs every entrant on every case.
pub fn conform(entrants: &[Entrant], cases: &[Case]) -> Result<Vec<Check>> {
    let mut checks = Vec::new();
    for case in cases {
        let problem = case.data.problem()?.penalty(case.penalty.clone())?;
        let oracle = Oracle::new(&problem)?;
        checks.extend(entrants.iter().map(|entrant| check(entrant, case, &problem, &oracle)));
    }
    Ok(checks)
}

fn check(entrant: &Entrant, case: &Case, problem: &Problem<'_>, oracle: &Oracle) -> Check {
    let epochs = entrant.options.epochs.or(case.hard.then_some(Case::HARD_EPOCHS));
    let (options, started) = (Options { epochs, ..entrant.options.clone() }, Instant::now());
    let result = catch_unwind(AssertUnwindSafe(|| problem.fit_with(&*entrant.solver, &options)));
    let (seconds, mut score) = (started.elapsed().as_secs_f64(), None);
    let (outcome, reason) = match result {
        Err(_) => (Outcome::Failed, Some("it panicked".to_owned())),
        Ok(Err(Error::Unsupported { reason, .. })) => (Outcome::Skipped, Some(reason)),
        Ok(Err(error)) => {
            if let Error::NotConverged(fit) = &error {
                score = Some(oracle.score(&(&**fit).into()));
            }
            let allowed = case.hard && error.is_inaccuracy() && !entrant.promises_digits;
            (if allowed { Outcome::Declined } else { Outcome::Failed }, Some(error.to_string()))
        }
        Ok(Ok(fit)) => {
            let fault = fault(entrant, case, &fit, oracle, *score.insert(oracle.score(&(&fit).into())));
            (if fault.is_some() { Outcome::Failed } else { Outcome::Passed }, fault)
        }
    };
    Check { case: case.name.clone(), solver: entrant.label.clone(), outcome, reason, score, seconds }
}

fn fault(entrant: &Entrant, case: &Case, fit: &Fit, oracle: &Oracle, score: Score) -> Option<String> {
    let Score { digits, excess_loss } = score;
    let claimed_digits = fit.error_estimate.map_or(0.0, |error| -error.log10());
    let coefficient_digits = fit.error_estimate.map_or(0.0, |_| oracle.count_coefficient_digits(&fit.into()));
    if excess_loss > 1.001 * fit.tolerance {
        Some(format!("it claims an excess loss within {:.0e}, but has {excess_loss:.1e}", fit.tolerance))
    } else if claimed_digits > coefficient_digits + 0.01 {
        Some(format!("its error estimate claims {claimed_digits:.1} digits, but it has {coefficient_digits:.1}"))
    } else if entrant.promises_digits && digits < case.digits {
        Some(format!("it owes {} digits, but has {digits:.1}", case.digits))
    } else if fit.rank.is_some() && fit.aliased != oracle.aliased() {
        Some(format!("it aliased {:?}, but the rank rule gives {:?}", fit.aliased, oracle.aliased()))
    } else {
        None
    }
}
