//! Parses whole records into a chunk.
//!
//! `csv-core` reads the format. Lines of plain fields skip it, because splitting them while their numbers are parsed
//! is three times as fast, and any line that turns out otherwise is handed back.

use csv_core::{ReadRecordResult, ReaderBuilder};
use memchr::{memchr, memchr3};

use super::cell::{CellReader, classify_total_label, is_na};
use super::decimal::short_decimal;
use super::text::Layout;
use super::{CellFormat, Chunk, ColumnType, Header, ReadOptions, ScanRequest, Values};

/// Where a field's cells go.
#[derive(Clone, Copy)]
struct Target<'a> {
    column: usize,
    format: &'a CellFormat,
    /// Whether a number in Rust's own form is taken as it is.
    has_plain_numbers: bool,
}

pub(super) struct RecordParser<'a> {
    header: &'a Header,
    /// For each field.
    targets: Vec<Option<Target<'a>>>,
    column_types: Vec<ColumnType>,
    /// The fields as far as the last that has a name. A row need have no more.
    named_count: usize,
    separator: u8,
    line_end: u8,
    dropped_lines: &'a [u64],
    keeps_empty_rows: bool,
    pads_rows: bool,
    cells: CellReader,
}

/// A field less the quotes that padding hid from the CSV reader, as in `a, "b"`.
pub(super) fn strip_padded_quotes(field: &[u8]) -> &[u8] {
    let inner = field.trim_ascii().strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\""));
    inner.filter(|_| field.starts_with(b" ")).unwrap_or(field)
}

