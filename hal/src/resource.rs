//! Descriptors of the things that a device makes.

use crate::{Launch, Program, Stream};

/// A request for memory. Its contents are unspecified, and its address is a multiple of 16.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Allocate {
    /// Its size.
    pub bytes: usize,
}

impl Allocate {
    /// A request for `bytes` of memory.
    pub fn new(bytes: usize) -> Self {
        Self { bytes }
    }
}

/// Host memory to import or to pin.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct HostRange {
    /// The first byte.
    pub start: *mut u8,
    /// The size.
    pub bytes: usize,
}

impl HostRange {
    /// The `bytes` bytes at `start`.
    pub fn new(start: *mut u8, bytes: usize) -> Self {
        Self { start, bytes }
    }
}

/// What a program is made from.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Code<'a> {
    /// The words of a SPIR-V module.
    Spirv(&'a [u32]),
    /// A result of [`Device::program_binary`](crate::Device::program_binary) on the same device and driver.
    Binary(&'a [u8]),
}

/// A request for a program.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Build<'a> {
    /// The module.
    pub code: Code<'a>,
    /// The name of the entry point.
    pub entry_point: &'a str,
    /// Whether float results may be contracted, reordered and approximated. If not, they are as exact as the device
    /// can make them.
    pub fast_math: bool,
}

impl<'a> Build<'a> {
    /// A request for an exact build.
    pub fn new(code: Code<'a>, entry_point: &'a str) -> Self {
        Self { code, entry_point, fast_math: false }
    }
}

/// A built program, and its limits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Built {
    /// The program.
    pub program: Program,
    /// The largest work-group that it can run in, which may be less than the device's limit.
    pub max_group_size: usize,
}

impl Built {
    /// A program that runs in work-groups of up to `max_group_size`.
    pub fn new(program: Program, max_group_size: usize) -> Self {
        Self { program, max_group_size }
    }
}

/// A request for a [`Sequence`](crate::Sequence).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Record<'a> {
    /// The only stream on which the sequence will be replayed.
    pub stream: Stream,
    /// The launches, which run in order. There is at least one.
    pub launches: &'a [Launch],
}

impl<'a> Record<'a> {
    /// A request for a sequence of these launches.
    pub fn new(stream: Stream, launches: &'a [Launch]) -> Self {
        Self { stream, launches }
    }
}

/// A request for a stream.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct CreateStream {
    /// Whether its events carry [`Timestamps`](crate::Timestamps).
    pub timestamps: bool,
}
