use falx::prelude::*;

#[device]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    rank: i32,
    id: usize,
}

#[device]
pub fn answer(v: &[i32], i: usize) -> i64 {
    let (a, b) = (Key { rank: v[i] / 50, id: i }, Key { rank: v[i + 1] / 50, id: 20 });
    a.cmp(&b).then(v[i].cmp(&0)).reverse() as i64 + 10 * a.max(b).id as i64
}
