//! A complex transform of any length, along the rows of a matrix or down its columns.

use falx::{Device, DeviceKind, Error, ErrorKind, Event, Queue, Result};
use num_complex::Complex;

use crate::bluestein::{Bluestein, host_bytes, padded_length};
use crate::budget::{Budget, Course};
use crate::factors::is_smooth;
use crate::pass::{Input, Matrix, Output, Passes};
use crate::roots::Real;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Direction {
    Forward,
    Inverse,
}

pub(crate) enum Axis<T> {
    Smooth(Passes<T>),
    Other(Bluestein<T>),
}

impl<T: Real> Axis<T> {
    pub fn new(device: &Device, length: usize, course: Course) -> Result<Self> {
        Self::plan(device, length, course).map_err(|reason| cannot_plan(length, &reason))
    }

    /// Like [`new`](Self::new), but an error has only the reason, for [`cannot_plan`].
    pub fn plan(device: &Device, length: usize, course: Course) -> Result<Self> {
        if length == 0 {
            return Err(Error::new(ErrorKind::Invalid, "it needs at least 1"));
        }
        let (point_bytes, limits) = (size_of::<Complex<T>>(), &device.info().limits);
        let memory = limits.memory_bytes.min(isize::MAX as u64) as usize;
        let room = limits.max_allocation_bytes.min(memory as u64) as usize / point_bytes;
        // A CPU's memory is the host's.
        let shares_memory = device.info().kind == DeviceKind::Cpu;
        let fits_padded = || padded_length(length) <= room && !(shares_memory && host_bytes(length) > memory);
        if length > room || !(is_smooth(length) || fits_padded()) {
            return Err(Error::new(ErrorKind::Limit, format!("{device} has no room for its buffers")));
        }
        let budget = Budget::new(device, point_bytes);
        Ok(match is_smooth(length) {
            true => Self::Smooth(Passes::new(&budget, length, course)?),
            false => Self::Other(Bluestein::new(&budget, length, course)?),
        })
    }

    /// Whether [`submit_with`](Self::submit_with) takes an output of spectra.
    pub fn can_unpack(&self) -> bool {
        matches!(self, Self::Smooth(passes) if passes.can_unpack())
    }

    /// Writes the transform of `input`, times `scale`. The two matrices may be the same view.
    pub fn submit(
        &self,
        queue: &Queue,
        direction: Direction,
        scale: f64,
        input: Matrix<'_, T>,
        output: Matrix<'_, T>,
    ) -> Result<Event> {
        self.submit_with(queue, direction, Input::plain(input), Output { scale, ..Output::plain(output) })
    }

    pub fn submit_with(
        &self,
        queue: &Queue,
        direction: Direction,
        input: Input<'_, T>,
        output: Output<'_, T>,
    ) -> Result<Event> {
        // The inverse transform is the conjugate of the forward transform of the conjugate.
        let conjugates = direction == Direction::Inverse;
        let (input, output) = (Input { conjugates, ..input }, Output { conjugates, ..output });
        match self {
            Self::Smooth(passes) => passes.submit(queue, input, output),
            Self::Other(bluestein) => bluestein.submit(queue, input, output),
        }
    }
}

/// The refusal of a plan, with the length that the caller asked for.
pub(crate) fn cannot_plan(length: usize, reason: &Error) -> Error {
    Error::new(reason.kind(), format!("cannot plan a transform of length {length}: {reason}"))
}
