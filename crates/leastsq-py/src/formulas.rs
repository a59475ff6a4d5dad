//! Fits on tables by formula, and saved models.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use leastsq::ndarray::Array2;
use leastsq::stats::Robust;
use leastsq::tables::{self, Analysis, Interval, Learner, Observation, OutputKind, Predictor, Regression, Request};
use leastsq::{Collinear, Penalty, SolverSpec};
use leastsq_report as report;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};

use crate::convert::{Error, Rendered, choose, exception, from_json, render, to_json};
use crate::table::Table;
use crate::worker::{Cancel, run};

/// The fields of `leastsq._formulas.Request`.
#[derive(FromPyObject)]
pub struct Wanted {
    formula: String,
    weights: Option<String>,
    frequency: Option<String>,
    strength: f64,
    l1_ratio: f64,
    standardize: bool,
    robust: Option<String>,
    cluster: Option<String>,
    hac: Option<usize>,
    solver: String,
    collinear: String,
}

impl Wanted {
    fn request(self) -> PyResult<Request> {
        let (mut request, spec) = (
            Request::new(self.formula.parse().map_err(exception)?),
            self.solver.parse::<SolverSpec>().map_err(exception)?,
        );
        let kinds = [("hc0", Robust::Hc0), ("hc1", Robust::Hc1), ("hc2", Robust::Hc2), ("hc3", Robust::Hc3)];
        let kind = self.robust.map(|word| choose("robust", &word, &kinds)).transpose()?;
        request.robust = kind.or(self.hac.map(Robust::Hac)).or(self.cluster.as_ref().map(|_| Robust::Cluster));
        request.roles = tables::Roles {
            frequencies: self.frequency.is_some(),
            weights: self.weights.or(self.frequency),
            groups: self.cluster,
        };
        request.penalty = Penalty::elastic_net(self.strength, self.l1_ratio).standardize(self.standardize);
        request.collinear =
            choose("collinear", &self.collinear, &[("alias", Collinear::Alias), ("min-norm", Collinear::MinNorm)])?;
        (request.solver, request.options) = (spec.solver(), spec.options);
        Ok(request)
    }
}

enum Known {
    WithRows(Box<Regression>),
    Summarized(Box<Analysis>),
}

impl Known {
    fn get_analysis(&self) -> &Analysis {
        match self {
            Self::WithRows(regression) => regression,
            Self::Summarized(analysis) => analysis,
        }
    }
}

#[pyclass(frozen)]
pub struct Fitted {
    known: Arc<Known>,
    cancel: Cancel,
}

impl Fitted {
    /// Runs work that reads no rows, and so has no pass to cancel.
    fn analyze<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Analysis) -> tables::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let known = self.known.clone();
        run(py, &Cancel::default(), move || work(known.get_analysis()).map_err(exception))
    }
}

#[pymethods]
impl Fitted {
    #[new]
    fn new(py: Python<'_>, table: &Table, wanted: Wanted) -> PyResult<Self> {
        let (mut request, cancel, table) = (wanted.request()?, table.cancel.clone(), table.table.clone());
        request.options.cancel = Some(cancel.clone());
        let regression = run(py, &cancel, move || Regression::new(&table, &request).map_err(exception))?;
        Ok(Self { known: Known::WithRows(regression.into()).into(), cancel })
    }

    fn summary(&self, py: Python<'_>, level: f64, test: Option<String>) -> PyResult<Rendered> {
        self.analyze(py, move |analysis| {
            analysis.summary(level, test.as_deref()).map(|summary| render(&summary, &report::fit(&summary)))
        })
    }

    fn check(&self, py: Python<'_>, top: usize, plots: bool) -> PyResult<Rendered> {
        let known = self.known.clone();
        run(py, &self.cancel, move || {
            let Known::WithRows(regression) = &*known else {
                return Err(Error::new_err(
                    "cannot give checks: a fit across a cluster keeps no rows; check a fit of a sample",
                ));
            };
            let checks = regression.check(top).map_err(exception)?;
            let mut document = report::checks(regression.encoder().formula(), &checks);
            if plots {
                document.charts = report::diagnostic_charts(regression, Some(&checks)).map_err(exception)?;
            }
            Ok(render(&checks, &document))
        })
    }

    fn get_row_notices(&self) -> Vec<String> {
        self.known.get_analysis().learner.get_row_notices().to_vec()
    }

    fn covariance<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f64>>> {
        Ok(self.analyze(py, Analysis::covariance)?.into_pyarray(py))
    }

    fn model(&self, py: Python<'_>) -> PyResult<Model> {
        self.analyze(py, |analysis| Ok(Model(analysis.model().into())))
    }
}

#[pyclass(frozen)]
pub struct Model(Arc<tables::Model>);

/// `(level, weights, scale)`.
type Usage = (f64, Option<String>, String);

