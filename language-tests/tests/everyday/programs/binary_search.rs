use falx::prelude::*;

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    const EDGES: [i32; 5] = [-60, -20, 11, 48, 90];
    match EDGES.binary_search(&v[i]) {
        Ok(at) => 100 + at as i64,
        Err(at) => at as i64,
    }
}
