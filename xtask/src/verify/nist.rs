//! NIST's Statistical Reference Datasets for linear regression, read as published.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use leastsq::Options;
use leastsq::lab::{Case, Check, Data, Entrant, Outcome, conform};

const DEFAULT_SOLVER_DIGITS: f64 = 13.0;

/// The lines that the header points to, as in `Data (lines 61 to 71)`.
fn section<'a>(text: &'a str, name: &str) -> Option<Vec<Vec<&'a str>>> {
    let pointer = text
        .lines()
        .find_map(|line| line.trim().strip_prefix(name)?.trim().strip_prefix("(lines ")?.strip_suffix(')'))?;
    let (first, last) = pointer.split_once(" to ")?;
    let lines = text.lines().take(last.trim().parse().ok()?).skip(first.trim().parse::<usize>().ok()?.checked_sub(1)?);
    Some(lines.map(|line| line.split_whitespace().collect()).collect())
}

/// The data, and the certified coefficients with the intercept first.
fn read(file: &Path) -> Result<(Data, Vec<f64>)> {
    let text = std::fs::read_to_string(file)?;
    let (rows, certificate) =
        section(&text, "Data").zip(section(&text, "Certified Values")).context("it lacks NIST's header")?;
    let parameter = |fields: &Vec<&str>| {
        Some((fields.first()?.strip_prefix('B')?.parse::<usize>().ok()?, fields.get(1)?.parse::<f64>().ok()?))
    };
    let (numbers, certified): (Vec<usize>, Vec<f64>) = certificate.iter().filter_map(parameter).unzip();
    let (width, degree) =
        rows.first().map(Vec::len).zip(numbers.last()).context("it has no data or no certified values")?;
    let terms = if width == 2 { format!("poly(x1, {degree}, raw = TRUE)") } else { ".".to_owned() };
    let header: Vec<String> = (0..width).map(|j| format!("x{j}")).collect();
    let table = tempfile::NamedTempFile::new()?;
    std::fs::write(&table, rows.iter().fold(header.join(","), |text, row| text + "\n" + &row.join(",")))?;
    Ok((super::read_table(table.path(), &format!("x0 ~ {} + {terms}", u8::from(numbers[0] == 0)), None)?, certified))
}

/// The usual checks against the oracle, but with the digits counted against the certificates.
pub fn checks(folder: &Path, entrants: &[Entrant]) -> Result<Vec<Check>> {
    let entries = std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?;
    let mut files: Vec<PathBuf> = entries
        .filter_map(|entry| Some(entry.ok()?.path()))
        .filter(|file| file.extension().is_some_and(|end| end == "dat"))
        .collect();
    ensure!(!files.is_empty(), "{} has no .dat files", folder.display());
    files.sort();
    let mut checks = Vec::new();
    for file in files {
        let (data, certified) = read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        let name = format!("NIST {}", file.file_stem().unwrap_or_default().display());
        let case = Case { hard: true, digits: DEFAULT_SOLVER_DIGITS, ..Case::new(name, data) };
        for (mut check, entrant) in conform(entrants, std::slice::from_ref(&case))?.into_iter().zip(entrants) {
            let options = Options { best_effort: true, epochs: Some(Case::HARD_EPOCHS), ..entrant.options.clone() };
            if let (Some(score), Ok(fit)) =
                (&mut check.score, case.data.problem()?.fit_with(&*entrant.solver, &options))
            {
                let found = case.data.intercept.then_some(fit.intercept).into_iter().chain(fit.coefficients);
                let error =
                    found.zip(&certified).map(|(found, wanted)| (found / wanted - 1.0).abs()).fold(0.0, f64::max);
                // The certificates have 15 digits.
                score.digits = (-error.log10()).clamp(0.0, 15.0);
                if entrant.promises_digits && score.digits < DEFAULT_SOLVER_DIGITS {
                    (check.outcome, check.reason) =
                        (Outcome::Failed, Some("it owes 13 digits of the certificate".to_owned()));
                }
            }
            checks.push(check);
        }
    }
    Ok(checks)
}
