//! Times graphs against one another.

use std::time::{Duration, Instant};

use crate::{Capabilities, Device, Event, Graph, Queue, Result};

/// The graphs take turns, so that a device whose clock rate drifts favours none of them.
const ROUNDS: usize = 5;
/// After this many rounds, a graph that takes over twice as long as the best runs no more.
const ROUNDS_FOR_ALL: usize = 2;
/// Short work runs several times in each turn, to fill about this long.
const TURN: Duration = Duration::from_millis(1);
const MAX_RUNS_IN_TURN: u128 = 16;

/// Returns the least time that each graph took. Noise only ever adds time, so the least is the best estimate.
pub(super) fn least_times(device: &Device, graphs: &[Graph], reset: Option<&Graph>) -> Result<Vec<Duration>> {
    let has_clock = device.info().capabilities.contains(Capabilities::TIMESTAMPS);
    let queue = Queue::builder().device(device).in_order(true).profiling(has_clock).build()?;
    let stopwatch = Stopwatch { queue, reset };
    let times = stopwatch.take_turns(graphs);
    let restored = reset.map_or(Ok(()), |reset| stopwatch.queue.replay(reset)?.wait());
    times.and_then(|times| restored.map(|()| times))
}

struct Stopwatch<'a> {
    queue: Queue,
    reset: Option<&'a Graph>,
}

impl Stopwatch<'_> {
    fn take_turns(&self, graphs: &[Graph]) -> Result<Vec<Duration>> {
        // The first run allocates and uploads the buffers, and some drivers compile then.
        graphs.iter().try_for_each(|graph| self.least_time(graph, 1).map(drop))?;
        let mut times = vec![Duration::MAX; graphs.len()];
        for round in 0..ROUNDS {
            let best = times.iter().copied().min().unwrap_or_default();
            for (graph, time) in graphs.iter().zip(&mut times) {
                if round < ROUNDS_FOR_ALL || *time <= best.saturating_mul(2) {
                    let runs = (TURN.as_nanos() / time.as_nanos().max(1)).clamp(1, MAX_RUNS_IN_TURN);
                    *time = self.least_time(graph, runs as usize)?.min(*time);
                }
            }
        }
        Ok(times)
    }

    fn least_time(&self, graph: &Graph, runs: usize) -> Result<Duration> {
        let times: Result<Vec<Duration>> = if self.queue.is_profiling() {
            // All the runs are submitted first, so that the device does not wait for the host within one.
            let submit = |_| self.submit_reset().and_then(|_| self.queue.replay(graph));
            let events = (0..runs).map(submit).collect::<Result<Vec<Event>>>()?;
            events.iter().map(|event| Ok(event.profile()?.duration())).collect()
        } else {
            (0..runs).map(|_| self.time_on_host(graph)).collect()
        };
        Ok(times?.into_iter().min().unwrap_or_default())
    }

    fn time_on_host(&self, graph: &Graph) -> Result<Duration> {
        self.submit_reset()?.as_ref().map_or(Ok(()), Event::wait)?;
        let start = Instant::now();
        self.queue.replay(graph)?.wait()?;
        Ok(start.elapsed())
    }

    fn submit_reset(&self) -> Result<Option<Event>> {
        self.reset.map(|reset| self.queue.replay(reset)).transpose()
    }
}
