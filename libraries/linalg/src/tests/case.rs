//! Random products, and their exact results.

use std::fmt::Debug;

use falx::{Buffer, Event, Result, Scalar, View};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use crate::{Factor, Real};

/// Runs `test` on the same `cases` values every time, and shrinks one that fails.
pub fn for_some<S: Strategy<Value: Debug>>(cases: u32, strategy: S, test: impl Fn(S::Value) -> Result<()>) {
    let config = Config { cases, failure_persistence: None, max_shrink_iters: 32, ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    runner.run(&strategy, |value| Ok(test(value)?)).unwrap();
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// The matrices of each factor.
    pub batches: [usize; 2],
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub are_transposed: [bool; 2],
    /// How many unused elements surround each matrix in its buffer.
    pub margin: usize,
}

pub fn cases(m: &'static [usize], n: &'static [usize], k: &'static [usize]) -> impl Strategy<Value = Case> {
    let batches = select(&[[1, 1], [1, 1], [1, 1], [2, 2], [1, 3], [2, 1]]);
    (batches, select(m), select(n), select(k), any::<[bool; 2]>(), select(&[0, 0, 1, 8]))
        .prop_map(|(batches, m, n, k, are_transposed, margin)| Case { batches, m, n, k, are_transposed, margin })
}

/// A factor that is transposed or not at run time.
#[derive(Clone, Copy)]
pub struct Either<'a, T>(pub View<'a, T, 3>, pub bool);

impl<'a, T> Factor<'a, T, 3> for Either<'a, T> {
    fn into_view(self) -> (View<'a, T, 3>, bool) {
        (self.0, self.1)
    }
}

/// Matrices in a margin of NaNs, which spoil any sum that reads one.
struct Framed<T> {
    buffer: Buffer<T, 3>,
    margin: usize,
}

impl<T: falx::Float> Framed<T> {
    fn new([batch, rows, columns]: [usize; 3], margin: usize, mut value: impl FnMut([usize; 3]) -> T) -> Result<Self> {
        let shape = [batch, rows + 2 * margin, columns + 2 * margin];
        let element = |[matrix, row, column]: [usize; 3]| {
            let [row, column] = [row, column].map(|index| index.wrapping_sub(margin));
            if row < rows && column < columns { value([matrix, row, column]) } else { T::NAN }
        };
        Ok(Self { buffer: Buffer::from_vec(shape, positions(shape).map(element).collect())?, margin })
    }

    fn view(&self) -> Result<View<'_, T, 3>> {
        let ([batch, rows, columns], margin) = (self.buffer.shape(), self.margin);
        self.buffer.slice([0..batch, margin..rows - margin, margin..columns - margin])
    }
}

fn positions([batch, rows, columns]: [usize; 3]) -> impl Iterator<Item = [usize; 3]> {
    (0..batch * rows * columns).map(move |i| [i / columns / rows, i / columns % rows, i % columns])
}

impl Case {
    pub fn plain(m: usize, n: usize, k: usize) -> Self {
        Self { batches: [1, 1], m, n, k, are_transposed: [false; 2], margin: 0 }
    }

    /// Checks what `multiply` leaves in its third argument against exact sums, and returns it.
    ///
    /// The factors are fractions that use every bit of `T`, so their products can be added up as integers.
    pub fn check<T: Real>(
        self,
        multiply: impl FnOnce(Either<'_, T>, Either<'_, T>, View<'_, T::Sum, 3>) -> Result<Event>,
    ) -> Result<Vec<T::Sum>> {
        let Self { batches, m, n, k, are_transposed, margin } = self;
        let (scale, mut random) = (2.0 / T::EPSILON.cast::<f64>(), fastrand::Rng::with_seed(1));
        let mut numerators = |count: usize| (0..count).map(|_| random.i64(-scale as i64..scale as i64)).collect();
        let (a, b): (Vec<i64>, Vec<i64>) = (numerators(batches[0] * m * k), numerators(batches[1] * n * k));
        let factor = |values: &[i64], batch: usize, lines: usize, are_contiguous: bool| {
            Framed::new(if are_contiguous { [batch, lines, k] } else { [batch, k, lines] }, margin, |[matrix, i, j]| {
                let (line, step) = if are_contiguous { (i, j) } else { (j, i) };
                (values[(matrix * lines + line) * k + step] as f64 / scale).cast::<T>()
            })
        };
        let first = factor(&a, batches[0], m, !are_transposed[0])?;
        let second = factor(&b, batches[1], n, are_transposed[1])?;
        let shape = [batches[0].max(batches[1]), m, n];
        let c = Framed::new(shape, margin, |_| <T::Sum as falx::Float>::NAN)?;
        multiply(Either(first.view()?, are_transposed[0]), Either(second.view()?, are_transposed[1]), c.view()?)?;

        let (sums, unit) = (c.view()?.to_vec()?, <T::Sum as falx::Float>::EPSILON.cast::<f64>() / 2.0);
        for ([matrix, row, column], sum) in positions(shape).zip(&sums) {
            let (x, y) = (&a[(matrix % batches[0] * m + row) * k..], &b[(matrix % batches[1] * n + column) * k..]);
            let products = || x[..k].iter().zip(y).map(|(&x, &y)| i128::from(x) * i128::from(y));
            let (sum, bound) = (sum.cast::<f64>(), k as f64 * unit * products().map(i128::abs).sum::<i128>() as f64);
            let error = ((sum * scale * scale) as i128 - products().sum::<i128>()).abs() as f64;
            assert!(sum.is_finite() && error <= bound, "{sum} at {:?} of {self:?}", [matrix, row, column]);
        }
        let written = c.buffer.to_vec()?.into_iter().filter(|value| !value.cast::<f64>().is_nan()).count();
        assert_eq!(written, sums.len(), "the margin of the output was written in {self:?}");
        Ok(sums)
    }
}
