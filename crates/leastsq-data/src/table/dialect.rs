//! Finds a text file's separator, header and decimal mark from its first lines.

use foldhash::{HashMap, HashSet};

use super::cell::{is_decimal, is_na};
use super::header::fold_name;
use super::{Header, NumberFormat, ReadOptions};
use crate::{Error, Result, limits};

/// In order of preference: a file with commas and one of the others has them inside its fields.
const SEPARATORS: [u8; 5] = *b"\t;|, ";
/// The header is looked for this far down.
const MAX_TITLE_RECORDS: usize = 100;

/// Columns that a table should have, in any case.
pub(super) struct ExpectedNames {
    names: HashSet<String>,
    /// Whether every other column is used too.
    uses_all: bool,
}

impl ExpectedNames {
    pub fn new(names: &[&str]) -> Self {
        let uses_all = names.is_empty() || names.contains(&".");
        Self { names: names.iter().filter(|&&name| name != ".").map(|name| fold_name(name).into()).collect(), uses_all }
    }

    #[cfg(feature = "workbooks")]
    pub fn len(&self) -> usize {
        self.names.len()
    }

    fn contains(&self, name: &str) -> bool {
        self.names.contains(&*fold_name(name))
    }

    /// How many of the expected names are among `names`.
    pub fn count_matches(&self, names: impl Iterator<Item = impl AsRef<str>>) -> usize {
        names.filter(|name| self.contains(name.as_ref())).count().min(self.names.len())
    }
}

pub(super) struct Dialect {
    pub separator: u8,
    /// The decimal mark, if a cell shows it for certain.
    pub evident_mark: Option<char>,
    /// The mark to assume otherwise. `None` where a point could as well mark thousands.
    pub default_mark: Option<char>,
    pub header_line: u64,
    pub has_title: bool,
    /// Where the header starts, in the decoded text.
    pub header_offset: u64,
    /// The byte that lines are counted by.
    pub line_end: u8,
    /// Whether the text is UTF-8 whatever the options say, as that made from a workbook is.
    pub is_decoded: bool,
    /// The fields that a workbook declares to be strings.
    pub label_fields: Vec<usize>,
}

struct Record {
    line: u64,
    offset: u64,
    fields: csv::StringRecord,
}

impl Record {
    fn count_filled(&self) -> usize {
        self.fields.iter().filter(|field| !field.is_empty()).count()
    }
}

/// The records that are not blank.
fn split_records(sample: &[u8], separator: u8, line_end: u8) -> Vec<Record> {
    let mut reader =
        csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(separator).from_reader(sample);
    let (mut line, mut counted) = (1, 0);
    let convert = |record: csv::ByteRecord| {
        let start = record.position().map_or(0, |position| position.byte() as usize);
        let start = start + sample[start..].iter().take_while(|byte| b"\r\n".contains(byte)).count();
        line += memchr::memchr_iter(line_end, &sample[std::mem::replace(&mut counted, start)..start]).count() as u64;
        let mut fields = csv::StringRecord::with_capacity(record.as_slice().len(), record.len());
        for field in record.iter().filter(|field| separator != b' ' || !field.is_empty()) {
            fields.push_field(String::from_utf8_lossy(super::records::strip_padded_quotes(field)).trim());
        }
        Record { line, offset: start as u64, fields }
    };
    let records = reader.byte_records().map_while(|record| record.ok()).take(1000);
    records.map(convert).filter(|record| record.count_filled() > 0).collect()
}

struct HeaderCandidate {
    /// Among the records.
    index: usize,
    /// How many expected names it has.
    match_count: usize,
    /// The fraction of later records that are as wide.
    regularity: f64,
}

fn find_header(records: &[Record], expected: &ExpectedNames, line: Option<u64>) -> Option<HeaderCandidate> {
    let mut widths = HashMap::<usize, usize>::default();
    records.iter().for_each(|record| *widths.entry(record.fields.len()).or_default() += 1);
    let usual = widths.into_iter().max_by_key(|&(width, count)| (count, width))?.0;
    let fullest = records.iter().filter(|record| record.fields.len() == usual).map(Record::count_filled).max()?;
    let get_rank =
        |record: &Record| (expected.count_matches(record.fields.iter()), 2 * record.count_filled() > fullest);
    let index = match line {
        Some(line) => records.iter().position(|record| record.line >= line)?,
        None if get_rank(&records[0]) == (expected.names.len(), true) => 0,
        None => (0..records.len().min(MAX_TITLE_RECORDS)).rev().max_by_key(|&index| get_rank(&records[index]))?,
    };
    let (width, below) = (records[index].fields.len(), &records[index + 1..]);
    let regular_count = below.iter().filter(|record| record.fields.len().abs_diff(width) <= 1).count();
    let regularity = if width > 1 { (regular_count + 1) as f64 / (below.len() + 1) as f64 } else { 0.0 };
    Some(HeaderCandidate { index, match_count: get_rank(&records[index]).0, regularity })
}

