//! Simulates a disc of particles in Falx, and draws it with wgpu from the same memory. It opens no window.
//!
//! `cargo run --release --example particles --features wgpu [-- OUT]` writes the last frame to `particles.png`.

mod renderer;
mod simulation;

use std::error::Error;

use falx::prelude::*;
use falx::wgpu::Bridge;

use crate::renderer::{Frame, Renderer};
use crate::simulation::{Particle, disc, step};

/// Draws the particles, moves them, and so on. It yields each frame as soon as it is submitted.
///
/// Nothing here waits for wgpu. Falx holds each step back until the frame before it has been drawn.
fn animate(start: Vec<Particle>, side: u32) -> Result<impl Iterator<Item = falx::Result<Frame>>, Box<dyn Error>> {
    let instance = falx::wgpu::instance(wgpu::InstanceDescriptor::new_without_display_handle_from_env())?;
    let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
    let (gpu, gpu_queue) = pollster::block_on(adapter.request_device(&Default::default()))?;

    let bridge = Bridge::new(&gpu, &gpu_queue)?;
    let (queue, particles) = (Queue::on(bridge.device())?, Buffer::from(start));
    let renderer = Renderer::new(gpu, gpu_queue, side);
    Ok(std::iter::repeat_with(move || {
        let frame = bridge.lend(&particles, |vertices| renderer.draw(vertices))?;
        queue.parallel_for(particles.len(), step(&particles))?;
        Ok(frame)
    }))
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("particles.png".into());
    let mut frames = animate(disc(100_000), 512)?;
    let mut last = None;
    for frame in frames.by_ref().take(24) {
        last = Some(frame?);
    }
    last.expect("there are frames").read()?.save(&path)?;
    println!("wrote {}", path.display());
    Ok(())
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;
    use crate::simulation::advance;

    /// What the renderer should make of the particles, worked out with no GPU.
    fn expected(particles: &[Particle], side: u32) -> RgbaImage {
        let mut picture = RgbaImage::from_pixel(side, side, Rgba([0, 0, 0, 255]));
        for particle in particles {
            let [x, y] = particle.position.map(|at| ((at * 0.5 + 0.5) * side as f32).floor());
            if let Some(pixel) = picture.get_pixel_mut_checked(x as u32, y as u32).filter(|_| x >= 0.0 && y >= 0.0) {
                pixel.0 = [0, 1, 2, 3].map(|channel| pixel[channel].saturating_add([24, 40, 72, 0][channel]));
            }
        }
        picture
    }

    #[test]
    fn each_frame_shows_the_particles_of_its_own_step() -> Result<(), Box<dyn Error>> {
        let (mut particles, mut animation) = (disc(3000), animate(disc(3000), 128)?);
        // All are submitted before any is read.
        let frames: Vec<Frame> = animation.by_ref().take(8).collect::<falx::Result<_>>()?;
        let mut previous = expected(&[], 128);
        for (number, frame) in frames.iter().enumerate() {
            let picture = expected(&particles, 128);
            let moved = picture.pixels().zip(previous.pixels()).filter(|(now, before)| now != before).count();
            assert!(moved > 1000, "frame {number} is too like the one before to show a wrong order");
            assert!(frame.read()? == picture, "frame {number} is wrong");
            particles.iter_mut().for_each(|particle| *particle = advance(*particle));
            previous = picture;
        }
        Ok(())
    }
}
