//! The shifts and scales through which passes see the columns.

use serde::{Deserialize, Serialize};

use crate::Dd;

/// Column `j` of `[1, X, y]` is seen as `(value - shift[j]) * scale[j]`.
///
/// Scales are powers of two, so they round nothing. The constant column is never shifted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    /// What is subtracted from each column: roughly its mean.
    pub shift: Vec<f64>,
    /// What each column is then multiplied by: roughly one over its weighted spread.
    pub scale: Vec<f64>,
}

impl Frame {
    /// The number of columns: the features, the constant and the response.
    pub fn width(&self) -> usize {
        self.shift.len()
    }

    /// The index of the response, which is the last column.
    pub fn response(&self) -> usize {
        self.width() - 1
    }

    /// How many times the constant column was subtracted from column `j`.
    #[inline]
    pub fn offset(&self, j: usize) -> f64 {
        self.shift[j] * self.scale[j] / self.scale[0]
    }

    /// The frame with only the shifts that double-double arithmetic needs.
    ///
    /// Subtracting a small shift rounds, and carrying that low word doubles the work. A large one is nearly always
    /// exact, and a small one left in costs under two of 31 digits.
    pub fn coarse(&self) -> Self {
        let shift = (0..self.width()).map(|j| if self.offset(j).abs() > 4.0 { self.shift[j] } else { 0.0 }).collect();
        Self { shift, scale: self.scale.clone() }
    }

    /// The frame of some of the columns.
    pub fn select(&self, columns: impl Iterator<Item = usize>) -> Self {
        let (shift, scale) = columns.map(|j| (self.shift[j], self.scale[j])).unzip();
        Self { shift, scale }
    }

    /// What each column of `other` holds of the constant column beyond this frame's, when the scales agree.
    pub(crate) fn offsets_from(&self, other: &Self) -> Vec<Dd> {
        (0..self.width()).map(|j| Dd::exact_sum(self.offset(j), -other.offset(j))).collect()
    }
}
