//! The two plain vector operations under triangular solves and coordinate descent.

use crate::vectorized;

/// The inner product of two slices of one length.
#[inline]
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b[..a.len()].as_chunks::<16>());
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |sum, (a, b)| sum + a * b);
    if a.is_empty() {
        return rest;
    }
    vectorized(
        #[inline(always)]
        || {
            let mut sums = [0.0; 16];
            for (a, b) in a.iter().zip(b) {
                for k in 0..16 {
                    sums[k] += a[k] * b[k];
                }
            }
            let quarter = |k: usize| (sums[k] + sums[k + 4]) + (sums[k + 8] + sums[k + 12]);
            rest + ((quarter(0) + quarter(2)) + (quarter(1) + quarter(3)))
        },
    )
}

/// `target += factor * source`.
#[inline]
pub fn add_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    vectorized(
        #[inline(always)]
        || {
            for (target, source) in target.iter_mut().zip(source) {
                *target += factor * source;
            }
        },
    );
}
