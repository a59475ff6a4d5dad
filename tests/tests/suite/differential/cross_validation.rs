//! Held-out errors against a refit for each fold, and the start of a grid.

use dashu::rational::RBig;
use leastsq::lab::{Oracle, Recipe};
use leastsq::{Auto, CrossValidation, Error, Folds, Grid, Options, Penalty, Problem};

use super::generator::{Sample, generate_penalty, generate_sample, has_unresolvable_penalty};
use super::rational::*;
use super::{assert_relative, check_seeds};

/// The ridge term on the sum of squares for each column at a strength of 1, from some of the used rows.
fn compute_unit_ridge(sample: &Sample, penalty: &Penalty, indices: &[usize]) -> Vector {
    let ((root_weights, columns, _), first) = (convert_sample(sample), usize::from(sample.data.intercept));
    let select = |column: &Vector| Vec::from_iter(indices.iter().map(|&i| &column[i] * &root_weights[i]));
    let constant = Vec::from_iter(columns[..first].iter().map(select));
    let total_weight = sum(indices.iter().map(|&i| root_weights[i].sqr()));
    let get_term = |(j, column): (usize, &Vector)| {
        let size = if penalty.standardize { compute_rss(&constant, &select(column)).0 } else { total_weight.clone() };
        // Rounding keeps the fractions short.
        to_rational(to_f64(&size) * penalty.factor(j))
    };
    std::iter::repeat_n(RBig::ZERO, first).chain(columns[first..].iter().enumerate().map(get_term)).collect()
}

/// The weighted mean squared error of exact ridge fits without each fold. `labels` has one for each used row.
fn compute_ridge_error(sample: &Sample, labels: &[usize], get_ridge: impl Fn(&[usize]) -> Vector) -> f64 {
    let (root_weights, columns, y) = convert_sample(sample);
    let sum_fold = |fold: usize| {
        let (held_out, training): (Vec<usize>, Vec<usize>) = (0..labels.len()).partition(|&i| labels[i] == fold);
        let select = |indices: &[usize]| {
            let select_column =
                |column: &Vector| Vec::from_iter(indices.iter().map(|&i| &column[i] * &root_weights[i]));
            (Vec::from_iter(columns.iter().map(select_column)), select_column(&y))
        };
        let ((training_x, training_y), (test_x, test_y)) = (select(&training), select(&held_out));
        let residuals =
            compute_residuals(&test_x, &regress(&training_x, &get_ridge(&training), &training_y).0, &test_y);
        residuals.iter().map(|residual| to_f64(residual).powi(2)).sum::<f64>()
    };
    (0..=*labels.iter().max().unwrap()).map(sum_fold).sum::<f64>() / to_f64(&dot(&root_weights, &root_weights))
}

/// The leave-one-out error as each residual over `1 - leverage`.
fn compute_error_by_leverage(sample: &Sample, ridge: &[RBig]) -> f64 {
    let (root_weights, columns, y) = convert_sample(sample);
    let (columns, y) =
        (Vec::from_iter(columns.iter().map(|column| multiply(column, &root_weights))), multiply(&y, &root_weights));
    let (rows, products) = (transpose(&columns), Vec::from_iter(columns.iter().map(|column| dot(column, &y))));
    let solved = solve_normal_equations(&columns, ridge, &rows).0;
    let get_error = |i: usize| (&y[i] - dot(&solved[i], &products)) / (RBig::ONE - dot(&solved[i], &rows[i]));
    (0..y.len()).map(|i| to_f64(&get_error(i)).powi(2)).sum::<f64>() / to_f64(&dot(&root_weights, &root_weights))
}

fn cross_validate(problem: &Problem<'_>, lambdas: &[f64], folds: Folds) -> Vec<f64> {
    let l1_ratios = vec![problem.regularization().l1_ratio];
    let settings = CrossValidation { l1_ratios, grid: Grid::Given(lambdas.to_vec()), folds, ..Default::default() };
    let result = settings.run(problem, &Options::default());
    result
        .unwrap_or_else(|error| panic!("{:?}: {error}", problem.regularization()))
        .points
        .iter()
        .map(|point| point.cv_error)
        .collect()
}

