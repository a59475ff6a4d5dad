//! The document and plots for cross-validation.

use std::collections::BTreeMap;

use leastsq::tables::FitSummary;
use leastsq::{CvPoint, CvResult};

use crate::chart::{Axis, Style, line, span};
use crate::number::{exact, significant};
use crate::{Chart, Document, Table};

/// Coefficients drawn in the path, and how many of those are named.
const MOST_PATHS: usize = 60;
const NAMED_PATHS: usize = 7;

/// The errors along the grid in brief, the chosen strengths and the refit.
pub fn cv(result: &CvResult, refit: &FitSummary) -> Document {
    let mut document = Document::new(&refit.formula);
    let mut table = Table::new(["L1 ratio", "Lambda", "CV error", "Std. error", "Non-zero", "<"]);
    let mut data = Table::new(["l1_ratio", "lambda", "cv_error", "cv_std_error", "n_nonzero"]);
    for (index, point) in result.points.iter().enumerate() {
        let CvPoint { l1_ratio, lambda, cv_error, cv_std_error, n_nonzero, .. } = *point;
        let chosen = [(result.lambda_min, "min"), (result.lambda_1se, "1se")].into_iter();
        let marks: Vec<&str> =
            chosen.filter(|mark| mark.0 == lambda && l1_ratio == result.penalty.l1_ratio).map(|mark| mark.1).collect();
        if !marks.is_empty() || index.is_multiple_of(result.points.len().div_ceil(12)) {
            table.push([
                l1_ratio.to_string(),
                significant(lambda, 4),
                significant(cv_error, 5),
                significant(cv_std_error, 3),
                n_nonzero.to_string(),
                marks.join(", "),
            ]);
        }
        data.push([l1_ratio, lambda, cv_error, cv_std_error].map(exact).into_iter().chain([n_nonzero.to_string()]));
    }
    document.table(table);
    document.heading(&format!("Refitted at lambda {}", significant(result.penalty.lambda, 4)));
    document.append(crate::fit(refit));
    (document.notices, document.data) = (refit.notices.clone(), Some(data));
    document
}

/// The error curve and the coefficient path at the best L1 ratio. `names` are the features'.
pub fn cv_charts(result: &CvResult, names: &[String]) -> Vec<Chart> {
    let (lambda, points) = (
        || Axis::Log("Lambda".to_owned()),
        result.points.iter().filter(|point| point.l1_ratio == result.penalty.l1_ratio),
    );
    let with_choices = |chart: Chart, (low, high): (f64, f64)| {
        let upright = |lambda: f64| line((lambda, low), (lambda, high));
        chart.with("Least error", Style::Guide, 6, upright(result.lambda_min)).with(
            "Within one std. error",
            Style::Guide,
            1,
            upright(result.lambda_1se),
        )
    };
    let side = |sign: f64| points.clone().map(move |point| (point.lambda, point.cv_error + sign * point.cv_std_error));
    let band: Vec<(f64, f64)> = side(1.0).chain(side(-1.0).rev()).collect();
    let errors = Chart::new("Cross-validation error", lambda(), Axis::Linear("Mean squared error".to_owned()));
    let errors = errors.with("One std. error", Style::Area, 0, band.clone()).with("Error", Style::Line, 0, side(0.0));
    let mut paths = BTreeMap::<usize, Vec<f64>>::new();
    for (k, point) in result.path.points.iter().enumerate() {
        point
            .nonzero
            .iter()
            .for_each(|&(j, value)| paths.entry(j).or_insert_with(|| vec![0.0; result.path.points.len()])[k] = value);
    }
    let size = |path: &[f64]| path.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    let mut paths: Vec<(f64, usize, Vec<f64>)> = paths.into_iter().map(|(j, path)| (size(&path), j, path)).collect();
    paths.sort_by(|a, b| b.0.total_cmp(&a.0));
    paths.truncate(MOST_PATHS);
    let mut chart = Chart::new("Coefficient path", lambda(), Axis::Linear("Coefficient".to_owned()));
    for (rank, (_, j, path)) in paths.iter().enumerate().rev() {
        let name = if rank < NAMED_PATHS {
            &names[*j]
        } else if rank == NAMED_PATHS {
            "Others"
        } else {
            ""
        };
        chart = chart.with(
            name,
            Style::Line,
            rank.min(NAMED_PATHS),
            result.path.points.iter().map(|point| point.lambda).zip(path.iter().copied()),
        );
    }
    vec![
        with_choices(errors, span(band.iter().map(|point| point.1))),
        with_choices(chart, span(paths.iter().flat_map(|path| path.2.iter().copied()))),
    ]
}
