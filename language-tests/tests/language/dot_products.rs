//! The dot products of four bytes.

use falx::math::{Byte, dot4, dot4_packed};
use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;

#[kernel]
fn dots<A: Byte, B: Byte>(it: Item, words: &[[u32; 2]], left: &[[A; 4]], right: &[[B; 4]], out: &mut [[i64; 4]]) {
    let (i, [a, b]) = (it.index(), words[it.index()]);
    out[i] = [
        dot4(left[i], right[i], 0i32).into(),
        dot4(left[i], right[i], 1i64 << 40),
        dot4_packed::<A, B, i32>(a, b, i32::MAX).into(),
        dot4_packed::<A, B, _>(0x80ff_7f02, b, dot4_packed::<A, B, _>(a, b, a)).into(),
    ];
}

fn check<A: Byte + Into<i64>, B: Byte + Into<i64>>() {
    fn bytes<T: Byte>(word: u32) -> [T; 4] {
        word.to_le_bytes().map(Scalar::cast)
    }
    let dot = |a, b| bytes::<A>(a).into_iter().zip(bytes::<B>(b)).map(|(a, b)| a.into() * b.into()).sum::<i64>();
    let edges = [0, 1, 0x100, 0x1_0000, 0x100_0000, 0x7f7f_7f7f, 0x8080_8080, u32::MAX];
    let words = pairs(&[edges, [1, 2, 3, 4, 5, 6, 7, 8].map(|k: u32| k.wrapping_mul(0x9e37_79b9))].concat());
    let expected = |&[a, b]: &[u32; 2]| {
        let wrapped = (dot(a, b) + i64::from(i32::MAX)) as i32;
        let chained = (dot(0x80ff_7f02, b) + dot(a, b) + i64::from(a)) as u32;
        [dot(a, b), dot(a, b) + (1 << 40), wrapped.into(), chained.into()]
    };
    let expected: Vec<[i64; 4]> = words.iter().map(expected).collect();
    let (left, right): (Vec<[A; 4]>, Vec<[B; 4]>) = words.iter().map(|&[a, b]| (bytes(a), bytes(b))).unzip();

    let mut on_host = vec![[0; 4]; words.len()];
    (0..words.len()).for_each(|k| dots::host(Item::new([k], [words.len()]), &words, &left, &right, &mut on_host));
    assert_eq!(on_host, expected);
    on_every_device(|queue| {
        let (words, out) = (Buffer::from(words.clone()), Buffer::new(words.len()));
        queue.parallel_for(out.len(), dots(&words, &Buffer::from(left.clone()), &Buffer::from(right.clone()), &out))?;
        assert_eq!(out.into_vec()?, expected);
        Ok(())
    });
}

#[test]
fn each_mix_of_signs_gives_the_sum_of_the_products() {
    check::<i8, i8>();
    check::<u8, u8>();
    check::<i8, u8>();
    check::<u8, i8>();
}
