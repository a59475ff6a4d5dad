//! Fits along a grid of penalty strengths.

use leastsq_cd::PathSolver;
use leastsq_core::{Grid, Options, Path, Penalty, Problem, Result};
use leastsq_linalg::{Gram, Precision};

/// The exact fit at each strength of a grid. The problem's penalty gives the kind; its own strength is ignored.
///
/// ```
/// use leastsq::{Grid, Options, Penalty, Problem};
///
/// let (x, y) = ([1.0, 2.0, 3.0, 4.0], [1.0, 3.0, 2.0, 5.0]);
/// let problem = Problem::from_slices(&x, 1, &y)?.penalty(Penalty::lasso(1.0))?;
/// let path = leastsq::path(&problem, &Grid::default(), &Options::default())?;
/// assert!(path.points[0].nonzero.is_empty() && path.points[99].nonzero[0].1 > 1.09);
/// # Ok::<(), leastsq::Error>(())
/// ```
pub fn path(problem: &Problem<'_>, grid: &Grid, options: &Options) -> Result<Path> {
    problem.run(options, |problem| {
        let (fitter, penalty) = (PathFitter::new(problem, None)?, problem.regularization());
        fitter.fit_path(penalty, &strengths(problem, &fitter.solver, penalty, grid)?)
    })
}

/// The strengths of a grid for a problem's kind of penalty, in falling order.
pub fn lambdas(problem: &Problem<'_>, grid: &Grid, options: &Options) -> Result<Vec<f64>> {
    problem.run(options, |problem| strengths(problem, &PathSolver::new(problem)?, problem.regularization(), grid))
}

/// The L1 part's reach scales with the response. The ridge part's does not, so it sets ends of its own.
pub(crate) fn strengths(
    problem: &Problem<'_>,
    solver: &PathSolver<'_>,
    penalty: &Penalty,
    grid: &Grid,
) -> Result<Vec<f64>> {
    let needs_largest = penalty.l1_ratio > 0.0 && matches!(grid, Grid::Automatic { .. });
    let largest = needs_largest.then(|| solver.largest_lambda(problem, penalty)).transpose()?;
    grid.lambdas(|| {
        let (crowding, ridge_share) = (problem.n_features() as f64 / problem.n_rows() as f64, 1.0 - penalty.l1_ratio);
        let (depth, [weakest, strongest]) = (if crowding > 1.0 { 1e-2 } else { 1e-4 }, solver.halving_lambdas(penalty));
        if penalty.l1_ratio == 0.0 {
            let largest = 1e3 * strongest * crowding.max(1.0);
            return [largest, (depth / 10.0 * weakest).max(1e-24 * largest)];
        }
        // With a constant response every strength gives the same fit.
        let largest = largest.filter(|&largest| largest > 0.0).unwrap_or(1.0);
        [largest, (depth * largest.min(weakest / ridge_share)).max(1e-24 * largest)]
    })
}

/// Fits paths of any L1 ratio to one problem.
pub(crate) struct PathFitter<'a> {
    problem: &'a Problem<'a>,
    /// `None` if the problem is wide.
    pub gram: Option<Gram>,
    pub solver: PathSolver<'a>,
}

impl<'a> PathFitter<'a> {
    /// `gram` is the problem's Gram matrix, if that is known already.
    pub fn new(problem: &'a Problem<'a>, mut gram: Option<Gram>) -> Result<Self> {
        if gram.is_none() && !problem.is_wide() {
            gram = Some(problem.gram(Precision::cheapest_for(problem.n_features()))?);
        }
        let solver = gram.as_ref().map_or_else(|| PathSolver::new(problem), |gram| Ok(PathSolver::of_gram(gram)))?;
        Ok(Self { problem, gram, solver })
    }

    pub fn fit_path(&self, penalty: &Penalty, lambdas: &[f64]) -> Result<Path> {
        if penalty.l1_ratio == 0.0 {
            leastsq_faer::fit_ridge_path(&self.problem.clone().penalty(penalty.clone())?, self.gram.as_ref(), lambdas)
        } else {
            self.solver.path(self.problem, penalty, lambdas)
        }
    }
}
