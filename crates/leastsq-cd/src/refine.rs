//! Brings a minimum to full accuracy with the judge's gradient, which is finer than the working set's.

use leastsq_core::{Evaluation, Judge, Result, Standardized};
use leastsq_linalg::Dd;

use crate::minimize::WorkingSet;

const MOST_ROUNDS: usize = 8;
/// A step of under this share of the largest coordinate is not worth a pass.
const NEGLIGIBLE: f64 = 1e-14;
/// After a step of under this share, a pass in `f64` finds the new gradient to full accuracy.
const PLAIN: f64 = 1e-8;
/// A start this close to the minimum needs only a few.
const MOST_SWEEPS: usize = 100;

/// The working set's point in the judge's frame.
pub(crate) fn point_of(coordinates: &Standardized, set: &WorkingSet) -> Vec<Dd> {
    let mut theta = vec![0.0; coordinates.inverse_norms().len()];
    set.support().into_iter().for_each(|(j, value)| theta[j] = value);
    coordinates.point(&theta)
}

pub(crate) struct Refinement<'a> {
    pub coordinates: &'a Standardized,
    pub set: &'a mut WorkingSet,
    /// Whether the set's Gram matrix is in `f32`. Its columns are then well conditioned, but its support may be wrong.
    pub rough: bool,
    pub tolerance: f64,
}

impl Refinement<'_> {
    pub fn run(mut self, judge: &mut Judge<'_>, mut evaluation: Evaluation) -> Result<Evaluation> {
        for _ in 0..MOST_ROUNDS {
            if self.rough && self.changes_support(&evaluation) {
                evaluation = judge.evaluate(point_of(self.coordinates, self.set), self.tolerance)?;
                continue;
            }
            let Some((step, share)) = self.newton_step(&evaluation) else { break };
            evaluation = match evaluation.is_within(self.tolerance) {
                true if share <= NEGLIGIBLE => break,
                true if share <= PLAIN || self.rough => judge.after_step(&evaluation, &step, true, self.tolerance)?,
                _ => judge.evaluate(evaluation.moved_by(&step), self.tolerance)?,
            };
        }
        Ok(evaluation)
    }

    /// A gradient in the frame as one in the coordinate of a feature.
    fn centred(&self, gradient: &[Dd], feature: usize) -> f64 {
        let mean = self.coordinates.moments().mean(feature + 1);
        (gradient[feature + 1] - gradient[0] * mean).hi * self.coordinates.inverse_norms()[feature]
    }

    /// Minimises again from the judge's correlations, and says whether any sign changed.
    fn changes_support(&mut self, evaluation: &Evaluation) -> bool {
        let features = self.set.features.iter();
        let correlations = features.clone().map(|&j| self.centred(evaluation.correlations(), j)).collect();
        let theta: Vec<f64> =
            features.map(|&j| evaluation.point()[j + 1].hi / self.coordinates.inverse_norms()[j]).collect();
        self.set.quadratic.correct(&theta, correlations);
        self.set.theta.clone_from(&theta);
        self.set.settle(&|sweeps| sweeps >= MOST_SWEEPS);
        theta.iter().zip(&self.set.theta).any(|(old, new)| old.partial_cmp(&0.0) != new.partial_cmp(&0.0))
    }

    /// The Newton step on the support, in the frame, and its size against the largest coordinate.
    fn newton_step(&self, evaluation: &Evaluation) -> Option<(Vec<Dd>, f64)> {
        let (moments, descent) = (self.coordinates.moments(), evaluation.descent());
        let (members, changes) = self.set.newton(|k| self.centred(descent, self.set.features[k]))?;
        let mut step = vec![Dd::ZERO; descent.len()];
        if moments.intercept() {
            step[0] = (descent[0].hi / moments.squares(0)).into();
        }
        for (&k, change) in members.iter().zip(&changes) {
            let j = self.set.features[k];
            let slope = change * self.coordinates.inverse_norms()[j];
            step[j + 1] = slope.into();
            step[0] -= Dd::from(slope * moments.mean(j + 1));
        }
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
        Some((step, largest(&changes) / largest(&self.set.theta).max(f64::MIN_POSITIVE)))
    }
}
