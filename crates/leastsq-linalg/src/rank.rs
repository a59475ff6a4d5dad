//! The rank rule: a column is aliased when earlier ones explain it to within the rounding of the inputs.

use faer::Mat;
use leastsq_kernels::{Rounding, Storage};

use crate::Moments;
use crate::cholesky::backward;

/// Column `j` is aliased when the kept columns before it leave a norm of at most this times
/// `|x_j| + sum of |c_k| |x_k|`, where `c` is its regression on them and the norms are of the raw columns.
///
/// That is the rounding of numbers saved with 15 digits. Units cancel.
pub const RANK_TOLERANCE: f64 = 1e-14;
/// Rounding to single precision never explains a residual above this fraction of a column's centred norm.
pub(crate) const MAX_ROUNDED_FRACTION: f64 = 1e-4;
/// A ridge term separates dependent columns while the residual is above this fraction of the centred terms.
/// Below it, double-double leaves their coefficients under six digits.
pub const MIN_RIDGE_FRACTION: f64 = 1e-12;

/// One term `c_k x_k` of a near dependence among the features.
#[derive(Clone, Copy, Debug)]
pub struct DependenceTerm {
    /// Of `x_k`.
    pub rounding: Rounding,
    /// `|c_k|` times the norm of `x_k` about its mean, if there is an intercept.
    pub centred_norm: f64,
    /// `|c_k|` times its norm about zero.
    pub raw_norm: f64,
    /// What `raw_norm` would be if every value of `x_k` were 1 in the data's units.
    pub unit_norm: f64,
}

/// The largest residual norm that single-precision storage explains in a dependence. The column's own term is last.
pub fn bound_single_precision_residual(terms: &[DependenceTerm], residual_norm: f64) -> f64 {
    // Smaller terms only fit the residual's noise.
    let significant = terms.iter().filter(|term| term.centred_norm > 100.0 * residual_norm);
    // The rounding of x cancels between x and a power or product made from it.
    let degrees = significant.clone().map(|term| term.rounding.degree).filter(|&degree| degree > 0);
    if degrees.clone().min() != degrees.max() {
        return 0.0;
    }
    // Beside a full double, such as a power computed by the caller, short decimals are exact inputs.
    let has_double = significant.clone().any(|term| term.rounding.get_storage() == Storage::Double);
    let rounded = significant.filter(|term| !has_double || term.rounding.get_storage() == Storage::Single);
    let get_error = |term: &DependenceTerm| {
        term.rounding.get_relative_error() * term.raw_norm.min(term.rounding.get_max_magnitude() * term.unit_norm)
    };
    let bound: f64 = rounded.map(get_error).sum();
    bound.min(terms.last().map_or(0.0, |own| MAX_ROUNDED_FRACTION * own.centred_norm))
}

/// A column that only the rounding of single-precision inputs keeps from an exact dependence.
#[derive(Clone, Copy, Debug)]
pub struct RoundedDependence {
    /// The aliased column of the frame.
    pub column: usize,
    /// The norm of its residual on the kept columns before it.
    pub residual_norm: f64,
    /// The largest such norm that the rounding explains.
    pub residual_bound: f64,
}

/// Applies the rule column by column while a factorisation proceeds.
pub(crate) struct RankRule<'a> {
    moments: &'a Moments,
    /// For each feature.
    rounding: &'a [Rounding],
    /// For each column, or empty.
    ridge: &'a [f64],
    /// For each column so far, a bound on its magnitude over what is left of it; zero if it was left out.
    amplification: Vec<f64>,
    pub rounded_dependences: Vec<RoundedDependence>,
}

impl<'a> RankRule<'a> {
    pub fn new(moments: &'a Moments, rounding: &'a [Rounding], ridge: &'a [f64]) -> Self {
        Self { moments, rounding, ridge, amplification: Vec::new(), rounded_dependences: Vec::new() }
    }

    /// Whether to keep the next column, whose residual has the squared norm `pivot`.
    pub fn keeps(&mut self, lower: &Mat<f64>, pivot: f64) -> bool {
        let (j, residual_norm) = (self.amplification.len(), pivot.max(0.0).sqrt());
        // The regression costs as much as the factorisation, so try a bound that needs none first.
        let through_others: f64 =
            self.amplification.iter().enumerate().map(|(k, size)| lower[(j, k)].abs() * size).sum();
        let mut magnitude = 2.0 * self.moments.raw_norm(j) + through_others;
        let mut keeps = residual_norm > 0.0 && (j > 0 || self.moments.intercept()) && !self.moments.is_constant(j);
        if keeps && residual_norm <= (RANK_TOLERANCE * magnitude).max(MAX_ROUNDED_FRACTION * self.moments.norm(j)) {
            let mut relation: Vec<f64> = (0..j).map(|k| lower[(j, k)]).collect();
            backward(lower, &mut relation);
            relation.push(-1.0);
            magnitude = self.moments.magnitude(relation.iter().copied().enumerate());
            keeps = self.is_independent(&relation, magnitude, residual_norm);
        }
        self.amplification.push(if keeps { magnitude / residual_norm } else { 0.0 });
        keeps
    }

    /// `relation` holds the column's regression on the earlier ones, and then -1 for itself.
    fn is_independent(&mut self, relation: &[f64], magnitude: f64, residual_norm: f64) -> bool {
        let (moments, column) = (self.moments, relation.len() - 1);
        let get_term = |k: usize| DependenceTerm {
            rounding: self.rounding[k - 1],
            centred_norm: relation[k].abs() * moments.norm(k),
            raw_norm: relation[k].abs() * moments.raw_norm(k),
            unit_norm: relation[k].abs() * moments.root_weight() * moments.frame().scale[k],
        };
        let terms: Vec<DependenceTerm> = (1..=column).map(get_term).collect();
        let double_bound = RANK_TOLERANCE * magnitude;
        let residual_bound = double_bound.max(bound_single_precision_residual(&terms, residual_norm));
        if residual_norm > residual_bound {
            return true;
        }
        // A ridge term on any column of the dependence makes the solution unique.
        let has_ridge = |k: usize| self.ridge.get(k).is_some_and(|&ridge| ridge > 0.0);
        if has_ridge(column) || (1..column).any(|k| has_ridge(k) && terms[k - 1].centred_norm > residual_bound) {
            return residual_norm > MIN_RIDGE_FRACTION * terms.iter().map(|term| term.centred_norm).sum::<f64>();
        }
        if residual_norm > double_bound {
            self.rounded_dependences.push(RoundedDependence { column, residual_norm, residual_bound });
        }
        false
    }
}
