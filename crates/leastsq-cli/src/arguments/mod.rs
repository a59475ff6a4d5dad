//! Options that several commands share.

mod penalty;
mod reading;
mod solving;
mod values;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use leastsq::tables::{Request, Table};

pub use self::penalty::{Penalized, Scaling};
pub use self::reading::Reading;
pub use self::solving::Solving;
pub use self::values::{count, lambda, level, not_negative, positive, ratio};

/// A mistake in the arguments that clap cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

#[derive(Args)]
#[command(next_help_heading = "Rows")]
pub struct Rows {
    /// A column of precision weights, as in R
    #[arg(long, value_name = "COLUMN", conflicts_with = "frequency")]
    weights: Option<String>,
    /// A column of row counts
    #[arg(long, value_name = "COLUMN")]
    frequency: Option<String>,
    /// The threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = count(1024))]
    pub threads: Option<usize>,
    #[command(flatten)]
    reading: Reading,
}

pub fn use_threads(threads: Option<usize>) -> Result<()> {
    Ok(threads.map_or(Ok(()), |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build_global())?)
}

impl Rows {
    pub fn open(&self, data: &[PathBuf], formula: &str) -> Result<(Arc<Table>, Request)> {
        use_threads(self.threads)?;
        let mut request = Request::new(formula.parse()?);
        (request.roles.weights, request.roles.frequencies) =
            (self.weights.clone().or(self.frequency.clone()), self.frequency.is_some());
        Ok((request.open(data, self.reading.options()?)?, request))
    }
}

#[derive(Args)]
pub struct Input {
    /// CSV, Parquet, Excel or Stata files, or directories of them, that make one table; - is standard input
    #[arg(required = true)]
    pub data: Vec<PathBuf>,
    /// The model, as in R: 'y ~ a + b'
    pub formula: String,
    #[command(flatten)]
    pub rows: Rows,
}

impl Input {
    pub fn open(&self) -> Result<(Arc<Table>, Request)> {
        self.rows.open(&self.data, &self.formula)
    }
}
