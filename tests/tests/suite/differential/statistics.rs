//! Every statistic of an unpenalised fit, to eight digits, and the tests of its assumptions to six.

use dashu::rational::RBig;
use leastsq::stats::{Anova, AnovaType, Checks, Hypothesis, Inference, Robust, Term, check};
use leastsq::{Direct, Fit, Options, Problem};

use super::generator::{Sample, generate_sample};
use super::rational::*;
use super::{assert_relative, check_seeds};

const TOLERANCE: f64 = 1e-8;

/// The exact fit on the columns that are not aliased. Rows are multiplied by the square roots of their weights.
struct Reference {
    /// The index of each kept coefficient, with the intercept first if there is one.
    kept: Vec<usize>,
    root_weights: Vector,
    unweighted_columns: Vec<Vector>,
    columns: Vec<Vector>,
    response: Vector,
    coefficients: Vector,
    residuals: Vector,
    rss: RBig,
    /// The columns of `X (X'X)^-1`.
    sensitivities: Vec<Vector>,
    leverages: Vector,
}

impl Reference {
    fn new(sample: &Sample, fit: &Fit) -> Self {
        let ((root_weights, all_columns, y), first) = (convert_sample(sample), usize::from(sample.data.intercept));
        let kept = Vec::from_iter((0..all_columns.len()).filter(|&k| k < first || !fit.aliased.contains(&(k - first))));
        let unweighted_columns: Vec<Vector> = kept.iter().map(|&k| all_columns[k].clone()).collect();
        let columns: Vec<Vector> = unweighted_columns.iter().map(|column| multiply(column, &root_weights)).collect();
        let rows = transpose(&columns);
        let (solved_rows, response) = (solve_normal_equations(&columns, &[], &rows).0, multiply(&y, &root_weights));
        let sensitivities = transpose(&solved_rows);
        let coefficients: Vector = sensitivities.iter().map(|column| dot(column, &response)).collect();
        let residuals = compute_residuals(&columns, &coefficients, &response);
        let (rss, leverages) =
            (dot(&residuals, &response), rows.iter().zip(&solved_rows).map(|(a, b)| dot(a, b)).collect());
        Self {
            kept,
            root_weights,
            unweighted_columns,
            columns,
            response,
            coefficients,
            residuals,
            rss,
            sensitivities,
            leverages,
        }
    }

    fn get_df(&self) -> f64 {
        (self.response.len() - self.kept.len()) as f64
    }

    fn get_complement(&self, i: usize) -> f64 {
        to_f64(&(RBig::ONE - &self.leverages[i]))
    }

    /// The manual lets a robust error be withheld if one adjusted residual is about 1e12 times those behind it,
    /// or if those are only the rounding of the response.
    fn may_withhold(&self, sensitivities: &[RBig], kind: Option<Robust>, std_error: f64) -> bool {
        let power = match kind {
            None => return false,
            Some(Robust::Hc2) => 0.5,
            Some(Robust::Hc3) => 1.0,
            Some(_) => 0.0,
        };
        let adjust = |(i, residual): (usize, &RBig)| to_f64(residual).abs() / self.get_complement(i).powf(power);
        let largest = self.residuals.iter().enumerate().map(adjust).fold(0.0, f64::max);
        let rounding = f64::EPSILON * to_f64(&dot(&self.response, &self.response)).sqrt();
        (1e-11 * largest).max(rounding) * to_f64(&dot(sensitivities, sensitivities)).sqrt() > std_error
    }

    /// The variance of the linear function of the response with these sensitivities. It is NaN where undefined.
    fn compute_variance(&self, sensitivities: &[RBig], kind: Option<Robust>, clusters: &[u64]) -> f64 {
        let (scores, row_count) = (multiply(sensitivities, &self.residuals), self.response.len());
        let sum_squares = |power: i32| -> f64 {
            let get_divisor = |i: usize| Some(self.get_complement(i).powi(power)).filter(|&divisor| divisor > 0.0);
            scores.iter().enumerate().map(|(i, score)| to_f64(score).powi(2) / get_divisor(i).unwrap_or(f64::NAN)).sum()
        };
        match kind {
            None => to_f64(&(dot(sensitivities, sensitivities) * &self.rss)) / self.get_df(),
            Some(Robust::Hc0) => sum_squares(0),
            Some(Robust::Hc1) => sum_squares(0) * row_count as f64 / self.get_df(),
            Some(Robust::Hc2) => sum_squares(1),
            Some(Robust::Hc3) => sum_squares(2),
            Some(Robust::Cluster) => {
                let sum_cluster = |cluster| {
                    sum(scores.iter().zip(clusters).filter(|pair| *pair.1 == cluster).map(|pair| pair.0.clone()))
                };
                let squares: f64 = (0..CLUSTER_COUNT).map(|cluster| to_f64(&sum_cluster(cluster)).powi(2)).sum();
                squares * CLUSTER_COUNT as f64 / (CLUSTER_COUNT - 1) as f64 * (row_count - 1) as f64 / self.get_df()
            }
            Some(Robust::Hac(lags)) => {
                let get_term =
                    |lag: usize| dot(&scores, &scores[lag..]) * RBig::from((lags + 1 - lag) * (1 + lag.min(1)));
                to_f64(&sum((0..=lags).map(get_term))) / (lags + 1) as f64
            }
        }
    }
}

