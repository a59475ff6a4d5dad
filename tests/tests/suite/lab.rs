//! The conformance suite and races catch solvers that misbehave.

use leastsq::lab::{Case, Entrant, Oracle, Outcome, RaceSettings, Recipe, Referee, Status, conform, race};
use leastsq::*;

use crate::assert_close;

struct Faulty(&'static str);

impl Solver for Faulty {
    fn name(&self) -> &str {
        self.0
    }

    fn solve(&self, problem: &Problem<'_>, options: &Options) -> Result<Solution> {
        let right = problem.fit(&Direct)?;
        match self.0 {
            "wrong" => Ok(Solution::new(right.intercept + 0.01, right.coefficients)),
            // It hands in the verdict on another problem.
            "liar" => Direct.solve(&problem.clone().penalty(Penalty::ridge(0.1))?, options),
            "boaster" => {
                let mut solution = Solution::new(right.intercept + 1e-9, right.coefficients);
                solution.error_estimate = Some(1e-15);
                Ok(solution)
            }
            "endless" => loop {
                problem.check_cancelled()?;
            },
            _ => panic!("on purpose"),
        }
    }
}

#[test]
fn the_suite_catches_wrong_answers_and_false_claims() {
    let entrants = ["wrong", "liar", "boaster", "panicker"].map(|name| Entrant::new(Faulty(name)));
    let checks = conform(&entrants, &[Case::new("plain", Recipe::new(50, 3).generate().unwrap())]).unwrap();
    for (check, word) in checks.iter().zip(["did not converge", "claims an excess loss", "error estimate", "panicked"])
    {
        assert!(check.outcome == Outcome::Failed && check.reason.as_ref().unwrap().contains(word), "{check:?}");
    }
}

#[test]
fn a_race_outlives_a_liar_a_panic_and_an_overrun() {
    let data = Recipe::new(200, 3).generate().unwrap();
    let entrants: Vec<_> = ["liar", "panicker", "endless"]
        .map(|name| Entrant::new(Faulty(name)))
        .into_iter()
        .chain([Entrant::new(Qr)])
        .collect();
    let race =
        race(&data.problem().unwrap(), &entrants, &Direct, RaceSettings { time_limit: 1.0, ..RaceSettings::default() })
            .unwrap();
    assert_eq!(
        race.solvers.iter().map(|entry| entry.status).collect::<Vec<_>>(),
        [Status::Missed, Status::Failed, Status::TimedOut, Status::Reached]
    );
    assert_eq!(
        (&race.solvers[0].reason[..], race.recommended.as_deref()),
        ("it claimed a convergence that it lacks", Some("qr"))
    );
}

#[test]
fn the_referee_scores_as_the_oracle_does() {
    for (dependent, penalty) in
        [(0, Penalty::default()), (1, Penalty::default()), (0, Penalty::ridge(0.1)), (0, Penalty::lasso(0.1))]
    {
        let data = Recipe { dependent, condition: 30.0, offset: 5.0, weighted: true, ..Recipe::new(80, 5) }
            .generate()
            .unwrap();
        let problem = data.problem().unwrap().penalty(penalty).unwrap();
        let oracle = Oracle::new(&problem).unwrap();
        let mut off = oracle.coefficients();
        off.slopes[0] += 1e-4;
        let (found, wanted) =
            (Referee::new(&problem, &Auto::default()).unwrap().score(&off).unwrap(), oracle.score(&off));
        assert_close(&[found.digits], &[wanted.digits], 1e-6);
        // With an aliased column the oracle forgives the rounding by which equivalent answers differ.
        let forgiven = if dependent == 0 { 0.0 } else { 1e-13 };
        assert!((found.excess_loss - wanted.excess_loss).abs() <= 1e-5 * wanted.excess_loss + forgiven);
    }
}
