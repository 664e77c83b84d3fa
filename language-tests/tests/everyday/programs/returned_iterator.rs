use falx::prelude::*;

#[device]
fn neighbours(y: usize, x: usize) -> impl Iterator<Item = usize> {
    (y..y + 2).flat_map(move |row| (x..x + 2).map(move |column| row * 8 + column))
}

#[device]
fn total(items: impl IntoIterator<Item = i32>) -> i64 {
    items.into_iter().map(i64::from).sum()
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    total(neighbours(i / 8, i % 8).map(|at| v[at]))
}
