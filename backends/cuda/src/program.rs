//! Loads and launches programs. Every driver call here needs the context to be current.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::{CUfunction, CUmodule, CUstream};
use falx_hal::{Argument, Error, Launch, Result};
use smallvec::SmallVec;

use crate::context::Handle;
use crate::error::{call, log_failure};

pub(crate) struct Executable {
    module: CUmodule,
    function: CUfunction,
    pub image: Vec<u8>,
}

impl Executable {
    /// Returns the program and its largest work-group size.
    ///
    /// # Safety
    ///
    /// NVRTC made the image.
    pub unsafe fn load(image: Vec<u8>, entry_point: &str, max_shared_bytes: i32) -> Result<(Self, usize)> {
        let rejected = |error: Error| match error {
            Error::Driver(cause) => Error::Build(format!("`{entry_point}`: {cause}")),
            other => other,
        };
        let name = CString::new(falx_spirv_to_c::function_name(entry_point)).unwrap_or_default();
        let mut module = null_mut();
        // SAFETY: the caller's promise. The function is the module's own.
        unsafe {
            call!(cuModuleLoadData(&mut module, image.as_ptr().cast())).map_err(rejected)?;
            let mut loaded = Self { module, function: null_mut(), image };
            call!(cuModuleGetFunction(&mut loaded.function, module, name.as_ptr())).map_err(rejected)?;
            // Padding can take local memory that is within the limit a little beyond it.
            let room = max_shared_bytes - loaded.attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            call!(cuFuncSetAttribute(loaded.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, room))?;
            let largest = loaded.attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
            Ok((loaded, largest as usize))
        }
    }

    fn attribute(&self, attribute: CUfunction_attribute) -> Result<i32> {
        let mut value = 0;
        // SAFETY: the function is loaded.
        unsafe { call!(cuFuncGetAttribute(&mut value, attribute, self.function)) }.map(|()| value)
    }

    pub fn pack(&self, launch: &Launch) -> PackedLaunch {
        let mut shared_bytes = 0;
        // The driver reads only as many bytes as each parameter has, so the low bytes must come first.
        let word = |argument: &Argument| match *argument {
            Argument::Memory(memory) => memory.raw().to_le(),
            Argument::Scalar { bits, .. } => bits.to_le(),
            Argument::Local(bytes) => {
                let start = shared_bytes;
                shared_bytes += bytes.next_multiple_of(16) as u32;
                u64::from(start).to_le()
            }
        };
        let words = launch.arguments.iter().map(word).collect();
        let (groups, group) = (launch.group_count.map(|it| it as u32), launch.group_size.map(|it| it as u32));
        PackedLaunch { function: Handle(self.function), groups, group, shared_bytes, words }
    }
}

/// A launch in the driver's terms.
pub(crate) struct PackedLaunch {
    function: Handle<CUfunction>,
    groups: [u32; 3],
    group: [u32; 3],
    shared_bytes: u32,
    words: SmallVec<[u64; 32]>,
}

impl PackedLaunch {
    /// # Safety
    ///
    /// As for [`falx_hal::Device::launch`].
    pub unsafe fn launch(&mut self, stream: CUstream) -> Result<()> {
        let Self { function: Handle(function), groups: [gx, gy, gz], group: [x, y, z], shared_bytes, .. } = *self;
        let mut words: SmallVec<[*mut c_void; 32]> = self.words.iter_mut().map(|it| (&raw mut *it).cast()).collect();
        let arguments = words.as_mut_ptr();
        // SAFETY: the caller's promise. The driver copies the arguments during the call.
        unsafe { call!(cuLaunchKernel(function, gx, gy, gz, x, y, z, shared_bytes, stream, arguments, null_mut())) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: every launch of the module has ended.
        log_failure(unsafe { call!(cuModuleUnload(self.module)) });
    }
}
