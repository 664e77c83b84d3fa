use falx::prelude::*;

#[device]
#[derive(Clone, Default)]
struct Stats {
    bins: [u32; 4],
    scale: f32,
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let mut stats = Stats { scale: 2.5, ..Default::default() };
    for &x in &v[i..i + 5] {
        stats.bins[x.rem_euclid(4) as usize] += 1;
    }
    (stats.clone().bins[1] as f32 * stats.scale) as i64
}
