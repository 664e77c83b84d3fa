//! The kernels. In CubeCL a work-group is a cube, and a work-item is a unit.

use cubecl::prelude::*;

/// The units of a cube that takes part in a sum.
pub const SUM_UNITS: usize = 512;

#[cube(launch)]
pub fn step(a: &mut [u32], k: u32) {
    let i = UNIT_POS as usize;
    a[i] = a[i] * 3 + k + UNIT_POS;
}

#[cube(launch)]
pub fn triad(b: &[f64], c: &[f64], a: &mut [f64]) {
    if ABSOLUTE_POS < a.len() {
        a[ABSOLUTE_POS] = b[ABSOLUTE_POS] + 0.4f64 * c[ABSOLUTE_POS];
    }
}

/// Only the result of unit 0 is the whole sum.
#[cube]
fn cube_sum(value: f64) -> f64 {
    let mut scratch = Shared::<[f64]>::new_slice(SUM_UNITS);
    let me = UNIT_POS as usize;
    scratch[me] = value;
    #[unroll]
    for level in 1..10usize {
        let half = comptime!(SUM_UNITS >> level);
        sync_cube();
        if me < half {
            let other = scratch[me + half];
            scratch[me] += other;
        }
    }
    scratch[me]
}

#[cube(launch)]
pub fn products(a: &[f64], b: &[f64], sums: &mut [f64], first_sum: usize) {
    let mut sum = 0.0f64;
    for i in range_stepped(ABSOLUTE_POS, a.len(), CUBE_COUNT * SUM_UNITS) {
        sum += a[i] * b[i];
    }
    let sum = cube_sum(sum);
    if UNIT_POS == 0 {
        sums[first_sum + CUBE_POS] = sum;
    }
}

#[cube(launch)]
pub fn total(sums: &[f64], result: &mut [f64]) {
    let mut sum = 0.0f64;
    for i in range_stepped(ABSOLUTE_POS, sums.len(), SUM_UNITS) {
        sum += sums[i];
    }
    let sum = cube_sum(sum);
    if UNIT_POS == 0 {
        result[0] = sum;
    }
}

#[cube(launch)]
pub fn matmul(a: &[f32], b: &[f32], c: &mut [f32], n: usize) {
    let mut ta = Shared::<[f32]>::new_slice(256usize);
    let mut tb = Shared::<[f32]>::new_slice(256usize);
    let (y, x) = (UNIT_POS_Y as usize, UNIT_POS_X as usize);
    let (row, column) = (ABSOLUTE_POS_Y as usize, ABSOLUTE_POS_X as usize);
    let mut sum = 0.0f32;
    for tile in 0..n / 16 {
        ta[y * 16 + x] = a[row * n + tile * 16 + x];
        tb[y * 16 + x] = b[(tile * 16 + y) * n + column];
        sync_cube();
        #[unroll]
        for k in 0..16usize {
            sum += ta[y * 16 + k] * tb[k * 16 + x];
        }
        sync_cube();
    }
    c[row * n + column] = sum;
}

#[cube(launch)]
pub fn nbody(x: &[f32], y: &[f32], z: &[f32], force: &mut [f32]) {
    let i = ABSOLUTE_POS;
    if i < force.len() {
        let (my_x, my_y, my_z) = (x[i], y[i], z[i]);
        let mut ax = 0.0f32;
        let mut ay = 0.0f32;
        let mut az = 0.0f32;
        for j in 0..x.len() {
            let (dx, dy, dz) = (x[j] - my_x, y[j] - my_y, z[j] - my_z);
            let inverse = 1.0f32 / (dx * dx + dy * dy + dz * dz + 0.01f32).sqrt();
            let w = inverse * inverse * inverse;
            ax += dx * w;
            ay += dy * w;
            az += dz * w;
        }
        force[i] = (ax * ax + ay * ay + az * az).sqrt();
    }
}
