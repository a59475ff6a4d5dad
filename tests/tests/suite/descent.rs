//! The iterative solvers.

use std::ops::ControlFlow;
use std::sync::Arc;

use leastsq::lab::{Case, Layout, Recipe, Referee};
use leastsq::ndarray::s;
use leastsq::*;

use crate::{assert_close, assert_conforms, assert_same_bits_on_any_threads, awkward, entrants, seeds};

const ITERATIVE: [&str; 5] = ["gd", "sgd", "minibatch", "svrg", "lsqr"];

#[test]
fn no_run_claims_convergence_falsely() {
    let case = |seed: u64| {
        let mut recipe = Recipe { condition: [1.0, 1.0, 10.0, 1e4][seed as usize % 4], ..awkward(seed) };
        (recipe.dependent, recipe.noise) = (
            usize::from(seed.is_multiple_of(11) && recipe.columns > 2),
            if seed.is_multiple_of(13) { 0.0 } else { recipe.noise },
        );
        Case { hard: true, ..Case::new(format!("{recipe:?}"), recipe.generate().unwrap()) }
    };
    let mut entrants = entrants(&ITERATIVE);
    entrants.iter_mut().for_each(|entrant| entrant.options.epochs = Some(600));
    assert_conforms(
        &entrants,
        seeds(300).map(case),
        &[("gd", 0.75), ("sgd", 0.6), ("minibatch", 0.65), ("svrg", 0.95), ("lsqr", 0.97)],
    );
}

#[test]
fn defaults_converge_where_the_judge_must_sample() {
    let hard =
        Recipe { correlation: 0.6, tails: 3.0, sorted: true, units: 3.0, offset: 1e6, ..Recipe::new(30_000, 40) };
    for recipe in [Recipe { rare: true, ..hard }, Recipe { weighted: true, layout: Layout::ColumnMajor, ..hard }] {
        let data = recipe.generate().unwrap();
        let problem = data.problem().unwrap();
        let mut referee = Referee::new(&problem, &Direct).unwrap();
        for entrant in entrants(&ITERATIVE) {
            let fit = problem.fit(&*entrant.solver).unwrap();
            assert!(referee.excess_loss(&(&fit).into()).unwrap() <= fit.excess_loss.unwrap() * 1.001, "{}", fit.solver);
        }
    }
}

#[test]
fn a_seed_gives_the_same_bits_on_any_threads() {
    let data = Recipe::new(40_000, 36).generate().unwrap();
    let problem = data.problem().unwrap();
    entrants(&ITERATIVE).iter().for_each(|entrant| assert_same_bits_on_any_threads(&problem, &*entrant.solver));
    let seeded =
        |seed| problem.fit_with(&MiniBatch::default(), &Options { seed, ..Options::default() }).unwrap().coefficients;
    assert_ne!(seeded(1), seeded(2));
}

#[test]
fn the_textbook_loop_follows_its_schedule_and_momentum() {
    // With one row at x = y = 1, minus the gradient is 1 - slope.
    let problem = Problem::from_slices(&[1.0], 1, &[1.0]).unwrap().intercept(false);
    let options = Options { epochs: Some(2), tolerance: Some(0.0), best_effort: true, ..Options::default() };
    let second_steps = [
        (Schedule::Constant, 0.5),
        (Schedule::InverseSqrt, 0.5 / 2_f64.sqrt()),
        (Schedule::InverseTime, 0.25),
        (Schedule::Cosine, 0.25),
    ];
    for (schedule, step) in second_steps {
        let settings = Descent { schedule: Some(schedule), momentum: Some(0.25), ..Descent::textbook(0.5) };
        for solver in [&Gd(settings.clone()) as &dyn Solver, &Sgd(settings.clone()), &MiniBatch(settings.clone())] {
            assert_close(
                &problem.fit_with(solver, &options).unwrap().coefficients,
                &[0.5 + 0.25 * 0.5 + step * 0.5],
                1e-15,
            );
        }
    }
}

#[test]
fn an_observer_sees_each_epoch_and_can_stop_the_run() {
    let data = Recipe { condition: 100.0, ..Recipe::new(500, 8) }.generate().unwrap();
    let observer = |epoch: &Epoch| {
        if epoch.epoch == 3 && epoch.passes > 3.0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    for entrant in entrants(&["gd", "minibatch", "lsqr"]) {
        let result = data
            .problem()
            .unwrap()
            .fit_with(&*entrant.solver, &Options { observer: Some(Arc::new(observer)), ..Options::default() });
        assert!(
            matches!(result, Err(Error::NotConverged(fit)) if fit.stop == Stop::Cancelled && fit.history.len() == 3)
        );
    }
}

#[test]
fn a_warm_start_saves_the_epochs() {
    let data = Recipe { condition: 20.0, offset: 100.0, ..Recipe::new(500, 8) }.generate().unwrap();
    let problem = data.problem().unwrap();
    let options = Options { start: (&problem.fit(&Direct).unwrap()).into(), ..Options::default() };
    for solver in [&Gd::default() as &dyn Solver, &Svrg::default(), &Lsqr] {
        assert_eq!(problem.fit_with(solver, &options).unwrap().epochs, 1);
    }
}

#[test]
fn batches_that_arrive_in_turn_approach_the_optimum() {
    let data = Recipe { offset: 1.7e9, units: 5.0, correlation: 0.5, ..Recipe::new(40_000, 6) }.generate().unwrap();
    let mut online = Online::new(Descent::default(), 0).unwrap();
    for first in (0..40_000).step_by(200) {
        online
            .partial_fit(
                &Problem::new(data.x.slice(s![first..first + 200, ..]), data.y.slice(s![first..first + 200])).unwrap(),
            )
            .unwrap();
    }
    let problem = data.problem().unwrap();
    assert!(Referee::new(&problem, &Direct).unwrap().excess_loss(online.coefficients().unwrap()).unwrap() < 1e-3);
    assert!(matches!(online.partial_fit(&Problem::from_slices(&[1.0], 1, &[1.0]).unwrap()), Err(Error::Length { .. })));
}
