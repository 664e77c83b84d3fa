//! `parallel_for` and `single_task`.

use std::fmt;
use std::sync::Arc;

use falx_hal::DeviceInfo;
use smallvec::SmallVec;

use super::argument::Kind;
use super::range::Space;
use super::recent::Signature;
use super::variants::Family;
use super::{Call, Launch, LaunchRange};
use crate::executor::LaunchList;
use crate::graph::Action;
use crate::requirement::Requirement;
use crate::{CommandGroup, Device, ErrorKind, Event, Queue, Result};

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
    /// Checks the call, and gives its family and the size of its range.
    pub(super) fn admit(&self, space: &Space, device: &Device) -> Result<(Arc<Family>, usize)> {
        let count = space.count().map_err(|why| self.refusal(ErrorKind::Invalid, device.info(), why))?;
        self.check_arguments(space, device.info())?;
        Ok((device.variants().family(self, space, device)?, count))
    }

    /// Works the launches out, and remembers them for calls like this one.
    #[cold]
    fn prepare(&self, space: &Space, device: &Device) -> Result<Arc<LaunchList>> {
        let (family, count) = self.admit(space, device)?;
        let list = Arc::new(self.choose(&family, space, count, device)?.list);
        if let Some(signature) = Signature::of(self, space) {
            let words: Vec<u64> = self.words().collect();
            let decisive = family.survey.decisive_words(self).map(|index| (index, words[index])).collect();
            device.variants().recent.remember(&signature, decisive, &list);
        }
        Ok(list)
    }

    fn submit(&self, group: CommandGroup<'_>, space: &Space) -> Result<Event> {
        let (mut operands, mut words) = (SmallVec::<[Requirement<'_>; 8]>::new(), SmallVec::<[u64; 16]>::new());
        self.operands().for_each(|&operand| operands.push(operand));
        self.words().for_each(|word| words.push(word));
        let device = group.queue().device();
        if let Some(recorder) = group.queue().recorder() {
            return recorder.add(Action::Kernel(self.recorded(space, device)?), &operands, &group);
        }
        let known = Signature::of(self, space).as_ref().and_then(|it| device.variants().recent.find(it, &words));
        let list = known.map_or_else(|| self.prepare(space, device), Ok)?;
        // SAFETY: the programs were built for this device, and the pieces keep to its limits and theirs. Each
        // argument is what its parameter was declared for, and the kernel checks each access against them, but for
        // those that were proved safe for this signature and these words.
        unsafe { group.submit_kernel(list, &operands, &words) }
    }

    fn check_arguments(&self, space: &Space, info: &DeviceInfo) -> Result<()> {
        let mut bytes = 0;
        for (position, argument) in self.arguments.iter().enumerate() {
            let name = fmt::from_fn(|f| f.write_str(&self.callee.parameter_name(position)));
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
}
