//! Standard errors, tests and the summary of a least-squares fit.

use std::sync::{Arc, OnceLock};

use faer::{Col, Mat};
use leastsq_core::{Coefficients, Factor, Fit, Problem, WeightKind};
use leastsq_linalg::{Dd, Precision};
use ndarray::Array2;
use serde::Serialize;

use crate::distribution::{f_tail, t_critical, t_tails};
use crate::robust_covariance::RobustCovariance;
use crate::whiten::Whitener;
use crate::{Error, Hypothesis, Result, Robust};

/// Inference needs coefficients within a hundredth of a standard error of the optimum.
const MOST_SQUARED_DISTANCE: f64 = 1e-4;

/// One coefficient. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// `None` where aliased.
    pub estimate: Option<f64>,
    /// Its standard error.
    pub std_error: Option<f64>,
    /// The estimate over its standard error.
    pub t: Option<f64>,
    /// Two-sided.
    pub p: Option<f64>,
    /// The lower end of its confidence interval.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
}

impl Estimate {
    /// A fit's coefficients with no inference, the intercept first if there is one.
    pub fn bare(fit: &Fit, intercept: bool) -> Vec<Self> {
        let mut values: Vec<Option<f64>> = fit.coefficients.iter().copied().map(Some).collect();
        fit.aliased.iter().for_each(|&j| values[j] = None);
        intercept
            .then_some(Some(fit.intercept))
            .into_iter()
            .chain(values)
            .map(|estimate| Self { estimate, ..Self::default() })
            .collect()
    }
}

/// An F test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct FTest {
    /// The statistic.
    pub f: f64,
    /// Its tail area.
    pub p: f64,
    /// The numerator's and the denominator's degrees of freedom.
    pub df: [f64; 2],
}

impl FTest {
    pub(crate) fn new(f: f64, df: [f64; 2]) -> Self {
        Self { f, p: f_tail(f, df[0], df[1]), df }
    }
}

/// The statistics of a whole fit. What is undefined is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Overall {
    /// The observations less the rank.
    pub df_residual: Option<u64>,
    /// The residual standard error.
    pub sigma: Option<f64>,
    /// R² adjusted for the degrees of freedom.
    pub adj_r_squared: Option<f64>,
    /// Against the model with only the intercept, or with nothing if there is none.
    pub f_statistic: Option<f64>,
    /// Its tail area.
    pub f_p: Option<f64>,
    /// Under normal errors.
    pub log_likelihood: Option<f64>,
    /// With sigma counted as a parameter, as in R.
    pub aic: Option<f64>,
    /// Likewise.
    pub bic: Option<f64>,
}

/// How the coefficients vary.
pub(crate) enum Spread {
    /// Why it is unknown.
    Undefined(String),
    /// By sigma in every direction of the whitener's coordinates.
    Classical(f64),
    Robust(Box<RobustCovariance>),
}

/// The analysis of an unpenalised fit.
///
/// Coefficients are indexed with the intercept first, if there is one.
pub struct Inference {
    pub(crate) whitener: Arc<Whitener>,
    /// The same in double-double, made when robust errors or influence first need it.
    extended_whitener: OnceLock<Arc<Whitener>>,
    pub(crate) spread: Spread,
    pub(crate) robust: Option<Robust>,
    /// Why the residuals say nothing of the errors' variance, if they do not.
    pub(crate) no_variance_reason: Option<&'static str>,
    /// The fit's coefficients, if they differ from the optimum by more than rounding.
    pub(crate) approximate_fit: Option<Coefficients>,
    pub(crate) row_count: usize,
    /// For t and F. Clustering lowers it.
    pub(crate) df: f64,
    pub(crate) observations: f64,
    pub(crate) weighting: Option<WeightKind>,
    pub(crate) overall: Overall,
    estimates: Vec<Estimate>,
    /// Whether single coefficients mean anything, which they do not when dependent columns share their effect.
    identified: bool,
}

