//! Chooses the penalty by cross-validation.

mod folds;
mod k_fold;

use leastsq_core::{Column, Error, Fit, Grid, InvalidData, Options, Path, Penalty, Problem, Result, WeightKind};
use serde::Serialize;

pub use self::folds::Folds;
use self::k_fold::KFold;
use crate::Auto;
use crate::path::{PathFitter, strengths};

/// Which strength to refit at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub enum Select {
    /// The one with the least error.
    #[default]
    #[serde(rename = "min")]
    Min,
    /// The strongest whose error is within one standard error of the least.
    #[serde(rename = "1se")]
    OneStandardError,
}

/// How to cross-validate. Standardising and penalty factors come from the problem's own penalty.
///
/// ```
/// use leastsq::{CrossValidation, Folds, Options, Problem};
///
/// let x: Vec<f64> = (0..40).map(f64::from).collect();
/// let y: Vec<f64> = x.iter().map(|x| 2.0 * x + x.sin()).collect();
/// let settings = CrossValidation { folds: Folds::Random(5), ..CrossValidation::default() };
/// let result = settings.run(&Problem::from_slices(&x, 1, &y)?, &Options::default())?;
/// assert!((result.fit.coefficients[0] - 2.0).abs() < 0.02);
/// # Ok::<(), leastsq::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct CrossValidation {
    /// The L1 ratios to try: by default only the lasso.
    pub l1_ratios: Vec<f64>,
    /// The strengths to try at each.
    pub grid: Grid,
    /// How to split the rows.
    pub folds: Folds,
    /// Which strength to refit at.
    pub select: Select,
}

impl Default for CrossValidation {
    fn default() -> Self {
        Self { l1_ratios: vec![1.0], grid: Grid::default(), folds: Folds::Ten, select: Select::Min }
    }
}

/// The held-out error of one penalty.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct CvPoint {
    /// The L1 ratio.
    pub l1_ratio: f64,
    /// The strength.
    pub lambda: f64,
    /// The weighted mean squared error over all held-out rows.
    pub cv_error: f64,
    /// Its standard error, from the spread between folds, as in glmnet.
    pub cv_std_error: f64,
    /// The features in the fit on all rows.
    pub n_nonzero: usize,
    /// Each fold's mean squared error. Empty for exact leave-one-out.
    #[serde(skip)]
    pub fold_errors: Vec<f64>,
}

/// What cross-validation found.
#[derive(Clone, Debug, PartialEq)]
pub struct CvResult {
    /// For each L1 ratio in turn, from the strongest penalty down.
    pub points: Vec<CvPoint>,
    /// The fits on all rows at the best L1 ratio.
    pub path: Path,
    /// The strength with the least error.
    pub lambda_min: f64,
    /// The strongest, at the same L1 ratio, within one standard error of it.
    pub lambda_1se: f64,
    /// The penalty that was selected.
    pub penalty: Penalty,
    /// The fit on all rows under that penalty.
    pub fit: Fit,
}

impl CrossValidation {
    /// Runs it. Each training fold is standardised on its own rows. The options' seed shuffles the folds.
    pub fn run(&self, problem: &Problem<'_>, options: &Options) -> Result<CvResult> {
        let (points, paths) = problem.run(options, |problem| self.errors(problem, options.seed))?;
        let finite = points.iter().filter(|point| point.cv_error.is_finite());
        let best = finite.min_by(|a, b| a.cv_error.total_cmp(&b.cv_error)).ok_or_else(|| Error::Setting {
            name: "held-out error",
            value: "not finite at any lambda".to_owned(),
            expected: "finite; give more rows or a stronger penalty".into(),
        })?;
        let within =
            |point: &&CvPoint| point.l1_ratio == best.l1_ratio && point.cv_error <= best.cv_error + best.cv_std_error;
        let (lambda_min, lambda_1se) = (best.lambda, points.iter().find(within).unwrap_or(best).lambda);
        let mut penalty =
            problem.regularization().with_lambda(if self.select == Select::Min { lambda_min } else { lambda_1se });
        penalty.l1_ratio = best.l1_ratio;
        let path = paths
            .into_iter()
            .zip(&self.l1_ratios)
            .find(|pair| *pair.1 == best.l1_ratio)
            .expect("every ratio has a path")
            .0;
        let fit = problem.clone().penalty(penalty.clone())?.fit_with(&Auto::default(), options)?;
        Ok(CvResult { points, path, lambda_min, lambda_1se, penalty, fit })
    }

