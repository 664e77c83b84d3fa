//! Fills with any pattern, offset and pitches.
//!
//! OpenCL fills only a run of bytes, with a power of two up to 128 bytes, from a multiple of that size. Everything
//! else is copied from a staging buffer.

use std::ptr::null;

use falx_hal::Result;
use opencl3::context::Context;

use crate::encoder::Encoder;
use crate::memory::Buffer;
use crate::transfer::{self, Place, Region};

const LARGEST_NATIVE_PATTERN: usize = 128;
/// About how many bytes of the pattern the host repeats, before the device doubles them by copies.
const SEED_BYTES: usize = 64 << 10;
/// About how large the staging buffer is for a box with gaps.
const TILE_BYTES: usize = 8 << 20;

/// # Safety
///
/// The box lies within `buffer`.
pub(crate) unsafe fn fill(
    context: &Context,
    encoder: &mut Encoder,
    buffer: &Buffer,
    fill: &falx_hal::Fill<'_>,
) -> Result<()> {
    let mut sides = [Region { place: Place::Device(buffer.raw), offset: fill.offset, pitch: fill.pitch }];
    let extent = transfer::simplify(&mut sides, fill.extent);
    let ([target], pattern) = (sides, shortest_period(fill.pattern));
    if extent[1] == 1 || extent[0] >= TILE_BYTES {
        return corners(extent, [extent[0], 1, 1]).try_for_each(|corner| {
            // SAFETY: each row is part of the box.
            unsafe { fill_run(context, encoder, buffer, target.at(corner).offset, extent[0], pattern) }
        });
    }

    let rows = extent[1].min(TILE_BYTES / extent[0]);
    let tile = [extent[0], rows, extent[2].min(TILE_BYTES / (extent[0] * rows))];
    let staging = Buffer::allocate(context, tile.iter().product())?;
    // SAFETY: the run is the whole staging buffer.
    unsafe { fill_run(context, encoder, &staging, 0, tile.iter().product(), pattern)? };
    corners(extent, tile).try_for_each(|corner| {
        let part = std::array::from_fn(|axis| tile[axis].min(extent[axis] - corner[axis]));
        // SAFETY: the part lies within both the staging buffer and the box.
        unsafe { transfer::copy(context, encoder, [Region::dense(&staging, tile), target.at(corner)], part) }
    })
}

/// The first corner of each tile of whole rows that covers a box.
fn corners(extent: [usize; 3], tile: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    let planes = (0..extent[2]).step_by(tile[2]);
    planes.flat_map(move |plane| (0..extent[1]).step_by(tile[1]).map(move |row| [0, row, plane]))
}

/// # Safety
///
/// The run lies within `buffer`.
unsafe fn fill_run(
    context: &Context,
    encoder: &mut Encoder,
    buffer: &Buffer,
    offset: usize,
    bytes: usize,
    pattern: &[u8],
) -> Result<()> {
    let size = pattern.len();
    if size.is_power_of_two() && size <= LARGEST_NATIVE_PATTERN && offset.is_multiple_of(size) {
        return encoder.add("clEnqueueFillBuffer", |api, queue, event| {
            api.clEnqueueFillBuffer(queue, buffer.raw, pattern.as_ptr().cast(), size, offset, bytes, 0, null(), event)
        });
    }
    let seed = pattern.repeat(bytes.min(SEED_BYTES).div_ceil(size));
    let staging = Buffer::from_bytes(context, &seed)?;
    let start = Region { place: Place::Device(buffer.raw), offset, pitch: [0; 2] };
    let (mut source, mut available, mut done) = (Region::dense(&staging, [0; 3]), seed.len(), 0);
    while done < bytes {
        let more = available.min(bytes - done);
        // SAFETY: the source is the seed or the part already filled, and the target is the part of the run after it.
        unsafe { transfer::copy(context, encoder, [source, start.at([done, 0, 0])], [more, 1, 1])? };
        done += more;
        (source, available) = (start, done);
    }
    Ok(())
}

/// The shortest power-of-two prefix that repeats to give `pattern`, or else all of it.
fn shortest_period(pattern: &[u8]) -> &[u8] {
    let sizes = (0..=LARGEST_NATIVE_PATTERN.ilog2()).map(|power| 1 << power);
    let mut periods = sizes.filter(|&size| pattern.len().is_multiple_of(size)).map(|size| &pattern[..size]);
    periods.find(|period| pattern.chunks(period.len()).all(|chunk| chunk == *period)).unwrap_or(pattern)
}
