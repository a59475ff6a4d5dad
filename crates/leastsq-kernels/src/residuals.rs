//! Each row's residual in double-double.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::panel::{Columns, Panel};
use crate::prefetch::Prefetcher;
use crate::{Dd, Frame, Rows};

/// `y - Z point` in the frame for a block of rows, unweighted. The error is about 1e-31 of the terms' magnitude.
pub fn compute_residuals(rows: &Rows<'_>, frame: &Frame, point: &[Dd], block: Range<usize>) -> Vec<Dd> {
    let negated = point[..frame.response()].iter().map(|&entry| -entry);
    let terms: Vec<(usize, Dd)> = negated.chain([Dd::ONE]).enumerate().filter(|term| term.1.hi != 0.0).collect();
    rows.isa.dispatch(ResidualBlock { rows, frame, terms: &terms, block })
}

struct ResidualBlock<'a> {
    rows: &'a Rows<'a>,
    frame: &'a Frame,
    terms: &'a [(usize, Dd)],
    block: Range<usize>,
}

impl WithSimd for ResidualBlock<'_> {
    type Output = Vec<Dd>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Dd> {
        let Self { rows, frame, terms, block } = self;
        let row_count = block.len();
        let (mut panel, mut residuals) = (Panel::new(rows, row_count), Columns::new(1, row_count));
        let mut prefetcher = Prefetcher::new(rows, block.end..block.end + row_count, frame.width());
        panel.load(simd, rows, frame, block, &mut prefetcher);
        panel.multiply(simd, terms, &mut residuals, &mut prefetcher);
        (0..row_count).map(|i| residuals.entry(i, 0)).collect()
    }
}
