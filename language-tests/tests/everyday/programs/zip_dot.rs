use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    v[i..].iter().zip(v).take(9).map(|(a, b)| (a * b) as i64).sum::<i64>()
}
