//! The devices and the data that the tests run on.

use std::fmt::Debug;

use falx::prelude::*;
use falx::{DeviceKind, Error, ReferenceOptions, Result};
use falx_test_harness::on_every_device;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A queue on a reference device. It runs one work-group at a time: in order, or with a `seed` in a shuffled order.
pub fn reference(group_size: usize, sub_group_size: usize, seed: Option<u64>) -> Queue {
    let options = ReferenceOptions::new().sub_group_size(sub_group_size);
    let options = options.limits(|limits| limits.max_group_size = group_size);
    let options = seed.into_iter().fold(options, ReferenceOptions::seed);
    Queue::on(&Device::reference_with(options).unwrap()).unwrap()
}

/// Runs a test on every device, and on three shuffled reference devices. On the first, each small work-group handles
/// many tiles. The second has work-groups of one work-item, which forces serial runs. The third has warps.
pub fn on_every_shape(test: impl Fn(&Queue) -> Result<()>) {
    on_every_device(&test);
    for (group_size, sub_group_size) in [(12, 3), (1, 1), (64, 32)] {
        test(&reference(group_size, sub_group_size, Some(7)))
            .unwrap_or_else(|error| panic!("in groups of {group_size}: {error}"));
    }
}

/// Runs `check` on some values of a strategy, which are the same on every run.
pub fn for_cases<S: Strategy>(cases: u32, strategy: S, check: impl Fn(S::Value) -> Result<()>) -> Result<()> {
    let config = Config { cases, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() };
    TestRunner::new(config)
        .run(&strategy, |value| Ok(check(value)?))
        .map_err(|failure| Error::other(failure.to_string()))
}

/// Random words, with only the bits of `mask`.
pub fn words(length: usize, seed: u64, mask: u64) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..length).map(|_| random.u64(..) & mask).collect()
}

/// Floats of both signs and many sizes, whose sum depends on the order of adding.
pub fn floats(length: usize) -> Vec<f32> {
    mapped(&words(length, 5, u64::MAX), |word| (word as i16 as f32 + 9000.1) / (1 + (word >> 58)) as f32)
}

/// Checks a sum of `terms` floats against the documented bound. `magnitude` is the sum of their absolute values.
#[track_caller]
pub fn assert_within_bound(got: f32, exact: f64, magnitude: f64, terms: usize) {
    let bound = (8.0 * (terms as f64).log2() + 160.0) * f64::from(f32::EPSILON / 2.0) * magnitude;
    assert!((f64::from(got) - exact).abs() <= bound, "{terms} terms gave {got}, not {exact}");
}

/// Runs `check` on random words: lengths round the edges of tiles and runs, and then any length. A mask clears some
/// bits of each word, so that values repeat.
pub fn for_words(check: impl Fn(&Queue, &[u64]) -> Result<()>) {
    on_every_shape(|queue| {
        let info = queue.device().info();
        let (edges, longest, cases): (&[usize], usize, u32) = match (info.kind, info.limits.max_group_size) {
            (DeviceKind::Reference, 1) => (&[0, 1, 16_411], 100, 2),
            (DeviceKind::Reference, 12) => (&[0, 1, 55, 56, 57, 1009], 1000, 4),
            (DeviceKind::Reference, 64) => (&[0, 1, 2048, 4099], 7000, 2),
            (DeviceKind::Reference, _) => (&[0, 1801], 300, 1),
            _ => (&[0, 1, 2, 1792, 8192, 16_384, 16_385, 150_001], 40_000, 6),
        };
        edges.iter().try_for_each(|&length| check(queue, &words(length, 1, u64::MAX)))?;
        let masks = prop_oneof![Just(u64::MAX), Just(0x8000_0100_8001_8081), any::<u64>()];
        for_cases(cases, (0..longest, any::<u64>(), masks), |(length, seed, mask)| {
            check(queue, &words(length, seed, mask))
        })
    });
}

pub fn mapped<T>(words: &[u64], convert: impl Fn(u64) -> T) -> Vec<T> {
    words.iter().copied().map(convert).collect()
}

#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    if let Some(i) = (0..got.len()).find(|&i| got[i] != expected[i]) {
        panic!("element {i} of {} is {:?}, not {:?}", got.len(), got[i], expected[i]);
    }
}

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Extent {
    low: i16,
    high: i16,
    count: u32,
}

#[device]
pub struct Hull;

#[device]
impl Combine<Extent> for Hull {
    const IDENTITY: Extent = Extent { low: i16::MAX, high: i16::MIN, count: 0 };

    fn combine(a: Extent, b: Extent) -> Extent {
        Extent { low: a.low.min(b.low), high: a.high.max(b.high), count: a.count + b.count }
    }
}

pub fn extent(word: u64) -> Extent {
    Extent { low: word as i16, high: (word >> 16) as i16, count: 1 }
}
