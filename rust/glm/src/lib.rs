//! Generalised linear models and their resampling tests.
//!
//! `solver` maximises a `likelihood` over a design, eight fits at a time. Everything else decides what those eight
//! are: starting points and trial values in `fit`, resamples in `community`, configurations in `ordination`,
//! species in `mixed`.

// A new family must be given an answer at every match, and never fall into a wildcard.
#![deny(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

pub mod community;
pub mod family;
pub mod fit;
mod likelihood;
pub mod mixed;
pub mod ordination;
mod solver;
