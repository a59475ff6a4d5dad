//! Summaries of chunks merge into the fit of all rows.

use leastsq::lab::{Oracle, Recipe};
use leastsq::*;

use crate::{all_coefficients, assert_close, awkward, seeds};

#[test]
fn merged_summaries_give_thirteen_digits() {
    for seed in seeds(80) {
        let mut data = Recipe { noise: 1.0, ..awkward(seed) }.generate().unwrap();
        data.intercept = seed % 5 != 0 || awkward(seed).offset > 3.0;
        let (problem, mut summary) = (data.problem().unwrap(), Summary::empty(data.x.ncols()));
        let rows: Vec<usize> = (0..data.y.len()).collect();
        for part in rows.chunks(1 + seed as usize % 40).rev().filter_map(|rows| problem.select_rows(rows).ok()) {
            summary
                .merge(&serde_json::from_str(&serde_json::to_string(&part.summary().unwrap()).unwrap()).unwrap())
                .unwrap();
        }
        for (penalty, digits) in [(Penalty::default(), 13.0), (Penalty::ridge(0.1), 12.0), (Penalty::lasso(0.1), 11.0)]
        {
            let fit = Problem::from_summary(&summary)
                .unwrap()
                .intercept(data.intercept)
                .penalty(penalty.clone())
                .unwrap()
                .fit(&Auto::default())
                .unwrap();
            let score = Oracle::new(&problem.clone().penalty(penalty).unwrap()).unwrap().score(&(&fit).into());
            assert!(score.digits >= digits && fit.n_rows == problem.n_rows(), "seed {seed}: {score:?} {}", fit.route);
        }
    }
}

/// This text stands for what users have stored. It summarises the rows (0, 1), (1, 3) and (2, 8).
const VERSION_1: &str = r#"{"format_version":1,"n_rows":3,"weighted":false,"log_weights":0.0,
    "frame":{"shift":[0.0,0.0,0.0],"scale":[1.0,1.0,1.0]},"gram":[[3,0],[3,0],[12,0],[5,0],[19,0],[74,0]]}"#;

#[test]
fn format_version_1_opens_and_others_are_refused() {
    let mut summary: Summary = serde_json::from_str(VERSION_1).unwrap();
    assert_close(
        &all_coefficients(&Problem::from_summary(&summary).unwrap().fit(&Direct).unwrap()),
        &[0.5, 3.5],
        1e-15,
    );
    for (from, to, word) in [
        ("version\":1", "version\":2", "upgrade"),
        ("[0.0,0.0,0.0]", "[0.0,0.0]", "damaged"),
        (",[74,0]", "", "triangle"),
    ] {
        assert!(serde_json::from_str::<Summary>(&VERSION_1.replace(from, to)).unwrap_err().to_string().contains(word));
    }
    assert_eq!(summary.merge(&Summary::empty(2)), Err(InvalidData::Unlike { found: 2, expected: 1 }));
}
