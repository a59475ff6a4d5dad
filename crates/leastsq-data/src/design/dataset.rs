//! A table under a formula: held in memory while that is cheap, and read again when it is not.

use std::sync::Arc;

use leastsq_core::Summary;
use ndarray::{Array2, ShapeBuilder, s};
use rayon::prelude::*;

use super::rows::{compute_checksum, drop_unused};
use super::{Block, Encoder, Learner, Observation, Roles};
use crate::table::Chunk;
use crate::{Error, Formula, Result, Table};

/// Up to this many numbers (40 MB), rows are held.
const SMALL: u64 = 5_000_000;
/// Past this many features a summary is no saving.
const MOST_STREAMED: usize = 4000;

/// Whether the caller will want all rows at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It will.
    Always,
    /// It can work from a summary and from blocks.
    IfSmall,
}

/// The rows that a formula uses, with its encoder learned.
pub struct Dataset {
    table: Arc<Table>,
    learner: Learner,
    held: Option<Vec<Chunk>>,
    summary: Option<Summary>,
    /// Of the rows as first read, unless they are held. A file can be rewritten, and a data frame shares its memory with its owner.
    checksum: u64,
}

fn sum_checksums(chunks: &[Chunk]) -> u64 {
    chunks.par_iter().map(compute_checksum).reduce(|| 0, u64::wrapping_add)
}

impl Dataset {
    /// Reads the table. A large one is summarised in the same pass, which is valid if its start shows every level.
    pub fn load(table: &Arc<Table>, formula: &Formula, roles: &Roles, hold: Hold) -> Result<Self> {
        let mut learner = Learner::new(table, formula, roles)?;
        let mut dataset = loop {
            if let Some(dataset) = Self::survey(table, &mut learner, hold)? {
                break dataset;
            }
        };
        while dataset.learner.encoder().is_none() {
            dataset.learner.learn(dataset.observe()?)?;
        }
        Ok(dataset)
    }

    /// The first round. `None` if it revised the format of a column, which happens at most once for each.
    fn survey(table: &Arc<Table>, learner: &mut Learner, hold: Hold) -> Result<Option<Self>> {
        let (mut seen, mut held) = (Observation::default(), Some(Vec::new()));
        let mut speculation: Option<(Learner, Observation)> = None;
        let mut checksum = 0_u64;
        let (mut revised_plan, mut is_revised) = (learner.plan.clone(), false);
        let result = table.scan(learner.plan.make_request(true), |mut batch| {
            seen.merge(learner.survey(&mut batch))?;
            is_revised = revised_plan.revise_formats(&seen.survey, false)?;
            if is_revised {
                return Err(leastsq_core::Error::Cancelled.into());
            }
            if let Some(chunks) = &mut held {
                chunks.append(&mut batch);
                let (n_rows, n_columns) = (seen.survey.counts.complete, learner.plan.columns.len());
                if hold == Hold::Always || n_rows * (n_columns as u64 + 1) <= SMALL || n_columns > MOST_STREAMED {
                    return Ok(());
                }
                let mut early = learner.clone();
                let is_streamable = early.learn_columns(&seen.survey).is_ok()
                    && early.encoder().is_some_and(|encoder| encoder.n_features() <= MOST_STREAMED);
                speculation = is_streamable.then(|| (early, Observation::default()));
                batch = held.take().unwrap_or_default();
            }
            checksum = checksum.wrapping_add(sum_checksums(&batch));
            // On error, discard the speculative summary. If the error is real, the next pass meets it again.
            speculation
                .take_if(|(early, sum)| early.observe_complete(&batch).and_then(|term| sum.merge(term)).is_err());
            Ok(())
        });
        if is_revised {
            learner.plan = revised_plan;
            return Ok(None);
        }
        seen.notices = result?.notices;
        learner.learn(seen)?;
        if learner.encoder.is_none() {
            return Ok(None);
        }
        let mut summary =
            speculation.filter(|(early, _)| early.encoder() == learner.encoder()).and_then(|(_, sum)| sum.summary);
        if let Some(summary) = &mut summary {
            learner.coder().rounding.inspect(|rounding| summary.set_rounding(rounding));
        }
        Ok(Some(Self { table: table.clone(), learner: learner.clone(), held, summary, checksum }))
    }

    fn observe(&self) -> Result<Observation> {
        let mut observation = Observation::default();
        self.for_each_batch(|chunks| observation.merge(self.learner.observe_complete(chunks)?))?;
        Ok(observation)
    }

