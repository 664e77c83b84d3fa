use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let [a, b, c, d] = (v[i] * 77_777).to_le_bytes();
    u32::from_be_bytes([a, c, b, d]) as i64 + size_of::<[u16; 3]>() as i64
}
