//! How cells are read as labels, dates and numbers, in training rows and in new ones.

use serde_json::json;

use crate::{Desk, assert_agrees, lookup};

/// A table of `y` and `x` in which the response is each cell's index.
fn write_column(desk: &Desk, name: &str, cells: &[&str]) {
    let rows: String = cells.iter().enumerate().map(|(index, cell)| format!("{index},\"{cell}\"\n")).collect();
    desk.write(name, format!("y,x\n{rows}{rows}"));
}

fn get_notices(desk: &Desk, line: &str) -> String {
    String::from_utf8(desk.run(line).stderr).unwrap()
}

#[test]
fn dates_in_any_settled_form_are_days_since_1970() {
    let desk = Desk::new();
    // 1971-01-12 is day 376.
    let forms = [
        (["1971-01-12", "1971-01-13"], ""),
        (["1971/1/12", "1971/1/13"], ""),
        (["1971-01-12T02:00:00+02:00", "1971-01-13 00:00:00.000Z"], ""),
        (["12.01.1971", "13.01.1971"], ""),
        (["1/12/1971 12:00 AM", "1/13/1971 0:00"], ""),
        (["12-Jan-1971", "13-JAN-1971"], ""),
        (["January 12, 1971", "Jan 13, 1971"], ""),
        (["12/01/71", "13/01/71"], "--date-format %d/%m/%y"),
    ];
    for (cells, option) in forms {
        write_column(&desk, "t.csv", &cells);
        let fit = desk.json(&format!("fit t.csv y~x {option}"));
        assert_agrees(&fit, "coefficients.estimate", [-376, 1], 1e-14);
        assert!(fit["notices"].to_string().contains("days since 1970-01-01"));
    }
    desk.refuses("fit t.csv y~x", 1, &["line 2", "%d/%m/%y"]);
    desk.refuses("fit t.csv y~x --date-format dd/mm/yy", 1, &["strftime"]);
    write_column(&desk, "t.csv", &["1971-01-12", "1971-01-13", "1971-02-30"]);
    desk.refuses("fit t.csv y~x", 1, &["line 4", "1971-02-30", "not a date"]);
    let fit = desk.json("fit t.csv 'y ~ I(x > \"1971-01-12\")' --missing 1971-02-30");
    assert_agrees(&fit, "coefficients.estimate", [0, 1], 1e-14);
}

#[test]
fn a_late_row_settles_the_order_of_day_and_month() {
    let desk = Desk::new();
    desk.write("t.csv", format!("y,x\n{}12,13/01/1970\n", "0,01/01/1970\n1,02/01/1970\n".repeat(400_000)));
    assert_agrees(&desk.json("fit t.csv y~x"), "coefficients.1.estimate", 1, 1e-14);
}

#[test]
fn a_model_applies_its_options_only_where_new_rows_are_ambiguous() {
    let desk = Desk::new();
    let predict = |cells: &str| {
        desk.write("new.csv", format!("x\n{cells}\n"));
        lookup(&desk.json("predict m.json new.csv"), "predictions.0.fit").as_f64().unwrap()
    };
    write_column(&desk, "t.csv", &["0 kg", "1.000 kg", "2.000 kg"]);
    desk.stdout("fit t.csv y~x --thousands . --unit kg --save m.json");
    for (cells, expected) in [("2.500 kg", 2.5), ("2.500\n0.5", 0.0025), ("\"2.500,5\"", 2.5005)] {
        assert!((predict(cells) - expected).abs() < 1e-12, "{cells}");
    }
    write_column(&desk, "t.csv", &["01/01/1970", "02/01/1970"]);
    desk.stdout("fit t.csv y~x --date-format %d/%m/%Y --save m.json");
    for (cells, expected) in [("01/02/1970", 31.0), ("01/02/1970\n01/13/1970", 1.0), ("1970-01-05", 4.0)] {
        assert!((predict(cells) - expected).abs() < 1e-12, "{cells}");
    }
    desk.write("new.csv", "x\n19700105\n");
    desk.refuses("predict m.json new.csv", 1, &["19700105", "not a date"]);
}

