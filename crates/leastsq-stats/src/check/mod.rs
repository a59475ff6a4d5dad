//! The five assumptions of least squares, each with tests, a verdict and a remedy.
//!
//! A breach must be both significant and large enough to matter, so that a million rows do not fail everything.

mod collinearity;
mod normality;
mod pattern;
mod remedy;
mod variance;

use leastsq_core::Problem;
use serde::Serialize;

pub use self::collinearity::{Multicollinearity, Vif};
pub use self::normality::Normality;
pub use self::pattern::{Independence, Linearity};
pub use self::remedy::ModelForm;
use self::remedy::Remedies;
pub use self::variance::Homoscedasticity;
use crate::{Inference, Influence, Result, Term};

/// A test counts below this p. Five verdicts at 0.05 would raise a false alarm on a fifth of clean tables.
const SIGNIFICANT: f64 = 0.01;
/// A large breach with a p between the two levels is unclear.
const SUGGESTIVE: f64 = 0.05;
/// With fewer residual degrees of freedom, the tests have too little power for a verdict.
const MIN_CLEAR_DF: f64 = 10.0;

/// A test's result. Both numbers are `None` if it does not apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Test {
    /// The statistic.
    pub statistic: Option<f64>,
    /// Its tail area.
    pub p: Option<f64>,
    /// Why it does not apply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

impl Test {
    fn new(statistic: f64, p: f64) -> Self {
        match statistic.is_finite() && p.is_finite() {
            true => Self { statistic: Some(statistic), p: Some(p), skipped: None },
            false => Self::skipped("the residuals leave it undefined"),
        }
    }

    fn skipped(reason: &str) -> Self {
        Self { skipped: Some(reason.to_owned()), ..Self::default() }
    }

    fn is_below(&self, level: f64) -> bool {
        self.p.is_some_and(|p| p < level)
    }
}

/// Whether an assumption holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// There is no breach that matters.
    Ok,
    /// There is.
    Violated,
    /// The evidence is too weak for either verdict.
    Unclear,
    /// It cannot be checked.
    Skipped,
}

/// One assumption's verdict, with its tests.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Assumption<T> {
    /// Whether it holds.
    pub verdict: Standing,
    /// What was found, in a sentence.
    pub message: String,
    /// What to do, if there is evidence of a breach.
    pub remedy: Option<String>,
    /// The numbers behind the verdict.
    #[serde(flatten)]
    pub tests: T,
}

impl<T> Assumption<T> {
    fn ok(tests: T, message: impl Into<String>) -> Self {
        Self { verdict: Standing::Ok, message: message.into(), remedy: None, tests }
    }

    /// A breach that is large enough to matter. Unless it `is_significant`, its verdict is unclear.
    fn report_breach(tests: T, is_significant: bool, mut message: String, remedy: &str) -> Self {
        if !is_significant {
            message += " The evidence is weak, so chance may explain it.";
        }
        let verdict = if is_significant { Standing::Violated } else { Standing::Unclear };
        Self { verdict, message, remedy: Some(remedy.to_owned()), tests }
    }

    fn limit_to_df(mut self, df: f64) -> Self {
        if df < MIN_CLEAR_DF && self.verdict != Standing::Skipped {
            let caveat = format!("{df} residual degrees of freedom are too few for a verdict.");
            self.message = if self.verdict == Standing::Ok { caveat } else { format!("{} {caveat}", self.message) };
            self.verdict = Standing::Unclear;
        }
        self
    }

    fn skipped(tests: T, reason: &str) -> Self {
        Self { verdict: Standing::Skipped, message: format!("Not checked: {reason}."), remedy: None, tests }
    }
}

