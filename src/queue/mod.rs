//! Queues, and the commands that they take.

mod builder;
mod command_group;
mod kernels;
pub(crate) mod recorder;
mod split;

use std::fmt;
use std::sync::Arc;
use std::thread::ThreadId;

use falx_runtime::invalid;

pub use self::builder::QueueBuilder;
pub use self::command_group::CommandGroup;
use self::recorder::Recorder;
use crate::{Capture, Device, Element, Event, Lent, Operand, ReadOnly, Result, WriteOnly};

/// Takes commands for one device, or [for several](Self::over). Clones are the same queue, and any thread may use it.
///
/// A submit returns at once. Commands are ordered by the data that they touch, across all queues and devices.
/// Dropping a queue neither waits for its commands nor cancels them.
#[derive(Clone)]
pub struct Queue {
    shared: Arc<Shared>,
    /// If the queue is recording, its commands go here instead of to the device.
    recorder: Option<Arc<Recorder>>,
}

struct Shared {
    /// One of each for every device. Commands are ordered on the first.
    runtimes: Vec<falx_runtime::Queue>,
    devices: Vec<Device>,
    weights: Vec<u32>,
}

impl Queue {
    /// A queue on the device that `FALX_DEVICE` selects (see [`Device::find`]), or else on the best one. With no
    /// other device it uses the reference device.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// A queue on this device.
    pub fn on(device: &Device) -> Result<Self> {
        Self::builder().device(device).build()
    }

    /// A queue that shares each kernel's range equally among these devices. Data stays where it was last used, so a
    /// stencil moves only its halos. A kernel that is not proved safe to share runs on the first device, as does every
    /// other command.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// #[kernel]
    /// fn total(it: Item, data: &[u32], sum: &mut Reducer<u32, Sum>) {
    ///     sum.combine(data[it.index()]);
    /// }
    ///
    /// let queue = Queue::over(&[Device::reference(), Device::reference()])?;
    /// let (data, sum) = (Buffer::from_iter(0..100), Buffer::new(1));
    /// queue.parallel_for(100, total(&data, &sum))?;
    /// assert_eq!(sum.to_vec()?, [4950]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if there is no device, or one comes twice.
    pub fn over(devices: &[Device]) -> Result<Self> {
        Self::builder().shares(devices.iter().map(|device| (device, 1))).build()
    }

    /// Starts to build a queue with options.
    pub fn builder() -> QueueBuilder {
        QueueBuilder::default()
    }

    pub(crate) fn recording_into(&self, recorder: Arc<Recorder>) -> Self {
        Self { shared: Arc::clone(&self.shared), recorder: Some(recorder) }
    }

    #[inline]
    fn runtime(&self) -> &falx_runtime::Queue {
        &self.shared.runtimes[0]
    }

    pub(crate) fn recorder(&self) -> Option<&Recorder> {
        self.recorder.as_deref()
    }

    /// Whether the queue came from [`record`](Self::record), and so runs nothing.
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    /// The device that runs the queue's commands, or the first of them.
    pub fn device(&self) -> &Device {
        &self.shared.devices[0]
    }

    /// The devices that share the queue's kernels.
    pub fn devices(&self) -> &[Device] {
        &self.shared.devices
    }

    /// Whether each command follows the one before.
    pub fn is_in_order(&self) -> bool {
        self.runtime().in_order
    }

    /// Whether the queue's events have a [`profile`](Event::profile).
    pub fn is_profiling(&self) -> bool {
        self.runtime().profiling
    }

    /// Starts a command that has dependencies beyond its arguments.
    pub fn command_group(&self) -> CommandGroup<'_> {
        CommandGroup::new(self)
    }

    /// Blocks until every command submitted to this queue so far has ended.
    ///
    /// # Errors
    ///
    /// The oldest failure among its commands that nobody has received yet, once. Or
    /// [`Deadlock`](crate::ErrorKind::Deadlock) if the wait could never end.
    pub fn wait(&self) -> Result<()> {
        if self.is_recording() {
            return Err(invalid("a recording runs nothing, so its queue cannot be waited for; wait for a replay"));
        }
        self.runtime().wait()
    }

    /// Whether no queue of this process can make progress until one of the `parked` threads goes on. It is for a
    /// library whose host tasks wait for something outside Falx, and which looks for deadlocks, as `falx-mpi` does.
    ///
    /// The caller knows that the `parked` threads are waiting, and that only the `submitters` may submit more work. The
    /// answer is true if no device has work, and if each submitter, each running host task and each holder of a guard
    /// is parked or is blocked in a wait of Falx's that has no timeout. It runs none of the caller's code.
    ///
    /// ```
    /// // This thread may still submit, and is not waiting.
    /// assert!(!falx::Queue::is_stalled(&[std::thread::current().id()], &[]));
    /// ```
    pub fn is_stalled(submitters: &[ThreadId], parked: &[ThreadId]) -> bool {
        falx_runtime::is_stalled(submitters, parked)
    }

    /// A shortcut for [`CommandGroup::copy`].
    pub fn copy<'a, T: Element, const D: usize>(
        &self,
        from: impl Operand<'a, T, D, ReadOnly>,
        to: impl Operand<'a, T, D, WriteOnly>,
    ) -> Result<Event> {
        self.command_group().copy(from, to)
    }

    /// A shortcut for [`CommandGroup::fill`].
    pub fn fill<'a, T: Element, const D: usize>(
        &self,
        to: impl Operand<'a, T, D, WriteOnly>,
        value: T,
    ) -> Result<Event> {
        self.command_group().fill(to, value)
    }

    /// A shortcut for [`CommandGroup::update_host`].
    pub fn update_host<'a, T: Element, const D: usize>(&self, data: impl Operand<'a, T, D, ReadOnly>) -> Result<Event> {
        self.command_group().update_host(data)
    }

    /// A shortcut for [`CommandGroup::host_task`].
    pub fn host_task<A: Capture>(
        &self,
        arguments: A,
        task: impl for<'p> FnOnce(Lent<'p, A>) + Send + 'static,
    ) -> Result<Event> {
        self.command_group().host_task(arguments, task)
    }

    /// A shortcut for [`CommandGroup::try_host_task`].
    pub fn try_host_task<A: Capture>(
        &self,
        arguments: A,
        task: impl for<'p> FnOnce(Lent<'p, A>) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        self.command_group().try_host_task(arguments, task)
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut f = f.debug_struct("Queue");
        f.field("device", self.device())
            .field("in_order", &self.is_in_order())
            .field("profiling", &self.is_profiling())
            .finish()
    }
}
