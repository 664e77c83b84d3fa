//! Finds the edges in a picture: grey, blur, Sobel, and scale by the maximum.
//!
//! `cargo run --release --example edges [-- IN OUT]`. With no arguments it draws its own input and writes `edges.png`.
//! Nothing waits between the kernels: their order comes from the buffers that they name.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use falx::prelude::*;
use image::{DynamicImage, GrayImage, ImageDecoder, ImageFormat, ImageReader, Limits};

/// Red, green, blue and alpha.
type Pixel = [u16; 4];
const FULL: u16 = u16::MAX;

/// A binomial filter, which is close to a Gaussian.
const WEIGHTS: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

/// Paints the Mandelbrot set, in bands of colour.
#[kernel]
fn draw(it: Item<2>, picture: &mut Grid<Pixel, 2>) {
    let ([row, column], [height, width]) = (it.id(), it.range());
    let scale = 2.5 / height as f32;
    let (re, im) = ((column as f32 - 0.7 * width as f32) * scale, (row as f32 - 0.5 * height as f32) * scale);
    let (mut x, mut y, mut steps) = (0.0, 0.0, 0u16);
    while steps < 32 && x * x + y * y <= 4.0 {
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
        steps += 1;
    }
    let [red, green, blue] = if steps == 32 { [0; 3] } else { [steps * 8, 128 + steps % 2 * 64, 255 - steps * 4] };
    picture[it.id()] = [red * 257, green * 257, blue * 257, FULL];
}

/// The brightness of the picture as it looks on a plain background.
#[kernel]
fn grey(it: Item<2>, background: f32, picture: &Grid<Pixel, 2>, out: &mut Grid<f32, 2>) {
    let [red, green, blue, alpha] = picture[it.id()];
    let brightness = 0.299 * f32::from(red) + 0.587 * f32::from(green) + 0.114 * f32::from(blue);
    let opacity = f32::from(alpha) / f32::from(FULL);
    out[it.id()] = opacity * brightness + (1.0 - opacity) * background;
}

/// Returns the pixel at an offset from the work-item's own, clamped to the image.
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

/// Finds the strength of the edge at each pixel, and stores it if it exceeds the strength that `out` holds.
#[kernel]
fn sobel(it: Item<2>, image: &Grid<f32, 2>, out: &mut Grid<f32, 2>, strongest: &mut Reducer<f32, Max>) {
    let at = |down, right| near(image, it, down, right);
    let across = (at(-1, 1) + 2.0 * at(0, 1) + at(1, 1)) - (at(-1, -1) + 2.0 * at(0, -1) + at(1, -1));
    let along = (at(1, -1) + 2.0 * at(1, 0) + at(1, 1)) - (at(-1, -1) + 2.0 * at(-1, 0) + at(-1, 1));
    let strength = (across * across + along * along).sqrt();
    out[it.id()] = strength.max(out[it.id()]);
    strongest.combine(strength);
}

/// Scales the strongest edge to 255. A flat picture gives 0 / 0, which `as` turns into 0.
#[kernel]
fn scale(it: Item<2>, image: &Grid<f32, 2>, strongest: &[f32], out: &mut Grid<u8, 2>) {
    out[it.id()] = (image[it.id()] / strongest[0] * 255.0).round() as u8;
}

fn edges(queue: &Queue, picture: &Buffer<Pixel, 2>) -> falx::Result<Vec<u8>> {
    let shape = picture.shape();
    let [a, b, strength] = [(); 3].map(|()| Buffer::<f32, 2>::new(shape));
    let (strongest, out) = (Buffer::<f32>::new(1), Buffer::<u8, 2>::new(shape));
    // In a transparent picture, a background hides the shapes of its own colour, so this tries both black and white.
    for background in [0.0, f32::from(FULL)] {
        queue.parallel_for(shape, grey(background, picture, &a))?;
        queue.parallel_for(shape, blur(0, 1, &a, &b))?;
        queue.parallel_for(shape, blur(1, 0, &b, &a))?;
        queue.parallel_for(shape, sobel(&a, &strength, &strongest))?;
    }
    queue.parallel_for(shape, scale(&strength, &strongest, &out))?;
    out.into_vec()
}

/// Reads a PNG or a JPEG, whatever its extension, and turns it as its EXIF orientation says.
fn read(path: &Path) -> Result<Buffer<Pixel, 2>, Box<dyn Error>> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    let shape = [image.height() as usize, image.width() as usize];
    Ok(Buffer::from_vec(shape, image.into_rgba16().pixels().map(|pixel| pixel.0).collect())?)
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
mod tests;
