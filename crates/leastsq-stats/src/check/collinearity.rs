//! How much each term's variance is inflated by the others.

use std::ops::Range;

use faer::{Mat, MatRef};
use leastsq_core::{Judge, Problem};
use leastsq_linalg::Rows;
use serde::Serialize;

use super::Assumption;
use crate::whiten::Whitener;
use crate::{Inference, Result, Term};

/// Up to this many features the condition number is exact, and past it an estimate.
const EXACT_CONDITION: usize = 1000;

/// A term's generalised variance inflation factor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Vif {
    /// The term's name.
    pub term: String,
    /// `None` if it has an aliased column, or only supplies the constant of a model without an intercept.
    pub value: Option<f64>,
    /// Its columns, less one if it completes the constant.
    pub df: usize,
    /// The `df`th root of the value, which can be compared between terms.
    pub per_df: Option<f64>,
    /// What the verdict rests on: `per_df`, or if that is over the limit, its value without the terms that are made
    /// from the same columns. Powers and products inflate each other by construction.
    pub adjusted_per_df: Option<f64>,
}

impl Vif {
    /// The inflation for each degree of freedom past which a term's standard errors are over three times as wide.
    pub const LIMIT: f64 = 10.0;
}

/// The measures of collinearity.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Multicollinearity {
    /// One for each term.
    pub vif: Vec<Vif>,
    /// Of the kept features, centred and scaled.
    pub condition_number: Option<f64>,
}

/// The logarithm of the determinant of `A'A`, where `A` is the last `count` columns less their projections on the others.
fn compute_log_volume(columns: MatRef<'_, f64>, count: usize) -> f64 {
    if columns.ncols() == 1 {
        return 2.0 * columns.norm_l2().ln();
    }
    let triangle = columns.qr().thin_R().to_owned();
    (columns.ncols() - count..columns.ncols()).map(|k| 2.0 * triangle[(k, k)].abs().ln()).sum()
}

/// The factor of the kept features, centred if the model spans the constant.
struct Design<'a> {
    kept: &'a [usize],
    lower: MatRef<'a, f64>,
    inverse: MatRef<'a, f64>,
}

impl Design<'_> {
    /// The indices of a term's columns among the kept ones.
    fn get_indices(&self, term: &Term) -> Range<usize> {
        self.kept.partition_point(|&j| j <= term.columns.start)..self.kept.partition_point(|&j| j <= term.columns.end)
    }

    /// The logarithm of a term's generalised VIF in the model without `omitted`.
    fn compute_log_vif<'a>(&self, term: &'a Term, omitted: impl Iterator<Item = &'a Term>) -> f64 {
        let own = self.get_indices(term);
        let indices: Vec<usize> = omitted.chain([term]).flat_map(|term| self.get_indices(term)).collect();
        let inverse = Mat::from_fn(self.kept.len(), indices.len(), |i, k| self.inverse[(i, indices[k])]);
        let lower = self.lower.subrows(own.start, own.len()).transpose();
        (compute_log_volume(lower, own.len()) + compute_log_volume(inverse.as_ref(), own.len())).max(0.0)
    }
}

/// Whether one feature is a multiple of the square or the cube of another, as a stored `age_squared` is of `age`.
fn is_stored_power(rows: &Rows<'_>, feature: usize, base: usize) -> bool {
    [2, 3].into_iter().any(|exponent| {
        let get_ratio = |i: usize| rows.value(i, feature + 1) / rows.value(i, base + 1).powi(exponent);
        let mut ratios = (0..rows.n_rows()).map(get_ratio).filter(|ratio| !ratio.is_nan());
        ratios.next().is_some_and(|first| ratios.all(|ratio| (ratio / first - 1.0).abs() < 1e-5))
    })
}

