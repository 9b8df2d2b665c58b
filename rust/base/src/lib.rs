//! What every numerical crate shares.

pub mod control;
pub mod error;
pub mod lanes;
pub mod matrix;
pub mod normal;
pub mod random;

pub use control::Control;
pub use error::{Error, Result};
