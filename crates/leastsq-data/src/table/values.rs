//! Some cells of one column, in the form that every source gives.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::dates::format_date;

/// What the source says of a column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ColumnType {
    /// Nothing: it is text, whose cells were told apart by their spelling.
    #[default]
    Text,
    /// Numbers, strings or booleans.
    Typed,
    /// Numbers that are exactly `f32` values.
    Single,
    /// Days since 1970-01-01.
    Date,
    /// Numbers of which some have a label too, as in Stata.
    Coded,
}

/// The shortest decimal that rounds to the same `f32`, which is what a text file of the column would hold.
pub(crate) fn widen_single(number: f64) -> f64 {
    if number.fract() == 0.0 && number.abs() <= 16_777_216.0 {
        return number;
    }
    (number as f32).to_string().parse().unwrap_or(number)
}

/// Unicode's composed form, in which all labels and names are compared.
pub(crate) fn normalize(text: &str) -> String {
    if text.is_ascii() { text.to_owned() } else { text.nfc().collect() }
}

/// The cells of a column that are labels.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    /// For each row as far as the last label, 0 or one more than its index in `levels`.
    codes: Vec<u32>,
    pub levels: Vec<String>,
    /// The code of each spelling in the source.
    known: HashMap<Box<[u8]>, u32>,
}

impl Labels {
    #[inline]
    pub fn get_code(&self, row: usize) -> Option<usize> {
        self.codes.get(row).and_then(|code| code.checked_sub(1)).map(|code| code as usize)
    }

    pub fn get(&self, row: usize) -> Option<&str> {
        self.get_code(row).map(|code| &self.levels[code][..])
    }

    /// The number of rows at each of `levels`.
    pub fn count_rows(&self) -> Vec<u64> {
        let mut counts = vec![0; self.levels.len() + 1];
        self.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts.split_off(1)
    }

    fn add_level(&mut self, spelling: &[u8], level: &str) -> u32 {
        self.levels.push(normalize(level));
        self.known.insert(spelling.into(), self.levels.len() as u32);
        self.levels.len() as u32
    }

    fn find_or_add_level(&mut self, level: &str) -> u32 {
        self.known.get(level.as_bytes()).copied().unwrap_or_else(|| self.add_level(level.as_bytes(), level))
    }
}

/// One column of a chunk. A cell with neither a number nor a label is missing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Values {
    /// NaN where there is no number.
    pub numbers: Vec<f64>,
    pub labels: Labels,
    pub column_type: ColumnType,
    /// Whether the source declares the column categorical.
    pub is_categorical: bool,
    /// The levels that occur, each with its rank in a declared order, if there is one.
    pub level_ranks: Vec<(String, i64)>,
}

impl Values {
    pub fn new(column_type: ColumnType, capacity: usize) -> Self {
        Self { numbers: Vec::with_capacity(capacity), column_type, ..Self::default() }
    }

    pub fn is_missing(&self, row: usize) -> bool {
        self.numbers[row].is_nan() && self.labels.get_code(row).is_none()
    }

    /// A number of this column as text would hold it, so that equal cells of all sources compare equal.
    pub fn convert_for_comparison(&self, number: f64) -> f64 {
        if self.column_type == ColumnType::Single { widen_single(number) + 0.0 } else { number + 0.0 }
    }

    /// The name of a number of this column as a level.
    pub fn format_level(&self, number: f64) -> String {
        match self.column_type {
            ColumnType::Date => format_date(number),
            _ => self.convert_for_comparison(number).to_string(),
        }
    }

    /// The name of a cell that is not missing as a level.
    pub fn get_level(&self, row: usize) -> String {
        self.labels.get(row).map_or_else(|| self.format_level(self.numbers[row]), str::to_owned)
    }

    /// Adds a label if this spelling has been seen.
    #[inline]
    pub fn push_known(&mut self, spelling: &[u8]) -> bool {
        self.labels.known.get(spelling).copied().map(|code| self.push_code(code, f64::NAN)).is_some()
    }

    /// Adds a label whose spelling is new.
    pub fn push_new(&mut self, spelling: &[u8], level: &str) {
        let code = self.labels.add_level(spelling, level);
        self.push_code(code, f64::NAN);
    }

    /// Adds a label, with the number that it stands for or NaN.
    pub fn push_label(&mut self, level: &str, number: f64) {
        let code = self.labels.find_or_add_level(level);
        self.push_code(code, number);
    }

    #[inline]
    fn push_code(&mut self, code: u32, number: f64) {
        self.labels.codes.resize(self.numbers.len(), 0);
        self.labels.codes.push(code);
        self.numbers.push(number);
    }

    /// Adds some rows of another column of the same type. `None` is a missing cell.
    pub fn extend_from_rows(&mut self, other: &Self, rows: impl Iterator<Item = Option<usize>>) {
        let codes: Vec<u32> = other.labels.levels.iter().map(|level| self.labels.find_or_add_level(level)).collect();
        for row in rows {
            let number = row.map_or(f64::NAN, |row| other.numbers[row]);
            match row.and_then(|row| other.labels.get_code(row)) {
                Some(code) => self.push_code(codes[code], number),
                None => self.numbers.push(number),
            }
        }
    }

    /// Adds all rows of another column of the same type.
    pub fn append(&mut self, other: Self) {
        if other.labels.levels.is_empty() {
            self.numbers.extend_from_slice(&other.numbers);
        } else {
            self.extend_from_rows(&other, (0..other.numbers.len()).map(Some));
        }
        self.is_categorical |= other.is_categorical;
        self.level_ranks.extend(other.level_ranks);
    }

    /// Replaces each label for which `parse` gives a number. NaN makes the cell missing.
    pub fn replace_labels(&mut self, parse: impl Fn(&str) -> Option<f64>) {
        let replacements: Vec<Option<f64>> = self.labels.levels.iter().map(|level| parse(level)).collect();
        for (code, number) in self.labels.codes.iter_mut().zip(&mut self.numbers).filter(|cell| *cell.0 > 0) {
            if let Some(replacement) = replacements[*code as usize - 1] {
                (*code, *number) = (0, replacement);
            }
        }
        if replacements.iter().all(Option::is_some) {
            self.labels = Labels::default();
        }
    }

    /// Makes the cells missing that equal `code` at the column's precision.
    pub fn remove_number(&mut self, code: f64) {
        let code = if self.column_type == ColumnType::Single { f64::from(code as f32) } else { code };
        for (row, number) in self.numbers.iter_mut().enumerate().filter(|cell| *cell.1 == code) {
            *number = f64::NAN;
            self.labels.codes.get_mut(row).into_iter().for_each(|label| *label = 0);
        }
    }

    pub fn truncate(&mut self, len: usize) {
        self.numbers.truncate(len);
        self.labels.codes.truncate(len);
    }

    /// Keeps the rows that `mask` marks.
    pub fn retain(&mut self, mask: &[bool]) {
        retain_marked(&mut self.numbers, mask);
        retain_marked(&mut self.labels.codes, mask);
    }
}

pub(super) fn retain_marked<T>(items: &mut Vec<T>, mask: &[bool]) {
    let mut mask = mask.iter();
    items.retain(|_| mask.next() == Some(&true));
}
