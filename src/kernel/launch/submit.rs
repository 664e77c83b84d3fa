//! `parallel_for` and `single_task`.

use std::sync::Arc;

use falx_hal::DeviceInfo;
use smallvec::SmallVec;

use super::argument::Kind;
use super::build::Stage;
use super::geometry::{self, Piece, Pieces};
use super::range::Space;
use super::{Call, Launch, LaunchRange};
use crate::executor::{Dispatch, KernelCommand};
use crate::requirement::Requirement;
use crate::{CommandGroup, ErrorKind, Event, Queue, Result};

/// The most bytes that a kernel's values may take together.
const VALUE_BYTES: usize = 1024;

impl Queue {
    /// A shortcut for [`CommandGroup::parallel_for`].
    pub fn parallel_for<I>(&self, range: impl LaunchRange<I>, launch: Launch<'_, I>) -> Result<Event> {
        self.command_group().parallel_for(range, launch)
    }

    /// A shortcut for [`CommandGroup::single_task`].
    pub fn single_task(&self, launch: Launch<'_, ()>) -> Result<Event> {
        self.command_group().single_task(launch)
    }
}

impl CommandGroup<'_> {
    /// Runs a kernel once for each work-item of a range, in no promised order. The first launch of a kernel on a
    /// device compiles it.
    ///
    /// # Errors
    ///
    /// The range is not valid, two arguments overlap and one is writable, or the kernel needs more than the device
    /// has. A fault in the kernel comes later, through the event.
    pub fn parallel_for<I>(self, range: impl LaunchRange<I>, launch: Launch<'_, I>) -> Result<Event> {
        launch.call.submit(self, &range.space())
    }

    /// Runs a kernel that takes no work-item, once.
    ///
    /// # Errors
    ///
    /// As for [`parallel_for`](Self::parallel_for).
    pub fn single_task(self, launch: Launch<'_, ()>) -> Result<Event> {
        launch.call.submit(self, &Space::single())
    }
}

impl Call<'_> {
    fn submit(&self, group: CommandGroup<'_>, space: &Space) -> Result<Event> {
        let (device, info) = (group.queue().device(), group.queue().device().info());
        let count = space.count().map_err(|why| self.refusal(ErrorKind::Invalid, info, why))?;
        self.check_arguments(space, info)?;
        let variant = device.variants().get(self, space, device)?;

        let mut pieces = Pieces::new();
        if count > 0 {
            let largest = self.largest_group(&variant.main, space.local.as_deref(), info)?;
            pieces = geometry::pieces(space, variant.finish.is_some(), largest, info)
                .map_err(|why| self.refusal(ErrorKind::Limit, info, why))?;
        }
        let mut dispatches: SmallVec<[Dispatch; 2]> =
            pieces.iter().map(|it| self.dispatch(&variant.main, space, it)).collect();
        let mut scratch_bytes = 0;
        if let Some((finish, record_bytes)) = &variant.finish {
            let partials: usize = pieces.iter().map(Piece::group_count).sum();
            scratch_bytes = partials.max(1).saturating_mul(*record_bytes);
            let piece = geometry::finish(partials, self.largest_group(finish, None, info)?, info);
            dispatches.push(self.dispatch(finish, space, &piece));
        }

        let operands: SmallVec<[Requirement<'_>; 8]> =
            self.arguments.iter().filter_map(|it| it.requirement().copied()).collect();
        let (name, report) = (self.definition.name, Some(Arc::clone(&variant.report)));
        // SAFETY: the programs were built for this device, and the pieces keep to its limits and theirs. Each
        // argument is what its parameter was declared for, and the kernel checks each access against them.
        unsafe {
            group.submit_kernel(&KernelCommand {
                name,
                operands: &operands,
                dispatches: &dispatches,
                scratch_bytes,
                report,
            })
        }
    }

    fn check_arguments(&self, space: &Space, info: &DeviceInfo) -> Result<()> {
        let mut bytes = 0;
        for (argument, name) in self.arguments.iter().zip(self.definition.parameters) {
            let why = match &argument.0 {
                Kind::Value { packed, .. } => {
                    bytes += packed.bytes().len();
                    continue;
                }
                Kind::Local(..) if space.local.is_none() => {
                    format!(
                        "`{name}` is local memory, which only work-groups have; take an `NdItem`, and give an `NdRange`"
                    )
                }
                Kind::Reducer(requirement, _) if requirement.shape() != [1] => {
                    format!(
                        "the reducer `{name}` needs one element, and was given {}; pass a slice of one",
                        requirement.shape()[0]
                    )
                }
                _ => continue,
            };
            return Err(self.refusal(ErrorKind::Invalid, info, why));
        }
        if bytes > VALUE_BYTES {
            let why = format!(
                "its arguments take {bytes} bytes, and the limit is {VALUE_BYTES}; pass a large one in a buffer"
            );
            return Err(self.refusal(ErrorKind::Limit, info, why));
        }
        Ok(())
    }

    /// The largest work-group that a stage can run in. There must be local memory for `chosen`, or else for one item.
    fn largest_group(&self, stage: &Stage, chosen: Option<&[usize]>, info: &DeviceInfo) -> Result<usize> {
        let limit = info.limits.local_memory_bytes;
        let needs = |size: usize| {
            let each = stage.inputs.iter().filter_map(|input| input.local_bytes(&self.arguments, size));
            each.fold(stage.local_bytes, usize::saturating_add)
        };
        let mut largest = stage.program.max_group_size().min(info.limits.max_group_size);
        while chosen.is_none() && largest > 1 && needs(largest) > limit {
            largest /= 2;
        }
        let size =
            chosen.map_or(largest, |local| local.iter().fold(1usize, |size, &n| size.saturating_mul(n)).min(largest));
        if needs(size) > limit {
            let why = format!(
                "it needs {} bytes of local memory, and this device has {limit}; use less, or smaller groups",
                needs(size)
            );
            return Err(self.refusal(ErrorKind::Limit, info, why));
        }
        Ok(largest)
    }

    fn dispatch(&self, stage: &Stage, space: &Space, piece: &Piece) -> Dispatch {
        Dispatch {
            program: Arc::clone(&stage.program),
            group_count: piece.groups,
            group_size: piece.size,
            arguments: stage.inputs.iter().map(|input| input.value(&self.arguments, space, piece)).collect(),
        }
    }
}
