//! Integers of 128 bits, wrappers, characters and complex functions.

use std::num::{Saturating, Wrapping};

use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;
use num_complex::Complex;

const WIDE: [i128; 9] = [0, 1, -1, 7, 65, 1 << 64, -0x1234_5678_9abc_def0_1122_3344_5566, i128::MIN, i128::MAX];

cases!(wide_integers: i128, pairs(&WIDE), |a, b| {
    [a + b, a - b, a * b, -a, !a & b | 1 ^ a]; [a << b, a >> b, (a as u128 >> b as u8) as i128];
    a / b; (a as u128).checked_rem(b as u128);
    (a.cmp(&b), (a as u128) < b as u128); (a.checked_mul(b), (a as u128).saturating_add(b as u128));
    [a.leading_zeros(), a.trailing_zeros(), a.count_ones()]; [a.swap_bytes(), a.reverse_bits(), a.rotate_left(b as u32)];
    ((a as f32, a as u128 as f32), (a as f64, a as u128 as f64));
    [(a as f32 * 1.5) as i128, (a as f64 * -0.7) as i128, (b as f64 * 2.5) as u128 as i128];
    (i128::from(a as i8), u64::try_from(a).ok()); u128::from_be_bytes(a.to_le_bytes());
    match a { 0 => 0, 1..=0xffff_ffff_ffff_ffff_ff => 1, i128::MIN | -1 => 2, _ => 3 };
});

cases!(narrow_integers: i8, pairs(&[0, 1, 2, 9, 10, 65, 102, 127, -1, -33, -128]), |a, b| {
    { let mut x = -Wrapping(a) * Wrapping(b) << b as usize; x ^= 5; (!x / Wrapping(b)).0 };
    (Saturating(a) * Saturating(b) - Saturating(b)).0;
    ((a.overflowing_add_unsigned(b as u8), a.saturating_sub_unsigned(b as u8)), ((a as u8).checked_sub_signed(b), (a as u8).saturating_add_signed(b)));
    (a.checked_ilog(b), (a.checked_rem_euclid(b), a.unbounded_shr(b as u32)));
    ((a as u8).carrying_mul(b as u8, 200), (a as u8).borrowing_sub(b as u8, true));
    { let c = a as u8; [c.is_ascii_hexdigit(), c.is_ascii_punctuation(), c.is_ascii_whitespace(), c.eq_ignore_ascii_case(&(b as u8 + 32))] };
    (char::from(a as u8).to_digit(b as u32), char::from_digit(a as u32, 16));
    char::from_u32(a as u32 * 0x21d).map(|c| (c.len_utf8(), c.to_ascii_uppercase()));
    ((a as f32 / b as f32).next_up(), (a as f64).next_down());
});

#[test]
fn complex_functions_are_close_to_the_hosts() {
    #[kernel]
    fn functions(it: Item, z: &[Complex<f32>], out: &mut [[Complex<f32>; 9]]) {
        let z = z[it.index()];
        out[it.index()] = [
            z.exp(),
            z.ln(),
            z.sqrt(),
            z.powi(-3),
            z.powf(1.5),
            z.powc(z),
            z.sin(),
            z.tanh(),
            [z, z].iter().map(|x| x * z + x).sum(),
        ];
    }

    let parts = [0.0, -0.0, 0.5, -2.0];
    let inputs: Vec<_> = pairs(&parts).into_iter().map(|[re, im]| Complex::new(re, im)).collect();
    let mut expected = vec![[Complex::default(); 9]; inputs.len()];
    (0..inputs.len()).for_each(|k| functions::host(Item::new([k], [inputs.len()]), &inputs, &mut expected));
    on_every_device(|queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), functions(&Buffer::from(inputs.clone()), &out))?;
        for (found, wanted) in out.to_vec()?.as_flattened().iter().zip(expected.as_flattened()) {
            let is_close = (found - wanted).norm() <= 1e-5 * wanted.norm();
            assert!(is_close || found == wanted || found.is_nan() && wanted.is_nan(), "{found} is not {wanted}");
        }
        Ok(())
    });
}