#[test]
fn labels_are_told_from_numbers_that_need_an_option() {
    let desk = Desk::new();
    let labels: [&[&str]; 6] = [
        &["4th", "5th", "6th"],
        &["(0,25]", "(25,50]", "(50,75]"],
        &["50+", "60+", "70+"],
        &["1 year", "2 years", "5 years"],
        &["1.10", "a", "b"],
        &["MDL 72222", "Placebo", "none"],
    ];
    for cells in labels {
        write_column(&desk, "t.csv", cells);
        let fit = desk.json("fit t.csv y~x");
        assert_eq!(lookup(&fit, "coefficients.1.name"), format!("x{}", cells[1]));
        assert_agrees(&fit, "coefficients.2.estimate", 2, 1e-14);
    }
    let ambiguous: [(&[&str], &str); 4] = [
        (&["12 kg", "1,300 kg", "15KG", "?"], "--unit"),
        (&["$5", "($4)", "$7"], "--unit"),
        (&["1", "2", "many"], "--missing"),
        (&["?", "?", "?", "1", "2"], "--missing"),
    ];
    for (cells, remedy) in ambiguous {
        write_column(&desk, "t.csv", cells);
        desk.refuses("fit t.csv y~x", 1, &[remedy, "factor(x)"]);
    }
}

#[test]
fn na_can_be_a_level_while_it_stays_missing_among_numbers() {
    let desk = Desk::new();
    desk.write("t.csv", "y,x\n1,EU\n5,NA\nNA,EU\n9,\n3,EU\n");
    let fit = desk.json("fit t.csv y~x --keep-na --save m.json");
    assert_agrees(&fit, "coefficients.estimate", [2, 3], 1e-14);
    assert_agrees(&desk.json("predict m.json t.csv"), "predictions.fit", json!([2, 5, 2, null, 2]), 1e-14);
}

#[test]
fn unicode_forms_of_one_level_or_name_are_equal() {
    let desk = Desk::new();
    desk.write("t.csv", "y,re\u{301}gion\n1,caf\u{e9}\n3,cafe\u{301}\n7,tea\n");
    for term in ["r\u{e9}gion", "I(r\u{e9}gion != \"cafe\u{301}\")"] {
        assert_agrees(&desk.json(&format!("fit t.csv 'y ~ {term}'")), "coefficients.estimate", [2, 5], 1e-14);
    }
}

#[test]
fn conditions_combine_and_ambiguous_formulas_are_refused() {
    let desk = Desk::new();
    write_column(&desk, "t.csv", &["2", "3", "4", "5"]);
    for (condition, expected) in [("x > 2 & x < 4", 1.0), ("x < 3 | x > 3 & x < 5", 1.0), ("!x > 3", 0.5)] {
        let fit = desk.json(&format!("fit t.csv 'y ~ 0 + I({condition})'"));
        assert_agrees(&fit, "coefficients.1.estimate", expected, 1e-14);
    }
    desk.refuses("fit t.csv 'y ~ I(2 < x < 4)'", 1, &["2 < x & x < 4"]);
    desk.refuses("fit t.csv 'y ~ x + X'", 1, &["\"x\"", "\"X\""]);
    desk.refuses("fit t.csv 'y ~ relevel(x, ref = 3)'", 1, &["ref = \"3\"", "ref = \"4\""]);
    for (reference, expected) in [("\"3\"", 1), ("5", 3)] {
        let fit = desk.json(&format!("fit t.csv 'y ~ relevel(x, ref = {reference})'"));
        assert_agrees(&fit, "coefficients.0.estimate", expected, 1e-14);
    }
    desk.write("both.csv", "y,x,X\n1,1,5\n2,2,3\n");
    desk.write("upper.csv", "X\n5\n");
    desk.stdout("fit both.csv y~x --save m.json");
    desk.refuses("predict m.json upper.csv", 1, &["no column \"x\""]);
}

