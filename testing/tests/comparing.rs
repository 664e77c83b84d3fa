//! Comparisons and strategies, as a user meets them.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, ReferenceOptions};
use falx_testing::{Case, Compare, Tolerance, compare, compare_on, strategy};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngSeed, TestError, TestRunner};

fn runner() -> TestRunner {
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(1), None);
    TestRunner::new(Config { rng_seed, failure_persistence, max_shrink_iters: 10_000, ..Config::default() })
}

fn samples<S: Strategy>(strategy: S) -> Vec<S::Value> {
    let runner = &mut runner();
    (0..2000).map(|_| strategy.new_tree(runner).unwrap().current()).collect()
}

#[test]
fn floats_match_within_their_tolerance() {
    let matches = |a: f32, b: f32, tolerance| a.difference(&b, tolerance).is_none();
    let (tiny, two_up) = (f32::from_bits(1), 1f32.next_up().next_up());
    assert!(matches(1.0, two_up, Tolerance::ulps(2)) && !matches(1.0, two_up, Tolerance::ulps(1)));
    assert!(matches(-tiny, tiny, Tolerance::ulps(2)) && !matches(-tiny, tiny, Tolerance::ulps(1)));
    assert!(matches(0.0, -0.0, Tolerance::ulps(0)) && !matches(0.0, -0.0, Tolerance::EXACT));
    assert!(matches(f32::NAN, -f32::NAN, Tolerance::EXACT) && !matches(f32::NAN, 1.0, Tolerance::ulps(u64::MAX)));
    assert_eq!(f64::MIN.difference(&f64::MAX, Tolerance::EXACT).unwrap().ulps(), Some(2 * f64::MAX.to_bits()));
}

#[test]
#[cfg(feature = "half")]
fn floats_of_16_bits_are_compared_in_their_own_ulps_and_have_edge_values() {
    use half::{bf16, f16};
    assert_eq!(f16::ONE.difference(&(f16::ONE + f16::EPSILON), Tolerance::EXACT).unwrap().ulps(), Some(1));
    assert_eq!(bf16::from_bits(0x8002).difference(&bf16::from_bits(1), Tolerance::ulps(2)).unwrap().ulps(), Some(3));
    let values = samples(strategy::value::<f16>());
    assert!([f16::MAX, f16::MAX_SUBNORMAL, f16::NEG_INFINITY].iter().all(|edge| values.contains(edge)));
}

#[test]
fn a_difference_has_its_place_in_nested_results() {
    let difference = (1u8, vec![[1, 2], [3, 4]]).difference(&(1, vec![[1, 2], [5, 6]]), Tolerance::ulps(9)).unwrap();
    assert_eq!((difference.index(), difference.expected(), difference.found()), (&[1, 1, 0][..], "3", "5"));
    assert_eq!(vec![1].difference(&vec![1, 2], Tolerance::EXACT).unwrap().found(), "2 elements");
}

#[kernel]
fn lanes(it: NdItem, out: &mut [f64]) {
    out[it.index()] = 1.0 + it.sub_group().index() as f64 * f64::EPSILON;
}

fn run_lanes(queue: &Queue, len: usize) -> falx::Result<Vec<f64>> {
    let out = Buffer::new(len);
    queue.parallel_for(NdRange::new(len, len.max(1)), lanes(&out))?;
    out.into_vec()
}

fn narrow() -> [Device; 1] {
    [Device::reference_with(ReferenceOptions::new().sub_group_size(3)).unwrap()]
}

#[test]
fn a_mismatch_shows_the_devices_the_index_and_both_values() {
    assert_eq!(
        compare_on(&narrow(), Tolerance::ulps(2), |queue| run_lanes(queue, 5)).unwrap_err().to_string(),
        "the results differ first at index [3], by 3 ULP\n  1.0000000000000007 on Falx reference device (reference)\n  \
         1.0 on Falx reference device (reference), which is `devices[0]`"
    );
    assert_eq!(compare_on(&narrow(), Tolerance::ulps(3), |queue| run_lanes(queue, 5)).unwrap().len(), 5);
}

#[test]
fn a_mismatch_shrinks_inside_proptest() {
    let devices = narrow();
    let outcome = runner().run(&strategy::length(100), |len| {
        compare_on(&devices, Tolerance::EXACT, |queue| run_lanes(queue, len))?;
        Ok(())
    });
    assert!(matches!(outcome, Err(TestError::Fail(_, 4))), "{outcome:?}");
}

