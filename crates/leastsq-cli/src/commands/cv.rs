//! `leastsq cv`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use leastsq::tables::{OutputKind, Regression};
use leastsq::{CrossValidation, Folds, Grid, Penalty, Select};
use leastsq_report as report;

use crate::arguments::{Input, Scaling, count, lambda, positive, ratio};
use crate::output::{Output, Pages};
use crate::output_files::{Overwrite, save};

fn folds(text: &str) -> Result<Folds, &'static str> {
    match text.parse() {
        Ok(count @ 2..) => Ok(Folds::Random(count)),
        _ if text.eq_ignore_ascii_case("loo") => Ok(Folds::LeaveOneOut),
        _ => Err("it must be loo, or a number of folds from 2 up"),
    }
}

#[derive(Args)]
#[command(after_help = "Examples:
  leastsq cv examples/diabetes.csv 'target ~ .' --select 1se --report cv.html
  leastsq cv examples/diabetes.csv 'target ~ .' --l1-ratio 0 --folds loo")]
pub struct Cv {
    /// The L1 ratios to try, from 0 (ridge) to 1 (lasso)
    #[arg(long, value_name = "A,...", value_delimiter = ',', default_value = "1", value_parser = ratio, allow_hyphen_values = true)]
    l1_ratio: Vec<f64>,
    /// The strengths to try [default: an automatic grid]
    #[arg(long, value_name = "L,...", value_delimiter = ',', value_parser = lambda, allow_hyphen_values = true)]
    lambdas: Option<Vec<f64>>,
    /// The size of the automatic grid
    #[arg(long, value_name = "N", default_value = "100", value_parser = count(10_000), conflicts_with = "lambdas")]
    n_lambdas: usize,
    /// The automatic grid's last strength over its first
    #[arg(long, value_name = "RATIO", value_parser = positive, conflicts_with = "lambdas")]
    lambda_ratio: Option<f64>,
    /// The number of folds, or loo to leave one row out at a time [default: 10]
    #[arg(long, value_name = "K|loo", value_parser = folds)]
    folds: Option<Folds>,
    /// A column that gives each row's fold
    #[arg(long, value_name = "COLUMN", conflicts_with = "folds")]
    fold_column: Option<String>,
    /// Refit at the least error, or at the strongest penalty within one standard error of it
    #[arg(long, default_value = "min", value_parser = ["min", "1se"])]
    select: String,
    /// Seeds the folds
    #[arg(long, default_value = "0")]
    seed: u64,
    #[command(flatten)]
    scaling: Scaling,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pages: Pages,
    #[command(flatten)]
    overwrite: Overwrite,
    /// Save the refitted model, for predict and score
    #[arg(long, value_name = "FILE.json")]
    save: Option<PathBuf>,
    #[command(flatten)]
    input: Input,
}

impl Cv {
    pub fn run(self) -> Result<()> {
        self.overwrite
            .check_paths(&self.input.data, &[(&self.save, OutputKind::Model), self.pages.describe_report()])?;
        let (table, mut request) = self.input.open()?;
        (request.roles.groups, request.penalty, request.options.seed) =
            (self.fold_column, self.scaling.apply(Penalty::default()), self.seed);
        let settings = CrossValidation {
            l1_ratios: self.l1_ratio,
            grid: self.lambdas.map_or(Grid::Automatic { count: self.n_lambdas, ratio: self.lambda_ratio }, Grid::Given),
            folds: self.folds.unwrap_or_default(),
            select: if self.select == "min" { Select::Min } else { Select::OneStandardError },
        };
        let (regression, result) = Regression::cross_validated(&table, &request, &settings)?;
        let mut summary = regression.summary(0.95, None)?;
        if result.path.points.len() > 1
            && result.path.points.last().is_some_and(|last| last.lambda == result.lambda_min && last.lambda > 0.0)
        {
            summary.notices.push("the error is least at the end of the grid; weaker penalties (--lambdas or --lambda-ratio) may do better".to_owned());
        }
        let mut document = report::cv(&result, &summary);
        if self.pages.are_wanted() {
            document.charts = report::cv_charts(&result, &regression.encoder().feature_names());
            self.pages.write(&document, &self.overwrite)?;
        }
        self.save.iter().try_for_each(|file| save(file, &regression.model().to_json()))?;
        let json = serde_json::json!({
            "formula": summary.formula,
            "n_rows": summary.n_rows,
            "n_dropped": summary.n_dropped,
            "path": result.points,
            "l1_ratio": result.penalty.l1_ratio,
            "lambda_min": result.lambda_min,
            "lambda_1se": result.lambda_1se,
            "select": settings.select,
            "selected": result.penalty.lambda,
            "coefficients": summary.coefficients,
            "duality_gap": summary.duality_gap,
            "notices": summary.notices,
        });
        self.output.print(&document, &json)
    }
}
