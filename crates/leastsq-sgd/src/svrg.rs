//! Stochastic variance-reduced gradient descent.

use std::collections::VecDeque;

use leastsq_core::{Options, Problem, Result, Solution, Solver, Stop};
use leastsq_kernels::{add_multiple, dot};
use leastsq_linalg::{Precision, Rows};

use crate::batches::Batches;
use crate::full::difference;
use crate::lanes::{Anchor, Lanes, Track};
use crate::monitor::{Evidence, Monitor};
use crate::space::{Columns, Space};
use crate::{Descent, preconditioner, stochastic};

/// Past this many features a sampled Gram matrix costs more than it saves, and scaling alone preconditions.
const MOST_PRECONDITIONED: usize = 4096;
/// Earlier epochs' directions that a new one is made conjugate to.
const MEMORY: usize = 16;

/// Preconditioned, variance-reduced mini-batch descent, which converges linearly to full precision.
///
/// Each epoch takes one full gradient, then steps on batches that estimate only its change. The preconditioner is
/// the Gram matrix of a sample of rows, or the column scales for wide data and under an L1 penalty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Svrg {
    /// The rows in a step, if not chosen from the shape.
    pub batch_size: Option<usize>,
}

impl Solver for Svrg {
    fn name(&self) -> &str {
        "svrg"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        problem.require(true, true)
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        Descent { batch_size: self.batch_size, ..Descent::default() }.validate()?;
        let rows = problem.rows_for("svrg")?;
        let monitor = Monitor::new(self, problem, options)?;
        let space = Space::new(&Columns::of(monitor.moments()), problem.regularization(), false);
        if space.has_l1() {
            self.proximal(&rows, &space, monitor)
        } else {
            self.smooth(&rows, &space, monitor, !problem.is_wide() && rows.n_features() <= MOST_PRECONDITIONED)
        }
    }
}

impl Svrg {
    fn proximal(&self, rows: &Rows<'_>, space: &Space, mut monitor: Monitor<'_>) -> Result<Solution> {
        let (mut batches, mut step) =
            stochastic::prepare(&Descent::default(), self.batch_size, rows, space, monitor.options.seed, false);
        let mut theta = space.start(monitor.options);
        let mut gradient = space.gradient(rows, &theta);
        loop {
            batches.shuffle();
            let (anchor, mut track) =
                (Some(Anchor { theta: &theta, descent: &gradient.descent }), Track::new(theta.clone()));
            let lanes =
                Lanes { anchor, count: Lanes::count_for(rows, &batches), ..Lanes::new(rows, space, &batches, step) };
            lanes.run(&mut track, 0..batches.visits.len());
            let trial = space.gradient(rows, &track.theta);
            if space.loss(&track.theta, trial.mean_square) <= 1.001 * space.loss(&theta, gradient.mean_square) {
                (theta, gradient) = (track.theta, trial);
            } else {
                step /= 2.0;
            }
            if let Some(stop) = monitor.end_epoch(space, &theta, Evidence::Gradient(&gradient))? {
                return monitor.finish(space, &theta, stop, format!("proximal SVRG, batches of {}", batches.size()));
            }
        }
    }

