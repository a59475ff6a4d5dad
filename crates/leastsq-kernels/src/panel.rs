//! A block of rows as shifted, scaled, double-double columns in cache.

use std::ops::Range;

use pulp::Simd;

use crate::cross::Column;
use crate::prefetch::Prefetcher;
use crate::simd::{BiasedSum, Buffer, WIDEST, two_sum, vectors, vectors_mut, zeroed};
use crate::{Dd, Frame, Rows};

/// Vectors worked on together, to hide the latency of a sum.
const ABREAST: usize = 4;
/// Columns are padded with zeros to a multiple of this many rows.
pub(crate) const ROW_MULTIPLE: usize = ABREAST * WIDEST;

/// Equal-length double-double columns.
pub(crate) struct Columns {
    hi: Buffer<f64>,
    /// Empty until some column needs low words.
    lo: Buffer<f64>,
    zeros: Buffer<f64>,
    has_low: Vec<bool>,
    /// Each column's weighted sum of squares.
    pub squares: Vec<f64>,
    stride: usize,
    len: usize,
}

impl Columns {
    pub fn new(count: usize, most_rows: usize) -> Self {
        // An odd number of cache lines keeps the columns out of each other's cache sets.
        let stride = most_rows.next_multiple_of(ROW_MULTIPLE) + WIDEST;
        Self {
            hi: zeroed(count * stride),
            lo: zeroed(0),
            zeros: zeroed(stride),
            has_low: vec![false; count],
            squares: vec![0.0; count],
            stride,
            len: 0,
        }
    }

    fn allow_low(&mut self) {
        self.lo.resize(self.hi.len(), 0.0);
    }

    #[inline(always)]
    fn place(&self, j: usize) -> Range<usize> {
        j * self.stride..j * self.stride + self.len
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, j: usize) -> Column<'_, S> {
        let lo = if self.has_low[j] { &self.lo[self.place(j)] } else { &self.zeros[..self.len] };
        Column {
            hi: vectors::<S>(&self.hi[self.place(j)]),
            lo: vectors::<S>(lo),
            has_low: self.has_low[j],
            norm: self.squares[j].sqrt(),
        }
    }

    /// The first `N` of some columns, repeating the last where they run out.
    #[inline(always)]
    pub fn group<S: Simd, const N: usize>(&self, columns: &[usize]) -> [Column<'_, S>; N] {
        let mut group = [self.get(columns[0]); N];
        for (offset, column) in group.iter_mut().enumerate().skip(1) {
            *column = self.get(columns[offset.min(columns.len() - 1)]);
        }
        group
    }

    /// A column's high words, with its padding.
    #[inline(always)]
    pub fn highs(&self, j: usize) -> &[f64] {
        &self.hi[self.place(j)]
    }

    #[inline(always)]
    pub fn entry(&self, i: usize, j: usize) -> Dd {
        let place = j * self.stride + i;
        Dd { hi: self.hi[place], lo: if self.has_low[j] { self.lo[place] } else { 0.0 } }
    }

    #[inline(always)]
    fn scale_and_measure<S: Simd>(&mut self, simd: S, j: usize, scale: f64, weights: Option<&[f64]>) {
        let (place, scale, mut sums) = (self.place(j), simd.splat_f64s(scale), [simd.splat_f64s(0.0); ABREAST]);
        let values = vectors_mut::<S>(&mut self.hi[place]).as_chunks_mut::<ABREAST>().0;
        if let Some(weights) = weights {
            for (values, weights) in values.iter_mut().zip(vectors::<S>(weights).as_chunks::<ABREAST>().0) {
                for k in 0..ABREAST {
                    values[k] = simd.mul_f64s(values[k], scale);
                    sums[k] = simd.mul_add_e_f64s(simd.mul_f64s(values[k], weights[k]), values[k], sums[k]);
                }
            }
        } else {
            for values in values {
                for k in 0..ABREAST {
                    values[k] = simd.mul_f64s(values[k], scale);
                    sums[k] = simd.mul_add_e_f64s(values[k], values[k], sums[k]);
                }
            }
        }
        let sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
        self.squares[j] = simd.reduce_sum_f64s(sum);
    }

    /// Makes these columns `source` times the weights. They keep the norms of `source`, which are weighted already.
    #[inline(always)]
    pub fn weigh<S: Simd>(&mut self, simd: S, source: &Self, weights: &[f64]) {
        self.allow_low();
        self.len = source.len;
        self.has_low.fill(true);
        self.squares.copy_from_slice(&source.squares);
        for j in 0..self.squares.len() {
            let (column, place) = (source.get::<S>(j), self.place(j));
            let targets = vectors_mut::<S>(&mut self.hi[place.clone()]).iter_mut();
            let targets = targets.zip(vectors_mut::<S>(&mut self.lo[place]));
            for (((hi, lo), &w), (&a, &a_lo)) in targets.zip(vectors::<S>(weights)).zip(column.hi.iter().zip(column.lo))
            {
                *hi = simd.mul_f64s(a, w);
                *lo = simd.mul_add_e_f64s(a_lo, w, simd.mul_add_f64s(a, w, simd.neg_f64s(*hi)));
            }
        }
    }
}

/// The columns of `[1, X, y]` for one block of rows.
pub(crate) struct Panel {
    pub columns: Columns,
    weights: Buffer<f64>,
}

