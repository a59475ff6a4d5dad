//! Splits the rows into folds.

use std::collections::BTreeMap;

use leastsq_core::{Error, Problem, Result};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

/// Each fold is a whole path, so more than this is a mistake.
const MOST_FOLDS: usize = 5000;

/// How the rows are split.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Folds {
    /// Ten shuffled folds, or as many as there are rows if that is fewer.
    #[default]
    Ten,
    /// This many folds of nearly equal size, shuffled by the seed.
    Random(usize),
    /// A label for each row. Rows with the same label are held out together.
    Given(Vec<usize>),
    /// Each row alone. For ridge this is exact in closed form, with the column scales and the penalty on the sum of
    /// squares held at their values for all rows.
    LeaveOneOut,
}

impl Folds {
    /// The rows of each fold, as rising places in the arrays. Rows of weight zero are in none.
    pub(super) fn members(&self, problem: &Problem<'_>, seed: u64, closed_form: bool) -> Result<Vec<Vec<usize>>> {
        let (rows, n_rows) = (problem.get_all_rows("cross-validation")?, problem.n_rows());
        let labels: Vec<usize> = match self {
            Self::LeaveOneOut if closed_form => {
                return Error::check_setting(n_rows >= 2, "number of rows", n_rows, "at least 2").map(|()| Vec::new());
            }
            Self::Ten => return Self::Random(n_rows.clamp(2, 10)).members(problem, seed, closed_form),
            Self::LeaveOneOut => (0..n_rows).collect(),
            &Self::Random(count) => {
                Error::check_setting(
                    (2..=n_rows).contains(&count),
                    "number of folds",
                    count,
                    format!("from 2 to the number of rows, {n_rows}"),
                )?;
                let mut labels: Vec<usize> = (0..n_rows).map(|i| i % count).collect();
                labels.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
                labels
            }
            Self::Given(labels) => {
                Error::check_length("fold labels", labels.len(), rows.n_rows())?;
                labels.iter().enumerate().filter(|&(i, _)| rows.weight(i) > 0.0).map(|(_, &label)| label).collect()
            }
        };
        let mut folds = BTreeMap::<usize, Vec<usize>>::new();
        for (i, label) in (0..rows.n_rows()).filter(|&i| rows.weight(i) > 0.0).zip(labels) {
            folds.entry(label).or_default().push(rows.index(i));
        }
        Error::check_setting(
            (2..=MOST_FOLDS).contains(&folds.len()),
            "number of folds",
            folds.len(),
            "from 2 to 5000, except for ridge's leave-one-out",
        )?;
        Ok(folds.into_values().collect())
    }
}
