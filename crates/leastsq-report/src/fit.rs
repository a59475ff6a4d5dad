//! Documents for fits, analyses of variance and scores.

use leastsq::stats::{Anova, Estimate};
use leastsq::tables::{FitSummary, Scores};

use crate::number::{exact, probability, significant};
use crate::{Document, Table};

/// The table of coefficients, and the statistics of the whole fit.
pub fn fit(summary: &FitSummary) -> Document {
    let (mut document, overall) = (Document::new(&summary.formula), summary.overall);
    let percent = |side: f64| format!("{}%", (5000.0 * (1.0 + side * summary.level)).round() / 100.0);
    let header = ["", "Estimate", "Std. error", "t", "p", &percent(-1.0), &percent(1.0)];
    let mut table = Table::new(&header[..if summary.standard_errors.is_some() { header.len() } else { 2 }]);
    let mut data = Table::new(["name", "estimate", "std_error", "t", "p", "lower", "upper"]);
    for coefficient in &summary.coefficients {
        let Estimate { estimate, std_error, t, p, lower, upper } = coefficient.values;
        let value = estimate.map_or("aliased".to_owned(), |value| significant(value, 6));
        table.push([
            coefficient.name.clone(),
            value,
            significant(std_error, 4),
            significant(t, 3),
            probability(p),
            significant(lower, 4),
            significant(upper, 4),
        ]);
        data.push([coefficient.name.clone()].into_iter().chain([estimate, std_error, t, p, lower, upper].map(exact)));
    }
    document.table(table);
    let dropped = if summary.n_dropped > 0 { format!(" ({} dropped)", summary.n_dropped) } else { String::new() };
    let sigma = overall
        .sigma
        .zip(overall.df_residual)
        .map(|(sigma, df)| format!(", residual standard error {} on {df} degrees of freedom", significant(sigma, 4)));
    let mut lines = vec![format!("{} rows{dropped}{}", summary.n_rows, sigma.unwrap_or_default())];
    let listed = |pairs: &[(&str, Option<String>)]| {
        let known: Vec<String> =
            pairs.iter().filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?))).collect();
        (!known.is_empty()).then(|| known.join(", "))
    };
    let digits = |value: Option<f64>, digits| value.map(|value| significant(value, digits));
    lines.extend(listed(&[
        (if summary.centred { "R-squared" } else { "Uncentred R-squared" }, digits(summary.r_squared, 4)),
        ("adjusted", digits(overall.adj_r_squared, 4)),
        ("F", digits(overall.f_statistic, 4)),
        ("p", overall.f_p.map(probability)),
    ]));
    lines.extend(listed(&[
        ("Log-likelihood", digits(overall.log_likelihood, 6)),
        ("AIC", digits(overall.aic, 6)),
        ("BIC", digits(overall.bic, 6)),
    ]));
    lines.extend(
        summary
            .standard_errors
            .iter()
            .filter(|&kind| kind != "classical")
            .map(|kind| format!("Standard errors: {kind}")),
    );
    lines.extend(summary.test.map(|test| {
        format!(
            "Hypothesis: F {} on {} and {} degrees of freedom, p {}",
            significant(test.f, 4),
            test.df[0],
            test.df[1],
            probability(test.p)
        )
    }));
    lines.push(format!("Solver {} ({})", summary.solver, summary.route));
    lines.extend(listed(&[
        ("Objective", digits(Some(summary.objective), 6)),
        ("epochs", (summary.epochs > 0).then(|| summary.epochs.to_string())),
        ("excess loss at most", digits(summary.excess_loss.filter(|&excess| excess > 1e-16), 2)),
        ("duality gap", digits(summary.duality_gap, 2)),
        ("condition number", digits(summary.condition, 2)),
        ("relative error at most", digits(summary.error_estimate, 1)),
    ]));
    document.lines(lines);
    (document.notices, document.data) = (summary.notices.clone(), Some(data));
    document
}

/// An analysis of variance.
pub fn anova(title: &str, anova: &Anova) -> Document {
    let (mut document, mut table) =
        (Document::new(title), Table::new(["", "Df", "Sum of squares", "Mean square", "F", "p"]));
    let mut data = Table::new(["term", "df", "sum_sq", "f", "p"]);
    for row in &anova.rows {
        let mean = (row.df > 0).then(|| row.sum_sq / row.df as f64);
        table.push([
            row.term.clone(),
            row.df.to_string(),
            significant(row.sum_sq, 6),
            significant(mean, 6),
            significant(row.f, 4),
            probability(row.p),
        ]);
        data.push([row.term.clone(), row.df.to_string(), exact(row.sum_sq), exact(row.f), exact(row.p)]);
    }
    document.table(table);
    (document.notices, document.data) = (anova.notices.clone(), Some(data));
    document
}

/// A model's scores on held-out rows.
pub fn scores(scores: &Scores) -> Document {
    let mut document =
        Document::new(&format!("{} on {} rows ({} dropped)", scores.response, scores.n_rows, scores.n_dropped));
    document.notices = scores.notices.clone();
    let values = [Some(scores.rmse), Some(scores.mae), scores.r_squared, scores.coverage];
    let mut table = Table::new(["RMSE", "MAE", "R-squared", &format!("Coverage at {}", scores.level)]);
    table.push(values.map(|value| significant(value, 4)));
    document.table(table);
    document.data.insert(Table::new(["rmse", "mae", "r_squared", "coverage"])).push(values.map(exact));
    document
}
