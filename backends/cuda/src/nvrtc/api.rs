//! NVRTC's functions, from a library that is chosen by name. `cudarc` always takes the first library that it finds, and
//! so cannot give an old GPU an older version.

use std::ffi::{CStr, c_char, c_int, c_void};

use falx_hal::{Error, Result};
use libloading::Library;
use parking_lot::Mutex;

/// `nvrtcProgram`.
pub(super) type Program = *mut c_void;
/// `nvrtcResult`.
pub(super) type Status = c_int;

const SUCCESS: Status = 0;
const OUT_OF_MEMORY: Status = 1;

macro_rules! functions {
    ($($field:ident = $name:literal: fn($($parameter:ty),*) -> $result:ty;)*) => {
        pub(super) struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) -> $result,)*
            _library: Library,
        }

        impl Api {
            fn open(file_name: &str) -> Option<Self> {
                // SAFETY: a library of this name is NVIDIA's, and these are its prototypes. `Self` keeps it loaded.
                unsafe {
                    let library = Library::new(file_name).ok()?;
                    Some(Self { $($field: *library.get($name).ok()?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    version = "nvrtcVersion": fn(*mut c_int, *mut c_int) -> Status;
    error_string = "nvrtcGetErrorString": fn(Status) -> *const c_char;
    architecture_count = "nvrtcGetNumSupportedArchs": fn(*mut c_int) -> Status;
    architectures = "nvrtcGetSupportedArchs": fn(*mut c_int) -> Status;
    create_program = "nvrtcCreateProgram":
        fn(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> Status;
    destroy_program = "nvrtcDestroyProgram": fn(*mut Program) -> Status;
    compile_program = "nvrtcCompileProgram": fn(Program, c_int, *const *const c_char) -> Status;
    cubin_size = "nvrtcGetCUBINSize": fn(Program, *mut usize) -> Status;
    cubin = "nvrtcGetCUBIN": fn(Program, *mut c_char) -> Status;
    ptx_size = "nvrtcGetPTXSize": fn(Program, *mut usize) -> Status;
    ptx = "nvrtcGetPTX": fn(Program, *mut c_char) -> Status;
    log_size = "nvrtcGetProgramLogSize": fn(Program, *mut usize) -> Status;
    log = "nvrtcGetProgramLog": fn(Program, *mut c_char) -> Status;
}

impl Api {
    /// Loads a library once, for the rest of the process. Returns `None` if it is missing or lacks a function.
    pub fn load(file_name: &str) -> Option<&'static Self> {
        static LOADED: Mutex<Vec<(String, &Api)>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock();
        if !loaded.iter().any(|(name, _)| name == file_name) {
            loaded.push((file_name.into(), Box::leak(Box::new(Self::open(file_name)?))));
        }
        loaded.iter().find(|(name, _)| name == file_name).map(|&(_, api)| api)
    }

    pub fn check(&self, status: Status) -> Result<()> {
        // SAFETY: the function returns a static string for any status.
        let name = unsafe { CStr::from_ptr((self.error_string)(status)) };
        let text = || format!("NVRTC gave {}", name.to_string_lossy());
        match status {
            SUCCESS => Ok(()),
            OUT_OF_MEMORY => Err(Error::OutOfMemory(text())),
            _ => Err(Error::Build(text())),
        }
    }
}
