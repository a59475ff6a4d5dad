//! Bad input gives a typed error from every solver.

use std::sync::Arc;

use leastsq::lab::Recipe;
use leastsq::ndarray::{Array1, Array2, array};
use leastsq::*;

#[test]
fn a_best_effort_carries_its_verdict() {
    let data = Recipe { condition: 100.0, ..Recipe::new(200, 5) }.generate().unwrap();
    let options = Options { epochs: Some(1), best_effort: true, ..Options::default() };
    let verdict = |solver: &dyn Solver| data.problem().unwrap().fit_with(solver, &options).unwrap().verdict;
    assert_eq!([verdict(&Gd::default()), verdict(&Direct)], [Verdict::NotConverged, Verdict::Converged]);
}

#[test]
fn values_that_are_not_finite_are_located() {
    for (n_features, value) in [(3, f64::NAN), (40, f64::INFINITY), (90, f64::NAN), (400, f64::NEG_INFINITY)] {
        let mut data = Recipe::new(300, n_features).generate().unwrap();
        data.x[(217, n_features - 1)] = value;
        for solver in SolverSpec::all().map(|spec| spec.solver()) {
            let error = data.problem().unwrap().fit(&*solver).unwrap_err();
            let located = matches!(error, Error::Data(InvalidData::NotFinite { row: 217, column, .. }) if column == Column::Feature(n_features - 1));
            assert!(
                located || (n_features == 400 && matches!(error, Error::Unsupported { .. })),
                "{}: {error}",
                solver.name()
            );
        }
    }
}

#[test]
fn each_fault_has_its_message() {
    let (x, y) = (array![[1.0], [2.0], [3.0]], array![1.0, 2.0, 4.0]);
    let problem = || Problem::new(x.view(), y.view()).unwrap();
    let run = |options: Options| problem().fit_with(&Gd::default(), &options).unwrap_err();
    let faults = [
        (
            Problem::new(x.view(), array![1.0].view()).unwrap_err(),
            "found 1 values in y where 3 were expected; make the sizes agree",
        ),
        (
            Problem::new(Array2::zeros((0, 1)).view(), Array1::zeros(0).view()).unwrap_err(),
            "cannot fit: there are no rows with a positive weight; give at least one",
        ),
        (
            problem().weights(array![1.0, -2.0, 1.0].view()).unwrap_err(),
            "found the negative weight -2 at row index 1; weights must be zero or more",
        ),
        (
            problem().penalty(Penalty::lasso(-1.0)).unwrap_err(),
            "the penalty's lambda is -1, but must be finite and not negative",
        ),
        (
            run(Options { tolerance: Some(f64::NAN), ..Options::default() }),
            "the tolerance is NaN, but must be finite and not negative",
        ),
        (
            run(Options { threads: Some(0), ..Options::default() }),
            "the number of threads is 0, but must be from 1 to 1024",
        ),
        (
            run(Options { cancel: Some(Arc::new(true.into())), ..Options::default() }),
            "the fit was cancelled before it finished",
        ),
        (
            Problem::from_slices(&[1e-300, 2e-300], 1, &[0.0, 1e100]).unwrap().fit(&Direct).unwrap_err(),
            "a coefficient is too large for a 64-bit number; rescale the columns or the response",
        ),
    ];
    faults.iter().for_each(|(error, message)| assert_eq!(error.to_string(), *message));
}

#[test]
fn the_smallest_problems_suit_every_solver() {
    let problems = [
        (&[][..], 0, &[1.0, 3.0][..]),
        (&[5.0, 5.0], 1, &[1.0, 3.0]),
        (&[0.0, 0.0], 1, &[2.0, 2.0]),
        (&[1.0, 7.0], 1, &[2.0, 2.0]),
    ];
    for (x, n_features, y) in problems {
        for solver in SolverSpec::all().map(|spec| spec.solver()) {
            let fit = Problem::from_slices(x, n_features, y)
                .unwrap()
                .fit(&*solver)
                .unwrap_or_else(|error| panic!("{x:?}: {error}"));
            assert_eq!((fit.intercept, fit.coefficients), (2.0, vec![0.0; n_features]), "{}", fit.solver);
        }
    }
}
