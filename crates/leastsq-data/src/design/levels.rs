//! Decides from a survey whether a column is a factor, and what its levels are.

use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;

use super::plan::Plan;
use super::survey::{ColumnSurvey, Survey};
use crate::formula::Expr;
use crate::table::{CellFormat, Numeral, find_shared_numeral};
use crate::{Error, LevelCase, Place, Result, limits};

/// What levels share when they differ only in case, in spacing or in compatible Unicode characters.
pub(super) fn fold_level(level: &str) -> String {
    level.nfkc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// From here on an `f64` cannot tell whole numbers apart.
pub(super) const MAX_NUMERIC_LABEL: f64 = 9_007_199_254_740_992.0;
pub(super) const TOO_LONG: &str = "too long a number to keep apart from its neighbours; put a letter before each label";

/// What to say of a label where a number is needed. `date_format` is that of a column of dates.
pub(super) fn describe_non_number(place: &Place, label: &str, date_format: Option<&str>) -> String {
    let expected = match (date_format, Numeral::parse(label)) {
        (Some(format), _) => format!("a date in the --date-format {format:?}"),
        _ if label.trim().parse::<f64>().is_ok() && place.line.is_none() => {
            return "which is stored as a string; convert the column to a numeric type".to_owned();
        }
        (_, Some(numeral)) => return numeral.describe(),
        _ if label.parse::<f64>().is_ok() => return "which is stored as text; convert it to a number".to_owned(),
        _ => "a number".to_owned(),
    };
    let drop = place.line.map(|line| format!(" or --drop-lines {line} if the row is no data (such as units)"));
    format!(
        "which is not {expected}; correct it, pass --missing {:?} if it means no value{}",
        crate::error::shorten(label),
        drop.unwrap_or_default()
    )
}

impl ColumnSurvey {
    /// Refuses labels that may not be meant as levels, in a column that is named bare.
    fn check_labels(&self, name: &str, format: &CellFormat, place: &Place, label: &str) -> Result<()> {
        let expression = Expr::Name(name.to_owned());
        let or_factor = format!(", or write factor({expression}) if these are levels");
        let refuse_label = |reason: String| Err(Error::cell(place.clone(), name, label, reason + &or_factor));
        if let CellFormat::Dates(format) = format {
            return refuse_label(describe_non_number(place, label, Some(format)));
        } else if self.has_codes && self.number_count > 0 {
            return refuse_label(format!(
                "a value label among plain numbers; pass --missing {label:?} if it means no value, write I({expression}) for the numbers"
            ));
        } else if self.number_count > 0 || (self.has_text && find_shared_numeral(self.levels.iter()).is_some()) {
            return refuse_label(describe_non_number(place, label, None));
        } else if self.is_categorical {
            return Ok(());
        }
        let (numerals, words): (Vec<&String>, Vec<&String>) =
            self.levels.iter().partition(|level| level.replace(',', ".").parse::<f64>().is_ok());
        let (level_count, row_count) = (self.levels.len(), self.label_count as usize);
        let reason = match (numerals.first(), words.first()) {
            (Some(numeral), Some(word)) if self.has_text && numerals.len() >= words.len() => format!(
                "it has numbers such as {numeral} among text such as {word:?}; pass --missing for each word that means no value"
            ),
            _ if level_count > limits::BARE_LEVELS
                || (level_count == row_count && row_count > 3)
                || (level_count > 20 && 2 * level_count > row_count) =>
            {
                let count = if level_count > limits::LEVELS { "over " } else { "" }.to_owned()
                    + &level_count.min(limits::LEVELS).to_string();
                let remedy = match 2 * numerals.len() > level_count {
                    true => "convert its strings to numbers".to_owned(),
                    false if self.date_evidence.has_matches() => "convert its strings to dates".to_owned(),
                    false => format!("leave it out with - {expression}"),
                };
                format!("it has {count} different values in {row_count} rows, like an identifier; {remedy}")
            }
            _ => return Ok(()),
        };
        Err(Error::column(name, reason + &or_factor))
    }

    /// In the declared order if all parts of the table agree on one. Otherwise by value or by code point.
    fn sort_levels(&self) -> Vec<&String> {
        let get_rank = |level: &'_ String| self.level_ranks.get(level).copied().flatten();
        let mut levels = Vec::from_iter(&self.levels);
        let ranks: Option<foldhash::HashSet<i64>> = self.levels.iter().map(get_rank).collect();
        if ranks.is_some_and(|ranks| ranks.len() == levels.len()) {
            levels.sort_by_key(|level| get_rank(level));
        } else if self.label_count == 0 {
            levels.sort_by(|a, b| a.parse().unwrap_or(0.0_f64).total_cmp(&b.parse().unwrap_or(0.0)));
        }
        levels
    }
}

impl Survey {
    /// The levels of a column that is a factor, or `None` for numbers. `is_requested` is for one inside `factor()`.
    pub fn find_levels(&self, plan: &Plan, index: usize, is_requested: bool) -> Result<Option<Vec<String>>> {
        let (column, spec) = (&self.columns[index], &plan.columns[index]);
        match &column.first_label {
            _ if is_requested => {}
            Some((place, label)) => column.check_labels(&spec.name, &spec.format, place, label)?,
            // Value labels that only dropped rows have make no factor.
            None if !column.is_categorical || column.has_codes => return Ok(None),
            None => {}
        }
        if column.levels.len() > limits::LEVELS {
            let (name, limit) = (Expr::Name(spec.name.clone()), limits::LEVELS);
            return Err(Error::TooLarge(format!(
                "factor({name}) has over {limit} levels; group them, or leave it out"
            )));
        }
        self.find_distinct_levels(plan, index).map(Some)
    }

    /// Refuses a column whose labels differ only in case, unless an option says what to do with them.
    pub fn check_case(&self, plan: &Plan, index: usize) -> Result<()> {
        self.find_distinct_levels(plan, index).map(drop)
    }

    fn find_distinct_levels(&self, plan: &Plan, index: usize) -> Result<Vec<String>> {
        let (column, name) = (&self.columns[index], &plan.columns[index].name);
        let is_too_long = |level: &String| level.parse().is_ok_and(|number: f64| number.abs() >= MAX_NUMERIC_LABEL);
        if column.number_count > 0 && column.levels.iter().any(is_too_long) {
            return Err(Error::column(name, format!("a level is {TOO_LONG}")));
        }
        let mut levels: Vec<String> = Vec::new();
        let mut spellings = HashMap::<String, &String>::default();
        for level in column.sort_levels() {
            match (spellings.insert(fold_level(level), level), plan.level_case) {
                (None, _) | (_, LevelCase::Keep) => levels.push(level.clone()),
                (_, LevelCase::Fold) => {}
                (Some(other), LevelCase::Ask) => {
                    let reason = format!(
                        "its levels {other:?} and {level:?} differ only in case or spacing; pass --level-case fold to join them, or --level-case keep"
                    );
                    return Err(Error::column(name, reason));
                }
            }
        }
        Ok(levels)
    }
}
