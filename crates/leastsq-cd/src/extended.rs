//! The active-set method in double-double, for problems whose optimality conditions `f64` cannot resolve.
//!
//! That takes columns that are nearly dependent, or an L1 term near the rounding of a column in large units. Each step
//! factors the support afresh, so it starts from the best point that `f64` found.

use leastsq_core::{PenaltyTerms, Problem, Result};
use leastsq_kernels::gram_times;
use leastsq_linalg::{Dd, Factor, Gram, Moments, Precision, RANK_TOLERANCE, factor_columns};

/// A correlation may pass its threshold by this fraction of the terms behind it, which is their rounding.
const SLACK: f64 = 1e-27;

pub(crate) struct ExtendedSolver<'a> {
    problem: &'a Problem<'a>,
    /// Points are in their frame.
    moments: &'a Moments,
    /// `None` for a wide problem, whose rows are read at each step.
    gram: Option<Gram>,
}

impl<'a> ExtendedSolver<'a> {
    pub fn new(problem: &'a Problem<'a>, moments: &'a Moments) -> Result<Self> {
        let gram = match problem.rows() {
            _ if problem.is_wide() => None,
            Some(rows) => {
                Some(Gram::in_frame(&rows, moments.frame().clone(), moments.intercept(), Precision::Extended))
            }
            None => Some(problem.gram(Precision::Extended)?),
        };
        Ok(Self { problem, moments, gram })
    }

    /// `Z'Wr`.
    fn compute_correlations(&self, point: &[Dd]) -> Result<Vec<Dd>> {
        let residual: Vec<Dd> = point[..point.len() - 1].iter().map(|&entry| -entry).chain([Dd::ONE]).collect();
        Ok(match &self.gram {
            Some(gram) => gram.times(&residual),
            None => gram_times(&self.problem.rows_for("cd")?, self.moments.frame(), &[residual]).remove(0).values,
        })
    }

    fn factor_support(&self, support: &[usize], ridge: &[f64]) -> Result<Factor> {
        Ok(match &self.gram {
            Some(gram) => Factor::of_features(gram, support, ridge),
            None => factor_columns(&self.problem.rows_for("cd")?, self.moments, support, ridge),
        })
    }

    /// The least multiple of `unit_terms` that keeps every penalised coordinate at zero, with a margin for rounding.
    pub fn find_largest_lambda(&self, unit_terms: &PenaltyTerms) -> Result<f64> {
        let last = self.moments.frame().response();
        let features = (1..last).filter(|&j| !self.moments.is_constant(j));
        let (penalized, unpenalized): (Vec<usize>, _) = features.partition(|&j| unit_terms.l1[j] > 0.0);
        let correlations = self.compute_correlations(&self.factor_support(&unpenalized, &[])?.regression(last))?;
        let margin = RANK_TOLERANCE * self.moments.norm(last);
        let get_lambda = |&j: &usize| (correlations[j].hi.abs() + margin * self.moments.norm(j)) / unit_terms.l1[j];
        Ok(penalized.iter().map(get_lambda).fold(0.0, f64::max))
    }

