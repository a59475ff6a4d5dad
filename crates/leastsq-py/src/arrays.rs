//! Fits on NumPy arrays, which are read in place.

use leastsq::lab::{RaceSettings, race};
use leastsq::ndarray::{Array2, ArrayView1, ArrayView2};
use leastsq::stats::Inference;
use leastsq::*;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyDict;

use crate::convert::{Rendered, exception, from_json, render, to_json};
use crate::worker::{Cancel, run};

/// Up to this many elements a direct fit is over before another thread could wake.
const TINY: usize = 2000;

/// `(x, y, weights)`.
#[derive(FromPyObject)]
pub struct Arrays(Py<PyArray2<f64>>, Py<PyArray1<f64>>, Option<Py<PyArray1<f64>>>);

#[derive(Clone, Copy)]
struct Views<'a>(ArrayView2<'a, f64>, ArrayView1<'a, f64>, Option<ArrayView1<'a, f64>>);

impl Arrays {
    /// Runs `work` on this thread, without the GIL.
    fn run_in_place<T: Send>(self, py: Python<'_>, work: impl FnOnce(Views<'_>) -> Result<T> + Send) -> PyResult<T> {
        let (x, y) = (self.0.bind(py).try_readonly()?, self.1.bind(py).try_readonly()?);
        let weights = self.2.as_ref().map(|weights| weights.bind(py).try_readonly()).transpose()?;
        let views = Views(x.as_array(), y.as_array(), weights.as_ref().map(|weights| weights.as_array()));
        py.detach(|| work(views)).map_err(exception)
    }

    /// Runs `work` on a worker, which keeps the arrays alive until it has stopped.
    fn run<T: Send + 'static>(
        self,
        py: Python<'_>,
        work: impl FnOnce(Views<'_>, &Cancel) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let cancel = Cancel::default();
        run(py, &cancel.clone(), move || Python::attach(|py| self.run_in_place(py, |views| work(views, &cancel))))
    }
}

impl<'a> Views<'a> {
    fn problem(self) -> Result<Problem<'a>> {
        let problem = Problem::new(self.0, self.1)?;
        self.2.map_or(Ok(problem.clone()), |weights| problem.weights(weights))
    }
}

/// The fields of `leastsq._settings.Settings`.
#[derive(FromPyObject)]
pub struct Settings {
    intercept: bool,
    strength: f64,
    l1_ratio: f64,
    standardize: bool,
    solver: String,
    epochs: Option<usize>,
    tolerance: Option<f64>,
    seed: Option<u64>,
    threads: Option<usize>,
    start: Option<(f64, Vec<f64>)>,
}

impl Settings {
    fn apply<'a>(&self, problem: Problem<'a>) -> Result<Problem<'a>> {
        let penalty = Penalty::elastic_net(self.strength, self.l1_ratio).standardize(self.standardize);
        problem.intercept(self.intercept).collinear(Collinear::MinNorm).penalty(penalty)
    }

    /// A solver's own settings win over the estimator's.
    fn solver(&self, cancel: &Cancel) -> Result<(std::sync::Arc<dyn Solver>, Options)> {
        let spec: SolverSpec = self.solver.parse()?;
        let (solver, own) = (spec.solver(), spec.options);
        let options = Options {
            tolerance: own.tolerance.or(self.tolerance.map(|tolerance| tolerance.min(solver.tolerance()))),
            epochs: own.epochs.or(self.epochs),
            seed: own.seed ^ self.seed.unwrap_or(0),
            threads: own.threads.or(self.threads),
            start: self
                .start
                .clone()
                .map_or(Start::Zero, |(intercept, slopes)| Start::At(Coefficients { intercept, slopes })),
            cancel: Some(cancel.clone()),
            ..own
        };
        Ok((solver, options))
    }
}

