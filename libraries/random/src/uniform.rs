//! Turns random bits into uniform numbers.

use falx::{Scalar, device};

/// The types that [`Philox::uniform`](crate::Philox::uniform) gives: the primitive integers of up to 64 bits, `f32`
/// and `f64`.
#[device]
pub trait Uniform: Scalar {
    /// How many words of 32 bits one value takes from a generator: 2 for a type of 64 bits, and otherwise 1.
    const WORDS: u64;

    /// The value that these words stand for. The first word is the low half of `words`.
    fn from_words(words: u64) -> Self;
}

macro_rules! integers {
    ($words:literal: $($integer:ident)*) => {$(
        #[device]
        impl Uniform for $integer {
            const WORDS: u64 = $words;

            fn from_words(words: u64) -> Self {
                words.cast()
            }
        }
    )*};
}
integers!(1: u8 i8 u16 i16 u32 i32);
integers!(2: u64 i64 usize isize);

// A float takes as many bits as it can hold exactly, so rounding never gives 1.
#[device]
impl Uniform for f32 {
    const WORDS: u64 = 1;

    fn from_words(words: u64) -> Self {
        (words as u32 >> 8) as f32 * (f32::EPSILON / 2.0)
    }
}

#[device]
impl Uniform for f64 {
    const WORDS: u64 = 2;

    fn from_words(words: u64) -> Self {
        (words >> 11) as f64 * (f64::EPSILON / 2.0)
    }
}
