//! The Gram matrix in single or double precision, close to the processor's peak.
//!
//! A block of rows is packed into strips of a few columns, and a register tile of outer products runs down them.

use std::marker::PhantomData;
use std::ops::Range;

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut};
use pulp::{Simd, WithSimd};
use rayon::prelude::*;

use crate::pack::{Pack, Totals};
use crate::prefetch::{Prefetcher, prefetch};
use crate::simd::{Buffer, zeroed};
use crate::strips::{Float, Shape};
use crate::{Frame, Rows, reduce};

/// Vectors down a register tile.
const TILE_VECTORS: usize = 3;
/// From this width on, threads share each block: a Gram matrix for each of them would leave the cache.
const SHARED_WIDTH: usize = 640;
/// Columns that one thread packs of a shared block.
const GROUP: usize = 128;
const ROWS_PER_TICK: usize = 32;

/// The lower triangle of `Z'WZ`, from products in `f32` that are summed in `f64` after each block.
///
/// The diagonal and the first column, which are the columns' moments, are in `f64` throughout.
pub fn single_gram(rows: &Rows<'_>, frame: &Frame) -> Mat<f64> {
    gram::<f32>(rows, frame)
}

/// The lower triangle of `Z'WZ` in `f64`.
pub fn double_gram(rows: &Rows<'_>, frame: &Frame) -> Mat<f64> {
    gram::<f64>(rows, frame)
}

/// Packs the features first, so that they keep the alignment they have in a row, and then the response and the
/// constant.
fn gram<T: Float>(rows: &Rows<'_>, frame: &Frame) -> Mat<f64> {
    let width = frame.width();
    let shape = Shape::new::<T>(rows.isa.lanes());
    let padded = width.next_multiple_of(shape.strip);
    let mut packing = frame.select((1..width).chain([0]));
    packing.shift.resize(padded, 0.0);
    packing.scale.resize(padded, 0.0);
    // Long parts keep the sums that wait for a merge under a few percent of the data.
    let unit = (width * if width < SHARED_WIDTH { 24 } else { 64 }).max(4096).next_multiple_of(shape.block_rows);
    let merge = |sum: &mut Mat<f64>, term: Mat<f64>| {
        for j in 1..=width {
            let terms = &term.col_as_slice(j)[j..];
            sum.col_as_slice_mut(j)[j..].iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        }
    };
    let part = |part| gram_part::<T>(rows, &packing, shape, part);
    let mut sums = reduce(rows.n_rows(), unit, width * width / 16, part, merge);
    // The packed columns stand one place down and right, which leaves room to move the constant to the front.
    for j in 0..width {
        sums[(j, 0)] = sums[(width, if j == 0 { width } else { j })];
    }
    sums.truncate(width, width);
    sums
}

fn gram_part<T: Float>(rows: &Rows<'_>, packing: &Frame, shape: Shape, part: Range<usize>) -> Mat<f64> {
    let (width, padded) = (rows.n_features() + 2, packing.width());
    let mut sums = Mat::zeros(padded + 1, padded + 1);
    let mut strips: Buffer<T> = zeroed(shape.place(padded));
    let mut roots = vec![1.0; shape.block_rows];
    let (mut totals, mut squares) = (vec![0.0; padded], vec![0.0; padded]);
    let band = TILE_VECTORS * shape.lanes;
    for block in rows.blocks(part, shape.block_rows) {
        if rows.weights.is_some() {
            roots.iter_mut().zip(block.clone()).for_each(|(root, i)| *root = rows.weight(i).sqrt());
        }
        let pack = |first: usize, strips: &mut [T], sums: &mut [f64], squares: &mut [f64]| {
            let (block, totals) = (block.clone(), Totals { sums, squares });
            rows.isa.dispatch(Pack { rows, packing, block, first, roots: &roots, strips, totals });
        };
        let multiply = |strips: &[T], (index, sums): (usize, MatMut<'_, f64>)| {
            let (first, end) = (index * band, (index * band + sums.nrows()).min(width));
            // Each band fetches a share of the next block in proportion to its work.
            let mut next = *rows;
            let share = |edge: usize, of: usize| edge * edge * of / (width * width);
            let mut ahead = block.end..block.end + shape.block_rows;
            if rows.is_row_major() {
                ahead = block.end + share(first, shape.block_rows)..block.end + share(end, shape.block_rows);
            } else {
                next = next.with_features(share(first, width - 2)..share(end, width - 2));
            }
            let ahead = Prefetcher::new(&next, ahead, end / shape.across * block.len() / ROWS_PER_TICK);
            rows.isa.dispatch(Band {
                strips,
                n_rows: block.len(),
                columns: first..end,
                sums,
                ahead,
                float: PhantomData,
            });
        };
        let bands = sums.as_mut().submatrix_mut(1, 1, width.next_multiple_of(shape.lanes), padded);
        if width < SHARED_WIDTH {
            pack(0, &mut strips, &mut totals, &mut squares);
            split_rows(bands, band).enumerate().for_each(|task| multiply(&strips, task));
        } else {
            let groups = (
                strips.par_chunks_mut(shape.place(GROUP)),
                totals.par_chunks_mut(GROUP),
                squares.par_chunks_mut(GROUP),
            );
            groups
                .into_par_iter()
                .enumerate()
                .for_each(|(index, (strips, sums, squares))| pack(index * GROUP, strips, sums, squares));
            // Longest first, so that the threads finish together.
            let bands: Vec<_> = split_rows(bands, band).enumerate().collect();
            bands.into_iter().rev().par_bridge().for_each(|task| multiply(&strips, task));
        }
    }
    for j in (0..width).filter(|_| T::ROUNDS) {
        (sums[(width, j + 1)], sums[(j + 1, j + 1)]) = (totals[j] * packing.scale[width - 1], squares[j]);
    }
    sums
}

