//! Which rows an epoch visits, and in what order.

use leastsq_kernels::{Sweep, reduce};
use leastsq_linalg::{Moments, Rows};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::space::Space;

/// A row whose squared norm is more than this many times the mean is visited in several lighter pieces.
const HEAVY: f64 = 4.0;
/// Up to this many elements, rows are in cache and can be shuffled singly.
pub(crate) const IN_CACHE: usize = 1 << 19;

/// A run of neighbouring rows, and into how many visits its weight is split.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub first: usize,
    pub pieces: u32,
}

/// The visits of an epoch.
///
/// Heavy rows would force a tiny step on all the others. Visiting them several times with a share of their weight
/// leaves the objective as it is, and bounds every visit.
pub(crate) struct Batches {
    pub visits: Vec<Visit>,
    run: usize,
    /// Visits in a batch.
    pub per_batch: usize,
    /// The largest curvature that one row brings to its batch.
    pub heaviest: f64,
    /// Whether the rows were taken to be light on the word of a sample.
    pub is_guess: bool,
    n_rows: usize,
    rng: Xoshiro256PlusPlus,
}

impl Batches {
    /// Every row once and singly, as textbooks have it.
    pub fn plain(rows: &Rows<'_>, batch_size: usize, seed: u64) -> Self {
        let (n_rows, rng) = (rows.n_rows(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let visits = (0..n_rows).map(|first| Visit { first, pieces: 1 }).collect();
        Self { visits, run: 1, per_batch: batch_size.min(n_rows), heaviest: 0.0, is_guess: false, n_rows, rng }
    }

    /// The batch size for untuned mini-batch descent.
    pub fn default_size(rows: &Rows<'_>) -> usize {
        let in_memory = rows.n_rows() * rows.n_features() > IN_CACHE;
        let least = if in_memory && !rows.is_row_major() {
            256
        } else if in_memory {
            64
        } else {
            32
        };
        (rows.n_features() / 4).next_power_of_two().clamp(least, 256)
    }

    /// Weighs the rows, which takes a pass unless a sample shows that none is likely to be heavy.
    pub fn balanced(rows: &Rows<'_>, space: &Space, batch_size: usize, seed: u64, may_sample: bool) -> Self {
        let (n_rows, n_features) = (rows.n_rows(), rows.n_features());
        let large = n_rows * n_features > IN_CACHE;
        // Runs keep memory streaming, and several to a batch keep sorted files harmless.
        let longest = if rows.is_row_major() { (2048 / n_features.max(1)).clamp(1, 16) } else { 64 };
        let fits = |run: &usize| large && *run <= longest && 4 * run <= batch_size && batch_size.is_multiple_of(*run);
        let run = [64, 32, 16, 8, 4, 2].into_iter().find(fits).unwrap_or(1);
        let guess = (may_sample && large).then(|| largest_if_light(rows, space)).flatten();
        let (largest, total) = match guess {
            Some(largest) => (vec![largest; n_rows.div_ceil(run)], f64::INFINITY),
            None => weigh(rows, space, run),
        };
        let (mut visits, mut heaviest) = (Vec::with_capacity(largest.len()), 0.0_f64);
        for (index, norm) in largest.into_iter().enumerate() {
            let pieces =
                if batch_size >= n_rows { 1 } else { ((norm * n_rows as f64 / (HEAVY * total)).ceil() as u32).max(1) };
            heaviest = heaviest.max(norm / f64::from(pieces));
            visits.extend(std::iter::repeat_n(Visit { first: index * run, pieces }, pieces as usize));
        }
        let per_batch = (batch_size / run).clamp(1, visits.len().max(1));
        let (heaviest, rng) =
            (heaviest * visits.len() as f64 / per_batch as f64, Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { visits, run, per_batch, heaviest, is_guess: guess.is_some(), n_rows, rng }
    }

    /// Rows in a full batch.
    pub fn size(&self) -> usize {
        self.per_batch * self.run
    }

    pub fn shuffle(&mut self) {
        self.visits.shuffle(&mut self.rng);
    }

    /// Puts a fresh random sample of `count` visits at the end of the list, and returns where it starts.
    pub fn sample(&mut self, count: usize) -> usize {
        let count = count.min(self.visits.len());
        let _ = self.visits.partial_shuffle(&mut self.rng, count);
        self.visits.len() - count
    }

    /// The rows of a visit.
    pub fn rows_of(&self, visit: Visit) -> std::ops::Range<usize> {
        visit.first..(visit.first + self.run).min(self.n_rows)
    }
}

/// The largest curvature of a row in each run, and the sum over all rows.
fn weigh(rows: &Rows<'_>, space: &Space, run: usize) -> (Vec<f64>, f64) {
    let n_features = rows.n_features();
    let (tile_rows, ones) = (Sweep::tile_rows(rows).next_multiple_of(run), vec![1.0; n_features]);
    let part = |part| {
        let mut sweep = Sweep::new(&space.frame.shift[1..=n_features], space.scales());
        let (mut norms, mut largest, mut total) = (Vec::new(), Vec::new(), 0.0);
        for block in rows.blocks(part, tile_rows) {
            norms.clear();
            norms.resize(block.len(), 0.0);
            sweep.tile(rows, block.clone()).add_squares_product(&ones, &mut norms);
            norms.iter_mut().zip(block).for_each(|(norm, i)| *norm *= rows.weight(i) / space.total_weight);
            total += norms.iter().sum::<f64>();
            largest.extend(norms.chunks(run).map(|run| run.iter().fold(0.0, |most: f64, &norm| most.max(norm))));
        }
        (largest, total)
    };
    let merge = |sum: &mut (Vec<f64>, f64), term: (Vec<f64>, f64)| {
        sum.0.extend(term.0);
        sum.1 += term.1;
    };
    reduce(rows.n_rows(), tile_rows, n_features, part, merge)
}

/// The largest curvature of a row in a sample, if the sample has no heavy row and misses none that would show.
fn largest_if_light(rows: &Rows<'_>, space: &Space) -> Option<f64> {
    let runs = (0..rows.n_rows()).step_by(16 * 64).flat_map(|first| first..rows.n_rows().min(first + 16));
    let picked: Vec<usize> = runs.map(|i| rows.index(i)).collect();
    let (sample, n_features) = (rows.pick(&picked), rows.n_features());
    let (norms, total) = weigh(&sample, space, 1);
    let largest = norms.into_iter().fold(0.0, f64::max);
    // Each column has norm 1 over all rows, so one that the sample underrates has its weight in a few others.
    let moments = Moments::of(&sample, true).ok()?;
    let is_typical = |j: usize| space.scales()[j] == 0.0 || moments.spread(j + 1) * space.scales()[j] > 0.85;
    (picked.len() >= 1000 && largest * (picked.len() as f64) < HEAVY * total && (0..n_features).all(is_typical))
        .then_some(largest)
}