impl Inference {
    /// With classical standard errors. The fit and the factor come from [`Problem::fit_with_factor`].
    pub fn new(problem: &Problem<'_>, fit: &Fit, factor: Factor) -> Self {
        let whitener = Arc::new(Whitener::new(factor));
        let (moments, intercept) = (whitener.factor.moments(), problem.has_intercept());
        let counted = problem.weighting() == Some(WeightKind::Frequency);
        let observations = if counted { moments.root_weight().powi(2).round() } else { problem.n_rows() as f64 };
        let (rank, frame) = (whitener.rank() as f64, whitener.get_frame());
        let (df, sigma) = ((observations - rank).max(0.0), fit.residual_norm / (observations - rank).sqrt());
        let close = fit.excess_loss.is_some_and(|excess| excess * df < MOST_SQUARED_DISTANCE);
        let undefined = match () {
            () if df == 0.0 => Some("there are no residual degrees of freedom; give more rows than coefficients"),
            () if fit.r_squared.is_none() => Some("the response is constant"),
            () if fit.exact => Some("the fit is exact, so its residuals are only rounding errors"),
            () if !close => {
                Some("the coefficients are not close enough to the optimum; use the solver auto or a smaller tolerance")
            }
            () => None,
        };
        let mut overall = Overall { df_residual: Some(df as u64), ..Overall::default() };
        if df > 0.0 && (close || fit.exact) {
            overall.sigma = Some(if fit.exact { 0.0 } else { sigma });
            overall.adj_r_squared = fit
                .r_squared
                .map(|r_squared| 1.0 - (1.0 - r_squared) * (observations - f64::from(u8::from(intercept))) / df);
        }
        if let (None, Some(r_squared)) = (undefined, fit.r_squared) {
            let log_variance = 2.0 * fit.residual_norm.ln() - observations.ln();
            let deviance = observations * (std::f64::consts::TAU.ln() + 1.0 + log_variance)
                - if counted { 0.0 } else { problem.log_weights() };
            overall.log_likelihood = Some(-deviance / 2.0);
            (overall.aic, overall.bic) =
                (Some(deviance + 2.0 * (rank + 1.0)), Some(deviance + observations.ln() * (rank + 1.0)));
            let (slopes, total) =
                (rank - f64::from(u8::from(intercept)), moments.norm(frame.response()) / frame.scale[frame.response()]);
            let test =
                (slopes > 0.0).then(|| FTest::new(r_squared.max(0.0) * (total / sigma).powi(2) / slopes, [slopes, df]));
            (overall.f_statistic, overall.f_p) = (test.map(|test| test.f), test.map(|test| test.p));
        }
        Self {
            spread: undefined.map_or(Spread::Classical(sigma), |reason| Spread::Undefined(reason.to_owned())),
            df,
            observations,
            weighting: problem.weighting(),
            overall,
            estimates: Estimate::bare(fit, intercept),
            identified: whitener.factor.aliased().len() == fit.aliased.len(),
            robust: None,
            no_variance_reason: undefined,
            approximate_fit: fit.excess_loss.is_none_or(|excess| excess > 1e-16).then(|| fit.into()),
            row_count: problem.n_rows(),
            extended_whitener: OnceLock::new(),
            whitener,
        }
    }

    /// The factor of the design.
    pub fn factor(&self) -> &Factor {
        &self.whitener.factor
    }

    pub(crate) fn has_frequencies(&self) -> bool {
        self.weighting == Some(WeightKind::Frequency)
    }

