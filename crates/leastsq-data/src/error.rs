//! Everything that can be wrong with a file or a formula.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Where a row stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    /// The file's name.
    pub file: String,
    /// The line in a text file, from 1.
    pub line: Option<u64>,
    /// The data row, from 1, counted through all files.
    pub row: u64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line} (row {})", self.file, self.row),
            None => write!(f, "{}, row {}", self.file, self.row),
        }
    }
}

/// Why a table and a formula give no design. Remedies name options of the command line.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, or is not a table.
    #[error("cannot read {file}: {reason}")]
    File {
        /// Its name.
        file: String,
        /// Why not.
        reason: String,
    },
    /// The formula does not parse.
    #[error("cannot read the formula: {reason}\n  {excerpt}\n  {caret:>width$}", caret = '^', width = .column + 1)]
    Syntax {
        /// The part of the formula around the fault.
        excerpt: String,
        /// The fault's place in it, in characters from 0.
        column: usize,
        /// What is wrong.
        reason: String,
    },
    /// A term parses but has no meaning here.
    #[error("cannot use {term} in the formula: {reason}")]
    Term {
        /// The term.
        term: String,
        /// Why not.
        reason: String,
    },
    /// The table has no such column.
    #[error("{file} has no column {name:?}; {hint}")]
    UnknownColumn {
        /// The file's name.
        file: String,
        /// The name asked for.
        name: String,
        /// The nearest name, or a list.
        hint: String,
    },
    /// A whole column cannot be used.
    #[error("cannot use the column {column:?}: {reason}")]
    Column {
        /// Its name.
        column: String,
        /// Why not.
        reason: String,
    },
    /// One value cannot be used.
    #[error("{place}: {column} is {value:?}, {reason}")]
    Cell {
        /// Its row.
        place: Box<Place>,
        /// Its column or term.
        column: String,
        /// The value.
        value: String,
        /// Why not.
        reason: String,
    },
    /// One row cannot be used.
    #[error("{place}: {reason}")]
    Row {
        /// The row.
        place: Box<Place>,
        /// Why not.
        reason: String,
    },
    /// No row is left to fit.
    #[error("no rows to fit: {0}")]
    NoRows(String),
    /// A table that is too large to hold was read again, and differed.
    #[error("the table has changed since it was first read; fit it again, or fit a copy that stays as it is")]
    Changed,
    /// The input is past a limit of size, or does not fit in memory.
    #[error("too large: {0}")]
    TooLarge(String),
    /// The numbers cannot be regressed.
    #[error(transparent)]
    Problem(#[from] leastsq_core::Error),
}

impl Error {
    pub(crate) fn file(file: &str, reason: impl ToString) -> Self {
        Self::File { file: file.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn term(term: impl ToString, reason: impl ToString) -> Self {
        Self::Term { term: shorten(&term.to_string()), reason: reason.to_string() }
    }

    pub(crate) fn column(column: &str, reason: impl ToString) -> Self {
        Self::Column { column: column.to_owned(), reason: reason.to_string() }
    }

    pub(crate) fn cell(place: Place, column: impl ToString, value: &str, reason: impl ToString) -> Self {
        Self::Cell {
            place: place.into(),
            column: column.to_string(),
            value: shorten(value),
            reason: reason.to_string(),
        }
    }
}

/// Such as `1 row` or `2 rows`.
pub(crate) fn format_count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub(crate) fn shorten(text: &str) -> String {
    text.char_indices().nth(80).map_or_else(|| text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

pub(crate) fn list_levels(levels: &[String]) -> String {
    let listed: Vec<String> = levels.iter().take(10).map(|level| format!("{:?}", shorten(level))).collect();
    format!("the levels are {}{}", listed.join(", "), if levels.len() > listed.len() { " and more" } else { "" })
}
