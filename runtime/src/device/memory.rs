//! A device's memory: allocation from a pool, imports of host memory, and the configured limit on both.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use falx_hal::{self as hal, Device};

use super::pages::PAGE;
use super::{Context, HostAddress};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::settings;
use crate::sync::Mutex;

const POOL_ALLOCATIONS: usize = 256;
/// The most idle bytes that a pool keeps. It also keeps no more than a quarter of the device's memory.
const POOL_BYTES: u64 = 2 << 30;

pub(super) struct Allocator {
    pool: Mutex<Pool>,
    /// The bytes that count towards the memory limit, including those in the pool.
    held: AtomicUsize,
    /// Those of them that no eviction can free: fault records, scratch memory and print buffers.
    overhead: AtomicUsize,
    /// The room that was found when the driver last refused a command's data.
    ceiling: AtomicUsize,
    /// The room that each accepted command will need, of those that have yet to get their memory.
    backlog: Mutex<Vec<usize>>,
    /// Whether there is such a command, for a submit to read without that lock. It is set only under the executor's.
    has_backlog: AtomicBool,
}

impl Default for Allocator {
    fn default() -> Self {
        let (pool, held, overhead, backlog, has_backlog) = Default::default();
        Self { pool, held, overhead, ceiling: AtomicUsize::new(usize::MAX), backlog, has_backlog }
    }
}

#[derive(Default)]
struct Pool {
    /// The idle allocations with their sizes, oldest first.
    idle: VecDeque<(usize, hal::Memory)>,
    bytes: usize,
}

