//! Which solver, for this problem, at this accuracy.

use leastsq_core::{Problem, Result, Solver};
use serde::{Deserialize, Serialize};

use crate::{Ending, Entrant, Measurement, RaceSettings, Referee, measure};

/// Where an entrant ended up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Its answer is within the target.
    Reached,
    /// It finished above the target.
    Missed,
    /// Its loss grew without bound.
    Diverged,
    /// It ran past the time limit.
    TimedOut,
    /// It gave an error or panicked.
    Failed,
    /// It does not support the problem.
    Skipped,
}

impl Status {
    /// The word for tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reached => "reached",
            Self::Missed => "missed",
            Self::Diverged => "diverged",
            Self::TimedOut => "timed out",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}

/// A solver's true excess loss at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    /// Since the fit began.
    pub seconds: f64,
    /// Over the rows so far.
    pub passes: f64,
    /// As the referee found it.
    pub excess_loss: f64,
}

/// One entrant's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    /// The entrant's label.
    pub name: String,
    /// Where it ended up.
    pub status: Status,
    /// Why, or for one that reached the target, how.
    pub reason: String,
    /// The median time of a whole fit to the target, if it got there.
    pub seconds: Option<f64>,
    /// The first and third quartiles of those times.
    pub spread: Option<[f64; 2]>,
    /// How many runs were timed.
    pub runs: usize,
    /// When it first held a point within each of [`Race::ACCURACIES`].
    pub seconds_to: Vec<Option<f64>>,
    /// Of its final answer.
    pub excess_loss: Option<f64>,
    /// Of its final answer.
    pub digits: Option<f64>,
    /// Over the rows.
    pub passes: Option<f64>,
    /// The most memory that it held beyond the data, where measured.
    pub peak_bytes: Option<u64>,
    /// Its progress.
    pub curve: Vec<CurvePoint>,
}

impl Standing {
    /// Judges a measurement from its coefficients alone, whatever the solver claimed.
    pub fn new(
        name: &str,
        measurement: &Measurement,
        referee: &mut Referee<'_>,
        settings: &RaceSettings,
    ) -> Result<Self> {
        let mut times = measurement.seconds.clone();
        times.sort_by(f64::total_cmp);
        let quartile = |k: usize| times.get((k * times.len().saturating_sub(1) + 2) / 4).copied().unwrap_or(0.0);
        // The snapshots are of the last run, and are stretched to the median one.
        let stretch = measurement.seconds.last().map_or(1.0, |last| quartile(2) / last);
        let mut curve = Vec::new();
        for epoch in &measurement.snapshots {
            let Some(point) =
                epoch.coefficients.as_ref().filter(|point| point.slopes.iter().all(|slope| slope.is_finite()))
            else {
                continue;
            };
            let excess_loss = referee.excess_loss(point).unwrap_or(f64::NAN);
            curve.extend(excess_loss.is_finite().then_some(CurvePoint {
                seconds: epoch.seconds * stretch,
                passes: epoch.passes,
                excess_loss,
            }));
        }
        let score = measurement
            .coefficients
            .as_ref()
            .and_then(|answer| referee.score(answer).ok())
            .filter(|score| score.excess_loss.is_finite());
        let passes = measurement.passes;
        curve.extend(score.map(|score| CurvePoint {
            seconds: quartile(2),
            passes: passes.unwrap_or(0.0),
            excess_loss: score.excess_loss,
        }));
        let (status, reason) = match &measurement.ending {
            Ending::Returned(how) if score.is_some_and(|score| score.excess_loss <= 1.001 * settings.target) => {
                (Status::Reached, how.clone())
            }
            Ending::Returned(_) if measurement.claimed => {
                (Status::Missed, "it claimed a convergence that it lacks".to_owned())
            }
            Ending::Returned(how) => (Status::Missed, format!("it stopped above the target: {how}")),
            Ending::Skipped(reason) => (Status::Skipped, reason.clone()),
            Ending::Diverged(reason) => (Status::Diverged, reason.clone()),
            Ending::TimedOut => (Status::TimedOut, format!("it ran past the limit of {} s", settings.time_limit)),
            Ending::Failed(reason) => (Status::Failed, reason.clone()),
        };
        let reached = status == Status::Reached;
        let first_within =
            |&accuracy: &f64| curve.iter().find(|point| point.excess_loss <= accuracy).map(|point| point.seconds);
        Ok(Self {
            name: name.to_owned(),
            status,
            reason,
            seconds: reached.then(|| quartile(2)),
            spread: reached.then(|| [quartile(1), quartile(3)]),
            runs: if status == Status::Skipped { 0 } else { times.len() },
            seconds_to: Race::ACCURACIES.iter().map(first_within).collect(),
            excess_loss: score.map(|score| score.excess_loss),
            digits: score.map(|score| score.digits),
            passes,
            peak_bytes: measurement.peak_bytes.filter(|_| status != Status::Skipped),
            curve,
        })
    }
}

/// The result of a race.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Race {
    /// The rules.
    #[serde(flatten)]
    pub settings: RaceSettings,
    /// The excess losses behind each standing's `seconds_to`.
    pub accuracies: Vec<f64>,
    /// In the order of entry.
    pub solvers: Vec<Standing>,
    /// The entrant to use, if any reached the target.
    pub recommended: Option<String>,
    /// Why.
    pub recommendation: String,
}

impl Race {
    /// The excess losses that times are given for.
    pub(crate) const ACCURACIES: [f64; 4] = [1e-2, 1e-4, 1e-7, 1e-10];
    /// Times within this ratio of the least count as a tie, which correct digits break.
    const TIE: f64 = 1.15;

    /// Draws the recommendation from the standings.
    pub fn new(solvers: Vec<Standing>, settings: RaceSettings) -> Self {
        let finishers = || solvers.iter().filter_map(|standing| Some((standing, standing.seconds?, standing.digits?)));
        let least = finishers().map(|finisher| finisher.1).fold(f64::INFINITY, f64::min);
        // Among equals the earliest entrant wins, which is the default solver.
        let winner = finishers()
            .filter(|finisher| finisher.1 <= Self::TIE * least)
            .min_by_key(|finisher| -finisher.2.round() as i64);
        let target = settings.target;
        let recommendation = match winner {
            Some((standing, seconds, digits)) => {
                let rank = if seconds == least {
                    "the fastest to reach"
                } else {
                    "within 15% of the fastest, and no less accurate, in reaching"
                };
                format!(
                    "{} was {rank} an excess loss of {target:.0e}, and has {digits:.1} correct digits",
                    standing.name
                )
            }
            None => format!("no solver reached an excess loss of {target:.0e}; raise the target or the time limit"),
        };
        let recommended = winner.map(|winner| winner.0.name.clone());
        Self { settings, accuracies: Self::ACCURACIES.to_vec(), solvers, recommended, recommendation }
    }
}

/// Races entrants in this process. One that overruns is cancelled if it cooperates, and marked either way.
///
/// `helper` proposes the reference where there is no closed form; see [`Referee::new`].
pub fn race(problem: &Problem<'_>, entrants: &[Entrant], helper: &dyn Solver, settings: RaceSettings) -> Result<Race> {
    settings.validate()?;
    let mut referee = Referee::new(problem, helper)?;
    let stand = |entrant: &Entrant| {
        Standing::new(&entrant.label, &measure(problem, entrant, &settings), &mut referee, &settings)
    };
    Ok(Race::new(entrants.iter().map(stand).collect::<Result<_>>()?, settings))
}