    /// The full gradient at an epoch's end also gives the exact curvature along its whole movement. The next anchor
    /// is the best point on that line, so a poor sample can slow the descent but never turn it uphill.
    fn smooth(
        &self,
        rows: &Rows<'_>,
        space: &Space,
        mut monitor: Monitor<'_>,
        preconditioned: bool,
    ) -> Result<Solution> {
        let (n_rows, n_features, seed) = (rows.n_rows(), rows.n_features(), monitor.options.seed);
        let size = self
            .batch_size
            .or(preconditioned.then(|| (2 * n_features).max(n_rows / 512).max(256).next_multiple_of(64)));
        let (mut batches, mut step) = match size.filter(|_| preconditioned) {
            Some(size) => (
                Batches::balanced(rows, space, size, seed, true),
                0.6 / (1.0 + n_features as f64 / size.min(n_rows) as f64),
            ),
            None => stochastic::prepare(&Descent::default(), size, rows, space, seed, false),
        };
        let mut sample_size = (n_features * if n_features > 256 { 4 } else { 20 }).max(256);
        let precision = if n_features > 256 { Precision::Single } else { Precision::Double };
        // Light rows need no repair, so the sample that the judge takes anyway will do.
        let plain = preconditioned && batches.is_guess && space.penalty.ridge.iter().all(|&ridge| ridge == 0.0);
        let mut factor = match plain.then(|| monitor.judge.sampled_factor()).flatten() {
            Some((factor, share)) => {
                sample_size = (share * n_rows as f64) as usize;
                Some(preconditioner::borrowed(factor, share, space))
            }
            None => preconditioned
                .then(|| preconditioner::sampled(rows, space, &mut batches, sample_size, precision))
                .flatten(),
        };
        let with_ridge = |descent: &[f64], theta: &[f64], sign: f64| -> Vec<f64> {
            descent
                .iter()
                .zip(theta.iter().zip(&space.penalty.ridge))
                .map(|(d, (t, ridge))| d + sign * ridge * t)
                .collect()
        };
        let mut theta = space.start(monitor.options);
        let mut descent = space.gradient(rows, &theta).descent;
        let (mut directions, mut earlier_gain) = (VecDeque::<(Vec<f64>, Vec<f64>)>::new(), f64::INFINITY);
        let mut slow_epochs = 0;
        loop {
            let (anchor, mut track) = (Some(Anchor { theta: &theta, descent: &descent }), Track::new(theta.clone()));
            let n_visits = batches.visits.len();
            if let Some(factor) = &factor {
                // The error falls as the root of the features over the rows read, so a few hundred each suffice.
                let first = batches.sample(
                    (n_visits / 8).max(100 * n_features * n_visits / n_rows).min(n_visits / 2).max(batches.per_batch),
                );
                let lanes = Lanes { anchor, preconditioner: Some(factor), ..Lanes::new(rows, space, &batches, step) };
                let settled = (first + batches.per_batch * ((n_visits - first) / batches.per_batch / 4).clamp(1, 8))
                    .min(n_visits);
                lanes.run(&mut track, first..settled);
                track.restart_average();
                lanes.run(&mut track, settled..n_visits);
                track.theta = track.average();
            } else {
                batches.shuffle();
                Lanes { anchor, count: Lanes::count_for(rows, &batches), ..Lanes::new(rows, space, &batches, step) }
                    .run(&mut track, 0..n_visits);
            }
            let trial = space.gradient(rows, &track.theta);
            let mut direction = difference(&track.theta, &theta);
            let mut curved = with_ridge(&difference(&descent, &trial.descent), &direction, 1.0);
            let downhill = with_ridge(&descent, &theta, -1.0);
            let reach = dot(&downhill, &direction) / dot(&direction, &curved);
            for (earlier, earlier_curved) in &directions {
                let amount = -dot(earlier_curved, &direction) / dot(earlier_curved, earlier);
                add_multiple(&mut direction, amount, earlier);
                add_multiple(&mut curved, amount, earlier_curved);
            }
            let length = dot(&downhill, &direction) / dot(&direction, &curved);
            let gain = length * dot(&downhill, &direction);
            // Rounding, or a blow-up of the inner steps, can make nonsense of the curvature.
            if gain.is_finite() && gain > 0.0 && length.abs() < 1e6 {
                add_multiple(&mut theta, length, &direction);
                add_multiple(&mut descent, -length, &with_ridge(&curved, &direction, -1.0));
                directions.truncate(MEMORY - 1);
                directions.push_front((direction, curved));
            } else {
                directions.clear();
                descent = space.gradient(rows, &theta).descent;
            }
            step = if reach > 0.3 { step } else { (step / 2.0).max(1e-3 * step.min(1.0 / n_features as f64)) };
            slow_epochs = if gain < earlier_gain / 2.0 { 0 } else { slow_epochs + 1 };
            earlier_gain = gain;
            if preconditioned && (slow_epochs >= 2 || monitor.epochs % 24 == 23) && sample_size < 4 * n_rows {
                (sample_size, slow_epochs, step) = (4 * sample_size, 0, step.max(0.1));
                if batches.is_guess {
                    batches = Batches::balanced(rows, space, batches.size(), seed, false);
                }
                factor = preconditioner::sampled(rows, space, &mut batches, sample_size, Precision::Double);
            }
            if let Some(stop) = monitor.end_epoch(space, &track.theta, Evidence::Gradient(&trial))? {
                let kind = if preconditioned {
                    format!("a sample of {} rows", sample_size.min(n_rows))
                } else {
                    "column scales".to_owned()
                };
                let route = format!("SVRG preconditioned by {kind}, batches of {}", batches.size());
                return monitor.finish(space, if stop == Stop::Tolerance { &track.theta } else { &theta }, stop, route);
            }
        }
    }
}
