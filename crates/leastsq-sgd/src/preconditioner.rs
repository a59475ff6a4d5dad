//! An estimate of the curvature from a sample of the rows.

use std::sync::Arc;

use faer::Mat;
use leastsq_linalg::{Cholesky, Dd, Factor, Gram, Precision, Rows};

use crate::batches::Batches;
use crate::space::Space;

/// Solves with an estimate of the curvature, in place.
pub(crate) type Preconditioner = Box<dyn Fn(&mut [f64]) + Sync>;

/// Borrows the judge's factor of a `share` of the rows.
pub(crate) fn borrowed(factor: Arc<Factor>, share: f64, space: &Space) -> Preconditioner {
    let to_frame =
        |(own, theirs): (&f64, &f64)| if *own > 0.0 { theirs / own * (share * space.total_weight).sqrt() } else { 0.0 };
    let ratios: Vec<f64> = space.scales().iter().zip(&factor.frame().scale[1..]).map(to_frame).collect();
    Box::new(move |descent| {
        let framed = descent.iter().zip(&ratios).map(|(entry, ratio)| entry * ratio);
        let solved = factor.solve(&[0.0].into_iter().chain(framed).chain([0.0]).map(Dd::from).collect::<Vec<Dd>>());
        descent
            .iter_mut()
            .zip(solved[1..].iter().zip(&ratios))
            .for_each(|(entry, (solved, ratio))| *entry = solved.hi * ratio);
    })
}

/// From the Gram matrix of about `size` rows.
///
/// A plain sample misses rare dummies and outliers. So the heaviest rows are all taken, at their own weight, and a
/// column that the sample still underrates gets its true norm on the diagonal.
pub(crate) fn sampled(
    rows: &Rows<'_>,
    space: &Space,
    batches: &mut Batches,
    size: usize,
    precision: Precision,
) -> Option<Preconditioner> {
    let (n_rows, n_features) = (rows.n_rows(), space.n_features());
    let mut frame = space.frame.clone();
    frame.scale[0] = 1.0;
    // The scales need not be powers of two in a matrix that only steers.
    frame.scale.iter_mut().for_each(|scale| *scale *= (n_rows as f64 / space.total_weight).sqrt());
    let gram = |rows: Rows<'_>| Gram::in_frame(&rows, frame.clone(), false, precision);
    let mut parts = Vec::new();
    if size >= n_rows {
        parts.push((gram(*rows), 1.0 / n_rows as f64));
    } else {
        let mut heavy: Vec<_> = batches.visits.iter().copied().filter(|visit| visit.pieces > 1).collect();
        heavy.sort_unstable_by_key(|visit| (std::cmp::Reverse(visit.pieces), visit.first));
        heavy.dedup_by_key(|visit| visit.first);
        let mut taken = vec![false; n_rows];
        let mut take = |visits: &[crate::batches::Visit], batches: &Batches, most: usize| {
            let fresh = visits
                .iter()
                .flat_map(|&visit| batches.rows_of(visit))
                .filter(|&i| !std::mem::replace(&mut taken[i], true));
            fresh.take(most).map(|i| rows.index(i)).collect::<Vec<usize>>()
        };
        let heavy = take(&heavy, batches, size / 2);
        let first = batches.sample(size * batches.per_batch / batches.size());
        let light = take(&batches.visits[first..], batches, size);
        let share = (n_rows - heavy.len()) as f64 / light.len() as f64;
        for (picked, weight) in [(heavy, 1.0), (light, share)].into_iter().filter(|part| !part.0.is_empty()) {
            parts.push((gram(rows.pick(&picked)), weight / n_rows as f64));
        }
    }
    let entry = |i: usize, j: usize| parts.iter().map(|(gram, weight)| weight * gram.get(i + 1, j + 1).hi).sum::<f64>();
    let mut lower = Mat::from_fn(n_features, n_features, |i, j| if i < j { 0.0 } else { entry(i, j) });
    // The shift keeps dependent columns from making it singular.
    let shift = precision.noise() * if precision == Precision::Single { 64.0 } else { 8.0 * n_features as f64 };
    for j in 0..n_features {
        lower[(j, j)] = if lower[(j, j)] < 0.25 { 1.0 } else { lower[(j, j)] } + shift + space.penalty.ridge[j];
    }
    Cholesky::new(lower).map(|factor| Box::new(move |descent: &mut [f64]| factor.solve(descent)) as _)
}
