//! Copies boxes with any pitches, by splitting them into the copies that OpenCL allows.

use std::ptr::null;

use falx_hal::{Error, Location, Result};
use opencl3::context::Context;
use opencl3::memory::CL_MEM_SIZE;
use opencl3::types::{CL_NON_BLOCKING, cl_mem};

use crate::encoder::Encoder;
use crate::error::failed;
use crate::memory::Buffer;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Host(*mut u8),
    Device(cl_mem),
}

impl Place {
    /// # Safety
    ///
    /// A device location names a live memory of an OpenCL device.
    pub unsafe fn of(location: Location) -> Self {
        match location {
            Location::Host(start) => Self::Host(start),
            // SAFETY: the caller's promise.
            Location::Device(memory) => Self::Device(unsafe { Buffer::of(memory) }.raw),
        }
    }

    /// The size of the buffer, or `usize::MAX` for host memory.
    fn bytes(self) -> Result<usize> {
        let Self::Device(raw) = self else { return Ok(usize::MAX) };
        cl3::memory::get_mem_object_info(raw, CL_MEM_SIZE).map(usize::from).map_err(failed("clGetMemObjectInfo"))
    }
}

/// One side of a copy.
#[derive(Clone, Copy)]
pub(crate) struct Region {
    pub place: Place,
    pub offset: usize,
    pub pitch: [usize; 2],
}

impl Region {
    /// A box with no gaps, at the start of `buffer`.
    pub fn dense(buffer: &Buffer, extent: [usize; 3]) -> Self {
        Self { place: Place::Device(buffer.raw), offset: 0, pitch: [extent[0], extent[0] * extent[1]] }
    }

    /// The part that starts at a byte, a row and a plane.
    pub fn at(self, [byte, row, plane]: [usize; 3]) -> Self {
        Self { offset: self.offset + byte + row * self.pitch[0] + plane * self.pitch[1], ..self }
    }
}

/// Merges the dimensions that are contiguous on every side, and returns the new extent.
pub(crate) fn simplify(sides: &mut [Region], mut extent: [usize; 3]) -> [usize; 3] {
    loop {
        let planes_become_rows = extent[1] == 1 && extent[2] > 1;
        let rows_touch = extent[1] > 1 && sides.iter().all(|side| side.pitch[0] == extent[0]);
        if planes_become_rows || rows_touch {
            extent = [extent[0] * extent[1], extent[2], 1];
            sides.iter_mut().for_each(|side| side.pitch = [side.pitch[1], 0]);
        } else if extent[2] > 1 && sides.iter().all(|side| side.pitch[1] == side.pitch[0] * extent[1]) {
            extent = [extent[0], extent[1] * extent[2], 1];
        } else {
            return extent;
        }
    }
}

/// # Safety
///
/// Both sides lie within their memories and do not overlap, and host memory is lent until the copy has ended.
pub(crate) unsafe fn copy(
    context: &Context,
    encoder: &mut Encoder,
    sides: [Region; 2],
    extent: [usize; 3],
) -> Result<()> {
    let mut sides = sides;
    let extent = simplify(&mut sides, extent);
    let [from, to] = sides;
    if extent[1] == 1 {
        return copy_row(encoder, from, to, extent[0]);
    }
    if from.place == to.place {
        // Within one buffer OpenCL takes only equal pitches, and its test for overlap refuses some disjoint boxes.
        let staging = Buffer::allocate(context, extent.iter().product())?;
        let between = Region::dense(&staging, extent);
        // SAFETY: the staging buffer has the size of the box, and the rest is the caller's promise.
        return unsafe {
            copy(context, encoder, [from, between], extent)?;
            copy(context, encoder, [between, to], extent)
        };
    }
    let is_regular =
        |side: &Region| side.pitch[1].is_multiple_of(side.pitch[0]) && side.pitch[1] / side.pitch[0] >= extent[1];
    if extent[2] > 1 && sides.iter().all(is_regular) {
        return rectangle(encoder, from, to, extent);
    }
    // A plane's pitch must be a multiple of a row's, so copy in 2D layers, along whichever axis gives fewer.
    let across_rows = extent[1] < extent[2];
    let (layers, rows) = if across_rows { (extent[1], extent[2]) } else { (extent[2], extent[1]) };
    (0..layers).try_for_each(|layer| {
        let [from, to] = sides.map(|side| match across_rows {
            true => Region { pitch: [side.pitch[1], 0], ..side.at([0, layer, 0]) },
            false => Region { pitch: [side.pitch[0], 0], ..side.at([0, 0, layer]) },
        });
        rectangle(encoder, from, to, [extent[0], rows, 1])
    })
}

fn no_device_side() -> Error {
    Error::Unsupported("a copy needs one side on the device".into())
}

/// Copies `bytes` contiguous bytes.
fn copy_row(encoder: &mut Encoder, from: Region, to: Region, bytes: usize) -> Result<()> {
    match (from.place, to.place) {
        (Place::Device(source), Place::Device(target)) => encoder.add("clEnqueueCopyBuffer", |api, queue, event| {
            api.clEnqueueCopyBuffer(queue, source, target, from.offset, to.offset, bytes, 0, null(), event)
        }),
        (Place::Host(source), Place::Device(target)) => {
            encoder.add_transfer("clEnqueueWriteBuffer", |api, queue, (count, list), event| {
                let source = source.wrapping_add(from.offset).cast();
                api.clEnqueueWriteBuffer(queue, target, CL_NON_BLOCKING, to.offset, bytes, source, count, list, event)
            })
        }
        (Place::Device(source), Place::Host(target)) => {
            encoder.add_transfer("clEnqueueReadBuffer", |api, queue, (count, list), event| {
                let target = target.wrapping_add(to.offset).cast();
                api.clEnqueueReadBuffer(queue, source, CL_NON_BLOCKING, from.offset, bytes, target, count, list, event)
            })
        }
        (Place::Host(_), Place::Host(_)) => Err(no_device_side()),
    }
}

