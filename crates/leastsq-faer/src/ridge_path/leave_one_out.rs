//! Leave-one-out errors of a [`PrimalPath`]: each row's residual over `1 - leverage`.
//!
//! Most rows are done in `f64`. Those where either term cancels are done in double-double, and those where even that
//! cannot tell the leverage from 1 are refitted without the row.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use faer::Mat;
use leastsq_core::{Problem, Result};
use leastsq_kernels::{compute_residuals, dot, reduce};
use leastsq_linalg::{Dd, Factor, Gram, Precision, Rows};
use rayon::prelude::*;

use super::primal::{PrimalPath, Window, factor_with_ridge};
use super::{ErrorSums, LeaveOneOut};
use crate::product;

const BLOCK_ROWS: usize = 256;
/// The largest relative error, by a pessimistic estimate, in a residual or in `1 - leverage` from `f64`.
const TOLERANCE: f64 = 1e-7;
/// A ridge term of this fraction of its column's squared norm stands for the limit as lambda falls to zero.
const LIMIT_RIDGE: f64 = 1e-16;
/// Up to this many rows of leverage 1 are refitted. More, as in a wide problem, are first tried at that limit.
const MAX_REFITS: usize = 32;

/// A row that `f64` cannot resolve, with the index of the strongest lambda of a window at which that is so.
type UnresolvedRow = (usize, usize);

impl PrimalPath<'_> {
    pub fn leave_one_out(&self, problem: &Problem<'_>) -> Result<LeaveOneOut> {
        let (rows, moments) = (problem.rows_for("leave-one-out")?, self.gram.moments());
        let mut sums = ErrorSums::zeros(self.lambdas.len());
        let mut solver = RowSolver { problem, path: self, extended_gram: None, refits: HashMap::new() };
        for window in &self.windows {
            let (window_sums, unresolved) = self.sum_resolved_rows(&rows, window);
            problem.check_cancelled()?;
            sums.merge(&window_sums);
            for lambda_index in window.lambda_indices.clone() {
                let indices = Vec::from_iter(unresolved.iter().filter(|row| row.1 <= lambda_index).map(|row| row.0));
                let errors = solver.compute_errors(&rows, &indices, lambda_index)?;
                let weights = indices.iter().map(|&i| rows.weight(i));
                sums.add_rows(
                    lambda_index,
                    weights.zip(errors).map(|(weight, error)| (error * weight.sqrt(), 1.0 / weight)),
                );
            }
        }
        Ok(sums.summarize(moments, self.get_path()))
    }

    fn sum_resolved_rows(&self, rows: &Rows<'_>, window: &Window) -> (ErrorSums, Vec<UnresolvedRow>) {
        let basis_norms: Vec<f64> = window.basis.row_iter().map(|row| row.norm_l2()).collect();
        let sum_part = |part| {
            let (mut sums, mut unresolved) = (ErrorSums::zeros(self.lambdas.len()), Vec::new());
            for block in rows.blocks(part, BLOCK_ROWS) {
                self.add_block(rows, block, window, &basis_norms, &mut sums, &mut unresolved);
            }
            (sums, unresolved)
        };
        let cycles_per_row = window.kept.len() * (window.kept.len() + 2 * window.lambda_indices.len()) / 8;
        reduce(rows.n_rows(), BLOCK_ROWS, cycles_per_row, sum_part, |sum, term| {
            sum.0.merge(&term.0);
            sum.1.extend(term.1);
        })
    }

    fn add_block(
        &self,
        rows: &Rows<'_>,
        block: Range<usize>,
        window: &Window,
        basis_norms: &[f64],
        sums: &mut ErrorSums,
        unresolved: &mut Vec<UnresolvedRow>,
    ) {
        let (frame, lambda_count) = (self.gram.moments().frame(), window.lambda_indices.len());
        let columns = rows.copy_framed_block(frame, &window.kept, block.clone());
        let mut rotated = product(columns.as_ref(), window.basis.as_ref());
        let mut residuals = product(rotated.as_ref(), window.rotated_fits.as_ref());
        let mut rotation_errors = vec![0.0; block.len()];
        for (k, norm) in basis_norms.iter().enumerate() {
            rotated.col_as_slice_mut(k).iter_mut().for_each(|entry| *entry *= *entry);
            let errors = rotation_errors.iter_mut().zip(columns.col_as_slice(k));
            errors.for_each(|(error, value)| *error += f64::EPSILON * norm * value.abs());
        }
        let leverages: Mat<f64> = product(rotated.as_ref(), window.shrinkage.as_ref());
        let get_target = |i: usize| rows.get_framed_value(i, frame.response(), frame).hi * rows.weight(i).sqrt();
        let (targets, inverse_weights): (Vec<f64>, Vec<f64>) =
            block.clone().map(|i| (get_target(i), 1.0 / rows.weight(i))).unzip();
        let max_fit_errors: Vec<f64> = (0..lambda_count)
            .map(|k| {
                let residuals = residuals.col_as_slice_mut(k);
                residuals.iter_mut().zip(&targets).for_each(|(fit, target)| *fit = target - *fit);
                TOLERANCE * (dot(residuals, residuals) / block.len() as f64).sqrt()
            })
            .collect();
        let fit_norm = window.rotated_fits.col(lambda_count - 1).norm_l2();
        for (local, &rotation_error) in rotation_errors.iter().enumerate() {
            // The weakest lambda has the greatest leverage, and the strongest has the least accurate basis.
            let leverage = leverages[(local, lambda_count - 1)];
            let is_resolved = |k: usize, relative_error: f64| {
                let error = rotation_error * (2.0 * leverage.sqrt() + rotation_error) + relative_error * leverage;
                error < TOLERANCE * (1.0 - leverages[(local, k)]) && rotation_error * fit_norm <= max_fit_errors[k]
            };
            if !is_resolved(lambda_count - 1, window.relative_errors[0])
                && let Some(first) = (0..lambda_count).find(|&k| !is_resolved(k, window.relative_errors[k]))
            {
                (first..lambda_count).for_each(|k| residuals[(local, k)] = 0.0);
                unresolved.push((block.start + local, window.lambda_indices.start + first));
            }
        }
        for (k, lambda_index) in window.lambda_indices.clone().enumerate() {
            let pairs = residuals.col_as_slice(k).iter().zip(leverages.col_as_slice(k));
            let errors = pairs.map(|(residual, leverage)| residual / (1.0 - leverage).max(f64::MIN_POSITIVE));
            sums.add_rows(lambda_index, errors.zip(inverse_weights.iter().copied()));
        }
    }
}

