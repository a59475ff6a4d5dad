//! Every solver's claim of convergence.

use leastsq::lab::{Case, Data, Outcome, conform};
use leastsq::ndarray::Axis;
use leastsq::{Auto, Options, Penalty, SolverSpec};

use super::check_seeds;
use super::generator::{generate_penalty, generate_sample, has_unresolvable_penalty};
use crate::{all_coefficients, assert_close, assert_conforms, seeds};

/// The others must succeed on every problem.
const MIN_SUCCESS_RATES: [(&str, f64); 10] = [
    ("normal", 0.85),
    ("qr", 0.97),
    ("svd", 0.97),
    ("gd", 0.8),
    ("sgd", 0.7),
    ("minibatch", 0.8),
    ("svrg", 0.8),
    ("lsqr", 0.9),
    ("cd", 0.95),
    ("linfa", 0.65),
];

fn choose_penalty(seed: u64, feature_count: usize) -> Penalty {
    [0.0, 0.5, 1.0]
        .get(seed as usize % 4)
        .map_or_else(Penalty::default, |&ratio| generate_penalty(seed, feature_count, ratio))
}

#[test]
fn no_solver_claims_convergence_falsely() {
    let make_case = |seed: u64| {
        let sample = generate_sample(seed, true);
        let penalty = choose_penalty(seed, sample.data.x.ncols());
        let name = format!("{}, {penalty:?}", sample.description);
        // Dependent columns can share an effect in many ways, so only the loss is owed.
        Case { penalty, digits: 0.0, hard: true, ..Case::new(name, sample.data) }
    };
    let mut entrants: Vec<_> = SolverSpec::all().map(|spec| spec.entrant()).collect();
    entrants.iter_mut().for_each(|entrant| entrant.options.epochs = Some(300));
    let (unresolvable, others): (Vec<Case>, _) =
        seeds(200).map(make_case).partition(|case| has_unresolvable_penalty(&case.data, &case.penalty));
    assert_conforms(&entrants, others.into_iter(), &MIN_SUCCESS_RATES);
    entrants.iter_mut().for_each(|entrant| entrant.promises_digits = false);
    let checks = conform(&entrants, &unresolvable).unwrap();
    assert!(checks.iter().all(|check| check.outcome != Outcome::Failed), "{checks:?}");
}

#[test]
fn rows_of_weight_zero_change_nothing() {
    check_seeds(200, |seed| {
        let sample = generate_sample(seed, true);
        let (data, rows) = (&sample.data, &sample.used_rows);
        let weights = data.weights.as_ref().map(|weights| weights.select(Axis(0), rows));
        let used = Data { x: data.x.select(Axis(0), rows), y: data.y.select(Axis(0), rows), weights, ..data.clone() };
        let penalty = generate_penalty(seed, data.x.ncols(), 0.0);
        let options = Options { best_effort: has_unresolvable_penalty(data, &penalty), ..Options::default() };
        let [actual, expected] = [data, &used].map(|data| {
            let problem = data.problem().unwrap().penalty(penalty.clone()).unwrap();
            all_coefficients(
                &problem
                    .fit_with(&Auto::default(), &options)
                    .unwrap_or_else(|error| panic!("{}, {:?}: {error}", sample.description, problem.regularization())),
            )
        });
        assert_close(&actual, &expected, 1e-9);
    });
}
