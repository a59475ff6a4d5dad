//! The problem on centred columns of unit norm, without a copy of them.

use faer::linalg::matmul::matmul;
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use leastsq_linalg::{Dd, Gram, Moments, Rows};
use rayon::prelude::*;

use crate::fit::add_product;
use crate::{Coefficients, Penalty, PenaltyTerms};

/// Coordinates `theta` in which the loss is `|t - U theta|^2` plus [`Standardized::penalty`].
///
/// The columns of `U` and the target `t` are weighted and, with an intercept, centred, so the intercept is always at
/// its best. Each column of `U` has norm 1, or is zero if the feature is constant.
#[derive(Clone, Debug)]
pub struct Standardized {
    moments: Moments,
    inverse_norms: Vec<f64>,
}

impl Standardized {
    /// The coordinates that go with these moments.
    pub fn new(moments: &Moments) -> Self {
        let inverse = |j| if moments.is_constant(j) { 0.0 } else { 1.0 / moments.norm(j) };
        Self { inverse_norms: (1..moments.frame().response()).map(inverse).collect(), moments: moments.clone() }
    }

    /// The columns' moments.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// What turns each centred column of the frame into a column of `U`.
    pub fn inverse_norms(&self) -> &[f64] {
        &self.inverse_norms
    }

    /// Each weighted and centred feature's norm in the data's units, or zero if it is constant.
    pub fn norms(&self) -> Vec<f64> {
        let norm = |(&inverse, scale): (&f64, &f64)| if inverse > 0.0 { 1.0 / (inverse * scale) } else { 0.0 };
        self.inverse_norms.iter().zip(&self.moments.frame().scale[1..]).map(norm).collect()
    }

    /// `|t|^2`.
    pub fn null_loss(&self) -> f64 {
        self.moments.norm(self.moments.frame().response()).powi(2)
    }

    /// A penalty in these coordinates.
    pub fn penalty(&self, penalty: &Penalty) -> PenaltyTerms {
        let PenaltyTerms { ridge, l1 } = penalty.terms(&self.moments);
        let scaled = |terms: &[f64], power| {
            self.inverse_norms.iter().zip(&terms[1..]).map(|(inverse, term)| term * inverse.powi(power)).collect()
        };
        PenaltyTerms { ridge: scaled(&ridge, 2), l1: scaled(&l1, 1) }
    }

    /// `theta` as a point in the frame.
    pub fn point(&self, theta: &[f64]) -> Vec<Dd> {
        let slopes = theta.iter().zip(&self.inverse_norms).map(|(theta, inverse)| Dd::from(theta * inverse));
        let mut point: Vec<Dd> = [Dd::ZERO].into_iter().chain(slopes).chain([Dd::ZERO]).collect();
        let last = point.len() - 1;
        point[0] =
            (1..last).fold(self.moments.mean(last), |level, j| level - point[j].hi * self.moments.mean(j)).into();
        point
    }

    /// The `theta` of coefficients in the data's units.
    pub fn theta(&self, coefficients: &Coefficients) -> Vec<f64> {
        let point = coefficients.in_frame(self.moments.frame());
        self.inverse_norms
            .iter()
            .zip(&point[1..])
            .map(|(&inverse, v)| if inverse > 0.0 { v.hi / inverse } else { 0.0 })
            .collect()
    }

    /// `[U, t]'[U, t]` from the Gram matrix that the moments came from.
    pub fn gram(&self, gram: &Gram) -> Mat<f64> {
        let size = self.inverse_norms.len() + 1;
        let scale = |j: usize| self.inverse_norms.get(j).copied().unwrap_or(1.0);
        let mut matrix = Mat::zeros(size, size);
        for (i, j) in (0..size).flat_map(|j| (j..size).map(move |i| (i, j))) {
            let entry = gram.centred(i + 1, j + 1) * scale(i) * scale(j);
            (matrix[(i, j)], matrix[(j, i)]) = (entry, entry);
        }
        matrix
    }

    /// The weighted residuals `t - U theta`.
    pub fn residuals(&self, rows: &Rows<'_>, theta: &[f64]) -> Vec<f64> {
        let (frame, point) = (self.moments.frame(), self.point(theta));
        let last = frame.response();
        let start = |i| (rows.y[rows.index(i)] - frame.shift[last]) * frame.scale[last] - point[0].hi * frame.scale[0];
        let mut residuals: Vec<f64> = (0..rows.n_rows()).map(start).collect();
        if theta.iter().any(|&entry| entry != 0.0) {
            let slopes: Vec<f64> = (1..last).map(|j| -point[j].hi * frame.scale[j]).collect();
            add_product(rows, &frame.shift[1..last], &slopes, &mut residuals);
            rows.count(rows.n_rows());
        }
        residuals.into_iter().zip(Self::root_weights(rows)).map(|(value, root)| value * root).collect()
    }

