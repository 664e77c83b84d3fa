//! Work-items that run in step get what each would get alone. The host's run of the same function is the oracle.

use falx::NdRange;
use falx::prelude::*;

use crate::{queue, widths};

/// No multiple of any width, so that there is a tail.
const COUNT: usize = 203;

fn noise(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| rng.u32(..) >> rng.u32(..32)).collect()
}

/// Each kernel reads `input`, and may read and write its own element of `out`.
macro_rules! agree {
    ($($name:ident: $ty:ty, |$i:ident, $input:ident, $out:ident| $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            fn subject(it: Item, $input: &[$ty], $out: &mut [$ty]) {
                let $i = it.index();
                $body
            }
            let input: Vec<$ty> = noise(COUNT).into_iter().map(|bits| bits as $ty).collect();
            let before: Vec<$ty> = input.iter().rev().copied().collect();
            let mut expected = before.clone();
            (0..COUNT).for_each(|i| subject::host(Item::new([i], [COUNT]), &input, &mut expected));
            for width in widths() {
                let out = Buffer::from(before.clone());
                queue(width).parallel_for(COUNT, subject(&Buffer::from(input.clone()), &out)).unwrap();
                assert_eq!(out.into_vec().unwrap(), expected, "with {width:?}");
            }
        }
    )*};
}

