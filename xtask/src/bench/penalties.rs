//! Paths, cross-validation and single penalised fits, on one grid and with one measure of the duality gap.

use anyhow::Result;
use leastsq::lab::{Data, Layout, Recipe};
use leastsq::ndarray::{Array2, Axis};
use leastsq::{Auto, Coefficients, CrossValidation, Folds, Grid, Judge, Options, Penalty, Problem};
use serde_json::json;

use super::{Context, Table, time};

const GAP: f64 = 1e-6;

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Penalties", "Worst duality gap");
    let jobs: [(_, &[&str]); 2] = [
        ((100_000, 200), &["lasso path", "10-fold lasso", "leave-one-out ridge", "one lasso", "one ridge"]),
        ((500, 20_000), &["lasso path", "one lasso", "one ridge"]),
    ];
    for ((rows, columns), kinds) in jobs {
        let recipe = Recipe {
            correlation: 0.6,
            support: 40,
            noise: 3.0,
            layout: Layout::ColumnMajor,
            ..Recipe::new(rows, columns)
        };
        let data = standardized(recipe.generate()?);
        for kind in kinds {
            let name = format!("{kind}, {rows} x {columns}");
            if context.wants(&name) {
                job(context, &mut table, &name, kind, &data)?;
            }
        }
    }
    for kind in ["one lasso on spectra", "5-fold lasso on spectra"] {
        let name = format!("{kind}, 215 x 100");
        if context.wants(&name) {
            job(context, &mut table, &name, kind, &generate_spectra(215, 100)?)?;
        }
    }
    Ok(table)
}

/// Mixtures of broad absorption bands with little noise, so that neighbouring columns are all but equal.
fn generate_spectra(rows: usize, columns: usize) -> Result<Data> {
    const BAND_COUNT: usize = 14;
    let (amounts, noise) =
        (Recipe::new(rows, BAND_COUNT).generate()?, Recipe { seed: 1, ..Recipe::new(rows, columns) }.generate()?);
    let bands = Array2::from_shape_fn((BAND_COUNT, columns), |(band, j)| {
        let distance = j as f64 / columns as f64 - (band as f64 * 0.618).fract();
        0.6_f64.powi(band as i32) * (-16.0 * distance * distance).exp()
    });
    let data = Data::new(amounts.x.dot(&bands) + noise.x * 1e-5, amounts.y);
    Ok(standardized(data.in_layout(Layout::ColumnMajor)))
}

/// Peers differ in how they standardise, so all get centred unit columns, in the layout that they prefer.
fn standardized(mut data: Data) -> Data {
    for mut column in data.x.axis_iter_mut(Axis(1)) {
        let (mean, spread) = (column.mean().unwrap_or(0.0), column.std(0.0));
        column.mapv_inplace(|value| (value - mean) / spread);
    }
    data
}

fn job(context: &Context, table: &mut Table, name: &str, kind: &str, data: &Data) -> Result<()> {
    let (options, l1_ratio) = (Options::default(), if kind.contains("lasso") { 1.0 } else { 0.0 });
    let at = |lambda: f64| data.problem()?.penalty(Penalty::elastic_net(lambda, l1_ratio).standardize(false));
    let mut lambdas: Vec<f64> =
        leastsq::path(&at(1.0)?, &Grid::default(), &options)?.points.iter().map(|point| point.lambda).collect();
    if kind.starts_with("one") {
        lambdas = vec![lambdas[if kind.ends_with("spectra") { 99 } else { 50 }]];
    }
    let (grid, n_features) = (Grid::Given(lambdas.clone()), data.x.ncols());
    let cross_validate =
        |folds| CrossValidation { l1_ratios: vec![l1_ratio], grid: grid.clone(), folds, ..CrossValidation::default() };
    let (seconds, fits) = time(|| -> leastsq::Result<Vec<Coefficients>> {
        let folds = match kind {
            "lasso path" => {
                return Ok(leastsq::path(&at(1.0)?, &grid, &options)?
                    .points
                    .iter()
                    .map(|point| point.coefficients(n_features))
                    .collect());
            }
            "10-fold lasso" => Folds::Given((0..data.y.len()).map(|i| i * 10 / data.y.len()).collect()),
            "5-fold lasso on spectra" => Folds::Given((0..data.y.len()).map(|i| i * 5 / data.y.len()).collect()),
            "leave-one-out ridge" => Folds::LeaveOneOut,
            _ => return Ok(vec![(&at(lambdas[0])?.fit(&Auto::default())?).into()]),
        };
        Ok(cross_validate(folds)
            .run(&at(1.0)?, &options)?
            .path
            .points
            .iter()
            .map(|point| point.coefficients(n_features))
            .collect())
    });
    // Every tenth strength and the last: each takes passes of its own.
    let worst_gap = |fits: &[Coefficients]| -> Result<Option<f64>> {
        let mut worst = None;
        for k in (0..lambdas.len()).rev().step_by(10).filter(|_| fits.len() == lambdas.len()) {
            let problem: Problem<'_> = at(lambdas[k])?;
            let gap = Judge::new(&problem)?.evaluate_coefficients(&fits[k], 1.0)?.duality_gap();
            worst = gap.map(|gap| gap.max(worst.unwrap_or(0.0)));
        }
        Ok(worst)
    };
    table.ours(name, "leastsq", seconds, worst_gap(&fits?)?, String::new());
    if kind == "one lasso" && !context.alone {
        let (seconds, fit) = time(|| leastsq_benches::linfa_elastic_net(data, lambdas[0], 1.0, GAP / 10.0));
        table.row("linfa", Some(seconds), worst_gap(fit.as_slice())?, String::new());
    }
    if let Some(peers) = &context.peers {
        for peer in peers.run_on("penalties", data, json!({ "kind": kind, "lambdas": lambdas, "gap": GAP }))? {
            table.row(&peer.name, peer.seconds, worst_gap(&peer.fits)?, peer.note);
        }
    }
    Ok(())
}
