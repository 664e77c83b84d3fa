//! The group `field`, with the launches of `field.cpp`.

use std::f64::consts::PI;

use crate::gpu::{Gpu, copy, shader};
use crate::standalone::{Outcome, Workload, uniform_values, word_values};

pub const ALL: [Workload<Gpu>; 8] = [
    ("median", median, [2048, 8192]),
    ("moldyn", moldyn, [1 << 16, 1 << 21]),
    ("lbm", lbm, [500, 4000]),
    ("blackscholes", blackscholes, [1 << 22, 1 << 26]),
    ("montecarlo", montecarlo, [1 << 16, 1 << 22]),
    ("needle", needle, [2048, 8192]),
    ("fft", fft, [1 << 20, 1 << 24]),
    ("atax", atax, [4000, 16_000]),
];

fn median(gpu: &Gpu, n: usize) -> Outcome {
    let (input, output) = (gpu.uniform(n * n, 1), gpu.zeros::<f32>(n * n));
    let kernel = gpu.kernel(shader!("median"), "main", &[&input, &output]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each_in_plane(pass, [n, n], &[n as u32])), &[output])
}

fn moldyn(gpu: &Gpu, n: usize) -> Outcome {
    let near = word_values(64 * n, 2).enumerate().map(|(k, word)| ((k % n + word as usize % 512) % n) as u32);
    let (atoms, neighbours, forces) = (gpu.uniform(4 * n, 1), gpu.collect(near), gpu.zeros::<f32>(4 * n));
    let kernel = gpu.kernel(shader!("moldyn"), "main", &[&atoms, &neighbours, &forces]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each(pass, n, &[n as u32])), &[forces])
}

fn lbm(gpu: &Gpu, n: usize) -> Outcome {
    let start = gpu.collect(uniform_values(9 * n * n, 1).map(|f| 1.0 + 0.125 * f));
    let [a, b] = [(); 2].map(|()| gpu.zeros::<f32>(9 * n * n));
    let there = gpu.kernel(shader!("lbm"), "main", &[&a, &b]);
    let steps = [&there, &gpu.rebind(&there, &[&b, &a])];
    let ms = gpu.time_after(
        |encoder| copy(encoder, &start, &a),
        |pass| (0..10).for_each(|k| steps[k % 2].each_in_plane(pass, [n, n], &[n as u32])),
    );
    gpu.outcome::<f32>(ms, &[a])
}

fn blackscholes(gpu: &Gpu, n: usize) -> Outcome {
    let ([spots, strikes, years], prices) = ([1, 2, 3].map(|salt| gpu.uniform(n, salt)), gpu.zeros::<f32>(n));
    let kernel = gpu.kernel(shader!("blackscholes"), "main", &[&spots, &strikes, &years, &prices]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each(pass, n, &[])), &[prices])
}

fn montecarlo(gpu: &Gpu, n: usize) -> Outcome {
    let (seeds, payoffs) = (gpu.collect(word_values(n, 1)), gpu.zeros::<f32>(n));
    let kernel = gpu.kernel(shader!("montecarlo"), "main", &[&seeds, &payoffs]);
    gpu.outcome::<f32>(gpu.time(|pass| kernel.each(pass, n, &[])), &[payoffs])
}

fn needle(gpu: &Gpu, n: usize) -> Outcome {
    let [a, b] = [1, 2].map(|salt| gpu.collect(word_values(n, salt).map(|word| word % 20)));
    let table = gpu.collect(word_values(400, 3).map(|word| (word % 11) as i32 - 4));
    let (score, blocks) = (gpu.zeros::<i32>((n + 1) * (n + 1)), n / 8);
    let kernel = gpu.kernel(shader!("needle"), "main", &[&a, &b, &table, &score]);
    let ms = gpu.time(|pass| {
        for diagonal in 0..2 * blocks - 1 {
            let first = (diagonal + 1).saturating_sub(blocks);
            let count = (diagonal + 1).min(blocks) - first;
            kernel.each(pass, count, &[n + 1, diagonal, first, count].map(|scalar| scalar as u32));
        }
    });
    gpu.outcome::<i32>(ms, &[score])
}

fn fft(gpu: &Gpu, n: usize) -> Outcome {
    let angles = (0..2048).map(|k| PI * f64::from(k) / 2048.0);
    let twiddles = gpu.collect(angles.flat_map(|angle| [angle.cos() as f32, -angle.sin() as f32]));
    let (start, [a, b]) = (gpu.uniform(2 * n, 1), [(); 2].map(|()| gpu.zeros::<f32>(2 * n)));
    let there = gpu.kernel(shader!("fft"), "main", &[&twiddles, &a, &b]);
    let stages = [&there, &gpu.rebind(&there, &[&twiddles, &b, &a])];
    let ms = gpu.time_after(
        |encoder| copy(encoder, &start, &a),
        |pass| (0..12).for_each(|k| stages[k % 2].each_in_plane(pass, [n / 4096, 2048], &[1 << k])),
    );
    gpu.outcome::<f32>(ms, &[a])
}

fn atax(gpu: &Gpu, n: usize) -> Outcome {
    let (a, x, [middle, y]) = (gpu.uniform(n * n, 1), gpu.uniform(n, 2), [(); 2].map(|()| gpu.zeros::<f32>(n)));
    let by_rows = gpu.kernel(shader!("atax"), "by_rows", &[&a, &x, &middle]);
    let by_columns = gpu.kernel(shader!("atax"), "by_columns", &[&a, &middle, &y]);
    let ms = gpu.time(|pass| {
        by_rows.each(pass, n, &[n as u32]);
        by_columns.each(pass, n, &[n as u32]);
    });
    gpu.outcome::<f32>(ms, &[y])
}
