//! The group `field`: common kernels, written plainly, with no thought for the compiler. Their peer is
//! `peers/field.cpp`. Do not tune these kernels: they measure what the compiler makes of ordinary code.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, uniform, uniform_values, word_values, words};

pub const ALL: [Workload; 8] = [
    Workload { name: "median", run: median, sizes: [2048, 8192] },
    Workload { name: "moldyn", run: moldyn, sizes: [1 << 16, 1 << 21] },
    Workload { name: "lbm", run: lbm, sizes: [500, 4000] },
    Workload { name: "blackscholes", run: blackscholes, sizes: [1 << 22, 1 << 26] },
    Workload { name: "montecarlo", run: montecarlo, sizes: [1 << 16, 1 << 22] },
    Workload { name: "needle", run: needle, sizes: [2048, 8192] },
    Workload { name: "fft", run: fft, sizes: [1 << 20, 1 << 24] },
    Workload { name: "atax", run: atax, sizes: [4000, 16000] },
];

#[kernel]
fn median_filter(it: Item<2>, input: &Grid<f32, 2>, output: &mut Grid<f32, 2>) {
    let ([y, x], [height, width]) = (it.id(), input.shape());
    let mut v = [0.0; 9];
    for dy in 0..3 {
        for dx in 0..3 {
            v[dy * 3 + dx] = input[[(y + dy).clamp(1, height) - 1, (x + dx).clamp(1, width) - 1]];
        }
    }
    for a in 0..5 {
        for b in a + 1..9 {
            (v[a], v[b]) = (f32::min(v[a], v[b]), f32::max(v[a], v[b]));
        }
    }
    output[[y, x]] = v[4];
}

fn median(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, output) = (Buffer::from_vec([n, n], uniform_values(n * n, 1).collect())?, Buffer::new([n, n]));
    Outcome::of(h.time(|q| q.parallel_for([n, n], median_filter(&input, &output)))?, &output)
}

#[device]
#[derive(Element, Clone, Copy)]
#[repr(C)]
struct Atom {
    x: f32,
    y: f32,
    z: f32,
    w: f32,
}

#[kernel]
fn forces(it: Item, atoms: &[Atom], neighbours: &[u32], output: &mut [Atom]) {
    let i = it.index();
    let (me, mut f) = (atoms[i], Atom { x: 0.0, y: 0.0, z: 0.0, w: 0.0 });
    for k in 0..64 {
        let other = atoms[neighbours[k * atoms.len() + i] as usize];
        let (dx, dy, dz) = (me.x - other.x, me.y - other.y, me.z - other.z);
        let r2 = dx * dx + dy * dy + dz * dz;
        if r2 < 1.0 {
            let inverse = 1.0 / (r2 + 0.5);
            let sixth = inverse * inverse * inverse;
            let push = (1.0 - r2) * inverse * sixth * (1.5 * sixth - 0.2) * other.w;
            f.x += dx * push;
            f.y += dy * push;
            f.z += dz * push;
            f.w += push;
        }
    }
    output[i] = f;
}

fn moldyn(h: &Harness, n: usize) -> Result<Outcome> {
    let near = word_values(64 * n, 2).enumerate().map(|(k, word)| ((k % n + word as usize % 512) % n) as u32);
    let (atoms, neighbours, output) = (uniform::<f32>(4 * n, 1), Buffer::from_iter(near), Buffer::<f32>::new(4 * n));
    Outcome::of(
        h.time(|q| q.parallel_for(n, forces(atoms.reinterpret()?, &neighbours, output.reinterpret()?)))?,
        &output,
    )
}

const CX: [i32; 9] = [0, 1, 0, -1, 0, 1, -1, -1, 1];
const CY: [i32; 9] = [0, 0, 1, 0, -1, 1, 1, -1, -1];
const WEIGHT: [f32; 9] = [16.0, 4.0, 4.0, 4.0, 4.0, 1.0, 1.0, 1.0, 1.0];

