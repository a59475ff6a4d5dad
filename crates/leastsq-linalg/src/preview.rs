//! Guesses from a sample of the rows which precision they will need, to spare passes in lower ones.

use leastsq_kernels::Rows;

use crate::{Factor, Gram, Moments, Precision};

/// Rows are sampled in runs of this many, which column-major data reads as whole cache lines.
const RUN: usize = 16;
/// A sample of this many rows for each feature has about four times the contraction of all rows.
const ROWS_PER_FEATURE: usize = 8;
/// A preview is taken only if it reads at most one row in this many.
const LEAST_SPACING: usize = 32;

/// The places in the arrays of one run of rows in `every`.
pub fn spaced_sample(rows: &Rows<'_>, every: usize) -> Vec<usize> {
    let starts = (0..rows.n_rows()).step_by(RUN * every);
    starts.flat_map(|start| start..rows.n_rows().min(start + RUN)).map(|i| rows.index(i)).collect()
}

/// What a sample of the rows suggests of all. It decides only the work done, never the answer.
pub struct Preview {
    /// The cheapest precision whose factor should be accurate enough on the independent columns.
    pub precision: Precision,
    /// How many columns vary, yet seem to depend on others.
    pub suspects: usize,
}

impl Preview {
    /// `None` if the rows are too few for a sample to be cheap, or if it holds bad values, which a full pass reports.
    pub fn of(
        rows: &Rows<'_>,
        intercept: bool,
        contraction: f64,
        ridge: &dyn Fn(&Moments) -> Vec<f64>,
    ) -> Option<Self> {
        let every = rows.n_rows() / (ROWS_PER_FEATURE * rows.n_features()).max(256);
        let picked = (every >= LEAST_SPACING).then(|| spaced_sample(rows, every))?;
        let gram = Gram::of(&rows.pick(&picked), intercept, Precision::Double).ok()?;
        let ridge = ridge(gram.moments());
        let factor = Factor::new(gram, &ridge);
        let magnification = factor.contraction() / Precision::Double.noise() / 4.0;
        let will_do = |precision: &Precision| precision.noise() * magnification <= contraction;
        Some(Self {
            precision: [Precision::Single, Precision::Double].into_iter().find(will_do).unwrap_or(Precision::Extended),
            suspects: factor.aliased().into_iter().filter(|&j| !factor.moments().is_constant(j)).count(),
        })
    }
}