impl Context {
    /// Allocates device memory that belongs to no buffer. Replicas are evicted for it if need be.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceMemory> {
        self.add_overhead(bytes, || self.try_allocate(bytes, false))
    }

    /// Like [`allocate`](Self::allocate), for host memory that the device works on in place.
    ///
    /// # Safety
    ///
    /// As for [`try_import`](Self::try_import).
    pub unsafe fn import(self: &Arc<Self>, start: HostAddress, bytes: usize) -> Result<DeviceMemory> {
        // SAFETY: the caller's promise.
        self.add_overhead(bytes, || unsafe { self.try_import(start, bytes) })
    }

    fn add_overhead(&self, bytes: usize, attempt: impl Fn() -> Result<DeviceMemory>) -> Result<DeviceMemory> {
        if let Some(promised) = self.allocator.backlog.lock().iter().copied().max()
            && promised.saturating_add(bytes) > self.known_room()
        {
            let reason = format!("a command that has been accepted needs {promised} of the {} left", self.known_room());
            return Err(self.out_of_memory(bytes, reason));
        }
        let mut can_free_more: bool = self.check_size(bytes).is_ok() && bytes <= self.capacity();
        loop {
            match attempt() {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && can_free_more => {
                    can_free_more = (self.hooks.on_out_of_memory)(self, self.shortfall(bytes));
                }
                result => {
                    let mut memory: DeviceMemory = result?;
                    memory.is_overhead = true;
                    self.allocator.overhead.fetch_add(memory.size, Relaxed);
                    return Ok(memory);
                }
            }
        }
    }

    /// Allocates device memory if there is room. Unless `is_exact`, an idle allocation that is at most a sixteenth
    /// larger is reused.
    pub fn try_allocate(self: &Arc<Self>, bytes: usize, is_exact: bool) -> Result<DeviceMemory> {
        self.check_size(bytes)?;
        let (mut pool, most) = (self.allocator.pool.lock(), if is_exact { bytes } else { bytes + bytes / 16 });
        let fit = pool.idle.iter().rposition(|(size, _)| (bytes..=most).contains(size));
        if let Some((size, handle)) = fit.and_then(|index| pool.idle.remove(index)) {
            pool.bytes -= size;
            return Ok(DeviceMemory::new(self, handle, size));
        }
        drop(pool);
        // SAFETY: the size is within the device's limit, and no caller asks for zero bytes.
        let handle = self.acquire(bytes, |hal| unsafe { hal.allocate(&hal::Allocate::new(bytes)) })?;
        Ok(DeviceMemory::new(self, handle, bytes))
    }

    /// Lets the device work on host memory in place, if there is room.
    ///
    /// # Safety
    ///
    /// The bytes are valid for as long as the result lives.
    pub unsafe fn try_import(self: &Arc<Self>, start: HostAddress, bytes: usize) -> Result<DeviceMemory> {
        self.check_size(bytes)?;
        let offset = start.0.addr() % self.info.limits.import_alignment;
        let range = hal::HostRange::new(start.0.wrapping_sub(offset), bytes + offset);
        // SAFETY: the caller keeps the bytes valid, and no command touches the padding before them.
        let mut memory = DeviceMemory::new(self, self.acquire(bytes, |hal| unsafe { hal.import(&range) })?, bytes);
        (memory.offset, memory.imported) = (offset, Some(start));
        Ok(memory)
    }

    /// Counts the bytes towards the limit, and asks the driver. If either refuses, empties the pool and tries again.
    fn acquire(&self, bytes: usize, call: impl Fn(&dyn Device) -> hal::Result<hal::Memory>) -> Result<hal::Memory> {
        let attempt = || {
            let add = |held: usize| held.checked_add(bytes).filter(|&sum| sum <= self.capacity());
            let reserved = self.allocator.held.fetch_update(Relaxed, Relaxed, add);
            reserved.map_err(|held| self.too_little_room(bytes, self.capacity().saturating_sub(held)))?;
            self.call(&call).inspect_err(|_| self.unreserve(bytes))
        };
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                self.trim_pool(0);
                attempt()
            }
            result => result,
        }
    }

    fn unreserve(&self, bytes: usize) {
        self.allocator.held.fetch_sub(bytes, Relaxed);
    }

    /// The most bytes that Falx may hold. Memory that a device only imports is not the device's own.
    fn capacity(&self) -> usize {
        let own: u64 = if self.works_in_place() { u64::MAX } else { self.info.limits.memory_bytes };
        usize::try_from(own.min(settings().memory_limit.unwrap_or(u64::MAX))).unwrap_or(usize::MAX)
    }

    /// Whether importing this many bytes takes room from nothing else.
    pub fn imports_freely(&self, bytes: usize) -> bool {
        self.works_in_place() && settings().memory_limit.is_none() && self.check_size(bytes).is_ok()
    }

    /// The most bytes that the data of one command can take, if the driver agrees.
    pub fn known_room(&self) -> usize {
        self.capacity().saturating_sub(self.allocator.overhead.load(Relaxed))
    }

    /// The same, or less if the driver has lately refused that much.
    pub fn room(&self) -> usize {
        self.known_room().min(self.allocator.ceiling.load(Relaxed))
    }

    #[inline]
    pub fn has_backlog(&self) -> bool {
        self.allocator.has_backlog.load(Relaxed)
    }

    /// Counts a command that will need this room, which memory that belongs to no buffer then may not take.
    pub fn join_backlog(&self, bytes: usize) {
        let mut backlog = self.allocator.backlog.lock();
        backlog.push(bytes);
        self.allocator.has_backlog.store(true, Relaxed);
    }

    pub fn leave_backlog(&self, bytes: usize) {
        let mut backlog = self.allocator.backlog.lock();
        backlog.iter().position(|&it| it == bytes).into_iter().for_each(|index| _ = backlog.swap_remove(index));
        self.allocator.has_backlog.store(!backlog.is_empty(), Relaxed);
    }

    pub fn set_ceiling(&self, bytes: usize) {
        self.allocator.ceiling.store(bytes, Relaxed);
    }

    /// Whether Falx itself would refuse this many more bytes, without asking the driver.
    pub fn is_over_capacity(&self, bytes: usize) -> bool {
        self.allocator.held.load(Relaxed).saturating_add(bytes) > self.capacity()
    }

    /// How many bytes to free after a request for `bytes` has been refused.
    pub fn shortfall(&self, bytes: usize) -> usize {
        let excess: usize = self.allocator.held.load(Relaxed).saturating_add(bytes).saturating_sub(self.capacity());
        if excess == 0 { bytes } else { excess }
    }

    /// The largest of `bytes`, its half, its quarter and so on that the driver can allocate now.
    pub fn probe(self: &Arc<Self>, bytes: usize) -> usize {
        let mut sizes = std::iter::successors(Some(bytes), |size| Some(size / 2)).take_while(|&size| size >= PAGE);
        sizes.find(|&size| !self.works_in_place() && self.try_allocate(size, true).is_ok()).unwrap_or(0)
    }

    /// Refuses a size that is too large for one allocation or import.
    pub fn check_size(&self, bytes: usize) -> Result<()> {
        let padding: u64 = if self.works_in_place() { self.info.limits.import_alignment as u64 - 1 } else { 0 };
        let limit: u64 = self.info.limits.max_allocation_bytes.saturating_sub(padding);
        if bytes as u64 > limit {
            return Err(self.out_of_memory(bytes, format!("one allocation may have {limit}")));
        }
        Ok(())
    }

    /// Refuses allocations of these sizes unless they fit in `room` together.
    pub fn check_room(&self, mut sizes: impl Iterator<Item = usize>, room: usize) -> Result<()> {
        let total: usize =
            sizes.try_fold(0, |total: usize, size| self.check_size(size).map(|()| total.saturating_add(size)))?;
        if total > room { Err(self.too_little_room(total, room)) } else { Ok(()) }
    }

    fn too_little_room(&self, bytes: usize, room: usize) -> Error {
        let reason: String = match settings().memory_limit.filter(|&limit| limit <= self.capacity() as u64) {
            Some(limit) => {
                format!("{room} are left of the {limit} that `Config::memory_limit` allows; raise the limit")
            }
            None => format!("the device has room for {room}"),
        };
        self.out_of_memory(bytes, reason)
    }

    fn out_of_memory(&self, bytes: usize, reason: String) -> Error {
        let message = format!("{}: out of memory: {bytes} bytes were asked for, and {reason}", self.info.name);
        Error::new(ErrorKind::OutOfMemory, message)
    }

    /// Frees the oldest idle allocations, until at most `bytes` are left.
    pub(super) fn trim_pool(&self, bytes: u64) {
        loop {
            let mut pool = self.allocator.pool.lock();
            let over = pool.bytes as u64 > bytes || pool.idle.len() > POOL_ALLOCATIONS;
            let Some((size, handle)) = pool.idle.pop_front_if(|_| over) else { return };
            pool.bytes -= size;
            drop(pool);
            // SAFETY: memory enters the pool only after its last command has ended.
            unsafe { self.release(handle, size) }
        }
    }

    /// # Safety
    ///
    /// No unfinished command uses the memory, and nothing uses it again.
    unsafe fn release(&self, handle: hal::Memory, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.hal().release_memory(handle) };
        self.unreserve(size);
    }
}