    /// What was learned, with the row counts and notices.
    pub fn learner(&self) -> &Learner {
        &self.learner
    }

    /// The encoder.
    pub fn encoder(&self) -> &Encoder {
        self.learner.encoder.as_ref().expect("loading ends with an encoder")
    }

    /// Whether to work from the summary, because the design matrix is large and tall.
    pub fn is_large(&self) -> bool {
        let (n_rows, n_features) = (self.learner.counts().complete, self.encoder().n_features());
        (self.held.is_none() || n_rows * n_features as u64 > SMALL)
            && n_features <= MOST_STREAMED
            && n_rows > 4 * n_features as u64
    }

    /// The summary of the rows.
    pub fn summary(&mut self) -> Result<Summary> {
        let summary =
            self.summary.take().map_or_else(|| self.observe().map(|seen| seen.summary), |summary| Ok(Some(summary)))?;
        Ok(summary.unwrap_or_else(|| Summary::empty(self.encoder().n_features())))
    }

    /// Runs `map` on each block of rows on all cores, and passes the results to `consume` in order.
    pub fn for_each<T: Send>(
        &self,
        map: impl Fn(Block) -> T + Sync,
        mut consume: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let coder = self.learner.coder();
        self.for_each_batch(|chunks| coder.for_each(chunks, &map, &mut consume))
    }

    /// The name and the values of the one numeric column that all features come from, if there is such a column.
    pub fn sole_predictor(&self) -> Result<Option<(String, Vec<f64>)>> {
        let (coder, mut values) = (self.learner.coder(), Vec::new());
        let Ok([name]) = <[String; 1]>::try_from(self.encoder().columns(false)) else { return Ok(None) };
        self.for_each_batch(|chunks| {
            chunks.iter().for_each(|chunk| values.extend(&coder.scope(chunk, 0..0).column(&name).numbers));
            Ok(())
        })?;
        let numeric = self.encoder().variables.iter().all(|variable| variable.levels.is_none())
            && values.iter().all(|value: &f64| value.is_finite());
        Ok(numeric.then_some((name, values)))
    }

    fn for_each_batch(&self, mut consume: impl FnMut(&[Chunk]) -> Result<()> + Send) -> Result<()> {
        if let Some(chunks) = &self.held {
            return consume(chunks);
        }
        let (plan, mut checksum) = (&self.learner.plan, 0_u64);
        self.table.scan(plan.make_request(false), |mut batch| {
            batch.par_iter_mut().for_each(|chunk| drop_unused(chunk, plan));
            checksum = checksum.wrapping_add(sum_checksums(&batch));
            consume(&batch)
        })?;
        (checksum == self.checksum).ok_or(Error::Changed)
    }

    /// All rows as one block.
    pub fn whole(&self) -> Result<Block> {
        let shape = (self.learner.counts().complete as usize, self.encoder().n_features());
        let matrix = || {
            leastsq_core::Error::check_memory(shape.0.saturating_mul(8 * shape.1))?;
            let mut values = Vec::with_capacity(shape.0 * shape.1);
            values.par_extend(rayon::iter::repeat_n(0.0, shape.0 * shape.1).with_min_len(1 << 18));
            Ok::<_, Error>(Array2::from_shape_vec(shape.f(), values).expect("the length is the product"))
        };
        let (mut whole, mut y, mut weights) =
            (Block { x: matrix()?, ..Block::default() }, Vec::new(), None::<Vec<f64>>);
        self.for_each(std::convert::identity, |block| {
            let rows = whole.rows.len()..whole.rows.len() + block.rows.len();
            if rows.end > shape.0 {
                return Err(Error::Changed);
            }
            whole.x.slice_mut(s![rows.clone(), ..]).assign(&block.x);
            if let Some(low) = &block.low {
                let all = whole.low.take().map_or_else(matrix, Ok)?;
                whole.low.insert(all).slice_mut(s![rows, ..]).assign(low);
            }
            y.extend(block.y);
            block.weights.into_iter().for_each(|part| weights.get_or_insert_default().extend(part));
            block.groups.into_iter().for_each(|part| whole.groups.get_or_insert_default().extend(part));
            whole.rows.extend(block.rows);
            (whole.intercept, whole.frequencies, whole.rounding) = (block.intercept, block.frequencies, block.rounding);
            Ok(())
        })?;
        if whole.rows.len() == shape.0 {
            Ok(Block { y: y.into(), weights: weights.map(Into::into), ..whole })
        } else {
            Err(Error::Changed)
        }
    }
}
