//! `leastsq check`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use leastsq::stats::Checks;
use leastsq::tables::{FitSummary, Hold, Regression};
use leastsq_report::{self as report, Document};

use crate::arguments::{Input, Solving};
use crate::output::{Output, Pages};
use crate::output_files::Overwrite;

#[derive(Args)]
#[command(after_help = "Example:\n  leastsq check examples/engel.csv 'foodexp ~ income' --report check.html")]
pub struct Check {
    /// How many influential rows to list
    #[arg(long, value_name = "N", default_value = "10")]
    top: usize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    overwrite: Overwrite,
    /// Write each row's fitted value, residual, leverage and influence
    #[arg(long, value_name = "FILE.csv")]
    rows: Option<PathBuf>,
    #[command(flatten)]
    solving: Solving,
    #[command(flatten)]
    input: Input,
}

impl Check {
    pub fn run(self) -> Result<()> {
        self.overwrite.check_paths(
            &self.input.data,
            &[self.pages.describe_report(), (&self.rows, crate::csv::get_rows_kind())],
        )?;
        let (table, mut request) = self.input.open()?;
        self.solving.apply(&mut request)?;
        let regression = Regression::with_hold(&table, &request, Hold::Always)?;
        let (summary, checks) = (regression.summary(0.95, None)?, regression.check(self.top)?);
        self.rows.iter().try_for_each(|file| crate::csv::write_rows(file, &regression))?;
        if self.pages.are_wanted() {
            self.pages.write(&page(&regression, &summary, Some(&checks))?, &self.overwrite)?;
        }
        let (mut document, mut json) = (report::checks(&summary.formula, &checks), serde_json::to_value(&checks)?);
        (json["n_rows"], json["n_dropped"], json["notices"]) =
            (summary.n_rows.into(), summary.n_dropped.into(), summary.notices.clone().into());
        document.notices = summary.notices;
        self.output.print(&document, &json)
    }
}

/// The page of both `fit` and `check`.
pub fn page(regression: &Regression, summary: &FitSummary, checks: Option<&Checks>) -> Result<Document> {
    let mut page = report::fit(summary);
    checks.iter().for_each(|checks| page.append(report::checks("", checks)));
    page.charts = report::diagnostic_charts(regression, checks)?;
    Ok(page)
}
