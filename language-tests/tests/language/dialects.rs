//! What Vulkan's dialect of SPIR-V has no direct form for. Each test also runs on a reference device for that dialect.

use falx::Environment;
use falx::order::SeqCst;
use falx::prelude::*;
use falx_language_tests::oracle::{reference, small};
use falx_test_harness::on_every_device;

fn for_vulkan() -> Queue {
    reference(|options| {
        (options.environment, options.seed) = (Environment::Vulkan, Some(3));
        options.limits.max_group_count = [65_535; 3];
    })
}

fn in_both_dialects(test: impl Fn(&Queue) -> falx::Result<()>) {
    on_every_device(&test);
    test(&for_vulkan()).unwrap();
}

#[device]
fn leave_a_nest(a: i32, b: i32) -> [f32; 2] {
    let mut sum = 0;
    let found = 'search: {
        'rows: for x in 0..a {
            'columns: for y in 0..b {
                for z in 0..x + y {
                    sum += z;
                    match (x * 7 + y * 3 + z) % 23 {
                        5 => continue 'columns,
                        9 => continue 'rows,
                        13 if a < 9 => break 'search (x, 0.5),
                        17 if b < 9 => return [sum as f32, 1.5],
                        22 => break 'rows,
                        _ => {}
                    }
                }
                sum += 100;
            }
            sum += 1000;
        }
        (-1, 2.5)
    };
    [(found.0 + sum) as f32, found.1]
}

#[kernel]
fn nests(it: Item, inputs: &[[i32; 2]], out: &mut [[f32; 2]]) {
    let [a, b] = inputs[it.index()];
    out[it.index()] = leave_a_nest(a, b);
}

#[test]
fn exits_to_several_labels_pass_through_the_same_loops() {
    let expected: Vec<_> = small().into_iter().map(|[a, b]| leave_a_nest(a, b)).collect();
    assert!([0.5, 1.5, 2.5].iter().all(|way| expected.iter().any(|it| it[1] == *way)));
    in_both_dialects(|queue| {
        let out = Buffer::new(expected.len());
        queue.parallel_for(out.len(), nests(&Buffer::from(small()), &out))?;
        assert_eq!(out.into_vec()?, expected);
        Ok(())
    });
}

#[derive(Clone, Copy, PartialEq, Element)]
#[repr(C)]
struct Mixed(u8, f32, u16, u64, bool);

#[kernel]
fn reverse_mixed(it: NdItem, data: &mut [Mixed]) {
    let (shared, mine) = (it.local::<[Mixed; 12]>(), it.local_index());
    shared[mine] = data[it.index()];
    it.barrier();
    let mut private = [shared[0]; 12];
    for k in 0..=mine {
        private[11 - k] = shared[11 - k];
    }
    data[it.index()] = private[11 - mine];
}

#[test]
fn local_and_private_arrays_hold_fields_of_every_width() {
    let data: Vec<Mixed> =
        (0..12u8).map(|k| Mixed(k, 0.1 * k as f32, 300 * k as u16, !0 / (k as u64 + 1), k < 5)).collect();
    in_both_dialects(|queue| {
        let buffer = Buffer::from(data.clone());
        queue.parallel_for(NdRange::new(12, 12), reverse_mixed(&buffer))?;
        assert!(buffer.into_vec()?.iter().eq(data.iter().rev()));
        Ok(())
    });
}

/// Two work-items in different groups each raise a flag and then read the other's.
#[kernel]
fn raise_and_look(it: NdItem, flags: &[Atomic<u32>], seen: &mut [u32]) {
    let (mine, other) = (it.index(), it.index() ^ 32);
    flags[mine].ordered::<SeqCst>().store(1);
    seen[mine] = flags[other].ordered::<SeqCst>().load();
}

#[test]
fn sequentially_consistent_stores_are_never_both_missed() {
    in_both_dialects(|queue| {
        let (flags, seen) = (Buffer::new(4096), Buffer::new(4096));
        queue.parallel_for(NdRange::new(4096, 32), raise_and_look(&flags, &seen))?;
        let seen = seen.into_vec()?;
        assert!((0..4096).all(|k| seen[k] + seen[k ^ 32] > 0));
        Ok(())
    });
}

#[kernel]
fn pick(it: Item, small: (u8, i16, f32), table: [u64; 100], out: &mut [f32]) {
    out[it.index()] = small.0 as f32 + small.1 as f32 + small.2 + table[it.index()] as f32;
}

#[test]
fn arguments_may_exceed_the_push_constants() {
    in_both_dialects(|queue| {
        let out = Buffer::new(100);
        for scale in [1, 3] {
            queue.parallel_for(100, pick((250, -300, 0.5), std::array::from_fn(|k| scale * k as u64), &out))?;
            assert!(out.to_vec()?.into_iter().eq((0..100).map(|k| (scale * k) as f32 - 49.5)));
        }
        Ok(())
    });
}

#[kernel]
fn rotate_and_broadcast(it: NdItem<2>, shared: &mut [u32], out: &mut Grid<[u32; 2], 2>) {
    let mine = it.local_index();
    shared[mine] = mine as u32;
    it.barrier();
    let first = it.sub_group().broadcast(mine as u32, 0);
    out[it.id()] = [shared[(mine + 1) % shared.len()], first];
}

/// There are more sizes than a kernel keeps variants or programs for.
#[test]
fn each_size_of_group_gets_its_own_local_memory_and_consecutive_sub_groups() {
    let queue = for_vulkan();
    let lanes = queue.device().info().sub_group_size.unwrap();
    for [rows, columns] in (1..=90).chain([1, 40]).map(|columns| [columns % 4 + 1, columns]) {
        let (size, out) = (rows * columns, Buffer::new([rows, columns]));
        let range = NdRange::new([rows, columns], [rows, columns]);
        queue.parallel_for(range, rotate_and_broadcast(Local::new(size), &out)).unwrap();
        let expected = (0..size).map(|k| [(k + 1) % size, k / lanes * lanes].map(|it| it as u32));
        assert!(out.into_vec().unwrap().into_iter().eq(expected), "{rows} x {columns}");
    }
}

#[kernel]
fn number(it: NdItem, out: &mut [u32]) {
    out[it.index()] = it.group_id()[0] as u32;
}

#[test]
fn more_groups_than_one_dispatch_may_have() {
    in_both_dialects(|queue| {
        let out = Buffer::new(70_000);
        queue.parallel_for(NdRange::new(70_000, 1), number(&out))?;
        assert!(out.into_vec()?.into_iter().eq(0..70_000));
        Ok(())
    });
}

#[device]
fn last_comparison(turns: i32, a: f64, mut is_equal: bool) -> bool {
    for _ in 0..turns {
        is_equal = a == a.trunc();
    }
    is_equal
}

// NVIDIA's compiler for Vulkan has got each of these wrong.
cases!(patterns_that_drivers_rewrite: i32, small(), |a, b| {
    (a as i16).count_ones(); (a as i8).count_ones() as i8 * b as i8; (a as i16).min(b as i16) == 3;
    a as u32 as u64 * (b as u64 & 1); a * (b & 1); a as usize * (b as usize % 2);
    { let (k, x, y) = (9000 + a as u64 as u16 as u64, 31 + b as u8 as u64, 33 + a as u8 as u64); (k % x + x * (k / x % y + y * (k / x / y))) * (k % x + 1) };
    last_comparison(a, b as f64 / 2.0, b != 0);
});
