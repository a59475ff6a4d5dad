//! Nothing is lost, and users' text stays text.

use crate::Desk;

#[test]
fn inputs_and_earlier_outputs_survive() {
    let desk = Desk::new();
    let before = desk.read("data/six.csv");
    desk.refuses("fit data/six.csv 'y ~ x' --save ./data/../data/six.csv", 1, &["also an input"]);
    desk.refuses("fit data/six.csv 'y ~ x' --save out --rows out", 1, &["another output"]);
    desk.refuses("fit data/six.csv 'y ~ x' --save no/m.json", 1, &["folder"]);
    desk.write("out.csv", "precious");
    desk.refuses("predict data/model-1.json data/penguins-unseen.csv --output out.csv --force", 1, &["Emperor"]);
    assert_eq!((desk.read("data/six.csv"), desk.read("out.csv")), (before, "precious".to_owned()));
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 3, "a draft was left behind");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error_and_a_closed_pipe_is_not() {
    let desk = Desk::new();
    desk.refuses("fit data/six.csv 'y ~ x' --save /dev/full", 1, &["No space left"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = desk.command(&["fit", "data/six.csv", "y ~ x"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn names_and_levels_stay_text() {
    let desk = Desk::new();
    let levels = ["<script>alert(1)</script>", "\u{1b}[31mred\u{9b}", "a|b\\input{c}"];
    desk.write(
        "t.csv",
        (0..30).fold("y,=1+1,g\n".to_owned(), |text, i| format!("{text}{},{},{}\n", i * i % 11, i % 7, levels[i % 3])),
    );
    let printed =
        |options: &str| desk.stdout(&format!("fit t.csv 'y ~ 0 + .' --report r.html --covariance c.csv {options}"));
    for text in [printed(""), printed("--json"), printed("--format csv"), desk.read("r.html"), desk.read("c.csv")] {
        assert!(text.contains("31mred") && !text.contains(['\u{1b}', '\u{9b}']));
    }
    assert!(desk.read("r.html").contains("&lt;script&gt;") && !desk.read("r.html").contains("<script"));
    assert!(
        printed("--format markdown").contains("\\<script\\>")
            && printed("--format latex").contains("a$|$b\\textbackslash{}input\\{c\\}")
    );
    desk.stdout("fit t.csv 'log1p(`=1+1`) ~ y' --save m.json");
    assert!(desk.stdout("predict m.json t.csv --scale response").starts_with("row,'=1+1\n"));
}

#[test]
fn the_trace_is_kept_on_divergence() {
    let desk = Desk::new();
    // One row, so each step takes the error from e to e - 3e, and the slope goes from 0 to 3, -3 and 9.
    desk.write("t.csv", "y,x\n1,1\n");
    desk.refuses("fit t.csv 'y ~ 0 + x' --solver gd --learning-rate 3 --trace trace.csv", 3, &["diverged"]);
    assert!(
        desk.read("trace.csv")
            .starts_with("epoch,loss,gradient_norm,x\n1,2.0,2.0,3.0\n2,8.0,4.0,-3.0\n3,32.0,8.0,9.0\n")
    );
}

#[test]
fn nonsense_settings_are_bad_usage() {
    let desk = Desk::new();
    for (options, word) in [
        ("--lasso -1", "negative"),
        ("--solver qq", "minibatch"),
        ("--solver sgd --momentum 2", "momentum"),
        ("--learning-rate 1", "auto"),
    ] {
        desk.refuses(&format!("fit data/six.csv 'y ~ x' {options}"), 2, &[word]);
    }
    desk.refuses("cv data/six.csv 'y ~ x' --folds 7", 1, &["folds", "6"]);
    desk.refuses(
        "anova examples/penguins.csv 'body_mass_g ~ species' 'body_mass_g ~ species + sex'",
        1,
        &["same rows"],
    );
    desk.refuses("anova examples/diabetes.csv 'target ~ bmi' 'target ~ bp + sex'", 1, &["not contained"]);
}

#[test]
fn a_run_that_is_killed_while_it_writes_leaves_the_old_file() {
    let desk = Desk::new();
    desk.write("t.csv", format!("y,x\n{}", "1,2\n4,3\n2,7\n".repeat(400_000)));
    desk.stdout("fit t.csv 'y ~ x' --save m.json");
    let started = std::time::Instant::now();
    desk.stdout("predict m.json t.csv --output whole.csv");
    let (duration, whole) = (started.elapsed(), desk.read("whole.csv"));
    for fifth in 1..5 {
        desk.write("out.csv", "old");
        let mut child =
            desk.command(&["predict", "m.json", "t.csv", "--output", "out.csv", "--force"]).spawn().unwrap();
        std::thread::sleep(duration * fifth / 5);
        child.kill().and_then(|()| child.wait()).unwrap();
        let found = desk.read("out.csv");
        assert!(found == "old" || found == whole, "{} of {} bytes", found.len(), whole.len());
    }
    #[cfg(target_os = "linux")]
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 6, "a draft was left behind");
}

#[test]
fn an_output_replaces_only_its_own_kind() {
    let (desk, table) = (Desk::new(), "name,x,y\na,1,2\nb,2,5\nc,4,6\n");
    desk.stdout("fit data/six.csv y~x --save m.json");
    let fit = |option: &str| format!("fit data/six.csv y~x {option}");
    let predict = "predict m.json data/six.csv --output".to_owned();
    let writers = ["--save", "--rows", "--covariance", "--trace", "--report"].map(fit).into_iter().chain([predict]);
    let writers: Vec<String> = writers.map(|writer| writer + " out").collect();
    desk.write("out", table);
    for writer in &writers {
        let before = desk.read("out");
        desk.refuses(writer, 1, &["out", "--force"]);
        assert_eq!(desk.read("out"), before);
        desk.stdout(&format!("{writer} --force"));
        desk.stdout(writer);
        desk.write("out", "");
        desk.stdout(writer);
    }
    for (content, writer) in [(table, &writers[2]), ("row,x\n1,2\n", &writers[5])] {
        desk.write("out", content);
        desk.refuses(writer, 1, &["--force"]);
    }
    (0..2).for_each(|_| drop(desk.stdout("check data/six.csv y~x --plots plots")));
    let mut permissions = desk.path("m.json").metadata().unwrap().permissions();
    permissions.set_readonly(true);
    std::fs::set_permissions(desk.path("m.json"), permissions).unwrap();
    desk.refuses("fit data/six.csv y~1 --save m.json --force", 1, &["read-only"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_closed_pipe_does_not_stop_the_other_outputs() {
    let (desk, (reader, writer)) = (Desk::new(), std::io::pipe().unwrap());
    drop(reader);
    let arguments = ["fit", "data/six.csv", "y ~ x", "--rows", "/dev/stdout", "--save", "m.json"];
    assert!(desk.command(&arguments).stdout(writer).status().unwrap().success());
    assert!(desk.read("m.json").contains("y ~ x"));
}

#[cfg(unix)]
#[test]
fn the_copy_of_standard_input_has_no_name() {
    let desk = Desk::new();
    let mut command = desk.command(&["fit", "-", "y ~ x"]);
    let mut child = command.env("TMPDIR", desk.path("")).stdin(std::process::Stdio::piped()).spawn().unwrap();
    // This is more than a pipe holds, so the copy exists once it is written.
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), "1,2\n".repeat(1 << 20).as_bytes()).unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 2);
}
