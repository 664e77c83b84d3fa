//! The commands that run a kernel: `parallel_for`, `single_task` and `launch_spirv`.

use falx_runtime::{Requirement, Work};
use smallvec::SmallVec;

use super::recorder::Action;
use super::split::Submission;
use crate::data::Opaque;
use crate::launch::raw::{RawArgument, RawKernel};
use crate::launch::{Call, Launch, LaunchRange, NdRange, Space, SpirvArgument, SpirvKernel};
use crate::{CommandGroup, ErrorKind, Event, Queue, Result};

impl Queue {
    /// A shortcut for [`CommandGroup::parallel_for`].
    pub fn parallel_for<I>(&self, range: impl LaunchRange<I>, launch: Launch<'_, I>) -> Result<Event> {
        launch.call.submit(self.command_group(), &range.space())
    }

    /// A shortcut for [`CommandGroup::single_task`].
    pub fn single_task(&self, launch: Launch<'_, ()>) -> Result<Event> {
        launch.call.submit(self.command_group(), &Space::single())
    }

    /// Compiles what [`parallel_for`](Self::parallel_for) would need for this launch, and runs nothing. It blocks, so
    /// call it at start-up or from another thread. For a single task the range is `()`.
    ///
    /// A launch of other sizes may need another variant: one whose range does not divide into work-groups, say, or in
    /// which an index could be out of range.
    ///
    /// # Errors
    ///
    /// The range is not valid, or the kernel needs more than the device has.
    pub fn prepare<I>(&self, range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> Result<()> {
        launch.call.prepare(&range.space(), self.device()).map(drop)
    }

    /// A shortcut for [`CommandGroup::launch_spirv`].
    ///
    /// # Safety
    ///
    /// As for [`CommandGroup::launch_spirv`].
    pub unsafe fn launch_spirv<const D: usize>(
        &self,
        range: NdRange<D>,
        kernel: &SpirvKernel,
        arguments: &[SpirvArgument<'_>],
    ) -> Result<Event> {
        // SAFETY: the caller's promise.
        unsafe { self.command_group().launch_spirv(range, kernel, arguments) }
    }
}

impl CommandGroup<'_> {
    /// Runs a kernel once for each work-item of a range, in no promised order. The first launch of a kernel on a
    /// device compiles it.
    ///
    /// # Errors
    ///
    /// The range is not valid, two arguments overlap and one is writable, or the kernel needs more than the device
    /// has. That includes memory only if the launch cannot run in pieces that fit. A fault in the kernel comes later, through the event.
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

    /// Runs a foreign kernel, ordered by its accessors like any other. The last dimension of the range is the
    /// kernel's dimension 0, and the kernel always sees three dimensions.
    ///
    /// # Errors
    ///
    /// The kernel was built for another device, the arguments do not suit its parameters, or the range is not valid
    /// or is more than the device can run in one launch.
    ///
    /// # Safety
    ///
    /// With these arguments the kernel touches nothing outside them, writes only writable accessors, finds each
    /// aligned as it expects, and does nothing that SPIR-V leaves undefined. A reference device reports an access
    /// outside a buffer and whatever is undefined, so there any launch is sound.
    pub unsafe fn launch_spirv<const D: usize>(
        self,
        range: NdRange<D>,
        kernel: &SpirvKernel,
        arguments: &[SpirvArgument<'_>],
    ) -> Result<Event> {
        let (list, operands) = kernel.launch_list(self.queue().device(), range, arguments)?;
        // SAFETY: the device, the limits and the arguments have been checked, and the caller vouches for the rest.
        unsafe { self.submit(Work::Kernel(list, &[]), &operands) }
    }
}

impl Call<'_> {
    fn submit(&self, group: CommandGroup<'_>, space: &Space) -> Result<Event> {
        let (mut operands, mut words) = (SmallVec::<[Requirement<'_>; 8]>::new(), SmallVec::<[u64; 16]>::new());
        self.operands().for_each(|&operand| operands.push(operand));
        self.words().for_each(|word| words.push(word));
        let device = group.queue().device();
        if let Some(recorder) = group.queue().recorder() {
            return recorder.add(Action::Kernel(self.recorded(space, device)?), &operands, &group);
        }
        let submission = Submission { call: self, space, operands: &operands, words: &words };
        if group.queue().devices().len() > 1
            && let Some(shared) = submission.share(&group)
        {
            return shared;
        }
        let list = self.launch_list(space, &words, device)?;
        // SAFETY: the programs were built for this device, and each launch is within their limits and the device's.
        // Each argument has the kind that its parameter was declared with. The kernel checks every access, except those
        // that were proved safe for this range, these shapes and these values.
        match unsafe { group.submit(Work::Kernel(list, &words), &operands) } {
            Err(refusal) if refusal.kind() == ErrorKind::OutOfMemory => submission.stream(&group, refusal),
            submitted => submitted,
        }
    }
}

impl RawKernel {
    /// Submits one launch of `groups`: their count, then their size. The first dimension varies fastest.
    ///
    /// # Safety
    ///
    /// The queue is on this kernel's device, the launch is within its limits, and the arguments suit the parameters.
    /// The kernel writes only writable operands, touches nothing outside them, and does nothing undefined.
    pub unsafe fn submit(
        &self,
        group: CommandGroup<'_>,
        groups: ([usize; 3], [usize; 3]),
        operands: &[Opaque<Requirement<'_>>],
        arguments: &[RawArgument],
    ) -> Result<Event> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.0).collect();
        // SAFETY: the caller's promise.
        unsafe { group.submit(Work::Kernel(self.launch_list(groups, arguments), &[]), &operands) }
    }
}
