//! Command lines with answers from R, scikit-learn and exact arithmetic. Each case names its source.

use serde_json::Value;

use crate::{Desk, agrees, lookup};

fn run_cases(text: &str) {
    let desk = Desk::new();
    for (index, case) in serde_json::from_str::<Vec<Value>>(text).unwrap().iter().enumerate() {
        let commands = case["run"].to_string().replace("{tmp}/", &format!("{index}-"));
        let lines: Vec<Vec<String>> = serde_json::from_str(&commands).unwrap();
        let mut outputs: Vec<_> = lines.iter().map(|line| desk.command(line).output().unwrap()).collect();
        let output = outputs.pop().unwrap();
        for (line, earlier) in lines.iter().zip(outputs) {
            assert!(earlier.status.success(), "{line:?}: {}", String::from_utf8_lossy(&earlier.stderr));
        }
        let (name, message) = (&case["name"], String::from_utf8_lossy(&output.stderr).to_lowercase());
        assert_eq!(output.status.code().map(i64::from), case["status"].as_i64().or(Some(0)), "{name}: {message}");
        for word in case["message"].as_array().into_iter().flatten() {
            assert!(message.contains(&word.as_str().unwrap().to_lowercase()), "{name}: {message}");
        }
        for (path, wanted) in case["expect"].as_object().into_iter().flatten() {
            let found = lookup(&serde_json::from_slice(&output.stdout).unwrap(), path);
            let (relative, absolute) = (case["rtol"].as_f64().unwrap_or(1e-9), case["atol"].as_f64().unwrap_or(0.0));
            assert!(agrees(&found, wanted, relative, absolute), "{name}: {path} is {found}, not {wanted}");
        }
    }
}

macro_rules! topics {
    ($($topic:ident),*) => {$(
        #[test]
        fn $topic() {
            run_cases(include_str!(concat!("../cases/", stringify!($topic), ".json")));
        }
    )*};
}

topics!(
    basics,
    accuracy,
    gradient,
    penalties,
    tables,
    analysis,
    assumptions,
    more_from_r,
    precision,
    extremes,
    statistics,
    sources,
    inputs
);
