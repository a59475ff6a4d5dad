//! Climbs from cheap arithmetic to dear until a factor can be trusted.

use faer::Mat;
use leastsq_kernels::{Dd, Rows, gram_times};

use crate::rank::MAX_ROUNDED_FRACTION;
use crate::{Factor, Gram, InvalidData, Moments, Precision, Preview, RANK_TOLERANCE};

/// How to get a factor whose rank follows the rank rule and whose solves are accurate enough.
pub struct Ladder<'a> {
    /// Whether there is an intercept.
    pub intercept: bool,
    /// The first precision to try.
    pub start: Precision,
    /// The largest [`Factor::contraction`] to accept below double-double.
    pub contraction: f64,
    /// Moments whose frame must be used, if there are any yet.
    pub moments: Option<&'a Moments>,
    /// The ridge term for each column, given the moments. Empty for none.
    pub ridge: &'a dyn Fn(&Moments) -> Vec<f64>,
}

impl Ladder<'_> {
    fn first_precision(&self, rows: &Rows<'_>) -> Precision {
        let preview = || Preview::of(rows, self.intercept, self.contraction, self.ridge);
        // Ridge terms that go with given moments are in their frame, which is not the sample's.
        let free = self.start == Precision::Single && self.moments.is_none();
        free.then(preview).flatten().map_or(self.start, |preview| preview.precision.max(self.start))
    }

    /// The factor, and the Gram matrix too if it is in double-double and so can stand in for the rows.
    pub fn climb(&self, rows: &Rows<'_>) -> Result<(Factor, Option<Gram>), InvalidData> {
        let mut precision = self.first_precision(rows);
        loop {
            let mut gram = match self.moments {
                Some(moments) => Gram::in_frame(rows, moments.frame().clone(), self.intercept, precision),
                None => Gram::of(rows, self.intercept, precision)?,
            };
            let ridge = (self.ridge)(self.moments.unwrap_or(gram.moments()));
            if precision == Precision::Extended {
                return Ok((Factor::of_rows(&mut gram, rows, &ridge), Some(gram)));
            }
            let mut factor = Factor::new(gram, &ridge);
            if factor.contraction() <= self.contraction
                && kept_columns_pass(&factor, rows)
                && suspects_are_aliased(rows, &mut factor, &ridge)
            {
                return Ok((factor, None));
            }
            precision = if precision == Precision::Single { Precision::Double } else { Precision::Extended };
        }
    }
}

/// Whether the conditioning alone shows that the rank rule would keep every kept column.
fn kept_columns_pass(factor: &Factor, rows: &Rows<'_>) -> bool {
    let moments = factor.moments();
    let rounding = factor.may_keep_rounded_dependence().then(|| rows.get_rounding(true));
    let get_tolerance = |j: usize| match rounding.as_ref().zip(j.checked_sub(1)) {
        Some((rounding, feature)) => rounding[feature].get_relative_error().max(RANK_TOLERANCE),
        None => RANK_TOLERANCE,
    };
    let errors: f64 = factor.kept().map(|j| (get_tolerance(j) * moments.raw_norm(j) / moments.norm(j)).powi(2)).sum();
    4.0 * errors.sqrt() * factor.inverse_norm() < 1.0
}

