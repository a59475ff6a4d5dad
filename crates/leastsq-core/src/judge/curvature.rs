//! The matrices that the judge bounds with, from cheap to dear.

use std::sync::{Arc, OnceLock};

use leastsq_linalg::{Dd, Factor, Gram, Ladder, Moments, Precision, Preview, plain_gram_times, spaced_sample};

use super::{Evaluation, Judge};
use crate::{PenaltyTerms, Problem, Result};

/// A solve this inaccurate still bounds the loss to within a third.
const BOUNDING_CONTRACTION: f64 = 0.25;
/// Standard errors lose about a tenth of the contraction.
const INFERENCE_CONTRACTION: f64 = 1e-11;
/// A Gram matrix this good gains at least two digits a pass.
const STEERING_CONTRACTION: f64 = 1e-2;

pub(super) enum Curvature {
    Unknown,
    /// The Gram matrix of a share of the rows, which lies below that of all.
    Sampled {
        factor: Arc<Factor>,
        share: f64,
    },
    Full {
        factor: Box<Factor>,
        optimum: Vec<Dd>,
        /// Whether the factor, or a point judged with it, shows the fit to be exact.
        exact: bool,
        /// The penalised columns that take part in a dependence which the factor has left out.
        dependent_columns: Vec<usize>,
    },
}

impl Curvature {
    fn full(factor: Factor, terms: &PenaltyTerms) -> Self {
        let has_penalty = (0..terms.l1.len()).any(|j| terms.is_penalized(j));
        let dependent = if has_penalty { factor.find_dependent_columns() } else { Vec::new() };
        Self::Full {
            dependent_columns: dependent.into_iter().filter(|&j| terms.is_penalized(j)).collect(),
            optimum: factor.regression(factor.frame().response()),
            exact: factor.fits_exactly(),
            factor: factor.into(),
        }
    }

    /// The least-squares or ridge solution, as well as the factor knows it.
    pub fn optimum(&self) -> Option<&[Dd]> {
        if let Self::Full { optimum, .. } = self { Some(optimum) } else { None }
    }

    pub fn fits_exactly(&self) -> bool {
        matches!(self, Self::Full { exact: true, .. })
    }

    /// A lower bound on the least loss, for points so far off that their own loss less the gap says nothing.
    pub fn least_loss(&self) -> Option<f64> {
        let Self::Full { factor, optimum, dependent_columns, .. } = self else { return None };
        dependent_columns.is_empty().then_some(())?;
        let moments = factor.moments();
        let terms = optimum.iter().enumerate().map(|(j, v)| v.hi.abs() * moments.squares(j).sqrt());
        let size = terms.sum::<f64>() + moments.squares(factor.frame().response()).sqrt();
        Some(factor.residual_squares() - 2.0 * factor.precision().noise() * size * size)
    }
}

impl<'a> Judge<'a> {
    /// A judge with the factor of all rows, starting at a precision and climbing until its contraction is this small.
    ///
    /// A wide penalised problem gets no factor.
    pub fn factored(problem: &'a Problem<'a>, start: Precision, contraction: f64) -> Result<Self> {
        let Some(rows) = problem.rows().filter(|_| !problem.is_wide()) else {
            let mut judge = Self::new(problem)?;
            if !(problem.is_wide() && problem.regularization().is_active()) {
                judge.refactor(start)?;
            }
            return Ok(judge);
        };
        let (penalty, intercept) = (problem.regularization(), problem.has_intercept());
        let ridge = |moments: &Moments| penalty.terms(moments).ridge;
        let (factor, gram) = Ladder { intercept, start, contraction, moments: None, ridge: &ridge }.climb(&rows)?;
        problem.check_cancelled()?;
        let mut judge = Self::with_moments(problem, factor.moments().clone(), gram);
        judge.curvature = Curvature::full(factor, &judge.terms);
        judge.check_dependences()?;
        Ok(judge)
    }

    /// A judge and a Gram matrix that can steer a solver which refines on the rows: in `f32`, where that will do.
    pub fn with_gram(problem: &'a Problem<'a>) -> Result<(Self, Gram)> {
        let ridge = |moments: &Moments| problem.regularization().terms(moments).ridge;
        let preview = problem
            .rows()
            .filter(|_| Precision::cheapest_to_refine(problem.n_rows(), problem.n_features()) == Precision::Single)
            .and_then(|rows| Preview::of(&rows, problem.has_intercept(), STEERING_CONTRACTION, &ridge));
        if preview.is_some_and(|preview| preview.precision == Precision::Single && preview.suspects == 0) {
            let gram = problem.gram(Precision::Single)?;
            let mut judge = Self::with_moments(problem, gram.moments().clone(), None);
            let factor = Factor::new(gram.clone(), &judge.terms.ridge);
            if judge.has_every_column(&factor) && factor.contraction() <= STEERING_CONTRACTION {
                judge.curvature = Curvature::full(factor, &judge.terms);
                return Ok((judge, gram));
            }
        }
        let gram = problem.gram(Precision::cheapest_for(problem.n_features()))?;
        let extended = (gram.precision() == Precision::Extended).then(|| gram.clone());
        Ok((Self::with_moments(problem, gram.moments().clone(), extended), gram))
    }

