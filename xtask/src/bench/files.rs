//! The whole process on files, against polars and pandas.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use leastsq::lab::Recipe;
use serde_json::json;

use super::binary::Binary;
use super::{Context, Table, time};
use crate::root;

/// 2M rows of 21 numbers with six decimals. With `factors`, two more columns have 5 and 20 levels.
fn write_table(path: &Path, factors: bool) -> Result<()> {
    let (data, mut file) = (Recipe::new(2_000_000, 20).generate()?, BufWriter::new(File::create(path)?));
    writeln!(
        file,
        "y{}{}",
        (1..=20).map(|j| format!(",x{j}")).collect::<String>(),
        if factors { ",region,shop" } else { "" }
    )?;
    for (i, (row, y)) in data.x.rows().into_iter().zip(&data.y).enumerate() {
        write!(file, "{y:.6}")?;
        row.iter().try_for_each(|value| write!(file, ",{value:.6}"))?;
        if factors { writeln!(file, ",region_{},shop_{}", i % 5, i / 7 % 20) } else { writeln!(file) }?;
    }
    // Pages that are still on their way to the disk would slow the first job.
    Ok(file.into_inner()?.sync_all()?)
}

/// The most memory that a run holds, in MB, where the system tells.
fn peak_memory(command: &mut Command) -> Result<Option<f64>> {
    let (mut child, mut peak) = (command.spawn()?, None);
    while child.try_wait()?.is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        peak = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok())
            .or(peak);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    Ok(peak.map(|kilobytes| kilobytes * 1024.0 / 1e6))
}

pub fn run(context: &Context) -> Result<Table> {
    let binary = Binary::build()?;
    let (folder, command) = (binary.folder(), |arguments: &str| binary.command(arguments));
    write_table(&folder.join("numbers.csv"), false)?;
    write_table(&folder.join("factors.csv"), true)?;
    std::fs::copy(root().join("examples/penguins.csv"), folder.join("penguins.csv"))?;
    ensure!(command("fit numbers.csv y~. --save model.json").status()?.success(), "leastsq could not fit the table");
    let tenfold = format!("fit {}y~.", "numbers.csv ".repeat(10));
    let short = |kind: &str| format!("fit {}y~.", (0..2000).map(|i| format!("short/{i}.{kind} ")).collect::<String>());
    let (short_csv, short_parquet) = (short("csv"), short("parquet"));
    let mut jobs = vec![
        ("CSV, 2M x 21", "fit numbers.csv y~.", Some("csv")),
        ("CSV, 20M x 21 (that file ten times)", &tenfold, None),
        ("CSV with factors, 2M x 23", "fit factors.csv y~.", Some("factors")),
        ("CSV with HC3 errors", "fit numbers.csv y~. --robust hc3", None),
        ("predict, CSV to CSV", "predict model.json numbers.csv", Some("predict")),
        ("penguins, 344 rows", "fit penguins.csv body_mass_g~.", None),
    ];
    if let Some(peers) = &context.peers {
        peers.run("files", &json!({ "kind": "convert", "folder": folder }))?;
        jobs.push(("Parquet, 2M x 21", "fit numbers.parquet y~.", Some("parquet")));
        jobs.push(("the same rows in 2000 CSV files", &short_csv, Some("short-csv")));
        jobs.push(("the same rows in 2000 Parquet files", &short_parquet, Some("short-parquet")));
    }
    let mut table = Table::new("Files, whole process", "Peak MB");
    for (name, arguments, kind) in jobs.into_iter().filter(|job| context.wants(job.0)) {
        let (seconds, status) = time(|| command(arguments).status());
        ensure!(status?.success(), "leastsq {arguments} failed");
        table.ours(name, "leastsq", seconds, peak_memory(&mut command(arguments))?, String::new());
        if let (Some(peers), Some(kind)) = (&context.peers, kind) {
            table.peers(peers.run("files", &json!({ "kind": kind, "folder": folder }))?);
        }
    }
    Ok(table)
}
