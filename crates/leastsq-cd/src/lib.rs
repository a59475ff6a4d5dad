//! Coordinate descent for the lasso, the elastic net and ridge, at one strength or along a path.
//!
//! Sweeps find which coefficients are not zero and their signs. A linear solve on those then gives the exact
//! answer, so zeros are exact and the rest have full accuracy.

mod active_factor;
mod active_set;
mod extended;
mod minimize;
mod quadratic;
mod refine;
mod screening;
mod solver;

pub use screening::PathSolver;
pub use solver::CoordinateDescent;
