//! Host memory that the device's copy engine can reach with no staging.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_hal::{Error, HostRange, Result};
use parking_lot::Mutex;

use crate::buffer::{Area, Buffer};
use crate::context::Context;
use crate::strided::{Extent, Place};

/// An import covers whole units of the device's alignment, which must not reach into other pages.
const PAGE_BYTES: usize = 4096;

/// How often a range has been pinned, and its import, unless the driver refused that.
type Pin = (usize, Option<Buffer>);

/// The pins, by the start and the end of their ranges.
#[derive(Default)]
pub(crate) struct Pins(Mutex<BTreeMap<(u64, u64), Pin>>);

fn key(range: &HostRange) -> (u64, u64) {
    let start = range.start.expose_provenance() as u64;
    (start, start + range.bytes as u64)
}

impl Pins {
    /// Pins a range. If the driver refuses, as it may for pages that are read-only, the range is staged like any other.
    ///
    /// # Safety
    ///
    /// The bytes stay valid until they are unpinned.
    pub unsafe fn pin(&self, context: &Arc<Context>, range: &HostRange) -> Result<()> {
        let ((start, end), mut pins) = (key(range), self.0.lock());
        if let Some((count, _)) = pins.get_mut(&(start, end)) {
            *count += 1;
            return Ok(());
        }
        let (first, last) = (start & !(PAGE_BYTES as u64 - 1), end.next_multiple_of(PAGE_BYTES as u64));
        let is_possible = (1..=PAGE_BYTES).contains(&context.properties.import_alignment)
            && last - first <= context.properties.max_buffer_bytes;
        // SAFETY: the caller's promise, and a page with one valid byte is mapped as a whole.
        let import = || unsafe { Buffer::import(context, first, (last - first) as usize) };
        let buffer = match (is_possible && !context.memory_types.maps_data).then(import).transpose() {
            Err(lost @ Error::Lost(_)) => return Err(lost),
            result => {
                result.inspect_err(|cause| log::info!("{} bytes stay pageable: {cause}", range.bytes)).ok().flatten()
            }
        };
        pins.insert((start, end), (1, buffer));
        Ok(())
    }

    /// No copy of the bytes may be under way.
    pub fn unpin(&self, range: &HostRange) {
        let mut pins = self.0.lock();
        match pins.get_mut(&key(range)) {
            Some((1, _)) => drop(pins.remove(&key(range))),
            Some((count, _)) => *count -= 1,
            None => {}
        }
    }

    /// Where the device finds a box of the host's memory, if that is pinned.
    pub fn find(&self, place: Place, extent: Extent) -> Option<Area> {
        let (span, pins) = (place.span(extent), self.0.lock());
        let (_, (_, buffer)) =
            pins.range(..=(span.start, u64::MAX)).next_back().filter(|((_, end), _)| span.end <= *end)?;
        let buffer = buffer.as_ref()?;
        Some(buffer.area(Place { start: place.start - buffer.mapped?, ..place }))
    }
}
