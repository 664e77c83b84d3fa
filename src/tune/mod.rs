//! Times variants of some work on a device, and remembers the fastest.
//!
//! ```
//! use falx::prelude::*;
//! use falx::tune::Tuner;
//!
//! #[kernel]
//! fn count(it: NdItem, out: &mut [u32]) {
//!     out[it.index()] = it.index() as u32;
//! }
//!
//! let (queue, out) = (Queue::new()?, Buffer::new(1024));
//! let run = |q: &Queue, &group: &usize| q.parallel_for(NdRange::new(1024, group), count(&out));
//! let group = Tuner::new("count 1024", &[64, 256]).fastest(&queue, run)?;
//! run(&queue, group)?;
//! # Ok::<(), falx::Error>(())
//! ```

mod timing;
mod winners;

use std::fmt::{self, Debug};

use falx_runtime::invalid;

use self::winners::Contest;
use crate::{Device, Error, ErrorKind, Graph, Queue, Result};

type Reset<'a> = Box<dyn Fn(&Queue) -> Result<()> + 'a>;

/// Chooses the fastest of some candidates, which are values that each describe one way to do the same work.
///
/// The winner is remembered for the device and its driver, in this process and in the kernel cache. A candidate is
/// known by its `Debug` text, so that must show all that sets it apart.
#[must_use = "a tuner does nothing until it is asked for the fastest candidate"]
pub struct Tuner<'c, 'r, C> {
    key: String,
    candidates: &'c [C],
    reset: Option<Reset<'r>>,
}

impl<'c, 'r, C: Debug> Tuner<'c, 'r, C> {
    /// `key` names the work, and all else that its speed depends on, such as the types and the sizes of its data.
    pub fn new(key: impl Into<String>, candidates: &'c [C]) -> Self {
        Self { key: key.into(), candidates, reset: None }
    }

    /// For work that changes its own input, such as a sort. The commands that `reset` submits run before each run of a
    /// candidate and once after the last, and are not timed.
    pub fn reset<R>(self, reset: impl Fn(&Queue) -> Result<R> + 'r) -> Self {
        Self { reset: Some(Box::new(move |queue| reset(queue).map(drop))), ..self }
    }

    /// The winner for this key and these candidates on a device, if there is one yet. It runs nothing.
    pub fn remembered(&self, device: &Device) -> Option<&'c C> {
        self.contest(device).winner().map(|index| &self.candidates[index])
    }

    /// The [remembered](Self::remembered) winner if there is one, and otherwise the result of
    /// [`retune`](Self::retune). Either way, it is then for the caller to do the work with the winner.
    ///
    /// # Errors
    ///
    /// Those of [`retune`](Self::retune), unless a winner is remembered.
    pub fn fastest<R>(&self, queue: &Queue, run: impl FnMut(&Queue, &C) -> Result<R>) -> Result<&'c C> {
        let contest = self.contest(queue.device());
        let index = match contest.winner() {
            Some(index) => index,
            None => contest.propose(self.time(queue, run)?),
        };
        Ok(&self.candidates[index])
    }

    /// Times the candidates, and remembers the fastest in place of any earlier winner. It blocks.
    ///
    /// `run` submits the work as one candidate does it. It is called once for each, with a queue that is
    /// [recording](Queue::record), and its commands then run several times. A candidate is skipped if it is refused as
    /// [`Unsupported`](ErrorKind::Unsupported) or past a [`Limit`](ErrorKind::Limit), and none of its commands runs.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if there are no candidates, one submits nothing to the queue that `run` is
    /// given, or `queue` is recording. The first candidate's refusal if all are refused. Any other error of a
    /// candidate, such as a fault. Nothing is then remembered.
    pub fn retune<R>(&self, queue: &Queue, run: impl FnMut(&Queue, &C) -> Result<R>) -> Result<&'c C> {
        let index = self.time(queue, run)?;
        self.contest(queue.device()).replace(index);
        Ok(&self.candidates[index])
    }

    fn contest(&self, device: &Device) -> Contest {
        let candidates: Vec<String> = self.candidates.iter().map(|candidate| format!("{candidate:?}")).collect();
        Contest::new(device, &self.key, &candidates)
    }

    /// Returns the index of the fastest candidate.
    fn time<R>(&self, queue: &Queue, run: impl FnMut(&Queue, &C) -> Result<R>) -> Result<usize> {
        let key = &self.key;
        if queue.is_recording() {
            return Err(invalid(format!("cannot tune `{key}` in a recording, which runs nothing; tune it beforehand")));
        }
        let (indices, graphs): (Vec<usize>, Vec<Graph>) = self.record(queue, run)?.into_iter().unzip();
        let reset = self.reset.as_ref().map(|reset| queue.record(reset)).transpose()?;
        let times = timing::least_times(queue.device(), &graphs, reset.as_ref())?;
        for (&index, time) in indices.iter().zip(&times) {
            log::info!("tuning `{key}`: {:?} takes {time:?}", self.candidates[index]);
        }
        Ok(times.into_iter().zip(indices).min().expect("`record` gives at least one graph").1)
    }

    /// Returns the index and the commands of each candidate that the device accepts.
    fn record<R>(&self, queue: &Queue, mut run: impl FnMut(&Queue, &C) -> Result<R>) -> Result<Vec<(usize, Graph)>> {
        let (key, mut accepted, mut first_refusal) = (&self.key, Vec::new(), None);
        for (index, candidate) in self.candidates.iter().enumerate() {
            match queue.record(|q| run(q, candidate).map(drop)) {
                Ok(graph) if graph.is_empty() => {
                    let advice = "submit its work to the queue that the closure is given";
                    return Err(invalid(format!("cannot tune `{key}`: {candidate:?} submitted nothing; {advice}")));
                }
                Ok(graph) => accepted.push((index, graph)),
                Err(error) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit) => {
                    log::info!("tuning `{key}`: {candidate:?} is skipped: {error}");
                    let message = format!("cannot tune `{key}`: every candidate was refused; {candidate:?}: {error}");
                    first_refusal.get_or_insert(Error::new(error.kind(), message));
                }
                Err(error) => return Err(error),
            }
        }
        if accepted.is_empty() {
            return Err(first_refusal.unwrap_or_else(|| invalid(format!("cannot tune `{key}`: it has no candidates"))));
        }
        Ok(accepted)
    }
}

impl<C: Debug> Debug for Tuner<'_, '_, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tuner").field("key", &self.key).field("candidates", &self.candidates).finish_non_exhaustive()
    }
}
