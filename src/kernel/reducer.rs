//! Reductions: one value from all the work-items.

use std::marker::PhantomData;

use super::{Int, Scalar, device};

/// A way to combine values that is associative and commutative, for a [`Reducer`] or a group operation.
///
/// ```
/// use falx::prelude::*;
///
/// #[device]
/// struct Gcd;
///
/// #[device]
/// impl Combine<u32> for Gcd {
///     const IDENTITY: u32 = 0;
///
///     fn combine(mut a: u32, mut b: u32) -> u32 {
///         while b != 0 {
///             (a, b) = (b, a % b);
///         }
///         a
///     }
/// }
///
/// #[kernel]
/// fn gcd(it: Item, values: &[u32], result: &mut Reducer<u32, Gcd>) {
///     result.combine(values[it.index()]);
/// }
///
/// let result = Buffer::new(1);
/// Queue::new()?.parallel_for(3, gcd(&Buffer::from(vec![12, 30, 42]), &result))?;
/// assert_eq!(result.into_vec()?, [6]);
/// # Ok::<(), falx::Error>(())
/// ```
#[device(library)]
pub trait Combine<T> {
    /// The value that changes nothing.
    const IDENTITY: T;

    /// Combines two values.
    fn combine(a: T, b: T) -> T;
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident for $bound:ident: $identity:expr, |$a:ident, $b:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[device(library)]
        impl<T: $bound> Combine<T> for $name {
            const IDENTITY: T = $identity;

            #[allow(clippy::eq_op, reason = "only NaN differs from itself")]
            fn combine($a: T, $b: T) -> T {
                $body
            }
        }
    )*};
}
operations! {
    /// Addition.
    Sum for Scalar: T::ZERO, |a, b| a + b;
    /// Multiplication.
    Product for Scalar: T::ONE, |a, b| a * b;
    /// The least value, passing over NaN.
    Min for Scalar: T::BOTTOM_AND_TOP[1], |a, b| if b < a || a != a { b } else { a };
    /// The greatest value, passing over NaN.
    Max for Scalar: T::BOTTOM_AND_TOP[0], |a, b| if b > a || a != a { b } else { a };
    /// Bitwise and.
    And for Int: T::ALL_BITS, |a, b| a & b;
    /// Bitwise or.
    Or for Int: T::ZERO, |a, b| a | b;
    /// Bitwise exclusive or.
    Xor for Int: T::ZERO, |a, b| a ^ b;
}

/// A kernel's parameter that gathers one value from all its work-items. Its argument is one element.
///
/// The result includes that element's old value, unless the accessor is `no_init`. It depends on the device, the
/// range and the data alone, so every run gives the same bits.
///
/// ```
/// # use falx::prelude::*;
/// #[kernel]
/// fn least(it: Item, values: &[i32], result: &mut Reducer<i32, Min>) {
///     result.combine(values[it.index()]);
/// }
///
/// let result = Buffer::new(1);
/// Queue::new()?.parallel_for(3, least(&Buffer::from(vec![5, 3, 4]), result.write_only().no_init()))?;
/// assert_eq!(result.into_vec()?, [3]);
/// # Ok::<(), falx::Error>(())
/// ```
#[device]
#[derive(Debug)]
pub struct Reducer<T, Op> {
    value: T,
    operation: PhantomData<Op>,
}

#[device(library)]
impl<T: Copy, Op: Combine<T>> Reducer<T, Op> {
    /// Adds a value to the result. A work-item may do so any number of times.
    pub fn combine(&mut self, value: T) {
        self.value = Op::combine(self.value, value);
    }
}

impl<T, Op> Reducer<T, Op> {
    /// A reducer on the host, for running a kernel's `host` function.
    pub fn new(start: T) -> Self {
        Self { value: start, operation: PhantomData }
    }

    /// What it has gathered on the host.
    pub fn into_inner(self) -> T {
        self.value
    }
}
