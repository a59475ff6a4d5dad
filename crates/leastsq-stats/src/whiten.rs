//! Rows in coordinates where the design's columns are orthonormal, with their leverages and residuals.

use std::ops::Range;

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par};
use leastsq_core::Factor;
use leastsq_kernels::compute_residuals;
use leastsq_linalg::{Dd, Frame, RowLeverage, Rows};

pub(crate) const BLOCK_ROWS: usize = 256;
/// The largest relative error, by a pessimistic estimate, in a leverage or its complement from `f64`.
const LEVERAGE_TOLERANCE: f64 = 1e-9;

pub(crate) struct Whitener {
    pub factor: Factor,
    /// The kept columns of the frame.
    pub kept: Vec<usize>,
    /// `L^-1`.
    pub inverse: Mat<f64>,
    /// The norm of each column of `inverse`.
    pub inverse_norms: Vec<f64>,
    /// The least-squares solution in the frame. Rounding it would spoil the residual of a row of high leverage.
    pub optimum: Vec<Dd>,
}

/// A diagonal entry of the hat matrix.
#[derive(Clone, Copy)]
pub(crate) struct Leverage {
    pub value: f64,
    /// `1 - value`, or `None` if that cannot be told from zero.
    pub complement: Option<f64>,
}

/// `target += left' left`, in the lower triangle.
pub(crate) fn add_square(target: &mut Mat<f64>, left: MatRef<'_, f64>) {
    let full = BlockStructure::Rectangular;
    matmul(target, BlockStructure::TriangularLower, Accum::Add, left.transpose(), full, left, full, 1.0, Par::Seq);
}

impl Whitener {
    pub fn new(factor: Factor) -> Self {
        let (inverse, optimum) = (factor.inverse_triangle(), factor.regression(factor.frame().response()));
        let inverse_norms = inverse.col_iter().map(|column| column.norm_l2()).collect();
        Self { kept: factor.kept().collect(), inverse, inverse_norms, optimum, factor }
    }

    pub fn get_frame(&self) -> &Frame {
        self.factor.frame()
    }

    /// What the frame multiplies the response by.
    pub fn get_response_scale(&self) -> f64 {
        self.get_frame().scale[self.get_frame().response()]
    }

    pub fn rank(&self) -> usize {
        self.kept.len()
    }

    /// About what [`Whitener::whiten_block`] and one more product cost for a row.
    pub fn cycles_per_row(&self) -> usize {
        self.rank() * (self.rank() + 16) / 4
    }

    /// The weighted rows times `L^-T`.
    pub fn whiten_block(&self, rows: &Rows<'_>, block: Range<usize>) -> Mat<f64> {
        self.whiten_columns(&rows.copy_framed_block(self.get_frame(), &self.kept, block))
    }

    fn whiten_columns(&self, columns: &Mat<f64>) -> Mat<f64> {
        let (mut whitened, full) = (Mat::zeros(columns.nrows(), self.rank()), BlockStructure::Rectangular);
        let (inverse, upper) = (self.inverse.transpose(), BlockStructure::TriangularUpper);
        matmul(&mut whitened, full, Accum::Replace, columns, full, inverse, upper, 1.0, Par::Seq);
        whitened
    }

    /// The unweighted residuals of the optimum, in the frame.
    pub fn compute_residuals(&self, rows: &Rows<'_>, block: Range<usize>) -> Vec<Dd> {
        compute_residuals(rows, self.get_frame(), &self.optimum, block)
    }

    /// The leverages of a block: in `f64`, and in double-double for each row where that cancels.
    ///
    /// With `is_frequency`, each is that of one copy of its row.
    pub fn compute_leverages(&self, rows: &Rows<'_>, block: Range<usize>, is_frequency: bool) -> Vec<Leverage> {
        let columns = rows.copy_framed_block(self.get_frame(), &self.kept, block.clone());
        let whitened = self.whiten_columns(&columns);
        let (mut squares, mut errors) = (vec![0.0; block.len()], vec![0.0; block.len()]);
        for (k, norm) in self.inverse_norms.iter().enumerate() {
            squares.iter_mut().zip(whitened.col_as_slice(k)).for_each(|(sum, entry)| *sum += entry * entry);
            errors.iter_mut().zip(columns.col_as_slice(k)).for_each(|(sum, entry)| *sum += norm * entry.abs());
        }
        let get_leverage = |((i, square), error): ((usize, f64), f64)| {
            let copies = if is_frequency { rows.weight(i) } else { 1.0 };
            let (value, error) = (square / copies, 4.0 * f64::EPSILON * error * square.sqrt() / copies);
            if error <= LEVERAGE_TOLERANCE * value.min(1.0 - value) {
                return Leverage { value, complement: Some(1.0 - value) };
            }
            let RowLeverage { value, complement, .. } = self.factor.compute_leverage(rows, i, rows.weight(i) / copies);
            Leverage {
                value: complement.map_or(1.0, |_| value),
                complement: complement.map(|complement| complement.hi),
            }
        };
        block.zip(squares).zip(errors).map(get_leverage).collect()
    }
}
