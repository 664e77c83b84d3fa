//! Internal to Falx: the oracle of the kernel language's tests, and device code that they use from another crate.
//!
//! It is linted strictly, to show that the macros add no warnings of their own.
#![forbid(unsafe_code)]
#![warn(clippy::pedantic, clippy::nursery, missing_debug_implementations, unreachable_pub, unused_results)]

pub mod idioms;
pub mod oracle;

use std::cmp::Ordering;
use std::ops::{Add, AddAssign, Mul, Neg};

use falx::prelude::*;

/// Encodes a result as two words, so that results of any type can share a buffer. All NaNs have the same encoding.
#[device]
pub trait Bits: Copy {
    /// Returns the two words.
    fn bits(self) -> [u64; 2];

    /// Hashes the two words and `seed` into one word.
    fn digest(self, seed: u64) -> u64 {
        let [low, high] = self.bits();
        (seed.rotate_left(23) ^ low).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(high)
    }
}

macro_rules! bits {
    ($($ty:ty),* => |$x:ident| $word:expr) => {$(
        #[device]
        impl Bits for $ty {
            #[allow(clippy::cast_lossless, clippy::cast_sign_loss, reason = "one cast serves every type")]
            fn bits(self) -> [u64; 2] {
                let $x = self;
                [$word as u64, 0]
            }
        }
    )*};
}
bits!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, bool, char, Ordering, Colour => |x| x);
bits!(f32, f64 => |x| if x.is_nan() { !0 } else { x.to_bits() });

#[device]
impl<T: Bits> Bits for Option<T> {
    fn bits(self) -> [u64; 2] {
        self.map_or([0; 2], |value| [value.bits()[0], 1 + 2 * value.bits()[1]])
    }
}

#[device]
impl Bits for u128 {
    #[allow(clippy::cast_possible_truncation, reason = "it takes the number apart")]
    fn bits(self) -> [u64; 2] {
        [self as u64, (self >> 64) as u64]
    }
}

#[device]
impl Bits for i128 {
    fn bits(self) -> [u64; 2] {
        self.cast_unsigned().bits()
    }
}

#[device]
impl<T: Bits, E: Bits> Bits for Result<T, E> {
    fn bits(self) -> [u64; 2] {
        self.map_or_else(|error| [error.digest(1), 1], |value| [value.digest(1), 2])
    }
}

/// An enum with each kind of variant.
#[device]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape<T> {
    /// No fields.
    #[default]
    Empty,
    /// A numbered field.
    Dot(T),
    /// Named fields.
    Line { from: T, length: u8 },
}

#[device]
impl<T: Bits> Bits for Shape<T> {
    fn bits(self) -> [u64; 2] {
        match self {
            Self::Empty => [0; 2],
            Self::Dot(at) => [at.digest(1), 1],
            Self::Line { from, length } => [from.digest(length.into()), 2],
        }
    }
}

/// Hashes the items of an iterator, which it takes one at a time with `next`.
#[device]
pub fn stepped<I: Iterator<Item: Bits>>(mut items: I) -> u64 {
    let mut digest = 1;
    #[allow(clippy::while_let_on_iterator, reason = "a `for` loop may not call `next`")]
    while let Some(item) = items.next() {
        digest = item.digest(digest);
    }
    digest
}

/// Hashes the items of an iterator in each of the three ways in which a kernel can go over them.
#[device]
pub fn walked<I: Iterator<Item: Bits> + Clone>(items: I) -> [u64; 3] {
    let mut looped = 1;
    for item in items.clone() {
        looped = item.digest(looped);
    }
    [looped, stepped(items.clone()), items.fold(1, |digest, item| item.digest(digest))]
}

#[device]
impl<A: Bits, B: Bits> Bits for (A, B) {
    fn bits(self) -> [u64; 2] {
        [self.0.bits()[0], self.1.digest(self.0.bits()[1])]
    }
}

#[device]
impl<T: Bits, const N: usize> Bits for [T; N] {
    fn bits(self) -> [u64; 2] {
        let mut digest = 1;
        for element in self {
            digest = element.digest(digest);
        }
        [digest, 0]
    }
}

macro_rules! glam_bits {
    ($($to_array:ident: $($ty:ident)*;)*) => {$($(
        #[device]
        impl Bits for glam::$ty {
            fn bits(self) -> [u64; 2] {
                self.$to_array().bits()
            }
        }
    )*)*};
}
glam_bits! {
    to_array: Vec2 Vec3 Vec3A Vec4 DVec3 DVec4 IVec3 U8Vec4 I64Vec2 Quat DQuat;
    to_cols_array: Mat2 Mat3 Mat4 DMat4;
}

#[device]
impl<T: Scalar + Bits> Bits for Vector<T> {
    fn bits(self) -> [u64; 2] {
        (self.x, self.y).bits()
    }
}

/// An enum with chosen discriminants.
#[device]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Colour {
    /// A negative discriminant.
    Red = -3,
    /// An implicit discriminant.
    Green,
    /// A discriminant that needs more than one byte.
    Blue = 1000,
}

#[device]
impl Colour {
    /// Maps any number to a colour.
    #[must_use]
    pub const fn of(number: i32) -> Self {
        match number.rem_euclid(3) {
            0 => Self::Red,
            1 => Self::Green,
            _ => Self::Blue,
        }
    }
}

/// A generic element with operators.
#[device]
#[derive(Element, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C)]
pub struct Vector<T> {
    pub x: T,
    pub y: T,
}

#[device]
impl<T: Scalar> Vector<T> {
    pub const ORIGIN: Self = Self { x: T::ZERO, y: T::ZERO };

    pub const fn new(x: T, y: T) -> Self {
        Self { x, y }
    }

    /// The inner product.
    pub fn dot(&self, other: Self) -> T {
        self.x * other.x + self.y * other.y
    }

    /// Swaps the components, and returns a reference to the first.
    pub const fn flip(&mut self) -> &mut T {
        std::mem::swap(&mut self.x, &mut self.y);
        &mut self.x
    }
}

#[device]
impl<T: Scalar> Add for Vector<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Self::new(self.x + other.x, self.y + other.y)
    }
}

#[device]
impl<T: Scalar> AddAssign for Vector<T> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[device]
impl<T: Scalar + Neg<Output = T>> Neg for Vector<T> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { x: -self.x, y: -self.y }
    }
}

#[device]
impl Mul<Vector<Self>> for i32 {
    type Output = Vector<Self>;

    fn mul(self, vector: Vector<Self>) -> Vector<Self> {
        Vector::new(self * vector.x, self * vector.y)
    }
}

/// Applies `function` to `x` twice.
#[device]
pub fn twice<T>(function: impl Fn(T) -> T, x: T) -> T {
    function(function(x))
}

/// The element after `index`.
#[device]
#[must_use]
pub const fn next_element(data: &[i32], index: usize) -> i32 {
    data[index + 1]
}

/// Adds one vector to many.
#[kernel]
pub fn translate<T: Scalar>(it: Item, by: Vector<T>, points: &mut [Vector<T>]) {
    points[it.index()] += by;
}
