//! Descriptors of the work that goes into a stream.

use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Error, Memory, Program, Stream};

/// Where a command goes, and what the caller wants back.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Submission {
    /// The stream to add it to.
    pub stream: Stream,
    /// The caller's number for the command. It comes back in a [`Failure`].
    pub command: u64,
    /// The command that tracers attribute this work to, or 0 for none. A backend ignores it.
    pub serves: u64,
    /// Whether the call returns an event. Events cost time, so they are made on request only.
    pub event: bool,
    /// The highest [`command`](Self::command) in the stream that it has to follow. It shares no written bytes with
    /// unfinished commands of higher numbers, so a backend may run it beside them.
    pub follows: u64,
    /// Whether no later command needs to follow it. A backend may then leave a download to the thread that waits.
    pub is_leaf: bool,
}

impl Submission {
    /// A submission that asks for no event, and follows everything in its stream.
    pub fn new(stream: Stream, command: u64) -> Self {
        Self { stream, command, serves: command, event: false, follows: u64::MAX, is_leaf: false }
    }
}

/// The value of one parameter of a kernel. See the [kernel ABI](crate#the-kernel-abi).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// A pointer to the start of a memory.
    Memory(Memory),
    /// A pointer to this many bytes of local memory.
    Local(usize),
    /// An integer or a float.
    Scalar {
        /// The value's bits, in the low bytes.
        bits: u64,
        /// Its size: 1, 2, 4 or 8.
        bytes: u8,
    },
}

/// The arguments of a launch, as a growable slice. A short list does not allocate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ArgumentList(SmallVec<[Argument; 24]>);

impl ArgumentList {
    /// Appends an argument.
    #[inline]
    pub fn push(&mut self, argument: Argument) {
        self.0.push(argument);
    }
}

impl Deref for ArgumentList {
    type Target = [Argument];

    #[inline]
    fn deref(&self) -> &[Argument] {
        &self.0
    }
}

impl DerefMut for ArgumentList {
    fn deref_mut(&mut self) -> &mut [Argument] {
        &mut self.0
    }
}

impl<'a> IntoIterator for &'a ArgumentList {
    type Item = &'a Argument;
    type IntoIter = std::slice::Iter<'a, Argument>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<'a> IntoIterator for &'a mut ArgumentList {
    type Item = &'a mut Argument;
    type IntoIter = std::slice::IterMut<'a, Argument>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter_mut()
    }
}

impl Extend<Argument> for ArgumentList {
    fn extend<I: IntoIterator<Item = Argument>>(&mut self, arguments: I) {
        self.0.extend(arguments);
    }
}

impl FromIterator<Argument> for ArgumentList {
    fn from_iter<I: IntoIterator<Item = Argument>>(arguments: I) -> Self {
        Self(arguments.into_iter().collect())
    }
}

/// One run of a kernel. The first dimension varies fastest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    /// What to run.
    pub program: Program,
    /// Work-groups along each dimension.
    pub group_count: [usize; 3],
    /// Work-items along each dimension of a work-group.
    pub group_size: [usize; 3],
    /// How many work-items the last work-group along each dimension lacks. It is zero unless the device has
    /// [`Capabilities::PARTIAL_GROUPS`](crate::Capabilities::PARTIAL_GROUPS), and always less than the group's size.
    pub omitted: [usize; 3],
    /// One argument for each parameter, in order.
    pub arguments: ArgumentList,
}

impl Launch {
    /// A launch with no arguments yet.
    #[inline]
    pub fn new(program: Program, group_count: [usize; 3], group_size: [usize; 3]) -> Self {
        Self { program, group_count, group_size, omitted: [0; 3], arguments: ArgumentList::default() }
    }
}

/// Where the bytes of a copy lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// In the host's memory. The source of a copy is only read.
    Host(*mut u8),
    /// In a memory of this device.
    Device(Memory),
}

/// One side of a copy: a box of bytes, as planes of rows.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Side {
    /// The memory.
    pub location: Location,
    /// Bytes from the start of the memory to the first byte of the box.
    pub offset: usize,
    /// Bytes from one row to the next, and from one plane to the next. Rows and planes do not overlap. A pitch is
    /// ignored where there is only one row or plane.
    pub pitch: [usize; 2],
}

impl Side {
    /// A box that starts `offset` bytes into `location`.
    pub fn new(location: Location, offset: usize, pitch: [usize; 2]) -> Self {
        Self { location, offset, pitch }
    }
}

/// A copy of a box of bytes. At least one side is on the device.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct BoxCopy {
    /// The source.
    pub from: Side,
    /// The destination.
    pub to: Side,
    /// Bytes in a row, rows in a plane, and planes.
    pub extent: [usize; 3],
}

impl BoxCopy {
    /// A copy of `extent` bytes, rows and planes.
    pub fn new(from: Side, to: Side, extent: [usize; 3]) -> Self {
        Self { from, to, extent }
    }
}

/// A pattern repeated over a box of bytes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Fill<'a> {
    /// The memory.
    pub memory: Memory,
    /// As in [`Side::offset`]. It need not be a multiple of the pattern's size.
    pub offset: usize,
    /// As in [`Side::pitch`].
    pub pitch: [usize; 2],
    /// As in [`BoxCopy::extent`]. A row holds a whole number of patterns.
    pub extent: [usize; 3],
    /// The pattern, of any size. Each row starts with its first byte.
    pub pattern: &'a [u8],
}

impl<'a> Fill<'a> {
    /// A fill of the box that starts `offset` bytes into `memory`.
    pub fn new(memory: Memory, offset: usize, pitch: [usize; 2], extent: [usize; 3], pattern: &'a [u8]) -> Self {
        Self { memory, offset, pitch, extent, pattern }
    }
}

/// A box of bytes whose contents the caller no longer needs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Discard {
    /// The memory.
    pub memory: Memory,
    /// As in [`Side::offset`].
    pub offset: usize,
    /// As in [`Side::pitch`].
    pub pitch: [usize; 2],
    /// As in [`BoxCopy::extent`].
    pub extent: [usize; 3],
}

impl Discard {
    /// The box that starts `offset` bytes into `memory`.
    pub fn new(memory: Memory, offset: usize, pitch: [usize; 2], extent: [usize; 3]) -> Self {
        Self { memory, offset, pitch, extent }
    }
}

/// A command that failed after its call had returned. Later commands in its stream still run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Failure {
    /// Its [`Submission::command`].
    pub command: u64,
    /// The cause.
    pub error: Error,
}

impl Failure {
    /// The failure of `command`.
    pub fn new(command: u64, error: Error) -> Self {
        Self { command, error }
    }
}

/// When a command passed each stage, in nanoseconds on the device's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timestamps {
    /// It was added to its stream.
    pub queued: u64,
    /// It was handed to the device.
    pub submitted: u64,
    /// It began to run.
    pub started: u64,
    /// It ended.
    pub ended: u64,
}
