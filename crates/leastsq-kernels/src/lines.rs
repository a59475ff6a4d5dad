//! The two products of a matrix with a vector, over contiguous lines that may be its rows or its columns.

use faer::MatRef;
use pulp::{Simd, WithSimd};

use crate::prefetch::prefetch;
use crate::rows::slice;

/// Equal-length slices, seen as `value - shift`, or as `((value - shift) * scale)^2`.
#[derive(Clone, Copy)]
pub(crate) struct Lines<'a> {
    /// Has the lines as its columns, and may have more than `count`, which are only prefetched.
    pub matrix: MatRef<'a, f64>,
    pub picked: Option<&'a [usize]>,
    pub count: usize,
    /// Whether shifts and scales vary along a line, and not from line to line.
    pub are_rows: bool,
    pub shift: &'a [f64],
    pub scale: &'a [f64],
    /// How many lines on a product asks memory for while it works.
    pub ahead: usize,
}

impl<'a> Lines<'a> {
    #[inline(always)]
    fn get(&self, line: usize) -> &'a [f64] {
        slice(self.matrix, self.picked.map_or(line, |picked| picked[line]))
    }

    /// The start of a line, which may lie past the end.
    #[inline(always)]
    fn address(&self, line: usize) -> *const f64 {
        self.matrix.ptr_at(0, self.picked.map_or(line, |picked| picked[line.min(picked.len() - 1)]))
    }
}

/// With `DOTS`, `output[i] += line[i] . input`; without, `output += sum of input[i] * line[i]`.
pub(crate) struct Multiply<'a, const DOTS: bool, const SQUARES: bool> {
    pub lines: Lines<'a>,
    pub input: &'a [f64],
    pub output: &'a mut [f64],
}

impl<const DOTS: bool, const SQUARES: bool> WithSimd for Multiply<'_, DOTS, SQUARES> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        if self.lines.are_rows { self.run::<S, true>(simd) } else { self.run::<S, false>(simd) }
    }
}

impl<const DOTS: bool, const SQUARES: bool> Multiply<'_, DOTS, SQUARES> {
    #[inline(always)]
    fn run<S: Simd, const ROWS: bool>(&mut self, simd: S) {
        // Four rows from the four quarters of the tile make four long streams, which the hardware fetches at full
        // speed. Four neighbours would halve it (`cargo xtask bench gradient`).
        let quarter = self.lines.count / 4;
        for i in 0..quarter {
            self.group::<S, 4, ROWS>(simd, [i, quarter + i, 2 * quarter + i, 3 * quarter + i]);
        }
        for i in 4 * quarter..self.lines.count {
            self.group::<S, 1, ROWS>(simd, [i]);
        }
    }

    #[inline(always)]
    fn group<S: Simd, const N: usize, const ROWS: bool>(&mut self, simd: S, places: [usize; N]) {
        let Lines { shift, scale, matrix, .. } = self.lines;
        let (len, mut lines) = (matrix.nrows(), [&[][..]; N]);
        let mut ahead = [std::ptr::null(); N];
        for k in 0..N {
            (lines[k], ahead[k]) = (self.lines.get(places[k]), self.lines.address(places[k] + self.lines.ahead));
        }
        let along = if DOTS { self.input.len() } else { self.output.len() };
        assert!(along == len && (!ROWS || (shift.len() == len && scale.len() == len)));
        let zero = simd.splat_f64s(0.0);
        let (mut shifts, mut scales, mut sums) = ([zero; N], [zero; N], [zero; N]);
        for k in 0..N {
            if !ROWS {
                (shifts[k], scales[k]) = (simd.splat_f64s(shift[places[k]]), simd.splat_f64s(scale[places[k]]));
            }
            if !DOTS {
                sums[k] = simd.splat_f64s(self.input[places[k]]);
            }
        }
        let whole = len / S::F64_LANES * S::F64_LANES;
        for at in (0..whole / S::F64_LANES).map(|vector| vector * S::F64_LANES) {
            // SAFETY: `at` leaves room for a vector in `len` elements, and every slice loaded has that many.
            let load = |values: &[f64]| unsafe { values.as_ptr().add(at).cast::<S::f64s>().read_unaligned() };
            ahead.iter().for_each(|line| prefetch(line.wrapping_add(at)));
            let mut vector = load(if DOTS { self.input } else { self.output });
            for k in 0..N {
                let mut value = simd.sub_f64s(load(lines[k]), if ROWS { load(shift) } else { shifts[k] });
                if SQUARES {
                    value = simd.mul_f64s(value, if ROWS { load(scale) } else { scales[k] });
                    value = simd.mul_f64s(value, value);
                }
                if DOTS {
                    sums[k] = simd.mul_add_e_f64s(value, vector, sums[k]);
                } else {
                    vector = simd.mul_add_e_f64s(value, sums[k], vector);
                }
            }
            if !DOTS {
                // SAFETY: as for the load of the same place.
                unsafe { self.output.as_mut_ptr().add(at).cast::<S::f64s>().write_unaligned(vector) };
            }
        }
        for k in 0..N {
            let mut dot = if DOTS { simd.reduce_sum_f64s(sums[k]) } else { 0.0 };
            for (at, value) in lines[k].iter().enumerate().skip(whole) {
                let column = if ROWS { at } else { places[k] };
                let value =
                    if SQUARES { ((value - shift[column]) * scale[column]).powi(2) } else { value - shift[column] };
                if DOTS {
                    dot += value * self.input[at];
                } else {
                    self.output[at] += value * self.input[places[k]];
                }
            }
            if DOTS {
                self.output[places[k]] += dot;
            }
        }
    }
}