agree! {
    bytes_lie_side_by_side: u8, |i, input, out| {
        out[i] = input[i].wrapping_mul(3).wrapping_add(out[i]) ^ (input[i] as i8 >> 2) as u8;
    }
    half_words_lie_side_by_side: i16, |i, input, out| {
        out[i] = input[i].wrapping_mul(-77).max(out[i]);
    }
    indices_may_fall_or_skip: u64, |i, input, out| {
        out[COUNT - 1 - i] = input[COUNT - 1 - i] + input[i / 2] + input[(3 * i).min(COUNT - 1)];
    }
    a_narrow_index_may_wrap_inside_a_bundle: u32, |i, input, out| {
        let (unsigned, signed) = ((i as u32).wrapping_sub(21) as u64, (i as i32).wrapping_add(i32::MAX - 50) as i64);
        out[i] = (unsigned >> 5) as u32 ^ (signed >> 9) as u32 ^ input[i];
    }
    edges_may_cross_a_bundle_before_it_commits: u32, |i, input, out| {
        let (x, mut sum) = (i as i32 - 37, 0);
        if i > 0 { sum ^= input[i - 1]; }
        if i + 1 < input.len() { sum ^= input[i + 1] >> 1; }
        if x >= -3 && 2 * x <= 116 { sum ^= input[i] >> 2; }
        if i == 77 || 100 - x < 7 { sum ^= input[i] >> 3; }
        if i.wrapping_sub(5) < 130 { sum ^= input[i] >> 4; }
        out[i] = sum;
    }
    edges_may_cross_a_bundle_after_it_commits: u32, |i, input, out| {
        out[i] ^= 1;
        for k in 0..40 {
            let x = (i as i32).wrapping_mul(-3).wrapping_add(i32::MIN + 11 * k);
            if x < 9 { out[i] = out[i].rotate_left(1) ^ input[i]; }
            if i != 5 * k as usize { out[i] = out[i].wrapping_mul(3); }
            if 4 * k as usize >= i.wrapping_sub(9) { out[i] = out[i].wrapping_add(input[i]); }
        }
    }
    indices_may_be_clamped_or_wrap_round: u32, |i, input, out| {
        let (width, mut sum) = (input.len() / 5, 0u32);
        for step in -20..20 {
            let clamped = (i as i32 + step).clamp(0, input.len() as i32 - 1) as usize;
            let (row, column) = (i / width, (i + step.unsigned_abs() as usize) % width);
            let mirrored = (row.min(4) * width + column, i.saturating_sub(7).min(100));
            sum = sum.rotate_left(1) ^ input[clamped] ^ (input[mirrored.0] >> 1) ^ (input[mirrored.1] >> 2);
        }
        out[(i + 77) % out.len()] = sum;
    }
    words_may_lie_in_a_pattern: u32, |i, input, out| {
        let lanes = input[i / 4] ^ (input[(i ^ 1) % COUNT] >> 1) ^ (input[(i & 3) * 2 + 5] >> 2) ^ (input[(i | 5) / 2] >> 3);
        out[i] = lanes ^ (input[(i >> 2 & 7) * 25] >> 4) ^ (input[i / 64 * 3 + i % 64] >> 5) ^ (input[(i as u32 + 7) as usize / 2] >> 6);
    }
    wide_numbers_may_lie_in_a_pattern: u64, |i, input, out| {
        out[i] = input[i / 2] + 3 * input[i % 8 * 20] + 5 * input[(i ^ 7) / 4 + 100] + 7 * input[(i + 16) % 32];
    }
    bytes_may_lie_in_a_pattern: u8, |i, input, out| {
        out[i] = input[i / 8] ^ (input[i % 4 * 50] >> 1) ^ (input[(i ^ 2) % COUNT] >> 2) ^ (input[input[i] as usize / 2] >> 3);
    }
    half_words_may_lie_in_a_pattern: u16, |i, input, out| {
        if i % 3 != 1 { out[COUNT - 1 - i] = input[i / 4] ^ (input[i % 2] >> 1) ^ (input[input[i] as usize % 128] >> 2); }
    }
    a_mask_may_be_known_only_at_run_time: u32, |i, input, out| {
        let mut sum = 0u32;
        for mask in 0..input.len() {
            sum = sum.rotate_left(1) ^ input[i & mask] ^ (input[(i + 3) & mask] >> 1);
        }
        out[i] = sum;
    }
    lanes_leave_loops_at_their_own_times: u32, |i, input, out| {
        let mut sum = 0u32;
        'rows: for row in 0..input[i] % 7 {
            for column in 0..input[(i + 1) % COUNT] % 5 {
                match (input[i] >> column).wrapping_add(row) % 11 {
                    0 => continue 'rows,
                    1 => break 'rows,
                    2 => return,
                    3 => continue,
                    4 => break,
                    other => sum = sum.wrapping_mul(31).wrapping_add(other + column),
                }
                out[i] = out[i].wrapping_add(sum);
            }
            sum ^= row;
        }
        out[i] ^= sum;
    }
    an_inactive_lane_neither_divides_nor_loads: i32, |i, input, out| {
        let (divisor, far) = (input[i] % 3, input[i] as usize);
        if divisor > 0 { out[i] /= divisor; }
        if far < input.len() { out[i] ^= input[far]; }
    }
    constant_divisors_are_exact: i64, |i, input, out| {
        let x = if i < 4 { [i64::MIN, i64::MAX, -1, i32::MIN as i64][i] } else { input[i].wrapping_mul(out[i] << 7) };
        let (wide, narrow) = (x as u64, x as i32);
        let unsigned = (wide / 7) ^ (wide % 641) ^ (wide / (u64::MAX - 5)) ^ (narrow as u32 / 0x8000_0003) as u64;
        out[i] = unsigned as i64 ^ (x / 10) ^ (x % 8) ^ (narrow / 4 + narrow % 1000) as i64 ^ (x / i64::MAX);
    }
    each_lane_has_its_own_arrays: u32, |i, input, out| {
        let (mut cells, mut mixed) = ([1u32; 9], [(2u8, 3u32); 4]);
        for k in 0..9 {
            cells[k] ^= input[i] >> k;
            cells[input[i] as usize % 9] = cells[k].rotate_left(3);
            mixed[cells[k] as usize % 4] = (k as u8, cells[k]);
        }
        let (small, large) = mixed[i % 4];
        out[i] = cells[i % 9] ^ small as u32 ^ large;
    }
    an_array_may_be_the_same_in_every_lane_or_nearly: u32, |i, input, out| {
        let (same, mut nearly, mut sum) = ([input[0], input[1], 7], [input[2], 3, 4], 0u32);
        for k in 0..input.len() % 10 {
            sum = sum.rotate_left(3) ^ same[k] ^ (same[i % 3] >> 1) ^ (nearly[k] >> 2);
            if input[i] % 2 == 1 { nearly[2 - k] = 9; }
        }
        out[i] = sum;
    }
    conversions_change_the_width_of_lanes: f64, |i, input, out| {
        let (x, y) = (input[i] as u32, (out[i] - 1e4) as f32);
        let single = (x as f32).copysign(y).min(y / 3.0).round() + (y as i32 as f32) + (y as u32 as f32);
        out[i] = if input[i] < out[i] { single as f64 + x as f64 } else { x as i32 as f64 + y as i64 as f64 };
    }
}

