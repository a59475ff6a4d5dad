//! Householder QR and the singular value decomposition.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Col, Mat, MatRef, Par};
use leastsq_core::{Error, Options, Problem, Result, Solution, Solver, Standardized};
use leastsq_kernels::reduce;
use leastsq_linalg::{Householder, Precision, Rows};

/// Householder QR of the centred and scaled columns, a block of rows at a time.
///
/// Its error grows with the condition number, and with its square when residuals are large.
#[derive(Clone, Copy, Debug, Default)]
pub struct Qr;

/// The singular value decomposition of the triangle of [`Qr`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Svd;

impl Solver for Qr {
    fn name(&self) -> &str {
        "qr"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        supports(problem)
    }

    fn solve(&self, problem: &Problem<'_>, _: &Options) -> Result<Solution> {
        let solution = solve(problem, |triangle, mut rotated| {
            solve_upper_triangular_in_place(triangle, rotated.as_mat_mut(), Par::Seq);
            Ok(rotated)
        });
        Ok(solution?.route("Householder QR"))
    }
}

impl Solver for Svd {
    fn name(&self) -> &str {
        "svd"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        supports(problem)
    }

    fn solve(&self, problem: &Problem<'_>, _: &Options) -> Result<Solution> {
        let solution = solve(problem, |triangle, rotated| {
            let failed = |_| Error::Failed {
                solver: "svd".to_owned(),
                reason: "its iteration did not converge; use the solver auto".to_owned(),
            };
            let svd = triangle.thin_svd().map_err(failed)?;
            let projected = svd.U().transpose() * rotated;
            Ok(svd.V() * Col::from_fn(projected.nrows(), |k| projected[k] / svd.S()[k]))
        });
        Ok(solution?.route("Householder QR, then the SVD of its triangle"))
    }
}

fn supports(problem: &Problem<'_>) -> Result<(), String> {
    problem.require(true, false)?;
    if problem.is_wide() && problem.regularization().is_active() {
        return Err("with a penalty it needs more rows than columns; use direct or cd".to_owned());
    }
    Ok(())
}

/// Rank is the judge's to decide, so that every solver drops the same columns. The kept ones are decomposed.
fn solve(
    problem: &Problem<'_>,
    solve_triangle: impl FnOnce(MatRef<'_, f64>, Col<f64>) -> Result<Col<f64>>,
) -> Result<Solution> {
    let rows = problem.rows_for("QR")?;
    let mut judge = crate::judge(problem, Precision::cheapest_for(problem.n_features()), 0.1)?;
    let kept: Vec<usize> = judge.factor().into_iter().flat_map(|f| f.kept()).filter_map(|j| j.checked_sub(1)).collect();
    let (coordinates, size) = (Standardized::new(judge.moments()), kept.len());
    let mut triangle = triangle(&rows, &coordinates, &kept);
    problem.check_cancelled()?;
    if problem.regularization().is_active() {
        let ridge = coordinates.penalty(problem.regularization()).ridge;
        let roots = Mat::from_fn(size, size + 1, |i, j| if i == j { ridge[kept[j]].sqrt() } else { 0.0 });
        triangle = upper_triangle(faer::concat![[roots], [triangle]]);
    }
    let mut theta = vec![0.0; problem.n_features()];
    if size > 0 {
        let solved = solve_triangle(triangle.get(..size, ..size), triangle.get(..size, size).to_owned())?;
        kept.iter().zip(solved.iter()).for_each(|(&j, &value)| theta[j] = value);
    }
    let evaluation = judge.evaluate(coordinates.point(&theta), 0.0)?;
    crate::finish(problem, judge, evaluation)
}

/// The `R` of the kept columns with the target beside them.
fn triangle(rows: &Rows<'_>, coordinates: &Standardized, kept: &[usize]) -> Mat<f64> {
    let (target, width) = (coordinates.target(rows), kept.len() + 1);
    let block_rows = (8 * width).max(2048);
    let part = |part| {
        let mut triangle = Mat::zeros(0, width);
        for block in rows.blocks(part, block_rows) {
            let above = triangle.nrows();
            triangle.resize_with(above + block.len(), width, |_, _| 0.0);
            coordinates.copy_block(rows, block.start, kept, triangle.get_mut(above.., ..kept.len()));
            triangle.col_as_slice_mut(kept.len())[above..].copy_from_slice(&target[block]);
            triangle = upper_triangle(triangle);
        }
        triangle
    };
    let merge = |upper: &mut Mat<f64>, lower: Mat<f64>| *upper = upper_triangle(faer::concat![[&*upper], [lower]]);
    reduce(rows.n_rows(), block_rows, width * width, part, merge)
}

fn upper_triangle(matrix: Mat<f64>) -> Mat<f64> {
    Householder::new(matrix).triangle()
}
