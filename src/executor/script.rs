//! A graph's work as the executor runs it: one command, whose steps name buffers by number.

use std::collections::BTreeMap;
use std::sync::Arc;

use falx_hal as hal;
use falx_scheduler::BufferId;

use super::sequence::Sequences;
use super::{Dispatch, DispatchArgument, LaunchList, Program, Report, Slot, Storage};
use crate::requirement::Requirement;

/// A memory that is not known until a replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// By its index in [`Script::anchors`].
    Buffer(usize),
    Scratch,
    Fault,
    Print,
    /// For a view with no bytes.
    Nowhere,
}

/// The first byte of a view: its memory, and the offset from the start of its buffer.
pub(super) type Spot = (Home, usize);

#[derive(Clone, Copy)]
pub(super) enum CueArgument {
    Plain(hal::Argument),
    Memory(Home),
    Offset(Spot),
}

pub(super) struct LaunchCue {
    pub name: &'static str,
    pub program: Arc<Program>,
    pub group_count: [usize; 3],
    pub group_size: [usize; 3],
    pub arguments: Vec<CueArgument>,
}

/// A box of a buffer's bytes.
#[derive(Clone, Copy)]
pub(super) struct Patch {
    pub start: Spot,
    pub pitch: [usize; 2],
    pub extent: [usize; 3],
}

pub(super) enum Cue {
    Launch(LaunchCue),
    /// From the first to the second, which have one extent.
    Copy([Patch; 2]),
    Fill(Patch, Vec<u8>),
    Discard(Patch),
}

/// What a replay does to its buffers as a whole.
///
/// The graph holds this, and a running replay holds only the [`Script`]. So the buffers of a dropped graph count as
/// dropped while its replays finish.
pub(crate) struct ScriptOperands {
    /// They borrow from `storages`.
    requirements: Vec<Requirement<'static>>,
    /// In the order of their ids.
    storages: Vec<Arc<Storage>>,
}

impl ScriptOperands {
    pub fn new(requirements: &[Requirement<'_>]) -> Self {
        let storages: BTreeMap<BufferId, &Storage> =
            requirements.iter().map(|it| (it.storage.id, it.storage)).collect();
        Self {
            // SAFETY: this keeps each storage, and lends the requirements for no longer than it lives.
            requirements: requirements.iter().map(|requirement| unsafe { requirement.unbounded() }).collect(),
            storages: storages.into_values().map(Storage::retain).collect(),
        }
    }

    pub fn requirements(&self) -> &[Requirement<'_>] {
        &self.requirements
    }

    pub fn storages(&self) -> &[Arc<Storage>] {
        &self.storages
    }
}

pub(crate) struct Script {
    /// Declared first, since they must go before the programs that they run.
    pub(super) sequences: Sequences,
    pub(super) cues: Vec<Cue>,
    /// For each buffer that has bytes in use, the index of one of its requirements that has some.
    pub(super) anchors: Vec<usize>,
    numbers: BTreeMap<BufferId, usize>,
    pub(super) scratch_bytes: usize,
    pub(super) may_fault: bool,
    pub(super) prints: bool,
    /// Needed if it may fault or prints.
    pub report: Option<Arc<dyn Report>>,
    /// Which kernels were fused, and why the others were not.
    pub explanation: String,
}

impl Script {
    /// One with no steps yet.
    pub fn new(operands: &ScriptOperands) -> Self {
        let (mut anchors, mut numbers) = (Vec::new(), BTreeMap::new());
        for (index, requirement) in operands.requirements().iter().enumerate() {
            if !requirement.region().is_empty() {
                numbers.entry(requirement.storage.id).or_insert_with(|| {
                    anchors.push(index);
                    anchors.len() - 1
                });
            }
        }
        Self {
            sequences: Sequences::default(),
            cues: Vec::new(),
            anchors,
            numbers,
            scratch_bytes: 0,
            may_fault: false,
            prints: false,
            report: None,
            explanation: String::new(),
        }
    }

    /// How many launches, copies and fills it has.
    pub fn launches(&self) -> usize {
        self.cues.iter().filter(|cue| !matches!(cue, Cue::Discard(_))).count()
    }

    fn spot(&self, view: &Requirement<'_>) -> Spot {
        self.numbers.get(&view.storage.id).map_or((Home::Nowhere, 0), |&number| (Home::Buffer(number), view.offset()))
    }

    /// Nothing, if the view has no bytes or the script leaves its buffer out.
    fn patch(&self, view: &Requirement<'_>, extent: [usize; 3], pitch: [usize; 2]) -> Option<Patch> {
        let start = self.spot(view);
        (start.0 != Home::Nowhere && !extent.contains(&0)).then_some(Patch { start, pitch, extent })
    }

    fn whole(&self, view: &Requirement<'_>) -> Option<Patch> {
        self.patch(view, view.region().extent(), view.region().pitch())
    }

    /// The views lie within its requirements, here and below.
    pub fn add_copy(&mut self, from: &Requirement<'_>, to: &Requirement<'_>) {
        let (extent, pitches) = from.copy_shape(to);
        let sides = self.patch(from, extent, pitches[0]).zip(self.patch(to, extent, pitches[1]));
        self.cues.extend(sides.map(|sides| Cue::Copy(sides.into())));
    }

    pub fn add_fill(&mut self, to: &Requirement<'_>, pattern: &[u8]) {
        self.cues.extend(self.whole(to).map(|patch| Cue::Fill(patch, pattern.into())));
    }

    pub fn add_discard(&mut self, view: &Requirement<'_>) {
        self.cues.extend(self.whole(view).map(Cue::Discard));
    }

    /// `first_number` is added to the numbers of its fault sites and its messages.
    ///
    /// # Safety
    ///
    /// As for [`submit_kernel`](crate::CommandGroup::submit_kernel), on the device of every replay. It touches no
    /// operand that lies outside the requirements.
    pub unsafe fn add_launches(
        &mut self,
        list: &LaunchList,
        operands: &[Requirement<'_>],
        words: &[u64],
        first_number: u32,
    ) {
        let spot = |slot: Slot| match slot {
            Slot::Operand(index) => self.spot(&operands[index]),
            Slot::Scratch => (Home::Scratch, 0),
            Slot::Fault => (Home::Fault, 0),
            Slot::Print => (Home::Print, 0),
        };
        let argument = |argument: &DispatchArgument| match *argument {
            DispatchArgument::Plain(plain) => CueArgument::Plain(plain),
            DispatchArgument::Word { index, bytes } => {
                CueArgument::Plain(hal::Argument::Scalar { bits: words[index], bytes })
            }
            DispatchArgument::Memory(slot) => CueArgument::Memory(spot(slot).0),
            DispatchArgument::Offset(slot) => CueArgument::Offset(spot(slot)),
            DispatchArgument::FirstNumber => {
                CueArgument::Plain(hal::Argument::Scalar { bits: first_number.into(), bytes: 4 })
            }
        };
        let cue = |&Dispatch { ref program, group_count, group_size, ref arguments }: &Dispatch| {
            let (program, arguments) = (Arc::clone(program), arguments.iter().map(argument).collect());
            Cue::Launch(LaunchCue { name: list.name, program, group_count, group_size, arguments })
        };
        let cues: Vec<Cue> = list.dispatches.iter().map(cue).collect();
        self.cues.extend(cues);
        self.scratch_bytes = self.scratch_bytes.max(list.scratch_bytes);
        (self.may_fault, self.prints) = (self.may_fault || list.may_fault, self.prints || list.prints);
    }
}
