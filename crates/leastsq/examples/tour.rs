//! From the one-predictor formula, through the normal equations, to three kinds of gradient descent.
//!
//! Run it with `cargo run --example tour`.

use leastsq::ndarray::{Array1, Array2, Axis};
use leastsq::{Descent, Gd, MiniBatch, Normal, Options, Problem, Sgd, Solver};

fn main() -> leastsq::Result<()> {
    // Made-up rows near y = 4 + 3a - 2b.
    let x = Array2::from_shape_fn((200, 2), |(i, j)| ((i * (j + 2)) as f64).sin());
    let y = Array1::from_shape_fn(200, |i| 4.0 + 3.0 * x[(i, 0)] - 2.0 * x[(i, 1)] + 0.5 * ((i * i) as f64).cos());

    println!("1. One predictor: the slope is Sxy / Sxx.");
    let a = x.column(0);
    let centred = &a - a.sum() / 200.0;
    let by_hand = centred.dot(&y) / centred.dot(&centred);
    let fitted = Problem::new(a.insert_axis(Axis(1)), y.view())?.fit(&Normal)?.coefficients[0];
    println!("   by hand {by_hand:.10}, by leastsq {fitted:.10}");
    assert!((by_hand - fitted).abs() < 1e-12);

    println!("2. Several predictors: solve the normal equations X'X b = X'y.");
    let problem = Problem::new(x.view(), y.view())?;
    let exact = problem.fit(&Normal)?;
    println!("   intercept {:.4}, slopes {:.4?}, loss {:.8}", exact.intercept, exact.coefficients, exact.objective);

    println!("3. Or walk downhill, on all rows, one row or a batch of rows a step.");
    let descents: [&dyn Solver; 3] =
        [&Gd(Descent::textbook(0.5)), &Sgd(Descent::textbook(0.002)), &MiniBatch(Descent::textbook(0.02))];
    for solver in descents {
        let fit = problem.fit_with(solver, &Options { tolerance: Some(1e-4), ..Options::default() })?;
        let (name, epochs) = (&fit.solver, fit.epochs);
        println!(
            "   intercept {:.4}, slopes {:.4?}, loss {:.8} by {name} in {epochs} epochs",
            fit.intercept, fit.coefficients, fit.objective
        );
        assert!(fit.objective / exact.objective - 1.0 <= 1e-4);
    }
    println!("All agree: each loss is within 0.01% of the least.");
    Ok(())
}
