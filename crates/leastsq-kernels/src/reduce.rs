//! Parallel sums whose order depends on the shape alone.

use std::ops::Range;

/// About 60 microseconds: three times what waking a rayon thread costs (`cargo xtask bench`, 10k x 20).
const CYCLES_PER_PART: usize = 200_000;
const MOST_PARTS: usize = 128;

/// Cuts `0..len` into parts, runs `part` on each and merges the results as a fixed tree.
///
/// Parts are multiples of `unit` items, and long enough to be worth a thread at about `cycles_per_item`.
/// A single part runs on the calling thread.
pub fn reduce<T: Send>(
    len: usize,
    unit: usize,
    cycles_per_item: usize,
    part: impl Fn(Range<usize>) -> T + Sync,
    merge: impl Fn(&mut T, T) + Sync,
) -> T {
    let units = len.div_ceil(unit).max(1);
    let parts = (len.saturating_mul(cycles_per_item) / CYCLES_PER_PART).clamp(1, units.min(MOST_PARTS));
    // A power of two divides evenly among the usual numbers of cores.
    let parts = 1 << parts.ilog2();
    let edge = |index: usize| (index * units / parts * unit).min(len);
    tree(0..parts, &|index| part(edge(index)..edge(index + 1)), &merge)
}

fn tree<T: Send>(parts: Range<usize>, leaf: &(dyn Fn(usize) -> T + Sync), merge: &(dyn Fn(&mut T, T) + Sync)) -> T {
    if parts.len() == 1 {
        return leaf(parts.start);
    }
    let middle = parts.start.midpoint(parts.end);
    let (mut left, right) =
        rayon::join(|| tree(parts.start..middle, leaf, merge), || tree(middle..parts.end, leaf, merge));
    merge(&mut left, right);
    left
}
