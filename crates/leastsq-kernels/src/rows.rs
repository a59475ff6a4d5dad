//! Borrowed rows in any layout.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use faer::{ColRef, Mat, MatRef};
use ndarray::{ArrayView1, ArrayView2, Axis};

use crate::simd::Isa;
use crate::transpose::transpose;
use crate::{Dd, Frame, Rounding};

/// The same memory as a faer view, whatever the strides.
pub fn matrix_view(array: ArrayView2<'_, f64>) -> MatRef<'_, f64> {
    let (strides, (n_rows, n_columns)) = (array.strides(), array.dim());
    // SAFETY: both views describe the same initialised elements, shared for the same lifetime.
    unsafe { MatRef::from_raw_parts(array.as_ptr(), n_rows, n_columns, strides[0], strides[1]) }
}

/// The same memory as a faer column, whatever the stride.
pub fn column_view(array: ArrayView1<'_, f64>) -> ColRef<'_, f64> {
    matrix_view(array.insert_axis(Axis(1))).col(0)
}

/// Counts the rows that passes read, and tells them when to give up.
#[derive(Debug, Default)]
pub struct Meter {
    rows_read: AtomicU64,
    cancel: Option<Arc<AtomicBool>>,
    deadline: Option<Instant>,
    /// Set once a stop was seen, so that clearing the flag cannot hide an incomplete pass.
    has_stopped: AtomicBool,
}

impl Meter {
    /// A meter that stops passes once the flag is set or the deadline has gone.
    pub fn new(cancel: Option<Arc<AtomicBool>>, deadline: Option<Instant>) -> Self {
        Self { rows_read: AtomicU64::new(0), cancel, deadline, has_stopped: AtomicBool::new(false) }
    }

    /// The rows read so far, over all passes.
    pub fn rows_read(&self) -> u64 {
        self.rows_read.load(Relaxed)
    }

    /// Whether to stop. A pass that was running then has left rows out, and its result means nothing.
    pub fn stopped(&self) -> bool {
        if self.cancel.as_ref().is_some_and(|flag| flag.load(Relaxed))
            || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
        {
            self.has_stopped.store(true, Relaxed);
        }
        self.has_stopped.load(Relaxed)
    }
}

/// The rows of a regression problem. All parts have the same number of rows.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// The features.
    pub x: MatRef<'a, f64>,
    /// The response.
    pub y: ColRef<'a, f64>,
    /// The weights, if not all 1.
    pub weights: Option<ColRef<'a, f64>>,
    /// What rounding took from each element of `x`. Only double-double passes read it.
    pub low: Option<MatRef<'a, f64>>,
    /// The rounding in each feature, if its source is known. Otherwise it is inferred from the values.
    pub rounding: Option<&'a [Rounding]>,
    /// The rows to use, in this order, if not all.
    pub picked: Option<&'a [usize]>,
    /// Where passes report their work.
    pub meter: Option<&'a Meter>,
    pub(crate) isa: Isa,
}

impl<'a> Rows<'a> {
    /// All rows, unweighted.
    pub fn new(x: MatRef<'a, f64>, y: ColRef<'a, f64>) -> Self {
        Self { x, y, weights: None, low: None, rounding: None, picked: None, meter: None, isa: Isa::best() }
    }

    /// The number of rows in use.
    pub fn n_rows(&self) -> usize {
        self.picked.map_or(self.x.nrows(), <[usize]>::len)
    }

    /// The number of columns of `x`.
    pub fn n_features(&self) -> usize {
        self.x.ncols()
    }

    /// Where the `i`th row in use stands in the arrays.
    #[inline(always)]
    pub fn index(&self, i: usize) -> usize {
        self.picked.map_or(i, |picked| picked[i])
    }

    /// The weight of the `i`th row in use.
    #[inline(always)]
    pub fn weight(&self, i: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[self.index(i)])
    }

    /// An element of `[1, X, y]`, without its low word.
    #[inline]
    pub fn value(&self, i: usize, j: usize) -> f64 {
        match j.checked_sub(1) {
            None => 1.0,
            Some(feature) if feature < self.n_features() => self.x[(self.index(i), feature)],
            Some(_) => self.y[self.index(i)],
        }
    }

    /// An element of `[1, X, y]` in a frame, with its low word.
    #[inline(always)]
    pub fn get_framed_value(&self, i: usize, j: usize, frame: &Frame) -> Dd {
        let shifted = Dd::exact_sum(self.value(i, j), -frame.shift[j]);
        match self.low.filter(|_| (1..frame.response()).contains(&j)) {
            Some(low) => shifted + low[(self.index(i), j - 1)].into(),
            None => shifted,
        }
        .scaled(frame.scale[j])
    }

    /// The rounding in each feature. Features with low words were computed in double-double, and have none.
    ///
    /// See [`Rounding::measure`] for `is_thorough`.
    pub fn get_rounding(&self, is_thorough: bool) -> Vec<Rounding> {
        let measure = |j: usize| Rounding::measure(self.n_rows(), is_thorough, |i| self.x[(self.index(i), j)]);
        match self.rounding {
            Some(rounding) => rounding.to_vec(),
            None if self.low.is_some() => vec![Rounding::default(); self.n_features()],
            None => (0..self.n_features()).map(measure).collect(),
        }
    }

    /// The same rows with only a range of the features.
    pub fn with_features(mut self, features: Range<usize>) -> Self {
        self.x = self.x.subcols(features.start, features.len());
        self.low = self.low.map(|low| low.subcols(features.start, features.len()));
        self.rounding = self.rounding.map(|rounding| &rounding[features]);
        self
    }

    /// Only the rows at these places in the arrays.
    pub fn pick<'b>(self, picked: &'b [usize]) -> Rows<'b>
    where
        'a: 'b,
    {
        Rows { picked: Some(picked), ..self }
    }

    /// Whether the features of one row lie side by side in memory.
    pub fn is_row_major(&self) -> bool {
        is_row_major(self.x)
    }

    /// Records that a pass read this many rows.
    pub fn count(&self, n_rows: usize) {
        if let Some(meter) = self.meter {
            meter.rows_read.fetch_add(n_rows as u64, Relaxed);
        }
    }

    /// The blocks of a part of a pass. They end early when the meter says stop.
    pub fn blocks(&self, part: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> + use<'a> {
        self.count(part.len());
        let meter = self.meter;
        part.clone()
            .step_by(size)
            .map(move |start| start..(start + size).min(part.end))
            .take_while(move |_| !meter.is_some_and(Meter::stopped))
    }

    pub(crate) fn block(&self, matrix: MatRef<'a, f64>, range: Range<usize>) -> Block<'a> {
        match self.picked {
            Some(picked) => Block { matrix, picked: Some(&picked[range]), isa: self.isa },
            None => Block { matrix: matrix.subrows(range.start, range.len()), picked: None, isa: self.isa },
        }
    }

    /// Some columns of `[1, X]` in a frame, for a range of rows, each row times the square root of its weight.
    pub fn copy_framed_block(&self, frame: &Frame, columns: &[usize], range: Range<usize>) -> Mat<f64> {
        let (len, stride) = (range.len(), range.len() + 8);
        let (mut values, mut low_words) = (vec![1.0; frame.response() * stride], Vec::new());
        self.copy_columns(range.clone(), &mut values[stride..], stride);
        if let Some(low) = self.low {
            low_words.resize(values.len(), 0.0);
            self.block(low, range.clone()).copy_columns(&mut low_words[stride..], stride);
        }
        let root_weights: Vec<f64> = range.map(|i| self.weight(i).sqrt()).collect();
        let mut block = Mat::zeros(len, columns.len());
        for (k, &j) in columns.iter().enumerate() {
            let (target, shift, scale) = (block.col_as_slice_mut(k), frame.shift[j], frame.scale[j]);
            target.iter_mut().zip(&values[j * stride..]).for_each(|(target, value)| *target = value - shift);
            target.iter_mut().zip(low_words.iter().skip(j * stride)).for_each(|(target, low)| *target += low);
            target.iter_mut().zip(&root_weights).for_each(|(target, root)| *target = *target * scale * root);
        }
        block
    }

    /// Copies the features of a range of rows so that column `j` starts at `target[j * stride]`.
    pub fn copy_columns(&self, range: Range<usize>, target: &mut [f64], stride: usize) {
        self.block(self.x, range).copy_columns(target, stride);
    }
}