    /// Moves `point` to the minimum. Returns the number of steps, or `None` if `max_steps` were too few.
    pub fn minimize(&self, terms: &PenaltyTerms, point: &mut [Dd], max_steps: usize) -> Result<Option<usize>> {
        let (moments, ridge) = (self.moments, terms.get_factor_ridge());
        let features: Vec<usize> = (1..point.len() - 1).filter(|&j| !moments.is_constant(j)).collect();
        // The sign that each coordinate with an L1 term is held to, or 0 to hold it at zero.
        let mut signs: Vec<f64> =
            point.iter().map(|entry| if entry.hi == 0.0 { 0.0 } else { entry.hi.signum() }).collect();
        // Violators that left again at once. They wait until another one has entered.
        let (mut rejected, mut entering) = (Vec::new(), None);
        for step_count in 1..=max_steps {
            self.problem.check_cancelled()?;
            let support: Vec<usize> =
                features.iter().copied().filter(|&j| signs[j] != 0.0 || terms.l1[j] == 0.0).collect();
            let (factor, mut descent) = (self.factor_support(&support, &ridge)?, self.compute_correlations(point)?);
            support.iter().for_each(|&j| descent[j] -= point[j] * terms.ridge[j] + (signs[j] * terms.l1[j]).into());
            let aliased = factor.aliased();
            let dependent: Vec<usize> = support.iter().copied().filter(|j| aliased.binary_search(j).is_ok()).collect();
            self.problem.rows().map(|rows| factor.check_dependences(&rows, dependent.iter().copied())).transpose()?;
            let null_step = dependent.iter().find_map(|&j| find_null_step(&factor, j, terms, &signs));
            // An unpenalised column that depends on others like it is left out, as in an unpenalised fit.
            let leftover = dependent.iter().find(|&&j| !terms.is_penalized(j) && point[j].hi != 0.0);
            if let Some(&j) = leftover.filter(|_| null_step.is_none()) {
                point[j] = Dd::ZERO;
                continue;
            }
            let (step, max_length) =
                null_step.map_or_else(|| (factor.solve(&descent), 1.0), |step| (step, f64::INFINITY));
            let shrinking = support.iter().filter(|&&j| terms.l1[j] > 0.0 && signs[j] * step[j].hi < 0.0);
            let crossings = shrinking.map(|&j| (j, -point[j] / step[j])).filter(|crossing| crossing.1.hi <= max_length);
            if let Some((leaving, length)) = crossings.min_by(|a, b| (a.1 - b.1).hi.total_cmp(&0.0)) {
                Dd::subtract_multiple(point, -length, &step);
                (point[leaving], signs[leaving]) = (Dd::ZERO, 0.0);
                continue;
            }
            Dd::subtract_multiple(point, -Dd::ONE, &step);
            match entering {
                Some(j) if signs[j] == 0.0 => rejected.push(j),
                _ => rejected.clear(),
            }
            let correlations = self.compute_correlations(point)?;
            let terms_norm: f64 = point.iter().enumerate().map(|(j, v)| v.hi.abs() * moments.squares(j).sqrt()).sum();
            let slack = SLACK * (terms_norm + moments.squares(point.len() - 1).sqrt());
            // A tie between equal columns is broken only by the rounding of their L1 terms.
            let get_violation =
                |j: usize| (correlations[j].hi.abs() - (1.0 + 1e-14) * terms.l1[j]) / moments.squares(j).sqrt();
            let outside =
                features.iter().copied().filter(|&j| signs[j] == 0.0 && terms.l1[j] > 0.0 && !rejected.contains(&j));
            entering = outside
                .filter(|&j| get_violation(j) > slack)
                .max_by(|&a, &b| get_violation(a).total_cmp(&get_violation(b)));
            let Some(j) = entering else { return Ok(Some(step_count)) };
            signs[j] = correlations[j].hi.signum();
        }
        Ok(None)
    }
}

/// The direction along an aliased column's dependence in which the L1 penalty does not rise and some term shrinks.
///
/// `None` if no column in the dependence has an L1 term.
fn find_null_step(factor: &Factor, column: usize, terms: &PenaltyTerms, signs: &[f64]) -> Option<Vec<Dd>> {
    let (moments, mut step) = (factor.moments(), factor.regression(column));
    step[column] = -Dd::ONE;
    let noise = RANK_TOLERANCE * moments.magnitude(step.iter().map(|entry| entry.hi).enumerate());
    let is_negligible =
        |j: usize, entry: Dd| entry.hi.abs() * moments.norm(j) <= noise.max(factor.get_rounding_bound(column));
    for j in 1..column {
        if is_negligible(j, step[j]) {
            (step[0], step[j]) = (step[0] + step[j] * moments.mean(j), Dd::ZERO);
        }
    }
    let slopes = (1..=column).map(|j| signs[j] * terms.l1[j] * step[j].hi).filter(|&slope| slope != 0.0);
    let is_uphill = slopes.reduce(|sum, slope| sum + slope)? > 0.0;
    Some(step.into_iter().map(|entry| if is_uphill { -entry } else { entry }).collect())
}