/// Computes single rows' errors in double-double.
struct RowSolver<'a> {
    problem: &'a Problem<'a>,
    path: &'a PrimalPath<'a>,
    extended_gram: Option<Gram>,
    /// The errors at every strength, for each row that was refitted.
    refits: HashMap<usize, Vec<f64>>,
}

impl RowSolver<'_> {
    /// The unweighted errors of some rows, in the path's frame.
    fn compute_errors(&mut self, rows: &Rows<'_>, indices: &[usize], lambda_index: usize) -> Result<Vec<f64>> {
        let (PrimalPath { gram, unit_ridge, lambdas, .. }, mut errors) = (self.path, vec![None; indices.len()]);
        let (moments, lambda) = (gram.moments(), lambdas[lambda_index]);
        let penalized = (0..unit_ridge.len()).filter(|&j| unit_ridge[j] > 0.0);
        let limit_lambda = penalized.map(|j| LIMIT_RIDGE * moments.norm(j).powi(2) / unit_ridge[j]).reduce(f64::min);
        let attempts = std::iter::once((lambda, 0))
            .chain(limit_lambda.filter(|&limit| limit > lambda).map(|limit| (limit, MAX_REFITS)));
        for (lambda, max_missing) in attempts {
            if errors.iter().filter(|error| error.is_none()).count() > max_missing {
                let gram = self.extended_gram.get_or_insert_with(|| {
                    Gram::in_frame(rows, moments.frame().clone(), moments.intercept(), Precision::Extended)
                });
                self.problem.check_cancelled()?;
                let factor = factor_with_ridge(gram, unit_ridge, lambda);
                let point = factor.regression(factor.frame().response());
                let missing = errors.par_iter_mut().zip(indices).filter(|pair| pair.0.is_none());
                missing.for_each(|(error, &i)| *error = compute_row_error(&factor, &point, rows, i));
            }
        }
        let complete = |(error, &i): (Option<f64>, &usize)| match (error, self.refits.entry(i)) {
            (Some(error), _) => Ok(error),
            (None, Entry::Occupied(known)) => Ok(known.get()[lambda_index]),
            (None, Entry::Vacant(entry)) => {
                Ok(entry.insert(refit_without_row(self.problem, self.path, i)?)[lambda_index])
            }
        };
        errors.into_iter().zip(indices).map(complete).collect()
    }
}

/// `None` if the row's leverage cannot be told from 1.
fn compute_row_error(factor: &Factor, point: &[Dd], rows: &Rows<'_>, i: usize) -> Option<f64> {
    let complement = factor.compute_leverage(rows, i, rows.weight(i)).complement?;
    Some(compute_residuals(rows, factor.frame(), point, i..i + 1)[0].hi / complement.hi)
}

/// The unweighted errors of row `i` at every strength, in the path's frame.
fn refit_without_row(problem: &Problem<'_>, path: &PrimalPath<'_>, i: usize) -> Result<Vec<f64>> {
    let (rows, scale) = (problem.rows_for("leave-one-out")?, &path.gram.moments().frame().scale);
    let others: Vec<usize> = (0..rows.n_rows()).filter(|&other| other != i).map(|other| rows.index(other)).collect();
    let gram = problem.select_rows(&others)?.gram(Precision::Extended)?;
    let frame = gram.moments().frame().clone();
    let rescale = |j: usize| (path.unit_ridge[j].sqrt() * frame.scale[j] / scale[j]).powi(2).min(1e250);
    let refit = PrimalPath::from_extended(gram, (0..frame.width()).map(rescale).collect(), path.lambdas)?;
    let unit = scale[frame.response()] / frame.scale[frame.response()];
    let get_error = |index: usize| compute_residuals(&rows, &frame, refit.get_point(index), i..i + 1)[0].hi * unit;
    Ok((0..path.lambdas.len()).map(get_error).collect())
}
