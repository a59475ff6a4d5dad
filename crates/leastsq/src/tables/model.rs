//! A fitted formula that can be saved, and what its file holds.

use std::io::Read;

use leastsq_core::{Factor, Penalty, WeightKind};
use leastsq_data::Encoder;
use leastsq_stats::{Estimate, Uncertainty};
use serde::{Deserialize, Serialize};

use super::{Analysis, Error, Result};

const FORMAT: &str = "leastsq-model";
const FORMAT_VERSION: u64 = 2;
/// A dependence may be this far off, relative to its terms, in a row that the model can still determine.
const DEPENDENCE_TOLERANCE: f64 = 1e-9;

/// What predictions need, and no training rows. `docs/saved-models.md` describes its JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    format: String,
    format_version: u64,
    pub(super) encoder: Encoder,
    intercept: f64,
    /// `None` where aliased.
    pub(super) coefficients: Vec<Option<f64>>,
    pub(super) centre: Vec<f64>,
    pub(super) level: f64,
    penalty: Option<Penalty>,
    pub(super) weights: Option<WeightKind>,
    pub(super) uncertainty: Option<Uncertainty>,
    /// Why there is no `uncertainty`.
    pub(super) no_intervals: Option<String>,
    pub(super) dependences: Vec<Dependence>,
}

/// The fields that every version of the file has.
#[derive(Deserialize)]
struct Label {
    format: Option<String>,
    format_version: Option<u64>,
}

/// A linear relation among the training features: `constant + sum of multiple * x[feature]` is zero.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Dependence {
    constant: f64,
    terms: Vec<(usize, f64)>,
    /// The typical size of its terms in the training rows, enlarged if they were rounded to single precision.
    size: f64,
}

impl Dependence {
    fn of(factor: &Factor, column: usize) -> Self {
        let (moments, frame) = (factor.moments(), factor.frame());
        let (relation, magnitude) = factor.dependence(column);
        let terms: Vec<(usize, f64)> =
            relation.into_iter().map(|(j, term)| (j - 1, term * frame.scale[j] / frame.scale[column])).collect();
        let constant = -terms.iter().map(|&(j, multiple)| multiple * moments.centre(j + 1)).sum::<f64>();
        // One row's rounding error can be many times the root mean square.
        let magnitude = magnitude.max(16.0 * factor.get_rounding_bound(column) / DEPENDENCE_TOLERANCE);
        Self { constant, terms, size: magnitude / moments.root_weight() / frame.scale[column] }
    }

    pub fn holds(&self, row: impl Fn(usize) -> f64) -> bool {
        let (sum, size) = self.terms.iter().fold((self.constant, self.size), |(sum, size), &(j, multiple)| {
            (sum + multiple * row(j), size + (multiple * row(j)).abs())
        });
        sum.abs() <= DEPENDENCE_TOLERANCE * size
    }
}

impl Analysis {
    /// The model, for predicting and saving.
    pub fn model(&self) -> Model {
        let (fit, inference) = (&self.fit, self.inference.as_ref());
        let coefficients = Estimate::bare(fit, false).into_iter().map(|line| line.estimate).collect();
        let uncertainty = inference.and_then(|inference| inference.uncertainty());
        let reason = inference.map_or(Some("the fit is penalised"), |inference| inference.undefined());
        let factor = inference.map(|inference| inference.factor()).filter(|factor| factor.is_complete());
        Model {
            format: FORMAT.to_owned(),
            format_version: FORMAT_VERSION,
            encoder: self.encoder().clone(),
            intercept: fit.intercept,
            coefficients,
            centre: fit.centre.clone(),
            level: fit.level,
            penalty: self.penalty.is_active().then(|| self.penalty.clone()),
            weights: self.weighting,
            no_intervals: reason.filter(|_| uncertainty.is_none()).map(str::to_owned),
            uncertainty,
            dependences: factor
                .iter()
                .flat_map(|factor| factor.aliased().into_iter().map(|column| Dependence::of(factor, column)))
                .collect(),
        }
    }
}

impl Model {
    /// What the formula learned.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The text of its file. Numbers keep all their digits.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a model has no map with keys other than strings") + "\n"
    }

    /// Writes its file, whole or not at all. An existing file must be empty or a model; see [`super::check_replaceable`].
    pub fn save(&self, path: &std::path::Path) -> std::io::Result<()> {
        super::check_replaceable(path, &super::OutputKind::Model, false)?;
        super::write_whole(path, |file| file.write_all(self.to_json().as_bytes()))
    }

    /// Reads a model's file. One that is damaged, or from a newer release, is refused.
    pub fn from_json(mut reader: impl Read) -> Result<Self> {
        let fault = |reason: String| Error::Document { what: "model", reason };
        let damaged = |why: &dyn ToString| {
            fault(format!("it is damaged or no leastsq model ({}); save one again with --save", why.to_string()))
        };
        // Something that is no JSON object may be endless, so its start decides whether to read on.
        let mut text = Vec::new();
        reader.by_ref().take(4096).read_to_end(&mut text).map_err(|error| damaged(&error))?;
        if text.trim_ascii_start().starts_with(b"{") {
            reader.read_to_end(&mut text).map_err(|error| damaged(&error))?;
        }
        let label: Label = serde_json::from_slice(&text).map_err(|error| damaged(&error))?;
        match (label.format.as_deref(), label.format_version) {
            // Version 2 only adds `encoder.reading`, whose default reads cells as version 1 did.
            (Some(FORMAT), Some(1..=FORMAT_VERSION)) => {}
            (Some(FORMAT), Some(version)) if version > FORMAT_VERSION => {
                return Err(fault(format!(
                    "it has the newer format version {version}, and this release reads {FORMAT_VERSION}; upgrade leastsq"
                )));
            }
            _ => return Err(damaged(&"it does not name its format and version")),
        }
        let mut model: Self = serde_json::from_slice(&text).map_err(|error| damaged(&error))?;
        model.format_version = FORMAT_VERSION;
        if model.is_sound() { Ok(model) } else { Err(damaged(&"its parts do not fit together")) }
    }

    fn is_sound(&self) -> bool {
        let n_features = self.coefficients.len();
        // The intercept repeats what the other numbers say, which shows up a change to any of them.
        let shifts = self.coefficients.iter().zip(&self.centre).map(|(slope, centre)| slope.unwrap_or(0.0) * centre);
        let (sum, size) = shifts
            .fold((self.intercept - self.level, self.level.abs()), |(sum, size), term| (sum + term, size + term.abs()));
        self.encoder.is_sound()
            && [self.encoder.n_features(), self.centre.len()] == [n_features; 2]
            && sum.abs() <= 1e-11 * size
            && self.uncertainty.as_ref().is_none_or(|uncertainty| uncertainty.is_sound(n_features))
            && self.dependences.iter().flat_map(|dependence| &dependence.terms).all(|term| term.0 < n_features)
    }
}
