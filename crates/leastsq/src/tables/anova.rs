//! Analysis of variance of formulas. The rows are streamed.

use std::sync::Arc;

use leastsq_core::{Factor, Summary};
use leastsq_data::{Dataset, Formula, Hold, Table};
use leastsq_stats::{Anova, AnovaType};

use super::{Request, Result, unavailable};

fn load(table: &Arc<Table>, request: &Request, formula: &Formula) -> Result<(Dataset, Summary)> {
    let mut dataset = Dataset::load(table, formula, &request.roles, Hold::IfSmall)?;
    if dataset.encoder().n_features() > 5000 {
        return Err(unavailable("an analysis of variance", "the formula has over 5000 columns; use fewer"));
    }
    let summary = dataset.summary()?;
    leastsq_core::Problem::from_summary(&summary)?;
    Ok((dataset, summary))
}

/// Tests each term of the request's formula.
pub fn anova(table: &Arc<Table>, request: &Request, kind: AnovaType) -> Result<Anova> {
    let (dataset, summary) = load(table, request, &request.formula)?;
    let mut anova = Anova::new(
        &summary,
        dataset.encoder().has_intercept(),
        request.weighting(),
        &super::terms(dataset.encoder()),
        kind,
    );
    anova.notices.splice(..0, dataset.learner().notices().iter().cloned());
    Ok(anova)
}

/// Tests what a larger formula adds to the request's. Both must use the same rows and the same response.
pub fn anova_nested(table: &Arc<Table>, request: &Request, larger: &Formula) -> Result<Anova> {
    let refuse = |reason: String| Err(unavailable("a test of nested models", reason));
    let ((small_rows, small), (large_rows, large)) =
        (load(table, request, &request.formula)?, load(table, request, larger)?);
    let (encoders, counts) =
        ([small_rows.encoder(), large_rows.encoder()], [small_rows.learner().counts(), large_rows.learner().counts()]);
    if encoders[0].response() != encoders[1].response() {
        return refuse(format!(
            "their responses differ ({} and {}); give both the same",
            encoders[0].response(),
            encoders[1].response()
        ));
    } else if counts[0] != counts[1] {
        let [first, second] = counts.map(|counts| counts.complete);
        return refuse(format!(
            "they do not use the same rows ({first} and {second}), as values are missing; remove the incomplete rows first"
        ));
    }
    let [small_terms, large_terms] =
        encoders.map(|encoder| encoder.terms().into_iter().map(|term| term.label).collect::<Vec<String>>());
    let intercepts = encoders.map(|encoder| encoder.has_intercept());
    // Terms can be nested without sharing a name, as x is in poly(x, 2). Adding them to the larger then adds no rank.
    if (intercepts[0] && !intercepts[1]) || small_terms.iter().any(|term| !large_terms.contains(term)) {
        let intercept = intercepts.contains(&true);
        let union = format!(
            "{} ~ {} + {}",
            encoders[1].response(),
            u8::from(intercept),
            [&large_terms[..], &small_terms].concat().join(" + ")
        );
        let rank = |summary: &Summary, intercept| Factor::new(summary.gram(intercept), &[]).rank();
        if rank(&load(table, request, &union.parse()?)?.1, intercept) > rank(&large, intercepts[1]) {
            return refuse("the first formula is not contained in the second; give the smaller first".to_owned());
        }
    }
    let added: Vec<&str> = large_terms.iter().filter(|term| !small_terms.contains(term)).map(String::as_str).collect();
    let label = if added.is_empty() { "(Intercept)".to_owned() } else { added.join(" + ") };
    let mut anova = Anova::nested((&small, intercepts[0]), (&large, intercepts[1]), request.weighting(), &label)?;
    anova.notices.splice(..0, large_rows.learner().notices().iter().cloned());
    Ok(anova)
}
