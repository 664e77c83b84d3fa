//! Work-groups: ids, local memory, barriers, and the operations of groups and sub-groups.

use falx::ErrorKind;
use falx::prelude::*;
use falx_language_tests::Vector;
use falx_language_tests::oracle::{on_every_device_and_a_bare_one, refused};
use falx_test_harness::on_every_device;

#[kernel]
fn ids(it: NdItem<3>, out: &mut [[[usize; 3]; 7]]) {
    let indices = [it.index(), it.local_index(), it.group_index()];
    assert_eq!(it.group().index(), it.local_index());
    out[it.index()] = [it.id(), it.range(), it.local_id(), it.local_range(), it.group_id(), it.group_range(), indices];
}

#[test]
fn a_work_item_knows_its_place() {
    let check = |queue: &Queue| {
        let (global, local, out) = ([4, 9, 10], [2, 3, 5], Buffer::new(360));
        queue.parallel_for(NdRange::new(global, local), ids(&out))?;
        for (k, found) in out.to_vec()?.into_iter().enumerate() {
            let id @ [z, y, x] = [k / 90, k / 10 % 9, k % 10];
            let indices = [k, z % 2 * 15 + y % 3 * 5 + x % 5, z / 2 * 6 + y / 3 * 2 + x / 5];
            assert_eq!(found, [id, global, [z % 2, y % 3, x % 5], local, [z / 2, y / 3, x / 5], [2, 3, 2], indices]);
        }
        Ok(())
    };
    on_every_device(check);
    check(&falx_language_tests::oracle::reference(|options| options.limits.max_launch_size = 100)).unwrap();
}

#[kernel]
fn matmul(it: NdItem<2>, a: &Grid<i32, 2>, b: &Grid<i32, 2>, tile_a: &mut Grid<i32, 2>, c: &mut Grid<i32, 2>) {
    let ([row, column], [y, x], tile_b) = (it.id(), it.local_id(), it.local::<[[i32; 4]; 4]>());
    let mut sum = 0;
    for start in (0..a.shape()[1]).step_by(4) {
        (tile_a[[y, x]], tile_b[y][x]) = (a[[row, start + x]], b[[start + y, column]]);
        it.barrier();
        for k in 0..4 {
            sum += tile_a[[y, k]] * tile_b[k][x];
        }
        it.barrier();
    }
    c[it.id()] = sum;
}

#[test]
fn tiles_in_both_kinds_of_local_memory() {
    let (a, b): (Vec<i32>, Vec<i32>) = ((0..96).map(|k| k * 7 % 11).collect(), (0..48).map(|k| k % 5 - 2).collect());
    let expected: Vec<i32> = (0..32).map(|at| (0..12).map(|k| a[at / 4 * 12 + k] * b[k * 4 + at % 4]).sum()).collect();
    on_every_device(|queue| {
        let (a, b, c) =
            (Buffer::from_vec([8, 12], a.clone())?, Buffer::from_vec([12, 4], b.clone())?, Buffer::new([8, 4]));
        queue.parallel_for(NdRange::new([8, 4], [4, 4]), matmul(&a, &b, Local::new([4, 4]), &c))?;
        assert_eq!(c.to_vec()?, expected);
        Ok(())
    });
}

macro_rules! operations {
    ($name:ident, $members:ident) => {
        #[kernel]
        fn $name(it: NdItem, values: &[i64], out: &mut [[i64; 11]]) {
            let (members, x) = (it.$members(), values[it.index()]);
            let pair = members.broadcast((x as u8, Vector::new(x as f32, 0.5)), members.size() - 1);
            out[it.index()] = [
                members.index() as i64,
                members.size() as i64,
                members.reduce(x, Sum),
                members.reduce(x as i16, Min) as i64,
                members.reduce(x as f64, Max) as i64,
                members.inclusive_scan(x, Sum),
                members.exclusive_scan(x as i8, falx::Xor) as i64,
                members.broadcast(x, 0),
                pair.0 as i64 + (pair.1.x * pair.1.y) as i64,
                members.any(x % 7 == 0) as i64,
                members.all(x % 16 != 0) as i64,
            ];
        }
    };
}
operations!(in_group, group);
operations!(in_sub_group, sub_group);

fn values(count: usize) -> Vec<i64> {
    (0..count as i64).map(|k| (k * 7919 % 1009 - 500) * 0x1_0000_0001).collect()
}

/// Returns the values of work-item `k`'s group, and its index there. `found` starts with that index and the size.
fn members<'a>(values: &'a [i64], k: usize, found: &[i64]) -> (&'a [i64], usize) {
    (&values[k - found[0] as usize..][..found[1] as usize], found[0] as usize)
}

