//! `leastsq experiment`.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;
use leastsq::experiment::{self, Spec};
use leastsq::tables::OutputKind;
use leastsq_report as report;

use crate::output::{Output, Pages};
use crate::output_files::{Overwrite, save};
use crate::progress;

/// A longer spec is some other file.
const MOST_SPEC_BYTES: u64 = 1 << 20;

#[derive(Args)]
#[command(after_help = "Example:\n  leastsq experiment examples/experiments/conditioning.toml --report digits.html")]
pub struct Experiment {
    /// The grid of problems and solvers
    #[arg(value_name = "SPEC.toml")]
    spec: PathBuf,
    /// The folder for results.jsonl and results.csv. A run resumes what it finds there [default: SPEC-results]
    #[arg(long = "output", short = 'o', value_name = "FOLDER")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    overwrite: Overwrite,
}

impl Experiment {
    pub fn run(self) -> Result<()> {
        let mut text = String::new();
        let read = fs::File::open(&self.spec).and_then(|file| file.take(MOST_SPEC_BYTES + 1).read_to_string(&mut text));
        let length = read.with_context(|| format!("cannot read {}", self.spec.display()))?;
        anyhow::ensure!(length as u64 <= MOST_SPEC_BYTES, "{} is over 1 MB; give a TOML spec", self.spec.display());
        let spec = Spec::parse(&text, self.spec.parent().unwrap_or(Path::new(".")))?;
        let folder = self
            .folder
            .unwrap_or_else(|| format!("{}-results", self.spec.file_stem().unwrap_or_default().display()).into());
        fs::create_dir_all(&folder).with_context(|| format!("cannot make the folder {}", folder.display()))?;
        let (lines, table) = (folder.join("results.jsonl"), folder.join("results.csv"));
        let inputs: Vec<PathBuf> = spec.files().chain([self.spec.clone()]).collect();
        // The journal checks the content of its own file, which it resumes and never replaces.
        let journal_kind = OutputKind::Prefixed { description: "a journal", prefix: String::new() };
        let table_kind =
            OutputKind::Prefixed { description: "a table of results", prefix: report::get_results_prefix() };
        let outputs =
            [(&Some(lines.clone()), journal_kind), (&Some(table.clone()), table_kind), self.pages.describe_report()];
        self.overwrite.check_paths(&inputs, &outputs)?;
        progress::is_wanted();
        let results = experiment::run(&spec, &lines, |done, all| {
            progress::show(done as f64 / all as f64, || format!("{done} of {all}"))
        })?;
        let mut document = report::experiment(&results);
        save(&table, &document.csv())?;
        self.pages.write(&document, &self.overwrite)?;
        document.notices.extend_from_slice(&results.notices);
        document.notices.push(format!("the results are in {} and {}", lines.display(), table.display()));
        self.output
            .print(&document, &serde_json::json!({ "environment": results.environment, "results": results.records }))
    }
}
