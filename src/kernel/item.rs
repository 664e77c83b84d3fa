//! A work-item's position in a launch.

use std::convert::Infallible;

use super::trace::{Packed, Ty, Types};
use super::{Atomic, AtomicValue, DeviceType, Element, Group, SubGroup, device};

/// One work-item of a plain range in `D` dimensions. The last dimension varies fastest.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Item<const D: usize = 1> {
    index: usize,
    id: [usize; D],
    range: [usize; D],
}

impl<const D: usize> Item<D> {
    /// The work-item `id` of `range`, for running a kernel's `host` function.
    pub fn new(id: [usize; D], range: [usize; D]) -> Self {
        let index =
            id.iter().zip(range).fold(0usize, |index, (&id, extent)| index.wrapping_mul(extent).wrapping_add(id));
        Self { index, id, range }
    }
}

#[device(library)]
impl<const D: usize> Item<D> {
    /// Its linear index in the range.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its index in each dimension.
    pub fn id(&self) -> [usize; D] {
        self.id
    }

    /// The extents of the range.
    pub fn range(&self) -> [usize; D] {
        self.range
    }
}

/// One work-item of an [`NdRange`](crate::NdRange), which shares local memory and barriers with its work-group.
///
/// It exists only on a device.
#[derive(Clone, Copy, Debug)]
pub struct NdItem<const D: usize = 1> {
    global: Item<D>,
    local: Item<D>,
    group: Item<D>,
    absent: Infallible,
}

impl<const D: usize> DeviceType for NdItem<D> {
    const __PACKED: usize = 3 * Item::<D>::__PACKED;

    fn __describe(types: &mut Types) -> Ty {
        types.structure("NdItem", &["global", "local", "group"].map(|name| (name, Types::of::<Item<D>> as _)))
    }

    fn __pack(&self, _: &mut Packed) {
        match self.absent {}
    }
}

#[device(library)]
impl<const D: usize> NdItem<D> {
    /// Its linear index in the whole range.
    pub fn index(&self) -> usize {
        self.global.index
    }

    /// Its index in each dimension of the whole range.
    pub fn id(&self) -> [usize; D] {
        self.global.id
    }

    /// The extents of the whole range.
    pub fn range(&self) -> [usize; D] {
        self.global.range
    }

    /// Its linear index in its work-group.
    pub fn local_index(&self) -> usize {
        self.local.index
    }

    /// Its index in each dimension of its work-group.
    pub fn local_id(&self) -> [usize; D] {
        self.local.id
    }

    /// The extents of a work-group.
    pub fn local_range(&self) -> [usize; D] {
        self.local.range
    }

    /// The linear index of its work-group.
    pub fn group_index(&self) -> usize {
        self.group.index
    }

    /// The index of its work-group in each dimension.
    pub fn group_id(&self) -> [usize; D] {
        self.group.id
    }

    /// The number of work-groups in each dimension.
    pub fn group_range(&self) -> [usize; D] {
        self.group.range
    }
}

impl<const D: usize> NdItem<D> {
    /// Waits for the whole work-group. Each work-item then sees what the others wrote before, in local and in global
    /// memory.
    ///
    /// A kernel in which some work-items of a group might skip a barrier is refused when it is submitted.
    pub fn barrier(&self) {
        match self.absent {}
    }

    /// Local memory that the work-group shares, as in `it.local::<[f32; 256]>()`. Each call in the source has its
    /// own. Its values are unspecified until written.
    pub fn local<'a, T: LocalElement>(&self) -> &'a mut T {
        match self.absent {}
    }

    /// Its work-group, for reductions, scans, broadcasts and votes.
    pub fn group(&self) -> Group {
        match self.absent {}
    }

    /// Its sub-group, for reductions, scans, broadcasts, votes, ballots, shuffles and a barrier of its own.
    pub fn sub_group(&self) -> SubGroup {
        match self.absent {}
    }
}

#[falx_macros::library]
impl<const D: usize> NdItemMethods<D> for NdItem<D> {
    fn barrier(&self) {
        native!(|t, _, _| {
            t.b.barrier();
            t.nothing()
        })
    }

    fn local<'a, T: LocalElement>(&self) -> &'a mut T {
        native!(|t, _, ty| t.local(ty))
    }

    fn group(&self) -> Group {
        native!(|t, _, ty| t.assemble(ty, []))
    }

    fn sub_group(&self) -> SubGroup {
        native!(|t, _, ty| t.assemble(ty, []))
    }
}

mod sealed {
    pub trait LocalElement: super::DeviceType + 'static {}
}

/// What local memory can hold: an [`Element`], an [`Atomic`], or an array of those. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be kept in local memory",
    note = "use numbers, `bool`, atomics, or `#[derive(Element)]`"
)]
pub trait LocalElement: sealed::LocalElement {}

macro_rules! local_elements {
    ($([$($generics:tt)*] $ty:ty),*) => {$(
        impl<$($generics)*> sealed::LocalElement for $ty {}
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> LocalElement for $ty {}
    )*};
}
local_elements!([T: Element] T, [T: AtomicValue] Atomic<T>, [T: AtomicValue, const N: usize] [Atomic<T>; N]);
