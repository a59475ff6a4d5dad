//! `leastsq solvers`.

use anyhow::Result;
use clap::Args;
use leastsq::{Penalty, Problem, SOLVERS, SolverSpec};
use leastsq_report::{Document, Table};
use serde_json::json;

use crate::output::Output;

#[derive(Args)]
#[command(after_help = "Example:\n  leastsq solvers --json")]
pub struct Solvers {
    #[command(flatten)]
    output: Output,
}

impl Solvers {
    /// Asks each solver about a problem of each kind, so the list cannot go stale.
    pub fn run(self) -> Result<()> {
        let values = [1.0; 128];
        let (tall, wide) =
            (Problem::from_slices(&values[..4], 1, &values[..4])?, Problem::from_slices(&values, 64, &values[..2])?);
        let summary = tall.summary()?;
        let kinds = [
            ("ridge", tall.clone().penalty(Penalty::ridge(1.0))?),
            ("lasso", tall.clone().penalty(Penalty::lasso(1.0))?),
            ("elastic net", tall.penalty(Penalty::elastic_net(1.0, 0.5))?),
            ("wide", wide),
            ("streaming", Problem::from_summary(&summary)?),
        ];
        let (mut table, mut list) =
            (Table::new(["Solver", "<Method", "Tolerance", "<Supports, besides weights"]), Vec::new());
        for (info, solver) in SOLVERS.iter().zip(SolverSpec::all().map(|spec| spec.solver())) {
            let supports: Vec<&str> =
                kinds.iter().filter(|kind| solver.supports(&kind.1).is_ok()).map(|kind| kind.0).collect();
            table.push([
                info.name.to_owned(),
                info.method.to_owned(),
                format!("{:.0e}", solver.tolerance()),
                supports.join(", "),
            ]);
            list.push(json!({ "name": info.name, "method": info.method, "tolerance": solver.tolerance(), "supports": supports, "settings": info.settings }));
        }
        let mut document = Document::new("Solvers");
        document.table(table.clone());
        let with_settings = SOLVERS.iter().filter(|info| !info.settings.is_empty());
        document.lines(
            with_settings
                .map(|info| format!("{} takes {}", info.name, info.settings.join(", ")))
                .chain(["All take epochs, tolerance, seed and threads.".to_owned()]),
        );
        document.data = Some(table);
        self.output.print(&document, &json!({ "solvers": list }))
    }
}
