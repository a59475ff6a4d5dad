//! The exact minimum on a working set.

use leastsq_core::PenaltyTerms;
use leastsq_kernels::dot;

use crate::active_factor::ActiveFactor;
use crate::quadratic::{Copied, Quadratic};

/// A correlation may pass its threshold by this share of the numbers behind it, which is their rounding.
const SLACK: f64 = 2e-15;
/// Rounds of sweeps and solves after which the active-set method takes over. Most problems need under five.
const MAX_ROUNDS: usize = 16;

/// A penalised least-squares problem on some of the features, with its current point.
pub(crate) struct WorkingSet {
    pub features: Vec<usize>,
    pub theta: Vec<f64>,
    pub quadratic: Quadratic,
    pub copied: Copied,
    pub target_norm: f64,
    pub sweeps: usize,
    pub terms: PenaltyTerms,
    factor: ActiveFactor,
    /// Whether sweeps have stalled on these columns, so that later minimisations go straight to the active-set method.
    has_stalled: bool,
}

/// How Newton steps on the support ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SolveOutcome {
    /// On the minimum for the present signs.
    Exact,
    Inexact,
    /// Sweeps have spread the solution over correlated columns, many of which must leave the support one by one.
    Stalled,
}

impl WorkingSet {
    pub fn new(features: Vec<usize>, quadratic: Quadratic, copied: Copied, target_norm: f64) -> Self {
        let (theta, terms) = (vec![0.0; features.len()], PenaltyTerms { ridge: Vec::new(), l1: Vec::new() });
        let factor = ActiveFactor::default();
        Self { features, theta, quadratic, copied, target_norm, sweeps: 0, terms, factor, has_stalled: false }
    }

    /// The features that are not zero, with their values.
    pub fn support(&self) -> Vec<(usize, f64)> {
        self.features.iter().copied().zip(self.theta.iter().copied()).filter(|entry| entry.1 != 0.0).collect()
    }

    pub fn slack(&self) -> f64 {
        SLACK * (self.target_norm + self.theta.iter().map(|entry| entry.abs()).sum::<f64>())
    }

    /// Moves to the minimum under `lambda` times `unit`, unless `stopped` says so first.
    pub fn minimize(&mut self, unit: &PenaltyTerms, lambda: f64, stopped: &dyn Fn(usize) -> bool) -> bool {
        let scaled =
            |terms: &[f64]| self.features.iter().map(|&j| (lambda * terms[j]).min(1e250)).collect::<Vec<f64>>();
        let terms = PenaltyTerms { ridge: scaled(&unit.ridge), l1: scaled(&unit.l1) };
        if self.factor.members.iter().any(|&k| terms.ridge[k] != self.terms.ridge[k]) {
            self.factor = ActiveFactor::default();
        }
        self.terms = terms;
        self.settle(stopped)
    }

    /// Moves to the minimum under the present penalty.
    pub fn settle(&mut self, stopped: &dyn Fn(usize) -> bool) -> bool {
        self.quadratic.reset(&self.copied, &self.theta);
        let (first_sweep, start) = (self.sweeps, self.theta.clone());
        let has_gram = matches!(self.quadratic, Quadratic::Gram { .. });
        let mut outcome = SolveOutcome::Inexact;
        if has_gram && self.has_stalled {
            return self.run_active_set(&|sweeps| stopped(sweeps - first_sweep));
        } else if start.iter().all(|&value| value == 0.0) {
            // Fitting the coordinates with no threshold first keeps the others exactly zero at the largest lambda.
            self.sweep(self.slack(), |_, l1| l1 == 0.0);
            outcome = self.solve_on_support();
        } else if !self.factor.members.is_empty() {
            // Without a factor the solve is expensive, so sweeps settle the support before it.
            outcome = self.solve_on_support();
        }
        for round in 0.. {
            let (slack, is_exact) = (self.slack(), outcome == SolveOutcome::Exact);
            if is_exact && (0..self.theta.len()).all(|k| self.get_violation(k) <= slack) {
                return true;
            }
            if stopped(self.sweeps - first_sweep) {
                break;
            }
            if has_gram && (outcome == SolveOutcome::Stalled || round == MAX_ROUNDS) {
                if outcome == SolveOutcome::Stalled {
                    self.theta = start;
                }
                self.has_stalled = true;
                return self.run_active_set(&|sweeps| stopped(sweeps - first_sweep));
            }
            let mut changes = self.sweep(slack, |value, _| !is_exact || value == 0.0);
            let max_sign_changes = if has_gram { 16.min(self.factor.members.len() / 4) } else { 0 };
            for _ in 0..(8 + round).min(64) {
                if changes <= max_sign_changes || stopped(self.sweeps - first_sweep) {
                    break;
                }
                changes = self.sweep(slack, |_, _| true);
            }
            outcome = self.solve_on_support();
        }
        false
    }

