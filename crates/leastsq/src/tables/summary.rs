//! The regression summary, as the command line's JSON has it.

use leastsq_core::Penalty;
use leastsq_linalg::RoundedDependence;
use leastsq_stats::{Estimate, FTest, Hypothesis, Overall, Robust};
use serde::Serialize;

use super::{Analysis, Result};

/// A line of the table of coefficients.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Coefficient {
    /// As R names it.
    pub name: String,
    /// Its numbers.
    #[serde(flatten)]
    pub values: Estimate,
}

/// All that is reported of a fit. The fields are described in `docs/command-line.md`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct FitSummary {
    pub formula: String,
    pub solver: String,
    pub route: String,
    pub converged: bool,
    pub objective: f64,
    pub excess_loss: Option<f64>,
    pub duality_gap: Option<f64>,
    pub condition: Option<f64>,
    pub error_estimate: Option<f64>,
    pub epochs: usize,
    pub passes: f64,
    pub penalty: Option<Penalty>,
    pub n_rows: usize,
    pub n_dropped: u64,
    pub rank: Option<usize>,
    pub aliased: Vec<String>,
    pub standard_errors: Option<String>,
    pub level: f64,
    pub coefficients: Vec<Coefficient>,
    pub rss: f64,
    pub r_squared: Option<f64>,
    pub centred: bool,
    #[serde(flatten)]
    pub overall: Overall,
    pub test: Option<FTest>,
    pub notices: Vec<String>,
}

impl Analysis {
    /// The coefficients' names, the intercept's first.
    pub fn names(&self) -> Vec<String> {
        self.encoder()
            .has_intercept()
            .then(|| "(Intercept)".to_owned())
            .into_iter()
            .chain(self.encoder().feature_names())
            .collect()
    }

    /// The coefficients' covariance matrix, in the order of their names, with NaN for aliased ones.
    pub fn covariance(&self) -> Result<ndarray::Array2<f64>> {
        let (what, inference) = ("the covariance matrix", self.inference_for("the covariance matrix")?);
        inference.covariance().ok_or_else(|| super::unavailable(what, inference.undefined().unwrap_or_default()))
    }

    /// The summary, with intervals at a level such as 0.95 and perhaps a joint test such as `a = b, c = 0`.
    pub fn summary(&self, level: f64, test: Option<&str>) -> Result<FitSummary> {
        let (fit, names, intercept) = (&self.fit, self.names(), self.encoder().has_intercept());
        let inference = self.inference.as_ref();
        let estimates =
            inference.map_or_else(|| Ok(Estimate::bare(fit, intercept)), |inference| inference.estimates(level))?;
        let test = test.map(|text| self.test_hypothesis(text, &names)).transpose()?;
        let aliased: Vec<String> = fit.aliased.iter().map(|&j| names[j + usize::from(intercept)].clone()).collect();
        let mut notices = self.notices(&aliased);
        notices.extend(self.describe_rounded_dependences(&names));
        let lacking = estimates.iter().any(|line| line.estimate.is_some() && line.std_error.is_none());
        let untested = |inference: &&leastsq_stats::Inference| {
            inference.overall().f_statistic.is_none() && inference.factor().rank() > usize::from(intercept)
        };
        if inference.is_some_and(|inference| inference.undefined().is_none() && (lacking || untested(&inference))) {
            let reason = "they rest on too few clusters, on rows that the model fits exactly, or on residuals under 1e-12 of the largest";
            notices.push(format!("some robust errors or the overall F test are undefined: {reason}"));
        }
        let standard_errors = match self.robust {
            None => "classical".to_owned(),
            Some(Robust::Cluster) => {
                format!("clustered by {}", self.learner.roles().groups.as_deref().unwrap_or_default())
            }
            Some(Robust::Hac(lags)) => format!("Newey-West with {lags} lags"),
            Some(kind) => format!("{kind:?}").to_uppercase(),
        };
        Ok(FitSummary {
            formula: self.encoder().formula().to_owned(),
            solver: fit.solver.clone(),
            route: fit.route.clone(),
            converged: fit.converged(),
            objective: fit.objective,
            excess_loss: fit.excess_loss,
            duality_gap: fit.duality_gap,
            condition: fit.condition,
            error_estimate: fit.error_estimate,
            epochs: fit.epochs,
            passes: fit.passes,
            penalty: self.penalty.is_active().then(|| self.penalty.clone()),
            n_rows: fit.n_rows,
            n_dropped: self.learner.counts().dropped,
            rank: fit.rank.or(inference.map(|inference| inference.factor().rank())),
            standard_errors: inference.filter(|inference| inference.undefined().is_none()).map(|_| standard_errors),
            level,
            notices,
            aliased,
            coefficients: names.into_iter().zip(estimates).map(|(name, values)| Coefficient { name, values }).collect(),
            rss: fit.rss(),
            r_squared: fit.r_squared,
            centred: intercept,
            overall: inference.map(|inference| inference.overall()).unwrap_or_default(),
            test,
        })
    }

