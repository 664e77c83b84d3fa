//! The optimiser takes on the code that it is meant for, and changes no result and no fault.

use falx::prelude::*;
use falx::{Device, Launch, LaunchRange, View};
use falx_language_tests::oracle::quietly;
use falx_test_harness::on_every_device;

const LOAD: u32 = 61;
const STORE: u32 = 62;
const VARIABLE: u32 = 59;
const LOOP_MERGE: u32 = 246;
/// The storage class of a private variable.
const FUNCTION: u32 = 7;

/// The instructions with one opcode in the variant for a launch on the reference device, which is optimised like a GPU.
fn instructions<I>(opcode: u32, range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> Vec<Vec<u32>> {
    let words = falx::__private::spirv(launch, range, &Device::reference()).unwrap();
    let starts =
        std::iter::successors(Some(5), |&at| Some(at + (words[at] >> 16) as usize).filter(|&at| at < words.len()));
    starts
        .filter(|&at| words[at] & 0xffff == opcode)
        .map(|at| words[at..][..(words[at] >> 16) as usize].to_vec())
        .collect()
}

/// The alignment of each load of memory, which is also its size. A load of an id has none.
fn loads<I>(range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> Vec<u32> {
    instructions(LOAD, range, launch).iter().filter_map(|load| load.get(5).copied()).collect()
}

fn scrambled(length: usize) -> Vec<u32> {
    (0..length as u32).map(|k| k.wrapping_mul(2_654_435_761) >> 7).collect()
}

type Host = fn(Item, usize, &[u32], &mut [u32]);
type Kernel = for<'a> fn(usize, View<'a, u32>, View<'a, u32>) -> Launch<'a, Item>;

/// Runs ranges that fill whole vectors and ranges that do not, on views that are aligned and views that are not. Each
/// work-item has `share` elements of the input and of the output.
fn agrees_with_the_host(share: usize, host: Host, kernel: Kernel) {
    on_every_device(|queue| {
        for (items, n, start) in [(256, 128, 0), (203, 67, 0), (203, 130, 1), (5, 3, 4)] {
            let (x, mut expected) = (scrambled(start + items * share), scrambled(start + items * share));
            let (input, output) = (Buffer::from(x.clone()), Buffer::from(expected.clone()));
            let run = |i| host(Item::new([i], [items]), n, &x[start..], &mut expected[start..]);
            assert!(quietly(|| (0..items).for_each(run)), "the host panicked");
            queue.parallel_for(items, kernel(n, input.slice(start..)?, output.slice(start..)?))?;
            assert!(output.to_vec()? == expected, "with {items} work-items and n = {n}, from element {start}");
        }
        Ok(())
    });
}

macro_rules! kernels {
    (|$i:ident, $n:ident, $x:ident, $out:ident| $($name:ident, $share:literal, $body:block)*) => {$(
        mod $name {
            use super::*;

            #[falx::kernel]
            pub fn run(it: Item, $n: usize, $x: &[u32], $out: &mut [u32]) {
                let $i = it.index();
                $body
            }

            #[test]
            fn agrees() {
                agrees_with_the_host($share, run::host, |n, x, out| run(n, x, out));
            }
        }
    )*};
}

kernels! { |i, n, x, out|
    sorting_network, 8, {
        let mut v = [0; 5];
        for k in 0..5 { v[k] = x[8 * i + k]; }
        for a in 0..5 { for b in a + 1..5 { (v[a], v[b]) = (v[a].min(v[b]), v[a].max(v[b])); } }
        out[i] = v[1] ^ v[3];
    }
    asked_to_unroll, 1, {
        let mut h = x[i];
        #[unroll]
        for k in 0..200 { h = h.rotate_left(5) ^ h.wrapping_mul(k); }
        out[i] = h;
    }
    asked_to_unroll_with_no_constant_bound, 1, {
        let (mut h, mut k) = (x[i], i % 3);
        #[unroll]
        while k < n { h = h.rotate_left(5) ^ k as u32; k += 1; }
        #[unroll]
        loop { h /= 3; if h < 1000 { break; } }
        out[i] = h;
    }
    row_sums, 144, {
        let mut sum = 0u32;
        for k in 0..n { sum = sum.wrapping_mul(3).wrapping_add(x[i * n + k]); }
        out[i] = sum;
    }
    tiles_in_place, 520, {
        let (top, left) = (i * 4, i % 2);
        for y in top..top + 3 { for c in left..left + 2 {
            out[(y + 1) * n + c] = out[y * n + c].wrapping_add(out[y * n + c + 1]) ^ out[(y + 1) * n + c + 1];
        } }
    }
    clamped_and_wrapped_neighbours, 1, {
        let (last, signed) = (x.len() - 1, (i as i32 - 2).clamp(0, x.len() as i32 - 1) as usize);
        let row = i / n * n;
        out[i] = x[(i + 1).min(last)] ^ x[signed].wrapping_mul(3) ^ x[(row + (i + n - 1) % n).min(last)].wrapping_mul(5);
    }
    a_window_of_any_width, 1, {
        if i == 0 { return; }
        let mut sum = 0u32;
        for k in 0..n % 5 { sum = sum.wrapping_mul(3).wrapping_add(x[(i + k).saturating_sub(2).min(x.len() - 1)]); }
        out[i] = sum;
    }
    divisions_by_an_argument, 1, {
        let (value, divisor) = (x[i] << 7, n as u32);
        out[i] = (value / divisor) ^ (value % (divisor << 24)) ^ (value as i32 / -(divisor as i32)) as u32;
    }
}

#[test]
fn constant_loops_are_unrolled_and_small_arrays_become_values() {
    let (x, out) = (Buffer::new(64), Buffer::new(8));
    for launch in [sorting_network::run(1, &x, &out), asked_to_unroll::run(1, &x, &out)] {
        assert_eq!(instructions(LOOP_MERGE, 8, &launch).len(), 0);
        assert!(instructions(VARIABLE, 8, &launch).iter().all(|variable| variable[3] != FUNCTION));
    }
}

#[test]
fn neighbouring_accesses_merge_only_where_they_are_aligned() -> falx::Result<()> {
    let (x, out) = (Buffer::new(1024), Buffer::new(8));
    assert_eq!(loads(8, &sorting_network::run(1, &x, &out)), [16, 4]);
    assert_eq!(loads(8, &sorting_network::run(1, x.slice(1..)?, &out)), [4; 5]);
    assert_eq!(loads(8, &row_sums::run(64, &x, &out)), [16, 16, 16, 16, 4]);
    assert_eq!(loads(8, &row_sums::run(63, &x, &out)), [4; 17]);
    Ok(())
}

#[kernel]
fn reverse_bytes(it: Item, from: &[[u8; 16]], to: &mut [[u8; 16]]) {
    for k in 0..16 {
        to[it.index()][k] = from[it.index()][15 - k];
    }
}

#[test]
fn small_integers_move_in_words() {
    let rows: Vec<[u8; 16]> = (0..9).map(|row| std::array::from_fn(|k| (k * 17 + row) as u8)).collect();
    let (from, to) = (Buffer::from(rows.clone()), Buffer::new(9));
    assert_eq!(loads(9, &reverse_bytes(&from, &to)), [16]);
    assert_eq!(instructions(STORE, 9, &reverse_bytes(&from, &to)).len(), 1);
    on_every_device(|queue| {
        let to = Buffer::new(9);
        queue.parallel_for(9, reverse_bytes(&from, &to))?;
        assert!(to.to_vec()?.iter().zip(&rows).all(|(to, from)| to.iter().eq(from.iter().rev())));
        Ok(())
    });
}

#[test]
fn a_tile_loads_each_cell_once_if_its_rows_are_long() {
    let (x, out) = (Buffer::new(1), Buffer::new(1 << 14));
    // The kernel reads the three cells of the first row, and the two on the right in each of the other three.
    let [long, short] = [130, 3].map(|n| loads(4, &tiles_in_place::run(n, &x, &out)).len());
    assert!(long == 9 && short > long, "{long} and {short}");
}

#[kernel]
fn chase(it: Item, first: &[u32], second: &[u32], values: &[u32], out: &mut [u32]) {
    let mut sum = 0;
    for k in 0..8 + it.index() % 2 {
        sum += values[second[first[it.index() * 9 + k] as usize] as usize];
    }
    out[it.index()] = sum;
}

#[test]
fn merged_checks_report_a_work_items_first_fault() {
    on_every_device(|queue| {
        // Work-item 21 fails the later check in one iteration, and would fail the earlier check in the next.
        for k in [0, 2, 3, 7] {
            let (mut first, out) = (vec![0; 40 * 9], Buffer::new(40));
            first[21 * 9 + k..][..2].copy_from_slice(&[1, 77]);
            let (first, second, values) = (Buffer::from(first), Buffer::from(vec![0, 55]), Buffer::from(vec![1; 3]));
            let error = queue.parallel_for(40, chase(&first, &second, &values, &out))?.wait().unwrap_err();
            assert!(error.to_string().contains("index 55, length 3, work-item [21]"), "{error}");
        }
        Ok(())
    });
}

#[kernel]
fn invariant(it: Item, counts: &[u32], at: &[u32], values: &[u32], out: &mut [u32]) {
    for _ in 0..counts[it.index()] {
        out[it.index()] += values[at[it.index()] as usize] / at[it.index()];
    }
}

#[test]
fn a_check_that_leaves_a_loop_fails_only_if_the_loop_runs() {
    on_every_device(|queue| {
        let (at, values) = (Buffer::from(vec![1, 9, 0, 2]), Buffer::from(vec![5, 6, 8]));
        let run = |counts: [u32; 4]| {
            let out = Buffer::new(4);
            queue.parallel_for(4, invariant(&Buffer::from(counts.to_vec()), &at, &values, &out))?;
            out.into_vec()
        };
        assert_eq!(run([3, 0, 0, 5])?, [18, 0, 0, 20]);
        assert_eq!(run([3, 1, 0, 5]).unwrap_err().fault().unwrap().index(), Some(9));
        assert!(run([3, 0, 1, 5]).unwrap_err().to_string().contains("divided by zero"));
        Ok(())
    });
}

#[kernel]
fn far(it: Item, start: usize, by: usize, out: &mut [usize]) {
    let place = start + it.index();
    out[place - start] = (place / by + place % by).max(place.min(by));
}

#[test]
fn sizes_beyond_32_bits_get_a_variant_that_keeps_64() {
    on_every_device(|queue| {
        for (start, by) in [(100, 7), ((1 << 32) - 3, 7), (100, 1 << 32), (1 << 31, (1 << 31) + 2), (100, 7)] {
            let (out, mut expected) = (Buffer::new(8), [0; 8]);
            (0..8).for_each(|i| far::host(Item::new([i], [8]), start, by, &mut expected));
            queue.parallel_for(8, far(start, by, &out))?;
            assert_eq!(out.to_vec()?, expected);
        }
        Ok(())
    });
}

#[kernel]
fn hop(it: Item, far: usize, first: &[u32], next: &[u32], table: &[u32], out: &mut [u32]) {
    let (mut at, mut sum) = (first[it.index()] as usize, 0);
    for k in 0..2 {
        sum += table[at];
        at = next[far + k] as usize;
    }
    out[it.index()] = sum;
}

#[test]
fn a_check_that_is_sure_to_fail_proves_nothing_about_a_later_load() {
    on_every_device(|queue| {
        let (first, next, empty, out) = (Buffer::from(vec![3]), Buffer::new(2), Buffer::new(0), Buffer::new(1));
        let error = queue.parallel_for(1, hop(1 << 40, &first, &next, &empty, &out))?.wait().unwrap_err();
        assert_eq!(error.fault().unwrap().index(), Some(3));
        Ok(())
    });
}

#[kernel]
fn nearly_full<const N: usize>(it: Item, n: usize, out: &mut [u32]) {
    let i = it.index();
    let mut large = [0; N];
    large[i * n % N] = 1;
    #[unroll]
    for k in i..i + 2 {
        {
            let mut first = [0; 250];
            first[k % 250] = 2;
            out[i] += first[n];
        }
        let mut second = [0; 250];
        second[k * n % 250] = 4;
        out[i] += second[n];
    }
    out[i] += large[n];
}

#[test]
fn copying_a_loop_takes_no_private_memory_that_a_kernel_lacks() {
    on_every_device(|queue| {
        let out = Buffer::new(3);
        let has_less = queue.device().info().limits.private_memory_bytes < 16384;
        queue.parallel_for(3, if has_less { nearly_full::<3288>(1, &out) } else { nearly_full::<3800>(1, &out) })?;
        assert_eq!(out.to_vec()?, [6, 7, 0]);
        Ok(())
    });
}
