//! Standard errors that allow for unequal variances, clusters or serial correlation.

use std::collections::HashMap;
use std::ops::Range;

use faer::{ColRef, Mat};
use leastsq_core::Problem;
use leastsq_kernels::{Triangle, extended_gram, vectorized};
use leastsq_linalg::{Dd, Frame, Rows};
use rayon::prelude::*;

use crate::inference::Spread;
use crate::robust_covariance::RobustCovariance;
use crate::whiten::BLOCK_ROWS;
use crate::{Error, Inference, Result};

/// More lags than this cost much and estimate nothing.
const MAX_LAGS: usize = 100_000;
/// Scores held at once: 8 MB.
const BATCH_ELEMENTS: usize = 1 << 19;
/// A row with `1 - leverage` under this is kept out of the meat. There are hardly more such rows than coefficients.
const MIN_COMPLEMENT: f64 = 1e-2;

/// A kind of robust standard error, as R's sandwich package defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Robust {
    /// White's.
    Hc0,
    /// Scaled by `n / (n - rank)`.
    Hc1,
    /// Each squared residual over `1 - leverage`.
    Hc2,
    /// Each squared residual over `(1 - leverage)^2`.
    Hc3,
    /// Scaled by `G / (G - 1) * (n - 1) / (n - rank)`, with `G - 1` degrees of freedom for `G` clusters.
    Cluster,
    /// Newey and West's with this many lags: Bartlett weights, no prewhitening and no small-sample factor.
    Hac(usize),
}

/// Gathers the middle of the sandwich from blocks of rows in their order.
///
/// A row's score is its row of `[1, X]` times its weighted residual. Scores and their sums are in double-double, in
/// the frame of the fit, because one outlier can make some of them a billion times larger than the others.
pub struct Sandwich {
    inference: Inference,
    kind: Robust,
    /// The sum of the outer products of the scores. The response's row is unused.
    meat: Triangle,
    /// `G^-1` times the score of each row of high leverage. Dividing by `1 - leverage` would let it swamp `meat`.
    dominant_rows: Vec<Vec<Dd>>,
    /// Each cluster's index among the sums of scores.
    clusters: HashMap<u64, usize>,
    /// The clusters' sums of scores, or the last `lags + 1` rows' scores as a ring buffer, one after another.
    scores: Vec<Dd>,
    /// The sum of the ring buffer.
    window_sum: Vec<Dd>,
    /// How many rows have entered it.
    window_row_count: usize,
}

impl Inference {
    /// Begins to replace the standard errors with robust ones.
    pub fn robust(self, kind: Robust) -> Result<Sandwich> {
        let score_len = self.whitener.get_frame().response();
        let mut scores = Vec::new();
        if let Robust::Hac(lags) = kind {
            let max_lags = MAX_LAGS.min(self.observations as usize - 1);
            leastsq_core::Error::check_setting(
                lags <= max_lags,
                "number of lags",
                lags,
                format!("at most {max_lags}"),
            )?;
            if self.has_frequencies() {
                return Err(Error::unavailable(
                    "Newey-West errors",
                    "rows with frequency weights have no order; give each its own row",
                ));
            }
            scores.resize((lags + 1) * score_len, Dd::ZERO);
        }
        // With no residual variance there is nothing to gather, and a wide problem's matrix would be huge.
        let meat = Triangle::zeros(if self.no_variance_reason.is_some() { 0 } else { score_len + 1 });
        let (clusters, window_sum) = (HashMap::new(), vec![Dd::ZERO; score_len]);
        Ok(Sandwich {
            inference: self,
            kind,
            meat,
            dominant_rows: Vec::new(),
            clusters,
            scores,
            window_sum,
            window_row_count: 0,
        })
    }
}

