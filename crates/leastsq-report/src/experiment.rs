//! The document, plots and CSV of an experiment.

use std::collections::BTreeMap;

use leastsq::experiment::{Record, Results, Source};
use leastsq::lab::Recipe;
use serde_json::Value;

use crate::chart::{Axis, Style};
use crate::number::{duration, exact};
use crate::race::{STANDING_COLUMNS, standing_cells};
use crate::{Chart, Document, Table, race_charts};

const PROBLEM_COLUMNS: [&str; 21] = [
    "path",
    "formula",
    "weights",
    "rows",
    "columns",
    "condition",
    "spectrum",
    "correlation",
    "noise",
    "tails",
    "support",
    "offset",
    "units",
    "weighted",
    "dependent",
    "rare",
    "sorted",
    "layout",
    "lambda",
    "l1_ratio",
    "seed",
];

/// A record's problem as a cell for each of [`PROBLEM_COLUMNS`].
fn problem_cells(record: &Record) -> [String; 21] {
    let task = serde_json::to_value(&record.problem).unwrap_or_default();
    PROBLEM_COLUMNS.map(|key| {
        match [&task, &task["source"]["generated"], &task["source"]["file"]].into_iter().find_map(|part| part.get(key))
        {
            Some(Value::String(text)) => text.clone(),
            None | Some(Value::Null) => String::new(),
            Some(Value::Number(number)) if let Some(large @ 1e5..) = number.as_f64().filter(|_| number.is_f64()) => {
                format!("{large:e}")
            }
            Some(value) => value.to_string(),
        }
    })
}

/// One tidy row for each result.
fn tidy(results: &Results) -> Table {
    let (environment, after) = (
        &results.environment,
        ["threads", "coefficient_error", "held_out_rmse", "target", "format_version", "leastsq", "hardware"],
    );
    let mut table = Table::new([&PROBLEM_COLUMNS[..], &STANDING_COLUMNS, &after].concat());
    for record in &results.records {
        let measured = [
            record.threads.to_string(),
            exact(record.coefficient_error),
            exact(record.held_out_rmse),
            exact(environment.settings.target),
        ];
        let versions =
            [environment.format_version.to_string(), environment.leastsq.clone(), environment.hardware.clone()];
        table.push(
            problem_cells(record).into_iter().chain(standing_cells(&record.standing)).chain(measured).chain(versions),
        );
    }
    table
}

fn recipe(record: &Record) -> Option<&Recipe> {
    if let Source::Generated(recipe) = &record.problem.source { Some(recipe) } else { None }
}

fn distinct<T: PartialEq>(values: impl Iterator<Item = T>) -> Vec<T> {
    values.fold(Vec::new(), |mut seen, value| {
        if !seen.contains(&value) {
            seen.push(value);
        }
        seen
    })
}

/// The median `y` at each `x`.
fn medians(points: impl Iterator<Item = (f64, f64)>) -> Vec<(f64, f64)> {
    let mut points: Vec<(f64, f64)> = points.collect();
    points.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    points.chunk_by(|a, b| a.0 == b.0).map(|group| group[group.len() / 2]).collect()
}

/// The fastest solver on each problem, and whichever plots the grid allows.
pub fn experiment(results: &Results) -> Document {
    let (environment, records) = (&results.environment, &results.records);
    let mut document = Document::new(&environment.title);
    document.lines([format!(
        "{} results, to an excess loss of {:.0e}, with leastsq {} on {}",
        records.len(),
        environment.settings.target,
        environment.leastsq,
        environment.hardware
    )]);
    let problems: Vec<&[Record]> = records.chunk_by(|a, b| a.problem_index == b.problem_index).collect();
    let cells: Vec<[String; 21]> = problems.iter().map(|records| problem_cells(&records[0])).collect();
    let varying: Vec<usize> =
        (0..PROBLEM_COLUMNS.len()).filter(|&k| cells.iter().any(|own| own[k] != cells[0][k])).collect();
    let mut table =
        Table::new(varying.iter().map(|&k| PROBLEM_COLUMNS[k]).chain(["<Fastest", "Time", "<Next", "Time", "Reached"]));
    for (records, cells) in problems.iter().zip(&cells) {
        let mut ranked: Vec<(f64, &Record)> =
            records.iter().filter_map(|record| Some((record.standing.seconds?, record))).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let place = |k: usize| {
            ranked.get(k).map_or(["-".to_owned(), "-".to_owned()], |(seconds, record)| {
                [label(record, records), duration(*seconds)]
            })
        };
        table.push(varying.iter().map(|&k| cells[k].clone()).chain(place(0)).chain(place(1)).chain([format!(
            "{} of {}",
            ranked.len(),
            records.len()
        )]));
    }
    document.table(table);
    document.data = Some(tidy(results));
    document.charts.extend(winners(records).into_iter().chain(digits(records)).chain(batch_sizes(records)));
    if let Some(last) = problems.last() {
        document.lines(["The plots of error against time and passes are of the last problem.".to_owned()]);
        document.charts.extend(race_charts(last.iter().map(|record| &record.standing).take(18)));
    }
    document
}

