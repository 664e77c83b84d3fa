//! Launch planning: from a kernel, its arguments and a range to the launches that a device runs. `prepare` is the way
//! in. A *variant* is one compiled form of a kernel, which assumes some facts about its launches.

mod analysis;
pub(crate) mod argument;
mod build;
mod cache;
mod callee;
mod choose;
pub(crate) mod composite;
pub(crate) mod disk_cache;
mod dump;
pub mod dynamic;
mod entry;
mod foreign;
mod fusion;
mod geometry;
mod in_place;
mod input;
mod magnitudes;
mod mapping;
pub(crate) mod named;
mod parameters;
mod prepare;
mod range;
pub(crate) mod raw;
mod recent;
mod reduction;
mod report;
mod split;
mod stage;
mod target;
mod variants;

use std::fmt;
use std::marker::PhantomData;

use self::argument::{Argument, Arguments};
pub use self::argument::{AtomicAccessor, Local, ReducerAccessor, Specialized, specialize};
use self::callee::{Callee, Source};
pub use self::composite::{Closure, Composite};
pub use self::foreign::{SpirvArgument, SpirvKernel};
pub(crate) use self::fusion::{Candidate, FusionGroup, Launches, Merged, RecordedKernel};
pub(crate) use self::range::Space;
pub use self::range::{LaunchRange, NdRange};
pub(crate) use self::report::Reporters;
pub(crate) use self::split::{Member, Split};
pub use self::target::target;
use crate::kernel::Definition;
use crate::kernel::trace::Function;

/// A kernel with its arguments, ready for [`parallel_for`](crate::Queue::parallel_for) or
/// [`single_task`](crate::Queue::single_task).
///
/// `I` is the kernel's first parameter: an [`Item`](crate::Item), an [`NdItem`](crate::NdItem), or `()` for a single
/// task. It borrows the buffers that it names for `'a`.
#[must_use = "a launch does nothing until it is given to a queue"]
pub struct Launch<'a, I> {
    pub(crate) call: Call<'a>,
    index: PhantomData<fn() -> I>,
}

/// A [`Launch`] with its type erased.
#[derive(Clone)]
pub(crate) struct Call<'a> {
    callee: Callee,
    arguments: Arguments<'a>,
}

impl Call<'_> {
    fn name(&self) -> &'static str {
        self.callee.definition().name
    }
}

/// Makes a launch. `arguments` has one of the right kind for each parameter of `function` except the work-item.
#[inline(always)]
pub fn launch<'a, I, const N: usize>(
    definition: &'static Definition,
    function: &'static Function,
    arguments: [Argument<'a>; N],
) -> Launch<'a, I> {
    let callee = Callee::One(Source::Function(definition, function));
    // The list is large, and is copied less if it is filled where it stays.
    let mut launch = Launch { call: Call { callee, arguments: Arguments::default() }, index: PhantomData };
    let _: [(); N] = arguments.map(|argument| launch.call.arguments.push(argument));
    launch
}

/// The module that a launch would hand to a device.
pub fn spirv<I>(launch: &Launch<'_, I>, range: impl LaunchRange<I>, device: &crate::Device) -> crate::Result<Vec<u32>> {
    launch.call.spirv(&range.space(), device)
}

impl<I> Launch<'_, I> {
    /// The kernel's name, or `lambda`.
    pub fn name(&self) -> &str {
        self.call.name()
    }
}

impl<I> Clone for Launch<'_, I> {
    fn clone(&self) -> Self {
        Self { call: self.call.clone(), index: PhantomData }
    }
}

impl<I> fmt::Debug for Launch<'_, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch").field("name", &self.name()).finish_non_exhaustive()
    }
}
