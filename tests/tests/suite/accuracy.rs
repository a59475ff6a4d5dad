//! The direct solvers: digits, rank and reproducibility.

use leastsq::lab::{Case, Data, Layout, Recipe};
use leastsq::ndarray::{Array1, Array2, Axis, array, concatenate, s};
use leastsq::{Direct, Judge, Penalty, Problem};
use rand::RngExt;

use crate::*;

#[test]
fn direct_has_its_digits_on_random_problems() {
    let case = |seed| {
        let (power, digits) = [(0.0, 14.0), (3.0, 14.0), (6.0, 14.0), (9.0, 12.0), (11.0, 8.0)][seed as usize % 5];
        let mut recipe = Recipe { condition: 10_f64.powf(power * rng(seed).random_range(0.7..1.0)), ..awkward(seed) };
        // An offset rounds away the differences that make up a large condition number, which would alias columns.
        recipe.offset = recipe.offset.min(1e12 / recipe.condition);
        let data = Data { intercept: seed % 7 != 0 || recipe.offset > 3.0, ..recipe.generate().unwrap() };
        Case { digits, hard: true, ..Case::new(format!("{recipe:?}"), data) }
    };
    assert_conforms(
        &entrants(&["direct", "qr", "svd", "normal", "linfa"]),
        seeds(250).map(case),
        &[("normal", 0.5), ("qr", 0.97), ("svd", 0.97), ("linfa", 0.97)],
    );
}

/// Whole numbers with a known solution. Each row stands twice, with opposite residuals, so those are orthogonal.
///
/// Each of the last `steps` columns is 16 times the one before plus a little, which multiplies the conditioning.
fn planted(n_rows: usize, n_features: usize, steps: usize, residual: i64) -> (Data, Vec<f64>) {
    let mut rng = rng(n_features as u64);
    let mut x = Array2::from_shape_fn((n_rows / 2, n_features), |_| f64::from(rng.random_range(-20..=20)));
    for j in n_features - steps..n_features {
        let mixed = &x.column(j) + &(&x.column(j - 1) * 16.0);
        x.column_mut(j).assign(&mixed);
    }
    x.column_mut(0).mapv_inplace(|value| value + 1_700_000_000.0);
    let truth = Array1::from_shape_fn(n_features, |j| (1 + j % 9) as f64 * if j % 2 == 0 { 1.0 } else { -0.125 });
    let (fitted, errors) =
        (x.dot(&truth) + 7.0, Array1::from_shape_fn(n_rows / 2, |_| rng.random_range(0..=residual) as f64));
    let data = Data::new(concatenate![Axis(0), x, x], concatenate![Axis(0), &fitted + &errors, &fitted - &errors]);
    (data, [&[7.0], truth.as_slice().unwrap()].concat())
}

#[test]
fn every_rung_of_the_ladder_finds_a_planted_solution() {
    let rungs = [
        (40, 0, "f64"),
        (120, 0, "f32"),
        (700, 0, "f32"),
        (120, 3, "f64"),
        (120, 6, "double-double"),
        (20, 7, "double-double"),
    ];
    for (index, (n_features, steps, route)) in rungs.into_iter().enumerate() {
        for residual in [0, 3, 1_000_000] {
            let (data, truth) = planted(8 * n_features + 600, n_features, steps, residual);
            let data = data.in_layout([Layout::RowMajor, Layout::ColumnMajor][index % 2]);
            let fit = data.problem().unwrap().fit(&Direct).unwrap();
            let case = format!("{n_features} {steps} {residual}: {}", fit.route);
            assert!(fit.route.starts_with(route) && fit.exact == (residual == 0), "{case}");
            fit.coefficients
                .iter()
                .zip(&truth[1..])
                .for_each(|(&found, &wanted)| assert_close(&[found], &[wanted], 1e-14));
            // The intercept is under 1e-8 of the timestamp's term, so by the rule for digits it is measured against that.
            let error = (fit.intercept - truth[0]).abs() / 17.0;
            // All three hardships at once exhaust double-double. The manual promises 10 digits and an honest estimate.
            let tolerance = if steps >= 6 && residual > 3 { 1e-10 } else { 1e-14 };
            assert!(error <= tolerance && error <= fit.error_estimate.unwrap(), "{case}: {error:e}");
        }
    }
}

#[test]
fn the_rank_rule_holds_at_a_million_rows() {
    for (n_rows, n_features) in [(1_000_000, 8), (100_000, 40), (30_000, 90)] {
        let mut data = Recipe::new(n_rows, n_features).generate().unwrap();
        for (i, mut row) in data.x.rows_mut().into_iter().enumerate() {
            (row[0], row[1], row[2]) =
                (f64::from(i % 3 == 0) * 0.1, f64::from(i % 3 == 1) * 0.1, f64::from(i % 3 == 2) * 0.1);
            (row[4], row[5]) = (row[3] * 1.8 + 32.0, 0.3);
        }
        assert_eq!(data.problem().unwrap().fit(&Direct).unwrap().aliased, [2, 4, 5]);
        // A twin that differs in its twelfth digit is real.
        let twin = &data.x.column(6) + &(&data.x.column(7) * 1e-12);
        data.x.column_mut(7).assign(&twin);
        assert_eq!(data.problem().unwrap().fit(&Direct).unwrap().aliased, [2, 4, 5]);
    }
}

