//! Seeded comparisons with rational arithmetic, on data that combine outliers, offsets, units, dependence, zero
//! weights and penalty factors.

mod convergence;
mod cross_validation;
mod generator;
mod rank;
mod rational;
mod statistics;

use std::panic::{RefUnwindSafe, catch_unwind};

use rayon::prelude::*;

use crate::seeds;

/// Runs `check` on every seed, and fails with the list of those on which it panicked.
fn check_seeds(count: u64, check: impl Fn(u64) + RefUnwindSafe + Sync) {
    let failed: Vec<u64> = seeds(count).into_par_iter().filter(|&seed| catch_unwind(|| check(seed)).is_err()).collect();
    assert!(failed.is_empty(), "{} seeds failed: {failed:?}", failed.len());
}

#[track_caller]
fn assert_relative(name: &str, actual: impl Into<Option<f64>>, expected: f64, tolerance: f64) {
    let actual = actual.into();
    let is_close = actual.is_some_and(|actual| (actual - expected).abs() <= tolerance * expected.abs());
    assert!(is_close, "{name} is {actual:?}; expected {expected:e}");
}
