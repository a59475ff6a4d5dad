//! The judge's findings at one point.

use leastsq_linalg::{Dd, Frame, Moments};

use crate::Coefficients;

/// A point with its loss and a bound on its distance from the optimum. Only the [`crate::Judge`] makes one.
#[derive(Clone, Debug)]
pub struct Evaluation {
    pub(super) frame: Frame,
    pub(super) root_weight: f64,
    /// `None` for a constant response.
    pub(super) null_squares: Option<f64>,
    pub(super) point: Vec<Dd>,
    /// `Z'Wr`.
    pub(super) gradient: Vec<Dd>,
    /// The same less the penalty's pull.
    pub(super) descent: Vec<Dd>,
    pub(super) step: Vec<Dd>,
    /// What the step would take off the loss.
    pub(super) decrease: f64,
    pub(super) squares: Dd,
    /// The sum of squares plus the penalty, in the frame.
    pub(super) loss: f64,
    pub(super) gap: f64,
    pub(super) likely_gap: Option<f64>,
    pub(super) excess: Option<f64>,
    pub(super) duality_gap: Option<f64>,
    /// Under a penalty, the unpenalised features that others like them explain.
    pub(crate) aliased_unpenalized: Vec<usize>,
    pub(super) exact: bool,
    pub(super) seconds: f64,
}

impl Evaluation {
    pub(super) fn new(
        moments: &Moments,
        null_squares: f64,
        point: Vec<Dd>,
        gradient: Vec<Dd>,
        descent: Vec<Dd>,
        squares: Dd,
        loss: f64,
    ) -> Self {
        Self {
            frame: moments.frame().clone(),
            root_weight: moments.root_weight(),
            null_squares: (!moments.is_constant(moments.frame().response())).then_some(null_squares),
            step: vec![Dd::ZERO; point.len()],
            point,
            gradient,
            descent,
            decrease: 0.0,
            squares,
            loss,
            gap: loss,
            likely_gap: None,
            excess: None,
            duality_gap: None,
            aliased_unpenalized: Vec::new(),
            exact: false,
            seconds: 0.0,
        }
    }

    /// The frame of the point.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// The point that was judged.
    pub fn point(&self) -> &[Dd] {
        &self.point
    }

    /// The point in the data's units.
    pub fn coefficients(&self) -> Coefficients {
        Coefficients::from_frame(&self.frame, &self.point)
    }

    /// `Z'Wr` in the frame.
    pub fn correlations(&self) -> &[Dd] {
        &self.gradient
    }

    /// The steepest way down in the frame: `Z'Wr` less the penalty's pull.
    pub fn descent(&self) -> &[Dd] {
        &self.descent
    }

    /// The judge's Newton step, or zeros if it has no factor.
    pub fn step(&self) -> &[Dd] {
        &self.step
    }

    /// The point after a step.
    pub fn moved_by(&self, step: &[Dd]) -> Vec<Dd> {
        self.point.iter().zip(step).map(|(&entry, &step)| entry + step).collect()
    }

    /// The share of the loss that the step would remove.
    pub fn step_share(&self) -> f64 {
        if self.decrease == 0.0 { 0.0 } else { self.decrease / self.loss }
    }

    fn unit(&self) -> f64 {
        self.frame.scale[self.frame.response()]
    }

    /// Half the weighted mean squared error, plus the penalty.
    pub fn objective(&self) -> f64 {
        0.5 * self.loss / (self.root_weight * self.unit()) / (self.root_weight * self.unit())
    }

    /// The norm of the objective's gradient (its least subgradient) in the data's units.
    pub fn gradient_norm(&self, intercept: bool) -> f64 {
        let unscaled = |j: usize| self.descent[j].hi / self.frame.scale[j] / self.unit() / self.root_weight.powi(2);
        let features = (1..self.frame.response()).map(|j| unscaled(j) + self.frame.shift[j] * unscaled(0));
        features.fold(if intercept { unscaled(0).abs() } else { 0.0 }, f64::hypot)
    }

    /// The square root of the weighted sum of squared residuals.
    pub fn residual_norm(&self) -> f64 {
        self.squares.hi.max(0.0).sqrt() / self.unit()
    }

    /// The share of the response's variation that is explained, unless it has none.
    pub(crate) fn r_squared(&self) -> Option<f64> {
        let share = self.null_squares.map(|null| (Dd::from(null) - self.squares).hi.min(null) / null);
        share.map(|share| if share.abs() < 4.0 * f64::EPSILON { 0.0 } else { share })
    }

    /// A bound on `J / J* - 1`, beyond what rounding the coefficients to `f64` costs.
    ///
    /// For an exact fit, where `J*` is zero, it is the norm of the residuals over that of the centred response.
    pub fn excess_loss(&self) -> Option<f64> {
        self.excess
    }

    /// A guess at the excess loss, which unlike its bound may be too low.
    pub fn likely_excess_loss(&self) -> Option<f64> {
        self.likely_gap.map(|gap| gap / self.loss)
    }

    /// Whether the bound is within a tolerance.
    pub fn is_within(&self, tolerance: f64) -> bool {
        self.excess.is_some_and(|excess| excess <= tolerance)
    }

    /// Under a penalty, the duality gap as a share of the objective.
    pub fn duality_gap(&self) -> Option<f64> {
        self.duality_gap
    }

    /// Whether the response depends on the features to within rounding.
    pub fn is_exact(&self) -> bool {
        self.exact
    }

    pub(crate) fn judge_seconds(&self) -> f64 {
        self.seconds
    }
}
