//! What the user says of how to read a table, and what a scan is asked for.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};

/// What to do with levels that differ only in case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LevelCase {
    /// Stop with a message.
    #[default]
    Ask,
    /// Treat them as one.
    Fold,
    /// Treat them as different.
    Keep,
}

/// Called with the fraction of the current pass that is done.
pub type Progress = Arc<dyn Fn(f64) + Send + Sync>;

/// Settles what a file leaves ambiguous. By default, everything is inferred that can be.
#[derive(Clone, Default)]
pub struct ReadOptions {
    /// The byte between fields.
    pub separator: Option<u8>,
    /// `.` or `,`.
    pub decimal: Option<char>,
    /// The mark between thousands.
    pub thousands: Option<char>,
    /// More spellings of a missing value.
    pub missing: Vec<String>,
    /// Takes `NA` and the other usual spellings of a missing value as levels, in a text file's columns of labels.
    pub keep_na: bool,
    /// Units and currency signs to take off numbers.
    pub units: Vec<String>,
    /// The `strftime` format of dates, such as `%d/%m/%Y`.
    pub date_format: Option<String>,
    /// The name of the sheet to read from a workbook.
    pub sheet: Option<String>,
    /// The header's line, from 1.
    pub header_line: Option<u64>,
    /// Lines to leave out, from 1. Each needs its file if there are several.
    pub drop_lines: Vec<(Option<PathBuf>, u64)>,
    /// The text's encoding by its web name, if not UTF-8 or what a byte-order mark says.
    pub encoding: Option<String>,
    /// Takes a row that looks like a total as data.
    pub keep_totals: bool,
    /// Takes the fields that a short row lacks as missing.
    pub pad_rows: bool,
    /// Renames repeated columns `a`, `a.1`, `a.2` and so on.
    pub number_duplicates: bool,
    /// What to do with levels that differ only in case.
    pub level_case: LevelCase,
    /// Sees how far each pass is.
    pub progress: Option<Progress>,
    /// Setting this flag ends a pass with an error.
    pub cancel: Option<Arc<AtomicBool>>,
}

/// The options that say how numbers are written. Saved models keep them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NumberFormat {
    pub decimal: Option<char>,
    pub thousands: Option<char>,
    pub units: Vec<String>,
}

impl NumberFormat {
    pub fn from_options(options: &ReadOptions) -> Self {
        Self { decimal: options.decimal, thousands: options.thousands, units: options.units.clone() }
    }

    /// The decimal mark that is given, or that `thousands` implies.
    pub fn get_decimal_mark(&self) -> Option<char> {
        self.decimal.or(match self.thousands {
            Some('.') => Some(','),
            Some(',') => Some('.'),
            _ => None,
        })
    }

    /// This format, completed from a saved one. `evident_mark` is a decimal mark that the data show for certain.
    pub fn complete_from(&self, saved: &Self, evident_mark: Option<char>) -> Self {
        let decimal = self.get_decimal_mark().or(evident_mark).or(saved.get_decimal_mark());
        let thousands = self.thousands.or(saved.thousands.filter(|&mark| Some(mark) != decimal));
        Self { decimal, thousands, units: [&self.units[..], &saved.units].concat() }
    }
}

/// How the strings of a column are read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CellFormat {
    /// In text, each cell is a number if it parses as one. A typed source's strings are labels.
    #[default]
    Inferred,
    /// As spelt, unless text spells a missing value.
    Labels,
    /// As spelt, unless text leaves the cell empty.
    LabelsWithNa,
    /// Numbers in the scan's [`NumberFormat`], in a typed source too.
    Numbers,
    /// Dates in this `strftime` format, or in ISO 8601.
    Dates(String),
}

impl CellFormat {
    pub fn parses_numbers(&self) -> bool {
        matches!(self, Self::Inferred | Self::Numbers)
    }

    pub fn is_labels(&self) -> bool {
        matches!(self, Self::Labels | Self::LabelsWithNa)
    }
}

/// A column to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ColumnSpec {
    pub name: String,
    pub format: CellFormat,
    /// Whether the name must match in case, as the first table has another column that differs only in case.
    pub is_case_sensitive: bool,
}

impl ColumnSpec {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

/// What one pass over a table reads.
#[derive(Clone, Copy, Default)]
pub(crate) struct ScanRequest<'a> {
    pub columns: &'a [ColumnSpec],
    /// A saved model's spellings of a missing value, which add to the table's own.
    pub saved_missing: &'a [String],
    /// A saved model's number format, which applies where the table's options and data leave it open.
    pub saved_numbers: Option<&'a NumberFormat>,
    /// Whether a row of empty cells in text counts as one whose values are all missing.
    pub keeps_empty_rows: bool,
    /// Whether to look in every column of strings for labels such as "Total".
    pub finds_totals: bool,
}
