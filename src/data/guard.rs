//! A buffer's elements, lent to the host.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use falx_runtime::HostAccess;
use falx_scheduler::Mode;

use super::bytes::normalize_bools;
use crate::kernel::Header;
use crate::{Element, Grid, Result, View};

/// Marks a guard that stays on the thread that took it. That is how Falx detects a wait that would never end.
///
/// ```compile_fail
/// fn send(_: impl Send) {}
/// send(falx::Buffer::<i32>::new(4).host_read().unwrap());
/// ```
#[derive(Debug)]
pub struct ThisThread(PhantomData<std::sync::MutexGuard<'static, ()>>);

/// Marks a guard that may move between threads. Falx takes the thread that last used it, or polled its future, to be
/// its holder. If that thread blocks on work behind the guard, and no other thread uses or drops the guard within five
/// seconds, the wait fails with [`Deadlock`](crate::ErrorKind::Deadlock).
#[derive(Debug)]
pub struct AnyThread(());

/// The elements of a view, once `access` to it has been granted.
fn lend<T: Element, const D: usize>(view: View<'_, T, D>, access: &HostAccess) -> Header<T, D> {
    let header = view.header(access.start());
    // SAFETY: the access keeps writers off the elements.
    unsafe { normalize_bools(&header) };
    header
}

macro_rules! guards {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        ///
        /// It dereferences to `[T]` in one dimension and to [`Grid`] in more. Submits return while it lives, and
        /// work that does not conflict with it goes on.
        #[must_use = "the elements are the host's only while the guard lives"]
        pub struct $name<'a, T, const D: usize = 1, Thread = ThisThread> {
            header: Header<T, D>,
            access: HostAccess,
            marker: PhantomData<(&'a (), Thread)>,
        }

        impl<'a, T: Element, const D: usize> $name<'a, T, D> {
            pub(crate) fn acquire(view: View<'a, T, D>, mode: Mode) -> Result<Self> {
                let access = HostAccess::acquire(&view.requirement(mode))?;
                Ok(Self { header: lend(view, &access), access, marker: PhantomData })
            }
        }

        impl<'a, T: Element, const D: usize> $name<'a, T, D, AnyThread> {
            pub(crate) fn acquire_async(view: View<'a, T, D>, mode: Mode) -> impl Future<Output = Result<Self>> + Send {
                let access = HostAccess::acquire_async(&view.requirement(mode));
                async move {
                    let access = access.await?;
                    Ok(Self { header: lend(view, &access), access, marker: PhantomData })
                }
            }
        }

        impl<T, const D: usize, Thread> $name<'_, T, D, Thread> {
            /// Notes that this thread has the guard. For a guard that stays on its thread it compiles to nothing.
            #[inline]
            fn note_use(&self) {
                if typeid::of::<Thread>() == typeid::of::<AnyThread>() {
                    self.access.note_use();
                }
            }

            /// The elements as a grid, in any number of dimensions.
            pub fn as_grid(&self) -> &Grid<T, D> {
                self.note_use();
                // SAFETY: the access keeps writers off the elements, and the borrow of the buffer keeps them alive.
                unsafe { self.header.grid() }
            }
        }

        impl<T, Thread> Deref for $name<'_, T, 1, Thread> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                self.note_use();
                // SAFETY: as in `as_grid`.
                unsafe { self.header.slice() }
            }
        }

        guards!(@grid $name 2 3 4 5 6);

        impl<T: fmt::Debug, const D: usize, Thread> fmt::Debug for $name<'_, T, D, Thread> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_list().entries(self.as_grid().iter()).finish()
            }
        }

        /// Keeps the buffer borrowed until the guard is gone, and not just until its last use.
        impl<T, const D: usize, Thread> Drop for $name<'_, T, D, Thread> {
            fn drop(&mut self) {}
        }
    )*};
    (@grid $name:ident $($dimensions:literal)*) => {$(
        impl<T, Thread> Deref for $name<'_, T, $dimensions, Thread> {
            type Target = Grid<T, $dimensions>;

            fn deref(&self) -> &Self::Target {
                self.as_grid()
            }
        }
    )*};
}
guards! {
    /// Lets the host read part of a buffer, and holds back later commands that write it.
    ReadGuard
    /// Lets the host read and write part of a buffer, and holds back later commands that use it.
    WriteGuard
}

impl<T, const D: usize, Thread> WriteGuard<'_, T, D, Thread> {
    /// Like [`as_grid`](Self::as_grid), for writing.
    pub fn as_grid_mut(&mut self) -> &mut Grid<T, D> {
        self.note_use();
        // SAFETY: the access keeps everyone else off the elements, and the borrow of the buffer keeps them alive.
        unsafe { self.header.grid_mut() }
    }
}

impl<T, Thread> DerefMut for WriteGuard<'_, T, 1, Thread> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.note_use();
        // SAFETY: as in `as_grid_mut`.
        unsafe { self.header.slice_mut() }
    }
}

macro_rules! mutable_grids {
    ($($dimensions:literal)*) => {$(
        impl<T, Thread> DerefMut for WriteGuard<'_, T, $dimensions, Thread> {
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.as_grid_mut()
            }
        }
    )*};
}
mutable_grids!(2 3 4 5 6);