#[test]
fn ridge_errors_match_refitting() {
    check_seeds(100, |seed| {
        let sample = generate_sample(seed, true);
        let (data, used_count) = (&sample.data, sample.used_rows.len());
        let penalty = generate_penalty(seed, data.x.ncols(), 0.0);
        let (problem, lambdas) =
            (data.problem().unwrap().penalty(penalty.clone()).unwrap(), [1024.0, 0.125, 2_f64.powi(-14)]);
        let (name, index) = (format!("{}, {penalty:?}", sample.description), seed as usize % lambdas.len());
        let scale =
            |unit_ridge: &Vector| Vec::from_iter(unit_ridge.iter().map(|term| term * to_rational(lambdas[index])));
        let labels: Vec<usize> = (0..data.y.len()).map(|i| i % 4).collect();
        let used_labels: Vec<usize> = sample.used_rows.iter().map(|&i| labels[i]).collect();
        let expected =
            compute_ridge_error(&sample, &used_labels, |rows| scale(&compute_unit_ridge(&sample, &penalty, rows)));
        assert_relative(
            &format!("{name}: 4-fold"),
            cross_validate(&problem, &lambdas, Folds::Given(labels))[index],
            expected,
            1e-6,
        );
        let actual = cross_validate(&problem, &lambdas, Folds::LeaveOneOut)[index];
        let all_rows: Vec<usize> = (0..used_count).collect();
        let ridge = scale(&compute_unit_ridge(&sample, &penalty, &all_rows));
        // Refitting 33 columns for each row is slow. The smaller samples confirm the identity that replaces it.
        let by_leverage = (used_count > 32).then(|| compute_error_by_leverage(&sample, &ridge));
        let expected = by_leverage.unwrap_or_else(|| compute_ridge_error(&sample, &all_rows, |_| ridge.clone()));
        assert_relative(&format!("{name}: leave-one-out"), actual, expected, 1e-6);
    });
}

#[test]
fn l1_paths_reach_the_optimum() {
    check_seeds(100, |seed| {
        let sample = generate_sample(seed, true);
        let penalty = generate_penalty(seed, sample.data.x.ncols(), [1.0, 0.5][seed as usize % 2]);
        let problem = sample.data.problem().unwrap().penalty(penalty.clone()).unwrap();
        let name = format!("{}, {penalty:?}", sample.description);
        let grid = Grid::Given([1e4, 1e2, 1.0].map(|multiple| multiple * penalty.lambda).to_vec());
        let path = match leastsq::path(&problem, &grid, &Options::default()) {
            Err(Error::Failed { .. }) if has_unresolvable_penalty(&sample.data, &penalty) => return,
            result => result.unwrap_or_else(|error| panic!("{name}: {error}")),
        };
        let score = Oracle::new(&problem).unwrap().score(&path.points[2].coefficients(problem.n_features()));
        assert!(score.excess_loss <= 1e-8, "{name}: {score:?}");
    });
}

#[test]
fn penalized_coefficients_are_zero_at_the_first_lambda() {
    check_seeds(200, |seed| {
        let sample = generate_sample(seed, true);
        let penalty = generate_penalty(seed, sample.data.x.ncols(), [1.0, 0.5][seed as usize % 2]);
        let (problem, name) = (sample.data.problem().unwrap(), format!("{}, {penalty:?}", sample.description));
        let grid = Grid::Automatic { count: 1, ratio: Some(0.5) };
        let path = leastsq::path(&problem.clone().penalty(penalty.clone()).unwrap(), &grid, &Options::default());
        let first = path.unwrap_or_else(|error| panic!("{name}: {error}")).points.remove(0);
        let refit = problem.clone().penalty(penalty.with_lambda(first.lambda)).unwrap().fit(&Auto::default());
        let refit = refit.unwrap_or_else(|error| panic!("{name}: {error}"));
        for slopes in [first.coefficients(problem.n_features()).slopes, refit.coefficients] {
            assert!(
                slopes.iter().enumerate().all(|(j, &slope)| slope == 0.0 || penalty.factor(j) == 0.0),
                "{name}: {slopes:?}"
            );
        }
    });
}

#[test]
fn leave_one_out_at_lambda_zero_refits_a_row_with_a_huge_cell() {
    for magnitude in [1e13, 1e15, 1e30] {
        let mut data = Recipe::new(20, 2).generate().unwrap();
        data.x[(3, 0)] = magnitude;
        let sample = Sample { data, used_rows: (0..20).collect(), description: format!("{magnitude:e}") };
        let actual = cross_validate(&sample.data.problem().unwrap(), &[0.0], Folds::LeaveOneOut)[0];
        assert_relative(
            &sample.description,
            actual,
            compute_ridge_error(&sample, &sample.used_rows, |_| Vec::new()),
            1e-6,
        );
    }
}
