//! `cargo xtask bench`: our public calls beside the peers, on the same data in one run.

mod analysis;
mod auto;
mod binary;
mod files;
mod gradient;
mod least_squares;
mod machine;
mod peers;
mod penalties;
mod python;
mod sweep;
mod table;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use clap::{Args, ValueEnum};

use self::machine::Machine;
use self::peers::Peers;
use self::table::Table;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    LeastSquares,
    Gradient,
    Penalties,
    Auto,
    Files,
    Analysis,
    Python,
    Sweep,
}

#[derive(Args)]
pub struct Bench {
    /// The suites to run [default: all]
    suites: Vec<Suite>,
    /// Also time the Python and R peers, in an environment made under target/
    #[arg(long)]
    peers: bool,
    /// Run only the jobs whose name contains this
    #[arg(long, default_value = "")]
    only: String,
    /// Time leastsq alone
    #[arg(long, conflicts_with = "peers")]
    alone: bool,
    /// Also write the results to this file as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
}

/// What the suites share.
struct Context {
    peers: Option<Peers>,
    machine: Machine,
    only: String,
    alone: bool,
}

impl Context {
    fn wants(&self, job: &str) -> bool {
        job.contains(&self.only)
    }
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let peers = self.peers.then(Peers::install).transpose()?;
        let context = Context { peers, machine: Machine::measure(), only: self.only, alone: self.alone };
        println!("{}\n", context.machine);
        let mut tables = Vec::new();
        for suite in
            Suite::value_variants().iter().filter(|suite| self.suites.is_empty() || self.suites.contains(suite))
        {
            let table = match suite {
                Suite::LeastSquares => least_squares::run(&context)?,
                Suite::Gradient => gradient::run(&context)?,
                Suite::Penalties => penalties::run(&context)?,
                Suite::Auto => auto::run(&context)?,
                Suite::Files => files::run(&context)?,
                Suite::Analysis => analysis::run(&context)?,
                Suite::Python => python::run(&context)?,
                Suite::Sweep => sweep::run(&context)?,
            };
            tables.push(table.finish());
        }
        if let Some(file) = self.json {
            std::fs::write(
                file,
                serde_json::to_string_pretty(&serde_json::json!({ "machine": context.machine, "suites": tables }))?,
            )?;
        }
        Ok(())
    }
}

/// The median seconds of `work`, and its result. `peers/timing.py` has the same rule.
///
/// The first run is a warm-up unless it takes over two seconds. Then come at least three runs and half a second.
fn time<T>(mut work: impl FnMut() -> T) -> (f64, T) {
    let mut run = || {
        let started = Instant::now();
        let result = std::hint::black_box(work());
        (started.elapsed().as_secs_f64(), result)
    };
    let (first, result) = run();
    let mut seconds = Vec::new();
    while first <= 2.0 && (seconds.len() < 3 || seconds.iter().sum::<f64>() < 0.5) {
        seconds.push(run().0);
    }
    seconds.sort_by(f64::total_cmp);
    (seconds.get(seconds.len() / 2).copied().unwrap_or(first), result)
}
