//! The operations of reductions and scans.

use super::trace::witness::{Val, like, never};
use super::trace::{Combiner, DeviceType, Function, Types};
use super::{Int, Scalar, device};

/// A way to combine values that is associative and commutative, for a [`Reducer`](crate::Reducer) or a group operation.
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

    /// Whether it rounds, which decides how a reducer groups its values.
    #[doc(hidden)]
    const __ROUNDING: Rounding<T> = Rounding::IfFloat;

    /// Combines two values.
    fn combine(a: T, b: T) -> T;
}

impl Combiner {
    pub fn of<T: DeviceType, O: Combine<T>>() -> Self {
        #[expect(unreachable_code, reason = "the call is there for its type alone")]
        let twin = if false { like(&O::device_version_of_combine(never(), never())) } else { Val::NONE };
        Self { ty: Types::of::<T>, identity: |out| O::IDENTITY.__pack(out), function: twin.function() }
    }
}

/// Whether an operation on `T` rounds its results.
#[derive(Debug)]
pub enum Rounding<T> {
    /// It never does, so its values can be combined one after another.
    Exact,
    /// It may if `T` holds a float, so its values are then combined in blocks.
    IfFloat,
    /// It is the sum of a narrow float, which is taken in `f32` and rounded once.
    SumInF32 {
        /// Converts a value.
        widen: fn(T) -> f32,
        /// Rounds the sum.
        narrow: fn(f32) -> T,
        /// The twins of those two.
        twins: fn() -> [&'static Function; 2],
    },
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident for $bound:ident: $identity:expr, $rounding:ident, |$a:ident, $b:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[device(library)]
        impl<T: $bound> Combine<T> for $name {
            const IDENTITY: T = $identity;
            const __ROUNDING: Rounding<T> = Rounding::$rounding;

            #[allow(clippy::eq_op, reason = "only NaN differs from itself")]
            fn combine($a: T, $b: T) -> T {
                $body
            }
        }
    )*};
}
operations! {
    /// Addition. Integers wrap, on the host too.
    Sum for Scalar: T::ZERO, IfFloat, |a, b| a.__sum(b);
    /// Multiplication. Integers wrap, on the host too.
    Product for Scalar: T::ONE, IfFloat, |a, b| a.__product(b);
    /// The least value, passing over NaN.
    Min for Scalar: T::BOTTOM_AND_TOP[1], Exact, |a, b| if b < a || a != a { b } else { a };
    /// The greatest value, passing over NaN.
    Max for Scalar: T::BOTTOM_AND_TOP[0], Exact, |a, b| if b > a || a != a { b } else { a };
    /// Bitwise and.
    And for Int: T::ALL_BITS, Exact, |a, b| a & b;
    /// Bitwise or.
    Or for Int: T::ZERO, Exact, |a, b| a | b;
    /// Bitwise exclusive or.
    Xor for Int: T::ZERO, Exact, |a, b| a ^ b;
}
