//! The one error type, converted to a Python exception at the boundary.

/// Why a computation gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The input cannot be analysed. The text is shown to the user.
    #[error("{0}")]
    Input(String),
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T> = std::result::Result<T, Error>;
