//! Chooses the working set, and proves on all features that it was enough.

use faer::{Mat, MatRef};
use leastsq_core::{
    Coefficients, Error, Judge, Path, PathPoint, Penalty, PenaltyTerms, Problem, Result, Solver, Standardized,
};
use leastsq_kernels::dot;
use leastsq_linalg::{Dd, Gram, Moments, Rows};

use crate::CoordinateDescent;
use crate::extended::ExtendedSolver;
use crate::minimize::WorkingSet;
use crate::quadratic::{Copied, Quadratic, add_product};

/// New strengths tried before each check. One pass checks them all (`cargo xtask bench`, 500 x 20,000).
const NEW_PER_CHECK: usize = 8;
/// A feature this close to its threshold joins the working set ahead of need.
const NEAR: f64 = 0.9;
/// Sweeps allowed at one strength. The exact solves usually end it in under ten.
pub(crate) const MOST_SWEEPS: usize = 20_000;

enum Source<'a> {
    /// `[U, t]'[U, t]`, whose working set is every feature.
    Gram(Mat<f64>),
    Rows(Rows<'a>),
}

/// Fits paths of penalties to one set of rows.
pub struct PathSolver<'a> {
    source: Source<'a>,
    pub(crate) coordinates: Standardized,
}

impl<'a> PathSolver<'a> {
    /// Takes one pass: for the Gram matrix, or for the moments alone if the problem is wide.
    pub fn new(problem: &'a Problem<'a>) -> Result<Self> {
        match problem.rows().filter(|_| problem.is_wide()) {
            Some(rows) => Ok(Self::of_rows(rows, &Moments::of(&rows, problem.has_intercept())?)),
            None => Ok(Self::of_gram(&problem.gram(leastsq_linalg::Precision::cheapest_for(problem.n_features()))?)),
        }
    }

    /// For rows whose Gram matrix is known.
    pub fn of_gram(gram: &Gram) -> Self {
        let coordinates = Standardized::new(gram.moments());
        Self { source: Source::Gram(coordinates.gram(gram)), coordinates }
    }

    pub(crate) fn of_rows(rows: Rows<'a>, moments: &Moments) -> Self {
        Self { source: Source::Rows(rows), coordinates: Standardized::new(moments) }
    }

    /// The least and the greatest ridge strength that would halve the coefficient of a penalised feature by itself.
    pub fn halving_lambdas(&self, penalty: &Penalty) -> [f64; 2] {
        let mut ridge = penalty.with_lambda(1.0);
        ridge.l1_ratio = 0.0;
        let lambdas = self.coordinates.penalty(&ridge).ridge.into_iter().filter(|&term| term > 0.0).map(f64::recip);
        [lambdas.clone().reduce(f64::min), lambdas.reduce(f64::max)].map(|lambda| lambda.unwrap_or(1.0))
    }

    /// The columns' moments.
    pub fn moments(&self) -> &Moments {
        self.coordinates.moments()
    }

    /// The least strength at which an L1 penalty keeps every penalised feature at zero.
    ///
    /// `problem` has this solver's rows, which it reads again if the unpenalised features are nearly dependent.
    pub fn largest_lambda(&self, problem: &Problem<'_>, penalty: &Penalty) -> Result<f64> {
        let unit = self.coordinates.penalty(&penalty.with_lambda(1.0));
        let mut set = self.first_set(&unit);
        if !(set.minimize(&unit, f64::MAX, &|sweeps| sweeps >= MOST_SWEEPS) && set.is_resolved()) {
            let terms = penalty.with_lambda(1.0).terms(self.moments());
            return ExtendedSolver::new(problem, self.moments())?.find_largest_lambda(&terms);
        }
        let correlations: Vec<(usize, f64)> = match &self.source {
            Source::Gram(_) => {
                set.features.iter().enumerate().map(|(k, &j)| (j, set.quadratic.correlation(&set.copied, k))).collect()
            }
            Source::Rows(rows) => self
                .correlations(rows, &[set.copied.residual(&set.theta)])
                .col_as_slice(0)
                .iter()
                .copied()
                .enumerate()
                .collect(),
        };
        // The margin covers the rounding in another Gram matrix of the same rows, as in a refit at this lambda.
        let margin = 32.0 * set.slack() / set.get_min_pivot().min(1.0).sqrt();
        let penalised = correlations.into_iter().filter(|&(j, _)| unit.l1[j] > 0.0);
        Ok(penalised.map(|(j, correlation)| (correlation.abs() + margin) / unit.l1[j]).fold(0.0, f64::max))
    }

