//! The public functions, as a user calls them.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, Event, Result};
use falx_test_harness::on_every_device;
use half::{bf16, f16};

use super::case::{Case, cases, for_some};
use crate::{Real, matmul, matmul_map, matmul_update, transposed, tune};

/// Few cases, since a driver compiles kernels for most of them. `plans` has many more.
fn products_are_exact_but_for_rounding<T: Real>(count: u32) {
    on_every_device(|queue| {
        if size_of::<T>() < 8 || queue.device().info().capabilities.contains(Capabilities::F64) {
            let check = |case: Case| case.check::<T>(|a, b, c| matmul(queue, a, b, c)).map(drop);
            for_some(count, cases(&[1, 3], &[1, 53], &[1, 67, 128]), check);
            for_some(count, cases(&[13, 32], &[53, 64], &[1, 67, 128]), check);
        }
        Ok(())
    });
}

#[test]
fn products_of_f32() {
    products_are_exact_but_for_rounding::<f32>(4);
}

#[test]
fn products_of_f64() {
    products_are_exact_but_for_rounding::<f64>(1);
}

#[test]
fn products_of_f16() {
    products_are_exact_but_for_rounding::<f16>(2);
}

#[test]
fn products_of_bf16() {
    products_are_exact_but_for_rounding::<bf16>(1);
}

#[test]
fn an_empty_sum_is_zero_and_an_empty_product_does_nothing() {
    on_every_device(|queue| {
        for (m, n, k) in [(3, 2, 0), (0, 2, 3), (3, 0, 2), (0, 0, 0)] {
            Case { margin: 1, ..Case::plain(m, n, k) }.check::<f32>(|a, b, c| matmul(queue, a, b, c))?;
        }
        let (none, one) = (Buffer::<f32, 3>::new([0, 2, 2]), Buffer::<f32, 2>::new([2, 2]));
        matmul(queue, &none, &one, &Buffer::<f32, 3>::new([0, 2, 2]))?.wait()
    });
}

fn counting<const D: usize>(shape: [usize; D]) -> Result<Buffer<f32, D>>
where
    [usize; D]: falx::Shape<D>,
{
    Buffer::from_vec(shape, (1..=shape.iter().product()).map(|i: usize| i as f32).collect())
}

#[test]
fn a_vector_is_a_row_on_the_left_and_a_column_on_the_right() -> Result<()> {
    let (queue, a) = (Queue::on(&Device::reference())?, counting([2, 3])?);
    let (short, long) = (Buffer::from(vec![1.0, 10.0]), Buffer::from(vec![1.0, 10.0, 100.0]));
    let (two, three) = (Buffer::<f32>::new(2), Buffer::<f32>::new(3));
    matmul(&queue, &a, &long, &two)?;
    matmul(&queue, &short, &a, &three)?;
    assert_eq!((two.to_vec()?, three.to_vec()?), (vec![321.0, 654.0], vec![41.0, 52.0, 63.0]));
    matmul(&queue, &short, transposed(a.slice((.., 1..))?), &two)?;
    matmul(&queue, transposed(&a), &two, &three)?;
    assert_eq!((two.to_vec()?, three.to_vec()?), (vec![32.0, 65.0], vec![292.0, 389.0, 486.0]));
    Ok(())
}

#[test]
fn a_batch_may_share_one_matrix() -> Result<()> {
    let (queue, batch) = (Queue::on(&Device::reference())?, counting([2, 1, 2])?);
    let (shared, c) = (counting([2, 2])?, Buffer::<f32, 3>::new([2, 1, 2]));
    matmul(&queue, &batch, &shared, &c)?;
    assert_eq!(c.to_vec()?, [7.0, 10.0, 15.0, 22.0]);
    matmul(&queue, &shared, transposed(&batch), c.reshape([2, 2, 1])?)?;
    assert_eq!(c.to_vec()?, [5.0, 11.0, 11.0, 25.0]);
    Ok(())
}

#[test]
fn one_matrix_of_a_batch_with_gaps_is_a_factor() -> Result<()> {
    let (batch, y) = (counting([2, 2, 3])?, Buffer::<f32>::new(2));
    let second = batch.slice([1..2, 0..2, 1..3])?.reshape([2, 2])?;
    matmul(&Queue::on(&Device::reference())?, second, &Buffer::from(vec![1.0, 100.0]), &y)?;
    assert_eq!(y.into_vec()?, [908.0, 1211.0]);
    Ok(())
}

#[test]
fn an_epilogue_gets_each_sum_once_with_its_position_and_the_old_value() {
    on_every_device(|queue| {
        for [m, n] in [[9, 9], [9, 2]] {
            let (a, b, c, bias) = (counting([m, 1])?, counting([1, n])?, counting([m, n])?, counting([n])?);
            let (bias, weight) = (bias.read_only(), 1000.0f32);
            let epilogue = closure!(|sum: f32, old: f32, [i, j]: [usize; 2]| sum - old + weight * bias[j] + i as f32);
            matmul_update(queue, &a, &b, &c, epilogue)?;
            let expected = (0..m * n).map(|at| (at / n, at % n, at + 1));
            let expected = expected.map(|(i, j, old)| ((i + 1) * (j + 1) + 1000 * (j + 1) + i - old) as f32);
            assert_eq!(c.into_vec()?, expected.collect::<Vec<f32>>());
        }
        Ok(())
    });
}

