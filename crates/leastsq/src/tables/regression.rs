//! Fits a formula to a table, in memory or streamed.

use std::collections::HashMap;
use std::sync::Arc;

use leastsq_core::{Fit, Options, Penalty, Problem, Product, Replay, Summary, WeightKind};
use leastsq_data::{Block, Dataset, Encoder, Hold, Learner, Table, TermInfo};
use leastsq_stats::{Checks, Inference, Influence, ModelForm, Robust, Term};

use super::{Error, Request, Result, relay, unavailable};
use crate::{CrossValidation, CvResult, Folds};

/// A fit with its formula and its inference, and no rows.
pub struct Analysis {
    /// The encoder, the row counts and the notices from reading.
    pub learner: Learner,
    /// The fit.
    pub fit: Fit,
    /// `None` under a penalty.
    pub inference: Option<Inference>,
    pub(super) penalty: Penalty,
    pub(super) weighting: Option<WeightKind>,
    pub(super) robust: Option<Robust>,
}

impl Analysis {
    fn new(learner: &Learner, problem: &Problem<'_>, request: &Request) -> Result<Self> {
        let (fit, factor) = problem.fit_with_factor(&*request.solver, &request.options)?;
        let inference = factor.map(|factor| Inference::new(problem, &fit, factor));
        let (penalty, weighting) = (request.penalty.clone(), request.weighting());
        Ok(Self { learner: learner.clone(), fit, inference, penalty, weighting, robust: None })
    }

    /// Fits the summary that a learner's last round gave.
    pub fn of_summary(learner: &Learner, summary: &Summary, request: &Request) -> Result<Self> {
        if request.robust.is_some() {
            return Err(unavailable("robust standard errors", "they need the rows, and only a summary is known"));
        }
        Self::new(learner, &summary_problem(learner, summary, request)?, request)
    }

    /// What the formula learned.
    pub fn encoder(&self) -> &Encoder {
        self.learner.encoder().expect("a fit follows the last lesson")
    }

    pub(super) fn inference_for(&self, what: &'static str) -> Result<&Inference> {
        self.inference.as_ref().ok_or_else(|| penalised(what))
    }
}

fn penalised(what: &'static str) -> Error {
    unavailable(what, "a penalty biases the coefficients, so the usual theory does not hold; fit without one")
}

fn summary_problem<'a>(learner: &Learner, summary: &'a Summary, request: &Request) -> Result<Problem<'a>> {
    let intercept =
        learner.encoder().ok_or_else(|| unavailable("a fit", "the learner has rounds to go"))?.has_intercept();
    let problem = Problem::from_summary(summary)?
        .intercept(intercept)
        .penalty(request.penalty.clone())?
        .collinear(request.collinear);
    Ok(problem.weight_kind(request.weighting().unwrap_or(WeightKind::Precision)))
}

struct Replayed<'a>(&'a Dataset);

impl std::fmt::Debug for Replayed<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.encoder().formula())
    }
}

