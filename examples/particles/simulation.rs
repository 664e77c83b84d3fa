//! Particles in orbit round a heavy centre. The inner ones go faster, which winds the disc into a spiral.

use std::f32::consts::{PI, TAU};

use falx::prelude::*;

const TIME_STEP: f32 = 0.005;
const STEPS_PER_FRAME: u32 = 16;
/// Added to the square of each distance, so that the pull stays finite at the centre.
const SOFTENING: f32 = 0.05;

/// The renderer reads this layout as a vertex.
#[derive(Clone, Copy, Element)]
#[repr(C)]
pub struct Particle {
    pub position: [f32; 2],
    pub velocity: [f32; 2],
}

/// The acceleration towards the centre, divided by the distance.
#[device]
fn pull(x: f32, y: f32) -> f32 {
    1.0 / (x * x + y * y + SOFTENING)
}

/// Where a particle is one frame later.
#[device]
pub fn advance(particle: Particle) -> Particle {
    let ([mut x, mut y], [mut vx, mut vy]) = (particle.position, particle.velocity);
    for _ in 0..STEPS_PER_FRAME {
        let kick = pull(x, y) * TIME_STEP;
        (vx, vy) = (vx - x * kick, vy - y * kick);
        (x, y) = (x + vx * TIME_STEP, y + vy * TIME_STEP);
    }
    Particle { position: [x, y], velocity: [vx, vy] }
}

#[kernel]
pub fn step(it: Item, particles: &mut [Particle]) {
    particles[it.index()] = advance(particles[it.index()]);
}

/// Particles on circular orbits, which crowd along two opposite spokes.
pub fn disc(count: usize) -> Vec<Particle> {
    let mut random = fastrand::Rng::with_seed(1);
    let particle = |index: usize| {
        let spread = (random.f32() - 0.5) * random.f32().powi(2);
        let (radius, (sin, cos)) = (0.95 * random.f32().powf(0.75), (PI * (index % 2) as f32 + TAU * spread).sin_cos());
        let (x, y) = (radius * cos, radius * sin);
        let turning = pull(x, y).sqrt();
        Particle { position: [x, y], velocity: [-y * turning, x * turning] }
    };
    (0..count).map(particle).collect()
}