const CLUSTER_COUNT: u64 = 4;

fn fit_sample(problem: &Problem<'_>) -> (Fit, Inference) {
    let (fit, factor) = problem.fit_with_factor(&Direct, &Options::default()).unwrap();
    let inference = Inference::new(problem, &fit, factor.unwrap());
    (fit, inference)
}

fn list_terms(problem: &Problem<'_>) -> Vec<Term> {
    (0..problem.n_features()).map(|j| Term { label: j.to_string(), columns: j..j + 1, variables: vec![j] }).collect()
}

fn assert_errors_match(sample: &Sample, problem: &Problem<'_>, reference: &Reference) {
    let labels: Vec<u64> = (0..sample.data.y.len() as u64).map(|i| i % CLUSTER_COUNT).collect();
    let clusters: Vec<u64> = sample.used_rows.iter().map(|&i| labels[i]).collect();
    let kinds = [Robust::Hc0, Robust::Hc1, Robust::Hc2, Robust::Hc3, Robust::Cluster, Robust::Hac(2)];
    for kind in kinds.map(Some).into_iter().chain([None]) {
        let mut inference = fit_sample(problem).1;
        if let Some(kind) = kind {
            let mut sandwich = inference.robust(kind).unwrap();
            sandwich.add(problem, &labels).unwrap();
            inference = sandwich.finish();
        }
        let (estimates, name) = (inference.estimates(0.95).unwrap(), format!("{}: {kind:?}", sample.description));
        for (&k, sensitivities) in reference.kept.iter().zip(&reference.sensitivities) {
            match reference.compute_variance(sensitivities, kind, &clusters).sqrt() {
                expected
                    if estimates[k].std_error.is_none() && reference.may_withhold(sensitivities, kind, expected) => {}
                expected if expected > 0.0 => {
                    assert_relative(&format!("{name} error {k}"), estimates[k].std_error, expected, TOLERANCE)
                }
                _ => assert_eq!(estimates[k].std_error, None, "{name} error {k}"),
            }
        }
        let (last, names) = (reference.kept.len() - 1, Vec::from_iter((0..estimates.len()).map(|k| format!("b{k}"))));
        let text = format!("b{} + 2 * b{} = 1", reference.kept[0], reference.kept[last]);
        let combine = |first: &RBig, last: &RBig| first + last * RBig::from(2);
        let pairs = reference.sensitivities[0].iter().zip(&reference.sensitivities[last]);
        let sensitivities: Vector = pairs.map(|(a, b)| combine(a, b)).collect();
        let variance = reference.compute_variance(&sensitivities, kind, &clusters);
        if variance > 0.0 && !reference.may_withhold(&sensitivities, kind, variance.sqrt()) {
            let difference = to_f64(&(combine(&reference.coefficients[0], &reference.coefficients[last]) - RBig::ONE));
            let test = inference.test(&Hypothesis::parse(&text, &names, &[]).unwrap()).ok();
            assert_relative(
                &format!("{name} Wald F"),
                test.map(|test| test.f),
                difference.powi(2) / variance,
                4.0 * TOLERANCE,
            );
        }
    }
}

