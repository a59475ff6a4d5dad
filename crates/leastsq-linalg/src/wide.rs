//! The rank rule on more features than rows.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Mat, Par};
use leastsq_kernels::Rows;
use rayon::prelude::*;

use crate::{Factor, Householder, Moments, RANK_TOLERANCE, factor_columns};

/// Columns that one thread screens at a time.
const BLOCK: usize = 256;
/// A residual under this share of the rule's limit stays under the limit whatever `f64` rounded away.
const CLEARLY: f64 = 0.1;

impl Factor {
    /// The factor of a problem with more features than its `n_rows` weighted rows, in memory of the rows' square.
    ///
    /// Columns are taken a group at a time until the rank is full; all later ones are then aliased. Dependent rows
    /// keep it from being full, so after the first group only columns that may be new get double-double.
    pub fn of_wide(rows: &Rows<'_>, moments: &Moments, n_rows: usize) -> Self {
        let candidates: Vec<usize> = (1..moments.frame().response()).filter(|&j| moments.squares(j) > 0.0).collect();
        let group = n_rows + 16;
        let (first, rest) = candidates.split_at(group.min(candidates.len()));
        let (mut factor, mut waves) = (factor_columns(rows, moments, first, &[]), rest.chunks(4 * BLOCK));
        let mut doubtful = Vec::new();
        while factor.rank() < n_rows && (waves.len() > 0 || !doubtful.is_empty()) {
            let span = Span::new(rows, moments, factor.kept().collect());
            while doubtful.len() < group
                && !rows.meter.is_some_and(|meter| meter.stopped())
                && let Some(wave) = waves.next()
            {
                doubtful.par_extend(wave.par_chunks(BLOCK).flat_map_iter(|block| span.may_miss(block)));
            }
            if doubtful.is_empty() {
                break;
            }
            let next = doubtful.drain(..group.min(doubtful.len()));
            factor = factor_columns(rows, moments, &Vec::from_iter(factor.kept().filter(|&j| j > 0).chain(next)), &[]);
        }
        factor
    }
}

/// The span of the kept columns in `f64`. Householder QR resolves what a Gram matrix needs double-double for.
struct Span<'a> {
    rows: &'a Rows<'a>,
    moments: &'a Moments,
    kept: Vec<usize>,
    qr: Householder,
    triangle: Mat<f64>,
}

fn framed(rows: &Rows<'_>, moments: &Moments, columns: &[usize]) -> Mat<f64> {
    let (frame, roots) = (moments.frame(), Vec::from_iter((0..rows.n_rows()).map(|i| rows.weight(i).sqrt())));
    let entry = |i: usize, j: usize| (rows.value(i, j) - frame.shift[j]) * frame.scale[j] * roots[i];
    Mat::from_fn(rows.n_rows(), columns.len(), |i, k| entry(i, columns[k]))
}

impl<'a> Span<'a> {
    fn new(rows: &'a Rows<'a>, moments: &'a Moments, kept: Vec<usize>) -> Self {
        let qr = Householder::new(framed(rows, moments, &kept));
        Self { rows, moments, kept, triangle: qr.triangle(), qr }
    }

    /// Those of some columns that are not clearly aliased.
    fn may_miss(&self, columns: &[usize]) -> Vec<usize> {
        if !self.qr.is_lossless() {
            return columns.to_vec();
        }
        let (mut rotated, rank) = (self.qr.unrotate(framed(self.rows, self.moments, columns)), self.kept.len());
        solve_upper_triangular_in_place(self.triangle.as_ref(), rotated.get_mut(..rank, ..), Par::Seq);
        let is_aliased = |k: usize| {
            let terms = self.kept.iter().copied().zip(rotated.col_as_slice(k).iter().copied());
            let magnitude = self.moments.magnitude(terms.chain([(columns[k], -1.0)]));
            magnitude.is_finite() && rotated.get(rank.., k).norm_l2() <= CLEARLY * RANK_TOLERANCE * magnitude
        };
        (0..columns.len()).filter(|&k| !is_aliased(k)).map(|k| columns[k]).collect()
    }
}
