//! Held-out errors for each fold.
//!
//! On tall data one pass makes every fold's Gram matrix. A training matrix is then the sum of the others, and a
//! held-out error is a quadratic form. Wherever that would lose digits, the fold is done on its rows instead.
//!
//! Predictions are made about the training means, because a rounded intercept loses digits to large offsets.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};
use leastsq_cd::PathSolver;
use leastsq_core::{Path, Penalty, Problem, Result};
use leastsq_kernels::dot;
use leastsq_linalg::{Gram, Moments, Precision, Rows};
use rayon::prelude::*;

use crate::path::PathFitter;

pub(super) struct KFold<'a> {
    problem: &'a Problem<'a>,
    rows: Rows<'a>,
    members: &'a [Vec<usize>],
    /// Each fold's share of the weight.
    pub shares: Vec<f64>,
    /// Empty where they would take more memory than the rows.
    grams: Vec<Gram>,
}

/// Whether centring the matrix leaves each column most of its digits.
fn is_well_centred(gram: &Gram) -> bool {
    let moments = gram.moments();
    let allowed = if gram.precision() == Precision::Extended { 1e16 } else { 1e4 };
    let sound = |squares: f64, norm: f64| {
        squares == 0.0 || ((1e-200..1e200).contains(&squares) && squares <= allowed * norm * norm)
    };
    (0..moments.frame().width()).all(|j| sound(moments.squares(j), moments.norm(j)))
}

impl<'a> KFold<'a> {
    pub fn new(problem: &'a Problem<'a>, members: &'a [Vec<usize>]) -> Result<Self> {
        let (rows, n_features) = (problem.rows_for("cross-validation")?, problem.n_features());
        let weights: Vec<f64> =
            members.iter().map(|fold| (0..fold.len()).map(|i| rows.pick(fold).weight(i)).sum()).collect();
        let total: f64 = weights.iter().sum();
        let mut grams = Vec::new();
        let affordable =
            members.len() <= 100 && members.len() * n_features.pow(2) <= (problem.n_rows() * n_features).max(1 << 22);
        if affordable && members.iter().all(|fold| problem.n_rows() - fold.len() > n_features) {
            let (precision, intercept) = (Precision::cheapest_for(n_features), problem.has_intercept());
            grams.push(Gram::of(&rows.pick(&members[0]), intercept, precision)?);
            let frame = grams[0].moments().frame().clone();
            grams.par_extend(
                members[1..]
                    .par_iter()
                    .map(|fold| Gram::in_frame(&rows.pick(fold), frame.clone(), intercept, precision)),
            );
            // A column that is empty in the first fold has a guessed scale, in which the others might underflow.
            let whole = grams[0].sum(grams[1..].iter());
            let is_empty = |j: usize| (0..rows.n_rows()).all(|i| rows.value(i, j) == frame.shift[j]);
            if !is_well_centred(&whole) || (0..frame.width()).any(|j| whole.moments().squares(j) == 0.0 && !is_empty(j))
            {
                grams.clear();
            }
        }
        Ok(Self { problem, rows, members, shares: weights.iter().map(|weight| weight / total).collect(), grams })
    }

    pub fn whole_gram(&self) -> Option<Gram> {
        self.grams.split_first().map(|(first, others)| first.sum(others.iter()))
    }

    /// The mean squared error of each fold at each strength.
    pub fn errors(&self, penalty: &Penalty, lambdas: &[f64]) -> Result<Vec<Vec<f64>>> {
        let of_fold = |fold: usize| {
            self.problem.check_cancelled()?;
            let (path, training) = self.fit_without(fold, penalty, lambdas)?;
            let gram = self.grams.get(fold).filter(|gram| gram.moments().frame() == training.frame());
            Ok(gram
                .and_then(|gram| errors_by_gram(gram, &training, &path))
                .unwrap_or_else(|| errors_by_rows(&self.rows.pick(&self.members[fold]), &training, &path)))
        };
        (0..self.members.len()).into_par_iter().with_max_len(1).map(of_fold).collect()
    }

    /// The path on the other folds, and their moments.
    fn fit_without(&self, fold: usize, penalty: &Penalty, lambdas: &[f64]) -> Result<(Path, Moments)> {
        let mut others = self.grams.iter().enumerate().filter(|other| other.0 != fold).map(|other| other.1);
        if let Some(gram) = others.next().map(|first| first.sum(others)).filter(is_well_centred) {
            let path = match penalty.l1_ratio {
                0.0 => leastsq_faer::fit_ridge_path_to_gram(&gram, penalty, lambdas)?,
                _ => Some(PathSolver::of_gram(&gram).fit_resolved_path(self.problem, penalty, lambdas)?),
            };
            if let Some(path) = path.filter(|path| path.points.len() == lambdas.len()) {
                return Ok((path, gram.moments().clone()));
            }
        }
        let mut picked = [&self.members[..fold], &self.members[fold + 1..]].concat().concat();
        picked.sort_unstable();
        let training = self.problem.select_rows(&picked)?;
        let fitter = PathFitter::new(&training, None)?;
        Ok((fitter.fit_path(penalty, lambdas)?, fitter.solver.moments().clone()))
    }
}

/// `None` if the errors are so small that rounding in the quadratic form would show.
fn errors_by_gram(gram: &Gram, training: &Moments, path: &Path) -> Option<Vec<f64>> {
    let (moments, frame) = (gram.moments(), gram.moments().frame());
    let (width, last) = (frame.width(), frame.response());
    let mut vectors = Mat::zeros(width, path.points.len());
    for (k, point) in path.points.iter().enumerate() {
        let in_frame = point.coefficients(width - 2).in_frame(frame);
        (0..width).for_each(|j| vectors[(j, k)] = if j == last { -1.0 } else { in_frame[j].hi });
        vectors[(0, k)] = -(1..width).map(|j| vectors[(j, k)] * training.mean(j)).sum::<f64>();
    }
    let mut products = Mat::zeros(width, vectors.ncols());
    matmul(
        &mut products,
        Accum::Replace,
        Mat::from_fn(width, width, |i, j| gram.get(i, j).hi),
        &vectors,
        1.0,
        Par::Seq,
    );
    let unit = moments.root_weight() * frame.scale[last];
    let error = |k: usize| {
        let squares = dot(vectors.col_as_slice(k), products.col_as_slice(k));
        let size: f64 = (0..width).map(|j| vectors[(j, k)].powi(2) * moments.squares(j)).sum();
        (squares >= 1e-6 * size).then_some(squares / unit / unit)
    };
    (0..vectors.ncols()).map(error).collect()
}

fn errors_by_rows(rows: &Rows<'_>, training: &Moments, path: &Path) -> Vec<f64> {
    let (mut sums, mut total, frame) = (vec![0.0; path.points.len()], 0.0, training.frame());
    let means: Vec<f64> = (0..frame.width()).map(|j| training.mean(j) * frame.scale[0] / frame.scale[j]).collect();
    let mut row = vec![0.0; frame.width()];
    for i in 0..rows.n_rows() {
        row.iter_mut().enumerate().for_each(|(j, value)| *value = rows.value(i, j) - frame.shift[j] - means[j]);
        for (sum, point) in sums.iter_mut().zip(&path.points) {
            let error =
                point.nonzero.iter().fold(row[frame.response()], |error, &(j, slope)| error - slope * row[j + 1]);
            *sum += rows.weight(i) * error * error;
        }
        total += rows.weight(i);
    }
    sums.into_iter().map(|sum| sum / total).collect()
}
