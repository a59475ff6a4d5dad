//! From rows to a triangular factor: column moments, Gram matrices, the mergeable [`Summary`] and the rank rule.
//!
//! Vectors here are in the coordinates of a [`Frame`]: entry 0 belongs to the constant column, entries `1..=p` to
//! the features and the last to the response.

mod cholesky;
mod condition;
mod factor;
mod framing;
mod gram;
mod householder;
mod ladder;
mod leverage;
mod moments;
mod outliers;
mod plain;
mod preview;
mod rank;
mod summary;
mod wide;

pub use cholesky::Cholesky;
pub use factor::Factor;
pub use framing::{Column, InvalidData};
pub use gram::{Gram, Precision};
pub use householder::Householder;
pub use ladder::{Ladder, factor_columns};
pub use leastsq_kernels::{Dd, Frame, Rounding, Rows};
pub use leverage::RowLeverage;
pub use moments::Moments;
pub use plain::{Combination, PlainPass, PlainSums, plain_gram_times};
pub use preview::{Preview, spaced_sample};
pub use rank::{
    DependenceTerm, MIN_RIDGE_FRACTION, RANK_TOLERANCE, RoundedDependence, bound_single_precision_residual,
};
pub use summary::Summary;
