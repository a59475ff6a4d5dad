//! Turns errors into exceptions, and results into text.

use leastsq::tables;
use leastsq_report::Document;
use pyo3::create_exception;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

create_exception!(leastsq, Error, PyValueError, "The data, the formula or a setting cannot be used.");
create_exception!(leastsq, ConvergenceError, Error, "The solver could not reach its accuracy.");

pub fn exception(error: impl Into<tables::Error>) -> PyErr {
    match error.into() {
        tables::Error::Fit(error) if error.is_inaccuracy() => ConvergenceError::new_err(error.to_string()),
        tables::Error::Fit(error @ leastsq::Error::OutOfMemory { .. }) => PyMemoryError::new_err(error.to_string()),
        error => Error::new_err(error.to_string()),
    }
}

pub fn from_json<T: DeserializeOwned>(text: &str) -> PyResult<T> {
    serde_json::from_str(text).map_err(|error| Error::new_err(error.to_string()))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our types have only strings as keys")
}

/// A result as JSON, as text and as HTML.
pub type Rendered = (String, String, String);

pub fn render(data: &impl Serialize, document: &Document) -> Rendered {
    let notices = document.notices.iter().map(|notice| format!("Note: {}\n", leastsq_report::printable(notice)));
    (to_json(data), std::iter::once(document.text()).chain(notices).collect(), document.fragment())
}

/// The value that a word stands for.
pub fn choose<T: Copy>(name: &str, word: &str, choices: &[(&str, T)]) -> PyResult<T> {
    choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(word)).map(|choice| choice.1).ok_or_else(|| {
        let words: Vec<&str> = choices.iter().map(|choice| choice.0).collect();
        Error::new_err(format!("{name} is {word:?}, but must be one of {}", words.join(", ")))
    })
}
