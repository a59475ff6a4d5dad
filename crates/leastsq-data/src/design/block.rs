//! Rows as numbers.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::quality::FixedState;
use leastsq_core::{Problem, Rounding, Summary, WeightKind};
use ndarray::{Array1, Array2, ShapeBuilder};
use rayon::prelude::*;

use super::encoder::{Encoder, Variable};
use super::evaluate::{Numbers, Scope};
use super::levels::{MAX_NUMERIC_LABEL, TOO_LONG, fold_level};
use super::lookup::LevelLookup;
use super::plan::Roles;
use crate::formula::Expr;
use crate::table::{CellFormat, Chunk, ColumnSpec};
use crate::{Error, Result};

/// Complete rows of a table, as a design matrix.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The features, column-major.
    pub x: Array2<f64>,
    /// What rounding took from them, where powers or products lost any.
    pub low: Option<Array2<f64>>,
    /// The rounding in the columns behind each feature, if these are the rows that the formula learned from.
    pub rounding: Option<Arc<[Rounding]>>,
    /// The response. Empty if it was not asked for.
    pub y: Array1<f64>,
    /// The weights, if any.
    pub weights: Option<Array1<f64>>,
    /// A number for each row's group, if there are groups.
    pub groups: Option<Vec<u64>>,
    /// Each row's number among the table's data rows, from 1.
    pub rows: Vec<u64>,
    /// Whether the formula has an intercept.
    pub intercept: bool,
    /// Whether the weights count rows.
    pub frequencies: bool,
}

impl Block {
    /// The least-squares problem of these rows.
    pub fn problem(&self) -> leastsq_core::Result<Problem<'_>> {
        let mut problem = Problem::new(self.x.view(), self.y.view())?.intercept(self.intercept);
        if let Some(low) = &self.low {
            problem = problem.low_words(low.view())?;
        }
        if let Some(rounding) = &self.rounding {
            problem = problem.set_rounding(rounding)?;
        }
        if let Some(weights) = &self.weights {
            problem = problem.weights(weights.view())?;
        }
        Ok(problem.weight_kind(if self.frequencies { WeightKind::Frequency } else { WeightKind::Precision }))
    }

    pub(super) fn summary(&self) -> Result<Summary> {
        match self.problem() {
            Err(leastsq_core::Error::NoRows) => Ok(Summary::empty(self.x.ncols())),
            problem => Ok(problem?.summary()?),
        }
    }
}

enum Evaluated<'a> {
    Numbers(Vec<Numbers<'a>>),
    /// Each row's place among the levels.
    Levels(Vec<usize>),
}

/// An encoder matched to the columns of some chunks.
pub(super) struct Coder<'a> {
    encoder: &'a Encoder,
    roles: &'a Roles,
    with_response: bool,
    columns: HashMap<&'a str, usize>,
    levels: Vec<Option<LevelLookup<'a>>>,
    pub n_features: usize,
    pub rounding: Option<Arc<[Rounding]>>,
}

