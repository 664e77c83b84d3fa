//! `half::f16` and `num_complex::Complex`.

use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;
use half::f16;
use num_complex::Complex;

#[kernel]
fn convert(it: Item, halves: &[f16], singles: &[f32], widened: &mut [f32], narrowed: &mut [[f16; 3]]) {
    let i = it.index();
    let next = |step: i32| f16::from_f32(f32::from_bits(singles[i].to_bits().wrapping_add_signed(step)));
    (widened[i], narrowed[i]) = (halves[i].to_f32(), [next(-1), next(0), next(1)]);
}

#[test]
fn every_half_converts_and_every_tie_rounds_as_on_the_host() {
    let halves: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    let above = |half: &f16| f16::from_bits(half.to_bits().wrapping_add(1)).to_f32().clamp(-65536.0, 65536.0);
    let ties: Vec<f32> = halves.iter().map(|half| half.to_f32().midpoint(above(half))).collect();
    let (mut widened, mut narrowed) = (vec![0.0; 1 << 16], vec![[f16::ZERO; 3]; 1 << 16]);
    (0..1 << 16).for_each(|k| convert::host(Item::new([k], [1 << 16]), &halves, &ties, &mut widened, &mut narrowed));
    on_every_device(|queue| {
        let (wide, narrow) = (Buffer::new(1 << 16), Buffer::new(1 << 16));
        queue.parallel_for(
            1 << 16,
            convert(&Buffer::from(halves.clone()), &Buffer::from(ties.clone()), &wide, &narrow),
        )?;
        assert!(wide.to_vec()?.iter().zip(&widened).all(|(a, b)| a.to_bits() == b.to_bits()));
        assert!(narrow.to_vec()?.iter().zip(&narrowed).all(|(a, b)| a.map(f16::to_bits) == b.map(f16::to_bits)));
        Ok(())
    });
}

cases!(halves: f16, pairs(&[0.0, -0.0, 1e-7, 0.1, 1.0, -3.5, 2049.0, 65504.0, f32::INFINITY, f32::NAN].map(f16::from_f32)), |a, b| {
    (a + b).to_f32(); (a - b).to_f32(); (a * b).to_f32(); (a / b).to_f32(); (a % b).to_f64(); (-a).to_bits();
    { let mut x = a; x += b; x *= f16::PI; x -= a; x /= b; x %= a; x.to_f32() };
    [a == b, a != b, a < b, a >= b, a.is_nan(), a.is_finite(), a.is_infinite()]; (a.min(b).to_f32(), a.max(b).to_f32());
});

macro_rules! complex {
    ($($name:ident $ty:ident),*) => {$(
        cases!($name: Complex<$ty>, {
            let parts = pairs(&[0.0, 0.1, -2.7, 1e30]);
            pairs(&parts.iter().map(|&[re, im]| Complex::new(re, im)).collect::<Vec<_>>())
        }, |a, b| {
            parts(a + b); parts(a - b); parts(a * b); parts(a / b); parts(-a); parts(a + b.re); parts(a - b.re);
            parts(a * b.im); parts(a / b.im); parts(b.re * a); parts(a.conj()); parts(a.inv()); a.norm_sqr(); a == b;
            parts(a.scale(b.re).unscale(b.im)); parts(Complex::new(a.im, b.re) * Complex::i());
            { let mut z = a; z += b; z *= b; z -= a; z /= b; z *= a.re; z += b.im; z -= a.im; z /= b.re; parts(z) };
            { let z = Complex::from_polar(a.norm(), a.arg()) * Complex::cis(0.0); (z - a).norm() <= 1e-5 * a.norm() };
        });
    )*};
}
complex!(singles f32, doubles f64);

#[device]
fn parts<T: Float>(z: Complex<T>) -> (T, T) {
    (z.re, z.im)
}

#[kernel]
fn totals(
    it: Item,
    sum: &mut Reducer<Complex<f32>, Sum>,
    turns: &mut Reducer<Complex<f64>, Product>,
    top: &mut Reducer<f16, Max>,
) {
    sum.combine(Complex::new(1.0, it.index() as f32));
    turns.combine(Complex::i());
    top.combine(f16::from_f32(it.index() as f32));
}

#[test]
fn both_can_be_reduced() {
    on_every_device(|queue| {
        let (sum, turns, top) = (Buffer::new(1), Buffer::from(vec![Complex::new(2.0, 0.0)]), Buffer::new(1));
        queue.parallel_for(101, totals(&sum, &turns, &top))?;
        assert_eq!((sum.to_vec()?[0], turns.to_vec()?[0]), (Complex::new(101.0, 5050.0), Complex::new(0.0, 2.0)));
        assert_eq!(top.to_vec()?[0].to_f32(), 100.0);
        Ok(())
    });
}
