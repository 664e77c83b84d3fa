//! NVIDIA's compiler as a library. It needs no GPU.

mod api;

use std::ffi::{CStr, CString, c_char};
use std::fmt;
use std::ptr::{null, null_mut};

use falx_hal::{Error, Result};
use falx_spirv_to_c::{Dialect, Translation, translate};

use self::api::{Api, Program, Status};
use crate::dependent_launch;

/// The major versions that Falx has been written for.
const OLDEST: i32 = 12;
const NEWEST: i32 = 13;
/// NVRTC 13 dropped the architectures before this one.
const FIRST_ARCHITECTURE_OF_13: i32 = 75;

/// A compiled kernel.
pub struct Image {
    /// Machine code, or PTX if the GPU is newer than the compiler.
    pub code: Vec<u8>,
    /// Whether the kernel may be started with programmatic dependent launch.
    pub is_dependent: bool,
    /// The dynamic shared memory that each launch needs for the kernel's own variables.
    pub dynamic_bytes: u32,
}

impl Image {
    pub(crate) fn to_binary(&self) -> Vec<u8> {
        falx_spirv_to_c::stamp(
            &[&self.code[..], &self.dynamic_bytes.to_le_bytes(), &[self.is_dependent.into()]].concat(),
        )
    }

    pub(crate) fn from_binary(binary: &[u8]) -> Result<Self> {
        let parts = falx_spirv_to_c::unstamp(binary)?.split_last_chunk();
        let (code, &[bytes @ .., flag]): (_, &[u8; 5]) =
            parts.ok_or_else(|| Error::Build("the binary is cut short".into()))?;
        Ok(Self { code: code.to_vec(), is_dependent: flag == 1, dynamic_bytes: u32::from_le_bytes(bytes) })
    }
}

#[derive(Clone)]
pub struct Nvrtc {
    api: &'static Api,
    release: Release,
}

/// The version of one NVRTC library, and the architectures that it supports.
#[derive(Clone, Debug)]
struct Release {
    version: (i32, i32),
    architectures: Vec<i32>,
}

impl Release {
    fn of(api: &Api) -> Result<Self> {
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the pointers are to integers, and the vector has the length that was asked for.
        unsafe {
            api.check((api.version)(&mut major, &mut minor))?;
            api.check((api.architecture_count)(&mut count))?;
            let mut architectures: Vec<i32> = vec![0; count.max(0) as usize];
            api.check((api.architectures)(architectures.as_mut_ptr()))?;
            Ok(Self { version: (major, minor), architectures })
        }
    }

    /// The newest supported architecture that a GPU of `architecture` can run.
    fn nearest(&self, architecture: i32) -> Option<i32> {
        self.architectures.iter().copied().filter(|&known| known <= architecture).max()
    }
}

/// The file of one major version of NVRTC.
fn file_name(major: i32, is_windows: bool) -> String {
    if is_windows { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") }
}

/// Finds the newest NVRTC that is no newer than the driver and that can compile for the architecture. `open` loads a
/// library by the name of its file.
fn choose<T>(driver: i32, architecture: i32, open: impl Fn(&str) -> Option<(T, Release)>) -> Result<(T, Release)> {
    let versioned = (OLDEST..=driver).rev().map(|major| file_name(major, cfg!(windows)));
    let mut problem = String::from("NVRTC, the compiler for CUDA kernels, was not found");
    for (library, release) in versioned.chain(["libnvrtc.so".into()]).filter_map(|name| open(&name)) {
        let (major, minor) = release.version;
        problem = if !(OLDEST..=driver).contains(&major) {
            format!("NVRTC {major}.{minor} is older than {OLDEST}, or newer than the driver")
        } else if release.nearest(architecture).is_none() {
            let (gpu_major, gpu_minor) = (architecture / 10, architecture % 10);
            format!("NVRTC {major}.{minor} cannot compile for compute capability {gpu_major}.{gpu_minor}")
        } else {
            return Ok((library, release));
        };
    }
    let (toolkit, package) = match driver == 12 || architecture < FIRST_ARCHITECTURE_OF_13 {
        true => ("CUDA 12's", "nvidia-cuda-nvrtc-cu12"),
        false => ("the CUDA", "nvidia-cuda-nvrtc"),
    };
    Err(Error::Unavailable(format!(
        "{problem}; install {toolkit} toolkit, or run `pip install {package}` and add the folder that holds its \
         library to LD_LIBRARY_PATH (on Windows, PATH). Until then NVIDIA's OpenCL driver runs the GPU"
    )))
}

struct Compilation {
    api: &'static Api,
    program: Program,
}

impl Compilation {
    /// Reads one output (the log, the PTX or the cubin), given the functions that return its size and its bytes.
    fn output(
        &self,
        size: unsafe extern "C" fn(Program, *mut usize) -> Status,
        bytes: unsafe extern "C" fn(Program, *mut c_char) -> Status,
    ) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the program is alive, and the vector has the size that was asked for.
        unsafe {
            self.api.check(size(self.program, &mut length))?;
            let mut output = vec![0u8; length];
            self.api.check(bytes(self.program, output.as_mut_ptr().cast())).map(|()| output)
        }
    }
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is alive, and is not used again.
        unsafe { (self.api.destroy_program)(&mut self.program) };
    }
}

