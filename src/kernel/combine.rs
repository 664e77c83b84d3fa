//! The operations of reductions and scans.

use super::library::standard::ScalarMethods;
use super::trace::typing::{Val, like, never};
use super::trace::{Combiner, DeviceType, Function, Packed, Types};
use super::{Int, Scalar, device};

/// A way to combine values that is associative and commutative, for a [`Reducer`](crate::Reducer) or a group operation.
///
/// [`Sum`] and the other built-in operations also combine arrays, and the vectors of `glam`, lane by lane.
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
    /// The identity: combining it with any value gives that value.
    const IDENTITY: T;

    /// Whether the operation rounds, which decides how a reducer groups its values.
    #[doc(hidden)]
    const __ROUNDING: Rounding<T> = Rounding::IfFloat;

    /// Combines two values.
    fn combine(a: T, b: T) -> T;
}

impl Combiner {
    pub fn of<T: DeviceType, O: Combine<T>>() -> Self {
        #[expect(unreachable_code, reason = "the call is there for its type alone")]
        let traced = if false { like(&O::device_version_of_combine(never(), never())) } else { Val::NONE };
        Self { ty: Types::of::<T>, identity: || Packed::of(&O::IDENTITY), function: traced.function() }
    }
}

/// Whether an operation on `T` rounds its results.
#[derive(Debug)]
pub enum Rounding<T> {
    /// The operation is exact, so values can be combined one after another.
    Exact,
    /// The operation may round if `T` holds a float, and values are then combined in blocks.
    IfFloat,
    /// The operation sums a narrow float. The sum is taken in `f32` and rounded once.
    SumInF32 {
        /// Converts a value.
        widen: fn(T) -> f32,
        /// Rounds the sum.
        narrow: fn(f32) -> T,
        /// The traced versions of `widen` and `narrow`.
        versions: fn() -> [&'static Function; 2],
    },
}

impl<T: Scalar> Rounding<T> {
    const OF_SUM: Self = match T::__IS_HALF {
        true => Self::SumInF32 { widen: T::cast, narrow: f32::cast, versions: Self::conversions },
        false => Self::IfFloat,
    };

    /// The traced versions of the casts to `f32` and back.
    #[expect(unreachable_code, reason = "the calls are there for their types alone")]
    fn conversions() -> [&'static Function; 2] {
        let widen = if false { like(&T::device_version_of_cast::<f32>(never())) } else { Val::NONE };
        let narrow = if false { like(&f32::device_version_of_cast::<T>(never())) } else { Val::NONE };
        [widen.function(), narrow.function()]
    }
}

impl<T> Rounding<T> {
    /// The rounding of the operation on an array or a vector of `T`.
    pub(crate) const fn of_each_lane<U>(&self) -> Rounding<U> {
        match self {
            Self::Exact => Rounding::Exact,
            Self::IfFloat => Rounding::IfFloat,
            Self::SumInF32 { .. } => panic!("a long sum of arrays of narrow floats would drift; sum arrays of `f32`"),
        }
    }
}

/// One of Falx's own operations. Each combines arrays and vectors element by element.
pub trait Standard {}

#[device(library)]
impl<T: Copy, const N: usize, Op: Standard + Combine<T>> Combine<[T; N]> for Op {
    const IDENTITY: [T; N] = [<Op as Combine<T>>::IDENTITY; N];
    const __ROUNDING: Rounding<[T; N]> = <Op as Combine<T>>::__ROUNDING.of_each_lane();

    fn combine(a: [T; N], b: [T; N]) -> [T; N] {
        std::array::from_fn(|k| <Op as Combine<T>>::combine(a[k], b[k]))
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident for $bound:ident: $identity:expr, $rounding:ident, |$a:ident, $b:ident| $body:expr;)*) => {$(
        $(#[$doc])*
        #[device]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        impl Standard for $name {}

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
    Sum for Scalar: T::ZERO, OF_SUM, |a, b| a.__sum(b);
    /// Multiplication. Integers wrap, on the host too.
    Product for Scalar: T::ONE, IfFloat, |a, b| a.__product(b);
    /// The least value, ignoring NaN.
    Min for Scalar: T::BOTTOM_AND_TOP[1], Exact, |a, b| if b < a || a != a { b } else { a };
    /// The greatest value, ignoring NaN.
    Max for Scalar: T::BOTTOM_AND_TOP[0], Exact, |a, b| if b > a || a != a { b } else { a };
    /// Bitwise and.
    And for Int: T::ALL_BITS, Exact, |a, b| a & b;
    /// Bitwise or.
    Or for Int: T::ZERO, Exact, |a, b| a | b;
    /// Bitwise exclusive or.
    Xor for Int: T::ZERO, Exact, |a, b| a ^ b;
}
