//! `leastsq fit`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use leastsq::stats::Robust;
use leastsq::tables::{self, Encoder, Hold, OutputKind, Regression, Request, Table};
use leastsq::{Coefficients, Error, Start};
use leastsq_report as report;

use crate::arguments::{Input, Penalized, Solving, Usage, level};
use crate::csv::{covariance_csv, get_rows_kind, get_trace_kind, write_rows, write_trace};
use crate::output::{Output, Pages};
use crate::output_files::{Overwrite, save};

#[derive(Clone, Copy, ValueEnum)]
enum Hc {
    Hc0,
    Hc1,
    Hc2,
    Hc3,
}

#[derive(Args)]
#[command(after_help = "Examples:
  leastsq fit examples/engel.csv 'foodexp ~ income' --robust hc3
  leastsq fit examples/diabetes.csv 'target ~ .' --lasso 1 --save model.json
  leastsq fit examples/stackloss.csv 'STACKLOSS ~ .' --solver minibatch --trace trace.csv")]
pub struct Fit {
    /// Standard errors that allow for unequal variances
    #[arg(long, value_enum, ignore_case = true, group = "errors")]
    robust: Option<Hc>,
    /// Standard errors clustered by this column
    #[arg(long, value_name = "COLUMN", group = "errors")]
    cluster: Option<String>,
    /// Newey-West standard errors with this many lags
    #[arg(long, value_name = "LAGS", group = "errors")]
    hac: Option<usize>,
    /// Test linear hypotheses jointly, such as "a = b, c = 0"
    #[arg(long, value_name = "EQUATIONS", allow_hyphen_values = true)]
    test: Option<String>,
    /// The level of the confidence intervals
    #[arg(long, default_value = "0.95", value_parser = level)]
    level: f64,
    #[command(flatten)]
    penalty: Penalized,
    #[command(flatten)]
    solving: Solving,
    /// Where descent starts: zero, random, or the coefficients with the intercept first
    #[arg(long, value_name = "zero|random|V,V,...", default_value = "zero", allow_hyphen_values = true)]
    start: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    overwrite: Overwrite,
    /// Save the model, for predict and score
    #[arg(long, value_name = "FILE.json")]
    save: Option<PathBuf>,
    /// Write each row's fitted value, residual, leverage and influence
    #[arg(long, value_name = "FILE.csv")]
    rows: Option<PathBuf>,
    /// Write the coefficients' covariance matrix
    #[arg(long, value_name = "FILE.csv")]
    covariance: Option<PathBuf>,
    /// Write the loss, gradient norm and coefficients after each epoch
    #[arg(long, value_name = "FILE.csv")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

impl Fit {
    pub fn run(self) -> Result<()> {
        self.overwrite.check_paths(
            &self.input.data,
            &[
                (&self.save, OutputKind::Model),
                (&self.rows, get_rows_kind()),
                (&self.covariance, OutputKind::Covariance),
                (&self.trace, get_trace_kind()),
                self.pages.describe_report(),
            ],
        )?;
        let (table, mut request) = self.input.open()?;
        self.solving.apply(&mut request)?;
        let kind = self.robust.map(|kind| [Robust::Hc0, Robust::Hc1, Robust::Hc2, Robust::Hc3][kind as usize]);
        request.robust = kind.or(self.hac.map(Robust::Hac)).or(self.cluster.as_ref().map(|_| Robust::Cluster));
        (request.roles.groups, request.penalty) = (self.cluster.clone(), self.penalty.penalty()?);
        (request.options.start, request.options.trace) = (self.start(&table, &request)?, self.trace.is_some());
        let result = if self.pages.are_wanted() {
            Regression::with_hold(&table, &request, Hold::Always)
        } else {
            Regression::new(&table, &request)
        };
        if let Some(file) = &self.trace {
            match &result {
                Ok(regression) => write_trace(file, regression.encoder(), &regression.fit.history)?,
                Err(tables::Error::Fit(Error::Diverged { history, .. })) => {
                    write_trace(file, &encoder(&table, &request)?, history)?
                }
                Err(tables::Error::Fit(Error::NotConverged(fit))) => {
                    write_trace(file, &encoder(&table, &request)?, &fit.history)?
                }
                Err(_) => {}
            }
        }
        let regression = result?;
        let summary = regression.summary(self.level, self.test.as_deref())?;
        let document = report::fit(&summary);
        let covariance = self
            .covariance
            .as_ref()
            .map(|file| Ok::<_, anyhow::Error>((file, covariance_csv(&regression)?)))
            .transpose()?;
        self.rows.iter().try_for_each(|file| write_rows(file, &regression))?;
        covariance.iter().try_for_each(|(file, text)| save(file, text))?;
        if self.pages.are_wanted() {
            let checks = regression.inference.as_ref().map(|_| regression.check(10)).transpose()?;
            self.pages.write(&super::check::page(&regression, &summary, checks.as_ref())?, &self.overwrite)?;
        }
        self.save.iter().try_for_each(|file| save(file, &regression.model().to_json()))?;
        self.output.print(&document, &summary)
    }

    fn start(&self, table: &Arc<Table>, request: &Request) -> Result<Start> {
        let values = match self.start.as_str() {
            "zero" => return Ok(Start::Zero),
            "random" => return Ok(Start::Random),
            list => list
                .split(',')
                .map(|value| value.trim().parse().ok().filter(|value: &f64| value.is_finite()))
                .collect::<Option<Vec<f64>>>(),
        };
        let mut slopes = values.ok_or_else(|| {
            Usage(format!("--start is {:?}, but must be zero, random or numbers with commas between", self.start))
        })?;
        let encoder = encoder(table, request)?;
        let expected = encoder.n_features() + usize::from(encoder.has_intercept());
        Error::check_length("values in --start (the intercept's first)", slopes.len(), expected)?;
        Ok(Start::At(Coefficients { intercept: if encoder.has_intercept() { slopes.remove(0) } else { 0.0 }, slopes }))
    }
}

fn encoder(table: &Arc<Table>, request: &Request) -> Result<Encoder> {
    Ok(request.load(table, Hold::IfSmall)?.encoder().clone())
}
