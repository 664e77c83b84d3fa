//! Commands that are recorded once, fused, and replayed as one.

mod encode;
mod explanation;
mod lifetimes;
mod plan;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use falx_runtime::{CommandBuffer, CommandBufferOperands, Storage, Work, invalid};

use crate::queue::recorder::{Recorder, Recording};
use crate::{CommandGroup, Device, Event, Queue, Result};

/// Commands that [`Queue::record`] has planned, for [`Queue::replay`]. Clones are the same graph.
///
/// It keeps the buffers that it names alive, and has the values that its kernels were given.
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn add(it: Item, k: u32, data: &mut [u32]) {
///     data[it.index()] += k;
/// }
///
/// let (queue, data) = (Queue::new()?, Buffer::new(2));
/// let graph = queue.record(|q| (1..=4).try_for_each(|k| q.parallel_for(2, add(k, &data)).map(drop)))?;
/// queue.replay(&graph)?;
/// queue.replay(&graph)?;
/// assert_eq!(data.to_vec()?, [20, 20]);
/// # Ok::<(), falx::Error>(())
/// ```
#[derive(Clone)]
pub struct Graph(Arc<Planned>);

struct Planned {
    device: Device,
    /// Declared before the buffers, because its sequences refer to their memory.
    commands: Arc<CommandBuffer>,
    operands: CommandBufferOperands,
    /// Kept so that the graph can be replayed inside another recording.
    recording: Recording,
}

impl Graph {
    /// The device that the graph was recorded for.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// How many launches, copies and fills a replay makes. This is a diagnostic: it differs between devices and
    /// releases.
    pub fn launches(&self) -> usize {
        self.0.commands.launches()
    }

    /// Whether no command was recorded.
    pub(crate) fn is_empty(&self) -> bool {
        self.0.recording.commands().is_empty()
    }

    /// Which kernels were fused, and why each of the others was not. The text is for people, and may change.
    pub fn explain(&self) -> &str {
        &self.0.commands.explanation
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("device", self.device()).field("launches", &self.launches()).finish()
    }
}

impl UnwindSafe for Graph {}
impl RefUnwindSafe for Graph {}

impl Queue {
    /// Gives `body` a queue that runs nothing, and makes a graph of the commands that it gets. Neighbouring kernels are
    /// fused where that is proved to change no result, and all are compiled before this returns.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// #[kernel]
    /// fn double(it: Item, data: &mut [u32]) {
    ///     data[it.index()] *= 2;
    /// }
    ///
    /// let (queue, data) = (Queue::new()?, Buffer::from(vec![1, 2]));
    /// let graph = queue.record(|q| (0..3).try_for_each(|_| q.parallel_for(2, double(&data)).map(drop)))?;
    /// queue.replay(&graph)?;
    /// queue.replay(&graph)?;
    /// assert_eq!(data.to_vec()?, [64, 128]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The error of `body`, or of a kernel that cannot be compiled. Inside `body` it is
    /// [`Invalid`](crate::ErrorKind::Invalid) to wait for the queue or for one of its events, to submit a host task,
    /// and for the host to read what the recording writes or to write what it uses.
    pub fn record(&self, body: impl FnOnce(&Queue) -> Result<()>) -> Result<Graph> {
        let (recorder, open) = Recorder::open();
        body(&self.recording_into(recorder))?;
        self.plan(open.close())
    }

    fn plan(&self, recording: Recording) -> Result<Graph> {
        recording.storages().try_for_each(|storage| storage.hold_open().map(drop))?;
        let (commands, operands) = encode::encode(&recording, &plan::plan(&recording, self.device())?);
        Ok(Graph(Arc::new(Planned {
            device: self.device().clone(),
            commands: Arc::new(commands),
            operands,
            recording,
        })))
    }

    /// A shortcut for [`CommandGroup::replay`].
    pub fn replay(&self, graph: &Graph) -> Result<Event> {
        self.command_group().replay(graph)
    }
}

impl CommandGroup<'_> {
    /// Runs a graph's commands on the current data of their buffers, as one command: it is ordered, fails and poisons
    /// as a whole. Inside a recording, the graph's commands become part of that recording.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the graph is for another device, or names a buffer whose
    /// [`scope`](crate::scope) has ended.
    pub fn replay(mut self, graph: &Graph) -> Result<Event> {
        let (Planned { device, commands, operands, recording }, own) = (&*graph.0, self.queue().device());
        if device != own {
            return Err(invalid(format!("a graph for {device} cannot run on {own}; record it on that device")));
        }
        self.depends_on.extend_from_slice(&recording.depends_on);
        if let Some(recorder) = self.queue().recorder() {
            return recorder.add_all(recording, &self);
        }
        let scoped = operands.storages().iter().filter(|storage| storage.is_scoped());
        let _open = scoped.map(|it| Storage::hold_open(it)).collect::<Result<Vec<_>>>()?;
        // SAFETY: the command buffer was built for this device and these operands, whose scopes stay open meanwhile.
        unsafe { self.submit(Work::Replay(commands), operands.requirements()) }
    }
}