#[kernel]
fn collide(it: Item<2>, input: &Grid<f32, 3>, output: &mut Grid<f32, 3>) {
    let ([y, x], last) = (it.id(), input.shape()[1] as i32 - 1);
    let (mut f, mut density, mut ux, mut uy) = ([0.0f32; 9], 0.0, 0.0, 0.0);
    for k in 0..9 {
        f[k] = input[[k, (y as i32 - CY[k]).clamp(0, last) as usize, (x as i32 - CX[k]).clamp(0, last) as usize]];
        density += f[k];
        ux += f[k] * CX[k] as f32;
        uy += f[k] * CY[k] as f32;
    }
    ux /= density;
    uy /= density;
    for k in 0..9 {
        let along = 3.0 * (ux * CX[k] as f32 + uy * CY[k] as f32);
        let rest = WEIGHT[k] / 36.0 * density * (1.0 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy));
        output[[k, y, x]] = f[k] + 0.8 * (rest - f[k]);
    }
}

fn lbm(h: &Harness, n: usize) -> Result<Outcome> {
    let start = Buffer::from_vec([9, n, n], uniform_values(9 * n * n, 1).map(|f| 1.0 + 0.125 * f).collect())?;
    let (a, b) = (Buffer::new([9, n, n]), Buffer::new([9, n, n]));
    let steps = |q: &Queue| {
        (0..5)
            .flat_map(|_| [(&a, &b), (&b, &a)])
            .try_for_each(|(from, to)| q.parallel_for([n, n], collide(from, to)).map(drop))
    };
    Outcome::of(h.time_after(|q| q.copy(&start, &a), steps)?, &a)
}

#[device]
fn normal_cdf(x: f32) -> f32 {
    0.5 * falx::math::erfc(x * -std::f32::consts::FRAC_1_SQRT_2)
}

#[kernel]
fn price(it: Item, spots: &[f32], strikes: &[f32], years: &[f32], output: &mut [f32]) {
    let i = it.index();
    let (spot, strike, t) = (20.0 + 80.0 * spots[i], 20.0 + 80.0 * strikes[i], 0.25 + 4.0 * years[i]);
    let spread = 0.3 * t.sqrt();
    let d = ((spot / strike).ln() + 0.065 * t) / spread;
    output[i] = spot * normal_cdf(d) - strike * (-0.02 * t).exp() * normal_cdf(d - spread);
}

fn blackscholes(h: &Harness, n: usize) -> Result<Outcome> {
    let ([spots, strikes, years], output) = ([1, 2, 3].map(|salt| uniform::<f32>(n, salt)), Buffer::new(n));
    Outcome::of(h.time(|q| q.parallel_for(n, price(&spots, &strikes, &years, &output)))?, &output)
}

#[device]
fn draw(state: &mut u64) -> f32 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    ((*state >> 40) as u32 + 1) as f32 / 16777216.0
}

#[kernel]
fn walk(it: Item, seeds: &[u32], output: &mut [f32]) {
    let (mut state, mut spot, mut total) = (seeds[it.index()] as u64, 100.0f32, 0.0f32);
    for _ in 0..64 {
        let radius = (-2.0 * draw(&mut state).ln()).sqrt();
        spot *= (0.025 * radius * (std::f32::consts::TAU * draw(&mut state)).cos()).exp();
        total += spot;
    }
    output[it.index()] = (total / 64.0 - 80.0).max(0.0);
}

fn montecarlo(h: &Harness, n: usize) -> Result<Outcome> {
    let (seeds, output) = (words(n, 1), Buffer::new(n));
    Outcome::of(h.time(|q| q.parallel_for(n, walk(&seeds, &output)))?, &output)
}

#[kernel]
fn align(
    it: Item,
    diagonal: usize,
    first: usize,
    a: &[u32],
    b: &[u32],
    table: &Grid<i32, 2>,
    score: &mut Grid<i32, 2>,
) {
    let (top, left) = ((first + it.index()) * 8, (diagonal - first - it.index()) * 8);
    for y in top..top + 8 {
        for x in left..left + 8 {
            let gap = score[[y, x + 1]].max(score[[y + 1, x]]) - 3;
            score[[y + 1, x + 1]] = (score[[y, x]] + table[[a[y] as usize, b[x] as usize]]).max(gap);
        }
    }
}

