//! A view with a mode.

use std::fmt;
use std::marker::PhantomData;

use falx_runtime::Requirement;
use falx_scheduler::Mode;

use crate::{AnyThread, Element, Result, View, WriteGuard};

/// The command only reads.
#[derive(Clone, Copy, Debug)]
pub enum ReadOnly {}

/// The command writes. The elements that it does not write keep their values, unless the accessor is `no_init`.
#[derive(Clone, Copy, Debug)]
pub enum WriteOnly {}

/// The command reads and writes.
#[derive(Clone, Copy, Debug)]
pub enum ReadWrite {}

pub trait Sealed: Copy + Send + Sync + 'static {
    const MODE: Mode;
}

/// [`ReadOnly`], [`WriteOnly`] or [`ReadWrite`]. This trait is sealed.
pub trait AccessMode: Sealed {}

/// [`WriteOnly`] or [`ReadWrite`]. This trait is sealed.
#[diagnostic::on_unimplemented(message = "a `read_only` accessor cannot be written, or give up its values")]
pub trait Writable: AccessMode {}

macro_rules! modes {
    ($($marker:ty => $mode:expr),*) => {$(
        impl Sealed for $marker {
            const MODE: Mode = $mode;
        }

        impl AccessMode for $marker {}
    )*};
}
modes!(ReadOnly => Mode::Read, WriteOnly => Mode::Write, ReadWrite => Mode::Write);

impl Writable for WriteOnly {}
impl Writable for ReadWrite {}

/// Part of a buffer, and what a command will do with it. Making one does nothing: giving it to a command orders that
/// command, whether or not its code touches the data.
#[derive(Clone, Copy)]
#[must_use = "an accessor does nothing until it is given to a command"]
pub struct Accessor<'a, T, const D: usize = 1, M = ReadWrite> {
    view: View<'a, T, D>,
    no_init: bool,
    mode: PhantomData<M>,
}

impl<'a, T: Element, const D: usize, M: AccessMode> Accessor<'a, T, D, M> {
    pub(crate) fn new(view: View<'a, T, D>) -> Self {
        Self { view, no_init: false, mode: PhantomData }
    }

    /// The elements that the accessor names.
    pub fn view(&self) -> View<'a, T, D> {
        self.view
    }

    /// The accessor's extent in each dimension.
    pub fn shape(&self) -> [usize; D] {
        self.view.shape()
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether the accessor has no elements.
    pub fn is_empty(&self) -> bool {
        self.view.is_empty()
    }

    fn mode(&self) -> Mode {
        if self.no_init { Mode::Overwrite } else { M::MODE }
    }

    pub(crate) fn requirement(&self) -> Requirement<'a> {
        self.view.requirement(self.mode())
    }
}

impl<'a, T: Element, const D: usize, M: Writable> Accessor<'a, T, D, M> {
    /// Gives up the old values of these elements, and of no others: they are not copied in, and their poison is
    /// cleared. An element that the command then does not write has a valid but unspecified value.
    ///
    /// ```compile_fail
    /// let buffer = falx::Buffer::<i32>::new(4);
    /// let _ = buffer.read_only().no_init();
    /// ```
    pub fn no_init(self) -> Self {
        Self { no_init: true, ..self }
    }

    /// Like [`View::host_write`]. With [`no_init`](Self::no_init) the old values are not brought to the host.
    pub fn host_write(&self) -> Result<WriteGuard<'a, T, D>> {
        WriteGuard::acquire(self.view, self.mode())
    }

    /// Like [`View::host_write_async`], and honours [`no_init`](Self::no_init).
    pub fn host_write_async(
        &self,
    ) -> impl Future<Output = Result<WriteGuard<'a, T, D, AnyThread>>> + Send + use<'a, T, D, M> {
        WriteGuard::acquire_async(self.view, self.mode())
    }
}

impl<T: Element, const D: usize, M: AccessMode> fmt::Debug for Accessor<'_, T, D, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accessor").field("view", &self.view).field("mode", &self.mode()).finish()
    }
}
