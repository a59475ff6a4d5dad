//! Double-double inner products of columns, a register tile at a time.

use pulp::Simd;

use crate::Dd;
use crate::prefetch::Prefetcher;
use crate::simd::BiasedSum;

/// A column of a block, ready for inner products.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a, S: Simd> {
    pub hi: &'a [S::f64s],
    /// All zeros unless `has_low`.
    pub lo: &'a [S::f64s],
    pub has_low: bool,
    /// By Cauchy and Schwarz, the product of two norms bounds every partial sum of an inner product.
    pub norm: f64,
}

/// The inner product of each left column with each right one. Ticks once for each `CARRY_EVERY` vectors.
#[inline(always)]
pub(crate) fn cross<S: Simd, const L: usize, const R: usize>(
    simd: S,
    left: [Column<'_, S>; L],
    right: [Column<'_, S>; R],
    ahead: &mut Prefetcher,
) -> [[Dd; R]; L] {
    if left.iter().any(|column| column.has_low) {
        tile::<S, L, R, true, true>(simd, left, right, ahead)
    } else if right.iter().any(|column| column.has_low) {
        tile::<S, L, R, false, true>(simd, left, right, ahead)
    } else {
        tile::<S, L, R, false, false>(simd, left, right, ahead)
    }
}

#[inline(always)]
fn tile<S: Simd, const L: usize, const R: usize, const LEFT_LOW: bool, const RIGHT_LOW: bool>(
    simd: S,
    left: [Column<'_, S>; L],
    right: [Column<'_, S>; R],
    ahead: &mut Prefetcher,
) -> [[Dd; R]; L] {
    let len = left[0].hi.len();
    assert!(left.iter().chain(&right).all(|column| column.hi.len() == len && column.lo.len() == len));
    let mut biases = [[0.0; R]; L];
    let mut sums = [[BiasedSum::new(simd, simd.splat_f64s(0.0)); R]; L];
    for i in 0..L {
        for j in 0..R {
            biases[i][j] = BiasedSum::<S>::HEADROOM * left[i].norm * right[j].norm;
            sums[i][j] = BiasedSum::new(simd, simd.splat_f64s(biases[i][j]));
        }
    }
    for pair in 0..len / 2 {
        // Two steps a turn let each sum alternate between two registers with no copy.
        for k in [2 * pair, 2 * pair + 1] {
            // SAFETY: `k < len`, and every column has that length, as asserted above.
            let at = |words: &[S::f64s]| unsafe { *words.get_unchecked(k) };
            for i in 0..L {
                let a = at(left[i].hi);
                for j in 0..R {
                    let b = at(right[j].hi);
                    sums[i][j].add(simd, a, b);
                    if LEFT_LOW {
                        sums[i][j].add_small(simd, at(left[i].lo), b);
                    }
                    if RIGHT_LOW {
                        sums[i][j].add_small(simd, a, at(right[j].lo));
                    }
                }
            }
        }
        if (2 * pair + 2) % BiasedSum::<S>::CARRY_EVERY == 0 {
            ahead.tick();
            for sum in sums.as_flattened_mut() {
                sum.carry(simd);
            }
        }
    }
    let mut products = [[Dd::ZERO; R]; L];
    for i in 0..L {
        for j in 0..R {
            // The lanes' high words share a grid and stay under the bound, so their sum is exact.
            let (hi, lo) = sums[i][j].finish(simd, simd.splat_f64s(biases[i][j]));
            products[i][j] = Dd { hi: simd.reduce_sum_f64s(hi), lo: simd.reduce_sum_f64s(lo) };
        }
    }
    products
}
