//! The iterative solvers against scikit-learn's, each to its own tolerance.

use anyhow::Result;
use leastsq::lab::{Recipe, Referee};
use leastsq::{Auto, Lsqr, MiniBatch, Options, Solver, Svrg};
use serde_json::json;

use super::{Context, Table, time};

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Gradient descent", "Excess loss");
    for (rows, columns) in [(1_000_000, 100), (100_000, 2000)] {
        let contests: [(&dyn Solver, Option<&str>); 3] =
            [(&MiniBatch::default(), Some("sgd")), (&Svrg::default(), Some("precise")), (&Lsqr, None)];
        let name = |solver: &dyn Solver| format!("{rows} x {columns}, {} to {:.0e}", solver.name(), solver.tolerance());
        if !contests.iter().any(|contest| context.wants(&name(contest.0))) {
            continue;
        }
        let data = Recipe { correlation: 0.6, ..Recipe::new(rows, columns) }.generate()?;
        let problem = data.problem()?;
        let mut referee = Referee::new(&problem, &Auto::default())?;
        for (solver, kind) in contests.into_iter().filter(|contest| context.wants(&name(contest.0))) {
            let (seconds, fit) = time(|| problem.fit(solver));
            let fit = fit?;
            let streaming = 100.0 * fit.passes * context.machine.pass(rows, columns) / seconds;
            let proof = 100.0 * fit.judge_seconds / seconds;
            let note = format!(
                "{} epochs, {:.1} passes at {streaming:.0}% of memory bandwidth, proof {proof:.0}% of the time",
                fit.epochs, fit.passes
            );
            table.ours(&name(solver), "leastsq", seconds, Some(referee.excess_loss(&(&fit).into())?), note);
            let alone = time(|| problem.fit_with(solver, &Options { threads: Some(1), ..Options::default() })).0;
            table.row("leastsq, one thread", Some(alone), None, String::new());
            let (Some(peers), Some(kind)) = (&context.peers, kind) else { continue };
            let job = json!({ "kind": kind, "target": solver.tolerance(), "objective": referee.objective() });
            for peer in peers.run_on("gradient", &data, job)? {
                table.row(
                    &peer.name,
                    peer.seconds,
                    peer.fits.first().map(|fit| referee.excess_loss(fit)).transpose()?,
                    peer.note,
                );
            }
        }
    }
    Ok(table)
}
