//! Generalised linear models and their resampling tests.
//!
//! `solver` maximises a `likelihood` over a `design`, eight fits at a time. Everything else decides what those
//! eight are: starting points in `fit`, resamples in `resampler`, trial values in `estimates`.

pub mod basis;
pub mod calibration;
pub mod cells;
mod correction;
mod design;
pub mod estimates;
pub mod exchange;
pub mod family;
pub mod fit;
mod fitted;
pub mod law;
mod likelihood;
pub mod matrix;
pub mod ordination;
mod pit_trap;
mod predictor;
mod refit;
mod resampler;
pub mod simulation;
mod solver;
mod special;
pub mod species;
mod support;
mod system;
pub mod tally;
pub mod test;
mod tweedie;
