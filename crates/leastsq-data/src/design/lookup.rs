//! Finds each cell's index among a factor's levels.

use foldhash::HashMap;

use super::evaluate::{Scope, parse_level_value};
use super::levels::fold_level;
use crate::error::list_levels;
use crate::table::{ColumnType, Values, normalize, normalize_boolean};
use crate::{Error, Result};

pub(super) struct LevelLookup<'a> {
    levels: &'a [String],
    fold_case: bool,
    /// Whether the levels were strings, so that `1.10` is not `1.1`.
    are_labels: bool,
    by_spelling: HashMap<String, usize>,
    /// As a text file would give each level: trimmed, and with one spelling of booleans.
    by_text: HashMap<String, Vec<usize>>,
    /// The number that each level spells, and its index, sorted.
    by_value: Vec<(f64, usize)>,
}

impl<'a> LevelLookup<'a> {
    pub fn new(levels: &'a [String], fold_case: bool, are_labels: bool) -> Self {
        let (by_spelling, by_text, by_value) = Default::default();
        let mut lookup = Self { levels, fold_case, are_labels, by_spelling, by_text, by_value };
        for (index, level) in levels.iter().map(|level| normalize(level)).enumerate() {
            lookup.by_spelling.insert(lookup.make_key(&level), index);
            lookup.by_text.entry(normalize_boolean(level.trim()).to_owned()).or_default().push(index);
            lookup.by_value.extend(parse_level_value(&level).map(|value| (value, index)));
        }
        lookup.by_value.sort_by(|a, b| a.0.total_cmp(&b.0));
        lookup
    }

    fn make_key(&self, level: &str) -> String {
        if self.fold_case { fold_level(level) } else { level.to_owned() }
    }

    /// The levels that equal `number` at the precision of its column.
    fn find_number(&self, number: f64, column_type: ColumnType) -> Vec<usize> {
        let round = |value: f64| if column_type == ColumnType::Single { f64::from(value as f32) } else { value };
        let start = self.by_value.partition_point(|entry| round(entry.0) < number);
        self.by_value[start..].iter().take_while(|entry| round(entry.0) == number).map(|entry| entry.1).collect()
    }

    /// The index, or why there is none.
    fn find(&self, values: &Values, row: usize) -> Result<usize, String> {
        let mut matches = Vec::new();
        if let Some(label) = values.labels.get(row) {
            if let Some(&index) = self.by_spelling.get(&self.make_key(label)) {
                return Ok(index);
            }
            matches.extend(self.by_text.get(normalize_boolean(label.trim())).into_iter().flatten());
        }
        if matches.is_empty() {
            let spelt = values.labels.get(row).filter(|_| !self.are_labels).and_then(parse_level_value);
            matches = self.find_number(spelt.unwrap_or(values.numbers[row]), values.column_type);
        }
        match matches[..] {
            [index] => Ok(index),
            [first, second, ..] => Err(format!(
                "which could be the level {:?} or {:?}; give the column as strings, spelt as the levels are",
                self.levels[first], self.levels[second]
            )),
            [] => Err(format!("a level that the model has not seen; {}", list_levels(self.levels))),
        }
    }

    /// The index of each of the scope's cells in a column.
    pub fn find_codes(&self, scope: &Scope<'_>, name: &str) -> Result<Vec<usize>> {
        let values = scope.column(name);
        let mut label_indices = vec![None; values.labels.levels.len()];
        let mut number_indices = HashMap::<u64, Option<usize>>::default();
        let find_code = |row: usize| {
            let cached = match values.labels.get_code(row) {
                Some(code) => &mut label_indices[code],
                None => number_indices.entry(values.numbers[row].to_bits()).or_default(),
            };
            if let Some(index) = *cached {
                return Ok(index);
            }
            let report = |reason| Error::cell(scope.chunk.locate(row), name, &values.get_level(row), reason);
            Ok(*cached.insert(self.find(values, row).map_err(report)?))
        };
        scope.rows.clone().map(find_code).collect()
    }
}
