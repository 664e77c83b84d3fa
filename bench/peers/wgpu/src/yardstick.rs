//! The twelve workloads, with the launches of `cuda.cu`.

use wgpu::{Buffer, CommandEncoder, ComputePass};

use crate::gpu::{Gpu, Kernel, begin_pass, copy, shader};
use crate::standalone::{Outcome, Workload, median_ms, uniform_parts, uniform_values, word_values};

pub const ALL: [Workload<Gpu>; 12] = [
    ("chain", chain, [10_000, 10_000]),
    ("roundtrip", roundtrip, [2000, 2000]),
    ("triad", triad, [1 << 25, 1 << 28]),
    ("dot", dot, [1 << 25, 1 << 28]),
    ("matmul", matmul, [1024, 4096]),
    ("nbody", nbody, [8192, 131_072]),
    ("jacobi", jacobi, [2048, 8192]),
    ("histogram", histogram, [1 << 24, 1 << 28]),
    ("transcend", transcend, [1 << 22, 1 << 27]),
    ("mandelbrot", mandelbrot, [1024, 8192]),
    ("pipeline", pipeline, [1 << 24, 1 << 28]),
    ("cg", cg, [512, 2048]),
];

fn chain(gpu: &Gpu, n: usize) -> Outcome {
    let a = gpu.zeros::<u32>(64);
    let step = gpu.kernel(shader!("step"), "main", &[&a]);
    let run = |pass: &mut ComputePass<'_>| (0..n as u32).for_each(|k| step.dispatch(pass, [1, 1], &[k]));
    gpu.outcome::<u32>(gpu.time_after(|encoder| encoder.clear_buffer(&a, 0, None), run), &[a])
}

fn roundtrip(gpu: &Gpu, n: usize) -> Outcome {
    let a = gpu.zeros::<u32>(64);
    let (step, staging) = (gpu.kernel(shader!("step"), "main", &[&a]), gpu.staging(&a));
    let run = |(): &mut ()| {
        let mut seen = 1;
        for _ in 0..n {
            let record = |encoder: &mut CommandEncoder| step.dispatch(&mut begin_pass(encoder), [1, 1], &[seen]);
            seen = gpu.read_after::<u32>(record, &a, &staging)[1] >> 3;
        }
    };
    gpu.outcome::<u32>(median_ms(&mut (), |()| gpu.run(|encoder| encoder.clear_buffer(&a, 0, None)), run), &[a])
}

fn doubles(gpu: &Gpu, n: usize, salt: u32) -> Vec<Buffer> {
    uniform_parts(n, salt, gpu.most_bytes()).map(|part| gpu.upload(&part)).collect()
}

fn triad(gpu: &Gpu, n: usize) -> Outcome {
    let (b, c) = (doubles(gpu, n, 1), doubles(gpu, n, 2));
    let length = n / b.len();
    let a: Vec<Buffer> = b.iter().map(|_| gpu.zeros::<f64>(length)).collect();
    let parts: Vec<Kernel> =
        (0..a.len()).map(|i| gpu.kernel(shader!("triad"), "main", &[&b[i], &c[i], &a[i]])).collect();
    gpu.outcome::<f64>(gpu.time(|pass| parts.iter().for_each(|part| part.each(pass, length, &[]))), &a)
}

/// An inner product. WGSL has no atomics on `f64`, so a second kernel adds up the work-groups' sums.
struct Inner {
    parts: Vec<Kernel>,
    total: Kernel,
}

impl Inner {
    const GROUPS: u32 = 1056;

    fn new(gpu: &Gpu, a: &[Buffer], b: &[Buffer], result: &Buffer) -> Self {
        let sums = gpu.zeros::<f64>(a.len() * Self::GROUPS as usize);
        let parts = a.iter().zip(b).map(|(a, b)| gpu.kernel(shader!("inner"), "products", &[a, &sums, b])).collect();
        Self { parts, total: gpu.kernel(shader!("inner"), "total", &[&sums, result]) }
    }

    fn dispatch(&self, pass: &mut ComputePass<'_>) {
        for (part, index) in self.parts.iter().zip(0..) {
            part.dispatch(pass, [Self::GROUPS, 1], &[index * Self::GROUPS]);
        }
        self.total.dispatch(pass, [1, 1], &[]);
    }
}

fn dot(gpu: &Gpu, n: usize) -> Outcome {
    let sum = gpu.zeros::<f64>(1);
    let inner = Inner::new(gpu, &doubles(gpu, n, 1), &doubles(gpu, n, 2), &sum);
    gpu.outcome::<f64>(gpu.time(|pass| inner.dispatch(pass)), &[sum])
}

fn matmul(gpu: &Gpu, n: usize) -> Outcome {
    let (c, a, b) = (gpu.zeros::<f32>(n * n), gpu.uniform(n * n, 1), gpu.uniform(n * n, 2));
    let kernel = gpu.kernel(shader!("matmul"), "main", &[&a, &b, &c]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.dispatch(pass, [n as u32 / 16; 2], &[n as u32])), &[c])
}

fn nbody(gpu: &Gpu, n: usize) -> Outcome {
    let (force, [x, y, z]) = (gpu.zeros::<f32>(n), [1, 2, 3].map(|salt| gpu.uniform(n, salt)));
    let kernel = gpu.kernel(shader!("nbody"), "main", &[&x, &y, &z, &force]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each(pass, n, &[n as u32])), &[force])
}