/// The first record above the header in which most cells are like those below it: numbers, or the same labels.
fn find_displaced_row(records: &[Record], header_index: usize) -> Option<&Record> {
    let (header, below) = (&records[header_index], &records[header_index + 1..]);
    let is_number = |cell: &str| cell.replace(',', ".").parse::<f64>().is_ok();
    let is_like_column = |&(field, cell): &(usize, &str)| {
        let mut column = below.iter().filter_map(|record| record.fields.get(field));
        let is_numeric = is_number(cell) || is_na(cell);
        !cell.is_empty() && column.any(|other| other == cell || (is_numeric && is_number(other)))
    };
    records[..header_index].iter().find(|record| {
        let like_count = record.fields.iter().enumerate().filter(is_like_column).count();
        record.fields.len() == header.fields.len()
            && 2 * like_count > record.count_filled().max(header.count_filled() / 2)
    })
}

pub(super) fn detect(
    file: &str,
    sample: &[u8],
    options: &ReadOptions,
    expected: &ExpectedNames,
) -> Result<(Header, Dialect)> {
    let count = |byte| memchr::memchr_iter(byte, sample).count();
    let line_end = if count(b'\r') > 2 * count(b'\n') { b'\r' } else { b'\n' };
    let candidates = options.separator.map_or(SEPARATORS.to_vec(), |separator| vec![separator]);
    let is_tried = |&separator: &u8| separator == b',' || options.separator.is_some() || count(separator) > 0;
    let mut best: Option<(u8, Vec<Record>, HeaderCandidate)> = None;
    for separator in candidates.into_iter().filter(is_tried) {
        let records = split_records(sample, separator, line_end);
        let Some(found) = find_header(&records, expected, options.header_line) else { continue };
        let score = (found.match_count, found.regularity);
        // Spaces are common inside names and titles, so they win only by finding more names in regular rows.
        let is_better = |other: &HeaderCandidate| match separator {
            b' ' => found.match_count > other.match_count && found.regularity == 1.0 && other.regularity < 0.5,
            _ => {
                score > (other.match_count, other.regularity)
                    || (score, other.regularity) == ((other.match_count, 0.0), 0.0)
            }
        };
        if best.as_ref().is_none_or(|best| is_better(&best.2)) {
            best = Some((separator, records, found));
        }
    }
    let (separator, records, HeaderCandidate { index, .. }) = best.ok_or_else(|| {
        Error::file(file, "it has no header and no rows; give a table with column names in its first line")
    })?;
    let (header, has_title) = (&records[index], index > 0 && options.header_line.is_none());
    if header.fields.len() > 10 * limits::COLUMNS {
        return Err(Error::TooLarge(format!("{file} has over {} columns", 10 * limits::COLUMNS)));
    } else if let Some(row) = has_title.then(|| find_displaced_row(&records, index)).flatten() {
        let (row_line, header_line) = (row.line, header.line);
        let reason = format!(
            "line {row_line} looks like data, and stands above the header on line {header_line}; move the header to the top, or pass --header-line {header_line} to skip what is above it"
        );
        return Err(Error::file(file, reason));
    }
    let is_used: Vec<bool> = header.fields.iter().map(|name| expected.uses_all || expected.contains(name)).collect();
    let (evident_mark, default_mark) = match NumberFormat::from_options(options).get_decimal_mark() {
        None => find_decimal_mark(&records[index + 1..], &is_used, separator),
        given => (given, None),
    };
    let dialect = Dialect {
        separator,
        evident_mark,
        default_mark,
        header_line: header.line,
        has_title,
        header_offset: header.offset,
        line_end,
        is_decoded: false,
        label_fields: Vec::new(),
    };
    Ok((Header::new(file, header.fields.iter().map(str::to_owned).collect(), options.number_duplicates), dialect))
}

/// The evident mark and the default one. `1,234` and `1.234` are no evidence, as they could have thousands.
fn find_decimal_mark(records: &[Record], is_used: &[bool], separator: u8) -> (Option<char>, Option<char>) {
    let list_cells = || {
        let cells = records.iter().flat_map(|record| record.fields.iter().zip(is_used));
        cells.filter(|pair| *pair.1).map(|pair| pair.0).take(50_000)
    };
    let list_certain = |mark| list_cells().filter(move |cell| is_decimal(cell, mark) == Some(true));
    let has_comma = records.iter().any(|record| record.fields.as_slice().contains(','));
    let comma_count = if has_comma { list_certain(',').count() } else { 0 };
    // More points than this would change nothing.
    let point_count = list_certain('.').take(comma_count.max(1)).count();
    if comma_count + point_count > 0 {
        return (Some(if comma_count > point_count { ',' } else { '.' }), None);
    }
    // Semicolons come from the countries that write thousands with a point. So does 873 beside 1.107.
    let has_hundreds = || list_cells().any(|cell| cell.len() == 3 && cell.bytes().all(|byte| byte.is_ascii_digit()));
    let is_ambiguous = separator == b';' || (separator != b',' && has_hundreds());
    (None, (!is_ambiguous).then_some('.'))
}
