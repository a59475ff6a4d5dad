//! The Gram matrix of the rows, for wide ridge regression and its limit.

use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{ColRef, Mat, MatRef, Par};
use leastsq_core::Standardized;
use leastsq_kernels::{add_multiple, dot, double_gram, reduce, single_gram};
use leastsq_linalg::{Cholesky, Frame, Householder, Precision, Rows};

/// The fewest columns standardised and multiplied at a time. More rows take more, to pay for each chunk's matrix.
const CHUNK: usize = 768;

/// `K = U diag(1 / ridge) U'` over the penalised columns, with the unpenalised ones projected out on both sides.
pub(crate) struct Kernel<'a> {
    rows: &'a Rows<'a>,
    coordinates: &'a Standardized,
    ridge: Vec<f64>,
    /// Unpenalised features that are independent of each other.
    spared: Vec<usize>,
    /// An orthonormal basis of the intercept's column and theirs.
    pub basis: Mat<f64>,
    triangle: Mat<f64>,
    /// Both triangles.
    pub matrix: Mat<f64>,
    /// The largest entry before the projection, which its rounding errors are proportional to.
    pub unprojected_max: f64,
}

impl<'a> Kernel<'a> {
    pub fn new(rows: &'a Rows<'a>, coordinates: &'a Standardized, ridge: Vec<f64>, precision: Precision) -> Self {
        let (spared, basis, triangle) = spared_basis(rows, coordinates, &ridge);
        let mut matrix = outer_products(rows, coordinates, &ridge, precision);
        let unprojected_max = matrix.diagonal().column_vector().norm_max();
        for _side in 0..if spared.is_empty() { 0 } else { 2 } {
            let inner = crate::product(basis.transpose(), matrix.as_ref());
            matrix = (&matrix - crate::product(basis.as_ref(), inner.as_ref())).transpose().to_owned();
        }
        Self { rows, coordinates, ridge, spared, basis, triangle, matrix, unprojected_max }
    }

    /// `vector` less its part in the span of the unpenalised columns.
    pub fn project(&self, vector: &mut [f64]) {
        for k in 0..self.basis.ncols() {
            let amount = dot(self.basis.col_as_slice(k), vector);
            add_multiple(vector, -amount, self.basis.col_as_slice(k));
        }
    }

    /// The penalised coordinates that go with each of some weighted residuals: `U'r / ridge`.
    pub fn coefficients(&self, residuals: MatRef<'_, f64>) -> Mat<f64> {
        let correlations = self.coordinates.transposed_times(self.rows, residuals);
        let entry = |j: usize, k| if self.ridge[j] > 0.0 { correlations[(j, k)] / self.ridge[j] } else { 0.0 };
        Mat::from_fn(self.ridge.len(), residuals.ncols(), entry)
    }

    fn residual(&self, theta: &[f64]) -> Vec<f64> {
        self.coordinates.residuals(self.rows, theta)
    }

    /// Sets the unpenalised coordinates, which must be zero, to their best values.
    pub fn fit_spared(&self, theta: &mut [f64]) {
        if !self.spared.is_empty() {
            let mut solved = crate::product(self.basis.transpose(), ColRef::from_slice(&self.residual(theta)).as_mat());
            solve_upper_triangular_in_place(self.triangle.as_ref(), solved.as_mut(), Par::Seq);
            self.spared.iter().rev().zip(solved.col_as_slice(0).iter().rev()).for_each(|(&j, &value)| theta[j] = value);
        }
    }

    pub fn trace(&self) -> f64 {
        self.matrix.diagonal().column_vector().iter().sum()
    }

    /// The factor of `K + strength I`, unless that is singular as it was rounded.
    pub fn factor(&self, strength: f64) -> Option<Cholesky> {
        let n_rows = self.rows.n_rows();
        // Unpenalised directions are null in `K`. Filling them in keeps errors there small.
        let typical = self.trace() / n_rows as f64;
        let mut system =
            &self.matrix + crate::product(self.basis.as_ref(), self.basis.transpose()) * faer::Scale(typical);
        (0..n_rows).for_each(|i| system[(i, i)] += strength);
        Cholesky::new(system)
    }

