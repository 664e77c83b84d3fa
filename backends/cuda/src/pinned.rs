//! Page-locked host memory: ranges that the caller pins, and the blocks through which pageable memory is staged.

use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr::null_mut;

use cudarc::driver::sys::{CU_MEMHOSTALLOC_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE, CU_MEMHOSTREGISTER_READ_ONLY};
use falx_hal::{Error, HostRange, Result};
use parking_lot::Mutex;

use crate::error::{call, log_failure};

const SMALLEST_BLOCK: usize = 4096;
const IDLE_BYTES: usize = 128 << 20;

/// Maps the start of each pinned range to its end and its pin count. A pin serves every GPU.
static PINS: Mutex<BTreeMap<u64, (u64, usize)>> = Mutex::new(BTreeMap::new());
/// The addresses and sizes of idle blocks.
static IDLE: Mutex<Vec<(u64, usize)>> = Mutex::new(Vec::new());

fn addresses(range: &HostRange) -> Range<u64> {
    range.start.addr() as u64..(range.start.addr() + range.bytes) as u64
}

/// Pins a range. If the driver refuses, say because it overlaps another pin, it stays pageable and is staged.
///
/// # Safety
///
/// The bytes stay valid until they are unpinned. A context is current.
pub(crate) unsafe fn pin(range: &HostRange) -> Result<()> {
    let (Range { start, end }, mut pins) = (addresses(range), PINS.lock());
    if let Some((known_end, count)) = pins.get_mut(&start) {
        *count += usize::from(*known_end == end);
        return Ok(());
    }
    // SAFETY: the caller's promise.
    let register = |flags: u32| unsafe {
        call!(cuMemHostRegister_v2(range.start.cast(), range.bytes, CU_MEMHOSTREGISTER_PORTABLE | flags))
    };
    match register(0).or_else(|_| register(CU_MEMHOSTREGISTER_READ_ONLY)) {
        Ok(()) => drop(pins.insert(start, (end, 1))),
        Err(Error::Driver(cause)) => log::info!("{} bytes stay pageable: {cause}", range.bytes),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// # Safety
///
/// No copy of the bytes is under way. A context is current.
pub(crate) unsafe fn unpin(range: &HostRange) -> Result<()> {
    let (Range { start, end }, mut pins) = (addresses(range), PINS.lock());
    match pins.get_mut(&start).filter(|pin| pin.0 == end) {
        Some((_, 1)) => {
            pins.remove(&start);
            // SAFETY: this very range was registered.
            return unsafe { call!(cuMemHostUnregister(range.start.cast())) };
        }
        Some((_, count)) => *count -= 1,
        None => {}
    }
    Ok(())
}

pub(crate) fn is_pinned(span: &Range<u64>) -> bool {
    PINS.lock().range(..=span.start).next_back().is_some_and(|(_, &(end, _))| span.end <= end)
}

/// Staging memory. Drop it only after every copy that uses it has ended, and never in a stream's host function.
pub(crate) struct Block {
    pub address: u64,
    bytes: usize,
}

impl Block {
    /// Reuses or allocates a block of at least `bytes`. A context must be current.
    pub fn take(bytes: usize) -> Result<Self> {
        let (bytes, mut idle) = (bytes.next_power_of_two().max(SMALLEST_BLOCK), IDLE.lock());
        if let Some(index) = idle.iter().rposition(|block| block.1 == bytes) {
            return Ok(Self { address: idle.swap_remove(index).0, bytes });
        }
        drop(idle);
        let mut start = null_mut();
        // SAFETY: the pointer is to a pointer.
        unsafe { call!(cuMemHostAlloc(&mut start, bytes, CU_MEMHOSTALLOC_PORTABLE)) }?;
        Ok(Self { address: start.expose_provenance() as u64, bytes })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut idle = IDLE.lock();
        if idle.iter().map(|block| block.1).sum::<usize>() + self.bytes <= IDLE_BYTES {
            return idle.push((self.address, self.bytes));
        }
        drop(idle);
        // SAFETY: the driver allocated it, and nothing uses it.
        log_failure(unsafe { call!(cuMemFreeHost(std::ptr::with_exposed_provenance_mut(self.address as usize))) });
    }
}
