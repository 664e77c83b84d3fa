//! Loads and launches programs. Every driver call here needs the context to be current.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;

use cudarc::driver::sys::CUfunction_attribute::{self, *};
use cudarc::driver::sys::CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
use cudarc::driver::sys::{CUfunction, CUlaunchAttribute, CUlaunchConfig, CUmodule, CUstream};
use falx_hal::{Argument, Error, Launch, Result};
use smallvec::SmallVec;

use crate::context::Handle;
use crate::error::{call, log_failure};
use crate::nvrtc::Image;

pub(crate) struct Executable {
    module: CUmodule,
    function: CUfunction,
    pub image: Image,
}

impl Executable {
    /// Returns the program and its largest work-group size.
    ///
    /// # Safety
    ///
    /// NVRTC made the image.
    pub unsafe fn load(image: Image, entry_point: &str, max_shared_bytes: i32) -> Result<(Self, usize)> {
        let rejected = |error: Error| match error {
            Error::Driver(cause) => Error::Build(format!("`{entry_point}`: {cause}")),
            other => other,
        };
        let name = CString::new(falx_spirv_to_c::function_name(entry_point)).unwrap_or_default();
        let mut module = null_mut();
        // SAFETY: the caller's promise. The function is the module's own.
        unsafe {
            call!(cuModuleLoadData(&mut module, image.code.as_ptr().cast())).map_err(rejected)?;
            let mut loaded = Self { module, function: null_mut(), image };
            call!(cuModuleGetFunction(&mut loaded.function, module, name.as_ptr())).map_err(rejected)?;
            // A launch gets more than 48 KiB only if the function has asked for it.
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
        let (is_dependent, shared_bytes) = (self.image.is_dependent, self.image.dynamic_bytes + shared_bytes);
        PackedLaunch { function: Handle(self.function), is_dependent, groups, group, shared_bytes, words }
    }
}

/// A launch in the driver's terms.
pub(crate) struct PackedLaunch {
    function: Handle<CUfunction>,
    is_dependent: bool,
    groups: [u32; 3],
    group: [u32; 3],
    shared_bytes: u32,
    words: SmallVec<[u64; 32]>,
}

impl PackedLaunch {
    /// A dependent launch of one work-group of `items` work-items.
    pub fn one_dependent_group(function: Handle<CUfunction>, items: u32, words: &[u64]) -> Self {
        let words = words.iter().map(|word| word.to_le()).collect();
        Self { function, is_dependent: true, groups: [1; 3], group: [items, 1, 1], shared_bytes: 0, words }
    }

    /// # Safety
    ///
    /// As for [`falx_hal::Device::launch`].
    pub unsafe fn launch(&mut self, stream: CUstream) -> Result<()> {
        // SAFETY: zeros are a valid attribute, one that the driver ignores.
        let mut dependent: CUlaunchAttribute = unsafe { std::mem::zeroed() };
        dependent.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
        dependent.value.programmaticStreamSerializationAllowed = 1;
        let config = CUlaunchConfig {
            gridDimX: self.groups[0],
            gridDimY: self.groups[1],
            gridDimZ: self.groups[2],
            blockDimX: self.group[0],
            blockDimY: self.group[1],
            blockDimZ: self.group[2],
            sharedMemBytes: self.shared_bytes,
            hStream: stream,
            attrs: &mut dependent,
            numAttrs: self.is_dependent.into(),
        };
        let mut words: SmallVec<[*mut c_void; 32]> = self.words.iter_mut().map(|it| (&raw mut *it).cast()).collect();
        // SAFETY: the caller's promise. The driver copies the arguments during the call.
        unsafe { call!(cuLaunchKernelEx(&config, self.function.0, words.as_mut_ptr(), null_mut())) }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: every launch of the module has ended.
        log_failure(unsafe { call!(cuModuleUnload(self.module)) });
    }
}
