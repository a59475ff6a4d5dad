//! The Gram matrix of `[1, X, y]` in one of three precisions.

use faer::Mat;
use leastsq_kernels::{Dd, Frame, Rounding, Rows, Triangle, double_gram, extended_gram, single_gram};

use crate::framing::in_good_frame;
use crate::{InvalidData, Moments};

/// The arithmetic behind a Gram matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    /// `f32` products: twice as fast as `Double`, and enough to steer refinement on well-conditioned data.
    /// The columns' moments are still in `f64`.
    Single,
    /// `f64`.
    Double,
    /// Double-double: about three times the cost of `Double`, and the only one that can decide rank alone.
    Extended,
}

impl Precision {
    /// The error of the matrix relative to its norm. Columns of two values, whose roundings all lean one way, set it.
    pub fn noise(self) -> f64 {
        match self {
            Self::Single => 6e-6,
            Self::Double => 8e-15,
            Self::Extended => 1e-30,
        }
    }

    /// The name in a fit's route.
    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "f32",
            Self::Double => "f64",
            Self::Extended => "double-double",
        }
    }

    /// The cheapest precision that is at least `Double` for this many features.
    ///
    /// A narrow double-double matrix needs no second pass, which makes it the faster (`cargo bench`).
    pub fn cheapest_for(n_features: usize) -> Self {
        if n_features <= 32 { Self::Extended } else { Self::Double }
    }

    /// The precision to try first for coefficients that will be refined on the rows.
    ///
    /// From 80 features, halving the Gram matrix's cost pays for one more pass (`cargo xtask bench`). Nearly square
    /// matrices are too ill-conditioned for `f32`.
    pub fn cheapest_to_refine(n_rows: usize, n_features: usize) -> Self {
        if n_features >= 80 && n_rows >= 2 * n_features { Self::Single } else { Self::cheapest_for(n_features) }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Entries {
    Rounded(Mat<f64>),
    Extended(Triangle),
}

impl Entries {
    #[inline]
    fn get(&self, i: usize, j: usize) -> Dd {
        match self {
            Self::Rounded(lower) => lower[(i.max(j), i.min(j))].into(),
            Self::Extended(lower) => lower.get(i, j),
        }
    }
}

/// The weighted inner products of the columns of `[1, X, y]`, in a frame.
#[derive(Clone, Debug)]
pub struct Gram {
    pub(crate) entries: Entries,
    pub(crate) moments: Moments,
    pub(crate) precision: Precision,
    /// For each feature.
    pub(crate) rounding: Vec<Rounding>,
}

impl Gram {
    /// One pass over the rows, which also chooses the frame and finds any value that is not finite.
    pub fn of(rows: &Rows<'_>, intercept: bool, precision: Precision) -> Result<Self, InvalidData> {
        let pass = |frame| {
            let gram = Self::in_frame(rows, frame, intercept, precision);
            ((gram.entries, gram.rounding), gram.moments)
        };
        let ((entries, rounding), moments) = in_good_frame(rows, intercept, precision, pass)?;
        Ok(Self { entries, moments, precision, rounding })
    }

    /// One pass over the rows in a given frame.
    pub fn in_frame(rows: &Rows<'_>, frame: Frame, intercept: bool, precision: Precision) -> Self {
        let entries = match precision {
            Precision::Single => Entries::Rounded(single_gram(rows, &frame)),
            Precision::Double => Entries::Rounded(double_gram(rows, &frame)),
            Precision::Extended => Entries::Extended(extended_gram(rows, &frame)),
        };
        Self::new(entries, frame, intercept, precision, rows.get_rounding(false))
    }

    /// Any positive semi-definite matrix, so that [`crate::Factor`] can factor it. Its last column is left out.
    ///
    /// Without `uses_first_column`, so is its first.
    pub fn from_triangle(lower: Triangle, uses_first_column: bool) -> Self {
        let frame = Frame { shift: vec![0.0; lower.size()], scale: vec![1.0; lower.size()] };
        let rounding = vec![Rounding::default(); lower.size() - 2];
        Self::new(Entries::Extended(lower), frame, uses_first_column, Precision::Extended, rounding)
    }

    pub(crate) fn new(
        entries: Entries,
        frame: Frame,
        intercept: bool,
        precision: Precision,
        rounding: Vec<Rounding>,
    ) -> Self {
        let moments = Moments::new(frame, intercept, |j| entries.get(j, 0), |j| entries.get(j, j));
        Self { entries, moments, precision, rounding }
    }

    /// The columns' moments, and with them the frame.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// The arithmetic that made it.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The inner product of two columns.
    #[inline]
    pub fn get(&self, i: usize, j: usize) -> Dd {
        self.entries.get(i, j)
    }

    /// The inner product of two columns about their means, if there is an intercept.
    #[inline]
    pub fn centred(&self, i: usize, j: usize) -> f64 {
        match &self.entries {
            Entries::Extended(lower) if self.moments.intercept() => {
                (lower.get(i, j) - lower.get(i, 0) * lower.get(j, 0) / lower.get(0, 0)).hi
            }
            _ => self.get(i, j).hi - self.moments.mean(i) * self.get(j, 0).hi,
        }
    }

    /// The matrix times a vector.
    pub fn times(&self, vector: &[Dd]) -> Vec<Dd> {
        let mut product = vec![Dd::ZERO; vector.len()];
        let mut widened = Vec::new();
        for j in 0..vector.len() {
            let column = match &self.entries {
                Entries::Extended(lower) => lower.column(j),
                Entries::Rounded(lower) => {
                    widened.clear();
                    widened.extend(lower.col_as_slice(j)[j..].iter().map(|&entry| Dd::from(entry)));
                    &widened
                }
            };
            product[j] += Dd::dot(column, &vector[j..]);
            Dd::subtract_multiple(&mut product[j + 1..], -vector[j], &column[1..]);
        }
        product
    }

    /// The matrix of some columns in a new order. The constant comes first, and the last stands as the response.
    pub fn select(&self, columns: &[usize]) -> Self {
        let frame = self.moments.frame().select(columns.iter().copied());
        let rounding = columns[1..columns.len() - 1].iter().map(|&j| self.rounding[j - 1]).collect();
        self.with_entries(frame, rounding, |i, j| self.get(columns[i], columns[j]))
    }

    /// The matrix of this one's rows together with the rows of others in the same frame.
    pub fn sum<'a>(&'a self, others: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut rounding = self.rounding.clone();
        for other in others.clone() {
            rounding.iter_mut().zip(&other.rounding).for_each(|(own, other)| own.merge(other));
        }
        let entry = |i, j| others.clone().fold(self.get(i, j), |sum, other| sum + other.get(i, j));
        self.with_entries(self.moments.frame().clone(), rounding, entry)
    }

    fn with_entries(&self, frame: Frame, rounding: Vec<Rounding>, entry: impl Fn(usize, usize) -> Dd) -> Self {
        let size = frame.width();
        let entries = match self.precision {
            Precision::Extended => Entries::Extended(Triangle::from_fn(size, entry)),
            _ => Entries::Rounded(Mat::from_fn(size, size, |i, j| if i < j { 0.0 } else { entry(i, j).hi })),
        };
        Self::new(entries, frame, self.moments.intercept(), self.precision, rounding)
    }
}
