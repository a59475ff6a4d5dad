//! Plots of a fit's residuals.

use leastsq::ndarray::Array2;
use leastsq::stats::Vif;
use leastsq::stats::distribution::normal_quantile;
use leastsq::stats::{Checks, Influence};
use leastsq::tables::{Block, Regression, Result};

use crate::Chart;
use crate::chart::{Axis, Style, line, span};

const MOST_BARS: usize = 16;

fn axis(title: &str) -> Axis {
    Axis::Linear(title.to_owned())
}

/// The fitted line for one predictor, the residual plots and the inflation factors.
///
/// A penalised fit has no `checks`, and gets only the plots that need no leverages.
pub fn diagnostic_charts(regression: &Regression, checks: Option<&Checks>) -> Result<Vec<Chart>> {
    let block = regression.rows()?;
    let fitted = regression.fit.predict(block.x.view())?;
    let used = || (0..fitted.len()).filter(|&i| block.weights.as_ref().is_none_or(|weights| weights[i] > 0.0));
    let precision =
        |i: usize| block.weights.as_ref().filter(|_| !block.frequencies).map_or(1.0, |weights| weights[i].sqrt());
    let name = if block.weights.is_some() && !block.frequencies { "Weighted residual" } else { "Residual" };
    let residuals = |title: &str, across: &str, x: &dyn Fn(usize) -> f64| {
        let (low, high) = span(used().map(x));
        let chart = Chart::new(title, axis(across), axis(name)).with(
            "",
            Style::Dots,
            0,
            used().map(|i| (x(i), (block.y[i] - fitted[i]) * precision(i))),
        );
        chart.with("", Style::Guide, 6, line((low, 0.0), (high, 0.0)))
    };
    let mut charts: Vec<Chart> = fitted_line(regression, &block)?.into_iter().collect();
    charts.push(residuals("Residuals against fitted values", "Fitted value", &|i| fitted[i]));
    charts.push(residuals("Residuals against order", "Row", &|i| block.rows[i] as f64));
    if let Some(checks) = checks {
        if checks.rows.iter().any(|row| row.standardized.is_some()) {
            charts.extend([
                quantiles(&checks.rows),
                scale_location(&checks.rows),
                leverage(checks, regression.inference.as_ref().map_or(1, |known| known.factor().rank())),
            ]);
        }
        charts.extend(inflation(checks));
    }
    Ok(charts)
}

/// For a model of one numeric column, however it is transformed. The curve is drawn through a spread of its rows.
fn fitted_line(regression: &Regression, block: &Block) -> Result<Option<Chart>> {
    let Some((name, values)) = regression.sole_predictor()? else { return Ok(None) };
    let (low, high) = span(values.iter().copied());
    let mut chosen = [None; 201];
    values.iter().enumerate().for_each(|(i, value)| chosen[((value - low) / (high - low) * 200.0) as usize] = Some(i));
    let chosen: Vec<usize> = chosen.into_iter().flatten().collect();
    let x = Array2::from_shape_fn((chosen.len(), block.x.ncols()), |(k, j)| block.x[(chosen[k], j)]);
    let fits = regression.fit.predict(x.view())?;
    let curve = |shift: &dyn Fn(usize) -> f64| {
        (0..chosen.len()).map(|k| (values[chosen[k]], fits[k] + shift(k))).collect::<Vec<_>>()
    };
    let mut chart = Chart::new("The fit", axis(&name), axis(&regression.encoder().response()));
    chart = chart.with("Rows", Style::Dots, 0, values.iter().copied().zip(block.y.iter().copied()));
    if let Some(uncertainty) = regression.inference.as_ref().and_then(|inference| inference.uncertainty()) {
        let widths = uncertainty.half_widths(0.95)?(x.view(), &|_| None);
        chart = chart.with(
            "95% confidence",
            Style::Area,
            1,
            curve(&|k| widths[k]).into_iter().chain(curve(&|k| -widths[k]).into_iter().rev()),
        );
    }
    Ok(Some(chart.with("Fitted", Style::Line, 1, curve(&|_| 0.0))))
}

