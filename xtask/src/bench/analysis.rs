//! The fit with its summary, robust errors and checks, against statsmodels.

use std::hint::black_box;

use anyhow::Result;
use leastsq::lab::{Data, Recipe};
use leastsq::stats::{Anova, AnovaType, Inference, Robust, Term, check};
use leastsq::{Auto, Options};
use serde_json::json;

use super::{Context, Table, time};

#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Summary,
    Robust(Robust),
    Anova,
    Checks,
}

/// Fits the data and analyses it. Clusters are 50, in runs of three rows.
pub fn analyse(data: &Data, task: Task) -> Result<()> {
    let problem = data.problem()?;
    let terms: Vec<Term> =
        (0..data.x.ncols()).map(|j| Term { label: j.to_string(), columns: j..j + 1, variables: vec![j] }).collect();
    if task == Task::Anova {
        black_box(Anova::new(&problem.summary()?, true, None, &terms, AnovaType::Marginal));
        return Ok(());
    }
    let (fit, factor) = problem.fit_with_factor(&Auto::default(), &Options::default())?;
    let mut inference = Inference::new(&problem, &fit, factor.expect("there is no penalty"));
    if let Task::Robust(kind) = task {
        let n_labels = if kind == Robust::Cluster { data.y.len() as u64 } else { 0 };
        let mut sandwich = inference.robust(kind)?;
        sandwich.add(&problem, &(0..n_labels).map(|i| i / 3 % 50).collect::<Vec<_>>())?;
        inference = sandwich.finish();
    }
    let checks =
        (task == Task::Checks).then(|| check(&problem, &inference, &terms, Default::default(), 10)).transpose()?;
    black_box((inference.estimates(0.95)?, checks));
    Ok(())
}

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Analysis", "");
    for (rows, columns) in [(2_000_000, 20), (200_000, 200)] {
        let data = Recipe::new(rows, columns).generate()?;
        for (kind, task) in [("summary", Task::Summary), ("HC3", Task::Robust(Robust::Hc3)), ("checks", Task::Checks)] {
            let name = format!("{kind}, {rows} x {columns}");
            if !context.wants(&name) {
                continue;
            }
            let (seconds, result) = time(|| analyse(&data, task));
            result?;
            table.ours(&name, "leastsq", seconds, None, String::new());
            if let Some(peers) = &context.peers {
                table.peers(peers.run_on("analysis", &data, json!({ "kind": kind }))?);
            }
        }
    }
    Ok(table)
}
