//! Decides how the strings of each column are read, and keeps that for new rows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::survey::{ColumnSurvey, Survey};
use crate::formula::Expr;
use crate::table::{CellFormat, ISO_FORMAT, NumberFormat, find_shared_numeral};
use crate::{Error, Result};

/// How a model's training rows were read. It is part of the saved model's format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SavedReading {
    pub numbers: NumberFormat,
    /// Of each column of labels or dates.
    pub formats: BTreeMap<String, CellFormat>,
    /// The columns that the training table also had in another case.
    pub case_sensitive: BTreeSet<String>,
}

impl SavedReading {
    pub fn new(plan: &Plan, survey: &Survey) -> Self {
        let mut reading = Self { numbers: plan.number_format.clone(), ..Self::default() };
        for ((spec, usage), column) in plan.columns.iter().zip(&plan.usages).zip(&survey.columns) {
            let format = match spec.format {
                CellFormat::Dates(_) => Some(spec.format.clone()),
                _ if column.has_dates && usage.may_be_numeric() => Some(CellFormat::Dates(ISO_FORMAT.to_owned())),
                _ => column.has_strings().then(|| plan.get_label_format()),
            };
            reading.formats.extend(format.map(|format| (spec.name.clone(), format)));
            reading.case_sensitive.extend(spec.is_case_sensitive.then(|| spec.name.clone()));
        }
        reading
    }

    pub fn get_date_format(&self, name: &str) -> Option<&str> {
        if let CellFormat::Dates(format) = self.formats.get(name)? { Some(format) } else { None }
    }
}

impl Plan {
    fn get_label_format(&self) -> CellFormat {
        if self.keep_na { CellFormat::LabelsWithNa } else { CellFormat::Labels }
    }

    /// A typed source's strings are dates only in the format that the user gives.
    fn find_date_format(&self, column: &ColumnSurvey) -> Result<Option<String>, String> {
        let given = self.date_format.as_deref();
        let format = column.date_evidence.choose_format(given);
        match column.is_categorical || (column.number_count >= column.label_count && !column.has_dates) {
            true => Ok(None),
            false if column.has_text => format,
            false => Ok(format.ok().flatten().filter(|format| Some(&format[..]) == given)),
        }
    }

    /// A typed source's strings are numbers only if they need a mark or a unit that the user gives.
    fn has_formatted_numbers(&self, column: &ColumnSurvey) -> bool {
        let format = self.number_format.complete_from(&NumberFormat::default(), None);
        let numerals = column.levels.iter().filter_map(|level| Some((level, format.parse(level.trim())?)));
        format != NumberFormat::default()
            && !column.has_text
            && !column.is_categorical
            && 2 * numerals.clone().count() > column.levels.len()
            && numerals.clone().any(|(level, number)| level.trim().parse() != Ok(number))
    }

    /// Whether a column of labels in text had cells that were read as numbers, booleans or missing values.
    fn has_lost_spellings(&self, index: usize, column: &ColumnSurvey) -> bool {
        let usage = self.usages[index];
        // Such a column is refused, and the message needs to know which cells are no numbers.
        let is_mostly_numeric =
            || column.number_count >= column.label_count || find_shared_numeral(column.levels.iter()).is_some();
        let has_boolean = column.levels.contains("TRUE") || column.levels.contains("FALSE");
        column.has_text
            && column.has_strings()
            && (column.number_count > 0 || has_boolean || self.keep_na)
            && !(usage.is_numeric || (usage.is_bare && is_mostly_numeric()))
    }

    /// Sets the format of each column that `survey` shows to need one. Returns whether the rows must be read again.
    ///
    /// Unless the survey `is_complete`, only dates whose format is certain are settled.
    pub fn revise_formats(&mut self, survey: &Survey, is_complete: bool) -> Result<bool> {
        let mut is_revised = false;
        for (index, column) in survey.columns.iter().enumerate() {
            let (name, may_be_numeric) = (&self.columns[index].name, self.usages[index].may_be_numeric());
            let Some((place, label)) = &column.first_label else { continue };
            self.columns[index].format = match self.find_date_format(column) {
                _ if self.columns[index].format != CellFormat::Inferred => continue,
                Ok(Some(format)) => CellFormat::Dates(format),
                _ if !is_complete => continue,
                Err(remedy) => {
                    let remedy = format!("{remedy}, or write factor({}) if these are levels", Expr::Name(name.clone()));
                    return Err(Error::cell(place.clone(), name, label, remedy));
                }
                _ if may_be_numeric && self.has_formatted_numbers(column) => CellFormat::Numbers,
                _ if self.has_lost_spellings(index, column) => self.get_label_format(),
                _ => continue,
            };
            is_revised = true;
        }
        Ok(is_revised)
    }

    /// Notices of the columns that were read in a way that the user may not expect.
    pub fn describe_formats(&self, survey: &Survey) -> Vec<String> {
        let is_numeric = |column: &ColumnSurvey| {
            let is_number = |level: &String| level.trim().parse::<f64>().is_ok();
            find_shared_numeral(column.levels.iter()).is_some() || column.levels.iter().all(is_number)
        };
        let describe = |(index, column): (usize, &ColumnSurvey)| {
            let (name, usage) = (&self.columns[index].name, self.usages[index]);
            if column.has_dates && usage.may_be_numeric() {
                return Some(format!("{name} holds dates or times, which count as days since 1970-01-01"));
            }
            (usage.is_bare && column.has_strings() && !column.has_text && !column.is_categorical).then_some(())?;
            let has_dates = column.date_evidence.choose_format(self.date_format.as_deref()) != Ok(None);
            let kind = if has_dates { "dates" } else { is_numeric(column).then_some("numbers")? };
            Some(format!("{name} is stored as strings, so it is a factor; convert the column if they are {kind}"))
        };
        survey.columns.iter().enumerate().filter_map(describe).collect()
    }
}
