//! The binary, used as its users use it.

mod cases;
mod cells;
mod diagnostics;
mod extreme_inputs;
mod files;
mod formulas;
mod manual;
mod models;
mod outputs;
mod races;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A folder to run commands in, with copies of `examples/` and `data/`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        for (from, to) in [
            ("examples", "examples"),
            ("examples/experiments", "examples/experiments"),
            ("crates/leastsq-cli/tests/data", "data"),
        ] {
            std::fs::create_dir(desk.path(to)).unwrap();
            for file in std::fs::read_dir(root().join(from))
                .unwrap()
                .map(|entry| entry.unwrap().path())
                .filter(|file| file.is_file())
            {
                std::fs::copy(&file, desk.path(to).join(file.file_name().unwrap())).unwrap();
            }
        }
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, arguments: &[impl AsRef<str>]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_leastsq"));
        command.args(arguments.iter().map(AsRef::as_ref)).current_dir(self.0.path());
        command
    }

    /// Runs a line of arguments, quoted as for a shell.
    fn run(&self, line: &str) -> Output {
        self.command(&shlex::split(line).unwrap()).output().unwrap()
    }

    #[track_caller]
    fn stdout(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.stdout(&format!("{line} --json"))).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, status: i32, words: &[&str]) {
        let output = self.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(status), 0), "{line}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
    }
}

/// Follows a dotted path, which passes through lists unless a number picks an item.
fn lookup(value: &Value, path: &str) -> Value {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    match (value, key.parse::<usize>()) {
        _ if path.is_empty() => value.clone(),
        (Value::Array(items), Ok(index)) => lookup(&items[index], rest),
        (Value::Array(items), _) => items.iter().map(|item| lookup(item, path)).collect(),
        _ => lookup(value.get(key).unwrap_or_else(|| panic!("no {key} in {value}")), rest),
    }
}

fn agrees(found: &Value, wanted: &Value, relative: f64, absolute: f64) -> bool {
    match (found, wanted, found.as_f64().zip(wanted.as_f64())) {
        (_, _, Some((found, wanted))) => (found - wanted).abs() <= absolute.max(relative * wanted.abs()),
        (Value::Array(found), Value::Array(wanted), _) => {
            found.len() == wanted.len()
                && found.iter().zip(wanted).all(|(found, wanted)| agrees(found, wanted, relative, absolute))
        }
        _ => wanted == "*" || found == wanted,
    }
}

#[track_caller]
fn assert_agrees(document: &Value, path: &str, wanted: impl Into<Value>, relative: f64) {
    let (found, wanted) = (lookup(document, path), wanted.into());
    assert!(agrees(&found, &wanted, relative, 0.0), "{path}: found {found}, wanted {wanted}");
}
