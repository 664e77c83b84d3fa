use falx::prelude::*;

use num_complex::Complex;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let z = Complex::new(v[i] as f32 / 50.0, 0.75);
    let w = z.exp() + z.sqrt() * z.powi(3) + z.ln();
    (w.norm() * 4.0 + w.arg()) as i64
}
