//! The triangular factor of a Gram matrix, with what it says about rank and conditioning.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Mat, MatMut, Par};
use leastsq_kernels::{Dd, Frame, Triangle};
use rayon::prelude::*;

use crate::cholesky::{backward, backward_extended, factor_extended, factor_rounded, forward, forward_extended};
use crate::condition::extreme_eigenvalues;
use crate::gram::Entries;
use crate::rank::{RankRule, RoundedDependence};
use crate::{Gram, Moments, Precision, RANK_TOLERANCE};

/// `L` with `L L' = G + diag(ridge)` on the kept columns, in the user's order.
///
/// Solves, the judge and all inference go through this one type. Its vectors have an entry for every column of the
/// frame, and are zero at the columns that are not kept.
#[derive(Clone, Debug)]
pub struct Factor {
    lower: Mat<f64>,
    extended: Option<Triangle>,
    /// The squared norm of the response's residual.
    residual_squares: Dd,
    rounded_dependences: Vec<RoundedDependence>,
    /// The frame's column behind each row of `L`. A wide problem factors only some.
    places: Vec<usize>,
    pub(crate) moments: Moments,
    precision: Precision,
    largest: f64,
    inverse: f64,
    off_centre: f64,
    /// Refined regressions of aliased columns, where the rounded factor's own are too coarse.
    pub(crate) confirmed: Vec<(usize, Vec<Dd>)>,
}

impl Factor {
    /// Factors a Gram matrix. `ridge` has an entry for each column, or none.
    ///
    /// In double-double, columns are dropped by the rank rule. In lower precision they are dropped where their pivot
    /// is lost in noise, which only makes them suspects; [`crate::Ladder`] settles those.
    pub fn new(gram: Gram, ridge: &[f64]) -> Self {
        let Gram { entries, moments, precision, rounding } = gram;
        let (last, mut rule) = (moments.frame().response(), RankRule::new(&moments, &rounding, ridge));
        let ridge = |j: usize| ridge.get(j).copied().unwrap_or(0.0);
        let (lower, residual_squares, extended) = match entries {
            Entries::Rounded(mut lower) => {
                (0..last).for_each(|j| lower[(j, j)] += ridge(j));
                let pivots = factor_rounded(&mut lower, |j, pivot| match j {
                    0 => moments.intercept() && pivot > 0.0,
                    _ => j < last && !moments.is_constant(j) && pivot > 100.0 * precision.noise() * moments.squares(j),
                });
                (lower, pivots[last].into(), None)
            }
            Entries::Extended(mut extended) => {
                (0..last).for_each(|j| extended.column_mut(j)[0] += Dd::from(ridge(j)));
                let (lower, pivots) =
                    factor_extended(&mut extended, |lower, j, pivot| j < last && rule.keeps(lower, pivot));
                (lower, pivots[last], Some(extended))
            }
        };
        let rounded_dependences = rule.rounded_dependences;
        let norm =
            |j: usize| if j > 0 && lower[(j, j)] > 0.0 { (moments.norm(j).powi(2) + ridge(j)).sqrt() } else { 0.0 };
        let norms: Vec<f64> = (0..last).map(norm).collect();
        let (largest, inverse) = extreme_eigenvalues(&lower, &norms);
        let off_centre = (0..last).filter(|&j| norms[j] > 0.0).map(|j| moments.squares(j) / norms[j].powi(2));
        let off_centre = off_centre.fold(1.0, f64::max);
        let places = (0..=last).collect();
        Self {
            lower,
            extended,
            residual_squares,
            rounded_dependences,
            places,
            moments,
            precision,
            largest,
            inverse,
            off_centre,
            confirmed: Vec::new(),
        }
    }

    /// The same factor as part of a wider frame, in which its columns stand at `places`.
    pub(crate) fn placed(mut self, places: Vec<usize>, moments: Moments) -> Self {
        self.rounded_dependences.iter_mut().for_each(|dependence| dependence.column = places[dependence.column]);
        Self { places, moments, ..self }
    }

    /// The columns' moments.
    pub fn moments(&self) -> &Moments {
        &self.moments
    }

    /// The frame that its vectors are in.
    pub fn frame(&self) -> &Frame {
        self.moments.frame()
    }

