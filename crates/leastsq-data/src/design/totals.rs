//! Rows that sum up others.

use serde::{Deserialize, Serialize};

use crate::error::format_count;
use crate::table::{Chunk, ColumnType, TotalLabel, Values, classify_total_label};
use crate::{Error, Place, Result};

/// A labelled total may have been rounded, or summed from parts that were rounded afterwards.
const LABELLED_TOLERANCE: f64 = 5e-3;
/// With no label, the match must be too close for chance.
const UNLABELLED_TOLERANCE: f64 = 1e-6;
/// Subtotals and a grand total each count every row once.
const MAX_TOTAL_LEVELS: u8 = 3;

/// The rows that have one kind of [`TotalLabel`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct LabelledRows {
    count: u64,
    /// The first that is complete, and its label. An incomplete one is dropped anyway.
    first: Option<(Place, String)>,
}

/// Of a column's numbers. `None` if they are dates, or a sum is not finite.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct ColumnSums(Option<[f64; 2]>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Row {
    place: Place,
    numbers: Vec<Option<f64>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Totals {
    row_count: u64,
    summaries: LabelledRows,
    totals: LabelledRows,
    /// For each column, over all rows and over those labelled as totals.
    sums: Vec<ColumnSums>,
    /// The first and the last complete row.
    end_rows: Option<[Row; 2]>,
}

fn sum_numbers(numbers: &[f64]) -> f64 {
    let sum = ndarray::aview1(numbers).sum();
    if sum.is_nan() { numbers.iter().filter(|number| !number.is_nan()).sum() } else { sum }
}

fn is_close(actual: f64, expected: f64, tolerance: f64) -> bool {
    actual != 0.0 && (actual - expected).abs() <= tolerance * actual.abs()
}

fn refuse(place: &Place, evidence: &str) -> Error {
    let remedy = place.line.map_or("remove it".to_owned(), |line| format!("pass --drop-lines {line}"));
    Error::Row {
        reason: format!("{evidence} a row of totals; {remedy} if it is one, or --keep-totals if it is data"),
        place: place.clone().into(),
    }
}

impl Totals {
    /// Of a chunk that still has all its rows.
    pub fn measure(chunk: &Chunk) -> Self {
        let is_complete = |&row: &usize| chunk.columns.iter().all(|column| !column.is_missing(row));
        let (mut own, mut total_rows) = (Self { row_count: chunk.len() as u64, ..Self::default() }, Vec::new());
        for (row, label) in &chunk.total_labels {
            let is_total = classify_total_label(label.as_bytes()) == Some(TotalLabel::Total);
            let rows = if is_total { &mut own.totals } else { &mut own.summaries };
            rows.count += 1;
            if rows.first.is_none() && is_complete(row) {
                rows.first = Some((chunk.locate(*row), label.clone()));
            }
            total_rows.extend(is_total.then_some(*row));
        }
        let sum_column = |column: &Values| {
            let labelled: Vec<f64> = total_rows.iter().map(|&row| column.numbers[row]).collect();
            let sums = [sum_numbers(&column.numbers), sum_numbers(&labelled)];
            let is_summable = column.column_type != ColumnType::Date && sums.iter().all(|sum| sum.is_finite());
            ColumnSums(is_summable.then_some(sums))
        };
        own.sums = chunk.columns.iter().map(sum_column).collect();
        let get_row = |row: usize| Row {
            place: chunk.locate(row),
            numbers: chunk.columns.iter().map(|column| Some(column.numbers[row]).filter(|x| x.is_finite())).collect(),
        };
        let ends = (0..chunk.len()).find(is_complete).zip((0..chunk.len()).rfind(is_complete));
        own.end_rows = ends.map(|(first, last)| [first, last].map(get_row));
        own
    }

    pub fn merge(&mut self, later: Self) {
        self.row_count += later.row_count;
        for (own, other) in [(&mut self.summaries, later.summaries), (&mut self.totals, later.totals)] {
            own.count += other.count;
            own.first = own.first.take().or(other.first);
        }
        self.sums.resize(self.sums.len().max(later.sums.len()), ColumnSums(Some([0.0; 2])));
        for (own, other) in self.sums.iter_mut().zip(later.sums) {
            let sums = own.0.zip(other.0).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
            own.0 = sums.filter(|sums| sums.iter().all(|sum| sum.is_finite()));
        }
        self.end_rows = match (self.end_rows.take(), later.end_rows) {
            (Some([first, _]), Some([_, last])) => Some([first, last]),
            (own, other) => own.or(other),
        };
    }

    /// Each number of `row`, and the sum of the others in its column.
    fn pair_with_sums(&self, row: &Row) -> Vec<(f64, f64)> {
        let cells = row.numbers.iter().zip(&self.sums).filter_map(|(number, sums)| number.zip(sums.0));
        cells.map(|(number, [sum, _])| (number, sum - number)).collect()
    }

    /// Whether the rows labelled as totals add up the others in some column, or one at an end holds all their means.
    fn are_labels_confirmed(&self, place: &Place) -> bool {
        let has_sum = self.sums.iter().filter_map(|sums| sums.0).any(|[all, labelled]| {
            (1..=MAX_TOTAL_LEVELS)
                .any(|count| is_close(labelled, f64::from(count) * (all - labelled), LABELLED_TOLERANCE))
        });
        let row = self.end_rows.iter().flatten().find(|row| row.place == *place);
        let pairs = row.map(|row| self.pair_with_sums(row)).unwrap_or_default();
        let is_mean =
            |&(number, sum): &(f64, f64)| is_close(number, sum / (self.row_count - 1) as f64, LABELLED_TOLERANCE);
        has_sum || (!pairs.is_empty() && pairs.iter().all(is_mean))
    }

    /// Refuses a table with a row of totals. Returns a notice if the numbers do not confirm such a label.
    pub fn check(&self) -> Result<Option<String>> {
        let refuse_label =
            |(place, label): &(Place, String)| Err(refuse(place, &format!("the label {label:?} suggests")));
        // A label on over a third of the rows is a level like any other.
        let total = self.totals.first.as_ref().filter(|_| self.totals.count <= (self.row_count / 3).max(1));
        if let Some(first) = total.filter(|(place, _)| self.are_labels_confirmed(place)) {
            return refuse_label(first);
        }
        let trailing_count = self.summaries.count + self.totals.count.min(1);
        let is_trailing = |place: &Place| place.row + trailing_count > self.row_count && place.row > 4;
        if let Some(first) = self.summaries.first.as_ref().filter(|first| is_trailing(&first.0) && trailing_count <= 4)
        {
            return refuse_label(first);
        }
        for row in self.end_rows.iter().flatten().filter(|_| self.row_count >= 5) {
            let pairs = self.pair_with_sums(row);
            if pairs.len() >= 2 && pairs.iter().all(|&(number, sum)| is_close(number, sum, UNLABELLED_TOLERANCE)) {
                return Err(refuse(&row.place, "each number is the sum of the rest of its column, as in"));
            }
        }
        Ok(total.map(|(place, label)| {
            let rows = format_count(self.totals.count, "row");
            format!("kept {rows} with a label such as {label:?} ({place}) as data, as no column sums the other rows")
        }))
    }
}
