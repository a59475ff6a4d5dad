//! Requests that have no answer.

/// A result with this crate's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an analysis cannot be given.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A hypothesis does not parse, or cannot be tested.
    #[error("cannot test {text:?}: {reason}")]
    Hypothesis {
        /// As it was written.
        text: String,
        /// Why not.
        reason: String,
    },
    /// The fit or the data does not allow it.
    #[error("cannot give {what}: {reason}")]
    Unavailable {
        /// What was asked for.
        what: &'static str,
        /// Why not.
        reason: String,
    },
    /// A problem under the analysis failed.
    #[error(transparent)]
    Problem(#[from] leastsq_core::Error),
}

impl Error {
    /// The error for something that cannot be given.
    pub fn unavailable(what: &'static str, reason: impl ToString) -> Self {
        Self::Unavailable { what, reason: reason.to_string() }
    }
}
