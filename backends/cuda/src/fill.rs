//! Fills. The driver sets values of 1, 2 and 4 bytes; any other pattern is uploaded once, and doubled by copies.

use falx_hal::{Fill, Result};

use crate::error::call;
use crate::stream::Stream;
use crate::strided::{self, Direction, Place};
use crate::transfer;

/// A pattern is repeated to about this size on the host, which saves the shortest copies.
const SEED_BYTES: usize = 64 << 10;

/// # Safety
///
/// As for [`falx_hal::Device::fill`]. The context is current.
pub(crate) unsafe fn fill(stream: &Stream, fill: &Fill<'_>) -> Result<()> {
    let (to, raw) = (Place { address: fill.memory.raw() + fill.offset as u64, pitch: fill.pitch }, stream.raw.raw());
    let repeats =
        |&size: &usize| fill.pattern.chunks(size).all(|part| part.len() == size && fill.pattern.starts_with(part));
    let period = [1, 2, 4].into_iter().find(repeats).filter(|&size| to.address.is_multiple_of(size as u64));
    let (row, mut done) = (fill.extent[0], [fill.extent[0], 1, 1]);
    // SAFETY: the caller's promise. Each copy goes from a filled part of the box to an unfilled part.
    unsafe {
        match fill.pattern[..period.unwrap_or(0)] {
            [byte] => call!(cuMemsetD8Async(to.address, byte, row, raw))?,
            [a, b] => call!(cuMemsetD16Async(to.address, u16::from_le_bytes([a, b]), row / 2, raw))?,
            [a, b, c, d] => call!(cuMemsetD32Async(to.address, u32::from_le_bytes([a, b, c, d]), row / 4, raw))?,
            _ => {
                let seed = fill.pattern.repeat(row.min(SEED_BYTES).div_ceil(fill.pattern.len()));
                done[0] = seed.len();
                let host = Place::dense(seed.as_ptr().expose_provenance() as u64, done);
                transfer::copy_through_block(stream, Direction::Upload, [host, to], done)?;
            }
        }
        for axis in 0..3 {
            while done[axis] < fill.extent[axis] {
                let (mut corner, mut part) = ([0; 3], done);
                (corner[axis], part[axis]) = (done[axis], done[axis].min(fill.extent[axis] - done[axis]));
                strided::copy_in_stream(raw, to, to.moved(corner), part)?;
                done[axis] += part[axis];
            }
        }
    }
    Ok(())
}
