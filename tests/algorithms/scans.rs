//! Reductions, scans and compaction.

use std::fmt::Debug;

use falx::Result;
use falx::algorithms::{compact, exclusive_scan, inclusive_scan, reduce, reduce_axis, sort_by_key};
use falx::prelude::*;

use crate::inputs::{
    Extent, Hull, assert_same, assert_within_bound, extent, floats, for_words, mapped, reference, words,
};

/// Checks the reduction and both scans, one of them in place too, against a fold with `combine`.
fn check_totals<T: Element + PartialEq + Debug, Op: Combine<T>>(
    queue: &Queue,
    values: Vec<T>,
    operation: fn() -> Op,
    (identity, combine): (T, fn(T, T) -> T),
) -> Result<()> {
    let mut running = vec![identity];
    values.iter().for_each(|&value| running.push(combine(running[running.len() - 1], value)));
    let (length, input) = (values.len(), Buffer::from(values));
    let (total, inclusive, exclusive) = (Buffer::new(1), Buffer::new(length), Buffer::new(length));
    reduce(queue, &input, &total, operation())?;
    inclusive_scan(queue, &input, &inclusive, operation())?;
    exclusive_scan(queue, &input, &exclusive, operation())?;
    exclusive_scan(queue, &input, &input, operation())?;
    assert_same(&input.into_vec()?, &running[..length]);
    assert_same(&total.into_vec()?, &running[length..]);
    assert_same(&inclusive.into_vec()?, &running[1..]);
    assert_same(&exclusive.into_vec()?, &running[..length]);
    Ok(())
}

#[test]
fn integer_sums_wrap() {
    for_words(|queue, words| check_totals(queue, mapped(words, |word| word as u32), || Sum, (0, u32::wrapping_add)));
}

#[test]
fn float_minima_start_from_infinity() {
    for_words(|queue, words| {
        check_totals(queue, mapped(words, |word| word as i32 as f32), || Min, (f32::INFINITY, f32::min))
    });
}

#[test]
fn structs_combine_by_the_callers_operation() {
    for_words(|queue, words| check_totals(queue, mapped(words, extent), || Hull, (Hull::IDENTITY, Hull::combine)));
}

#[test]
fn compact_keeps_the_flagged_in_order_and_leaves_the_rest() {
    for_words(|queue, words| {
        let (values, untouched) = (mapped(words, extent), Hull::IDENTITY);
        let (input, count) = (Buffer::from(values.clone()), Buffer::from(vec![usize::MAX]));
        for mask in [0, 0x81, 0xff] {
            let flags = mapped(words, |word| (word >> 56) as u8 & mask);
            let kept = values.iter().zip(&flags).filter(|&(_, &flag)| flag != 0);
            let mut expected: Vec<Extent> = kept.map(|(&value, _)| value).collect();
            let output = Buffer::from(vec![untouched; words.len()]);
            compact(queue, &input, &Buffer::from(flags), &output, &count)?;
            assert_eq!(count.to_vec()?, [expected.len()]);
            expected.resize(words.len(), untouched);
            assert_same(&output.into_vec()?, &expected);
        }
        Ok(())
    });
}

/// It has padding and a `bool`, and its size is no power of two.
#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Tally {
    is_odd: bool,
    sum: f64,
    bits: u16,
}

#[device]
struct Merge;

#[device]
impl Combine<Tally> for Merge {
    const IDENTITY: Tally = Tally { is_odd: false, sum: 0.0, bits: 0 };

    fn combine(a: Tally, b: Tally) -> Tally {
        Tally { is_odd: a.is_odd != b.is_odd, sum: a.sum + b.sum, bits: a.bits ^ b.bits }
    }
}

#[test]
fn elements_of_any_layout_pass_between_work_groups() -> Result<()> {
    let words = words(6007, 2, u64::MAX);
    let tallies = mapped(&words, |word| Tally { is_odd: word >> 63 == 1, sum: word as i32 as f64, bits: word as u16 });
    for seed in [None, Some(1)] {
        let queue = reference(32, 32, seed);
        check_totals(&queue, tallies.clone(), || Merge, (Merge::IDENTITY, Merge::combine))?;
        check_totals(&queue, mapped(&words, |word| word as u8), || Sum, (0, u8::wrapping_add))?;
    }
    Ok(())
}

