//! Runs each entry of a race in a child process, so that it can be killed and its memory counted.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use leastsq::lab::{Data, Ending, Measurement, RaceSettings, measure};
use leastsq::ndarray::{Array2, ShapeBuilder};
use leastsq::tables::Block;
use leastsq::{Penalty, Rounding, SolverSpec};
use serde::{Deserialize, Serialize};
use wait_timeout::ChildExt;

use crate::ALLOCATOR;
use crate::arguments::use_threads;

/// The line before the arrays in the file that a child reads as its standard input.
#[derive(Serialize, Deserialize)]
struct Rules {
    shape: (usize, usize),
    has_low: bool,
    rounding: Option<Vec<Rounding>>,
    has_weights: bool,
    intercept: bool,
    penalty: Penalty,
    settings: RaceSettings,
    seed: u64,
    threads: Option<usize>,
}

/// The problem in a file with no name, which the system removes however the race ends.
pub struct Track {
    file: File,
    patience: Duration,
}

impl Track {
    pub fn new(
        rows: &Block,
        penalty: &Penalty,
        settings: RaceSettings,
        seed: u64,
        threads: Option<usize>,
    ) -> Result<Self> {
        let (has_low, has_weights, penalty) = (rows.low.is_some(), rows.weights.is_some(), penalty.clone());
        let rules = Rules {
            shape: rows.x.dim(),
            has_low,
            rounding: rows.rounding.as_deref().map(Vec::from),
            has_weights,
            intercept: rows.intercept,
            penalty,
            settings,
            seed,
            threads,
        };
        let matrices = std::iter::once(&rows.x).chain(&rows.low).map(|matrix| matrix.as_slice_memory_order());
        let arrays = matrices.chain(std::iter::once(&rows.y).chain(&rows.weights).map(|vector| vector.as_slice()));
        let write = || -> Result<File> {
            let mut file = tempfile::tempfile()?;
            writeln!(file, "{}", serde_json::to_string(&rules)?)?;
            arrays
                .into_iter()
                .try_for_each(|values| file.write_all(bytemuck::cast_slice(values.unwrap_or_default())))?;
            Ok(file)
        };
        // The last repeat may begin just inside the limit, and loading comes before it.
        let patience = 2 * settings.hard_limit() + Duration::from_secs_f64(2.0 + rows.x.len() as f64 / 2e7);
        Ok(Self { file: write().context("cannot write the problem to a temporary file")?, patience })
    }

    pub fn run(&self, entry: &SolverSpec) -> Result<Measurement> {
        let (mut problem, mut result) = (self.file.try_clone()?, tempfile::tempfile()?);
        problem.rewind()?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .arg("race-entry")
            .arg(entry.to_string())
            .stdin(problem)
            .stdout(result.try_clone()?)
            .stderr(Stdio::null());
        let mut child = command.spawn().context("cannot start a process for the race")?;
        let Some(status) = child.wait_timeout(self.patience)? else {
            child.kill()?;
            child.wait()?;
            return Ok(Ending::TimedOut.into());
        };
        result.rewind()?;
        let died = |_| Ending::Failed(format!("its process ended with {status}, perhaps for lack of memory")).into();
        Ok(serde_json::from_reader(BufReader::new(result)).unwrap_or_else(died))
    }
}

#[derive(Args)]
pub struct Entry {
    solver: SolverSpec,
}

impl Entry {
    pub fn run(self) -> Result<()> {
        let (mut input, mut line) = (std::io::stdin().lock(), String::new());
        input.read_line(&mut line)?;
        let rules: Rules = serde_json::from_str(&line)?;
        use_threads(rules.threads)?;
        let mut read = |n_columns: usize| -> Result<Array2<f64>> {
            let mut values = vec![0.0; rules.shape.0 * n_columns];
            input.read_exact(bytemuck::cast_slice_mut(&mut values))?;
            Ok(Array2::from_shape_vec((rules.shape.0, n_columns).f(), values)?)
        };
        let (x, low) = (read(rules.shape.1)?, rules.has_low.then(|| read(rules.shape.1)).transpose()?);
        let (y, weights) =
            (read(1)?.into_flat(), rules.has_weights.then(|| read(1).map(Array2::into_flat)).transpose()?);
        let data = Data { low, weights, intercept: rules.intercept, ..Data::new(x, y) };
        let (mut problem, mut entrant) = (data.problem()?.penalty(rules.penalty)?, self.solver.entrant());
        if let Some(rounding) = &rules.rounding {
            problem = problem.set_rounding(rounding)?;
        }
        entrant.options.seed ^= rules.seed;
        reserve_library_scratch();
        let held = ALLOCATOR.inner.current_usage();
        ALLOCATOR.inner.reset_peak_usage();
        let mut measurement = measure(&problem, &entrant, &rules.settings);
        measurement.peak_bytes = Some(ALLOCATOR.inner.peak_usage().saturating_sub(held) as u64);
        // JSON has no infinity, and a diverged point says nothing anyway.
        measurement.snapshots.retain(|epoch| {
            epoch.loss.is_finite()
                && epoch.coefficients.iter().flat_map(|point| &point.slopes).all(|slope| slope.is_finite())
        });
        crate::output::print(&serde_json::to_string(&measurement)?)
    }
}

/// faer reserves a large packing buffer on each thread at its first product and touches little of it.
/// Making that happen now keeps it out of whichever solver would come first.
fn reserve_library_scratch() {
    let multiply = || {
        let square = faer::Mat::<f64>::ones(128, 128);
        faer::linalg::matmul::matmul(
            faer::Mat::zeros(128, 128).as_mut(),
            faer::Accum::Replace,
            square.transpose(),
            &square,
            1.0,
            faer::Par::Seq,
        );
    };
    multiply();
    rayon::broadcast(|_| multiply());
}
