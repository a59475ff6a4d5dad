//! Rows of weight zero, single-precision columns, and too little memory.

use std::fmt::Write;

use crate::{Desk, assert_agrees, lookup};

#[test]
fn a_row_of_weight_zero_adds_no_level_and_moves_no_transform() {
    let (desk, mut text) = (Desk::new(), "y,x,g,w\n".to_owned());
    (1..30).for_each(|i| writeln!(text, "{},{i},{},{}", i * i % 17, ["b", "c"][i % 2], 1 + i % 3).unwrap());
    desk.write("clean.csv", &text);
    desk.write("coded.csv", text + "-999,-1e308,a,0\n");
    for model in ["'y ~ scale(x) + g' --robust hc3", "'y ~ log(x) + poly(x, 2) + g' --cluster w"] {
        let [actual, expected] =
            ["coded", "clean"].map(|file| desk.json(&format!("fit {file}.csv {model} --weights w")));
        assert_eq!(actual["coefficients"], expected["coefficients"]);
        assert!(actual["notices"].to_string().contains("weight zero") && actual["n_dropped"] == 0);
    }
}

#[test]
fn single_precision_dependences_survive_transforms_and_saving() {
    let desk = Desk::new();
    for (terms, rank) in [("scale(now) + scale(before) + scale(change)", 3), ("now + before + change + I(now^2)", 4)] {
        assert_agrees(&desk.json(&format!("fit data/single-8.csv 'y ~ {terms}'")), "rank", rank, 0.0);
    }
    desk.stdout("fit data/single-8.csv 'y ~ now + before + change' --save m.json");
    assert_agrees(&desk.json("score m.json data/single-8.csv"), "n_undetermined", 0, 0.0);
    desk.write("new.csv", "y,now,before,change\n1,3,2,1.01\n");
    assert_agrees(&desk.json("score m.json new.csv"), "n_undetermined", 1, 0.0);
}

#[test]
fn powers_of_a_single_precision_column_are_kept() {
    let (desk, mut text) = (Desk::new(), "y,x\n".to_owned());
    (0..80_u8).for_each(|i| writeln!(text, "{},{}", i % 7, 1000.0 + f32::from(i) / 7.0).unwrap());
    desk.write("t.csv", text);
    let expected = lookup(&desk.json("fit t.csv 'y ~ poly(x, 4)'"), "rss");
    let actual = desk.json("fit t.csv 'y ~ x + I(x^2) + I(x^3) + I(x^4)'");
    assert_agrees(&actual, "rank", 5, 0.0);
    assert_agrees(&actual, "rss", expected, 1e-10);
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_memory_is_status_1() {
    let (desk, mut text) = (Desk::new(), "y,g\n".to_owned());
    (0..40_000).for_each(|i| writeln!(text, "{},{}", i * i % 101, i % 3900).unwrap());
    desk.write("t.csv", text);
    // The check before the job fails under the first limit, and an allocation in it under the second.
    for kilobytes in [400_000, 800_000] {
        let script = format!("ulimit -v {kilobytes}; exec \"$0\" fit t.csv 'y ~ factor(g)' --threads 2");
        let mut command = std::process::Command::new("sh");
        let output =
            command.args(["-c", &script, env!("CARGO_BIN_EXE_leastsq")]).current_dir(desk.path("")).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && message.contains("out of memory"), "{}: {message}", output.status);
    }
}
