//! Learns an encoder and a summary in rounds, each of which can look at parts of the table separately.

use std::collections::BTreeMap;

use leastsq_core::Summary;
use leastsq_kernels::{Dd, Rounding, reduce};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::block::Coder;
use super::calls::Call;
use super::encoder::Encoder;
use super::plan::{Plan, Roles};
use super::rows::{compute_unordered_checksum, describe_dropped_rows, drop_unused};
use super::survey::{RowCounts, Survey};
use super::transform::Transform;
use crate::formula::Expr;
use crate::table::Chunk;
use crate::{Error, Formula, Result, Table};

/// The state between rounds. It can be sent to wherever the rows are.
///
/// Each round, [`Learner::observe`] every part of the table, merge the observations in order, and [`Learner::learn`].
/// The first round finds the levels, and is repeated if a column must be read in another format. The next ones find
/// any `scale` and `poly`, and the last the summary. All must see the same rows, in any order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Learner {
    pub(super) plan: Plan,
    pub(super) encoder: Option<Encoder>,
    /// Rough centres and spreads from a transform's first round.
    drafts: BTreeMap<String, Transform>,
    counts: RowCounts,
    /// For each column of the plan.
    column_rounding: Vec<Rounding>,
    /// Those of the notices that tell of rows or lines which were left out, or which may not be data.
    row_notices: Vec<String>,
    /// Of the rows that the first round saw.
    checksum: u64,
}

/// What one round saw of some rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    pub(super) survey: Survey,
    power_sums: Vec<Vec<Dd>>,
    pub(super) summary: Option<Summary>,
    /// Of the lines that reading skipped.
    pub(super) notices: Vec<String>,
    /// The sum of [`compute_unordered_checksum`] over the chunks, if [`Learner::observe`] read them.
    checksum: u64,
}

impl Observation {
    /// Takes in what the same round saw of later rows.
    pub fn merge(&mut self, later: Self) -> Result<()> {
        self.survey.merge(later.survey);
        self.notices.extend(later.notices);
        self.checksum = self.checksum.wrapping_add(later.checksum);
        self.power_sums.resize(self.power_sums.len().max(later.power_sums.len()), Vec::new());
        for (sums, terms) in self.power_sums.iter_mut().zip(later.power_sums) {
            sums.resize(terms.len(), Dd::ZERO);
            Dd::subtract_multiple(sums, -Dd::ONE, &terms);
        }
        match (&mut self.summary, later.summary) {
            (Some(own), Some(other)) => own.merge(&other).map_err(leastsq_core::Error::from)?,
            (own, other) => *own = own.take().or(other),
        }
        Ok(())
    }
}

/// A transform that is ready to be learned.
struct Lesson<'a> {
    call: &'a Expr,
    argument: &'a Expr,
    /// `None` for `scale`.
    degree: Option<usize>,
}

/// The unlearned transforms in an expression that have no unlearned one inside. Returns whether there is any.
fn find_lessons<'a>(expr: &'a Expr, encoder: &Encoder, lessons: &mut Vec<Lesson<'a>>) -> bool {
    let waiting = expr.children().into_iter().filter(|child| find_lessons(child, encoder, lessons)).count() > 0;
    let (argument, degree) = match Call::of(expr) {
        Ok(Some(Call::Scale(argument))) => (argument, None),
        Ok(Some(Call::Poly { argument, degree, raw: false })) => (argument, Some(degree)),
        _ => return waiting,
    };
    let unlearned = !encoder.transforms.contains_key(&expr.to_string());
    if unlearned && !waiting && lessons.iter().all(|lesson| lesson.call != expr) {
        lessons.push(Lesson { call: expr, argument, degree });
    }
    unlearned
}

impl Learner {
    /// Matches a formula against a table's header. The table may have no rows.
    pub fn new(table: &Table, formula: &Formula, roles: &Roles) -> Result<Self> {
        Ok(Self {
            plan: Plan::new(table, formula, roles)?,
            encoder: None,
            drafts: BTreeMap::new(),
            counts: RowCounts::default(),
            column_rounding: Vec::new(),
            row_notices: Vec::new(),
            checksum: 0,
        })
    }

