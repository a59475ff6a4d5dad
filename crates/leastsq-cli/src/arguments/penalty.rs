//! Options that set the penalty.

use anyhow::Result;
use clap::Args;
use leastsq::Penalty;

use super::{Usage, lambda, not_negative, ratio};

#[derive(Args)]
#[command(next_help_heading = "Penalty")]
pub struct Scaling {
    /// Penalise the coefficients in the data's units, not standardised ones
    #[arg(long)]
    no_standardize: bool,
    /// A multiple of the penalty for each coefficient but the intercept; 0 spares one
    #[arg(long, value_name = "F,...", value_delimiter = ',', value_parser = not_negative)]
    penalty_factors: Option<Vec<f64>>,
}

impl Scaling {
    pub fn apply(&self, penalty: Penalty) -> Penalty {
        let mut penalty = penalty.standardize(!self.no_standardize);
        penalty.factors.clone_from(&self.penalty_factors);
        penalty
    }
}

#[derive(Args)]
#[command(next_help_heading = "Penalty")]
pub struct Penalized {
    /// A squared penalty of this strength
    #[arg(long, value_name = "LAMBDA", group = "penalty", value_parser = lambda, allow_negative_numbers = true)]
    ridge: Option<f64>,
    /// An absolute penalty of this strength
    #[arg(long, value_name = "LAMBDA", group = "penalty", value_parser = lambda, allow_negative_numbers = true)]
    lasso: Option<f64>,
    /// A mix of the two
    #[arg(long, value_name = "LAMBDA", group = "penalty", value_parser = lambda, allow_negative_numbers = true)]
    elastic_net: Option<f64>,
    /// The absolute part's share in --elastic-net [default: 0.5]
    #[arg(long, value_name = "A", requires = "elastic_net", conflicts_with_all = ["ridge", "lasso"], value_parser = ratio, allow_negative_numbers = true)]
    l1_ratio: Option<f64>,
    #[command(flatten)]
    scaling: Scaling,
}

impl Penalized {
    pub fn penalty(&self) -> Result<Penalty> {
        if self.ridge.or(self.lasso).or(self.elastic_net).is_none()
            && (self.scaling.no_standardize || self.scaling.penalty_factors.is_some())
        {
            Err(Usage(
                "--no-standardize and --penalty-factors shape a penalty; add --ridge, --lasso or --elastic-net"
                    .to_owned(),
            ))?;
        }
        let mixed = self.elastic_net.map(|lambda| Penalty::elastic_net(lambda, self.l1_ratio.unwrap_or(0.5)));
        Ok(self
            .scaling
            .apply(self.ridge.map(Penalty::ridge).or(self.lasso.map(Penalty::lasso)).or(mixed).unwrap_or_default()))
    }
}
