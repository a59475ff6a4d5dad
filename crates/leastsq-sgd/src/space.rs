//! The coordinates that descent moves in: raw for the textbook loops, centred and scaled otherwise.

use leastsq_core::{Coefficients, Options, Penalty, PenaltyTerms, Start};
use leastsq_linalg::{Combination, Dd, Frame, Moments, PlainPass, PlainSums, Rows};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use rand_xoshiro::Xoshiro256PlusPlus;

/// The centre and spread of each feature and, last, of the response, in the data's units.
#[derive(Clone, Debug)]
pub(crate) struct Columns {
    pub centres: Vec<f64>,
    /// Zero for a constant column.
    pub spreads: Vec<f64>,
    pub total_weight: f64,
    pub intercept: bool,
}

impl Columns {
    pub fn of(moments: &Moments) -> Self {
        let columns = 1..moments.frame().width();
        Self {
            centres: columns.clone().map(|j| moments.centre(j)).collect(),
            spreads: columns.map(|j| if moments.is_constant(j) { 0.0 } else { moments.spread(j) }).collect(),
            total_weight: moments.root_weight().powi(2),
            intercept: moments.intercept(),
        }
    }
}

/// Minus the gradient of half the mean squared residual, and that mean.
#[derive(Clone, Debug)]
pub(crate) struct Gradient {
    pub descent: Vec<f64>,
    pub mean_square: f64,
}

/// A point `theta` has an entry for each feature and then one for the intercept.
///
/// On centred columns the best intercept is known, so its entry stays zero.
pub(crate) struct Space {
    /// The shifts, and as scales what turns an entry of `theta` into a slope. The response's scales the residual.
    pub frame: Frame,
    pub penalty: PenaltyTerms,
    pub total_weight: f64,
    pub textbook: bool,
    /// Half the mean squared residual where `theta` is zero.
    pub null_loss: f64,
    has_l1_or_ridge: bool,
}

impl Space {
    pub fn new(columns: &Columns, penalty: &Penalty, textbook: bool) -> Self {
        let n_features = columns.centres.len() - 1;
        let (centre, spread) = (columns.centres[n_features], columns.spreads[n_features]);
        let mut frame = Frame { shift: vec![0.0; n_features + 2], scale: vec![1.0; n_features + 2] };
        frame.scale[0] = f64::from(u8::from(textbook && columns.intercept));
        if !textbook {
            frame.shift[1..].copy_from_slice(&columns.centres);
            frame.scale[1..]
                .iter_mut()
                .zip(&columns.spreads)
                .for_each(|(scale, &s)| *scale = if s > 0.0 { 1.0 / s } else { 0.0 });
            frame.scale[n_features + 1] = if spread > 0.0 { 1.0 / spread } else { 1.0 };
        }
        let unit = frame.scale[n_features + 1];
        let mut terms = PenaltyTerms { ridge: vec![0.0; n_features + 1], l1: vec![0.0; n_features + 1] };
        for j in 0..n_features {
            let size = (frame.scale[j + 1] * if penalty.standardize { columns.spreads[j] } else { 1.0 }).min(1e100);
            let strength = penalty.lambda * penalty.factor(j) * size;
            terms.ridge[j] = (1.0 - penalty.l1_ratio) * strength * size;
            terms.l1[j] = penalty.l1_ratio * strength * unit;
        }
        let null_loss = 0.5 * (spread.hypot(if textbook { centre } else { 0.0 }) * unit).powi(2);
        let total_weight = columns.total_weight;
        Self { frame, penalty: terms, total_weight, textbook, null_loss, has_l1_or_ridge: penalty.is_active() }
    }

    pub fn n_features(&self) -> usize {
        self.frame.width() - 2
    }

    /// Of the features.
    pub fn scales(&self) -> &[f64] {
        &self.frame.scale[1..=self.n_features()]
    }

    fn unit(&self) -> f64 {
        self.frame.scale[self.frame.response()]
    }

    pub fn has_l1(&self) -> bool {
        self.penalty.l1.iter().any(|&l1| l1 > 0.0)
    }

    /// Half the mean squared residual plus the penalty.
    pub fn loss(&self, theta: &[f64], mean_square: f64) -> f64 {
        0.5 * (mean_square + self.penalty.at(theta.iter().copied()))
    }

    /// A loss in the data's units.
    pub fn objective(&self, loss: f64) -> f64 {
        loss / self.unit() / self.unit()
    }

    pub fn start(&self, options: &Options) -> Vec<f64> {
        let movable = self.scales().iter().chain(&self.frame.scale[..1]).map(|&scale| scale > 0.0);
        match &options.start {
            Start::Zero => vec![0.0; self.n_features() + 1],
            Start::Random => {
                let mut rng = Xoshiro256PlusPlus::seed_from_u64(options.seed);
                movable.map(|movable| if movable { rng.sample(StandardNormal) } else { 0.0 }).collect()
            }
            Start::At(coefficients) => self.theta(coefficients),
        }
    }

