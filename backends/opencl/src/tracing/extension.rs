//! The extension's six functions and its record, as C has them.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use opencl3::types::{cl_device_id, cl_platform_id};

pub(super) type Handle = *mut c_void;
pub(super) type Callback = unsafe extern "system" fn(function: u32, record: *mut Record, user_data: *mut c_void);

#[repr(C)]
pub(super) struct Record {
    /// 0 at enter, 1 at exit.
    pub site: u32,
    pub correlation_id: u32,
    pub cell: *mut u64,
    pub name: *const c_char,
    /// A pointer to each argument, in the order of the C prototype.
    pub arguments: *const *mut c_void,
    /// Null at enter.
    pub result: *mut c_void,
}

#[derive(Clone, Copy)]
pub(super) struct Extension {
    pub create: unsafe extern "system" fn(cl_device_id, Callback, *mut c_void, *mut Handle) -> i32,
    pub set_point: unsafe extern "system" fn(Handle, u32, u32) -> i32,
    pub enable: unsafe extern "system" fn(Handle) -> i32,
    pub disable: unsafe extern "system" fn(Handle) -> i32,
    pub get_state: unsafe extern "system" fn(Handle, *mut u32) -> i32,
    pub destroy: unsafe extern "system" fn(Handle) -> i32,
}

impl Extension {
    /// Looks up all six functions, as no extension string announces them. The error names a missing function.
    pub fn of(platform: cl_platform_id) -> Result<Self, &'static CStr> {
        // SAFETY: each field has the type that the extension declares for its name.
        unsafe {
            Ok(Self {
                create: find(platform, c"clCreateTracingHandleINTEL")?,
                set_point: find(platform, c"clSetTracingPointINTEL")?,
                enable: find(platform, c"clEnableTracingINTEL")?,
                disable: find(platform, c"clDisableTracingINTEL")?,
                get_state: find(platform, c"clGetTracingStateINTEL")?,
                destroy: find(platform, c"clDestroyTracingHandleINTEL")?,
            })
        }
    }
}

/// # Safety
///
/// `F` is the type of a pointer to the function with that name.
unsafe fn find<F>(platform: cl_platform_id, name: &'static CStr) -> Result<F, &'static CStr> {
    let api = cl3::load_library().as_ref().map_err(|_| name)?;
    let address = api.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()).and_then(NonNull::new);
    // SAFETY: the caller's promise.
    address.map(|address| unsafe { std::mem::transmute_copy(&address) }).ok_or(name)
}