/// An aggregate of more than 32 scalars is copied by a loop, and so stays in private memory.
#[test]
fn warps_take_elements_of_many_scalars() -> Result<()> {
    fn check<const N: usize>() -> Result<()> {
        let (queue, length) = (reference(32, 32, Some(1)), 200);
        let multiple = |times: usize| -> [u8; N] { std::array::from_fn(|k| (times * (k + 1)) as u8) };
        let (ones, [sums, kept]) = (Buffer::from(vec![multiple(1); length]), [(); 2].map(|()| Buffer::new(length)));
        let (flags, rows) = (Buffer::from_iter((0..length).map(|i| i as u8 % 2)), Buffer::new(2));
        inclusive_scan(&queue, &ones, &sums, Sum)?;
        assert_same(&sums.to_vec()?, &Vec::from_iter((1..=length).map(multiple)));
        reduce_axis(&queue, ones.reshape([2, 100])?, 1, &rows, Sum)?;
        assert_same(&rows.into_vec()?, &[multiple(100); 2]);
        let evens = Vec::from_iter((2..=length).step_by(2).map(multiple));
        compact(&queue, &sums, &flags, &kept, &Buffer::new(1))?;
        assert_same(&kept.slice(..100)?.to_vec()?, &evens);
        sort_by_key(&queue, &flags, &sums)?;
        assert_same(&sums.slice(100..)?.to_vec()?, &evens);
        Ok(())
    }
    check::<33>().and_then(|()| check::<64>())
}

/// In order, every work-group finds the totals before its own. Shuffled, most defer their tile to the second launch.
#[test]
fn a_float_scan_gives_the_same_bits_in_any_order_of_work_groups() -> Result<()> {
    let values = floats(70_001);
    let scan = |seed| {
        let sums = Buffer::from(values.clone());
        inclusive_scan(&reference(32, 32, seed), &sums, &sums, Sum)?;
        sums.into_vec()
    };
    let (in_order, mut exact, mut magnitude) = (scan(None)?, 0.0, 0.0);
    for (terms, (&value, &sum)) in (1..).zip(values.iter().zip(&in_order)) {
        (exact, magnitude) = (exact + f64::from(value), magnitude + f64::from(value.abs()));
        assert_within_bound(sum, exact, magnitude, terms);
    }
    (1..3).try_for_each(|seed| scan(Some(seed)).map(|shuffled| assert_same(&shuffled, &in_order)))
}

#[cfg(feature = "half")]
#[test]
fn warps_sum_half_precision_in_single_precision() -> Result<()> {
    use half::f16;
    let (queue, sums, total) = (reference(32, 32, Some(1)), Buffer::from(vec![f16::ONE; 5003]), Buffer::new(1));
    reduce(&queue, &sums, &total, Sum)?;
    inclusive_scan(&queue, &sums, &sums, Sum)?;
    assert_eq!(total.into_vec()?, [f16::from_f32(5003.0)]);
    assert_same(&sums.into_vec()?, &Vec::from_iter((1..=5003u16).map(|terms| f16::from_f32(terms.into()))));
    Ok(())
}

/// The tiles have 256 elements, so the tree of their totals has three levels.
#[test]
fn a_shuffled_scan_of_over_a_thousand_tiles_ends() -> Result<()> {
    let length = 1060 * 256 + 3;
    let sums = Buffer::from_iter((0..length).map(|i| [1u64, i]));
    inclusive_scan(&reference(32, 32, Some(4)), &sums, &sums, Sum)?;
    assert_same(&sums.into_vec()?, &Vec::from_iter((0..length).map(|i| [i + 1, i * (i + 1) / 2])));
    Ok(())
}

#[test]
fn compact_gives_the_same_in_any_order_of_work_groups() -> Result<()> {
    let values = mapped(&words(40_009, 3, 0x8001), |word| word as u32);
    let expected: Vec<u32> = values.iter().copied().filter(|&value| value != 0).collect();
    for seed in [None, Some(1), Some(2)] {
        let (input, output, count) = (Buffer::from(values.clone()), Buffer::new(values.len()), Buffer::new(1));
        compact(&reference(32, 32, seed), &input, &input, &output, &count)?;
        assert_same(&output.slice(..count.to_vec()?[0])?.to_vec()?, &expected);
    }
    Ok(())
}
