//! Bugs of drivers that Falx works round. Each test failed on the driver that it names.

use falx::prelude::*;
use falx_test_harness::{every_device, on_every_device};

#[kernel]
fn convert(it: Item, floats: &[f32], narrow: &mut [u32], wide: &mut [u64]) {
    narrow[it.index()] = floats[it.index()] as u32;
    wide[it.index()] = floats[it.index()] as u64;
}

#[test]
fn nan_converts_to_zero_where_intels_cpu_compiler_vectorises() {
    let floats = [f32::NAN, -1.0, 2.5, 5e9, -f32::NAN, f32::INFINITY, 3e9, 2e19].repeat(32);
    on_every_device(|queue| {
        let (narrow, wide) = (Buffer::new(floats.len()), Buffer::new(floats.len()));
        queue.parallel_for(floats.len(), convert(&Buffer::from(floats.clone()), &narrow, &wide))?;
        assert_eq!(narrow.into_vec()?, Vec::from_iter(floats.iter().map(|&float| float as u32)));
        assert_eq!(wide.into_vec()?, Vec::from_iter(floats.iter().map(|&float| float as u64)));
        Ok(())
    });
}

#[kernel]
fn complement_of_least(it: Item, a: &[u64], b: &[u64], out: &mut [u64]) {
    out[it.index()] = !a[it.index()].min(b[it.index()]);
}

#[kernel]
fn least_of_difference(it: Item, a: &[u64], b: &[u64], out: &mut [u64]) {
    let i = it.index();
    out[i] = b[i].wrapping_sub(1).wrapping_sub(a[i]).min(a[i]);
}

#[test]
fn a_complement_survives_where_intels_cpu_compiler_would_move_it_to_a_vector_register() {
    on_every_device(|queue| {
        let (a, b, out) = (Buffer::from(vec![5, 90, 1 << 40]), Buffer::from(vec![9, 77, 3 << 40]), Buffer::new(3));
        queue.parallel_for(3, complement_of_least(&a, &b, &out))?;
        assert_eq!(out.to_vec()?, [!5, !77, !(1 << 40)]);
        queue.parallel_for(3, least_of_difference(&a, &b, &out))?;
        assert_eq!(out.to_vec()?, [3, 90, 1 << 40]);
        Ok(())
    });
}

#[device]
fn recurrences(row: &[f32], in_memory: &mut f32) -> [f32; 9] {
    let (mut sum, mut difference, mut product, mut quotient, mut positive, mut ramp) = (0.0, 0.0, 1.0, 1.0, 0.0, 0.1);
    let (mut pair, mut punned, n) = ([0.0; 2], 0f64.to_bits(), row.len());
    for &x in row {
        sum += x;
    }
    for &x in row {
        difference -= x;
    }
    for &x in row {
        (product, quotient) = (product * (1.0 + x * 1e-9), quotient / (1.0 + x * 1e-9));
    }
    for &x in row {
        if x > 0.0 {
            positive += x;
        }
    }
    for _ in 0..n {
        ramp += 0.3;
    }
    for &x in row {
        pair[n % 2] += x;
    }
    for &x in row {
        punned = (f64::from_bits(punned) + x as f64 * 1.1).to_bits();
    }
    for &x in row {
        *in_memory += x;
    }
    [sum, difference, product, quotient, positive, ramp, pair[0] + pair[1], punned as u16 as f32, *in_memory]
}

#[kernel]
fn fold_rows(it: Item, width: usize, rows: &[f32], in_memory: &mut [f32], out: &mut [[f32; 9]]) {
    let i = it.index();
    out[i] = recurrences(&rows[i * width..(i + 1) * width], &mut in_memory[i]);
}

#[kernel(fast_math)]
fn subtract_all(values: &[f32], out: &mut [f32]) {
    let mut rest = 0.0;
    for &x in values {
        rest -= x;
    }
    out[0] = rest;
}

#[test]
fn floats_are_folded_in_the_order_written_where_intels_cpu_compiler_would_vectorise_the_loop() {
    const WIDTH: usize = 1024;
    let mut random = fastrand::Rng::with_seed(1);
    let rows = Vec::from_iter((0..17 * WIDTH).map(|_| (random.f32() - 0.5) * [1e8, 1.0, 3e4][random.usize(..3)]));
    let expected = Vec::from_iter(rows.chunks(WIDTH).map(|row| recurrences(row, &mut 0.0)));
    on_every_device(|queue| {
        for height in [1, 17] {
            let (rows, in_memory, out) = (Buffer::from(rows.clone()), Buffer::new(height), Buffer::new(height));
            queue.parallel_for(height, fold_rows(WIDTH, &rows, &in_memory, &out))?;
            assert_eq!(out.into_vec()?, expected[..height]);
        }
        // Small whole numbers have one sum in any order.
        let rest = Buffer::new(1);
        queue.single_task(subtract_all(&Buffer::from_iter((0..1000).map(|k| k as f32)), &rest))?;
        assert_eq!(rest.into_vec()?, [-499_500.0]);
        Ok(())
    });
}

