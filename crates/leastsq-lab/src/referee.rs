//! A high-precision reference for problems too large for exact arithmetic.

use leastsq_core::{Coefficients, Error, Judge, Options, Problem, Result, Solver};
use leastsq_linalg::{Dd, Precision, plain_gram_times};
use serde::{Deserialize, Serialize};

/// How good some coefficients really are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Score {
    /// `-log10` of the worst coefficient's relative error, from 0 to 16. On short rank, that of the fitted values.
    pub digits: f64,
    /// `J / J* - 1`, beyond what rounding the coefficients costs.
    pub excess_loss: f64,
}

/// Correct digits, from each coefficient's error and true value as contributions to the fit.
pub(crate) fn digits(errors: &[f64], wanted: &[f64]) -> f64 {
    let floor = 1e-8 * wanted.iter().copied().fold(0.0, f64::max);
    let relative =
        errors.iter().zip(wanted).filter(|pair| *pair.0 != 0.0).map(|(error, wanted)| error / wanted.max(floor));
    (-relative.fold(0.0, |worst: f64, error| if error.is_nan() { 1.0 } else { worst.max(error) }).log10())
        .clamp(0.0, 16.0)
        + 0.0
}

/// Scores coefficients against an optimum that is checked by its own gradient, never against a contestant.
pub struct Referee<'a> {
    problem: &'a Problem<'a>,
    judge: Judge<'a>,
    optimum: Vec<Dd>,
    objective: f64,
    /// Whether the judge's bound is the exact excess loss.
    sharp: bool,
}

impl<'a> Referee<'a> {
    /// Refines the optimum with double-double residuals until the Newton step stops shrinking.
    ///
    /// Under an L1 penalty, or ridge on wide data, `helper` proposes it and the optimality conditions must confirm it.
    pub fn new(problem: &'a Problem<'a>, helper: &dyn Solver) -> Result<Self> {
        let mut judge = Judge::factored(problem, Precision::cheapest_for(problem.n_features()), 1e-6)?;
        let smooth = judge.factor().filter(|_| !problem.regularization().has_l1());
        let Some(start) = smooth.map(|factor| factor.regression(factor.frame().response())) else {
            let fit = problem.fit_with(helper, &Options { best_effort: true, ..Options::default() })?;
            let mut evaluation = judge.evaluate_coefficients(&(&fit).into(), 1e-13)?;
            if !evaluation.is_within(1e-12) {
                judge.free_weakest_ridge_columns();
                evaluation = judge.evaluate_coefficients(&(&fit).into(), 1e-13)?;
            }
            if !evaluation.is_within(1e-12) {
                let reason =
                    "its answer is not accurate enough to serve as the reference; raise the penalty".to_owned();
                return Err(Error::Failed { solver: helper.name().to_owned(), reason });
            }
            return Ok(Self {
                problem,
                judge,
                optimum: evaluation.point().to_vec(),
                objective: evaluation.objective(),
                sharp: false,
            });
        };
        let mut evaluation = judge.evaluate_on_rows(start, 0.0)?;
        for _ in 0..12 {
            let next = judge.evaluate_on_rows(evaluation.moved_by(evaluation.step()), 0.0)?;
            let settled = next.step_share() >= evaluation.step_share() / 4.0 || next.step_share() < 1e-54;
            evaluation = next;
            if settled {
                break;
            }
        }
        Ok(Self {
            problem,
            judge,
            optimum: evaluation.point().to_vec(),
            objective: evaluation.objective(),
            sharp: true,
        })
    }

    /// The least objective.
    pub fn objective(&self) -> f64 {
        self.objective
    }

    /// The excess loss of some coefficients, judged afresh.
    pub fn excess_loss(&mut self, coefficients: &Coefficients) -> Result<f64> {
        let evaluation = self.judge.evaluate_coefficients(coefficients, 0.0)?;
        let by_difference = (evaluation.objective() / self.objective - 1.0).max(0.0);
        Ok(match evaluation.excess_loss() {
            Some(bound) if self.sharp => bound,
            // A difference of objectives is blind below their rounding.
            Some(bound) => bound.min(by_difference.max(f64::EPSILON)),
            None if self.sharp => by_difference.max(1.0),
            None => by_difference.max(f64::EPSILON),
        })
    }

    /// The accuracy of some coefficients, judged afresh.
    pub fn score(&mut self, coefficients: &Coefficients) -> Result<Score> {
        let excess_loss = self.excess_loss(coefficients)?;
        let (moments, frame) = (self.judge.moments(), self.judge.moments().frame());
        let errors: Vec<Dd> = coefficients
            .in_frame(frame)
            .into_iter()
            .zip(&self.optimum)
            .map(|(found, &wanted)| found - wanted)
            .collect();
        let last = frame.response();
        let short_rank = self.sharp
            && !self.problem.regularization().is_active()
            && self.judge.factor().is_some_and(|factor| !factor.aliased().is_empty());
        if let Some(rows) = self.problem.rows().filter(|_| short_rank) {
            let norm = |vector: &[Dd], level: f64| {
                let mut rounded: Vec<f64> = vector.iter().map(|entry| entry.hi).collect();
                rounded[0] += level;
                plain_gram_times(&rows, frame, &rounded)[last].sqrt()
            };
            return Ok(Score {
                digits: digits(&[norm(&errors, 0.0)], &[norm(&self.optimum, frame.offset(last))]),
                excess_loss,
            });
        }
        let contributions = |vector: &[Dd], level: f64| {
            let intercept = (1..last).fold(vector[0] + level.into(), |sum, j| sum - vector[j] * frame.offset(j));
            (0..last)
                .map(|j| if j == 0 { intercept } else { vector[j] }.hi.abs() * moments.raw_norm(j))
                .collect::<Vec<f64>>()
        };
        Ok(Score {
            digits: digits(&contributions(&errors, 0.0), &contributions(&self.optimum, frame.offset(last))),
            excess_loss,
        })
    }
}
