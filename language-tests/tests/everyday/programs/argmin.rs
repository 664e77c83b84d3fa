use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let (at, _) =
        v[i..i + 10].iter().map(|&x| (x as f32 - 3.5).abs()).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
    at as i64
}
