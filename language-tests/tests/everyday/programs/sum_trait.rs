use falx::prelude::*;

#[device]
struct Pair(i32, i32);

#[device]
impl std::iter::Sum for Pair {
    fn sum<I: Iterator<Item = Self>>(items: I) -> Self {
        items.fold(Pair(0, 0), |a, b| Pair(a.0 + b.0, a.1 + b.1))
    }
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let total: Pair = v[i..i + 4].iter().map(|&x| Pair(x, 1)).sum();
    (total.0 / total.1) as i64
}
