//! The decisions of generators, which come from a fuzzer's bytes or a seed, and of shrinkers.

use arbitrary::Unstructured;

/// How many random bytes a seed expands to. The largest case needs fewer.
const BYTES_OF_A_SEED: usize = 1 << 14;

pub(crate) fn generate<T>(seed: u64, generator: fn(&mut Choices<'_>) -> T) -> T {
    let mut bytes = vec![0; BYTES_OF_A_SEED];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    generator(&mut Choices::new(&bytes))
}

/// Once the bytes run out, every choice is the first.
pub(crate) struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    /// A number below `count`, which is not zero.
    pub fn below(&mut self, count: usize) -> usize {
        self.0.choose_index(count).unwrap_or(0)
    }

    /// True with a probability of one in `count`.
    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == count - 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    pub fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }
}

/// Counts the simplifications that a shrinker offers, and accepts only the `n`th.
pub(crate) struct Nth(pub usize);

impl Nth {
    pub fn is_now(&mut self) -> bool {
        let is_now = self.0 == 0;
        self.0 = self.0.wrapping_sub(1);
        is_now
    }

    /// Offers to remove runs of `items`, the longest first, leaving at least `keep`. Returns whether one was removed.
    pub fn remove<T>(&mut self, items: &mut Vec<T>, keep: usize) -> bool {
        let len = items.len();
        let sizes = std::iter::successors(Some(len), |&size| (size > 1).then(|| size.div_ceil(2)));
        let sizes = sizes.filter(|&size| size > 0 && size + keep <= len);
        let mut runs = sizes.flat_map(|size| (0..len).step_by(size).map(move |at| at..len.min(at + size)));
        runs.find(|_| self.is_now()).map(|run| drop(items.drain(run))).is_some()
    }

    /// Offers to replace `value`, unless it is `simpler` already. Returns whether it was replaced.
    pub fn replace<T: PartialEq>(&mut self, value: &mut T, simpler: T) -> bool {
        let is_now = *value != simpler && self.is_now();
        if is_now {
            *value = simpler;
        }
        is_now
    }
}
