//! Everything that can go wrong in a fit.

use std::borrow::Cow;

use leastsq_linalg::InvalidData;

use crate::{Epoch, Fit, Stop};

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why there is no answer. Rows and columns count from 0.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are no rows, or none with a positive weight.
    #[error("cannot fit: there are no rows with a positive weight; give at least one")]
    NoRows,
    /// Two inputs disagree in size.
    #[error("found {found} {what} where {expected} were expected; make the sizes agree")]
    Length {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        found: usize,
        /// How many there should be.
        expected: usize,
    },
    /// A value that cannot be regressed.
    #[error(transparent)]
    Data(#[from] InvalidData),
    /// A setting outside its range.
    #[error("the {name} is {value}, but must be {expected}")]
    Setting {
        /// The setting.
        name: &'static str,
        /// What it was given as.
        value: String,
        /// What it may be.
        expected: Cow<'static, str>,
    },
    /// The solver does not handle this kind of problem.
    #[error("the solver {solver} cannot fit this problem: {reason}")]
    Unsupported {
        /// The solver's name.
        solver: String,
        /// Why not, and what can.
        reason: String,
    },
    /// The solver's answer would be noise.
    #[error("the columns are too close to dependent for the solver {solver}{}; use the solver direct", about(*.condition))]
    IllConditioned {
        /// The solver's name.
        solver: String,
        /// The estimate after centring and scaling. Infinite if some columns depend on others exactly.
        condition: f64,
    },
    /// The loss grew without bound.
    #[error(
        "the solver {solver} diverged in epoch {epoch}; lower the learning rate, or leave it out to have it chosen"
    )]
    Diverged {
        /// The solver's name.
        solver: String,
        /// When that was seen.
        epoch: usize,
        /// The epochs up to then.
        history: Vec<Epoch>,
    },
    /// The judge could not confirm the tolerance. The fit is the best that the solver reached.
    #[error("{}", not_converged(.0))]
    NotConverged(Box<Fit>),
    /// The cancel flag was set or the deadline passed.
    #[error("the fit was cancelled before it finished")]
    Cancelled,
    /// The system refuses the memory that the job needs.
    #[error("out of memory: cannot allocate {} MB; use fewer rows, columns or factor levels, or free memory", byte_count.div_ceil(1_000_000))]
    OutOfMemory {
        /// The size that was refused.
        byte_count: usize,
    },
    /// The answer does not fit in an `f64`.
    #[error("a coefficient is too large for a 64-bit number; rescale the columns or the response")]
    Overflow,
    /// The solver, or a library under it, gave up.
    #[error("the solver {solver} failed: {reason}")]
    Failed {
        /// The solver's name.
        solver: String,
        /// What it said, and what to do.
        reason: String,
    },
}

impl Error {
    /// `Ok` if `valid`, and otherwise the error for a setting outside its range.
    pub fn check_setting(
        valid: bool,
        name: &'static str,
        value: impl ToString,
        expected: impl Into<Cow<'static, str>>,
    ) -> Result<()> {
        if valid { Ok(()) } else { Err(Self::Setting { name, value: value.to_string(), expected: expected.into() }) }
    }

    /// `Ok` if the counts agree.
    pub fn check_length(what: &'static str, found: usize, expected: usize) -> Result<()> {
        if found == expected { Ok(()) } else { Err(Self::Length { what, found, expected }) }
    }

    /// `Ok` if the system would grant `byte_count` more bytes. Small sizes are not worth a system call.
    pub fn check_memory(byte_count: usize) -> Result<()> {
        (byte_count < 1 << 25 || leastsq_kernels::can_allocate(byte_count)).ok_or(Self::OutOfMemory { byte_count })
    }

    /// Whether the problem was sound, but the solver could not reach its accuracy.
    pub fn is_inaccuracy(&self) -> bool {
        matches!(
            self,
            Self::IllConditioned { .. } | Self::Diverged { .. } | Self::NotConverged(_) | Self::Failed { .. }
        )
    }
}

fn about(condition: f64) -> String {
    if condition.is_finite() { format!(" (condition number about {condition:.0e})") } else { String::new() }
}

fn not_converged(fit: &Fit) -> String {
    let Fit { solver, tolerance, epochs, .. } = fit;
    let found = match fit.excess_loss {
        Some(excess) => format!("its loss may be {excess:.1e} above the optimum, and the tolerance is {tolerance:.0e}"),
        None => "its distance from the optimum could not be bounded".to_owned(),
    };
    let (when, remedy) = match fit.stop {
        Stop::Budget if solver == "auto" => {
            (format!(" in {epochs} epochs"), "allow more epochs or accept a best effort")
        }
        Stop::Budget => {
            (format!(" in {epochs} epochs"), "allow more epochs, accept a best effort or use the solver auto")
        }
        Stop::Cancelled => (" before it was cancelled".to_owned(), "let it run on, or accept a best effort"),
        _ if solver == "auto" || solver == "direct" => (String::new(), "raise the tolerance or accept a best effort"),
        _ => (String::new(), "use the solver auto (direct, without an L1 penalty) or accept a best effort"),
    };
    format!("the solver {solver} did not converge{when}: {found}; {remedy}")
}
