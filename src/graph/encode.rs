//! Turns a plan into a command buffer.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use falx_runtime::{CommandBuffer, CommandBufferBuilder, CommandBufferOperands, Requirement, StorageHandle};
use falx_scheduler::{BufferId, Footprint, Mode, Region};

use super::explanation::explain;
use super::lifetimes::{self, Slots, add_uses};
use super::plan::{Plan, Step};
use crate::launch::Reporters;
use crate::queue::recorder::{Action, Recording};

/// The requirements of a replay: what all the commands together do to their buffers, and to those of the slots.
fn requirements<'a>(recording: &'a Recording, plan: &Plan<'_>, slots: &'a Slots) -> Vec<Requirement<'a>> {
    let (mut footprints, mut written) = (BTreeMap::<BufferId, Footprint>::new(), BTreeSet::<BufferId>::new());
    for command in recording.commands() {
        add_uses(&mut footprints, command, false);
        written.extend(command.requirements.iter().filter(|it| it.writes()).map(|it| it.storage.id));
    }
    let whole = |slot: &'a StorageHandle| Requirement::of_region(slot, Region::span(0..slot.bytes()), Mode::Overwrite);
    let mut requirements: Vec<Requirement<'a>> = slots.storages.iter().map(whole).collect();
    for storage in
        recording.storages().filter(|it| !plan.temporaries.contains(&it.id) && !slots.of.contains_key(&it.id))
    {
        // An empty buffer still orders its commands.
        let strongest = if written.contains(&storage.id) { Mode::Write } else { Mode::Read };
        let uses = if storage.bytes() == 0 { vec![(Region::EMPTY, strongest)] } else { footprints[&storage.id].uses() };
        requirements.extend(uses.into_iter().map(|(region, mode)| Requirement::of_region(storage, region, mode)));
    }
    requirements
}

/// Adds a discard, for a checking device, for each `no_init` view whose old values no kernel of the step can use.
fn discard(builder: &mut CommandBufferBuilder, step: &Step<'_>) {
    for (index, (_, command)) in step.commands.iter().enumerate() {
        for view in command.requirements.iter().filter(|it| it.is_no_init()) {
            let earlier = step.commands[..index].iter().flat_map(|it| &it.1.requirements);
            let mut keepers = earlier.chain(command.requirements.iter().filter(|it| it.mode.needs_data()));
            if !keepers.any(|other| other.overlaps(view)) {
                builder.add_discard(view);
            }
        }
    }
}

pub(super) fn encode(recording: &Recording, plan: &Plan<'_>) -> (CommandBuffer, CommandBufferOperands) {
    let slots: Slots = lifetimes::assign(recording, plan);
    let operands = CommandBufferOperands::new(&requirements(recording, plan, &slots));
    let (mut builder, mut reporters) = (CommandBufferBuilder::new(&operands), Reporters::default());
    slots.of.iter().for_each(|(&temporary, &slot)| builder.alias(temporary, slots.storages[slot].id));
    for step in &plan.steps {
        let command = step.commands[0].1;
        match (&step.launches, &command.action) {
            (Some(launches), _) => {
                if !launches.list.dispatches.is_empty() {
                    discard(&mut builder, step);
                }
                let first_number = launches.reporter.as_ref().map_or(0, |reporter| reporters.enrol(reporter));
                builder.add_launches(&launches.list, &launches.operands, &launches.words, first_number);
            }
            (None, Action::Copy) => builder.add_copy(&command.requirements[0], &command.requirements[1]),
            (None, Action::Fill(pattern)) => builder.add_fill(&command.requirements[0], pattern),
            (None, _) => {}
        }
    }
    let mut commands = builder.finish(Arc::new(reporters));
    commands.explanation = explain(recording, plan, &slots, commands.launches());
    (commands, operands)
}
