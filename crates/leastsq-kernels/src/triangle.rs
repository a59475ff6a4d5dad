//! A packed lower triangle of double-double numbers.

use serde::{Deserialize, Serialize};

use crate::{Dd, vectorized};

/// The lower triangle of a square matrix, stored column after column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Dd>", into = "Vec<Dd>")]
pub struct Triangle {
    size: usize,
    entries: Vec<Dd>,
}

impl Triangle {
    /// A triangle of zeros with `size` rows.
    pub fn zeros(size: usize) -> Self {
        Self { size, entries: vec![Dd::ZERO; size * (size + 1) / 2] }
    }

    /// The triangle with `entry(row, column)` at each place.
    pub fn from_fn(size: usize, mut entry: impl FnMut(usize, usize) -> Dd) -> Self {
        let mut entries = Vec::with_capacity(size * (size + 1) / 2);
        for column in 0..size {
            entries.extend((column..size).map(|row| entry(row, column)));
        }
        Self { size, entries }
    }

    /// The number of rows.
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    fn start(&self, column: usize) -> usize {
        column * (2 * self.size + 1 - column) / 2
    }

    /// An entry of the symmetric matrix that the triangle stands for.
    #[inline(always)]
    pub fn get(&self, i: usize, j: usize) -> Dd {
        self.entries[self.start(i.min(j)) + i.abs_diff(j)]
    }

    /// A column from the diagonal down.
    #[inline(always)]
    pub fn column(&self, column: usize) -> &[Dd] {
        &self.entries[self.start(column)..self.start(column + 1)]
    }

    /// A column from the diagonal down, to change.
    #[inline(always)]
    pub fn column_mut(&mut self, column: usize) -> &mut [Dd] {
        let range = self.start(column)..self.start(column + 1);
        &mut self.entries[range]
    }

    /// Each column from `first` on, to change.
    pub fn columns_mut(&mut self, first: usize) -> impl Iterator<Item = &mut [Dd]> {
        let start = self.start(first);
        let mut rest = &mut self.entries[start..];
        (1..=self.size - first).rev().map_while(move |len| rest.split_off_mut(..len))
    }

    /// Adds a triangle of the same size.
    pub fn add(&mut self, other: &Self) {
        vectorized(
            #[inline(always)]
            || self.entries.iter_mut().zip(&other.entries).for_each(|(sum, &term)| *sum += term),
        );
    }

    /// Multiplies each row and each column by its own power of two.
    pub fn scale(&mut self, powers: &[f64]) {
        for (j, column) in self.columns_mut(0).enumerate() {
            column
                .iter_mut()
                .zip(&powers[j..])
                .for_each(|(entry, &power)| *entry = entry.scaled(power).scaled(powers[j]));
        }
    }
}

impl TryFrom<Vec<Dd>> for Triangle {
    type Error = String;

    fn try_from(entries: Vec<Dd>) -> Result<Self, String> {
        let size = (2 * entries.len()).isqrt();
        if size * (size + 1) / 2 != entries.len() {
            return Err(format!("{} entries do not make a triangle", entries.len()));
        }
        Ok(Self { size, entries })
    }
}

impl From<Triangle> for Vec<Dd> {
    fn from(triangle: Triangle) -> Self {
        triangle.entries
    }
}
