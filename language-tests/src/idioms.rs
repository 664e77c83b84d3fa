//! Three kernels, each written once with indices and once with iterators and enums. A test compares their results and
//! their checks, and a benchmark their speed.
#![allow(clippy::pedantic, clippy::nursery, clippy::needless_range_loop, reason = "each form is written plainly")]

use falx::prelude::*;
use falx::{Launch, LaunchRange, Result};

/// The length of a row, and the side of a picture.
const WIDTH: usize = 1024;
const DIMENSIONS: usize = 4;
const CENTRES: usize = 32;
const WEIGHTS: [[f32; 3]; 3] = [[0.5, 1.0, 0.25], [2.0, 4.0, 3.0], [0.75, 1.5, 0.125]];

#[kernel]
fn dot_indexed(it: Item, rows: &[f32], vector: &[f32], out: &mut [f32]) {
    let (start, mut sum) = (it.index() * vector.len(), 0.0);
    for k in 0..vector.len() {
        sum += rows[start + k] * vector[k];
    }
    out[it.index()] = sum;
}

#[kernel]
fn dot_idiomatic(it: Item, rows: &[f32], vector: &[f32], out: &mut [f32]) {
    let row = &rows[it.index() * vector.len()..][..vector.len()];
    out[it.index()] = row.iter().zip(vector).map(|(a, b)| a * b).sum();
}

#[kernel]
fn stencil_indexed(it: Item<2>, picture: &[f32], out: &mut [f32]) {
    let ([y, x], [height, width], mut sum) = (it.id(), it.range(), 0.0);
    for dy in 0..3 {
        for dx in 0..3 {
            if y + dy >= 1 && y + dy <= height && x + dx >= 1 && x + dx <= width {
                sum += WEIGHTS[dy][dx] * picture[(y + dy - 1) * width + (x + dx - 1)];
            }
        }
    }
    out[y * width + x] = sum;
}

#[device]
enum Tap {
    Outside,
    Inside { at: usize, weight: f32 },
}

#[kernel]
fn stencil_idiomatic(it: Item<2>, picture: &[f32], out: &mut [f32]) {
    let ([y, x], [height, width]) = (it.id(), it.range());
    let taps = (0..3).flat_map(|dy| (0..3).map(move |dx| (dy, dx))).map(|(dy, dx)| {
        if (1..=height).contains(&(y + dy)) && (1..=width).contains(&(x + dx)) {
            Tap::Inside { at: (y + dy - 1) * width + (x + dx - 1), weight: WEIGHTS[dy][dx] }
        } else {
            Tap::Outside
        }
    });
    out[y * width + x] = taps.fold(0.0, |sum, tap| match tap {
        Tap::Inside { at, weight } => sum + weight * picture[at],
        Tap::Outside => sum,
    });
}

#[kernel]
fn kmeans_indexed(it: Item, points: &[f32], centres: &[f32], out: &mut [f32]) {
    let (mut nearest, mut least) = (0, f32::INFINITY);
    for centre in 0..centres.len() / DIMENSIONS {
        let mut distance = 0.0;
        for d in 0..DIMENSIONS {
            let gap = centres[centre * DIMENSIONS + d] - points[it.index() * DIMENSIONS + d];
            distance += gap * gap;
        }
        if distance < least {
            (nearest, least) = (centre, distance);
        }
    }
    out[it.index()] = nearest as f32;
}

#[kernel]
fn kmeans_idiomatic(it: Item, points: &[f32], centres: &[f32], out: &mut [f32]) {
    let point = &points[it.index() * DIMENSIONS..][..DIMENSIONS];
    let distance = |centre: &[f32]| centre.iter().zip(point).map(|(c, p)| (c - p) * (c - p)).sum::<f32>();
    let distances = centres.chunks_exact(DIMENSIONS).map(distance).enumerate();
    let (nearest, _) = distances.fold((0, f32::INFINITY), |best, next| if next.1 < best.1 { next } else { best });
    out[it.index()] = nearest as f32;
}

/// Takes one workload.
pub trait Visit {
    /// `forms` are its indexed and its idiomatic launch, which both write to `out`.
    fn visit<I>(
        &mut self,
        name: &str,
        range: impl LaunchRange<I> + Copy,
        forms: [Launch<'_, I>; 2],
        out: &Buffer<f32>,
    ) -> Result<()>;
}

/// Visits each workload, on `rows` rows of data.
pub fn each_workload(rows: usize, visitor: &mut impl Visit) -> Result<()> {
    let numbers =
        |len: usize| Buffer::from((0..len).map(|k| (k * 7919 % 1009) as f32 / 64.0 + 0.5).collect::<Vec<f32>>());
    let (data, vector, centres) = (numbers(rows * WIDTH), numbers(WIDTH), numbers(CENTRES * DIMENSIONS));
    let out = Buffer::new(rows * WIDTH);
    visitor.visit("dot", [rows], [dot_indexed(&data, &vector, &out), dot_idiomatic(&data, &vector, &out)], &out)?;
    visitor.visit("stencil", [rows, WIDTH], [stencil_indexed(&data, &out), stencil_idiomatic(&data, &out)], &out)?;
    let forms = [kmeans_indexed(&data, &centres, &out), kmeans_idiomatic(&data, &centres, &out)];
    visitor.visit("kmeans", [rows * WIDTH / DIMENSIONS], forms, &out)
}