#[test]
fn halves_are_summed_in_f32_and_rounded_once() -> Result<()> {
    // A sum of ones in `f16` stops at 2,048.
    let (queue, ones) = (Queue::on(&Device::reference())?, Buffer::from(vec![f16::ONE; 3000]));
    let (narrow, labelled) = (Buffer::<f16>::new(1), Buffer::<[u32; 2]>::new(2));
    matmul(&queue, ones.reshape([1, 3000])?, &ones, &narrow)?;
    let label = closure!(|sum: f32, [row]: [usize; 1]| [row as u32, sum as u32]);
    matmul_map(&queue, ones.reshape([2, 1500])?, ones.slice(..1500)?, &labelled, label)?;
    assert_eq!((narrow.into_vec()?, labelled.into_vec()?), (vec![f16::from_f32(3000.0)], vec![[0, 1500], [1, 1500]]));
    Ok(())
}

#[test]
fn a_fault_in_an_epilogue_poisons_the_output_until_a_plain_product_replaces_it() -> Result<()> {
    let (queue, a, c, short) = (Queue::on(&Device::reference())?, counting([9, 9])?, counting([9, 9])?, counting([8])?);
    let short = short.read_only();
    let event = matmul_map(&queue, &a, &a, &c, closure!(|sum: f32, [_, j]: [usize; 2]| sum + short[j]))?;
    assert!(event.wait().unwrap_err().to_string().contains("index 8, length 8") && c.to_vec().is_err());
    matmul(&queue, &a, &a, &c)?;
    c.to_vec().map(drop)
}

#[track_caller]
fn assert_refused(result: Result<Event>, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
}

#[test]
fn shapes_that_do_not_fit_are_named_and_change_nothing() -> Result<()> {
    let (queue, a, c) = (Queue::on(&Device::reference())?, counting([2, 3])?, counting([2, 2])?);
    assert_refused(matmul(&queue, &a, &a, &c), "[2, 3] by [2, 3]: a row of the first has 3 elements");
    assert_refused(matmul(&queue, transposed(&a), &a, &c), "[3, 2] (once transposed) by [2, 3]: the product is [3, 3]");
    assert_refused(matmul(&queue, &a, &counting([3])?, c.reshape(4)?), "the product is [2], and the output is [4]");
    let (two, three) = (counting([2, 1, 1])?, counting([3, 1, 1])?);
    assert_refused(matmul(&queue, &two, &three, c.reshape([4, 1, 1])?), "the batches have 2 and 3 matrices");
    assert_eq!(c.into_vec()?, [1.0, 2.0, 3.0, 4.0]);
    Ok(())
}

#[test]
fn an_output_that_overlaps_a_factor_is_refused() {
    on_every_device(|queue| {
        for side in [2, 9] {
            let (a, c) = (counting([side, side])?, counting([side, side])?);
            assert_refused(matmul(queue, &a, &c, &c), "`matmul` was given views that overlap as `b` and `c`");
            let add = closure!(|sum: f32, old: f32, _: [usize; 2]| sum + old);
            assert_refused(
                matmul_update(queue, &c, &a, &c, add),
                "`matmul_update` was given views that overlap as `a`",
            );
            assert_eq!(c.into_vec()?, a.into_vec()?);
        }
        Ok(())
    });
}

#[test]
fn a_recorded_product_sees_new_factors_at_each_replay() {
    on_every_device(|queue| {
        let (a, c) = (Buffer::<f32, 2>::new([9, 9]), Buffer::<f32, 2>::new([9, 9]));
        let graph = queue.record(|q| matmul(q, &a, &a, &c).map(drop))?;
        for value in [1.0, 2.0] {
            queue.fill(&a, value)?;
            queue.replay(&graph)?;
            assert_eq!(c.to_vec()?, [9.0 * value * value; 81]);
        }
        Ok(())
    });
}

#[test]
fn tuning_finds_a_winner_and_changes_no_result() -> Result<()> {
    let (queue, case) = (Queue::on(&Device::reference())?, Case::plain(10, 21, 5));
    let before = case.check::<f32>(|a, b, c| matmul(&queue, a, b, c))?;
    let after = case.check::<f32>(|a, b, c| {
        let sizes = crate::problem::Problem::new((a.0, a.1), (b.0, b.1), c)?.sizes();
        assert_eq!(crate::winners::winner(queue.device().info(), sizes), None);
        tune(&queue, a, b)?;
        assert!(crate::winners::winner(queue.device().info(), sizes).is_some());
        matmul(&queue, a, b, c)
    })?;
    assert_eq!(before, after);
    Ok(())
}
