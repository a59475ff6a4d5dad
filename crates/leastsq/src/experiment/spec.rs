//! Reads an experiment's TOML, and expands its lists into a grid.

use std::path::{Path, PathBuf};

use leastsq_core::{Penalty, Problem};
use leastsq_lab::{RaceSettings, Recipe};
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use super::fault;
use crate::SolverSpec;
use crate::tables::Result;

const MOST_RESULTS: usize = 100_000;

/// Where a problem's rows come from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// A generator.
    Generated(Recipe),
    /// A table, found from the spec's folder.
    File {
        /// The table's file.
        path: String,
        /// The model.
        formula: String,
        /// The column of weights.
        weights: Option<String>,
    },
}

/// One problem of the grid.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Its rows.
    pub source: Source,
    /// Its penalty's strength.
    pub lambda: f64,
    /// Its penalty's L1 ratio.
    pub l1_ratio: f64,
    /// Seeds the generator and the solvers.
    pub seed: u64,
}

/// An experiment, checked and expanded.
pub struct Spec {
    /// What it asks.
    pub title: String,
    /// The rules of each race.
    pub settings: RaceSettings,
    /// The problems.
    pub(crate) tasks: Vec<Task>,
    /// The solvers.
    pub solvers: Vec<SolverSpec>,
    /// The thread counts. `None` is all cores.
    pub threads: Vec<Option<usize>>,
    pub(super) text: String,
    pub(super) folder: PathBuf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    title: Option<String>,
    target: Option<f64>,
    time_limit: Option<f64>,
    repeats: Option<usize>,
    solvers: Option<Vec<Value>>,
    seeds: Option<Vec<u64>>,
    threads: Option<Vec<usize>>,
    #[serde(default)]
    problems: Vec<Table>,
    #[serde(default)]
    files: Vec<Table>,
}

fn bad(reason: impl ToString) -> crate::tables::Error {
    fault("spec", reason.to_string().trim_end())
}

/// Every mix of a table's lists. Later keys vary fastest.
fn expand(table: &Table) -> Result<Vec<Table>> {
    table.iter().try_fold(vec![Table::new()], |mixes, (key, value)| {
        let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        if !(1..=MOST_RESULTS).contains(&(mixes.len() * values.len())) {
            return Err(bad(format!("the list of {key} is empty, or takes the grid past {MOST_RESULTS} points")));
        }
        let with = |mix: &Table, value: &Value| mix.clone().into_iter().chain([(key.clone(), value.clone())]).collect();
        Ok(mixes.iter().flat_map(|mix| values.iter().map(|value| with(mix, value))).collect())
    })
}

fn solvers(entry: &Value) -> Result<Vec<SolverSpec>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let Some(table) = entry.as_table() else { return Ok(vec![text(entry).parse()?]) };
    let solver = |mut mix: Table| {
        let mut spec: SolverSpec =
            text(&mix.remove("name").ok_or_else(|| bad("a table among the solvers needs a name"))?).parse()?;
        mix.iter().try_for_each(|(key, value)| spec.set(key, &text(value)))?;
        Ok(spec)
    };
    expand(table)?.into_iter().map(solver).collect()
}

fn task(mut mix: Table, is_file: bool, seed: u64) -> Result<Task> {
    let mut number = |key: &str, default: f64| {
        mix.remove(key)
            .map_or(Ok(default), |value| value.try_into().map_err(|_| bad(format!("{key} must be a number"))))
    };
    let (lambda, l1_ratio) = (number("lambda", 0.0)?, number("l1_ratio", 0.0)?);
    Problem::from_slices(&[], 0, &[0.0])?.penalty(Penalty::elastic_net(lambda, l1_ratio))?;
    if mix.contains_key("seed") {
        return Err(bad("a problem has no key `seed`; list the seeds at the top, as seeds = [1, 2]"));
    }
    let wrapped = Table::from_iter([(if is_file { "file" } else { "generated" }.to_owned(), Value::Table(mix))]);
    let mut source: Source = wrapped.try_into().map_err(bad)?;
    match &mut source {
        Source::Generated(recipe) => {
            recipe.seed = seed;
            recipe.validate()?;
        }
        Source::File { formula, .. } => drop(formula.parse::<crate::tables::Formula>()?),
    }
    Ok(Task { source, lambda, l1_ratio, seed })
}

impl Spec {
    /// The tables that it reads.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> + '_ {
        self.tasks.iter().filter_map(|task| {
            if let Source::File { path, .. } = &task.source { Some(self.folder.join(path)) } else { None }
        })
    }

    /// Reads a spec. Its files are found from `folder`. A key that means nothing is an error.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let (written, default): (Written, _) = (toml::from_str(text).map_err(bad)?, RaceSettings::default());
        let settings = RaceSettings {
            target: written.target.unwrap_or(default.target),
            time_limit: written.time_limit.unwrap_or(default.time_limit),
            repeats: written.repeats.unwrap_or(default.repeats),
        };
        settings.validate()?;
        let listed =
            written.solvers.map(|entries| entries.iter().map(solvers).collect::<Result<Vec<_>>>()).transpose()?;
        let solvers: Vec<SolverSpec> = listed.map_or_else(|| SolverSpec::all().collect(), |lists| lists.concat());
        let threads: Vec<Option<usize>> =
            written.threads.map_or(vec![None], |counts| counts.into_iter().map(Some).collect());
        threads.iter().flatten().try_for_each(|&count| {
            leastsq_core::Error::check_setting(
                (1..=1024).contains(&count),
                "number of threads",
                count,
                "from 1 to 1024",
            )
        })?;
        let (seeds, mut tasks) = (written.seeds.unwrap_or(vec![0]), Vec::new());
        for (table, is_file) in
            written.problems.iter().map(|table| (table, false)).chain(written.files.iter().map(|table| (table, true)))
        {
            for (mix, &seed) in expand(table)?.iter().flat_map(|mix| seeds.iter().map(move |seed| (mix, seed))) {
                tasks.push(task(mix.clone(), is_file, seed)?);
                if tasks.len() * (solvers.len() * threads.len()).max(1) > MOST_RESULTS {
                    return Err(bad(format!("it asks for over {MOST_RESULTS} results; shorten its lists")));
                }
            }
        }
        if tasks.is_empty() || solvers.is_empty() || threads.is_empty() {
            return Err(bad("it has nothing to run; give it [[problems]] or [[files]], and no empty list"));
        }
        let title = written.title.unwrap_or_else(|| "Experiment".to_owned());
        Ok(Self { title, settings, tasks, solvers, threads, text: text.to_owned(), folder: folder.to_owned() })
    }
}
