//! `scale` and orthogonal `poly`, which learn from the rows.
//!
//! Both come from sums of powers in double-double, which merge across chunks. A first round finds a rough centre and
//! spread, and a second takes the powers about those.

use leastsq_kernels::Dd;
use serde::{Deserialize, Serialize};

/// With `z = (x - centre) / unit`, the polynomials are `P[k + 1] = (z - alpha[k]) P[k] - (norms[k] / norms[k - 1])^2 P[k - 1]`,
/// each divided by its norm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Transform {
    pub centre: f64,
    pub unit: f64,
    pub alpha: Vec<f64>,
    pub norms: Vec<f64>,
}

impl Transform {
    pub const IDENTITY: Self = Self { centre: 0.0, unit: 1.0, alpha: Vec::new(), norms: Vec::new() };

    /// The sums of `z^0` up to `z^highest`.
    pub fn power_sums(&self, values: &[f64], highest: usize) -> Vec<Dd> {
        leastsq_kernels::vectorized(
            #[inline(always)]
            || {
                let mut sums = vec![Dd::ZERO; highest + 1];
                for &value in values {
                    let (z, mut power) = (Dd::exact_sum(value, -self.centre) / self.unit.into(), Dd::ONE);
                    for sum in &mut sums {
                        *sum += power;
                        power = power * z;
                    }
                }
                sums
            },
        )
    }

    /// The transform to mean 0 and sample standard deviation 1, which is 0 for a constant.
    pub fn standardized(&self, sums: &[Dd]) -> Self {
        let mean = sums[1] / sums[0];
        let variance = (sums[2] - mean * sums[1]).hi / (sums[0].hi - 1.0).max(1.0);
        let unit = if variance > 1e-30 * mean.hi * mean.hi { self.unit * variance.sqrt() } else { 0.0 };
        Self { centre: (mean * self.unit + self.centre.into()).hi, unit, ..Self::IDENTITY }
    }

    /// Adds the recurrence by Chebyshev's algorithm, unless there are too few distinct values for the degree.
    pub fn orthogonalized(&self, sums: &[Dd]) -> Option<Self> {
        let (mut alpha, mut norms) = (Vec::new(), vec![sums[0].sqrt().hi]);
        // Entry `l` is the inner product of the current or the last polynomial with `z^l`.
        let (mut current, mut last) = (sums.to_vec(), vec![Dd::ZERO; sums.len()]);
        for k in 0..sums.len() / 2 {
            let (shift, weight) = match k {
                0 => (current[1] / current[0], Dd::ZERO),
                _ => (current[k + 1] / current[k] - last[k] / last[k - 1], current[k] / last[k - 1]),
            };
            let next = (0..current.len() - 1).map(|l| current[l + 1] - shift * current[l] - weight * last[l]).collect();
            last = std::mem::replace(&mut current, next);
            alpha.push(shift.hi);
            norms.push(Some(current[k + 1].hi).filter(|&square| square > 1e-22 * sums[2 * k + 2].hi)?.sqrt());
        }
        Some(Self { alpha, norms, ..*self })
    }

    /// The columns for some values: one for `scale`, or one for each degree.
    pub fn apply(&self, values: &[f64]) -> Vec<Vec<f64>> {
        let z: Vec<f64> = values.iter().map(|value| (value - self.centre) / self.unit).collect();
        if self.alpha.is_empty() {
            return vec![z];
        }
        let (mut current, mut last, mut columns) = (vec![1.0; z.len()], vec![0.0; z.len()], Vec::new());
        for (k, alpha) in self.alpha.iter().enumerate() {
            let weight = (self.norms[k] / self.norms[k.saturating_sub(1)]).powi(2);
            let next = z
                .iter()
                .zip(current.iter().zip(&last))
                .map(|(z, (current, last))| (z - alpha) * current - weight * last)
                .collect();
            last = std::mem::replace(&mut current, next);
            columns.push(current.iter().map(|value| value / self.norms[k + 1]).collect());
        }
        columns
    }
}
