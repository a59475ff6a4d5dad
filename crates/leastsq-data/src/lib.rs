//! From files to tables, and from a formula and a table to a design matrix.
//!
//! A [`Table`] is read a chunk at a time on all cores. A [`Dataset`] holds a small one in memory and replays a large
//! one. The [`Encoder`] keeps what the formula learned, so that new rows are coded as the old ones were.

mod design;
mod error;
mod formula;
mod limits;
mod table;

pub use design::{Block, Dataset, Encoder, Hold, Learner, Observation, Roles, RowCounts, TermInfo};
pub use error::{Error, Place, Result};
pub use formula::Formula;
#[cfg(feature = "arrow")]
pub use table::UNREADABLE_KEY;
pub use table::{LevelCase, Progress, ReadOptions, ScanReport, Table};
