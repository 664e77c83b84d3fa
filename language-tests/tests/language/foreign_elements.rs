//! `num_complex::Complex`.

use falx::prelude::*;
use falx_language_tests::oracle::pairs;
use falx_test_harness::on_every_device;
use num_complex::Complex;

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
fn totals(it: Item, sum: &mut Reducer<Complex<f32>, Sum>, turns: &mut Reducer<Complex<f64>, Product>) {
    sum.combine(Complex::new(1.0, it.index() as f32));
    turns.combine(Complex::i());
}

#[test]
fn complex_numbers_can_be_reduced() {
    on_every_device(|queue| {
        let (sum, turns) = (Buffer::new(1), Buffer::from(vec![Complex::new(2.0, 0.0)]));
        queue.parallel_for(101, totals(&sum, &turns))?;
        assert_eq!((sum.to_vec()?[0], turns.to_vec()?[0]), (Complex::new(101.0, 5050.0), Complex::new(0.0, 2.0)));
        Ok(())
    });
}
