//! All that least squares needs to know of any number of rows.

use leastsq_kernels::{Dd, Frame, Rounding, Rows, Triangle};
use serde::{Deserialize, Serialize};

use crate::framing::inverse_power_of_two;
use crate::gram::Entries;
use crate::{Gram, InvalidData, Precision};

const FORMAT_VERSION: u32 = 1;

/// The double-double Gram matrix of `[1, X, y]`, with its frame and row counts.
///
/// It takes `O(p^2)` memory, merges with others in any order, and serialises with a format version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self")]
pub struct Summary {
    format_version: u32,
    n_rows: u64,
    weighted: bool,
    log_weights: f64,
    frame: Frame,
    gram: Triangle,
    /// For each feature, or empty if it is unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rounding: Vec<Rounding>,
}

impl Summary {
    /// The summary of no rows.
    pub fn empty(n_features: usize) -> Self {
        let width = n_features + 2;
        let frame = Frame { shift: vec![0.0; width], scale: vec![1.0; width] };
        let (gram, rounding) = (Triangle::zeros(width), Vec::new());
        Self { format_version: FORMAT_VERSION, n_rows: 0, weighted: false, log_weights: 0.0, frame, gram, rounding }
    }

    /// Summarises rows whose weights are finite and not negative.
    pub fn of_rows(rows: &Rows<'_>) -> Result<Self, InvalidData> {
        let Gram { entries: Entries::Extended(gram), moments, .. } = Gram::of(rows, true, Precision::Extended)? else {
            unreachable!("a double-double pass gives double-double entries")
        };
        let (mut n_rows, mut log_weights) = (rows.n_rows() as u64, 0.0);
        if rows.weights.is_some() {
            let positive = (0..rows.n_rows()).map(|i| rows.weight(i)).filter(|&weight| weight > 0.0);
            (n_rows, log_weights) = positive.fold((0, 0.0), |(count, sum), weight| (count + 1, sum + weight.ln()));
        }
        let (weighted, frame, rounding) = (rows.weights.is_some(), moments.frame().clone(), rows.get_rounding(true));
        Ok(Self { format_version: FORMAT_VERSION, n_rows, weighted, log_weights, frame, gram, rounding })
    }

    /// Replaces the rounding that was inferred from the features' values. It needs an entry for each feature.
    pub fn set_rounding(&mut self, rounding: &[Rounding]) {
        self.rounding = rounding[..self.n_features()].to_vec();
    }

    fn get_rounding(&self, feature: usize) -> Rounding {
        self.rounding.get(feature).copied().unwrap_or_default()
    }

    /// The number of rows with a positive weight.
    pub fn n_rows(&self) -> u64 {
        self.n_rows
    }

    /// The number of features.
    pub fn n_features(&self) -> usize {
        self.frame.width() - 2
    }

    /// The sum of the weights.
    pub fn total_weight(&self) -> f64 {
        self.gram.get(0, 0).hi / self.frame.scale[0] / self.frame.scale[0]
    }

    /// Whether any of the rows came with weights.
    pub fn is_weighted(&self) -> bool {
        self.weighted
    }

    /// The sum of the logarithms of the positive weights, which the likelihood needs.
    pub fn log_weights(&self) -> f64 {
        self.log_weights
    }

    /// The Gram matrix for a model with or without an intercept.
    pub fn gram(&self, intercept: bool) -> Gram {
        let frame = if intercept { self.frame.clone() } else { common_frame(&[self], false) };
        let rounding = (0..self.n_features()).map(|feature| self.get_rounding(feature)).collect();
        Gram::new(Entries::Extended(self.moved_to(&frame)), frame, intercept, Precision::Extended, rounding)
    }

    /// The summary of some of the features, in a new order.
    pub fn select(&self, features: &[usize]) -> Self {
        let columns: Vec<usize> =
            [0].into_iter().chain(features.iter().map(|j| j + 1)).chain([self.frame.response()]).collect();
        let gram = Triangle::from_fn(columns.len(), |i, j| self.gram.get(columns[i], columns[j]));
        let rounding = features.iter().map(|&feature| self.get_rounding(feature)).collect();
        Self { frame: self.frame.select(columns.into_iter()), gram, rounding, ..*self }
    }

    /// Takes in the rows of another summary, which must have as many features.
    pub fn merge(&mut self, other: &Self) -> Result<(), InvalidData> {
        if other.n_features() != self.n_features() {
            return Err(InvalidData::Unlike { found: other.n_features(), expected: self.n_features() });
        }
        if self.n_rows == 0 {
            self.clone_from(other);
        } else if other.n_rows > 0 {
            let frame = common_frame(&[self, other], true).coarse();
            self.move_to(&frame);
            self.gram.add(&other.moved_to(&frame));
            self.rounding.truncate(other.rounding.len());
            self.rounding.iter_mut().zip(&other.rounding).for_each(|(own, other)| own.merge(other));
            self.n_rows += other.n_rows;
            self.weighted |= other.weighted;
            self.log_weights += other.log_weights;
        }
        Ok(())
    }

