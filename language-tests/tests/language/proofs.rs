//! Bounds checks are removed from a launch in which they cannot fail, and kept if a buffer is one element shorter.

use falx::prelude::*;
use falx::{Launch, LaunchRange};
use falx_language_tests::oracle::{can_fault, quietly};
use falx_test_harness::on_every_device;

const ITEMS: usize = 24;
const N: usize = 6;

type Host = fn(Item, usize, &[u32], &mut [u32]);
type Kernel = for<'a> fn(&'a Buffer<u32>, &'a Buffer<u32>) -> Launch<'a, Item>;

fn is_proved_exactly(host: Host, kernel: Kernel) {
    let values =
        |length: usize| (0..length as u32).map(|k| k.wrapping_mul(2_654_435_761) | 1 << 31).collect::<Vec<_>>();
    let on_host = |length: usize| {
        let (x, mut out) = (values(length), vec![0; ITEMS]);
        quietly(|| (0..ITEMS).for_each(|i| host(Item::new([i], [ITEMS]), N, &x, &mut out))).then_some(out)
    };
    let (least, expected) = (0..300).find_map(|length| Some((length, on_host(length)?))).unwrap();
    let (enough, short) = (Buffer::from(values(least)), Buffer::from(values(least - 1)));
    assert!(!can_fault(ITEMS, &kernel(&enough, &Buffer::new(ITEMS))), "a check stays with {least} elements");
    on_every_device(|queue| {
        let out = Buffer::new(ITEMS);
        queue.parallel_for(ITEMS, kernel(&enough, &out))?;
        assert_eq!(out.to_vec()?, expected);
        assert!(queue.parallel_for(ITEMS, kernel(&short, &out))?.wait().unwrap_err().fault().is_some());
        Ok(())
    });
}

macro_rules! proofs {
    (|$i:ident, $n:ident, $x:ident, $sum:ident| $($name:ident $body:block)*) => {$(
        #[test]
        fn $name() {
            #[kernel]
            #[allow(unused_variables, clippy::needless_range_loop)]
            fn indices(it: Item, $n: usize, $x: &[u32], out: &mut [u32]) {
                let ($i, mut $sum) = (it.index(), 0u32);
                $body
                out[$i] = $sum;
            }
            is_proved_exactly(indices::host, |x, out| indices(N, x, out));
        }
    )*};
}

proofs! { |i, n, x, sum|
    an_affine_index { sum += x[(i + 1) * n + 2] + x[ITEMS - 1 - i]; }
    a_quotient_and_a_remainder { sum += x[i / n * 10 + i % n]; }
    masks_and_shifts { sum += x[(x[i & 7] >> 31) as usize + ((i & 3) << 4)]; }
    a_minimum_and_a_clamp { sum += x[(i * 9).min(40)] + x[(i as i32 - 5).clamp(0, n as i32) as usize]; }
    guards_on_both_sides { if i > 0 && i + 1 < 20 { sum += x[i - 1] + x[i + 1]; } }
    guards_as_values { sum += x[if i == 0 { 9 } else { i - 1 }] + x[i.saturating_sub(3)]; }
    an_early_return { if i >= n || i < 2 { return; } sum += x[i - 2]; }
    counted_loops { for a in 1..n { for b in 0..=a { sum += x[a * n + b - 1] + x[a - b]; } } }
    a_signed_window { for d in -2..3 { let at = i as i32 + d; if at >= 0 { sum += x[at as usize]; } } }
    reversed_and_stepped_loops { for k in (0..i).rev() { sum += x[k]; } for k in (0..30).step_by(n) { sum += x[k + 5]; } }
    a_while_loop_with_a_step { let mut k = 0; while k < 32 { sum += x[k + i]; k += 8; } }
    a_counter_that_falls { let mut k = n * 4; while k > 0 { sum += x[k + i]; k /= 2; } }
    a_counter_that_goes_round { let mut k = 0; for _ in 0..50 { sum += x[k]; k = (k + 1) % n; } }
    a_row_as_a_slice { let row = &x[i * n..(i + 1) * n]; for k in 0..n { sum += row[k]; } }
    indices_from_a_constant_table { const AT: [usize; 4] = [3, 0, 11, 7]; sum += x[AT[i & 3] * n]; }
    a_butterfly { sum += x[2 * i - (i & 3) + 4] + x[2 * i - i % 4]; }
    an_assertion_and_a_division { assert!(x.len() > i); sum += 100 / n as u32; }
}

#[kernel]
fn tree_sum(it: NdItem, x: &[u32], part: &mut [u32], out: &mut [u32]) {
    let (l, mut half) = (it.local_index(), it.local_range()[0] / 2);
    part[l] = x[it.index() - l] + x[it.index()];
    while half > 0 {
        it.barrier();
        if l < half {
            part[l] += part[l + half];
        }
        half /= 2;
    }
    if l == 0 {
        out[it.group_index()] = part[0];
    }
}

