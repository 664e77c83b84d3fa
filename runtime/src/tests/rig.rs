//! A small typed layer over the runtime, with buffers of `i32`.

use std::alloc::Layout;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use falx_scheduler::Mode;

use crate::{Device, Event, HostAccess, HostMemory, Origin, Queue, Requirement, Result, Storage, StorageHandle, Work};

pub fn device(options: falx_reference::Options) -> Device {
    Device::new(falx_reference::device(options))
}

pub fn queue_on(device: &Device) -> Result<Arc<Queue>> {
    Queue::new(device, false, false).map(Arc::new)
}

/// A queue on a new reference device.
pub fn queue() -> Result<Arc<Queue>> {
    queue_on(&device(falx_reference::Options::default()))
}

/// A range of a buffer's elements. Clones share the buffer.
#[derive(Clone)]
pub struct Buffer {
    pub storage: Arc<StorageHandle>,
    range: Range<usize>,
}

impl Buffer {
    /// # Safety
    ///
    /// As for [`Storage::create`].
    pub unsafe fn with_origin(len: usize, origin: Origin) -> Self {
        // SAFETY: the caller's promise.
        Self { storage: Arc::new(unsafe { Storage::create(&[len], Layout::new::<i32>(), origin) }), range: 0..len }
    }

    pub fn new(len: usize) -> Self {
        // SAFETY: the buffer is given no memory.
        unsafe { Self::with_origin(len, Origin::Zeros) }
    }

    pub fn from(values: Vec<i32>) -> Self {
        // SAFETY: the vector has that many elements.
        unsafe { Self::with_origin(values.len(), Origin::Owned(HostMemory::from_vec(values))) }
    }

    /// The element at this index of the whole buffer.
    pub fn at(&self, index: usize) -> Self {
        assert!(self.range.contains(&index));
        Self { storage: Arc::clone(&self.storage), range: index..index + 1 }
    }

    pub fn requirement(&self, mode: Mode) -> Requirement<'_> {
        Requirement::new(&self.storage, self.range.start * 4, [self.range.len()], [4], mode)
    }

    pub fn host_write(&self) -> Result<Guard> {
        Ok(Guard(HostAccess::acquire(&self.requirement(Mode::Write))?, self.clone()))
    }

    pub fn to_vec(&self) -> Result<Vec<i32>> {
        Ok(Guard(HostAccess::acquire(&self.requirement(Mode::Read))?, self.clone()).to_vec())
    }

    pub async fn to_vec_async(&self) -> Result<Vec<i32>> {
        Ok(Guard(HostAccess::acquire_async(&self.requirement(Mode::Read)).await?, self.clone()).to_vec())
    }
}

pub struct Guard(HostAccess, Buffer);

impl Deref for Guard {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        // SAFETY: the access keeps writers off these elements.
        unsafe { std::slice::from_raw_parts(self.0.start().cast(), self.1.range.len()) }
    }
}

impl DerefMut for Guard {
    fn deref_mut(&mut self) -> &mut [i32] {
        // SAFETY: only `host_write` hands out a guard, and its access keeps everyone else off these elements.
        unsafe { std::slice::from_raw_parts_mut(self.0.start().cast(), self.1.range.len()) }
    }
}

impl Queue {
    pub(super) fn fill(&self, to: &Buffer, value: i32) -> Result<Event> {
        // SAFETY: the pattern is one element of the operand.
        unsafe { self.submit(Work::Fill(&value.to_ne_bytes()), &[to.requirement(Mode::Overwrite)], &[], &[]) }
    }

    pub(super) fn copy(&self, from: &Buffer, to: &Buffer) -> Result<Event> {
        assert_eq!(from.range.len(), to.range.len());
        // SAFETY: both sides have the same shape.
        unsafe { self.submit(Work::Copy, &[from.requirement(Mode::Read), to.requirement(Mode::Overwrite)], &[], &[]) }
    }

    /// Submits a host task that may write `data`, and is given its first element.
    pub(super) fn host_task(
        &self,
        data: &Buffer,
        task: impl FnOnce(&mut i32) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        // SAFETY: the task is lent only the first element of its writable operand.
        unsafe {
            let work = Work::Task(Box::new(|operands| task(&mut *operands[0].cast())));
            self.submit(work, &[data.requirement(Mode::Write)], &[], &[])
        }
    }
}