fn jacobi(gpu: &Gpu, n: usize) -> Outcome {
    let (first, [a, b]) = (gpu.uniform(n * n, 1), [(); 2].map(|()| gpu.zeros::<f32>(n * n)));
    let there = gpu.kernel(shader!("jacobi"), "main", &[&a, &b]);
    let (sweeps, n) = ([gpu.rebind(&there, &[&b, &a]), there], n as u32);
    let ms = gpu.time_after(
        |encoder| [&a, &b].into_iter().for_each(|to| copy(encoder, &first, to)),
        |pass| (1..=50).for_each(|k| sweeps[k % 2].dispatch(pass, [n / 256, n - 2], &[n])),
    );
    gpu.outcome::<f32>(ms, &[a])
}

fn histogram(gpu: &Gpu, n: usize) -> Outcome {
    let (values, bins) = (gpu.collect(word_values(n, 1)), gpu.zeros::<u32>(256));
    let kernel = gpu.kernel(shader!("histogram"), "main", &[&values, &bins]);
    let ms = gpu.time_after(|encoder| encoder.clear_buffer(&bins, 0, None), |pass| kernel.each(pass, n / 64, &[]));
    gpu.outcome::<u32>(ms, &[bins])
}

fn transcend(gpu: &Gpu, n: usize) -> Outcome {
    let (o, a, b) = (gpu.zeros::<f32>(n), gpu.uniform(n, 1), gpu.uniform(n, 2));
    let kernel = gpu.kernel(shader!("maps"), "transcend", &[&a, &b, &o]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each(pass, n, &[])), &[o])
}

fn mandelbrot(gpu: &Gpu, n: usize) -> Outcome {
    let (o, pixel) = (gpu.zeros::<u32>(n * n), 2.5 / n as f32);
    let kernel = gpu.kernel(shader!("mandelbrot"), "main", &[&o]);
    gpu.outcome::<u32>(gpu.time(|pass| kernel.each(pass, n * n, &[n as u32, pixel.to_bits()])), &[o])
}

fn pipeline(gpu: &Gpu, n: usize) -> Outcome {
    let ([o, s, t], a, b) = ([(); 3].map(|()| gpu.zeros::<f32>(n)), gpu.uniform(n, 1), gpu.uniform(n, 2));
    let buffers = [[&a, &b, &s], [&s, &a, &t], [&t, &b, &s], [&s, &a, &t], [&t, &b, &s], [&s, &a, &o]];
    let stages: Vec<Kernel> = buffers
        .iter()
        .zip(1..)
        .map(|(buffers, k)| gpu.kernel(shader!("maps"), &format!("stage{k}"), buffers))
        .collect();
    gpu.outcome::<f32>(gpu.time(|pass| stages.iter().for_each(|stage| stage.each(pass, n, &[]))), &[o])
}

/// The five-point Laplacian of a square grid: where each row starts, the columns, and the values.
fn laplacian(gpu: &Gpu, side: u32) -> [Buffer; 3] {
    let (mut start, mut column, mut value) = (vec![0], Vec::new(), Vec::new());
    for i in 0..side * side {
        let (y, x) = (i / side, i % side);
        let before = [(y > 0).then(|| i - side), (x > 0).then(|| i - 1)];
        let after = [(x + 1 < side).then_some(i + 1), (y + 1 < side).then_some(i + side)];
        for at in before.into_iter().chain([Some(i)]).chain(after).flatten() {
            column.push(at);
            value.push(if at == i { 4.0f64 } else { -1.0 });
        }
        start.push(column.len() as u32);
    }
    [gpu.upload(&start), gpu.upload(&column), gpu.upload(&value)]
}

fn cg(gpu: &Gpu, side: usize) -> Outcome {
    let (n, [start, column, value]) = (side * side, laplacian(gpu, side as u32));
    let (rhs, [x, r, p, w]) = (gpu.collect(uniform_values(n, 1).map(f64::from)), [(); 4].map(|()| gpu.zeros::<f64>(n)));
    let [even, odd, pw] = [(); 3].map(|()| gpu.zeros::<f64>(1));
    let inner = |a: &Buffer, b: &Buffer, sum| Inner::new(gpu, std::slice::from_ref(a), std::slice::from_ref(b), sum);
    let (multiply, p_by_w) =
        (gpu.kernel(shader!("multiply"), "main", &[&start, &column, &value, &p, &w]), inner(&p, &w, &pw));
    // The old and the new norm change places at each step.
    let steps = [(&even, &odd), (&odd, &even)].map(|(rr, next)| {
        let advance = gpu.kernel(shader!("advance"), "main", &[rr, &pw, &p, &w, &x, &r]);
        (advance, inner(&r, &r, next), gpu.kernel(shader!("turn"), "main", &[next, rr, &r, &p]))
    });
    let first_norm = inner(&r, &r, &even);
    let reset = |encoder: &mut CommandEncoder| {
        encoder.clear_buffer(&x, 0, None);
        copy(encoder, &rhs, &r);
        copy(encoder, &rhs, &p);
        first_norm.dispatch(&mut begin_pass(encoder));
    };
    let ms = gpu.time_after(reset, |pass| {
        for (advance, norm, turn) in steps.iter().cycle().take(100) {
            multiply.each(pass, n, &[]);
            p_by_w.dispatch(pass);
            advance.each(pass, n, &[]);
            norm.dispatch(pass);
            turn.each(pass, n, &[]);
        }
    });
    gpu.outcome::<f64>(ms, &[x])
}
