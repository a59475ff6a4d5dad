//! Tables in files or in Arrow memory, read a batch of chunks at a time.
//!
//! Every source gives [`Values`]. Only text is interpreted, in `cell`. What applies to all sources is in `scan`.

#[cfg(feature = "arrow")]
mod arrow;
#[cfg(feature = "arrow")]
mod arrow_values;
mod cell;
mod chunk;
mod chunk_batches;
mod dates;
mod decimal;
mod dialect;
mod directory;
mod header;
mod input;
mod numerals;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod part;
mod records;
mod scan;
#[cfg(feature = "stata")]
mod stata;
mod text;
mod values;
#[cfg(feature = "workbooks")]
mod workbook;

use std::path::Path;

use rayon::prelude::*;

#[cfg(feature = "arrow")]
pub use self::arrow::UNREADABLE_KEY;
pub(crate) use self::cell::{TotalLabel, classify_total_label, is_na, normalize_boolean};
pub(crate) use self::chunk::Chunk;
pub(crate) use self::dates::{DateEvidence, ISO_FORMAT, parse_date};
pub(crate) use self::header::Header;
pub(crate) use self::numerals::{Numeral, find_shared_numeral};
pub(crate) use self::options::{CellFormat, ColumnSpec, NumberFormat, ScanRequest};
pub use self::options::{LevelCase, Progress, ReadOptions};
use self::part::{Part, PartSource};
pub use self::scan::ScanReport;
pub(crate) use self::values::{ColumnType, Values, normalize};
use crate::{Error, Result};

/// Gives the next chunks, or none at the end, and the fraction read.
type Reader<'a> = Box<dyn FnMut() -> Result<(Vec<Chunk>, f64)> + Send + 'a>;

/// One or more files with the same columns in any order, or record batches in memory.
pub struct Table {
    parts: Vec<Part>,
    pub(crate) options: ReadOptions,
}

impl Table {
    /// Reads the headers of files, and of those under directories. `-` is standard input.
    ///
    /// `expected` names some columns, which helps to find a header or a sheet. `.` among them stands for all.
    pub fn open(paths: &[impl AsRef<Path>], options: ReadOptions, expected: &[&str]) -> Result<Self> {
        let files = paths.iter().map(|path| directory::list_files(path.as_ref())).collect::<Result<Vec<_>>>()?.concat();
        for (file, line) in &options.drop_lines {
            if !file.as_ref().map_or(files.len() == 1, |file| files.iter().any(|(path, _)| path == file)) {
                let reason = format!(
                    "line {line} of which file is to be dropped? Write --drop-lines FILE:{line}, with the file as it was given"
                );
                return Err(Error::file("the table", reason));
            }
        }
        // Streams are copied one after another, as two may be the same.
        let sources: Vec<PartSource> = files.into_iter().map(PartSource::new).collect::<Result<_>>()?;
        let expected = dialect::ExpectedNames::new(expected);
        let open = |source| Part::open(source, &options, &expected);
        let parts: Vec<Result<Part>> = match sources.len() {
            0 => return Err(Error::NoRows("no file was given".to_owned())),
            1 => sources.into_iter().map(open).collect(),
            _ => sources.into_par_iter().map(open).collect(),
        };
        Ok(Self { parts: parts.into_iter().collect::<Result<_>>()?, options })
    }

    /// A table in memory.
    #[cfg(feature = "arrow")]
    pub fn from_arrow(
        schema: &arrow_schema::Schema,
        batches: Vec<arrow_array::RecordBatch>,
        options: ReadOptions,
    ) -> Self {
        Self { parts: vec![Part::from_arrow(schema, batches, &options)], options }
    }

    pub(crate) fn get_header(&self) -> &Header {
        &self.parts[0].header
    }
}
