//! `leastsq anova`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use leastsq::stats::AnovaType;
use leastsq::tables::{anova, anova_nested};

use crate::arguments::{Rows, Usage};
use crate::output::Output;

#[derive(Args)]
#[command(
    override_usage = "leastsq anova [OPTIONS] <DATA>... <FORMULA> [LARGER_FORMULA]",
    after_help = "Examples:
  leastsq anova examples/penguins.csv 'body_mass_g ~ species * sex' --type 2
  leastsq anova examples/diabetes.csv 'target ~ bmi' 'target ~ bmi + bp + s5'"
)]
pub struct Anova {
    /// The table's files, a formula, and perhaps a larger formula to test against it
    #[arg(required = true, num_args = 2.., value_name = "DATA AND FORMULAS")]
    arguments: Vec<PathBuf>,
    /// Test each term after those before it (1), or after all that do not contain it (2) [default: 1]
    #[arg(long = "type", value_parser = ["1", "2"])]
    kind: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    rows: Rows,
}

impl Anova {
    pub fn run(self) -> Result<()> {
        let is_formula = |argument: &Path| argument.to_string_lossy().contains('~') && !argument.exists();
        let nested = self.arguments.len() > 2 && is_formula(&self.arguments[self.arguments.len() - 2]);
        let (data, formulas) = self.arguments.split_at(self.arguments.len() - 1 - usize::from(nested));
        let formulas: Vec<_> = formulas.iter().map(|formula| formula.to_string_lossy()).collect();
        let (table, request) = self.rows.open(data, &formulas[0])?;
        let (title, result) = match (formulas.get(1), self.kind.as_deref()) {
            (Some(_), Some(_)) => Err(Usage("--type is for one formula; leave it out to compare two".to_owned()))?,
            (Some(larger), None) => {
                (format!("{larger} against {}", request.formula), anova_nested(&table, &request, &larger.parse()?)?)
            }
            (None, Some("2")) => {
                (format!("{} (type 2)", request.formula), anova(&table, &request, AnovaType::Marginal)?)
            }
            (None, _) => (format!("{} (type 1)", request.formula), anova(&table, &request, AnovaType::Sequential)?),
        };
        self.output.print(&leastsq_report::anova(&title, &result), &result)
    }
}
