//! Cholesky factorisations that leave out the columns that a rule rejects.
//!
//! A column that is left out becomes zero from the diagonal down. Its row stays, and holds its projection on the
//! kept columns before it. The response is always left out, so its row gives the fit.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, Par};
use leastsq_kernels::{Dd, Triangle, add_multiple, dot};
use rayon::prelude::*;

/// Tiles have a fixed size and faer runs on one thread in each, so the bits do not depend on the thread count.
const TILE: usize = 128;

/// The factor of a positive definite matrix, with the same bits for any number of threads.
pub struct Cholesky(Mat<f64>);

impl Cholesky {
    /// Factors the matrix whose lower triangle this is, unless a pivot is not positive.
    pub fn new(mut lower: Mat<f64>) -> Option<Self> {
        factor_rounded(&mut lower, |_, pivot| pivot > 0.0).iter().all(|&pivot| pivot > 0.0).then_some(Self(lower))
    }

    /// `L`. What stands above the diagonal means nothing.
    pub fn lower(&self) -> &Mat<f64> {
        &self.0
    }

    /// An estimate of the matrix's least eigenvalue, which is close if that stands apart from the others.
    pub fn least_eigenvalue(&self) -> f64 {
        1.0 / crate::condition::power_iteration(self.0.nrows(), 0.5, |vector| self.solve(vector))
    }

    /// Solves in place.
    pub fn solve(&self, vector: &mut [f64]) {
        forward(&self.0, vector);
        backward(&self.0, vector);
    }
}

/// Factors in place. `keep` is given a column and its pivot. Returns the pivots.
pub(crate) fn factor_rounded(lower: &mut Mat<f64>, keep: impl Fn(usize, f64) -> bool) -> Vec<f64> {
    let size = lower.nrows();
    let mut pivots = Vec::with_capacity(size);
    for first in (0..size).step_by(TILE) {
        let (end, mut column) = ((first + TILE).min(size), Vec::new());
        for j in first..end {
            column.clear();
            column.extend(&lower.col_as_slice(j)[j..end]);
            for k in first..j {
                add_multiple(&mut column, -lower[(j, k)], &lower.col_as_slice(k)[j..end]);
            }
            pivots.push(column[0]);
            let (kept, root) = (keep(j, column[0]), column[0].sqrt());
            for (target, value) in lower.col_as_slice_mut(j)[j..end].iter_mut().zip(&column) {
                *target = if kept { value / root } else { 0.0 };
            }
        }
        if end < size {
            update_trailing(lower.as_mut().submatrix_mut(first, first, size - first, size - first));
        }
    }
    pivots
}

fn update_trailing(matrix: MatMut<'_, f64>) {
    let (corner, _, mut below, trailing) = matrix.split_at_mut(TILE, TILE);
    // An infinite diagonal makes the solve zero the columns that are left out.
    let mut corner = corner.to_owned();
    (0..TILE).for_each(|j| corner[(j, j)] = if corner[(j, j)] == 0.0 { f64::INFINITY } else { corner[(j, j)] });
    let solve =
        |rows: MatMut<'_, f64>| solve_lower_triangular_in_place(corner.as_ref(), rows.transpose_mut(), Par::Seq);
    below.rb_mut().par_row_chunks_mut(TILE).for_each(solve);
    let below = below.rb();
    trailing.par_col_chunks_mut(TILE).enumerate().with_max_len(1).for_each(|(index, columns)| {
        let (rows, width) = (below.get(index * TILE.., ..), columns.ncols());
        let target = columns.get_mut(index * TILE.., ..);
        matmul(target, Accum::Add, rows, rows.subrows(0, width).transpose(), -1.0, Par::Seq);
    });
}

/// Factors in place, and also returns the factor rounded to `f64`, which `keep` sees as far as it is done.
pub(crate) fn factor_extended(
    lower: &mut Triangle,
    mut keep: impl FnMut(&Mat<f64>, usize, f64) -> bool,
) -> (Mat<f64>, Vec<Dd>) {
    let size = lower.size();
    let (mut rounded, mut pivots) = (Mat::zeros(size, size), Vec::with_capacity(size));
    for j in 0..size {
        let mut columns = lower.columns_mut(j);
        let Some(column) = columns.next() else { break };
        pivots.push(column[0]);
        if !keep(&rounded, j, column[0].hi) {
            column.fill(Dd::ZERO);
            continue;
        }
        let inverse_root = Dd::ONE / column[0].sqrt();
        for (entry, rounded) in column.iter_mut().zip(&mut rounded.col_as_slice_mut(j)[j..]) {
            *entry = *entry * inverse_root;
            *rounded = entry.hi;
        }
        let update = |(k, later): (usize, &mut [Dd])| Dd::subtract_multiple(later, column[k + 1], &column[k + 1..]);
        if size - j > 2 * TILE {
            columns.collect::<Vec<_>>().into_par_iter().enumerate().with_min_len(32).for_each(update);
        } else {
            columns.enumerate().for_each(update);
        }
    }
    (rounded, pivots)
}

/// Solves with the leading block of `L` that is as long as `vector`. Columns left out get zero.
pub(crate) fn forward(lower: &Mat<f64>, vector: &mut [f64]) {
    for j in 0..vector.len() {
        let (column, (head, tail)) = (&lower.col_as_slice(j)[j..], vector.split_at_mut(j + 1));
        head[j] = if column[0] == 0.0 { 0.0 } else { head[j] / column[0] };
        add_multiple(tail, -head[j], &column[1..]);
    }
}

/// As [`forward`], with `L'`.
pub(crate) fn backward(lower: &Mat<f64>, vector: &mut [f64]) {
    for j in (0..vector.len()).rev() {
        let column = &lower.col_as_slice(j)[j..];
        vector[j] = if column[0] == 0.0 { 0.0 } else { (vector[j] - dot(&vector[j + 1..], &column[1..])) / column[0] };
    }
}

/// As [`forward`], in double-double.
pub(crate) fn forward_extended(lower: &Triangle, vector: &mut [Dd]) {
    for j in 0..vector.len() {
        let (column, (head, tail)) = (lower.column(j), vector.split_at_mut(j + 1));
        if column[0].hi == 0.0 || head[j].hi == 0.0 {
            head[j] = Dd::ZERO;
        } else {
            head[j] = head[j] / column[0];
            Dd::subtract_multiple(tail, head[j], &column[1..]);
        }
    }
}

/// As [`backward`], in double-double.
pub(crate) fn backward_extended(lower: &Triangle, vector: &mut [Dd]) {
    for j in (0..vector.len()).rev() {
        let column = lower.column(j);
        vector[j] = match column[0].hi {
            0.0 => Dd::ZERO,
            _ => (vector[j] - Dd::dot(&vector[j + 1..], &column[1..])) / column[0],
        };
    }
}
