//! Groups a recording's commands into launches, and finds the buffers that need no memory.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use falx_scheduler::BufferId;

use crate::launch::{Candidate, FusionGroup, Launches, Merged, RecordedKernel};
use crate::queue::recorder::{Action, Command, Recording};
use crate::{Device, Error, Result};

/// One command, or several kernels that are fused.
pub(super) struct Step<'a> {
    /// The commands, each with its number in the recording.
    pub commands: Vec<(usize, &'a Command<'a>)>,
    /// Why the step's first kernel is not fused with the kernel before it, if each of the two is fusible.
    pub apart: Option<String>,
    /// The launches of the step's kernels, once they are compiled.
    pub launches: Option<Cow<'a, Launches<'a>>>,
}

pub(super) struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    /// The buffers that no step needs in memory.
    pub temporaries: BTreeSet<BufferId>,
}

fn candidate<'a>(command: &'a Command<'a>) -> Option<&'a Candidate<'a>> {
    if let Action::Kernel(RecordedKernel::Fusible(candidate)) = &command.action { Some(candidate) } else { None }
}

/// Groups commands into steps. A kernel joins the step before it if it can be fused with all the kernels there.
fn group<'a>(recording: &'a Recording, device: &Device) -> Vec<Step<'a>> {
    let (mut steps, mut fused) = (Vec::<Step<'a>>::new(), None::<FusionGroup<'a>>);
    for (number, command) in recording.commands().iter().enumerate() {
        if let Action::Nothing = command.action {
            continue;
        }
        let joined = fused.as_mut().zip(candidate(command)).map(|(fused, next)| fused.admit(next, device.info()));
        if let (Some(Ok(())), Some(step)) = (&joined, steps.last_mut()) {
            step.commands.push((number, command));
            continue;
        }
        fused = candidate(command).map(|first| FusionGroup::of(first, device.info()));
        steps.push(Step { commands: vec![(number, command)], apart: joined.and_then(Result::err), launches: None });
    }
    steps
}

impl<'a> Step<'a> {
    /// Fuses the step's kernels. Returns `None` for a step of one command.
    fn merged(&self, temporaries: &BTreeSet<BufferId>, device: &Device) -> Option<Result<Merged<'a>>> {
        let candidates = || self.commands.iter().filter_map(|it| candidate(it.1)).collect::<Vec<_>>();
        (self.commands.len() > 1).then(|| Merged::new(&candidates(), |it| temporaries.contains(&it.id), device))
    }

    fn compile(&mut self, temporaries: &BTreeSet<BufferId>, device: &Device) -> Result<()> {
        self.launches = match (self.merged(temporaries, device), &self.commands[0].1.action) {
            (Some(merged), _) => Some(Cow::Owned(merged?.build(device)?)),
            (None, Action::Kernel(RecordedKernel::Fusible(candidate))) => Some(Cow::Owned(candidate.build(device)?)),
            (None, Action::Kernel(RecordedKernel::Alone(launches, _))) => Some(Cow::Borrowed(launches)),
            (None, _) => None,
        };
        Ok(())
    }

    /// Splits off the second half of a step that could not be compiled. For a single kernel it returns the error.
    fn halve(&mut self, error: Error) -> Result<Self> {
        if self.commands.len() == 1 {
            return Err(error);
        }
        let commands = self.commands.split_off(self.commands.len() / 2);
        Ok(Self { commands, apart: Some(format!("would make a kernel that is refused: {error}")), launches: None })
    }
}

/// Finds the buffers that need no memory: only the recording holds them, and each step that uses one writes it before
/// reading it, so that its values can stay in registers.
fn temporaries(recording: &Recording, steps: &[Step<'_>], device: &Device) -> BTreeSet<BufferId> {
    let mut spare: BTreeSet<BufferId> = recording
        .storages()
        .filter(|storage| Arc::strong_count(storage) == 1 && storage.is_private())
        .map(|storage| storage.id)
        .collect();
    let named = |step: &Step<'_>| -> Vec<BufferId> {
        step.commands.iter().flat_map(|it| &it.1.requirements).map(|requirement| requirement.storage.id).collect()
    };
    for id in steps.iter().filter(|step| step.commands.len() == 1).flat_map(named) {
        spare.remove(&id);
    }
    let mut users = BTreeMap::<BufferId, BTreeSet<usize>>::new();
    for (position, step) in steps.iter().enumerate() {
        for id in named(step).into_iter().filter(|id| spare.contains(id)) {
            users.entry(id).or_default().insert(position);
        }
    }
    // If a buffer needs memory, its stores stay, and so may the loads of another buffer that feed them. So the steps
    // that use it are checked again, latest first.
    let mut unsettled: BTreeSet<usize> = users.values().flatten().copied().collect();
    while let Some(position) = unsettled.pop_last() {
        let needed = match steps[position].merged(&spare, device) {
            Some(Ok(merged)) => merged.needed().map(|storage| storage.id).collect(),
            _ => named(&steps[position]),
        };
        for id in needed.into_iter().filter(|id| spare.remove(id)) {
            unsettled.extend(&users[&id]);
        }
    }
    spare
}

pub(super) fn plan<'a>(recording: &'a Recording, device: &Device) -> Result<Plan<'a>> {
    let mut steps = group(recording, device);
    loop {
        let (temporaries, count) = (temporaries(recording, &steps, device), steps.len());
        for mut step in std::mem::take(&mut steps) {
            let rest = step.compile(&temporaries, device).err().map(|error| step.halve(error)).transpose()?;
            steps.extend([step].into_iter().chain(rest));
        }
        if steps.len() == count {
            return Ok(Plan { steps, temporaries });
        }
    }
}
