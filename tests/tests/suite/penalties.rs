//! Penalised fits, paths and cross-validation.

use leastsq::lab::{Case, Data, Oracle, Recipe};
use leastsq::ndarray::Axis;
use leastsq::*;
use rand::RngExt;

use crate::{all_coefficients, assert_close, assert_close_in_norm, assert_conforms, awkward, entrants, rng, seeds};

#[test]
fn every_backend_meets_the_exact_optimum_or_says_so() {
    let case = |seed: u64| {
        let (mut rng, mut recipe) = (rng(seed), Recipe { correlation: [0.0, 0.9][seed as usize % 2], ..awkward(seed) });
        (recipe.units, recipe.columns) =
            (recipe.units.min(3.0), if seed.is_multiple_of(10) { 33 } else { recipe.columns });
        recipe.rows = if seed.is_multiple_of(10) { 8 } else { recipe.rows };
        let mut penalty =
            Penalty::elastic_net(10_f64.powf(rng.random_range(-3.0..0.5)), [0.0, 0.3, 1.0][seed as usize % 3])
                .standardize(seed % 5 != 1);
        penalty.factors = seed
            .is_multiple_of(4)
            .then(|| (0..recipe.columns).map(|j| if j == 1 { 0.0 } else { rng.random_range(0.5..2.0) }).collect());
        let data = Data { intercept: !seed.is_multiple_of(7) || recipe.offset > 3.0, ..recipe.generate().unwrap() };
        Case {
            digits: 8.0,
            hard: true,
            ..Case { penalty: penalty.clone(), ..Case::new(format!("{recipe:?} {penalty:?}"), data) }
        }
    };
    let mut entrants: Vec<_> = SolverSpec::all().map(|spec| spec.entrant()).collect();
    entrants.iter_mut().for_each(|entrant| entrant.options.epochs = Some(500));
    assert_conforms(
        &entrants,
        seeds(90).map(case),
        &[
            ("gd", 0.9),
            ("sgd", 0.7),
            ("minibatch", 0.75),
            ("svrg", 0.75),
            ("linfa", 0.85),
            ("lsqr", 0.95),
            ("normal", 0.95),
        ],
    );
}

#[test]
fn degenerate_problems_have_answers() {
    let mut cases = Vec::new();
    for penalty in [
        Penalty::lasso(0.1),
        Penalty::elastic_net(0.1, 0.5),
        Penalty::ridge(0.1),
        Penalty::lasso(0.0),
        Penalty::lasso(1e300),
    ] {
        for (n_rows, n_features) in [(30, 1), (30, 5), (9, 36)] {
            let mut data = Recipe::new(n_rows, n_features).generate().unwrap();
            if n_features > 1 {
                data.x.column_mut(1).fill(0.1);
                let copy = data.x.column(0).to_owned();
                data.x.column_mut(2).assign(&copy);
            }
            let flat = Data { y: data.y.mapv(|_| 0.7), ..data.clone() };
            // Twins can share a lasso coefficient in any way, so only the loss is owed.
            cases.extend([data, flat].map(|data| Case {
                penalty: penalty.clone(),
                digits: 0.0,
                ..Case::new(format!("{penalty:?} {n_features}"), data)
            }));
        }
    }
    assert_conforms(&entrants(&["auto", "cd"]), cases.into_iter(), &[]);
}

/// Checks the optimality conditions with plain loops, on standardised columns.
fn assert_optimal(data: &Data, found: &Coefficients, lambda: f64, l1_ratio: f64) {
    let residuals = &data.y - data.x.dot(&ndarray::aview1(&found.slopes)) - found.intercept;
    assert!(residuals.mean().unwrap().abs() < 1e-9);
    for (column, &slope) in data.x.axis_iter(Axis(1)).zip(&found.slopes) {
        let pull = column.dot(&residuals) / data.y.len() as f64 / column.std(0.0)
            - lambda * (1.0 - l1_ratio) * slope * column.std(0.0);
        let miss = if slope == 0.0 {
            pull.abs() - lambda * l1_ratio
        } else {
            (pull - lambda * l1_ratio * slope.signum()).abs()
        };
        assert!(miss < 1e-9, "{miss:e} at lambda {lambda}, ratio {l1_ratio}");
    }
}

#[test]
fn screening_never_changes_a_path_or_a_fit() {
    for (n_rows, n_features, correlation) in [(40, 1500, 0.9), (60, 300, 0.0), (1000, 450, 0.6)] {
        let data =
            Recipe { correlation, support: 10, offset: 100.0, ..Recipe::new(n_rows, n_features) }.generate().unwrap();
        for l1_ratio in [1.0, 0.5, 0.01, 0.0] {
            let problem = |lambda| data.problem().unwrap().penalty(Penalty::elastic_net(lambda, l1_ratio)).unwrap();
            let found =
                path(&problem(1.0), &Grid::Automatic { count: 25, ratio: Some(1e-4) }, &Options::default()).unwrap();
            assert!(l1_ratio == 0.0 || (found.points[0].nonzero.is_empty() && !found.points[1].nonzero.is_empty()));
            found
                .points
                .iter()
                .for_each(|point| assert_optimal(&data, &point.coefficients(n_features), point.lambda, l1_ratio));
            for lambda in [5, 24].map(|k| found.points[k].lambda) {
                assert_optimal(&data, &(&problem(lambda).fit(&CoordinateDescent).unwrap()).into(), lambda, l1_ratio);
            }
        }
    }
}