fn describe(py: Python<'_>, n_rows: usize, fit: Fit, root: Option<Array2<f64>>) -> PyResult<Bound<'_, PyDict>> {
    let found = PyDict::new(py);
    found.set_item("intercept", fit.intercept)?;
    found.set_item("coefficients", fit.coefficients.into_pyarray(py))?;
    found.set_item("rank", fit.rank)?;
    found.set_item("epochs", fit.epochs)?;
    found.set_item("gap", fit.duality_gap.map_or(0.0, |share| share * fit.objective))?;
    found.set_item("route", fit.route)?;
    found.set_item("n_rows", n_rows)?;
    found.set_item("root", root.map(|root| root.into_pyarray(py)))?;
    Ok(found)
}

#[pyfunction]
pub fn fit_arrays(py: Python<'_>, arrays: Arrays, settings: Settings) -> PyResult<Bound<'_, PyDict>> {
    let x = arrays.0.bind(py);
    let (row_count, is_small) = (x.shape()[0], x.len() <= TINY && x.shape()[1] <= 32);
    let is_tiny = is_small && settings.solver == "auto" && settings.threads.is_none();
    let work = move |views: Views<'_>, cancel: &Cancel| {
        let ((solver, options), problem) = (settings.solver(cancel)?, settings.apply(views.problem()?)?);
        problem.fit_with_root(&*solver, &options)
    };
    let (fit, root) = if is_tiny {
        arrays.run_in_place(py, |views| work(views, &Cancel::default()))?
    } else {
        arrays.run(py, work)?
    };
    // scikit-learn has a singular value for a row of no weight too.
    describe(py, row_count, fit, root)
}

/// An automatic grid of `count` strengths, down to `ratio` times the least that keeps every feature out.
#[pyfunction]
pub fn lambdas(py: Python<'_>, arrays: Arrays, settings: Settings, count: usize, ratio: f64) -> PyResult<Vec<f64>> {
    let grid = Grid::Automatic { count, ratio: Some(ratio) };
    arrays.run(py, move |views, cancel| {
        leastsq::lambdas(&settings.apply(views.problem()?)?, &grid, &settings.solver(cancel)?.1)
    })
}

/// A row for each strength, from the strongest down: the intercept and then the coefficients.
#[pyfunction]
pub fn path(
    py: Python<'_>,
    arrays: Arrays,
    settings: Settings,
    lambdas: Vec<f64>,
) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let table = arrays.run(py, move |views, cancel| {
        let path =
            leastsq::path(&settings.apply(views.problem()?)?, &Grid::Given(lambdas), &settings.solver(cancel)?.1)?;
        let mut table = Array2::zeros((path.points.len(), views.0.ncols() + 1));
        for (mut row, point) in table.rows_mut().into_iter().zip(path.points) {
            row[0] = point.intercept;
            point.nonzero.into_iter().for_each(|(j, value)| row[j + 1] = value);
        }
        Ok(table)
    })?;
    Ok(table.into_pyarray(py))
}

/// `(lambda, error, fold errors)` for each L1 ratio in turn, from the strongest penalty down.
///
/// With no labels it is leave-one-out.
#[pyfunction]
pub fn cross_validate(
    py: Python<'_>,
    arrays: Arrays,
    settings: Settings,
    l1_ratios: Vec<f64>,
    grid: Strengths,
    labels: Option<PyReadonlyArray1<'_, usize>>,
) -> PyResult<Vec<(f64, f64, Vec<f64>)>> {
    let plan = CrossValidation {
        l1_ratios,
        grid: match grid {
            Strengths::Automatic(count, ratio) => Grid::Automatic { count, ratio: Some(ratio) },
            Strengths::Given(lambdas) => Grid::Given(lambdas),
        },
        folds: labels.map_or(Folds::LeaveOneOut, |labels| Folds::Given(labels.as_array().to_vec())),
        select: Select::Min,
    };
    let (points, _) = arrays.run(py, move |views, cancel| {
        settings.apply(views.problem()?)?.run(&settings.solver(cancel)?.1, |problem| plan.errors(problem, 0))
    })?;
    Ok(points.into_iter().map(|point| (point.lambda, point.cv_error, point.fold_errors)).collect())
}

