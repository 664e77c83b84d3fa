//! Turns a plan into a command buffer.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_runtime::{CommandBuffer, CommandBufferBuilder, CommandBufferOperands, Requirement};
use falx_scheduler::{BufferId, Footprint, Mode, Region};

use super::explanation::explain;
use super::plan::{Plan, Step};
use crate::launch::Reporters;
use crate::queue::recorder::{Action, Recording};

/// The requirements of a replay: what all the commands together do to their buffers.
fn requirements<'a>(recording: &'a Recording, plan: &Plan<'_>) -> Vec<Requirement<'a>> {
    let mut buffers = BTreeMap::<BufferId, (Footprint, Mode)>::new();
    for command in recording.commands() {
        let of_kind =
            |needs_data: bool| command.requirements.iter().filter(move |it| it.mode.needs_data() == needs_data);
        for view in of_kind(true).chain(of_kind(false)).filter(|it| !plan.temporaries.contains(&it.storage.id)) {
            let (footprint, strongest) =
                buffers.entry(view.storage.id).or_insert_with(|| (Footprint::new(view.storage.bytes()), Mode::Read));
            footprint.add(&view.region(), view.mode);
            *strongest = if view.writes() { Mode::Write } else { *strongest };
        }
    }
    let mut requirements = Vec::new();
    for storage in recording.storages() {
        let Some((footprint, strongest)) = buffers.get(&storage.id) else { continue };
        // An empty buffer still orders its commands.
        let uses = if storage.bytes() == 0 { vec![(Region::EMPTY, *strongest)] } else { footprint.uses() };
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
    let operands = CommandBufferOperands::new(&requirements(recording, plan));
    let (mut builder, mut reporters) = (CommandBufferBuilder::new(&operands), Reporters::default());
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
    commands.explanation = explain(recording, plan, commands.launches());
    (commands, operands)
}