fn needle(h: &Harness, n: usize) -> Result<Outcome> {
    let [a, b] = [1, 2].map(|salt| Buffer::from_iter(word_values(n, salt).map(|word| word % 20)));
    let table = Buffer::from_vec([20, 20], word_values(400, 3).map(|word| (word % 11) as i32 - 4).collect())?;
    let score = Buffer::new([n + 1, n + 1]);
    let wave = |q: &Queue, diagonal: usize| {
        let first = (diagonal + 1).saturating_sub(n / 8);
        q.parallel_for((diagonal + 1).min(n / 8) - first, align(diagonal, first, &a, &b, &table, &score)).map(drop)
    };
    Outcome::of(h.time(|q| (0..(n / 4).saturating_sub(1)).try_for_each(|diagonal| wave(q, diagonal)))?, &score)
}

#[device]
#[derive(Element, Clone, Copy)]
#[repr(C)]
struct Complex {
    re: f32,
    im: f32,
}

#[kernel]
fn butterflies(it: Item<2>, span: usize, twiddles: &[Complex], input: &[Complex], output: &mut [Complex]) {
    let [row, i] = it.id();
    let k = i & (span - 1);
    let (w, a, b) = (twiddles[k * (2048 / span)], input[row * 4096 + i], input[row * 4096 + i + 2048]);
    let (t, to) = (Complex { re: w.re * b.re - w.im * b.im, im: w.re * b.im + w.im * b.re }, row * 4096 + 2 * i - k);
    output[to] = Complex { re: a.re + t.re, im: a.im + t.im };
    output[to + span] = Complex { re: a.re - t.re, im: a.im - t.im };
}

fn fft(h: &Harness, n: usize) -> Result<Outcome> {
    let angles = (0..2048).map(|k| std::f64::consts::PI * f64::from(k) / 2048.0);
    let twiddles = Buffer::from_iter(angles.map(|a| Complex { re: a.cos() as f32, im: -a.sin() as f32 }));
    let (start, a, b) = (uniform::<f32>(2 * n, 1), Buffer::<f32>::new(2 * n), Buffer::<f32>::new(2 * n));
    let pass = |q: &Queue, k: usize| {
        let (from, to) = if k.is_multiple_of(2) { (&a, &b) } else { (&b, &a) };
        q.parallel_for([n / 4096, 2048], butterflies(1 << k, &twiddles, from.reinterpret()?, to.reinterpret()?))
            .map(drop)
    };
    Outcome::of(h.time_after(|q| q.copy(&start, &a), |q| (0..12).try_for_each(|k| pass(q, k)))?, &a)
}

#[kernel]
fn times_vector(it: Item, a: &Grid<f32, 2>, x: &[f32], output: &mut [f32]) {
    let mut sum = 0.0;
    for k in 0..x.len() {
        sum += a[[it.index(), k]] * x[k];
    }
    output[it.index()] = sum;
}

#[kernel]
fn transposed_times_vector(it: Item, a: &Grid<f32, 2>, x: &[f32], output: &mut [f32]) {
    let mut sum = 0.0;
    for k in 0..x.len() {
        sum += a[[k, it.index()]] * x[k];
    }
    output[it.index()] = sum;
}

fn atax(h: &Harness, n: usize) -> Result<Outcome> {
    let (a, x) = (Buffer::from_vec([n, n], uniform_values(n * n, 1).collect())?, uniform::<f32>(n, 2));
    let (middle, y) = (Buffer::new(n), Buffer::new(n));
    let ms = h.time(|q| {
        q.parallel_for(n, times_vector(&a, &x, &middle))?;
        q.parallel_for(n, transposed_times_vector(&a, &middle, &y))
    })?;
    Outcome::of(ms, &y)
}
