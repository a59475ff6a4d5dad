//! Products with columns that are nearly all zero in a block, as the dummies of a factor with many levels are.

use crate::panel::Columns;
use crate::{Dd, Triangle};

/// Narrower blocks have too few products to repay the search for zeros.
const LEAST_WIDTH: usize = 40;
/// With more entries than this in a block, a column's products are faster in vectors, zeros and all.
const MOST_ENTRIES: usize = 16;

/// The columns of a block, sorted into dense and sparse.
#[derive(Default)]
pub(crate) struct Sparsity {
    /// In rising order.
    pub dense: Vec<usize>,
    /// The `(row, column)` of each entry of a sparse column that is not zero, column after column.
    entries: Vec<(usize, usize)>,
}

impl Sparsity {
    #[inline(always)]
    pub fn find(&mut self, columns: &Columns) {
        let width = columns.squares.len();
        self.dense.clear();
        self.entries.clear();
        for j in 0..width {
            let start = self.entries.len();
            let is_sparse = width >= LEAST_WIDTH
                && columns.highs(j).as_chunks::<8>().0.iter().enumerate().all(|(index, run)| {
                    if run.iter().fold(false, |any, &value| any | (value != 0.0)) {
                        self.entries.extend((0..8).filter(|&k| run[k] != 0.0).map(|k| (8 * index + k, j)));
                    }
                    self.entries.len() <= start + MOST_ENTRIES
                });
            if !is_sparse {
                self.entries.truncate(start);
                self.dense.push(j);
            }
        }
    }

    /// Adds every product of `left` with `right` that has a sparse column in it.
    #[inline(always)]
    pub fn add_products(&mut self, gram: &mut Triangle, left: &Columns, right: &Columns) {
        let mut add = |i: usize, j: usize, product: Dd| gram.column_mut(i.min(j))[i.abs_diff(j)] += product;
        for entries in self.entries.chunk_by(|a, b| a.1 == b.1) {
            let column = entries[0].1;
            for &other in self.dense.iter().chain([&column]) {
                let mut sum = Dd::ZERO;
                for &(row, _) in entries {
                    sum += left.entry(row, other) * right.entry(row, column);
                }
                add(other, column, sum);
            }
        }
        self.entries.sort_unstable();
        for entries in self.entries.chunk_by(|a, b| a.0 == b.0) {
            for (k, &(row, column)) in entries.iter().enumerate() {
                for &(_, other) in &entries[..k] {
                    add(other, column, left.entry(row, other) * right.entry(row, column));
                }
            }
        }
    }
}
