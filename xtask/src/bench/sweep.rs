//! Every feature through Rust, the command line and Python, on shapes that no other suite uses.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use leastsq::lab::{Data, Layout, Recipe};
use leastsq::ndarray::Array1;
use leastsq::stats::Robust;
use leastsq::{Auto, CrossValidation, Folds, Options, Penalty, SolverSpec};
use serde_json::json;

use super::analysis::{Task, analyse};
use super::binary::Binary;
use super::{Context, Table, time};

const SOLVERS: [&str; 11] = ["auto", "normal", "qr", "svd", "cd", "lsqr", "gd", "sgd", "minibatch", "svrg", "linfa"];
/// Each other feature with its command. `TABLE` stands for the file and the formula.
const COMMANDS: [(&str, &str); 17] = [
    ("weights", "fit TABLE --weights w"),
    ("ridge", "fit TABLE --ridge 0.05"),
    ("lasso", "fit TABLE --lasso 0.05"),
    ("elastic net", "fit TABLE --elastic-net 0.05"),
    ("cv", "cv TABLE"),
    ("leave-one-out", "cv TABLE --l1-ratio 0 --folds loo"),
    ("summary", "fit TABLE"),
    ("hc3", "fit TABLE --robust hc3"),
    ("cluster", "fit TABLE --cluster c"),
    ("hac", "fit TABLE --hac 5"),
    ("anova", "anova TABLE --type 2"),
    ("check", "check TABLE"),
    ("report", "fit TABLE --report page.html"),
    ("predict", "predict model.json table.csv"),
    ("intervals", "predict model.json table.csv --interval prediction"),
    ("gzip", "fit table.csv.gz FORMULA"),
    ("parquet", "fit table.parquet FORMULA"),
];
const ON_ARRAYS: &[&str] = &["auto", "qr", "lsqr", "svrg", "weights", "ridge", "lasso", "cv", "leave-one-out"];
const ON_FACTORS: &[&str] = &["summary", "hc3", "cluster", "anova", "predict", "intervals"];

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Plain,
    ByColumns,
    OneThread,
    /// With a factor of 500 levels beside the numbers.
    Factor,
}

pub fn run(context: &Context) -> Result<Table> {
    let mut table = Table::new("Sweep (needs --peers)", "");
    let Some(peers) = &context.peers else { return Ok(table) };
    peers.install_leastsq()?;
    let settings = [
        (300, 7, Variant::Plain, ""),
        (30_000, 45, Variant::Plain, ""),
        (300_000, 45, Variant::Plain, ""),
        (70_000, 130, Variant::ByColumns, " by columns"),
        (70_000, 130, Variant::OneThread, " on one thread"),
        (6000, 4, Variant::Factor, " and 500 levels"),
        (60_000, 4, Variant::Factor, " and 500 levels"),
    ];
    for (rows, columns, variant, label) in settings {
        let name = |feature: &str| format!("{feature}, {rows} x {columns}{label}");
        let mut features: Vec<&str> = match variant {
            Variant::Plain => SOLVERS.into_iter().chain(COMMANDS.map(|command| command.0)).collect(),
            Variant::Factor => ON_FACTORS.to_vec(),
            _ => ON_ARRAYS.to_vec(),
        };
        features.retain(|feature| context.wants(&name(feature)));
        if features.is_empty() {
            continue;
        }
        let layout = if variant == Variant::ByColumns { Layout::ColumnMajor } else { Layout::RowMajor };
        let data =
            Recipe { correlation: 0.4, support: columns / 2, layout, ..Recipe::new(rows, columns) }.generate()?;
        let (binary, threads) = (Binary::build()?, (variant == Variant::OneThread).then_some(1));
        write_table(&binary.folder().join("table.csv"), &data)?;
        let terms = (1..=columns).map(|j| format!("x{j}")).chain((variant == Variant::Factor).then(|| "g".to_owned()));
        let formula = format!("y~{}", terms.collect::<Vec<_>>().join("+"));
        let job = json!({ "files": binary.folder(), "formula": formula, "features": features, "threads": threads });
        let timings = peers.run_on("sweep", &data, job)?;
        let seconds = |name: String| timings.iter().find(|timing| timing.name == name)?.seconds;
        ensure!(binary.command(&format!("fit table.csv {formula} --save model.json")).status()?.success());
        for feature in features {
            let (in_python, peer) = (seconds(format!("{feature}/Python")), seconds(format!("{feature}/peer")));
            let in_rust = if variant == Variant::Factor { None } else { in_rust(feature, &data, threads)? };
            for (interface, ours) in [("Rust", in_rust), ("Python", in_python)] {
                table.against(&name(feature), interface, ours, peer);
            }
            if variant != Variant::ByColumns {
                let own = COMMANDS.iter().find(|command| command.0 == feature).map(|command| command.1.to_owned());
                let arguments = own.unwrap_or_else(|| format!("fit TABLE --solver {feature}"));
                let arguments = arguments.replace("TABLE", "table.csv FORMULA").replace("FORMULA", &formula)
                    + if variant == Variant::OneThread { " --threads 1" } else { "" };
                let (ours, status) = time(|| binary.command(&arguments).status());
                ensure!(status?.success(), "leastsq {arguments} failed");
                // The peer of a file format has read its file already.
                let reading =
                    if ["gzip", "parquet"].contains(&feature) { Some(0.0) } else { seconds("reading/peer".to_owned()) };
                table.against(&name(feature), "command line", Some(ours), peer.zip(reading).map(|(a, b)| a + b));
            }
        }
    }
    Ok(table)
}

