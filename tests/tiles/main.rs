//! Matrix tiles and pipelines, on every device and on reference devices that have each kind of tensor core.

mod elements;
mod pipelines;
mod products;
mod refusals;

use falx::prelude::*;
use falx::{Capabilities, ReferenceOptions, View};

fn like_hopper() -> ReferenceOptions {
    ReferenceOptions::new().sub_group_size(32).seed(1).without(Capabilities::INTEL_SUB_GROUPS)
}

fn everywhere(test: impl Fn(&Queue) -> falx::Result<()>) {
    falx_test_harness::on_every_device(&test);
    let cpu = like_hopper().kind(falx::DeviceKind::Cpu);
    for options in [like_hopper(), like_hopper().without(Capabilities::LOCAL_PRODUCTS), cpu] {
        let queue = Queue::on(&Device::reference_with(options.clone()).unwrap()).unwrap();
        test(&queue).unwrap_or_else(|error| panic!("with {options:?}: {error:?}"));
    }
}

/// Small whole numbers, whose products and sums are exact in every type, inside a larger buffer.
struct Matrix<T: Element> {
    buffer: Buffer<T, 2>,
    values: Vec<i32>,
    shape: [usize; 2],
    margin: usize,
}

impl<T: Scalar> Matrix<T> {
    fn random(shape: [usize; 2], margin: usize, seed: u64) -> falx::Result<Self> {
        let (whole, mut random) = (shape.map(|extent| extent + 2 * margin), fastrand::Rng::with_seed(seed));
        let values: Vec<i32> = (0..whole[0] * whole[1]).map(|_| random.i32(-9..10)).collect();
        let buffer = Buffer::new(whole);
        buffer.write_from(&values.iter().map(|value| value.cast()).collect::<Vec<T>>())?;
        Ok(Self { buffer, values, shape, margin })
    }

    fn view(&self) -> View<'_, T, 2> {
        self.buffer.slice(self.shape.map(|extent| self.margin..self.margin + extent)).unwrap()
    }

    /// The value that an element had at first.
    fn at(&self, row: usize, column: usize) -> i32 {
        self.values[(row + self.margin) * (self.shape[1] + 2 * self.margin) + column + self.margin]
    }

    /// Asserts that the view holds `expected`, and that the margin is as it was.
    #[track_caller]
    fn assert_holds(&self, expected: impl Fn(usize, usize) -> i32) -> falx::Result<()> {
        let width = self.shape[1] + 2 * self.margin;
        for (k, found) in self.buffer.to_vec()?.into_iter().enumerate() {
            let [row, column] = [k / width, k % width].map(|index| index.wrapping_sub(self.margin));
            let wanted =
                if row < self.shape[0] && column < self.shape[1] { expected(row, column) } else { self.values[k] };
            assert_eq!(found.cast::<f64>(), f64::from(wanted), "at [{row}, {column}] of {:?}", self.shape);
        }
        Ok(())
    }
}