/// All five assumptions, and every row's influence.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Checks {
    /// The mean is linear in the terms.
    pub linearity: Assumption<Linearity>,
    /// Neighbouring rows' errors are unrelated.
    pub independence: Assumption<Independence>,
    /// The errors have one variance.
    pub homoscedasticity: Assumption<Homoscedasticity>,
    /// They are normal.
    pub normality: Assumption<Normality>,
    /// No term is nearly a mix of the others.
    pub multicollinearity: Assumption<Multicollinearity>,
    /// The rows with the largest Cook's distance, largest first. Rows of leverage 1 lead.
    pub influence: Vec<Influence>,
    /// Every row with a positive weight, in order.
    #[serde(skip)]
    pub rows: Vec<Influence>,
}

/// Checks a fit on its weighted residuals, and lists its `top` most influential rows.
///
/// The `variables` of each term are its source columns here, so that `x` and `I(x^2)` share one.
pub fn check(
    problem: &Problem<'_>,
    inference: &Inference,
    terms: &[Term],
    form: ModelForm,
    top: usize,
) -> Result<Checks> {
    let (remedies, is_frequency) = (Remedies::new(form, inference), inference.has_frequencies());
    let multicollinearity = collinearity::check(problem, inference, terms)?;
    let copies = is_frequency.then(|| problem.observations()).transpose()?;
    let expanded = copies.as_ref().map(|copies| problem.on_observations(copies)).transpose()?;
    let (rows, influence) = (expanded.as_ref().unwrap_or(problem).rows_for("checks")?, inference.influence(problem)?);
    let mut indices = vec![0; rows.x.nrows()];
    influence.iter().enumerate().for_each(|(index, row)| indices[row.row as usize - 1] = index);
    let df = inference.observations - inference.whitener.rank() as f64;
    let (linearity, independence, homoscedasticity, normality) =
        match (inference.no_variance_reason, inference.overall.sigma) {
            (Some(reason), _) => skipped(reason),
            (_, Some(sigma)) if df >= 4.0 => {
                let get_row = |i: usize| &influence[indices[rows.index(i)]];
                let errors: Vec<f64> =
                    (0..rows.n_rows()).map(|i| get_row(i).residual * rows.weight(i).sqrt() / sigma).collect();
                let fitted: Vec<f64> = (0..rows.n_rows()).map(|i| get_row(i).fitted).collect();
                let whitener = inference.get_extended_whitener(problem)?;
                let (linearity, mut independence) = pattern::check(whitener, &rows, &errors, &fitted, &remedies);
                if is_frequency {
                    independence =
                        Assumption::skipped(Independence::default(), "rows with frequency weights have no order");
                }
                problem.check_cancelled()?;
                (
                    linearity.limit_to_df(df),
                    independence.limit_to_df(df),
                    variance::check(inference, &rows, &errors, &remedies.variance)?.limit_to_df(df),
                    normality::check(errors, &remedies.normality).limit_to_df(df),
                )
            }
            _ => skipped("there are under four residual degrees of freedom"),
        };
    Ok(Checks {
        linearity,
        independence,
        homoscedasticity,
        normality,
        multicollinearity,
        influence: most_influential(&influence, top),
        rows: influence,
    })
}

type OfResiduals =
    (Assumption<Linearity>, Assumption<Independence>, Assumption<Homoscedasticity>, Assumption<Normality>);

fn skipped(reason: &str) -> OfResiduals {
    fn one<T: Default>(reason: &str) -> Assumption<T> {
        Assumption::skipped(T::default(), reason)
    }
    (one(reason), one(reason), one(reason), one(reason))
}

fn most_influential(rows: &[Influence], top: usize) -> Vec<Influence> {
    let distance = |row: &Influence| row.cooks_distance.or((row.leverage == 1.0).then_some(f64::INFINITY));
    let mut ranked: Vec<(f64, usize)> =
        rows.iter().enumerate().filter_map(|(i, row)| Some((distance(row)?, i))).collect();
    let order = |a: &(f64, usize), b: &(f64, usize)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
    if top < ranked.len() {
        ranked.select_nth_unstable_by(top, order);
        ranked.truncate(top);
    }
    ranked.sort_by(order);
    ranked.into_iter().map(|entry| rows[entry.1]).collect()
}
