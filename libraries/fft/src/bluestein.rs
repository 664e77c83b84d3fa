//! Bluestein's algorithm, which turns a transform of any length into a convolution of a smooth one.
//!
//! With the chirp `c[k] = exp(-πik² / n)`, the transform of `x` is `c` times the convolution of `c x` with the
//! conjugate of `c`.

use falx::{Buffer, Event, Queue, Result};
use num_complex::Complex;

use crate::budget::{Budget, Course};
use crate::butterfly::{transform, zeros};
use crate::memory::{check_host, table};
use crate::pass::{Input, Output, Passes};
use crate::roots::{MAX_RADIX, Real, root, rounded};

pub(crate) struct Bluestein<T> {
    padded: Passes<T>,
    chirp: Buffer<Complex<T>>,
    /// The transform of the chirp, wrapped round the padded length and divided by it.
    filter: Buffer<Complex<T>>,
}

/// The length of the convolution: at least `2 * length - 1`, and a power of two or three or five times one.
pub(crate) fn padded_length(length: usize) -> usize {
    let [a, b, c] = [1, 3, 5].map(|odd| odd * (2 * length - 1).div_ceil(odd).next_power_of_two());
    a.min(b).min(c)
}

/// The most host memory that planning holds at once: the chirp, and the three tables of [`transform_on_host`].
pub(crate) fn host_bytes(length: usize) -> usize {
    padded_length(length).saturating_mul(3).saturating_add(length).saturating_mul(size_of::<Complex<f64>>())
}

impl<T: Real> Bluestein<T> {
    pub fn new(budget: &Budget, length: usize, course: Course) -> Result<Self> {
        check_host(host_bytes(length))?;
        let square = |k: usize| (k as u128 * k as u128 % (2 * length) as u128) as usize;
        let chirp = table((0..length).map(|k| root(square(k), 2 * length)))?;
        let padded = padded_length(length);
        let wrapped = table((0..padded).map(|k| chirp.get(k.min(padded - k)).copied().unwrap_or_default()))?;
        let filter = transform_on_host(wrapped)?.into_iter().map(|value| rounded(value.unscale(padded as f64)));
        Ok(Self {
            filter: Buffer::from(table(filter)?).with_label("Bluestein's filter"),
            chirp: Buffer::from(table(chirp.into_iter().map(rounded))?).with_label("Bluestein's chirp"),
            padded: Passes::new(budget, padded, course)?,
        })
    }

    pub fn submit(&self, queue: &Queue, input: Input<'_, T>, output: Output<'_, T>) -> Result<Event> {
        let input = Input { weights: Some(&self.chirp), ..input };
        let spectrum = Buffer::new(self.padded.shape_for(&input));
        // The wrapped chirp is symmetric, so the conjugate of its transform is the transform of its conjugate.
        self.padded.submit(queue, input, Output { weights: Some(&self.filter), ..Output::plain(spectrum.view()) })?;
        // The inverse transform is the conjugate of the forward transform of the conjugate.
        let output = Output { weights: Some(&self.chirp), conjugates: !output.conjugates, ..output };
        self.padded.submit(queue, Input { conjugates: true, ..Input::plain(spectrum.view()) }, output)
    }
}

/// The forward transform of a smooth length, in `f64` so that the filter of an `f32` plan is rounded only once.
fn transform_on_host(mut data: Vec<Complex<f64>>) -> Result<Vec<Complex<f64>>> {
    let (length, mut next, mut earlier) = (data.len(), table(data.iter().copied())?, 1);
    let roots = table((0..length).map(|k| root(k, length)))?;
    while let Some(radix) = (2..=MAX_RADIX).rfind(|&radix| (length / earlier).is_multiple_of(radix)) {
        let (lines, mut points) = (length / radix, zeros());
        for line in 0..lines {
            let (block, within) = (line / earlier, line % earlier);
            for k in 0..radix {
                points[k] = data[line + k * lines] * roots[within * k * (lines / earlier)];
            }
            transform(&mut points, radix);
            for k in 0..radix {
                next[(block * radix + k) * earlier + within] = points[k];
            }
        }
        std::mem::swap(&mut data, &mut next);
        earlier *= radix;
    }
    Ok(data)
}
