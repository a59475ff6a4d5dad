//! Dependences that single-precision storage has broken, and near dependences that are real.

use leastsq::lab::Recipe;
use leastsq::ndarray::{Array1, Array2, s};
use leastsq::{Auto, Collinear, Direct, Error, Grid, InvalidData, Options, Penalty, Problem, Summary};
use rand::RngExt;

use super::check_seeds;
use crate::{assert_close, rng};

/// The ways in which an `f32` reaches a table: widened, or printed with 15 digits, 8 digits or as few as identify it.
const ROUNDINGS: [fn(f64) -> f64; 4] = [
    |value| f64::from(value as f32),
    |value| format!("{:.14e}", f64::from(value as f32)).parse().unwrap(),
    |value| format!("{:.7e}", value as f32).parse().unwrap(),
    |value| (value as f32).to_string().parse().unwrap(),
];

#[test]
fn a_dependence_stored_in_single_precision_is_aliased() {
    check_seeds(60, |seed| {
        let (mut rng, columns) = (rng(seed), [4, 12, 40, 90][seed as usize / 4 % 4]);
        let recipe =
            Recipe { dependent: 1, offset: rng.random_range(0.0..50.0), units: 3.0, seed, ..Recipe::new(400, columns) };
        let mut data = Recipe { noise: [1.0, 0.0, 1e-6][seed as usize % 3], ..recipe }.generate().unwrap();
        let least_norm = |x: &Array2<f64>| {
            Problem::new(x.view(), data.y.view()).unwrap().collinear(Collinear::MinNorm).fit(&Direct).unwrap()
        };
        let expected = least_norm(&data.x).predict(data.x.view()).unwrap();
        data.x.mapv_inplace(ROUNDINGS[seed as usize % 4]);
        let problem = Problem::new(data.x.view(), data.y.view()).unwrap();
        let mut summary = Summary::empty(columns);
        for rows in Vec::from_iter(0..400).chunks(150) {
            summary.merge(&problem.select_rows(rows).unwrap().summary().unwrap()).unwrap();
        }
        let summary = serde_json::from_str(&serde_json::to_string(&summary).unwrap()).unwrap();
        for problem in [problem, Problem::from_summary(&summary).unwrap()] {
            assert_eq!(problem.fit(&Direct).unwrap().aliased, [columns - 1], "seed {seed}");
        }
        let difference = least_norm(&data.x).predict(data.x.view()).unwrap() - &expected;
        assert!(difference.std(0.0) <= 1e-4 * expected.std(0.0), "seed {seed}");
    });
}

#[test]
fn offsets_and_powers_of_short_decimals_are_kept() {
    let days = Array1::from_shape_fn(120, |i| (24_600_000 + i % 11) as f64 / 10.0);
    let (group, x) = (
        Array1::from_shape_fn(120, |i| (i % 2) as f64),
        Array1::from_shape_fn(120, |i| (100_000 + 7 * i) as f64 / 100.0),
    );
    for columns in [[days.clone(), group.clone(), &days * &group], [x.clone(), x.powi(2), x.powi(3)]] {
        let design = Array2::from_shape_fn((120, 3), |(i, j)| columns[j][i]);
        let y = &design.slice(s![.., 2]) * 2.0;
        let fit = Problem::new(design.view(), y.view()).unwrap().fit(&Direct).unwrap();
        assert!(fit.aliased.is_empty(), "{:?}", fit.aliased);
        assert_close(&fit.coefficients[2..], &[2.0], 1e-9);
    }
}

#[test]
fn a_dependence_among_mostly_zero_columns_is_aliased_in_any_row_order() {
    check_seeds(20, |seed| {
        let (mut rng, mut x) = (rng(seed), Array2::zeros((3000, 3)));
        let (first, step) = (rng.random_range(0..1000), [1, 61][seed as usize % 2]);
        for i in (first..).step_by(step).take(30) {
            let parts: [f32; 2] = [rng.random_range(0.0..50.0), rng.random_range(0.0..50.0)];
            x.row_mut(i).assign(&Array1::from_iter([parts[0], parts[1], parts[0] + parts[1]].map(f64::from)));
        }
        let y = Array1::from_shape_simple_fn(3000, || rng.random::<f64>());
        assert_eq!(Problem::new(x.view(), y.view()).unwrap().fit(&Direct).unwrap().aliased, [2], "seed {seed}");
    });
}

#[test]
fn large_amounts_with_cents_keep_a_small_difference() {
    let (mut rng, mut x, mut y) = (rng(0), Array2::zeros((200, 2)), Array1::zeros(200));
    for i in 0..200 {
        let (net, fee) = (f64::from(rng.random_range(1..900_000_000)), f64::from(rng.random_range(0..300)));
        (x[(i, 0)], x[(i, 1)], y[i]) = (net / 100.0, (net + fee) / 100.0, fee / 50.0);
    }
    assert_close(&Problem::new(x.view(), y.view()).unwrap().fit(&Direct).unwrap().coefficients, &[-2.0, 2.0], 1e-8);
}

#[test]
fn a_dependence_that_only_a_huge_value_makes_is_refused() {
    let mut data = Recipe::new(30, 3).generate().unwrap();
    data.x.slice_mut(s![3, ..2]).fill(1e20);
    for penalty in [Penalty::default(), Penalty::ridge(0.01), Penalty::elastic_net(0.01, 0.5)] {
        let problem = data.problem().unwrap().penalty(penalty.standardize(false)).unwrap();
        let path = leastsq::path(&problem, &Grid::Given(vec![0.01]), &Options::default());
        for error in [problem.fit(&Auto::default()).unwrap_err(), path.unwrap_err()] {
            assert!(matches!(error, Error::Data(InvalidData::DominantOutlier { .. })), "{error}");
        }
    }
}

#[test]
fn a_dependent_unpenalized_column_is_named_under_a_penalty() {
    let data = Recipe { dependent: 1, ..Recipe::new(50, 4) }.generate().unwrap();
    for l1_ratio in [0.0, 1.0] {
        let penalty = Penalty::elastic_net(0.1, l1_ratio).factors(vec![0.0, 0.0, 1.0, 0.0]);
        assert_eq!(data.problem().unwrap().penalty(penalty).unwrap().fit(&Auto::default()).unwrap().aliased, [3]);
    }
}