    /// The whitener in double-double, for use on `block`. Making one takes a pass, so `block` must then be all rows.
    pub(crate) fn get_extended_whitener(&self, block: &Problem<'_>) -> Result<&Arc<Whitener>> {
        let feature_count = self.whitener.get_frame().width() - 2;
        leastsq_core::Error::check_length("columns in x", block.n_features(), feature_count)?;
        if self.factor().precision() == Precision::Extended {
            return Ok(&self.whitener);
        } else if let Some(whitener) = self.extended_whitener.get() {
            return Ok(whitener);
        }
        leastsq_core::Error::check_length("rows in the first block", block.n_rows(), self.row_count)?;
        let whitener =
            Whitener::new(Factor::of_rows(&mut block.gram(Precision::Extended)?, &block.rows_for("inference")?, &[]));
        leastsq_core::Error::check_length("independent columns", whitener.rank(), self.whitener.rank())?;
        Ok(self.extended_whitener.get_or_init(|| whitener.into()))
    }

    /// The statistics of the whole fit.
    pub fn overall(&self) -> Overall {
        self.overall
    }

    /// Why there are no standard errors, if there are none.
    pub fn undefined(&self) -> Option<&str> {
        match &self.spread {
            Spread::Undefined(reason) => Some(reason),
            _ if !self.identified => {
                Some("dependent columns share their effect; alias them instead, as the default solver does")
            }
            _ => None,
        }
    }

    /// A column for each kept column of the frame, such that their inner products are the covariances.
    pub(crate) fn get_covariance_root(&self) -> Option<Mat<f64>> {
        match &self.spread {
            Spread::Undefined(_) => None,
            Spread::Classical(sigma) => Some(&self.whitener.inverse * faer::Scale(*sigma)),
            Spread::Robust(covariance) => Some(covariance.root.clone()),
        }
    }

    /// The column of the frame for the first coefficient.
    fn get_first_column(&self) -> usize {
        self.whitener.get_frame().response() - self.estimates.len()
    }

    /// The loading of a sum of multiples of coefficients, in double-double so that its terms may cancel.
    fn compute_loading(&self, terms: &[(usize, f64)]) -> Col<f64> {
        let (whitener, frame) = (&self.whitener, self.whitener.get_frame());
        let mut vector = vec![Dd::ZERO; frame.width()];
        for &(k, multiple) in terms {
            let column = k + self.get_first_column();
            vector[column] += Dd::from(multiple * frame.scale[column]);
            // The intercept is the prediction at a row of zeros.
            for j in (1..frame.response()).filter(|_| column == 0) {
                vector[j] -= Dd::exact_product(multiple, frame.shift[j] * frame.scale[j]);
            }
        }
        if let Spread::Robust(covariance) = &self.spread {
            return covariance.compute_loading(whitener, &vector);
        }
        let whitened = whitener.factor.whiten(&vector);
        Col::from_fn(whitener.rank(), |k| whitened[whitener.kept[k]].hi * self.overall.sigma.unwrap_or_default())
    }

    /// A column for each coefficient, such that their inner products are the covariances.
    fn loadings(&self) -> Option<Mat<f64>> {
        let (root, scale) = (self.get_covariance_root().filter(|_| self.identified)?, &self.whitener.get_frame().scale);
        let mut loadings = Mat::zeros(root.nrows(), self.estimates.len());
        for (&j, column) in self.whitener.kept.iter().zip(root.col_iter()) {
            let loading = if j == 0 { self.compute_loading(&[(0, 1.0)]) } else { column * faer::Scale(scale[j]) };
            loadings.col_mut(j - self.get_first_column()).copy_from(loading);
        }
        Some(loadings)
    }

    /// The table of coefficients, with confidence intervals at a level such as 0.95.
    pub fn estimates(&self, level: f64) -> Result<Vec<Estimate>> {
        check_level(level)?;
        let Some(loadings) = self.loadings() else { return Ok(self.estimates.clone()) };
        let critical = t_critical(level, self.df);
        let complete = |(k, bare): (usize, &Estimate)| match (bare.estimate, loadings.col(k).norm_l2()) {
            (Some(value), error) if error > 0.0 => Estimate {
                std_error: Some(error),
                t: Some(value / error),
                p: Some(t_tails(value / error, self.df)),
                lower: Some(value - critical * error),
                upper: Some(value + critical * error),
                ..*bare
            },
            _ => *bare,
        };
        Ok(self.estimates.iter().enumerate().map(complete).collect())
    }

