//! The kernels that these tests launch, with their results on the host.

use falx::prelude::*;

pub fn numbers(len: usize, salt: u32) -> Vec<u32> {
    (0..len as u32).map(|i| (i ^ salt << 20).wrapping_mul(2_654_435_761) >> 8).collect()
}

#[kernel]
pub fn triad(it: Item, b: &[u32], c: &[u32], a: &mut [u32]) {
    a[it.index()] = b[it.index()] + 3 * c[it.index()];
}

#[kernel]
pub fn add(it: Item, k: u32, data: &mut [u32]) {
    data[it.index()] += k;
}

/// It reads what another work-item of the kernel before has written, so a graph cannot fuse two of them.
#[kernel]
pub fn mirror(it: Item, from: &[u32], to: &mut [u32]) {
    to[it.index()] = from[from.len() - 1 - it.index()] + 1;
}

#[kernel]
pub fn jacobi(it: Item<2>, n: usize, a: &[f32], b: &mut [f32]) {
    let [row, col] = it.id();
    let i = (row + 1) * n + col + 1;
    b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
}

pub fn grids(n: usize) -> [Vec<f32>; 2] {
    [(); 2].map(|()| numbers(n * n, 1).into_iter().map(|it| it as f32).collect())
}

pub fn sweep(queue: &Queue, n: usize, both: &[Buffer<f32>; 2], k: usize) -> falx::Result<()> {
    queue.parallel_for([n - 2, n - 2], jacobi(n, &both[k % 2], both[1 - k % 2].write_only())).map(drop)
}

pub fn swept_on_the_host(n: usize, sweeps: usize) -> Vec<f32> {
    let [mut a, mut b] = grids(n);
    for _ in 0..sweeps {
        for i in (n..n * n - n).filter(|i| (1..n - 1).contains(&(i % n))) {
            b[i] = 0.25 * (a[i - n] + a[i - 1] + a[i + 1] + a[i + n]);
        }
        std::mem::swap(&mut a, &mut b);
    }
    a
}

#[kernel]
pub fn summary(it: Item, data: &[u32], sum: &mut Reducer<u64, Sum>, most: &mut Reducer<u32, Max>) {
    sum.combine(data[it.index()] as u64);
    most.combine(data[it.index()]);
}

#[kernel]
pub fn histogram(it: Item, data: &[u32], bins: &[Atomic<u32>]) {
    bins[data[it.index()] as usize % 16].fetch_add(1);
}

pub fn counted(data: &[u32]) -> Vec<u32> {
    (0..16).map(|bin| data.iter().filter(|&&it| it % 16 == bin).count() as u32).collect()
}

pub const GATHER_LINE: u32 = line!() + 3;
#[kernel]
pub fn gather(it: Item, indices: &[u32], table: &[u32], out: &mut [u32]) {
    out[it.index()] = table[indices[it.index()] as usize];
}

/// Reverses each work-group's elements, and adds all the ids that a work-item can see.
#[kernel]
pub fn by_groups(it: NdItem, data: &mut [u32], total: &mut Reducer<u64, Sum>) {
    let tile = it.local::<[u32; 64]>();
    tile[it.local_index()] = data[it.index()];
    it.barrier();
    data[it.group_index() * 64 + it.local_index()] = tile[63 - it.local_index()] + it.group_index() as u32;
    total.combine((it.range()[0] + it.group_range()[0]) as u64);
}

/// Runs `by_groups` over whole work-groups, and checks it.
pub fn check_groups(queue: &Queue, len: usize) -> falx::Result<()> {
    let (old, total) = (numbers(len, 3), Buffer::from(vec![5u64]));
    let data = Buffer::from(old.clone());
    queue.parallel_for(NdRange::new(len, 64), by_groups(&data, &total))?;
    assert!(data.into_vec()? == Vec::from_iter((0..len).map(|i| old[i ^ 63] + i as u32 / 64)));
    assert_eq!(total.to_vec()?, [5 + (len * (len + len / 64)) as u64]);
    Ok(())
}