#[test]
fn a_chosen_device_that_refuses_is_a_mismatch() {
    let devices = [Device::reference_with(ReferenceOptions::new().without(Capabilities::F64)).unwrap()];
    let mismatch = compare_on(&devices, Tolerance::EXACT, |queue| run_lanes(queue, 1)).unwrap_err();
    assert_eq!(mismatch.error().map(falx::Error::kind), Some(ErrorKind::Unsupported));
}

#[kernel]
fn take_ticket(it: Item, next: &[Atomic<u32>], tickets: &mut [u32]) {
    tickets[it.index()] = next[0].fetch_add(1);
}

#[test]
fn a_result_that_depends_on_order_shows_with_no_driver() {
    let outcome = compare(Tolerance::EXACT, |queue| {
        let tickets = Buffer::new(64);
        queue.parallel_for(64, take_ticket(&Buffer::new(1), &tickets))?;
        tickets.into_vec()
    });
    assert!(outcome.unwrap_err().device().ends_with("with shuffled work-items"));
}

#[test]
fn a_failure_that_the_closure_never_asks_about_counts() {
    let run = |queue: &Queue| queue.parallel_for(2, take_ticket(&Buffer::new(1), &Buffer::new(1))).map(drop);
    assert_eq!(compare(Tolerance::EXACT, run).unwrap_err().error().unwrap().fault().unwrap().index(), Some(1));
}

#[test]
fn strategies_reach_the_awkward_cases_and_keep_their_bounds() {
    let lengths = samples(strategy::length(300));
    assert!([0, 1, 63, 65, 257, 300].iter().all(|it| lengths.contains(it)) && lengths.iter().all(|&it| it <= 300));
    let shapes = samples(strategy::shape::<3>(500));
    assert!(shapes.iter().all(|shape| shape.iter().product::<usize>() <= 500));
    assert!((0..3).all(|k| shapes.iter().any(|it| it[k] == 0) && shapes.iter().any(|it| it[k] > 250)));
    assert!(shapes.iter().any(|shape| shape.iter().all(|&extent| extent > 2)));
    assert!(samples(strategy::shape::<2>(0)).iter().all(|&shape| shape == [0, 0]));

    let floats = samples(strategy::value::<f32>());
    let has = |test: fn(f32) -> bool| floats.iter().copied().any(test);
    assert!(has(f32::is_nan) && has(f32::is_infinite) && has(f32::is_subnormal) && has(|it| it.to_bits() == 1 << 31));
    let integers = samples(strategy::value::<i64>());
    assert!([i64::MIN, i64::MAX, -1, 1 << 32].iter().all(|it| integers.contains(it)));
}

#[test]
fn random_cases_shrink_inside_proptest_and_come_back_from_their_names() {
    let (kernels, programs) = (strategy::kernels().boxed(), strategy::programs().boxed());
    for (cases, word, most_lines) in [(kernels, "barrier", 3), (programs, "Histogram", 3)] {
        let outcome = runner().run(&cases, |case| {
            proptest::prop_assert!(!format!("{case:?}").contains(word), "it has the word");
            Ok(())
        });
        let Err(TestError::Fail(_, case)) = outcome else { panic!("no case has `{word}`") };
        assert!(format!("{case:?}").lines().count() <= most_lines, "{case:?}");
        assert_eq!(format!("{:?}", case.to_string().parse::<Case>().unwrap()), format!("{case:?}"));
    }
    for name in ["", "k", "x1", "é1", "k1/", "k1/99999999", "p-1"] {
        assert!(name.parse::<Case>().unwrap_err().to_string().contains("names no case"));
    }
}

#[test]
fn random_kernels_have_every_feature_and_stay_valid_as_they_shrink() {
    let text: String = (0..100).map(|seed| format!("{:?}", Case::kernels(seed))).collect();
    for word in ["loop", "exit", "between barriers", "Peer(Local)", "by way of lane", "local counter", "panic", "Fma"] {
        assert!(text.contains(word), "no kernel has `{word}`");
    }
    let (device, mut rng) = (Device::reference(), fastrand::Rng::with_seed(1));
    for seed in 0..6 {
        let mut tries = 0..150;
        let _ = Case::kernels(seed).shrink(|case| {
            let is_taken = rng.u8(..25) == 0;
            assert!(!is_taken || case.check(&device).is_ok(), "{case:?}");
            tries.next().map(|_| is_taken)
        });
    }
}
