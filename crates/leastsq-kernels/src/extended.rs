//! Passes in double-double arithmetic: the Gram matrix, and its product with vectors.

use std::ops::Range;

use pulp::{Simd, WithSimd};

use crate::cross::cross;
use crate::panel::{Columns, Panel, ROW_MULTIPLE};
use crate::prefetch::Prefetcher;
use crate::simd::BiasedSum;
use crate::sparse::Sparsity;
use crate::{Dd, Frame, Rows, Triangle, reduce};

const GRAM_BLOCK_ROWS: usize = 512;
/// Columns whose products are finished together, so that they stay in the second-level cache.
const GRAM_BAND: usize = 64;

/// `Z'WZ`, with an error of about 1e-31 of the product of the columns' norms.
pub fn extended_gram(rows: &Rows<'_>, frame: &Frame) -> Triangle {
    let width = frame.width();
    // Parts of at least `width` rows keep their triangles smaller than the rows they stand for. Once there are parts
    // enough, longer ones pay for their panels, which some allocators take from the system each time.
    let unit = (2 * width).max((rows.n_rows() / 16).min(8 * GRAM_BLOCK_ROWS)).next_multiple_of(GRAM_BLOCK_ROWS);
    let part = |part| rows.isa.dispatch(GramPart { rows, frame, part });
    reduce(rows.n_rows(), unit, width * (width + 8) / 6, part, |sum, term| sum.add(&term))
}

struct GramPart<'a> {
    rows: &'a Rows<'a>,
    frame: &'a Frame,
    part: Range<usize>,
}

impl WithSimd for GramPart<'_> {
    type Output = Triangle;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Triangle {
        let Self { rows, frame, part } = self;
        let (width, most_rows) = (frame.width(), part.len().min(GRAM_BLOCK_ROWS));
        let (mut gram, mut sparsity) = (Triangle::zeros(width), Sparsity::default());
        let mut panel = Panel::new(rows, most_rows);
        let mut weighted = rows.weights.map(|_| Columns::new(width, most_rows));
        let ticks = width * (width + 2) / 8 * GRAM_BLOCK_ROWS / (S::F64_LANES * BiasedSum::<S>::CARRY_EVERY);
        for block in rows.blocks(part, GRAM_BLOCK_ROWS) {
            let mut ahead = Prefetcher::new(rows, block.end..block.end + GRAM_BLOCK_ROWS, ticks + width);
            panel.load(simd, rows, frame, block, &mut ahead);
            if let (Some(weighted), Some(weights)) = (&mut weighted, panel.weights()) {
                weighted.weigh(simd, &panel.columns, weights);
            }
            let right = weighted.as_ref().unwrap_or(&panel.columns);
            sparsity.find(&panel.columns);
            sparsity.add_products(&mut gram, &panel.columns, right);
            let (dense, count) = (&sparsity.dense, sparsity.dense.len());
            for band in (0..count).step_by(GRAM_BAND) {
                for j in (0..count.min(band + GRAM_BAND)).step_by(2) {
                    let right = right.group::<S, 2>(&dense[j..]);
                    // A larger tile would spill its sums on 16 registers.
                    for i in (j.max(band)..count.min(band + GRAM_BAND)).step_by(2) {
                        let products = cross(simd, panel.columns.group::<S, 2>(&dense[i..]), right, &mut ahead);
                        for (down, across) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
                            if j + across <= i + down && i + down < count {
                                let (row, column) = (dense[i + down], dense[j + across]);
                                gram.column_mut(column)[row - column] += products[down][across];
                            }
                        }
                    }
                }
            }
        }
        gram
    }
}

/// What one pass learns of a vector `v`, through the residual `r = Zv`.
#[derive(Clone, Debug)]
pub struct Product {
    /// `Z'Wr`, which is the Gram matrix times `v`.
    pub values: Vec<Dd>,
    /// `r'Wr`, good to the precision of an `f64`.
    pub sum_of_squares: Dd,
}

