//! `compare` and `experiment`.

use std::process::Stdio;

use serde_json::json;

use crate::{Desk, lookup};

#[test]
fn every_ending_is_shown_with_its_reason() {
    let entries = ["direct", "gd:learning_rate=9", "gd:epochs=3", "sgd:epochs=1000000000000", "normal"]
        .map(|entry| format!("--solver {entry}"));
    let race =
        Desk::new().json(&format!("compare data/condition-1e9.csv 'y ~ .' --time-limit 1 {}", entries.join(" ")));
    assert_eq!(lookup(&race, "solvers.status"), json!(["reached", "diverged", "missed", "timed_out", "failed"]));
    assert_eq!(race["recommended"], "direct");
    assert!(race["solvers"][0]["digits"].as_f64() >= Some(12.0) && race["solvers"][0]["peak_bytes"].as_u64() > Some(0));
    assert!(
        race["solvers"][2]["seconds"].is_null() && race["solvers"][2]["reason"].as_str().unwrap().contains("3 epochs")
    );
}

const SPEC: &str = "solvers = ['direct', { name = 'svrg', batch_size = [64, 128] }]
seeds = [1, 2]
[[problems]]
rows = [200, 400]
columns = [2, 5]
[[files]]
path = 'examples/engel.csv'
formula = 'foodexp ~ income'
lambda = 0.5
";

#[test]
fn a_killed_experiment_resumes_and_loses_nothing() {
    let desk = Desk::new();
    desk.write("e.toml", SPEC);
    let lines = || std::fs::read_to_string(desk.path("e-results/results.jsonl")).unwrap_or_default();
    let mut child = desk.command(&["experiment", "e.toml"]).stdout(Stdio::null()).spawn().unwrap();
    while lines().matches('\n').count() < 4 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    let kept = lines()[..=lines().rfind('\n').unwrap()].to_owned();
    desk.write("e-results/results.jsonl", format!("{kept}{{\"index\":9,\"prob"));
    let results = desk.json("experiment e.toml --report e.html");
    assert!(
        lines().starts_with(&kept)
            && lines().lines().count() == 31
            && desk.read("e-results/results.csv").lines().count() == 31
    );
    assert_eq!(lookup(&results, "results.index"), json!((0..30).collect::<Vec<_>>()));
    // The noise is 1, so that is about what a good fit leaves on new rows.
    assert!((0.8..1.25).contains(&results["results"][0]["held_out_rmse"].as_f64().unwrap()));
    desk.write("e.toml", SPEC.replace("400", "500"));
    desk.refuses("experiment e.toml", 1, &["another spec"]);
}

/// `data/results-1.jsonl` stands for what users have stored, and is never to be written again.
#[test]
fn results_of_format_version_1_open_whole() {
    let desk = Desk::new();
    let stored = desk.read("data/results-1.jsonl");
    let lines: Vec<serde_json::Value> = stored.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    desk.write("e.toml", lines[0]["spec"].as_str().unwrap());
    desk.write("results.jsonl", &stored);
    assert_eq!(desk.json("experiment e.toml --output ."), json!({ "environment": lines[0], "results": lines[1..] }));
}

#[test]
fn a_misspelt_key_is_named() {
    let desk = Desk::new();
    for (right, wrong) in
        [("seeds", "seedz"), ("columns", "colums"), ("batch_size", "batchsize"), ("formula", "formular")]
    {
        desk.write("e.toml", SPEC.replace(right, wrong));
        desk.refuses("experiment e.toml", 1, &[wrong]);
    }
}
