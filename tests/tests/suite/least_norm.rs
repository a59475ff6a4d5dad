//! Solutions of least norm.

use leastsq::lab::Recipe;
use leastsq::ndarray::{Array1, Array2, Axis, array, concatenate, s};
use leastsq::{Collinear, Direct, Penalty, Problem, Qr, Solver, Svd};

use crate::*;

#[test]
fn least_norm_solutions_match_their_closed_forms() {
    for solver in [&Direct as &dyn Solver, &Qr, &Svd] {
        // y = 1 + 5x with the columns x and 2x: the least of a^2 + b^2 with a + 2b = 5 is at (1, 2).
        let (x, y) = (array![[1.0, 2.0], [2.0, 4.0], [4.0, 8.0]], array![6.0, 11.0, 21.0]);
        let fit = Problem::new(x.view(), y.view()).unwrap().collinear(Collinear::MinNorm).fit(solver).unwrap();
        assert_close(&all_coefficients(&fit), &[1.0, 1.0, 2.0], 1e-14);
        // Coefficients in the span of the centred rows are the least that give their fitted values.
        for (n_rows, n_features) in [(10, 40), (30, 400)] {
            let rows = Recipe { units: 1.0, ..Recipe::new(n_rows, n_features) }.generate().unwrap().x;
            let x = concatenate![Axis(0), rows, rows.slice(s![..2, ..])];
            let truth = &rows.row(0) * 2.0 - rows.row(1) - rows.row(2);
            let y = x.dot(&truth) + 3.0;
            let fit = Problem::new(x.view(), y.view()).unwrap().collinear(Collinear::MinNorm).fit(solver).unwrap();
            assert_close(&fit.coefficients, truth.as_slice().unwrap(), 1e-11);
            assert_eq!(fit.rank, Some(n_rows));
        }
    }
}

#[test]
fn wide_data_gives_the_point_in_the_span_of_its_rows() {
    let mut routes = std::collections::BTreeSet::new();
    for seed in seeds(60) {
        let mut rng = rng(seed);
        let (n_rows, n_features, intercept) = (rng.random_range(4..40), rng.random_range(110..300), seed % 3 != 0);
        let widest = *[0, 4, 8].choose(&mut rng).unwrap();
        // Small whole numbers keep the response exact.
        let units = Array1::from_shape_fn(n_features, |_| f64::from(1 << rng.random_range(0..=widest)));
        let mut x =
            Array2::from_shape_fn((n_rows, n_features), |(_, j)| f64::from(rng.random_range(-99..100)) * units[j]);
        let twins = seed % 4 == 0;
        if twins {
            let first = x.row(0).to_owned();
            x.row_mut(n_rows - 1).assign(&first);
        }
        let (truth, level) = (&x.row(0) * 2.0 - x.row(1) - x.row(2), if intercept { 3.0 } else { 0.0 });
        let (mut y, mut weights) =
            (x.dot(&truth) + level, Array1::from_shape_fn(n_rows, |_| rng.random_range(0.1..9.0)));
        let ignored = n_rows > 4 && seed % 5 == 0;
        if ignored {
            (y[3], weights[3]) = (1e6, 0.0);
        }
        let problem = Problem::new(x.view(), y.view()).unwrap().weights(weights.view()).unwrap();
        let fit = problem.intercept(intercept).collinear(Collinear::MinNorm).fit(&Direct).unwrap();
        assert_close_in_norm(&fit.coefficients, truth.as_slice().unwrap(), 1e-14);
        assert_close(&fit.coefficients, truth.as_slice().unwrap(), 1e-10);
        assert_eq!(fit.rank, Some(n_rows - usize::from(twins) - usize::from(ignored)), "seed {seed}");
        routes.insert(fit.route.contains("of the rows"));
    }
    assert_eq!(routes.len(), 2);
}

#[test]
fn columns_in_tiny_units_still_decide_what_the_others_leave() {
    // Each row has 50 columns of its own, all equal to its unit, so each coefficient is y / (50 unit).
    let (units, y) = ([1.0, 1e-9, 1e40, 1e-70], array![1.0, 2.0, 3.0, 4.0]);
    let x = Array2::from_shape_fn((4, 200), |(i, j)| if j % 4 == i { units[i] } else { 0.0 });
    let problem = Problem::new(x.view(), y.view()).unwrap().intercept(false).collinear(Collinear::MinNorm);
    for (j, &found) in problem.fit(&Direct).unwrap().coefficients.iter().enumerate() {
        assert_close(&[found], &[y[j % 4] / (50.0 * units[j % 4])], 1e-13);
    }
}

#[test]
fn wide_fits_have_the_same_bits_on_any_threads() {
    let mut data = Recipe::new(300, 2000).generate().unwrap();
    let factors = (0..2000).map(|j| f64::from(u8::from(j >= 250))).collect();
    assert_same_bits_on_any_threads(
        &data.problem().unwrap().penalty(Penalty::ridge(0.1).factors(factors)).unwrap(),
        &Direct,
    );
    assert_same_bits_on_any_threads(&data.problem().unwrap().collinear(Collinear::MinNorm), &Direct);
    let first = data.x.row(0).to_owned();
    data.x.row_mut(1).assign(&first);
    assert_same_bits_on_any_threads(&data.problem().unwrap().collinear(Collinear::MinNorm), &Direct);
}

#[test]
fn a_row_that_is_barely_its_own_still_counts() {
    let mut rng = rng(0);
    let mut x = Array2::from_shape_simple_fn((6, 8000), || f64::from(rng.random_range(-99..100)));
    // Columns in tiny units come first, so that the basis does not line up with the weak direction of the others.
    x.slice_mut(s![.., ..6]).fill(0.0);
    // The last row is the first plus a trace of the truth, which rounding leaves two or three digits of.
    let truth = x.row(5).to_owned();
    let (last, mut y) = (&x.row(0) + &truth * 2_f64.powi(-38), x.dot(&truth));
    y[5] = y[0] + y[5] * 2_f64.powi(-38);
    x.row_mut(5).assign(&last);
    x.diag_mut().fill(2_f64.powi(-60));
    let problem = Problem::new(x.view(), y.view()).unwrap().intercept(false).collinear(Collinear::MinNorm);
    assert_close_in_norm(&problem.fit(&Direct).unwrap().coefficients, truth.as_slice().unwrap(), 2e-2);
}
