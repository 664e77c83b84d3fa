//! Memories, and the copies and fills of them.

use std::alloc::{self, Layout};
use std::ops::Range;

use falx_hal::{BoxCopy, Error, Fill, Location, Memory, Result, Side};
use smallvec::SmallVec;

/// With a larger alignment, the system's allocator would write the zeros itself and so touch every page at once.
const ALIGNMENT: usize = 16;
/// Rows are shared among threads in pieces of about this size.
const PIECE_BYTES: usize = 64 << 10;

/// One allocation or import. A [`Memory`] handle is the address of a block.
pub(crate) struct Block {
    start: *mut u8,
    /// The layout that it was allocated with, or `None` if it is imported.
    layout: Option<Layout>,
}

impl Block {
    /// It is zeroed, so that the host never reads bytes that nothing wrote.
    pub fn allocate(bytes: usize) -> Result<Memory> {
        let no_room = || Error::OutOfMemory(format!("the host has no room for {bytes} bytes"));
        let layout = Layout::from_size_align(bytes.max(1), ALIGNMENT).map_err(|_| no_room())?;
        // SAFETY: the size is not zero.
        let start = unsafe { alloc::alloc_zeroed(layout) };
        if start.is_null() { Err(no_room()) } else { Ok(Self { start, layout: Some(layout) }.into_memory()) }
    }

    pub fn import(start: *mut u8) -> Memory {
        Self { start, layout: None }.into_memory()
    }

    fn into_memory(self) -> Memory {
        Memory::from_raw(Box::into_raw(Box::new(self)).expose_provenance() as u64)
    }

    /// # Safety
    ///
    /// The memory came from here, and has not been released.
    pub unsafe fn start(memory: Memory) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { (*std::ptr::with_exposed_provenance::<Self>(memory.raw() as usize)).start }
    }

    /// # Safety
    ///
    /// As for [`start`](Self::start), and nothing uses it any more.
    pub unsafe fn release(memory: Memory) {
        // SAFETY: the caller's promise; and the allocator gave the bytes out with that layout.
        unsafe {
            let block = Box::from_raw(std::ptr::with_exposed_provenance_mut::<Self>(memory.raw() as usize));
            block.layout.into_iter().for_each(|layout| alloc::dealloc(block.start, layout));
        }
    }
}

/// The first byte of a box, and its pitches.
#[derive(Clone, Copy)]
struct Rows(*mut u8, [usize; 2]);

enum Source {
    Rows(Rows),
    Pattern(SmallVec<[u8; 16]>),
}

/// A copy or a fill, in pieces that any thread may do.
pub(crate) struct Transfer {
    from: Source,
    to: Rows,
    extent: [usize; 3],
    /// For a fill, this is a multiple of the pattern's length.
    piece_bytes: usize,
}

// SAFETY: the bytes are left to the command until it has ended, and no two pieces write the same ones.
unsafe impl Send for Transfer {}
// SAFETY: as above.
unsafe impl Sync for Transfer {}

impl Transfer {
    /// # Safety
    ///
    /// The request keeps the caller's half of the HAL's contract, for as long as the result is run.
    pub unsafe fn copy(copy: &BoxCopy) -> Self {
        let rows = |side: &Side| match side.location {
            Location::Host(start) => Rows(start.wrapping_add(side.offset), side.pitch),
            // SAFETY: the caller's promise.
            Location::Device(memory) => Rows(unsafe { Block::start(memory) }.wrapping_add(side.offset), side.pitch),
        };
        let piece_bytes = PIECE_BYTES.min(copy.extent[0]);
        Self { from: Source::Rows(rows(&copy.from)), to: rows(&copy.to), extent: copy.extent, piece_bytes }
    }

    /// # Safety
    ///
    /// As for [`copy`](Self::copy).
    pub unsafe fn fill(fill: &Fill<'_>) -> Self {
        // SAFETY: the caller's promise.
        let to = Rows(unsafe { Block::start(fill.memory) }.wrapping_add(fill.offset), fill.pitch);
        let piece_bytes = PIECE_BYTES.next_multiple_of(fill.pattern.len()).min(fill.extent[0]);
        Self { from: Source::Pattern(fill.pattern.into()), to, extent: fill.extent, piece_bytes }
    }

    pub fn pieces(&self) -> usize {
        self.extent[0].div_ceil(self.piece_bytes) * self.extent[1] * self.extent[2]
    }

    /// The time of one piece, in instructions.
    pub fn piece_cost(&self) -> usize {
        20 + self.piece_bytes / 2
    }

    pub fn run(&self, pieces: Range<usize>) {
        let in_row = self.extent[0].div_ceil(self.piece_bytes);
        for piece in pieces {
            let (row, first) = (piece / in_row, piece % in_row * self.piece_bytes);
            let bytes = self.piece_bytes.min(self.extent[0] - first);
            let start = |Rows(start, pitch): Rows| {
                start.wrapping_add(row / self.extent[1] * pitch[1] + row % self.extent[1] * pitch[0] + first)
            };
            let to = start(self.to);
            // SAFETY: the piece lies within both boxes, which do not overlap, and holds a whole number of patterns.
            unsafe {
                match &self.from {
                    Source::Rows(from) => {
                        to.copy_from_nonoverlapping(start(*from), bytes);
                        falx_hal::freeze(to);
                    }
                    Source::Pattern(pattern) => {
                        to.copy_from_nonoverlapping(pattern.as_ptr(), pattern.len());
                        let mut done = pattern.len();
                        while done < bytes {
                            to.add(done).copy_from_nonoverlapping(to, done.min(bytes - done));
                            done *= 2;
                        }
                    }
                }
            }
        }
    }
}