#[test]
fn a_fault_stops_its_own_work_item_alone_and_nothing_is_done_twice() {
    #[kernel]
    fn count(it: Item, at: &[u32], before: &[Atomic<u32>], after: &[Atomic<u32>]) {
        before[at[it.index()] as usize % 2].fetch_add(1);
        after[at[it.index()] as usize].fetch_add(1);
    }
    let at: Vec<u32> = (0..COUNT).map(|i| if i == 37 { 9 } else { 0 }).collect();
    for width in widths() {
        let (queue, mut before, mut after) = (queue(width), [0; 2], [0; 2]);
        let error = falx::scope(|s| {
            let (at, before, after) = (s.buffer_from(&at), s.buffer(&mut before), s.buffer(&mut after));
            queue.parallel_for(COUNT, count(at, before, after))?.wait()
        });
        assert_eq!(error.unwrap_err().fault().unwrap().work_item(), [37]);
        assert_eq!((before, after), ([COUNT as u32 - 1, 1], [COUNT as u32 - 1, 0]), "with {width:?}");
    }
}

#[test]
fn a_bundle_that_gives_up_inside_a_loop_goes_on_with_its_own_values() {
    #[kernel]
    fn chase(it: Item, next: &[u32], out: &mut [u32]) {
        let (i, mut sum) = (it.index(), 0u32);
        let (mut at, is_odd) = (next[i], next[i] % 2 == 1);
        for turn in 0..6 {
            out[i] = out[i].wrapping_mul(3).wrapping_add(sum);
            at = next[at as usize];
            sum += if is_odd { at } else { turn };
        }
    }
    let mut next: Vec<u32> = (0..COUNT as u32).map(|i| (i * 7 + 1) % COUNT as u32).collect();
    next[100] = COUNT as u32;
    let expected: Vec<u32> = (0..COUNT)
        .map(|i| {
            let path = std::iter::successors(Some(next[i]), |&at| next.get(at as usize).copied());
            let terms = (0..5).zip(path.skip(1)).map(|(turn, at)| if next[i] % 2 == 1 { at } else { turn });
            terms.fold((3, 0), |(out, sum), term| (3 * out + sum + term, sum + term)).0
        })
        .collect();
    for width in widths() {
        let (queue, mut out) = (queue(width), [1; COUNT]);
        let ended = falx::scope(|s| queue.parallel_for(COUNT, chase(s.buffer_from(&next), s.buffer(&mut out)))?.wait());
        assert_eq!(ended.unwrap_err().fault().unwrap().index(), Some(COUNT));
        assert_eq!(out[..], expected, "with {width:?}");
    }
}

#[test]
fn updates_of_one_cell_count_the_active_lanes_alone() {
    #[kernel]
    fn update(it: Item, input: &[i32], cells: &[Atomic<i32>]) {
        let x = input[it.index()];
        if x % 3 == 1 {
            cells[0].fetch_add(5);
            cells[1].fetch_sub(x);
            cells[2].fetch_min(x);
            cells[3].fetch_max(-x);
            cells[4].fetch_and(x | 64);
            cells[5].fetch_xor(x);
        }
    }
    let (input, before) =
        (noise(COUNT).into_iter().map(|x| (x >> 8) as i32).collect::<Vec<_>>(), [0, 0, 99, -99, -1, 0]);
    let step = |[a, b, c, d, e, f]: [i32; 6], &x: &i32| [a + 5, b - x, c.min(x), d.max(-x), e & (x | 64), f ^ x];
    let expected = input.iter().filter(|&x| x % 3 == 1).fold(before, step);
    for width in widths() {
        let cells = Buffer::from(before.to_vec());
        queue(width).parallel_for(COUNT, update(&Buffer::from(input.clone()), &cells)).unwrap();
        assert_eq!(cells.into_vec().unwrap(), expected, "with {width:?}");
    }
}

