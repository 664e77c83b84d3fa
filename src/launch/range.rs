//! The index spaces that a kernel can run over.

use std::borrow::Cow;
use std::ops::Range;

use smallvec::SmallVec;

use crate::data::shape::element_count;
use crate::{Item, NdItem, Shape};

/// A range that is divided into work-groups, for a kernel that takes an [`NdItem`]. [`Local`](crate::Local) has an
/// example.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange<const D: usize = 1> {
    global: [usize; D],
    local: [usize; D],
}

impl<const D: usize> NdRange<D> {
    /// `global` work-items in groups of `local`. A submit is refused unless that divides evenly.
    pub fn new(global: impl Shape<D>, local: impl Shape<D>) -> Self {
        Self { global: global.extents(), local: local.extents() }
    }

    /// The fewest whole groups of `local` that cover `size`. The kernel must skip the work-items beyond `size`.
    pub fn covering(size: impl Shape<D>, local: impl Shape<D>) -> Self {
        let (size, local) = (size.extents(), local.extents());
        Self { global: std::array::from_fn(|d| size[d].checked_next_multiple_of(local[d]).unwrap_or(size[d])), local }
    }

    /// The extents of the whole range.
    pub fn global(&self) -> [usize; D] {
        self.global
    }

    /// The extents of a work-group.
    pub fn local(&self) -> [usize; D] {
        self.local
    }
}

/// An index space with its type erased. Extents go from the slowest dimension to the fastest.
#[derive(Clone, Debug)]
pub struct Space {
    /// Empty for a single task.
    pub(super) global: SmallVec<[usize; 3]>,
    pub(super) local: Option<SmallVec<[usize; 3]>>,
    /// The part of the range that is launched, if that is one of several.
    pub(super) section: Option<Box<Section>>,
}

/// A box of whole work-groups within a range. Its work-items see the ids and the size of the whole range.
#[derive(Clone, Debug)]
pub(super) struct Section {
    origin: SmallVec<[usize; 3]>,
    extents: SmallVec<[usize; 3]>,
}

impl Space {
    pub(crate) fn single() -> Self {
        Self { global: SmallVec::new(), local: None, section: None }
    }

    /// The extent of a work-group along a dimension, or 1 for a plain range.
    pub(super) fn unit(&self, dimension: usize) -> usize {
        self.local.as_ref().map_or(1, |local| local[dimension])
    }

    /// How many units lie along a dimension. A single task, or an empty range, counts as one.
    pub(super) fn units(&self, dimension: usize) -> usize {
        if self.global.is_empty() || self.global.contains(&0) {
            1
        } else {
            self.global[dimension] / self.unit(dimension)
        }
    }

    /// The section that has these units of a dimension, and all of the other dimensions.
    pub(super) fn section(&self, dimension: usize, units: &Range<usize>) -> Self {
        let (mut origin, mut extents) = (SmallVec::from_elem(0, self.global.len()), self.global.clone());
        if self.units(dimension) > 1 {
            (origin[dimension], extents[dimension]) =
                (units.start * self.unit(dimension), units.len() * self.unit(dimension));
        }
        Self { section: Some(Box::new(Section { origin, extents })), ..self.clone() }
    }

    pub(super) fn whole(&self) -> Cow<'_, Self> {
        if self.section.is_none() { Cow::Borrowed(self) } else { Cow::Owned(Self { section: None, ..self.clone() }) }
    }

    /// The first index that is launched along a dimension.
    pub(super) fn origin(&self, dimension: usize) -> usize {
        self.section.as_ref().map_or(0, |section| section.origin[dimension])
    }

    /// The extents that are launched.
    pub(super) fn launched(&self) -> &[usize] {
        self.section.as_ref().map_or(&self.global, |section| &section.extents)
    }

    /// The number of work-items, or what is wrong with the range.
    pub(super) fn count(&self) -> Result<usize, String> {
        let global = &self.global;
        if global.len() > 3 {
            return Err(format!(
                "the range {global:?} has more than three dimensions; merge some, or loop in the kernel"
            ));
        }
        if let Some(local) = &self.local
            && global.iter().zip(local).any(|(global, local)| global.checked_rem(*local) != Some(0))
        {
            return Err(format!(
                "the range {global:?} does not divide into work-groups of {local:?}; `NdRange::covering` rounds it up"
            ));
        }
        element_count(global)
            .ok_or_else(|| format!("the range {global:?} has more work-items than a `usize` can count"))
    }
}

mod sealed {
    pub trait LaunchRange<I> {
        fn space(self) -> super::Space;
    }
}

/// A range for a kernel whose first parameter is `I`: `n`, `[h, w]` or `[d, h, w]` for an [`Item`], an [`NdRange`] for
/// an [`NdItem`], and `()` for a single task. This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "a kernel that takes `{I}` cannot run over `{Self}`",
    note = "an `Item<D>` needs a `usize` or an array of `D` of them, and an `NdItem<D>` needs an `NdRange<D>`",
    note = "a kernel with no work-item runs with `single_task`"
)]
pub trait LaunchRange<I>: sealed::LaunchRange<I> {}

#[diagnostic::do_not_recommend]
impl<R: sealed::LaunchRange<I>, I> LaunchRange<I> for R {}

impl<S: Shape<D>, const D: usize> sealed::LaunchRange<Item<D>> for S {
    fn space(self) -> Space {
        Space { global: self.extents()[..].into(), local: None, section: None }
    }
}

impl sealed::LaunchRange<()> for () {
    fn space(self) -> Space {
        Space::single()
    }
}

impl<const D: usize> sealed::LaunchRange<NdItem<D>> for NdRange<D> {
    fn space(self) -> Space {
        Space { global: self.global[..].into(), local: Some(self.local[..].into()), section: None }
    }
}
