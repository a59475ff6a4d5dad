//! Runs the README's Rust example. The other tests that cross crates are in `tests/`.
#![doc = include_str!("../../README.md")]
