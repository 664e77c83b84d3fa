use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut near: [i32; 7] = v[i..i + 7].try_into().unwrap();
    near.sort_unstable();
    near[3] as i64 + 1000 * near.partition_point(|&x| x < 0) as i64
}
