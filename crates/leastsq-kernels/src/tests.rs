//! Every pass, on every instruction set and layout, against exact rational arithmetic.

use dashu::rational::RBig;
use ndarray::{Array1, Array2, ArrayView2, ShapeBuilder, s};
use pulp::Arch;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::simd::Isa;
use crate::*;

fn instruction_sets() -> Vec<Isa> {
    let mut sets = vec![Isa::best(), Isa::Native(Arch::Scalar), Isa::EightLanes];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(|simd| Isa::Native(Arch::V3(simd))));
    sets.dedup_by_key(|isa| format!("{isa:?}"));
    sets
}

fn exact(value: f64) -> RBig {
    RBig::try_from(value).unwrap()
}

fn error(found: Dd, wanted: &RBig) -> f64 {
    (exact(found.hi) + exact(found.lo) - wanted).to_f64().value().abs()
}

struct Case {
    x: Array2<f64>,
    low: Option<Array2<f64>>,
    y: Array1<f64>,
    weights: Option<Array1<f64>>,
    picked: Option<Vec<usize>>,
    frame: Frame,
}

impl Case {
    /// Columns are in turn plain, a timestamp, two-valued and inexactly shifted. `extras` adds the optional parts.
    fn new(n_rows: usize, n_features: usize, extras: bool) -> Self {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(n_rows as u64);
        let x = Array2::from_shape_fn((n_rows, n_features), |(_, j)| match (j % 4, rng.random_range(-1.0..1.0)) {
            (0, value) => value,
            (1, value) => 1.7e9 + value,
            (2, value) => f64::from(u8::from(value > 0.0)) * 0.1,
            (_, value) => value * value * value,
        });
        let shifts = (0..n_features).map(|j| [0.0, 1.7e9, 0.0, 5.1][j % 4]);
        let shift: Vec<f64> = [0.0].into_iter().chain(shifts).chain([0.3]).collect();
        Self {
            low: extras.then(|| x.mapv(|value| value * 2e-17 * rng.random_range(-1.0..1.0))),
            y: Array1::from_shape_fn(n_rows, |_| rng.random_range(-1.0..1.0)),
            weights: extras.then(|| Array1::from_shape_fn(n_rows, |i| (i % 5) as f64 * rng.random::<f64>())),
            picked: (extras && n_rows % 2 == 1).then(|| (0..n_rows).rev().filter(|i| i % 7 != 3).collect()),
            frame: Frame { scale: (0..shift.len()).map(|j| [1.0, 2.0, 0.5][j % 3]).collect(), shift },
            x,
        }
    }

    fn rows<'a>(&'a self, x: ArrayView2<'a, f64>, isa: Isa) -> Rows<'a> {
        Rows {
            weights: self.weights.as_ref().map(|weights| column_view(weights.view())),
            low: self.low.as_ref().map(|low| matrix_view(low.view())),
            picked: self.picked.as_deref(),
            isa,
            ..Rows::new(matrix_view(x), column_view(self.y.view()))
        }
    }

