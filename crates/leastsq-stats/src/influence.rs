//! How much each row matters to the fit.

use std::ops::Range;

use leastsq_core::Problem;
use leastsq_kernels::compute_residuals;
use leastsq_linalg::{Dd, Rows};
use rayon::prelude::*;
use serde::Serialize;

use crate::whiten::{BLOCK_ROWS, Whitener};
use crate::{Inference, Result};

/// One row under the fit. With frequency weights, it is one of the row's copies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Influence {
    /// Its number, from 1.
    pub row: u64,
    /// Its fitted value.
    pub fitted: f64,
    /// The response less that.
    pub residual: f64,
    /// Its diagonal entry of the hat matrix.
    pub leverage: f64,
    /// The weighted residual over its standard error.
    pub standardized: Option<f64>,
    /// The same with sigma from the other rows.
    pub studentized: Option<f64>,
    /// How far the coefficients move without it.
    pub cooks_distance: Option<f64>,
}

impl Inference {
    /// The influence of each row of positive weight in a block of the fitted rows, numbered by its index in the arrays.
    ///
    /// A fit that was not made from a summary needs all of its rows as one block.
    pub fn influence(&self, block: &Problem<'_>) -> Result<Vec<Influence>> {
        let (rows, whitener) = (block.rows_for("influence")?, self.get_extended_whitener(block)?);
        let fit_point = self.approximate_fit.as_ref().map(|fit| fit.in_frame(whitener.get_frame()));
        let mut influence = vec![Influence::default(); rows.n_rows()];
        let chunks = influence.par_chunks_mut(BLOCK_ROWS).enumerate();
        chunks.with_min_len(if rows.n_features() < 64 { 8 } else { 1 }).try_for_each(|(index, target)| {
            let range = index * BLOCK_ROWS..index * BLOCK_ROWS + target.len();
            self.fill_influence(whitener, &rows, range, fit_point.as_deref(), target);
            block.check_cancelled()
        })?;
        Ok(influence)
    }

    /// The statistics are those of the optimum. Fitted values and residuals are those of `fit_point`, if there is one.
    fn fill_influence(
        &self,
        whitener: &Whitener,
        rows: &Rows<'_>,
        block: Range<usize>,
        fit_point: Option<&[Dd]>,
        target: &mut [Influence],
    ) {
        let (is_frequency, unit) = (self.has_frequencies(), 1.0 / whitener.get_response_scale());
        let residuals = whitener.compute_residuals(rows, block.clone());
        let fit_residuals = fit_point.map(|point| compute_residuals(rows, whitener.get_frame(), point, block.clone()));
        let leverages = whitener.compute_leverages(rows, block.clone(), is_frequency);
        let sigma = self.overall.sigma.filter(|_| self.no_variance_reason.is_none());
        let (rank, df) = (whitener.rank() as f64, self.observations - whitener.rank() as f64);
        for (local, (i, target)) in block.zip(target).enumerate() {
            let (leverage, weight) = (leverages[local], if is_frequency { 1.0 } else { rows.weight(i) });
            let scaled = leverage.complement.map(|complement| residuals[local].hi * weight.sqrt() / complement.sqrt());
            let standardized = scaled.zip(sigma).map(|(scaled, sigma)| scaled * unit / sigma);
            let studentize = |t: f64| match t * t < 0.99 * df {
                true => Some(t * ((df - 1.0) / (df - t * t)).sqrt()),
                // The row holds nearly all of the sum of squares, so `df - t * t` cancels.
                false => {
                    Some(scaled? / (self.sum_other_squares(whitener, rows, i, residuals[local])? / (df - 1.0)).sqrt())
                }
            };
            let residual = fit_residuals.as_ref().unwrap_or(&residuals)[local].scaled(unit);
            *target = Influence {
                row: rows.index(i) as u64 + 1,
                fitted: (Dd::from(rows.y[rows.index(i)]) - residual).hi,
                residual: residual.hi,
                leverage: leverage.value,
                standardized,
                studentized: standardized.filter(|_| df > 1.0).and_then(studentize),
                cooks_distance: standardized
                    .zip(leverage.complement)
                    .filter(|_| rank > 0.0)
                    .map(|(t, complement)| t * t * leverage.value / complement / rank),
            };
        }
    }

    /// The residual sum of squares of the fit without row `i`, in the frame, unless it has under eight digits.
    fn sum_other_squares(&self, whitener: &Whitener, rows: &Rows<'_>, i: usize, residual: Dd) -> Option<f64> {
        let (Whitener { factor, kept, optimum, .. }, frame) = (whitener, whitener.get_frame());
        let weight = if self.has_frequencies() { 1.0 } else { rows.weight(i) };
        let leverage = factor.compute_leverage(rows, i, weight);
        let pull = residual * weight / leverage.complement?;
        let terms = kept.iter().map(|&j| optimum[j].hi.abs() * factor.moments().squares(j).sqrt());
        let magnitude = terms.sum::<f64>() + factor.moments().squares(frame.response()).sqrt();
        let difference = (factor.get_extended_residual_squares() - residual * pull).hi;
        if difference * leverage.complement?.hi > 1e-21 * magnitude * magnitude {
            return Some(difference);
        } else if rows.n_rows() < self.row_count {
            return None;
        }
        // The other rows' own residuals resolve twice as many digits as the difference does.
        let mut point = optimum.clone();
        Dd::subtract_multiple(&mut point, pull, &leverage.sensitivity);
        let sum_block = |block: Range<usize>| -> f64 {
            let residuals = block.clone().zip(compute_residuals(rows, frame, &point, block));
            residuals
                .map(|(k, residual)| (rows.weight(k) - if k == i { weight } else { 0.0 }) * residual.hi.powi(2))
                .sum()
        };
        let squares: f64 = rows.blocks(0..rows.n_rows(), BLOCK_ROWS).map(sum_block).sum();
        (squares.sqrt() > 1e-22 * magnitude).then_some(squares)
    }
}