/// Applies the rank rule to the dropped columns by regressing them on the rows, which for a few is much cheaper
/// than a double-double Gram matrix.
fn suspects_are_aliased(rows: &Rows<'_>, factor: &mut Factor, ridge: &[f64]) -> bool {
    let suspects: Vec<usize> = factor.aliased().into_iter().filter(|&j| factor.moments.squares(j) > 0.0).collect();
    if suspects.len() > factor.frame().width() / 6 || (!suspects.is_empty() && ridge.iter().any(|&term| term > 0.0)) {
        return false;
    }
    let mut open: Vec<(usize, Vec<Dd>)> = suspects.into_iter().map(|j| (j, factor.regression(j))).collect();
    for _ in 0..4 {
        if open.is_empty() {
            break;
        }
        open.iter_mut().for_each(|(j, regression)| regression[*j] = -Dd::ONE);
        let vectors: Vec<Vec<Dd>> = open.iter().map(|suspect| suspect.1.clone()).collect();
        for ((j, mut regression), product) in
            std::mem::take(&mut open).into_iter().zip(gram_times(rows, factor.frame(), &vectors))
        {
            let step = factor.solve_before(j, &product.values);
            let explained = Dd::dot(&step, &product.values);
            Dd::subtract_multiple(&mut regression, Dd::ONE, &step);
            let magnitude = factor.moments.magnitude(regression.iter().map(|term| term.hi).enumerate());
            regression[j] = Dd::ZERO;
            let (left, doubt) = ((product.sum_of_squares - explained).hi, 2.0 * factor.contraction() * explained.hi);
            let limit = (RANK_TOLERANCE * magnitude).powi(2);
            if left + doubt <= limit {
                factor.confirmed.push((j, regression));
            } else if left - doubt > limit {
                return false;
            } else {
                open.push((j, regression));
            }
        }
    }
    open.is_empty()
}

/// The double-double factor of some features alone, given as columns of the frame in rising order.
pub fn factor_columns(rows: &Rows<'_>, moments: &Moments, features: &[usize], ridge: &[f64]) -> Factor {
    let copy = |matrix: faer::MatRef<'_, f64>| {
        Mat::from_fn(matrix.nrows(), features.len(), |i, k| matrix[(i, features[k] - 1)])
    };
    let (x, low) = (copy(rows.x), rows.low.map(copy));
    let rounding: Option<Vec<_>> = rows.rounding.map(|all| features.iter().map(|j| all[j - 1]).collect());
    let mut narrow = *rows;
    narrow.rounding = rounding.as_deref();
    (narrow.x, narrow.low) = (x.as_ref(), low.as_ref().map(Mat::as_ref));
    let places: Vec<usize> = [&[0], features, &[moments.frame().response()]].concat();
    let frame = moments.frame().select(places.iter().copied());
    let mut gram = Gram::in_frame(&narrow, frame, moments.intercept(), Precision::Extended);
    Factor::of_rows(&mut gram, &narrow, &at(ridge, &places)).placed(places, moments.clone())
}

/// The ridge terms of some columns, or none if there are none.
fn at(ridge: &[f64], places: &[usize]) -> Vec<f64> {
    places.iter().filter_map(|&j| ridge.get(j).copied()).collect()
}

impl Factor {
    /// As [`Factor::new`], searching the rows for evidence of rounding if the rank may depend on it.
    ///
    /// The Gram matrix has only a quick sample, which can miss the values of a column that is mostly zero.
    pub fn of_rows(gram: &mut Gram, rows: &Rows<'_>, ridge: &[f64]) -> Self {
        let factor = Self::new(gram.clone(), ridge);
        match factor.may_keep_rounded_dependence().then(|| rows.get_rounding(true)) {
            Some(rounding) if rounding != gram.rounding => {
                gram.rounding = rounding;
                Self::new(gram.clone(), ridge)
            }
            _ => factor,
        }
    }

    /// Such a dependence leaves a residual under `MAX_ROUNDED_FRACTION`. The 4 covers the error of the estimate.
    fn may_keep_rounded_dependence(&self) -> bool {
        4.0 * MAX_ROUNDED_FRACTION * self.inverse_norm() >= 1.0
    }

    /// The factor of some features of a Gram matrix, given as its columns in rising order.
    pub fn of_features(gram: &Gram, features: &[usize], ridge: &[f64]) -> Self {
        let places: Vec<usize> = [&[0], features, &[gram.moments().frame().response()]].concat();
        Self::new(gram.select(&places), &at(ridge, &places)).placed(places, gram.moments().clone())
    }
}
