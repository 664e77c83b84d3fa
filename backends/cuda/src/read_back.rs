//! Downloads a kernel's small result with a second kernel, which stores it straight into pinned memory.
//!
//! That kernel is a [dependent launch](crate::dependent_launch), so it starts sooner than the copy engine would. Each
//! word arrives in one store with a flag, so the host sees the end of the download without asking the driver.

use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use cudarc::driver::sys::{CUfunction, CUstream};
use falx_hal::Result;

use crate::context::Handle;
use crate::dependent_launch::FIRST_ARCHITECTURE;
use crate::error::call;
use crate::program::PackedLaunch;
use crate::strided::{Extent, Place};

const WORD_BYTES: usize = 4;
/// One work-group copies them all.
const MAX_WORDS: usize = 1024;
/// Loading the kernel takes far longer than a download, so this many go through the copy engine first.
const DOWNLOADS_BEFORE_LOADING: usize = 64;

pub(crate) struct ReadBack {
    downloads: AtomicUsize,
    /// The kernel, or `None` if the device cannot run it. Like the context, it stays for the rest of the process.
    function: OnceLock<Option<Handle<CUfunction>>>,
}

impl ReadBack {
    pub fn new(architecture: i32) -> Self {
        let function = if architecture < FIRST_ARCHITECTURE { OnceLock::from(None) } else { OnceLock::new() };
        Self { downloads: AtomicUsize::new(0), function }
    }

    /// Returns the kernel if it should download this box. The context must be current.
    pub fn kernel_for(&self, from: Place, extent: Extent) -> Option<Kernel> {
        let ([bytes, 1, 1], is_aligned) = (extent, from.address.is_multiple_of(WORD_BYTES as u64)) else { return None };
        if !is_aligned || !bytes.is_multiple_of(WORD_BYTES) || bytes > MAX_WORDS * WORD_BYTES {
            return None;
        }
        if self.function.get().is_none() && self.downloads.fetch_add(1, Ordering::Relaxed) < DOWNLOADS_BEFORE_LOADING {
            return None;
        }
        let load = || load().inspect_err(|error| log::warn!("small downloads use the copy engine: {error}")).ok();
        self.function.get_or_init(load).map(|function| Kernel {
            function,
            from: from.address,
            words: bytes / WORD_BYTES,
        })
    }
}

fn load() -> Result<Handle<CUfunction>> {
    let (text, mut module, mut function) = (concat!(include_str!("read_back.ptx"), "\0"), null_mut(), null_mut());
    // SAFETY: the text is PTX, and ends in a zero.
    unsafe {
        call!(cuModuleLoadData(&mut module, text.as_ptr().cast()))?;
        call!(cuModuleGetFunction(&mut function, module, c"read_back".as_ptr()))?;
    }
    Ok(Handle(function))
}

/// The kernel, with the words that it is to download.
pub(crate) struct Kernel {
    function: Handle<CUfunction>,
    from: u64,
    words: usize,
}

impl Kernel {
    pub fn staging_bytes(&self) -> usize {
        self.words * size_of::<AtomicU64>()
    }

    /// # Safety
    ///
    /// `staging` is the address of [`staging_bytes`](Self::staging_bytes) of pinned memory. That and the device's words
    /// are lent until the download has ended. The context is current.
    pub unsafe fn launch(&self, stream: CUstream, staging: u64) -> Result<Slots> {
        let slots = Slots { address: staging, len: self.words };
        let mut launch = PackedLaunch::one_dependent_group(self.function, self.words as u32, &[staging, self.from]);
        // SAFETY: the caller's promise.
        unsafe {
            slots.as_slice().iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
            launch.launch(stream).map(|()| slots)
        }
    }
}

/// The staging memory of one download. A slot is zero until its word has arrived.
///
/// Each `unsafe` method needs that memory to be still lent.
#[derive(Clone, Copy)]
pub(crate) struct Slots {
    address: u64,
    len: usize,
}

impl Slots {
    unsafe fn as_slice(&self) -> &[AtomicU64] {
        // SAFETY: the caller's promise. The device writes a slot with one atomic store.
        unsafe { std::slice::from_raw_parts(std::ptr::with_exposed_provenance(self.address as usize), self.len) }
    }

    /// Whether every word has arrived. If so, all the work before the download in its stream has ended too.
    pub unsafe fn have_arrived(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.as_slice() }.iter().rev().all(|slot| slot.load(Ordering::Acquire) != 0)
    }

    /// Copies the words to the host's memory at `to`, which is the caller's to write. The kernel must have ended, or
    /// have made all of its stores.
    pub unsafe fn unpack(&self, to: u64) {
        let to = std::ptr::with_exposed_provenance_mut::<u32>(to as usize);
        // SAFETY: the caller's promise.
        unsafe {
            // The host may have learnt of the kernel's end from a later download, whose stores can overtake these.
            while !self.have_arrived() {
                std::hint::spin_loop();
            }
            for (index, slot) in self.as_slice().iter().enumerate() {
                to.add(index).write_unaligned(slot.load(Ordering::Relaxed) as u32);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use falx_hal::Backend;

    use super::*;
    use crate::context::Context;
    use crate::event::RawEvent;
    use crate::pinned::Block;
    use crate::raw_stream::RawStream;

    /// Other tests would pass through the copy engine if the kernel did not load.
    #[test]
    fn a_gpu_that_has_dependent_launch_loads_and_runs_the_kernel() -> Result<()> {
        if let Err(error) = crate::Cuda.devices() {
            return if std::env::var("FALX_TEST_REQUIRE").is_ok_and(|it| it.contains("cuda")) {
                Err(error)
            } else {
                Ok(())
            };
        }
        let (description, _) = crate::info::describe(0, (13, 0))?;
        if description.architecture < FIRST_ARCHITECTURE {
            return Ok(());
        }
        let expected: Vec<u32> = (0..MAX_WORDS as u32).map(|word| word.wrapping_mul(0x9E37_79B9)).collect();
        let (mut found, bytes, mut source) = (vec![1u32; MAX_WORDS], size_of_val(&expected[..]), 0);
        // SAFETY: every memory has room for the words, and outlives the wait for the kernel.
        Context::retain(description.device)?.enter(|| unsafe {
            call!(cuMemAlloc_v2(&mut source, bytes))?;
            let (stream, read_back) = (RawStream::new()?, ReadBack::new(description.architecture));
            call!(cuMemcpyHtoDAsync_v2(source, expected.as_ptr().cast(), bytes, stream.raw()))?;
            let ask = || read_back.kernel_for(Place::dense(source, [bytes, 1, 1]), [bytes, 1, 1]);
            assert!((0..DOWNLOADS_BEFORE_LOADING).all(|_| ask().is_none()));
            let kernel = ask().expect("the kernel loads");
            let block = Block::take(kernel.staging_bytes())?;
            let slots = kernel.launch(stream.raw(), block.address)?;
            RawEvent::record(stream.raw(), false)?.wait()?;
            assert!(slots.have_arrived());
            slots.unpack(found.as_mut_ptr().expose_provenance() as u64);
            call!(cuMemFree_v2(source))
        })?;
        assert_eq!(found, expected);
        Ok(())
    }
}