impl Nvrtc {
    /// Loads a version that suits a GPU of compute capability `architecture`, such as 90. `driver` is the driver's
    /// major version of CUDA, if there is a driver.
    pub fn load(driver: Option<i32>, architecture: i32) -> Result<Self> {
        let open = |name: &str| Api::load(name).and_then(|api| Some((api, Release::of(api).ok()?)));
        choose(driver.unwrap_or(NEWEST), architecture, open).map(|(api, release)| Self { api, release })
    }

    /// Compiles for a GPU of compute capability `architecture`, such as 90.
    pub fn compile(&self, words: &[u32], entry_point: &str, fast_math: bool, architecture: i32) -> Result<Image> {
        let text = |text: String| CString::new(text).map_err(|cause| Error::Build(cause.to_string()));
        let Translation { text: source, dynamic_bytes, is_for_hopper } = translate(words, entry_point, Dialect::Cuda)?;
        let source = text(source)?;
        let known = self.release.nearest(architecture).unwrap_or(architecture);
        let (form, suffix) =
            (if known == architecture { "sm" } else { "compute" }, if is_for_hopper { "a" } else { "" });
        let target = text(format!("--gpu-architecture={form}_{known}{suffix}"))?;
        let options = [&*target, arithmetic(fast_math), c"--disable-warnings"].map(CStr::as_ptr);
        let (api, mut program) = (self.api, null_mut());
        // SAFETY: the strings end in zeros, and there are no headers.
        api.check(unsafe {
            (api.create_program)(&mut program, source.as_ptr(), c"kernel.cu".as_ptr(), 0, null(), null())
        })?;
        let compilation = Compilation { api, program };
        // SAFETY: the program is alive, and there are that many options.
        match api.check(unsafe { (api.compile_program)(program, options.len() as i32, options.as_ptr()) }) {
            Ok(()) => {
                let ptx = compilation.output(api.ptx_size, api.ptx)?;
                let is_dependent = dependent_launch::is_safe(&String::from_utf8_lossy(&ptx));
                let code = if known == architecture { compilation.output(api.cubin_size, api.cubin)? } else { ptx };
                Ok(Image { code, is_dependent, dynamic_bytes })
            }
            Err(Error::Build(status)) => {
                let log = compilation.output(api.log_size, api.log).unwrap_or_default();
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
        write!(f, "NVRTC {}.{}", self.release.version.0, self.release.version.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The major version chosen on a machine with the `installed` versions, or the error.
    fn chosen(installed: &[i32], driver: i32, architecture: i32) -> std::result::Result<i32, String> {
        let open = |name: &str| {
            let major = installed.iter().copied().find(|&major| name == file_name(major, cfg!(windows)))?;
            let architectures = if major == 12 { vec![50, 60, 61, 70, 75, 90] } else { vec![75, 90, 120] };
            Some((major, Release { version: (major, 0), architectures }))
        };
        choose(driver, architecture, open).map(|(major, _)| major).map_err(|error| error.to_string())
    }

    #[test]
    fn the_newest_version_that_suits_both_the_gpu_and_the_driver_is_chosen() {
        assert_eq!([61, 70, 75, 90].map(|gpu| chosen(&[12, 13], 13, gpu).unwrap()), [12, 12, 13, 13]);
        assert_eq!([chosen(&[12, 13], 12, 90), chosen(&[12], 13, 120)], [Ok(12), Ok(12)]);
    }

    #[test]
    fn the_advice_names_a_package_that_suits_the_gpu_and_the_driver() {
        let advice = |installed: &[i32], driver, gpu| chosen(installed, driver, gpu).unwrap_err();
        assert!(advice(&[13], 13, 61).contains("NVRTC 13.0 cannot compile for compute capability 6.1"));
        for text in [advice(&[13], 13, 61), advice(&[], 13, 70), advice(&[13], 12, 90)] {
            assert!(text.contains("`pip install nvidia-cuda-nvrtc-cu12`"), "{text}");
        }
        assert!(advice(&[], 13, 75).contains("`pip install nvidia-cuda-nvrtc`"));
    }

    #[test]
    fn windows_has_its_own_names_for_the_libraries() {
        assert_eq!([12, 13].map(|major| file_name(major, true)), ["nvrtc64_120_0.dll", "nvrtc64_130_0.dll"]);
    }
}
