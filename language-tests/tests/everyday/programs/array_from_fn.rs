use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let near: [i32; 4] = std::array::from_fn(|k| v[i + 2 * k]);
    let [a, b, c, d] = near.map(|x| x as i64 + 1);
    a * b - c * d
}
