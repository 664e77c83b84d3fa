//! What can go wrong.

use std::error::Error as StdError;
use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use crate::Fault;

/// The result of a call to Falx.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The sort of an [`Error`].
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
#[derive(Clone)]
pub struct Error(Arc<Details>);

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

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// What the HAL reported of the device, or of the backend, called `subject`.
    pub(crate) fn from_hal(error: &falx_hal::Error, subject: &str) -> Self {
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
        Self::new(kind, format!("{subject}: {error}"))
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

    /// Its sort.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where a kernel stopped, if that is the cause.
    pub fn fault(&self) -> Option<&Fault> {
        self.0.fault.as_ref()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self(Arc::new(Details { kind: ErrorKind::Fault, message: fault.to_string(), fault: Some(fault), source: None }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

/// Readable, since this is what `unwrap` and a failing `main` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl UnwindSafe for Error {}
impl RefUnwindSafe for Error {}
