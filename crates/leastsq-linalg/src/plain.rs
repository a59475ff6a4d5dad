//! The residual and gradient in plain `f64`: the pass that iterative solvers repeat.

use std::ops::Range;

use leastsq_kernels::{Frame, Rows, Sweep, add_multiple, dot, reduce};

/// A combination of the shifted, unscaled columns: `constant + (x - shift) . features + (y - shift) * response`.
#[derive(Clone, Debug, Default)]
pub struct Combination {
    /// The multiple of the constant 1.
    pub constant: f64,
    /// The multiple of each feature.
    pub features: Vec<f64>,
    /// The multiple of the response.
    pub response: f64,
}

impl Combination {
    /// The combination `Z vector`.
    fn in_frame(frame: &Frame, vector: &[f64]) -> Self {
        let (unscaled, last) = (|j: usize| vector[j] * frame.scale[j], frame.response());
        Self { constant: unscaled(0), features: (1..last).map(unscaled).collect(), response: unscaled(last) }
    }
}

/// Weighted sums over rows of a combination `r`.
#[derive(Clone, Debug)]
pub struct PlainSums {
    /// Of `r`.
    pub constant: f64,
    /// Of `r` times each shifted, unscaled feature.
    pub features: Vec<f64>,
    /// Of `r` squared.
    pub squares: f64,
}

impl PlainSums {
    /// Sums over no rows.
    pub fn zeros(n_features: usize) -> Self {
        Self { constant: 0.0, features: vec![0.0; n_features], squares: 0.0 }
    }

    /// Adds the sums over other rows.
    pub fn add(&mut self, other: Self) {
        self.constant += other.constant;
        self.squares += other.squares;
        add_multiple(&mut self.features, 1.0, &other.features);
    }
}

/// One thread's buffers for plain passes.
pub struct PlainPass<'a> {
    frame: &'a Frame,
    sweep: Sweep<'a>,
    values: Vec<f64>,
    weighted: Vec<f64>,
}

impl<'a> PlainPass<'a> {
    /// A pass that shifts the columns as `frame` does.
    pub fn new(frame: &'a Frame) -> Self {
        let features = 1..frame.response();
        let sweep = Sweep::new(&frame.shift[features.clone()], &frame.scale[features]);
        Self { frame, sweep, values: Vec::new(), weighted: Vec::new() }
    }

    /// Adds a block of rows to `sums`. `adjust` may change the rows' values first.
    #[inline]
    pub fn add(
        &mut self,
        rows: &Rows<'_>,
        block: Range<usize>,
        combination: &Combination,
        sums: &mut PlainSums,
        adjust: impl FnOnce(&mut [f64]),
    ) {
        let shift = self.frame.shift[self.frame.response()];
        self.values.clear();
        let start = |i| combination.constant + (rows.y[rows.index(i)] - shift) * combination.response;
        self.values.extend(block.clone().map(start));
        let tile = self.sweep.tile(rows, block.clone());
        tile.add_product(&combination.features, &mut self.values);
        adjust(&mut self.values);
        let weighted = if rows.weights.is_some() {
            self.weighted.clear();
            self.weighted.extend(block.zip(&self.values).map(|(i, value)| rows.weight(i) * value));
            &self.weighted
        } else {
            &self.values
        };
        tile.add_transposed(weighted, &mut sums.features);
        let (whole, rest) = weighted.as_chunks::<4>();
        let lanes = whole.iter().fold([0.0; 4], |lanes, four| std::array::from_fn(|k| lanes[k] + four[k]));
        sums.constant += lanes.iter().chain(rest).sum::<f64>();
        sums.squares += dot(weighted, &self.values);
    }

    /// The sums over all rows, on all cores.
    pub fn run(rows: &Rows<'_>, frame: &Frame, combination: &Combination) -> PlainSums {
        let tile_rows = Sweep::tile_rows(rows);
        let part = |part| {
            let (mut pass, mut sums) = (PlainPass::new(frame), PlainSums::zeros(rows.n_features()));
            rows.blocks(part, tile_rows).for_each(|block| pass.add(rows, block, combination, &mut sums, |_| ()));
            sums
        };
        reduce(rows.n_rows(), tile_rows, frame.width(), part, PlainSums::add)
    }
}

/// The Gram matrix times `vector`, but with `vector' G vector` in the response's place.
pub fn plain_gram_times(rows: &Rows<'_>, frame: &Frame, vector: &[f64]) -> Vec<f64> {
    let sums = PlainPass::run(rows, frame, &Combination::in_frame(frame, vector));
    let unscaled = std::iter::once(sums.constant).chain(sums.features);
    unscaled.zip(&frame.scale).map(|(sum, scale)| sum * scale).chain([sums.squares]).collect()
}