    /// A judge whose factor gives standard errors twelve digits.
    pub fn for_inference(problem: &'a Problem<'a>) -> Result<Self> {
        Self::factored(problem, Precision::cheapest_for(problem.n_features()), INFERENCE_CONTRACTION)
    }

    /// The factor of all rows, with the ridge term, if the judge has one.
    pub fn factor(&self) -> Option<&Factor> {
        if let Curvature::Full { factor, .. } = &self.curvature { Some(factor) } else { None }
    }

    /// The factor of the judge's sample of rows and their share of all, if a sample is what it uses.
    ///
    /// A solver may precondition with it, and so spare making its own.
    pub fn sampled_factor(&mut self) -> Option<(Arc<Factor>, f64)> {
        if matches!(self.curvature, Curvature::Unknown) && !self.problem.is_wide() {
            self.curvature = self.sample()?;
        }
        if let Curvature::Sampled { factor, share } = &self.curvature { Some((factor.clone(), *share)) } else { None }
    }

    /// Gives up the factor of all rows.
    pub fn into_factor(self) -> Option<Factor> {
        if let Curvature::Full { factor, .. } = self.curvature { Some(*factor) } else { None }
    }

    /// Factors all rows, in the judge's frame.
    pub(super) fn refactor(&mut self, start: Precision) -> Result<()> {
        let factor = match (&mut self.gram, self.problem.rows()) {
            (Some(gram), Some(rows)) => Factor::of_rows(gram, &rows, &self.terms.ridge),
            (Some(gram), None) => Factor::new(gram.clone(), &self.terms.ridge),
            (None, Some(rows)) if self.problem.is_wide() => {
                Factor::of_wide(&rows, &self.moments, self.problem.n_rows())
            }
            (None, rows) => {
                let ladder = Ladder {
                    intercept: self.problem.has_intercept(),
                    start,
                    contraction: BOUNDING_CONTRACTION,
                    moments: Some(&self.moments),
                    ridge: &|_| self.terms.ridge.clone(),
                };
                let (factor, gram) = ladder.climb(&rows.expect("a problem without rows has a Gram matrix"))?;
                self.gram = gram;
                factor
            }
        };
        self.curvature = Curvature::full(factor, &self.terms);
        self.problem.check_cancelled()?;
        self.check_dependences()
    }

