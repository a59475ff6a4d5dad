//! Chooses a frame from a few rows, and checks afterwards that it suited all of them.
//!
//! This is also where non-finite input is found: it spoils a sum of squares, and only then are the rows searched.

use std::fmt;

use leastsq_kernels::{Frame, Rows};

use crate::{Moments, Precision};

const SAMPLE_ROWS: usize = 32;

/// A column of the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// A column of `x`, counting from 0.
    Feature(usize),
    /// `y`.
    Response,
    /// The weights.
    Weights,
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Feature(index) => write!(f, "column {index} of x"),
            Self::Response => f.write_str("y"),
            Self::Weights => f.write_str("the weights"),
        }
    }
}

/// Numbers that cannot be regressed. Rows and columns count from 0.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum InvalidData {
    /// NaN or infinity.
    #[error("found {value} in {column} at row index {row}; remove that row or fill in a finite value")]
    NotFinite {
        /// The row.
        row: usize,
        /// The column.
        column: Column,
        /// What stands there.
        value: f64,
    },
    /// A weight below zero.
    #[error("found the negative weight {value} at row index {row}; weights must be zero or more")]
    NegativeWeight {
        /// The row.
        row: usize,
        /// The weight.
        value: f64,
    },
    /// Summaries of different widths.
    #[error("cannot merge a summary of {found} features into one of {expected}; give every part the same columns")]
    Unlike {
        /// The features of the one to merge.
        found: usize,
        /// The features of the one merged into.
        expected: usize,
    },
    /// A value beside which the rest of its column is lost in rounding.
    #[error(
        "{column} has a value so large that its other rows are lost in rounding, and it looks dependent on other columns; remove that row, or mark a no-data code as missing"
    )]
    DominantOutlier {
        /// The column.
        column: Column,
    },
    /// Values that no scaling brings into the range of `f64`.
    #[error("the values in {column} are too large or too small to compute with; rescale them")]
    OutOfRange {
        /// The column.
        column: Column,
    },
}

impl InvalidData {
    /// The error for the first value of row `i` that is not finite, if there is one.
    pub fn check_finite(rows: &Rows<'_>, i: usize) -> Result<(), Self> {
        match (1..rows.n_features() + 2).find(|&j| !rows.value(i, j).is_finite()) {
            Some(j) => Err(Self::NotFinite { row: rows.index(i), column: column(rows, j), value: rows.value(i, j) }),
            None => Ok(()),
        }
    }

    /// The same fault, for features that stand `count` places further right.
    pub(crate) fn moved_right(mut self, count: usize) -> Self {
        if let Self::NotFinite { column: Column::Feature(j), .. } | Self::OutOfRange { column: Column::Feature(j) } =
            &mut self
        {
            *j += count;
        }
        self
    }
}

fn column(rows: &Rows<'_>, j: usize) -> Column {
    match j {
        0 => Column::Weights,
        j if j > rows.n_features() => Column::Response,
        j => Column::Feature(j - 1),
    }
}

/// Runs a pass in a guessed frame, and again in a surveyed one if its moments show that the guess was poor.
pub(crate) fn in_good_frame<T>(
    rows: &Rows<'_>,
    centred: bool,
    precision: Precision,
    pass: impl Fn(Frame) -> (T, Moments),
) -> Result<(T, Moments), InvalidData> {
    let run = |frame: Frame| pass(if precision == Precision::Extended { frame.coarse() } else { frame });
    let n_rows = rows.n_rows();
    // Uneven steps keep periodic data from looking constant.
    let sample = (0..SAMPLE_ROWS.min(n_rows)).map(|k| {
        let (start, end) = (k * n_rows / SAMPLE_ROWS.min(n_rows), (k + 1) * n_rows / SAMPLE_ROWS.min(n_rows));
        start + k * k * 7 % (end - start)
    });
    let (result, moments) = run(survey(rows, sample, centred));
    if rows.meter.is_some_and(|meter| meter.stopped()) || suits(rows, &moments, precision) {
        return Ok((result, moments));
    }
    drop(result);
    (0..n_rows).try_for_each(|i| InvalidData::check_finite(rows, i))?;
    rows.count(2 * n_rows);
    let (result, moments) = run(survey(rows, 0..n_rows, centred));
    match (0..moments.frame().width()).find(|&j| !moments.squares(j).is_finite()) {
        Some(j) => Err(InvalidData::OutOfRange { column: column(rows, j) }),
        None => Ok((result, moments)),
    }
}

fn suits(rows: &Rows<'_>, moments: &Moments, precision: Precision) -> bool {
    let (range, off_centre) = match precision {
        Precision::Single => (1e24, 16.0),
        Precision::Double => (1e100, 128.0),
        Precision::Extended => (1e100, 1024.0),
    };
    let frame = moments.frame();
    let (empty, filled): (Vec<usize>, _) = (0..frame.width()).partition(|&j| moments.squares(j) == 0.0);
    let centred = |j: usize| j == 0 || moments.squares(j) <= off_centre * moments.norm(j).powi(2);
    // A sum of zero may be an underflow, so look at those columns.
    filled.iter().all(|&j| (1.0 / range..range).contains(&moments.squares(j)) && centred(j))
        && empty
            .chunks(if rows.is_row_major() { frame.width() } else { 1 })
            .all(|group| (0..rows.n_rows()).all(|i| group.iter().all(|&j| rows.value(i, j) == frame.shift[j])))
}

/// The frame that centres and scales the given rows.
fn survey(rows: &Rows<'_>, chosen: impl Iterator<Item = usize> + Clone, centred: bool) -> Frame {
    let width = rows.n_features() + 2;
    let (mut shift, mut spread, mut total, mut count) = (vec![0.0; width], vec![0.0; width], 0.0, 0.0);
    for i in chosen.clone() {
        (total, count) = (total + rows.weight(i), count + 1.0);
        // A running mean reproduces a constant column exactly.
        let share = rows.weight(i) / total;
        for (j, mean) in shift.iter_mut().enumerate().skip(1).filter(|_| centred) {
            *mean += (rows.value(i, j) - *mean) * share;
        }
    }
    for i in chosen {
        let root = rows.weight(i).sqrt();
        for (j, spread) in spread.iter_mut().enumerate() {
            // Absolute deviations cannot underflow as squares do.
            *spread += (rows.value(i, j) - shift[j]).abs() * (root / count);
        }
    }
    let unit = if spread[0] > 0.0 { spread[0] } else { 1.0 };
    let scale = |(&spread, &shift): (&f64, &f64)| match spread {
        0.0 if shift == 0.0 => inverse_power_of_two(unit),
        // Scaled up, the shift of a column that looks constant counts as large, and is kept.
        0.0 => inverse_power_of_two(shift.abs() * unit / 64.0),
        _ => inverse_power_of_two(spread),
    };
    Frame { scale: spread.iter().zip(&shift).map(scale).collect(), shift }
}

/// A power of two within a factor of two of `1 / size`.
pub(crate) fn inverse_power_of_two(size: f64) -> f64 {
    let exponent = (size.to_bits() >> 52).clamp(23, 2023);
    f64::from_bits((2046 - exponent) << 52)
}
