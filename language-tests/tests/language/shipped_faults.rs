//! Miscompilations that other Rust GPU compilers and SYCL runtimes have shipped.

use falx::prelude::*;
use falx_test_harness::on_every_device;

#[device]
fn leave_early(x: i32) -> i32 {
    if x > 0 {
        return 1;
    }
    2
}

#[device]
fn change(mut x: i32) -> i32 {
    x += 5;
    x
}

#[kernel]
fn scalar_cases(one: i32, nan: f32, a: &mut [i32], out: &mut [i32]) {
    out[0] = if one == 1 { 1 } else { 0 };
    out[1] = match one == 2 {
        true => 1,
        false => 0,
    };
    out[2] = leave_early(one);
    let mut x = one;
    out[3] = change(x) * 10 + x;
    let old = a[0];
    a[0] = 9;
    out[4] = old;
    (out[5], out[6], out[7], out[8]) = ((-8 * one) >> 1, (-2 * one) % 3, -one, (nan != nan) as i32);
    for _ in 0..3 {
        x = x;
    }
    out[9] = x;
    for k in 0..20 {
        if k > 3 {
            break;
        }
        a[1 + k] = 1;
    }
}

#[test]
fn values_branches_helpers_and_loops() {
    on_every_device(|queue| {
        let (a, out) = (Buffer::from(vec![7; 7]), Buffer::new(10));
        queue.single_task(scalar_cases(1, f32::NAN, &a, &out))?;
        assert_eq!(out.to_vec()?, [1, 0, 1, 61, 7, -4, -2, -1, 1, 1]);
        assert_eq!(a.to_vec()?, [9, 1, 1, 1, 1, 7, 7]);
        Ok(())
    });
}

#[kernel]
fn heads(it: Item, kernel: &[i32], builder: u8, scope: &mut [u8]) {
    let (i, cx, tracer) = (it.index(), kernel, builder);
    scope[i] = if i == 0 || cx[i - 1] != cx[i] { tracer } else { 0 };
}

#[test]
fn the_right_of_an_or_may_not_run_and_parameters_may_have_any_name() {
    on_every_device(|queue| {
        let out = Buffer::new(4);
        queue.parallel_for(4, heads(&Buffer::from(vec![5, 5, 6, 6]), 1, &out))?;
        assert_eq!(out.to_vec()?, [1, 0, 1, 0]);
        Ok(())
    });
}

#[kernel]
fn neighbours(it: NdItem, out: &mut [[usize; 2]]) {
    let (shared, mine) = (it.local::<[usize; 2]>(), it.local_index());
    shared[mine] = it.group_index();
    it.barrier();
    let seen = shared[1 - mine];
    it.barrier();
    if mine == 0 {
        shared[0] = 10;
    }
    it.barrier();
    if mine == 0 {
        shared[1] = shared[0] + 1;
    }
    it.barrier();
    out[it.index()] = [seen, shared[1]];
}

#[test]
fn each_group_has_its_own_local_memory_and_barriers_are_not_copied() {
    on_every_device(|queue| {
        let out = Buffer::new(128);
        queue.parallel_for(NdRange::new(128, 2), neighbours(&out))?;
        assert_eq!(out.to_vec()?, (0..128).map(|k| [k / 2, 11]).collect::<Vec<_>>());
        Ok(())
    });
}

macro_rules! with_fragments {
    ($sum:expr, $negative:expr, $range:expr, $slice:ty) => {
        #[device]
        fn tenfold() -> i32 {
            10 * $sum
        }

        #[kernel]
        fn fragments(x: i32, out: $slice) {
            (out[0], out[1], out[2]) = (tenfold(), const { 10 * $sum }, [0u8; 2 * $sum].len() as i32);
            (out[3], out[4]) = ($negative.pow(2), matches!(x, $negative..=0) as i32);
            for k in $range.rev() {
                out[5] = 10 * out[5] + k;
            }
            assert!(10 * $sum == 30);
        }
    };
}
with_fragments!(1 + 2, -3i32, 1..3, &mut [i32]);

#[test]
fn an_expression_from_a_macro_keeps_its_grouping_on_the_host_and_the_device() {
    let (expected, mut on_host) = ([30, 30, 6, 9, 1, 21], [0; 6]);
    fragments::host(-1, &mut on_host);
    assert_eq!(on_host, expected);
    on_every_device(|queue| {
        let out = Buffer::new(6);
        queue.single_task(fragments(-1, &out))?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

#[kernel]
fn all_leave_one_way_or_another(it: NdItem, case: u32, out: &mut [u32]) {
    if case == 0 {
        if it.index() == 1 {
            return;
        }
        out[it.index()] = 1;
        return;
    } else if case == 1 {
        if it.index() != 2 {
            return;
        }
        panic!("the third");
    }
    it.barrier();
    out[it.index()] = 2;
}

#[test]
fn a_group_that_leaves_whole_before_a_barrier_may_branch_on_the_way() {
    on_every_device(|queue| {
        let run = |case| {
            let out = Buffer::new(4);
            queue.parallel_for(NdRange::new(4, 4), all_leave_one_way_or_another(case, &out))?;
            out.into_vec()
        };
        assert_eq!((run(0)?, run(2)?), (vec![1, 0, 1, 1], vec![2; 4]));
        assert!(run(1).unwrap_err().to_string().contains("the third"));
        Ok(())
    });
}

#[kernel]
fn round_huge_constants(out: &mut [f64]) {
    let (x, y) = (-2.5e303f64, 3e30f32);
    (out[0], out[1], out[2], out[3]) = (x.round_ties_even(), x.round(), x.floor(), x.trunc());
    (out[4], out[5]) = (y.round_ties_even() as f64, y.ceil() as f64);
}

#[test]
fn a_huge_constant_rounds_to_itself() {
    on_every_device(|queue| {
        let out = Buffer::new(6);
        queue.single_task(round_huge_constants(&out))?;
        assert_eq!(out.to_vec()?, [-2.5e303, -2.5e303, -2.5e303, -2.5e303, 3e30f32 as f64, 3e30f32 as f64]);
        Ok(())
    });
}