    /// How far the correlation of a coordinate at zero is above its threshold. Zero for other coordinates.
    pub fn get_violation(&self, k: usize) -> f64 {
        if self.theta[k] == 0.0 { self.quadratic.correlation(&self.copied, k).abs() - self.terms.l1[k] } else { 0.0 }
    }

    /// The least squared distance of a column in the support from those before it.
    pub fn get_min_pivot(&self) -> f64 {
        self.factor.get_min_pivot()
    }

    /// Whether rounding errors cannot have decided the minimum that was just found.
    ///
    /// They can where an L1 term is near the slack, and its coordinate is at its threshold or nearly dependent.
    pub fn is_resolved(&self) -> bool {
        let (slack, is_ill_conditioned) = (self.slack(), self.get_min_pivot() < 1e-8);
        let is_in_doubt =
            |k: usize| if self.theta[k] == 0.0 { self.get_violation(k) > -64.0 * slack } else { is_ill_conditioned };
        !(0..self.theta.len()).any(|k| slack > 1e-8 * self.terms.l1[k] && is_in_doubt(k))
    }

    /// Minimises over coordinate `k` alone.
    #[inline]
    pub fn update_coordinate(&mut self, k: usize, correlation: f64) {
        let new = PenaltyTerms::shrink(correlation + self.theta[k], self.terms.l1[k]) / (1.0 + self.terms.ridge[k]);
        self.quadratic.shift(&self.copied, k, new - self.theta[k]);
        self.theta[k] = new;
    }

    /// One round of coordinate descent on the coordinates whose value and L1 term `is_selected` accepts.
    ///
    /// Returns how many signs changed.
    fn sweep(&mut self, slack: f64, is_selected: impl Fn(f64, f64) -> bool) -> usize {
        let (mut changes, mut has_visited) = (0, false);
        for k in 0..self.theta.len() {
            let (old, l1) = (self.theta[k], self.terms.l1[k]);
            if !is_selected(old, l1) {
                continue;
            }
            has_visited = true;
            let correlation = self.quadratic.correlation(&self.copied, k);
            if old != 0.0 || correlation.abs() > l1 + slack {
                self.update_coordinate(k, correlation);
                changes += usize::from(self.theta[k] * old <= 0.0 && (l1 > 0.0 || old == 0.0));
            }
        }
        self.sweeps += usize::from(has_visited);
        changes
    }

    /// Half the loss's downhill slope in a coordinate that is not zero.
    pub fn descent(&self, k: usize) -> f64 {
        self.quadratic.correlation(&self.copied, k)
            - self.terms.ridge[k] * self.theta[k]
            - self.terms.l1[k].copysign(self.theta[k])
    }

    /// Solves the curvature on the support for a vector given by coordinate. `None` if that is singular.
    pub fn newton(&self, descent: impl Fn(usize) -> f64) -> Option<(Vec<usize>, Vec<f64>)> {
        let members: Vec<usize> = match self.quadratic {
            Quadratic::Gram { .. } => self.factor.members.clone(),
            Quadratic::Residual { .. } => (0..self.theta.len()).filter(|&k| self.theta[k] != 0.0).collect(),
        };
        let mut step: Vec<f64> = members.iter().map(|&k| descent(k)).collect();
        match self.quadratic {
            Quadratic::Gram { .. } => self.factor.solve(&mut step),
            Quadratic::Residual { .. } => self.copied.solve(&members, &self.terms.ridge, &mut step)?,
        }
        Some((members, step))
    }

    /// Newton steps with the signs held, dropping coordinates that reach zero.
    fn solve_on_support(&mut self) -> SolveOutcome {
        if self.theta.iter().all(|&value| value == 0.0) {
            self.factor = ActiveFactor::default();
            return SolveOutcome::Exact;
        }
        let (has_gram, mut failed_projections) = (matches!(self.quadratic, Quadratic::Gram { .. }), 0);
        for _ in 0..if has_gram { 32 } else { 3 } {
            self.follow_support();
            let Some((members, step)) = self.newton(|k| self.descent(k)) else { break };
            let blocked = self.first_zero(&members, &step).filter(|blocked| blocked.1 < 1.0);
            let (from, loss) = (self.theta.clone(), self.loss());
            // Stopping every crossing at zero often gains more than stopping the whole step at the first.
            self.advance(&members, &step, 1.0, None);
            if let Some((k, length)) = blocked {
                if self.loss() >= loss {
                    let crossing_count = members.iter().filter(|&&k| self.theta[k] == 0.0).count();
                    self.theta = from;
                    self.advance(&members, &step, length, Some(k));
                    failed_projections += usize::from(4 * crossing_count > members.len());
                }
                if has_gram && failed_projections == 3 {
                    return SolveOutcome::Stalled;
                }
            } else if self.is_stationary(&members) {
                return SolveOutcome::Exact;
            }
        }
        SolveOutcome::Inexact
    }

