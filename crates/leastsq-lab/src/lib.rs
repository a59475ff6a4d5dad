//! Tools for judging any [`leastsq_core::Solver`]: generated problems, an exact oracle, a conformance suite and races.

mod conformance;
mod entrant;
mod generate;
mod measure;
mod oracle;
mod race;
mod referee;
mod suite;

pub use conformance::{Case, Check, Outcome, conform};
pub use entrant::Entrant;
pub use generate::{Data, Layout, Recipe, Spectrum};
pub use measure::{Ending, Measurement, RaceSettings, measure};
pub use oracle::Oracle;
pub use race::{CurvePoint, Race, Standing, Status, race};
pub use referee::{Referee, Score};
pub use suite::standard_cases;
