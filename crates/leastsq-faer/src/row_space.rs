//! The solution of least norm for wide data of any rank and units, in memory of the size of `X`.

use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{ColRef, Mat, Par};
use leastsq_core::Standardized;
use leastsq_linalg::{Dd, Factor, Householder, Rows};

use crate::graded_qr::GradedQr;
use crate::product;

/// With `Q` a basis of the kept columns, solves `Q'X b = Q'y` by the QR of `X'Q`. Also gives that QR's triangle, which
/// has the singular values of `X`.
pub(crate) fn solve(rows: &Rows<'_>, factor: &Factor) -> (Vec<Dd>, Mat<f64>) {
    let coordinates = Standardized::new(factor.moments());
    let (sizes, kept) = (coordinates.norms(), Vec::from_iter(factor.kept().filter_map(|j| j.checked_sub(1))));
    let mut theta = vec![0.0; sizes.len()];
    if kept.is_empty() {
        return (coordinates.point(&theta), Mat::new());
    }
    let unit = sizes.iter().copied().fold(0.0, f64::max);
    let basis = Householder::lossless(coordinates.columns(rows, &kept)).0.basis();
    let project_features = |features: &[usize]| {
        let mut projected = product(coordinates.columns(rows, features).transpose(), basis.as_ref());
        for k in 0..kept.len() {
            projected.col_as_slice_mut(k).iter_mut().zip(features).for_each(|(entry, &j)| *entry *= sizes[j] / unit);
        }
        projected
    };
    let qr = GradedQr::new(&sizes, kept.len(), project_features);
    let triangle = qr.get_triangle();
    for _refinement in 0..2 {
        let target = product(basis.transpose(), ColRef::from_slice(&coordinates.residuals(rows, &theta)).as_mat());
        let mut target = Mat::from_fn(kept.len(), 1, |k, _| target[(qr.column_order[k], 0)]);
        solve_lower_triangular_in_place(triangle.transpose(), target.as_mut(), Par::Seq);
        let steps = qr.apply_q(target.as_ref());
        (0..theta.len()).for_each(|j| theta[j] += steps[(j, 0)] * (sizes[j] / unit));
    }
    (coordinates.point(&theta), triangle * faer::Scale(unit))
}