impl Product {
    /// The product over no rows.
    pub fn zeros(width: usize) -> Self {
        Self { values: vec![Dd::ZERO; width], sum_of_squares: Dd::ZERO }
    }

    /// Adds the product over other rows.
    pub fn add(&mut self, other: &Self) {
        Dd::subtract_multiple(&mut self.values, -Dd::ONE, &other.values);
        self.sum_of_squares += other.sum_of_squares;
    }
}

/// The Gram matrix times each vector, from the rows, with the residuals held in double-double.
pub fn gram_times(rows: &Rows<'_>, frame: &Frame, vectors: &[Vec<Dd>]) -> Vec<Product> {
    let coarse = frame.coarse();
    let offsets = frame.offsets_from(&coarse);
    let terms = |vector: &Vec<Dd>| {
        let moved = [vector[0] - Dd::dot(&offsets, vector)].into_iter().chain(vector[1..].iter().copied());
        moved.enumerate().filter(|term| term.1.hi != 0.0).collect()
    };
    let vectors: Vec<Vec<(usize, Dd)>> = vectors.iter().map(terms).collect();
    let part = |part| rows.isa.dispatch(ProductPart { rows, frame: &coarse, vectors: &vectors, part });
    let merge = |sums: &mut Vec<Product>, terms: Vec<Product>| {
        sums.iter_mut().zip(&terms).for_each(|(sum, term)| sum.add(term));
    };
    // A part pays for its panel over eight blocks, but two threads are worth more than that.
    let block_rows = product_block_rows(frame.width());
    let unit = (8 * block_rows).min(rows.n_rows().div_ceil(2).max(1).next_multiple_of(block_rows));
    let mut products = reduce(rows.n_rows(), unit, frame.width() * (1 + vectors.len()), part, merge);
    for product in &mut products {
        let total = product.values[0];
        Dd::subtract_multiple(&mut product.values, total, &offsets);
    }
    products
}

/// Long columns spread their overhead, which gains more than a block that fits the second-level cache.
fn product_block_rows(width: usize) -> usize {
    ((1 << 18) / width).next_multiple_of(ROW_MULTIPLE).clamp(2 * ROW_MULTIPLE, 256)
}

struct ProductPart<'a> {
    rows: &'a Rows<'a>,
    frame: &'a Frame,
    /// Each vector's entries that are not zero.
    vectors: &'a [Vec<(usize, Dd)>],
    part: Range<usize>,
}

impl WithSimd for ProductPart<'_> {
    type Output = Vec<Product>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<Product> {
        let Self { rows, frame, vectors, part } = self;
        let (width, block_rows) = (frame.width(), product_block_rows(frame.width()));
        let most_rows = part.len().min(block_rows);
        let (mut products, all) = (vec![Product::zeros(width); vectors.len()], Vec::from_iter(0..width));
        let mut panel = Panel::new(rows, most_rows);
        let (mut residual, mut weighted) = (Columns::new(1, most_rows), Columns::new(1, most_rows));
        let terms: usize = vectors.iter().map(|terms| width + terms.len()).sum();
        let ticks = width + terms * block_rows / (64 * S::F64_LANES);
        for block in rows.blocks(part, block_rows) {
            let mut ahead = Prefetcher::new(rows, block.end..block.end + block_rows, ticks);
            panel.load(simd, rows, frame, block, &mut ahead);
            for (vector, product) in vectors.iter().zip(&mut products) {
                panel.multiply(simd, vector, &mut residual, &mut ahead);
                product.sum_of_squares += Dd::from(residual.squares[0]);
                let right = match panel.weights() {
                    Some(weights) => {
                        weighted.weigh(simd, &residual, weights);
                        weighted.get::<S>(0)
                    }
                    None => residual.get::<S>(0),
                };
                for (group, sums) in all.chunks(4).zip(product.values.chunks_mut(4)) {
                    let terms = cross(simd, panel.columns.group::<S, 4>(group), [right], &mut ahead);
                    for (sum, [term]) in sums.iter_mut().zip(terms) {
                        *sum += term;
                    }
                }
            }
        }
        products
    }
}