/// `(count, ratio)`, or a list of floats.
#[derive(FromPyObject)]
pub enum Strengths {
    Automatic(usize, f64),
    Given(Vec<f64>),
}

#[pyfunction]
pub fn compare(
    py: Python<'_>,
    arrays: Arrays,
    settings: Settings,
    solvers: Vec<String>,
    rules: (f64, f64, usize),
) -> PyResult<Rendered> {
    let (target, time_limit, repeats) = rules;
    arrays.run(py, move |views, cancel| {
        let specs: Vec<SolverSpec> = if solvers.is_empty() {
            SolverSpec::all().collect()
        } else {
            solvers.iter().map(|name| name.parse()).collect::<Result<_>>()?
        };
        let mut entrants: Vec<_> = specs.iter().map(SolverSpec::entrant).collect();
        entrants.iter_mut().for_each(|entrant| entrant.options.cancel = Some(cancel.clone()));
        let problem = settings.apply(views.problem()?)?.collinear(Collinear::Alias);
        let race = race(&problem, &entrants, &Auto::default(), RaceSettings { target, time_limit, repeats })?;
        let mut document =
            leastsq_report::race(&format!("{} rows, {} columns", problem.n_rows(), problem.n_features()), &race);
        document.charts = leastsq_report::race_charts(race.solvers.iter());
        Ok(render(&race, &document))
    })
}

#[pyfunction]
pub fn summarize(py: Python<'_>, arrays: Arrays) -> PyResult<String> {
    arrays.run(py, |views, _| match views.problem() {
        Err(Error::NoRows) => Ok(to_json(&Summary::empty(views.0.ncols()))),
        problem => Ok(to_json(&problem?.summary()?)),
    })
}

#[pyfunction]
pub fn merge_summaries(py: Python<'_>, first: PyBackedStr, others: Vec<PyBackedStr>) -> PyResult<String> {
    run(py, &Cancel::default(), move || {
        let mut merged: Summary = from_json(&first)?;
        others
            .iter()
            .try_for_each(|other| merged.merge(&from_json(other)?).map_err(|error| exception(Error::from(error))))?;
        Ok(to_json(&merged))
    })
}

/// With `per_weight`, the strength is divided by the total weight, as scikit-learn's ridge needs.
#[pyfunction]
pub fn fit_summary<'py>(
    py: Python<'py>,
    summary: PyBackedStr,
    mut settings: Settings,
    per_weight: bool,
) -> PyResult<Bound<'py, PyDict>> {
    let cancel = Cancel::default();
    let workers_cancel = cancel.clone();
    let mut fit_parsed = move |summary: Summary| -> tables::Result<_> {
        let problem = Problem::from_summary(&summary)?;
        settings.strength /= if per_weight { summary.total_weight() } else { 1.0 };
        let ((solver, options), problem) = (settings.solver(&workers_cancel)?, settings.apply(problem)?);
        let (fit, factor) = problem.fit_with_factor(&*solver, &options)?;
        let root = factor.as_ref().and_then(|factor| problem.root(factor));
        let estimates = factor.map(|factor| Inference::new(&problem, &fit, factor).estimates(0.95)).transpose()?;
        Ok((
            fit,
            root,
            estimates.and_then(|estimates| {
                estimates.iter().map(|estimate| estimate.std_error).collect::<Option<Vec<f64>>>()
            }),
        ))
    };
    let (fit, root, errors) = run(py, &cancel, move || fit_parsed(from_json(&summary)?).map_err(exception))?;
    let found = describe(py, fit.n_rows, fit, root)?;
    found.set_item("std_errors", errors)?;
    Ok(found)
}
