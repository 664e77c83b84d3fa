//! Three workloads of other kinds, with the launches of `peers/sycl_others.cpp`.

use crate::kernels::launch;
use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, uniform};

pub const ALL: [Workload; 3] = [
    Workload { name: "transpose", run: transpose, sizes: [4096, 16384] },
    Workload { name: "stencil3d", run: stencil3d, sizes: [200, 800] },
    Workload { name: "kmeans", run: kmeans, sizes: [1 << 22, 1 << 26] },
];

fn transpose(h: &Harness, n: usize) -> Result<Outcome> {
    let (o, a, range) = (Buffer::<f32>::new(n * n), uniform::<f32>(n * n, 1), NdRange::new([n, n], [16, 16]));
    Outcome::of(h.time(|q| q.parallel_for(range, launch!(h, transpose(n, &a, o.write_only().no_init()))))?, &o)
}

fn stencil3d(h: &Harness, n: usize) -> Result<Outcome> {
    let [a, b] = [(); 2].map(|()| uniform::<f32>(n * n * n, 1));
    let (from, to) = (a.reshape([n; 3])?, b.reshape([n; 3])?);
    let sweep = |q: &Queue| q.parallel_for([n - 2; 3], launch!(h, stencil3d(from, to.write_only()))).map(drop);
    Outcome::of(h.time(|q| (0..10).try_for_each(|_| sweep(q)))?, &b)
}

fn kmeans(h: &Harness, n: usize) -> Result<Outcome> {
    let ([x, y], [cx, cy]) = ([1, 2].map(|salt| uniform::<f32>(n, salt)), [3, 4].map(|salt| uniform::<f32>(32, salt)));
    let (labels, cost) = (Buffer::<u32>::new(n), Buffer::<f64>::new(1));
    let ms = h.time(|q| {
        q.parallel_for(
            n,
            launch!(h, kmeans(&x, &y, &cx, &cy, labels.write_only().no_init(), cost.write_only().no_init())),
        )
    })?;
    Ok(Outcome { ms, checksum: Outcome::of(ms, &labels)?.checksum + Outcome::of(ms, &cost)?.checksum })
}
