//! A script's runs of launches, as a device has prepared them.

use std::ops::Range;
use std::sync::Arc;

use falx_hal::{self as hal, Device as _};

use super::logging;
use super::replay::Stage;
use super::script::Cue;
use super::stream::REPLAY_RECORD;
use super::sync::{self, Mutex};

/// Fewer launches than this go faster one by one.
const SHORTEST_RUN: usize = 3;
/// For how many stages a script keeps sequences. Each queue that replays it is another stage.
const KEPT_STAGES: usize = 4;

/// The sequences for one stage. It is dropped only after their last replay has ended.
pub(super) struct Prepared {
    stage: Stage,
    /// In order, each with the cues that it stands for.
    pub runs: Vec<(Range<usize>, hal::Sequence)>,
}

impl Drop for Prepared {
    fn drop(&mut self) {
        for &(_, sequence) in &self.runs {
            // SAFETY: each replay holds this until it has ended, and the stage holds the stream.
            unsafe { self.stage.stream.context.hal.release_sequence(sequence) }
        }
    }
}

/// The oldest comes first.
#[derive(Default)]
pub(super) struct Sequences(Mutex<Vec<Arc<Prepared>>>);

impl Sequences {
    /// # Safety
    ///
    /// The device has sequences, and the cues could be issued on this stage.
    pub unsafe fn prepare(&self, cues: &[Cue], stage: &Stage) -> hal::Result<Arc<Prepared>> {
        if let Some(known) = sync::lock(&self.0).iter().find(|it| it.stage.is_same(stage)) {
            return Ok(Arc::clone(known));
        }
        let (mut prepared, mut start) = (Prepared { stage: stage.clone(), runs: Vec::new() }, 0);
        // A discard is only a hint, and is left out.
        for run in cues.split(|cue| matches!(cue, Cue::Copy(_) | Cue::Fill(..))) {
            let launch =
                |cue: &Cue| if let Cue::Launch(it) = cue { Some(stage.launch(it, REPLAY_RECORD.start)) } else { None };
            let launches: Vec<hal::Launch> = run.iter().filter_map(launch).collect();
            if launches.len() >= SHORTEST_RUN {
                // SAFETY: the caller's promise.
                match unsafe { stage.stream.context.hal.record(&hal::Record::new(stage.stream.handle, &launches)) } {
                    Ok(sequence) => prepared.runs.push((start..start + run.len(), sequence)),
                    Err(lost @ hal::Error::Lost(_)) => return Err(lost),
                    Err(error) => {
                        let message = || format!("a graph's launches go one by one: {error}");
                        logging::log(log::Level::Debug, module_path!(), message);
                    }
                }
            }
            start += run.len() + 1;
        }
        let (prepared, mut kept) = (Arc::new(prepared), sync::lock(&self.0));
        kept.push(Arc::clone(&prepared));
        let oldest = (kept.len() > KEPT_STAGES).then(|| kept.remove(0));
        drop((kept, oldest));
        Ok(prepared)
    }
}
