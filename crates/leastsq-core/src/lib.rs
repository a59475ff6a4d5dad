//! The problem defines the answer, a [`Solver`] proposes one, and the [`Judge`] bounds its distance from the optimum.
//!
//! Most users want the `leastsq` crate, which re-exports this one together with the solvers.

mod coefficients;
mod error;
mod fit;
mod judge;
mod options;
mod path;
mod penalty;
mod problem;
mod root;
mod solver;
mod standardized;

pub use coefficients::Coefficients;
pub use error::{Error, Result};
pub use fit::{Fit, Verdict};
pub use judge::{Evaluation, Judge, duality_gap};
pub use leastsq_kernels::{GuardedAllocator, Product, Rounding};
pub use leastsq_linalg::{Column, Factor, InvalidData, Summary};
pub use options::{Epoch, Observer, Options, Start};
pub use path::{Grid, Path, PathPoint};
pub use penalty::{Penalty, PenaltyTerms};
pub use problem::{Collinear, Problem, Replay, WeightKind};
pub use solver::{Solution, Solver, Stop};
pub use standardized::Standardized;
