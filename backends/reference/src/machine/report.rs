//! Builds the error reports of a launch.

use std::fmt::Arguments;

use falx_hal::Error;
use falx_spirv_decode::{IntOp, Scope, Space};

use super::memory::Place;
use super::{Halt, Item, Machine};
use crate::bytecode::{Origin, Position, Rendezvous, RendezvousOp, Step, Word};
use crate::race::{AccessKind, Stamp};

/// How long a work-group may run on after a finding. It then works on unspecified values, and might never end.
const BRANCHES_AFTER_A_FINDING: u64 = 1 << 22;

/// The first race and the first read of unwritten memory. A missing barrier often gives both.
#[derive(Default)]
pub(super) struct Findings {
    race: Option<String>,
    unwritten: Option<String>,
}

impl Findings {
    pub fn result(&self) -> Result<(), Error> {
        let reports: Vec<&str> = [&self.race, &self.unwritten].into_iter().flatten().map(String::as_str).collect();
        if reports.is_empty() { Ok(()) } else { Err(Error::Undefined(reports.join("\n"))) }
    }
}

fn verb(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Write => "writes",
        AccessKind::Read => "reads",
        AccessKind::AtomicWrite => "atomically writes",
        AccessKind::AtomicRead => "atomically reads",
    }
}

fn describe(place: Place<'_>) -> String {
    let space = if place.region.space == Space::Local { "local" } else { "global" };
    format!("{space} memory (byte {} of {})", place.at - place.region.start, place.region.label)
}

impl Machine<'_> {
    fn line(&self, position: Position) -> String {
        match self.kernel.locations[position as usize] {
            Some(location) => format!("{}:{}", self.kernel.files[location.file], location.line),
            None => format!("step {position} (no source line)"),
        }
    }

    fn who(&self, item: &Item) -> String {
        self.geometry.name(self.group.0, item.observer.index)
    }

    #[cold]
    pub(super) fn undefined_behaviour(&self, item: &Item, here: Position, what: &str) -> Halt {
        let (kernel, line, who) = (&self.kernel.name, self.line(here), self.who(item));
        Error::Undefined(format!("kernel `{kernel}` at {line}: {who} {what}")).into()
    }

    #[cold]
    pub(super) fn bad_access(&self, item: &Item, here: Position, kind: AccessKind, how: Arguments<'_>) -> Halt {
        self.undefined_behaviour(item, here, &format!("{} {how}", verb(kind)))
    }

    /// The bits of a value that must be defined.
    #[inline]
    pub(super) fn defined(&self, item: &Item, here: Position, word: Word, usage: &str) -> Result<u64, Halt> {
        if word.origin == Origin::DEFINED {
            Ok(word.bits)
        } else {
            Err(self.undefined_use(item, here, word.origin, usage))
        }
    }

    #[cold]
    fn undefined_use(&self, item: &Item, here: Position, origin: Origin, usage: &str) -> Halt {
        let source = origin.position().map_or("OpUndef".into(), |position| {
            let cause = match self.kernel.steps[position as usize] {
                Step::Int { .. } => "a shift by the width of its type or more".into(),
                Step::NoWrap { op: IntOp::SRem | IntOp::SMod, .. } => "a remainder with a negative operand".into(),
                Step::NoWrap { .. } => "an overflow that the module rules out".into(),
                Step::Float { .. } => "OpFRem or OpFMod by zero (`fmod` is defined there)".into(),
                Step::Convert { .. } => "a conversion of a float that the integer cannot hold".into(),
                Step::Math { function, .. } => format!("`{function:?}` with its bounds the wrong way round"),
                Step::ExtractElement { .. } | Step::InsertElement { .. } => "an index past the end of a vector".into(),
                Step::Offset { .. } => "a pointer moved far out of bounds".into(),
                Step::Rendezvous(_) => "a shuffle or a broadcast from a work-item that takes no part".into(),
                _ => "a read of memory to which nothing wrote a defined value".to_owned(),
            };
            format!("{cause} at {}", self.line(position))
        });
        self.undefined_behaviour(item, here, &format!("{usage} an undefined value, which comes from {source}"))
    }

    #[inline]
    pub(super) fn count_branch(&mut self, item: &Item, here: Position) -> Result<(), Halt> {
        self.branches_left = self.branches_left.checked_sub(1).ok_or_else(|| self.out_of_branches(item, here))?;
        Ok(())
    }

    #[cold]
    fn out_of_branches(&self, item: &Item, here: Position) -> Halt {
        let limit = self.branch_limit.unwrap_or(u64::MAX);
        self.undefined_behaviour(item, here, &format!("is still running after the launch's limit of {limit} branches"))
    }

    #[cold]
    pub(super) fn note_race(
        &mut self,
        item: &Item,
        here: Position,
        place: Place<'_>,
        kind: AccessKind,
        conflict: (AccessKind, Stamp),
    ) {
        if self.findings.race.is_some() {
            return;
        }
        let (conflict_kind, Stamp { item: other, position, .. }) = conflict;
        let other = self.geometry.name(other / self.geometry.items, other % self.geometry.items);
        self.findings.race = Some(format!(
            "kernel `{}` has a data race in {}: {other} {} at {} and {} {} at {}, with nothing to order them",
            self.kernel.name,
            describe(place),
            verb(conflict_kind),
            self.line(position),
            self.who(item),
            verb(kind),
            self.line(here),
        ));
        self.branches_left = self.branches_left.min(BRANCHES_AFTER_A_FINDING);
    }

    #[cold]
    pub(super) fn note_unwritten(&mut self, item: &Item, here: Position, place: Place<'_>) {
        if self.findings.unwritten.is_none() {
            let what = format!("reads {} that nothing wrote", describe(place));
            self.findings.unwritten = Some(self.undefined_behaviour(item, here, &what).to_string());
            self.branches_left = self.branches_left.min(BRANCHES_AFTER_A_FINDING);
        }
    }

    /// Reports that `waiter` is at a rendezvous that the work-item with index `absent` will never reach.
    pub(super) fn divergence(&self, waiter: &Item, at: Rendezvous, absent: u32, elsewhere: Option<&Item>) -> Halt {
        let what = if matches!(at.operation, RendezvousOp::Barrier(_)) { "barrier" } else { "group operation" };
        let group = if at.scope == Scope::SubGroup { "sub-group" } else { "work-group" };
        let instead = match elsewhere {
            Some(other) if other.position == waiter.position => "reaches it through other calls".into(),
            Some(other) => format!("waits at {}", self.line(other.position)),
            None => "has ended".into(),
        };
        Error::Undefined(format!(
            "kernel `{}` has a divergent {what} at {}: {} waits there, but {} of its {group} {instead}",
            self.kernel.name,
            self.line(waiter.position),
            self.who(waiter),
            self.geometry.name(self.group.0, absent),
        ))
        .into()
    }
}
