//! A generator, which hands out the words of one stream in order.

use std::ops::Range;

use falx::math::mul_hi;
use falx::{Element, Int, Scalar, device};

use crate::normal::box_muller;
use crate::{Real, Uniform, philox4x32_10};

/// A place in one of the 2^64 streams of a seed. It is cheap to make, so give each work-item a stream of its own.
///
/// A stream is the words of [`philox4x32_10`] in order. The key is the seed, and the counter is the number of the block
/// and then that of the stream, each with its low half first. Every method takes a fixed number of words, so
/// [`skip`](Self::skip) can reach any later value at once.
///
/// A generator can be a kernel's argument, or an element of a buffer.
#[device]
#[derive(Element, Clone, Copy, Debug)]
#[repr(C)]
pub struct Philox {
    seed: u64,
    stream: u64,
    /// The block that has the next word.
    block: u64,
    /// How many of its words have been taken.
    taken: u32,
    /// The words that are left, the next one first, if any has been taken.
    left: [u32; 3],
}

#[device]
impl Philox {
    /// The start of a stream.
    pub fn new(seed: u64, stream: u64) -> Self {
        Self { seed, stream, block: 0, taken: 0, left: [0; 3] }
    }

    /// Passes over some words, in constant time. A value of `T` takes [`T::WORDS`](Uniform::WORDS) of them.
    pub fn skip(&mut self, words: u64) {
        let within = self.taken + (words % 4) as u32;
        (self.block, self.taken) = (self.block.wrapping_add(words / 4 + (within / 4) as u64), within % 4);
        if self.taken > 0 {
            let [_, second, third, fourth] = self.words_of(self.block);
            self.left = match self.taken {
                1 => [second, third, fourth],
                2 => [third, fourth, 0],
                _ => [fourth, 0, 0],
            };
        }
    }

    /// Any value of an integer type, or a float from 0 up to but not including 1. The floats are the multiples of
    /// 2^-24 in `f32`, and of 2^-53 in `f64`. Every value is equally likely.
    pub fn uniform<T: Uniform>(&mut self) -> T {
        let low = self.next_word() as u64;
        T::from_words(if T::WORDS == 2 { low | (self.next_word() as u64) << 32 } else { low })
    }

    /// An integer in a range. Every value is equally likely, with no bias.
    ///
    /// # Panics
    ///
    /// If the range is empty. In a kernel that is a fault.
    pub fn range<T: Int + Uniform>(&mut self, range: Range<T>) -> T {
        assert!(range.start < range.end, "the range of a random integer is empty");
        let count = range.end.wrapping_sub(range.start).cast::<T::Unsigned>();
        let offset =
            if T::WORDS == 2 { self.below(count.cast::<u64>()) } else { self.below(count.cast::<u32>()) as u64 };
        range.start.wrapping_add(offset.cast::<T>())
    }

    /// Two independent normal numbers, with mean 0 and variance 1. They take the words of two values of `T`.
    pub fn normal_pair<T: Real>(&mut self) -> [T; 2] {
        let radius = self.uniform::<T::Bits>();
        box_muller::<T>(radius, self.uniform::<T::Bits>())
    }

    /// The first number of a [`normal_pair`](Self::normal_pair).
    pub fn normal<T: Real>(&mut self) -> T {
        self.normal_pair::<T>()[0]
    }

    fn words_of(&self, block: u64) -> [u32; 4] {
        let counter = [block as u32, (block >> 32) as u32, self.stream as u32, (self.stream >> 32) as u32];
        philox4x32_10(counter, [self.seed as u32, (self.seed >> 32) as u32])
    }

    fn next_word(&mut self) -> u32 {
        let [first, second, third] = self.left;
        let [word, a, b, c] = if self.taken == 0 { self.words_of(self.block) } else { [first, second, third, 0] };
        self.block = self.block.wrapping_add((self.taken == 3) as u64);
        (self.taken, self.left) = ((self.taken + 1) % 4, [a, b, c]);
        word
    }

    /// Lemire's method: the high half of a product, drawn again in the few cases that would bias it.
    fn below<U: Int + Uniform>(&mut self, count: U) -> U {
        let mut bits = self.uniform::<U>();
        if bits.wrapping_mul(count) < count {
            let (excess, mut spare) = (count.wrapping_neg() % count, self.spare());
            while bits.wrapping_mul(count) < excess {
                bits = spare.uniform::<U>();
            }
        }
        mul_hi(bits, count)
    }

    /// A generator that belongs to this place in this stream alone. Drawing again from it leaves later values where
    /// they are. Its seed comes from the stream's last block, which no program will reach.
    fn spare(&self) -> Self {
        let [low, high, _, _] = self.words_of(u64::MAX);
        Self::new(low as u64 | (high as u64) << 32, self.block << 2 | self.taken as u64)
    }
}