#[kernel]
fn four_sums(it: Item, values: &[u32], out: &mut [[u32; 4]]) {
    let mut sums = [0; 4];
    for (k, &value) in values.iter().enumerate() {
        sums[k % 4] += value;
    }
    out[it.index()] = sums;
}

#[test]
fn no_update_through_an_index_that_wraps_is_lost_where_intels_cpu_compiler_would_vectorise_the_loop() {
    on_every_device(|queue| {
        let out = Buffer::new(17);
        queue.parallel_for(17, four_sums(&Buffer::from([1, 2, 3, 4].repeat(250)), &out))?;
        assert_eq!(out.into_vec()?, [[250, 500, 750, 1000]; 17]);
        Ok(())
    });
}

#[test]
fn barriers_in_branches_build_where_pocl_would_find_a_loop_with_two_ways_in() {
    let case = falx_testing::Case::kernels(14652);
    every_device().iter().for_each(|device| case.check(device).unwrap());
}

#[kernel]
fn guarded_sum(it: NdItem, data: &[i32], sum: &mut Reducer<i32, Sum>) {
    if it.index() < data.len() {
        sum.combine(data[it.index()]);
    }
}

#[test]
fn one_work_item_stores_a_groups_sum_where_pocl_would_have_all_follow_the_first() {
    on_every_device(|queue| {
        let sum = Buffer::new(1);
        queue.parallel_for(NdRange::new(10, 5), guarded_sum(&Buffer::from(vec![1; 10]), &sum))?;
        assert_eq!(sum.to_vec()?, [10]);
        Ok(())
    });
}

#[test]
fn a_negation_in_a_loop_with_barriers_does_not_crash_intels_cpu_compiler() {
    let case = falx_testing::Case::kernels(2376);
    every_device().iter().for_each(|device| case.check(device).unwrap());
}

#[kernel]
fn choose_a_count(it: Item, mode: u32, n: usize, indices: &[usize], table: &[usize], out: &[Atomic<u32>]) {
    let (i, mut count) = (it.index(), n);
    if mode == 0 {
        for _ in 0..n {
            out[0].fetch_add(1);
        }
        count = table[1];
    }
    if mode == 1 {
        if indices[i] == 9 {
            return;
        }
        for k in 0..n {
            if table[indices[(i + k) % indices.len()]] == 7 {
                return;
            }
        }
        count = table[2];
    }
    for _ in 0..n {
        for _ in 0..count {
            out[1].fetch_add(1);
        }
    }
}

#[test]
fn uniform_branches_round_a_divergent_exit_do_not_crash_intels_cpu_compiler() {
    let case = falx_testing::Case::kernels(6689);
    on_every_device(|queue| {
        case.check(queue.device()).unwrap();
        let (indices, table) = (Buffer::from_iter((0..64).map(|i| i % 2)), Buffer::from(vec![0, 3, 5]));
        for (mode, expected) in [[128, 384], [0, 640], [0, 256]].into_iter().enumerate() {
            let out = Buffer::new(2);
            queue.parallel_for(64, choose_a_count(mode as u32, 2, &indices, &table, &out))?;
            assert_eq!(out.into_vec()?, expected);
        }
        Ok(())
    });
}

static WEIGHTS: [f32; 2] = [2.0, -1.0];

#[device]
#[allow(clippy::needless_range_loop)]
fn negations(x: f32, y: f32) -> [f32; 11] {
    let (mut from_table, mut from_counter, mut factor) = (0.0, 0.0, 4.0);
    for k in 0..2 {
        (from_table, from_counter) = (x * 3.0 * WEIGHTS[k], x * 5.0 * (k as f32 - 2.0));
        factor *= k as f32 - 0.5;
    }
    let flipped = f64::from_bits((x as f64).to_bits() ^ 1 << 63) as f32;
    let (by_factor, fused) = (x * 7.0 * factor, (-(x * 9.0)).mul_add(1.0, -0.0));
    let minus_one = -1.0;
    let plain = [-x, -x.abs(), x * 11.0 * minus_one, x * 13.0 / minus_one, -0.0 - x * 15.0, -x / y];
    [plain[0], plain[1], plain[2], plain[3], plain[4], plain[5], from_table, from_counter, flipped, by_factor, fused]
}

#[kernel]
fn negate_among_barriers(it: NdItem, values: &[f32], y: f32, before: &mut [[f32; 11]], after: &mut [[f32; 11]]) {
    let x = values[it.index()];
    it.barrier();
    let negated = negations(x, y);
    before[it.index()] = negated;
    it.barrier();
    after[it.index()] = negated;
}

