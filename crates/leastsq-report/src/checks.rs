//! The document for the five assumptions.

use leastsq::stats::{Assumption, Checks, Standing, Test};

use crate::number::{exact, probability, significant};
use crate::{Document, Table};

fn verdict<T>(name: &str, assumption: &Assumption<T>) -> Vec<String> {
    let word = match assumption.verdict {
        Standing::Ok => "ok",
        Standing::Violated => "VIOLATED",
        Standing::Unclear => "unclear",
        Standing::Skipped => "skipped",
    };
    [format!("{name}: {word}. {}", assumption.message)]
        .into_iter()
        .chain(assumption.remedy.iter().map(|remedy| format!("  {remedy}")))
        .collect()
}

/// The verdicts, the tests behind them, the inflation factors and the influential rows.
pub fn checks(formula: &str, checks: &Checks) -> Document {
    let Checks { linearity, independence, homoscedasticity, normality, multicollinearity, .. } = checks;
    let mut document = Document::new(formula);
    let verdicts = [
        verdict("Linearity", linearity),
        verdict("Independence", independence),
        verdict("Constant variance", homoscedasticity),
        verdict("Normal residuals", normality),
        verdict("No multicollinearity", multicollinearity),
    ];
    document.lines(verdicts.concat());
    let tests: [(&str, &Test); 8] = [
        ("RESET", &linearity.tests.reset),
        ("Durbin-Watson", &independence.tests.durbin_watson),
        ("Breusch-Godfrey", &independence.tests.breusch_godfrey),
        ("Breusch-Pagan", &homoscedasticity.tests.breusch_pagan),
        ("White", &homoscedasticity.tests.white),
        ("Shapiro-Wilk", &normality.tests.shapiro_wilk),
        ("Jarque-Bera", &normality.tests.jarque_bera),
        ("Anderson-Darling", &normality.tests.anderson_darling),
    ];
    let (mut table, mut data) = (Table::new(["Test", "Statistic", "p", "<"]), Table::new(["test", "statistic", "p"]));
    for (name, test) in tests {
        let note = test.skipped.as_ref().map_or(String::new(), |reason| format!("skipped: {reason}"));
        table.push([name.to_owned(), significant(test.statistic, 4), probability(test.p), note]);
        data.push([name.to_owned(), exact(test.statistic), exact(test.p)]);
    }
    document.table(table);
    if !multicollinearity.tests.vif.is_empty() {
        let mut table = Table::new(["Term", "Df", "VIF", "VIF for each df"]);
        for vif in &multicollinearity.tests.vif {
            table.push([vif.term.clone(), vif.df.to_string(), significant(vif.value, 3), significant(vif.per_df, 3)]);
        }
        document.table(table);
    }
    if !checks.influence.is_empty() {
        let mut table = Table::new(["Row", "Cook's distance", "Leverage", "Studentized residual"]);
        for row in &checks.influence {
            table.push([
                row.row.to_string(),
                significant(row.cooks_distance, 3),
                significant(row.leverage, 3),
                significant(row.studentized, 3),
            ]);
        }
        document.heading("Most influential rows");
        document.table(table);
    }
    document.data = Some(data);
    document
}