fn split_rows(matrix: MatMut<'_, f64>, size: usize) -> impl Iterator<Item = MatMut<'_, f64>> {
    let mut rest = Some(matrix);
    std::iter::from_fn(move || {
        let matrix = rest.take().filter(|matrix| matrix.nrows() > 0)?;
        let size = size.min(matrix.nrows());
        let (band, below) = matrix.split_at_row_mut(size);
        rest = Some(below);
        Some(band)
    })
}

/// Adds the products of a band of columns with themselves and all earlier ones.
struct Band<'a, T> {
    strips: &'a [T],
    n_rows: usize,
    columns: Range<usize>,
    sums: MatMut<'a, f64>,
    ahead: Prefetcher,
    float: PhantomData<T>,
}

impl<T: Float> WithSimd for Band<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if const { Shape::new::<T>(S::F64_LANES).across == 8 } {
            self.run::<S, 8>(simd)
        } else {
            self.run::<S, 4>(simd)
        }
    }
}

impl<T: Float> Band<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const ACROSS: usize>(mut self, simd: S) {
        let lanes = const { Shape::new::<T>(S::F64_LANES).lanes };
        for j in (0..self.columns.end).step_by(ACROSS) {
            // Vectors that lie wholly above the diagonal are left out.
            let i = self.columns.start.max(j / lanes * lanes);
            match (self.columns.end - i).div_ceil(lanes) {
                1 => self.tile::<S, 1, ACROSS>(simd, i, j),
                2 => self.tile::<S, 2, ACROSS>(simd, i, j),
                _ => self.tile::<S, TILE_VECTORS, ACROSS>(simd, i, j),
            }
        }
    }

    #[inline(always)]
    fn tile<S: Simd, const DOWN: usize, const ACROSS: usize>(&mut self, simd: S, i: usize, j: usize) {
        let shape = const { Shape::new::<T>(S::F64_LANES) };
        let reach = (self.n_rows - 1) * shape.strip;
        let mut left = [self.strips.as_ptr(); DOWN];
        for (v, left) in left.iter_mut().enumerate() {
            *left = self.strips[shape.place(i + v * shape.lanes)..][..reach + shape.lanes].as_ptr();
        }
        let right = self.strips[shape.place(j)..][..reach + ACROSS].as_ptr();
        let mut target = self.sums.rb_mut().submatrix_mut(i - self.columns.start, j, DOWN * shape.lanes, ACROSS);
        for column in 0..ACROSS {
            for line in 0..=DOWN * shape.lanes / 8 {
                prefetch(target.rb_mut().ptr_at_mut(8 * line, column));
            }
        }
        let mut sums = [[T::splat(simd, T::zeroed()); DOWN]; ACROSS];
        for first in (0..self.n_rows).step_by(ROWS_PER_TICK) {
            let (mut address, step) = self.ahead.spread(ROWS_PER_TICK);
            // Unrolling this loop makes the compiler spill the sums on 16 registers.
            for row in first..self.n_rows.min(first + ROWS_PER_TICK) {
                prefetch(address);
                address = address.wrapping_add(step);
                let (offset, mut a) = (row * shape.strip, sums[0]);
                for v in 0..DOWN {
                    // SAFETY: `offset <= reach`, and the slices behind the pointers go a whole vector past that.
                    a[v] = unsafe { left[v].add(offset).cast::<T::Vector<S>>().read_unaligned() };
                }
                for (column, sums) in sums.iter_mut().enumerate() {
                    // SAFETY: `offset <= reach`, and the slice behind the pointer goes `ACROSS` elements past that.
                    let b = T::splat(simd, unsafe { *right.add(offset + column) });
                    for v in 0..DOWN {
                        sums[v] = T::mul_add(simd, a[v], b, sums[v]);
                    }
                }
            }
        }
        for (column, sums) in sums.into_iter().enumerate() {
            let target =
                target.rb_mut().col_mut(column).try_as_col_major_mut().expect("owned matrices are column-major");
            for (total, &sum) in target.as_slice_mut().iter_mut().zip(bytemuck::cast_slice::<_, T>(&sums)) {
                *total += sum.into();
            }
        }
    }
}