#[test]
fn a_total_needs_numbers_that_confirm_its_label() {
    let desk = Desk::new();
    let rows = "a,1,2\nb,3,4\nc,2,7\nd,6,1\n";
    desk.write("t.csv", format!("g,x,y\n{rows}Subtotal,3,14\n{rows}Subtotal,3,14\nGrand total,3,28\n"));
    desk.refuses("fit t.csv y~x", 1, &["line 6", "Subtotal"]);
    desk.write("t.csv", format!("g,x,y\nall,12,14\n{rows}"));
    desk.refuses("fit t.csv y~x", 1, &["line 2", "totals"]);
    desk.write("t.csv", format!("g,x,y\n{rows}Total,5,9\n"));
    let fit = desk.json("fit t.csv y~x");
    assert!(fit["n_rows"] == 5 && fit["notices"].to_string().contains("Total"));
}

#[test]
fn every_command_reports_the_rows_that_it_skips() {
    let desk = Desk::new();
    desk.write("t.csv", format!("Title\ny,x\n,\n1,NA\n{}", "1,2\n4,3\n2,7\n5,1\n".repeat(3)));
    desk.write("e.toml", "solvers = [\"direct\"]\n[[files]]\npath = \"t.csv\"\nformula = \"y ~ x\"\n");
    let commands = ["fit --save m.json", "check", "anova", "cv", "compare --solver direct"];
    let lines = commands.map(|command| format!("{command} t.csv y~x")).into_iter();
    for line in lines.chain(["score m.json t.csv", "experiment e.toml"].map(str::to_owned)) {
        let notices = get_notices(&desk, &line);
        assert!(
            ["line 2", "1 empty row", "dropped 1 row"].iter().all(|text| notices.contains(text)),
            "{line}: {notices}"
        );
    }
    let notices = get_notices(&desk, "predict m.json t.csv");
    assert!(notices.contains("line 2") && notices.contains("2 of 14 rows"), "{notices}");
}

#[test]
fn a_blank_line_is_a_row_of_a_table_of_one_column() {
    let desk = Desk::new();
    write_column(&desk, "t.csv", &["0", "1"]);
    desk.stdout("fit t.csv y~x --save m.json");
    for line_end in ["\n", "\r\n", "\r"] {
        desk.write("new.csv", "x\n\n2\n\n\n3\n\n".replace('\n', line_end));
        assert_eq!(desk.stdout("predict m.json new.csv"), "row,y\n1,\n2,2.0\n3,\n4,\n5,3.0\n");
    }
}

#[test]
fn directory_names_are_columns() {
    let desk = Desk::new();
    for (directory, y) in [("year=1/g=a%20b", 3), ("year=2/g=a%20b", 5), ("year=1/g=NA", 1), ("year=3/_tmp", 99)] {
        std::fs::create_dir_all(desk.path("t").join(directory)).unwrap();
        desk.write(&format!("t/{directory}/part.csv"), format!("y\n{y}\n"));
    }
    desk.write("t/_SUCCESS", "");
    let fit = desk.json("fit t 'y ~ .'");
    assert_eq!(lookup(&fit, "coefficients.name"), json!(["(Intercept)", "year", "ga b"]));
    assert_agrees(&fit, "coefficients.estimate", [-1, 2, 2], 1e-14);
    desk.refuses("fit t 'y ~ .' --rows t/rows.csv", 1, &["input directory"]);
}

#[test]
fn bytes_that_are_not_in_the_named_encoding_are_refused() {
    let desk = Desk::new();
    desk.write("t.csv", b"y,x\n1,a\n2,\x81\n3,a\n");
    desk.refuses("fit t.csv y~x --encoding shift_jis", 1, &["not valid", "--encoding"]);
}
