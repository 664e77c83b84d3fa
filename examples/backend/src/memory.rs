//! The card's memory. A handle is the address of a boxed `Vec<u8>`.

use std::ptr::with_exposed_provenance_mut;

use falx_hal::{BoxCopy, Error, Fill, Location, Memory, Result, Side};

pub(crate) fn allocate(bytes: usize) -> Result<Memory> {
    let mut block: Vec<u8> = Vec::new();
    block.try_reserve_exact(bytes).map_err(|error| Error::OutOfMemory(error.to_string()))?;
    block.resize(bytes, 0);
    Ok(Memory::from_raw(Box::into_raw(Box::new(block)).expose_provenance() as u64))
}

fn block(memory: Memory) -> *mut Vec<u8> {
    with_exposed_provenance_mut(memory.raw() as usize)
}

/// # Safety
///
/// The memory came from [`allocate`], and is not used again.
pub(crate) unsafe fn release(memory: Memory) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(block(memory)) });
}

/// Returns the memory's address and size.
///
/// # Safety
///
/// The memory is alive, and this is the processor's thread, which alone touches it.
pub(crate) unsafe fn bytes(memory: Memory) -> (*mut u8, usize) {
    // SAFETY: the caller's promise.
    let block = unsafe { &mut *block(memory) };
    (block.as_mut_ptr(), block.len())
}

/// The first byte of each row of a box.
///
/// # Safety
///
/// As for [`bytes`].
unsafe fn rows(side: Side, [_, rows, planes]: [usize; 3]) -> impl Iterator<Item = *mut u8> {
    let start = match side.location {
        Location::Host(start) => start,
        // SAFETY: the caller's promise.
        Location::Device(memory) => unsafe { bytes(memory) }.0,
    };
    let offsets = move |plane| (0..rows).map(move |row| side.offset + row * side.pitch[0] + plane * side.pitch[1]);
    (0..planes).flat_map(offsets).map(move |offset| start.wrapping_add(offset))
}

/// # Safety
///
/// As for [`bytes`]. The sides are in bounds and disjoint.
pub(crate) unsafe fn copy(copy: &BoxCopy) {
    // SAFETY: the caller's promise.
    unsafe {
        for (from, to) in rows(copy.from, copy.extent).zip(rows(copy.to, copy.extent)) {
            to.copy_from_nonoverlapping(from, copy.extent[0]);
            falx_hal::freeze(to);
        }
    }
}

/// # Safety
///
/// As for [`bytes`]. The box is in bounds.
pub(crate) unsafe fn fill(fill: &Fill<'_>) {
    // SAFETY: the caller's promise.
    unsafe {
        for row in rows(Side::new(Location::Device(fill.memory), fill.offset, fill.pitch), fill.extent) {
            let row = std::slice::from_raw_parts_mut(row, fill.extent[0]);
            row.chunks_exact_mut(fill.pattern.len()).for_each(|chunk| chunk.copy_from_slice(fill.pattern));
        }
    }
}