    /// The same rows in another frame, where column `j` is `ratio[j] * old[j] + added[j] * old[0]`.
    fn move_to(&mut self, frame: &Frame) {
        let (old, width) = (&self.frame, frame.width());
        // A column that is all zero here may have any scale, and its ratio could overflow.
        let ratio = |j: usize| if self.gram.get(j, j).hi == 0.0 { 0.0 } else { frame.scale[j] / old.scale[j] };
        let added =
            |j: usize| Dd::exact_sum(old.shift[j], -frame.shift[j]).scaled(frame.scale[j]).scaled(1.0 / old.scale[0]);
        let (ratios, added): (Vec<f64>, Vec<Dd>) = (0..width).map(|j| (ratio(j), added(j))).unzip();
        let sums: Vec<Dd> = (0..width).map(|j| self.gram.get(j, 0).scaled(ratios[j])).collect();
        let total = self.gram.get(0, 0);
        if old.scale != frame.scale {
            self.gram.scale(&ratios);
        }
        // Wide tables are mostly dummies, which are never shifted.
        let shifted: Vec<usize> = (0..width).filter(|&j| added[j].hi != 0.0).collect();
        for j in 0..width {
            let (column, moved_sum) = (self.gram.column_mut(j), sums[j] + added[j] * total);
            if added[j].hi != 0.0 {
                Dd::subtract_multiple(column, -added[j], &sums[j..]);
            }
            if 8 * shifted.len() < width {
                shifted.iter().filter(|&&i| i >= j).for_each(|&i| column[i - j] += moved_sum * added[i]);
            } else {
                Dd::subtract_multiple(column, -moved_sum, &added[j..]);
            }
        }
        self.frame.clone_from(frame);
    }

    fn moved_to(&self, frame: &Frame) -> Triangle {
        let mut moved = self.clone();
        moved.move_to(frame);
        moved.gram
    }

    fn root_weight(&self) -> f64 {
        self.gram.get(0, 0).hi.sqrt() / self.frame.scale[0]
    }

    fn mean(&self, j: usize) -> f64 {
        let mean = self.gram.get(j, 0).hi / self.gram.get(0, 0).hi;
        self.frame.shift[j] + mean * self.frame.scale[0] / self.frame.scale[j]
    }

    /// Roughly the norm of column `j` about `shift`, in the data's units.
    fn spread(&self, j: usize, shift: f64) -> f64 {
        if j == 0 {
            return self.root_weight();
        }
        let sum = self.gram.get(j, 0);
        let centred = (self.gram.get(j, j) - sum * (sum / self.gram.get(0, 0))).hi.max(0.0);
        centred.sqrt() / self.frame.scale[j] + (self.mean(j) - shift).abs() * self.root_weight()
    }
}

/// A frame that suits the rows of all the summaries together.
fn common_frame(parts: &[&Summary], centred: bool) -> Frame {
    let mut frame = parts[0].frame.clone();
    for j in 0..frame.width() {
        let (mut mean, mut root_weight) = (0.0, 0.0_f64);
        for part in parts.iter().filter(|_| centred && j > 0) {
            root_weight = root_weight.hypot(part.root_weight());
            mean += (part.mean(j) - mean) * (part.root_weight() / root_weight).powi(2);
        }
        frame.shift[j] = mean;
        let spread: f64 = parts.iter().map(|part| part.spread(j, mean)).sum();
        if spread > 0.0 {
            frame.scale[j] = inverse_power_of_two(spread);
        }
    }
    frame
}

impl Serialize for Summary {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let summary = Self::deserialize(deserializer)?;
        let (version, frame) = (summary.format_version, &summary.frame);
        let sound = frame.width() >= 2
            && [frame.scale.len(), summary.gram.size()] == [frame.width(); 2]
            && frame.scale.iter().all(|&scale| scale > 0.0)
            && (summary.n_rows == 0 || summary.gram.get(0, 0).hi > 0.0);
        if version != FORMAT_VERSION {
            let message = format!(
                "the summary has format version {version} and this release reads {FORMAT_VERSION}; upgrade leastsq"
            );
            Err(serde::de::Error::custom(message))
        } else if !sound {
            Err(serde::de::Error::custom("the summary is damaged, as its parts do not fit together; make it again"))
        } else {
            Ok(summary)
        }
    }
}