impl<'a> RecordParser<'a> {
    pub fn new(
        header: &'a Header,
        layout: Layout<'a>,
        columns: impl Iterator<Item = (usize, &'a CellFormat)>,
        request: ScanRequest<'_>,
        options: &ReadOptions,
    ) -> Self {
        let Layout { dialect, field_count, dropped_lines } = layout;
        let cells = request.make_cell_reader(options, dialect.evident_mark, dialect.default_mark);
        let (mut targets, mut column_types) = (vec![None; field_count], Vec::new());
        for (column, (field, format)) in columns.enumerate() {
            let is_declared = *format == CellFormat::Inferred && dialect.label_fields.binary_search(&field).is_ok();
            let format = if is_declared { &CellFormat::Labels } else { format };
            let has_plain_numbers = cells.is_plain() && format.parses_numbers();
            targets[field] = Some(Target { column, format, has_plain_numbers });
            column_types.push(if is_declared { ColumnType::Typed } else { ColumnType::Text });
        }
        Self {
            header,
            targets,
            column_types,
            named_count: header.names[..field_count]
                .iter()
                .rposition(|name| !name.is_empty())
                .map_or(0, |last| last + 1),
            separator: dialect.separator,
            line_end: dialect.line_end,
            dropped_lines,
            keeps_empty_rows: request.keeps_empty_rows,
            pads_rows: options.pad_rows,
            cells,
        }
    }

    pub fn parse(&self, text: &[u8], first_line: u64, line_count: usize) -> Chunk {
        // A line of fields takes at least a byte for each, so blank lines reserve nothing.
        let capacity = line_count.min(text.len() / self.targets.len().max(1)) + 1;
        let columns = self.column_types.iter().map(|&column_type| Values::new(column_type, capacity)).collect();
        let mut chunk = Chunk::new(&self.header.file, Some(first_line), columns, 0);
        let mut general = GeneralReader { reader: None, bytes: vec![0; 1024], ends: vec![0; 64] };
        let (mut offset, mut line) = (0, 0);
        while offset < text.len() && chunk.error.is_none() {
            let (rest, row) = (&text[offset..], chunk.len());
            let is_dropped = self.dropped_lines.contains(&(first_line + u64::from(line)));
            let (len, line_count, is_row) = if matches!(rest[0], b'\r' | b'\n') {
                let ends_line = rest[0] == self.line_end;
                // A table of one column writes a missing value as a blank line.
                let is_empty_row = self.targets.len() == 1 && ends_line && self.is_line_start(&text[..offset]);
                (1, usize::from(ends_line), is_empty_row && !is_dropped && self.add_record(b"", &[b""], &mut chunk))
            } else if let Some(len) = if is_dropped { None } else { self.add_plain_record(rest, &mut chunk) } {
                chunk.trailing_empty_count = 0;
                (len, usize::from(rest[len - 1] == self.line_end), true)
            } else {
                chunk.columns.iter_mut().for_each(|column| column.truncate(row));
                let (len, fields) = general.read(rest, self.separator);
                let is_row = !is_dropped && self.add_record(&rest[..len], &fields, &mut chunk);
                (len, memchr::memchr_iter(self.line_end, &rest[..len]).count(), is_row)
            };
            if is_row {
                chunk.offsets.push((row as u32, line));
            }
            (offset, line) = (offset + len, line + line_count as u32);
        }
        chunk
    }

    /// Whether nothing but a carriage return follows the last line end of `text`.
    fn is_line_start(&self, text: &[u8]) -> bool {
        let mut bytes = text.iter().rev().filter(|&&byte| byte == self.line_end || byte != b'\r');
        bytes.next().is_none_or(|&byte| byte == self.line_end)
    }

    /// Reads a record with the header's number of fields and no escapes. Returns its length, or `None` to give up.
    #[inline]
    fn add_plain_record(&self, text: &[u8], chunk: &mut Chunk) -> Option<usize> {
        let (mut at, mut filled, last) = (0, false, self.targets.len().checked_sub(1)?);
        for (field, &target) in self.targets.iter().enumerate() {
            let rest = &text[at..];
            let ends = |used: usize| {
                rest.get(used).is_some_and(|&byte| {
                    if field < last { byte == self.separator } else { matches!(byte, b'\r' | b'\n') }
                })
            };
            if let Some(Target { column, has_plain_numbers: true, .. }) = target
                && let Some((number, used)) = short_decimal(rest)
                    .filter(|found| ends(found.1))
                    .or_else(|| fast_float2::parse_partial(rest).ok().filter(|found| ends(found.1)))
            {
                chunk.columns[column].numbers.push(number);
                (at, filled) = (at + used + 1, true);
                continue;
            }
            let (cell, used) = if let Some(quoted) = rest.strip_prefix(b"\"") {
                let len = memchr3(b'"', b'\n', b'\r', quoted).filter(|&len| quoted[len] == b'"')?;
                (&quoted[..len], len + 2)
            } else {
                memchr3(self.separator, b'\n', b'\r', rest).map(|len| (strip_padded_quotes(&rest[..len]), len))?
            };
            if !ends(used) || classify_total_label(cell).is_some() || (used == 0 && self.separator == b' ') {
                return None;
            }
            if let Some(Target { column, format, .. }) = target {
                self.cells.push(&mut chunk.columns[column], cell, format).ok()?;
            }
            (at, filled) = (at + used + 1, filled || !cell.trim_ascii().is_empty());
        }
        filled.then_some(at)
    }

    /// Takes any record, and returns whether it is a row.
    fn add_record(&self, raw: &[u8], fields: &[&[u8]], chunk: &mut Chunk) -> bool {
        let filled_count = fields.iter().rposition(|field| !field.trim_ascii().is_empty()).map_or(0, |last| last + 1);
        let (width, separator) = (self.targets.len(), char::from(self.separator));
        // A lone pair of quotes is another way for a table of one column to write a missing value.
        let is_empty = filled_count == 0 && !(width == 1 && raw.starts_with(b"\""));
        let has_separators = width == 1 || fields.len() >= self.named_count.max(2);
        if raw.trim_ascii() == b"\x1a" || (is_empty && !has_separators) {
            return false;
        } else if is_empty && !self.keeps_empty_rows {
            chunk.skipped_row_count += 1;
            return false;
        }
        chunk.trailing_empty_count = if is_empty { chunk.trailing_empty_count + 1 } else { 0 };
        let get_excerpt = || crate::error::shorten(&String::from_utf8_lossy(raw.trim_ascii()));
        if let Some((_, label)) = fields.iter().filter_map(|field| Some((classify_total_label(field)?, field))).max() {
            chunk.total_labels.push((chunk.len(), String::from_utf8_lossy(label.trim_ascii()).into_owned()));
        }
        if self.has_stray_quote(raw.trim_ascii_end(), fields) {
            chunk.error = Some(
                "a quote is opened and never closed on its row, so it would swallow others; close it, or remove it"
                    .to_owned(),
            );
        } else if filled_count > width {
            chunk.error = Some(format!(
                "the row has {filled_count} fields and the header {width}: {:?}; if a field holds a {separator:?}, as a decimal mark too, open a quote right at its start or give --separator; else pass --drop-lines LINE",
                get_excerpt()
            ));
        } else if fields.len() < self.named_count && !self.pads_rows && !is_empty {
            chunk.error = Some(format!(
                "the row has {} of the header's {width} fields: {:?}; pass --drop-lines LINE if it is no data, or --pad-rows if the last are missing",
                fields.len(),
                get_excerpt()
            ));
        }
        for (field, target) in self.targets.iter().enumerate().filter_map(|(field, target)| Some((field, (*target)?))) {
            let cell = strip_padded_quotes(fields.get(field).copied().unwrap_or_default());
            if self.cells.push(&mut chunk.columns[target.column], cell, target.format).is_err() {
                chunk.error = Some(format!(
                    "the value of {:?} is not UTF-8 text; save the file as UTF-8, or pass --encoding windows-1252",
                    self.header.names[field]
                ));
            }
        }
        true
    }

    /// Whether a record ends inside quotes, or spans lines through quotes that were hardly meant as such.
    fn has_stray_quote(&self, raw: &[u8], fields: &[&[u8]]) -> bool {
        let (mut inside, mut ragged_close) = (false, false);
        let mut quotes = memchr::memchr_iter(b'"', raw);
        while let Some(at) = quotes.next() {
            match (inside, raw.get(at + 1)) {
                (false, _) => inside = at == 0 || raw[at - 1] == self.separator,
                (true, Some(b'"')) => _ = quotes.next(),
                (true, next) => {
                    (inside, ragged_close) =
                        (false, ragged_close || next.is_some_and(|next| ![self.separator, b' '].contains(next)))
                }
            }
        }
        // Such a line has the header's number of cells, with a number or a missing value wherever the record has a number.
        let is_number =
            |cell: &[u8]| str::from_utf8(cell).is_ok_and(|text| self.cells.numbers.parse(text.trim()).is_some());
        let is_missing =
            |cell: &[u8]| str::from_utf8(cell.trim_ascii()).is_ok_and(|text| text.is_empty() || is_na(text));
        let is_whole_row = |line: &[u8]| {
            let cells = line.split(|&byte| byte == self.separator);
            let agrees = |(cell, field): (&[u8], &&[u8])| !is_number(field) || is_number(cell) || is_missing(cell);
            self.named_count > 1 && cells.clone().count() == self.targets.len() && cells.zip(fields).all(agrees)
        };
        inside
            || (memchr(self.line_end, raw).is_some()
                && (ragged_close || raw.split(|&byte| byte == self.line_end).all(is_whole_row)))
    }
}

struct GeneralReader {
    reader: Option<csv_core::Reader>,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl GeneralReader {
    /// The first record of `text`: its length and its fields.
    fn read(&mut self, text: &[u8], separator: u8) -> (usize, Vec<&[u8]>) {
        let reader = self.reader.get_or_insert_with(|| ReaderBuilder::new().delimiter(separator).build());
        reader.reset();
        let (mut used, mut written, mut count) = (0, 0, 0);
        loop {
            let (result, read, wrote, ended) =
                reader.read_record(&text[used..], &mut self.bytes[written..], &mut self.ends[count..]);
            (used, written, count) = (used + read, written + wrote, count + ended);
            match result {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::OutputFull => self.bytes.resize(2 * self.bytes.len(), 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * self.ends.len(), 0),
                ReadRecordResult::Record | ReadRecordResult::End => break,
            }
        }
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let fields = starts.zip(&self.ends[..count]).map(|(start, &end)| &self.bytes[start..end]);
        // Columns that are lined up with spaces have runs of them between.
        (used, fields.filter(|field| separator != b' ' || !field.is_empty()).collect())
    }
}