impl Replay for Replayed<'_> {
    fn map_blocks(
        &self,
        visit: &(dyn Fn(&Problem<'_>) -> Option<Product> + Sync),
        add: &mut (dyn FnMut(Product) + Send),
    ) -> leastsq_core::Result<()> {
        let consume = |product: Option<Product>| {
            product.into_iter().for_each(&mut *add);
            Ok(())
        };
        self.0.for_each(|block| visit(&block.problem().ok()?), consume).map_err(|error| match error {
            leastsq_data::Error::Problem(error) => error,
            error => leastsq_core::Error::Failed { solver: "direct".to_owned(), reason: error.to_string() },
        })
    }
}

/// An [`Analysis`] that can still reach its rows.
pub struct Regression {
    /// The fit and its inference.
    pub analysis: Analysis,
    dataset: Dataset,
    /// All rows, unless they were streamed.
    held: Option<Block>,
    /// The request's cancel flag, for later passes over the rows.
    options: Options,
}

impl std::ops::Deref for Regression {
    type Target = Analysis;

    fn deref(&self) -> &Analysis {
        &self.analysis
    }
}

impl Regression {
    /// Fits a table. A large one is streamed if the solver can work from a summary.
    pub fn new(table: &Arc<Table>, request: &Request) -> Result<Self> {
        let probe = Problem::from_slices(&[], 0, &[0.0])?.summary()?;
        let streams = request.solver.supports(&Problem::from_summary(&probe)?).is_ok();
        Self::with_hold(table, request, if streams { Hold::IfSmall } else { Hold::Always })
    }

    /// As [`Regression::new`]. Holding the rows spares later checks and plots another reading.
    pub fn with_hold(table: &Arc<Table>, request: &Request, hold: Hold) -> Result<Self> {
        if request.robust.is_some() && request.penalty.is_active() {
            return Err(penalised("robust standard errors"));
        }
        let mut dataset = request.load(table, hold)?;
        let held = if hold == Hold::IfSmall && dataset.is_large() { None } else { Some(dataset.whole()?) };
        let mut analysis = match &held {
            Some(rows) => Analysis::new(dataset.learner(), &request.problem(rows)?, request)?,
            None => {
                let summary = dataset.summary()?;
                Analysis::new(
                    dataset.learner(),
                    &summary_problem(dataset.learner(), &summary, request)?.replay(&Replayed(&dataset)),
                    request,
                )?
            }
        };
        let options = get_pass_options(request);
        if let Some((kind, inference)) = request.robust.and_then(|kind| Some((kind, analysis.inference.take()?))) {
            let mut sandwich = inference.robust(kind)?;
            for_each_block(&dataset, held.as_ref(), |block, problem| {
                let groups = block.groups.as_deref().unwrap_or_default();
                problem.map_or(Ok(()), |problem| run_pass(problem, &options, |problem| sandwich.add(problem, groups)))
            })?;
            (analysis.inference, analysis.robust) = (Some(sandwich.finish()), Some(kind));
        }
        Ok(Self { analysis, dataset, held, options })
    }

    /// Chooses the penalty by cross-validation, and refits. A group column in the request's roles gives the folds.
    pub fn cross_validated(
        table: &Arc<Table>,
        request: &Request,
        settings: &CrossValidation,
    ) -> Result<(Self, CvResult)> {
        let dataset = request.load(table, Hold::Always)?;
        let (rows, mut settings) = (dataset.whole()?, settings.clone());
        if let Some(groups) = &rows.groups {
            let mut labels = HashMap::new();
            let label = |group: &u64| {
                let count = labels.len();
                *labels.entry(*group).or_insert(count)
            };
            settings.folds = Folds::Given(groups.iter().map(label).collect());
        }
        let result = settings.run(&request.problem(&rows)?, &request.options)?;
        let (learner, fit, penalty) = (dataset.learner().clone(), result.fit.clone(), result.penalty.clone());
        let analysis =
            Analysis { learner, fit, inference: None, penalty, weighting: request.weighting(), robust: None };
        Ok((Self { analysis, dataset, held: Some(rows), options: get_pass_options(request) }, result))
    }

    /// All rows at once, which reads them again if they were streamed.
    pub fn rows(&self) -> Result<std::borrow::Cow<'_, Block>> {
        Ok(self.held.as_ref().map_or_else(
            || self.dataset.whole().map(std::borrow::Cow::Owned),
            |rows| Ok(std::borrow::Cow::Borrowed(rows)),
        )?)
    }

    /// The name and the values of the one numeric column that all features come from, if there is such a column.
    pub fn sole_predictor(&self) -> Result<Option<(String, Vec<f64>)>> {
        Ok(self.dataset.sole_predictor()?)
    }

    /// Passes each used row's fitted value, residual and influence to `consume`, a block at a time.
    ///
    /// Under a penalty the leverage is NaN, and the influence is unknown.
    pub fn influence<E: From<Error> + Send>(
        &self,
        mut consume: impl FnMut(&[Influence]) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        for_each_block(&self.dataset, self.held.as_ref(), |block, problem| {
            let Some(problem) = problem else { return Ok(()) };
            let bare = |(i, (&fitted, y)): (usize, (&f64, &f64))| Influence {
                row: i as u64 + 1,
                fitted,
                residual: y - fitted,
                leverage: f64::NAN,
                ..Influence::default()
            };
            let mut rows = match &self.inference {
                Some(inference) => run_pass(problem, &self.options, |problem| inference.influence(problem))?,
                None => self
                    .fit
                    .predict(block.x.view())
                    .map_err(Error::from)?
                    .iter()
                    .zip(&block.y)
                    .enumerate()
                    .map(bare)
                    .collect(),
            };
            renumber(&mut rows, block);
            consume(&rows)
        })
    }

    /// Checks the five assumptions, and lists the `top` most influential rows by their numbers in the file.
    pub fn check(&self, top: usize) -> Result<Checks> {
        let (inference, rows) = (self.inference_for("checks of the assumptions")?, self.rows()?);
        let (terms, form) = describe_terms(self.encoder());
        let check = |problem: &Problem<'_>| leastsq_stats::check(problem, inference, &terms, form, top);
        let mut checks = run_pass(&rows.problem()?, &self.options, check)?;
        renumber(&mut checks.influence, &rows);
        renumber(&mut checks.rows, &rows);
        Ok(checks)
    }
}

fn get_pass_options(request: &Request) -> Options {
    Options { cancel: request.options.cancel.clone(), ..Options::default() }
}

/// Runs an analysis whose passes over the rows obey the cancel flag in `options`.
fn run_pass<T: Send>(
    problem: &Problem<'_>,
    options: &Options,
    analyze: impl FnOnce(&Problem<'_>) -> leastsq_stats::Result<T> + Send,
) -> Result<T> {
    Ok(problem.run(options, |problem| Ok(analyze(problem)))??)
}

/// The terms with their source columns as variables, and the form of the whole formula, as the checks need them.
fn describe_terms(encoder: &Encoder) -> (Vec<Term>, ModelForm) {
    let (terms, mut indices) = (encoder.terms(), HashMap::new());
    let form = ModelForm {
        transforms_response: encoder.transforms_response(),
        has_powers: terms.iter().any(|term| term.has_power),
        has_interactions: terms.iter().any(|term| term.variables.len() > 1),
        has_logarithms: terms.iter().any(|term| term.has_logarithm),
    };
    let mut get_index = |source: String| {
        let count = indices.len();
        *indices.entry(source).or_insert(count)
    };
    let convert = |TermInfo { label, columns, sources, .. }| Term {
        label,
        columns,
        variables: sources.into_iter().map(&mut get_index).collect(),
    };
    (terms.into_iter().map(convert).collect(), form)
}

fn renumber(rows: &mut [Influence], block: &Block) {
    rows.iter_mut().for_each(|row| row.row = block.rows[row.row as usize - 1]);
}

/// A block whose weights are all zero has no problem.
fn for_each_block<E: From<Error> + Send>(
    dataset: &Dataset,
    held: Option<&Block>,
    mut consume: impl FnMut(&Block, Option<&Problem<'_>>) -> Result<(), E> + Send,
) -> Result<(), E> {
    let mut visit = |block: &Block| consume(block, block.problem().ok().as_ref());
    match held {
        Some(block) => visit(block),
        None => relay(|block| visit(&block), |consume| dataset.for_each(std::convert::identity, consume)),
    }
}
