//! Bounds how far a point is from the optimum, whoever proposed it.
//!
//! With `g` the gradient and `G` the Gram matrix, the loss exceeds its least value by exactly `g' G^-1 g`. Any matrix
//! below `G` in its place gives a bound. A penalty also gives one, through the duality gap.

mod curvature;
mod evaluation;
mod gap;

use std::time::Instant;

use leastsq_kernels::{Product, gram_times};
use leastsq_linalg::{Dd, Factor, Gram, Moments, Precision, RANK_TOLERANCE, plain_gram_times};

use self::curvature::Curvature;
pub use self::evaluation::Evaluation;
pub use self::gap::duality_gap;
use crate::{Coefficients, Error, PenaltyTerms, Problem, Result};

/// Rounding the coefficients may move the fitted values by this share of their terms' raw norms.
const ROUNDING: f64 = 4.0 * f64::EPSILON;
/// After a step that removes at most this share of the loss, subtraction gives the new loss without losing digits.
const SMALL_STEP: f64 = 0.1;

/// The judge of one problem. Its points are in the frame of [`Judge::moments`], with zero in the response's place.
pub struct Judge<'a> {
    problem: &'a Problem<'a>,
    moments: Moments,
    terms: PenaltyTerms,
    /// The sum of squares with no features.
    null_squares: f64,
    /// A double-double Gram matrix, which stands in for the rows.
    gram: Option<Gram>,
    curvature: Curvature,
    /// The factor of the features that the duality gap minimises over exactly.
    free_factor: Option<Factor>,
    /// Those of them that have a ridge term, in rising order. The others are the unpenalised ones.
    free_ridge_columns: Vec<usize>,
    /// The best lower bound on the least loss that polishing has found.
    least_loss: f64,
    /// How often the present curvature has failed to settle the question.
    doubts: u32,
    seconds: f64,
}

impl<'a> Judge<'a> {
    fn with_moments(problem: &'a Problem<'a>, moments: Moments, gram: Option<Gram>) -> Self {
        Self {
            problem,
            terms: problem.regularization().terms(&moments),
            null_squares: moments.norm(moments.frame().response()).powi(2),
            moments,
            gram,
            curvature: Curvature::Unknown,
            free_factor: None,
            free_ridge_columns: Vec::new(),
            least_loss: 0.0,
            doubts: 0,
            seconds: 0.0,
        }
    }

