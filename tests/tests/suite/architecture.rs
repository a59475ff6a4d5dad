//! The table of imports in `docs/architecture.md` is true.

use std::collections::{BTreeMap, BTreeSet};

type Imports = BTreeMap<String, BTreeSet<String>>;

fn documented() -> Imports {
    let names = |cell: &str| cell.split('`').skip(1).step_by(2).map(str::to_owned).collect::<BTreeSet<String>>();
    let rows = include_str!("../../../docs/architecture.md").lines().filter(|line| line.starts_with("| `leastsq"));
    rows.map(|row| row.split('|').collect::<Vec<_>>())
        .map(|cells| (names(cells[1]).pop_first().unwrap(), names(cells[3])))
        .collect()
}

fn actual() -> Imports {
    let output = std::process::Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version", "1"])
        .output()
        .unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |item: &serde_json::Value| item["name"].as_str().unwrap().to_owned();
    let imports = |package: &serde_json::Value| {
        let ours = package["dependencies"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|import| import["kind"].is_null() && import["path"].is_string());
        (name(package), ours.map(|import| name(import).trim_start_matches("leastsq-").to_owned()).collect())
    };
    let is_product = |package: &&serde_json::Value| {
        package["manifest_path"].as_str().unwrap().replace('\\', "/").contains("/crates/leastsq")
    };
    metadata["packages"].as_array().unwrap().iter().filter(is_product).map(imports).collect()
}

#[test]
fn crates_import_what_the_manual_says() {
    assert_eq!(actual(), documented());
}
