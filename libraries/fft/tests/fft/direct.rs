//! Runs a transform, and compares it with the definition.

use std::f64::consts::TAU;

use falx::prelude::*;
use falx::{Element, Result, Scalar, View};
use falx_fft::{Complex, Fft, Real, RealFft};

/// The direct transform of each of the `[height, width]` pictures of `data`.
pub fn direct(data: &[Complex<f64>], [height, width]: [usize; 2], sign: f64) -> Vec<Complex<f64>> {
    let along = |data: &[Complex<f64>], length: usize, step: usize| -> Vec<Complex<f64>> {
        let turns = |k: usize| if 2 * k > length { k as f64 - length as f64 } else { k as f64 } / length as f64;
        let roots: Vec<Complex<f64>> = (0..length).map(|k| Complex::cis(sign * TAU * turns(k))).collect();
        let point = |at: usize| {
            let k = at / step % length;
            pairwise_sum(0..length, &|j| data[at - k * step + j * step] * roots[j * k % length])
        };
        (0..data.len()).map(point).collect()
    };
    along(&along(data, width, 1), height, width)
}

/// A plain sum of many terms would be less accurate than the transforms in `f64`.
fn pairwise_sum(range: std::ops::Range<usize>, term: &impl Fn(usize) -> Complex<f64>) -> Complex<f64> {
    if range.len() <= 8 {
        return range.map(term).sum();
    }
    let middle = range.start.midpoint(range.end);
    pairwise_sum(range.start..middle, term) + pairwise_sum(middle..range.end, term)
}

/// Numbers that `f32` holds exactly.
pub fn noise(count: usize) -> Vec<Complex<f64>> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| Complex::new(f64::from(random.f32() - 0.5), f64::from(random.f32() - 0.5))).collect()
}

pub fn narrowed<T: Real>(values: &[Complex<f64>]) -> Vec<Complex<T>> {
    values.iter().map(|value| Complex::new(value.re.cast(), value.im.cast())).collect()
}

/// Requires the error that the manual gives for a transform of `points` points.
#[track_caller]
pub fn assert_close<T: Real>(found: &[Complex<T>], expected: &[Complex<f64>], points: usize) {
    assert_eq!(found.len(), expected.len());
    let squared_error =
        |(a, b): (&Complex<T>, &Complex<f64>)| (Complex::<f64>::new(a.re.cast(), a.im.cast()) - b).norm_sqr();
    let error = found.iter().zip(expected).map(squared_error).sum::<f64>().sqrt();
    let size = expected.iter().map(Complex::norm_sqr).sum::<f64>().sqrt();
    let bound = T::EPSILON.cast::<f64>() * (2.0 + (points as f64).log2() / 4.0);
    assert!(error <= bound * size, "the relative error is {:e}, and the bound {bound:e}", error / size);
}

/// A batch of transforms. With no height they have one dimension.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub batch: usize,
    pub height: Option<usize>,
    pub width: usize,
    /// How many other elements lie on each side of a row of the views.
    pub margin: usize,
    pub in_place: bool,
}

/// A buffer that is wider than a view of it, with a mark in the margins.
struct Framed<T: Element> {
    buffer: Buffer<T, 3>,
    margin: usize,
    mark: T,
}

impl<T: Element + PartialEq> Framed<T> {
    fn new(case: Case, width: usize, mark: T) -> Result<Self> {
        let shape = [case.batch, case.height.unwrap_or(1), width + 2 * case.margin];
        Ok(Self { buffer: Buffer::from_vec(shape, vec![mark; shape.iter().product()])?, margin: case.margin, mark })
    }

    fn view(&self) -> View<'_, T, 3> {
        self.buffer.slice((.., .., self.margin..self.buffer.shape()[2] - self.margin)).unwrap()
    }

    /// The same elements, as rows.
    fn rows(&self) -> View<'_, T, 2> {
        let [batch, height, width] = self.buffer.shape();
        self.buffer.reshape([batch * height, width]).unwrap().slice((.., self.margin..width - self.margin)).unwrap()
    }

    /// The view's elements, once the margins have been checked.
    fn read(&self) -> Result<Vec<T>> {
        let end = self.buffer.shape()[2] - self.margin;
        let sides =
            [self.buffer.slice((.., .., ..self.margin))?.to_vec()?, self.buffer.slice((.., .., end..))?.to_vec()?];
        assert!(sides.iter().flatten().all(|&it| it == self.mark), "a margin was written");
        self.view().to_vec()
    }
}

