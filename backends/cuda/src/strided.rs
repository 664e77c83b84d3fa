//! Strided boxes of bytes: splitting them, and copying them on the host or through the driver.

use std::ops::Range;

use cudarc::driver::sys::{CUDA_MEMCPY2D, CUmemorytype, CUstream};
use falx_hal::{Location, Result, Side};

use crate::error::call;

/// One thread cannot saturate memory bandwidth, so a host copy uses a thread for every this many bytes.
const BYTES_FOR_A_THREAD: usize = 2 << 20;
const MAX_THREADS: usize = 8;

/// Bytes in a row, rows in a plane, and planes.
pub(crate) type Extent = [usize; 3];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Upload,
    Download,
}

/// The address and pitches of a box. The host and the device share one address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub address: u64,
    pub pitch: [usize; 2],
}

pub(crate) fn bytes_in(extent: Extent) -> usize {
    extent.iter().product()
}

impl Place {
    pub fn of(side: &Side) -> Self {
        let start = match side.location {
            Location::Host(start) => start.expose_provenance() as u64,
            Location::Device(memory) => memory.raw(),
        };
        Self { address: start + side.offset as u64, pitch: side.pitch }
    }

    pub fn dense(address: u64, [bytes, rows, _]: Extent) -> Self {
        Self { address, pitch: [bytes, bytes * rows] }
    }

    pub fn moved(self, [bytes, rows, planes]: Extent) -> Self {
        Self { address: self.address + (bytes + rows * self.pitch[0] + planes * self.pitch[1]) as u64, ..self }
    }

    /// The addresses from the box's first byte to its last.
    pub fn span(self, [bytes, rows, planes]: Extent) -> Range<u64> {
        self.address..self.moved([bytes, rows - 1, planes - 1]).address
    }
}

/// Splits a box into boxes of at most `limit` bytes, and yields the corner and the extent of each.
pub(crate) fn pieces(extent: Extent, limit: usize) -> impl Iterator<Item = (Extent, Extent)> {
    let mut room = limit;
    let step = extent.map(|length| {
        let step = length.min(room).max(1);
        room = if step == length { room / step } else { 1 };
        step
    });
    let along = move |axis: usize| (0..extent[axis]).step_by(step[axis]);
    let corners = along(2).flat_map(move |z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z])));
    corners.map(move |corner| (corner, std::array::from_fn(|axis| step[axis].min(extent[axis] - corner[axis]))))
}

/// Merges the dimensions that are contiguous on both sides.
fn merged(mut sides: [Place; 2], mut extent: Extent) -> ([Place; 2], Extent) {
    if extent[1] == 1 || sides.iter().all(|side| side.pitch[0] == extent[0]) {
        extent = [extent[0] * extent[1], extent[2], 1];
        sides.iter_mut().for_each(|side| side.pitch = [side.pitch[1], 0]);
    } else if sides.iter().all(|side| side.pitch[1] == side.pitch[0] * extent[1]) {
        extent = [extent[0], extent[1] * extent[2], 1];
    }
    if sides.iter().all(|side| side.pitch[0] == extent[0]) {
        extent = [extent[0] * extent[1], 1, extent[2]];
    }
    (sides, extent)
}

/// # Safety
///
/// Both boxes are in the host's memory, do not overlap, and are the caller's to use.
pub(crate) unsafe fn copy_on_host(from: Place, to: Place, extent: Extent) {
    let ([from, to], extent) = merged([from, to], extent);
    let copy = |(corner, [bytes, rows, planes]): (Extent, Extent)| {
        for row in (0..planes).flat_map(|z| (0..rows).map(move |y| [0, y, z])) {
            let [from, to] = [from, to]
                .map(|it| std::ptr::with_exposed_provenance_mut::<u8>(it.moved(corner).moved(row).address as usize));
            // SAFETY: the caller's promise. The pieces are disjoint.
            unsafe { to.copy_from_nonoverlapping(from, bytes) }
        }
    };
    let mut threads = bytes_in(extent) / BYTES_FOR_A_THREAD;
    if threads > 1 {
        threads = threads.min(MAX_THREADS).min(std::thread::available_parallelism().map_or(1, usize::from));
    }
    if threads <= 1 {
        return copy(([0; 3], extent));
    }
    let share = |k: usize| pieces(extent, bytes_in(extent).div_ceil(threads)).skip(k).step_by(threads).for_each(copy);
    std::thread::scope(|scope| {
        for k in 1..threads {
            if std::thread::Builder::new().spawn_scoped(scope, move || share(k)).is_err() {
                share(k);
            }
        }
        share(0);
    });
}

