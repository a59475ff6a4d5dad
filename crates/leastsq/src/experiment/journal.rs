//! The file of results: JSON Lines that only ever grow, so that an interrupted run loses nothing.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use leastsq_lab::{RaceSettings, Standing};
use serde::{Deserialize, Serialize};

use super::{Spec, Task, fault};
use crate::tables::Result;

const FORMAT: &str = "leastsq-experiment";
const FORMAT_VERSION: u64 = 1;

/// The first line: what was run, with what and on what.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    format: String,
    /// The version of this layout.
    pub format_version: u64,
    /// The spec's title.
    pub title: String,
    /// The spec as it was written.
    pub spec: String,
    /// The rules of each race.
    pub settings: RaceSettings,
    /// The version of leastsq.
    pub leastsq: String,
    /// The processor, its cores and the operating system.
    pub hardware: String,
}

/// Each later line: one solver on one problem.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Its place in the grid.
    pub index: usize,
    /// Its problem's place among the problems.
    pub problem_index: usize,
    /// The problem.
    pub problem: Task,
    /// The threads that it had.
    pub threads: usize,
    /// For a generated problem, the distance from the true coefficients over their norm.
    pub coefficient_error: Option<f64>,
    /// For a generated problem, the error on other rows from the same population.
    pub held_out_rmse: Option<f64>,
    /// How the solver did.
    #[serde(flatten)]
    pub standing: Standing,
}

/// A whole file of results.
#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    /// Its first line.
    pub environment: Environment,
    /// The others, in the grid's order.
    pub records: Vec<Record>,
    /// How this run read its files, such as the rows that it dropped. They are not stored.
    pub notices: Vec<String>,
}

pub(super) struct Journal {
    file: File,
    environment: Environment,
    records: BTreeMap<usize, Record>,
}

fn hardware() -> String {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = processors
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split(':').nth(1))
        .unwrap_or(std::env::consts::ARCH);
    format!(
        "{}, {} cores, {}",
        model.trim(),
        std::thread::available_parallelism().map_or(1, usize::from),
        std::env::consts::OS
    )
}

impl Journal {
    pub fn open(path: &Path, spec: &Spec) -> Result<Self> {
        let unusable = |reason: &dyn ToString| {
            fault("results", format!("{}: {}; name another folder with --output", path.display(), reason.to_string()))
        };
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(|error| unusable(&error))?;
        file.try_lock().map_err(|_| unusable(&"another run is writing it"))?;
        let mut text = Vec::new();
        file.read_to_end(&mut text).map_err(|error| unusable(&error))?;
        let environment = Environment {
            format: FORMAT.to_owned(),
            format_version: FORMAT_VERSION,
            title: spec.title.clone(),
            spec: spec.text.clone(),
            settings: spec.settings,
            leastsq: env!("CARGO_PKG_VERSION").to_owned(),
            hardware: hardware(),
        };
        // A kill can leave a last line without its end. That result is run again.
        let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let mut lines = text[..whole].split_inclusive(|&byte| byte == b'\n');
        let mut journal = Self { file, environment: environment.clone(), records: BTreeMap::new() };
        let Some(first) = lines.next() else {
            let header = serde_json::to_vec(&environment).map_err(|error| unusable(&error))?;
            if !header.starts_with(&text[..text.len().min(32)]) {
                return Err(unusable(&"it holds something else"));
            }
            journal.file.set_len(0).map_err(|error| unusable(&error))?;
            return journal.append(&environment).map(|()| journal);
        };
        let header: serde_json::Value = serde_json::from_slice(first).unwrap_or_default();
        if header["format"] == FORMAT && header["format_version"].as_u64() > Some(FORMAT_VERSION) {
            return Err(unusable(&"it is from a newer release, so upgrade leastsq"));
        }
        journal.environment = serde_json::from_value(header).map_err(|_| unusable(&"it holds something else"))?;
        if toml::from_str::<toml::Table>(&journal.environment.spec).ok() != toml::from_str(&spec.text).ok() {
            return Err(unusable(&"it holds the results of another spec"));
        }
        for (number, line) in (2..).zip(lines) {
            let record: Record = serde_json::from_slice(line)
                .map_err(|_| unusable(&format!("line {number} is damaged, so delete it")))?;
            journal.records.insert(record.index, record);
        }
        let (earlier, unfinished) =
            (&journal.environment, journal.len() < spec.tasks.len() * spec.solvers.len() * spec.threads.len());
        if unfinished && (&earlier.hardware, &earlier.leastsq) != (&environment.hardware, &environment.leastsq) {
            return Err(unusable(&format!(
                "it was begun with leastsq {} on {}, and the times would not compare",
                earlier.leastsq, earlier.hardware
            )));
        }
        journal.file.set_len(whole as u64).map_err(|error| unusable(&error))?;
        Ok(journal)
    }

    fn append(&mut self, line: &impl Serialize) -> Result<()> {
        let text = serde_json::to_string(line).map_err(|error| fault("results", error))? + "\n";
        self.file
            .write_all(text.as_bytes())
            .and_then(|()| self.file.sync_data())
            .map_err(|error| fault("results", format!("{error}; run again to resume")))
    }

    pub fn has(&self, index: usize) -> bool {
        self.records.contains_key(&index)
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn add(&mut self, record: Record) -> Result<()> {
        self.append(&record)?;
        self.records.insert(record.index, record);
        Ok(())
    }

    pub fn finish(self) -> Results {
        Results { environment: self.environment, records: self.records.into_values().collect(), notices: Vec::new() }
    }
}