    /// The exact fit at each of `lambdas`, which should fall. The penalty's own strength is ignored.
    ///
    /// `problem` has this solver's rows, which it reads again where `f64` is not precise enough.
    pub fn path(&self, problem: &Problem<'_>, penalty: &Penalty, lambdas: &[f64]) -> Result<Path> {
        let mut path = self.fit_resolved_path(problem, penalty, lambdas)?;
        if path.points.len() == lambdas.len() {
            return Ok(path);
        }
        let (solver, frame) = (ExtendedSolver::new(problem, self.moments())?, self.moments().frame());
        let start = path.points.last().map(|point| point.coefficients(problem.n_features()).in_frame(frame));
        let mut point = start.unwrap_or_else(|| vec![Dd::ZERO; frame.width()]);
        for (index, &lambda) in lambdas.iter().enumerate().skip(path.points.len()) {
            let penalty = penalty.with_lambda(lambda);
            let is_finished = solver.minimize(&penalty.terms(self.moments()), &mut point, MOST_SWEEPS)?.is_some();
            // A wide problem's penalty can be under the rounding of double-double. The least lambda shows that first.
            let needs_check = problem.is_wide() && !penalty.standardize && index + 1 == lambdas.len();
            if !is_finished || (needs_check && !is_optimal(&problem.clone().penalty(penalty)?, &point)?) {
                let reason =
                    format!("at lambda {lambda} the columns are too close to dependent; end the grid above it");
                return Err(Error::Failed { solver: "cd".to_owned(), reason });
            }
            path.points.push(PathPoint::from_coefficients(lambda, &Coefficients::from_frame(frame, &point)));
        }
        Ok(path)
    }

    /// The path as far down `lambdas` as `f64` resolves it. `problem` only tells it when to stop.
    pub fn fit_resolved_path(&self, problem: &Problem<'_>, penalty: &Penalty, lambdas: &[f64]) -> Result<Path> {
        let (supports, _) = self.descend(problem, penalty, lambdas, MOST_SWEEPS, WorkingSet::is_resolved);
        problem.check_cancelled()?;
        let point = |(&lambda, support): (&f64, Vec<_>)| PathPoint::new(lambda, &self.coordinates, &support);
        Ok(Path { points: lambdas.iter().zip(supports).map(point).collect() })
    }

    /// The supports as far as they could be found and `is_accepted`, and the working set as it stood at the end.
    pub(crate) fn descend(
        &self,
        problem: &Problem<'_>,
        penalty: &Penalty,
        lambdas: &[f64],
        most_sweeps: usize,
        is_accepted: fn(&WorkingSet) -> bool,
    ) -> (Vec<Vec<(usize, f64)>>, WorkingSet) {
        let unit = self.coordinates.penalty(&penalty.with_lambda(1.0));
        let (mut set, mut supports) = (self.first_set(&unit), Vec::new());
        let stopped = |sweeps| sweeps >= most_sweeps || problem.check_cancelled().is_err();
        let Source::Rows(rows) = &self.source else {
            let solve = |&lambda| (set.minimize(&unit, lambda, &stopped) && is_accepted(&set)).then(|| set.support());
            return (lambdas.iter().map_while(solve).collect(), set);
        };
        let (mut end, mut starts) = (1, Vec::<Vec<(usize, f64)>>::new());
        while supports.len() < lambdas.len() && !stopped(0) {
            let window = &lambdas[supports.len()..end];
            let (mut found, mut residuals) = (Vec::new(), Vec::new());
            for (index, &lambda) in window.iter().enumerate() {
                if let Some(start) = starts.first().filter(|_| index == 0) {
                    move_to(&mut set, start, unit.l1.len());
                }
                if !(set.minimize(&unit, lambda, &stopped) && is_accepted(&set)) {
                    return (supports, set);
                }
                found.push(set.support());
                residuals.push(set.copied.residual(&set.theta));
            }
            let (correlations, slack) = (self.correlations(rows, &residuals), 8.0 * set.slack());
            let mut outside: Vec<bool> =
                self.coordinates.inverse_norms().iter().map(|&inverse| inverse > 0.0).collect();
            set.features.iter().for_each(|&j| outside[j] = false);
            let (mut closeness, mut proved) = (vec![0.0_f64; outside.len()], window.len());
            for (k, lambda) in window.iter().enumerate() {
                for (j, correlation) in correlations.col_as_slice(k).iter().enumerate().filter(|entry| outside[entry.0])
                {
                    let ratio = correlation.abs() / (lambda * unit.l1[j] + slack);
                    proved = if ratio > 1.0 { proved.min(k) } else { proved };
                    // Features that are wanted sooner come first.
                    closeness[j] =
                        closeness[j].max(if ratio > 1.0 { ratio + (window.len() - 1 - k) as f64 } else { ratio });
                }
            }
            starts = found.split_off(proved);
            supports.extend(found);
            if supports.len() < lambdas.len() {
                self.grow(rows, &mut set, &closeness, &starts, &unit);
            }
            end = if starts.len() > NEW_PER_CHECK { end } else { lambdas.len().min(end + NEW_PER_CHECK) };
        }
        (supports, set)
    }

    fn correlations(&self, rows: &Rows<'_>, residuals: &[Vec<f64>]) -> Mat<f64> {
        self.coordinates.transposed_times(
            rows,
            MatRef::from_column_major_slice(&residuals.concat(), rows.n_rows(), residuals.len()),
        )
    }

