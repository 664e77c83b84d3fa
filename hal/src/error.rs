//! The failures that a caller cannot foresee.

/// The result of a HAL call.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a HAL call, or a command that it started, failed. The text names the cause, in the driver's words if any.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend's library or driver is missing. The text gives the reason, then a semicolon and the remedy.
    #[error("{0}")]
    Unavailable(String),
    /// The device lacks an optional call, or an instruction of a module.
    #[error("not supported: {0}")]
    Unsupported(String),
    /// The device has run out of memory, or the host has while working for it.
    #[error("out of memory: {0}")]
    OutOfMemory(String),
    /// A module or a binary was rejected.
    #[error("the program did not build: {0}")]
    Build(String),
    /// A checking device saw a kernel do something that has no defined result, such as a data race.
    #[error("{0}")]
    Undefined(String),
    /// The device has stopped for good, and will touch no host memory again. Only releases may follow.
    #[error("the device was lost: {0}")]
    Lost(String),
    /// Any other failure of the driver.
    #[error("{0}")]
    Driver(String),
}
