//! Regression on tables, by formula.
//!
//! ```
//! use leastsq::tables::{Model, Regression, Request};
//!
//! # let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/engel.csv");
//! let request = Request::new("foodexp ~ income".parse()?);
//! let table = request.open(&[file], Default::default())?;
//! let regression = Regression::new(&table, &request)?;
//! let slope = regression.summary(0.95, None)?.coefficients[1].values;
//! assert!((slope.estimate.unwrap() - 0.4852).abs() < 1e-4 && slope.p < Some(1e-90));
//!
//! let model = Model::from_json(regression.model().to_json().as_bytes())?;
//! assert_eq!(model.predictor().score(&table)?.n_rows, 235);
//! # Ok::<(), leastsq::tables::Error>(())
//! ```

mod anova;
mod files;
mod model;
mod predict;
mod regression;
mod score;
mod summary;

use std::path::Path;
use std::sync::Arc;

pub use anova::{anova, anova_nested};
pub use files::{OutputKind, check_replaceable, resolve, write_whole};
use leastsq_core::{Collinear, Options, Penalty, Solver, WeightKind};
#[cfg(feature = "arrow")]
pub use leastsq_data::UNREADABLE_KEY;
pub use leastsq_data::{
    Block, Dataset, Encoder, Error as DataError, Formula, Hold, Learner, LevelCase, Observation, Place, Progress,
    ReadOptions, Roles, RowCounts, ScanReport, Table,
};
use leastsq_stats::Robust;
pub use model::Model;
pub use predict::{Interval, Prediction, Predictor};
pub use regression::{Analysis, Regression};
pub use score::Scores;
pub use summary::{Coefficient, FitSummary};

/// A result with this module's error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a table gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The fit failed.
    #[error(transparent)]
    Fit(#[from] leastsq_core::Error),
    /// The file or the formula is at fault.
    #[error(transparent)]
    Data(DataError),
    /// The analysis is not possible.
    #[error(transparent)]
    Analysis(leastsq_stats::Error),
    /// A saved model, a spec or a file of results cannot be used.
    #[error("cannot use the {what}: {reason}")]
    Document {
        /// Which of those.
        what: &'static str,
        /// Why not.
        reason: String,
    },
}

impl From<DataError> for Error {
    fn from(error: DataError) -> Self {
        if let DataError::Problem(error) = error { Self::Fit(error) } else { Self::Data(error) }
    }
}

impl From<leastsq_stats::Error> for Error {
    fn from(error: leastsq_stats::Error) -> Self {
        if let leastsq_stats::Error::Problem(error) = error { Self::Fit(error) } else { Self::Analysis(error) }
    }
}

fn unavailable(what: &'static str, reason: impl ToString) -> Error {
    leastsq_stats::Error::unavailable(what, reason).into()
}

/// Runs a scan whose consumer has errors of its own, which the data crate's cannot carry.
fn relay<T, R, E: From<Error> + Send>(
    mut consume: impl FnMut(T) -> Result<(), E> + Send,
    scan: impl FnOnce(&mut (dyn FnMut(T) -> leastsq_data::Result<()> + Send)) -> leastsq_data::Result<R>,
) -> Result<R, E> {
    let mut failure = None;
    let result = scan(&mut |item| {
        consume(item).map_err(|error| {
            failure = Some(error);
            leastsq_core::Error::Cancelled.into()
        })
    });
    result.map_err(|error| failure.unwrap_or_else(|| Error::from(error).into()))
}

/// What to fit to a table, and how.
#[derive(Clone)]
pub struct Request {
    /// The model.
    pub formula: Formula,
    /// The columns of weights and clusters.
    pub roles: Roles,
    /// None by default.
    pub penalty: Penalty,
    /// What to do about dependent columns.
    pub collinear: Collinear,
    /// Robust standard errors. For clusters, name their column in `roles`.
    pub robust: Option<Robust>,
    /// [`crate::Auto`] by default.
    pub solver: Arc<dyn Solver>,
    /// How to run it.
    pub options: Options,
}

impl Request {
    /// Least squares with the default solver.
    pub fn new(formula: Formula) -> Self {
        let (roles, penalty, collinear, options) = Default::default();
        Self { formula, roles, penalty, collinear, robust: None, solver: Arc::new(crate::Auto::default()), options }
    }

    /// Opens files as one table, finding each header by the formula's columns.
    pub fn open(&self, paths: &[impl AsRef<Path>], options: ReadOptions) -> Result<Arc<Table>> {
        Ok(Table::open(paths, options, &self.formula.columns())?.into())
    }

    /// Reads the rows that it uses.
    pub fn load(&self, table: &Arc<Table>, hold: Hold) -> Result<Dataset> {
        Ok(Dataset::load(table, &self.formula, &self.roles, hold)?)
    }

    /// The problem of some rows, with the penalty and the policy for dependent columns.
    pub fn problem<'a>(&self, rows: &'a Block) -> Result<leastsq_core::Problem<'a>> {
        Ok(rows.problem()?.penalty(self.penalty.clone())?.collinear(self.collinear))
    }

    fn weighting(&self) -> Option<WeightKind> {
        self.roles
            .weights
            .as_ref()
            .map(|_| if self.roles.frequencies { WeightKind::Frequency } else { WeightKind::Precision })
    }
}

fn terms(encoder: &Encoder) -> Vec<leastsq_stats::Term> {
    let terms = encoder.terms().into_iter();
    terms
        .map(|term| leastsq_stats::Term { label: term.label, columns: term.columns, variables: term.variables })
        .collect()
}
