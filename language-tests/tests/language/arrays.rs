//! Arrays as short vectors.

use std::array;

use falx::prelude::*;
use falx_language_tests::oracle::{pairs, small};
use falx_test_harness::on_every_device;

cases!(map_and_from_fn: i32, small(), |a, b| {
    [a, b, 3].map(|x| x as f32 * 0.5); [[a, 1], [2, b]].map(|row| row.map(|x| x * b)); [a, b].map(|x| 100 / x);
    array::from_fn::<_, 4, _>(|k| a * k as i32 + b); { let empty: [i32; 0] = std::array::from_fn(|_| a / b); empty };
    { let mut seen = a; let order: [i32; 5] = core::array::from_fn(|_| { seen = seen * 3 + b; seen }); (order, seen) };
    { let mut seen = a; ([1, 2, 3].map(move |x| { seen += x; seen }), seen) };
    { let long: [i32; 100] = array::from_fn(|k| k as i32 * a); long.map(|x| (x + b, x > 9))[b as usize * 5] };
    { let pair = [a, b]; [&pair[1], &pair[0]].map(|x| *x - 1) };
    { let mut pair = [a, b]; pair.as_mut_slice().reverse(); pair.as_slice()[0] };
});

cases!(bytes: u64, pairs(&[0, 0x0123_4567_89ab_cdef, u64::MAX - 77]), |a, b| {
    (a.to_le_bytes(), b.to_be_bytes()); ((a as i16).to_be_bytes(), (b as f32).to_ne_bytes()); (a as u8).to_le_bytes();
    (u32::from_le_bytes([a as u8, 1, b as u8, 200]), i16::from_be_bytes([a as u8, b as u8]));
    f64::from_be_bytes((a >> 2).to_le_bytes());
});

#[kernel]
fn transform(it: Item, matrix: [[f32; 4]; 4], pixels: &mut [[u8; 4]], products: &mut [[[f32; 4]; 4]]) {
    let (i, colour) = (it.index(), pixels[it.index()].map(|byte| byte as f32));
    pixels[i] = matrix.map(|row| (row[0] * colour[0] + row[1] * colour[1] + row[2] * colour[2] + row[3]) as u8);
    products[i] = array::from_fn(|row| array::from_fn(|column| colour[row] * matrix[column][row]));
}

#[test]
fn arrays_are_arguments_and_elements() {
    let matrix: [[f32; 4]; 4] = array::from_fn(|row| array::from_fn(|column| (row * 4 + column) as f32 / 23.0));
    let before: Vec<[u8; 4]> = (0..33u32).map(|k| k.wrapping_mul(0x9e37_79b9).to_le_bytes()).collect();
    let (mut after, mut expected) = (before.clone(), vec![[[0.0; 4]; 4]; 33]);
    (0..33).for_each(|k| transform::host(Item::new([k], [33]), matrix, &mut after, &mut expected));
    on_every_device(|queue| {
        let (pixels, products) = (Buffer::from(before.clone()), Buffer::new(33));
        queue.parallel_for(33, transform(matrix, &pixels, &products))?;
        assert_eq!((&pixels.into_vec()?, &products.into_vec()?), (&after, &expected));
        Ok(())
    });
}
