//! One module for each command.

mod anova;
mod check;
mod compare;
mod cv;
mod entry;
mod experiment;
mod fit;
mod predict;
mod solvers;

use anyhow::Result;
use clap::{CommandFactory, Subcommand};

#[derive(Subcommand)]
pub enum Command {
    /// Fit a formula: coefficients and the regression summary
    Fit(Box<fit::Fit>),
    /// Predict new rows with a saved model
    Predict(predict::Predict),
    /// Score a saved model on other rows: RMSE, MAE, R² and interval coverage
    Score(predict::Score),
    /// Test each term, or what a larger formula adds
    Anova(Box<anova::Anova>),
    /// Check the five assumptions, and list influential rows
    Check(Box<check::Check>),
    /// Choose a penalty by cross-validation
    Cv(Box<cv::Cv>),
    /// Race the solvers on your own data
    Compare(Box<compare::Compare>),
    /// Race solvers over a grid of problems
    Experiment(experiment::Experiment),
    /// List the solvers and what each supports
    Solvers(solvers::Solvers),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = "Example:\n  leastsq completions bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// One entry of `compare`, in a process of its own
    #[command(hide = true)]
    RaceEntry(Box<entry::Entry>),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Fit(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Score(command) => command.run(),
            Self::Anova(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Cv(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Experiment(command) => command.run(),
            Self::Solvers(command) => command.run(),
            Self::RaceEntry(command) => command.run(),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "leastsq", &mut script);
                crate::output::print(&String::from_utf8(script)?)
            }
        }
    }
}