/// Adds a copy to a stream.
///
/// # Safety
///
/// Each box is in the device's memory or in pinned memory, until the copy has ended. The context is current.
pub(crate) unsafe fn copy_in_stream(stream: CUstream, from: Place, to: Place, extent: Extent) -> Result<()> {
    let (sides, [bytes, rows, planes]) = merged([from, to], extent);
    let fits = sides.iter().all(|side| i32::try_from(side.pitch[0]).is_ok());
    for plane in 0..planes {
        let [from, to] = sides.map(|side| side.moved([0, 0, plane]));
        if rows == 1 || !fits {
            for [from, to] in (0..rows).map(|row| [from, to].map(|side| side.moved([0, row, 0]).address)) {
                // SAFETY: the caller's promise.
                unsafe { call!(cuMemcpyAsync(to, from, bytes, stream)) }?;
            }
            continue;
        }
        let rectangle = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            srcHost: std::ptr::null(),
            srcDevice: from.address,
            srcArray: std::ptr::null_mut(),
            srcPitch: from.pitch[0],
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: CUmemorytype::CU_MEMORYTYPE_UNIFIED,
            dstHost: std::ptr::null_mut(),
            dstDevice: to.address,
            dstArray: std::ptr::null_mut(),
            dstPitch: to.pitch[0],
            WidthInBytes: bytes,
            Height: rows,
        };
        // SAFETY: the caller's promise.
        unsafe { call!(cuMemcpy2DAsync_v2(&rectangle, stream)) }?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_copied_in_pieces_moves_each_of_its_bytes_and_no_other() {
        let shapes = [
            ([5, 3, 2], [7, 30]),
            ([5, 3, 2], [5, 15]),
            ([5, 3, 2], [6, 18]),
            ([5, 3, 2], [5, 20]),
            ([4, 1, 6], [99, 9]),
        ];
        let large = [([5 << 20, 1, 1], [0, 0]), ([1000, 70, 70], [1001, 80_000])];
        let cases = shapes.iter().flat_map(|shape| [1, 3, 5, 11, 15, 64].map(|limit| (*shape, limit)));
        for ((extent, pitch), limit) in cases.chain(large.map(|shape| (shape, usize::MAX))) {
            let length = Place { address: 0, pitch }.span(extent).end as usize;
            let (source, mut dense): (Vec<u8>, _) =
                ((0..length).map(|k| (k % 251) as u8).collect(), vec![0; bytes_in(extent)]);
            let from = Place { address: source.as_ptr().expose_provenance() as u64, pitch };
            let to = Place::dense(dense.as_mut_ptr().expose_provenance() as u64, extent);
            for (corner, piece) in pieces(extent, limit) {
                assert!(bytes_in(piece) <= limit);
                // SAFETY: each piece lies within both vectors.
                unsafe { copy_on_host(from.moved(corner), to.moved(corner), piece) }
            }
            let rows = (0..extent[2]).flat_map(|z| (0..extent[1]).map(move |y| z * pitch[1] + y * pitch[0]));
            assert!(
                dense == rows.flat_map(|at| &source[at..at + extent[0]]).copied().collect::<Vec<_>>(),
                "{extent:?}"
            );
        }
    }
}