/// An allocation or an import. It may be dropped only after its last command has ended.
pub struct DeviceMemory {
    pub context: Arc<Context>,
    pub handle: hal::Memory,
    /// The padding before the first byte, which an import needs for alignment.
    pub offset: usize,
    size: usize,
    /// For an import, the start of the host memory.
    pub imported: Option<HostAddress>,
    /// A number that no other memory has had. A driver may give out the handle of one that was released.
    pub serial: u64,
    is_overhead: bool,
}

impl DeviceMemory {
    fn new(context: &Arc<Context>, handle: hal::Memory, size: usize) -> Self {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (context, serial) = (Arc::clone(context), COUNT.fetch_add(1, Relaxed));
        Self { context, handle, offset: 0, size, imported: None, serial, is_overhead: false }
    }

    pub fn bytes(&self) -> usize {
        self.size
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if self.is_overhead {
            self.context.allocator.overhead.fetch_sub(self.size, Relaxed);
        }
        let room = POOL_BYTES.min(self.context.info.limits.memory_bytes / 4);
        if self.imported.is_some() || self.size as u64 > room || self.context.lost().is_some() {
            // SAFETY: no unfinished command uses the memory.
            return unsafe { self.context.release(self.handle, self.size) };
        }
        let mut pool = self.context.allocator.pool.lock();
        pool.idle.push_back((self.size, self.handle));
        pool.bytes += self.size;
        drop(pool);
        self.context.trim_pool(room);
    }
}

pub struct Pin {
    pub context: Arc<Context>,
    pub start: HostAddress,
    bytes: usize,
}

impl Pin {
    /// # Safety
    ///
    /// `bytes` is not zero, and the bytes are valid for as long as the result lives.
    pub unsafe fn new(context: &Arc<Context>, start: HostAddress, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        context.call(|hal| unsafe { hal.pin(&hal::HostRange::new(start.0, bytes)) })?;
        Ok(Self { context: Arc::clone(context), start, bytes })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        // SAFETY: `new` pinned this same range.
        unsafe { self.context.hal().unpin(&hal::HostRange::new(self.start.0, self.bytes)) }
    }
}
