//! Every `leastsq` command in the manual and in `--help` runs.

use crate::{Desk, root};

/// Runs a page's commands in order. Text that the page shows beneath one must be in its output.
fn run_page(text: &str) -> usize {
    let (desk, mut output, mut count, mut fence) = (Desk::new(), String::new(), 0, "");
    for line in text.lines().map(str::trim) {
        if let Some(language) = line.strip_prefix("```") {
            fence = language;
        } else if fence == "text" {
            assert!(line == "..." || output.contains(line), "the output lacks {line:?}:\n{output}");
        } else if let Some(arguments) =
            line.strip_prefix("leastsq ").or(line.strip_prefix("cargo run --release -- ")).filter(|_| fence == "sh")
        {
            // The example experiments take minutes, so only their specs are read.
            if let Some(spec) = arguments.strip_prefix("experiment ").and_then(|rest| rest.split(' ').next()) {
                leastsq::experiment::Spec::parse(&desk.read(spec), &desk.path("")).map(drop).unwrap();
            } else {
                output = desk.stdout(arguments);
            }
            count += 1;
        }
    }
    count
}

#[test]
fn the_manual_is_true() {
    let pages = std::fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root().join("README.md")]);
    let pages = pages.filter(|page| page.extension().is_some_and(|end| end == "md"));
    assert!(pages.map(|page| run_page(&std::fs::read_to_string(page).unwrap())).sum::<usize>() >= 20);
}

#[test]
fn every_help_has_examples_that_run() {
    for command in
        ["", "fit", "predict", "score", "anova", "check", "cv", "compare", "experiment", "solvers", "completions"]
    {
        let help = Desk::new().stdout(&format!("{command} --help"));
        assert!(run_page(&format!("```sh\n{}", &help[help.rfind("\nExample").unwrap()..])) > 0, "{command}");
    }
}
