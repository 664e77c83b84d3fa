//! Makes a plan that is too large an error, where an allocation would abort the process.

use std::hint::black_box;

use falx::{Error, ErrorKind, Result};

/// Collects a table that may be too large for the host.
pub(crate) fn table<T>(elements: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut table = reserved(elements.len())?;
    table.extend(elements);
    Ok(table)
}

/// Asks the host for several tables' memory at once. A system that overcommits may grant each of them alone, and then
/// end the process when they are filled.
pub(crate) fn check_host(bytes: usize) -> Result<()> {
    // The optimiser would remove an allocation that nothing uses.
    black_box(reserved::<u8>(bytes)?);
    Ok(())
}

fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let (mut vec, bytes) = (Vec::new(), count.saturating_mul(size_of::<T>()));
    let refusal = |_| Error::new(ErrorKind::OutOfMemory, format!("the host has no room for {bytes} bytes of tables"));
    vec.try_reserve_exact(count).map_err(refusal)?;
    Ok(vec)
}
