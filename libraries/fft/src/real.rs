//! The plan for transforms of real numbers.

use std::fmt;

use falx::{Buffer, Device, Event, Queue, Result, Shape, View};
use num_complex::Complex;

use crate::axis::{Axis, Direction, cannot_plan};
use crate::budget::Course;
use crate::memory::table;
use crate::operands::{check_overlap, check_shapes, with_rows};
use crate::pass::{Input, Matrix, Output};
use crate::roots::{root, rounded};
use crate::spectrum::{mirror_spectra, to_complex, to_real, unpack_spectra};
use crate::{Normalization, Real};

/// A plan for transforms between real numbers and their spectra, in `RANK` dimensions, which is 1 or 2.
///
/// Half of such a spectrum mirrors the rest, so of a row of `n` points only the first `n / 2 + 1` are stored. The plan
/// transforms the last `RANK` dimensions of a view. Any dimensions before those are a batch.
///
/// ```
/// use falx::prelude::*;
/// use falx_fft::{Complex, RealFft};
///
/// let queue = Queue::new()?;
/// let fft = RealFft::<f32>::new(queue.device(), 4)?;
/// let (cosine, spectrum) = (Buffer::from(vec![1.0, 0.0, -1.0, 0.0]), Buffer::new(fft.spectrum_shape()));
/// fft.forward(&queue, &cosine, &spectrum)?;
/// assert_eq!(spectrum.to_vec()?, [0.0, 2.0, 0.0].map(Complex::from));
/// # falx::Result::<()>::Ok(())
/// ```
pub struct RealFft<T, const RANK: usize = 1> {
    shape: [usize; RANK],
    normalization: Normalization,
    /// It has half the length of a row, if that is even.
    rows: Axis<T>,
    /// For rows of even length, the first half of their roots of unity.
    roots: Option<Buffer<Complex<T>>>,
    columns: Option<Axis<T>>,
}

impl<T: Real, const RANK: usize> RealFft<T, RANK> {
    /// Plans transforms of a number of real points, or of `[height, width]`, for the queues of a device.
    ///
    /// # Errors
    ///
    /// As for [`Fft::new`](crate::Fft::new).
    pub fn new(device: &Device, shape: impl Shape<RANK>) -> Result<Self> {
        const { assert!(RANK == 1 || RANK == 2, "a transform has one dimension or two") };
        let shape = shape.extents();
        let (width, is_even) = (shape[RANK - 1], shape[RANK - 1].is_multiple_of(2));
        let columns =
            (RANK == 2).then(|| Axis::new(device, shape[0], Course::Columns { width: width / 2 + 1 })).transpose()?;
        let refuse = |reason| cannot_plan(width, &reason);
        let rows = Axis::plan(device, if is_even { width / 2 } else { width }, Course::Rows).map_err(refuse)?;
        let roots = is_even.then(|| table((0..width / 2).map(|k| rounded(root(k, width)))));
        let roots = roots.transpose().map_err(refuse)?.map(Buffer::from);
        Ok(Self { shape, normalization: Normalization::default(), rows, roots, columns })
    }

    /// Chooses how the results are scaled. By default the inverse transform undoes the forward one.
    #[must_use]
    pub fn normalization(self, normalization: Normalization) -> Self {
        Self { normalization, ..self }
    }

    /// The shape of the real side of one transform.
    pub fn shape(&self) -> [usize; RANK] {
        self.shape
    }

    /// The shape of one spectrum.
    pub fn spectrum_shape(&self) -> [usize; RANK] {
        let mut shape = self.shape;
        shape[RANK - 1] = shape[RANK - 1] / 2 + 1;
        shape
    }

