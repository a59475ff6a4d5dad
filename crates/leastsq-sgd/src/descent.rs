//! The three kinds of gradient descent, and their settings.

use std::str::FromStr;

use leastsq_core::{Error, Options, Problem, Result, Solution, Solver};

use crate::monitor::Monitor;
use crate::space::{Columns, Space};

/// How the step changes with the epoch `t`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// It does not.
    Constant,
    /// As `1 / sqrt(t)`.
    InverseSqrt,
    /// As `1 / t`.
    InverseTime,
    /// Down half a cosine wave, to zero just after the last epoch.
    Cosine,
}

impl Schedule {
    pub(crate) fn factor(self, epoch: usize, budget: usize) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::InverseSqrt => 1.0 / (epoch as f64).sqrt(),
            Self::InverseTime => 1.0 / epoch as f64,
            Self::Cosine => 0.5 + 0.5 * (std::f64::consts::PI * (epoch - 1) as f64 / budget as f64).cos(),
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        match name {
            "constant" => Ok(Self::Constant),
            "inverse-sqrt" => Ok(Self::InverseSqrt),
            "inverse-time" => Ok(Self::InverseTime),
            "cosine" => Ok(Self::Cosine),
            _ => Err("one of constant, inverse-sqrt, inverse-time and cosine".to_owned()),
        }
    }
}

/// The settings of [`Gd`], [`Sgd`] and [`MiniBatch`]. Whatever is `None` is chosen from the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Descent {
    /// With a rate, the solver is the textbook loop on raw columns: `theta -= rate * mean gradient`.
    pub learning_rate: Option<f64>,
    /// The rows in a step of [`MiniBatch`].
    pub batch_size: Option<usize>,
    /// How the step changes. With a learning rate the default is constant.
    pub schedule: Option<Schedule>,
    /// The heavy-ball coefficient, from 0 to under 1. With a learning rate the default is 0.
    pub momentum: Option<f64>,
    /// Whether to return the mean of the iterates since the last epoch that was a power of two.
    /// With a learning rate the default is not to.
    pub averaging: Option<bool>,
    /// Whether to take the rows in a new random order each epoch.
    pub shuffle: bool,
}

impl Default for Descent {
    fn default() -> Self {
        Self { learning_rate: None, batch_size: None, schedule: None, momentum: None, averaging: None, shuffle: true }
    }
}

impl Descent {
    /// The textbook loop with this learning rate.
    pub fn textbook(learning_rate: f64) -> Self {
        Self { learning_rate: Some(learning_rate), ..Self::default() }
    }

    /// Checks that the settings are in range.
    pub fn validate(&self) -> Result<()> {
        let (rate, momentum) = (self.learning_rate.unwrap_or(1.0), self.momentum.unwrap_or(0.0));
        Error::check_setting(rate.is_finite() && rate > 0.0, "learning rate", rate, "finite and above 0")?;
        Error::check_setting((0.0..1.0).contains(&momentum), "momentum", momentum, "at least 0 and under 1")?;
        Error::check_setting(self.batch_size != Some(0), "batch size", 0, "at least 1")
    }

    fn solve(
        &self,
        solver: &dyn Solver,
        batch_size: Option<usize>,
        problem: &Problem<'_>,
        options: &Options,
    ) -> Result<Solution> {
        self.validate()?;
        let rows = problem.rows_for("gradient descent")?;
        let monitor = Monitor::new(solver, problem, options)?;
        let space = Space::new(&Columns::of(monitor.moments()), problem.regularization(), self.learning_rate.is_some());
        if batch_size == Some(usize::MAX) && self.averaging != Some(true) {
            crate::full::descend(self, &rows, &space, monitor)
        } else {
            crate::stochastic::descend(self, batch_size, &rows, &space, monitor)
        }
    }
}

macro_rules! descent_solver {
    ($(#[$doc:meta])* $type:ident, $name:literal, $tolerance:literal, $batch_size:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $type(pub Descent);

        impl Solver for $type {
            fn name(&self) -> &str {
                $name
            }

            fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
                problem.require(true, true)
            }

            fn tolerance(&self) -> f64 {
                $tolerance
            }

            fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
                let (fixed, given): (Option<usize>, _) = ($batch_size, self.0.batch_size);
                let allowed = fixed.is_none() || given.is_none();
                Error::check_setting(allowed, "batch size", given.unwrap_or(0), "left out, except for minibatch and svrg")?;
                self.0.solve(self, fixed.or(given), problem, options)
            }
        }
    };
}

descent_solver! {
    /// Gradient descent on all rows. Untuned, it has Nesterov momentum with restarts.
    Gd, "gd", 1e-10, Some(usize::MAX)
}
descent_solver! {
    /// Gradient descent on one row a step. Untuned, it averages its iterates.
    Sgd, "sgd", 1e-4, Some(1)
}
descent_solver! {
    /// Gradient descent on a batch of rows a step. Untuned, it runs lanes on all cores and averages them.
    MiniBatch, "minibatch", 1e-4, None
}
