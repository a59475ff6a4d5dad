//! Files and data frames as tables.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use leastsq::tables::{self, Formula, LevelCase, ReadOptions, UNREADABLE_KEY};
use pyo3::prelude::*;
use pyo3_arrow::PyTable;

use crate::convert::{Error, choose, exception};
use crate::worker::{Cancel, run};

/// The fields of `leastsq.Reading`.
#[derive(FromPyObject)]
pub struct Reading {
    separator: Option<char>,
    decimal: Option<char>,
    thousands: Option<char>,
    missing: Vec<String>,
    keep_na: bool,
    unit: Vec<String>,
    date_format: Option<String>,
    sheet: Option<String>,
    encoding: Option<String>,
    header_line: Option<u64>,
    drop_lines: Vec<u64>,
    keep_totals: bool,
    pad_rows: bool,
    number_duplicates: bool,
    level_case: String,
}

impl Reading {
    fn into_options(self, cancel: &Cancel) -> PyResult<ReadOptions> {
        let separator = self.separator.map(u8::try_from).transpose();
        let cases = [("ask", LevelCase::Ask), ("fold", LevelCase::Fold), ("keep", LevelCase::Keep)];
        Ok(ReadOptions {
            separator: separator.map_err(|_| Error::new_err("the separator must be one ASCII sign"))?,
            decimal: self.decimal,
            thousands: self.thousands,
            missing: self.missing,
            keep_na: self.keep_na,
            units: self.unit,
            date_format: self.date_format,
            sheet: self.sheet,
            header_line: self.header_line,
            drop_lines: self.drop_lines.into_iter().map(|line| (None, line)).collect(),
            encoding: self.encoding,
            keep_totals: self.keep_totals,
            pad_rows: self.pad_rows,
            number_duplicates: self.number_duplicates,
            level_case: choose("level_case", &self.level_case, &cases)?,
            progress: None,
            cancel: Some(cancel.clone()),
        })
    }
}

#[pyclass(frozen)]
pub struct Table {
    pub table: Arc<tables::Table>,
    pub cancel: Cancel,
}

#[pymethods]
impl Table {
    /// `expected` names columns that help to find a header or a sheet.
    #[staticmethod]
    fn open(py: Python<'_>, paths: Vec<PathBuf>, reading: Reading, expected: Vec<String>) -> PyResult<Self> {
        let cancel = Cancel::default();
        let options = reading.into_options(&cancel)?;
        let table = run(py, &cancel, move || {
            tables::Table::open(&paths, options, &Vec::from_iter(expected.iter().map(String::as_str)))
                .map_err(exception)
        })?;
        Ok(Self { table: table.into(), cancel })
    }

    /// `unreadable` has the reason for each column that is only a placeholder, by its index.
    #[staticmethod]
    fn from_arrow(source: PyTable, unreadable: HashMap<usize, String>, reading: Reading) -> PyResult<Self> {
        let (cancel, (batches, schema)) = (Cancel::default(), source.into_inner());
        let mut fields = schema.fields().to_vec();
        for (index, reason) in unreadable {
            let metadata = HashMap::from([(UNREADABLE_KEY.to_owned(), reason)]);
            fields[index] = Field::clone(&fields[index]).with_metadata(metadata).into();
        }
        let schema = Schema::new(fields).with_metadata(schema.metadata().clone());
        let table = tables::Table::from_arrow(&schema, batches, reading.into_options(&cancel)?);
        Ok(Self { table: table.into(), cancel })
    }
}

/// The columns that a formula names, and `.` if it has one.
#[pyfunction]
pub fn list_columns(formula: &str) -> PyResult<Vec<String>> {
    Ok(formula.parse::<Formula>().map_err(exception)?.columns().into_iter().map(str::to_owned).collect())
}
