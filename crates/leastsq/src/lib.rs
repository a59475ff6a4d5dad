//! Linear regression with every digit the data allows, at the speed of the normal equations.
//!
//! Describe a [`Problem`], and fit it with [`Auto`] or any other [`Solver`]. Every answer is judged: a [`Fit`] comes
//! with a proved bound on its distance from the optimum, and a solver that misses its accuracy gives an [`Error`].
//!
//! ```
//! use leastsq::ndarray::array;
//! use leastsq::{Auto, Penalty, Problem};
//!
//! let x = array![[1.0, 0.0], [2.0, 1.0], [3.0, 0.0], [4.0, 1.0]];
//! let y = array![3.0, 8.0, 7.0, 12.0];
//! let problem = Problem::new(x.view(), y.view())?;
//! let fit = problem.fit(&Auto::default())?;
//! assert_eq!((fit.intercept, &fit.coefficients[..]), (1.0, &[2.0, 3.0][..]));
//!
//! let sparse = problem.penalty(Penalty::lasso(4.0))?.fit(&Auto::default())?;
//! assert_eq!(sparse.coefficients, [0.0, 0.0]);
//! # Ok::<(), leastsq::Error>(())
//! ```

mod auto;
mod cv;
#[cfg(feature = "experiments")]
pub mod experiment;
mod path;
mod registry;
#[cfg(feature = "tables")]
pub mod tables;

pub use auto::Auto;
pub use cv::{CrossValidation, CvPoint, CvResult, Folds, Select};
pub use leastsq_cd::CoordinateDescent;
pub use leastsq_core::*;
pub use leastsq_faer::{Direct, Normal, Qr, Svd};
#[cfg(feature = "lab")]
pub use leastsq_lab as lab;
#[cfg(feature = "linfa")]
pub use leastsq_linfa::Linfa;
pub use leastsq_sgd::{Descent, Gd, Lsqr, MiniBatch, Online, Schedule, Sgd, Svrg};
pub use leastsq_stats as stats;
pub use ndarray;
pub use path::{lambdas, path};
pub use registry::{SOLVERS, SolverInfo, SolverSpec};
