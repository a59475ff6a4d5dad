//! Formulas that cannot be used. Those that can are among the cases from R.

use crate::Desk;

#[test]
fn faults_are_named() {
    let (desk, deep) = (Desk::new(), format!("y ~ {}x{}", "(".repeat(5000), ")".repeat(5000)));
    let faults = [
        ("y ~ x + * z", "y ~ x + * z\n          ^"),
        ("y x", "needs a ~"),
        ("~ x", "response is missing"),
        ("y ~ log(x", "closing )"),
        ("y ~ `x", "never closed"),
        ("y ~ x^2", "I(x^2)"),
        ("y ~ 2 * x", "I(2 * x)"),
        ("y ~ lg(x)", "log10"),
        ("y ~ stmap", "did you mean \"stamp\""),
        ("y ~ poly(x, 6)", "distinct values"),
        ("y ~ scale(flat)", "constant"),
        ("y ~ relevel(g, ref = \"q\")", "no level"),
        ("y ~ factor(flat)", "only the level"),
        ("y ~ log(g)", "not a number"),
        ("y ~ I(1/z)", "not finite"),
        ("y ~ 0", "nothing to fit"),
        (&deep, "64 deep"),
    ];
    for (formula, word) in faults {
        desk.refuses(&format!("fit data/six.csv '{formula}'"), 1, &[word]);
    }
    desk.refuses("fit data/wide.csv 'y ~ .^5'", 1, &["too large"]);
}
