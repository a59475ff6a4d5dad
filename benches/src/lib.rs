//! The Rust peers, called bare as their own users would call them.

use faer::linalg::solvers::{Solve, SolveLstsq};
use faer::{ColRef, Mat, MatRef, Side};
use leastsq::Coefficients;
use leastsq::lab::Data;
use linfa::DatasetBase;
use linfa::traits::Fit;
use ndarray016::{ArrayView1, ArrayView2, ShapeBuilder};

fn slices(data: &Data) -> (&[f64], &[f64]) {
    let contiguous = "peers are given contiguous data";
    (data.x.as_slice_memory_order().expect(contiguous), data.y.as_slice().expect(contiguous))
}

fn faer_views(data: &Data) -> (MatRef<'_, f64>, ColRef<'_, f64>) {
    let ((x, y), (n_rows, n_columns)) = (slices(data), data.x.dim());
    let view = if data.x.is_standard_layout() { MatRef::from_row_major_slice } else { MatRef::from_column_major_slice };
    (view(x, n_rows, n_columns), ColRef::from_slice(y))
}

fn linfa_dataset(data: &Data) -> DatasetBase<ArrayView2<'_, f64>, ArrayView1<'_, f64>> {
    let (x, y) = slices(data);
    let x =
        ArrayView2::from_shape(data.x.dim().set_f(!data.x.is_standard_layout()), x).expect("the shape is the array's");
    DatasetBase::new(x, ArrayView1::from(y))
}

/// faer's `(X'X).llt()`, with no intercept and no checks. `None` if the factorisation fails.
pub fn faer_normal(data: &Data) -> Option<Coefficients> {
    let (x, y) = faer_views(data);
    let solved = (x.transpose() * x).llt(Side::Lower).ok()?.solve(x.transpose() * y);
    Some(Coefficients { intercept: 0.0, slopes: solved.iter().copied().collect() })
}

/// faer's Householder QR, with no intercept.
pub fn faer_qr(data: &Data) -> Option<Coefficients> {
    let (x, y) = faer_views(data);
    let solved: Mat<f64> = x.qr().solve_lstsq(y.as_mat());
    Some(Coefficients { intercept: 0.0, slopes: solved.col(0).iter().copied().collect() })
}

/// linfa-linear.
pub fn linfa_linear(data: &Data) -> Option<Coefficients> {
    let model = linfa_linear::LinearRegression::new().fit(&linfa_dataset(data)).ok()?;
    Some(Coefficients { intercept: model.intercept(), slopes: model.params().to_vec() })
}

/// linfa-elasticnet on columns that are centred already.
pub fn linfa_elastic_net(data: &Data, lambda: f64, l1_ratio: f64, tolerance: f64) -> Option<Coefficients> {
    let settings = linfa_elasticnet::ElasticNet::params().penalty(lambda).l1_ratio(l1_ratio).tolerance(tolerance);
    let model = settings.fit(&linfa_dataset(data)).ok()?;
    Some(Coefficients { intercept: model.intercept(), slopes: model.hyperplane().to_vec() })
}
