//! What all iterative solvers do between epochs: record, tell the observer, ask the judge.

use std::time::Instant;

use leastsq_core::{Epoch, Error, Evaluation, Judge, Options, Problem, Result, Solution, Solver, Stop};
use leastsq_linalg::Moments;

use crate::space::{Gradient, Space};

/// Elements that the default budget may read. Small tables so get at least 10,000 epochs.
const BUDGET_ELEMENTS: usize = 1_000_000_000;
/// A loss this many times the starting one will not come back.
const DIVERGED: f64 = 1e8;

/// What a solver knows of the point that an epoch ended on.
#[derive(Clone, Copy)]
pub(crate) enum Evidence<'a> {
    /// Its gradient, which lets the judge estimate its bound with no pass.
    Gradient(&'a Gradient),
    /// Only the mean loss over the epoch's batches.
    Running(f64),
}

pub(crate) struct Monitor<'a> {
    name: &'a str,
    problem: &'a Problem<'a>,
    pub options: &'a Options,
    pub judge: Judge<'a>,
    tolerance: f64,
    pub budget: usize,
    /// Epochs finished.
    pub epochs: usize,
    /// The loss at the start, for solvers whose settings let them diverge.
    pub baseline: Option<f64>,
    /// Estimates that the judge did not confirm.
    pub false_hopes: usize,
    next_look: usize,
    /// The judged point with the least loss, and the latest.
    best: Option<Evaluation>,
    latest: Option<(usize, Evaluation)>,
    history: Vec<Epoch>,
    started: Instant,
}

impl<'a> Monitor<'a> {
    pub fn new(solver: &'a dyn Solver, problem: &'a Problem<'a>, options: &'a Options) -> Result<Self> {
        let (started, elements) = (Instant::now(), problem.n_rows().saturating_mul(problem.n_features() + 8));
        Ok(Self {
            name: solver.name(),
            problem,
            options,
            judge: Judge::new(problem)?,
            tolerance: options.tolerance.unwrap_or_else(|| solver.tolerance()),
            budget: options.epochs.unwrap_or((BUDGET_ELEMENTS / elements).clamp(1000, 200_000)),
            epochs: 0,
            baseline: None,
            false_hopes: 0,
            next_look: 1,
            best: None,
            latest: None,
            history: Vec::new(),
            started,
        })
    }

    pub fn moments(&self) -> &Moments {
        self.judge.moments()
    }

    /// Whether the judge will look at the coming epoch's point when given no gradient.
    ///
    /// Looks thin out as epochs pass, and also fall just before each restart of an average.
    pub fn will_look(&self) -> bool {
        self.tolerance > 0.0 && (self.epochs + 1 >= self.next_look || (self.epochs + 1).is_power_of_two())
    }

    /// The judge's look at the last epoch's point, if it took one.
    pub fn latest(&self) -> Option<&Evaluation> {
        self.latest.as_ref().filter(|latest| latest.0 == self.epochs).map(|latest| &latest.1)
    }

    fn evaluate(&mut self, space: &Space, theta: &[f64]) -> Result<&Evaluation> {
        if self.latest.as_ref().is_none_or(|(epoch, _)| *epoch != self.epochs) {
            let evaluation = self.judge.evaluate(space.point(theta, self.moments().frame()), self.tolerance)?;
            self.latest = Some((self.epochs, evaluation));
        }
        Ok(&self.latest.as_ref().expect("just set").1)
    }

    /// Ends an epoch at `theta`, and says whether to stop.
    pub fn end_epoch(&mut self, space: &Space, theta: &[f64], evidence: Evidence<'_>) -> Result<Option<Stop>> {
        self.problem.check_cancelled()?;
        let (mut look, tolerance) = (self.will_look(), self.tolerance);
        self.epochs += 1;
        let mut record = Epoch { epoch: self.epochs, ..Epoch::default() };
        let loss = match evidence {
            Evidence::Running(loss) => loss,
            Evidence::Gradient(gradient) => space.loss(theta, gradient.mean_square),
        };
        let diverged = self.baseline.is_some_and(|baseline| loss.is_nan() || loss > DIVERGED * baseline);
        if let Evidence::Gradient(gradient) = evidence {
            if tolerance > 0.0 && loss.is_finite() {
                let frame = self.moments().frame();
                let (point, (entries, squares)) = (space.point(theta, frame), space.gradient_in_frame(gradient, frame));
                record.excess_loss = self.judge.estimate(point, entries, squares, tolerance)?;
            }
            look = record.excess_loss.is_some_and(|excess| excess <= tolerance);
        }
        record.loss = space.objective(loss);
        let mut stop = None;
        if (look && !diverged) || self.options.trace {
            let (trace, intercept) = (self.options.trace, self.problem.has_intercept());
            let evaluation = self.evaluate(space, theta)?.clone();
            (record.loss, record.excess_loss) = (evaluation.objective(), evaluation.excess_loss());
            if trace {
                record.gradient_norm = Some(evaluation.gradient_norm(intercept));
            }
            if look {
                // Excess loss falls no faster than the cube of the epochs, so looking sooner would waste a pass.
                let to_go =
                    evaluation.likely_excess_loss().map_or(1.0, |excess| (excess / tolerance).cbrt()).clamp(1.125, 2.0);
                self.next_look = ((self.epochs as f64 * to_go) as usize).max(self.epochs + 1);
                stop = self.consider(evaluation, matches!(evidence, Evidence::Gradient(_)));
            }
        }
        if self.options.trace || self.options.observer.is_some() {
            record.coefficients = Some(space.coefficients(theta));
        }
        (record.passes, record.seconds) = (self.problem.passes(), self.started.elapsed().as_secs_f64());
        if self.options.observer.as_ref().is_some_and(|observer| observer(&record).is_break()) {
            stop = stop.or(Some(Stop::Cancelled));
        }
        stop = stop.or((self.epochs >= self.budget).then_some(Stop::Budget));
        let thinned = self.epochs > 1024 && !self.epochs.is_multiple_of(self.epochs.next_power_of_two() / 256);
        if self.options.trace || !thinned || stop.is_some() {
            record.coefficients = record.coefficients.filter(|_| self.options.trace);
            self.history.push(record);
        }
        // A run that ends far above where it began was on its way too.
        if diverged || (stop == Some(Stop::Budget) && self.baseline.is_some_and(|baseline| loss > 100.0 * baseline)) {
            let (solver, history) = (self.name.to_owned(), std::mem::take(&mut self.history));
            return Err(Error::Diverged { solver, epoch: self.epochs, history });
        }
        Ok(stop)
    }

    fn consider(&mut self, evaluation: Evaluation, was_promised: bool) -> Option<Stop> {
        let within = evaluation.is_within(self.tolerance);
        if within || self.best.as_ref().is_none_or(|best| evaluation.objective() < best.objective()) {
            self.best = Some(evaluation);
        }
        self.false_hopes += usize::from(was_promised && !within);
        if within { Some(Stop::Tolerance) } else { (self.false_hopes > 20).then_some(Stop::Stalled) }
    }

    /// The textbook loops return their last iterate, and the others the best that the judge saw.
    pub fn finish(mut self, space: &Space, theta: &[f64], stop: Stop, route: String) -> Result<Solution> {
        let last = self.evaluate(space, theta)?.clone();
        let better =
            |best: &Evaluation| stop != Stop::Tolerance && !space.textbook && best.objective() < last.objective();
        let mut solution = Solution::judged(self.best.filter(better).unwrap_or(last)).route(route);
        (solution.stop, solution.epochs, solution.history) = (stop, self.epochs, self.history);
        Ok(solution)
    }
}
