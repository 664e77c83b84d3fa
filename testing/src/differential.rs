//! One closure on every device.

use std::sync::LazyLock;

use falx::{Device, ErrorKind, Queue, ReferenceOptions};

use crate::{Compare, Mismatch, Tolerance};

/// Shared between calls, so that a property test compiles each kernel once.
static REFERENCE: LazyLock<Device> = LazyLock::new(Device::reference);
static SHUFFLED: LazyLock<Device> =
    LazyLock::new(|| Device::reference_with(ReferenceOptions::new().seed(1)).expect("the default limits are valid"));

/// Runs a closure on the reference device and on every other device, and returns the reference device's result if they
/// all agree with it.
///
/// The other devices include a reference device that shuffles its work-items, so a result that depends on their order
/// is caught even on a machine with no driver. A device that lacks a capability that the closure needs, such as `f64`,
/// is skipped with a warning, which goes to standard error if there is no logger. Inside `proptest!`, `?` turns a
/// mismatch into a failure that shrinks.
///
/// ```
/// # use falx::prelude::*;
/// use falx_testing::{Tolerance, compare};
///
/// #[kernel]
/// fn grow(it: Item, data: &mut [f32]) {
///     data[it.index()] = data[it.index()].exp();
/// }
///
/// let grown = compare(Tolerance::ulps(4), |queue| {
///     let data = Buffer::from(vec![0.0, 1.0]);
///     queue.parallel_for(2, grow(&data))?;
///     data.into_vec()
/// })?;
/// assert_eq!(grown[0], 1.0);
/// # Ok::<(), falx_testing::Mismatch>(())
/// ```
///
/// # Errors
///
/// The closure or one of its commands fails on some device, as when the reference device finds a data race; or a
/// result is beyond the tolerance.
pub fn compare<R: Compare>(
    tolerance: Tolerance,
    mut run: impl FnMut(&Queue) -> falx::Result<R>,
) -> Result<R, Mismatch> {
    let expected = reference_result(&mut run)?;
    let shuffled = format!("{} with shuffled work-items", *SHUFFLED);
    check(&expected, result_on(&SHUFFLED, &mut run), &shuffled, tolerance)?;
    for device in Device::all() {
        match result_on(&device, &mut run) {
            Err(error) if error.kind() == ErrorKind::Unsupported => warn_skipped(&error),
            found => check(&expected, found, &device.to_string(), tolerance)?,
        }
    }
    Ok(expected)
}

/// Like [`compare`], but compares the reference device with `devices` only, and skips none of them.
///
/// # Errors
///
/// As for [`compare`].
pub fn compare_on<R: Compare>(
    devices: &[Device],
    tolerance: Tolerance,
    mut run: impl FnMut(&Queue) -> falx::Result<R>,
) -> Result<R, Mismatch> {
    let expected = reference_result(&mut run)?;
    for (index, device) in devices.iter().enumerate() {
        check(&expected, result_on(device, &mut run), &format!("{device}, which is `devices[{index}]`"), tolerance)?;
    }
    Ok(expected)
}

/// Falls back to standard error: few tests have a logger, and a device must not be skipped silently.
fn warn_skipped(reason: &falx::Error) {
    if log::log_enabled!(log::Level::Warn) {
        log::warn!("passed over: {reason}");
    } else {
        eprintln!("falx-testing: passed over: {reason}");
    }
}

fn reference_result<R>(run: &mut impl FnMut(&Queue) -> falx::Result<R>) -> Result<R, Mismatch> {
    result_on(&REFERENCE, run).map_err(|error| Mismatch::failed(&*REFERENCE, error))
}

/// The closure's result, or the error of a failed command that the closure never checked.
fn result_on<R>(device: &Device, run: &mut impl FnMut(&Queue) -> falx::Result<R>) -> falx::Result<R> {
    let queue = Queue::on(device)?;
    let result = run(&queue);
    let unchecked = queue.wait();
    result.and_then(|result| unchecked.map(|()| result))
}

fn check<R: Compare>(expected: &R, found: falx::Result<R>, device: &str, tolerance: Tolerance) -> Result<(), Mismatch> {
    let found = found.map_err(|error| Mismatch::failed(device, error))?;
    expected.difference(&found, tolerance).map_or(Ok(()), |it| Err(Mismatch::differs(&*REFERENCE, device, it)))
}