fn weights(n_rows: usize) -> Array1<f64> {
    (0..n_rows).map(|i| (1 + i % 3) as f64).collect()
}

/// The numbers, then weights `w`, 50 clusters `c` and the factor `g`.
fn write_table(path: &Path, data: &Data) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    writeln!(file, "y{},w,c,g", (1..=data.x.ncols()).map(|j| format!(",x{j}")).collect::<String>())?;
    for (i, weight) in weights(data.y.len()).iter().enumerate() {
        write!(file, "{:.6}", data.y[i])?;
        data.x.row(i).iter().try_for_each(|value| write!(file, ",{value:.6}"))?;
        writeln!(file, ",{weight},{},level_{}", i / 3 % 50, i * 7919 % 500)?;
    }
    Ok(file.flush()?)
}

/// The seconds of a feature on arrays, unless it needs a table.
fn in_rust(feature: &str, data: &Data, threads: Option<usize>) -> Result<Option<f64>> {
    let (problem, weights) = (data.problem()?, weights(data.y.len()));
    let (options, fit) = (Options::default(), problem.fit(&Auto::default())?);
    let solver = feature.parse::<SolverSpec>().map(|spec| spec.solver());
    let penalised = |l1_ratio| problem.clone().penalty(Penalty::elastic_net(0.05, l1_ratio))?.fit(&Auto::default());
    let leave_one_out = CrossValidation { l1_ratios: vec![0.0], folds: Folds::LeaveOneOut, ..Default::default() };
    let work = || -> Result<bool> {
        match (feature, &solver) {
            (_, Ok(solver)) => drop(problem.fit(&**solver)?),
            ("weights", _) => drop(problem.clone().weights(weights.view())?.fit(&Auto::default())?),
            ("ridge", _) => drop(penalised(0.0)?),
            ("lasso", _) => drop(penalised(1.0)?),
            ("elastic net", _) => drop(penalised(0.5)?),
            ("cv", _) => drop(CrossValidation::default().run(&problem, &options)?),
            ("leave-one-out", _) => drop(leave_one_out.run(&problem, &options)?),
            ("summary", _) => analyse(data, Task::Summary)?,
            ("hc3", _) => analyse(data, Task::Robust(Robust::Hc3))?,
            ("cluster", _) => analyse(data, Task::Robust(Robust::Cluster))?,
            ("hac", _) => analyse(data, Task::Robust(Robust::Hac(5)))?,
            ("anova", _) => analyse(data, Task::Anova)?,
            ("check", _) => analyse(data, Task::Checks)?,
            ("predict", _) => drop(fit.predict(data.x.view())?),
            _ => return Ok(false),
        }
        Ok(true)
    };
    let timed = || work().map(|done| done.then(|| time(work).0));
    Options { threads, ..Options::default() }.install(|| Ok(timed()))?
}
