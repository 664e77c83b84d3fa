//! Turns off a pass of Intel's runtime for CPUs that gives wrong results.
//!
//! Release 2026.2 moves some scalar arithmetic to vector registers. A bitwise complement there is lost, or becomes an
//! illegal instruction. The compiler makes complements out of too many things (`n - 1 - i`, say) for a module to avoid
//! them, and only an environment variable disables the pass. The runtime reads it once, when the process makes its
//! first context. If other code made that context, the [self-test](crate::self_test) fails.

use std::ffi::OsString;

use falx_hal::{DeviceInfo, DeviceKind};

pub(crate) const VARIABLE: &str = "CL_CONFIG_LLVM_OPTIONS";
pub(crate) const OPTION: &str = "-disable-x86-scalar-to-vector";

/// Earlier releases lack the pass, and an option that the runtime does not know ends the process.
fn is_affected(info: &DeviceInfo) -> bool {
    info.kind == DeviceKind::Cpu && info.platform.contains("Intel") && info.driver_version.starts_with("2026.22.")
}

/// The variable's value with the option added, or `None` if the device is unaffected or the option is already there.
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

/// Runs a call that makes a context on the device. The caller holds [`START_UP`](crate::START_UP).
pub(crate) fn with_workaround<R>(info: &DeviceInfo, call: impl FnOnce() -> R) -> R {
    match wanted(info) {
        Some(value) => with_variable(value, call),
        None => call(),
    }
}

/// Sets the variable during `call`. `setenv` may free the environment under a thread that is reading it, so this swaps
/// in a longer copy, which is never freed.
///
/// This is sound beside any thread that only reads the environment. Such a thread loads `environ`, an aligned word, and
/// gets the old list or the copy. The copy is complete before it is published, neither list changes, and both stay
/// allocated, as do their strings. A thread that writes the environment calls an `unsafe` function, whose contract
/// forbids other threads to read it meanwhile, as this one does. Two calls of this function never overlap, since the
/// caller holds the lock on start-up.
#[cfg(target_os = "linux")]
fn with_variable<R>(value: OsString, call: impl FnOnce() -> R) -> R {
    use std::ffi::c_char;
    use std::os::unix::ffi::OsStrExt;
    use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

    // SAFETY: POSIX declares `environ` as a mutable pointer to a list of strings, and an `AtomicPtr` has the size and
    // the alignment of a pointer. Loading and storing the pointer itself is all that `safe` allows.
    unsafe extern "C" {
        safe static environ: AtomicPtr<*const c_char>;
    }
    let (old, entry) = (environ.load(SeqCst), [VARIABLE.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
    // `getenv` stops at the first match.
    let mut list: Vec<*const c_char> = vec![entry.leak().as_ptr().cast()];
    if !old.is_null() {
        // SAFETY: `old` points at a list that ends with a null, and the reading stops there. Only a write to the
        // environment could free or change the list, and none may run now, as said above.
        list.extend((0..).map(|index| unsafe { *old.add(index) }).take_while(|entry| !entry.is_null()));
    }
    list.push(std::ptr::null());
    let new = list.leak().as_mut_ptr();
    environ.store(new, SeqCst);
    let result = call();
    // If the driver has set a variable meanwhile, its new list is kept.
    let _ = environ.compare_exchange(new, old, SeqCst, SeqCst);
    result
}

#[cfg(windows)]
fn with_variable<R>(value: OsString, call: impl FnOnce() -> R) -> R {
    // SAFETY: `set_var` documents that it is always safe on Windows, where the system locks the environment.
    unsafe { std::env::set_var(VARIABLE, value) };
    call()
}

/// The runtime exists for no other system.
#[cfg(not(any(target_os = "linux", windows)))]
fn with_variable<R>(_: OsString, call: impl FnOnce() -> R) -> R {
    call()
}
