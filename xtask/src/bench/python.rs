//! The Python package against the Rust call, scikit-learn and Dask's own least squares.

use anyhow::Result;
use leastsq::lab::Recipe;
use leastsq::{Auto, Collinear};
use serde_json::json;

use super::{Context, Table, time};

/// The kind, the shape, and whether a row stands twice.
const JOBS: [(&str, usize, usize, bool); 7] = [
    ("estimator", 100, 5, false),
    ("estimator", 1_000_000, 100, false),
    ("estimator", 500, 20_000, false),
    ("estimator", 1500, 4000, false),
    ("estimator", 500, 20_000, true),
    ("estimator", 1500, 4000, true),
    ("dask", 4_000_000, 50, false),
];

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Python (needs --peers)", "");
    let Some(peers) = &context.peers else { return Ok(table) };
    peers.install_leastsq()?;
    for (kind, rows, columns, repeated) in JOBS {
        let name = format!("{kind}, {rows} x {columns}{}", if repeated { ", a repeated row" } else { "" });
        if !context.wants(&name) {
            continue;
        }
        let mut data = Recipe::new(rows, columns).generate()?;
        if repeated {
            let first = data.x.row(0).to_owned();
            data.x.row_mut(1).assign(&first);
        }
        let (in_rust, fit) = time(|| data.problem()?.collinear(Collinear::MinNorm).fit(&Auto::default()));
        fit?;
        let mut timings = peers.run_on("package", &data, json!({ "kind": kind }))?;
        let own = timings.remove(0);
        table.ours(&name, &own.name, own.seconds.unwrap_or(f64::NAN), None, own.note);
        table.row("the Rust call", Some(in_rust), None, String::new());
        table.peers(timings);
    }
    Ok(table)
}