fn assert_summary_matches(name: &str, problem: &Problem<'_>, reference: &Reference) {
    let ((fit, inference), first, df) = (fit_sample(problem), usize::from(problem.has_intercept()), reference.get_df());
    let (overall, rss, row_count) = (inference.overall(), to_f64(&reference.rss), reference.response.len() as f64);
    let total = compute_rss(&reference.columns[..first], &reference.response).0;
    let (explained, slope_count) = (to_f64(&(&total - &reference.rss)), (reference.kept.len() - first) as f64);
    let log_weights: f64 = reference.root_weights.iter().map(|root| 2.0 * to_f64(root).ln()).sum();
    let log_likelihood = (log_weights - row_count * ((std::f64::consts::TAU * rss / row_count).ln() + 1.0)) / 2.0;
    assert_relative(&format!("{name}: sigma"), overall.sigma, (rss / df).sqrt(), TOLERANCE);
    // R-squared is a difference from 1, so its error is absolute.
    let tolerance = TOLERANCE + 1e-15 * to_f64(&total) / explained;
    assert_relative(&format!("{name}: R-squared"), fit.r_squared, explained / to_f64(&total), tolerance);
    assert_relative(&format!("{name}: F"), overall.f_statistic, explained / slope_count / (rss / df), tolerance);
    assert_relative(&format!("{name}: log-likelihood"), overall.log_likelihood, log_likelihood, TOLERANCE);
    if fit.aliased.is_empty() && problem.n_features() < 10 {
        let (summary, terms) = (problem.summary().unwrap(), list_terms(problem));
        let tables = [AnovaType::Sequential, AnovaType::Marginal]
            .map(|kind| Anova::new(&summary, first == 1, None, &terms, kind));
        for k in first..reference.kept.len() {
            let [before, after] = [k, k + 1].map(|end| compute_rss(&reference.columns[..end], &reference.response).0);
            let marginal =
                reference.coefficients[k].sqr() / dot(&reference.sensitivities[k], &reference.sensitivities[k]);
            for (table, expected) in tables.iter().zip([before - after, marginal]) {
                // A sum of squares matters only beside the residual variance.
                let tolerance = TOLERANCE * (1.0 + rss / df / to_f64(&expected)).min(1e100);
                assert_relative(
                    &format!("{name}: sum of squares {k}"),
                    table.rows[k - first].sum_sq,
                    to_f64(&expected),
                    tolerance,
                );
            }
        }
    }
}

fn assert_influence_matches(sample: &Sample, checks: &Checks, reference: &Reference) {
    let (df, rank, rss) = (reference.get_df(), reference.kept.len() as f64, to_f64(&reference.rss));
    assert_eq!(Vec::from_iter(checks.rows.iter().map(|row| row.row as usize - 1)), sample.used_rows);
    for (i, row) in checks.rows.iter().enumerate() {
        let (name, residual) = (format!("{}: row {i}", sample.description), &reference.residuals[i]);
        let (leverage, complement) = (to_f64(&reference.leverages[i]), reference.get_complement(i));
        assert_relative(&format!("{name} leverage"), row.leverage, leverage, TOLERANCE);
        if complement == 0.0 {
            assert_eq!((row.standardized, row.studentized, row.cooks_distance), (None, None, None), "{name}");
        } else if !residual.is_zero() {
            let scaled = to_f64(residual) / complement.sqrt();
            let other_squares = to_f64(&(&reference.rss - residual.sqr() / (RBig::ONE - &reference.leverages[i])));
            let distance = scaled.powi(2) / (rss / df) * leverage / complement / rank;
            assert_relative(
                &format!("{name} residual"),
                row.residual,
                to_f64(&(residual / &reference.root_weights[i])),
                TOLERANCE,
            );
            assert_relative(&format!("{name} standardized"), row.standardized, scaled / (rss / df).sqrt(), TOLERANCE);
            assert_relative(
                &format!("{name} studentized"),
                row.studentized,
                scaled / (other_squares / (df - 1.0)).sqrt(),
                TOLERANCE,
            );
            assert_relative(&format!("{name} Cook's distance"), row.cooks_distance, distance, TOLERANCE);
        }
    }
}

