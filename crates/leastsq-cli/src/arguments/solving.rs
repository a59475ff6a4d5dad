//! Options that choose the solver and its settings.

use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use leastsq::tables::Request;
use leastsq::{Collinear, Epoch, Options, SolverSpec};

use super::{Usage, count, not_negative};
use crate::progress;

#[derive(Clone, Copy, ValueEnum)]
enum Policy {
    /// Leave out each column that earlier ones explain
    Alias,
    /// The coefficients of least norm
    MinNorm,
}

#[derive(Args)]
#[command(next_help_heading = "Solver")]
pub struct Solving {
    /// NAME or NAME:key=value,...; see leastsq solvers
    #[arg(long, default_value = "auto")]
    solver: SolverSpec,
    /// What to do when columns depend on each other
    #[arg(long, value_enum, default_value = "alias")]
    collinear: Policy,
    /// The excess loss to reach; 0 spends every epoch
    #[arg(long, value_parser = not_negative, allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// A cap on the epochs
    #[arg(long, value_name = "N", value_parser = count(1 << 40))]
    epochs: Option<usize>,
    /// The rows in a step
    #[arg(long, value_name = "N")]
    batch_size: Option<String>,
    /// Run the textbook loop on raw columns with this rate
    #[arg(long, value_name = "RATE", allow_negative_numbers = true)]
    learning_rate: Option<String>,
    /// How the step changes with the epoch
    #[arg(long, value_parser = ["constant", "inverse-sqrt", "inverse-time", "cosine"])]
    schedule: Option<String>,
    /// The heavy-ball coefficient, from 0 to under 1
    #[arg(long, value_name = "BETA", allow_negative_numbers = true)]
    momentum: Option<String>,
    /// Whether to average the iterates
    #[arg(long, value_parser = ["true", "false"], num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    averaging: Option<String>,
    /// Take the rows in the file's order
    #[arg(long)]
    no_shuffle: bool,
    /// Seeds shuffling and random starts
    #[arg(long)]
    seed: Option<u64>,
    /// Give the fit even if it misses the tolerance
    #[arg(long)]
    best_effort: bool,
}

impl Solving {
    pub fn apply(&self, request: &mut Request) -> Result<()> {
        let (mut spec, shuffle) = (self.solver.clone(), self.no_shuffle.then(|| "false".to_owned()));
        let settings = [
            ("batch_size", &self.batch_size),
            ("learning_rate", &self.learning_rate),
            ("schedule", &self.schedule),
            ("momentum", &self.momentum),
            ("averaging", &self.averaging),
            ("shuffle", &shuffle),
        ];
        for (key, value) in settings.into_iter().filter_map(|(key, value)| Some((key, value.as_ref()?))) {
            spec.set(key, value).map_err(|error| Usage(error.to_string()))?;
        }
        request.solver = spec.solver();
        request.collinear =
            if matches!(self.collinear, Policy::MinNorm) { Collinear::MinNorm } else { Collinear::Alias };
        let (epochs, tolerance) =
            (self.epochs.or(spec.options.epochs), self.tolerance.unwrap_or(request.solver.tolerance()));
        let observer = move |epoch: &Epoch| {
            // The work is done when either the epochs or the digits to gain run out.
            let by_epochs = epochs.map_or(0.0, |epochs| epoch.epoch as f64 / epochs as f64);
            let by_digits = epoch.excess_loss.map_or(0.0, |excess| excess.ln() / tolerance.ln());
            progress::show(by_epochs.max(by_digits).min(1.0), || {
                format!("epoch {}, loss {:.6e}", epoch.epoch, epoch.loss)
            });
            ControlFlow::Continue(())
        };
        request.options = Options {
            tolerance: self.tolerance.or(spec.options.tolerance),
            epochs,
            seed: self.seed.unwrap_or(spec.options.seed),
            best_effort: self.best_effort,
            observer: progress::is_wanted().then(|| Arc::new(observer) as _),
            ..spec.options
        };
        Ok(())
    }
}