    fn in_every_form(&self, check: impl Fn(&Rows<'_>)) {
        let mut by_columns = Array2::zeros(self.x.dim().f());
        by_columns.assign(&self.x);
        let mut spaced = Array2::zeros((2 * self.x.nrows(), 2 * self.x.ncols()));
        spaced.slice_mut(s![..;-2, ..;2]).assign(&self.x);
        for x in [self.x.view(), by_columns.view(), spaced.slice(s![..;-2, ..;2])] {
            instruction_sets().into_iter().for_each(|isa| check(&self.rows(x, isa)));
        }
    }

    fn exact_gram(&self, with_low: bool) -> Vec<Vec<RBig>> {
        let (rows, width) = (self.rows(self.x.view(), Isa::best()), self.frame.width());
        let mut gram = vec![vec![RBig::ZERO; width]; width];
        for i in 0..rows.n_rows() {
            let framed = |j: usize| {
                let low = rows.low.filter(|_| with_low && (1..width - 1).contains(&j));
                let low = low.map_or(0.0, |low| low[(rows.index(i), j - 1)]);
                (exact(rows.value(i, j)) + exact(low) - exact(self.frame.shift[j])) * exact(self.frame.scale[j])
            };
            let row: Vec<RBig> = (0..width).map(framed).collect();
            for (sums, left) in gram.iter_mut().zip(&row) {
                let left = left * exact(rows.weight(i));
                sums.iter_mut().zip(&row).for_each(|(sum, right)| *sum += &left * right);
            }
        }
        gram
    }
}

/// Most columns have from none to two dozen entries in a block.
fn sparse_case(extras: bool) -> Case {
    let mut case = Case::new(301, 42, extras);
    for j in (0..42).filter(|j| j % 7 != 1) {
        case.frame.shift[j + 1] = 0.0;
        for i in (0..301).filter(|i| j == 5 || (i * i + 3 * j) % (12 + 4 * j) != 0) {
            case.x[(i, j)] = 0.0;
            case.low.iter_mut().for_each(|low| low[(i, j)] = 0.0);
        }
    }
    case
}

fn cases() -> impl Iterator<Item = Case> {
    let shapes = [(1, 1), (7, 0), (33, 3), (600, 6), (301, 19), (40, 71)];
    shapes
        .into_iter()
        .flat_map(|(n, p)| [Case::new(n, p, false), Case::new(n, p, true)])
        .chain([false, true].map(sparse_case))
}

fn norms(gram: &[Vec<RBig>]) -> Vec<f64> {
    (0..gram.len()).map(|j| gram[j][j].to_f64().value().sqrt()).collect()
}

#[test]
fn gram_matrices_have_their_stated_precision() {
    for case in cases() {
        let (with_low, without_low) = (case.exact_gram(true), case.exact_gram(false));
        let norms = norms(&with_low);
        case.in_every_form(|rows| {
            let extended = extended_gram(rows, &case.frame);
            let (double, single) = (double_gram(rows, &case.frame), single_gram(rows, &case.frame));
            for (i, j) in (0..norms.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                let size = norms[i] * norms[j];
                assert!(error(extended.get(i, j), &with_low[i][j]) <= 4e-30 * size, "{i} {j} {:?} ", rows.isa);
                assert!(error(double[(i, j)].into(), &without_low[i][j]) <= 5e-15 * size, "{i} {j} {:?}", rows.isa);
                let noise = if j == 0 || j == i { 1e-14 } else { 6e-6 };
                assert!(error(single[(i, j)].into(), &without_low[i][j]) <= noise * size, "{i} {j} {:?}", rows.isa);
            }
        });
    }
}

#[test]
fn products_keep_thirty_digits() {
    for case in cases() {
        let gram = case.exact_gram(true);
        let norms = norms(&gram);
        let vector: Vec<Dd> = (0..norms.len()).map(|j| Dd::ONE / Dd::from(j as f64 - 2.7)).collect();
        let times = |row: &[RBig]| {
            row.iter().zip(&vector).fold(RBig::ZERO, |sum, (g, v)| sum + g * (exact(v.hi) + exact(v.lo)))
        };
        let wanted: Vec<RBig> = gram.iter().map(|row| times(row)).collect();
        let size: f64 = norms.iter().zip(&vector).map(|(norm, v)| norm * v.hi.abs()).sum();
        case.in_every_form(|rows| {
            let product = gram_times(rows, &case.frame, std::slice::from_ref(&vector)).remove(0);
            for (j, wanted) in wanted.iter().enumerate() {
                assert!(error(product.values[j], wanted) <= 1e-30 * size * (norms[j] + norms[0]), "{j} {:?}", rows.isa);
            }
            assert!(error(product.sum_of_squares, &times(&wanted)) <= 1e-15 * size * size);
        });
    }
}

#[test]
fn tiles_multiply_like_plain_loops() {
    for case in cases() {
        case.in_every_form(|rows| {
            let (n, p) = (rows.n_rows(), rows.n_features());
            let (shift, scale) = (&case.frame.shift[1..=p], &case.frame.scale[1..=p]);
            let plain = Array2::from_shape_fn((n, p), |(i, j)| rows.value(i, j + 1) - shift[j]);
            let squares = Array2::from_shape_fn((n, p), |(i, j)| (plain[(i, j)] * scale[j]).powi(2));
            let (per_row, per_feature) = (Array1::linspace(-1.0, 2.0, n), Array1::linspace(1.0, -3.0, p));
            let mut sweep = Sweep::new(shift, scale);
            let tile = sweep.tile(rows, 0..n);
            let mut found = [vec![1.0; n], vec![1.0; p], vec![1.0; n], vec![1.0; p]];
            tile.add_product(&per_feature.to_vec(), &mut found[0]);
            tile.add_transposed(&per_row.to_vec(), &mut found[1]);
            tile.add_squares_product(&per_feature.to_vec(), &mut found[2]);
            tile.add_squares_transposed(&per_row.to_vec(), &mut found[3]);
            let wanted =
                [plain.dot(&per_feature), per_row.dot(&plain), squares.dot(&per_feature), per_row.dot(&squares)];
            for (found, wanted) in found.iter().flatten().zip(wanted.iter().flatten()) {
                assert!((found - 1.0 - wanted).abs() <= 1e-12 * (1.0 + wanted.abs()));
            }
        });
    }
}

#[test]
fn wide_gram_matrices_agree_across_precisions() {
    let case = Case::new(300, 643, false);
    let extended = extended_gram(&case.rows(case.x.view(), Isa::best()), &case.frame);
    case.in_every_form(|rows| {
        let double = double_gram(rows, &case.frame);
        for (i, j) in (0..645).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let size = (extended.get(i, i).hi * extended.get(j, j).hi).sqrt();
            assert!((double[(i, j)] - extended.get(i, j).hi).abs() <= 5e-15 * size);
        }
    });
}