    /// The held-out errors alone, and the path on all rows for each L1 ratio.
    pub fn errors(&self, problem: &Problem<'_>, seed: u64) -> Result<(Vec<CvPoint>, Vec<Path>)> {
        let count = self.l1_ratios.len();
        Error::check_setting((1..=1000).contains(&count), "number of L1 ratios", count, "from 1 to 1000")?;
        // Copies of a row are held out one by one, unless the user's own folds keep them together.
        if problem.weighting() == Some(WeightKind::Frequency) && !matches!(self.folds, Folds::Given(_)) {
            return self.errors(&problem.on_observations(&problem.observations()?)?, seed);
        }
        let closed_form = self.folds == Folds::LeaveOneOut && self.l1_ratios.iter().all(|&ratio| ratio == 0.0);
        let members = self.folds.members(problem, seed, closed_form)?;
        let k_fold = (!closed_form).then(|| KFold::new(problem, &members)).transpose()?;
        let fitter = PathFitter::new(problem, k_fold.as_ref().and_then(KFold::whole_gram))?;
        let spread = fitter.solver.moments().spread(problem.n_features() + 1);
        if spread > 0.0 && !(1e-140..1e140).contains(&spread) {
            Err(InvalidData::OutOfRange { column: Column::Response })?;
        }
        let (mut points, mut paths) = (Vec::new(), Vec::new());
        for &l1_ratio in &self.l1_ratios {
            let mut penalty = problem.regularization().with_lambda(1.0);
            penalty.l1_ratio = l1_ratio;
            let penalised = problem.clone().penalty(penalty.clone())?;
            let lambdas = strengths(problem, &fitter.solver, &penalty, &self.grid)?;
            let point = |path: &Path, k: usize, cv_error, deviation: f64, count: usize, fold_errors| {
                let (cv_std_error, n_nonzero) = (deviation / ((count - 1) as f64).sqrt(), path.points[k].nonzero.len());
                CvPoint { l1_ratio, lambda: lambdas[k], cv_error, cv_std_error, n_nonzero, fold_errors }
            };
            if let Some(k_fold) = &k_fold {
                let (path, errors) =
                    rayon::join(|| fitter.fit_path(&penalty, &lambdas), || k_fold.errors(&penalty, &lambdas));
                let (path, errors) = (path?, errors?);
                let mean = |values: &dyn Fn(usize) -> f64| {
                    k_fold.shares.iter().enumerate().map(|(fold, share)| share * values(fold)).sum::<f64>()
                };
                points.extend((0..lambdas.len()).map(|k| {
                    let error = mean(&|fold| errors[fold][k]);
                    let spread = mean(&|fold| (errors[fold][k] / error - 1.0).powi(2)).sqrt();
                    point(
                        &path,
                        k,
                        error,
                        if error > 0.0 { error * spread } else { 0.0 },
                        errors.len(),
                        errors.iter().map(|fold| fold[k]).collect(),
                    )
                }));
                paths.push(path);
            } else {
                let found = leastsq_faer::leave_one_out(&penalised, fitter.gram.as_ref(), &lambdas)?;
                points.extend((0..lambdas.len()).map(|k| {
                    point(&found.path, k, found.errors[k], found.deviations[k], problem.n_rows(), Vec::new())
                }));
                paths.push(found.path);
            }
        }
        Ok((points, paths))
    }
}
