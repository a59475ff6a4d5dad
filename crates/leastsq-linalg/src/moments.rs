//! Means and norms of the columns.

use leastsq_kernels::{Dd, Frame, Rows, Sweep, add_multiple, dot, reduce};
use rayon::prelude::*;

use crate::framing::in_good_frame;
use crate::{InvalidData, Precision, RANK_TOLERANCE};

/// The weighted first and second moments of each column, in a frame.
#[derive(Clone, Debug)]
pub struct Moments {
    frame: Frame,
    intercept: bool,
    means: Vec<f64>,
    squares: Vec<f64>,
    norms: Vec<f64>,
    raw_norms: Vec<f64>,
}

impl Moments {
    /// Measures the rows in one pass, and finds any value that is not finite.
    pub fn of(rows: &Rows<'_>, intercept: bool) -> Result<Self, InvalidData> {
        let group = if rows.is_row_major() { 1024 } else { 64 };
        if rows.n_features() > rows.n_rows().max(2 * group) {
            return Self::by_groups(rows, intercept, group);
        }
        let pass = |frame| ((), Self::in_frame(rows, frame, intercept));
        Ok(in_good_frame(rows, intercept, Precision::Double, pass)?.1)
    }

    /// Wide rows are split between threads by their columns, in groups that stay in cache.
    fn by_groups(rows: &Rows<'_>, intercept: bool, group: usize) -> Result<Self, InvalidData> {
        let of_group = |first: usize| {
            let mut narrow = rows.with_features(first..rows.n_features().min(first + group));
            narrow.meter = None;
            Self::of(&narrow, intercept).map_err(|error| error.moved_right(first))
        };
        rows.count(rows.n_rows());
        let groups: Vec<_> = (0..rows.n_features()).into_par_iter().step_by(group).map(of_group).collect();
        let groups = groups.into_iter().collect::<Result<Vec<Self>, _>>()?;
        // Each group has the constant and the response too. The first group's stand for all.
        let joined = |field: fn(&Self) -> &[f64]| {
            let (first, mut all) = (field(&groups[0]), Vec::with_capacity(rows.n_features() + 2));
            all.push(first[0]);
            groups.iter().map(field).for_each(|values| all.extend(&values[1..values.len() - 1]));
            all.push(first[first.len() - 1]);
            all
        };
        let mut whole = Self {
            frame: Frame { shift: joined(|group| &group.frame.shift), scale: joined(|group| &group.frame.scale) },
            intercept,
            means: joined(|group| &group.means),
            squares: joined(|group| &group.squares),
            norms: joined(|group| &group.norms),
            raw_norms: joined(|group| &group.raw_norms),
        };
        // A mean is a multiple of the constant column, whose scale may differ in a group that was surveyed again.
        for (means, part) in whole.means[1..=rows.n_features()].chunks_mut(group).zip(&groups) {
            means.iter_mut().for_each(|mean| *mean *= part.frame.scale[0] / groups[0].frame.scale[0]);
        }
        Ok(whole)
    }

    fn in_frame(rows: &Rows<'_>, frame: Frame, intercept: bool) -> Self {
        let (width, last, tile_rows) = (frame.width(), frame.response(), Sweep::tile_rows(rows));
        let part = |part| {
            let mut sweep = Sweep::new(&frame.shift[1..last], &frame.scale[1..last]);
            let (mut sums, mut squares) = (vec![0.0; width], vec![0.0; width]);
            let (mut weights, mut responses, mut weighted) = (Vec::new(), Vec::new(), Vec::new());
            for block in rows.blocks(part, tile_rows) {
                weights.clear();
                weights.extend(block.clone().map(|i| rows.weight(i)));
                responses.clear();
                responses
                    .extend(block.clone().map(|i| (rows.y[rows.index(i)] - frame.shift[last]) * frame.scale[last]));
                weighted.clear();
                weighted.extend(weights.iter().zip(&responses).map(|(weight, response)| weight * response));
                let tile = sweep.tile(rows, block);
                tile.add_transposed(&weights, &mut sums[1..last]);
                tile.add_squares_transposed(&weights, &mut squares[1..last]);
                sums[0] += weights.iter().sum::<f64>();
                sums[last] += dot(&weights, &responses);
                squares[last] += dot(&weighted, &responses);
            }
            [sums, squares].concat()
        };
        let totals = reduce(rows.n_rows(), tile_rows, width, part, |sum, term| add_multiple(sum, 1.0, &term));
        let (sums, squares) = totals.split_at(width);
        let sum = |j: usize| Dd::from(sums[j] * if j == last { 1.0 } else { frame.scale[j] } * frame.scale[0]);
        let sums: Vec<Dd> = (0..width).map(sum).collect();
        Self::new(frame, intercept, |j| sums[j], |j| if j == 0 { sums[0] } else { squares[j].into() })
    }

