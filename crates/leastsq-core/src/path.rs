//! Fits along a sequence of penalty strengths.

use serde::{Deserialize, Serialize};

use crate::{Coefficients, Error, Result, Standardized};

/// The strengths to fit at.
#[derive(Clone, Debug, PartialEq)]
pub enum Grid {
    /// Evenly spaced in the logarithm, down from the least strength that keeps every penalised feature out.
    Automatic {
        /// How many.
        count: usize,
        /// The last over the first. By default 1e-4, or 1e-2 with more features than rows, as in glmnet,
        /// and lower where a ridge part would still be strong there.
        ratio: Option<f64>,
    },
    /// These, in any order.
    Given(Vec<f64>),
}

impl Default for Grid {
    fn default() -> Self {
        Self::Automatic { count: 100, ratio: None }
    }
}

impl Grid {
    /// The strengths in falling order. An automatic grid calls `ends` for its first, and by default its last.
    pub fn lambdas(&self, ends: impl FnOnce() -> [f64; 2]) -> Result<Vec<f64>> {
        let count = match self {
            Self::Automatic { count, .. } => *count,
            Self::Given(lambdas) => lambdas.len(),
        };
        Error::check_setting((1..=10_000).contains(&count), "number of lambdas", count, "from 1 to 10000")?;
        match self {
            Self::Given(lambdas) => {
                for &lambda in lambdas {
                    Error::check_setting(
                        lambda.is_finite() && lambda >= 0.0,
                        "lambda",
                        lambda,
                        "finite and not negative",
                    )?;
                }
                let mut lambdas = lambdas.clone();
                lambdas.sort_by(|a, b| b.total_cmp(a));
                Ok(lambdas)
            }
            Self::Automatic { ratio, .. } => {
                let [largest, least] = ends();
                let ratio = ratio.unwrap_or(least / largest);
                Error::check_setting(ratio > 0.0 && ratio < 1.0, "ratio of the grid's ends", ratio, "between 0 and 1")?;
                Ok((0..count).map(|k| largest * ratio.powf(k as f64 / (count - 1).max(1) as f64)).collect())
            }
        }
    }
}

/// The fits along a grid, from the strongest penalty down.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Path {
    /// One for each strength.
    pub points: Vec<PathPoint>,
}

/// The fit at one strength.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PathPoint {
    /// The strength.
    pub lambda: f64,
    /// Zero when the problem has none.
    pub intercept: f64,
    /// The features whose coefficients are not zero, in rising order, with those coefficients.
    pub nonzero: Vec<(usize, f64)>,
}

impl PathPoint {
    /// The fit with these non-zero entries of `theta`.
    pub fn new(lambda: f64, coordinates: &Standardized, theta: &[(usize, f64)]) -> Self {
        let (moments, frame) = (coordinates.moments(), coordinates.moments().frame());
        let last = frame.response();
        let slopes: Vec<(usize, f64)> =
            theta.iter().map(|&(j, theta)| (j, theta * coordinates.inverse_norms()[j])).collect();
        let level = slopes.iter().fold(moments.mean(last), |level, &(j, slope)| level - slope * moments.mean(j + 1));
        let point: Vec<_> =
            [level].into_iter().chain(slopes.iter().map(|slope| slope.1)).chain([0.0]).map(Into::into).collect();
        let columns = [0].into_iter().chain(slopes.iter().map(|slope| slope.0 + 1)).chain([last]);
        let Coefficients { intercept, slopes } = Coefficients::from_frame(&frame.select(columns), &point);
        let mut nonzero: Vec<(usize, f64)> =
            theta.iter().map(|entry| entry.0).zip(slopes).filter(|entry| entry.1 != 0.0).collect();
        nonzero.sort_by_key(|entry| entry.0);
        Self { lambda, intercept, nonzero }
    }

    /// The fit with these coefficients.
    pub fn from_coefficients(lambda: f64, coefficients: &Coefficients) -> Self {
        let nonzero = coefficients.slopes.iter().copied().enumerate().filter(|entry| entry.1 != 0.0).collect();
        Self { lambda, intercept: coefficients.intercept, nonzero }
    }

    /// The intercept and all `n_features` coefficients.
    pub fn coefficients(&self, n_features: usize) -> Coefficients {
        let mut slopes = vec![0.0; n_features];
        self.nonzero.iter().for_each(|&(j, slope)| slopes[j] = slope);
        Coefficients { intercept: self.intercept, slopes }
    }
}