    /// The solution at the factor's strength, and an estimate of its relative error.
    pub fn refine(&self, cholesky: &Cholesky, strength: f64) -> (Vec<f64>, f64) {
        let n_rows = self.rows.n_rows();
        let (mut theta, mut dual, mut earlier) = (vec![0.0; self.ridge.len()], vec![0.0; n_rows], f64::INFINITY);
        let mut error = 1.0;
        for round in 0..10 {
            let mut step = self.residual(&theta);
            add_multiple(&mut step, -strength, &dual);
            self.project(&mut step);
            cholesky.solve(&mut step);
            let size = dot(&step, &step);
            add_multiple(&mut dual, 1.0, &step);
            add_multiple(&mut theta, 1.0, self.coefficients(ColRef::from_slice(&step).as_mat()).col_as_slice(0));
            // Each step shrinks the error by its own share of the one before.
            let contraction = if round == 0 { 1.0 } else { size / earlier };
            error = if size == 0.0 { 0.0 } else { (size * contraction / dot(&dual, &dual)).sqrt() };
            if error <= 1e-16 || size > earlier / 4.0 {
                break;
            }
            earlier = size;
        }
        self.fit_spared(&mut theta);
        (theta, error)
    }
}

/// Both triangles of `U diag(1 / ridge) U'`: the Gram matrix of the transpose, a chunk of columns at a time.
fn outer_products(rows: &Rows<'_>, coordinates: &Standardized, ridge: &[f64], precision: Precision) -> Mat<f64> {
    let n_rows = rows.n_rows();
    // Weights of at most 1 stay in the range of `f32`.
    let least = ridge.iter().copied().filter(|&term| term > 0.0).reduce(f64::min).unwrap_or(1.0);
    let frame = Frame { shift: vec![0.0; n_rows + 2], scale: vec![1.0; n_rows + 2] };
    let chunk_len = CHUNK.max(3 * n_rows / 2);
    let gram = if precision == Precision::Single { single_gram } else { double_gram };
    let part = |part: std::ops::Range<usize>| {
        let penalised: Vec<usize> = part.filter(|&j| ridge[j] > 0.0).collect();
        let (mut sum, mut chunk) = (Mat::zeros(n_rows, n_rows), Mat::zeros(n_rows, chunk_len.min(penalised.len())));
        for features in penalised.chunks(chunk_len).take_while(|_| !rows.meter.is_some_and(|meter| meter.stopped())) {
            coordinates.copy_block(rows, 0, features, chunk.get_mut(.., ..features.len()));
            let weights: Vec<f64> = features.iter().map(|&j| least / ridge[j]).collect();
            let unused = ColRef::from_repeated_ref(&0.0, features.len());
            let mut transposed = Rows::new(chunk.get(.., ..features.len()).transpose(), unused);
            transposed.weights = Some(ColRef::from_slice(&weights));
            let lower = gram(&transposed, &frame);
            (0..n_rows).for_each(|j| {
                add_multiple(&mut sum.col_as_slice_mut(j)[j..], 1.0, &lower.col_as_slice(j + 1)[j + 1..])
            });
        }
        sum
    };
    // Each part holds a matrix. A large one is a single part, which the kernel shares between threads itself.
    let unit = ridge.len().div_ceil(if n_rows < 1000 { 8 } else { 1 });
    let lower = reduce(ridge.len(), unit, n_rows * n_rows / 16, part, |sum, term| *sum += term);
    rows.count(n_rows);
    Mat::from_fn(n_rows, n_rows, |i, j| lower[(i.max(j), i.min(j))] / least)
}

/// The independent unpenalised features, and the QR of their columns after the intercept's.
fn spared_basis(rows: &Rows<'_>, coordinates: &Standardized, ridge: &[f64]) -> (Vec<usize>, Mat<f64>, Mat<f64>) {
    let moments = coordinates.moments();
    let mut spared: Vec<usize> =
        (1..=ridge.len()).filter(|&j| ridge[j - 1] == 0.0 && !moments.is_constant(j)).collect();
    if !spared.is_empty() {
        spared = leastsq_linalg::factor_columns(rows, moments, &spared, &[])
            .kept()
            .filter_map(|j| j.checked_sub(1))
            .collect();
    }
    let constant = Mat::from_fn(rows.n_rows(), usize::from(moments.intercept()), |i, _| rows.weight(i).sqrt());
    let decomposition = Householder::new(faer::concat![[constant, coordinates.columns(rows, &spared)]]);
    (spared, decomposition.basis(), decomposition.triangle())
}
