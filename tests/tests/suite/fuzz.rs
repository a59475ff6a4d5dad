//! Damaged formulas and files give an answer or an error, never a panic.

use std::panic::catch_unwind;
use std::path::Path;

use leastsq::tables::{Error, Regression, Request};
use rand::RngExt;
use rand::seq::IndexedRandom;

use crate::{rng, seeds};

const TABLE: &str = "y,x,z,g\n4,1.5,2,a\n6,2.5,7,a\n9,4,1,a\n3,1,9,a\n14,1.5,3,b\n17,3,8,b\n22,5.5,2,b\n11,7,4,b\n";

/// Replaces a few short stretches of `original` with some of the `pieces`.
fn damage(original: &str, pieces: &[&[u8]], seed: u64) -> Vec<u8> {
    let (mut rng, mut bytes) = (rng(seed), original.as_bytes().to_vec());
    for _ in 0..rng.random_range(1..4) {
        let start = rng.random_range(0..=bytes.len());
        let end = bytes.len().min(start + [0, 0, 1, 2, 9].choose(&mut rng).unwrap());
        bytes.splice(start..end, pieces.choose(&mut rng).unwrap().iter().copied());
    }
    bytes
}

/// Whether the fit succeeds.
fn survives(file: &Path, formula: &str) -> bool {
    let fit = || -> Result<_, Error> {
        let request = Request::new(formula.parse()?);
        Regression::new(&request.open(&[file], Default::default())?, &request)?.summary(0.95, None)
    };
    let outcome = catch_unwind(|| fit().map(|summary| summary.coefficients.len()).map_err(|error| error.to_string()));
    outcome.unwrap_or_else(|_| panic!("{formula:?} on \"{}\"", std::fs::read(file).unwrap().escape_ascii())).is_ok()
}

#[test]
fn damaged_formulas_never_panic() {
    let pieces = "|+|-|*|:|/|^|^2|^99|(|)|~|.|,|0|1|-1|1e400|.5|`|\"|'|=| |x|y|g|é|%in%|I(|log(|poly(x, 2)|factor(|offset(z)|+ 0";
    let pieces: Vec<&[u8]> = pieces.split('|').map(str::as_bytes).collect();
    let originals = ["y ~ x + g", "log(y) ~ poly(x, 2) * factor(g)", "y ~ (x + z + g)^2 - 1", "y ~ . + I(x^2 / z)"];
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, TABLE).unwrap();
    let formula = |seed| String::from_utf8_lossy(&damage(originals[seed as usize % 4], &pieces, seed)).into_owned();
    let fitted = seeds(3000).filter(|&seed| survives(file.path(), &formula(seed))).count();
    assert!(fitted > 50, "only {fitted} formulas got past the parser");
}

#[test]
fn damaged_files_never_panic() {
    let pieces = b"_,_;_\t_ _\"_\"\"_\n_\r_\r\n_\0_\xff_\xef\xbb\xbf_\xc3\xa9_\x1f\x8b_NA_-_._e_1e308_1e-320_%_$_#_sep=_2020-01-31_Total";
    let pieces: Vec<&[u8]> = pieces.split(|&byte| byte == b'_').collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    let fitted = seeds(3000).filter(|&seed| {
        std::fs::write(&file, damage(TABLE, &pieces, seed)).unwrap();
        survives(file.path(), ["y ~ x + g", "y ~ ."][seed as usize % 2])
    });
    assert!(fitted.count() > 50, "too few files got past the reader");
}
