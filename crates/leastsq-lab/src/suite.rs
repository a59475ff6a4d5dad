//! The generated cases that every solver is held to.

use leastsq_core::{Penalty, Result};

use crate::{Case, Layout, Recipe};

/// Tall, wide, offset, badly scaled, collinear, weighted and penalised problems, in every layout.
pub fn standard_cases() -> Result<Vec<Case>> {
    let plain = Recipe::new(400, 6);
    let case = |name: &str, recipe: Recipe| recipe.generate().map(|data| Case::new(name, data));
    let mut cases = vec![
        case("one predictor", Recipe::new(30, 1))?,
        case("tall, row-major", Recipe::new(20_000, 8))?,
        case("tall, column-major", Recipe { layout: Layout::ColumnMajor, ..Recipe::new(20_000, 8) })?,
        case("strided", Recipe { layout: Layout::Strided, ..plain })?,
        case("34 columns", Recipe::new(1500, 34))?,
        case("wide", Recipe::new(12, 40))?,
        case("timestamps", Recipe { offset: 1.7e9, ..plain })?,
        case("units 1e-150 to 1e150", Recipe { units: 150.0, ..plain })?,
        case("weighted", Recipe { weighted: true, layout: Layout::ColumnMajor, ..plain })?,
        case("correlated 0.9", Recipe { correlation: 0.9, ..plain })?,
        case(
            "sorted, heavy tails, rare dummy",
            Recipe { sorted: true, tails: 2.5, rare: true, units: 4.0, ..Recipe::new(3000, 6) },
        )?,
        case("exact fit", Recipe { noise: 0.0, ..plain })?,
        Case { hard: true, ..case("dependent columns", Recipe { dependent: 2, ..plain })? },
    ];
    cases.push(case("no intercept", plain.clone())?);
    cases.last_mut().expect("just pushed").data.intercept = false;
    for (condition, digits, noise) in
        [(1e3, 14.0, 1.0), (1e6, 14.0, 1e-6), (1e6, 14.0, 1e3), (1e9, 12.0, 1.0), (1e11, 8.0, 1.0)]
    {
        let name = format!("condition {condition:.0e}, noise {noise:.0e}");
        cases.push(Case { digits, hard: true, ..case(&name, Recipe { condition, noise, ..Recipe::new(200, 6) })? });
    }
    let tall =
        Recipe { correlation: 0.6, support: 4, units: 2.0, offset: 30.0, weighted: true, ..Recipe::new(300, 10) };
    let wide = Recipe { support: 3, ..Recipe::new(15, 36) };
    let factors = |count: usize| (0..count).map(|j| if j == 2 { 0.0 } else { 1.0 + (j % 3) as f64 }).collect();
    for (kind, penalty) in [
        ("ridge", Penalty::ridge(0.3)),
        ("lasso", Penalty::lasso(0.3)),
        ("elastic net", Penalty::elastic_net(0.3, 0.5)),
    ] {
        let forms = [
            ("tall", &tall, penalty.clone()),
            ("raw", &Recipe { units: 0.5, ..tall.clone() }, penalty.clone().standardize(false)),
            ("factors", &tall, penalty.clone().factors(factors(10))),
            ("wide", &wide, penalty.clone()),
            ("wide, factors", &wide, penalty.factors(factors(36))),
        ];
        for (form, recipe, penalty) in forms {
            let hard = recipe.columns > recipe.rows;
            cases.push(Case { penalty, digits: 10.0, hard, ..case(&format!("{kind}, {form}"), recipe.clone())? });
        }
    }
    Ok(cases)
}
