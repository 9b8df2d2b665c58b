//! Generalised linear models and their resampling tests.
//!
//! `solver` maximises a `likelihood` over a design, eight fits at a time. Everything else decides what those eight
//! are: starting points and trial values in `fit`, resamples in `community`, configurations in `ordination`.

pub mod community;
pub mod family;
pub mod fit;
mod likelihood;
pub mod ordination;
mod solver;