impl Case {
    pub fn rows(batch: usize, width: usize) -> Self {
        Self { batch, height: None, width, margin: 0, in_place: false }
    }

    pub fn pictures(batch: usize, height: usize, width: usize) -> Self {
        Self { height: Some(height), ..Self::rows(batch, width) }
    }

    fn shape(self) -> [usize; 2] {
        [self.height.unwrap_or(1), self.width]
    }

    fn points(self) -> usize {
        self.shape().iter().product()
    }

    pub fn check_complex<T: Real>(self, queue: &Queue) -> Result<()> {
        let (data, mark) = (noise(self.batch * self.points()), Complex::new(T::MAX, T::MIN));
        let (input, other) = (Framed::new(self, self.width, mark)?, Framed::new(self, self.width, mark)?);
        let output = if self.in_place { &input } else { &other };
        let (rows, pictures) = (Fft::<T>::new(queue.device(), self.width)?, Fft::new(queue.device(), self.shape())?);
        for sign in [-1.0, 1.0] {
            input.view().write_from(&narrowed(&data))?;
            match (self.height, sign < 0.0) {
                (None, true) => rows.forward(queue, input.rows(), output.rows()),
                (None, false) => rows.inverse(queue, input.rows(), output.rows()),
                (Some(_), true) => pictures.forward(queue, input.view(), output.view()),
                (Some(_), false) => pictures.inverse(queue, input.view(), output.view()),
            }?;
            let divisor = if sign < 0.0 { 1.0 } else { self.points() as f64 };
            let expected: Vec<_> = direct(&data, self.shape(), sign).iter().map(|value| value / divisor).collect();
            assert_close(&output.read()?, &expected, self.points());
            assert!(self.in_place || input.read()? == narrowed(&data), "the input was changed");
        }
        Ok(())
    }

    /// In place, the real rows lie at the front of the rows of their spectra.
    pub fn check_real<T: Real>(self, queue: &Queue) -> Result<()> {
        let (width, half) = (self.width, self.width / 2 + 1);
        let data: Vec<Complex<f64>> = noise(self.batch * self.points()).iter().map(|it| it.re.into()).collect();
        let (spectra, apart) =
            (Framed::new(self, half, Complex::new(T::MAX, T::MIN))?, Framed::new(self, width, T::MAX)?);
        let (real, real_rows) = match self.in_place {
            true => (
                spectra.view().reinterpret()?.slice((.., .., ..width))?,
                spectra.rows().reinterpret()?.slice((.., ..width))?,
            ),
            false => (apart.view(), apart.rows()),
        };
        let (rows, pictures) = (RealFft::<T>::new(queue.device(), width)?, RealFft::new(queue.device(), self.shape())?);

        real.write_from(&Vec::from_iter(data.iter().map(|value| value.re.cast())))?;
        match self.height {
            None => rows.forward(queue, real_rows, spectra.rows()),
            Some(_) => pictures.forward(queue, real, spectra.view()),
        }?;
        let mut expected: Vec<_> =
            direct(&data, self.shape(), -1.0).chunks(width).flat_map(|row| row[..half].to_vec()).collect();
        assert_close(&spectra.read()?, &expected, self.points());

        // The inverse must ignore these imaginary parts.
        for row in expected.chunks_mut(half).filter(|_| self.height.is_none()) {
            row[0].im = 0.25;
            row[half - 1].im += if width.is_multiple_of(2) { 0.5 } else { 0.0 };
        }
        apart.view().write_from(&vec![T::ZERO; data.len()])?;
        spectra.view().write_from(&narrowed(&expected))?;
        match self.height {
            None => rows.inverse(queue, spectra.rows(), real_rows),
            Some(_) => pictures.inverse(queue, spectra.view(), real),
        }?;
        assert_close(
            &Vec::from_iter(real.to_vec()?.into_iter().map(|re| Complex::new(re, T::ZERO))),
            &data,
            self.points(),
        );
        apart.read()?;
        assert!(spectra.read()? == narrowed(&expected) || self.in_place, "the input was changed");
        Ok(())
    }
}
