//! Races over a grid of problems, solvers, seeds and thread counts, from a TOML file. See `docs/experiments.md`.

mod journal;
mod spec;

use std::path::Path;

use leastsq_core::{Coefficients, Penalty};
use leastsq_lab::{Data, Referee, Standing, measure};
use ndarray::aview1;

use self::journal::Journal;
pub use self::journal::{Environment, Record, Results};
pub use self::spec::{Source, Spec, Task};
use crate::Auto;
use crate::tables::{Block, Error, Hold, Request, Result};

const HELD_OUT_ROWS: usize = 2000;

fn fault(what: &'static str, reason: impl ToString) -> Error {
    Error::Document { what, reason: reason.to_string() }
}

/// Runs whatever the file of results lacks, adding each result to it as it finishes.
///
/// `progress` is told how many are done, of how many.
pub fn run(spec: &Spec, results: &Path, mut progress: impl FnMut(usize, usize)) -> Result<Results> {
    let mut journal = Journal::open(results, spec)?;
    let mut notices = Vec::new();
    let per_task = spec.solvers.len() * spec.threads.len();
    for (problem_index, task) in spec.tasks.iter().enumerate() {
        let entries = spec
            .solvers
            .iter()
            .flat_map(|solver| spec.threads.iter().map(move |&threads| (solver, threads)))
            .enumerate();
        let open: Vec<_> = entries.filter(|(index, _)| !journal.has(problem_index * per_task + index)).collect();
        if open.is_empty() {
            continue;
        }
        let (data, held_out) = load(task, &spec.folder, &mut notices)?;
        let problem = data.problem()?.penalty(Penalty::elastic_net(task.lambda, task.l1_ratio))?;
        let mut referee = Referee::new(&problem, &Auto::default())?;
        for (index, (solver, threads)) in open {
            progress(journal.len(), spec.tasks.len() * per_task);
            let mut entrant = solver.entrant();
            (entrant.options.seed, entrant.options.threads) =
                (entrant.options.seed ^ task.seed, entrant.options.threads.or(threads));
            let measurement = measure(&problem, &entrant, &spec.settings);
            let found = measurement.coefficients.as_ref();
            journal.add(Record {
                index: problem_index * per_task + index,
                problem_index,
                problem: task.clone(),
                threads: entrant.options.threads.unwrap_or_else(rayon::current_num_threads),
                coefficient_error: found
                    .zip(data.truth.as_ref())
                    .and_then(|(found, truth)| relative_error(&found.slopes, truth)),
                held_out_rmse: found
                    .zip(held_out.as_ref())
                    .map(|(found, rows)| rmse(found, rows))
                    .filter(|error| error.is_finite()),
                standing: Standing::new(&entrant.label, &measurement, &mut referee, &spec.settings)?,
            })?;
        }
    }
    Ok(Results { notices, ..journal.finish() })
}

/// Adds what the user should know of how a file was read to `notices`, once.
fn load(task: &Task, folder: &Path, notices: &mut Vec<String>) -> Result<(Data, Option<Data>)> {
    match &task.source {
        Source::Generated(recipe) => {
            Ok((recipe.generate()?, Some(recipe.held_out(HELD_OUT_ROWS.min(recipe.rows.max(200)))?)))
        }
        Source::File { path, formula, weights } => {
            let mut request = Request::new(formula.parse()?);
            request.roles.weights.clone_from(weights);
            let dataset = request.load(&request.open(&[folder.join(path)], Default::default())?, Hold::Always)?;
            for notice in dataset.learner().notices().iter().map(|notice| format!("{path}: {notice}")) {
                if !notices.contains(&notice) {
                    notices.push(notice);
                }
            }
            Ok((data_of(dataset.whole()?), None))
        }
    }
}

/// A table's rows as the lab's data.
pub fn data_of(rows: Block) -> Data {
    Data { weights: rows.weights, low: rows.low, intercept: rows.intercept, ..Data::new(rows.x, rows.y) }
}

fn relative_error(found: &[f64], truth: &[f64]) -> Option<f64> {
    let error = found.iter().zip(truth).fold(0.0_f64, |norm, (found, truth)| norm.hypot(found - truth));
    Some(error / truth.iter().copied().fold(0.0, f64::hypot)).filter(|error| error.is_finite())
}

fn rmse(found: &Coefficients, rows: &Data) -> f64 {
    (&rows.y - rows.x.dot(&aview1(&found.slopes)) - found.intercept).pow2().mean().map_or(f64::NAN, f64::sqrt)
}
