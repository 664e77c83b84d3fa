//! Turns a plan into a script.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_scheduler::{BufferId, Footprint, Mode, Region};

use super::explanation::explain;
use super::plan::{Plan, Step};
use super::recorder::{Action, Recording};
use crate::executor::{Script, ScriptOperands};
use crate::launch::Reporters;
use crate::requirement::Requirement;

/// What the commands do to their buffers, seen as one command.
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

/// Tells a checking device of the values that a step gives up before any of its kernels could use them.
fn discard(script: &mut Script, step: &Step<'_>) {
    for (index, (_, command)) in step.commands.iter().enumerate() {
        for view in command.requirements.iter().filter(|it| it.is_no_init()) {
            let earlier = step.commands[..index].iter().flat_map(|it| &it.1.requirements);
            let mut keepers = earlier.chain(command.requirements.iter().filter(|it| it.mode.needs_data()));
            if !keepers.any(|other| other.overlaps(view)) {
                script.add_discard(view);
            }
        }
    }
}

pub(super) fn write(recording: &Recording, plan: &Plan<'_>) -> (Script, ScriptOperands) {
    let operands = ScriptOperands::new(&requirements(recording, plan));
    let (mut script, mut reporters) = (Script::new(&operands), Reporters::default());
    for step in &plan.steps {
        let command = step.commands[0].1;
        match (&step.launches, &command.action) {
            (Some(launches), _) => {
                if !launches.list.dispatches.is_empty() {
                    discard(&mut script, step);
                }
                let first_number = launches.reporter.as_ref().map_or(0, |reporter| reporters.enrol(reporter));
                // SAFETY: the launches were made for the graph's device. Their operands are those of the step's
                // commands, and they touch no temporary.
                unsafe { script.add_launches(&launches.list, &launches.operands, &launches.words, first_number) };
            }
            (None, Action::Copy) => script.add_copy(&command.requirements[0], &command.requirements[1]),
            (None, Action::Fill(pattern)) => script.add_fill(&command.requirements[0], pattern),
            (None, _) => {}
        }
    }
    script.report = Some(Arc::new(reporters));
    script.explanation = explain(recording, plan, script.launches());
    (script, operands)
}
