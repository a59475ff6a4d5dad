//! The elastic-net penalty.

use leastsq_linalg::Moments;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// `lambda * sum of f_j (l1_ratio |s_j b_j| + (1 - l1_ratio) / 2 (s_j b_j)^2)`, added to half the mean squared error.
///
/// `s_j` is column `j`'s weighted standard deviation (its root mean square without an intercept), or 1 when not
/// standardising. The intercept is never penalised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Penalty {
    /// The strength. Zero is no penalty.
    pub lambda: f64,
    /// From 0 for ridge to 1 for the lasso.
    pub l1_ratio: f64,
    /// Whether the penalty is on standardised coefficients, so that units do not matter.
    pub standardize: bool,
    /// `f_j` for each feature, not rescaled. Zero leaves a feature unpenalised.
    pub factors: Option<Vec<f64>>,
}

impl Default for Penalty {
    fn default() -> Self {
        Self::ridge(0.0)
    }
}

impl Penalty {
    /// A squared penalty.
    pub fn ridge(lambda: f64) -> Self {
        Self::elastic_net(lambda, 0.0)
    }

    /// An absolute penalty, which sets coefficients to zero.
    pub fn lasso(lambda: f64) -> Self {
        Self::elastic_net(lambda, 1.0)
    }

    /// A mix of the two.
    pub fn elastic_net(lambda: f64, l1_ratio: f64) -> Self {
        Self { lambda, l1_ratio, standardize: true, factors: None }
    }

    /// Sets whether to penalise standardised coefficients.
    pub fn standardize(self, standardize: bool) -> Self {
        Self { standardize, ..self }
    }

    /// Sets a factor for each feature.
    pub fn factors(self, factors: Vec<f64>) -> Self {
        Self { factors: Some(factors), ..self }
    }

    /// The same penalty at another strength.
    pub fn with_lambda(&self, lambda: f64) -> Self {
        Self { lambda, ..self.clone() }
    }

    /// Whether it changes the answer at all.
    pub fn is_active(&self) -> bool {
        self.lambda > 0.0 && self.factors.as_ref().is_none_or(|factors| factors.iter().any(|&factor| factor > 0.0))
    }

    /// Whether it has an absolute part, which makes the objective not smooth.
    pub fn has_l1(&self) -> bool {
        self.is_active() && self.l1_ratio > 0.0
    }

    /// `f_j` for a feature.
    pub fn factor(&self, feature: usize) -> f64 {
        self.factors.as_ref().map_or(1.0, |factors| factors[feature])
    }

    pub(crate) fn validate(&self, n_features: usize) -> Result<()> {
        let (lambda, ratio, allowed) = (self.lambda, self.l1_ratio, |value: f64| value.is_finite() && value >= 0.0);
        Error::check_setting(allowed(lambda), "penalty's lambda", lambda, "finite and not negative")?;
        Error::check_setting((0.0..=1.0).contains(&ratio), "L1 ratio", ratio, "from 0 (ridge) to 1 (lasso)")?;
        let Some(factors) = &self.factors else { return Ok(()) };
        Error::check_length("penalty factors", factors.len(), n_features)?;
        factors
            .iter()
            .try_for_each(|&f| Error::check_setting(allowed(f), "penalty factor", f, "finite and not negative"))
    }

    /// The penalty on coefficients in the frame of `moments`.
    pub fn terms(&self, moments: &Moments) -> PenaltyTerms {
        let (frame, root_weight) = (moments.frame(), moments.root_weight());
        let (mut ridge, mut l1) = (vec![0.0; frame.width()], vec![0.0; frame.width()]);
        for j in (1..frame.response()).filter(|&j| self.lambda > 0.0 && !moments.is_constant(j)) {
            // The cap keeps a crushing penalty on a column in tiny units finite.
            let unit = if self.standardize { moments.norm(j) } else { (root_weight * frame.scale[j]).min(1e100) };
            let strength = self.lambda * self.factor(j - 1) * unit;
            ridge[j] = ((1.0 - self.l1_ratio) * strength * unit).min(1e250);
            l1[j] = (self.l1_ratio * strength * (root_weight * frame.scale[frame.response()])).min(1e250);
        }
        PenaltyTerms { ridge, l1 }
    }
}

/// A penalty in a solver's own coordinates, where the loss is `|r|^2 + sum of (ridge v^2 + 2 l1 |v|)`.
#[derive(Clone, Debug)]
pub struct PenaltyTerms {
    /// The squared part for each coordinate.
    pub ridge: Vec<f64>,
    /// The absolute part for each coordinate.
    pub l1: Vec<f64>,
}

impl PenaltyTerms {
    /// Whether a coordinate has either term.
    pub fn is_penalized(&self, index: usize) -> bool {
        self.ridge[index] > 0.0 || self.l1[index] > 0.0
    }

    /// The ridge terms for a [`crate::Factor`], with a trace of one beside each L1 term.
    ///
    /// The rank rule then keeps a penalised column that only rounding separates from others, as the exact optimum does.
    pub fn get_factor_ridge(&self) -> Vec<f64> {
        self.ridge.iter().zip(&self.l1).map(|(&ridge, &l1)| if l1 > 0.0 { ridge.max(1e-300) } else { ridge }).collect()
    }

    /// What the penalty adds to the sum of squares.
    pub fn at(&self, point: impl IntoIterator<Item = f64>) -> f64 {
        point
            .into_iter()
            .zip(self.ridge.iter().zip(&self.l1))
            .map(|(v, (ridge, l1))| (ridge * v.abs() + 2.0 * l1) * v.abs())
            .sum()
    }

    /// `value` moved towards zero by `threshold`, and no further.
    #[inline]
    pub fn shrink(value: f64, threshold: f64) -> f64 {
        (value - threshold).max(0.0) + (value + threshold).min(0.0)
    }
}
