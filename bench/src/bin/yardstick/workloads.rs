//! The twelve workloads, with the launches of `peers/sycl.cpp`.

use crate::kernels::launch;
use falx::prelude::*;
use falx::{Event, Result};
use falx_bench::harness::{Harness, Outcome, Workload, uniform, words};

pub const ALL: [Workload; 12] = [
    Workload { name: "chain", run: chain, sizes: [10_000, 10_000] },
    Workload { name: "roundtrip", run: roundtrip, sizes: [2000, 2000] },
    Workload { name: "triad", run: triad, sizes: [1 << 25, 1 << 28] },
    Workload { name: "dot", run: dot, sizes: [1 << 25, 1 << 28] },
    Workload { name: "matmul", run: matmul, sizes: [1024, 4096] },
    Workload { name: "nbody", run: nbody, sizes: [8192, 131_072] },
    Workload { name: "jacobi", run: jacobi, sizes: [2048, 8192] },
    Workload { name: "histogram", run: histogram, sizes: [1 << 24, 1 << 28] },
    Workload { name: "transcend", run: transcend, sizes: [1 << 22, 1 << 27] },
    Workload { name: "mandelbrot", run: mandelbrot, sizes: [1024, 8192] },
    Workload { name: "pipeline", run: pipeline, sizes: [1 << 24, 1 << 28] },
    Workload { name: "cg", run: cg, sizes: [512, 2048] },
];

fn chain(h: &Harness, n: usize) -> Result<Outcome> {
    let a = Buffer::<u32>::new(64);
    let run = |q: &Queue| (0..n as u32).try_for_each(|k| q.parallel_for(64, launch!(h, step(k, &a))).map(drop));
    Outcome::of(h.time_after(|q| q.fill(&a, 0), run)?, &a)
}

fn roundtrip(h: &Harness, n: usize) -> Result<Outcome> {
    let a = Buffer::<u32>::new(64);
    let run = |q: &Queue| {
        (0..n).try_fold(1, |seen: u32, _| {
            q.parallel_for(64, launch!(h, step(seen, &a)))?;
            Ok(a.host_read()?[1] >> 3)
        })
    };
    Outcome::of(h.time_directly(|q| q.fill(&a, 0), run)?, &a)
}

fn triad(h: &Harness, n: usize) -> Result<Outcome> {
    let (a, b, c) = (Buffer::<f64>::new(n), uniform::<f64>(n, 1), uniform::<f64>(n, 2));
    Outcome::of(h.time(|q| q.parallel_for(n, launch!(h, triad(&b, &c, a.write_only().no_init()))))?, &a)
}

fn inner(h: &Harness, q: &Queue, sum: &Buffer<f64>, a: &Buffer<f64>, b: &Buffer<f64>) -> Result<Event> {
    q.parallel_for(a.len(), launch!(h, inner(a, b, sum.write_only().no_init())))
}

fn dot(h: &Harness, n: usize) -> Result<Outcome> {
    let (sum, a, b) = (Buffer::new(1), uniform(n, 1), uniform(n, 2));
    Outcome::of(h.time(|q| inner(h, q, &sum, &a, &b))?, &sum)
}

fn matmul(h: &Harness, n: usize) -> Result<Outcome> {
    let (c, a, b) = (Buffer::<f32>::new(n * n), uniform::<f32>(n * n, 1), uniform::<f32>(n * n, 2));
    let range = NdRange::new([n, n], [16, 16]);
    Outcome::of(h.time(|q| q.parallel_for(range, launch!(h, matmul(n, &a, &b, c.write_only().no_init()))))?, &c)
}

fn nbody(h: &Harness, n: usize) -> Result<Outcome> {
    let (force, [x, y, z]) = (Buffer::<f32>::new(n), [1, 2, 3].map(|salt| uniform::<f32>(n, salt)));
    Outcome::of(h.time(|q| q.parallel_for(n, launch!(h, nbody(&x, &y, &z, force.write_only().no_init()))))?, &force)
}

fn jacobi(h: &Harness, n: usize) -> Result<Outcome> {
    let (first, both) = (uniform::<f32>(n * n, 1), [(); 2].map(|()| Buffer::<f32>::new(n * n)));
    let reset = |q: &Queue| both.iter().try_for_each(|to| q.copy(&first, to).map(drop));
    let sweep = |q: &Queue, k: usize| {
        q.parallel_for([n - 2, n - 2], launch!(h, jacobi(n, &both[k % 2], both[1 - k % 2].write_only()))).map(drop)
    };
    Outcome::of(h.time_after(reset, |q| (0..50).try_for_each(|k| sweep(q, k)))?, &both[0])
}