/// Copies a box whose pitches OpenCL accepts. A plane's pitch is zero where there is one plane.
///
/// NVIDIA's driver counts the gap after the last layer, and refuses a box that is then larger than its buffer. In that
/// case the last layer is copied separately.
fn rectangle(encoder: &mut Encoder, from: Region, to: Region, extent: [usize; 3]) -> Result<()> {
    let axis = if extent[2] > 1 { 2 } else { 1 };
    let room = |side: &Region| side.place.bytes().map(|bytes| bytes / side.pitch[axis - 1]);
    if extent[axis] <= room(&from)?.min(room(&to)?) {
        return enqueue_rectangle(encoder, from, to, extent);
    }
    let (mut most, mut corner) = (extent, [0; 3]);
    (most[axis], corner[axis]) = (extent[axis] - 1, extent[axis] - 1);
    enqueue_rectangle(encoder, from, to, most)?;
    let [from, to] = [from, to].map(|side| Region { pitch: [side.pitch[0], 0], ..side.at(corner) });
    if axis == 2 {
        return rectangle(encoder, from, to, [extent[0], extent[1], 1]);
    }
    copy_row(encoder, from, to, extent[0])
}

#[rustfmt::skip]
fn enqueue_rectangle(encoder: &mut Encoder, from: Region, to: Region, extent: [usize; 3]) -> Result<()> {
    let origins = [[from.offset, 0, 0], [to.offset, 0, 0], [0; 3]];
    let [from_origin, to_origin, zero] = origins.each_ref().map(|origin| origin.as_ptr());
    let ([from_row, from_plane], [to_row, to_plane], region) = (from.pitch, to.pitch, extent.as_ptr());
    match (from.place, to.place) {
        (Place::Device(source), Place::Device(target)) => encoder.add("clEnqueueCopyBufferRect", |api, queue, event| {
            api.clEnqueueCopyBufferRect(
                queue, source, target, from_origin, to_origin, region,
                from_row, from_plane, to_row, to_plane, 0, null(), event,
            )
        }),
        (Place::Host(source), Place::Device(target)) => encoder.add("clEnqueueWriteBufferRect", |api, queue, event| {
            api.clEnqueueWriteBufferRect(
                queue, target, CL_NON_BLOCKING, to_origin, zero, region,
                to_row, to_plane, from_row, from_plane, source.wrapping_add(from.offset).cast(), 0, null(), event,
            )
        }),
        (Place::Device(source), Place::Host(target)) => encoder.add("clEnqueueReadBufferRect", |api, queue, event| {
            api.clEnqueueReadBufferRect(
                queue, source, CL_NON_BLOCKING, from_origin, zero, region,
                from_row, from_plane, to_row, to_plane, target.wrapping_add(to.offset).cast(), 0, null(), event,
            )
        }),
        (Place::Host(_), Place::Host(_)) => Err(no_device_side()),
    }
}

#[cfg(test)]
mod tests {
    use falx_hal::{CreateStream, Submission};
    use opencl3::device::CL_DEVICE_TYPE_ALL;

    use super::*;
    use crate::info::{Callers, describe};
    use crate::queue::Queue;

    /// This can be tested on any driver, since a wait list does not change what a copy does.
    #[test]
    fn a_driver_that_stages_copies_gets_a_wait_list_and_they_stay_in_order() -> Result<()> {
        let _start_up = crate::START_UP.lock();
        for platform in opencl3::platform::get_platforms().unwrap_or_default() {
            for id in platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default() {
                let Ok(description) = describe(platform, id) else { continue };
                let context = Context::from_device(&id.into()).unwrap();
                for stage_transfers in [false, true] {
                    let callers = Callers { stage_transfers, ..description.callers };
                    let stream = Queue::create(&context, &CreateStream::default(), callers)?;
                    // SAFETY: the stream is released after the last step.
                    let mut encoder = unsafe { Encoder::begin(&Submission::new(stream, 0)) }?;
                    encoder.add_transfer("a mock", |_, _, (count, list), _| {
                        assert_eq!((count, list.is_null()), (u32::from(stage_transfers), !stage_transfers));
                        Some(0)
                    })?;

                    let (mut first, mut between, mut last) = ([7u8; 64], [0u8; 64], [0u8; 64]);
                    let buffers = [Buffer::allocate(&context, 64)?, Buffer::allocate(&context, 64)?];
                    let [a, b] = buffers.each_ref().map(|buffer| Place::Device(buffer.raw));
                    let [x, y, z] = [&mut first, &mut between, &mut last].map(|bytes| Place::Host(bytes.as_mut_ptr()));
                    let relay = [x, a, y, b, z].map(|place| Region { place, offset: 0, pitch: [0; 2] });
                    for pair in relay.windows(2) {
                        copy_row(&mut encoder, pair[0], pair[1], 64)?;
                        // NVIDIA's driver needs this wait. Outside tests, `Downloads` does it.
                        if description.info.platform.contains("NVIDIA") {
                            // SAFETY: the stream is alive.
                            unsafe { Queue::of(stream) }.finish()?;
                        }
                    }
                    // SAFETY: the stream is alive, and is not used again.
                    unsafe {
                        Queue::of(stream).finish()?;
                        Queue::release(stream);
                    }
                    assert_eq!(last, [7; 64]);
                }
            }
        }
        Ok(())
    }
}
