//! Passes over the rows of a regression problem, and the arithmetic under them.
//!
//! Every pass sees the matrix `Z = [1, X, y]` through a [`Frame`], which shifts and scales each column. Sums are
//! split by shape alone, so results have the same bits for any number of threads. The instruction set is chosen at
//! run time. This crate holds all of the workspace's SIMD and `unsafe` code.
#![allow(unsafe_code)]

mod cross;
mod dd;
mod extended;
mod frame;
mod lines;
mod memory;
mod pack;
mod panel;
mod prefetch;
mod reduce;
mod residuals;
mod rounded;
mod rounding;
mod rows;
mod simd;
mod sparse;
mod strips;
mod sweep;
#[cfg(test)]
mod tests;
mod transpose;
mod triangle;
mod vector;

pub use dd::Dd;
pub use extended::{Product, extended_gram, gram_times};
pub use frame::Frame;
pub use memory::{GuardedAllocator, can_allocate};
pub use reduce::reduce;
pub use residuals::compute_residuals;
pub use rounded::{double_gram, single_gram};
pub use rounding::{Rounding, Storage};
pub use rows::{Meter, Rows, column_view, matrix_view};
pub use simd::vectorized;
pub use sweep::{Sweep, Tile};
pub use triangle::Triangle;
pub use vector::{add_multiple, dot};
