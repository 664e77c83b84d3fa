//! What the native tasks of every backend share.

use falx_hal as hal;
use falx_runtime::{NativeBody, NativePlace, Requirement, Work};
use falx_scheduler::{Mode, Region};

use crate::data::Opaque;
use crate::{AccessMode, Accessor, Capabilities, CommandGroup, Device, Element, Error, ErrorKind, Event, Result};

/// A tuple of `N` accessors, from none to twelve: what a native task works on.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tuple of accessors",
    note = "name each buffer by its mode, as in `(input.read_only(), output.read_write())` or `(data.read_write(),)`"
)]
pub trait Accessors<'a, const N: usize> {
    /// Erases the accessors' types.
    #[doc(hidden)]
    fn into_requirements(self) -> Opaque<[(Requirement<'a>, Layout); N]>;
}

pub trait AnyAccessor<'a> {
    fn erased(self) -> (Requirement<'a>, Layout);
}

impl<'a, 'v: 'a, T: Element, const D: usize, M: AccessMode> AnyAccessor<'a> for Accessor<'v, T, D, M> {
    fn erased(self) -> (Requirement<'a>, Layout) {
        let (shape, strides) = self.view().layout();
        (self.requirement(), Layout::new(&shape, &strides))
    }
}

macro_rules! tuples {
    ($($count:literal: $($name:ident)*;)*) => {$(
        #[allow(non_snake_case, reason = "the names of the types serve for the values")]
        impl<'a, $($name: AnyAccessor<'a>),*> Accessors<'a, $count> for ($($name,)*) {
            fn into_requirements(self) -> Opaque<[(Requirement<'a>, Layout); $count]> {
                let ($($name,)*) = self;
                Opaque([$($name.erased()),*])
            }
        }
    )*};
}
tuples! {
    0: ; 1: A; 2: A B; 3: A B C; 4: A B C D; 5: A B C D E; 6: A B C D E F; 7: A B C D E F G; 8: A B C D E F G H;
    9: A B C D E F G H I; 10: A B C D E F G H I J; 11: A B C D E F G H I J K; 12: A B C D E F G H I J K L;
}

/// The shape of an operand, and its strides in bytes.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    dimensions: usize,
    shape: [usize; 6],
    strides: [usize; 6],
}

impl Layout {
    pub(super) fn new(shape: &[usize], strides: &[usize]) -> Self {
        let dimensions = shape.len();
        let mut layout = Self { dimensions, shape: [0; 6], strides: [0; 6] };
        layout.shape[..dimensions].copy_from_slice(shape);
        layout.strides[..dimensions].copy_from_slice(strides);
        layout
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.dimensions]
    }

    pub fn strides(&self) -> &[usize] {
        &self.strides[..self.dimensions]
    }
}

/// Submits a native task, if the queue is on a device of `backend`.
///
/// # Safety
///
/// The task, and the work that it adds to the stream, touch only the elements of its operands, in their modes.
pub(crate) unsafe fn submit<const N: usize>(
    group: CommandGroup<'_>,
    backend: &str,
    operands: [(Requirement<'_>, Layout); N],
    task: impl FnOnce(&Device, hal::Stream, [(NativePlace, Layout); N]) -> Result<()> + Send + 'static,
) -> Result<Event> {
    let (device, layouts) = (group.queue().device().clone(), operands.map(|it| it.1));
    let body = move |stream, places: &[NativePlace]| {
        task(&device, stream, std::array::from_fn(|index| (places[index], layouts[index])))
    };
    // SAFETY: the caller's promise.
    unsafe { submit_erased(group, backend, &operands.map(|it| it.0), Box::new(body)) }
}

/// # Safety
///
/// As for [`submit`].
unsafe fn submit_erased<'a>(
    mut group: CommandGroup<'a>,
    backend: &str,
    operands: &[Requirement<'a>],
    body: NativeBody,
) -> Result<Event> {
    let device = group.queue().device();
    if device.info().backend != backend {
        let message = format!("a native task for `{backend}` cannot run on {device}; use a queue of that backend");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    // On such a device two streams may not use one memory at the same time. The runtime sees to that only for the
    // streams of queues, so a task that has part of a buffer excludes other commands from all of it.
    if !device.info().capabilities.contains(Capabilities::CONCURRENT_MEMORY_ACCESS) {
        for operand in operands {
            operand.storage.check()?;
            let whole = Region::span(0..operand.storage.bytes());
            if !operand.region().is_empty() && !operand.region().surely_contains(&whole) {
                group.required.push(Requirement::of_region(operand.storage, whole, Mode::Exclude));
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { group.submit(Work::Native(body), operands) }
}
