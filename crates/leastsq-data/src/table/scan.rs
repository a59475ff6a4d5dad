//! One pass over a table, with the rules that apply to every source.

use std::sync::atomic::Ordering;

use rayon::prelude::*;

use super::cell::CellReader;
use super::chunk::join_short_chunks;
use super::dates::check_date_format;
use super::{
    CellFormat, Chunk, ColumnType, ISO_FORMAT, NumberFormat, ReadOptions, ScanRequest, Table, Values, chunk_batches,
    normalize, parse_date,
};
use crate::error::format_count;
use crate::{Error, Result};

/// What a pass saw beside the rows that it passed on.
#[derive(Clone, Debug)]
pub struct ScanReport {
    /// The rows, less any empty ones at the end.
    pub row_count: u64,
    /// A notice for each kind of line that was skipped.
    pub notices: Vec<String>,
}

impl ScanRequest<'_> {
    /// `evident_mark` is a decimal mark that the data show for certain. `default_mark` applies if nothing gives one.
    pub(super) fn make_cell_reader(
        &self,
        options: &ReadOptions,
        evident_mark: Option<char>,
        default_mark: Option<char>,
    ) -> CellReader {
        let saved = self.saved_numbers.cloned().unwrap_or_default();
        let mut numbers = NumberFormat::from_options(options).complete_from(&saved, evident_mark);
        numbers.decimal = numbers.decimal.or(default_mark);
        let missing = options.missing.iter().chain(self.saved_missing).map(|word| normalize(word)).collect();
        CellReader { numbers, missing }
    }
}

/// Applies the user's missing values, and then reads labels as `format` says.
fn finish_column(values: &mut Values, format: &CellFormat, cells: &CellReader, missing_codes: &[f64]) {
    if !cells.missing.is_empty() {
        let is_missing = |label: &str| {
            cells.missing.iter().any(|word| word == label.trim())
                || label.parse().is_ok_and(|number| missing_codes.contains(&number))
        };
        values.replace_labels(|label| is_missing(label).then_some(f64::NAN));
    }
    match format {
        CellFormat::Numbers if values.column_type == ColumnType::Typed => {
            values.replace_labels(|label| cells.numbers.parse(label.trim()));
        }
        // A typed number stays one, so that it is refused where a date is expected.
        CellFormat::Dates(format) if values.numbers.iter().all(|number| number.is_nan()) => {
            values.replace_labels(|label| parse_date(label, format).or_else(|| parse_date(label, ISO_FORMAT)));
            values.column_type = ColumnType::Date;
        }
        _ => {}
    }
    if values.column_type != ColumnType::Date {
        missing_codes.iter().for_each(|&code| values.remove_number(code));
    }
}

impl Table {
    fn check_options(&self) -> Result<()> {
        self.options.date_format.as_deref().map_or(Ok(()), check_date_format)?;
        if let Some(sheet) = self.options.sheet.as_ref().filter(|_| !self.parts.iter().any(|part| part.is_workbook)) {
            let reason = format!("it is no workbook, so it has no sheet {sheet:?}; leave out --sheet");
            return Err(Error::file(&self.get_header().file, reason));
        }
        Ok(())
    }

    /// The requested columns of the table's first few megabytes.
    pub(crate) fn read_first_batch(&self, request: ScanRequest<'_>) -> Result<Vec<Chunk>> {
        let mut first_batch = None;
        let result = self.scan(request, |batch| {
            first_batch = Some(batch);
            Err(leastsq_core::Error::Cancelled.into())
        });
        first_batch.map_or_else(|| result.map(|_| Vec::new()), Ok)
    }

    /// Passes the requested columns of every row to `consume`, in order. The next batch is read meanwhile.
    pub(crate) fn scan(
        &self,
        request: ScanRequest<'_>,
        mut consume: impl FnMut(Vec<Chunk>) -> Result<()> + Send,
    ) -> Result<ScanReport> {
        self.check_options()?;
        let cells = request.make_cell_reader(&self.options, None, Some('.'));
        let missing_codes: Vec<f64> = cells.missing.iter().filter_map(|word| word.parse().ok()).collect();
        let finish_chunk = |chunk: &mut Chunk| {
            let columns = chunk.columns.iter_mut().zip(request.columns);
            columns.for_each(|(values, spec)| finish_column(values, &spec.format, &cells, &missing_codes));
        };
        let mut process = |batch: Vec<Chunk>| {
            let mut batch = join_short_chunks(batch);
            if !cells.missing.is_empty() || request.columns.iter().any(|spec| spec.format != CellFormat::Inferred) {
                batch.par_iter_mut().for_each(finish_chunk);
            }
            consume(batch)
        };
        let mut read = chunk_batches::make_reader(&self.parts, |part| part.make_reader(request, &self.options));
        let (mut read_count, mut row_count, mut skipped_count) = (0, 0, 0);
        let (mut batch, mut fraction) = read()?;
        while !batch.is_empty() {
            for chunk in &mut batch {
                chunk.first_row = read_count + 1;
                chunk.take_error()?;
                read_count += chunk.len() as u64;
                skipped_count += chunk.skipped_row_count;
                if chunk.len() > chunk.trailing_empty_count {
                    row_count = read_count - chunk.trailing_empty_count as u64;
                }
            }
            if self.options.cancel.as_ref().is_some_and(|flag| flag.load(Ordering::Relaxed)) {
                return Err(leastsq_core::Error::Cancelled.into());
            }
            self.options.progress.iter().for_each(|progress| progress(fraction));
            // A small table is one batch, and needs no other thread.
            let (processed, next) =
                if fraction < 1.0 { rayon::join(|| process(batch), &mut read) } else { (process(batch), read()) };
            processed?;
            (batch, fraction) = next?;
        }
        self.options.progress.iter().for_each(|progress| progress(1.0));
        let mut notices: Vec<String> = self.parts.iter().filter_map(|part| part.describe_title()).collect();
        if let count @ 1.. = skipped_count + read_count - row_count {
            notices.push(format!("skipped {}", format_count(count, "empty row")));
        }
        Ok(ScanReport { row_count, notices })
    }
}