impl Sandwich {
    /// Takes the next rows. `groups` has the cluster of each row of the block's arrays, where there are clusters.
    ///
    /// A fit that was not made from a summary needs all of its rows as one block.
    pub fn add(&mut self, block: &Problem<'_>, groups: &[u64]) -> Result<()> {
        let rows = block.rows_for("robust standard errors")?;
        if self.inference.no_variance_reason.is_some() {
            return Ok(());
        }
        self.inference.whitener = self.inference.get_extended_whitener(block)?.clone();
        match self.kind {
            Robust::Cluster => {
                leastsq_core::Error::check_length("cluster labels", groups.len(), rows.x.nrows())?;
                self.add_dependent_rows(&rows, groups);
            }
            Robust::Hac(_) => self.add_dependent_rows(&rows, groups),
            _ => self.add_independent_rows(&rows),
        }
        Ok(block.check_cancelled()?)
    }

    /// The meat is the Gram matrix of the rows, weighted by their squared, adjusted residuals.
    fn add_independent_rows(&mut self, rows: &Rows<'_>) {
        let (whitener, is_frequency, kind) = (&self.inference.whitener, self.inference.has_frequencies(), self.kind);
        let compute_weights = |block: &Range<usize>| {
            let residuals = block.clone().zip(whitener.compute_residuals(rows, block.clone()));
            // A row with a frequency stands for that many independent rows of weight 1.
            let get_multiple = |i: usize| if is_frequency { rows.weight(i).sqrt() } else { rows.weight(i) };
            let mut weights: Vec<f64> =
                residuals.map(|(i, residual)| (residual.hi * get_multiple(i)).powi(2)).collect();
            let mut dominant_rows = Vec::new();
            if matches!(kind, Robust::Hc2 | Robust::Hc3) {
                let leverages = whitener.compute_leverages(rows, block.clone(), is_frequency);
                for ((i, weight), leverage) in block.clone().zip(&mut weights).zip(leverages) {
                    let complement = leverage.complement.unwrap_or(f64::NAN);
                    *weight /= complement.powi(if kind == Robust::Hc2 { 1 } else { 2 });
                    if complement < MIN_COMPLEMENT {
                        let multiple = std::mem::take(weight).sqrt();
                        let sensitivity = whitener.factor.compute_leverage(rows, i, 1.0).sensitivity;
                        dominant_rows.push(sensitivity.into_iter().map(|entry| entry * multiple).collect());
                    }
                }
            }
            (weights, dominant_rows)
        };
        let (mut weights, mut weighted_rows) = (vec![0.0; rows.x.nrows()], *rows);
        for batch in rows.blocks(0..rows.n_rows(), 128 * BLOCK_ROWS) {
            let blocks: Vec<Range<usize>> = rows.blocks(batch.clone(), BLOCK_ROWS).collect();
            let (parts, dominant_rows): (Vec<Vec<f64>>, Vec<Vec<Vec<Dd>>>) =
                blocks.par_iter().map(compute_weights).unzip();
            self.dominant_rows.extend(dominant_rows.into_iter().flatten());
            batch.zip(parts.into_iter().flatten()).for_each(|(i, weight)| weights[rows.index(i)] = weight);
        }
        weighted_rows.weights = Some(ColRef::from_slice(&weights));
        self.meat.add(&extended_gram(&weighted_rows, whitener.get_frame()));
    }

    fn add_dependent_rows(&mut self, rows: &Rows<'_>, groups: &[u64]) {
        let score_len = self.window_sum.len();
        let batch_rows = (BATCH_ELEMENTS / score_len).next_multiple_of(2 * BLOCK_ROWS).min(32 * BLOCK_ROWS);
        for batch in rows.blocks(0..rows.n_rows(), batch_rows) {
            let mut scores = vec![Dd::ZERO; batch.len() * score_len];
            let blocks = scores.par_chunks_mut(BLOCK_ROWS * score_len).enumerate();
            blocks.for_each(|(index, scores)| self.compute_scores(rows, batch.start + index * BLOCK_ROWS, scores));
            for (i, score) in batch.zip(scores.chunks_mut(score_len)) {
                if self.kind == Robust::Cluster {
                    let cluster_count = self.clusters.len();
                    let index = *self.clusters.entry(groups[rows.index(i)]).or_insert(cluster_count);
                    self.scores.resize(self.clusters.len() * score_len, Dd::ZERO);
                    self.scores[index * score_len..].iter_mut().zip(score).for_each(|(sum, term)| *sum += *term);
                } else {
                    self.slide_window(score);
                }
            }
            if self.kind != Robust::Cluster {
                self.add_outer_products(&scores);
            }
        }
    }

