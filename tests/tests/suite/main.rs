//! Tests that cross crates. Random ones are seeded.

mod accuracy;
mod architecture;
mod assumptions;
mod descent;
mod differential;
mod distributions;
mod errors;
mod fuzz;
mod lab;
mod least_norm;
mod penalties;
mod summaries;

use leastsq::lab::{Case, Entrant, Layout, Outcome, Recipe, Spectrum, conform};
use leastsq::{Fit, Options, Problem, Solver, SolverSpec};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// More seeds for a longer search: `LEASTSQ_SEEDS=20 cargo test` runs twenty times as many.
fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("LEASTSQ_SEEDS").map_or(1, |times| times.parse().unwrap())
}

/// A small problem with a random mix of awkward properties, and no ill conditioning beyond theirs.
fn awkward(seed: u64) -> Recipe {
    let mut rng = rng(seed);
    let columns = rng.random_range(1..9);
    Recipe {
        spectrum: *[Spectrum::Geometric, Spectrum::Linear, Spectrum::OneSmall, Spectrum::OneLarge]
            .choose(&mut rng)
            .unwrap(),
        noise: *[1e-9, 1e-3, 1.0, 1e4].choose(&mut rng).unwrap(),
        tails: *[0.0, 0.0, 2.0].choose(&mut rng).unwrap(),
        offset: *[0.0, 0.0, 3.0, 50.0, 1.7e9].choose(&mut rng).unwrap(),
        units: *[0.0, 3.0, 150.0].choose(&mut rng).unwrap(),
        weighted: rng.random_bool(0.3),
        rare: rng.random_bool(0.15),
        sorted: rng.random_bool(0.3),
        layout: *[Layout::RowMajor, Layout::ColumnMajor, Layout::Strided].choose(&mut rng).unwrap(),
        seed,
        ..Recipe::new(columns + 3 + rng.random_range(0..18_usize).pow(2), columns)
    }
}

fn entrants(names: &[&str]) -> Vec<Entrant> {
    names.iter().map(|name| name.parse::<SolverSpec>().unwrap().entrant()).collect()
}

/// Fails on any false claim, and if a solver reaches its accuracy on too few of its cases.
///
/// A solver that `min_success_rates` does not list must reach it on all.
#[track_caller]
fn assert_conforms(entrants: &[Entrant], cases: impl Iterator<Item = Case>, min_success_rates: &[(&str, f64)]) {
    let checks = conform(entrants, &cases.collect::<Vec<_>>()).unwrap();
    let failed: Vec<String> =
        checks.iter().filter(|check| check.outcome == Outcome::Failed).map(|check| format!("{check:?}")).collect();
    assert!(failed.is_empty(), "{} failed:\n{}", failed.len(), failed[..failed.len().min(40)].join("\n"));
    for Entrant { label, .. } in entrants {
        let count =
            |outcome| checks.iter().filter(|check| check.solver == *label && check.outcome == outcome).count() as f64;
        let success_rate = count(Outcome::Passed) / (count(Outcome::Passed) + count(Outcome::Declined));
        let min_success_rate = min_success_rates.iter().find(|entry| entry.0 == label).map_or(1.0, |entry| entry.1);
        assert!(success_rate >= min_success_rate, "{label} succeeds at a rate of {success_rate}");
    }
}

/// Each value must be within `tolerance` of its own expected value. Only an expected zero is measured against the largest.
#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let largest = expected.iter().fold(0.0, |max: f64, value| max.max(value.abs()));
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, &expected)) in actual.iter().zip(expected).enumerate() {
        let size = if expected == 0.0 { largest } else { expected.abs() };
        assert!((actual - expected).abs() <= tolerance * size, "value {index} is {actual:e}; expected {expected:e}");
    }
}

/// For results that are only promised relative to their largest entry: each error must be within `tolerance` of that.
#[track_caller]
fn assert_close_in_norm(actual: &[f64], expected: &[f64], tolerance: f64) {
    let errors: Vec<f64> = actual.iter().zip(expected).map(|(actual, expected)| actual - expected).collect();
    let limit = tolerance * expected.iter().fold(0.0, |max: f64, value| max.max(value.abs()));
    assert!(actual.len() == expected.len() && errors.iter().all(|error| error.abs() <= limit), "errors {errors:?}");
}

fn all_coefficients(fit: &Fit) -> Vec<f64> {
    [&[fit.intercept], &fit.coefficients[..]].concat()
}

#[track_caller]
fn assert_same_bits_on_any_threads(problem: &Problem<'_>, solver: &dyn Solver) {
    let on = |threads| {
        all_coefficients(&problem.fit_with(solver, &Options { threads: Some(threads), ..Options::default() }).unwrap())
    };
    let alone = on(1);
    assert!(alone == on(2) && alone == on(5), "{}", solver.name());
}
