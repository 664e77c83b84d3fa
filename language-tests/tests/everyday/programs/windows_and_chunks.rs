use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let rises = v[..i + 2].windows(2).filter(|pair| pair[0] < pair[1]).count();
    let mut total = 0;
    for chunk in v[i..].chunks(5) {
        total += chunk[0] * chunk.len() as i32;
    }
    rises as i64 + total as i64
}
