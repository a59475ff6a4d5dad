//! Mini-batch descent on rows that arrive a batch at a time and are not seen again.

use leastsq_core::{Coefficients, Error, Problem, Result};
use leastsq_linalg::Moments;

use crate::lanes::{Lanes, Track};
use crate::space::{Columns, Space};
use crate::{Descent, stochastic};

/// A model that takes one epoch of descent on each batch that it is given.
///
/// Its coefficients are not judged, as the rows are gone. They approach the optimum as long as batches come in no
/// particular order. For the exact fit of rows in any order, merge a `Summary` of each batch instead.
#[derive(Clone, Debug, Default)]
pub struct Online {
    settings: Descent,
    seed: u64,
    state: Option<State>,
}

#[derive(Clone, Debug)]
struct State {
    columns: Columns,
    iterate: Coefficients,
    estimate: Coefficients,
    batches: usize,
}

impl Online {
    /// A model that has seen no rows. A cosine schedule has no end to aim for here, and is refused.
    pub fn new(settings: Descent, seed: u64) -> Result<Self> {
        settings.validate()?;
        let open_ended = settings.schedule != Some(crate::Schedule::Cosine);
        Error::check_setting(open_ended, "schedule", "cosine", "one that needs no last epoch")?;
        Ok(Self { settings, seed, state: None })
    }

    /// The coefficients so far, if there has been a batch.
    pub fn coefficients(&self) -> Option<&Coefficients> {
        self.state.as_ref().map(|state| &state.estimate)
    }

    /// Learns from one more batch, with that batch's weights and penalty. After an error nothing has changed.
    pub fn partial_fit(&mut self, batch: &Problem<'_>) -> Result<&Coefficients> {
        let (rows, settings) = (batch.rows_for("partial_fit")?, &self.settings);
        let own = Columns::of(&Moments::of(&rows, batch.has_intercept())?);
        let mut state = self.state.clone().unwrap_or_else(|| {
            let zero = Coefficients { intercept: 0.0, slopes: vec![0.0; batch.n_features()] };
            State {
                columns: Columns { total_weight: 0.0, ..own.clone() },
                iterate: zero.clone(),
                estimate: zero,
                batches: 0,
            }
        });
        Error::check_length("columns in x", batch.n_features(), state.iterate.slopes.len())?;
        Error::check_setting(
            own.intercept == state.columns.intercept,
            "intercept",
            own.intercept,
            "as in the first batch",
        )?;
        let share = state.columns.absorb(&own);
        state.batches += 1;
        let columns = Columns { total_weight: own.total_weight, ..state.columns.clone() };
        let space = Space::new(&columns, batch.regularization(), settings.learning_rate.is_some());
        let seed = self.seed.wrapping_add(state.batches as u64);
        let (mut batches, step) = stochastic::prepare(settings, settings.batch_size, &rows, &space, seed, false);
        if settings.shuffle {
            batches.shuffle();
        }
        let step = step * settings.schedule.map_or(1.0, |schedule| schedule.factor(state.batches, usize::MAX));
        let mut track = Track::new(space.theta(&state.iterate));
        let lanes = Lanes { momentum: settings.momentum.unwrap_or(0.0), ..Lanes::new(&rows, &space, &batches, step) };
        lanes.run(&mut track, 0..batches.visits.len());
        let loss = track.squares / space.total_weight;
        if !track.theta.iter().all(|entry| entry.is_finite())
            || (space.textbook && loss > 1e8 * space.null_loss.max(1.0))
        {
            return Err(Error::Diverged {
                solver: "partial_fit".to_owned(),
                epoch: state.batches,
                history: Vec::new(),
            });
        }
        state.iterate = space.coefficients(&track.theta);
        state.estimate = if settings.averaging.unwrap_or(!space.textbook) {
            // Later batches count for more, so that the way from the start fades from the mean.
            let (weight, mean) = (1.0 - (1.0 - share).powi(2), space.theta(&state.estimate));
            let mixed = mean.iter().zip(track.average()).map(|(old, new)| old + weight * (new - old));
            space.coefficients(&mixed.collect::<Vec<f64>>())
        } else {
            state.iterate.clone()
        };
        Ok(&self.state.insert(state).estimate)
    }
}

impl Columns {
    /// Pools in the rows of `other`, and returns their share of the weight.
    fn absorb(&mut self, other: &Self) -> f64 {
        self.total_weight += other.total_weight;
        let share = other.total_weight / self.total_weight;
        for (j, (centre, spread)) in self.centres.iter_mut().zip(&mut self.spreads).enumerate() {
            let apart = other.centres[j] - *centre;
            let within = (*spread * (1.0 - share).sqrt()).hypot(other.spreads[j] * share.sqrt());
            (*centre, *spread) = (*centre + share * apart, within.hypot(apart * (share * (1.0 - share)).sqrt()));
        }
        share
    }
}
