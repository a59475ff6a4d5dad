//! Householder QR on one thread, so that its bits do not depend on the thread count.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as apply_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as apply,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as apply_transpose,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::qr::{col_pivoting, no_pivoting};
use faer::{Conj, Mat, MatRef, Par};

/// A matrix as `QR`.
pub struct Householder {
    /// `R`, with the reflections' vectors below it.
    packed: Mat<f64>,
    blocks: Mat<f64>,
    /// How many columns have a reflection of their own.
    reflected: usize,
}

impl Householder {
    fn unfactored(packed: Mat<f64>) -> Self {
        let (n_rows, width) = packed.shape();
        Self {
            packed,
            blocks: Mat::zeros(recommended_block_size::<f64>(n_rows, width).max(1), n_rows.min(width)),
            reflected: n_rows.min(width),
        }
    }

    /// Without pivoting. faer drops what is left of a column if that is under `16 n_rows` units of roundoff.
    pub fn new(matrix: Mat<f64>) -> Self {
        use no_pivoting::factor::{qr_in_place, qr_in_place_scratch};
        let ((n_rows, width), mut qr) = (matrix.shape(), Self::unfactored(matrix));
        let needs = qr_in_place_scratch::<f64>(n_rows, width, qr.blocks.nrows(), Par::Seq, Default::default());
        let mut scratch = MemBuffer::new(needs);
        let (packed, blocks, stack) = (qr.packed.as_mut(), qr.blocks.as_mut(), MemStack::new(&mut scratch));
        qr.reflected = qr_in_place(packed, blocks, Par::Seq, stack, Default::default()).rank;
        qr
    }

    /// Whether every column has its reflection, so that nothing was dropped.
    pub(crate) fn is_lossless(&self) -> bool {
        self.reflected == self.packed.ncols()
    }

    /// Drops nothing, by pivoting where it must. Also gives `Q'` times the matrix, which then is no triangle.
    pub fn lossless(matrix: Mat<f64>) -> (Self, Mat<f64>) {
        if let Some(qr) = Some(Self::new(matrix.clone())).filter(Self::is_lossless) {
            let triangle = qr.triangle();
            return (qr, triangle);
        }
        let (qr, order) = Self::pivoted(matrix);
        let (triangle, mut reduced) = (qr.triangle(), Mat::zeros(qr.size(), order.len()));
        order.iter().enumerate().for_each(|(k, &j)| reduced.col_mut(j).copy_from(triangle.col(k)));
        (qr, reduced)
    }

    /// With column pivoting. Also gives the order in which the columns were taken.
    pub fn pivoted(matrix: Mat<f64>) -> (Self, Vec<usize>) {
        use col_pivoting::factor::{qr_in_place, qr_in_place_scratch};
        let ((n_rows, width), mut qr) = (matrix.shape(), Self::unfactored(matrix));
        let needs = qr_in_place_scratch::<usize, f64>(n_rows, width, qr.blocks.nrows(), Par::Seq, Default::default());
        let (mut scratch, mut order, mut inverse) = (MemBuffer::new(needs), vec![0; width], vec![0; width]);
        let (packed, blocks, stack) = (qr.packed.as_mut(), qr.blocks.as_mut(), MemStack::new(&mut scratch));
        qr_in_place(packed, blocks, &mut order, &mut inverse, Par::Seq, stack, Default::default());
        (qr, order)
    }

    /// The rows of `R` and the columns of `Q`.
    pub fn size(&self) -> usize {
        self.blocks.ncols()
    }

    /// `R`.
    pub fn triangle(&self) -> Mat<f64> {
        Mat::from_fn(self.size(), self.packed.ncols(), |i, j| if i <= j { self.packed[(i, j)] } else { 0.0 })
    }

    /// `Q` times a matrix.
    pub fn rotate(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        let (n_rows, count) = (self.packed.nrows(), matrix.ncols());
        let mut rotated = Mat::zeros(n_rows, count);
        rotated.get_mut(..self.size(), ..).copy_from(matrix);
        let mut scratch = MemBuffer::new(apply_scratch::<f64>(n_rows, self.blocks.nrows(), count));
        let (vectors, stack) = (self.packed.get(.., ..self.size()), MemStack::new(&mut scratch));
        apply(vectors, self.blocks.as_ref(), Conj::No, rotated.as_mut(), Par::Seq, stack);
        rotated
    }

    /// The transpose of the square `Q` times a matrix. Rows past [`Householder::size`] hold what `R` cannot reach.
    pub(crate) fn unrotate(&self, mut matrix: Mat<f64>) -> Mat<f64> {
        let mut scratch = MemBuffer::new(apply_scratch::<f64>(matrix.nrows(), self.blocks.nrows(), matrix.ncols()));
        let (vectors, stack) = (self.packed.get(.., ..self.size()), MemStack::new(&mut scratch));
        apply_transpose(vectors, self.blocks.as_ref(), Conj::No, matrix.as_mut(), Par::Seq, stack);
        matrix
    }

    /// `Q`.
    pub fn basis(&self) -> Mat<f64> {
        self.rotate(Mat::identity(self.size(), self.size()).as_ref())
    }
}
