//! Files as people really save them.

use std::fmt::Write;

use crate::{Desk, assert_agrees, lookup};

/// By hand: the groups have a common slope of 2, and b lies 10 above a.
const CLEAN: &str = "y,x,g\n4,1.5,a\n6,2.5,a\n9,4,a\n14,1.5,b\n17,3,b\n22,5.5,b\n";

#[track_caller]
fn reads_as_clean(desk: &Desk, content: impl AsRef<[u8]>, options: &str) {
    desk.write("t.csv", content);
    assert_agrees(
        &desk.json(&format!("fit t.csv 'y ~ x + g' {options}")),
        "coefficients.estimate",
        [1.0, 2.0, 10.0],
        1e-14,
    );
}

#[test]
fn common_forms_give_the_clean_result() {
    let (desk, each_line) =
        (Desk::new(), |change: fn(&str) -> String| CLEAN.lines().map(|line| change(line) + "\n").collect::<String>());
    let forms = [
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN.replace(',', " "),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', "\n\n,,\n"),
        CLEAN.trim_end().to_owned(),
        CLEAN.replace("y,x,g", "Y,X,G"),
        format!("\u{feff}{CLEAN}"),
        format!("Sales, by \"region\"\nAs of May,,\n\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        format!("{CLEAN}NA,1,a\n1,n/a,a\n2,#N/A,a\n3,NaN,b\n4,2,null\n5,,b\n"),
        each_line(|line| format!("{line},")),
        each_line(|line| format!("\"{}\"", line.replace(',', "\",\"").replace('.', ","))),
        each_line(|line| format!("{line},\"say \"\"hi\"\",\nthen go\"")),
        each_line(|line| format!("5\" pipe,{line}")),
    ];
    forms.iter().for_each(|form| reads_as_clean(&desk, form, ""));
    reads_as_clean(
        &desk,
        "\u{feff}".encode_utf16().chain(CLEAN.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<u8>>(),
        "",
    );
}

#[test]
fn ambiguous_forms_are_named_and_an_option_settles_them() {
    let desk = Desk::new();
    let forms: [(String, &[&str], &str); 10] = [
        (format!("{CLEAN}3,-999.0,a\n3,?,a\n"), &["line 9", "--missing"], "--missing ? --missing=-999"),
        (format!("{CLEAN}\"2,001\",\"1,000\",a\n"), &["line 8", "1,000", "--thousands"], "--thousands ,"),
        (CLEAN.replace("2.5", "2.5 kg"), &["line 3", "x", "2.5 kg", "--unit"], "--unit kg"),
        (CLEAN.replace("g\n", "g\nm,kg,type\n"), &["line 2", "kg", "--drop-lines 2"], "--drop-lines 2"),
        (format!("{CLEAN}72,18,Total\n"), &["line 8", "Total", "--drop-lines 8"], "--drop-lines 8"),
        (format!("{CLEAN}72,18,a\n"), &["line 8", "totals"], "--drop-lines 8"),
        (format!("{CLEAN}3,?,a\n"), &["line 8", "--missing"], "--missing ?"),
        (format!("{CLEAN}3,1\n"), &["line 8", "--pad-rows"], "--pad-rows"),
        (CLEAN.replace("4,a", "4,A"), &["\"A\"", "--level-case"], "--level-case fold"),
        (
            CLEAN.replace('\n', ",0\n").replace("g,0", "g,x"),
            &["duplicate", "--number-duplicates"],
            "--number-duplicates",
        ),
    ];
    for (content, words, option) in forms {
        desk.write("t.csv", &content);
        desk.refuses("fit t.csv 'y ~ x + g'", 1, words);
        reads_as_clean(&desk, content, option);
    }
}

#[test]
fn stray_quotes_swallow_no_rows() {
    let desk = Desk::new();
    let noted = |note: &str| {
        CLEAN.replace(",a\n", &format!(",a,{note}\n")).replace(",b\n", ",b,\n").replace(",g\n", ",g,note\n")
    };
    reads_as_clean(&desk, noted("5\" pipe"), "");
    desk.write("t.csv", noted("\"open"));
    desk.refuses("fit t.csv 'y ~ x + g'", 1, &["quot", "line"]);
}

#[test]
fn a_named_encoding_is_decoded() {
    let desk = Desk::new();
    desk.write("t.csv", CLEAN.bytes().map(|byte| if byte == b'b' { 0xe9 } else { byte }).collect::<Vec<u8>>());
    desk.refuses("fit t.csv 'y ~ x + g'", 1, &["--encoding"]);
    assert_eq!(lookup(&desk.json("fit t.csv 'y ~ x + g' --encoding latin1"), "coefficients.2.name"), "gé");
}

#[test]
fn what_is_no_table_is_refused() {
    let (desk, rows) = (Desk::new(), |cell: fn(usize) -> String| {
        (0..40).fold("y,x\n".to_owned(), |text, i| format!("{text}{},{}\n", i % 7, cell(i)))
    });
    let forms: [(Vec<u8>, &str); 10] = [
        (Vec::new(), "no header"),
        (b"PK\x03\x04\0\0".to_vec(), "no workbook"),
        (b"\x89PNG\0\0".to_vec(), "not a text table"),
        (b"\x1f\x8b\x08\0\0\0\0\0\0\x03\xab".to_vec(), "cannot read"),
        (b"PAR1\x15\x04 cut short".to_vec(), "damaged"),
        (b"y,x\n1,\"2\n3,4\n5,6\n".to_vec(), "never closed"),
        (b"y,x\n1,caf\xe9\n2,tea\n".to_vec(), "UTF-8"),
        ([b"y,x\n1,".to_vec(), vec![b'7'; 40 << 20]].concat(), "over 16 MB"),
        (rows(|i| format!("01/{:02}/2024", 1 + i % 5)).into(), "--date-format"),
        (rows(|i| format!("id{i}")).into(), "identifier"),
    ];
    for (content, word) in forms {
        desk.write("t.csv", content);
        desk.refuses("fit t.csv 'y ~ x'", 1, &[word]);
    }
}

#[test]
fn several_files_gzip_parquet_and_standard_input_agree() {
    let desk = Desk::new();
    desk.write("a.csv", "y,x,g\n4,1.5,a\n6,2.5,a\n");
    desk.write("b.tsv", "g\tx\ty\na\t4\t9\nb\t1.5\t14\nb\t3\t17\nb\t5.5\t22\n");
    for files in ["a.csv b.tsv", "data/clean.csv.gz", "data/clean.parquet"] {
        assert_agrees(
            &desk.json(&format!("fit {files} 'y ~ x + g'")),
            "coefficients.estimate",
            [1.0, 2.0, 10.0],
            1e-14,
        );
    }
    desk.write("t.csv", CLEAN);
    let piped = desk
        .command(&["fit", "-", "y ~ scale(x) + g"])
        .stdin(std::fs::File::open(desk.path("t.csv")).unwrap())
        .output()
        .unwrap();
    assert_eq!(String::from_utf8(piped.stdout).unwrap(), desk.stdout("fit t.csv 'y ~ scale(x) + g'"));
}

/// More short files than one wave takes, with empty and compressed ones among them.
#[test]
fn many_short_files_keep_their_order_and_their_names() {
    let (desk, mut names, mut wanted) = (Desk::new(), Vec::new(), Vec::new());
    for i in 0..700 {
        let (name, y) = (format!("{i}.csv"), f64::from(11 + 2 * i));
        desk.write(&name, if i % 9 == 0 { "y,x,g\n".to_owned() } else { format!("g;x;y\nb;{i};{y}\n") });
        names.push(name);
        wanted.extend((i % 9 != 0).then_some(y));
        if i % 600 == 50 {
            names.push(if i == 50 { "data/clean.parquet" } else { "data/clean.csv.gz" }.to_owned());
            wanted.extend([4.0, 6.0, 9.0, 14.0, 17.0, 22.0]);
        }
    }
    let files = names.join(" ");
    let fit = desk.json(&format!("fit {files} 'y ~ x + g' --save model.json"));
    assert_agrees(&fit, "coefficients.estimate", [1.0, 2.0, 10.0], 1e-12);
    let predictions = desk.stdout(&format!("predict model.json {files}"));
    let last_field = |line: &str| line.rsplit(',').next().unwrap().parse::<f64>().unwrap().round();
    assert_eq!(predictions.lines().skip(1).map(last_field).collect::<Vec<_>>(), wanted);
    for name in ["300.csv", "400.csv"] {
        desk.write(name, "y,x,g\n1,2,a\n1,2\n");
    }
    desk.refuses(&format!("fit {files} 'y ~ x + g'"), 1, &["300.csv", "line 3"]);
}

/// Enough numbers to be streamed, with timestamps, a twin column and a level that only the last row has.
#[test]
fn streamed_and_held_fits_agree() {
    let (desk, mut text) = (Desk::new(), "y,t,a,twin,w,g\n".to_owned());
    for i in 0..1_200_000_u64 {
        let (a, noise, group) = (i * i % 1009, i * 7919 % 101, if i == 1_199_999 { 9 } else { i % 3 });
        writeln!(
            text,
            "{},{},{a},{a}.00000{},{},g{group}",
            i / 1000 + 3 * a + noise + group,
            1_700_000_000 + i,
            i * i % 7,
            i % 4
        )
        .unwrap();
    }
    desk.write("t.csv", &text);
    for model in [
        "'y ~ t + a + g' --weights w --robust hc1",
        "'y ~ t + a + twin + w + g'",
        "'y ~ poly(t, 2) + a + w + twin:g' --lasso 0.1",
    ] {
        // A report needs the rows, so it holds them.
        let (streamed, held) =
            (desk.json(&format!("fit t.csv {model}")), desk.json(&format!("fit t.csv {model} --report r.html")));
        assert!(streamed["passes"] == 0.0 && held["passes"] != 0.0 && desk.read("r.html").len() < 2_000_000);
        assert_agrees(
            &streamed,
            "coefficients.estimate",
            lookup(&held, "coefficients.estimate"),
            if model.contains("lasso") { 1e-9 } else { 1e-13 },
        );
        assert_agrees(&streamed, "coefficients.std_error", lookup(&held, "coefficients.std_error"), 1e-9);
    }
    assert_eq!(
        desk.stdout("fit t.csv 'y ~ .' --json --threads 1"),
        desk.stdout("fit t.csv 'y ~ .' --json --threads 3")
    );
    desk.write("t.csv", text + "1,2,many,4,5,g1\n");
    desk.refuses("fit t.csv 'y ~ .'", 1, &["line 1200002", "many"]);
}

#[test]
fn an_option_does_not_excuse_what_stays_ambiguous() {
    let desk = Desk::new();
    desk.write("t.csv", CLEAN.replace("2.5", "\"1,2,3\""));
    desk.refuses("fit t.csv y~x --thousands ,", 1, &["line 3", "1,2,3"]);
    desk.write("t.csv", CLEAN);
    desk.refuses("fit t.csv t.csv y~x --drop-lines 2", 1, &["FILE:2"]);
}

#[test]
fn case_is_settled_in_comparisons_and_among_any_number_of_clusters() {
    let desk = Desk::new();
    desk.write("t.csv", "y,g\n1,a\n3,A\n7,b\n9,b\n");
    let line = "fit t.csv 'y ~ I(g == \"a\")'";
    desk.refuses(line, 1, &["--level-case"]);
    assert_agrees(&desk.json(&format!("{line} --level-case fold")), "coefficients.estimate", [8, -6], 1e-14);
    let rows: String = (0..200_000).map(|i| format!("{},{},firm{}\n", i % 7, i % 5, i / 2)).collect();
    desk.write("many.csv", format!("y,x,g\n{rows}1,1,FIRM99999\n"));
    desk.refuses("fit many.csv 'y ~ x' --cluster g", 1, &["FIRM99999", "--level-case"]);
}

#[test]
fn a_streamed_factor_of_many_levels_gives_each_level_its_mean() {
    let desk = Desk::new();
    let row = |i: u32| format!("{},g{:03},{}\n", i % 300 * 2 + i / 300 % 2 * 4, i % 300, 1 + i / 300 % 2 * 2);
    desk.write("t.csv", format!("y,g,w\n{}", (0..24_000).map(row).collect::<String>()));
    let wanted: Vec<u32> = (0..300).map(|level| if level == 0 { 3 } else { 2 * level }).collect();
    let found = desk.json("fit t.csv 'y ~ g' --weights w");
    assert!(found["route"].as_str().unwrap().contains("double-double"));
    assert_agrees(&found, "coefficients.estimate", wanted, 1e-15);
}

#[test]
fn marginal_tests_with_an_aliased_column_match_dropping_each_term() {
    let desk = Desk::new();
    let terms = ["AIRFLOW", "I(2 * AIRFLOW + WATERTEMP)", "WATERTEMP", "ACIDCONC"];
    let rss = |terms: &[&str]| {
        desk.json(&format!("fit examples/stackloss.csv 'STACKLOSS ~ {}'", terms.join(" + ")))["rss"].as_f64().unwrap()
    };
    let found = desk.json(&format!("anova examples/stackloss.csv 'STACKLOSS ~ {}' --type 2", terms.join(" + ")));
    assert_agrees(&found, "rows.df", [0, 0, 0, 1, 17], 0.0);
    assert_agrees(&found, "rows.3.sum_sq", rss(&terms[..3]) - rss(&terms), 1e-12);
}
