//! Predictions on new rows, streamed.

use leastsq_core::WeightKind;
use leastsq_data::{Block, Roles, ScanReport, Table};
use serde::Serialize;

use super::{Error, Model, Result, relay, unavailable};

/// What an interval should cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interval {
    /// The mean response.
    Confidence,
    /// A new observation.
    Prediction,
}

/// One row's prediction. All is `None` if the row misses an input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Prediction {
    /// The predicted response.
    pub fit: Option<f64>,
    /// The interval's lower end, if one was asked for.
    pub lower: Option<f64>,
    /// Its upper end.
    pub upper: Option<f64>,
    /// Whether the row breaks a dependence among the training columns, so that the data cannot determine its fit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub undetermined: bool,
}

/// A model with the settings for using it.
#[derive(Clone, Debug)]
pub struct Predictor<'a> {
    /// The model.
    pub model: &'a Model,
    /// The interval to give, if any.
    pub interval: Option<Interval>,
    /// Its level.
    pub level: f64,
    /// The column of the new rows' precision weights.
    pub weights: Option<String>,
    /// Whether to undo the response's transform.
    pub response_scale: bool,
}

impl Model {
    /// Predicts on the formula's scale, with no intervals.
    pub fn predictor(&self) -> Predictor<'_> {
        Predictor { model: self, interval: None, level: 0.95, weights: None, response_scale: false }
    }
}

impl Predictor<'_> {
    /// The name of what it predicts, such as `log(y)`.
    pub fn label(&self) -> Result<String> {
        Ok(if self.response_scale { self.model.encoder.inverse_response()?.0 } else { self.model.encoder.response() })
    }

    /// Whether a prediction can be undetermined.
    pub fn has_dependences(&self) -> bool {
        !self.model.dependences.is_empty()
    }

    pub(super) fn intervals_lack(&self, interval: Interval) -> Option<&str> {
        let needs_weights = interval == Interval::Prediction
            && self.model.weights == Some(WeightKind::Precision)
            && self.weights.is_none();
        let weights = needs_weights.then_some(
            "the model has precision weights, so a new row's variance is unknown; name its column with --weights",
        );
        self.model.no_intervals.as_deref().or(weights)
    }

    /// Passes each block on with its predictions. Its responses are on their scale.
    pub(super) fn scan<E: From<Error> + Send>(
        &self,
        table: &Table,
        with_response: bool,
        consume: impl FnMut((Block, Vec<Prediction>)) -> Result<(), E> + Send,
    ) -> Result<ScanReport, E> {
        let model = self.model;
        if let Some(reason) = self.interval.and_then(|interval| self.intervals_lack(interval)) {
            return Err(unavailable("intervals", reason).into());
        }
        let uncertainty = model.uncertainty.as_ref().filter(|_| self.interval.is_some());
        let half_widths = uncertainty.map(|known| known.half_widths(self.level)).transpose().map_err(Error::from)?;
        let inverse = self.response_scale.then(|| model.encoder.inverse_response()).transpose().map_err(Error::from)?;
        let rescale = |value: f64| inverse.as_ref().map_or(value, |inverse| inverse.1(value));
        let predict = |mut block: Block| {
            // Column by column, so that a row's bits do not depend on its neighbours.
            let mut fits = ndarray::Array1::from_elem(block.rows.len(), model.level);
            for ((column, slope), centre) in block.x.columns().into_iter().zip(&model.coefficients).zip(&model.centre) {
                slope
                    .iter()
                    .filter(|&&slope| slope != 0.0)
                    .for_each(|slope| fits.zip_mut_with(&column, |fit, x| *fit += slope * (x - centre)));
            }
            let weights = block.weights.as_ref().filter(|_| model.weights != Some(WeightKind::Frequency));
            let weight = |i: usize| {
                (self.interval == Some(Interval::Prediction)).then(|| weights.map_or(1.0, |weights| weights[i]))
            };
            let widths = half_widths.as_ref().map(|half_widths| half_widths(block.x.view(), &weight));
            let prediction = |(i, &fit): (usize, &f64)| {
                let (middle, finite) = (rescale(fit), |value: f64| Some(value).filter(|value| value.is_finite()));
                let mut ends = widths
                    .as_ref()
                    .map_or([f64::NAN; 2], |widths| [rescale(fit - widths[i]), rescale(fit + widths[i])]);
                if ends[0] > ends[1] {
                    ends.reverse();
                }
                // An interval that spans a pole of the inverse has no ends.
                let ends = if middle < ends[0] || middle > ends[1] { [None; 2] } else { ends.map(finite) };
                let undetermined = !model.dependences.iter().all(|dependence| dependence.holds(|j| block.x[(i, j)]));
                Prediction { fit: finite(middle), lower: ends[0], upper: ends[1], undetermined }
            };
            let predictions = fits.iter().enumerate().map(prediction).collect();
            block.y.mapv_inplace(rescale);
            (Block { x: Default::default(), low: None, ..block }, predictions)
        };
        let roles = Roles { weights: self.weights.clone(), ..Roles::default() };
        relay(consume, |consume| model.encoder.scan(table, &roles, with_response, predict, consume))
    }

    /// Passes one prediction for each row of the table to `consume`, in order.
    pub fn predict<E: From<Error> + Send>(
        &self,
        table: &Table,
        consume: impl FnMut(Prediction) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        self.predict_with_notices(table, consume).map(drop)
    }

    /// As [`Predictor::predict`]. Returns notices of skipped lines, and of rows whose prediction is missing or undetermined.
    pub fn predict_with_notices<E: From<Error> + Send>(
        &self,
        table: &Table,
        mut consume: impl FnMut(Prediction) -> Result<(), E> + Send,
    ) -> Result<Vec<String>, E> {
        let (mut done_count, mut fit_count, mut undetermined_count) = (0, 0, 0);
        let ScanReport { row_count, mut notices } = self.scan(table, false, |(block, predictions)| {
            block.rows.into_iter().zip(predictions).try_for_each(|(row, prediction)| {
                (std::mem::replace(&mut done_count, row) + 1..row).try_for_each(|_| consume(Prediction::default()))?;
                fit_count += u64::from(prediction.fit.is_some());
                undetermined_count += u64::from(prediction.undetermined);
                consume(prediction)
            })
        })?;
        (done_count..row_count).try_for_each(|_| consume(Prediction::default()))?;
        if let count @ 1.. = row_count.saturating_sub(fit_count) {
            notices.push(format!(
                "{count} of {row_count} rows have no prediction, as an input is missing or the result is out of range"
            ));
        }
        if undetermined_count > 0 {
            notices.push(format!(
                "{undetermined_count} of {row_count} rows break a dependence that held among the training columns, so the data cannot determine their predictions (aliased columns count as 0)"
            ));
        }
        Ok(notices)
    }
}
