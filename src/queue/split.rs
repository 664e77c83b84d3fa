//! Submits a kernel in pieces: shared among a queue's devices, or a part at a time where its data does not fit.

use falx_hal::trace::__private::is_in_callback;
use falx_runtime::Requirement;
use falx_scheduler::{Mode, Region};

use crate::launch::{Call, Launch, LaunchRange, Member, Space, Split};
use crate::{CommandGroup, Error, Event, Queue, Result};

impl Queue {
    /// The first `count` of the queue's devices.
    fn members(&self, count: usize) -> Vec<Member<'_>> {
        let shared = &*self.shared;
        let member =
            |k: usize| Member { device: &shared.devices[k], queue: &shared.runtimes[k], weight: shared.weights[k] };
        (0..count).map(member).collect()
    }

    /// Checks that the queue's devices can share a launch, and runs nothing. If they cannot, a submit does not fail, but
    /// runs it on the first device alone.
    ///
    /// # Errors
    ///
    /// The reason why they cannot, such as the write whose bytes another device's work-items may touch, with its line.
    pub fn check_shared<I>(&self, range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> Result<()> {
        launch.call.split(&range.space(), &self.members(self.devices().len())).map(drop)
    }
}

/// A kernel on its way to a queue.
pub(super) struct Submission<'s, 'a> {
    pub call: &'s Call<'a>,
    pub space: &'s Space,
    pub operands: &'s [Requirement<'a>],
    pub words: &'s [u64],
}

impl Submission<'_, '_> {
    /// Returns `None` if the kernel has to run on the first device alone.
    #[cold]
    pub fn share(&self, group: &CommandGroup<'_>) -> Option<Result<Event>> {
        if is_in_callback() {
            return None;
        }
        let members: Vec<Member<'_>> = group.queue().members(group.queue().devices().len());
        let split: Result<Split> = self.split(&members);
        let split: Split = split.inspect_err(|why| log::debug!("a kernel runs on one device: {why}")).ok()?;
        Some(self.submit(group, split))
    }

    /// Runs the kernel on the first device, which has refused to hold all its operands.
    #[cold]
    pub fn stream(&self, group: &CommandGroup<'_>, refusal: Error) -> Result<Event> {
        let all = || self.operands.iter().chain(&group.required);
        all().try_for_each(|it| it.storage.check())?;
        if !group.queue().runtime().can_stream(all()) {
            return Err(refusal);
        }
        let with_cause = |why: Error| match group.queue().runtime().is_short_of_room() {
            true => Error::new(why.kind(), format!("{why}. The driver has said: {refusal}")),
            false => why,
        };
        self.submit(group, self.split(&group.queue().members(1)).map_err(with_cause)?)
    }

    /// Cuts the launch, and does so again if what its pieces need of their queues has taken some of the room.
    fn split(&self, members: &[Member<'_>]) -> Result<Split> {
        let rooms = || members.iter().map(|member| member.queue.room()).collect::<Vec<usize>>();
        loop {
            let (before, split) = (rooms(), self.call.split(self.space, members)?);
            split.pieces.iter().try_for_each(|piece| members[piece.queue].queue.equip_for(&piece.list))?;
            if rooms().iter().zip(&before).all(|(now, before)| now >= before) {
                return Ok(split);
            }
        }
    }

    fn submit(&self, group: &CommandGroup<'_>, Split { pieces, partials }: Split) -> Result<Event> {
        let whole = |it| Requirement::of_region(it, Region::span(0..falx_runtime::Storage::bytes(it)), Mode::Overwrite);
        let required: Vec<Requirement<'_>> =
            group.required.iter().copied().chain(partials.as_deref().map(whole)).collect();
        let used: usize = pieces.iter().map(|piece| piece.queue + 1).max().unwrap_or(1);
        let queues: &[falx_runtime::Queue] = &group.queue().shared.runtimes[..used];
        // SAFETY: each piece was compiled for its queue's device, as in a whole launch. Its parts hold every byte that
        // its work-items can reach, and lie within the operands or the partial results.
        unsafe {
            falx_runtime::Queue::submit_in_pieces(
                queues,
                pieces,
                self.words,
                [self.operands, &required],
                &group.depends_on,
            )
        }
    }
}