    /// From each column's product with the constant column and with itself.
    pub(crate) fn new(frame: Frame, intercept: bool, sum: impl Fn(usize) -> Dd, square: impl Fn(usize) -> Dd) -> Self {
        let [mut means, mut squares, mut norms, mut raw_norms] = [(); 4].map(|()| Vec::with_capacity(frame.width()));
        for j in 0..frame.width() {
            let mean = if intercept && j > 0 && sum(0).hi > 0.0 { sum(j) / sum(0) } else { Dd::ZERO };
            means.push(mean.hi);
            squares.push(square(j).hi);
            norms.push((square(j) - mean * sum(j)).hi.max(0.0).sqrt());
            let level = (mean.hi + frame.offset(j)) * norms[0];
            raw_norms.push(if level.abs() > 1e150 {
                level.abs()
            } else {
                (norms[j] * norms[j] + level * level).sqrt()
            });
        }
        Self { frame, intercept, means, squares, norms, raw_norms }
    }

    /// The frame that the numbers are in.
    pub fn frame(&self) -> &Frame {
        &self.frame
    }

    /// Whether columns are centred.
    pub fn intercept(&self) -> bool {
        self.intercept
    }

    /// The square root of the sum of the weights.
    pub fn root_weight(&self) -> f64 {
        self.norms[0] / self.frame.scale[0]
    }

    /// How much of the constant column centring takes from column `j`: none without an intercept.
    pub fn mean(&self, j: usize) -> f64 {
        self.means[j]
    }

    /// The weighted mean of column `j` in the data's units, or zero without an intercept.
    pub fn centre(&self, j: usize) -> f64 {
        self.frame.shift[j] + self.means[j] * self.frame.scale[0] / self.frame.scale[j]
    }

    /// The root mean square of column `j` about its centre, in the data's units.
    pub fn spread(&self, j: usize) -> f64 {
        self.norms[j] / self.root_weight() / self.frame.scale[j]
    }

    /// The sum of squares of column `j` about the frame's shift.
    pub fn squares(&self, j: usize) -> f64 {
        self.squares[j]
    }

    /// The norm of column `j`, about its mean if there is an intercept.
    pub fn norm(&self, j: usize) -> f64 {
        self.norms[j]
    }

    /// The norm of column `j` about zero, which is what its rounding errors are proportional to.
    pub fn raw_norm(&self, j: usize) -> f64 {
        self.raw_norms[j]
    }

    /// Whether the intercept alone explains column `j`, by the rank rule. Without one, whether it is all zero.
    pub fn is_constant(&self, j: usize) -> bool {
        j > 0 && self.norms[j] <= 2.0 * RANK_TOLERANCE * self.raw_norm(j)
    }

    /// The sum of the raw norms of the terms of a combination of columns, the intercept among them.
    ///
    /// Rounding the inputs or the coefficients moves the combination by the unit roundoff times this.
    pub fn magnitude(&self, terms: impl IntoIterator<Item = (usize, f64)>) -> f64 {
        let (mut total, mut level) = (0.0, 0.0);
        for (j, coefficient) in terms.into_iter().filter(|term| term.1 != 0.0) {
            if j == 0 {
                level += coefficient;
            } else {
                total += coefficient.abs() * self.raw_norm(j);
                level -= coefficient * self.frame.offset(j);
            }
        }
        total + level.abs() * self.norms[0]
    }
}
