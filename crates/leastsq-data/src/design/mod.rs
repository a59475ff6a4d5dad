//! From a formula and a table to numbers.

mod block;
mod calls;
mod dataset;
mod encoder;
mod evaluate;
mod formats;
mod inverse;
mod learner;
mod levels;
mod lookup;
mod names;
mod new_rows;
mod plan;
mod rounding;
mod rows;
mod survey;
mod totals;
mod transform;

pub use block::Block;
pub use dataset::{Dataset, Hold};
pub use encoder::{Encoder, TermInfo};
pub use learner::{Learner, Observation};
pub use plan::Roles;
pub use survey::RowCounts;
