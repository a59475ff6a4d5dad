//! What to do about each breach, leaving out what the model does already.

use leastsq_core::WeightKind;

use crate::{Inference, Robust};

/// The features of a model's formula that a remedy might suggest. The default is a plain sum of columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelForm {
    /// Whether the response is a function of a column, such as its logarithm.
    pub transforms_response: bool,
    /// Whether a term is a polynomial or a power.
    pub has_powers: bool,
    /// Whether a term is a product.
    pub has_interactions: bool,
    /// Whether a term is a logarithm.
    pub has_logarithms: bool,
}

pub(super) struct Remedies {
    pub linearity: String,
    pub independence: String,
    pub variance: String,
    pub normality: String,
}

/// The options that apply, as one list.
fn join_options(options: &[(bool, &str)]) -> String {
    options.iter().filter(|option| option.0).map(|option| option.1).collect::<Vec<_>>().join(", or ")
}

impl Remedies {
    pub fn new(form: ModelForm, inference: &Inference) -> Self {
        let (is_plain_response, has_weights) =
            (!form.transforms_response, inference.weighting == Some(WeightKind::Precision));
        let terms = join_options(&[
            (!form.has_powers, "a term such as poly(x, 2)"),
            (form.has_powers, "a higher degree"),
            (!form.has_interactions, "an interaction a:b"),
            (is_plain_response && !form.has_logarithms, "a log()"),
        ]);
        let independence = match inference.robust {
            Some(Robust::Cluster | Robust::Hac(_)) => {
                "The standard errors allow for correlated rows already. To model it, add a trend or a lagged predictor."
            }
            _ => "Use leastsq fit with --hac LAGS for a time series, or --cluster COLUMN for groups of rows.",
        };
        let variance_models = join_options(&[
            (inference.weighting.is_none(), "--weights"),
            (has_weights, "other weights"),
            (is_plain_response, "a log() of the response"),
            (!is_plain_response, "another transform of the response"),
        ]);
        let variance = match inference.robust {
            Some(_) => "The standard errors allow for it already. For narrower intervals, model the variance with",
            None => "Use leastsq fit with --robust hc3, or model the variance with",
        };
        let transform = if is_plain_response { "a log() or sqrt()" } else { "another transform" };
        Self {
            linearity: format!("Try {terms}, and compare the two formulas with leastsq anova."),
            independence: independence.to_owned(),
            variance: format!("{variance} {variance_models}."),
            normality: format!("Try {transform} of the response, and look for outliers with --rows or --report."),
        }
    }
}
