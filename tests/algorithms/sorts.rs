//! The sorts.

use std::fmt::Debug;

use falx::algorithms::{SortKey, sort, sort_by_key};
use falx::prelude::*;
use falx::{Capabilities, ReferenceOptions, Result};
use falx_test_harness::on_every_device;

use crate::inputs::{assert_same, for_words, mapped, reference, words};

/// Sorts with each key's index in its value, which shows whether the sort is stable.
fn check_sort_by_key<K: SortKey + Ord + Debug>(queue: &Queue, keys: Vec<K>) -> Result<()> {
    let values: Vec<[u16; 3]> = (0..keys.len()).map(|i| [i as u16, (i >> 16) as u16, 9]).collect();
    let mut expected: Vec<(K, [u16; 3])> = keys.iter().copied().zip(values.iter().copied()).collect();
    expected.sort_by_key(|pair| pair.0);
    let (keys, values) = (Buffer::from(keys), Buffer::from(values));
    sort_by_key(queue, &keys, &values)?;
    assert_same(&Vec::from_iter(keys.into_vec()?.into_iter().zip(values.into_vec()?)), &expected);
    Ok(())
}

#[test]
fn sorting_by_signed_keys_is_stable() {
    for_words(|queue, words| check_sort_by_key(queue, mapped(words, |word| word as i16)));
}

#[test]
fn sorting_by_keys_of_one_byte_is_stable() {
    for_words(|queue, words| check_sort_by_key(queue, mapped(words, |word| word as u8)));
}

#[test]
fn floats_sort_in_their_total_order() {
    for_words(|queue, words| {
        let mut expected = mapped(words, |word| f32::from_bits(word as u32));
        let keys = Buffer::from(expected.clone());
        expected.sort_by(f32::total_cmp);
        sort(queue, &keys)?;
        assert_same(&keys.reinterpret::<u32>()?.to_vec()?, &Vec::from_iter(expected.into_iter().map(f32::to_bits)));
        Ok(())
    });
}

#[test]
fn every_type_of_key_sorts_its_extremes() {
    macro_rules! check {
        ($queue:ident: $($key:ident)*) => {$(
            let keys = Buffer::from(vec![$key::MAX, 2, $key::MIN, $key::MAX - 1, $key::MAX / 2 + 1, 1]);
            sort($queue, &keys)?;
            assert_eq!(keys.into_vec()?, [$key::MIN, 1, 2, $key::MAX / 2 + 1, $key::MAX - 1, $key::MAX]);
        )*};
    }
    on_every_device(|queue| {
        check!(queue: u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
        Ok(())
    });
}

#[test]
fn doubles_sort_even_on_a_device_without_them() {
    let sorted = [-f64::NAN, f64::NEG_INFINITY, -2.0, -5e-324, -0.0, 0.0, 1.0, 1.0 + f64::EPSILON, f64::NAN];
    let check = |queue: &Queue| {
        let keys = Buffer::from([5, 8, 2, 7, 0, 4, 6, 1, 3].map(|i| sorted[i]).to_vec());
        sort(queue, &keys)?;
        assert_eq!(keys.reinterpret::<u64>()?.to_vec()?, sorted.map(f64::to_bits));
        Ok(())
    };
    on_every_device(check);
    let device = Device::reference_with(ReferenceOptions::new().without(Capabilities::F64)).unwrap();
    check(&Queue::on(&device).unwrap()).unwrap();
}

/// The extreme keys tie with the padding of the last tile. The longest input has several tiles in each part.
#[test]
fn warps_sort_stably() -> Result<()> {
    let queue = reference(256, 32, Some(3));
    check_sort_by_key(
        &queue,
        mapped(&words(9001, 1, u64::MAX), |word| word as i16 | -i16::from(word >> 62 == 0) & i16::MAX),
    )?;
    check_sort_by_key(&queue, mapped(&words(21_011, 2, 0xf3), |word| !word as u8))?;
    check_sort_by_key(&queue, vec![i64::MAX, 7, i64::MIN, -1, 1 << 40, i64::MAX, 7])?;

    let mut expected = mapped(&words(8209, 3, 0xff81_80ff), |word| f32::from_bits(word as u32));
    expected[0] = f32::from_bits(0x7fff_ffff);
    let keys = Buffer::from(expected.clone());
    expected.sort_by(f32::total_cmp);
    sort(&queue, &keys)?;
    assert_same(&keys.reinterpret::<u32>()?.to_vec()?, &Vec::from_iter(expected.into_iter().map(f32::to_bits)));
    Ok(())
}
