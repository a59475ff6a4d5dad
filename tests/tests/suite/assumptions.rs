//! By simulation: the verdicts rarely cry wolf, and rarely miss a breach.

use leastsq::lab::{Data, Recipe};
use leastsq::ndarray::Array1;
use leastsq::stats::{Inference, Standing, Term, check};
use leastsq::{Direct, Options};

const TRIALS: u64 = 300;

/// Linearity, independence, constant variance, normality and multicollinearity.
fn violated(data: &Data) -> [bool; 5] {
    let problem = data.problem().unwrap();
    let (fit, factor) = problem.fit_with_factor(&Direct, &Options::default()).unwrap();
    let terms: Vec<Term> =
        (0..data.x.ncols()).map(|j| Term { label: j.to_string(), columns: j..j + 1, variables: vec![j] }).collect();
    let checks =
        check(&problem, &Inference::new(&problem, &fit, factor.unwrap()), &terms, Default::default(), 0).unwrap();
    let verdicts = [
        checks.linearity.verdict,
        checks.independence.verdict,
        checks.homoscedasticity.verdict,
        checks.normality.verdict,
        checks.multicollinearity.verdict,
    ];
    verdicts.map(|verdict| verdict == Standing::Violated)
}

/// A table whose response is `2 a + b` plus errors that `spoil` makes from normal ones.
fn table(n_rows: usize, n_features: usize, seed: u64, spoil: impl Fn(&mut Data, &mut Array1<f64>)) -> Data {
    let mut data = Recipe { seed, correlation: 0.3, ..Recipe::new(n_rows, n_features) }.generate().unwrap();
    let mut errors = Recipe { seed: seed + TRIALS, ..Recipe::new(n_rows, 1) }.generate().unwrap().x.into_flat();
    spoil(&mut data, &mut errors);
    Data { y: &data.x.column(0) * 2.0 + data.x.column(1) + errors, ..data }
}

fn rates(n_rows: usize, n_features: usize, spoil: impl Fn(&mut Data, &mut Array1<f64>)) -> [f64; 5] {
    let verdicts: Vec<[bool; 5]> = (0..TRIALS).map(|seed| violated(&table(n_rows, n_features, seed, &spoil))).collect();
    std::array::from_fn(|k| verdicts.iter().filter(|verdicts| verdicts[k]).count() as f64 / TRIALS as f64)
}

#[test]
fn clean_data_raises_few_false_alarms() {
    let weighted = |data: &mut Data, errors: &mut Array1<f64>| {
        *errors /= &data.weights.insert(data.x.column(0).exp()).sqrt();
    };
    for rates in [rates(25, 2, |_, _| ()), rates(200, 8, |_, _| ()), rates(1500, 3, |_, _| ()), rates(200, 2, weighted)]
    {
        assert!(rates.iter().all(|&rate| rate <= 0.05), "{rates:?}");
    }
}

#[test]
fn planted_breaches_are_caught() {
    let breaches: [fn(&mut Data, &mut Array1<f64>); 5] = [
        |data, errors| *errors += &(data.x.column(0).pow2() * 0.4),
        |_, errors| (1..errors.len()).for_each(|i| errors[i] += 0.35 * errors[i - 1]),
        |data, errors| *errors *= &(&data.x.column(0) * 0.35).exp(),
        |_, errors| errors.mapv_inplace(|error| (0.4 * error).exp()),
        |data, _| data.x.rows_mut().into_iter().for_each(|mut row| row[2] = row[0] + 0.2 * row[2]),
    ];
    for (k, breach) in breaches.into_iter().enumerate() {
        let rate = rates(200, 3, breach)[k];
        assert!(rate >= 0.9, "breach {k} is caught at a rate of {rate}");
    }
}

#[test]
fn slight_breaches_in_many_rows_are_no_alarm() {
    let slight = |data: &mut Data, errors: &mut Array1<f64>| {
        (1..errors.len()).for_each(|i| errors[i] += 0.02 * errors[i - 1]);
        *errors = (&*errors + errors.pow2() * 0.02) * (&data.x.column(0) * 0.02).exp() + data.x.column(0).pow2() * 0.02;
    };
    assert_eq!(violated(&table(400_000, 2, 0, slight)), [false; 5]);
}
