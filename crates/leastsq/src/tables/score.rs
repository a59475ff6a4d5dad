//! How well a model predicts rows whose response is known.

use leastsq_core::WeightKind;
use leastsq_data::Table;
use serde::Serialize;

use super::{Error, Interval, Predictor, Result, unavailable};

/// How well a model predicts some rows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scores {
    /// What was predicted.
    pub response: String,
    /// The complete rows with a positive weight.
    pub n_rows: u64,
    /// The others.
    pub n_dropped: u64,
    /// How many of the scored rows are [undetermined](super::Prediction::undetermined).
    pub n_undetermined: u64,
    /// The root of the weighted mean squared error.
    pub rmse: f64,
    /// The weighted mean absolute error.
    pub mae: f64,
    /// One less the squared error over these rows' own variation about their mean.
    pub r_squared: Option<f64>,
    /// The level of the prediction intervals.
    pub level: f64,
    /// The share of rows inside them, if the model has any.
    pub coverage: Option<f64>,
    /// The rows and lines that were left out, and the undetermined rows.
    pub notices: Vec<String>,
}

impl Predictor<'_> {
    /// Scores the model on rows that have the response too.
    pub fn score(&self, table: &Table) -> Result<Scores> {
        let interval = Some(Interval::Prediction).filter(|&interval| self.intervals_lack(interval).is_none());
        // Errors are summed in the unit of the first response, so that their squares stay in range.
        let (mut n_rows, mut covered, mut counted, mut unit) = (0, 0.0, 0.0, 0.0);
        let mut n_undetermined = 0;
        let [mut total, mut squares, mut absolute, mut mean, mut variation] = [0.0; 5];
        let mut report = Predictor { interval, ..self.clone() }.scan(table, true, |(block, predictions)| {
            for (i, (&y, prediction)) in block.y.iter().zip(predictions).enumerate() {
                let weight = block.weights.as_ref().map_or(1.0, |weights| weights[i]);
                if weight == 0.0 {
                    continue;
                }
                // Leaving out the worst predictions would flatter the model.
                let fit = prediction.fit.ok_or_else(|| {
                    let row = block.rows[i];
                    unavailable("scores", format!("the prediction for row {row} is out of range; correct or remove that row, or score on the formula's scale"))
                })?;
                n_undetermined += u64::from(prediction.undetermined);
                (n_rows, total) = (n_rows + 1, total + weight);
                unit = if unit > 0.0 { unit } else { y.abs().max(fit.abs()) };
                let square = |value: f64| if value == 0.0 { 0.0 } else { (value / unit).powi(2) };
                (squares, absolute) = (squares + weight * square(y - fit), absolute + weight * (y - fit).abs());
                variation += weight * (1.0 - weight / total) * square(y - mean);
                mean += weight / total * (y - mean);
                let copies = if self.model.weights == Some(WeightKind::Frequency) { weight } else { 1.0 };
                counted += copies;
                covered += copies
                    * f64::from(u8::from(
                        prediction.lower.is_none_or(|lower| lower <= y)
                            && prediction.upper.is_none_or(|upper| y <= upper),
                    ));
            }
            Ok::<_, Error>(())
        })?;
        if n_rows == 0 {
            return Err(unavailable("scores", "no row has the response and every input"));
        }
        if n_undetermined > 0 {
            report.notices.push(format!(
                "{n_undetermined} rows break a dependence that held among the training columns, and were scored with aliased columns as 0"
            ));
        }
        Ok(Scores {
            response: self.label()?,
            n_rows,
            n_dropped: report.row_count - n_rows,
            n_undetermined,
            rmse: unit * (squares / total).sqrt(),
            mae: absolute / total,
            r_squared: (variation > 0.0).then(|| 1.0 - squares / variation),
            level: self.level,
            coverage: interval.map(|_| covered / counted),
            notices: report.notices,
        })
    }
}
