//! Everything that changes the answer.

use std::sync::Arc;

use faer::{ColRef, MatRef};
use leastsq_kernels::{Meter, Product, Rounding, column_view, matrix_view};
use leastsq_linalg::{Column, Factor, Gram, InvalidData, Precision, Rows, Summary};
use ndarray::{ArrayView1, ArrayView2};
use serde::{Deserialize, Serialize};

use crate::{Error, Fit, Judge, Options, Penalty, Result, Solver};

/// What the weights stand for. The coefficients are the same for both; standard errors are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WeightKind {
    /// One over each row's variance, up to a constant, as in R.
    Precision,
    /// How many times each row was observed.
    Frequency,
}

/// Which answer to give when columns depend on each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Collinear {
    /// Leave out each column that earlier ones explain, as R does.
    #[default]
    Alias,
    /// The coefficients of least norm in the data's units, the intercept aside.
    MinNorm,
}

/// Rows that are not held, but can be read again.
pub trait Replay: Sync + std::fmt::Debug {
    /// Calls `visit` on every block of the rows, on any threads, and `add` on the results in the rows' order.
    fn map_blocks(
        &self,
        visit: &(dyn Fn(&Problem<'_>) -> Option<Product> + Sync),
        add: &mut (dyn FnMut(Product) + Send),
    ) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
enum Source<'a> {
    Rows(Rows<'a>),
    Summary(&'a Summary),
}

/// A linear regression of one response. It borrows its rows and never copies them.
///
/// Values that are not finite are found during the fit, where looking costs nothing.
#[derive(Clone, Debug)]
pub struct Problem<'a> {
    source: Source<'a>,
    /// The indices of the rows with a positive weight, if some weight is zero. No pass reads the others.
    positive_rows: Option<Arc<[usize]>>,
    meter: Option<&'a Meter>,
    pub(crate) replay: Option<&'a dyn Replay>,
    intercept: bool,
    weight_kind: Option<WeightKind>,
    n_rows: usize,
    penalty: Penalty,
    collinear: Collinear,
    inference_wanted: bool,
}

impl<'a> Problem<'a> {
    /// Least squares of `y` on the columns of `x`, with an intercept. Any strides will do.
    pub fn new(x: ArrayView2<'a, f64>, y: ArrayView1<'a, f64>) -> Result<Self> {
        Self::from_rows(Rows::new(matrix_view(x), column_view(y)))
    }

    /// As [`Problem::new`], with `x` given row after row.
    pub fn from_slices(x: &'a [f64], n_features: usize, y: &'a [f64]) -> Result<Self> {
        Error::check_length("values in x", x.len(), y.len().saturating_mul(n_features))?;
        Self::from_rows(Rows::new(MatRef::from_row_major_slice(x, y.len(), n_features), ColRef::from_slice(y)))
    }

    /// A problem on rows that are known only by their summary. Direct solvers and coordinate descent can fit it.
    pub fn from_summary(summary: &'a Summary) -> Result<Self> {
        let weight_kind = summary.is_weighted().then_some(WeightKind::Precision);
        Ok(Self { weight_kind, ..Self::with_source(Source::Summary(summary), summary.n_rows() as usize)? })
    }

    /// Lets a problem made from a summary refine its answer on the rows, which matters past a condition number of 1e7.
    pub fn replay(self, rows: &'a dyn Replay) -> Self {
        Self { replay: Some(rows), ..self }
    }

    /// Whether passes over the rows are possible, in memory or by replay.
    pub fn can_read_rows(&self) -> bool {
        self.rows().is_some() || self.replay.is_some()
    }

    fn from_rows(rows: Rows<'a>) -> Result<Self> {
        Error::check_length("values in y", rows.y.nrows(), rows.x.nrows())?;
        Self::with_source(Source::Rows(rows), rows.n_rows())
    }

    fn with_source(source: Source<'a>, n_rows: usize) -> Result<Self> {
        let (penalty, collinear) = Default::default();
        let problem = Self {
            source,
            positive_rows: None,
            meter: None,
            replay: None,
            intercept: true,
            weight_kind: None,
            n_rows,
            penalty,
            collinear,
            inference_wanted: false,
        };
        if n_rows == 0 { Err(Error::NoRows) } else { Ok(problem) }
    }

    /// Sets whether there is an intercept.
    pub fn intercept(self, intercept: bool) -> Self {
        Self { intercept, ..self }
    }

    /// Sets precision weights. Rows of weight zero do not count.
    pub fn weights(self, weights: ArrayView1<'a, f64>) -> Result<Self> {
        let mut rows = self.get_all_rows("weights")?;
        Error::check_length("weights", weights.len(), rows.x.nrows())?;
        rows.weights = Some(column_view(weights));
        Self { weight_kind: Some(WeightKind::Precision), ..self }.with_rows(rows)
    }

    /// Says what the weights stand for, if there are any.
    pub fn weight_kind(self, kind: WeightKind) -> Self {
        Self { weight_kind: self.weight_kind.map(|_| kind), ..self }
    }

    /// Gives what rounding took from each element of `x`. Ill-conditioned designs such as high powers gain digits.
    pub fn low_words(self, low: ArrayView2<'a, f64>) -> Result<Self> {
        let mut rows = self.get_all_rows("low words")?;
        Error::check_length("rows of low words", low.nrows(), rows.x.nrows())?;
        Error::check_length("columns of low words", low.ncols(), rows.x.ncols())?;
        rows.low = Some(matrix_view(low));
        Ok(Self { source: Source::Rows(rows), ..self })
    }

    /// Gives the rounding in each feature, where the values alone would not show it: for transforms and products.
    pub fn set_rounding(self, rounding: &'a [Rounding]) -> Result<Self> {
        let mut rows = self.get_all_rows("rounding")?;
        Error::check_length("entries of rounding", rounding.len(), rows.x.ncols())?;
        rows.rounding = Some(rounding);
        Ok(Self { source: Source::Rows(rows), ..self })
    }

    /// Sets the penalty.
    pub fn penalty(self, penalty: Penalty) -> Result<Self> {
        penalty.validate(self.n_features())?;
        Ok(Self { penalty, ..self })
    }

    /// Sets what to do about dependent columns.
    pub fn collinear(self, collinear: Collinear) -> Self {
        Self { collinear, ..self }
    }

    /// The same problem on only these rows of the arrays, with no copy.
    pub fn select_rows<'b>(&self, picked: &'b [usize]) -> Result<Problem<'b>>
    where
        'a: 'b,
    {
        let rows = self.get_all_rows("row selection")?;
        let last = picked.iter().copied().max().unwrap_or(0);
        Error::check_setting(last < rows.x.nrows(), "selected row", last, "under the number of rows")?;
        let problem: Problem<'b> = self.clone();
        problem.with_rows(rows.pick(picked))
    }

    /// Each row's place in the arrays, as often as it counts: by its frequency, or once if its weight is positive.
    pub fn observations(&self) -> Result<Vec<usize>> {
        let (rows, counted) = (self.rows_for("listing rows")?, self.weight_kind == Some(WeightKind::Frequency));
        let copies = |i: usize| if counted { rows.weight(i) } else { f64::from(u8::from(rows.weight(i) > 0.0)) };
        let total: f64 = (0..rows.n_rows()).map(copies).sum();
        Error::check_setting(
            !counted || total <= 5e7,
            "sum of the frequencies",
            total,
            "at most 5e7 here, so use a sample",
        )?;
        Ok((0..rows.n_rows()).flat_map(|i| std::iter::repeat_n(rows.index(i), copies(i) as usize)).collect())
    }

    /// The same problem on its [`Problem::observations`], so with no frequencies and no weights of zero.
    pub fn on_observations<'b>(&self, observations: &'b [usize]) -> Result<Problem<'b>>
    where
        'a: 'b,
    {
        let (mut problem, mut rows) = (self.clone(), self.get_all_rows("listing rows")?);
        if self.weight_kind == Some(WeightKind::Frequency) {
            rows.weights = None;
            (problem.source, problem.weight_kind) = (Source::Rows(rows), None);
        }
        problem.select_rows(observations)
    }

    fn with_rows(self, rows: Rows<'a>) -> Result<Self> {
        let mut n_rows = rows.n_rows();
        for i in 0..if rows.weights.is_some() { rows.n_rows() } else { 0 } {
            match rows.weight(i) {
                value if value > 0.0 && value < f64::INFINITY => {}
                0.0 => {
                    InvalidData::check_finite(&rows, i)?;
                    n_rows -= 1;
                }
                value if value.is_finite() => Err(InvalidData::NegativeWeight { row: rows.index(i), value })?,
                value => Err(InvalidData::NotFinite { row: rows.index(i), column: Column::Weights, value })?,
            }
        }
        let positive = (0..rows.n_rows()).filter(|&i| rows.weight(i) > 0.0).map(|i| rows.index(i));
        let positive_rows = (n_rows < rows.n_rows()).then(|| positive.collect());
        (n_rows > 0).ok_or(Error::NoRows)?;
        Ok(Self { source: Source::Rows(rows), positive_rows, n_rows, ..self })
    }

    /// Solves it with default options.
    pub fn fit(&self, solver: &dyn Solver) -> Result<Fit> {
        self.fit_with(solver, &Options::default())
    }

    /// Solves it and judges the answer. Missing the tolerance is an error unless the options ask for a best effort.
    pub fn fit_with(&self, solver: &dyn Solver, options: &Options) -> Result<Fit> {
        Ok(self.solve(solver, options)?.0)
    }

    /// As [`Problem::fit_with`], and also gives the factor that inference needs, unless there is a penalty.
    pub fn fit_with_factor(&self, solver: &dyn Solver, options: &Options) -> Result<(Fit, Option<Factor>)> {
        let inference_wanted = !self.penalty.is_active();
        let (fit, factor, _) = Self { inference_wanted, ..self.clone() }.solve(solver, options)?;
        Ok((fit, factor.filter(|_| inference_wanted)))
    }

    /// The fit, with the factor and the root that came with it.
    pub(crate) fn solve(
        &self,
        solver: &dyn Solver,
        options: &Options,
    ) -> Result<(Fit, Option<Factor>, Option<faer::Mat<f64>>)> {
        solver.supports(self).map_err(|reason| Error::Unsupported { solver: solver.name().to_owned(), reason })?;
        options.start.validate(self)?;
        self.run(options, |problem| {
            let mut solution = solver.solve(problem, options)?;
            let (given, root) = (solution.factor.take(), solution.root.take());
            let fit = Fit::judge(problem, solver, options, solution)?;
            let made = || Judge::for_inference(problem).map(Judge::into_factor);
            let factor = if given.is_none() && problem.wants_inference() { made()? } else { given };
            Ok((fit, factor, root))
        })
    }

    /// Runs `work` on the options' threads, with passes that count their rows and obey cancellation.
    pub fn run<T: Send>(&self, options: &Options, work: impl FnOnce(&Problem<'_>) -> Result<T> + Send) -> Result<T> {
        let meter = Meter::new(options.cancel.clone(), options.deadline);
        let mut metered: Problem<'_> = self.clone();
        metered.meter = Some(&meter);
        // Any fit holds about two `f64` matrices of this order.
        Error::check_memory(self.n_features().min(self.n_rows).saturating_pow(2).saturating_mul(16))?;
        let result = options.install(|| work(&metered));
        if meter.stopped() { Err(Error::Cancelled) } else { result }
    }

    /// The number of rows with a positive weight.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// The number of columns of `x`.
    pub fn n_features(&self) -> usize {
        match self.source {
            Source::Rows(rows) => rows.n_features(),
            Source::Summary(summary) => summary.n_features(),
        }
    }

    /// Whether there is an intercept.
    pub fn has_intercept(&self) -> bool {
        self.intercept
    }

    /// What the weights stand for, if there are any.
    pub fn weighting(&self) -> Option<WeightKind> {
        self.weight_kind
    }

    /// The penalty, which is inactive by default.
    pub fn regularization(&self) -> &Penalty {
        &self.penalty
    }

    /// What to do about dependent columns.
    pub fn collinear_policy(&self) -> Collinear {
        self.collinear
    }

    /// Whether the caller will want a factor for inference. One that a solver hands over must then be good enough.
    pub fn wants_inference(&self) -> bool {
        self.inference_wanted
    }

    /// Whether a matrix of the features' square would be larger than the rows, and too large to ignore.
    pub fn is_wide(&self) -> bool {
        self.rows().is_some()
            && self.n_features() >= self.n_rows
            && Precision::cheapest_for(self.n_features()) != Precision::Extended
    }

    /// The rows with a positive weight, unless only a summary is known.
    pub fn rows(&self) -> Option<Rows<'_>> {
        let Source::Rows(mut rows) = self.source else { return None };
        (rows.picked, rows.meter) = (self.positive_rows.as_deref().or(rows.picked), self.meter);
        Some(rows)
    }

    /// The rows with a positive weight, or the error that `user` needs them.
    pub fn rows_for(&self, user: &'static str) -> Result<Rows<'_>> {
        self.rows().map_or_else(|| self.get_all_rows(user), Ok)
    }

    /// As [`Problem::rows_for`], including the rows of weight zero.
    pub fn get_all_rows(&self, user: &'static str) -> Result<Rows<'a>> {
        let Source::Rows(rows) = self.source else {
            let value = format!("a summary, which does not serve for {user}");
            return Err(Error::Setting { name: "problem", value, expected: "made from the rows themselves".into() });
        };
        Ok(rows)
    }

    /// The summary of the rows, which takes a pass unless the problem was made from one.
    pub fn summary(&self) -> Result<Summary> {
        match self.source {
            Source::Rows(_) => Ok(Summary::of_rows(&self.rows_for("a summary")?)?),
            Source::Summary(summary) => Ok(summary.clone()),
        }
    }

    /// The Gram matrix in at least this precision.
    pub fn gram(&self, precision: Precision) -> Result<Gram> {
        let gram = match self.source {
            Source::Rows(_) => Gram::of(&self.rows_for("a Gram matrix")?, self.intercept, precision)?,
            Source::Summary(summary) => summary.gram(self.intercept),
        };
        self.check_cancelled().map(|()| gram)
    }

    /// The sum of the logarithms of the positive weights.
    pub fn log_weights(&self) -> f64 {
        match self.source {
            Source::Rows(rows) if rows.weights.is_none() => 0.0,
            Source::Rows(rows) => (0..rows.n_rows()).map(|i| rows.weight(i)).filter(|&w| w > 0.0).map(f64::ln).sum(),
            Source::Summary(summary) => summary.log_weights(),
        }
    }

    /// Whether the rows are too few to leave a residual, unless they depend on each other.
    pub fn is_saturated(&self) -> bool {
        self.n_features() + usize::from(self.intercept) >= self.n_rows
    }

    /// The passes over the rows since the fit began.
    pub fn passes(&self) -> f64 {
        self.rows().and_then(|rows| Some(rows.meter?.rows_read() as f64 / rows.n_rows() as f64)).unwrap_or(0.0)
    }

    /// An error once the fit is cancelled. Solvers call this between passes.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.meter.is_some_and(Meter::stopped) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