fn make_predictor(model: &tables::Model, (level, weights, scale): Usage) -> PyResult<Predictor<'_>> {
    let response_scale = choose("scale", &scale, &[("formula", false), ("response", true)])?;
    Ok(Predictor { level, weights, response_scale, ..model.predictor() })
}

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, text: PyBackedBytes) -> PyResult<Self> {
        run(py, &Cancel::default(), move || Ok(Self(tables::Model::from_json(&*text).map_err(exception)?.into())))
    }

    fn to_json(&self, py: Python<'_>) -> PyResult<String> {
        let model = self.0.clone();
        run(py, &Cancel::default(), move || Ok(model.to_json()))
    }

    fn save(&self, py: Python<'_>, path: PathBuf, force: bool) -> PyResult<()> {
        // An interrupted call must not go on to write the file, so only the text is made on a worker.
        let text = self.to_json(py)?;
        let result = py.detach(|| {
            tables::check_replaceable(&path, &OutputKind::Model, force)?;
            tables::write_whole(&path, |file| file.write_all(text.as_bytes()))
        });
        let describe =
            |error: &io::Error| format!("cannot write {}: {error}", path.display()).replace("--force", "force=True");
        Ok(result.map_err(|error| io::Error::new(error.kind(), describe(&error)))?)
    }

    fn list_columns(&self, with_response: bool) -> Vec<String> {
        self.0.encoder().columns(with_response)
    }

    fn formula(&self) -> &str {
        self.0.encoder().formula()
    }

    /// A row of fit, lower and upper for each row, and the notices.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        table: &Table,
        interval: Option<&str>,
        usage: Usage,
    ) -> PyResult<(Bound<'py, PyArray2<f64>>, Vec<String>)> {
        let kinds = [("confidence", Interval::Confidence), ("prediction", Interval::Prediction)];
        let interval = interval.map(|word| choose("interval", word, &kinds)).transpose()?;
        let (model, rows) = (self.0.clone(), table.table.clone());
        let (values, notices) = run(py, &table.cancel, move || {
            let mut values = Vec::new();
            let keep = |prediction: tables::Prediction| {
                values
                    .push([prediction.fit, prediction.lower, prediction.upper].map(|value| value.unwrap_or(f64::NAN)));
                Ok::<_, tables::Error>(())
            };
            let predictor = Predictor { interval, ..make_predictor(&model, usage)? };
            let notices = predictor.predict_with_notices(&rows, keep).map_err(exception)?;
            Ok((values, notices))
        })?;
        Ok((Array2::from(values).into_pyarray(py), notices))
    }

    fn score(&self, py: Python<'_>, table: &Table, usage: Usage) -> PyResult<Rendered> {
        let (model, rows) = (self.0.clone(), table.table.clone());
        run(py, &table.cancel, move || {
            let scores = make_predictor(&model, usage)?.score(&rows).map_err(exception)?;
            Ok(render(&scores, &report::scores(&scores)))
        })
    }
}

/// The state before the first round, from a table that need have no rows.
#[pyfunction]
pub fn start_learning(table: &Table, wanted: Wanted) -> PyResult<String> {
    let request = wanted.request()?;
    Learner::new(&table.table, &request.formula, &request.roles).map(|learner| to_json(&learner)).map_err(exception)
}

#[pyfunction]
pub fn observe(py: Python<'_>, learner: PyBackedStr, table: &Table) -> PyResult<String> {
    let rows = table.table.clone();
    run(py, &table.cancel, move || Ok(to_json(&from_json::<Learner>(&learner)?.observe(&rows).map_err(exception)?)))
}

#[pyfunction]
pub fn merge_observations(py: Python<'_>, first: PyBackedStr, others: Vec<PyBackedStr>) -> PyResult<String> {
    run(py, &Cancel::default(), move || {
        let mut merged: Observation = from_json(&first)?;
        others.iter().try_for_each(|other| merged.merge(from_json(other)?).map_err(exception))?;
        Ok(to_json(&merged))
    })
}

/// Ends a round: the next state, and after the last round the fit.
#[pyfunction]
pub fn learn(
    py: Python<'_>,
    learner: PyBackedStr,
    observation: PyBackedStr,
    wanted: Wanted,
) -> PyResult<(String, Option<Fitted>)> {
    let (mut request, cancel) = (wanted.request()?, Cancel::default());
    request.options.cancel = Some(cancel.clone());
    let (state, analysis) = run(py, &cancel, move || {
        let mut learner: Learner = from_json(&learner)?;
        let summary = learner.learn(from_json(&observation)?).map_err(exception)?;
        let analysis = summary.map(|summary| Analysis::of_summary(&learner, &summary, &request)).transpose();
        Ok((to_json(&learner), analysis.map_err(exception)?))
    })?;
    Ok((state, analysis.map(|analysis| Fitted { known: Known::Summarized(analysis.into()).into(), cancel })))
}
