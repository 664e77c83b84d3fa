//! What kernels take and buffers hold, beyond plain slices of numbers.

mod composites;
mod dimensions;
mod elements;
mod in_place;
mod padding;

use falx::ErrorKind;

#[track_caller]
fn assert_error<T>(result: falx::Result<T>, kind: ErrorKind, text: &str) {
    let Err(error) = result else { panic!("expected an error that says {text:?}") };
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
