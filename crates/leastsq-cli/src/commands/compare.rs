//! `leastsq compare`.

use anyhow::Result;
use clap::Args;
use leastsq::lab::{Race, RaceSettings, Referee, Standing};
use leastsq::tables::Hold;
use leastsq::{Auto, SolverSpec};
use leastsq_report as report;

use super::entry::Track;
use crate::arguments::{Input, Penalized, count, positive};
use crate::output::{Output, Pages};
use crate::output_files::Overwrite;
use crate::progress;

#[derive(Args)]
#[command(after_help = "Examples:
  leastsq compare examples/diabetes.csv 'target ~ .' --target 1e-4 --report race.html
  leastsq compare examples/diabetes.csv 'target ~ .' --solver direct --solver svrg:batch_size=64")]
pub struct Compare {
    /// The excess loss to reach
    #[arg(long, value_name = "EXCESS_LOSS", default_value = "1e-10", value_parser = positive)]
    target: f64,
    /// The time that each entry has
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = positive)]
    time_limit: f64,
    /// Timed runs after the warm-up
    #[arg(long, value_name = "N", default_value = "5", value_parser = count(1000))]
    repeats: usize,
    /// An entry, as NAME or NAME:key=value,...; may be repeated [default: every solver]
    #[arg(long)]
    solver: Vec<SolverSpec>,
    /// Seeds the stochastic solvers
    #[arg(long, default_value = "0")]
    seed: u64,
    #[command(flatten)]
    penalty: Penalized,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    overwrite: Overwrite,
    #[command(flatten)]
    input: Input,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        self.overwrite.check_paths(&self.input.data, &[self.pages.describe_report()])?;
        let settings = RaceSettings { target: self.target, time_limit: self.time_limit, repeats: self.repeats };
        settings.validate()?;
        let (table, mut request) = self.input.open()?;
        request.penalty = self.penalty.penalty()?;
        let dataset = request.load(&table, Hold::Always)?;
        let rows = dataset.whole()?;
        let problem = request.problem(&rows)?;
        let mut referee = Referee::new(&problem, &Auto::default())?;
        let track = Track::new(&rows, &request.penalty, settings, self.seed, self.input.rows.threads)?;
        let entries = if self.solver.is_empty() { SolverSpec::all().collect() } else { self.solver };
        let mut standings = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            progress::show(index as f64 / entries.len() as f64, || entry.to_string());
            standings.push(Standing::new(&entry.to_string(), &track.run(entry)?, &mut referee, &settings)?);
        }
        let race = Race::new(standings, settings);
        let title =
            format!("{} ({} rows, {} columns)", dataset.encoder().formula(), problem.n_rows(), problem.n_features());
        let mut document = report::race(&title, &race);
        (document.notices, document.charts) =
            (dataset.learner().notices().to_vec(), report::race_charts(race.solvers.iter()));
        self.pages.write(&document, &self.overwrite)?;
        self.output.print(&document, &race)
    }
}