    /// Fills `scores` with those of the rows from `first` on, one after another.
    fn compute_scores(&self, rows: &Rows<'_>, first: usize, scores: &mut [Dd]) {
        let (whitener, score_len) = (&self.inference.whitener, self.window_sum.len());
        let (residuals, frame) =
            (whitener.compute_residuals(rows, first..first + scores.len() / score_len), whitener.get_frame());
        vectorized(
            #[inline(always)]
            || {
                for ((i, score), &residual) in (first..).zip(scores.chunks_mut(score_len)).zip(&residuals) {
                    let multiple = residual * rows.weight(i);
                    for &j in &whitener.kept {
                        score[j] = rows.get_framed_value(i, j, frame) * multiple;
                    }
                }
            },
        );
    }

    /// Puts a score into the window, and replaces it with the window's sum.
    ///
    /// Bartlett's weights are the overlaps of windows of `lags + 1` rows, so the cost does not grow with the lags.
    fn slide_window(&mut self, score: &mut [Dd]) {
        let start = self.window_row_count * score.len() % self.scores.len();
        for ((sum, oldest), entry) in self.window_sum.iter_mut().zip(&mut self.scores[start..]).zip(score) {
            *sum += *entry - std::mem::replace(oldest, *entry);
            *entry = *sum;
        }
        self.window_row_count += 1;
    }

    fn add_outer_products(&mut self, scores: &[Dd]) {
        let score_len = self.window_sum.len();
        let count = scores.len() / score_len;
        let copy_words =
            |get_word: fn(&Dd) -> f64| Mat::from_fn(count, score_len, |i, j| get_word(&scores[i * score_len + j]));
        let (high, low) = (copy_words(|entry| entry.hi), copy_words(|entry| entry.lo));
        let mut rows = Rows::new(high.as_ref(), ColRef::from_repeated_ref(&0.0, count));
        rows.low = Some(low.as_ref());
        let gram = extended_gram(&rows, &Frame { shift: vec![0.0; score_len + 2], scale: vec![1.0; score_len + 2] });
        // The kernel puts a constant column before the scores.
        self.meat.add(&Triangle::from_fn(score_len + 1, |i, j| gram.get(i + 1, j + 1)));
    }

    /// The inference with robust errors, which its intervals and F tests then use.
    pub fn finish(mut self) -> Inference {
        if self.inference.no_variance_reason.is_some() {
            return self.inference;
        }
        let (observations, df, cluster_count) = (self.inference.observations, self.inference.df, self.clusters.len());
        let scale = match self.kind {
            Robust::Hc1 => observations / df,
            Robust::Cluster => {
                let sums = std::mem::take(&mut self.scores);
                self.add_outer_products(&sums);
                self.inference.df = cluster_count as f64 - 1.0;
                cluster_count as f64 / self.inference.df * (observations - 1.0) / df
            }
            Robust::Hac(lags) => {
                let mut sums = vec![Dd::ZERO; lags * self.window_sum.len()];
                sums.chunks_mut(self.window_sum.len()).for_each(|score| self.slide_window(score));
                self.add_outer_products(&sums);
                1.0 / (lags + 1) as f64
            }
            _ => 1.0,
        };
        let mut inference = self.inference;
        inference.spread = if self.kind == Robust::Cluster && cluster_count < 2 {
            Spread::Undefined("there is only one cluster".to_owned())
        } else if self.meat.get(0, 0).hi.is_nan() {
            Spread::Undefined("a row has leverage 1, where hc2 and hc3 divide by zero; use --robust hc1".to_owned())
        } else {
            Spread::Robust(
                RobustCovariance::new(&inference.whitener, &self.meat, self.dominant_rows, scale, observations).into(),
            )
        };
        inference.robust = Some(self.kind);
        inference.retest_slopes();
        inference
    }
}