#[test]
fn an_f32_gram_matrix_changes_no_digit_and_no_zero() {
    for (l1_ratio, weighted) in [(1.0, false), (0.5, false), (1.0, true)] {
        let data = Recipe { correlation: 0.6, support: 20, offset: 50.0, weighted, ..Recipe::new(23_000, 80) }
            .generate()
            .unwrap();
        let at = |lambda| data.problem().unwrap().penalty(Penalty::elastic_net(lambda, l1_ratio)).unwrap();
        let summary = at(1.0).summary().unwrap();
        let exact = |lambda| {
            let problem = Problem::from_summary(&summary).unwrap().penalty(Penalty::elastic_net(lambda, l1_ratio));
            problem.unwrap().fit(&CoordinateDescent).unwrap()
        };
        let support = |fit: &Fit| fit.coefficients.iter().map(|&slope| slope != 0.0).collect::<Vec<_>>();
        // Bisection finds two strengths on either side of a change of support, closer than `f32` can tell apart.
        let (mut weak, mut strong) = (0.003, 0.3);
        while strong - weak > 1e-10 * strong {
            let middle = f64::midpoint(weak, strong);
            *if support(&exact(middle)) == support(&exact(strong)) { &mut strong } else { &mut weak } = middle;
        }
        for lambda in [0.003, weak, strong] {
            let (found, wanted) = (at(lambda).fit(&CoordinateDescent).unwrap(), exact(lambda));
            assert!(found.route.contains("f32"), "{}", found.route);
            assert_eq!(support(&found), support(&wanted));
            assert_close_in_norm(&found.coefficients, &wanted.coefficients, 3e-14);
        }
    }
}

#[test]
fn wide_ridge_climbs_from_f32_where_rows_are_nearly_dependent() {
    for (gap, precision) in [(1.0, "f32"), (1e-5, "f64")] {
        let mut data = Recipe::new(200, 600).generate().unwrap();
        let near = &data.x.row(0) + gap * &data.x.row(1);
        data.x.row_mut(1).assign(&near);
        let lambda = if gap == 1.0 { 0.1 } else { 1e-7 };
        let fit = data.problem().unwrap().penalty(Penalty::ridge(lambda)).unwrap().fit(&Direct).unwrap();
        assert!(fit.route.starts_with(precision), "{}", fit.route);
        assert_optimal(&data, &(&fit).into(), lambda, 0.0);
    }
}

/// The weighted mean squared error of the oracle's fits without each fold.
fn held_out_error(data: &Data, labels: &[usize], penalty: impl Fn(f64) -> Penalty) -> f64 {
    let weight = |i: usize| data.weights.as_ref().map_or(1.0, |weights| weights[i]);
    let of_fold = |fold: usize| {
        let (held, training): (Vec<usize>, Vec<usize>) = (0..labels.len()).partition(|&i| labels[i] == fold);
        let problem = data
            .problem()
            .unwrap()
            .select_rows(&training)
            .unwrap()
            .penalty(penalty(training.iter().map(|&i| weight(i)).sum()))
            .unwrap();
        let found = Oracle::new(&problem).unwrap().coefficients();
        held.iter()
            .map(|&i| {
                weight(i) * (data.y[i] - found.intercept - data.x.row(i).dot(&ndarray::aview1(&found.slopes))).powi(2)
            })
            .sum::<f64>()
    };
    (0..=*labels.iter().max().unwrap()).map(of_fold).sum::<f64>() / (0..labels.len()).map(weight).sum::<f64>()
}

#[test]
fn folds_match_refitting_even_where_a_column_is_constant() {
    for (n_rows, n_features) in [(60, 4), (90, 34), (12, 34)] {
        let mut data = Recipe { weighted: true, support: 3, ..Recipe::new(n_rows, n_features) }.generate().unwrap();
        let labels: Vec<usize> = (0..n_rows).map(|i| i % 3).collect();
        data.x.column_mut(1).iter_mut().zip(&labels).filter(|pair| *pair.1 != 0).for_each(|(value, _)| *value = 0.1);
        let settings = CrossValidation {
            grid: Grid::Given(vec![0.4]),
            folds: Folds::Given(labels.clone()),
            ..CrossValidation::default()
        };
        let result = settings.run(&data.problem().unwrap(), &Options::default()).unwrap();
        assert_close(&[result.points[0].cv_error], &[held_out_error(&data, &labels, |_| Penalty::lasso(0.4))], 1e-10);
    }
}

#[test]
fn leave_one_out_ridge_matches_refitting() {
    for (n_rows, n_features) in [(20, 4), (5, 33)] {
        let data = Recipe { weighted: true, ..Recipe::new(n_rows, n_features) }.generate().unwrap();
        let penalty =
            Penalty::ridge(0.3).standardize(false).factors((0..n_features).map(|j| j.min(2) as f64).collect());
        let settings = CrossValidation {
            l1_ratios: vec![0.0],
            grid: Grid::Given(vec![0.3]),
            folds: Folds::LeaveOneOut,
            select: Select::Min,
        };
        let result =
            settings.run(&data.problem().unwrap().penalty(penalty.clone()).unwrap(), &Options::default()).unwrap();
        let total = data.weights.as_ref().unwrap().sum();
        let wanted = held_out_error(&data, &(0..n_rows).collect::<Vec<_>>(), |training| {
            penalty.with_lambda(0.3 * total / training)
        });
        assert_close(&[result.points[0].cv_error], &[wanted], 1e-9);
        let on_path = result.path.points[0].coefficients(n_features);
        assert_close(&[&[on_path.intercept], &on_path.slopes[..]].concat(), &all_coefficients(&result.fit), 1e-10);
    }
}
