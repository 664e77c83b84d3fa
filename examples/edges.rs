//! Finds the edges in a picture: grey, blur, Sobel, and scale by the maximum.
//!
//! `cargo run --release --example edges [-- IN OUT]`. With no arguments it draws its own input and writes `edges.png`.
//! Nothing waits between the kernels: their order comes from the buffers that they name.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use falx::prelude::*;
use image::{GrayImage, ImageFormat, ImageReader};

type Pixel = [u8; 3];

/// A binomial filter, which is close to a Gaussian.
const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

/// Paints the Mandelbrot set, in bands of colour.
#[kernel]
fn draw(it: Item<2>, picture: &mut Grid<Pixel, 2>) {
    let ([row, column], [height, width]) = (it.id(), it.range());
    let scale = 2.5 / height as f32;
    let (re, im) = ((column as f32 - 0.7 * width as f32) * scale, (row as f32 - 0.5 * height as f32) * scale);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0u8);
    while steps < 32 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        steps += 1;
    }
    picture[it.id()] = if steps == 32 { [0; 3] } else { [steps * 8, 128 + steps % 2 * 64, 255 - steps * 4] };
}

#[kernel]
fn grey(it: Item<2>, picture: &Grid<Pixel, 2>, out: &mut Grid<f32, 2>) {
    let [red, green, blue] = picture[it.id()];
    out[it.id()] = 0.299 * f32::from(red) + 0.587 * f32::from(green) + 0.114 * f32::from(blue);
}

/// The pixel `down` and `right` of a work-item's, or the nearest one on the border.
#[device]
fn near(image: &Grid<f32, 2>, it: Item<2>, down: isize, right: isize) -> f32 {
    let ([row, column], [height, width]) = (it.id(), image.shape());
    image[[row.saturating_add_signed(down).min(height - 1), column.saturating_add_signed(right).min(width - 1)]]
}

/// Blurs along one direction.
#[kernel]
fn blur(it: Item<2>, down: isize, right: isize, image: &Grid<f32, 2>, out: &mut Grid<f32, 2>) {
    let mut sum = 0.0;
    for (distance, weight) in (-2..=2).zip(WEIGHTS) {
        sum += weight * near(image, it, distance * down, distance * right);
    }
    out[it.id()] = sum;
}

#[kernel]
fn sobel(it: Item<2>, image: &Grid<f32, 2>, out: &mut Grid<f32, 2>, strongest: &mut Reducer<f32, Max>) {
    let at = |down, right| near(image, it, down, right);
    let across = (at(-1, 1) + 2.0 * at(0, 1) + at(1, 1)) - (at(-1, -1) + 2.0 * at(0, -1) + at(1, -1));
    let along = (at(1, -1) + 2.0 * at(1, 0) + at(1, 1)) - (at(-1, -1) + 2.0 * at(-1, 0) + at(-1, 1));
    let strength = (across * across + along * along).sqrt();
    out[it.id()] = strength;
    strongest.combine(strength);
}

/// A flat picture gives 0 / 0, which `as` turns into 0.
#[kernel]
fn scale(it: Item<2>, image: &Grid<f32, 2>, strongest: &[f32], out: &mut Grid<u8, 2>) {
    out[it.id()] = (image[it.id()] / strongest[0] * 255.0).round() as u8;
}

fn edges(queue: &Queue, picture: &Buffer<Pixel, 2>) -> falx::Result<Vec<u8>> {
    let shape = picture.shape();
    let (a, b, strongest, out) = (Buffer::new(shape), Buffer::new(shape), Buffer::new(1), Buffer::new(shape));
    queue.parallel_for(shape, grey(picture, &a))?;
    queue.parallel_for(shape, blur(0, 1, &a, &b))?;
    queue.parallel_for(shape, blur(1, 0, &b, &a))?;
    queue.parallel_for(shape, sobel(&a, &b, &strongest))?;
    queue.parallel_for(shape, scale(&b, &strongest, &out))?;
    out.into_vec()
}

fn read(path: &Path) -> Result<Buffer<Pixel, 2>, Box<dyn Error>> {
    let image = ImageReader::open(path)?.with_guessed_format()?.decode()?.into_rgb8();
    let shape = [image.height() as usize, image.width() as usize];
    Ok(Buffer::from_vec(shape, image.pixels().map(|pixel| pixel.0).collect())?)
}

fn run(arguments: &[PathBuf]) -> Result<(), Box<dyn Error>> {
    let queue = Queue::new()?;
    let (picture, output) = match arguments {
        [input, output] => {
            (read(input).map_err(|error| format!("cannot read {}: {error}", input.display()))?, &**output)
        }
        [] => {
            let picture = Buffer::new([600, 800]);
            queue.parallel_for(picture.shape(), draw(&picture))?;
            (picture, Path::new("edges.png"))
        }
        _ => return Err("usage: edges [IN OUT]".into()),
    };
    let (start, [height, width]) = (Instant::now(), picture.shape());
    let pixels = edges(&queue, &picture)?;
    let elapsed = start.elapsed();

    let image = GrayImage::from_raw(width as u32, height as u32, pixels).ok_or("the picture changed its size")?;
    image
        .save_with_format(output, ImageFormat::Png)
        .map_err(|error| format!("cannot write {}: {error}", output.display()))?;
    println!("device: {}", queue.device());
    println!("time: {elapsed:.1?} for {width} x {height} pixels, with the kernels' builds");
    println!("wrote {}", output.display());
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(&std::env::args_os().skip(1).map(PathBuf::from).collect::<Vec<PathBuf>>());
    outcome.map_err(|error| eprintln!("edges: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
#[path = "../tests/devices/mod.rs"]
mod devices;

#[test]
fn a_step_gives_one_line_and_a_flat_picture_none() {
    devices::on_every_device(|queue| {
        let step = (0..36).map(|k| [if k % 12 < 6 { 0 } else { 200 }; 3]).collect();
        // The blurred step is 0, 1, 5, 11, 15, 16 sixteenths, so its central differences are 1, 5, 10, 10, 5, 1.
        let row = [0, 0, 0, 26, 128, 255, 255, 128, 26, 0, 0, 0];
        let found = edges(queue, &Buffer::from_vec([3, 12], step)?)?;
        assert!(found.iter().zip(row.repeat(3)).all(|(&found, row)| found.abs_diff(row) <= 1), "{found:?}");
        assert_eq!(edges(queue, &Buffer::from_vec([1, 1], vec![[9; 3]])?)?, [0]);
        Ok(())
    });
}

#[test]
fn every_device_gives_the_same_bytes() {
    let first = std::sync::OnceLock::new();
    devices::on_every_device(|queue| {
        let picture = Buffer::new([61, 83]);
        queue.parallel_for(picture.shape(), draw(&picture))?;
        let found = edges(queue, &picture)?;
        assert!(found.contains(&255) && found == *first.get_or_init(|| found.clone()));
        Ok(())
    });
}
