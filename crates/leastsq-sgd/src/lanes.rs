//! The inner loop of every stochastic solver: steps on batches, in lanes that run side by side.

use std::ops::Range;

use leastsq_kernels::{Sweep, add_multiple, dot, reduce};
use leastsq_linalg::{Combination, PlainPass, PlainSums, Rows};
use rayon::prelude::*;

use crate::batches::{Batches, Visit};
use crate::full::difference;
use crate::preconditioner::Preconditioner;
use crate::space::Space;

/// From this many elements on, a batch is itself split between threads.
const LARGE_BATCH: usize = 1 << 18;
/// Lanes meet after about this many elements each.
const ELEMENTS_PER_ROUND: usize = 1 << 21;

/// A point whose full gradient is known, so that batches need only estimate the change since.
#[derive(Clone, Copy)]
pub(crate) struct Anchor<'a> {
    pub theta: &'a [f64],
    pub descent: &'a [f64],
}

/// An iterate with the one before it, and the sum of those so far.
#[derive(Clone)]
pub(crate) struct Track {
    pub theta: Vec<f64>,
    before: Vec<f64>,
    sum: Vec<f64>,
    steps: f64,
    /// The weighted squared residuals of the batches, each before its step.
    pub squares: f64,
}

impl Track {
    pub fn new(theta: Vec<f64>) -> Self {
        Self { before: theta.clone(), sum: vec![0.0; theta.len()], steps: 0.0, squares: 0.0, theta }
    }

    pub fn restart_average(&mut self) {
        self.sum.fill(0.0);
        self.steps = 0.0;
    }

    pub fn average(&self) -> Vec<f64> {
        if self.steps == 0.0 { self.theta.clone() } else { self.sum.iter().map(|sum| sum / self.steps).collect() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Lanes<'a> {
    pub rows: &'a Rows<'a>,
    pub space: &'a Space,
    pub batches: &'a Batches,
    pub count: usize,
    pub step: f64,
    pub momentum: f64,
    pub anchor: Option<Anchor<'a>>,
    pub preconditioner: Option<&'a Preconditioner>,
}

impl<'a> Lanes<'a> {
    /// One lane with plain steps.
    pub fn new(rows: &'a Rows<'a>, space: &'a Space, batches: &'a Batches, step: f64) -> Self {
        Self { rows, space, batches, count: 1, step, momentum: 0.0, anchor: None, preconditioner: None }
    }

    /// A number of lanes from the shape alone. Each needs hundreds of rows a feature to get anywhere by itself.
    pub fn count_for(rows: &Rows<'_>, batches: &Batches) -> usize {
        let (n_rows, n_features) = (rows.n_rows(), rows.n_features().max(1));
        // A large batch is split between threads by itself, and one lane gets further than two.
        if n_rows * n_features < 1 << 20 || batches.size() * n_features >= LARGE_BATCH {
            1
        } else {
            1 << (n_rows / (1024 * n_features)).clamp(2, 16).ilog2()
        }
    }

    /// Steps through a range of the visits. Lanes take equal shares, and are averaged in order after each round.
    pub fn run(&self, track: &mut Track, visits: Range<usize>) {
        let visits = &self.batches.visits[visits];
        if self.count == 1 {
            return Worker::new(self).descend(track, visits);
        }
        let steps = (ELEMENTS_PER_ROUND / (self.batches.size() * self.rows.n_features().max(1))).max(4);
        let rounds = visits.len().div_ceil(steps * self.batches.per_batch * self.count);
        let edge = |index: usize| index * visits.len() / (rounds * self.count);
        for round in 0..rounds {
            let lane = |lane: usize| {
                let (mut own, index) = (
                    Track { before: track.before.clone(), ..Track::new(track.theta.clone()) },
                    round * self.count + lane,
                );
                Worker::new(self).descend(&mut own, &visits[edge(index)..edge(index + 1)]);
                own
            };
            let lanes: Vec<Track> = (0..self.count).into_par_iter().map(lane).collect();
            track.theta.fill(0.0);
            track.before.fill(0.0);
            for lane in lanes {
                add_multiple(&mut track.theta, 1.0 / self.count as f64, &lane.theta);
                add_multiple(&mut track.before, 1.0 / self.count as f64, &lane.before);
                add_multiple(&mut track.sum, 1.0, &lane.sum);
                (track.steps, track.squares) = (track.steps + lane.steps, track.squares + lane.squares);
            }
        }
    }

    /// The largest curvature of a batch: by power iteration on a few, and at least that of the heaviest row.
    pub fn curvature(&self) -> f64 {
        let mut worker = Worker::new(self);
        let mut largest = self.batches.heaviest / 2.0;
        for batch in self.batches.visits.chunks_exact(self.batches.per_batch).rev().take(8) {
            let mut direction: Vec<f64> = (0..worker.descent.len()).map(|j| 1.0 + (j as f64).sin()).collect();
            for _ in 0..6 {
                let length = dot(&direction, &direction).sqrt();
                worker.estimate(&direction, false, batch, batch.len());
                largest = largest.max(dot(&worker.descent, &worker.descent).sqrt() / length);
                direction.iter_mut().zip(&worker.descent).for_each(|(entry, descent)| *entry = descent / length);
            }
        }
        largest.max(1.0)
    }
}

struct Worker<'a> {
    lanes: &'a Lanes<'a>,
    pass: PlainPass<'a>,
    picked: Vec<usize>,
    shares: Vec<f64>,
    residual: Combination,
    sums: PlainSums,
    descent: Vec<f64>,
}

impl<'a> Worker<'a> {
    fn new(lanes: &'a Lanes<'a>) -> Self {
        let (pass, n_features) = (PlainPass::new(&lanes.space.frame), lanes.space.n_features());
        let (picked, shares, residual) = Default::default();
        Self {
            lanes,
            pass,
            picked,
            shares,
            residual,
            sums: PlainSums::zeros(n_features),
            descent: vec![0.0; n_features + 1],
        }
    }

