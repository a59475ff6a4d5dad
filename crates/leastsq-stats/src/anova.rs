//! Analysis of variance from a summary of the rows.

use std::ops::Range;

use faer::Col;
use leastsq_core::{Factor, Summary, WeightKind};
use rayon::prelude::*;
use serde::Serialize;

use crate::{Error, FTest, Result};

/// A group of columns that is tested as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Term {
    /// Its name.
    pub label: String,
    /// Its features.
    pub columns: Range<usize>,
    /// Numbers for the variables in it. One term contains another when it has all of its variables.
    pub variables: Vec<usize>,
}

/// What each term is tested after.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AnovaType {
    /// Type 1: the terms before it.
    #[default]
    Sequential,
    /// Type 2: all terms that do not contain it.
    Marginal,
}

/// A line of the table.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AnovaRow {
    /// The term's name.
    pub term: String,
    /// Its degrees of freedom.
    pub df: u64,
    /// Its sum of squares.
    pub sum_sq: f64,
    /// `None` for the residuals and where undefined.
    pub f: Option<f64>,
    /// Likewise.
    pub p: Option<f64>,
}

/// The terms, and then the residuals.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Anova {
    /// The lines.
    pub rows: Vec<AnovaRow>,
    /// What the user should know.
    pub notices: Vec<String>,
}

fn factor_of(summary: &Summary, intercept: bool) -> Factor {
    Factor::new(summary.gram(intercept), &[])
}

/// A sum of squares from one factor's frame in another's, or with `None` in the data's units.
fn converted(squares: f64, from: &Factor, to: Option<&Factor>) -> f64 {
    let unit = |factor: &Factor| factor.frame().scale[factor.frame().response()];
    let ratio = to.map_or(1.0, unit) / unit(from);
    squares * ratio * ratio
}

/// The degrees of freedom and the sum of squares that some features add to those before them, in the frame.
fn added(factor: &Factor, features: Range<usize>) -> (u64, f64) {
    let effects = factor.effects(factor.frame().response());
    let kept = factor.kept().filter(|&j| j > 0 && features.contains(&(j - 1)));
    kept.fold((0, 0.0), |(df, sum), j| (df + 1, sum + effects[j].hi.powi(2)))
}

impl Anova {
    /// The table of one model.
    pub fn new(
        summary: &Summary,
        intercept: bool,
        weighting: Option<WeightKind>,
        terms: &[Term],
        kind: AnovaType,
    ) -> Self {
        let factor = factor_of(summary, intercept);
        let coefficients = factor.regression(factor.frame().response());
        let inverse = (kind == AnovaType::Marginal).then(|| factor.inverse_triangle());
        let (kept, mut entangled) = (factor.kept().collect::<Vec<_>>(), vec![false; summary.n_features()]);
        for column in factor.aliased().into_iter().filter(|_| inverse.is_some()) {
            factor.dependence(column).0.into_iter().for_each(|(j, _)| entangled[j - 1] = true);
        }
        let line = |term: &Term| {
            let containing = |other: &&Term| term.variables.iter().all(|variable| other.variables.contains(variable));
            let found = match (kind, &inverse) {
                (AnovaType::Sequential, _) => added(&factor, term.columns.clone()),
                // A term in no other term and no dependence needs no factor of its own: it has `b' V^-1 b`.
                (_, Some(inverse))
                    if terms.iter().filter(containing).count() == 1
                        && !entangled[term.columns.clone()].contains(&true) =>
                {
                    let first = kept.partition_point(|&j| j <= term.columns.start);
                    let triangle = inverse.subcols(first, term.columns.len()).qr().thin_R().to_owned();
                    let mut whitened = Col::from_fn(term.columns.len(), |k| coefficients[kept[first + k]].hi);
                    triangle.transpose().solve_lower_triangular_in_place(whitened.as_mat_mut());
                    (term.columns.len() as u64, whitened.squared_norm_l2())
                }
                _ => {
                    let others = terms.iter().filter(|other| !containing(other));
                    let features: Vec<usize> = others.chain([term]).flat_map(|term| term.columns.clone()).collect();
                    added(
                        &factor_of(&summary.select(&features), intercept),
                        features.len() - term.columns.len()..features.len(),
                    )
                }
            };
            (term.label.clone(), found)
        };
        Self::against(summary, &factor, weighting, terms.par_iter().map(line).collect())
    }

    /// Tests what a larger model adds to a smaller one. Each is a summary of the same rows, and whether it has an intercept.
    pub fn nested(
        smaller: (&Summary, bool),
        larger: (&Summary, bool),
        weighting: Option<WeightKind>,
        label: &str,
    ) -> Result<Self> {
        let (small, large) = (factor_of(smaller.0, smaller.1), factor_of(larger.0, larger.1));
        if smaller.0.n_rows() != larger.0.n_rows() || small.rank() >= large.rank() {
            return Err(Error::unavailable(
                "a test of nested models",
                "the second must add a term to the first, on the same rows",
            ));
        }
        let gain = converted(small.residual_squares(), &small, Some(&large)) - large.residual_squares();
        Ok(Self::against(
            larger.0,
            &large,
            weighting,
            vec![(label.to_owned(), ((large.rank() - small.rank()) as u64, gain.max(0.0)))],
        ))
    }

    fn against(
        summary: &Summary,
        factor: &Factor,
        weighting: Option<WeightKind>,
        lines: Vec<(String, (u64, f64))>,
    ) -> Self {
        let counted = weighting == Some(WeightKind::Frequency);
        let observations =
            if counted { factor.moments().root_weight().powi(2).round() as u64 } else { summary.n_rows() };
        let (df_residual, exact) = (observations.saturating_sub(factor.rank() as u64), factor.fits_exactly());
        let residual = if exact { 0.0 } else { factor.residual_squares() };
        let mut notices = Vec::new();
        if exact || df_residual == 0 {
            notices.push("the fit is exact, so there is no error to test against".to_owned());
        }
        let mut row = |(term, (df, sum_sq)): (String, (u64, f64))| {
            notices.extend((df == 0).then(|| format!("{term} is aliased, so it adds nothing to test")));
            let f = (df > 0 && df_residual > 0 && !exact).then(|| sum_sq / df as f64 / (residual / df_residual as f64));
            AnovaRow {
                term,
                df,
                sum_sq: converted(sum_sq, factor, None),
                f,
                p: f.map(|f| FTest::new(f, [df as f64, df_residual as f64]).p),
            }
        };
        let mut rows: Vec<AnovaRow> = lines.into_iter().map(&mut row).collect();
        rows.push(AnovaRow {
            term: "Residuals".to_owned(),
            df: df_residual,
            sum_sq: converted(residual, factor, None),
            f: None,
            p: None,
        });
        Self { rows, notices }
    }
}
