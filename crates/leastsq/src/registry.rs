//! The one list of solvers, and solvers by name.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use leastsq_cd::CoordinateDescent;
use leastsq_core::{Error, Options, Result, Solver};
use leastsq_faer::{Direct, Normal, Qr, Svd};
use leastsq_sgd::{Descent, Gd, Lsqr, MiniBatch, Sgd, Svrg};

use crate::Auto;

/// A solver that can be asked for by name.
#[derive(Clone, Copy, Debug)]
pub struct SolverInfo {
    /// Its name.
    pub name: &'static str,
    /// What it does, in a line.
    pub method: &'static str,
    /// The method settings that it takes. All take `epochs`, `tolerance`, `seed` and `threads` as well.
    pub settings: &'static [&'static str],
    build: fn(Descent) -> Arc<dyn Solver>,
}

const fn info(
    name: &'static str,
    method: &'static str,
    settings: &'static [&'static str],
    build: fn(Descent) -> Arc<dyn Solver>,
) -> SolverInfo {
    SolverInfo { name, method, settings, build }
}

const BATCHED: &[&str] = &["batch_size", "learning_rate", "schedule", "momentum", "averaging", "shuffle"];
const DESCENT: &[&str] = BATCHED.split_at(1).1;

/// Every solver in this build. `verify`, the benchmarks and the races all run this list.
pub const SOLVERS: &[SolverInfo] = &[
    info("auto", "direct, or cd under an L1 penalty", &[], |_| Arc::new(Auto::default())),
    info("direct", "Gram matrix with refinement, in the precision that conditioning demands", &[], |_| {
        Arc::new(Direct)
    }),
    info("normal", "textbook normal equations by Cholesky", &[], |_| Arc::new(Normal)),
    info("qr", "Householder QR", &[], |_| Arc::new(Qr)),
    info("svd", "singular value decomposition", &[], |_| Arc::new(Svd)),
    info("gd", "gradient descent on all rows", DESCENT, |settings| Arc::new(Gd(settings))),
    info("sgd", "gradient descent on one row a step", DESCENT, |settings| Arc::new(Sgd(settings))),
    info("minibatch", "gradient descent on a batch of rows a step, on all cores", BATCHED, |settings| {
        Arc::new(MiniBatch(settings))
    }),
    info("svrg", "preconditioned, variance-reduced mini-batch descent", &["batch_size"], |settings| {
        Arc::new(Svrg { batch_size: settings.batch_size })
    }),
    info("lsqr", "the LSQR Krylov method", &[], |_| Arc::new(Lsqr)),
    info("cd", "coordinate descent with an exact finish", &[], |_| Arc::new(CoordinateDescent)),
    #[cfg(feature = "linfa")]
    info("linfa", "linfa-linear, or linfa-elasticnet under a penalty", &[], |_| Arc::new(leastsq_linfa::Linfa)),
];

/// A solver with its settings, written as `NAME` or `NAME:key=value,key=value`.
///
/// ```
/// let spec: leastsq::SolverSpec = "minibatch:batch_size=64,learning_rate=0.01".parse()?;
/// assert_eq!(spec.solver().name(), "minibatch");
/// # Ok::<(), leastsq::Error>(())
/// ```
#[derive(Clone)]
pub struct SolverSpec {
    info: &'static SolverInfo,
    descent: Descent,
    label: String,
    /// The run options among its settings.
    pub options: Options,
}

impl SolverSpec {
    /// Every solver, with default settings.
    pub fn all() -> impl Iterator<Item = Self> {
        SOLVERS.iter().map(|info| Self {
            info,
            descent: Descent::default(),
            label: info.name.to_owned(),
            options: Options::default(),
        })
    }

    /// The solver.
    pub fn solver(&self) -> Arc<dyn Solver> {
        (self.info.build)(self.descent.clone())
    }

    /// Changes one setting. Hyphens in the key count as underscores.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        fn parse<T: FromStr>(name: &'static str, value: &str, expected: &'static str) -> Result<Option<T>> {
            value.parse().map(Some).map_err(|_| Error::Setting {
                name,
                value: format!("{value:?}"),
                expected: expected.into(),
            })
        }
        let (key, info, descent) = (key.replace('-', "_"), self.info, &mut self.descent);
        let (whole, flag) = ("a whole number", "true or false");
        match key.as_str() {
            "epochs" => self.options.epochs = parse("number of epochs", value, whole)?,
            "tolerance" => self.options.tolerance = parse("tolerance", value, "a number")?,
            "seed" => self.options.seed = parse("seed", value, whole)?.unwrap_or_default(),
            "threads" => self.options.threads = parse("number of threads", value, whole)?,
            key if !info.settings.contains(&key) => {
                let known = [info.settings, &["epochs", "tolerance", "seed", "threads"]].concat().join(", ");
                return Error::check_setting(
                    false,
                    "setting",
                    format!("{key:?}"),
                    format!("one that the solver {} has: {known}", info.name),
                );
            }
            "learning_rate" => descent.learning_rate = parse("learning rate", value, "a number")?,
            "batch_size" => descent.batch_size = parse("batch size", value, whole)?,
            "schedule" => {
                descent.schedule = parse("schedule", value, "constant, inverse-sqrt, inverse-time or cosine")?
            }
            "momentum" => descent.momentum = parse("momentum", value, "a number")?,
            "averaging" => descent.averaging = parse("averaging", value, flag)?,
            _ => descent.shuffle = parse("shuffling", value, flag)?.unwrap_or(true),
        }
        self.descent.validate()?;
        self.label = format!("{}{}{key}={value}", self.label, if self.label.contains(':') { ',' } else { ':' });
        Ok(())
    }

    /// The solver as an entrant for the conformance suite or a race.
    #[cfg(feature = "lab")]
    pub fn entrant(&self) -> leastsq_lab::Entrant {
        let promises_digits = ["auto", "direct"].contains(&self.info.name);
        leastsq_lab::Entrant {
            label: self.label.clone(),
            solver: self.solver(),
            options: self.options.clone(),
            promises_digits,
        }
    }
}

impl FromStr for SolverSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, settings) = text.split_once(':').unwrap_or((text, ""));
        let mut spec = Self::all().find(|spec| spec.info.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let names: Vec<&str> = SOLVERS.iter().map(|info| info.name).collect();
            Error::Setting {
                name: "solver",
                value: format!("{name:?}"),
                expected: format!("one of {}", names.join(", ")).into(),
            }
        })?;
        for setting in settings.split(',').filter(|setting| !setting.trim().is_empty()) {
            let (key, value) = setting.split_once('=').unwrap_or((setting, ""));
            spec.set(key.trim(), value.trim())?;
        }
        Ok(spec)
    }
}

impl fmt::Display for SolverSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}