fn quantiles(rows: &[Influence]) -> Chart {
    let mut sorted: Vec<f64> = rows.iter().filter_map(|row| row.standardized).collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let count = sorted.len() as f64;
    let points = sorted.into_iter().enumerate().map(|(i, value)| (normal_quantile((i as f64 + 0.5) / count), value));
    let chart = Chart::new("Normal Q-Q", axis("Normal quantile"), axis("Standardized residual"));
    chart.with("", Style::Dots, 0, points).with("", Style::Guide, 6, line((-6.0, -6.0), (6.0, 6.0)))
}

fn scale_location(rows: &[Influence]) -> Chart {
    let mut points: Vec<(f64, f64)> =
        rows.iter().filter_map(|row| Some((row.fitted, row.standardized?.abs().sqrt()))).collect();
    points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mean = |bin: &[(f64, f64)]| {
        bin.iter()
            .fold((0.0, 0.0), |sum, point| (sum.0 + point.0 / bin.len() as f64, sum.1 + point.1 / bin.len() as f64))
    };
    let trend: Vec<(f64, f64)> = points.chunks(points.len().div_ceil(8).max(5)).map(mean).collect();
    let chart = Chart::new("Scale-location", axis("Fitted value"), axis("Root of |standardized residual|"));
    chart.with("Rows", Style::Dots, 0, points).with("Mean in bins", Style::Line, 1, trend)
}

fn leverage(checks: &Checks, rank: usize) -> Chart {
    let point = |row: &Influence| Some((row.leverage, row.standardized?));
    let (low, high) = span(checks.rows.iter().filter_map(point).map(|point| point.0));
    let mut chart = Chart::new("Leverage and Cook's distance", axis("Leverage"), axis("Standardized residual"));
    chart = chart.with("Rows", Style::Dots, 0, checks.rows.iter().filter_map(point));
    let largest = checks.influence.iter().find_map(|row| row.cooks_distance).unwrap_or(1.0);
    // Where no row comes near the customary 0.5, a contour near the worst row says more.
    let distance = if largest > 0.5 { 0.5 } else { 10_f64.powf(largest.log10().floor()) };
    for (name, sign) in
        [(format!("Cook's distance {}", crate::number::significant(distance, 1)), 1.0), (String::new(), -1.0)]
    {
        let contour =
            line((low, 0.0), (high, 0.0)).map(|(h, _)| (h, sign * (distance * rank as f64 * (1.0 - h) / h).sqrt()));
        chart = chart.with(&name, Style::Guide, 6, contour);
    }
    checks
        .influence
        .iter()
        .take(3)
        .zip(1..)
        .fold(chart, |chart, (row, look)| chart.with(&format!("Row {}", row.row), Style::Marked, look, point(row)))
}

fn inflation(checks: &Checks) -> Option<Chart> {
    let mut terms: Vec<(f64, &str)> = checks
        .multicollinearity
        .tests
        .vif
        .iter()
        .filter_map(|vif| Some((vif.adjusted_per_df?, &vif.term[..])))
        .collect();
    terms.sort_by(|a, b| a.0.total_cmp(&b.0));
    let terms = Some(&terms[terms.len().saturating_sub(MOST_BARS)..]).filter(|terms| terms.len() > 1)?;
    let names = Axis::Named(String::new(), terms.iter().map(|term| term.1.to_owned()).collect());
    let chart = Chart::new(
        "Largest variance inflation factors",
        axis(&format!("VIF for each degree of freedom (over {} is a breach)", Vif::LIMIT)),
        names,
    );
    let bar = |y: f64, value: f64| [(0.0, y - 0.3), (value, y - 0.3), (value, y + 0.3), (0.0, y + 0.3)];
    let chart = (0..).zip(terms).fold(chart, |chart, (y, term)| {
        chart.with("", Style::Area, usize::from(term.0 > Vif::LIMIT), bar(f64::from(y), term.0))
    });
    Some(chart.with("", Style::Guide, 6, line((Vif::LIMIT, -0.5), (Vif::LIMIT, terms.len() as f64 - 0.5))))
}