    /// Whether the gradient on `members` is zero to within rounding.
    pub fn is_stationary(&self, members: &[usize]) -> bool {
        let slack = self.slack();
        members.iter().all(|&k| self.descent(k).abs() <= 64.0 * (slack + SLACK * self.terms.l1[k]))
    }

    fn loss(&self) -> f64 {
        self.quadratic.value(&self.copied, &self.theta) + self.terms.at(self.theta.iter().copied())
    }

    /// The first penalised coordinate that a step brings to zero, and the length at which it does.
    pub fn first_zero(&self, members: &[usize], step: &[f64]) -> Option<(usize, f64)> {
        let shrinking =
            members.iter().zip(step).filter(|&(&k, change)| self.terms.l1[k] > 0.0 && self.theta[k] * change < 0.0);
        shrinking.map(|(&k, change)| (k, -self.theta[k] / change)).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    pub fn advance(&mut self, members: &[usize], step: &[f64], length: f64, zeroed: Option<usize>) {
        for (&k, change) in members.iter().zip(step) {
            let new = self.theta[k] + length * change;
            let crossed = self.terms.l1[k] > 0.0 && new * self.theta[k] <= 0.0;
            self.theta[k] = if crossed || zeroed == Some(k) { 0.0 } else { new };
        }
        self.quadratic.reset(&self.copied, &self.theta);
    }

    /// Brings the factor to the support, first shrinking the support until its columns are independent.
    pub fn follow_support(&mut self) {
        loop {
            let Quadratic::Gram { gram, .. } = &self.quadratic else { return };
            let entry = |i: usize, j: usize| gram[(i, j)] + if i == j { self.terms.ridge[j] } else { 0.0 };
            let support: Vec<usize> = (0..self.theta.len()).filter(|&k| self.theta[k] != 0.0).collect();
            let leaving: Vec<usize> =
                (0..self.factor.members.len()).filter(|&place| self.theta[self.factor.members[place]] == 0.0).collect();
            let entering = support.len() + leaving.len() - self.factor.members.len();
            let could_be_independent = self.copied.target.is_empty()
                || support.len() < self.copied.target.len()
                || self.terms.ridge.iter().any(|&ridge| ridge > 0.0);
            if 4 * leaving.len() + entering > 64.max(support.len() / 2) && could_be_independent {
                self.factor = ActiveFactor::new(&support, entry);
            } else {
                leaving.into_iter().rev().for_each(|place| self.factor.remove(place));
            }
            let mut present = vec![false; self.theta.len()];
            self.factor.members.iter().for_each(|&k| present[k] = true);
            let mut missing = support.into_iter().filter(|&k| !present[k]);
            let Some((dependent, regression)) = missing.find_map(|k| Some((k, self.factor.push(k, entry).err()?)))
            else {
                return;
            };
            self.leave_dependence(dependent, regression);
        }
    }

    /// Along a dependence only the penalty changes. Goes downhill until some coordinate reaches zero.
    fn leave_dependence(&mut self, dependent: usize, mut step: Vec<f64>) {
        let members: Vec<usize> = self.factor.members.iter().copied().chain([dependent]).collect();
        step.push(-1.0);
        let slope = dot(&step, &members.iter().map(|&k| self.descent(k)).collect::<Vec<f64>>());
        let flat = slope.abs() <= self.slack() * step.iter().map(|entry| entry.abs()).sum::<f64>() / 8.0;
        let own = self.theta[dependent];
        let sign = if flat { own.signum() } else { slope.signum() };
        step.iter_mut().for_each(|entry| *entry *= sign);
        let to_own_zero = (dependent, own * sign);
        let (zeroed, length) =
            self.first_zero(&members, &step).filter(|first| !flat || first.1 < own.abs()).unwrap_or(to_own_zero);
        self.advance(&members, &step, length, Some(zeroed));
    }
}