    fn descend(&mut self, track: &mut Track, visits: &[Visit]) {
        let Lanes { rows, space, batches, step, momentum, anchor, preconditioner, .. } = *self.lanes;
        for (index, batch) in visits.chunks(batches.per_batch).enumerate() {
            if index % 1024 == 1023 && rows.meter.is_some_and(|meter| meter.stopped()) {
                return;
            }
            let (len, from_here) = (batch.len(), &visits[index * batches.per_batch..]);
            let from_anchor = anchor.map(|anchor| difference(&track.theta, anchor.theta));
            track.squares +=
                self.estimate(from_anchor.as_ref().unwrap_or(&track.theta), anchor.is_none(), from_here, len);
            if let Some(anchor) = anchor {
                add_multiple(&mut self.descent, 1.0, anchor.descent);
            }
            // Untuned, a short batch takes a short step, so that every row counts alike.
            let share = if space.textbook { 1.0 } else { len as f64 / batches.per_batch as f64 };
            if momentum > 0.0 {
                for (theta, before) in track.theta.iter_mut().zip(&mut track.before) {
                    (*theta, *before) = (*theta + momentum * (*theta - *before), *theta);
                }
            }
            track.sum.iter_mut().zip(&track.theta).for_each(|(sum, theta)| *sum += share * theta);
            track.steps += share;
            if let Some(preconditioner) = preconditioner {
                let pull = space.penalty.ridge.iter().zip(&track.theta);
                self.descent.iter_mut().zip(pull).for_each(|(descent, (ridge, theta))| *descent -= ridge * theta);
                preconditioner(&mut self.descent[..space.n_features()]);
                add_multiple(&mut track.theta, step * share, &self.descent);
            } else {
                space.step(&mut track.theta, &self.descent, step * share);
            }
        }
        rows.count(visits.iter().map(|&visit| batches.rows_of(visit).len()).sum());
    }

    /// Sets `descent` from the first `len` visits, and returns their weighted squared residuals.
    fn estimate(&mut self, theta: &[f64], response: bool, visits: &[Visit], len: usize) -> f64 {
        let Lanes { rows, space, batches, .. } = *self.lanes;
        self.picked.clear();
        self.shares.clear();
        for &visit in &visits[..len] {
            self.picked.extend(batches.rows_of(visit).map(|i| rows.index(i)));
            self.shares.resize(self.picked.len(), 1.0 / f64::from(visit.pieces));
        }
        // Rows after the batch are only prefetched.
        let n_rows = self.picked.len();
        self.picked.extend(
            visits[len..]
                .iter()
                .flat_map(|&visit| batches.rows_of(visit))
                .take(Sweep::lookahead(rows))
                .map(|i| rows.index(i)),
        );
        space.set_residual(&mut self.residual, theta, response);
        let (batch, tile_rows) = (rows.pick(&self.picked), Sweep::tile_rows(rows));
        let add = |pass: &mut PlainPass<'_>, sums: &mut PlainSums, part: Range<usize>| {
            let mut squares = 0.0;
            for first in part.clone().step_by(tile_rows) {
                let block = first..part.end.min(first + tile_rows);
                pass.add(&batch, block.clone(), &self.residual, sums, |values| {
                    for (value, i) in values.iter_mut().zip(block) {
                        squares += batch.weight(i) * self.shares[i] * *value * *value;
                        *value *= self.shares[i];
                    }
                });
            }
            sums.squares = squares;
        };
        if n_rows * space.n_features() < LARGE_BATCH || self.lanes.count > 1 {
            self.sums.features.fill(0.0);
            self.sums.constant = 0.0;
            add(&mut self.pass, &mut self.sums, 0..n_rows);
        } else {
            let part = |part| {
                let mut sums = PlainSums::zeros(space.n_features());
                add(&mut PlainPass::new(&space.frame), &mut sums, part);
                sums
            };
            self.sums = reduce(n_rows, tile_rows, space.n_features(), part, PlainSums::add);
        }
        space.set_descent(&mut self.descent, &self.sums, batches.visits.len() as f64 / len as f64);
        self.sums.squares
    }
}