    /// `U'R` for weighted residuals `R`, in one pass.
    pub fn transposed_times(&self, rows: &Rows<'_>, residuals: MatRef<'_, f64>) -> Mat<f64> {
        let (n_features, count, frame) = (self.inverse_norms.len(), residuals.ncols(), self.moments.frame());
        rows.count(rows.n_rows());
        // Rows that are not picked get zero, so that the product can read the array in place.
        let mut spread = Mat::zeros(rows.x.nrows(), count);
        for (i, root) in Self::root_weights(rows).into_iter().enumerate() {
            (0..count).for_each(|k| spread[(rows.index(i), k)] += residuals[(i, k)] * root);
        }
        let totals: Vec<f64> = (0..count).map(|k| spread.col_as_slice(k).iter().sum()).collect();
        let mut product = Mat::zeros(n_features, count);
        let chunk = (n_features / 8).clamp(64, 1024).max((1 << 16) / spread.nrows());
        let multiply = |(index, mut target): (usize, MatMut<'_, f64>)| {
            let (first, len) = (index * chunk, target.nrows());
            matmul(target.rb_mut(), Accum::Replace, rows.x.subcols(first, len).transpose(), &spread, 1.0, Par::Seq);
            for feature in first..first + len {
                let (centre, scale) =
                    (self.moments.centre(feature + 1), frame.scale[feature + 1] * self.inverse_norms[feature]);
                let mut row = target.rb_mut().row_mut(feature - first);
                // Subtracting the mean afterwards would cancel where it is large against the spread.
                if scale > 0.0 && centre.abs() > 64.0 * self.moments.spread(feature + 1) {
                    row.copy_from(self.columns(rows, &[feature]).col(0).transpose() * residuals);
                } else {
                    row.iter_mut().zip(&totals).for_each(|(entry, total)| *entry = (*entry - centre * total) * scale);
                }
            }
        };
        if n_features <= chunk {
            multiply((0, product.as_mut()));
        } else {
            product.par_row_chunks_mut(chunk).enumerate().for_each(multiply);
        }
        product
    }

    /// The square root of each row's weight.
    pub(crate) fn root_weights(rows: &Rows<'_>) -> Vec<f64> {
        (0..rows.n_rows()).map(|i| rows.weight(i).sqrt()).collect()
    }

    /// A copy of `t`.
    pub fn target(&self, rows: &Rows<'_>) -> Vec<f64> {
        self.residuals(rows, &vec![0.0; self.inverse_norms.len()])
    }

    /// A copy of the columns of `U` for some features.
    pub fn columns(&self, rows: &Rows<'_>, features: &[usize]) -> Mat<f64> {
        let mut columns = Mat::zeros(rows.n_rows(), features.len());
        self.copy_block(rows, 0, features, columns.as_mut());
        columns
    }

    /// Fills `target` with `U` from row `first` on, for some features.
    pub fn copy_block(&self, rows: &Rows<'_>, first: usize, features: &[usize], mut target: MatMut<'_, f64>) {
        let (frame, n_rows) = (self.moments.frame(), target.nrows());
        let roots: Vec<f64> = (first..first + n_rows).map(|i| rows.weight(i).sqrt()).collect();
        let (mut scratch, mut place) = (Vec::new(), 0);
        // Runs of neighbouring features are read together, which row-major data needs.
        for run in features.chunk_by(|a, b| a + 1 == *b).flat_map(|run| run.chunks(64)) {
            for start in (0..n_rows).step_by(512) {
                let len = 512.min(n_rows - start);
                scratch.resize(run.len() * (len + 8), 0.0);
                rows.with_features(run[0]..run[0] + run.len()).copy_columns(
                    first + start..first + start + len,
                    &mut scratch,
                    len + 8,
                );
                for (k, (&feature, values)) in run.iter().zip(scratch.chunks(len + 8)).enumerate() {
                    let (j, inverse) = (feature + 1, self.inverse_norms[feature]);
                    let (shift, scale, mean) = (frame.shift[j], frame.scale[j], self.moments.mean(j) * frame.scale[0]);
                    let column = target.rb_mut().col_mut(place + k).subrows_mut(start, len);
                    let column = column.try_as_col_major_mut().expect("the target is column-major").as_slice_mut();
                    for ((target, value), root) in column.iter_mut().zip(values).zip(&roots[start..]) {
                        *target = ((value - shift) * scale - mean) * inverse * root;
                    }
                }
            }
            place += run.len();
        }
    }
}
