//! Generic functions, traits and operators, also from another crate.

use std::ops::{Add, Not, Shl, Sub};

use falx::prelude::*;
use falx_language_tests::oracle::small;
use falx_language_tests::{Vector, translate};
use falx_test_harness::on_every_device;

#[device]
trait Shape {
    const SIDES: i32;
    type Measure: Scalar;

    fn area(&self) -> Self::Measure;

    fn unit() -> Self;

    fn describe(&self) -> i32 {
        Self::SIDES * 1000 + self.area().cast::<i32>()
    }

    fn scaled<T: Scalar>(&self, by: T) -> T {
        by * self.area().cast()
    }
}

#[device]
struct Square(i32);

#[device]
struct Circle {
    radius: f32,
}

#[device]
impl Shape for Square {
    const SIDES: i32 = 4;
    type Measure = i32;

    fn area(&self) -> i32 {
        self.0 * self.0
    }

    fn unit() -> Self {
        Self(1)
    }
}

#[device]
impl Shape for Circle {
    const SIDES: i32 = 0;
    type Measure = f32;

    fn area(&self) -> f32 {
        std::f32::consts::PI * self.radius.powi(2)
    }

    fn unit() -> Self {
        Circle { radius: 1.0 }
    }

    fn describe(&self) -> i32 {
        -1
    }

    fn scaled<T: Scalar>(&self, by: T) -> T {
        by
    }
}

#[device]
fn compare<S: Shape>(shape: &S, other: &impl Shape) -> i32 {
    shape.describe() - other.describe() + S::unit().describe()
}

#[device]
fn horner<T: Float, const N: usize>(coefficients: [T; N], x: T) -> T {
    let mut sum = T::ZERO;
    for k in (0..N).rev() {
        sum = sum.mul_add(x, coefficients[k]);
    }
    sum.abs().max(T::ONE)
}

#[device]
fn mix<T: Int>(x: T) -> T {
    (x ^ x >> (T::BITS / 2)).wrapping_mul(T::MAX / 3u8.cast()).rotate_left(3).max(T::ONE)
}

#[device]
fn triple<T>(x: T) -> T
where
    T: Copy + Add<Output = T> + PartialOrd,
{
    if x + x > x { x + x + x } else { x }
}

#[device]
impl Sub<&Square> for &Circle {
    type Output = f32;

    fn sub(self, square: &Square) -> f32 {
        self.area() - square.area() as f32
    }
}

#[device]
impl Not for Square {
    type Output = bool;

    fn not(self) -> bool {
        self.0 == 0
    }
}

#[device]
impl Shl<u8> for Square {
    type Output = Square;

    fn shl(self, count: u8) -> Square {
        Square(self.0 + count as i32)
    }
}

mod nested {
    #[falx::device]
    pub(super) fn r#type(x: i32) -> i32 {
        #[falx::device]
        fn inner(x: i32) -> i32 {
            x + 1
        }
        inner(x) * 2
    }
}

use nested::r#type as renamed;

cases!(generics_and_traits: i32, small(), |a, b| {
    compare(&Square(a), &Circle { radius: b as f32 }); compare(&Circle::unit(), &Square(b));
    (Square(a).scaled(0.5f32), Circle::unit().scaled(b)); Shape::describe(&Square(a)); <Square as Shape>::unit().0;
    horner([1.0, a as f32, 0.3], b as f32); horner::<f64, 2>([0.1; 2], a.into()); (mix(a as u8), mix(b as i64));
    (triple(a), triple(Vector::new(a, b))); nested::r#type(a) + renamed(b);
    &Circle { radius: a as f32 } - &Square(b); !Square(a); (Square(a) << 3).0;
    { let mut v = a * Vector::new(b, 1) + -Vector::<i32>::ORIGIN; v += v; v };
    ((a as f32 * 1e9).cast::<i16>(), (b as u64).cast::<f32>());
});

#[test]
fn a_generic_kernel_of_another_crate_runs_for_each_type() {
    on_every_device(|queue| {
        let (bytes, doubles) = (Buffer::from(vec![Vector::new(250u8, 1)]), Buffer::from(vec![Vector::new(0.5, 1.0)]));
        queue.parallel_for(1, translate(Vector::new(10, 2), &bytes))?;
        queue.parallel_for(1, translate::<f64>(Vector::new(0.25, -1.0), &doubles))?;
        assert_eq!((bytes.to_vec()?[0], doubles.to_vec()?[0]), (Vector::new(4, 3), Vector::new(0.75, 0.0)));
        Ok(())
    });
}

#[test]
fn a_plain_function_that_hides_a_device_function_is_refused() {
    fn renamed(x: i32) -> i32 {
        -x
    }
    #[kernel]
    fn hidden(out: &mut [i32]) {
        out[0] = renamed(1);
    }
    on_every_device(|queue| {
        let words = ["plain function", "renamed", "hides", "generics.rs:"];
        falx_language_tests::oracle::refused(
            queue.single_task(hidden(&Buffer::new(1))),
            falx::ErrorKind::Invalid,
            &words,
        );
        Ok(())
    });
}

mod beside_plain_traits {
    use falx::prelude::*;

    #[device]
    #[derive(Clone, Copy)]
    struct Meters(i32);

    #[device]
    impl Meters {
        fn twice(self) -> i32 {
            2 * self.0
        }

        fn raw(&self) -> i32 {
            self.0
        }
    }

    /// rustc's method lookup finds the device methods first, so these plain methods do not hide them.
    #[allow(dead_code)]
    trait Later {
        fn twice(&self) -> i32 {
            0
        }

        fn raw(&mut self) -> i32 {
            0
        }
    }

    impl<T> Later for T {}

    cases! { a_plain_method_that_hides_nothing_is_no_error: i32, falx_language_tests::oracle::small(), |a, b| {
        Meters(a).twice() + Meters(b).raw();
        { let (x, y) = (&&a, &&b); x.cmp(y) };
        { let pair = &&[a, b]; pair.len() };
    }}
}
