//! What the rows hold: which are complete, and the numbers and labels in each column.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use leastsq_kernels::Rounding;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::rows::{drop_incomplete, drop_zero_weights, hash_row_numbers, list_missing_counts};
use super::totals::Totals;
use crate::table::{CellFormat, Chunk, ColumnType, DateEvidence};
use crate::{Error, Place, Result, limits};

/// How many rows there were, and how many were used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCounts {
    /// Those with every value that the model uses, and a weight other than zero.
    pub complete: u64,
    /// Those that miss a value.
    pub dropped: u64,
    /// Those of weight zero.
    pub zero_weight: u64,
    /// Equal for two models of one table when they use the same rows.
    pub(crate) fingerprint: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ColumnSurvey {
    pub missing_count: u64,
    /// The cells that are numbers with no label.
    pub number_count: u64,
    pub label_count: u64,
    pub first_label: Option<(Place, String)>,
    /// Kept as far as one past the limit, unless `is_unlimited`.
    pub levels: BTreeSet<String>,
    /// Each level's rank in a declared order. `None` where parts of the table disagree.
    pub level_ranks: BTreeMap<String, Option<i64>>,
    pub is_categorical: bool,
    /// Whether any part of it has each of these [`ColumnType`]s.
    pub has_text: bool,
    pub has_dates: bool,
    pub has_codes: bool,
    /// Clusters may be any number, and all their labels are checked.
    is_unlimited: bool,
    pub date_evidence: DateEvidence,
    pub rounding: Rounding,
}

impl ColumnSurvey {
    /// Of a chunk whose rows are all complete.
    fn measure(plan: &Plan, chunk: &Chunk, index: usize, is_unlimited: bool) -> Self {
        let (values, usage, format) = (&chunk.columns[index], plan.usages[index], &plan.columns[index].format);
        let (labels, row_counts) = (&values.labels, values.labels.count_rows());
        let label_count = row_counts.iter().sum();
        let mut survey = Self {
            number_count: chunk.len() as u64 - label_count,
            label_count,
            is_categorical: values.is_categorical,
            has_text: values.column_type == ColumnType::Text,
            has_dates: values.column_type == ColumnType::Date,
            has_codes: values.column_type == ColumnType::Coded,
            is_unlimited,
            rounding: Rounding::measure(chunk.len(), label_count == 0, |row| values.numbers[row]),
            ..Self::default()
        };
        if label_count > 0 {
            let get_label = |row: usize| labels.get(row).map(|label| (chunk.locate(row), label.to_owned()));
            survey.first_label = (0..chunk.len()).find_map(get_label);
            let used = labels.levels.iter().zip(&row_counts).filter(|pair| *pair.1 > 0).map(|pair| pair.0.clone());
            survey.levels.extend(used.take(if is_unlimited { usize::MAX } else { limits::LEVELS + 1 }));
            if usage.may_be_numeric() && *format == CellFormat::Inferred {
                survey.date_evidence = DateEvidence::measure(&labels.levels, &row_counts, plan.date_format.as_deref());
            }
        }
        if usage.is_factor || (usage.is_bare && values.is_categorical) {
            let unlabelled = (0..chunk.len()).filter(|&row| labels.get_code(row).is_none());
            let distinct: HashSet<u64> = unlabelled.map(|row| values.numbers[row].to_bits()).collect();
            let numbers = distinct.into_iter().take(limits::LEVELS + 2).map(f64::from_bits);
            survey.levels.extend(numbers.map(|number| values.format_level(number)));
            values.level_ranks.iter().for_each(|(level, rank)| survey.add_rank(level, Some(*rank)));
        }
        survey
    }

    fn add_rank(&mut self, level: &str, rank: Option<i64>) {
        match self.level_ranks.get_mut(level) {
            Some(own) => *own = own.filter(|&own| Some(own) == rank),
            None => _ = self.level_ranks.insert(level.to_owned(), rank),
        }
    }

    fn merge(&mut self, later: Self) {
        self.missing_count += later.missing_count;
        self.number_count += later.number_count;
        self.label_count += later.label_count;
        self.first_label = self.first_label.take().or(later.first_label);
        self.is_categorical |= later.is_categorical;
        self.has_text |= later.has_text;
        self.has_dates |= later.has_dates;
        self.has_codes |= later.has_codes;
        self.is_unlimited |= later.is_unlimited;
        self.date_evidence.merge(&later.date_evidence);
        self.rounding.merge(&later.rounding);
        if self.is_unlimited || self.levels.len() <= limits::LEVELS {
            self.levels.extend(later.levels);
            later.level_ranks.iter().for_each(|(level, &rank)| self.add_rank(level, rank));
        }
    }

    /// Whether it has labels other than those of booleans.
    pub fn has_strings(&self) -> bool {
        self.label_count > 0 && !self.has_codes && self.levels.iter().any(|level| level != "TRUE" && level != "FALSE")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Survey {
    pub counts: RowCounts,
    pub columns: Vec<ColumnSurvey>,
    pub totals: Totals,
}

impl Survey {
    /// Surveys a chunk, and drops the rows that the plan does not use.
    pub fn measure(plan: &Plan, chunk: &mut Chunk) -> Self {
        let (read_count, groups_index) = (chunk.len() as u64, plan.get_groups_index());
        let totals = if plan.keep_totals { Totals::default() } else { Totals::measure(chunk) };
        let missing_counts = drop_incomplete(chunk);
        let zero_weight = drop_zero_weights(chunk, plan.get_weights_index());
        let measure_column = |(index, missing_count): (usize, u64)| ColumnSurvey {
            missing_count,
            ..ColumnSurvey::measure(plan, chunk, index, groups_index == Some(index))
        };
        let complete = chunk.len() as u64;
        let fingerprint = hash_row_numbers(chunk).into_iter().fold(0, u64::wrapping_add);
        Self {
            counts: RowCounts { complete, dropped: read_count - complete - zero_weight, zero_weight, fingerprint },
            columns: missing_counts.into_iter().enumerate().map(measure_column).collect(),
            totals,
        }
    }

    /// Takes in the survey of later rows.
    pub fn merge(&mut self, later: Self) {
        self.columns.resize_with(self.columns.len().max(later.columns.len()), ColumnSurvey::default);
        self.columns.iter_mut().zip(later.columns).for_each(|(own, other)| own.merge(other));
        let (own, other) = (&mut self.counts, later.counts);
        own.complete += other.complete;
        own.dropped += other.dropped;
        own.zero_weight += other.zero_weight;
        own.fingerprint = own.fingerprint.wrapping_add(other.fingerprint);
        self.totals.merge(later.totals);
    }

    pub fn list_missing_counts(&self) -> impl Iterator<Item = u64> {
        self.columns.iter().map(|column| column.missing_count)
    }

    /// Refuses a table with no row to use.
    pub fn check_row_count(&self, plan: &Plan) -> Result<()> {
        match self.counts {
            RowCounts { complete: 1.., .. } => Ok(()),
            RowCounts { zero_weight: 1.., .. } => Err(leastsq_core::Error::NoRows.into()),
            RowCounts { dropped: 0, .. } => {
                Err(Error::NoRows("the table has a header and nothing below it".to_owned()))
            }
            RowCounts { dropped, .. } => Err(Error::NoRows(format!(
                "all {dropped} rows miss a value ({}); leave such a column out of the formula",
                list_missing_counts(&plan.columns, self.list_missing_counts())
            ))),
        }
    }
}
