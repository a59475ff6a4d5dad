//! Tells a real dependence from one that only a huge value makes, such as a no-data code in two columns of a row.

use leastsq_kernels::Rows;

use crate::{Column, Factor, InvalidData};

const MAX_SAMPLED_ROWS: usize = 64;
/// A column is examined if its spread is this many times its typical deviation.
const MIN_OUTLIER_RATIO: f64 = 1e9;
/// A row breaks a dependence if it misses it by this fraction of its own terms.
const ROW_TOLERANCE: f64 = 1e-3;

impl Factor {
    /// The error for an aliased column that most rows show to be independent. The rank rule, on norms, cannot see that.
    ///
    /// `rows` are some or all of those that were factored, and `columns` are aliased columns that it has factored.
    pub fn check_dependences(
        &self,
        rows: &Rows<'_>,
        columns: impl IntoIterator<Item = usize>,
    ) -> Result<(), InvalidData> {
        let sample: Vec<usize> = (1..rows.n_rows()).step_by(rows.n_rows().div_ceil(MAX_SAMPLED_ROWS)).collect();
        // Differences between neighbouring rows are free of the intercept.
        let get_difference =
            |i: usize, j: usize| rows.value(i, j) - if self.moments().intercept() { rows.value(i - 1, j) } else { 0.0 };
        for column in columns {
            let small = self.moments().spread(column) / MIN_OUTLIER_RATIO;
            let varying = sample.iter().copied().filter(|&i| get_difference(i, column) != 0.0);
            let hidden: Vec<usize> = varying.filter(|&i| get_difference(i, column).abs() < small).collect();
            if hidden.is_empty() || self.moments().is_constant(column) {
                continue;
            }
            let (terms, scale) = (self.dependence(column).0, &self.frame().scale);
            let breaks_dependence = |&&i: &&usize| {
                let differences = terms.iter().map(|&(j, multiple)| multiple * scale[j] * get_difference(i, j));
                differences.clone().sum::<f64>().abs() > ROW_TOLERANCE * differences.map(f64::abs).sum::<f64>()
            };
            if 2 * hidden.iter().filter(breaks_dependence).count() > sample.len() {
                return Err(InvalidData::DominantOutlier { column: Column::Feature(column - 1) });
            }
        }
        Ok(())
    }
}
