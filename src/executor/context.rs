//! A device as the executor sees it, and its memory.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use falx_hal::trace::__private::{Traced, Tracer};
use falx_hal::{self as hal, Capabilities, Device};

use super::HostAddress;
use super::budget::Budget;
use super::lane::LaneHandle;
use super::outcome::Failure;
use super::state::Locked;
use super::stream::Stream;
use super::sync::{self, Mutex};
use crate::trace::tools::tools;
use crate::{Error, ErrorKind, Result};

/// The most idle allocations, and bytes in them, that a pool keeps. It also keeps to a quarter of the device.
const POOL_ALLOCATIONS: usize = 256;
const POOL_BYTES: u64 = 2 << 30;

/// What a [`Device`](crate::Device) shares among its clones.
pub(crate) struct DeviceState {
    pub(super) context: Arc<Context>,
    /// Carries transfers, so that they can run beside kernels. A device that works in place has none.
    pub(super) transfers: OnceLock<LaneHandle>,
    /// Those that no native task is using.
    pub(super) native_streams: Mutex<Vec<Stream>>,
}

impl DeviceState {
    pub fn new(hal: Arc<dyn hal::Device>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, info) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), hal.info().clone());
        let hal = Traced::new(hal);
        let _tools = tools().watch(id, &hal);
        let context =
            Context { id, info, hal, lost: OnceLock::new(), pool: Mutex::default(), budget: Budget::new(), _tools };
        Self { context: Arc::new(context), transfers: OnceLock::new(), native_streams: Mutex::default() }
    }

    pub fn id(&self) -> u64 {
        self.context.id
    }

    pub fn info(&self) -> &hal::DeviceInfo {
        &self.context.info
    }

    pub fn traced(&self) -> &Traced {
        &self.context.hal
    }
}

/// Idle allocations with their sizes, oldest first.
#[derive(Default)]
struct Pool {
    idle: VecDeque<(usize, hal::Memory)>,
    bytes: usize,
}

/// What every resource of a device holds on to.
pub(super) struct Context {
    pub id: u64,
    pub info: hal::DeviceInfo,
    pub hal: Traced,
    /// Set, under the executor's lock, when the device is lost.
    pub lost: OnceLock<Failure>,
    pool: Mutex<Pool>,
    budget: Budget,
    /// The tracers that `FALX_TRACE` has put on the device.
    _tools: Vec<Tracer>,
}

impl Context {
    pub fn works_in_place(&self) -> bool {
        self.info.capabilities.contains(Capabilities::SHARED_HOST_MEMORY)
    }

    /// Makes a HAL call unless the device is lost, and notices if the call loses it. The lock must not be held.
    pub fn call<R>(&self, call: impl FnOnce(&dyn hal::Device) -> hal::Result<R>) -> Result<R> {
        if let Some(lost) = self.lost.get() {
            return Err(lost.error().clone());
        }
        call(&self.hal).map_err(|error| self.notice(error))
    }

    /// Turns a HAL error into Falx's, and acts on the loss of the device. The lock must not be held.
    pub fn notice(&self, error: hal::Error) -> Error {
        let error = Error::from_hal(&error, &self.info.name);
        if error.kind() == ErrorKind::DeviceLost {
            // The caller may be in the middle of a fence or an issue, and settles afterwards.
            Locked::briefly(|state| state.lose_device(self, error.clone()));
        }
        error
    }