    /// A judge that makes one pass now, and does more only as its verdicts need it.
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        match problem.rows() {
            Some(rows) if Precision::cheapest_for(problem.n_features()) != Precision::Extended => {
                Ok(Self::with_moments(problem, Moments::of(&rows, problem.has_intercept())?, None))
            }
            _ => {
                let gram = problem.gram(Precision::Extended)?;
                Ok(Self::with_moments(problem, gram.moments().clone(), Some(gram)))
            }
        }
    }

    /// The columns' moments, and with them the frame.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// The penalty in the frame.
    pub fn terms(&self) -> &PenaltyTerms {
        &self.terms
    }

    /// Judges coefficients in the data's units.
    pub fn evaluate_coefficients(&mut self, coefficients: &Coefficients, tolerance: f64) -> Result<Evaluation> {
        Error::check_length("coefficients", coefficients.slopes.len(), self.problem.n_features())?;
        let (intercept, allowed) = (coefficients.intercept, self.problem.has_intercept());
        Error::check_setting(allowed || intercept == 0.0, "intercept", intercept, "0 in a problem without one")?;
        self.evaluate(coefficients.in_frame(self.moments.frame()), tolerance)
    }

    /// Judges a point, working harder on the bound only while it is above `tolerance`.
    pub fn evaluate(&mut self, point: Vec<Dd>, tolerance: f64) -> Result<Evaluation> {
        let started = Instant::now();
        if !self.problem.regularization().is_active() && !self.problem.is_wide() {
            self.ensure_curvature()?;
        }
        let (gradient, squares) =
            self.measure_plainly(&point, tolerance).map_or_else(|| self.measure(&point, false), Ok)?;
        self.problem.check_cancelled()?;
        let mut evaluation = self.assess(point, gradient, squares, tolerance)?;
        self.tighten(&mut evaluation, tolerance)?;
        self.polish(&mut evaluation, tolerance);
        self.seconds += started.elapsed().as_secs_f64();
        evaluation.seconds = self.seconds;
        Ok(evaluation)
    }

    /// As [`Judge::evaluate`] with no work on a loose bound, and from the rows wherever there are any.
    ///
    /// Refinement needs this: a Gram matrix's own errors are invisible to itself.
    pub fn evaluate_on_rows(&mut self, point: Vec<Dd>, tolerance: f64) -> Result<Evaluation> {
        let (gradient, squares) = self.measure(&point, true)?;
        self.problem.check_cancelled()?;
        self.assess(point, gradient, squares, tolerance)
    }

    /// The bound that [`Judge::evaluate`] may give if a solver's own `Z'Wr` and `r'Wr` were exact. It takes no pass.
    pub fn estimate(&mut self, point: Vec<Dd>, gradient: Vec<Dd>, squares: f64, tolerance: f64) -> Result<Option<f64>> {
        let started = Instant::now();
        let mut evaluation = self.assess(point, gradient, squares.into(), tolerance)?;
        // Polishing may close a gap of this size, so the point is worth a full evaluation.
        let gap = (evaluation.gap - self.bound_gap_rounding(&evaluation)).max(0.0);
        self.conclude(&mut evaluation, gap);
        self.seconds += started.elapsed().as_secs_f64();
        Ok(evaluation.excess)
    }

    /// Judges the point one step on from an evaluation.
    ///
    /// With `plain`, the change in the gradient comes from a pass in `f64`, which is enough after a small step.
    pub fn after_step(&mut self, from: &Evaluation, step: &[Dd], plain: bool, tolerance: f64) -> Result<Evaluation> {
        let point = from.moved_by(step);
        let small = Dd::dot(step, &from.descent).hi.abs() <= SMALL_STEP * from.loss;
        let Some(rows) = self.problem.rows().filter(|rows| plain && small && self.gram.is_none() && rows.low.is_none())
        else {
            return self.evaluate_on_rows(point, tolerance);
        };
        let rounded: Vec<f64> = step.iter().map(|entry| entry.hi).collect();
        let mut change = plain_gram_times(&rows, self.moments.frame(), &rounded);
        self.problem.check_cancelled()?;
        let curved = std::mem::take(&mut change[step.len() - 1]);
        let squares = from.squares - Dd::dot(step, &from.gradient).scaled(2.0) + curved.into();
        let gradient = from.gradient.iter().zip(change).map(|(&old, change)| old - change.into()).collect();
        self.assess(point, gradient, squares, tolerance)
    }

    /// Takes the judge's own Newton step with no pass, trusting the full factor as far as its contraction.
    pub fn take_step(&mut self, from: Evaluation) -> Result<Evaluation> {
        let Some(contraction) = self.factor().map(Factor::contraction).filter(|&contraction| contraction < 0.25) else {
            return Ok(from);
        };
        let (point, loss) = (from.moved_by(&from.step), (from.loss - from.decrease).max(0.0));
        let penalty = self.terms.at(point.iter().map(|entry| entry.hi));
        let squares = match self.problem.regularization().is_active() {
            true => Dd::from(loss - penalty),
            false => from.squares - from.decrease.into(),
        };
        let Some(null_space_gain) = self.bound_null_space_gain(&point) else { return Ok(from) };
        let (gap, duality_gap) = (2.0 * contraction.powi(2) * from.decrease + null_space_gain, from.duality_gap);
        let mut evaluation = Evaluation { point, squares, loss, duality_gap, ..from };
        self.conclude(&mut evaluation, gap);
        Ok(evaluation)
    }

    /// `Z'Wr` and `r'Wr` at a point.
    fn measure(&self, point: &[Dd], on_rows: bool) -> Result<(Vec<Dd>, Dd)> {
        let last = self.moments.frame().response();
        let residual: Vec<Dd> = point[..last].iter().map(|&entry| -entry).chain([Dd::ONE]).collect();
        let from_gram = self.gram.as_ref().filter(|_| !on_rows || !self.problem.can_read_rows()).map(|gram| {
            let gradient = gram.times(&residual);
            let squares = Dd::dot(&residual, &gradient);
            (gradient, squares)
        });
        // Near an exact fit the Gram matrix leaves the sum of squares few digits.
        let size: f64 = (0..=last).map(|j| residual[j].hi.abs() * self.moments.squares(j).sqrt()).sum();
        let (mut gradient, squares) = match from_gram {
            Some(measured) if !self.problem.can_read_rows() || measured.1.hi >= 1e-16 * size * size => measured,
            _ => self.product(residual).map(|product| (product.values, product.sum_of_squares))?,
        };
        gradient[last] = Dd::ZERO;
        Ok((gradient, if squares.hi < 0.0 { Dd::ZERO } else { squares }))
    }

    /// As [`Judge::measure`] by a pass in `f64`, where its rounding errors are a millionth of what matters.
    fn measure_plainly(&self, point: &[Dd], tolerance: f64) -> Option<(Vec<Dd>, Dd)> {
        // Only a sample's factor, being in `f32`, vouches for conditioning this good.
        let sampled = matches!(self.curvature, Curvature::Sampled { .. }) && tolerance >= 1e-12;
        let rows = self
            .problem
            .rows()
            .filter(|rows| sampled && rows.low.is_none() && !self.problem.regularization().has_l1())?;
        let last = self.moments.frame().response();
        let residual: Vec<f64> = point[..last].iter().map(|entry| -entry.hi).chain([1.0]).collect();
        let mut gradient = plain_gram_times(&rows, self.moments.frame(), &residual);
        let squares = std::mem::take(&mut gradient[last]);
        let size: f64 = (0..=last).map(|j| residual[j].powi(2) * self.moments.squares(j)).sum();
        (squares >= 1e-8 * size).then(|| (gradient.into_iter().map(Dd::from).collect(), squares.into()))
    }

    /// One double-double pass.
    fn product(&self, vector: Vec<Dd>) -> Result<Product> {
        let (mut sum, vectors) = (Product::zeros(vector.len()), [vector]);
        let of =
            |block: &Problem<'_>| block.rows().and_then(|rows| gram_times(&rows, self.moments.frame(), &vectors).pop());
        match self.problem.replay {
            Some(replay) => replay.map_blocks(&of, &mut |term| sum.add(&term))?,
            None => sum = of(self.problem).unwrap_or(sum),
        }
        Ok(sum)
    }

    /// The steepest way down: minus half the least subgradient of the loss.
    fn descent(&self, point: &[Dd], gradient: &[Dd]) -> Vec<Dd> {
        let terms = self.terms.ridge.iter().zip(&self.terms.l1);
        let entry = |((&v, &g), (&ridge, &l1)): ((&Dd, &Dd), (&f64, &f64))| match v.hi {
            _ if ridge == 0.0 && l1 == 0.0 => g,
            0.0 if g.hi.abs() <= l1 => Dd::ZERO,
            0.0 => g - l1.copysign(g.hi).into(),
            _ => g - v * ridge - l1.copysign(v.hi).into(),
        };
        point.iter().zip(gradient).zip(terms).map(entry).collect()
    }

    fn assess(&mut self, point: Vec<Dd>, gradient: Vec<Dd>, squares: Dd, tolerance: f64) -> Result<Evaluation> {
        let loss = squares.hi + self.terms.at(point.iter().map(|entry| entry.hi));
        let descent = self.descent(&point, &gradient);
        let mut evaluation = Evaluation::new(&self.moments, self.null_squares, point, gradient, descent, squares, loss);
        evaluation.seconds = self.seconds;
        if !loss.is_finite() {
            return Ok(evaluation);
        }
        let mut gap = loss;
        if self.problem.regularization().is_active() {
            let dual = self.duality_gap(&evaluation.point, &evaluation.gradient, squares.hi);
            evaluation.duality_gap = Some(if dual > 0.0 { dual / loss } else { 0.0 });
            evaluation.aliased_unpenalized = self.find_aliased_unpenalized();
            gap = gap.min(dual.max(0.0));
        }
        self.conclude(&mut evaluation, gap);
        let needs_no_factor = self.problem.regularization().is_active() || self.problem.is_wide();
        if needs_no_factor && self.factor().is_none() && evaluation.is_within(tolerance) {
            return Ok(evaluation);
        }
        self.ensure_curvature()?;
        if let Some(bound) = self.newton_bound(&mut evaluation) {
            self.conclude(&mut evaluation, gap.min(bound));
        }
        if self.may_be_exact(&evaluation, tolerance) {
            self.refactor(Precision::Extended)?;
            return self.assess(evaluation.point, evaluation.gradient, squares, tolerance);
        }
        // Exactness is a property of the problem, so every later point is measured by the same rule.
        if let Curvature::Full { exact, .. } = &mut self.curvature {
            *exact |= evaluation.exact;
        }
        Ok(evaluation)
    }

    /// Whether the point would pass as an exact fit, which only a double-double factor could confirm.
    fn may_be_exact(&self, evaluation: &Evaluation, tolerance: f64) -> bool {
        !evaluation.is_within(tolerance)
            && evaluation.loss <= tolerance.powi(2) * self.null_squares
            && evaluation.loss < 2.0 * evaluation.gap
            && !self.problem.regularization().is_active()
            && self.factor().is_none_or(|factor| factor.precision() != Precision::Extended)
    }

    /// Turns a bound on the loss above its least value into the verdict's numbers.
    fn conclude(&self, evaluation: &mut Evaluation, gap: f64) {
        let last = self.moments.frame().response();
        let magnitude =
            |point: &[Dd]| self.moments.magnitude(point[..last].iter().map(|v| v.hi).chain([-1.0]).enumerate());
        let own = magnitude(&evaluation.point);
        // Huge coefficients on dependent columns must not buy a point more room than the optimum has.
        let size = self
            .curvature
            .optimum()
            .filter(|_| !self.problem.regularization().has_l1())
            .map_or(own, |optimum| own.min(4.0 * magnitude(optimum)));
        let (loss, unexplained) = (evaluation.loss, (RANK_TOLERANCE * size).powi(2));
        // Offsets magnify rounding, but only into the level of the fit. Slopes get no room from them.
        let off_level =
            if self.moments.intercept() { (evaluation.gradient[0].hi / self.moments.norm(0)).powi(2) } else { 0.0 };
        let centred: f64 = (1..last).map(|j| evaluation.point[j].hi.abs() * self.moments.norm(j)).sum();
        let slopes = (centred + self.moments.norm(last)).min(size);
        // A coefficient on a column aliased at single precision brings that column's rounding into the residual.
        let rounded_dependences = self.factor().map_or(&[][..], Factor::get_rounded_dependences).iter();
        let input_rounding: f64 =
            rounded_dependences.map(|aliased| evaluation.point[aliased.column].hi.abs() * aliased.residual_norm).sum();
        let forgiven = (off_level * (1.0 + 1e-9)).min((ROUNDING * size).powi(2))
            + (ROUNDING * slopes + input_rounding.min(1e-6 * size)).powi(2);
        let excess = (gap.min(loss) - forgiven).max(0.0);
        let interpolates = self.problem.is_wide() && self.factor().is_none();
        let exact = loss <= unexplained || self.curvature.fits_exactly() || interpolates;
        evaluation.exact = exact && !self.problem.regularization().is_active();
        evaluation.gap = gap;
        // With no optimum to compare, only a penalty keeps coefficients from growing along a dependence.
        let unpenalized = (1..last).filter(|&j| !self.terms.is_penalized(j));
        let unpenalized_norm: f64 = unpenalized.map(|j| evaluation.point[j].hi.abs() * self.moments.norm(j)).sum();
        let unchecked =
            self.curvature.optimum().is_none() && unpenalized_norm > 1e8 * self.moments.squares(last).sqrt();
        let least = self.curvature.least_loss().filter(|_| !self.problem.regularization().has_l1());
        let least = least.unwrap_or(0.0).max(loss - gap);
        // Where the least loss is nothing but rounding, the residuals may be measured against the response instead.
        let is_saturated = self.problem.is_saturated() && !self.problem.regularization().is_active();
        let against_response = (evaluation.exact || is_saturated).then(|| (excess / self.null_squares).sqrt());
        let measures = (least > 0.0).then(|| excess / least).into_iter().chain(against_response);
        // A ridge term spreads an effect over dependent columns, whose large terms cancel. The factor's optimum has none.
        let max_size_ratio = if self.get_dependent_penalized_columns().is_empty() { 1e5 } else { 1e10 };
        evaluation.excess = match excess {
            _ if own > max_size_ratio * size || unchecked => None,
            0.0 => Some(0.0),
            _ => measures.filter(|measure| measure.is_finite()).reduce(f64::min),
        };
    }
}
