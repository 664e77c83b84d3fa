//! The group `unseen`: plain kernels of kinds that the optimiser was not designed round. Their peer is
//! `peers/unseen.cpp`. Tune neither these kernels nor the compiler for them.

use falx::Result;
use falx::prelude::*;
use falx_bench::harness::{Harness, Outcome, Workload, uniform, uniform_values, word_values, words};

pub const ALL: [Workload; 4] = [
    Workload { name: "search", run: search, sizes: [1 << 20, 1 << 25] },
    Workload { name: "crc", run: crc, sizes: [1 << 17, 1 << 22] },
    Workload { name: "rays", run: rays, sizes: [1000, 6000] },
    Workload { name: "warp", run: warp, sizes: [2000, 12000] },
];

#[kernel]
fn lower_bound(it: Item, sorted: &[u32], keys: &[u32], places: &mut [u32]) {
    let (key, mut low, mut high) = (keys[it.index()], 0, sorted.len());
    while low < high {
        let middle = (low + high) / 2;
        if sorted[middle] < key { low = middle + 1 } else { high = middle }
    }
    places[it.index()] = low as u32;
}

fn search(h: &Harness, n: usize) -> Result<Outcome> {
    let mut sorted: Vec<u32> = word_values(100_000, 1).collect();
    sorted.sort_unstable();
    let (sorted, keys, places) = (Buffer::from(sorted), words(n, 2), Buffer::new(n));
    Outcome::of(h.time(|q| q.parallel_for(n, lower_bound(&sorted, &keys, &places)))?, &places)
}

const RECORD_BYTES: usize = 96;

#[kernel]
fn checksums(it: Item, table: &[u32], bytes: &[u8], sums: &mut [u32]) {
    let mut sum = u32::MAX;
    for &byte in &bytes[it.index() * RECORD_BYTES..(it.index() + 1) * RECORD_BYTES] {
        sum = table[((sum ^ byte as u32) & 255) as usize] ^ (sum >> 8);
    }
    sums[it.index()] = !sum;
}

fn crc(h: &Harness, n: usize) -> Result<Outcome> {
    let entry = |byte: u32| (0..8).fold(byte, |sum, _| (sum >> 1) ^ ((sum & 1) * 0xEDB8_8320));
    let (table, sums) = (Buffer::from_iter((0..256).map(entry)), Buffer::new(n));
    let bytes = Buffer::from_iter(word_values(n * RECORD_BYTES, 1).map(|word| word as u8));
    Outcome::of(h.time(|q| q.parallel_for(n, checksums(&table, &bytes, &sums)))?, &sums)
}

#[device]
#[derive(Element, Clone, Copy)]
#[repr(C)]
struct Sphere {
    x: f32,
    y: f32,
    z: f32,
    radius: f32,
}

#[kernel]
fn trace(it: Item<2>, spheres: &[Sphere], picture: &mut Grid<f32, 2>) {
    let ([row, column], side) = (it.id(), picture.shape()[0] as f32);
    let (u, v) = (column as f32 / side - 0.5, row as f32 / side - 0.5);
    let dz = 1.0 / (u * u + v * v + 1.0).sqrt();
    let (dx, dy, mut nearest, mut hit) = (u * dz, v * dz, f32::INFINITY, 0);
    for (k, s) in spheres.iter().enumerate() {
        let along = s.x * dx + s.y * dy + s.z * dz;
        let inside = along * along - (s.x * s.x + s.y * s.y + s.z * s.z) + s.radius * s.radius;
        if inside > 0.0 && along - inside.sqrt() < nearest {
            (nearest, hit) = (along - inside.sqrt(), k);
        }
    }
    let s = spheres[hit];
    picture[it.id()] = if nearest < f32::INFINITY { 1.0 + 0.1 * (s.z - nearest * dz) / s.radius } else { 1.0 };
}

fn rays(h: &Harness, n: usize) -> Result<Outcome> {
    let [x, y, z, radius] = [1, 2, 3, 4].map(|salt| uniform_values(48, salt));
    let sphere = |(((x, y), z), r): (((f32, f32), f32), f32)| Sphere {
        x: 4.0 * x - 2.0,
        y: 4.0 * y - 2.0,
        z: 4.0 + 2.0 * z,
        radius: 0.125 + 0.25 * r,
    };
    let (spheres, picture) = (Buffer::from_iter(x.zip(y).zip(z).zip(radius).map(sphere)), Buffer::new([n, n]));
    Outcome::of(h.time(|q| q.parallel_for([n, n], trace(&spheres, &picture)))?, &picture)
}

#[kernel]
fn rotate(it: Item<2>, cos: f32, sin: f32, input: &Grid<f32, 2>, output: &mut Grid<f32, 2>) {
    let ([row, column], last) = (it.id(), (input.shape()[0] - 2) as f32);
    let (u, v) = (column as f32 - 0.5 * last, row as f32 - 0.5 * last);
    let (x, y) = ((0.5 * last + cos * u - sin * v).clamp(0.0, last), (0.5 * last + sin * u + cos * v).clamp(0.0, last));
    let (left, top) = (x as usize, y as usize);
    let (right, down) = (x - left as f32, y - top as f32);
    let upper = input[[top, left]] * (1.0 - right) + input[[top, left + 1]] * right;
    let lower = input[[top + 1, left]] * (1.0 - right) + input[[top + 1, left + 1]] * right;
    output[it.id()] = upper * (1.0 - down) + lower * down;
}

fn warp(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, output) = (uniform::<f32>(n * n, 1), Buffer::new([n, n]));
    Outcome::of(h.time(|q| q.parallel_for([n, n], rotate(0.96, 0.28, input.reshape([n, n])?, &output)))?, &output)
}
