//! The epochs of stochastic and mini-batch descent.

use leastsq_core::{Result, Solution, Start};
use leastsq_kernels::dot;
use leastsq_linalg::Rows;

use crate::Descent;
use crate::batches::{Batches, IN_CACHE};
use crate::full::difference;
use crate::lanes::{Lanes, Track};
use crate::monitor::{Evidence, Monitor};
use crate::space::Space;

const EAGER_EPOCHS: usize = 8;

/// The batches and the step for some settings.
pub(crate) fn prepare(
    settings: &Descent,
    size: Option<usize>,
    rows: &Rows<'_>,
    space: &Space,
    seed: u64,
    may_sample: bool,
) -> (Batches, f64) {
    if let Some(rate) = settings.learning_rate {
        return (Batches::plain(rows, size.unwrap_or(32), seed), rate);
    }
    let mut batches =
        Batches::balanced(rows, space, size.unwrap_or_else(|| Batches::default_size(rows)), seed, may_sample);
    if settings.shuffle {
        batches.sample(8 * batches.per_batch);
    }
    let step = 0.7 * (1.0 - settings.momentum.unwrap_or(0.0)) / Lanes::new(rows, space, &batches, 0.0).curvature();
    (batches, step)
}

pub(crate) fn descend(
    settings: &Descent,
    batch_size: Option<usize>,
    rows: &Rows<'_>,
    space: &Space,
    mut monitor: Monitor<'_>,
) -> Result<Solution> {
    let (mut batches, mut step) = prepare(settings, batch_size, rows, space, monitor.options.seed, true);
    let (tuned, momentum) = (space.textbook, settings.momentum.unwrap_or(0.0));
    let averaging = settings.averaging.unwrap_or(!tuned);
    let count = if tuned || batches.size() == 1 || batches.size() >= rows.n_rows() / 64 {
        1
    } else {
        Lanes::count_for(rows, &batches)
    };
    let mut theta = space.start(monitor.options);
    let mut ceiling = match monitor.options.start {
        Start::Zero => space.null_loss,
        _ => space.loss(&theta, space.gradient(rows, &theta).mean_square).max(space.null_loss),
    };
    monitor.baseline = tuned.then_some(ceiling.max(f64::MIN_POSITIVE));
    let (mut track, mut drift) = (Track::new(theta.clone()), Drift::default());
    let (adaptive, large) = (!tuned && settings.schedule.is_none(), rows.n_rows() * rows.n_features() > IN_CACHE);
    // An average over an epoch keeps about this share of the iterates' own excess loss.
    let kept_noise = rows.n_features() as f64 / rows.n_rows() as f64;
    if !tuned && settings.shuffle && large {
        // A short run-up keeps the way from the start out of the first average.
        let first = batches.sample(batches.visits.len() / 16);
        Lanes { count: count.min(2), momentum, ..Lanes::new(rows, space, &batches, step) }
            .run(&mut track, first..batches.visits.len());
        // With thousands of rows a feature that was most of the way, and a shorter step leaves less noise.
        step /= if adaptive && kept_noise < 5e-4 { 3.0 } else { 1.0 };
    }
    loop {
        let epoch = monitor.epochs + 1;
        if epoch == 1 || monitor.epochs.is_power_of_two() {
            if adaptive && epoch > 1 && drift.has_ended(&theta) {
                step /= 2.0;
            }
            track.restart_average();
        }
        if settings.shuffle {
            batches.shuffle();
        }
        let factor = settings.schedule.map_or(1.0, |schedule| schedule.factor(epoch, monitor.budget));
        track.squares = 0.0;
        Lanes { count, momentum, ..Lanes::new(rows, space, &batches, step * factor) }
            .run(&mut track, 0..batches.visits.len());
        let mut loss = space.loss(&track.theta, track.squares / space.total_weight);
        if !tuned && (loss.is_nan() || loss > 4.0 * ceiling) {
            (step, track, loss) = (step / 2.0, Track::new(theta.clone()), ceiling);
            if batches.is_guess {
                (batches, step) = prepare(settings, batch_size, rows, space, monitor.options.seed, false);
            }
        } else {
            theta = if averaging { track.average() } else { track.theta.clone() };
            ceiling = ceiling.min(loss.max(1e-12 * space.null_loss) * 4.0);
        }
        if !tuned && space.has_l1() && monitor.will_look() {
            // An average has no exact zeros, and one full proximal step brings them back.
            let descent = space.gradient(rows, &theta).descent;
            space.step(&mut theta, &descent, 1.0 / space.n_features() as f64);
        }
        let looked = monitor.will_look();
        if let Some(stop) = monitor.end_epoch(space, &theta, Evidence::Running(loss))? {
            let kind = if tuned { format!("textbook loop, learning rate {step}") } else { "scaled columns".to_owned() };
            let lanes = if count > 1 { format!(", {count} lanes") } else { String::new() };
            let averaged = if averaging { ", averaged" } else { "" };
            return monitor.finish(
                space,
                &theta,
                stop,
                format!("{kind}, batches of {}{lanes}{averaged}", batches.size()),
            );
        }
        // On a large table epochs are dear, so the first few do not wait for a doubling to react.
        if let Some(judged) = monitor.latest().filter(|_| looked && adaptive && large && epoch < EAGER_EPOCHS) {
            let noise = space.objective(loss) / judged.objective() - 1.0;
            if judged.likely_excess_loss().is_some_and(|excess| excess <= 4.0 * kept_noise * noise) {
                step /= 2.0;
            }
        }
    }
}

/// Tells travel from noise by whether the point keeps moving the same way from one doubling of the epochs to the
/// next. A shorter step slows travel, and helps only against noise.
#[derive(Default)]
struct Drift {
    point: Vec<f64>,
    movement: Vec<f64>,
}

impl Drift {
    fn has_ended(&mut self, theta: &[f64]) -> bool {
        let (earlier, movement) = (std::mem::take(&mut self.movement), difference(theta, &self.point));
        let lengths = (dot(&earlier, &earlier) * dot(&movement, &movement)).sqrt();
        let ended = !earlier.is_empty() && dot(&earlier, &movement) <= 0.2 * lengths;
        (self.point, self.movement) = (theta.to_vec(), movement);
        ended
    }
}
