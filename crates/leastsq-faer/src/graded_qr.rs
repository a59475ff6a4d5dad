//! QR of a tall matrix whose rows differ widely in size, with each row's error relative to that row.
//!
//! That takes sorted rows and column pivoting, which is slow. So each large group of rows of like size is first
//! reduced to its triangle.

use faer::{Mat, MatRef};
use leastsq_linalg::Householder;
use rayon::prelude::*;

pub(crate) struct GradedQr {
    row_count: usize,
    /// The indices of the rows in each group.
    groups: Vec<Vec<usize>>,
    /// `None` for a group with no more rows than columns.
    group_factors: Vec<Option<Householder>>,
    /// For each stacked row, its group and its index in that group's reduced rows.
    origins: Vec<(usize, usize)>,
    stacked_factor: Householder,
    /// The column of the matrix behind each column of the triangle.
    pub column_order: Vec<usize>,
}

impl GradedQr {
    /// `sizes` has the magnitude of each row, or zero to leave it out. `copy_rows` gives some rows, `width` wide.
    pub fn new(sizes: &[f64], width: usize, copy_rows: impl Fn(&[usize]) -> Mat<f64> + Sync) -> Self {
        let largest = sizes.iter().copied().fold(0.0, f64::max);
        let get_class = |i: usize| ((largest.log2() - sizes[i].log2()) / 3.0) as u32;
        let mut indices: Vec<usize> = (0..sizes.len()).filter(|&i| sizes[i] > 0.0).collect();
        indices.sort_by_cached_key(|&i| get_class(i));
        let max_group_len = indices.len().div_ceil(4).max(2 * width);
        let classes = indices.chunk_by(|&a, &b| get_class(a) == get_class(b));
        let groups: Vec<Vec<usize>> = classes.flat_map(|class| class.chunks(max_group_len)).map(Vec::from).collect();
        let reduce_group = |group: &Vec<usize>| match copy_rows(group) {
            rows if group.len() <= width => (None, rows),
            rows => {
                let (factor, triangle) = Householder::lossless(rows);
                (Some(factor), triangle)
            }
        };
        let (group_factors, parts): (Vec<_>, Vec<Mat<f64>>) = groups.par_iter().map(reduce_group).unzip();
        let mut origins: Vec<(usize, usize)> =
            parts.iter().enumerate().flat_map(|(group, part)| (0..part.nrows()).map(move |row| (group, row))).collect();
        origins.sort_by_cached_key(|&(group, row)| std::cmp::Reverse(parts[group].row(row).norm_max().to_bits()));
        let stacked = Mat::from_fn(origins.len(), width, |i, j| parts[origins[i].0][(origins[i].1, j)]);
        let (stacked_factor, column_order) = Householder::pivoted(stacked);
        Self { row_count: sizes.len(), groups, group_factors, origins, stacked_factor, column_order }
    }

    /// `R`, with its columns in pivoted order.
    pub fn get_triangle(&self) -> Mat<f64> {
        self.stacked_factor.triangle()
    }

    /// `Q` times a matrix. Rows that were left out get zeros.
    pub fn apply_q(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        let (stacked, column_count) = (self.stacked_factor.rotate(matrix), matrix.ncols());
        let get_zeros = |group: &Vec<usize>| Mat::zeros(group.len().min(self.column_order.len()), column_count);
        let mut parts: Vec<Mat<f64>> = self.groups.iter().map(get_zeros).collect();
        for (&(group, row), values) in self.origins.iter().zip(stacked.row_iter()) {
            parts[group].row_mut(row).copy_from(values);
        }
        let mut product = Mat::zeros(self.row_count, column_count);
        for ((group, factor), part) in self.groups.iter().zip(&self.group_factors).zip(parts) {
            let rows = factor.as_ref().map(|factor| factor.rotate(part.as_ref())).unwrap_or(part);
            group.iter().zip(rows.row_iter()).for_each(|(&i, values)| product.row_mut(i).copy_from(values));
        }
        product
    }
}