#[test]
fn reductions_scans_broadcasts_and_votes() {
    on_every_device_and_a_bare_one(|queue| {
        for (size, is_whole) in [1, 2, 24, 37, 64].into_iter().flat_map(|size| [(size, true), (size, false)]) {
            let values = values(2 * size);
            let (input, out) = (Buffer::from(values.clone()), Buffer::new(values.len()));
            let launch = if is_whole { in_group(&input, &out) } else { in_sub_group(&input, &out) };
            queue.parallel_for(NdRange::new(2 * size, size), launch)?;
            for (k, found) in out.to_vec()?.into_iter().enumerate() {
                assert!(!is_whole || found[..2] == [(k % size) as i64, size as i64]);
                let (all, mine) = members(&values, k, &found);
                let (each, last) = (|| all.iter().copied(), all[all.len() - 1]);
                let expected = [
                    each().sum(),
                    each().map(|x| x as i16).min().unwrap().into(),
                    each().max().unwrap(),
                    each().take(mine + 1).sum(),
                    each().take(mine).fold(0, |bits, x| bits ^ x as i8).into(),
                    all[0],
                    last as u8 as i64 + (last as f32 * 0.5) as i64,
                    each().any(|x| x % 7 == 0).into(),
                    each().all(|x| x % 16 != 0).into(),
                ];
                assert_eq!(found[2..], expected, "work-item {k} in groups of {size}");
            }
        }
        Ok(())
    });
}

#[kernel]
fn shuffles(it: NdItem, values: &[i64], out: &mut [[i64; 8]]) {
    let (lanes, x) = (it.sub_group(), values[it.index()]);
    out[it.index()] = [
        lanes.index() as i64,
        lanes.size() as i64,
        lanes.shuffle(x, lanes.index() / 2),
        lanes.shuffle_xor(x, 5),
        lanes.shuffle_up(x, 2),
        lanes.shuffle_down(x as f32, 3) as i64,
        lanes.group_index() as i64,
        lanes.group_count() as i64,
    ];
}

#[test]
fn sub_groups_shuffle() {
    on_every_device_and_a_bare_one(|queue| {
        let (values, out) = (values(75), Buffer::new(75));
        queue.parallel_for(NdRange::new(75, 75), shuffles(&Buffer::from(values.clone()), &out))?;
        let out = out.to_vec()?;
        let started = |before: usize| out[..before].iter().filter(|found| found[0] == 0).count() as i64;
        for (k, found) in out.iter().enumerate() {
            let (all, mine) = members(&values, k, found);
            let at = |lane: usize| all.get(lane).copied().unwrap_or(all[mine]);
            let shuffled = [at(mine / 2), at(mine ^ 5), at(mine.wrapping_sub(2)), at(mine + 3) as f32 as i64];
            assert_eq!((&found[2..6], found[6], found[7]), (&shuffled[..], started(k + 1) - 1, started(75)));
        }
        Ok(())
    });
}

#[device]
fn synchronise(it: NdItem, times: u32) {
    for _ in 0..times {
        it.barrier();
    }
}

#[kernel]
fn uniform(it: NdItem, rounds: u32, bounds: &[u32], out: &mut [u32]) {
    let (mut mine, mut power) = (it.local_index() as u32, 1);
    while power < rounds {
        power *= 2;
    }
    synchronise(it, power + bounds[it.group_index()]);
    if it.group_index() == 2 {
        return;
    }
    for _ in 0..mine {
        if mine == 3 {
            break;
        }
        out[it.index()] += 100;
    }
    while it.group().any(mine > 0) {
        mine = mine.saturating_sub(1);
        out[it.index()] += 1;
        it.barrier();
        if it.local_index() == 0 {
            continue;
        }
        out[it.index()] += 10;
    }
}

#[test]
fn barriers_may_stand_under_what_the_whole_group_shares() {
    on_every_device_and_a_bare_one(|queue| {
        let out = Buffer::new(12);
        queue.parallel_for(NdRange::new(12, 4), uniform(3, &Buffer::from(vec![0, 2, 1]), &out))?;
        assert_eq!(out.to_vec()?, [3, 133, 233, 33, 3, 133, 233, 33, 0, 0, 0, 0]);
        Ok(())
    });
}

#[test]
fn a_barrier_that_some_might_skip_is_refused_with_its_line() {
    macro_rules! divergent {
        (|$it:ident, $data:ident| $($body:expr;)*) => {$({
            #[kernel]
            fn divergent($it: NdItem, $data: &mut [usize]) {
                $body;
            }
            on_every_device(|queue| {
                let words = ["`divergent`", "might skip", "groups.rs:"];
                refused(queue.parallel_for(NdRange::new(4, 4), divergent(&Buffer::new(4))), ErrorKind::Invalid, &words);
                Ok(())
            });
        })*};
    }
    divergent! {
        |it, data|
        if it.local_index() == 0 { it.barrier() };
        { if it.index() >= data.len() { return; } it.barrier() };
        synchronise(it, it.index() as u32);
        loop { it.barrier(); if it.local_index() == 1 { break; } };
        for k in 0..4 { if k == it.local_index() { continue; } it.barrier() };
        { let mut n = 1; if it.local_index() == 0 { n = 2; } synchronise(it, n) };
        { let (mut a, mut b) = (0, 0); while a < 9 { it.barrier(); a += 1 + b; b = it.index(); } };
        if data[0] > 0 { it.barrier() };
        it.index() > 1 && it.group().any(true);
        if it.sub_group().any(it.index() > 1) { it.barrier() };
        if it.group().broadcast(it.index(), it.local_index()) > 1 { it.barrier() };
    }
}
