//! One command, with what it depends on.

use std::fmt;
use std::sync::Arc;

use crate::capture::Held;
use crate::executor::{LaunchList, Script, ScriptOperands, Work};
use crate::graph::Action;
use crate::requirement::Requirement;
use crate::{AccessMode, Accessor, Capture, Element, Error, Event, Lent, Operand, Queue, ReadOnly, Result, WriteOnly};

/// Gathers the dependencies of a command, and is ended by submitting it.
///
/// A bad request is refused with an error, and changes nothing. A failure while the command runs comes through its
/// [`Event`], and through any later read of what it could have written.
#[must_use = "a command group does nothing until a command ends it"]
pub struct CommandGroup<'a> {
    queue: &'a Queue,
    depends_on: Vec<Event>,
    required: Vec<Requirement<'a>>,
}

impl<'a> CommandGroup<'a> {
    pub(crate) fn new(queue: &'a Queue) -> Self {
        Self { queue, depends_on: Vec::new(), required: Vec::new() }
    }

    /// The queue that it will go to.
    pub fn queue(&self) -> &'a Queue {
        self.queue
    }

    /// Runs the command after another, and fails it if that one fails.
    pub fn depends_on(mut self, event: &Event) -> Self {
        self.depends_on.push(event.clone());
        self
    }

    /// Orders the command, and moves data for it, as if it used this accessor too.
    pub fn require<T: Element, const D: usize, M: AccessMode>(self, accessor: Accessor<'a, T, D, M>) -> Self {
        self.require_erased(accessor.requirement())
    }

    pub(crate) fn require_erased(mut self, requirement: Requirement<'a>) -> Self {
        self.required.push(requirement);
        self
    }

    pub(crate) fn dependencies(&self) -> &[Event] {
        &self.depends_on
    }

    pub(crate) fn required(&self) -> &[Requirement<'a>] {
        &self.required
    }

    pub(crate) fn submit(self, work: Work<'_>, operands: &[Requirement<'_>]) -> Result<Event> {
        match self.queue.recorder() {
            Some(recorder) => recorder.add(Action::of(work, operands)?, operands, &self),
            None => self.queue.state().submit(work, operands, &self.required, &self.depends_on).map(Event::new),
        }
    }

    /// # Safety
    ///
    /// The script was written for this queue's device and these operands, and none of its buffers has been closed.
    pub(crate) unsafe fn submit_script(self, script: &Arc<Script>, operands: &ScriptOperands) -> Result<Event> {
        self.submit(Work::Replay(script), operands.requirements())
    }

    /// Submits launches as one command.
    ///
    /// # Safety
    ///
    /// Each dispatch is within the limits of its program, which was built for this queue's device, and has the
    /// arguments that the program takes. It writes only writable operands, and nothing outside its slots.
    pub(crate) unsafe fn submit_kernel(
        self,
        list: Arc<LaunchList>,
        operands: &[Requirement<'_>],
        words: &[u64],
    ) -> Result<Event> {
        self.submit(Work::Kernel(list, words), operands)
    }

    /// Copies a buffer or a view to another of the same shape, on the queue's device. It gives up the old values of
    /// `to`, and so clears their poison.
    ///
    /// # Errors
    ///
    /// [`Invalid`](crate::ErrorKind::Invalid) if the shapes differ or the two overlap.
    pub fn copy<'b, T: Element, const D: usize>(
        self,
        from: impl Operand<'b, T, D, ReadOnly>,
        to: impl Operand<'b, T, D, WriteOnly>,
    ) -> Result<Event> {
        self.copy_untyped(from.into_requirement(), to.into_requirement())
    }

    fn copy_untyped(self, from: Requirement<'_>, to: Requirement<'_>) -> Result<Event> {
        if from.shape() != to.shape() {
            let [from, to] = [from, to].map(|side| format!("{:?} elements of {}", side.shape(), side.describe()));
            return Err(Error::invalid(format!("cannot copy {from} to {to}: the shapes differ; slice or reshape one")));
        }
        self.submit(Work::Copy, &[from, to.overwritten()])
    }

    /// Sets every element of a buffer or a view, on the queue's device. It clears their poison.
    pub fn fill<'b, T: Element, const D: usize>(
        self,
        to: impl Operand<'b, T, D, WriteOnly>,
        value: T,
    ) -> Result<Event> {
        // SAFETY: an element has no padding.
        let pattern = unsafe { std::slice::from_raw_parts((&raw const value).cast(), size_of::<T>()) };
        self.submit(Work::Fill(pattern), &[to.into_requirement().overwritten()])
    }

    /// Brings the host's copy up to date in the background, so that a later read there finds it in place.
    pub fn update_host<'b, T: Element, const D: usize>(self, data: impl Operand<'b, T, D, ReadOnly>) -> Result<Event> {
        self.submit(Work::UpdateHost, &[data.into_requirement()])
    }

    /// Runs a closure on a thread of Falx's, ordered like a kernel. `arguments` is a tuple of accessors and values,
    /// and the closure gets the accessors as slices and grids. If it panics, the command fails.
    ///
    /// ```
    /// # use falx::prelude::*;
    /// let (data, total) = (Buffer::from(vec![1, 2, 3]), Buffer::<i32>::new(1));
    /// Queue::new()?.host_task((data.read_only(), total.write_only()), |(data, total)| total[0] = data.iter().sum())?;
    /// assert_eq!(total.to_vec()?, [6]);
    /// # Ok::<(), falx::Error>(())
    /// ```
    pub fn host_task<A: Capture>(
        self,
        arguments: A,
        task: impl for<'p> FnOnce(Lent<'p, A>) + Send + 'static,
    ) -> Result<Event> {
        self.try_host_task(arguments, infallible::<A::Held>(task))
    }

    /// Like [`host_task`](Self::host_task), with a closure that can fail the command. [`Error::other`] wraps an error
    /// of the caller's own.
    pub fn try_host_task<A: Capture>(
        self,
        arguments: A,
        task: impl for<'p> FnOnce(Lent<'p, A>) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let mut operands = Vec::new();
        let held = arguments.hold(&mut operands);
        self.submit(task_work(held, task), &operands)
    }
}

// These two are generic over the held form alone, which has none of the accessors' lifetimes.
fn infallible<H: Held>(
    task: impl for<'p> FnOnce(H::Lent<'p>) + Send + 'static,
) -> impl for<'p> FnOnce(H::Lent<'p>) -> Result<()> + Send + 'static {
    |arguments| {
        task(arguments);
        Ok(())
    }
}

fn task_work<H: Held>(
    mut held: H,
    task: impl for<'p> FnOnce(H::Lent<'p>) -> Result<()> + Send + 'static,
) -> Work<'static> {
    // SAFETY: the executor gives the addresses of the operands that `hold` listed, which are the task's own until it
    // returns. The submit refused any that overlap a writable one.
    Work::Task(Box::new(move |addresses| task(unsafe { held.lend(&mut addresses.iter()) })))
}

impl fmt::Debug for CommandGroup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CommandGroup")
            .field("queue", self.queue)
            .field("depends_on", &self.depends_on)
            .finish_non_exhaustive()
    }
}
