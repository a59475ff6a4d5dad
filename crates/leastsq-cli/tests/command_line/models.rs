//! Saved models.

use serde_json::json;

use crate::{Desk, assert_agrees, lookup};

/// `data/model-1.json` stands for what users have saved, and is never to be written again.
#[test]
fn format_version_1_opens_whole() {
    // R: predict(lm(log(body_mass_g) ~ poly(flipper_length_mm, 2) + species, penguins), new, interval = "prediction")
    let found = Desk::new().json("predict data/model-1.json data/penguins-one.csv --interval prediction");
    assert_eq!(found["response"], "log(body_mass_g)");
    let wanted: Vec<f64> = serde_json::from_str(include_str!("../data/model-1-answer.json")).unwrap();
    ["fit", "lower", "upper"]
        .into_iter()
        .zip(wanted)
        .for_each(|(key, wanted)| assert_agrees(&found, &format!("predictions.0.{key}"), wanted, 1e-12));
}

#[test]
fn damaged_and_newer_models_are_refused() {
    let desk = Desk::new();
    let text = desk.read("data/model-1.json");
    let changes = [
        (text[..text.len() / 2].to_owned(), "damaged"),
        (text.replace("\"format_version\":1", "\"format_version\":3"), "newer"),
        (text.replace("\"variable\":1", "\"variable\":7"), "damaged"),
        (text.replace("\"level\":", "\"level\":1"), "damaged"),
        ("[1]".to_owned(), "no leastsq model"),
    ];
    for (content, word) in changes {
        desk.write("m.json", content);
        desk.refuses("predict m.json data/penguins-one.csv", 1, &[word]);
    }
}

#[test]
fn predictions_and_scores_match_a_calculation_by_hand() {
    let desk = Desk::new();
    desk.write("train.csv", "y,x\n1,0\n10,1\n100,2\n");
    desk.write("new.csv", "x,y\n3,990\nNA,5\n-1,2.1\n,7\n");
    desk.stdout("fit train.csv 'log10(y) ~ x' --save m.json");
    assert_eq!(desk.stdout("predict m.json new.csv"), "row,log10(y)\n1,3.0\n2,\n3,-1.0\n4,\n");
    assert_agrees(
        &desk.json("predict m.json new.csv --scale response"),
        "predictions.fit",
        json!([1000, null, 0.1, null]),
        1e-14,
    );
    let scores = desk.json("score m.json new.csv --scale response");
    for (key, wanted) in [("mae", 6.0), ("rmse", 52_f64.sqrt()), ("n_dropped", 2.0)] {
        assert_agrees(&scores, key, wanted, 1e-12);
    }
    desk.refuses("predict m.json new.csv --interval confidence", 1, &["exact"]);
}

#[test]
fn a_row_that_the_design_cannot_determine_is_flagged() {
    let desk = Desk::new();
    desk.write("new.csv", "x,tenth\n7,0.7\n7,0.9\n");
    desk.stdout("fit data/six.csv 'y ~ x + tenth' --save m.json");
    let flags: Vec<_> =
        desk.stdout("predict m.json new.csv").lines().map(|line| line.rsplit(',').next().unwrap().to_owned()).collect();
    assert_eq!(flags, ["undetermined", "false", "true"]);
}

#[test]
fn cross_validation_saves_its_refit() {
    let desk = Desk::new();
    let chosen = desk.json("cv examples/diabetes.csv 'target ~ .' --select 1se --l1-ratio 0.5,1 --save m.json");
    assert_eq!((&chosen["selected"], chosen["path"].as_array().map(Vec::len)), (&chosen["lambda_1se"], Some(200)));
    let fit = desk.json(&format!(
        "fit examples/diabetes.csv 'target ~ .' --elastic-net {} --l1-ratio {}",
        chosen["selected"], chosen["l1_ratio"]
    ));
    assert_agrees(&chosen, "coefficients.estimate", lookup(&fit, "coefficients.estimate"), 1e-12);
    assert_agrees(&desk.json("score m.json examples/diabetes.csv"), "r_squared", fit["r_squared"].clone(), 1e-12);
}

#[test]
fn an_empty_row_keeps_its_place_among_the_predictions() {
    let desk = Desk::new();
    desk.write("t.csv", "y,x\n3,1\n5,2\n7,3\n");
    desk.write("new.csv", "id,x\na,1\n,\nc,4\n");
    desk.stdout("fit t.csv y~x --save m.json");
    assert_eq!(desk.stdout("predict m.json new.csv"), "row,y\n1,3.0\n2,\n3,9.0\n");
}

#[test]
fn a_code_for_missing_stays_one_in_new_rows() {
    let desk = Desk::new();
    desk.write("t.csv", "y,x\n1,0\n3,1\n9,-999\n5,2\n");
    desk.stdout("fit t.csv 'y ~ x' --missing -999 --save m.json");
    assert_eq!(desk.stdout("predict m.json t.csv"), "row,y\n1,1.0\n2,3.0\n3,\n4,5.0\n");
}

#[test]
fn scores_hide_no_bad_prediction() {
    let desk = Desk::new();
    desk.write("t.csv", "y,a,b\n1,0,0\n11,1,2\n99,2,4\n");
    desk.stdout("fit t.csv 'log10(y) ~ a + b' --save m.json");
    desk.write("huge.csv", "y,a,b\n1,0,0\n5,1000,2000\n");
    desk.refuses("score m.json huge.csv --scale response", 1, &["row 2", "out of range"]);
    desk.write("apart.csv", "y,a,b\n1,0,0\n5,1,7\n");
    assert_eq!(desk.json("score m.json apart.csv")["n_undetermined"], 1);
}