impl<'a> Coder<'a> {
    pub fn new(encoder: &'a Encoder, columns: &'a [ColumnSpec], roles: &'a Roles, with_response: bool) -> Self {
        let make_lookup = |variable: &'a Variable| {
            let (levels, format) = (variable.levels.as_ref()?, encoder.reading.formats.get(variable.get_column()?));
            Some(LevelLookup::new(levels, encoder.fold_case, format.is_some_and(CellFormat::is_labels)))
        };
        let levels = encoder.variables.iter().map(make_lookup).collect();
        let columns = columns.iter().map(|column| &column.name[..]).zip(0..).collect();
        Self { encoder, roles, with_response, columns, levels, n_features: encoder.n_features(), rounding: None }
    }

    pub fn scope<'b>(&'b self, chunk: &'b Chunk, rows: Range<usize>) -> Scope<'b> {
        Scope {
            chunk,
            rows,
            columns: &self.columns,
            transforms: &self.encoder.transforms,
            fold_case: self.encoder.fold_case,
            reading: &self.encoder.reading,
            is_comparing: false,
        }
    }

    /// The chunks in pieces whose blocks take a few megabytes, or enough rows to be worth a Gram matrix.
    pub fn pieces<'b>(&self, chunks: &'b [Chunk]) -> Vec<(&'b Chunk, Range<usize>)> {
        let size = ((1 << 19) / self.n_features.max(1)).max(self.n_features.min(1024));
        let of_chunk = |chunk: &'b Chunk| {
            (0..chunk.len()).step_by(size).map(move |first| (chunk, first..chunk.len().min(first + size)))
        };
        chunks.iter().flat_map(of_chunk).collect()
    }

    /// Makes the blocks of some chunks on all cores, a few at a time, and passes what `map` makes of them on in order.
    pub fn for_each<T: Send>(
        &self,
        chunks: &[Chunk],
        map: impl Fn(Block) -> T + Sync,
        consume: &mut impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        for pieces in self.pieces(chunks).chunks(2 * rayon::current_num_threads()) {
            let made: Vec<Result<T>> =
                pieces.par_iter().map(|(chunk, rows)| self.block(chunk, rows.clone()).map(&map)).collect();
            made.into_iter().try_for_each(|made| consume(made?))?;
        }
        Ok(())
    }

    pub fn block(&self, chunk: &Chunk, rows: Range<usize>) -> Result<Block> {
        let (scope, n_rows, encoder) = (self.scope(chunk, rows.clone()), rows.len(), self.encoder);
        let y = if self.with_response { self.response(&scope)? } else { Vec::new() };
        let variables: Vec<Evaluated<'_>> =
            (0..encoder.variables.len()).map(|index| self.variable(&scope, index)).collect::<Result<_>>()?;
        let (mut x, mut low) = (Vec::with_capacity(n_rows * self.n_features), Vec::new());
        for (index, term) in encoder.terms.iter().enumerate() {
            // The product of the numeric parts for each mix of their columns, and where the factors send each row.
            let (mut products, mut places, mut width) = (vec![(0, None::<Numbers<'_>>)], None::<Vec<Option<usize>>>, 1);
            for part in term {
                match &variables[part.variable] {
                    Evaluated::Numbers(columns) => {
                        let times = |k: usize, (place, product): &(usize, Option<Numbers<'_>>)| {
                            (
                                place + k * width,
                                Some(
                                    product
                                        .as_ref()
                                        .map_or_else(|| columns[k].clone(), |product| product.times(&columns[k])),
                                ),
                            )
                        };
                        products = (0..columns.len())
                            .flat_map(|k| products.iter().map(move |product| times(k, product)))
                            .collect();
                        width *= columns.len();
                    }
                    Evaluated::Levels(codes) => {
                        let skipped = usize::from(!part.all_levels);
                        for (place, code) in places.get_or_insert_with(|| vec![Some(0); n_rows]).iter_mut().zip(codes) {
                            *place = place.zip(code.checked_sub(skipped)).map(|(place, code)| place + code * width);
                        }
                        width *= encoder.variables[part.variable].levels.as_ref().map_or(0, Vec::len) - skipped;
                    }
                }
            }
            let start = x.len();
            // A plain column is most of any table, and is worth copying with no zeros before it.
            if let (None, 1, [(_, Some(Numbers { hi, lo: None }))]) = (&places, term.len(), &products[..]) {
                x.extend_from_slice(hi);
                continue;
            }
            x.resize(start + width * n_rows, 0.0);
            let put = |target: &mut [f64], column: usize, values: Option<&[f64]>| match (&places, values) {
                (None, Some(values)) => target[start + column * n_rows..][..n_rows].copy_from_slice(values),
                _ => {
                    for (i, place) in places.iter().flatten().enumerate().filter_map(|(i, place)| Some((i, (*place)?)))
                    {
                        target[start + (column + place) * n_rows + i] = values.map_or(1.0, |values| values[i]);
                    }
                }
            };
            for (column, product) in &products {
                if let Some(product) = product
                    .as_ref()
                    .filter(|product| term.len() > 1 && product.hi.iter().any(|value| !value.is_finite()))
                {
                    scope.check_finite(&encoder.terms()[index].label, &product.hi)?;
                }
                put(&mut x, *column, product.as_ref().map(|product| &*product.hi));
                if let Some(lo) = product.as_ref().and_then(|product| product.lo.as_deref()) {
                    low.resize(n_rows * self.n_features, 0.0);
                    put(&mut low, *column, Some(lo));
                }
            }
        }
        let matrix = |values| {
            Array2::from_shape_vec((n_rows, self.n_features).f(), values).expect("each term filled its columns")
        };
        Ok(Block {
            x: matrix(x),
            low: (!low.is_empty()).then(|| matrix(low)),
            rounding: self.rounding.clone(),
            y: y.into(),
            weights: self.roles.weights.as_ref().map(|name| self.weights(&scope, name)).transpose()?,
            groups: self.roles.groups.as_ref().map(|name| self.groups(&scope, name)).transpose()?,
            rows: rows.clone().map(|row| chunk.get_row_number(row)).collect(),
            intercept: encoder.has_intercept(),
            frequencies: self.roles.frequencies,
        })
    }

    fn groups(&self, scope: &Scope<'_>, name: &str) -> Result<Vec<u64>> {
        let (values, state) = (scope.column(name), FixedState::default());
        let hash_label = |label: &str| match self.encoder.fold_case {
            true => state.hash_one(fold_level(label)),
            false => state.hash_one(label),
        };
        // A label that spells a number is the same group as that number in another part of the table.
        let get_label_key = |label: &String| match label.parse::<f64>() {
            Ok(number) if number.abs() < MAX_NUMERIC_LABEL && (number + 0.0).to_string() == *label => number.to_bits(),
            _ => hash_label(label),
        };
        let label_keys: Vec<u64> = values.labels.levels.iter().map(get_label_key).collect();
        let group = |row: usize| match (values.labels.get_code(row), values.numbers[row]) {
            (Some(code), _) => Ok(label_keys[code]),
            (_, number) if number.abs() < MAX_NUMERIC_LABEL => Ok(values.convert_for_comparison(number).to_bits()),
            (_, number) => Err(Error::cell(scope.chunk.locate(row), name, &number.to_string(), TOO_LONG)),
        };
        scope.rows.clone().map(group).collect()
    }

    fn response(&self, scope: &Scope<'_>) -> Result<Vec<f64>> {
        let values = scope.numbers(&self.encoder.response)?.hi.into_owned();
        scope.check_finite(&self.encoder.response, &values).map(|()| values)
    }

    fn weights(&self, scope: &Scope<'_>, name: &str) -> Result<Array1<f64>> {
        let weights = scope.numbers(&Expr::Name(name.to_owned()))?.hi;
        let frequencies = self.roles.frequencies;
        let is_valid = |weight: f64| weight >= 0.0 && weight.is_finite() && !(frequencies && weight.fract() != 0.0);
        let Some((row, weight)) = scope.rows.clone().zip(&*weights).find(|pair| !is_valid(*pair.1)) else {
            return Ok(weights.to_vec().into());
        };
        let reason = if frequencies {
            "but a frequency weight must be a whole number, zero or more"
        } else {
            "but a weight must be finite, and zero or more"
        };
        Err(Error::cell(scope.chunk.locate(row), name, &weight.to_string(), reason))
    }

    fn variable<'b>(&self, scope: &Scope<'b>, index: usize) -> Result<Evaluated<'b>> {
        let variable = &self.encoder.variables[index];
        if let Some((lookup, name)) = self.levels[index].as_ref().zip(variable.get_column()) {
            return lookup.find_codes(scope, name).map(Evaluated::Levels);
        }
        let columns = scope.variable(&variable.expression)?;
        Ok(match variable.levels {
            Some(_) => Evaluated::Levels(columns[0].hi.iter().map(|&truth| usize::from(truth != 0.0)).collect()),
            None => Evaluated::Numbers(columns),
        })
    }
}
