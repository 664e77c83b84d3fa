//! Where two results first differ.

use std::fmt;

use falx::Float;

/// How far apart two floats may be. Everything else must be equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tolerance {
    ulps: Option<u64>,
}

impl Tolerance {
    /// The same bits, except that any NaN matches any other.
    pub const EXACT: Self = Self { ulps: None };

    /// Allows this many units in the last place. Zeros of either sign match, and NaN matches only NaN.
    pub const fn ulps(ulps: u64) -> Self {
        Self { ulps: Some(ulps) }
    }
}

/// The first place at which two results differ.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    index: Vec<usize>,
    expected: String,
    found: String,
    ulps: Option<u64>,
}

impl Difference {
    /// Two values that differ.
    pub fn new(expected: impl fmt::Debug, found: impl fmt::Debug) -> Self {
        Self { index: Vec::new(), expected: format!("{expected:?}"), found: format!("{found:?}"), ulps: None }
    }

    /// Prepends `index` to the difference's path, for the sequence or tuple that holds the values.
    #[must_use]
    pub fn at(mut self, index: usize) -> Self {
        self.index.insert(0, index);
        self
    }

    /// The index in each enclosing sequence or tuple, the outermost first.
    pub fn index(&self) -> &[usize] {
        &self.index
    }

    /// The expected value, as text.
    pub fn expected(&self) -> &str {
        &self.expected
    }

    /// The other value, as text.
    pub fn found(&self) -> &str {
        &self.found
    }

    /// The distance in units in the last place, if both values are floats and neither is NaN.
    pub fn ulps(&self) -> Option<u64> {
        self.ulps
    }
}

/// A result that can be compared across devices: a number, or a sequence, tuple or option of results.
///
/// A type of your own can pass its fields on as a tuple:
///
/// ```
/// use falx_testing::{Compare, Difference, Tolerance};
///
/// struct Body { mass: f32, position: [f32; 3] }
///
/// impl Compare for Body {
///     fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
///         (self.mass, self.position).difference(&(found.mass, found.position), tolerance)
///     }
/// }
/// ```
pub trait Compare {
    /// The first place at which `found` differs from this by more than the tolerance.
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference>;
}

macro_rules! equal {
    ($($ty:ty),*) => {$(
        impl Compare for $ty {
            fn difference(&self, found: &Self, _: Tolerance) -> Option<Difference> {
                (self != found).then(|| Difference::new(self, found))
            }
        }
    )*};
}
equal!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize, bool, char, str, String, (), falx::ErrorKind);

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Compare for $ty {
            fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
                if self.is_nan() || found.is_nan() {
                    return (self.is_nan() != found.is_nan()).then(|| Difference::new(self, found));
                }
                let rank = |x: $ty| i128::from(Float::abs(x).to_bits()) * if x.is_sign_negative() { -1 } else { 1 };
                let ulps = rank(*self).abs_diff(rank(*found)) as u64;
                let matches = tolerance.ulps.map_or(self.to_bits() == found.to_bits(), |most| ulps <= most);
                (!matches).then(|| Difference { ulps: Some(ulps), ..Difference::new(self, found) })
            }
        }
    )*};
}
floats!(f32 f64);
#[cfg(feature = "half")]
floats!(half::f16 half::bf16);

impl<T: Compare> Compare for [T] {
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
        if self.len() != found.len() {
            let (expected, found) = (self.len(), found.len());
            return Some(Difference::new(format_args!("{expected} elements"), format_args!("{found} elements")));
        }
        self.iter().zip(found).enumerate().find_map(|(index, (a, b))| Some(a.difference(b, tolerance)?.at(index)))
    }
}

impl<T: Compare> Compare for Vec<T> {
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
        self[..].difference(found, tolerance)
    }
}

impl<T: Compare, const N: usize> Compare for [T; N] {
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
        self[..].difference(found, tolerance)
    }
}

impl<T: Compare + ?Sized> Compare for &T {
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
        T::difference(self, found, tolerance)
    }
}

impl<T: Compare> Compare for Option<T> {
    fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
        let variant = |option: &Self| if option.is_some() { format_args!("Some(..)") } else { format_args!("None") };
        match (self, found) {
            (Some(a), Some(b)) => a.difference(b, tolerance),
            (None, None) => None,
            _ => Some(Difference::new(variant(self), variant(found))),
        }
    }
}

macro_rules! tuples {
    ($(($($index:tt $name:ident)*))*) => {$(
        impl<$($name: Compare),*> Compare for ($($name,)*) {
            fn difference(&self, found: &Self, tolerance: Tolerance) -> Option<Difference> {
                None$(.or_else(|| Some(self.$index.difference(&found.$index, tolerance)?.at($index))))*
            }
        }
    )*};
}
tuples! {
    (0 A) (0 A 1 B) (0 A 1 B 2 C) (0 A 1 B 2 C 3 D) (0 A 1 B 2 C 3 D 4 E) (0 A 1 B 2 C 3 D 4 E 5 F)
    (0 A 1 B 2 C 3 D 4 E 5 F 6 G) (0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H)
}
