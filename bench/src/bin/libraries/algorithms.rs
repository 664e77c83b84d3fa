//! `falx::algorithms` on random words, as in `peers/cub.cu`.

use falx::prelude::*;
use falx::{Result, algorithms};
use falx_bench::harness::{Harness, Outcome, Workload, checksum, word_values, words};

const SIZES: [usize; 2] = [1 << 22, 1 << 26];

pub const ALL: [Workload; 5] = [
    Workload { name: "reduce", run: reduce, sizes: SIZES },
    Workload { name: "scan", run: scan, sizes: SIZES },
    Workload { name: "compact", run: compact, sizes: SIZES },
    Workload { name: "sort", run: sort, sizes: SIZES },
    Workload { name: "sort_by_key", run: sort_by_key, sizes: SIZES },
];

fn reduce(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, total) = (words(n, 1), Buffer::new(1));
    Outcome::of(h.time(|q| algorithms::reduce(q, &input, &total, Sum))?, &total)
}

fn scan(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, sums) = (words(n, 1), Buffer::new(n));
    Outcome::of(h.time(|q| algorithms::inclusive_scan(q, &input, &sums, Sum))?, &sums)
}

fn compact(h: &Harness, n: usize) -> Result<Outcome> {
    let (input, flags) = (words(n, 1), Buffer::from_iter(word_values(n, 2).map(|word| (word & 1) as u8)));
    let (output, count) = (Buffer::new(n), Buffer::new(1));
    let ms = h.time(|q| algorithms::compact(q, &input, &flags, &output, &count))?;
    Ok(Outcome { ms, checksum: checksum(output.slice(..count.to_vec()?[0])?.to_vec()?) })
}

fn sort(h: &Harness, n: usize) -> Result<Outcome> {
    let (unsorted, keys) = (words(n, 1), Buffer::new(n));
    Outcome::of(h.time_after(|q| q.copy(&unsorted, &keys), |q| algorithms::sort(q, &keys))?, &keys)
}

fn sort_by_key(h: &Harness, n: usize) -> Result<Outcome> {
    let (unsorted, keys, payload, values) = (words(n, 1), Buffer::new(n), words(n, 3), Buffer::new(n));
    let refill = |q: &Queue| q.copy(&payload, &values).and_then(|_| q.copy(&unsorted, &keys));
    Outcome::of(h.time_after(refill, |q| algorithms::sort_by_key(q, &keys, &values))?, &values)
}