#[test]
fn neighbours_can_take_turns_at_a_lock() {
    #[kernel]
    fn locked(_: Item, cells: &[Atomic<u32>]) {
        while cells[0].ordered::<falx::order::SeqCst>().swap(1) != 0 {}
        cells[1].store(cells[1].load() + 1);
        cells[0].ordered::<falx::order::SeqCst>().store(0);
    }
    for width in widths() {
        let cells = Buffer::new(2);
        queue(width).parallel_for(COUNT, locked(&cells)).unwrap();
        assert_eq!(cells.into_vec().unwrap(), [0, COUNT as u32]);
    }
}

#[kernel]
fn rotate(it: NdItem<2>, turns: usize, at: &[u32], out: &mut [u64]) {
    let (ring, [y, x], width) = (it.local::<[u64; 128]>(), it.local_id(), it.local_range()[1]);
    let (mut mine, is_odd) = (at[at[it.index()] as usize] as u64, at[it.index()] % 2 == 1);
    for turn in 0..turns {
        ring[y * width + x] = mine;
        it.barrier();
        mine = 3 * ring[y * width + (x + turn) % width] + is_odd as u64;
        if turn % 2 == 0 {
            it.barrier();
            continue;
        }
        mine += it.index() as u64;
        it.barrier();
    }
    out[it.index()] = mine;
}

#[test]
fn values_outlive_barriers_and_a_fault_between_them_is_reported() {
    const SHAPE: [usize; 2] = [6, 42];
    let mut at: Vec<u32> = noise(252).into_iter().map(|bits| bits % 252).collect();
    let mut expected: Vec<u64> = at.iter().map(|&k| at[k as usize].into()).collect();
    for turn in 0..5 {
        let next = |i: usize| 3 * expected[i / 21 * 21 + (i + turn) % 21] + (at[i] as usize % 2 + turn % 2 * i) as u64;
        expected = (0..252).map(next).collect();
    }
    let run = |queue: &Queue, at: &[u32]| {
        let out = Buffer::new(252);
        queue.parallel_for(NdRange::new(SHAPE, [3, 21]), rotate(5, &Buffer::from(at.to_vec()), &out))?;
        out.into_vec()
    };
    let queues = widths().into_iter().map(queue).collect::<Vec<_>>();
    queues.iter().for_each(|queue| assert_eq!(run(queue, &at).unwrap(), expected));
    at[45] = 252;
    queues.iter().for_each(|queue| assert_eq!(run(queue, &at).unwrap_err().fault().unwrap().work_item(), [1, 3]));
}

#[test]
fn a_loop_down_columns_keeps_its_order_for_each_work_item() {
    #[kernel]
    fn columns(it: NdItem, rows: usize, input: &[u32], out: &mut [u32]) {
        let mut digest = 1u32;
        for row in 0..rows {
            digest = digest.wrapping_mul(31) ^ input[row * 256 + it.index()];
        }
        out[it.index()] = digest;
    }
    let input = noise(9 * 256);
    let digest = |column| input[column..].iter().step_by(256).fold(1u32, |digest, x| digest.wrapping_mul(31) ^ x);
    for width in widths() {
        let (out, input) = (Buffer::new(256), Buffer::from(input.clone()));
        queue(width).parallel_for(NdRange::new(256, 128), columns(9, &input, &out)).unwrap();
        assert_eq!(out.into_vec().unwrap(), (0..256).map(digest).collect::<Vec<_>>());
    }
}

#[test]
fn an_output_that_bypasses_the_caches_is_whole_wherever_it_starts() {
    #[kernel]
    fn squares(it: Item, narrow: &mut [u32], wide: &mut [f64]) {
        let i = it.index();
        (narrow[i], wide[i]) = ((i * i) as u32, i as f64);
    }
    let expected: (Vec<u32>, Vec<f64>) = (0..5000).map(|i| (i * i, f64::from(i))).unzip();
    for width in widths() {
        let queue = queue(width);
        for start in [0, 1, 8, 16] {
            let (narrow, wide) = (Buffer::new(start + 5000), Buffer::new(start + 5000));
            let views = (narrow.slice(start..).unwrap(), wide.slice(start..).unwrap());
            queue.parallel_for(5000, squares(views.0, views.1)).unwrap();
            assert!((views.0.to_vec().unwrap(), views.1.to_vec().unwrap()) == expected, "from {start} with {width:?}");
        }
    }
}
