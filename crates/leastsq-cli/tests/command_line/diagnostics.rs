//! Verdicts, remedies and names that must not mislead.

use std::fmt::Write;

use crate::{Desk, assert_agrees, lookup};

/// `age` runs from 30 to 69, `near` is nearly `age`, and the errors grow with `age`.
fn write_ages(desk: &Desk) {
    let mut text = "y,age,age_squared,near,z,w\n".to_owned();
    for i in 0..400_u32 {
        let (age, z, error) = (f64::from(30 + i % 40), f64::from(i * 7 % 13), f64::from(i * i % 23) - 9.0);
        writeln!(
            text,
            "{},{age},{},{},{z},{}",
            (9.0 + error * age.powi(4) * 1e-8).exp(),
            age * age / 100.0,
            age + z / 10.0,
            1 + i % 2
        )
        .unwrap();
    }
    desk.write("t.csv", text);
}

#[test]
fn powers_and_products_of_a_column_are_no_violation() {
    let desk = Desk::new();
    write_ages(&desk);
    for (terms, expected) in [
        ("age + I(age^2)", "ok"),
        ("age + age_squared", "ok"),
        ("age * z", "ok"),
        ("age + I(age^2) + near", "violated"),
        ("(age + near) * w", "violated"),
        ("age:w + near:w", "violated"),
        ("age + I(age + z / 100)", "violated"),
    ] {
        let checks = desk.json(&format!("check t.csv 'y ~ {terms}'"));
        assert_agrees(&checks, "multicollinearity.verdict", expected, 0.0);
        let values = lookup(&checks, "multicollinearity.vif.value");
        assert!(values.as_array().unwrap().iter().any(|value| value.as_f64().unwrap() > 10.0), "{terms}: {values}");
    }
}

#[test]
fn a_remedy_leaves_out_what_the_model_does() {
    let desk = Desk::new();
    write_ages(&desk);
    let get_remedy = |arguments: &str| {
        lookup(&desk.json(&format!("check t.csv {arguments}")), "homoscedasticity.remedy").to_string()
    };
    let (plain, treated) = (get_remedy("'y ~ age'"), get_remedy("'log(y) ~ age' --weights w"));
    assert!(plain.contains("log()") && plain.contains("--weights"), "{plain}");
    assert!(treated.contains("--robust") && !treated.contains("log()") && !treated.contains("--weights"), "{treated}");
}

#[test]
fn equal_names_become_distinct_and_testable() {
    let desk = Desk::new();
    let fit = desk.json("fit data/same-name.csv 'y ~ relevel(dose, ref = \"control\") + dosehigh'");
    let line = "fit data/same-name.csv 'y ~ dose + dosehigh'";
    let names = lookup(&desk.json(line), "coefficients.name");
    assert!(names.to_string().contains(r#""dose[high]""#) && names.to_string().contains("`dosehigh`"), "{names}");
    let t = lookup(&fit, "coefficients.t").as_array().unwrap().last().unwrap().as_f64().unwrap();
    assert_agrees(&desk.json(&format!("{line} --test '`dosehigh` = 0'")), "test.f", t * t, 1e-12);
    desk.refuses(&format!("{line} --test 'dosehigh = 0'"), 1, &["ambiguous", "dose[high]"]);
}
