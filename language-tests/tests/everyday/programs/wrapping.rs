use falx::prelude::*;

use std::num::Wrapping;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut hash = Wrapping(2_166_136_261u32);
    for &x in &v[i..i + 4] {
        hash = (hash ^ Wrapping(x as u32)) * Wrapping(16_777_619);
    }
    hash.0.into()
}
