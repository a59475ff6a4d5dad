//! The solution of least norm in the data's units, where columns are dependent.

use faer::Mat;
use leastsq_core::Problem;
use leastsq_linalg::{Dd, Factor, RANK_TOLERANCE};

/// Up to this many aliased columns, projecting them out is cheap even when the problem is wide.
pub(crate) const FEW: usize = 64;

/// The point of least norm among those that fit as `basic` does, and a root of the features if one was made.
pub(crate) fn least_norm(problem: &Problem<'_>, factor: &Factor, basic: &[Dd]) -> (Vec<Dd>, Option<Mat<f64>>) {
    match problem.rows() {
        Some(rows) if problem.is_wide() && (find_nonzero_aliased(factor).len() > FEW || !factor.is_complete()) => {
            let (point, root) = crate::row_space::solve(&rows, factor);
            (point, Some(root))
        }
        _ => (project_out_null_space(factor, &factor.frame().scale, basic), None),
    }
}

fn find_nonzero_aliased(factor: &Factor) -> Vec<usize> {
    factor.aliased().into_iter().filter(|&j| factor.moments().squares(j) > 0.0).collect()
}

/// Moves `basic` along the dependences to the least sum of `(weights[j] * point[j])^2` over the features.
///
/// It is Gram-Schmidt in double-double. A dependence among features of weight zero is left alone.
pub(crate) fn project_out_null_space(factor: &Factor, weights: &[f64], basic: &[Dd]) -> Vec<Dd> {
    let moments = factor.moments();
    let (mut point, mut done) = (basic.to_vec(), Vec::<(Vec<Dd>, Vec<Dd>)>::new());
    for column in find_nonzero_aliased(factor) {
        let mut null = factor.regression(column);
        null[column] = -Dd::ONE;
        // Terms within the rounding of the inputs are no dependence, and in small units they would dominate.
        let noise = RANK_TOLERANCE * moments.magnitude(null.iter().map(|term| term.hi).enumerate());
        let noise = noise.max(factor.get_rounding_bound(column));
        for j in 1..column {
            if null[j].hi.abs() * moments.norm(j) <= noise {
                null[0] = null[0] + null[j] * moments.mean(j);
                null[j] = Dd::ZERO;
            }
        }
        let get_weighted_max = |null: &[Dd]| (1..null.len()).map(|j| null[j].hi.abs() * weights[j]).fold(0.0, f64::max);
        let initial_max = get_weighted_max(&null);
        // The second sweep removes what cancellation left of the first.
        for (earlier, measure) in done.iter().chain(&done) {
            let amount = Dd::dot(measure, &null);
            Dd::subtract_multiple(&mut null, amount, earlier);
        }
        if weights[column] == 0.0 && get_weighted_max(&null) <= RANK_TOLERANCE * initial_max {
            continue;
        }
        let unit = (1..null.len()).filter(|&j| null[j].hi != 0.0).map(|j| weights[j]).fold(0.0, f64::max);
        let weighted =
            |j: usize| if j == 0 || null[j].hi == 0.0 { Dd::ZERO } else { null[j] * (weights[j] / unit).powi(2) };
        let mut measure: Vec<Dd> = (0..null.len()).map(weighted).collect();
        let length = Dd::dot(&measure, &null);
        measure.iter_mut().for_each(|entry| *entry = *entry / length);
        let amount = Dd::dot(&measure, &point);
        Dd::subtract_multiple(&mut point, amount, &null);
        done.push((null, measure));
    }
    point
}
