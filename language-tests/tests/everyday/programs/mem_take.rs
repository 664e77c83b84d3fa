use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut pair = (v[i], Some(v[i + 1]));
    let first = std::mem::take(&mut pair.0);
    *pair.1.get_or_insert(5) += first;
    pair.1.xor(None).ok_or(()).map_or(0, i64::from) + pair.0 as i64
}
