//! `proptest` strategies for the inputs that break kernels.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::{NewTree, ValueTree};
use proptest::test_runner::TestRunner;

use crate::Case;
pub use crate::edges::Number;

/// A length up to `max`. Most are awkward: 0, 1, a prime, `max`, or at or next to a multiple of a usual work-group's
/// size. It shrinks toward 0.
pub fn length(max: usize) -> impl Strategy<Value = usize> + Clone {
    let powers = (1..usize::BITS).map(|n| 1usize << n).chain([96, 192, 768]);
    let near = powers.flat_map(|n| [n - 1, n, n + 1]).chain([0, 1, 11, 13, 61, 251, 1021, 65521, max]);
    let mut awkward: Vec<usize> = near.filter(|&n| n <= max).collect();
    awkward.sort_unstable();
    awkward.dedup();
    prop_oneof![1 => 0..=max, 3 => select(awkward)]
}

/// The extents of a buffer or a range with at most `max_elements`: empty, thin along any dimension, or of awkward
/// [`length`]s.
pub fn shape<const D: usize>(max_elements: usize) -> impl Strategy<Value = [usize; D]> + Clone {
    let extents = proptest::array::uniform::<_, D>(length(max_elements));
    (extents, 0..D.max(1)).prop_map(move |(mut extents, first)| {
        let mut room = max_elements;
        for dimension in (0..D).map(|k| (first + k) % D) {
            if extents[dimension] > room {
                extents[dimension] = 1 + extents[dimension] % room;
            }
            room /= extents[dimension].max(1);
        }
        extents
    })
}

/// A number. Half are edge values: zeros, extremes, and those next to a power of two; for floats also NaN, infinities,
/// subnormals, ties, and the limits of integer types. The rest are of moderate size, or have any bits.
pub fn value<T: Number>() -> impl Strategy<Value = T> + Clone {
    prop_oneof![
        3 => (-1000i16..=1000).prop_map(T::ordinary),
        5 => select(T::edges()),
        2 => any::<u64>().prop_map(T::from_low_bits),
    ]
}

/// A vector of [`value`]s, with an awkward [`length`] up to `max`.
pub fn values<T: Number>(max: usize) -> impl Strategy<Value = Vec<T>> + Clone {
    // Truncating one vector shrinks in far fewer steps than generating a new vector for each length.
    (length(max), proptest::collection::vec(value(), max)).prop_map(|(length, mut values)| {
        values.truncate(length);
        values
    })
}

/// Random kernels: see [`Case::kernels`].
pub fn kernels() -> impl Strategy<Value = Case> + Clone {
    Cases(Case::kernels)
}

/// A random program: see [`Case::program`].
pub fn programs() -> impl Strategy<Value = Case> + Clone {
    Cases(Case::program)
}

/// A random program that is recorded and replayed: see [`Case::graph`].
pub fn graphs() -> impl Strategy<Value = Case> + Clone {
    Cases(Case::graph)
}

#[derive(Clone, Debug)]
struct Cases(fn(u64) -> Case);

impl Strategy for Cases {
    type Tree = Shrinking;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        Ok(Shrinking { failing: self.0(runner.rng().next_u64()), trial: None, next: 0 })
    }
}

struct Shrinking {
    failing: Case,
    trial: Option<Case>,
    /// The simplification of `failing` to try next.
    next: usize,
}

impl ValueTree for Shrinking {
    type Value = Case;

    fn current(&self) -> Case {
        self.trial.as_ref().unwrap_or(&self.failing).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(trial) = self.trial.take() {
            (self.failing, self.next) = (trial, 0);
        }
        self.trial = self.failing.simplified(self.next);
        self.trial.is_some()
    }

    fn complicate(&mut self) -> bool {
        self.next += 1;
        self.trial.take().is_some()
    }
}
