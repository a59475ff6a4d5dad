//! The default solver against normal equations, QR and SVD.

use anyhow::Result;
use leastsq::lab::{Data, Layout, Recipe, Referee};
use leastsq::{Auto, Coefficients};
use leastsq_benches::{faer_normal, faer_qr, linfa_linear};
use serde_json::json;

use super::peers::Timing;
use super::{Context, Table, time};
use crate::ALLOCATOR;

const SHAPES: [(usize, usize); 5] = [(10_000, 20), (1_000_000, 10), (1_000_000, 100), (100_000, 500), (20_000, 2000)];

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Least squares", "Digits");
    let (mut fastest, mut orthogonal) = (Vec::new(), Vec::new());
    for (rows, columns) in SHAPES {
        for (layout, name) in [(Layout::RowMajor, "rows"), (Layout::ColumnMajor, "columns")] {
            let ratios = job(
                context,
                &mut table,
                &format!("{rows} x {columns} by {name}"),
                Recipe { layout, ..Recipe::new(rows, columns) },
                true,
            )?;
            fastest.push(ratios[0]);
            orthogonal.push(ratios[1]);
        }
    }
    table.summarize("The fastest peer over ours", &fastest);
    table.summarize("The fastest QR or SVD over ours", &orthogonal);
    let large = Recipe::new(1_000_000, 100);
    job(context, &mut table, "100 x 5", Recipe::new(100, 5), true)?;
    job(context, &mut table, "1000000 x 100, condition 1e9", Recipe { condition: 1e9, ..large }, true)?;
    let variations = [
        ("999983 x 97", Recipe::new(999_983, 97)),
        ("1000000 x 100, weights", Recipe { weighted: true, ..large }),
        ("1000000 x 100, an aliased column", Recipe { dependent: 1, ..large }),
        ("1000000 x 100, timestamps", Recipe { offset: 1.7e9, ..large }),
        ("1000000 x 10, weights", Recipe { weighted: true, columns: 10, ..large }),
        ("1000000 x 33", Recipe::new(1_000_000, 33)),
    ];
    for (name, recipe) in variations {
        job(context, &mut table, name, recipe, false)?;
    }
    Ok(table)
}

/// Returns the least ratio of any peer, and of a QR or SVD.
fn job(context: &Context, table: &mut Table, name: &str, recipe: Recipe, with_peers: bool) -> Result<[f64; 2]> {
    let mut least = [f64::INFINITY; 2];
    if !context.wants(name) {
        return Ok(least);
    }
    let data = recipe.generate()?;
    let (seconds, fit) = time(|| data.problem()?.fit(&Auto::default()));
    let held = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    data.problem()?.fit(&Auto::default())?;
    let memory = 100.0 * (ALLOCATOR.peak_usage() - held) as f64 / (8 * data.x.len()) as f64;
    let (fit, share) = (fit?, 100.0 * context.machine.floor(recipe.rows, recipe.columns) / seconds);
    let problems = [data.problem()?, data.problem()?.intercept(false)];
    let mut referees = [Referee::new(&problems[0], &Auto::default())?, Referee::new(&problems[1], &Auto::default())?];
    // A peer that fits no intercept is scored on the problem that it solved.
    let mut digits = |found: &Coefficients| {
        referees[usize::from(found.intercept == 0.0)].score(found).ok().map(|score| score.digits)
    };
    let note = format!("{share:.0}% of the machine's limit, {memory:.1}% extra memory, {}", fit.route);
    table.ours(name, "leastsq", seconds, digits(&(&fit).into()), note);
    if with_peers && !context.alone {
        let python = context.peers.iter().map(|peers| peers.run_on("least_squares", &data, json!({})));
        for peer in rust_peers(&data).into_iter().chain(python.collect::<Result<Vec<_>>>()?.into_iter().flatten()) {
            let ratio = table
                .row(&peer.name, peer.seconds, peer.fits.first().and_then(&mut digits), peer.note)
                .unwrap_or(f64::INFINITY);
            let is_orthogonal = peer.name.contains("QR") || peer.name.contains("SVD");
            least = [least[0].min(ratio), if is_orthogonal { least[1].min(ratio) } else { least[1] }];
        }
    }
    Ok(least)
}

fn rust_peers(data: &Data) -> Vec<Timing> {
    let peer = |name: &str, solve: fn(&Data) -> Option<Coefficients>| {
        let (seconds, fit) = time(|| solve(data));
        let note = if fit.is_some() { "" } else { "gave no answer" }.to_owned();
        Timing {
            name: name.to_owned(),
            seconds: fit.is_some().then_some(seconds),
            fits: fit.into_iter().collect(),
            note,
        }
    };
    let mut timings = vec![peer("faer normal equations", faer_normal), peer("faer QR", faer_qr)];
    timings.push(match data.x.len() * data.x.ncols() {
        0..=10_000_000_000 => peer("linfa (QR)", linfa_linear),
        _ => Timing {
            name: "linfa (QR)".to_owned(),
            seconds: None,
            fits: Vec::new(),
            note: "not run: takes minutes".to_owned(),
        },
    });
    timings
}
