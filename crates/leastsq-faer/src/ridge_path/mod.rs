//! Ridge regression at many strengths from few decompositions, with exact leave-one-out errors.
//!
//! Each method estimates its own error, and hands the strengths or rows that it cannot resolve to a more precise one.
//! `lambdas` are in falling order throughout.

mod dual;
mod leave_one_out;
mod primal;
mod reduction;

use leastsq_core::{Coefficients, Error, Path, PathPoint, Penalty, Problem, Result};
use leastsq_linalg::{Gram, Moments};

use self::dual::DualPath;
use self::primal::PrimalPath;
use self::reduction::Reduction;

/// A ridge path, and how well each of its fits predicts rows that were left out one at a time.
#[derive(Clone, Debug)]
pub struct LeaveOneOut {
    /// The fits on all rows.
    pub path: Path,
    /// The weighted mean squared error at each strength.
    pub errors: Vec<f64>,
    /// The weighted standard deviation of the rows' squared errors.
    pub deviations: Vec<f64>,
}

/// For each strength, the weighted sums of the second and the fourth power of the rows' errors, in a frame.
struct ErrorSums(Vec<[f64; 2]>);

impl ErrorSums {
    fn zeros(lambda_count: usize) -> Self {
        Self(vec![[0.0; 2]; lambda_count])
    }

    /// Adds rows at one strength. Each has its error times the square root of its weight, and its inverse weight.
    #[inline]
    fn add_rows(&mut self, lambda_index: usize, rows: impl IntoIterator<Item = (f64, f64)>) {
        let add_row = |[second, fourth]: [f64; 2], (error, inverse_weight): (f64, f64)| {
            [second + error * error, fourth + error.powi(4) * inverse_weight]
        };
        self.0[lambda_index] = rows.into_iter().fold(self.0[lambda_index], add_row);
    }

    fn merge(&mut self, other: &Self) {
        self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()).for_each(|(sum, term)| *sum += term);
    }

    fn summarize(&self, moments: &Moments, path: Path) -> LeaveOneOut {
        let (total, unit) = (moments.root_weight().powi(2), moments.frame().scale[moments.frame().response()].powi(2));
        let get_statistics = |&[second, fourth]: &[f64; 2]| {
            (second / total / unit, ((fourth - second * (second / total)) / total).max(0.0).sqrt() / unit)
        };
        let (errors, deviations) = self.0.iter().map(get_statistics).unzip();
        LeaveOneOut { path, errors, deviations }
    }
}

/// Exact leave-one-out errors of the problem's ridge penalty at each of `lambdas`.
///
/// The column scales and the penalty on the sum of squares stay at their values for all rows. `gram` is the
/// problem's Gram matrix, unless it is wide.
pub fn leave_one_out(problem: &Problem<'_>, gram: Option<&Gram>, lambdas: &[f64]) -> Result<LeaveOneOut> {
    let rows = problem.rows_for("leave-one-out")?;
    if let Some(gram) = gram {
        return PrimalPath::new(problem, gram, lambdas)?.leave_one_out(problem);
    }
    let moments = Moments::of(&rows, problem.has_intercept())?;
    if let Some(dual) = DualPath::new(problem, &moments, lambdas)? {
        return Ok(dual.errors.summarize(&moments, dual.path));
    }
    let reduction = Reduction::new(problem, &moments)?;
    let mut result = reduction.run(problem, lambdas, |square, primal| primal.leave_one_out(square))?;
    result.path = reduction.expand_path(&result.path);
    Ok(result)
}

/// The path of the problem's ridge penalty. `gram` is the problem's Gram matrix, unless it is wide.
pub fn fit_ridge_path(problem: &Problem<'_>, gram: Option<&Gram>, lambdas: &[f64]) -> Result<Path> {
    if let Some(gram) = gram {
        return Ok(PrimalPath::new(problem, gram, lambdas)?.get_path());
    }
    let moments = Moments::of(&problem.rows_for("a wide ridge path")?, problem.has_intercept())?;
    match DualPath::new(problem, &moments, lambdas)? {
        Some(dual) => Ok(dual.path),
        None => fit_reduced_path(problem, &moments, lambdas),
    }
}

/// The ridge path of the rows behind a Gram matrix, or `None` if that matrix is not precise enough for it.
pub fn fit_ridge_path_to_gram(gram: &Gram, penalty: &Penalty, lambdas: &[f64]) -> Result<Option<Path>> {
    Ok(PrimalPath::if_precise(gram, penalty, lambdas)?.map(|primal| primal.get_path()))
}

/// The ridge path of a wide problem whose rows' Gram matrix is too ill-conditioned for `f64`.
pub(crate) fn fit_reduced_path(problem: &Problem<'_>, moments: &Moments, lambdas: &[f64]) -> Result<Path> {
    let reduction = Reduction::new(problem, moments)?;
    Ok(reduction.expand_path(&reduction.run(problem, lambdas, |_, primal| Ok(primal.get_path()))?))
}

fn build_path(lambdas: &[f64], get_coefficients: impl Fn(usize) -> Coefficients) -> Path {
    let get_point = |(index, &lambda): (usize, &f64)| PathPoint::from_coefficients(lambda, &get_coefficients(index));
    Path { points: lambdas.iter().enumerate().map(get_point).collect() }
}

fn report_decomposition_failure(error: impl std::fmt::Debug) -> Error {
    let reason = format!("a decomposition for the ridge path failed ({error:?}); rescale the columns");
    Error::Failed { solver: "direct".to_owned(), reason }
}
