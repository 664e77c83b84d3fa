//! Buffers over borrowed memory.

use std::fmt;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, RefUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use falx_runtime::{Destination, HostAddress, Origin, Storage, invalid};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::bytes::normalize_bools;
use crate::{Buffer, Element, Result};

/// Runs a closure that can make buffers over borrowed slices. At its end, all work on those buffers is finished and
/// their data is written back, however the closure ended: by returning, with an error, or with a panic.
///
/// ```
/// # use falx::prelude::*;
/// let queue = Queue::new()?;
/// let (input, mut output) = ([1, 2, 3], [0; 3]);
/// falx::scope(|s| {
///     queue.copy(s.buffer_from(&input), s.buffer_into(&mut output))?;
///     Ok(())
/// })?;
/// assert_eq!(output, input);
/// # Ok::<(), falx::Error>(())
/// ```
///
/// A buffer cannot leave its scope:
///
/// ```compile_fail
/// let mut data = [1, 2, 3];
/// let buffer = falx::scope(|s| Ok(s.buffer(&mut data)));
/// ```
///
/// # Errors
///
/// The closure's error, if it returns one. Otherwise the error that poisoned data that is due to be written back, if
/// any. If a guard held outside the scope keeps its work from ever ending, the commands that have not started
/// are cancelled, and the error is [`Deadlock`](crate::ErrorKind::Deadlock). After an error, a slice that was due to
/// be written holds valid but unspecified values.
pub fn scope<'env, R>(body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>) -> Result<R> {
    let scope = Scope { members: Mutex::default(), scope: PhantomData, env: PhantomData };
    let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
    let closed = scope.close(matches!(result, Ok(Ok(_))));
    let value = result.unwrap_or_else(|panic| resume_unwind(panic))?;
    closed.map(|()| value)
}

/// Makes buffers that last until the end of a [`scope`].
pub struct Scope<'scope, 'env: 'scope> {
    members: Mutex<Vec<Member>>,
    scope: PhantomData<&'scope mut &'scope ()>,
    env: PhantomData<&'env mut &'env ()>,
}

impl RefUnwindSafe for Scope<'_, '_> {}

trait AnyBuffer: Send + Sync {
    fn storage(&self) -> &Storage;

    /// # Safety
    ///
    /// As many elements as the buffer has lie at `start`, and nothing else uses them.
    unsafe fn normalize_bools(&self, start: HostAddress);
}

impl<T: Element> AnyBuffer for Buffer<T> {
    fn storage(&self) -> &Storage {
        Buffer::storage(self)
    }

    unsafe fn normalize_bools(&self, start: HostAddress) {
        // SAFETY: the caller's promise.
        unsafe { normalize_bools(&self.view().header(start)) };
    }
}

struct Member {
    buffer: Arc<dyn AnyBuffer>,
    final_data: Destination,
    write_back: bool,
    /// Every slice that the buffer may have written.
    slices: SmallVec<[HostAddress; 1]>,
}

impl Member {
    fn destination(&self) -> Destination {
        if self.write_back { self.final_data } else { Destination::Nowhere }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// A buffer that starts with the slice's values, and is written back to it. The slice is its host copy, and a
    /// device that shares the host's memory works on it in place.
    pub fn buffer<T: Element>(&'scope self, data: &'scope mut [T]) -> &'scope Buffer<T> {
        self.add(data.len(), Origin::Borrowed(HostAddress(data.as_mut_ptr().cast())), Destination::Borrowed)
    }

    /// A buffer that starts with the slice's values. It may be written, but the slice never is.
    pub fn buffer_from<T: Element>(&'scope self, data: &'scope [T]) -> &'scope Buffer<T> {
        self.add(data.len(), Origin::Source(HostAddress(data.as_ptr().cast_mut().cast())), Destination::Nowhere)
    }

    /// A buffer that starts as zeros, and is written back to the slice.
    pub fn buffer_into<T: Element>(&'scope self, data: &'scope mut [T]) -> &'scope Buffer<T> {
        self.add(data.len(), Origin::Sink(HostAddress(data.as_mut_ptr().cast())), Destination::Borrowed)
    }

    /// Sends the buffer's last values to `data`, instead of to the slice that it was made with. That slice is left
    /// untouched if nothing has written the buffer yet, and else holds valid but unspecified values.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the lengths differ, or the buffer is not of this scope.
    pub fn set_final_data<T: Element>(&'scope self, buffer: &Buffer<T>, data: &'scope mut [T]) -> Result<()> {
        if data.len() != buffer.len() {
            let (name, has, given) = (buffer.storage().describe(), buffer.len(), data.len());
            return Err(invalid(format!("{name} has {has} elements, and its final data has room for {given}")));
        }
        self.redirect(buffer.storage(), Some(Destination::Other(HostAddress(data.as_mut_ptr().cast()))), true)
    }

    /// Turns the buffer's write-back off, or on again. With it off, the slice is left as by
    /// [`set_final_data`](Self::set_final_data).
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the buffer is not of this scope.
    pub fn set_write_back<T: Element>(&'scope self, buffer: &Buffer<T>, write_back: bool) -> Result<()> {
        self.redirect(buffer.storage(), None, write_back)
    }

    pub(super) fn add<T: Element>(
        &'scope self,
        len: usize,
        origin: Origin,
        final_data: Destination,
    ) -> &'scope Buffer<T> {
        let slices = match origin {
            Origin::Borrowed(start) | Origin::Sink(start) => [start].into(),
            _ => SmallVec::new(),
        };
        // SAFETY: the slice has `len` elements and is borrowed for `'scope`, and `close` runs before that ends.
        let buffer = Arc::new(unsafe { Buffer::with_origin([len], origin) });
        let shared = Arc::as_ptr(&buffer);
        self.members.lock().push(Member { buffer, final_data, write_back: true, slices });
        // SAFETY: the scope keeps the buffer for as long as it lives itself.
        unsafe { &*shared }
    }

    fn redirect(&self, storage: &Storage, final_data: Option<Destination>, write_back: bool) -> Result<()> {
        let mut members = self.members.lock();
        let Some(member) = members.iter_mut().rfind(|member| std::ptr::eq(member.buffer.storage(), storage)) else {
            drop(members);
            return Err(invalid(format!("{} was not made by this scope", storage.describe())));
        };
        (member.final_data, member.write_back) = (final_data.unwrap_or(member.final_data), write_back);
        if let Some(Destination::Other(start)) = final_data {
            member.slices.push(start);
        }
        let destination = member.destination();
        drop(members);
        storage.set_destination(destination);
        Ok(())
    }

    /// Closes every buffer, and returns the first error. That error counts as received only if `reported` is set.
    fn close(&self, reported: bool) -> Result<()> {
        let members = std::mem::take(&mut *self.members.lock());
        // A forgotten guard on one buffer may hold back work on another, so they all go first.
        for member in &members {
            // SAFETY: the closure has ended, and with it every use of `'scope`.
            unsafe { member.buffer.storage().end_forgotten_guards() };
        }
        let mut result = Ok(());
        for member in &members {
            // SAFETY: the closure has ended, and with it every use of `'scope`. The destination is borrowed mutably
            // for `'scope`, and has the buffer's length.
            let closed = unsafe { member.buffer.storage().close(member.destination(), reported && result.is_ok()) };
            result = result.and(closed);
            // SAFETY: each slice is borrowed mutably for `'scope`, and the buffer's work on it has ended.
            member.slices.iter().for_each(|&start| unsafe { member.buffer.normalize_bools(start) });
        }
        result
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
