//! The species' statistics in the resamples of a community test. The caller says what moves, and does the counting.

pub mod curvature;
pub mod draws;
pub mod pit_trap;
mod refit;
pub mod scores;