fn label(record: &Record, among: &[Record]) -> String {
    let threads =
        among.iter().any(|other| other.threads != record.threads).then(|| format!(" ({} threads)", record.threads));
    record.standing.name.clone() + &threads.unwrap_or_default()
}

/// The solver with the least median time at each shape. One that ever missed there cannot win.
fn winners(records: &[Record]) -> Option<Chart> {
    let mut times = BTreeMap::<(usize, usize), BTreeMap<&str, Vec<(f64, f64)>>>::new();
    for (record, recipe) in records.iter().filter_map(|record| Some((record, recipe(record)?))) {
        let seconds = record.standing.seconds.unwrap_or(f64::INFINITY);
        times
            .entry((recipe.rows, recipe.columns))
            .or_default()
            .entry(&record.standing.name)
            .or_default()
            .push((0.0, seconds));
    }
    let (rows, mut columns) =
        (distinct(times.keys().map(|shape| shape.0)), distinct(times.keys().map(|shape| shape.1)));
    columns.sort_unstable();
    let names =
        |title: &str, sizes: &[usize]| Axis::Named(title.to_owned(), sizes.iter().map(usize::to_string).collect());
    let (mut chart, mut seen) =
        (Chart::new("The fastest solver at each shape", names("Columns", &columns), names("Rows", &rows)), Vec::new());
    for (shape, solvers) in &times {
        let reliable = solvers.iter().filter(|(_, times)| times.iter().all(|time| time.1.is_finite()));
        let Some((seconds, name)) = reliable
            .map(|(name, times)| (medians(times.iter().copied())[0].1, *name))
            .min_by(|a, b| a.0.total_cmp(&b.0))
        else {
            continue;
        };
        let (x, y) = (
            columns.partition_point(|&size| size < shape.1) as f64,
            rows.partition_point(|&size| size < shape.0) as f64,
        );
        let is_new = !seen.contains(&name);
        seen.extend(is_new.then_some(name));
        let square = [(x - 0.48, y - 0.48), (x + 0.48, y - 0.48), (x + 0.48, y + 0.48), (x - 0.48, y + 0.48)];
        chart = chart.with(
            if is_new { name } else { "" },
            Style::Area,
            seen.iter().position(|other| *other == name)?,
            square,
        );
        if rows.len() <= 8 && columns.len() <= 6 {
            let solver = name.split(':').next()?.to_owned();
            chart = chart.with("", Style::Label(solver), 0, [(x, y + 0.15)]).with(
                "",
                Style::Label(duration(seconds)),
                0,
                [(x, y - 0.17)],
            );
        }
    }
    (times.len() > 1).then_some(chart)
}

fn digits(records: &[Record]) -> Option<Chart> {
    let chart = Chart::new(
        "Digits against conditioning",
        Axis::Log("Condition number".to_owned()),
        Axis::Linear("Correct digits (median; 0 if refused)".to_owned()),
    );
    let chart = distinct(records.iter().map(|record| &record.standing.name)).into_iter().enumerate().fold(
        chart,
        |chart, (look, name)| {
            let own = records.iter().filter(|record| record.standing.name == *name && record.standing.runs > 0);
            chart.with(
                name,
                Style::Marked,
                look,
                medians(
                    own.filter_map(|record| Some((recipe(record)?.condition, record.standing.digits.unwrap_or(0.0)))),
                ),
            )
        },
    );
    (distinct(records.iter().filter_map(recipe).map(|recipe| recipe.condition)).len() > 1).then_some(chart)
}

/// Time against batch size, with a line for each mix of the other settings.
fn batch_sizes(records: &[Record]) -> Option<Chart> {
    let split = |record: &Record| {
        let (size, others): (Vec<&str>, Vec<&str>) =
            record.standing.name.split([':', ',']).partition(|part| part.starts_with("batch_size="));
        let name = if others.len() > 1 {
            others[1..].join(",").replace("learning_rate=", "rate ")
        } else {
            format!("{}, untuned", others[0])
        };
        Some((name, size.first()?["batch_size=".len()..].parse::<f64>().ok()?, record.standing.seconds?))
    };
    let points: Vec<(String, f64, f64)> = records.iter().filter_map(split).collect();
    let chart = Chart::new(
        "Time against batch size",
        Axis::Log("Batch size".to_owned()),
        Axis::Log("Seconds to the target (median)".to_owned()),
    );
    let chart =
        distinct(points.iter().map(|point| &point.0)).into_iter().enumerate().fold(chart, |chart, (look, name)| {
            chart.with(
                name,
                Style::Marked,
                look,
                medians(points.iter().filter(|point| point.0 == *name).map(|point| (point.1, point.2))),
            )
        });
    (distinct(points.iter().map(|point| point.1)).len() > 1).then_some(chart)
}

/// How the CSV of every experiment's results starts.
pub fn get_results_prefix() -> String {
    PROBLEM_COLUMNS[..5].join(",")
}
