//! Inference, analysis of variance and checks of the assumptions, as data.
//!
//! Everything starts from a fit and the [`leastsq_core::Factor`] of its problem, so it is the same for every solver.

mod anova;
mod check;
pub mod distribution;
mod error;
mod hypothesis;
mod inference;
mod influence;
mod robust_covariance;
mod sandwich;
mod uncertainty;
mod whiten;

pub use anova::{Anova, AnovaRow, AnovaType, Term};
pub use check::{
    Assumption, Checks, Homoscedasticity, Independence, Linearity, ModelForm, Multicollinearity, Normality, Standing,
    Test, Vif, check,
};
pub use error::{Error, Result};
pub use hypothesis::Hypothesis;
pub use inference::{Estimate, FTest, Inference, Overall};
pub use influence::Influence;
pub use sandwich::{Robust, Sandwich};
pub use uncertainty::Uncertainty;
