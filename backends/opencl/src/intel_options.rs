//! Turns off a pass of Intel's runtime for CPUs that gives wrong results.
//!
//! Release 2026.2 moves some scalar arithmetic to vector registers. Where that includes a complement, such as it makes
//! of `n - 1 - i`, the complement is lost, or becomes an illegal instruction. The compiler makes complements out of too
//! many things for a module to avoid them, and only an environment variable reaches the pass. The runtime reads that
//! once, as the process makes its first context.

use std::ffi::OsString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use falx_hal::{DeviceInfo, DeviceKind, Error, Result};

const VARIABLE: &str = "CL_CONFIG_LLVM_OPTIONS";
const OPTION: &str = "-disable-x86-scalar-to-vector";

/// Whether Falx has had to set the variable, which may then hold the option and yet have come too late.
static WAS_MISSING: AtomicBool = AtomicBool::new(false);

/// Earlier releases lack the pass, and an option that the runtime does not know ends the process.
fn is_affected(info: &DeviceInfo) -> bool {
    info.kind == DeviceKind::Cpu && info.platform.contains("Intel") && info.driver_version.starts_with("2026.22.")
}

/// The value that the variable needs, unless it has it.
fn wanted(info: &DeviceInfo) -> Option<OsString> {
    let mut value = std::env::var_os(VARIABLE).unwrap_or_default();
    if !is_affected(info) || value.to_string_lossy().contains(OPTION) {
        return None;
    }
    if !value.is_empty() {
        value.push(" ");
    }
    value.push(OPTION);
    Some(value)
}

/// Runs a call that makes a context on the device.
pub(crate) fn making_a_context<R>(info: &DeviceInfo, call: impl FnOnce() -> R) -> R {
    match wanted(info) {
        Some(value) => {
            WAS_MISSING.store(true, Relaxed);
            with_variable(value, call)
        }
        None => call(),
    }
}

/// Refuses a context that someone else made, unless the pass is known to be off. That Falx has made a context too
/// shows nothing, since it may not have been the first.
pub(crate) fn check_foreign_context(info: &DeviceInfo) -> Result<()> {
    if is_affected(info) && (wanted(info).is_some() || WAS_MISSING.load(Relaxed)) {
        return Err(Error::Unsupported(format!(
            "Intel's runtime {} computes wrong results in a context that was made without `{OPTION}`; start the \
             program with {VARIABLE}={OPTION}",
            info.driver_version
        )));
    }
    Ok(())
}

/// `setenv` may free the list of variables under a thread that is reading it. So for the length of the call the process
/// is given a longer copy, which is never freed.
#[cfg(target_os = "linux")]
fn with_variable<R>(value: OsString, call: impl FnOnce() -> R) -> R {
    use std::ffi::c_char;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

    // SAFETY: POSIX declares it so, and an `AtomicPtr` is laid out as a pointer.
    unsafe extern "C" {
        safe static environ: AtomicPtr<*const c_char>;
    }
    let (old, entry) = (environ.load(SeqCst), [VARIABLE.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    // A search stops at the first match.
    let mut list: Vec<*const c_char> = vec![entry.leak().as_ptr().cast()];
    if !old.is_null() {
        // SAFETY: a null ends the list, and safe code cannot change it.
        list.extend((0..).map(|index| unsafe { *old.add(index) }).take_while(|entry| !entry.is_null()));
    }
    list.push(std::ptr::null());
    let new = list.leak().as_mut_ptr();
    environ.store(new, SeqCst);
    let result = call();
    // If the driver has set a variable meanwhile, the list that it made stays.
    let _ = environ.compare_exchange(new, old, SeqCst, SeqCst);
    result
}

#[cfg(windows)]
fn with_variable<R>(value: OsString, call: impl FnOnce() -> R) -> R {
    // SAFETY: on Windows any thread may set a variable.
    unsafe { std::env::set_var(VARIABLE, value) };
    call()
}

/// The runtime exists for no other system.
#[cfg(not(any(target_os = "linux", windows)))]
fn with_variable<R>(_: OsString, call: impl FnOnce() -> R) -> R {
    call()
}