    fn lessons(&self) -> Vec<Lesson<'_>> {
        let mut lessons = Vec::new();
        if let Some(encoder) = &self.encoder {
            for expr in self.plan.variables.iter().chain([&self.plan.response]) {
                find_lessons(expr, encoder, &mut lessons);
            }
        }
        lessons
    }

    /// The encoder, once only the summary is left to make.
    pub fn encoder(&self) -> Option<&Encoder> {
        self.encoder.as_ref().filter(|_| self.lessons().is_empty())
    }

    /// The rows that the first round counted.
    pub fn counts(&self) -> RowCounts {
        self.counts
    }

    /// What the user should know of how the table was read.
    pub fn notices(&self) -> &[String] {
        &self.plan.notices
    }

    /// Those of the notices that tell of rows or lines which were left out, or which may not be data.
    pub fn get_row_notices(&self) -> &[String] {
        &self.row_notices
    }

    /// The columns outside the formula, as the table spells them.
    pub fn roles(&self) -> &Roles {
        &self.plan.roles
    }

    /// This round's look at a part of the table.
    pub fn observe(&self, table: &Table) -> Result<Observation> {
        let mut observation = Observation::default();
        let report = table.scan(self.plan.make_request(self.encoder.is_none()), |mut batch| {
            let mut seen = if self.encoder.is_none() {
                self.survey(&mut batch)
            } else {
                batch.par_iter_mut().for_each(|chunk| drop_unused(chunk, &self.plan));
                self.observe_complete(&batch)?
            };
            seen.checksum = batch.par_iter().map(compute_unordered_checksum).reduce(|| 0, u64::wrapping_add);
            observation.merge(seen)
        })?;
        observation.notices = report.notices;
        Ok(observation)
    }

    /// The first round, which also drops the chunks' incomplete rows.
    pub(super) fn survey(&self, chunks: &mut [Chunk]) -> Observation {
        let mut observation = Observation::default();
        let surveys: Vec<Survey> = chunks.par_iter_mut().map(|chunk| Survey::measure(&self.plan, chunk)).collect();
        surveys.into_iter().for_each(|survey| observation.survey.merge(survey));
        observation
    }

    pub(super) fn coder(&self) -> Coder<'_> {
        let encoder = self.encoder.as_ref().expect("the first round is over");
        let mut coder = Coder::new(encoder, &self.plan.columns, &self.plan.roles, true);
        let names = self.plan.columns.iter().map(|column| &column.name[..]);
        let columns = names.zip(self.column_rounding.iter().copied()).collect();
        coder.rounding = Some(encoder.derive_rounding(&columns).into());
        coder
    }

    /// Takes what a survey of the rows, or of their start, says of the columns.
    pub(super) fn learn_columns(&mut self, survey: &Survey) -> Result<()> {
        self.encoder = Some(Encoder::new(&self.plan, survey)?);
        self.column_rounding = survey.columns.iter().map(|column| column.rounding).collect();
        Ok(())
    }

    /// A later round.
    pub(super) fn observe_complete(&self, chunks: &[Chunk]) -> Result<Observation> {
        let (coder, lessons) = (self.coder(), self.lessons());
        // Summing takes at least four double-double triangles at once.
        leastsq_core::Error::check_memory(if lessons.is_empty() { 32 * coder.n_features.pow(2) } else { 0 })?;
        let pieces = coder.pieces(chunks);
        let of_piece = |(chunk, rows): &(&Chunk, std::ops::Range<usize>)| {
            if lessons.is_empty() {
                return Ok(Observation {
                    summary: Some(coder.block(chunk, rows.clone())?.summary()?),
                    ..Observation::default()
                });
            }
            let scope = coder.scope(chunk, rows.clone());
            let sums = |lesson: &Lesson<'_>| {
                let values = scope.numbers(lesson.argument)?.hi;
                scope.check_finite(lesson.argument, &values)?;
                let sums = match self.drafts.get(&lesson.call.to_string()) {
                    Some(draft) => draft.power_sums(&values, 2 * lesson.degree.unwrap_or(1)),
                    None => Transform::IDENTITY.power_sums(&values, 2),
                };
                let in_range = sums.iter().all(|sum| sum.hi.abs() < 1e290);
                if in_range {
                    Ok(sums)
                } else {
                    Err(Error::term(lesson.call, "its powers are too large; divide the column by a constant first"))
                }
            };
            Ok(Observation { power_sums: lessons.iter().map(sums).collect::<Result<_>>()?, ..Observation::default() })
        };
        let merge = |sum: &mut Result<Observation>, term: Result<Observation>| {
            if let Ok(own) = sum
                && let Err(error) = term.and_then(|term| own.merge(term))
            {
                *sum = Err(error);
            }
        };
        let part = |part: std::ops::Range<usize>| {
            let mut sum = Ok(Observation::default());
            pieces[part].iter().for_each(|piece| merge(&mut sum, of_piece(piece)));
            sum
        };
        reduce(pieces.len(), 1, 1 << 20, part, merge)
    }

    /// Ends the first round. It leaves no encoder if the rows must be surveyed again.
    fn learn_survey(&mut self, observation: Observation) -> Result<()> {
        let survey = &observation.survey;
        if self.plan.revise_formats(survey, true)? {
            return Ok(());
        }
        survey.check_row_count(&self.plan)?;
        let totals_notice = survey.totals.check()?;
        self.plan.get_groups_index().map_or(Ok(()), |index| survey.check_case(&self.plan, index))?;
        self.learn_columns(survey)?;
        (self.counts, self.checksum) = (survey.counts, observation.checksum);
        let dropped = describe_dropped_rows(self.counts.dropped, &self.plan.columns, survey.list_missing_counts());
        self.row_notices = observation.notices.into_iter().chain(dropped).chain(totals_notice).collect();
        let format_notices = self.plan.describe_formats(survey);
        self.plan.notices.extend(self.row_notices.iter().cloned().chain(format_notices));
        Ok(())
    }

    /// Ends a round. The last gives the summary.
    pub fn learn(&mut self, observation: Observation) -> Result<Option<Summary>> {
        let Some(encoder) = &self.encoder else { return self.learn_survey(observation).map(|()| None) };
        (observation.checksum == self.checksum).ok_or(Error::Changed)?;
        let (lessons, mut drafts, mut learned) = (self.lessons(), BTreeMap::new(), BTreeMap::new());
        if lessons.is_empty() {
            return Ok(Some(observation.summary.unwrap_or_else(|| Summary::empty(encoder.n_features()))));
        }
        for (lesson, sums) in lessons.iter().zip(&observation.power_sums) {
            let label = lesson.call.to_string();
            let Some(draft) = self.drafts.get(&label) else {
                let rough = Transform::IDENTITY.standardized(sums);
                let unit = if rough.unit > 0.0 { rough.unit } else { (rough.centre.abs() * f64::EPSILON).max(1e-200) };
                drafts.insert(label, Transform { unit, ..rough });
                continue;
            };
            let transform = match lesson.degree {
                Some(_) => draft
                    .orthogonalized(sums)
                    .ok_or("the degree must be well under the number of distinct values; lower it"),
                None => Some(draft.standardized(sums))
                    .filter(|transform| transform.unit > 0.0)
                    .ok_or("the column is constant; leave it out"),
            };
            learned.insert(label, transform.map_err(|reason| Error::term(lesson.call, reason))?);
        }
        if drafts.is_empty() && learned.is_empty() {
            return Err(Error::Changed);
        }
        self.drafts.extend(drafts);
        self.encoder.as_mut().expect("the first round is over").transforms.extend(learned);
        Ok(None)
    }
}
