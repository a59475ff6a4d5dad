//! The duality gap of a penalised problem.

use leastsq_linalg::{Dd, Factor, factor_columns, plain_gram_times};

use super::{Evaluation, Judge, ROUNDING};
use crate::PenaltyTerms;

/// How far `|r|^2 + sum of (ridge v^2 + 2 l1 |v|)` can be above its least value, from the residual alone.
///
/// Each item is a penalised coordinate's `[v, x'r, ridge, l1]`, and `squares` is `|r|^2`. The residual must be
/// orthogonal to the unpenalised columns. The gap is summed from terms that are each at least zero, so it keeps its
/// digits however small it is.
pub fn duality_gap(coordinates: impl Iterator<Item = [f64; 4]> + Clone, squares: f64) -> f64 {
    let at = |shrinkage: f64| {
        let term = |[v, correlation, ridge, l1]: [f64; 4]| {
            let beyond = PenaltyTerms::shrink(shrinkage * correlation, l1);
            let squared = if ridge > 0.0 { (beyond - ridge * v).powi(2) / ridge } else { 0.0 };
            squared + 2.0 * (l1 * v.abs() - (shrinkage * correlation).clamp(-l1, l1) * v)
        };
        (1.0 - shrinkage).powi(2) * squares + coordinates.clone().map(term).sum::<f64>()
    };
    // The residual is scaled down until it is dual feasible. A ridge term makes any scale so, but not always the best.
    let feasible = |needs_it: fn(f64) -> bool| {
        let limited =
            coordinates.clone().filter(|&[_, correlation, ridge, l1]| needs_it(ridge) && correlation.abs() > l1);
        limited.fold(1.0, |least: f64, [_, correlation, _, l1]| least.min(l1 / correlation.abs()))
    };
    let (loose, strict) = (feasible(|ridge| ridge == 0.0), feasible(|_| true));
    if loose == strict { at(loose) } else { at(loose).min(at(strict)) }
}

/// Past this many coefficients that are not zero, polishing costs more than further epochs.
const MAX_POLISHED: usize = 256;

