//! Generalised linear models and their resampling tests.
