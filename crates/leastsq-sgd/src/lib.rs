//! Iterative solvers: batch, stochastic and mini-batch gradient descent, SVRG and LSQR.
//!
//! Untuned, they work on centred and scaled columns without copying them, take their steps from the data, and stop
//! when the judge has proved the tolerance. The same seed gives the same bits for any number of threads.

mod batches;
mod descent;
mod full;
mod lanes;
mod lsqr;
mod monitor;
mod online;
mod preconditioner;
mod space;
mod stochastic;
mod svrg;

pub use descent::{Descent, Gd, MiniBatch, Schedule, Sgd};
pub use lsqr::Lsqr;
pub use online::Online;
pub use svrg::Svrg;
