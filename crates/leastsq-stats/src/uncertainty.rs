//! What intervals for new rows need, without the training rows.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, Par};
use leastsq_kernels::matrix_view;
use leastsq_linalg::Householder;
use ndarray::ArrayView2;
use serde::{Deserialize, Serialize};

use crate::distribution::t_critical;
use crate::inference::check_level;
use crate::{Inference, Result};

type RowWeights<'a> = &'a dyn Fn(usize) -> Option<f64>;

/// The variance of a prediction is the squared norm of `root * z`, where `z[k] = (x[columns[k]] - shift[k]) * scale[k]`.
///
/// Its serialised form is part of the saved model's format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uncertainty {
    sigma: f64,
    df: f64,
    /// 0 is the constant 1, and `j` is feature `j - 1`.
    columns: Vec<usize>,
    shift: Vec<f64>,
    scale: Vec<f64>,
    /// By rows, less their trailing zeros.
    root: Vec<Vec<f64>>,
}

impl Inference {
    /// What is needed for intervals, unless the standard errors are undefined.
    pub fn uncertainty(&self) -> Option<Uncertainty> {
        let (columns, mut root) = (self.whitener.kept.clone(), self.get_covariance_root()?);
        // The saved root is square.
        if root.nrows() > root.ncols() {
            root = Householder::lossless(root).1;
        }
        let frame = self.whitener.get_frame().select(columns.iter().copied());
        let trimmed = |row: faer::RowRef<'_, f64>| {
            row.iter().take(row.iter().rposition(|&entry| entry != 0.0).map_or(0, |last| last + 1)).copied().collect()
        };
        let root = root.row_iter().map(trimmed).collect();
        Some(Uncertainty {
            sigma: self.overall.sigma?,
            df: self.df,
            columns,
            shift: frame.shift,
            scale: frame.scale,
            root,
        })
    }
}

impl Uncertainty {
    /// Whether its parts fit together and suit this many features, which those from a damaged file may not.
    pub fn is_sound(&self, n_features: usize) -> bool {
        let rank = self.columns.len();
        [self.shift.len(), self.scale.len(), self.root.len()] == [rank; 3]
            && self.root.iter().all(|row| row.len() <= rank)
            && self.columns.iter().all(|&j| j <= n_features)
            && self.sigma >= 0.0
            && (1.0..=1e18).contains(&self.df)
    }

    /// A function from rows to the half-widths of their intervals at a level.
    ///
    /// Its second argument gives each row's weight for a prediction interval, or `None` for a confidence interval.
    pub fn half_widths(&self, level: f64) -> Result<impl Fn(ArrayView2<'_, f64>, RowWeights<'_>) -> Vec<f64> + Sync> {
        check_level(level)?;
        let (critical, rank) = (t_critical(level, self.df), self.columns.len());
        let root = Mat::from_fn(rank, rank, |i, k| self.root[i].get(k).copied().unwrap_or(0.0));
        let is_triangular = self.root.iter().enumerate().all(|(i, row)| row.len() <= i + 1);
        let structure = if is_triangular { BlockStructure::TriangularLower } else { BlockStructure::Rectangular };
        Ok(move |x: ArrayView2<'_, f64>, weight: &dyn Fn(usize) -> Option<f64>| {
            let x = matrix_view(x);
            let value = |i: usize, k: usize| {
                self.columns[k].checked_sub(1).map_or(1.0, |j| x[(i, j)] - self.shift[k]) * self.scale[k]
            };
            let (rows, full) = (Mat::from_fn(x.nrows(), rank, value), BlockStructure::Rectangular);
            let mut spreads = Mat::zeros(rank, x.nrows());
            matmul(&mut spreads, full, Accum::Replace, &root, structure, rows.transpose(), full, 1.0, Par::Seq);
            let width = |i: usize| {
                critical * spreads.col(i).norm_l2().hypot(weight(i).map_or(0.0, |weight| self.sigma / weight.sqrt()))
            };
            (0..x.nrows()).map(width).collect()
        })
    }
}
