//! Plain `f64` products with blocks of shifted features, for iterative solvers.

use std::cell::Cell;
use std::ops::Range;

use faer::MatRef;

use crate::Rows;
use crate::lines::{Lines, Multiply};
use crate::simd::Isa;

/// Rows shorter than this are turned into columns first, which then fill the vectors.
const SHORT_ROW: usize = 16;
/// Elements in a row-major tile: long streams, yet two tiles fit the second-level cache.
const TILE: usize = 20_000;

/// One thread's way through the rows. Contiguous rows or columns are read in place.
pub struct Sweep<'a> {
    shift: &'a [f64],
    scale: &'a [f64],
    scratch: Vec<f64>,
}

impl<'a> Sweep<'a> {
    /// Feature `j` is seen less `shift[j]`. Only the squares use `scale`, which keeps them in range.
    pub fn new(shift: &'a [f64], scale: &'a [f64]) -> Self {
        Self { shift, scale, scratch: Vec::new() }
    }

    /// How many rows past a tile's end are prefetched.
    pub fn lookahead(rows: &Rows<'_>) -> usize {
        Self::tile_rows(rows).min(64)
    }

    /// How many rows a tile should have to stay in cache between two products.
    pub fn tile_rows(rows: &Rows<'_>) -> usize {
        let n_features = rows.n_features().max(1);
        let tile_rows = if rows.is_row_major() {
            (TILE / n_features).max(4)
        } else if rows.block(rows.x, 0..0).has_column_slices() {
            // Columns read in place stream well from about 512 rows, even if the tile then leaves the second level.
            ((1 << 19) / n_features).clamp(128, 512)
        } else {
            (32_768 / n_features).clamp(128, 1024)
        };
        tile_rows.next_multiple_of(4)
    }

    /// The features of a range of rows.
    #[inline]
    pub fn tile<'b>(&'b mut self, rows: &Rows<'b>, range: Range<usize>) -> Tile<'b> {
        let (n_rows, n_features) = (range.len(), rows.n_features());
        let block = rows.block(rows.x, range.clone());
        let (matrix, picked, are_rows) = if block.has_row_slices() && (n_features >= SHORT_ROW || n_rows < SHORT_ROW) {
            (block.matrix.transpose(), rows.picked.map(|picked| &picked[range.start..]), true)
        } else if block.has_column_slices() {
            (block.matrix, None, false)
        } else {
            self.scratch.resize(n_rows * n_features, 0.0);
            if n_rows < SHORT_ROW {
                block.copy_rows(&mut self.scratch, n_features);
                (MatRef::from_column_major_slice(&self.scratch, n_features, n_rows), None, true)
            } else {
                block.copy_columns(&mut self.scratch, n_rows);
                (MatRef::from_column_major_slice(&self.scratch, n_rows, n_features), None, false)
            }
        };
        let count = if are_rows { n_rows } else { n_features };
        let lines = Lines { matrix, picked, count, are_rows, shift: self.shift, scale: self.scale, ahead: 2 };
        Tile { lines, isa: rows.isa, second: Cell::new(false) }
    }
}

/// A block of shifted features, `A`.
pub struct Tile<'a> {
    lines: Lines<'a>,
    isa: Isa,
    /// Whether a product has been taken already.
    second: Cell<bool>,
}

impl Tile<'_> {
    #[inline]
    fn multiply<const SQUARES: bool>(&self, transposed: bool, input: &[f64], output: &mut [f64]) {
        let mut lines = self.lines;
        if self.second.replace(true) && lines.are_rows {
            // The tile is in cache now, so memory is free to start on the next.
            lines.ahead = lines.count;
        }
        if lines.are_rows == transposed {
            self.isa.dispatch(Multiply::<false, SQUARES> { lines, input, output });
        } else {
            self.isa.dispatch(Multiply::<true, SQUARES> { lines, input, output });
        }
    }

    /// `per_row += A per_feature`.
    pub fn add_product(&self, per_feature: &[f64], per_row: &mut [f64]) {
        self.multiply::<false>(false, per_feature, per_row);
    }

    /// `per_feature += A' per_row`.
    pub fn add_transposed(&self, per_row: &[f64], per_feature: &mut [f64]) {
        self.multiply::<false>(true, per_row, per_feature);
    }

    /// As [`Tile::add_product`], with each element scaled and squared.
    pub fn add_squares_product(&self, per_feature: &[f64], per_row: &mut [f64]) {
        self.multiply::<true>(false, per_feature, per_row);
    }

    /// As [`Tile::add_transposed`], with each element scaled and squared.
    pub fn add_squares_transposed(&self, per_row: &[f64], per_feature: &mut [f64]) {
        self.multiply::<true>(true, per_row, per_feature);
    }
}