    /// Submits the transform from real numbers to their spectra.
    ///
    /// # Errors
    ///
    /// [`Invalid`](falx::ErrorKind::Invalid) if the views do not end in the plan's shapes, their batches differ, or
    /// they overlap and the real one is not the front of each row of the other; and those of
    /// [`parallel_for`](falx::CommandGroup::parallel_for).
    pub fn forward<'a, const D: usize>(
        &self,
        queue: &Queue,
        input: impl Into<View<'a, T, D>>,
        output: impl Into<View<'a, Complex<T>, D>>,
    ) -> Result<Event>
    where
        [usize; D]: Shape<D>,
    {
        let (input, output) = (input.into(), output.into());
        check_shapes("RealFft::forward", (input.shape(), &self.shape), (output.shape(), &self.spectrum_shape()))?;
        check_overlap("RealFft::forward", input, output, || is_front(input, output))?;
        with_rows(queue, input, output, |input, output| {
            let rows = self.forward_rows(queue, input, output)?;
            let Some(columns) = &self.columns else { return Ok(rows) };
            columns.submit(queue, Direction::Forward, 1.0, output, output)
        })
    }

    /// Submits the transform from spectra to real numbers. It ignores the imaginary parts that the spectrum of a real
    /// row cannot have: that of its first point, and for an even length that of its last.
    ///
    /// # Errors
    ///
    /// As for [`forward`](Self::forward).
    pub fn inverse<'a, const D: usize>(
        &self,
        queue: &Queue,
        input: impl Into<View<'a, Complex<T>, D>>,
        output: impl Into<View<'a, T, D>>,
    ) -> Result<Event>
    where
        [usize; D]: Shape<D>,
    {
        let (input, output) = (input.into(), output.into());
        check_shapes("RealFft::inverse", (input.shape(), &self.spectrum_shape()), (output.shape(), &self.shape))?;
        check_overlap("RealFft::inverse", input, output, || is_front(output, input))?;
        with_rows(queue, input, output, |input, output| {
            let Some(columns) = &self.columns else { return self.inverse_rows(queue, input, output) };
            let spectra = Buffer::new(input.shape());
            columns.submit(queue, Direction::Inverse, 1.0, input, spectra.view())?;
            self.inverse_rows(queue, spectra.view(), output)
        })
    }

    fn forward_rows(&self, queue: &Queue, input: View<'_, T, 2>, output: Matrix<'_, T>) -> Result<Event> {
        let ([height, width], scale) = (input.shape(), self.normalization.scale(Direction::Forward, &self.shape));
        let Some(roots) = &self.roots else {
            let whole = Buffer::new(input.shape());
            queue.parallel_for(input.shape(), to_complex(input, whole.write_only().no_init()))?;
            self.rows.submit(queue, Direction::Forward, scale, whole.view(), whole.view())?;
            return queue.copy(whole.slice((.., ..=width / 2))?, output);
        };
        let (spectra, nyquist) = (output.slice((.., ..width / 2))?, output.slice((.., width / 2..))?);
        let (packed, output) =
            (Input::plain(input.reinterpret()?), Output { scale: scale / 2.0, ..Output::plain(spectra) });
        if self.rows.can_unpack() {
            let output = Output { spectra: Some((roots, nyquist)), ..output };
            return self.rows.submit_with(queue, Direction::Forward, packed, output);
        }
        self.rows.submit_with(queue, Direction::Forward, packed, output)?;
        queue.parallel_for([height, width / 4 + 1], unpack_spectra(roots, spectra, nyquist.write_only().no_init()))
    }

    fn inverse_rows(&self, queue: &Queue, input: Matrix<'_, T>, output: View<'_, T, 2>) -> Result<Event> {
        let (width, scale) = (output.shape()[1], self.normalization.scale(Direction::Inverse, &self.shape));
        let Some(roots) = &self.roots else {
            let whole = Buffer::new(output.shape());
            queue.parallel_for(input.shape(), mirror_spectra(input, whole.write_only().no_init()))?;
            self.rows.submit(queue, Direction::Inverse, scale, whole.view(), whole.view())?;
            return queue.parallel_for(output.shape(), to_real(&whole, output.write_only().no_init()));
        };
        let (spectra, nyquist) = (input.slice((.., ..width / 2))?, input.slice((.., width / 2..))?);
        let input = Input { spectra: Some((roots, nyquist)), ..Input::plain(spectra) };
        self.rows.submit_with(
            queue,
            Direction::Inverse,
            input,
            Output { scale, ..Output::plain(output.reinterpret()?) },
        )
    }
}

/// Whether `real` is the front of each row of `spectra`, as it is for a transform in place.
fn is_front<T: Real, const D: usize>(real: View<'_, T, D>, spectra: View<'_, Complex<T>, D>) -> bool {
    let front = spectra.reinterpret::<T>().and_then(|parts| parts.slice(real.shape().map(|extent| 0..extent)));
    front.is_ok_and(|front| front.is_same_view(&real))
}

impl<T, const RANK: usize> fmt::Debug for RealFft<T, RANK> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RealFft").field("shape", &self.shape).field("normalization", &self.normalization).finish()
    }
}
