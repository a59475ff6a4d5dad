//! Shifts, scales, weighs and rounds a block of rows into the strips that the Gram kernel reads.

use std::ops::Range;

use faer::ColRef;
use pulp::{Simd, WithSimd};

use crate::strips::{Float, Shape};
use crate::{Frame, Rows};

/// Rows of row-major data that go into one strip before the next: whole cache lines, from few enough streams.
const ROW_GROUP: usize = 16;

/// A column's weighted sum and sum of squares, from before it was rounded. Kept only where rounding loses digits.
pub(crate) struct Totals<'a> {
    pub sums: &'a mut [f64],
    pub squares: &'a mut [f64],
}

/// Fills the strips of the columns from `first` on, in the order features, response, constant.
pub(crate) struct Pack<'a, T> {
    pub rows: &'a Rows<'a>,
    pub packing: &'a Frame,
    pub block: Range<usize>,
    pub first: usize,
    /// The square root of each row's weight.
    pub roots: &'a [f64],
    pub strips: &'a mut [T],
    pub totals: Totals<'a>,
}

impl<T: Float> WithSimd for Pack<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        match const { Shape::new::<T>(S::F64_LANES).strip } {
            4 => self.run::<S, 4>(),
            8 => self.run::<S, 8>(),
            _ => self.run::<S, 16>(),
        }
    }
}

impl<T: Float> Pack<'_, T> {
    #[inline(always)]
    fn run<S: Simd, const W: usize>(mut self) {
        let (rows, x, n_rows) = (self.rows, self.rows.x, self.block.len());
        let count = self.strips.len() / const { Shape::new::<T>(S::F64_LANES).strip_len() };
        let of_features = count.min(x.ncols().saturating_sub(self.first) / W);
        let mut places = [0; Shape::MOST_BLOCK_ROWS];
        for (place, i) in places.iter_mut().zip(self.block.clone()) {
            assert!(rows.index(i) < x.nrows().min(rows.y.nrows()));
            *place = rows.index(i) as isize;
        }
        let mut offsets = places;
        offsets[..n_rows].iter_mut().for_each(|offset| *offset *= x.row_stride());
        let origin = x.ptr_at(0, self.first);
        // A closure that is not inlined loses the instruction set, so each is marked (`cargo xtask check-simd`).
        if rows.is_row_major() {
            for first in (0..n_rows).step_by(ROW_GROUP) {
                for strip in 0..of_features {
                    self.fill::<S, W>(
                        strip,
                        first,
                        &offsets[first..n_rows.min(first + ROW_GROUP)],
                        #[inline(always)]
                        // SAFETY: the row exists, as asserted above, and so do the strip's `W` adjacent columns.
                        |offset| unsafe { origin.add(strip * W).offset(offset).cast::<[f64; W]>().read() },
                    );
                }
            }
        } else {
            for strip in 0..of_features {
                let starts: [_; W] =
                    std::array::from_fn(|k| origin.wrapping_offset((strip * W + k) as isize * x.col_stride()));
                self.fill::<S, W>(
                    strip,
                    0,
                    &offsets[..n_rows],
                    #[inline(always)]
                    |offset| {
                        let mut values = [0.0; W];
                        for k in 0..W {
                            // SAFETY: the row exists, as asserted above, and so do the strip's `W` columns.
                            values[k] = unsafe { *starts[k].offset(offset) };
                        }
                        values
                    },
                );
            }
        }
        for strip in of_features..count {
            let columns: [ColRef<'_, f64>; W] = std::array::from_fn(|k| match self.first + strip * W + k {
                j if j < x.ncols() => x.col(j),
                j if j == x.ncols() => rows.y,
                _ => ColRef::from_repeated_ref(&1.0, x.nrows()),
            });
            self.fill::<S, W>(
                strip,
                0,
                &places[..n_rows],
                #[inline(always)]
                |index| {
                    let mut values = [0.0; W];
                    for k in 0..W {
                        // SAFETY: the row exists in the features and the response, as asserted above.
                        values[k] = unsafe { *columns[k].as_ptr().offset(index * columns[k].row_stride()) };
                    }
                    values
                },
            );
        }
    }

    /// Writes `load(offset)` for each of `offsets` to one strip, from the block's row `first` on.
    #[inline(always)]
    fn fill<S: Simd, const W: usize>(
        &mut self,
        strip: usize,
        first: usize,
        offsets: &[isize],
        load: impl Fn(isize) -> [f64; W],
    ) {
        let mut packer = RowPacker {
            shift: self.packing.shift[self.first..].as_chunks::<W>().0[strip],
            scale: self.packing.scale[self.first..].as_chunks::<W>().0[strip],
            sums: [0.0; W],
            squares: [0.0; W],
        };
        let start = strip * const { Shape::new::<T>(S::F64_LANES).strip_len() } + first * W;
        let rows = offsets.iter().zip(self.strips[start..].as_chunks_mut::<W>().0);
        if self.rows.weights.is_some() {
            for ((&offset, target), &root_weight) in rows.zip(&self.roots[first..]) {
                *target = packer.pack_row::<S, T>(load(offset), root_weight);
            }
        } else {
            for (&offset, target) in rows {
                *target = packer.pack_row::<S, T>(load(offset), 1.0);
            }
        }
        if T::ROUNDS {
            let sums = &mut self.totals.sums.as_chunks_mut::<W>().0[strip];
            let squares = &mut self.totals.squares.as_chunks_mut::<W>().0[strip];
            for k in 0..W {
                sums[k] += packer.sums[k];
                squares[k] += packer.squares[k];
            }
        }
    }
}

/// The scaling of one strip's `W` columns, and their running [`Totals`].
struct RowPacker<const W: usize> {
    shift: [f64; W],
    scale: [f64; W],
    sums: [f64; W],
    squares: [f64; W],
}

impl<const W: usize> RowPacker<W> {
    #[inline(always)]
    fn pack_row<S: Simd, T: Float>(&mut self, values: [f64; W], root_weight: f64) -> [T; W] {
        let mut packed = [T::zeroed(); W];
        for k in 0..W {
            let value = (values[k] - self.shift[k]) * self.scale[k] * root_weight;
            packed[k] = T::round(value);
            if T::ROUNDS {
                self.sums[k] = multiply_add::<S>(value, root_weight, self.sums[k]);
                self.squares[k] = multiply_add::<S>(value, value, self.squares[k]);
            }
        }
        packed
    }
}

/// `a * b + c`. A scalar instruction set may lack the fused instruction, whose emulation is slow.
#[inline(always)]
fn multiply_add<S: Simd>(a: f64, b: f64, c: f64) -> f64 {
    if S::F64_LANES > 1 { a.mul_add(b, c) } else { a * b + c }
}