    /// Every feature if the Gram matrix is known, and otherwise those with no threshold.
    fn first_set(&self, unit: &PenaltyTerms) -> WorkingSet {
        let varying = (0..unit.l1.len()).filter(|&j| self.coordinates.inverse_norms()[j] > 0.0);
        match &self.source {
            Source::Gram(all) => {
                let features: Vec<usize> = varying.collect();
                let gram = Mat::from_fn(features.len(), features.len(), |i, j| all[(features[i], features[j])]);
                let targets: Vec<f64> = features.iter().map(|&j| all[(j, unit.l1.len())]).collect();
                let (quadratic, copied) = (
                    Quadratic::Gram { gram, correlations: targets.clone(), targets },
                    Copied { columns: Mat::new(), target: Vec::new() },
                );
                WorkingSet::new(features, quadratic, copied, self.coordinates.null_loss().sqrt())
            }
            Source::Rows(rows) => {
                let mut set = self.empty_set(self.coordinates.target(rows));
                self.add(rows, &mut set, &varying.filter(|&j| unit.l1[j] == 0.0).collect::<Vec<_>>(), unit);
                set
            }
        }
    }

    fn empty_set(&self, target: Vec<f64>) -> WorkingSet {
        let quadratic = Quadratic::Gram { gram: Mat::new(), targets: Vec::new(), correlations: Vec::new() };
        let copied = Copied { columns: Mat::zeros(target.len(), 0), target };
        WorkingSet::new(Vec::new(), quadratic, copied, self.coordinates.null_loss().sqrt())
    }

    /// Adds the features closest to entering. A set that has grown stale is first cut back to those in use.
    fn grow(
        &self,
        rows: &Rows<'_>,
        set: &mut WorkingSet,
        closeness: &[f64],
        starts: &[Vec<(usize, f64)>],
        unit: &PenaltyTerms,
    ) {
        let support = set.support();
        let mut wanted: Vec<usize> = (0..closeness.len()).filter(|&j| closeness[j] > NEAR).collect();
        wanted.sort_by(|&a, &b| closeness[b].total_cmp(&closeness[a]));
        wanted.truncate((2 * support.len()).max(64));
        if set.features.len() > largest_gram(rows).max(8 * support.len()) {
            wanted.extend(support.iter().chain(starts.iter().flatten()).map(|entry| entry.0));
            wanted.extend(set.features.iter().filter(|&&j| unit.l1[j] == 0.0));
            let sweeps = set.sweeps;
            *set = self.empty_set(std::mem::take(&mut set.copied.target));
            set.sweeps = sweeps;
        }
        wanted.sort_unstable();
        wanted.dedup();
        self.add(rows, set, &wanted, unit);
        move_to(set, &support, closeness.len());
    }

    fn add(&self, rows: &Rows<'_>, set: &mut WorkingSet, features: &[usize], unit: &PenaltyTerms) {
        let (old, size, columns) = (set.features.len(), set.features.len() + features.len(), &mut set.copied.columns);
        set.features.extend(features);
        set.theta.resize(size, 0.0);
        // Doubling the room keeps the copying linear.
        let room = size.next_power_of_two().min(unit.l1.len());
        columns.reserve(rows.n_rows(), room);
        columns.resize_with(rows.n_rows(), size, |_, _| 0.0);
        self.coordinates.copy_block(rows, 0, features, columns.get_mut(.., old..));
        if size > largest_gram(rows) && unit.ridge.iter().any(|&ridge| ridge > 0.0) {
            set.quadratic = Quadratic::Residual { residual: Vec::new() };
        }
        if let Quadratic::Gram { gram, targets, .. } = &mut set.quadratic {
            gram.reserve(room, room);
            gram.resize_with(size, size, |_, _| 0.0);
            add_product(gram.get_mut(.., old..), columns.transpose(), columns.get(.., old..));
            let (_, above, mut left, _) = gram.split_at_mut(old, old);
            left.copy_from(above.transpose());
            targets.extend((old..size).map(|k| dot(columns.col_as_slice(k), &set.copied.target)));
        }
    }
}

/// `point` is in the frame of the moments of all of `problem`'s rows.
fn is_optimal(problem: &Problem<'_>, point: &[Dd]) -> Result<bool> {
    let tolerance = CoordinateDescent.tolerance();
    Ok(Judge::new(problem)?.evaluate(point.to_vec(), tolerance)?.is_within(tolerance))
}

/// The most features for which the working set's Gram matrix is worth its memory.
fn largest_gram(rows: &Rows<'_>) -> usize {
    (4 * rows.n_rows()).max(512)
}

fn move_to(set: &mut WorkingSet, support: &[(usize, f64)], n_features: usize) {
    let mut dense = vec![0.0; n_features];
    support.iter().for_each(|&(j, value)| dense[j] = value);
    set.theta = set.features.iter().map(|&j| dense[j]).collect();
}
