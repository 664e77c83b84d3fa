//! The methods of slices.

use falx::prelude::*;
use falx_language_tests::oracle::small;
use falx_language_tests::{stepped, walked};

#[device]
fn numbers<const N: usize>(a: i32, b: i32) -> [i32; N] {
    std::array::from_fn(|k| (a * k as i32 + b) * 7 % 11)
}

#[device]
fn digest(part: &[i32]) -> u64 {
    stepped(part.iter().copied())
}

cases!(parts: i32, small(), |a, b| {
    walked(numbers::<7>(a, b).windows(a as usize % 9).map(digest));
    walked(numbers::<7>(a, b).chunks(a as usize % 9).rev().map(digest));
    { let all = numbers::<7>(a, b); let chunks = all.chunks_exact(3); (digest(chunks.remainder()), stepped(all.rchunks(3).zip(chunks).map(|(x, y)| x[0] - y[2]))) };
    { let mut all = numbers::<7>(a, b); for (k, chunk) in all.chunks_mut(3).enumerate() { chunk.rotate_right(k % 2); } all };
    { let all = numbers::<7>(a, b); (all.get(a as usize..b as usize).map(digest), all.get(..=b as usize).map(digest)) };
    { let (all, range) = (numbers::<7>(a, b), a as usize..=b as usize); digest(&all[range]) };
    { let mut all = numbers::<7>(a, b); all.copy_within(a as usize..5, b as usize); all };
    { let all = numbers::<7>(a, b); (stepped(all.split(|x| x % 3 == 0).map(digest)), stepped(all.chunk_by(|x, y| x < y).map(digest))) };
    { let all = numbers::<7>(a, b); (stepped(all.rsplit(|x| x % 3 == 0).map(digest)), stepped(all.splitn(b as usize % 4, |x| x % 3 == 0).map(digest))) };
    { let all = numbers::<7>(a, b); let (pairs, rest) = all.as_chunks::<2>(); (pairs[b as usize % 4], (digest(rest), all.last_chunk::<3>().copied())) };
});

cases!(sorting: i32, small(), |a, b| {
    { let mut all = numbers::<6>(a, b); all.sort_unstable_by_key(|x| x / 3); all };
    { let mut all = numbers::<24>(a, b); all.sort_by(|x, y| (y / 3).cmp(&(x / 3))); all };
    { let mut all = numbers::<40>(a, b); all[..a as usize + 20].sort_unstable(); (all, all[..a as usize + 20].binary_search(&b)) };
    { let mut all = numbers::<5>(a, b); *all.select_nth_unstable(a as usize).1 };
});
