//! The values at which arithmetic goes wrong.

mod sealed {
    pub trait Sealed: Sized {
        /// The edge values, simplest first.
        fn edges() -> Vec<Self>;
        /// A value of moderate size.
        fn ordinary(small: i16) -> Self;
        /// The value with these low bits.
        fn from_low_bits(bits: u64) -> Self;
    }
}
pub(crate) use sealed::Sealed;

/// A number that [`value`](crate::strategy::value) can make: any of Falx's integer and float types. This trait is
/// sealed.
pub trait Number: Sealed + Copy + std::fmt::Debug + 'static {}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        impl Number for $ty {}

        impl Sealed for $ty {
            fn edges() -> Vec<Self> {
                let powers = [3, 4, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63].into_iter().filter(|&n| n < Self::BITS);
                let near = powers.flat_map(|n| [(1u64 << n) - 1, 1 << n, (1 << n) + 1]).map(Self::from_low_bits);
                [0, 1, 2, !0, !1, Self::MAX, Self::MIN, Self::MAX - 1, Self::MIN + 1].into_iter().chain(near).collect()
            }

            fn ordinary(small: i16) -> Self {
                (if Self::MIN == 0 { i64::from(small).abs() } else { i64::from(small) }) as Self
            }

            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }
        }
    )*};
}
integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! floats {
    ($($ty:ty)*) => {$(
        impl Number for $ty {}

        impl Sealed for $ty {
            fn edges() -> Vec<Self> {
                let (one, half): (Self, Self) = (1.0, 0.5);
                let ties = [0.0, one, half, 1.5, 2.5, half.next_down(), one.next_down(), one.next_up()];
                let extremes = [Self::MIN_POSITIVE, Self::MIN_POSITIVE.next_down(), Self::from_bits(1), Self::MAX];
                let powers = [7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64].map(|n| (1u128 << n) as Self);
                let near = powers.into_iter().flat_map(|power| [power, power.next_down()]);
                let magnitudes = ties.into_iter().chain(extremes).chain([Self::EPSILON, Self::INFINITY]).chain(near);
                magnitudes.flat_map(|x| [x, -x]).chain([Self::NAN; 3]).collect()
            }

            fn ordinary(small: i16) -> Self {
                Self::from(small) / 10.0
            }

            fn from_low_bits(bits: u64) -> Self {
                Some(Self::from_bits(bits as _)).filter(|x| !x.is_nan()).unwrap_or(Self::NAN)
            }
        }
    )*};
}
floats!(f32 f64);

#[cfg(feature = "half")]
macro_rules! halves {
    ($($ty:ty)*) => {$(
        impl Number for $ty {}

        impl Sealed for $ty {
            fn edges() -> Vec<Self> {
                let step = |x: Self, by: i16| Self::from_bits(x.to_bits().wrapping_add_signed(by));
                let ties = [0.0, 1.0, 0.5, 1.5, 2.5].map(Self::from_f32).into_iter().chain([step(Self::ONE, 1)]);
                let extremes = [Self::MIN_POSITIVE_SUBNORMAL, Self::MAX_SUBNORMAL, Self::MIN_POSITIVE, Self::MAX];
                let powers = [-1, 0, 7, 8, 10, 11, 15].map(|n| Self::from_f32(2f32.powi(n)));
                let near = powers.into_iter().flat_map(|power| [power, step(power, -1)]);
                let magnitudes = ties.chain(extremes).chain([Self::EPSILON, Self::INFINITY]).chain(near);
                magnitudes.flat_map(|x| [x, -x]).chain([Self::NAN; 3]).collect()
            }

            fn ordinary(small: i16) -> Self {
                Self::from_f32(f32::ordinary(small))
            }

            fn from_low_bits(bits: u64) -> Self {
                Some(Self::from_bits(bits as u16)).filter(|x| !x.is_nan()).unwrap_or(Self::NAN)
            }
        }
    )*};
}
#[cfg(feature = "half")]
halves!(half::f16 half::bf16);
