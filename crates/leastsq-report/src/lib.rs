//! Turns results into documents, and documents into text, Markdown, LaTeX, CSV, HTML and SVG.
//!
//! Names and levels from users' files stay text in every one of those.

mod chart;
mod checks;
mod cv;
mod diagnostics;
mod document;
mod experiment;
mod fit;
mod html;
mod number;
mod race;
mod table;

pub use chart::{Chart, get_svg_prefix};
pub use checks::checks;
pub use cv::{cv, cv_charts};
pub use diagnostics::diagnostic_charts;
pub use document::Document;
pub use experiment::{experiment, get_results_prefix};
pub use fit::{anova, fit, scores};
pub use html::PAGE_PREFIX;
pub use number::exact;
pub use race::{race, race_charts};
pub use table::{Table, printable};
