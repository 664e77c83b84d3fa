//! A device's memory: allocation from a pool, imports of host memory, and the configured limit on both.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use falx_hal::{self as hal, Device};

use super::{Context, HostAddress};
use crate::error::{Error, ErrorKind, Result};
use crate::settings::settings;
use crate::sync::Mutex;

const POOL_ALLOCATIONS: usize = 256;
/// The most idle bytes that a pool keeps. It also keeps no more than a quarter of the device's memory.
const POOL_BYTES: u64 = 2 << 30;

#[derive(Default)]
pub(super) struct Allocator {
    pool: Mutex<Pool>,
    /// The bytes that count towards the memory limit, including those in the pool.
    held: AtomicU64,
}

#[derive(Default)]
struct Pool {
    /// The idle allocations with their sizes, oldest first.
    idle: VecDeque<(usize, hal::Memory)>,
    bytes: usize,
}

impl Context {
    /// Allocates device memory. An idle allocation is reused if it is at most a sixteenth larger.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceMemory> {
        self.check_size(bytes)?;
        let memory = |handle, size| DeviceMemory { context: Arc::clone(self), handle, offset: 0, size, imported: None };
        let mut pool = self.allocator.pool.lock();
        let fit = pool.idle.iter().rposition(|&(size, _)| size >= bytes && size - bytes <= bytes / 16);
        if let Some((size, handle)) = fit.and_then(|index| pool.idle.remove(index)) {
            pool.bytes -= size;
            return Ok(memory(handle, size));
        }
        drop(pool);
        let handle = self.retry_if_out_of_memory(|| {
            self.reserve(bytes)?;
            // SAFETY: the size is within the device's limit, and no caller asks for zero bytes.
            self.call(|hal| unsafe { hal.allocate(&hal::Allocate::new(bytes)) }).inspect_err(|_| self.unreserve(bytes))
        })?;
        Ok(memory(handle, bytes))
    }

    /// Lets the device work on host memory in place.
    ///
    /// # Safety
    ///
    /// The bytes are valid for as long as the result lives.
    pub unsafe fn import(self: &Arc<Self>, start: HostAddress, bytes: usize) -> Result<DeviceMemory> {
        let offset = start.0.addr() % self.info.limits.import_alignment;
        self.check_size(bytes + offset)?;
        self.retry_if_out_of_memory(|| self.reserve(bytes))?;
        let range = hal::HostRange::new(start.0.wrapping_sub(offset), bytes + offset);
        // SAFETY: the caller keeps the bytes valid, and no command touches the padding before them.
        let handle = self.call(|hal| unsafe { hal.import(&range) }).inspect_err(|_| self.unreserve(bytes))?;
        Ok(DeviceMemory { context: Arc::clone(self), handle, offset, size: bytes, imported: Some(start) })
    }

    fn out_of_memory(&self, bytes: usize, reason: String) -> Error {
        let message = format!("{}: out of memory: {bytes} bytes were asked for, and {reason}", self.info.name);
        Error::new(ErrorKind::OutOfMemory, message)
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let limit = self.info.limits.max_allocation_bytes;
        if bytes as u64 > limit {
            Err(self.out_of_memory(bytes, format!("one buffer may have {limit}")))
        } else {
            Ok(())
        }
    }

    /// Counts bytes towards the memory limit, or fails if they would exceed it.
    fn reserve(&self, bytes: usize) -> Result<()> {
        let limit = settings().memory_limit.unwrap_or(u64::MAX);
        let add = |held: u64| held.checked_add(bytes as u64).filter(|&sum| sum <= limit);
        self.allocator.held.fetch_update(Relaxed, Relaxed, add).map(drop).map_err(|held| {
            let remedy = "drop a buffer, or raise the limit";
            self.out_of_memory(
                bytes,
                format!("Falx holds {held} of the {limit} that `Config::memory_limit` allows; {remedy}"),
            )
        })
    }

    fn unreserve(&self, bytes: usize) {
        self.allocator.held.fetch_sub(bytes as u64, Relaxed);
    }

    /// If the attempt runs out of memory, frees all that can be freed and tries once more.
    fn retry_if_out_of_memory<R>(&self, attempt: impl Fn() -> Result<R>) -> Result<R> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                (self.hooks.on_out_of_memory)(self);
                self.trim_pool(0);
                attempt()
            }
            result => result,
        }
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
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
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
