//! Estimates the extreme eigenvalues of a factored Gram matrix by power iteration.

use faer::Mat;
use leastsq_kernels::{add_multiple, dot};

use crate::cholesky::{backward, forward};

/// Enough to come within a third of the truth on the spectra of `cargo xtask verify`.
const ITERATIONS: usize = 3;

/// The largest eigenvalue, and one over the smallest, of the kept features once centred and divided by `norms`.
///
/// `norms` is zero for the constant column and for those left out.
pub(crate) fn extreme_eigenvalues(lower: &Mat<f64>, norms: &[f64]) -> (f64, f64) {
    let size = norms.len();
    let divide =
        |vector: &mut [f64]| vector.iter_mut().zip(norms).for_each(|(v, &n)| *v = if n > 0.0 { *v / n } else { 0.0 });
    let multiply = |vector: &mut [f64]| vector.iter_mut().zip(norms).for_each(|(v, n)| *v *= n);
    let largest = || {
        // Below its first column, `L` is the factor of the centred features.
        let column = |j: usize| &lower.col_as_slice(j)[j..size];
        let mut product = vec![0.0; size];
        power_iteration(size, 0.2, |vector| {
            divide(vector);
            product.fill(0.0);
            (1..size).for_each(|j| add_multiple(&mut product[j..], dot(column(j), &vector[j..]), column(j)));
            vector.copy_from_slice(&product);
            divide(vector);
        })
    };
    let inverse = || {
        power_iteration(size, 0.5, |vector| {
            multiply(vector);
            forward(lower, vector);
            backward(lower, vector);
            multiply(vector);
        })
    };
    let (largest, inverse) = if size > 256 { rayon::join(largest, inverse) } else { (largest(), inverse()) };
    // The matrix has a unit diagonal, so both answers are at least 1.
    (largest.max(1.0), inverse.max(1.0))
}

/// An estimate from below of the largest eigenvalue.
pub(crate) fn power_iteration(size: usize, centre: f64, mut apply: impl FnMut(&mut [f64])) -> f64 {
    // A quadratic sequence modulo 1 follows no pattern that columns are likely to have.
    let start = |j: usize| (j as u32).wrapping_mul(j as u32 + 3).wrapping_mul(0x9E37_79B9);
    let mut vector: Vec<f64> = (0..size).map(|j| f64::from(start(j)) / f64::from(u32::MAX) - centre).collect();
    let mut growth = dot(&vector, &vector).sqrt();
    for _ in 0..ITERATIONS {
        if growth == 0.0 {
            break;
        }
        vector.iter_mut().for_each(|entry| *entry /= growth);
        apply(&mut vector);
        growth = dot(&vector, &vector).sqrt();
    }
    if growth.is_nan() { f64::INFINITY } else { growth }
}
