//! One command, with what it depends on.

use std::fmt;

use falx_runtime::{Requirement, Work};

use super::recorder::Action;
use crate::data::Opaque;
use crate::data::bytes::with_bytes;
use crate::data::capture::Held;
use crate::data::collapse::collapse;
use crate::{
    AccessMode, Accessor, Capture, Element, Error, ErrorKind, Event, Lent, Operand, Queue, ReadOnly, Result, WriteOnly,
};

/// Collects the dependencies of one command. Submitting the command consumes the group.
///
/// A bad request is refused with an error, and changes nothing. A failure while the command runs comes through its
/// [`Event`], and through any later read of what it could have written.
#[must_use = "a command group does nothing until a command ends it"]
pub struct CommandGroup<'a> {
    queue: &'a Queue,
    pub(crate) depends_on: Vec<Event>,
    pub(crate) required: Vec<Requirement<'a>>,
}

impl<'a> CommandGroup<'a> {
    pub(crate) fn new(queue: &'a Queue) -> Self {
        Self { queue, depends_on: Vec::new(), required: Vec::new() }
    }

    /// The queue that the command will go to.
    pub fn queue(&self) -> &'a Queue {
        self.queue
    }

    /// Runs the command after another, and fails it if that one fails.
    pub fn depends_on(mut self, event: &Event) -> Self {
        self.depends_on.push(event.clone());
        self
    }

    /// Orders the command, and moves data for it, as if it used this accessor too.
    pub fn require<T: Element, const D: usize, M: AccessMode>(mut self, accessor: Accessor<'a, T, D, M>) -> Self {
        self.required.push(accessor.requirement());
        self
    }

    /// Submits the command, or records it if the queue is recording.
    ///
    /// # Safety
    ///
    /// The work was made for this queue's device and these operands, and touches only their bytes, in their modes. A
    /// launch is within the limits of its program, and has the arguments that the program takes. No operand's scope has
    /// ended.
    #[inline]
    pub(crate) unsafe fn submit(&self, work: Work<'_>, operands: &[Requirement<'_>]) -> Result<Event> {
        if let Some(recorder) = self.queue.recorder() {
            return recorder.add(Action::of(work, operands)?, operands, self);
        }
        // SAFETY: the caller's promise. Each requirement comes from a view, which lies within its buffer.
        unsafe { self.queue.runtime().submit(work, operands, &self.required, &self.depends_on) }
    }

    /// Copies a buffer or a view to another of the same shape, on the queue's device. It gives up the old values of
    /// `to`, and so clears their poison.
    ///
    /// # Errors
    ///
    /// [`Invalid`](ErrorKind::Invalid) if the shapes differ or the two overlap.
    /// [`Limit`](ErrorKind::Limit) if together they have gaps along more than two dimensions.
    pub fn copy<'b, T: Element, const D: usize>(
        self,
        from: impl Operand<'b, T, D, ReadOnly>,
        to: impl Operand<'b, T, D, WriteOnly>,
    ) -> Result<Event> {
        let layouts = [from.__layout(), to.__layout()];
        let layouts = layouts.each_ref().map(|(shape, strides)| (&shape[..], &strides[..]));
        self.copy_untyped([from.into_requirement().0, to.into_requirement().0], layouts)
    }

    /// `layouts` has the shape and the strides of each side.
    fn copy_untyped(self, mut sides: [Requirement<'_>; 2], layouts: [(&[usize], &[usize]); 2]) -> Result<Event> {
        let refuse = |kind, problem: &str| {
            let [from, to] = [0, 1].map(|k| format!("{:?} elements of {}", layouts[k].0, sides[k].storage.describe()));
            Error::new(kind, format!("cannot copy {from} to {to}: {problem}"))
        };
        let [(shape, from_strides), (to_shape, to_strides)] = layouts;
        if shape != to_shape {
            return Err(refuse(ErrorKind::Invalid, "the shapes differ; slice or reshape one"));
        }
        if shape.len() > 3 {
            let problem = "together they have gaps along more than two dimensions; copy through a buffer of that shape";
            let both = collapse(shape, [from_strides, to_strides]).ok_or_else(|| refuse(ErrorKind::Limit, problem))?;
            for (side, (shape, strides)) in sides.iter_mut().zip(both) {
                let writable = side.writable;
                *side = Requirement::new(side.storage, side.offset(), shape, strides, side.mode);
                side.writable = writable;
            }
        }
        let [from, to] = sides;
        // SAFETY: both sides have the same shape and element type.
        unsafe { self.submit(Work::Copy, &[from, to.overwritten()]) }
    }

    /// Sets every element of a buffer or a view, on the queue's device. It clears their poison.
    pub fn fill<'b, T: Element, const D: usize>(
        self,
        to: impl Operand<'b, T, D, WriteOnly>,
        value: T,
    ) -> Result<Event> {
        let to = to.into_requirement().0.overwritten();
        // SAFETY: the pattern is one element of the operand.
        with_bytes(&value, |pattern| unsafe { self.submit(Work::Fill(pattern), &[to]) })
    }

    /// Brings the host's copy up to date in the background, so that a later read there finds it in place.
    pub fn update_host<'b, T: Element, const D: usize>(self, data: impl Operand<'b, T, D, ReadOnly>) -> Result<Event> {
        // SAFETY: this command touches nothing itself.
        unsafe { self.submit(Work::UpdateHost, &[data.into_requirement().0]) }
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

    /// Like [`host_task`](Self::host_task), with a closure that can fail the command.
    /// [`Error::other`] wraps an error of the caller's own.
    pub fn try_host_task<A: Capture>(
        self,
        arguments: A,
        task: impl for<'p> FnOnce(Lent<'p, A>) -> Result<()> + Send + 'static,
    ) -> Result<Event> {
        let mut operands = Opaque(Vec::new());
        let held = arguments.hold(&mut operands);
        // SAFETY: the task is lent each operand in the mode of its accessor.
        unsafe { self.submit(task_work(held, task), &operands.0) }
    }
}

// These two functions are generic only over `Held`, so that their closures capture none of the accessors' lifetimes.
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
