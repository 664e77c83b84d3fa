//! `falx::configure` and `falx::register`. Each test has a process to itself.

mod backends;
mod memory_limit;
mod settings;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: falx::Result<T>, kind: falx::ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
