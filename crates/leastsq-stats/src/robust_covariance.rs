//! The sandwich `G^-1 M G^-1` as a square root, so that a small variance keeps its digits beside a large one.

use faer::{Col, Mat};
use leastsq_core::Factor;
use leastsq_kernels::Triangle;
use leastsq_linalg::{Dd, Gram};
use rayon::prelude::*;

use crate::whiten::Whitener;

/// The largest relative error, by a pessimistic estimate, in a standard error from `f64`.
const TOLERANCE: f64 = 1e-9;
/// A standard error under this fraction of the terms that cancel in it would not have eight digits.
const MIN_RESOLVED_FRACTION: f64 = 3e-13;

/// With `C C' = M`, the covariance of `u' b` and `v' b` is the inner product of `C' G^-1 u` and `C' G^-1 v`,
/// each extended by its inner products with `dominant_rows`.
pub(crate) struct RobustCovariance {
    /// `C`.
    meat_factor: Factor,
    /// `G^-1` times each score that is not in `M`.
    dominant_rows: Vec<Vec<Dd>>,
    /// The square root of each diagonal entry of `M`.
    score_norms: Vec<f64>,
    /// The size of a weighted residual that is only rounding error, in the frame.
    residual_noise: f64,
    /// Applies the small-sample factor and the response's units.
    multiplier: f64,
    /// The loading of each kept column of the frame.
    pub root: Mat<f64>,
}

impl RobustCovariance {
    /// `meat` is in the whitener's frame, and the covariance is multiplied by `scale`.
    pub fn new(
        whitener: &Whitener,
        meat: &Triangle,
        dominant_rows: Vec<Vec<Dd>>,
        scale: f64,
        observation_count: f64,
    ) -> Self {
        let (Whitener { factor, kept, inverse, optimum, .. }, rank) = (whitener, whitener.rank());
        let (moments, last) = (factor.moments(), whitener.get_frame().response());
        let is_kept: Vec<bool> = (0..=last).map(|j| kept.binary_search(&j).is_ok()).collect();
        let meat = Triangle::from_fn(last + 1, |i, j| if is_kept[i] && is_kept[j] { meat.get(i, j) } else { Dd::ZERO });
        let score_norms: Vec<f64> = (0..=last).map(|j| meat.get(j, j).hi.sqrt()).collect();
        let meat_factor = Factor::new(Gram::from_triangle(meat, moments.intercept()), &[]);
        let fit_magnitude: f64 = kept.iter().map(|&j| optimum[j].hi.abs() * moments.squares(j).sqrt()).sum();
        let residual_noise = 2.0 * f64::EPSILON * moments.raw_norm(last) / observation_count.sqrt()
            + 1e-29 * factor.condition() * fit_magnitude;
        let multiplier = scale.sqrt() / whitener.get_response_scale();
        let pivots: Vec<usize> = meat_factor.kept().collect();
        let get_entry = |i: usize, k: usize| pivots.get(i).map_or(0.0, |&pivot| meat_factor.entry(kept[k], pivot));
        let mut root = Mat::from_fn(rank, rank, get_entry) * inverse.transpose() * inverse;
        root.resize_with(rank + dominant_rows.len(), rank, |i, k| dominant_rows[i - rank][kept[k]].hi);
        let mut covariance =
            Self { meat_factor, dominant_rows, score_norms, residual_noise, multiplier, root: Mat::new() };
        let absolute = Mat::from_fn(rank, rank, |i, j| inverse[(i, j)].abs());
        let magnitudes = absolute.transpose() * (&absolute * Col::from_fn(rank, |k| covariance.score_norms[kept[k]]));
        root.par_col_iter_mut().enumerate().for_each(|(k, mut column)| {
            let noise = (f64::EPSILON / TOLERANCE * magnitudes[k]).max(residual_noise * whitener.inverse_norms[k]);
            if column.norm_l2() > noise {
                column *= faer::Scale(multiplier);
            } else {
                let unit: Vec<Dd> = (0..=last).map(|j| if j == kept[k] { Dd::ONE } else { Dd::ZERO }).collect();
                column.copy_from(covariance.compute_loading(whitener, &unit));
            }
        });
        covariance.root = root;
        covariance
    }

    /// The loading of `vector' b`, in double-double, or zeros where only rounding errors are left.
    ///
    /// That happens when the scores cancel in each cluster, or when the rows concerned are fitted exactly.
    pub fn compute_loading(&self, whitener: &Whitener, vector: &[Dd]) -> Col<f64> {
        let solved = whitener.factor.solve(vector);
        let entries = self.meat_factor.multiply_transposed(&solved);
        let get_entry = |k: usize| match k.checked_sub(whitener.rank()) {
            None => entries.get(k).map_or(0.0, |entry| entry.hi),
            Some(index) => Dd::dot(&self.dominant_rows[index], vector).hi,
        };
        let loading = Col::from_fn(whitener.rank() + self.dominant_rows.len(), get_entry);
        let magnitude: f64 = solved.iter().zip(&self.score_norms).map(|(entry, norm)| entry.hi.abs() * norm).sum();
        let whitened = whitener.factor.whiten(vector).iter().fold(0.0, |norm: f64, entry| norm.hypot(entry.hi));
        let is_resolved = loading.norm_l2() > MIN_RESOLVED_FRACTION * magnitude + self.residual_noise * whitened;
        loading * faer::Scale(if is_resolved { self.multiplier } else { 0.0 })
    }
}
