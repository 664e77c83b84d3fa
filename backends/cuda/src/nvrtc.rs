//! NVIDIA's compiler as a library. It needs no GPU.

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::ptr::{null, null_mut};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};
use falx_hal::{Error, Result};
use falx_spirv_to_c::{Dialect, translate};

/// NVRTC, loaded.
#[derive(Clone, Debug)]
pub struct Nvrtc {
    version: (i32, i32),
    architectures: Vec<i32>,
}

fn check(status: nvrtcResult) -> Result<()> {
    match status {
        nvrtcResult::NVRTC_SUCCESS => Ok(()),
        nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory(format!("NVRTC gave {status:?}"))),
        _ => Err(Error::Build(format!("NVRTC gave {status:?}"))),
    }
}

struct Compilation(nvrtcProgram);

impl Compilation {
    /// One of its outputs, through the functions that give its size and its bytes.
    fn output(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        bytes: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the program is alive, and the vector has the size that was asked for.
        unsafe {
            check(size(self.0, &mut length))?;
            let mut output = vec![0u8; length];
            check(bytes(self.0, output.as_mut_ptr().cast())).map(|()| output)
        }
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}

impl Nvrtc {
    /// Loads it, for a driver with this major version of CUDA if there is one.
    pub fn load(driver: Option<i32>) -> Result<Self> {
        let package = if driver == Some(12) { "nvidia-cuda-nvrtc-cu12" } else { "nvidia-cuda-nvrtc" };
        let unavailable = |why: String| {
            Error::Unavailable(format!(
                "{why}; install the CUDA toolkit, or run `pip install {package}` and add the folder that holds its \
                 library to LD_LIBRARY_PATH (on Windows, PATH). Until then NVIDIA's OpenCL driver runs the GPU"
            ))
        };
        // SAFETY: this loads NVIDIA's library, if there is one.
        if !unsafe { sys::is_culib_present() } {
            return Err(unavailable("NVRTC, the compiler for CUDA kernels, was not found".into()));
        }
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the library is there, and every version has this function.
        check(unsafe { sys::nvrtcVersion(&mut major, &mut minor) })?;
        if major < 12 || driver.is_some_and(|driver| major > driver) {
            return Err(unavailable(format!("NVRTC {major}.{minor} is older than 12, or newer than the driver")));
        }
        // SAFETY: version 12 has these, and the vector has the length that was asked for.
        let architectures = unsafe {
            check(sys::nvrtcGetNumSupportedArchs(&mut count))?;
            let mut all = vec![0; count.max(0) as usize];
            check(sys::nvrtcGetSupportedArchs(all.as_mut_ptr())).map(|()| all)
        }?;
        Ok(Self { version: (major, minor), architectures })
    }

    /// The newest architecture that it knows and that a GPU can run.
    pub(crate) fn nearest(&self, architecture: i32) -> Option<i32> {
        self.architectures.iter().copied().filter(|&known| known <= architecture).max()
    }

    /// What the driver loads on a GPU whose compute capability is `architecture`, such as 90: machine code, or PTX if
    /// the GPU is newer than the compiler.
    pub fn compile(&self, words: &[u32], entry_point: &str, fast_math: bool, architecture: i32) -> Result<Vec<u8>> {
        let text = |text: String| CString::new(text).map_err(|cause| Error::Build(cause.to_string()));
        let source = text(translate(words, entry_point, Dialect::Cuda)?)?;
        let known = self.nearest(architecture).unwrap_or(architecture);
        let target =
            text(format!("--gpu-architecture={}_{known}", if known == architecture { "sm" } else { "compute" }))?;
        let options = [&*target, arithmetic(fast_math), c"--disable-warnings"].map(CStr::as_ptr);
        let mut raw = null_mut();
        // SAFETY: the strings end in zeros, and there are no headers.
        check(unsafe { sys::nvrtcCreateProgram(&mut raw, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null()) })?;
        let compilation = Compilation(raw);
        // SAFETY: the program is alive, and there are that many options.
        match check(unsafe { sys::nvrtcCompileProgram(raw, options.len() as i32, options.as_ptr()) }) {
            Ok(()) if known == architecture => compilation.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN),
            Ok(()) => compilation.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX),
            Err(Error::Build(status)) => {
                let log = compilation.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog).unwrap_or_default();
                let log = String::from_utf8_lossy(&log);
                Err(Error::Build(format!("`{entry_point}`: {status}\n{}", log.trim_end_matches(['\0', '\n']))))
            }
            Err(other) => Err(other),
        }
    }
}

/// NVRTC contracts by default. Its division and square root are exact by default, and it keeps subnormal numbers.
fn arithmetic(fast_math: bool) -> &'static CStr {
    if fast_math { c"--use_fast_math" } else { c"--fmad=false" }
}

impl fmt::Display for Nvrtc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NVRTC {}.{}", self.version.0, self.version.1)
    }
}
