//! The plan for transforms of complex numbers.

use std::fmt;

use falx::{Device, Event, Queue, Result, Shape, View};
use num_complex::Complex;

use crate::axis::{Axis, Direction};
use crate::budget::Course;
use crate::operands::{check_overlap, check_shapes, with_rows};
use crate::{Normalization, Real};

/// A plan for complex transforms of one shape, in `RANK` dimensions, which is 1 or 2. It owns their twiddle factors.
///
/// It transforms the last `RANK` dimensions of a view. Any dimensions before those are a batch.
///
/// ```
/// use falx::prelude::*;
/// use falx_fft::{Complex, Fft};
///
/// let queue = Queue::new()?;
/// let picture = Buffer::from_vec([2, 3], vec![Complex::new(1.0, 0.0); 6])?;
/// Fft::<f32, 2>::new(queue.device(), [2, 3])?.forward(&queue, &picture, &picture)?;
/// assert_eq!(picture.to_vec()?[..2], [Complex::new(6.0, 0.0), Complex::new(0.0, 0.0)]);
/// # falx::Result::<()>::Ok(())
/// ```
pub struct Fft<T, const RANK: usize = 1> {
    shape: [usize; RANK],
    normalization: Normalization,
    rows: Axis<T>,
    columns: Option<Axis<T>>,
}

impl<T: Real, const RANK: usize> Fft<T, RANK> {
    /// Plans transforms of a length, or of `[height, width]`, for the queues of a device. It runs nothing there.
    ///
    /// # Errors
    ///
    /// [`Invalid`](falx::ErrorKind::Invalid) if a length is zero, and [`Limit`](falx::ErrorKind::Limit) if one is too
    /// long for the device's memory. [`OutOfMemory`](falx::ErrorKind::OutOfMemory) if the host has no room for the
    /// plan's tables.
    pub fn new(device: &Device, shape: impl Shape<RANK>) -> Result<Self> {
        const { assert!(RANK == 1 || RANK == 2, "a transform has one dimension or two") };
        let shape = shape.extents();
        let width = shape[RANK - 1];
        let columns = (RANK == 2).then(|| Axis::new(device, shape[0], Course::Columns { width })).transpose()?;
        let rows = Axis::new(device, width, Course::Rows)?;
        Ok(Self { shape, normalization: Normalization::default(), rows, columns })
    }

    /// Chooses how the results are scaled. By default the inverse transform undoes the forward one.
    #[must_use]
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    /// The shape of one transform.
    pub fn shape(&self) -> [usize; RANK] {
        self.shape
    }

    /// Submits the transform whose factors are `exp(-2πijk / n)`. To work in place, pass the same view twice.
    ///
    /// # Errors
    ///
    /// [`Invalid`](falx::ErrorKind::Invalid) if the views differ in shape, do not end in the plan's, or overlap and
    /// are not the same view; and those of [`parallel_for`](falx::CommandGroup::parallel_for).
    pub fn forward<'a, const D: usize>(
        &self,
        queue: &Queue,
        input: impl Into<View<'a, Complex<T>, D>>,
        output: impl Into<View<'a, Complex<T>, D>>,
    ) -> Result<Event>
    where
        [usize; D]: Shape<D>,
    {
        self.submit("Fft::forward", queue, Direction::Forward, input.into(), output.into())
    }

    /// Like [`forward`](Self::forward), with the factors `exp(2πijk / n)`.
    pub fn inverse<'a, const D: usize>(
        &self,
        queue: &Queue,
        input: impl Into<View<'a, Complex<T>, D>>,
        output: impl Into<View<'a, Complex<T>, D>>,
    ) -> Result<Event>
    where
        [usize; D]: Shape<D>,
    {
        self.submit("Fft::inverse", queue, Direction::Inverse, input.into(), output.into())
    }

    fn submit<const D: usize>(
        &self,
        function: &str,
        queue: &Queue,
        direction: Direction,
        input: View<'_, Complex<T>, D>,
        output: View<'_, Complex<T>, D>,
    ) -> Result<Event>
    where
        [usize; D]: Shape<D>,
    {
        check_shapes(function, (input.shape(), &self.shape), (output.shape(), &self.shape))?;
        check_overlap(function, input, output, || input.is_same_view(&output))?;
        with_rows(queue, input, output, |input, output| {
            let scale = self.normalization.scale(direction, &self.shape);
            let rows = self.rows.submit(queue, direction, scale, input, output)?;
            self.columns.as_ref().map_or(Ok(rows), |columns| columns.submit(queue, direction, 1.0, output, output))
        })
    }
}

impl<T, const RANK: usize> fmt::Debug for Fft<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fft").field("shape", &self.shape).field("normalization", &self.normalization).finish()
    }
}
