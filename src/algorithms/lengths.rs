//! Refuses arguments of the wrong length.

use falx::{Error, ErrorKind, Result};

/// Refuses two arguments of different lengths. Each is given as its name and its length.
pub(super) fn same(function: &str, (first, wanted): (&str, usize), (second, length): (&str, usize)) -> Result<()> {
    if length == wanted {
        return Ok(());
    }
    let message =
        format!("`{function}` was given {wanted} elements as `{first}` and {length} as `{second}`; slice one to fit");
    Err(Error::new(ErrorKind::Invalid, message))
}

pub(super) fn one(function: &str, (name, length): (&str, usize)) -> Result<()> {
    if length == 1 {
        return Ok(());
    }
    let message = format!("`{function}` needs one element as `{name}`, and was given {length}; pass a slice of one");
    Err(Error::new(ErrorKind::Invalid, message))
}