fn assert_assumption_tests_match(name: &str, has_intercept: bool, checks: &Checks, reference: &Reference) {
    let (Reference { columns, residuals, rss, root_weights, .. }, row_count) = (reference, reference.response.len());
    // A statistic near zero matters only beside its expected value, which is about 1.
    let assert_statistic = |test: &str, actual: Option<f64>, expected: f64| {
        assert_relative(&format!("{name}: {test}"), actual.map(|actual| actual + 1.0), expected + 1.0, 1e-6);
    };
    let differences = sum(residuals.windows(2).map(|pair| (&pair[1] - &pair[0]).sqr()));
    assert_statistic("Durbin-Watson", checks.independence.tests.durbin_watson.statistic, to_f64(&(differences / rss)));
    let lagged: Vector = std::iter::once(RBig::ZERO).chain(residuals[..row_count - 1].iter().cloned()).collect();
    let explained = RBig::ONE - compute_rss(&[&columns[..], &[lagged]].concat(), residuals).0 / rss;
    assert_statistic(
        "Breusch-Godfrey",
        checks.independence.tests.breusch_godfrey.statistic,
        row_count as f64 * to_f64(&explained),
    );
    let (ones, squares) = (vec![RBig::ONE; row_count], multiply(residuals, residuals));
    let test_variance = |features: &[Vector]| {
        let [total, residual] =
            [&[], features].map(|features| compute_rss(&[std::slice::from_ref(&ones), features].concat(), &squares).0);
        row_count as f64 * to_f64(&(RBig::ONE - residual / total))
    };
    let features = &reference.unweighted_columns[usize::from(has_intercept)..];
    assert_statistic("Breusch-Pagan", checks.homoscedasticity.tests.breusch_pagan.statistic, test_variance(features));
    // The rank rule can alias products that only one row's outliers separate, as their squares differ by 1e-14.
    let is_borderline = name.contains("outlying row") || (name.contains("dependence") && name.contains("outlier in x"));
    if let Some(actual) = checks.homoscedasticity.tests.white.statistic.filter(|_| !is_borderline) {
        let products = (0..features.len()).flat_map(|a| (0..=a).map(move |b| multiply(&features[a], &features[b])));
        assert_statistic(
            "White",
            Some(actual),
            test_variance(&Vec::from_iter(features.iter().cloned().chain(products))),
        );
    }
    let mean = sum(residuals.iter().cloned()) / RBig::from(row_count);
    let [second, third, fourth] = [2, 3, 4].map(|power| {
        residuals.iter().map(|value| to_f64(&(value - &mean)).powi(power)).sum::<f64>() / row_count as f64
    });
    let shape = third.powi(2) / second.powi(3) + (fourth / second.powi(2) - 3.0).powi(2) / 4.0;
    assert_statistic("Jarque-Bera", checks.normality.tests.jarque_bera.statistic, row_count as f64 / 6.0 * shape);
    let fitted: Vector = (0..row_count).map(|i| (&reference.response[i] - &residuals[i]) / &root_weights[i]).collect();
    let square = multiply(&multiply(&fitted, &fitted), root_weights);
    let (curved_rss, rank) = compute_rss(&[&columns[..], &[multiply(&square, &fitted), square]].concat(), residuals);
    let mut sorted = fitted.clone();
    sorted.sort();
    let centred: Vector =
        fitted.iter().map(|value| if has_intercept { value - &sorted[row_count / 2] } else { value.clone() }).collect();
    let [square, cube] =
        [2, 3].map(|power| multiply(&Vec::from_iter(centred.iter().map(|value| value.pow(power))), root_weights));
    // The manual counts a power as dependent within 1e-11 of its norm. Near that, either answer is right.
    let is_borderline = |columns: &[Vector], power: &Vector| {
        (1e-300..1e-16).contains(&to_f64(&(compute_rss(columns, power).0 / dot(power, power))))
    };
    match rank - columns.len() {
        0 => assert_eq!(checks.linearity.tests.reset.statistic, None, "{name}"),
        _ if is_borderline(columns, &square) || is_borderline(&[&columns[..], &[square]].concat(), &cube) => {}
        added => {
            // F is unbounded, so it is compared as the fraction of the squares that the powers explain.
            let get_fraction = |f: f64| f / (f + (row_count - rank) as f64 / added as f64);
            let actual = checks.linearity.tests.reset.statistic.map(|f| row_count as f64 * get_fraction(f));
            assert_statistic("RESET", actual, row_count as f64 * to_f64(&(RBig::ONE - curved_rss / rss)));
        }
    }
}

fn assert_inflation_matches(name: &str, first: usize, checks: &Checks, reference: &Reference) {
    for (index, &k) in reference.kept.iter().enumerate().skip(first) {
        let total = compute_rss(&reference.columns[..first], &reference.columns[index]).0;
        let expected = to_f64(&(total * dot(&reference.sensitivities[index], &reference.sensitivities[index])));
        assert_relative(
            &format!("{name}: VIF {k}"),
            checks.multicollinearity.tests.vif[k - first].value,
            expected,
            TOLERANCE,
        );
    }
}

#[test]
fn statistics_match_rational_arithmetic() {
    check_seeds(100, |seed| {
        let sample = generate_sample(seed, false);
        let (problem, name) = (sample.data.problem().unwrap(), &sample.description);
        let (fit, inference) = fit_sample(&problem);
        let reference = Reference::new(&sample, &fit);
        if fit.exact {
            let magnitude: f64 = (reference.columns.iter().zip(&reference.coefficients))
                .map(|(column, coefficient)| to_f64(&(dot(column, column) * coefficient.sqr())).sqrt())
                .sum();
            return assert!(to_f64(&reference.rss).sqrt() <= 2e-14 * magnitude, "{name}: the fit is not exact");
        }
        let checks = check(&problem, &inference, &list_terms(&problem), Default::default(), 0).unwrap();
        assert_summary_matches(name, &problem, &reference);
        assert_errors_match(&sample, &problem, &reference);
        assert_influence_matches(&sample, &checks, &reference);
        if problem.n_features() < 10 {
            assert_assumption_tests_match(name, problem.has_intercept(), &checks, &reference);
        }
        let spans_constant = compute_rss(&reference.columns, &reference.root_weights).0.is_zero();
        if spans_constant == problem.has_intercept() {
            assert_inflation_matches(name, usize::from(spans_constant), &checks, &reference);
        }
    });
}
