//! Launches in which several arguments are the same view.

use falx_runtime::Requirement;
use falx_scheduler::Mode;

use super::Launch;
use super::argument::{Argument, Kind};

impl<I> Launch<'_, I> {
    /// Lets the same view be passed for several slices or grids, even if the kernel writes one of them. Views that
    /// overlap in any other way are still refused.
    ///
    /// The parameters then name the same memory, so a work-item reads through one what it has written through another.
    /// This suits a kernel whose work-items each read their own elements and then write them. Reading an element that
    /// another work-item writes is a data race, which gives unspecified values and which the reference device reports.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// #[kernel]
    /// fn add(it: Item, a: &[i32], b: &[i32], sum: &mut [i32]) {
    ///     sum[it.index()] = a[it.index()] + b[it.index()];
    /// }
    ///
    /// let (a, b) = (Buffer::from(vec![1, 2]), Buffer::from(vec![10, 20]));
    /// Queue::new()?.parallel_for(2, add(&a, &b, &a).in_place())?;
    /// assert_eq!(a.into_vec()?, [11, 22]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    pub fn in_place(mut self) -> Self {
        self.call.arguments.update(merge_equal_views);
        self
    }
}

/// Gives the first of some equal views the modes of them all, and makes the others aliases of it.
fn merge_equal_views(arguments: &mut [Argument<'_>]) {
    for position in 0..arguments.len() {
        let (earlier, [own, ..]) = arguments.split_at_mut(position) else { continue };
        let Some(&mut view) = mergeable(own) else { continue };
        let mut views = earlier.iter_mut().enumerate().filter_map(|(at, it)| Some((at, mergeable(it)?)));
        let Some((at, first)) = views.find(|(_, it)| it.is_same_view(&view)) else { continue };
        first.writable |= view.writable;
        first.mode = if first.mode == view.mode { view.mode } else { Mode::Write };
        own.0 = Kind::Alias(at);
    }
}

/// A view that is `no_init` and only read stays apart, so that the submit refuses it.
fn mergeable<'v, 'a>(argument: &'v mut Argument<'a>) -> Option<&'v mut Requirement<'a>> {
    match &mut argument.0 {
        Kind::View(view) if view.writable || !view.is_no_init() => Some(view),
        _ => None,
    }
}
