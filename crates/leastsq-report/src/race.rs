//! The document and plots for a race.

use leastsq::lab::{CurvePoint, Race, Standing};

use crate::chart::{Axis, Style};
use crate::number::{duration, exact, significant};
use crate::{Chart, Document, Table};

/// Where an excess loss of zero is drawn.
const FLOOR: f64 = 1e-17;

pub(crate) const STANDING_COLUMNS: [&str; 10] = [
    "solver",
    "status",
    "seconds",
    "seconds_q1",
    "seconds_q3",
    "excess_loss",
    "digits",
    "passes",
    "peak_bytes",
    "reason",
];

pub(crate) fn standing_cells(standing: &Standing) -> Vec<String> {
    let quartile = |k: usize| standing.spread.map(|spread| spread[k]);
    let numbers =
        [standing.seconds, quartile(0), quartile(1), standing.excess_loss, standing.digits, standing.passes].map(exact);
    let bytes = standing.peak_bytes.map_or_else(String::new, |bytes| bytes.to_string());
    [
        &[standing.name.clone(), standing.status.name().replace(' ', "_")][..],
        &numbers,
        &[bytes, standing.reason.clone()],
    ]
    .concat()
}

/// Each entrant's result, the reasons of those that fell short, and the recommendation.
pub fn race(title: &str, race: &Race) -> Document {
    let mut document = Document::new(title);
    let accuracies = race.accuracies.iter().map(|accuracy| format!("To {accuracy:.0e}"));
    let before = ["Solver", "<Status", "Time", "Spread"].map(str::to_owned).into_iter();
    let mut table =
        Table::new(before.chain(accuracies).chain(["Excess loss", "Digits", "Passes", "Memory"].map(str::to_owned)));
    let mut data = Table::new(STANDING_COLUMNS);
    for standing in &race.solvers {
        let spread = standing.spread.zip(standing.seconds).filter(|_| standing.runs > 1);
        let spread =
            spread.map_or("-".to_owned(), |([low, high], median)| format!("{:.0}%", 100.0 * (high - low) / median));
        let memory = standing.peak_bytes.map_or("-".to_owned(), |bytes| significant(bytes as f64 / 1e6, 2) + " MB");
        let digits = standing.digits.map_or("-".to_owned(), |digits| format!("{digits:.1}"));
        let before =
            [standing.name.clone(), standing.status.name().to_owned(), duration(standing.seconds), spread].into_iter();
        let after = [significant(standing.excess_loss, 2), digits, significant(standing.passes, 2), memory];
        table.push(before.chain(standing.seconds_to.iter().map(|&seconds| duration(seconds))).chain(after));
        data.push(standing_cells(standing));
    }
    document.table(table);
    document.lines(
        race.solvers
            .iter()
            .filter(|standing| standing.seconds.is_none())
            .map(|standing| format!("{}: {}", standing.name, standing.reason)),
    );
    document.lines([format!("Recommendation: {}.", race.recommendation)]);
    document.data = Some(data);
    document
}

/// Excess loss against time and against passes, on log axes.
pub fn race_charts<'a>(standings: impl Iterator<Item = &'a Standing> + Clone) -> Vec<Chart> {
    let chart = |title: &str, across: &str, x: fn(&CurvePoint) -> f64| {
        let chart =
            Chart::new(title, Axis::Log(across.to_owned()), Axis::Log("Excess loss (zero drawn at 1e-17)".to_owned()));
        standings.clone().enumerate().fold(chart, |chart, (look, standing)| {
            // Settings tell entries of one solver apart, and the legend has little room.
            let name = standing.name.replace("learning_rate", "rate").replace("batch_size", "b");
            let points = standing.curve.iter().map(|point| (x(point), point.excess_loss.clamp(FLOOR, 1e6)));
            chart.with("", Style::Line, look, points.clone()).with(
                &name,
                Style::Marked,
                look,
                points.clone().next_back(),
            )
        })
    };
    vec![
        chart("Error against time", "Seconds", |point| point.seconds),
        chart("Error against passes", "Passes over the data", |point| point.passes),
    ]
}
