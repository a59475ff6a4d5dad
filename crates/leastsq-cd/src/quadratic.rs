//! The squared error on a working set of columns, kept up to date as coordinates move.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use leastsq_kernels::{add_multiple, dot};
use leastsq_linalg::Cholesky;
use rayon::prelude::*;

/// `|t - U theta|^2` for unit columns `U`.
pub(crate) enum Quadratic {
    /// Through `U'U`: a look at a coordinate is free, and a move costs the size of the set.
    Gram { gram: Mat<f64>, targets: Vec<f64>, correlations: Vec<f64> },
    /// Through the residual, for a set so much larger than the rows that `U'U` would be a waste.
    Residual { residual: Vec<f64> },
}

/// The columns of the working set and the target, where they are known.
pub(crate) struct Copied {
    pub columns: Mat<f64>,
    pub target: Vec<f64>,
}

impl Copied {
    pub fn residual(&self, theta: &[f64]) -> Vec<f64> {
        let mut residual = self.target.clone();
        subtract_product(&mut residual, &self.columns, theta);
        residual
    }

    /// Solves `(U'U + diag(ridge)) x = vector` on some columns through a matrix of the rows' square.
    pub fn solve(&self, members: &[usize], ridge: &[f64], vector: &mut [f64]) -> Option<()> {
        // An unpenalised column gets a slight ridge, which only slows the outer iteration a little.
        let slight = 1e-6 * ridge.iter().copied().filter(|&term| term > 0.0).fold(1.0, f64::min);
        let (n_rows, root) = (self.target.len(), |k: usize| ridge[members[k]].max(slight).sqrt());
        let mut scaled = Mat::zeros(n_rows, members.len());
        for (k, &member) in members.iter().enumerate() {
            add_multiple(scaled.col_as_slice_mut(k), 1.0 / root(k), self.columns.col_as_slice(member));
            vector[k] /= root(k);
        }
        let mut system = Mat::identity(n_rows, n_rows);
        add_product(system.as_mut(), scaled.as_ref(), scaled.transpose());
        let mut dual = vec![0.0; n_rows];
        subtract_product(&mut dual, &scaled, vector);
        Cholesky::new(system)?.solve(&mut dual);
        vector
            .iter_mut()
            .enumerate()
            .for_each(|(k, entry)| *entry = (*entry + dot(scaled.col_as_slice(k), &dual)) / root(k));
        Some(())
    }
}

/// `target += left * right`, split between threads by shape alone.
pub(crate) fn add_product(target: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    if target.nrows() * target.ncols() * left.ncols() < 1 << 21 {
        return matmul(target, Accum::Add, left, right, 1.0, Par::Seq);
    }
    let chunk = (target.nrows() / 4).clamp(48, 192);
    let parts = target.par_row_chunks_mut(chunk).zip(left.par_row_chunks(chunk));
    parts.for_each(|(target, left)| matmul(target, Accum::Add, left, right, 1.0, Par::Seq));
}

/// `target -= matrix * vector`, skipping the zeros of `vector`.
fn subtract_product(target: &mut [f64], matrix: &Mat<f64>, vector: &[f64]) {
    for (k, &entry) in vector.iter().enumerate().filter(|entry| *entry.1 != 0.0) {
        add_multiple(target, -entry, matrix.col_as_slice(k));
    }
}

impl Quadratic {
    #[inline]
    pub fn correlation(&self, copied: &Copied, k: usize) -> f64 {
        match self {
            Self::Gram { correlations, .. } => correlations[k],
            Self::Residual { residual } => dot(residual, copied.columns.col_as_slice(k)),
        }
    }

    /// Takes note that coordinate `k` grew by `change`.
    #[inline]
    pub fn shift(&mut self, copied: &Copied, k: usize, change: f64) {
        match self {
            Self::Gram { gram, correlations, .. } => add_multiple(correlations, -change, gram.col_as_slice(k)),
            Self::Residual { residual } => add_multiple(residual, -change, copied.columns.col_as_slice(k)),
        }
    }

    /// Computes the state for `theta` afresh, and returns the squared error less `|t|^2`.
    pub fn reset(&mut self, copied: &Copied, theta: &[f64]) -> f64 {
        match self {
            Self::Gram { gram, targets, correlations } => {
                correlations.clone_from(targets);
                subtract_product(correlations, gram, theta);
            }
            Self::Residual { residual } => *residual = copied.residual(theta),
        }
        self.value(copied, theta)
    }

    /// Makes up for the errors of `U'U` at `theta`, where the true correlations are known.
    pub fn correct(&mut self, theta: &[f64], correlations: Vec<f64>) {
        if let Self::Gram { gram, targets, .. } = self {
            *targets = correlations;
            subtract_product(targets, gram, &theta.iter().map(|entry| -entry).collect::<Vec<_>>());
        }
    }

    /// The squared error less `|t|^2`.
    pub fn value(&self, copied: &Copied, theta: &[f64]) -> f64 {
        match self {
            Self::Gram { targets, correlations, .. } => -dot(theta, targets) - dot(theta, correlations),
            Self::Residual { residual } => dot(residual, residual) - dot(&copied.target, &copied.target),
        }
    }
}
