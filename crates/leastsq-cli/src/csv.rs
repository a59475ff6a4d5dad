//! The CSV files that go beside a result. Numbers keep every digit.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use leastsq::Epoch;
use leastsq::tables::{Encoder, OutputKind, Regression};
use leastsq_report::{self as report, exact};

use crate::{output, output_files};

const ROWS_HEADER: &str = "row,fitted,residual,leverage,standardized,studentized,cooks_distance";
const TRACE_COLUMNS: [&str; 3] = ["epoch", "loss", "gradient_norm"];

pub fn get_rows_kind() -> OutputKind {
    OutputKind::Prefixed { description: "a file from --rows", prefix: ROWS_HEADER.to_owned() }
}

pub fn get_trace_kind() -> OutputKind {
    OutputKind::Prefixed { description: "a trace", prefix: TRACE_COLUMNS.join(",") }
}

/// A row's number and its values, with nothing where one is undefined.
pub fn write_numbers(file: &mut dyn Write, row: u64, numbers: &[Option<f64>]) -> io::Result<()> {
    serde_json::to_writer(&mut *file, &row)?;
    for number in numbers {
        file.write_all(b",")?;
        number
            .iter()
            .filter(|number| number.is_finite())
            .try_for_each(|number| serde_json::to_writer(&mut *file, number))?;
    }
    Ok(())
}

pub fn write_trace(file: &Path, encoder: &Encoder, history: &[Epoch]) -> Result<()> {
    let first = TRACE_COLUMNS.into_iter().chain(encoder.has_intercept().then_some("(Intercept)"));
    let mut table = report::Table::new(first.map(str::to_owned).chain(encoder.feature_names()));
    for (epoch, point) in history.iter().filter_map(|epoch| Some((epoch, epoch.coefficients.as_ref()?))) {
        let values = encoder.has_intercept().then_some(point.intercept).into_iter().chain(point.slopes.iter().copied());
        table.push(
            [epoch.epoch.to_string(), exact(epoch.loss), exact(epoch.gradient_norm)]
                .into_iter()
                .chain(values.map(exact)),
        );
    }
    output::notify(
        history.is_empty().then(|| "this solver has no epochs, so the trace is empty".to_owned()).as_slice(),
    );
    output_files::save(file, &table.csv())
}

pub fn write_rows(file: &Path, regression: &Regression) -> Result<()> {
    output_files::write_file(file, |file| {
        writeln!(file, "{ROWS_HEADER}")?;
        regression.influence(|rows| {
            rows.iter().try_for_each(|row| {
                let numbers = [
                    Some(row.fitted),
                    Some(row.residual),
                    Some(row.leverage),
                    row.standardized,
                    row.studentized,
                    row.cooks_distance,
                ];
                Ok(write_numbers(file, row.row, &numbers).and_then(|()| writeln!(file))?)
            })
        })
    })
}

pub fn covariance_csv(regression: &Regression) -> Result<String> {
    let (names, matrix) = (regression.names(), regression.covariance()?);
    let mut table = report::Table::new(["name".to_owned()].iter().chain(&names));
    names
        .iter()
        .zip(matrix.rows())
        .for_each(|(name, row)| table.push([name.clone()].into_iter().chain(row.iter().map(|&value| exact(value)))));
    Ok(table.csv())
}
