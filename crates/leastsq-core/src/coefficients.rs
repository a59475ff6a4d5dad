//! Coefficients in the data's own units.

use leastsq_linalg::{Dd, Frame};
use serde::{Deserialize, Serialize};

/// An intercept and a coefficient for each feature.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coefficients {
    /// Zero when the problem has no intercept.
    pub intercept: f64,
    /// One for each feature.
    pub slopes: Vec<f64>,
}

impl Coefficients {
    /// The same linear function as a point in a frame. The response's entry is zero.
    pub fn in_frame(&self, frame: &Frame) -> Vec<Dd> {
        let last = frame.response();
        let shifted = self.slopes.iter().zip(&frame.shift[1..]).map(|(&slope, &shift)| Dd::exact_product(slope, shift));
        let level = shifted.sum::<Dd>() + Dd::exact_sum(self.intercept, -frame.shift[last]);
        let unscaled = std::iter::once(level).chain(self.slopes.iter().map(|&slope| slope.into())).chain([Dd::ZERO]);
        unscaled.zip(&frame.scale).map(|(value, &scale)| rescale(value, frame.scale[last], scale)).collect()
    }

    /// A point in a frame, rounded once to the data's units.
    pub fn from_frame(frame: &Frame, point: &[Dd]) -> Self {
        let last = frame.response();
        let unscaled = |j: usize| rescale(point[j], frame.scale[j], frame.scale[last]);
        let intercept =
            (1..last).fold(unscaled(0) + frame.shift[last].into(), |sum, j| sum - unscaled(j) * frame.shift[j]);
        // Adding zero turns -0 into 0.
        Self { intercept: intercept.hi + 0.0, slopes: (1..last).map(|j| unscaled(j).hi + 0.0).collect() }
    }
}

/// `value * times / over` for powers of two whose ratio may be out of range.
fn rescale(value: Dd, times: f64, over: f64) -> Dd {
    if (times / over).is_normal() { value.scaled(times / over) } else { value.scaled(times).scaled(1.0 / over) }
}