/// Sets `adjusted_per_df` for the terms that are over the limit.
fn adjust_for_related_terms(rows: &Rows<'_>, design: &Design<'_>, terms: &[Term], vifs: &mut [Vif]) {
    let inflated: Vec<usize> = (0..terms.len()).filter(|&k| vifs[k].per_df > Some(Vif::LIMIT)).collect();
    let single_columns = inflated.iter().copied().filter(|&k| terms[k].columns.len() == 1);
    let mut sources: Vec<Vec<usize>> = terms.iter().map(|term| term.variables.clone()).collect();
    for (k, base) in single_columns.clone().flat_map(|k| single_columns.clone().map(move |base| (k, base))) {
        if k != base && is_stored_power(rows, terms[k].columns.start, terms[base].columns.start) {
            sources[k].clone_from(&terms[base].variables);
        }
    }
    let has_own_term = |source: &usize| sources.iter().any(|term_sources| term_sources[..] == [*source]);
    for k in inflated {
        // Two products with a common factor are related only if main effects reveal any collinearity of the others.
        let is_related = |&other: &usize| {
            let (own, others) = (&sources[k], &sources[other]);
            let shared_count = own.iter().filter(|source| others.contains(source)).count();
            let is_nested = shared_count == own.len().min(others.len());
            other != k && shared_count > 0 && (is_nested || own.iter().chain(others).all(has_own_term))
        };
        let related = (0..terms.len()).filter(is_related).map(|other| &terms[other]);
        vifs[k].adjusted_per_df = Some((design.compute_log_vif(&terms[k], related) / vifs[k].df as f64).exp());
    }
}

pub(super) fn check(
    problem: &Problem<'_>,
    inference: &Inference,
    terms: &[Term],
) -> Result<Assumption<Multicollinearity>> {
    // Columns that span the constant make the same model as one with an intercept, so they get its factors.
    let with_intercept = (!problem.has_intercept()).then(|| problem.clone().intercept(true));
    let centred = with_intercept.as_ref().map(Judge::for_inference).transpose()?.and_then(Judge::into_factor);
    let centred = centred.filter(|factor| factor.rank() == inference.whitener.rank()).map(Whitener::new);
    let Whitener { factor, kept, inverse, .. } = centred.as_ref().unwrap_or(&inference.whitener);
    // Without its first row and column, the factor is that of the centred features.
    let (first, triangle) = (usize::from(factor.moments().intercept()), factor.triangle());
    let (kept, lower) = (&kept[first..], triangle.get(first.., first..));
    let design = Design { kept, lower, inverse: inverse.get(first.., first..) };
    let aliased = inference.factor().aliased();
    let is_aliased = |term: &&Term| term.columns.clone().any(|j| aliased.binary_search(&(j + 1)).is_ok());
    let compute_vif = |term: &Term| {
        let df = if is_aliased(&term) { term.columns.len() } else { design.get_indices(term).len() };
        let log = (df > 0 && !is_aliased(&term)).then(|| design.compute_log_vif(term, std::iter::empty()));
        let per_df = log.map(|log| (log / df as f64).exp());
        Vif { term: term.label.clone(), value: log.map(f64::exp), df, per_df, adjusted_per_df: per_df }
    };
    let mut vif: Vec<Vif> = terms.iter().map(compute_vif).collect();
    adjust_for_related_terms(&problem.rows_for("checks")?, &design, terms, &mut vif);
    let scaled = || Mat::from_fn(kept.len(), kept.len(), |i, j| lower[(i, j)] / factor.moments().norm(kept[i]));
    let values = (1..=EXACT_CONDITION).contains(&kept.len()).then(|| scaled().singular_values().ok()).flatten();
    let condition = values.map_or(factor.condition(), |values| values[0] / values[values.len() - 1]);
    let tests = Multicollinearity { vif, condition_number: (!kept.is_empty()).then_some(condition) };
    Ok(give_verdict(tests, terms.iter().rfind(is_aliased)))
}

fn give_verdict(tests: Multicollinearity, aliased: Option<&Term>) -> Assumption<Multicollinearity> {
    let remedy = "Drop or combine terms, or use --ridge.";
    if let Some(Term { label, .. }) = aliased {
        let message = format!("Other terms explain a column of {label} exactly, so it is aliased.");
        return Assumption::report_breach(tests, true, message, remedy);
    }
    let inflations = tests.vif.iter().filter_map(|vif| Some((vif.term.clone(), vif.adjusted_per_df?)));
    match inflations.max_by(|a, b| a.1.total_cmp(&b.1)) {
        None => Assumption::skipped(tests, "the model has no features"),
        Some((term, inflation)) if inflation > Vif::LIMIT => {
            let ratio = inflation.sqrt();
            let message =
                format!("Other terms nearly explain {term}, which makes its standard error {ratio:.1} times as wide.");
            Assumption::report_breach(tests, true, message, remedy)
        }
        Some((_, inflation)) => {
            let is_adjusted = tests.vif.iter().any(|vif| vif.per_df != vif.adjusted_per_df);
            let exception = if is_adjusted { ", apart from powers and products of the same columns" } else { "" };
            let message =
                format!("No term is nearly a mix of the others{exception} (largest inflation {inflation:.1}).");
            Assumption::ok(tests, message)
        }
    }
}
