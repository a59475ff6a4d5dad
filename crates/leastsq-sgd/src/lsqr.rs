//! Paige and Saunders' LSQR.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use leastsq_core::{Options, Problem, Result, Solution, Solver};
use leastsq_kernels::{Sweep, add_multiple, dot, reduce};
use leastsq_linalg::{Combination, PlainPass, PlainSums, Rows};

use crate::monitor::{Evidence, Monitor};
use crate::space::{Columns, Gradient, Space};

/// The Krylov method that gradient descent is usually measured against, on centred and scaled columns.
///
/// Both of an iteration's matrix products are made in one pass over the rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lsqr;

impl Solver for Lsqr {
    fn name(&self) -> &str {
        "lsqr"
    }

    fn supports(&self, problem: &Problem<'_>) -> Result<(), String> {
        problem.require(true, false)
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        let rows = problem.rows_for("lsqr")?;
        let mut monitor = Monitor::new(self, problem, options)?;
        let space = Space::new(&Columns::of(monitor.moments()), problem.regularization(), false);
        let mut theta = space.start(options);
        let mut basis = Bidiagonalization::new(&rows, &space);
        // The recurrences drift from the true residual, so start afresh whenever the judge contradicts them.
        loop {
            let (mut phi, mut rho_bar) = basis.advance(&theta, None);
            let (mut direction, false_hopes) = (basis.right.clone(), monitor.false_hopes);
            let mut alpha = rho_bar;
            loop {
                let mut descent = vec![0.0; theta.len()];
                if alpha > 0.0 {
                    let minus_right: Vec<f64> =
                        basis.right.iter().zip(&basis.scales).map(|(v, scale)| -v * scale).collect();
                    let beta;
                    (beta, alpha) = basis.advance(&minus_right, Some(alpha));
                    let rho = rho_bar.hypot(beta);
                    let (cosine, sine) = (rho_bar / rho, beta / rho);
                    for ((theta, direction), scale) in theta.iter_mut().zip(&direction).zip(&basis.scales) {
                        *theta += cosine * phi / rho * direction * scale;
                    }
                    direction.iter_mut().zip(&basis.right).for_each(|(w, v)| *w = v - sine * alpha / rho * *w);
                    (phi, rho_bar) = (sine * phi, -cosine * alpha);
                    descent =
                        basis.right.iter().zip(&basis.scales).map(|(v, scale)| phi * rho_bar * v / scale).collect();
                }
                descent
                    .iter_mut()
                    .zip(&theta)
                    .zip(&space.penalty.ridge)
                    .for_each(|((d, theta), ridge)| *d += ridge * theta);
                let gradient =
                    Gradient { descent, mean_square: (phi * phi - space.penalty.at(theta.iter().copied())).max(0.0) };
                if let Some(stop) = monitor.end_epoch(&space, &theta, Evidence::Gradient(&gradient))? {
                    return monitor.finish(&space, &theta, stop, "LSQR on scaled columns".to_owned());
                }
                // Past convergence, dependent columns would let rounding errors grow without limit.
                if monitor.false_hopes > false_hopes || rho_bar.abs() < 1e-13 {
                    if monitor.epochs > 1 && rho_bar.abs() < 1e-13 && options.tolerance != Some(0.0) {
                        monitor.false_hopes += 1;
                    }
                    break;
                }
            }
        }
    }
}

/// The Golub-Kahan process for the scaled columns with the roots of the ridge terms stacked beneath.
struct Bidiagonalization<'a> {
    rows: &'a Rows<'a>,
    space: &'a Space,
    /// Bring the stacked columns to norm 1.
    scales: Vec<f64>,
    /// The left vector times `norm`, before weighting. Threads write different rows, so the order needs no care.
    left: Vec<AtomicU64>,
    left_ridge: Vec<f64>,
    norm: f64,
    right: Vec<f64>,
}

impl<'a> Bidiagonalization<'a> {
    fn new(rows: &'a Rows<'a>, space: &'a Space) -> Self {
        let scales: Vec<f64> = space.penalty.ridge.iter().map(|ridge| 1.0 / (1.0 + ridge).sqrt()).collect();
        let (left, zeros) = ((0..rows.n_rows()).map(|_| AtomicU64::new(0)).collect(), vec![0.0; scales.len()]);
        Self { rows, space, scales, left, left_ridge: zeros.clone(), norm: 1.0, right: zeros }
    }

    /// Makes the next pair of vectors and returns their norms. The left one is the residual of `theta`, or with
    /// `alpha` its part due to `theta`, less `alpha` times the last.
    fn advance(&mut self, theta: &[f64], alpha: Option<f64>) -> (f64, f64) {
        let (rows, space, tile_rows) = (self.rows, self.space, Sweep::tile_rows(self.rows));
        let kept = alpha.map_or(0.0, |alpha| alpha / self.norm);
        let mut residual = Combination::default();
        space.set_residual(&mut residual, theta, alpha.is_none());
        let part = |part| {
            let (mut pass, mut sums) = (PlainPass::new(&space.frame), PlainSums::zeros(rows.n_features()));
            for block in rows.blocks(part, tile_rows) {
                pass.add(rows, block.clone(), &residual, &mut sums, |values| {
                    for (value, stored) in values.iter_mut().zip(&self.left[block]) {
                        *value -= kept * f64::from_bits(stored.load(Relaxed));
                        stored.store(value.to_bits(), Relaxed);
                    }
                });
            }
            sums
        };
        let Gradient { mut descent, mean_square } =
            space.gradient_of(&reduce(rows.n_rows(), tile_rows, space.frame.width(), part, PlainSums::add));
        for (j, ridge) in space.penalty.ridge.iter().enumerate() {
            self.left_ridge[j] = -ridge.sqrt() * theta[j] - kept * self.left_ridge[j];
            descent[j] = (descent[j] + ridge.sqrt() * self.left_ridge[j]) * self.scales[j];
        }
        self.norm = (mean_square + dot(&self.left_ridge, &self.left_ridge)).sqrt();
        let normalize = |vector: &mut [f64], norm: f64| {
            vector.iter_mut().for_each(|v| *v = if norm > 0.0 { *v / norm } else { 0.0 })
        };
        normalize(&mut descent, self.norm);
        add_multiple(&mut descent, if alpha.is_some() { -self.norm } else { 0.0 }, &self.right);
        let alpha = dot(&descent, &descent).sqrt();
        normalize(&mut descent, alpha);
        self.right = descent;
        (self.norm, alpha)
    }
}