impl Judge<'_> {
    /// The factor of some features alone, with their ridge terms.
    fn factor_of(&self, features: &[usize]) -> Factor {
        let ridge = self.terms.get_factor_ridge();
        match (&self.gram, self.problem.rows()) {
            (None, Some(rows)) => factor_columns(&rows, &self.moments, features, &ridge),
            (gram, _) => {
                Factor::of_features(gram.as_ref().expect("a problem without rows has a Gram matrix"), features, &ridge)
            }
        }
    }

    /// `Z'Wr` and `r'Wr` after a step.
    fn stepped(&self, gradient: &[Dd], squares: f64, step: &[Dd]) -> (Vec<Dd>, f64) {
        let change = match (&self.gram, self.problem.rows()) {
            (None, Some(rows)) => {
                let rounded: Vec<f64> = step.iter().map(|entry| entry.hi).collect();
                plain_gram_times(&rows, self.moments.frame(), &rounded).into_iter().map(Dd::from).collect()
            }
            (gram, _) => gram.as_ref().expect("a problem without rows has a Gram matrix").times(step),
        };
        let squares = Dd::from(squares) - Dd::dot(step, gradient).scaled(2.0) + Dd::dot(step, &change);
        (gradient.iter().zip(change).map(|(&entry, change)| entry - change).collect(), squares.hi.max(0.0))
    }

    /// Tightens later bounds for wide ridge regression, at the cost of a double-double factor of the rows' order.
    ///
    /// The gap divides each correlation's squared error by its ridge term, which a column in large units makes tiny.
    /// From here on it minimises exactly over the columns with the weakest terms, enough of them to span the rows.
    pub fn free_weakest_ridge_columns(&mut self) {
        if self.problem.is_wide() && !self.problem.regularization().has_l1() {
            let get_strength = |j: usize| self.terms.ridge[j] / self.moments.norm(j).powi(2);
            let mut free: Vec<usize> = self.list_varying_features().collect();
            free.sort_by(|&a, &b| get_strength(a).total_cmp(&get_strength(b)));
            free.truncate(2 * self.problem.n_rows());
            free.sort_unstable();
            (self.free_ridge_columns, self.free_factor) = (free, None);
        }
    }

    fn list_varying_features(&self) -> impl Iterator<Item = usize> {
        (1..self.moments.frame().response()).filter(|&j| !self.moments.is_constant(j))
    }

    /// The gap at a point, counting what fitting the free columns exactly would gain.
    pub(super) fn duality_gap(&mut self, point: &[Dd], gradient: &[Dd], squares: f64) -> f64 {
        let is_free = |j: &usize| !self.terms.is_penalized(*j) || self.free_ridge_columns.binary_search(j).is_ok();
        let (free, penalised): (Vec<usize>, _) = self.list_varying_features().partition(is_free);
        if !free.is_empty() && self.free_factor.is_none() {
            self.free_factor = Some(self.factor_of(&free));
        }
        let (moments, terms) = (&self.moments, &self.terms);
        let (gain, correlations): (f64, Vec<f64>) = match &self.free_factor {
            Some(factor) => {
                let descent = self.descent(point, gradient);
                let step = factor.solve(&descent);
                // A ridge term on a column that the factor left out could fall to zero.
                let omitted = free.iter().filter(|&&j| terms.ridge[j] > 0.0 && step[j].hi == 0.0);
                (
                    Dd::dot(&step, &descent).hi + omitted.map(|&j| terms.ridge[j] * point[j].hi.powi(2)).sum::<f64>(),
                    self.stepped(gradient, squares, &step).0.iter().map(|entry| entry.hi).collect(),
                )
            }
            None => {
                let gain = if moments.intercept() { (gradient[0].hi / moments.norm(0)).powi(2) } else { 0.0 };
                (gain, gradient.iter().enumerate().map(|(j, g)| g.hi - moments.mean(j) * gradient[0].hi).collect())
            }
        };
        // The free columns' ridge terms count as extra rows of the residual.
        let squares = squares + free.iter().map(|&j| terms.ridge[j] * point[j].hi.powi(2)).sum::<f64>();
        let coordinates = penalised.iter().map(|&j| [point[j].hi, correlations[j], terms.ridge[j], terms.l1[j]]);
        gain + duality_gap(coordinates, (squares - gain).max(0.0))
    }

    /// The unpenalised features, counted from 0, that the duality gap's factor has left out.
    pub(super) fn find_aliased_unpenalized(&self) -> Vec<usize> {
        let aliased = self.free_factor.iter().filter(|_| self.free_ridge_columns.is_empty()).flat_map(Factor::aliased);
        aliased.filter(|&j| !self.terms.is_penalized(j) && !self.moments.is_constant(j)).map(|j| j - 1).collect()
    }

    /// What rounding a point to `f64` can add to its gap. Under an L1 penalty that is of first order in the error.
    pub(super) fn bound_gap_rounding(&self, evaluation: &Evaluation) -> f64 {
        let bound = ROUNDING * self.sum_term_norms(&evaluation.point).powi(2);
        if self.problem.regularization().has_l1() { bound.min(1e-7 * evaluation.loss) } else { 0.0 }
    }

    fn sum_term_norms(&self, vector: &[Dd]) -> f64 {
        vector.iter().enumerate().map(|(j, entry)| entry.hi.abs() * self.moments.squares(j).sqrt()).sum()
    }

    /// The gap overstates a noisy point's excess by far. The minimum with the same signs gives a better dual point.
    pub(super) fn polish(&mut self, evaluation: &mut Evaluation, tolerance: f64) {
        if !self.problem.regularization().has_l1() || evaluation.is_within(tolerance) || !evaluation.loss.is_finite() {
            return;
        }
        let (point, is_free) = (&evaluation.point, |j: usize| self.terms.l1[j] == 0.0 && !self.moments.is_constant(j));
        let support: Vec<usize> =
            (1..self.moments.frame().response()).filter(|&j| point[j].hi != 0.0 || is_free(j)).collect();
        // No further epoch closes a gap that is only rounding.
        let is_rounding = evaluation.gap <= self.bound_gap_rounding(evaluation);
        if support.len() > if is_rounding { MAX_POLISHED.max(2 * self.problem.n_rows()) } else { MAX_POLISHED } {
            return;
        }
        let step = self.factor_of(&support).solve(&evaluation.descent);
        let (gradient, squares) = self.stepped(&evaluation.gradient, evaluation.squares.hi, &step);
        let polished = evaluation.moved_by(&step);
        let loss = squares + self.terms.at(polished.iter().map(|entry| entry.hi));
        // A long step, along a near dependence, magnifies the error of the product that followed it.
        let (step_norm, noise) = (self.sum_term_norms(&step), if self.gram.is_some() { 1e-30 } else { ROUNDING });
        let product_error = noise * step_norm * (step_norm + 2.0 * self.sum_term_norms(point));
        let rounding = 8.0 * f64::EPSILON * loss.max(evaluation.loss) + product_error;
        let least = loss - self.duality_gap(&polished, &gradient, squares) - rounding;
        // A lower bound holds for good, whichever point it came from.
        self.least_loss = self.least_loss.max(least);
        let gap = evaluation.gap.min((evaluation.loss - self.least_loss).max(0.0));
        self.conclude(evaluation, gap);
    }
}