    fn check_size(&self, bytes: usize) -> Result<()> {
        let (name, limit) = (&self.info.name, self.info.limits.max_allocation_bytes);
        if bytes as u64 > limit {
            let message =
                format!("{name}: out of memory: {bytes} bytes were asked for, and one buffer may have {limit}");
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        Ok(())
    }

    /// Memory of the device's own, from the pool if it has some of about the size.
    pub fn allocate(self: &Arc<Self>, bytes: usize) -> Result<DeviceMemory> {
        self.check_size(bytes)?;
        let memory =
            |handle, size| DeviceMemory { context: Arc::clone(self), handle, offset: 0, size, is_import: false };
        let mut pool = sync::lock(&self.pool);
        let fit = pool.idle.iter().rposition(|&(size, _)| size >= bytes && size - bytes <= bytes / 16);
        if let Some((size, handle)) = fit.and_then(|index| pool.idle.remove(index)) {
            pool.bytes -= size;
            return Ok(memory(handle, size));
        }
        drop(pool);
        let handle = self.making_room(|| {
            self.budget.take(bytes, &self.info.name)?;
            // SAFETY: the size is within the device's limit, and nothing asks for no bytes.
            let allocated = self.call(|hal| unsafe { hal.allocate(&hal::Allocate::new(bytes)) });
            allocated.inspect_err(|_| self.budget.give_back(bytes))
        })?;
        Ok(memory(handle, bytes))
    }

    /// If the attempt finds no room, frees what can be freed and makes it again.
    fn making_room<R>(&self, attempt: impl Fn() -> Result<R>) -> Result<R> {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                // Buffers that were dropped give their memory back as their last commands end.
                Locked::new().drain_device(self.id);
                self.trim(0);
                attempt()
            }
            result => result,
        }
    }

    /// Lets the device work on host memory in place.
    ///
    /// # Safety
    ///
    /// The bytes are valid for as long as the result lives.
    pub unsafe fn import(self: &Arc<Self>, start: HostAddress, bytes: usize) -> Result<DeviceMemory> {
        let offset = start.0.addr() % self.info.limits.import_alignment;
        self.check_size(bytes + offset)?;
        self.making_room(|| self.budget.take(bytes, &self.info.name))?;
        let range = hal::HostRange::new(start.0.wrapping_sub(offset), bytes + offset);
        // SAFETY: the caller keeps the bytes valid, and no command names those before them.
        let handle = self.call(|hal| unsafe { hal.import(&range) }).inspect_err(|_| self.budget.give_back(bytes))?;
        Ok(DeviceMemory { context: Arc::clone(self), handle, offset, size: bytes, is_import: true })
    }

    /// Frees the oldest idle allocations, until at most `bytes` are left.
    fn trim(&self, bytes: u64) {
        loop {
            let mut pool = sync::lock(&self.pool);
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
    /// No unfinished command names the memory, and nothing uses it again.
    unsafe fn release(&self, handle: hal::Memory, size: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.hal.release_memory(handle) };
        self.budget.give_back(size);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.trim(0);
    }
}

/// An allocation or an import. It is dropped only after its last command has ended, and with the lock let go.
pub(super) struct DeviceMemory {
    context: Arc<Context>,
    pub handle: hal::Memory,
    /// Bytes from the start of the handle's memory to those that were asked for.
    pub offset: usize,
    /// What it counts for in the pool and in the budget.
    size: usize,
    is_import: bool,
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let room = POOL_BYTES.min(self.context.info.limits.memory_bytes / 4);
        if self.is_import || self.size as u64 > room || self.context.lost.get().is_some() {
            // SAFETY: no unfinished command names the memory.
            return unsafe { self.context.release(self.handle, self.size) };
        }
        let mut pool = sync::lock(&self.context.pool);
        pool.idle.push_back((self.size, self.handle));
        pool.bytes += self.size;
        drop(pool);
        self.context.trim(room);
    }
}

/// Page-locked host memory.
pub(super) struct Pin {
    pub context: Arc<Context>,
    pub start: HostAddress,
    bytes: usize,
}

impl Pin {
    /// # Safety
    ///
    /// The bytes are valid for as long as the result lives, and there is at least one.
    pub unsafe fn new(context: &Arc<Context>, start: HostAddress, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        context.call(|hal| unsafe { hal.pin(&hal::HostRange::new(start.0, bytes)) })?;
        Ok(Self { context: Arc::clone(context), start, bytes })
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        // SAFETY: this very range was pinned.
        unsafe { self.context.hal.unpin(&hal::HostRange::new(self.start.0, self.bytes)) }
    }
}
