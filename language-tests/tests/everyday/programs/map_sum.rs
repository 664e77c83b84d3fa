use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    v[i..i + 8].iter().map(|&x| i64::from(x) * 3).sum()
}