#[test]
fn each_work_item_keeps_its_own_negated_float_across_a_barrier_on_intels_cpu_runtime() {
    on_every_device(|queue| {
        for n in [3, 64] {
            let (values, before, after) =
                (Buffer::from_iter((0..n).map(|k| k as f32 - 1.5)), Buffer::new(n), Buffer::new(n));
            queue.parallel_for(NdRange::new(n, n), negate_among_barriers(&values, 4.0, &before, &after))?;
            let expected = Vec::from_iter(values.to_vec()?.into_iter().map(|x| negations(x, 4.0)));
            assert_eq!((before.into_vec()?, after.into_vec()?), (expected.clone(), expected));
        }
        Ok(())
    });
}

#[test]
fn gaps_at_both_ends_of_a_buffer_are_copied_where_nvidias_opencl_would_count_one_too_many() {
    on_every_device(|queue| {
        let data = Buffer::from(vec![9u32; 13]);
        (0..3).try_for_each(|k| queue.fill(data.slice(4 * k + 1..4 * k + 4)?, k as u32).map(drop))?;
        let copy = Buffer::new(13);
        queue.copy(&data, &copy)?;
        assert_eq!(copy.into_vec()?, [9, 0, 0, 0, 9, 1, 1, 1, 9, 2, 2, 2, 9]);
        Ok(())
    });
}

#[test]
fn a_small_stack_survives_where_intels_cpu_runtime_would_spill_to_it() {
    use falx::dynamic::{Argument, Binary, Builder, Type};
    // All these values are live at once, so the driver's compiler must spill them.
    const VALUES: usize = 1200;
    let mut b = Builder::new("spill");
    let (input, output, i) = (b.input("x", Type::of::<u64>()), b.output("y", Type::of::<u64>()), b.index());
    let mut values = vec![b.load(input, i)];
    for k in 0..VALUES {
        let square = b.binary(Binary::Mul, values[k], values[k]);
        values.push(b.binary(Binary::Xor, square, values[k / 2]));
    }
    let total = values.iter().rev().copied().reduce(|total, value| {
        let square = b.binary(Binary::Mul, total, total);
        b.binary(Binary::Add, square, value)
    });
    b.store(output, i, total.unwrap());
    let kernel = b.finish().unwrap();

    let mut values = vec![12345u64];
    (0..VALUES).for_each(|k| values.push(values[k].wrapping_mul(values[k]) ^ values[k / 2]));
    let expected = values.into_iter().rev().reduce(|total, value| total.wrapping_mul(total).wrapping_add(value));
    on_every_device(|queue| {
        for items in [16, 256] {
            let (x, y) = (Buffer::from(vec![12345u64; items]), Buffer::<u64>::new(items));
            let run = || queue.parallel_for(items, kernel.launch([Argument::read(&x), Argument::write(&y)])?)?.wait();
            run()?;
            let small = std::thread::Builder::new().stack_size(128 << 10);
            let often = || (0..20).try_for_each(|_| run());
            std::thread::scope(|scope| small.spawn_scoped(scope, often).unwrap().join().unwrap())?;
            assert_eq!(y.to_vec()?, vec![expected.unwrap(); items]);
        }
        Ok(())
    });
}

#[kernel]
fn clear_one_of_two(it: Item, chosen: &[u32], out: &mut [u32]) {
    let (i, mut cells) = (it.index(), [1, 2, 3, 4]);
    cells[if chosen[i] > 100 { 3 } else { 1 }] = i as u32;
    out[i] = cells[chosen[i] as usize % 4];
}

#[test]
fn a_store_reaches_the_chosen_element_of_a_private_array_where_intels_cpu_compiler_vectorises() {
    let (chosen, mut expected) = ([1, 101, 3, 103, 0, 102].repeat(40), vec![0; 240]);
    (0..240).for_each(|i| clear_one_of_two::host(Item::new([i], [240]), &chosen, &mut expected));
    on_every_device(|queue| {
        let out = Buffer::new(240);
        queue.parallel_for(240, clear_one_of_two(&Buffer::from(chosen.clone()), &out))?;
        assert_eq!(out.into_vec()?, expected);
        Ok(())
    });
}

#[kernel]
fn hop(it: Item, n: u32, x: &[u32], out: &mut [u32]) {
    let (mut round, mut rising, mut sum) = (it.index() as u32, n, 0);
    #[unroll]
    for _ in 0..60 {
        (round, rising) = ((round + 1) % n, rising.wrapping_add(rising >> 1));
        sum += x[round as usize] + x[rising as usize % 8];
    }
    out[it.index()] = sum;
}

#[test]
fn a_long_chain_of_remainders_and_shifts_builds_where_nvidias_compiler_would_never_finish() {
    let (x, mut expected) = ([3, 1, 4, 1, 5, 9, 2, 6], [0; 4]);
    (0..4).for_each(|i| hop::host(Item::new([i], [4]), 7, &x, &mut expected));
    on_every_device(|queue| {
        let out = Buffer::new(4);
        queue.parallel_for(4, hop(7, &Buffer::from(x.to_vec()), &out))?;
        assert_eq!(out.into_vec()?, expected);
        Ok(())
    });
}