#[test]
fn a_sample_that_misleads_costs_no_accuracy() {
    let case = |(index, value): (usize, f64)| {
        let mut data = Recipe::new(3000, if index < 3 { 3 } else { 34 }).generate().unwrap();
        data.x.column_mut(1).fill(0.0);
        data.x.slice_mut(s![1501..1504, 1]).assign(&(array![1.0, -2.0, 4.0] * value));
        // Nearly all the weight is on rows that lie far from the rest.
        data.x.slice_mut(s![1501..1561, 0]).mapv_inplace(|x| x + 1e8);
        data.weights = Some(Array1::from_shape_fn(3000, |i| if (1501..1561).contains(&i) { 1e60 } else { 1e30 }));
        Case::new(format!("{index}"), data)
    };
    assert_conforms(&entrants(&["direct"]), [1e-170, 1.0, 1e150, 1e-170].into_iter().enumerate().map(case), &[]);
}

#[test]
fn wide_rank_finds_late_columns_that_are_barely_new() {
    for seed in seeds(24) {
        let mut rng = rng(seed);
        let (rank, late) = (rng.random_range(1..20), [rng.random_range(60..1200), rng.random_range(1200..2500)]);
        let mut whole = |shape| Array2::from_shape_simple_fn(shape, || f64::from(rng.random_range(1..99)));
        let mut x = whole((30, rank)).dot(&whole((rank, 2500))) / 7.0;
        for (row, column) in late.into_iter().enumerate() {
            x[(row, column)] *= 1.0 + if seed % 2 == 0 { 1e-8 } else { 1.0 };
        }
        let (y, weights) = (whole((30, 1)).remove_axis(Axis(1)), whole((30, 1)).remove_axis(Axis(1)));
        let problem = Problem::new(x.view(), y.view()).unwrap().weights(weights.view()).unwrap();
        let fit = problem.intercept(seed % 3 == 0).fit(&Direct).unwrap();
        let kept: Vec<usize> = (0..2500).filter(|j| fit.aliased.binary_search(j).is_err()).collect();
        assert_eq!(kept, Vec::from_iter((0..rank).chain(late)), "seed {seed}");
    }
}

#[test]
fn direct_gives_the_same_bits_on_any_threads() {
    for (n_rows, n_features, lambda) in
        [(60_000, 9, 0.0), (30_000, 50, 0.0), (20_000, 130, 0.0), (2000, 700, 0.0), (150, 3000, 0.0), (150, 3000, 0.1)]
    {
        let data = Recipe { weighted: n_features == 50, ..Recipe::new(n_rows, n_features) }.generate().unwrap();
        assert_same_bits_on_any_threads(&data.problem().unwrap().penalty(Penalty::ridge(lambda)).unwrap(), &Direct);
    }
}

#[test]
fn one_predictor_gives_the_textbook_slope() {
    // Sxy = 5.5 and Sxx = 5, and the residuals are -0.1, 0.8, -1.3 and 0.6.
    let (x, y) = (array![[1.0], [2.0], [3.0], [4.0]], array![1.0, 3.0, 2.0, 5.0]);
    let fit = Problem::new(x.view(), y.view()).unwrap().fit(&Direct).unwrap();
    assert_close(
        &[fit.intercept, fit.coefficients[0], fit.rss(), fit.r_squared.unwrap()],
        &[0.0, 1.1, 2.7, 1.0 - 2.7 / 8.75],
        1e-15,
    );
    assert_close(fit.residuals(x.view(), y.view()).unwrap().as_slice().unwrap(), &[-0.1, 0.8, -1.3, 0.6], 1e-15);
    assert_eq!(serde_json::from_str::<leastsq::Fit>(&serde_json::to_string(&fit).unwrap()).unwrap(), fit);
}

#[test]
fn a_preview_spares_passes_and_a_misleading_one_changes_no_digit() {
    let (data, truth) = planted(21_000, 80, 3, 3);
    let fit = data.problem().unwrap().fit(&Direct).unwrap();
    let (_, refinement) = fit.route.rsplit_once(", ").unwrap();
    let refining: f64 = refinement.split(' ').next().unwrap().parse().unwrap();
    assert!(fit.route.starts_with("f64") && fit.passes < refining + 1.1, "{} in {}", fit.route, fit.passes);
    assert_close(&fit.coefficients, &truth[1..], 1e-15);
    // One row, which the sample passes over, makes two columns all but parallel.
    let mut data = Recipe::new(21_000, 80).generate().unwrap();
    data.x.slice_mut(s![100, ..2]).fill(1e6);
    let problem = data.problem().unwrap();
    let wanted = Problem::from_summary(&problem.summary().unwrap()).unwrap().fit(&Direct).unwrap();
    assert_close(&all_coefficients(&problem.fit(&Direct).unwrap()), &all_coefficients(&wanted), 1e-15);
}

#[test]
fn wide_columns_are_measured_alike_in_every_group() {
    for (layout, n_features) in [(Layout::ColumnMajor, 200), (Layout::RowMajor, 2100)] {
        let recipe = Recipe { weighted: true, offset: 1e3, layout, ..Recipe::new(70, n_features) };
        let mut data = recipe.generate().unwrap();
        // An outlier that the first look misses has its group surveyed again, with other scales.
        (data.x[(3, n_features - 1)], data.weights.as_mut().unwrap()[3]) = (1e9, 1e4);
        let (problem, weights) = (data.problem().unwrap(), data.weights.as_ref().unwrap());
        let judge = Judge::new(&problem).unwrap();
        for (column, j) in data.x.columns().into_iter().chain([data.y.view()]).zip(1..) {
            let mean = column.dot(weights) / weights.sum();
            let spread = ((&column - mean).pow2().dot(weights) / weights.sum()).sqrt();
            assert_close(&[judge.moments().centre(j)], &[mean], 1e-12);
            assert_close(&[judge.moments().spread(j)], &[spread], 1e-12);
        }
        data.x[(41, n_features - 2)] = f64::NAN;
        let message = data.problem().unwrap().fit(&Direct).unwrap_err().to_string();
        assert!(message.contains(&format!("column {} of x at row index 41", n_features - 2)), "{message}");
    }
}