fn histogram(h: &Harness, n: usize) -> Result<Outcome> {
    let (values, bins) = (words(n, 1), Buffer::<u32>::new(256));
    let run = |q: &Queue| q.parallel_for(NdRange::new(n / 64, 256), launch!(h, histogram(&values, &bins)));
    Outcome::of(h.time_after(|q| q.fill(&bins, 0), run)?, &bins)
}

fn transcend(h: &Harness, n: usize) -> Result<Outcome> {
    let (o, a, b) = (Buffer::<f32>::new(n), uniform::<f32>(n, 1), uniform::<f32>(n, 2));
    Outcome::of(h.time(|q| q.parallel_for(n, launch!(h, transcend(&a, &b, o.write_only().no_init()))))?, &o)
}

fn mandelbrot(h: &Harness, n: usize) -> Result<Outcome> {
    let (o, pixel) = (Buffer::<u32, 2>::new([n, n]), 2.5 / n as f32);
    Outcome::of(h.time(|q| q.parallel_for([n, n], launch!(h, mandelbrot(pixel, o.write_only().no_init()))))?, &o)
}

fn pipeline(h: &Harness, n: usize) -> Result<Outcome> {
    let ([o, s, t], a, b) = ([(); 3].map(|()| Buffer::<f32>::new(n)), uniform::<f32>(n, 1), uniform::<f32>(n, 2));
    let ms = h.time(|q| {
        q.parallel_for(n, launch!(h, stage::<1>(&a, &b, s.write_only().no_init())))?;
        q.parallel_for(n, launch!(h, stage::<2>(&s, &a, t.write_only().no_init())))?;
        q.parallel_for(n, launch!(h, stage::<3>(&t, &b, s.write_only().no_init())))?;
        q.parallel_for(n, launch!(h, stage::<4>(&s, &a, t.write_only().no_init())))?;
        q.parallel_for(n, launch!(h, stage::<5>(&t, &b, s.write_only().no_init())))?;
        q.parallel_for(n, launch!(h, stage::<6>(&s, &a, o.write_only().no_init())))
    })?;
    Outcome::of(ms, &o)
}

/// The five-point Laplacian of a square grid: where each row starts, the columns, and the values.
fn laplacian(side: usize) -> (Buffer<u32>, Buffer<u32>, Buffer<f64>) {
    let (mut start, mut column, mut value) = (vec![0], Vec::new(), Vec::new());
    for i in 0..side * side {
        let (y, x) = (i / side, i % side);
        let neighbours = [
            (y > 0, i.wrapping_sub(side), -1.0),
            (x > 0, i.wrapping_sub(1), -1.0),
            (true, i, 4.0),
            (x + 1 < side, i + 1, -1.0),
            (y + 1 < side, i + side, -1.0),
        ];
        for (_, at, weight) in neighbours.into_iter().filter(|&(exists, ..)| exists) {
            column.push(at as u32);
            value.push(weight);
        }
        start.push(column.len() as u32);
    }
    (start.into(), column.into(), value.into())
}

fn cg(h: &Harness, side: usize) -> Result<Outcome> {
    let (n, (start, column, value)) = (side * side, laplacian(side));
    let (rhs, [x, r, p, w]) = (uniform::<f64>(n, 1), [(); 4].map(|()| Buffer::<f64>::new(n)));
    let (norms, pw) = ([(); 2].map(|()| Buffer::<f64>::new(1)), Buffer::<f64>::new(1));
    let reset = |q: &Queue| {
        q.fill(&x, 0.0)?;
        q.copy(&rhs, &r)?;
        q.copy(&rhs, &p)?;
        inner(h, q, &norms[0], &r, &r)
    };
    let iterate = |q: &Queue, rr: &Buffer<f64>, next: &Buffer<f64>| {
        q.parallel_for(n, launch!(h, multiply(&start, &column, &value, &p, w.write_only().no_init())))?;
        inner(h, q, &pw, &p, &w)?;
        q.parallel_for(n, launch!(h, advance(rr, &pw, &p, &w, &x, &r)))?;
        inner(h, q, next, &r, &r)?;
        q.parallel_for(n, launch!(h, turn(next, rr, &r, &p))).map(drop)
    };
    Outcome::of(h.time_after(reset, |q| (0..100).try_for_each(|k| iterate(q, &norms[k % 2], &norms[1 - k % 2])))?, &x)
}
