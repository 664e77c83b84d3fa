//! Records a command buffer's runs of launches as HAL sequences, and caches them.

use std::ops::Range;
use std::sync::Arc;

use falx_hal::{self as hal, Device as _};

use super::command_buffer::Step;
use super::replay::Bindings;
use crate::device::stream::SEQUENCE_RECORD;
use crate::output::logging;
use crate::sync::Mutex;

/// Fewer launches than this go faster one by one.
const SHORTEST_RUN: usize = 3;
/// For how many sets of bindings a command buffer keeps sequences. Each queue that replays it has another set.
const CACHED_BINDINGS: usize = 4;

/// The sequences for one set of bindings.
pub(super) struct Sequences {
    bindings: Bindings,
    /// The sequences in order, each with the range of steps that it covers.
    pub runs: Vec<(Range<usize>, hal::Sequence)>,
}

impl Drop for Sequences {
    fn drop(&mut self) {
        for &(_, sequence) in &self.runs {
            // SAFETY: each replay holds `self` until it has ended, and the bindings hold the stream.
            unsafe { self.bindings.stream.context.hal().release_sequence(sequence) }
        }
    }
}

/// The oldest entry comes first.
#[derive(Default)]
pub(super) struct SequenceCache(Mutex<Vec<Arc<Sequences>>>);

impl SequenceCache {
    /// # Safety
    ///
    /// The device has sequences, and the steps could be issued with these bindings.
    pub unsafe fn get_or_record(&self, steps: &[Step], bindings: &Bindings) -> hal::Result<Arc<Sequences>> {
        if let Some(known) = self.0.lock().iter().find(|it| it.bindings.is_same(bindings)) {
            return Ok(Arc::clone(known));
        }
        let (mut sequences, mut start) = (Sequences { bindings: bindings.clone(), runs: Vec::new() }, 0);
        let launch = |step: &Step| match step {
            Step::Launch(launch) => Some(bindings.launch(launch, SEQUENCE_RECORD.start)),
            // A discard is only a hint, so a sequence leaves it out.
            _ => None,
        };
        for run in steps.split(|step| matches!(step, Step::Copy(_) | Step::Fill(..))) {
            let launches: Vec<hal::Launch> = run.iter().filter_map(launch).collect();
            if launches.len() >= SHORTEST_RUN {
                let request = hal::Record::new(bindings.stream.handle, &launches);
                // SAFETY: the caller's promise.
                match unsafe { bindings.stream.context.hal().record(&request) } {
                    Ok(sequence) => sequences.runs.push((start..start + run.len(), sequence)),
                    Err(lost @ hal::Error::Lost(_)) => return Err(lost),
                    Err(error) => {
                        let message = || format!("a graph's launches go one by one: {error}");
                        logging::log(log::Level::Debug, message);
                    }
                }
            }
            start += run.len() + 1;
        }
        let (sequences, mut cached) = (Arc::new(sequences), self.0.lock());
        cached.push(Arc::clone(&sequences));
        let oldest = (cached.len() > CACHED_BINDINGS).then(|| cached.remove(0));
        // Dropping the oldest entry calls the driver, so the cache is unlocked first.
        drop((cached, oldest));
        Ok(sequences)
    }
}
