//! The error type, which `falx` re-exports.
//!
//! The constructors that only Falx's own crates use are free functions, so that they are not methods of `falx::Error`.

mod failure;
mod fault;

use std::error::Error as StdError;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

pub use self::failure::Failure;
pub use self::fault::{Fault, fault};

/// The result of a call to Falx.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request makes no sense, and was refused.
    Invalid,
    /// The device lacks something that the request needs.
    Unsupported,
    /// The request goes past a limit of Falx or of the device.
    Limit,
    /// No device matches.
    NoDevice,
    /// The host or the device has no room, or the size is impossible.
    OutOfMemory,
    /// A kernel could not be compiled.
    Build,
    /// A kernel panicked, went out of bounds, or did something that a checking device rejects.
    Fault,
    /// A host task panicked.
    Panic,
    /// A wait could never have ended.
    Deadlock,
    /// The device has stopped for good.
    DeviceLost,
    /// The driver failed in some other way.
    Driver,
    /// The caller's own error, from [`Error::other`].
    Other,
}

/// Why a request was refused, or why a command failed. Clones are cheap.
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    kind: ErrorKind,
    message: String,
    fault: Option<Fault>,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

impl Error {
    /// An error with this kind and message, for a library that refuses a request as Falx would.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details { kind, message: message.into(), fault: None, source: None }))
    }

    /// Wraps an error of the caller's own, or a message, so that a host task or a scope can return it. The result
    /// shows the same text, and gives the original as its [`source`](StdError::source).
    pub fn other(error: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        let source = error.into();
        Self(Arc::new(Details {
            kind: ErrorKind::Other,
            message: source.to_string(),
            fault: None,
            source: Some(source),
        }))
    }

    /// The error's category.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where a kernel stopped, if that is the cause.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }
}

pub fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Invalid, message)
}

/// Converts an error that the HAL reported for the device or the backend called `subject`.
pub fn hal_error(error: &falx_hal::Error, subject: &str) -> Error {
    use falx_hal::Error as Hal;
    let kind = match error {
        Hal::Unavailable(_) => ErrorKind::NoDevice,
        Hal::Unsupported(_) => ErrorKind::Unsupported,
        Hal::OutOfMemory(_) => ErrorKind::OutOfMemory,
        Hal::Build(_) => ErrorKind::Build,
        Hal::Undefined(_) => ErrorKind::Fault,
        Hal::Lost(_) => ErrorKind::DeviceLost,
        _ => ErrorKind::Driver,
    };
    Error::new(kind, format!("{subject}: {error}"))
}

impl From<falx_hal::trace::Misuse> for Error {
    fn from(misuse: falx_hal::trace::Misuse) -> Self {
        invalid(misuse.to_string())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(Details { kind: ErrorKind::Fault, message: fault.to_string(), fault: Some(fault), source: None }))
    }
}

/// Shows the kind and the message as plain text, because this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}
