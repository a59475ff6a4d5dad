//! `cargo xtask verify`: every solver against the exact oracle.

mod nist;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use leastsq::lab::{Case, Check, Data, Entrant, Oracle, Outcome, Recipe, conform, standard_cases};
use leastsq::tables::{Hold, Request};
use leastsq::{Descent, Gd, Normal, Options, SolverSpec, Start};
use leastsq_report::Table;

use crate::root;

/// A file, a formula, a column of weights, and whether it is too ill-conditioned for plain gradient descent.
const TABLES: [(&str, &str, Option<&str>, bool); 6] = [
    ("engel", "foodexp ~ income", None, false),
    ("stackloss", "STACKLOSS ~ .", None, false),
    ("diabetes", "target ~ .", None, false),
    ("penguins", "body_mass_g ~ flipper_length_mm + species + sex", None, false),
    ("statecrime", "murder ~ poverty + single", Some("urban"), false),
    ("macrodata", "realcons ~ realgdp + realdpi + cpi + m1 + pop + year", None, true),
];

#[derive(Args)]
pub struct Verify {
    /// Also score every solver on NIST's .dat files in this folder, against their certificates
    #[arg(long, value_name = "FOLDER")]
    nist: Option<PathBuf>,
    /// Print JSON, not a table
    #[arg(long)]
    json: bool,
}

fn read_table(file: &Path, formula: &str, weights: Option<&str>) -> Result<Data> {
    let mut request = Request::new(formula.parse()?);
    request.roles.weights = weights.map(str::to_owned);
    Ok(request
        .load(&request.open(&[file], Default::default())?, Hold::Always)?
        .whole()
        .map(leastsq::experiment::data_of)?)
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let (entrants, mut cases): (Vec<Entrant>, _) =
            (SolverSpec::all().map(|spec| spec.entrant()).collect(), Vec::new());
        for (name, formula, weights, hard) in TABLES {
            cases.push(Case {
                hard,
                ..Case::new(name, read_table(&root().join(format!("examples/{name}.csv")), formula, weights)?)
            });
        }
        cases.extend(standard_cases()?);
        let mut checks = conform(&entrants, &cases)?;
        checks.extend((0..3).map(classic).collect::<Result<Vec<_>>>()?);
        if let Some(folder) = &self.nist {
            checks.extend(nist::checks(folder, &entrants)?);
        }
        let count = |outcomes: &[Outcome]| checks.iter().filter(|check| outcomes.contains(&check.outcome)).count();
        let (passed, failed, skipped) =
            (count(&[Outcome::Passed]), count(&[Outcome::Failed]), count(&[Outcome::Skipped, Outcome::Declined]));
        if self.json {
            println!("{}", serde_json::to_string_pretty(&checks)?);
        } else {
            println!("{}\n{passed} passed, {failed} failed, {skipped} skipped", table(&checks).text());
        }
        ensure!(failed == 0, "{failed} checks failed");
        Ok(())
    }
}

fn table(checks: &[Check]) -> Table {
    let mut table = Table::new(["Problem", "<Solver", "<Outcome", "Digits", "Excess loss", "ms", "<Reason"]);
    for Check { case, solver, outcome, reason, score, seconds } in checks {
        let [digits, excess] = score.map_or_else(Default::default, |score| {
            [format!("{:.1}", score.digits), format!("{:.0e}", score.excess_loss)]
        });
        let reason = reason.as_deref().and_then(|reason| reason.split(';').next()).unwrap_or_default().to_owned();
        table.push([
            case.clone(),
            solver.clone(),
            format!("{outcome:?}"),
            digits,
            excess,
            format!("{:.2}", 1e3 * seconds),
            reason,
        ]);
    }
    table
}

/// From a random start, 100 steps of 0.001 on the summed squared error of 100 rows end at the normal equations' loss.
fn classic(seed: u64) -> Result<Check> {
    let data = Data { intercept: false, ..Recipe { seed, ..Recipe::new(100, 5) }.generate()? };
    let options = Options {
        epochs: Some(100),
        tolerance: Some(0.0),
        best_effort: true,
        start: Start::Random,
        seed,
        ..Options::default()
    };
    let (problem, started) = (data.problem()?, std::time::Instant::now());
    let fit = problem.fit_with(&Gd(Descent::textbook(2.0 * 100.0 * 0.001)), &options)?;
    let (seconds, gap) = (started.elapsed().as_secs_f64(), (fit.objective - problem.fit(&Normal)?.objective).abs());
    Ok(Check {
        case: format!("100 textbook steps, seed {seed}"),
        solver: "gd".to_owned(),
        outcome: if gap <= 1e-8 && fit.epochs == 100 { Outcome::Passed } else { Outcome::Failed },
        reason: Some(format!("its loss is {gap:.0e} from that of the normal equations")),
        score: Some(Oracle::new(&problem)?.score(&(&fit).into())),
        seconds,
    })
}
