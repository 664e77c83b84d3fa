//! Writes the text of `Graph::explain`.

use std::fmt::Write;

use super::lifetimes::Slots;
use super::plan::{Plan, Step};
use crate::launch::RecordedKernel;
use crate::queue::recorder::{Action, Recording};

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn describe(step: &Step<'_>) -> String {
    let names: Vec<&str> = step.commands.iter().map(|it| it.1.action.name()).collect();
    let runs: Vec<String> = (names.chunk_by(|a, b| a == b))
        .map(|run| if run.len() == 1 { format!("`{}`", run[0]) } else { format!("`{}` x {}", run[0], run.len()) })
        .collect();
    let (first, (number, command)) = (names[0], step.commands[0]);
    let mut text = match step.commands[1..].last() {
        Some((last, _)) => format!("{number}-{last}: fused {}", runs.join(", ")),
        None => format!("{number}: `{first}`"),
    };
    let _ = match (&command.action, &step.apart) {
        (Action::Kernel(RecordedKernel::Alone(_, why)), _) => write!(text, ", which is not fused: it {why}"),
        (_, Some(why)) => write!(text, ", apart from the kernel before: `{first}` {why}"),
        (Action::Copy | Action::Fill(_), _) => write!(text, ", which is not a kernel"),
        _ => Ok(()),
    };
    text
}

/// Writes a line of totals, a line for each step with its commands' numbers, a line for each buffer that is never
/// allocated, and one for those that share memory.
pub(super) fn explain(recording: &Recording, plan: &Plan<'_>, slots: &Slots, launches: usize) -> String {
    let commands = counted(recording.commands().len(), "command", "commands");
    let whole = format!("{commands} in {}", counted(launches, "launch", "launches"));
    let temporaries = recording.storages().filter(|storage| plan.temporaries.contains(&storage.id));
    let temporaries = temporaries.map(|storage| format!("never allocated: {}", storage.describe()));
    let bytes: usize = slots.storages.iter().map(|slot| slot.bytes()).sum();
    let shared =
        (slots.of.len() > slots.storages.len()).then(|| format!("{} temporaries share {bytes} bytes", slots.of.len()));
    [whole]
        .into_iter()
        .chain(plan.steps.iter().map(describe))
        .chain(temporaries)
        .chain(shared)
        .collect::<Vec<String>>()
        .join("\n")
}