impl Panel {
    pub fn new(rows: &Rows<'_>, most_rows: usize) -> Self {
        let columns = Columns::new(rows.n_features() + 2, most_rows);
        let weights = zeroed(if rows.weights.is_some() { columns.stride } else { 0 });
        Self { columns, weights }
    }

    #[inline(always)]
    pub fn weights(&self) -> Option<&[f64]> {
        (!self.weights.is_empty()).then(|| &self.weights[..self.columns.len])
    }

    /// Ticks once for each column.
    #[inline(always)]
    pub fn load<S: Simd>(
        &mut self,
        simd: S,
        rows: &Rows<'_>,
        frame: &Frame,
        range: Range<usize>,
        ahead: &mut Prefetcher,
    ) {
        let (columns, n_rows) = (&mut self.columns, range.len());
        let stride = columns.stride;
        columns.len = n_rows.next_multiple_of(ROW_MULTIPLE);
        columns.hi[..n_rows].fill(1.0);
        rows.copy_columns(range.clone(), &mut columns.hi[stride..], stride);
        rows.block(rows.y.as_mat(), range.clone()).copy_columns(&mut columns.hi[frame.response() * stride..], stride);
        if let Some(low) = rows.low {
            columns.allow_low();
            rows.block(low, range.clone()).copy_columns(&mut columns.lo[stride..], stride);
        }
        if let Some(weights) = rows.weights {
            rows.block(weights.as_mat(), range).copy_columns(&mut self.weights, stride);
        }
        for j in 0..frame.width() {
            ahead.tick();
            let (place, shift) = (columns.place(j), frame.shift[j]);
            let (padding, scale) = (place.start + n_rows..place.end, simd.splat_f64s(frame.scale[j]));
            if !padding.is_empty() {
                columns.hi[padding.clone()].fill(shift);
            }
            let low_given = rows.low.is_some() && (1..frame.response()).contains(&j);
            let weights = rows.weights.map(|_| &self.weights[..]);
            if shift == 0.0 && !low_given {
                columns.has_low[j] = false;
                columns.scale_and_measure(simd, j, frame.scale[j], weights);
            } else {
                columns.allow_low();
                columns.lo[if low_given { padding } else { place.clone() }].fill(0.0);
                let (minus_shift, mut largest) = (simd.splat_f64s(-shift * frame.scale[j]), simd.splat_f64s(0.0));
                let highs = vectors_mut::<S>(&mut columns.hi[place.clone()]);
                for (hi, lo) in highs.iter_mut().zip(vectors_mut::<S>(&mut columns.lo[place])) {
                    (*hi, *lo) = {
                        let (sum, error) = two_sum(simd, simd.mul_f64s(*hi, scale), minus_shift);
                        if low_given { two_sum(simd, sum, simd.mul_add_f64s(*lo, scale, error)) } else { (sum, error) }
                    };
                    largest = simd.max_f64s(largest, simd.abs_f64s(*lo));
                }
                columns.has_low[j] = simd.reduce_max_f64s(largest) > 0.0;
                columns.scale_and_measure(simd, j, 1.0, weights);
            }
        }
    }

    /// Sets the one column of `target` to a sum of multiples of these. Ticks once for each 16 terms of 4 vectors.
    #[inline(always)]
    pub fn multiply<S: Simd>(&self, simd: S, terms: &[(usize, Dd)], target: &mut Columns, ahead: &mut Prefetcher) {
        let columns = &self.columns;
        target.allow_low();
        target.len = columns.len;
        target.has_low[0] = true;
        for first in (0..columns.len).step_by(ABREAST * S::F64_LANES) {
            let at = |words: &[f64], j: usize| -> [S::f64s; ABREAST] {
                vectors::<S>(&words[j * columns.stride + first..][..ABREAST * S::F64_LANES]).as_chunks().0[0]
            };
            let mut biases = [simd.splat_f64s(0.0); ABREAST];
            for &(j, factor) in terms {
                let size = simd.splat_f64s(BiasedSum::<S>::HEADROOM * factor.hi.abs());
                for (bias, value) in biases.iter_mut().zip(at(&columns.hi, j)) {
                    *bias = simd.mul_add_e_f64s(simd.abs_f64s(value), size, *bias);
                }
            }
            let mut sums = [BiasedSum::new(simd, biases[0]); ABREAST];
            for (sum, &bias) in sums.iter_mut().zip(&biases) {
                *sum = BiasedSum::new(simd, bias);
            }
            for (count, &(j, factor)) in terms.iter().enumerate() {
                let (hi, lo) = (simd.splat_f64s(factor.hi), simd.splat_f64s(factor.lo));
                for (sum, value) in sums.iter_mut().zip(at(&columns.hi, j)) {
                    sum.add(simd, value, hi);
                    sum.add_small(simd, value, lo);
                }
                if columns.has_low[j] {
                    for (sum, value) in sums.iter_mut().zip(at(&columns.lo, j)) {
                        sum.add_small(simd, value, hi);
                    }
                }
                if (count + 1) % BiasedSum::<S>::CARRY_EVERY == 0 {
                    ahead.tick();
                    for sum in &mut sums {
                        sum.carry(simd);
                    }
                }
            }
            let (highs, lows) = (vectors_mut::<S>(&mut target.hi[first..]), vectors_mut::<S>(&mut target.lo[first..]));
            for i in 0..ABREAST {
                let (hi, lo) = sums[i].finish(simd, biases[i]);
                (highs[i], lows[i]) = two_sum(simd, hi, lo);
            }
        }
        target.scale_and_measure(simd, 0, 1.0, self.weights());
    }
}
