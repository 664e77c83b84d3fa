//! Kernels that only memory should limit. `peers/cuda_bandwidth.cu` times a device copy that moves as many bytes.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, uniform_values};
use half::{bf16, f16};

pub const ALL: [Workload; 3] = [
    Workload { name: "triad_f16", run: |h, n| triad_of(h, n, f16::from_f32), sizes: [1 << 26, 1 << 29] },
    Workload { name: "triad_bf16", run: |h, n| triad_of(h, n, bf16::from_f32), sizes: [1 << 26, 1 << 29] },
    Workload { name: "copy_structs", run: copy_structs, sizes: [1 << 24, 1 << 27] },
];

#[kernel]
fn triad<T: Float>(it: Item, s: T, b: &[T], c: &[T], a: &mut [T]) {
    let i = it.index();
    a[i] = b[i] + s * c[i];
}

fn triad_of<T: Float + Into<f64>>(h: &Harness, n: usize, round: fn(f32) -> T) -> Result<Outcome> {
    let [b, c] = [1, 2].map(|salt| Buffer::from(uniform_values(n, salt).map(round).collect::<Vec<T>>()));
    let (a, s) = (Buffer::new(n), round(3.0));
    Outcome::of(h.time(|q| q.parallel_for(n, triad(s, &b, &c, a.write_only().no_init())))?, &a)
}

#[derive(Clone, Copy, Element)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

/// A point's share of the checksum.
impl From<Point> for f64 {
    fn from(Point { x, y, z, w }: Point) -> Self {
        f64::from(x) + 2.0 * f64::from(y) + 3.0 * f64::from(z) + 4.0 * f64::from(w)
    }
}

#[kernel]
fn copy(it: Item, from: &[Point], to: &mut [Point]) {
    to[it.index()] = from[it.index()];
}

fn copy_structs(h: &Harness, n: usize) -> Result<Outcome> {
    let [x, y, z, w] = [1, 2, 3, 4].map(|salt| uniform_values(n, salt));
    let points = x.zip(y).zip(z).zip(w).map(|(((x, y), z), w)| Point { x, y, z, w });
    let (from, to) = (Buffer::from(points.collect::<Vec<Point>>()), Buffer::new(n));
    Outcome::of(h.time(|q| q.parallel_for(n, copy(&from, to.write_only().no_init())))?, &to)
}
