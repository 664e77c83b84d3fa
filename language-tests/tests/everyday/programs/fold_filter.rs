use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    (0..i).filter(|k| k % 3 != 0).fold(1, |total, k| total * 3 % 1009 + v[k] as i64)
}
