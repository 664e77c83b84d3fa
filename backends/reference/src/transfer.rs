//! Copies, fills and discards of boxes of bytes.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::storage::Storage;

pub(crate) type SharedStorage = Arc<Mutex<Storage>>;

/// Where the rows of a box lie.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub offset: usize,
    pub pitch: [usize; 2],
    pub extent: [usize; 3],
}

impl Rows {
    fn starts(self) -> impl Iterator<Item = usize> {
        let Self { offset, pitch, extent } = self;
        (0..extent[2]).flat_map(move |plane| (0..extent[1]).map(move |row| offset + plane * pitch[1] + row * pitch[0]))
    }
}

/// Host memory that the caller has lent until the command ends.
pub(crate) struct HostPointer(*mut u8);

// SAFETY: the caller of `HostPointer::new` leaves the bytes to whichever thread runs the command.
unsafe impl Send for HostPointer {}

impl HostPointer {
    /// # Safety
    ///
    /// The rows that the command names stay valid, and are left alone, until it has run or been dropped.
    pub unsafe fn new(start: *mut u8) -> Self {
        Self(start)
    }
}

pub(crate) enum Endpoint {
    Host(HostPointer),
    Device(SharedStorage),
}

/// Copies rows, together with their written flags.
pub(crate) fn copy(from: &Endpoint, from_rows: Rows, to: &Endpoint, to_rows: Rows) {
    let width = from_rows.extent[0];
    let rows = from_rows.starts().zip(to_rows.starts());
    match (from, to) {
        (Endpoint::Device(from), Endpoint::Device(to)) if Arc::ptr_eq(from, to) => {
            let mut storage = from.lock();
            rows.for_each(|(source, target)| storage.copy_within(target, source..source + width));
        }
        (Endpoint::Device(from), Endpoint::Device(to)) => {
            let (from, mut to) = (from.lock(), to.lock());
            rows.for_each(|(source, target)| to.copy_from(target, &from, source..source + width));
        }
        (Endpoint::Host(from), Endpoint::Device(to)) => {
            let mut to = to.lock();
            for (source, target) in rows {
                let row = to.bytes[target..target + width].as_mut_ptr();
                // SAFETY: the source row is lent to this command, and is no part of the device's storage.
                unsafe {
                    row.copy_from_nonoverlapping(from.0.add(source), width);
                    falx_hal::freeze(row);
                }
                to.written[target..target + width].fill(true);
            }
        }
        (Endpoint::Device(from), Endpoint::Host(to)) => {
            let from = from.lock();
            for (source, target) in rows {
                let row = &from.bytes[source..source + width];
                // SAFETY: the target row is lent to this command, and is no part of the device's storage.
                unsafe { to.0.add(target).copy_from_nonoverlapping(row.as_ptr(), width) };
            }
        }
        (Endpoint::Host(from), Endpoint::Host(to)) => {
            for (source, target) in rows {
                // SAFETY: both rows are lent to this command.
                unsafe { to.0.add(target).copy_from(from.0.add(source), width) };
            }
        }
    }
}

pub(crate) fn fill(storage: &mut Storage, rows: Rows, pattern: &[u8]) {
    let width = rows.extent[0];
    for start in rows.starts() {
        storage.write(start, pattern);
        let mut done = pattern.len();
        while done < width {
            let more = done.min(width - done);
            storage.copy_within(start + done, start..start + more);
            done += more;
        }
    }
}

pub(crate) fn discard(storage: &mut Storage, rows: Rows) {
    rows.starts().for_each(|start| storage.mark_unwritten(start..start + rows.extent[0]));
}