    pub fn theta(&self, coefficients: &Coefficients) -> Vec<f64> {
        let values = coefficients.slopes.iter().chain([&coefficients.intercept]);
        let scales = self.scales().iter().chain(&self.frame.scale[..1]);
        values.zip(scales).map(|(value, &scale)| if scale > 0.0 { value / scale * self.unit() } else { 0.0 }).collect()
    }

    /// The slopes, and the intercept with its low word.
    fn unscaled(&self, theta: &[f64]) -> (Vec<f64>, Dd) {
        let slopes: Vec<f64> =
            theta.iter().zip(self.scales()).map(|(theta, scale)| theta * scale / self.unit()).collect();
        let shifted: Dd =
            slopes.iter().zip(&self.frame.shift[1..]).map(|(&slope, &shift)| Dd::exact_product(slope, shift)).sum();
        (slopes, Dd::exact_sum(theta[self.n_features()], self.frame.shift[self.frame.response()]) - shifted)
    }

    pub fn coefficients(&self, theta: &[f64]) -> Coefficients {
        let (slopes, intercept) = self.unscaled(theta);
        Coefficients { intercept: intercept.hi, slopes }
    }

    /// `theta` as a point in the judge's frame.
    pub fn point(&self, theta: &[f64], frame: &Frame) -> Vec<Dd> {
        let (slopes, intercept) = self.unscaled(theta);
        let mut point = Coefficients { intercept: intercept.hi, slopes }.in_frame(frame);
        point[0] += Dd::from(intercept.lo * frame.scale[frame.response()] / frame.scale[0]);
        point
    }

    /// A gradient as the judge's `Z'Wr` and `r'Wr`.
    pub fn gradient_in_frame(&self, gradient: &Gradient, frame: &Frame) -> (Vec<Dd>, f64) {
        let (last, level) = (frame.response(), gradient.descent[self.n_features()]);
        let ratio = frame.scale[last] / self.unit();
        let sum = |j: usize| match j {
            0 => level,
            _ if j == last || self.frame.scale[j] == 0.0 => 0.0,
            _ => gradient.descent[j - 1] / self.frame.scale[j] + (self.frame.shift[j] - frame.shift[j]) * level,
        };
        let entries = (0..=last).map(|j| Dd::from(sum(j) * frame.scale[j] * (self.total_weight * ratio))).collect();
        (entries, gradient.mean_square * self.total_weight * ratio * ratio)
    }

    /// Makes `combination` the residual of `theta`, or only the part due to `theta` if there is no `response`.
    #[inline]
    pub fn set_residual(&self, combination: &mut Combination, theta: &[f64], response: bool) {
        combination.features.clear();
        combination.features.extend(theta.iter().zip(self.scales()).map(|(theta, scale)| -theta * scale));
        combination.constant = -theta[self.n_features()] * self.frame.scale[0];
        combination.response = if response { self.unit() } else { 0.0 };
    }

    /// Writes minus the gradient, from sums that stand for `1 / multiple` of the rows.
    #[inline]
    pub fn set_descent(&self, descent: &mut [f64], sums: &PlainSums, multiple: f64) {
        let share = multiple / self.total_weight;
        for ((descent, sum), scale) in descent.iter_mut().zip(&sums.features).zip(self.scales()) {
            *descent = sum * scale * share;
        }
        descent[self.n_features()] = sums.constant * self.frame.scale[0] * share;
    }

    pub fn gradient_of(&self, sums: &PlainSums) -> Gradient {
        let mut descent = vec![0.0; self.n_features() + 1];
        self.set_descent(&mut descent, sums, 1.0);
        Gradient { descent, mean_square: sums.squares / self.total_weight }
    }

    /// One pass over the rows.
    pub fn gradient(&self, rows: &Rows<'_>, theta: &[f64]) -> Gradient {
        let mut residual = Combination::default();
        self.set_residual(&mut residual, theta, true);
        self.gradient_of(&PlainPass::run(rows, &self.frame, &residual))
    }

    /// Moves `theta` by `step` along `descent`, and applies the penalty.
    ///
    /// The textbook loop takes the ridge term's gradient. Otherwise its proximal step keeps any strength stable.
    #[inline]
    pub fn step(&self, theta: &mut [f64], descent: &[f64], step: f64) {
        if !self.has_l1_or_ridge {
            return theta.iter_mut().zip(descent).for_each(|(theta, descent)| *theta += step * descent);
        }
        for ((theta, descent), (ridge, l1)) in
            theta.iter_mut().zip(descent).zip(self.penalty.ridge.iter().zip(&self.penalty.l1))
        {
            *theta = if self.textbook {
                PenaltyTerms::shrink(*theta + step * (descent - ridge * *theta), step * l1)
            } else {
                PenaltyTerms::shrink(*theta + step * descent, step * l1) / (1.0 + step * ridge)
            };
        }
    }
}
