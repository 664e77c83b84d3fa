//! `falx::configure` and `falx::register`. Each test has a process to itself.

#[path = "../alone/mod.rs"]
mod alone;
mod backends;
#[path = "../devices/mod.rs"]
mod devices;
mod memory_limit;
mod settings;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: falx::Result<T>, kind: falx::ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