    /// The arithmetic of the Gram matrix.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The kept columns of the frame, in order.
    pub fn kept(&self) -> impl Iterator<Item = usize> + '_ {
        self.places.iter().enumerate().filter(|&(k, _)| self.lower[(k, k)] > 0.0).map(|(_, &j)| j)
    }

    /// The number of kept columns, the intercept among them.
    pub fn rank(&self) -> usize {
        self.kept().count()
    }

    /// The features that are not kept, as columns of the frame.
    pub fn aliased(&self) -> Vec<usize> {
        let mut kept = self.kept().filter(|&j| j > 0).peekable();
        (1..self.frame().response()).filter(|&j| kept.next_if_eq(&j).is_none()).collect()
    }

    /// Whether it has a row for every column of the frame.
    pub fn is_complete(&self) -> bool {
        self.places.len() == self.frame().width()
    }

    /// An estimate of the condition number of the kept features, once centred and scaled.
    pub fn condition(&self) -> f64 {
        (self.largest * self.inverse).sqrt()
    }

    /// One over the least singular value of the kept features, once centred and scaled.
    pub fn inverse_norm(&self) -> f64 {
        self.inverse.sqrt()
    }

    /// A bound on the relative error of a solve, and so on what a step of refinement leaves.
    pub fn contraction(&self) -> f64 {
        self.precision.noise() * self.off_centre * self.largest * self.inverse
    }

    /// What the kept columns leave of the response, squared, as far as this precision can tell.
    pub fn residual_squares(&self) -> f64 {
        self.residual_squares.hi.max(0.0)
    }

    /// As [`Factor::residual_squares`], with its low word.
    pub fn get_extended_residual_squares(&self) -> Dd {
        self.residual_squares
    }

    /// The aliased columns that are dependent only at the single precision of their inputs.
    pub fn get_rounded_dependences(&self) -> &[RoundedDependence] {
        &self.rounded_dependences
    }

    /// The residual norm that single-precision inputs explain in an aliased column, or zero if it needs none.
    pub fn get_rounding_bound(&self, column: usize) -> f64 {
        let dependence = self.rounded_dependences.iter().find(|dependence| dependence.column == column);
        dependence.map_or(0.0, |dependence| dependence.residual_bound)
    }

    /// The varying features that take part in any dependence, as rising columns of a complete factor's frame.
    pub fn find_dependent_columns(&self) -> Vec<usize> {
        let aliased = self.aliased().into_iter().filter(|&j| !self.moments.is_constant(j));
        let columns = aliased.flat_map(|j| self.dependence(j).0).map(|term| term.0);
        columns.collect::<std::collections::BTreeSet<usize>>().into_iter().collect()
    }

    /// Whether the response would be aliased if it were a feature. Only double-double can tell.
    pub fn fits_exactly(&self) -> bool {
        let last = self.frame().response();
        let terms = || self.regression(last).into_iter().map(|term| term.hi).enumerate().chain([(last, -1.0)]);
        self.extended.is_some() && self.residual_squares().sqrt() <= RANK_TOLERANCE * self.moments.magnitude(terms())
    }

    /// `L^-1 vector`, whose squared norm is `vector' G^-1 vector`.
    pub fn whiten(&self, vector: &[Dd]) -> Vec<Dd> {
        self.substitute(self.gather(vector, self.places.len() - 1), true, false)
    }

    /// `L' vector` on the kept columns of a complete double-double factor. Its squared norm is `vector' G vector`.
    pub fn multiply_transposed(&self, vector: &[Dd]) -> Vec<Dd> {
        let lower = self.extended.as_ref().expect("the factor is in double-double");
        self.kept().map(|j| Dd::dot(&vector[j..], lower.column(j))).collect()
    }

    /// `G^-1 vector`.
    pub fn solve(&self, vector: &[Dd]) -> Vec<Dd> {
        self.solve_before(self.frame().response(), vector)
    }

    /// As [`Factor::solve`], with only the columns before `column`.
    pub(crate) fn solve_before(&self, column: usize, vector: &[Dd]) -> Vec<Dd> {
        self.substitute(self.gather(vector, self.places.partition_point(|&j| j < column)), true, true)
    }

    /// The projections of a column on the orthonormalised kept columns before it.
    pub fn effects(&self, column: usize) -> Vec<Dd> {
        self.substitute(self.row(column), false, false)
    }

    /// The coefficients of a column on the kept columns before it. For the response, that is the fit.
    pub fn regression(&self, column: usize) -> Vec<Dd> {
        match self.confirmed.iter().find(|confirmed| confirmed.0 == column) {
            Some((_, regression)) => regression.clone(),
            None => self.substitute(self.row(column), false, true),
        }
    }

    /// The relation that an aliased column has with those before it: each term that matters, its own being -1.
    ///
    /// With it comes the [`Moments::magnitude`] of the terms.
    pub fn dependence(&self, column: usize) -> (Vec<(usize, f64)>, f64) {
        let mut relation: Vec<f64> = self.regression(column).iter().map(|term| term.hi).collect();
        relation[column] = -1.0;
        let magnitude = self.moments.magnitude(relation.iter().copied().enumerate());
        let noise = (1e-13 * magnitude).max(self.get_rounding_bound(column));
        let matters = |&j: &usize| j == column || relation[j].abs() * self.moments.norm(j) > noise;
        ((1..=column).filter(matters).map(|j| (j, relation[j])).collect(), magnitude)
    }

    fn row(&self, column: usize) -> Vec<Dd> {
        let i = self.places.partition_point(|&j| j < column);
        let entry = |k| self.extended.as_ref().map_or(self.lower[(i, k)].into(), |extended| extended.get(i, k));
        (0..i).map(entry).collect()
    }

    fn gather(&self, vector: &[Dd], len: usize) -> Vec<Dd> {
        self.places[..len].iter().map(|&j| vector[j]).collect()
    }

    fn substitute(&self, mut local: Vec<Dd>, down: bool, up: bool) -> Vec<Dd> {
        if let Some(extended) = &self.extended {
            down.then(|| forward_extended(extended, &mut local));
            up.then(|| backward_extended(extended, &mut local));
        } else {
            let mut rounded: Vec<f64> = local.iter().map(|entry| entry.hi).collect();
            down.then(|| forward(&self.lower, &mut rounded));
            up.then(|| backward(&self.lower, &mut rounded));
            local = rounded.into_iter().map(Dd::from).collect();
        }
        let mut placed = vec![Dd::ZERO; self.frame().width()];
        self.places.iter().zip(local).for_each(|(&j, value)| placed[j] = value);
        placed
    }

    /// An entry of a complete factor's `L`: the projection of `column` on an orthonormalised column.
    pub fn entry(&self, column: usize, on: usize) -> f64 {
        if on <= column { self.lower[(column, on)] } else { 0.0 }
    }

    /// `L^-1` on the kept columns. From a double-double factor, each entry is correctly rounded.
    pub fn inverse_triangle(&self) -> Mat<f64> {
        let kept: Vec<usize> = (0..self.places.len()).filter(|&k| self.lower[(k, k)] > 0.0).collect();
        let mut inverse = Mat::identity(kept.len(), kept.len());
        let rounded = self.extended.is_none().then(|| self.triangle());
        let invert = |(index, mut columns): (usize, MatMut<'_, f64>)| match (&rounded, &self.extended) {
            (Some(lower), _) => solve_lower_triangular_in_place(
                lower.get(64 * index.., 64 * index..),
                columns.get_mut(64 * index.., ..),
                Par::Seq,
            ),
            (_, extended) => {
                for k in 0..columns.ncols() {
                    let mut unit = vec![Dd::ZERO; self.places.len()];
                    unit[kept[64 * index + k]] = Dd::ONE;
                    extended.iter().for_each(|extended| forward_extended(extended, &mut unit));
                    kept.iter().enumerate().for_each(|(i, &place)| columns[(i, k)] = unit[place].hi);
                }
            }
        };
        if kept.len() <= 64 {
            invert((0, inverse.as_mut()));
        } else {
            inverse.par_col_chunks_mut(64).enumerate().for_each(invert);
        }
        inverse
    }

    /// `L` on the kept columns, rounded to `f64`.
    pub fn triangle(&self) -> Mat<f64> {
        let kept: Vec<usize> = (0..self.places.len()).filter(|&k| self.lower[(k, k)] > 0.0).collect();
        Mat::from_fn(kept.len(), kept.len(), |i, j| if i < j { 0.0 } else { self.lower[(kept[i], kept[j])] })
    }
}
