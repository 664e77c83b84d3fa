//! Collects the commands of a queue that is recording.

use std::collections::BTreeMap;
use std::panic::RefUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use falx_runtime::{
    Requirement, Storage, Work, check_operands, check_submitted, forget_recorded, invalid, note_recorded, recording_of,
};
use falx_scheduler::BufferId;
use parking_lot::Mutex;

use crate::launch::{Launches, RecordedKernel};
use crate::{CommandGroup, Error, ErrorKind, Event, Result};

const MAX_COMMANDS: usize = 1 << 16;

/// What a recorded command does.
#[derive(Clone)]
pub(crate) enum Action<'a> {
    Kernel(RecordedKernel<'a>),
    /// Copies the command's first requirement to its second.
    Copy,
    /// Repeats these bytes over the command's first requirement.
    Fill(Vec<u8>),
    /// Only adds the command's requirements to the replay's.
    Nothing,
}

impl<'a> Action<'a> {
    /// Converts work into an action. Falx's own kernels do not come this way, because they are recorded uncompiled.
    pub fn of(work: Work<'_>, operands: &[Requirement<'a>]) -> Result<Self> {
        Ok(match work {
            Work::Kernel(list, words) => {
                let launches = Launches {
                    list,
                    operands: operands.into(),
                    words: words.into(),
                    reporter: None,
                    replaced: Vec::new(),
                };
                Self::Kernel(RecordedKernel::Alone(launches, "is a module that Falx did not make".into()))
            }
            Work::Copy => Self::Copy,
            Work::Fill(pattern) => Self::Fill(pattern.into()),
            Work::UpdateHost => Self::Nothing,
            other => {
                return Err(invalid(format!("{} cannot be recorded; submit it between replays", other.describe())));
            }
        })
    }

    /// Whether it is sure to write all of the operand at this index without reading it, unless it faults.
    pub(crate) fn replaces(&self, operand: usize) -> bool {
        match self {
            Self::Kernel(RecordedKernel::Fusible(candidate)) => candidate.replaced.contains(&operand),
            Self::Kernel(RecordedKernel::Alone(launches, _)) => launches.replaced.contains(&operand),
            _ => false,
        }
    }

    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Kernel(RecordedKernel::Fusible(candidate)) => candidate.name(),
            Self::Kernel(RecordedKernel::Alone(launches, _)) => launches.list.name,
            Self::Copy => "copy",
            Self::Fill(_) => "fill",
            Self::Nothing => "update_host",
        }
    }
}

#[derive(Clone)]
pub(crate) struct Command<'a> {
    pub action: Action<'a>,
    /// The operands come first.
    pub requirements: Vec<Requirement<'a>>,
}

#[derive(Default)]
pub(crate) struct Recording {
    /// They borrow from `storages`.
    commands: Vec<Command<'static>>,
    /// The commands outside the recording that a replay has to follow.
    pub depends_on: Vec<Event>,
    storages: BTreeMap<BufferId, Arc<Storage>>,
}

impl Recording {
    pub fn commands(&self) -> &[Command<'_>] {
        &self.commands
    }

    pub fn storages(&self) -> impl Iterator<Item = &Arc<Storage>> {
        self.storages.values()
    }

    fn push(&mut self, command: Command<'_>) {
        for requirement in &command.requirements {
            self.storages.entry(requirement.storage.id).or_insert_with(|| requirement.storage.retain());
        }
        // SAFETY: a command borrows only the storages of its requirements. The recording keeps those, and lends its
        // commands for no longer than it lives.
        self.commands.push(unsafe { std::mem::transmute::<Command<'_>, Command<'static>>(command) });
    }
}

/// What the clones of a recording queue share.
pub(crate) struct Recorder {
    id: u64,
    /// It is `None` once the recording has ended.
    recording: Mutex<Option<Recording>>,
}

impl RefUnwindSafe for Recorder {}

/// Ends the recording when it is dropped, however the user's closure has ended.
pub(crate) struct Open(Arc<Recorder>);

impl Open {
    pub fn close(&self) -> Recording {
        let recording = self.0.recording.lock().take().unwrap_or_default();
        forget_recorded(self.0.id, recording.storages().map(|storage| &**storage));
        recording
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.close();
    }
}

impl Recorder {
    pub(crate) fn open() -> (Arc<Self>, Open) {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, recording) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Mutex::new(Some(Recording::default())));
        let recorder = Arc::new(Self { id, recording });
        (Arc::clone(&recorder), Open(recorder))
    }

    /// Records one command. If it is refused, nothing has changed.
    pub fn add(&self, action: Action<'_>, operands: &[Requirement<'_>], group: &CommandGroup<'_>) -> Result<Event> {
        let requirements: Vec<Requirement<'_>> = operands.iter().chain(&group.required).copied().collect();
        requirements.iter().try_for_each(|requirement| requirement.storage.check())?;
        let kind = if let Action::Kernel(_) = action { "kernel " } else { "" };
        check_operands(|| format!("{kind}`{}`", action.name()), operands)?;
        self.append(vec![Command { action, requirements }], group)
    }

    /// Records the commands of a graph.
    pub(crate) fn add_all(&self, other: &Recording, group: &CommandGroup<'_>) -> Result<Event> {
        other.storages().try_for_each(|storage| storage.hold_open().map(drop))?;
        group.required.iter().try_for_each(|requirement| requirement.storage.check())?;
        let required = (!group.required.is_empty())
            .then(|| Command { action: Action::Nothing, requirements: group.required.clone() });
        self.append(required.into_iter().chain(other.commands().iter().cloned()).collect(), group)
    }

    fn append(&self, commands: Vec<Command<'_>>, group: &CommandGroup<'_>) -> Result<Event> {
        // A replay keeps the order of recording and fails as a whole, so dependencies within it need no record.
        let outside = || group.depends_on.iter().filter(|event| recording_of(event) != Some(self.id));
        outside().try_for_each(check_submitted)?;
        let mut guard = self.recording.lock();
        let Some(recording) = &mut *guard else {
            return Err(invalid("this queue's recording has ended; use the queue that `record` was called on"));
        };
        if recording.commands.len() + commands.len() > MAX_COMMANDS {
            let message = format!("a graph may have {MAX_COMMANDS} commands; record fewer, and replay it more often");
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let event = note_recorded(self.id, commands.iter().flat_map(|command| &command.requirements));
        commands.into_iter().for_each(|command| recording.push(command));
        for event in outside() {
            if recording.depends_on.last().is_none_or(|last| last.id() != event.id()) {
                recording.depends_on.push(event.clone());
            }
        }
        Ok(event)
    }
}
