//! Puts a script's steps into a stream.

use std::sync::Arc;

use falx_hal::{self as hal, Capabilities};

use super::context::DeviceMemory;
use super::issuer::Issuer;
use super::script::{Cue, CueArgument, Home, LaunchCue, Patch, Script, Spot};
use super::sequence::Prepared;
use super::stream::{Mailbox, REPLAY_RECORD, Stream};

/// Where a memory is, and the offset of its first byte there.
pub(super) type Base = (hal::Memory, usize);

/// The memories of one replay.
#[derive(Clone)]
pub(super) struct Stage {
    pub stream: Arc<Stream>,
    pub buffers: Vec<Base>,
    pub scratch: Option<Arc<DeviceMemory>>,
    pub print: Option<Arc<Mailbox>>,
}

impl Stage {
    /// Whether the steps of a script would be the same on both.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.stream, &other.stream)
            && self.buffers == other.buffers
            && [Home::Scratch, Home::Print]
                .into_iter()
                .all(|home| self.locate((home, 0), 0) == other.locate((home, 0), 0))
    }

    /// `record` is the offset of the fault record.
    fn locate(&self, (home, offset): Spot, record: usize) -> Base {
        let nowhere = self.stream.nowhere();
        match home {
            Home::Buffer(number) => (self.buffers[number].0, self.buffers[number].1 + offset),
            Home::Scratch => (self.scratch.as_ref().map_or(nowhere, |scratch| scratch.handle), 0),
            Home::Print => (self.print.as_ref().map_or(nowhere, |print| print.device.handle), 0),
            Home::Fault => (self.stream.ring().device.handle, record),
            Home::Nowhere => (nowhere, 0),
        }
    }

    pub fn launch(&self, cue: &LaunchCue, record: usize) -> hal::Launch {
        let mut launch = hal::Launch::new(cue.program.handle(), cue.group_count, cue.group_size);
        launch.arguments.extend(cue.arguments.iter().map(|&argument| match argument {
            CueArgument::Plain(plain) => plain,
            CueArgument::Memory(home) => hal::Argument::Memory(self.locate((home, 0), record).0),
            CueArgument::Offset(spot) => hal::Argument::Scalar { bits: self.locate(spot, record).1 as u64, bytes: 8 },
        }));
        launch
    }

    /// # Safety
    ///
    /// As for the HAL's call.
    unsafe fn issue(&self, cue: &Cue, record: usize, issuer: &mut Issuer<'_>) -> hal::Result<()> {
        let side = |patch: Patch| {
            let (memory, offset) = self.locate(patch.start, record);
            hal::Side::new(hal::Location::Device(memory), offset, patch.pitch)
        };
        // SAFETY: the caller's promise.
        unsafe {
            match *cue {
                Cue::Launch(ref cue) => issuer.launch(cue.name, &self.launch(cue, record)),
                Cue::Copy([from, to]) => issuer.copy(&hal::BoxCopy::new(side(from), side(to), from.extent)),
                Cue::Fill(Patch { start, pitch, extent }, ref pattern) => {
                    let (memory, offset) = self.locate(start, record);
                    issuer.fill(&hal::Fill::new(memory, offset, pitch, extent, pattern))
                }
                Cue::Discard(Patch { start, pitch, extent }) => {
                    let (memory, offset) = self.locate(start, record);
                    issuer.discard(&hal::Discard::new(memory, offset, pitch, extent))
                }
            }
        }
    }
}

/// One replay, from its submit to its fence.
pub(super) struct Replay {
    /// The sequences that it runs. Declared first, since they must go before the script's programs.
    prepared: Option<Arc<Prepared>>,
    stage: Stage,
    pub script: Arc<Script>,
}

impl Replay {
    pub fn new(script: &Arc<Script>, stage: Stage) -> Self {
        Self { prepared: None, stage, script: Arc::clone(script) }
    }

    /// `record` is the offset of its fault record, which is clear.
    ///
    /// # Safety
    ///
    /// The stage has the memories of the script's requirements, which are this replay's to use.
    pub unsafe fn issue(&mut self, record: usize, issuer: &mut Issuer<'_>) -> hal::Result<()> {
        let (stage, script) = (&self.stage, &self.script);
        // A sequence would be timed as a whole.
        if !stage.stream.context.info.capabilities.contains(Capabilities::SEQUENCES) || issuer.is_timing() {
            // SAFETY: the caller's promise.
            return script.cues.iter().try_for_each(|cue| unsafe { stage.issue(cue, record, issuer) });
        }
        // A sequence cannot follow the record from one replay to the next, so it has one that stays put.
        let (ring, mut next) = (stage.stream.ring(), 0);
        // SAFETY: the caller's promise. The stream is in order, so its replays can share a record.
        unsafe {
            let prepared = self.prepared.insert(script.sequences.prepare(&script.cues, stage)?);
            if script.may_fault {
                issuer.aside(|hal, to| hal.fill(to, &ring.clear(REPLAY_RECORD)))?;
            }
            for (cues, sequence) in &prepared.runs {
                let before = &script.cues[std::mem::replace(&mut next, cues.end)..cues.start];
                before.iter().try_for_each(|cue| stage.issue(cue, REPLAY_RECORD.start, issuer))?;
                issuer.replay(*sequence)?;
            }
            script.cues[next..].iter().try_for_each(|cue| stage.issue(cue, REPLAY_RECORD.start, issuer))?;
            if script.may_fault {
                let side = |offset| hal::Side::new(hal::Location::Device(ring.device.handle), offset, [0, 0]);
                let copy = hal::BoxCopy::new(side(REPLAY_RECORD.start), side(record), [REPLAY_RECORD.len(), 1, 1]);
                issuer.aside(|hal, to| hal.copy(to, &copy))?;
            }
        }
        Ok(())
    }
}
