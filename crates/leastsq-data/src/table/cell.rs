//! What the text of one cell means.

use super::{CellFormat, NumberFormat, Values};

const MISSING_IN_ANY_CASE: [&str; 5] = ["nan", "n/a", "#n/a", "null", "<na>"];
const TOTALS: [&str; 7] = ["total", "totals", "sum", "subtotal", "sub-total", "summe", "gesamt"];
/// These are also ordinary levels, so they count only at the end of a table.
const SUMMARIES: [&str; 6] = ["average", "mean", "median", "std dev", "stdev", "overall"];

/// Whether text means a missing value by this, which is not empty.
pub(crate) fn is_na(text: &str) -> bool {
    text == "NA" || text == "na" || MISSING_IN_ANY_CASE.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// `TRUE` or `FALSE` for either in any case, and any other text as it is.
pub(crate) fn normalize_boolean(text: &str) -> &str {
    ["TRUE", "FALSE"].into_iter().find(|word| word.eq_ignore_ascii_case(text)).unwrap_or(text)
}

/// Whether `mark` is certainly a decimal mark in a number. `None` if the cell is no number with that mark.
pub(super) fn is_decimal(cell: &str, mark: char) -> Option<bool> {
    let (whole, fraction) = cell.trim_start_matches(['-', '+', '\u{2212}']).split_once(mark)?;
    let is_number =
        whole.bytes().all(|byte| byte.is_ascii_digit()) && !fraction.contains('.') && fraction.parse::<f64>().is_ok();
    is_number.then(|| fraction.len() != 3 || whole.len() > 3 || whole.is_empty() || whole.starts_with('0'))
}

pub(super) struct CellReader {
    pub numbers: NumberFormat,
    /// The user's spellings of a missing value.
    pub missing: Vec<String>,
}

impl CellReader {
    /// Whether a number in Rust's own form needs no further look.
    pub fn is_plain(&self) -> bool {
        self.numbers.decimal == Some('.')
    }

    /// Adds a cell. Fails if it is not UTF-8.
    pub fn push(&self, column: &mut Values, cell: &[u8], format: &CellFormat) -> Result<(), std::str::Utf8Error> {
        if !column.labels.levels.is_empty() && column.push_known(cell) {
            return Ok(());
        }
        let text = std::str::from_utf8(cell)?.trim();
        let parses_numbers = format.parses_numbers();
        if text.is_empty() || self.missing.iter().any(|word| word == text) {
            column.numbers.push(f64::NAN);
        } else if let Some(number) = parses_numbers.then(|| self.numbers.parse(text)).flatten() {
            column.numbers.push(number);
        } else if *format != CellFormat::LabelsWithNa && is_na(text) {
            column.numbers.push(f64::NAN);
        } else {
            column.push_new(cell, if parses_numbers { normalize_boolean(text) } else { text });
        }
        Ok(())
    }
}

impl NumberFormat {
    /// With no decimal mark, a point is one unless it could mark thousands.
    pub fn parse(&self, text: &str) -> Option<f64> {
        let (sign, mut text) = text.strip_prefix(['-', '\u{2212}']).map_or((1.0, text), |rest| (-1.0, rest));
        for unit in &self.units {
            text = text.strip_suffix(unit).or(text.strip_prefix(unit)).unwrap_or(text).trim();
        }
        let (decimal, thousands) = (self.decimal.unwrap_or('.'), self.thousands);
        let is_mark = |c: char| Some(c) == thousands || (thousands == Some(' ') && c.is_whitespace());
        let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
        // Groups have three digits, or in India two before the last.
        let is_group = |(index, group): (usize, &str)| group.len() == 3 || (index > 0 && group.len() == 2);
        let is_grouped =
            whole.split_once(is_mark).is_none_or(|(_, groups)| groups.rsplit(is_mark).enumerate().all(is_group));
        let is_ambiguous = self.decimal.is_none() && is_decimal(text, '.') == Some(false);
        if !is_grouped || fraction.contains(is_mark) || is_ambiguous || (sign < 0.0 && text.starts_with(['-', '+'])) {
            return None;
        }
        let (mut digits, mut len) = ([0; 400], 0);
        for character in text.chars().filter(|&character| !is_mark(character)) {
            *digits.get_mut(len)? = match character {
                _ if character == decimal => b'.',
                '.' => return None,
                _ => u8::try_from(character).ok()?,
            };
            len += 1;
        }
        fast_float2::parse(&digits[..len]).ok().map(|magnitude: f64| sign * magnitude)
    }
}

/// What a label says of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TotalLabel {
    /// Such as "Mean".
    Summary,
    /// Such as "Total".
    Total,
}

#[inline]
pub(crate) fn classify_total_label(cell: &[u8]) -> Option<TotalLabel> {
    let cell = cell.trim_ascii();
    let cell =
        Some(cell.strip_suffix(b":").unwrap_or(cell)).filter(|cell| cell.len() >= 3 && cell[cell.len() - 1] > b'(')?;
    let is_among = |labels: &[&str]| labels.iter().any(|label| label.as_bytes().eq_ignore_ascii_case(cell));
    let part_is = |part: Option<&[u8; 6]>, word: &[u8]| part.is_some_and(|part| part.eq_ignore_ascii_case(word));
    if is_among(&TOTALS) || part_is(cell.last_chunk(), b" total") {
        Some(TotalLabel::Total)
    } else {
        (is_among(&SUMMARIES) || part_is(cell.first_chunk(), b"total ")).then_some(TotalLabel::Summary)
    }
}