    /// The coefficients' covariance matrix, with NaN for aliased ones.
    pub fn covariance(&self) -> Option<Array2<f64>> {
        let covariance = self.loadings().map(|loadings| loadings.transpose() * &loadings)?;
        let entry = |(i, j): (usize, usize)| {
            self.estimates[i].estimate.and(self.estimates[j].estimate).map_or(f64::NAN, |_| covariance[(i, j)])
        };
        Some(Array2::from_shape_fn(covariance.shape(), entry))
    }

    /// The joint Wald test of some linear restrictions, with the standard errors in force.
    pub fn test(&self, hypothesis: &Hypothesis) -> Result<FTest> {
        let fault = |reason: &str| Error::Hypothesis { text: hypothesis.text.clone(), reason: reason.to_owned() };
        let loadings = self.loadings().ok_or_else(|| fault(self.undefined().unwrap_or_default()))?;
        let (mut spreads, mut misses) = (Mat::zeros(loadings.nrows(), hypothesis.equations.len()), Vec::new());
        for (row, (terms, value)) in hypothesis.equations.iter().enumerate() {
            let mut miss = -value;
            for &(k, multiple) in terms {
                let estimate = self.estimates.get(k).and_then(|known| known.estimate);
                miss += multiple * estimate.ok_or_else(|| fault("it names an aliased coefficient; leave that out"))?;
            }
            spreads.col_mut(row).copy_from(match terms[..] {
                [(k, multiple)] => loadings.col(k) * faer::Scale(multiple),
                _ => self.compute_loading(terms),
            });
            misses.push(miss);
        }
        let df = [misses.len() as f64, self.df];
        let distance =
            squared_distance(spreads, &misses, if matches!(self.spread, Spread::Robust(_)) { 1e-10 } else { 1e-13 });
        Ok(FTest::new(
            distance.ok_or_else(|| {
                fault("its equations repeat each other, or ask more than the robust errors can tell; give fewer")
            })? / df[0],
            df,
        ))
    }

    /// Replaces the overall F with the Wald test of all slopes.
    pub(crate) fn retest_slopes(&mut self) {
        let first = self.get_first_column();
        let equations: Vec<_> =
            self.whitener.kept.iter().filter(|&&j| j > 0).map(|j| (vec![(j - first, 1.0)], 0.0)).collect();
        let test =
            (!equations.is_empty()).then(|| self.test(&Hypothesis { text: String::new(), equations }).ok()).flatten();
        (self.overall.f_statistic, self.overall.f_p) = (test.map(|test| test.f), test.map(|test| test.p));
    }
}

pub(crate) fn check_level(level: f64) -> Result<()> {
    Ok(leastsq_core::Error::check_setting(level > 0.0 && level < 1.0, "level", level, "between 0 and 1, such as 0.95")?)
}

/// `m' (S'S)^-1 m` by QR, which does not square the conditioning. `None` if the columns of `S` are dependent.
fn squared_distance(spreads: Mat<f64>, misses: &[f64], noise: f64) -> Option<f64> {
    let norms: Vec<f64> = spreads.col_iter().map(|column| column.norm_l2()).collect();
    let triangle =
        Mat::from_fn(spreads.nrows(), norms.len(), |i, k| spreads[(i, k)] / norms[k]).qr().thin_R().to_owned();
    if triangle.nrows() < norms.len() || !(0..norms.len()).all(|k| triangle[(k, k)].abs() > noise) {
        return None;
    }
    let mut solved = Col::from_fn(norms.len(), |k| misses[k] / norms[k]);
    triangle.transpose().solve_lower_triangular_in_place(solved.as_mat_mut());
    Some(solved.squared_norm_l2())
}