    /// Refuses a problem whose factor has left a column out only because of a huge value.
    fn check_dependences(&self) -> Result<()> {
        let Some(factor) = self.factor().filter(|_| !self.problem.is_wide()) else { return Ok(()) };
        let check_block =
            |block: &Problem<'_>| block.rows().map_or(Ok(()), |rows| factor.check_dependences(&rows, factor.aliased()));
        check_block(self.problem)?;
        // Reading the rows again is slow, and an unpenalised fit names its aliased columns anyway.
        let Some(replay) = self.problem.replay.filter(|_| !self.get_dependent_penalized_columns().is_empty()) else {
            return Ok(());
        };
        let first_error = OnceLock::new();
        let visit = |block: &Problem<'_>| {
            check_block(block).err().inspect(|error| _ = first_error.set(error.clone()));
            None
        };
        replay.map_blocks(&visit, &mut |_| ())?;
        first_error.into_inner().map_or(Ok(()), |error| Err(error.into()))
    }

    pub(super) fn ensure_curvature(&mut self) -> Result<()> {
        if !matches!(self.curvature, Curvature::Unknown) {
            return Ok(());
        }
        if self.problem.is_wide() {
            // Most wide problems fit exactly and need no factor, so a large one waits until that looks doubtful.
            self.doubts += 1;
            let needed = self.problem.n_rows() <= 256 || self.doubts > 200;
            return if needed && !self.problem.regularization().is_active() {
                self.refactor(Precision::Extended)
            } else {
                Ok(())
            };
        }
        match self.sample() {
            Some(sampled) => self.curvature = sampled,
            None => self.refactor(Precision::Single)?,
        }
        Ok(())
    }

    fn sample(&self) -> Option<Curvature> {
        let rows = self.problem.rows().filter(|_| self.gram.is_none())?;
        let every = (rows.n_rows() / (5 * rows.n_features())).min(12);
        if every < 3 {
            return None;
        }
        let picked = spaced_sample(&rows, every);
        let (frame, intercept) = (self.moments.frame(), self.problem.has_intercept());
        let factor = Factor::new(
            Gram::in_frame(&rows.pick(&picked), frame.clone(), intercept, Precision::Single),
            &self.terms.ridge,
        );
        let share = picked.len() as f64 / rows.n_rows() as f64;
        (self.has_every_column(&factor) && factor.contraction() <= BOUNDING_CONTRACTION)
            .then(|| Curvature::Sampled { factor: factor.into(), share })
    }

    /// Whether a factor keeps just the columns that vary.
    fn has_every_column(&self, factor: &Factor) -> bool {
        factor.aliased().into_iter().all(|j| self.moments.is_constant(j))
            && factor.kept().all(|j| !self.moments.is_constant(j))
            && factor.kept().next().is_some_and(|first| (first == 0) == self.problem.has_intercept())
    }

    /// Sets the evaluation's Newton step, and returns the bound that goes with it.
    pub(super) fn newton_bound(&self, evaluation: &mut Evaluation) -> Option<f64> {
        let (factor, share) = match &self.curvature {
            Curvature::Unknown => return None,
            Curvature::Sampled { factor, share } => (&**factor, *share),
            Curvature::Full { factor, .. } => (&**factor, 1.0),
        };
        let null_space_gain = self.bound_null_space_gain(&evaluation.point)?;
        evaluation.step = factor.solve(&evaluation.descent);
        evaluation.decrease = Dd::dot(&evaluation.step, &evaluation.descent).hi.max(0.0);
        evaluation.likely_gap = Some(evaluation.decrease * share);
        // The factor's error does not touch the part that the intercept alone would gain, which may be most of it.
        let level =
            if self.moments.intercept() { (evaluation.descent[0].hi / self.moments.norm(0)).powi(2) } else { 0.0 };
        let contraction = factor.contraction().min(0.5);
        let solve_error = (evaluation.decrease - level).max(0.0) * contraction / (1.0 - contraction);
        Some(evaluation.decrease + solve_error + null_space_gain)
    }

    /// The penalised columns of any dependence that the factor has left out, as rising columns of the frame.
    pub fn get_dependent_penalized_columns(&self) -> &[usize] {
        if let Curvature::Full { dependent_columns, .. } = &self.curvature { dependent_columns } else { &[] }
    }

    /// What moving along the factor's null space could gain, which a Newton step does not see.
    ///
    /// The residual is constant there, so only the penalty on the dependent columns can fall. A ridge term that
    /// the factor has left out is negligible, and all of it is counted. An L1 term leaves no Newton bound.
    pub(super) fn bound_null_space_gain(&self, point: &[Dd]) -> Option<f64> {
        let get_ridge_penalty =
            |&j: &usize| (self.terms.l1[j] == 0.0).then(|| self.terms.ridge[j] * point[j].hi.powi(2));
        self.get_dependent_penalized_columns().iter().map(get_ridge_penalty).sum()
    }

    /// Where a sample's bound is too loose to decide, spends a pass on one step of conjugate gradients.
    ///
    /// For any `d`, `g' G^-1 g = 2 g'd - d'Gd + e' G^-1 e` with `e = g - Gd`, and only the last term needs the sample.
    pub(super) fn tighten(&mut self, evaluation: &mut Evaluation, tolerance: f64) -> Result<()> {
        let (Curvature::Sampled { factor, share }, Some(rows)) = (&self.curvature, self.problem.rows()) else {
            return Ok(());
        };
        let hopeful = evaluation.decrease * share <= tolerance * evaluation.loss;
        if evaluation.is_within(tolerance) || evaluation.decrease == 0.0 || !hopeful {
            return Ok(());
        }
        let step: Vec<f64> = evaluation.step.iter().map(|entry| entry.hi).collect();
        let mut curved = plain_gram_times(&rows, self.moments.frame(), &step);
        curved.iter_mut().zip(step.iter().zip(&self.terms.ridge)).for_each(|(entry, (d, ridge))| *entry += ridge * d);
        curved[step.len() - 1] = 0.0;
        let length = evaluation.decrease / leastsq_kernels::dot(&step, &curved);
        let left: Vec<Dd> =
            evaluation.descent.iter().zip(curved).map(|(&g, curved)| g - (length * curved).into()).collect();
        let bound =
            length * evaluation.decrease + Dd::dot(&factor.solve(&left), &left).hi / (1.0 - factor.contraction());
        let gap = evaluation.gap.min(bound);
        self.conclude(evaluation, gap);
        self.doubts += u32::from(!evaluation.is_within(tolerance));
        if self.doubts > 4 {
            self.refactor(Precision::Single)?;
            let gap = self.newton_bound(evaluation).map_or(gap, |bound| bound.min(gap));
            self.conclude(evaluation, gap);
        }
        self.problem.check_cancelled()
    }
}
