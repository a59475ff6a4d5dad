//! Estimates the error that is left in refined coefficients.
//!
//! Errors are norms over the kept features, each coordinate multiplied by its column's centred norm.

use leastsq_linalg::{Dd, Factor, Precision};

/// A coefficient that contributes less than this share of the largest is measured against that share.
const FLOOR: f64 = 1e-8;

pub(crate) struct Accuracy {
    /// Each kept column with its norm (the ridge term included) and its raw norm.
    columns: Vec<(usize, f64, f64)>,
    offsets: Vec<f64>,
    response_offset: f64,
    response_norm: f64,
    contraction: f64,
    inverse_norm: f64,
    condition: f64,
}

impl Accuracy {
    pub fn new(factor: &Factor, ridge: &[f64]) -> Self {
        let (moments, frame) = (factor.moments(), factor.frame());
        let columns =
            factor.kept().map(|j| (j, (moments.norm(j).powi(2) + ridge[j]).sqrt(), moments.raw_norm(j))).collect();
        Self {
            columns,
            offsets: (0..frame.width()).map(|j| frame.offset(j)).collect(),
            response_offset: frame.offset(frame.response()),
            response_norm: moments.squares(frame.response()).sqrt(),
            contraction: factor.contraction(),
            inverse_norm: factor.inverse_norm(),
            condition: factor.condition(),
        }
    }

    pub fn size(&self, vector: &[Dd]) -> f64 {
        self.columns.iter().map(|&(j, norm, _)| (vector[j].hi * norm).powi(2)).sum::<f64>().sqrt()
    }

    pub fn contraction(&self) -> f64 {
        self.contraction
    }

    /// The error of the solution of the Gram matrix's own equations.
    pub fn unrefined(&self, point: &[Dd]) -> f64 {
        self.contraction * (self.size(point) + self.response_norm)
    }

    /// The error from following a step of this size with a plain pass.
    pub fn plain(&self, step: f64) -> f64 {
        4.0 * f64::EPSILON * self.condition.powi(2) * step
    }

    /// The error that the rounding in a double-double pass leaves, however often it is repeated.
    pub fn limit(&self, point: &[Dd], residual_norm: f64) -> f64 {
        let spread = (self.columns.len() as f64).sqrt();
        let through_residuals = spread * self.size(point) + self.response_norm;
        Precision::Extended.noise() * self.inverse_norm * (through_residuals + self.inverse_norm * residual_norm)
    }

    /// The worst relative error of a coefficient, the intercept included, when the vector's error is `error`.
    ///
    /// With `strict`, the floor for small coefficients is not raised by the offsets of other columns.
    pub fn relative(&self, point: &[Dd], error: f64, strict: bool) -> f64 {
        if error == 0.0 {
            return 0.0;
        }
        let features = self.columns.iter().filter(|column| column.0 > 0);
        let level = features
            .clone()
            .fold(point[0] + self.response_offset.into(), |sum, c| sum - point[c.0] * self.offsets[c.0]);
        let value = |j: usize| if j == 0 { level.hi.abs() } else { point[j].hi.abs() };
        let largest = self.columns.iter().map(|&(j, _, raw)| value(j) * raw).fold(0.0, f64::max);
        let largest = if strict { largest.min(self.size(point).max(self.response_norm)) } else { largest };
        let to_intercept = features.map(|&(_, norm, raw)| (raw / norm).powi(2)).sum::<f64>().sqrt() + 1.0;
        let relative = |&(j, norm, raw): &(usize, f64, f64)| {
            error * if j == 0 { to_intercept } else { raw / norm } / (value(j) * raw).max(FLOOR * largest)
        };
        self.columns.iter().map(relative).fold(0.0, f64::max)
    }
}
