use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let near = &v[i..i + 6];
    let at = near.iter().position(|&x| x > 50).map_or(-1, |k| k as i64);
    at + 10 * near.iter().any(|x| x % 7 == 0) as i64 + 100 * near.iter().all(|x| x.abs() > 5) as i64
}