#[test]
fn a_kernel_with_barriers_is_proved_for_its_group_and_its_local_memory() {
    let (x, range) = (Buffer::from((0..16).collect::<Vec<u32>>()), NdRange::new(16, 8));
    assert!(!can_fault(range, &tree_sum(&x, Local::new(8), &Buffer::new(2))));
    on_every_device(|queue| {
        let out = Buffer::new(2);
        queue.parallel_for(range, tree_sum(&x, Local::new(8), &out))?;
        assert_eq!(out.to_vec()?, [28, 8 * 8 + 92]);
        let fault = queue.parallel_for(range, tree_sum(&x, Local::new(7), &out))?.wait().unwrap_err();
        assert_eq!(fault.fault().unwrap().index(), Some(7));
        Ok(())
    });
}

#[kernel]
fn asserts_then_loops(it: NdItem, at: usize, turns: &[u32]) {
    assert!(at < turns.len());
    for _ in 0..turns[at] {
        it.barrier();
    }
}

#[test]
fn a_work_item_that_goes_on_after_a_failed_assertion_still_has_its_accesses_checked() {
    on_every_device(|queue| {
        let event = queue.parallel_for(NdRange::new(4, 4), asserts_then_loops(1 << 40, &Buffer::from(vec![1])))?;
        assert!(event.wait().unwrap_err().to_string().contains("at < turns.len()"));
        Ok(())
    });
}

#[device]
#[derive(Clone, Copy)]
struct SumBelow100;

#[device]
impl falx::Combine<u32> for SumBelow100 {
    const IDENTITY: u32 = 0;

    fn combine(a: u32, b: u32) -> u32 {
        assert!(a < 100);
        a + b
    }
}

#[kernel]
fn count(_it: Item, total: &mut Reducer<u32, SumBelow100>) {
    total.combine(60);
}

#[test]
fn a_reducer_is_not_taken_to_hold_its_identity() {
    on_every_device(|queue| {
        assert!(queue.parallel_for(20_000, count(&Buffer::new(1)))?.wait().unwrap_err().fault().is_some());
        Ok(())
    });
}

/// Counts the volatile loads in the module for a launch.
fn volatile_loads<I>(range: impl LaunchRange<I>, launch: &Launch<'_, I>) -> usize {
    // The first word of an `OpLoad` with two memory operands, and `Volatile | Aligned`.
    const LOAD: u32 = 6 << 16 | 61;
    let words = falx::__private::spirv(launch, range, &Device::reference()).unwrap();
    words.windows(5).filter(|it| it[0] == LOAD && it[4] == 3).count()
}

#[kernel]
fn guarded_by_writable(it: Item, counts: &mut [usize], table: &[u32], out: &mut [u32]) {
    let count = counts[0];
    if count <= table.len() && it.index() < count {
        out[it.index()] = table[it.index()];
    }
}

#[kernel]
fn guarded_by_read_only(it: Item, counts: &[usize], table: &[u32], out: &mut [u32]) {
    let count = counts[0];
    if count <= table.len() && it.index() < count {
        out[it.index()] = table[it.index()];
    }
}

#[kernel]
fn chase(it: NdItem, links: &mut [usize], values: &mut [u32]) {
    let local = it.local::<[usize; ITEMS]>();
    local[it.local_index()] = it.index();
    it.barrier();
    let through_an_array = [links[it.index()], 0][it.index() % 2];
    values[it.index()] += (links[through_an_array] + links[local[0] & 7]) as u32;
}

#[test]
fn nothing_relies_on_loading_the_same_value_twice_from_memory_that_may_race() {
    let (counts, table, out) = (Buffer::from(vec![4; ITEMS]), Buffer::new(4), Buffer::new(ITEMS));
    assert!(!can_fault(ITEMS, &guarded_by_read_only(&counts, &table, &out)));
    assert!(can_fault(ITEMS, &guarded_by_writable(&counts, &table, &out)));
    assert_eq!(volatile_loads(ITEMS, &guarded_by_read_only(&counts, &table, &out)), 0);

    // Only the two loads that give an index need to be volatile.
    let range = NdRange::new(ITEMS, ITEMS);
    assert_eq!(volatile_loads(range, &chase(&counts, &out)), 2);
    on_every_device(|queue| {
        let values = Buffer::new(ITEMS);
        queue.parallel_for(range, chase(&counts, &values))?;
        assert_eq!(values.into_vec()?, [8; ITEMS]);
        Ok(())
    });
}
