//! `leastsq._native`: conversions between Python and the Rust crates, and nothing else.

mod arrays;
mod convert;
mod formulas;
mod table;
mod worker;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::arrays::{compare, cross_validate, fit_arrays, fit_summary, lambdas, merge_summaries, path, summarize};
    #[pymodule_export]
    use super::convert::{ConvergenceError, Error};
    #[pymodule_export]
    use super::formulas::{Fitted, Model, learn, merge_observations, observe, start_learning};
    #[pymodule_export]
    use super::table::{Table, list_columns};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