    fn test_hypothesis(&self, text: &str, names: &[String]) -> Result<FTest> {
        let r_names = [&names[..usize::from(self.encoder().has_intercept())], &self.encoder().get_r_names()].concat();
        Ok(self.inference_for("a test")?.test(&Hypothesis::parse(text, names, &r_names)?)?)
    }

    /// A notice for each of the first few columns that are dependent only at single precision.
    fn describe_rounded_dependences(&self, names: &[String]) -> Vec<String> {
        let Some(factor) = self.inference.as_ref().map(|inference| inference.factor()) else { return Vec::new() };
        let (moments, first_column) = (factor.moments(), usize::from(!self.encoder().has_intercept()));
        let describe = |dependence: &RoundedDependence| {
            let (terms, magnitude) = factor.dependence(dependence.column);
            let constant = magnitude - terms.iter().map(|&(j, c)| c.abs() * moments.raw_norm(j)).sum::<f64>();
            let intercept = (moments.intercept() && constant > 100.0 * dependence.residual_bound).then_some(0);
            let others =
                intercept.into_iter().chain(terms.iter().map(|term| term.0).filter(|&j| j != dependence.column));
            let listed: Vec<&str> = others.clone().take(10).map(|j| &names[j - first_column][..]).collect();
            format!(
                "{} is a combination of {}{} to within the single precision (about 7 digits) of their values",
                names[dependence.column - first_column],
                listed.join(", "),
                if others.count() > listed.len() { " and more" } else { "" }
            )
        };
        factor.get_rounded_dependences().iter().take(3).map(describe).collect()
    }

    fn notices(&self, aliased: &[String]) -> Vec<String> {
        let (fit, mut notices) = (&self.fit, [self.learner.notices(), &self.fit.notices].concat());
        let weightless = self.learner.counts().complete + self.learner.counts().zero_weight - fit.n_rows as u64;
        notices
            .extend((weightless > 0).then(|| format!("rows of weight zero do not count, and there are {weightless}")));
        if !aliased.is_empty() {
            let more = if aliased.len() > 10 { format!(" and {} more", aliased.len() - 10) } else { String::new() };
            notices.push(format!(
                "aliased, and left out because earlier columns explain them: {}{more}",
                aliased[..aliased.len().min(10)].join(", ")
            ));
        }
        let moments = self.inference.as_ref().map(|inference| inference.factor().moments());
        let swamped = |&(&j, _): &(&usize, &String)| {
            moments.is_some_and(|moments| {
                moments.norm(j + 1) > 0.0 && moments.norm(j + 1) < 1e-6 * moments.raw_norm(j + 1)
            })
        };
        if let Some((_, name)) = fit.aliased.iter().zip(aliased).find(swamped) {
            notices.push(format!("{name} varies little against its size; centre its column, as with scale(), before taking powers or products"));
        }
        if !fit.converged() {
            notices.push("this is a best effort: the solver did not reach its tolerance".to_owned());
        }
        if let Some(reason) = self.inference.as_ref().and_then(|inference| inference.undefined()) {
            notices.push(format!("no standard errors or p-values for the coefficients: {reason}"));
        }
        if let Penalty { lambda, l1_ratio, standardize, .. } = self.penalty
            && self.penalty.is_active()
        {
            let scale = match (standardize, self.encoder().has_intercept()) {
                (false, _) => "1",
                (true, true) => "the column's standard deviation",
                (true, false) => "the column's root mean square",
            };
            let terms = match l1_ratio {
                0.0 => "(s b)^2 / 2".to_owned(),
                1.0 => "|s b|".to_owned(),
                _ => format!("{l1_ratio} |s b| + (1 - {l1_ratio}) (s b)^2 / 2"),
            };
            notices.push(format!(
                "minimised RSS/(2W) + {lambda} * sum({terms}), with W the total weight and s {scale}; a penalised fit has no p-values"
            ));
        }
        notices
    }
}