fn is_row_major(matrix: MatRef<'_, f64>) -> bool {
    matrix.col_stride() == 1 && matrix.ncols() > 1
}

/// Some rows of one matrix.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub matrix: MatRef<'a, f64>,
    pub picked: Option<&'a [usize]>,
    isa: Isa,
}

impl<'a> Block<'a> {
    pub fn len(&self) -> usize {
        self.picked.map_or(self.matrix.nrows(), <[usize]>::len)
    }

    pub fn has_row_slices(&self) -> bool {
        is_row_major(self.matrix)
    }

    pub fn has_column_slices(&self) -> bool {
        self.picked.is_none() && self.matrix.row_stride() == 1
    }

    #[inline(always)]
    fn index(&self, i: usize) -> usize {
        self.picked.map_or(i, |picked| picked[i])
    }

    #[inline(always)]
    pub fn row(&self, i: usize) -> &'a [f64] {
        slice(self.matrix.transpose(), self.index(i))
    }

    #[inline(always)]
    pub fn column(&self, j: usize) -> &'a [f64] {
        slice(self.matrix, j)
    }

    pub fn copy_columns(&self, target: &mut [f64], stride: usize) {
        let (n_rows, n_columns) = (self.len(), self.matrix.ncols());
        if self.has_column_slices() {
            (0..n_columns).for_each(|j| target[j * stride..][..n_rows].copy_from_slice(self.column(j)));
        } else if self.has_row_slices() {
            transpose(self.isa, n_rows, n_columns, |i| self.row(i), target, stride);
        } else {
            self.gather(target, 1, stride);
        }
    }

    /// Copies a block that has no row slices so that row `i` starts at `target[i * stride]`.
    pub fn copy_rows(&self, target: &mut [f64], stride: usize) {
        if self.has_column_slices() {
            transpose(self.isa, self.matrix.ncols(), self.len(), |j| self.column(j), target, stride);
        } else {
            self.gather(target, stride, 1);
        }
    }

    fn gather(&self, target: &mut [f64], row_stride: usize, column_stride: usize) {
        // Short runs of rows suit both source layouts: their cache lines are still there for the next column.
        for first in (0..self.len()).step_by(64) {
            for j in 0..self.matrix.ncols() {
                for i in first..(first + 64).min(self.len()) {
                    target[i * row_stride + j * column_stride] = self.matrix[(self.index(i), j)];
                }
            }
        }
    }
}

/// A column of a matrix whose columns are contiguous.
#[inline(always)]
pub(crate) fn slice(matrix: MatRef<'_, f64>, j: usize) -> &[f64] {
    assert!(j < matrix.ncols() && matrix.row_stride() == 1);
    // SAFETY: the column exists and its elements are adjacent, as just checked.
    unsafe { std::slice::from_raw_parts(matrix.ptr_at(0, j), matrix.nrows()) }
}
