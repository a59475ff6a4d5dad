//! One file of a table, or its batches in memory.

use std::path::{Path, PathBuf};

use super::cell::CellReader;
use super::dialect::{Dialect, ExpectedNames};
use super::directory::PartitionValues;
use super::input::Input;
use super::{CellFormat, Chunk, Header, ReadOptions, Reader, ScanRequest, Values, dialect, text};
use crate::{Error, Result};

/// A file whose content has not been looked at.
pub(super) struct PartSource {
    path: PathBuf,
    name: String,
    input: Input,
    partition_values: PartitionValues,
}

impl PartSource {
    pub fn new((path, partition_values): (PathBuf, PartitionValues)) -> Result<Self> {
        let name = if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        let input = Input::from_path(&path).map_err(|error| Error::file(&name, error))?;
        Ok(Self { path, name, input, partition_values })
    }
}

enum Format {
    Text(Input, Dialect),
    #[cfg(feature = "parquet")]
    Parquet(Input),
    #[cfg(feature = "stata")]
    Stata(Input),
    #[cfg(feature = "arrow")]
    Arrow(arrow_schema::Fields, Vec<arrow_array::RecordBatch>),
}

pub(super) struct Part {
    /// The file's columns, and then those of `partition_values`.
    pub header: Header,
    format: Format,
    /// The value of each column that a directory's name gives.
    partition_values: Vec<String>,
    /// Lines to leave out.
    dropped_lines: Vec<u64>,
    /// About how many bytes it has once decompressed, if that is known without reading it.
    pub byte_count: Option<u64>,
    pub is_workbook: bool,
}

impl Part {
    fn new(header: Header, format: Format, byte_count: Option<u64>) -> Self {
        Self { header, format, partition_values: Vec::new(), dropped_lines: Vec::new(), byte_count, is_workbook: false }
    }

    pub fn open(source: PartSource, options: &ReadOptions, expected: &ExpectedNames) -> Result<Self> {
        let PartSource { path, name, input, partition_values } = source;
        let cursor = input.open().map_err(|error| Error::file(&name, error))?;
        let (magic, byte_count) = (cursor.peek(12).map_err(|error| Error::file(&name, error))?, cursor.byte_count);
        let mut part = match magic[..] {
            #[cfg(feature = "parquet")]
            [b'P', b'A', b'R', b'1', 0x15, ..] => {
                let (header, row_count) = super::parquet::read_header(&cursor, &name, options)?;
                let byte_count = row_count.saturating_mul(8 * header.names.len() as u64);
                Self::new(header, Format::Parquet(input), Some(byte_count))
            }
            #[cfg(feature = "stata")]
            _ if super::stata::is_stata(&magic) => {
                Self::new(super::stata::read_header(cursor, &name, options)?, Format::Stata(input), Some(byte_count))
            }
            #[cfg(feature = "workbooks")]
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                let (header, dialect, text) = super::workbook::convert_sheet(cursor, &name, options, expected)?;
                let byte_count = Some(text.byte_count);
                Self { is_workbook: true, ..Self::new(header, Format::Text(Input::Unnamed(text), dialect), byte_count) }
            }
            _ => {
                let sample = text::read_sample(cursor, &name, options)?;
                let (header, dialect) = dialect::detect(&name, &sample, options, expected)?;
                Self::new(header, Format::Text(input, dialect), (!magic.starts_with(&text::GZIP)).then_some(byte_count))
            }
        };
        // Some writers also keep the partition's columns in its files, with their types.
        for (key, value) in partition_values {
            if !part.header.names.contains(&key) {
                part.header.push(key);
                part.partition_values.push(value);
            }
        }
        let own_lines = options.drop_lines.iter().filter(|(file, _)| file.as_ref().is_none_or(|file| *file == path));
        part.dropped_lines = own_lines.map(|(_, line)| *line).collect();
        Ok(part)
    }

    #[cfg(feature = "arrow")]
    pub fn from_arrow(
        schema: &arrow_schema::Schema,
        batches: Vec<arrow_array::RecordBatch>,
        options: &ReadOptions,
    ) -> Self {
        let header = super::arrow::make_header("the table", schema, options);
        let part = Self::new(header, Format::Arrow(schema.fields().clone(), batches), None);
        Self { dropped_lines: options.drop_lines.iter().map(|(_, line)| *line).collect(), ..part }
    }

    /// A notice of text above the header, if there is any.
    pub fn describe_title(&self) -> Option<String> {
        match &self.format {
            Format::Text(_, Dialect { has_title: true, header_line, .. }) => Some(format!(
                "took line {header_line} of {} as the header, and ignored the text above it",
                self.header.file
            )),
            _ => None,
        }
    }

    pub fn make_reader<'a>(&'a self, request: ScanRequest<'a>, options: &'a ReadOptions) -> Result<Reader<'a>> {
        let fields = self.header.find_distinct(request.columns)?;
        let stored_count = self.header.names.len() - self.partition_values.len();
        let requested = fields.iter().copied().zip(request.columns.iter().map(|spec| &spec.format));
        let (stored, formats): (Vec<usize>, Vec<&CellFormat>) = requested.filter(|pair| pair.0 < stored_count).unzip();
        if !self.dropped_lines.is_empty() && !matches!(self.format, Format::Text(..)) {
            let reason = "only text and workbooks have lines for --drop-lines; remove the rows from the table instead";
            return Err(Error::file(&self.header.file, reason));
        }
        let mut read = match &self.format {
            Format::Text(input, dialect) => {
                let layout = text::Layout { dialect, field_count: stored_count, dropped_lines: &self.dropped_lines };
                text::make_reader(input, &self.header, layout, stored.into_iter().zip(formats), request, options)?
            }
            #[cfg(feature = "parquet")]
            Format::Parquet(input) => super::parquet::make_reader(input, &self.header, stored, request.finds_totals)?,
            #[cfg(feature = "stata")]
            Format::Stata(input) => super::stata::make_reader(input, &self.header, stored, options)?,
            #[cfg(feature = "arrow")]
            Format::Arrow(schema, batches) => {
                super::arrow::read_batches(schema, batches, &self.header, stored, request.finds_totals)
            }
        };
        if self.partition_values.is_empty() {
            return Ok(read);
        }
        let cells = request.make_cell_reader(&ReadOptions::default(), Some('.'), None);
        Ok(Box::new(move || {
            let (mut chunks, fraction) = read()?;
            for (index, &field) in fields.iter().enumerate().filter(|pair| *pair.1 >= stored_count) {
                let value = &self.partition_values[field - stored_count];
                insert_constant(&mut chunks, index, value, &request.columns[index].format, &cells);
            }
            Ok((chunks, fraction))
        }))
    }
}

/// Gives each chunk a column at `index` that repeats `value`. A partition has a null of its own, so `NA` is a level.
fn insert_constant(chunks: &mut [Chunk], index: usize, value: &str, format: &CellFormat, cells: &CellReader) {
    let mut cell = Values::default();
    let format = if value == "NA" { &CellFormat::LabelsWithNa } else { format };
    cells.push(&mut cell, value.as_bytes(), format).expect("a string is UTF-8");
    for chunk in chunks {
        let mut values = Values::default();
        values.extend_from_rows(&cell, std::iter::repeat_n(Some(0), chunk.len()));
        chunk.columns.insert(index, values);
    }
}
