//! A solver as it enters a suite or a race.

use std::sync::Arc;

use leastsq_core::{Options, Solver};

/// A solver with its label and options. The same solver may enter under several.
#[derive(Clone)]
pub struct Entrant {
    /// The name in tables.
    pub label: String,
    /// The method.
    pub solver: Arc<dyn Solver>,
    /// Its budget, seed and threads.
    pub options: Options,
    /// Whether it promises every digit that the data allows, and so may never give up.
    pub promises_digits: bool,
}

impl Entrant {
    /// A solver under its own name, with default options.
    pub fn new(solver: impl Solver + 'static) -> Self {
        Self {
            label: solver.name().to_owned(),
            solver: Arc::new(solver),
            options: Options::default(),
            promises_digits: false,
        }
    }
}
