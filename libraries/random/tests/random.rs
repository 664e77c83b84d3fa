//! Philox against its published vectors, the devices against the host, and the distributions against their moments.

use std::f64::consts::TAU;

use falx::prelude::*;
use falx::{ErrorKind, Scalar};
use falx_random::{Philox, Real, Uniform, fill_normal, fill_range, fill_uniform, philox4x32_10};
use falx_test_harness::on_every_device;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The counter, the key and the result of each `philox4x32 10` line of `tests/kat_vectors` in Random123, by D. E. Shaw
/// Research.
const KNOWN_ANSWERS: [([u32; 4], [u32; 2], [u32; 4]); 3] = [
    ([0; 4], [0; 2], [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]),
    ([u32::MAX; 4], [u32::MAX; 2], [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd]),
    (
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ),
];

fn draws<T>(mut generator: Philox, count: usize, mut draw: impl FnMut(&mut Philox) -> T) -> Vec<T> {
    (0..count).map(|_| draw(&mut generator)).collect()
}

fn normals<T: Real>(generator: Philox, count: usize) -> Vec<T> {
    draws(generator, count.div_ceil(2), Philox::normal_pair).into_flattened()[..count].to_vec()
}

fn skipped(seed: u64, stream: u64, words: u64) -> Philox {
    let mut generator = Philox::new(seed, stream);
    generator.skip(words);
    generator
}

#[test]
fn the_host_and_every_device_give_the_published_answers() {
    #[kernel]
    fn encrypt(it: Item, keys: &[[u32; 2]], blocks: &mut [[u32; 4]]) {
        blocks[it.index()] = philox4x32_10(blocks[it.index()], keys[it.index()]);
    }

    let answers = KNOWN_ANSWERS.map(|it| it.2);
    assert_eq!(KNOWN_ANSWERS.map(|(counter, key, _)| philox4x32_10(counter, key)), answers);
    on_every_device(|queue| {
        let (blocks, keys) =
            (Buffer::from_iter(KNOWN_ANSWERS.map(|it| it.0)), Buffer::from_iter(KNOWN_ANSWERS.map(|it| it.1)));
        queue.parallel_for(3, encrypt(&keys, &blocks))?;
        assert_eq!(blocks.to_vec()?, answers);
        Ok(())
    });
}

#[test]
fn a_stream_is_the_blocks_of_its_seed_and_number() {
    let words = |generator| draws(generator, 4, Philox::uniform::<u32>);
    let mut generator = Philox::new(0x299f31d0_a4093822, 0x03707344_13198a2e);
    (0..4).for_each(|_| generator.skip(0x85a308d3_243f6a88));
    assert_eq!(words(generator), KNOWN_ANSWERS[2].2);
    assert_eq!(Philox::new(0, 0).uniform::<u64>(), 0xe169c58d_6627e8d5);
}

#[test]
fn floats_reach_zero_and_stop_short_of_one() {
    assert_eq!([0, u64::MAX].map(f32::from_words), [0.0, 1f32.next_down()]);
    assert_eq!([0, u64::MAX].map(f64::from_words), [0.0, 1f64.next_down()]);
}

#[test]
fn generators_in_a_kernel_give_the_hosts_bits_and_keep_their_place_in_a_buffer() {
    #[kernel]
    fn draw(it: Item, generators: &mut [Philox], out: &mut [[f64; 5]]) {
        let generator = &mut generators[it.index()];
        generator.skip(it.index() as u64);
        let floats = [generator.uniform::<f32>() as f64, generator.uniform::<f64>(), generator.normal::<f32>() as f64];
        out[it.index()] =
            [floats[0], floats[1], floats[2], generator.normal::<f64>(), generator.range(-9..i32::MAX) as f64];
    }

    let start: Vec<Philox> = (0..200).map(|stream| Philox::new(7, stream)).collect();
    let (mut generators, mut expected) = (start.clone(), vec![[0.0; 5]; 200]);
    (0..400).for_each(|k| draw::host(Item::new([k % 200], [200]), &mut generators, &mut expected));
    on_every_device(|queue| {
        let (generators, out) = (Buffer::from(start.clone()), Buffer::new(200));
        (0..2).try_for_each(|_| queue.parallel_for(200, draw(&generators, &out)).map(drop))?;
        assert_eq!(out.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn every_device_fills_as_the_host_draws() {
    // The blocks cross 2^32, and a quarter of the range's first draws are rejected.
    let (generator, count, range) = (skipped(1, 2, (4 << 32) - 500), 1003, 5..3u32 << 30);
    on_every_device(|queue| {
        let (doubles, integers, floats) = (Buffer::<f64>::new(count), Buffer::new(count), Buffer::new(count));
        let graph = queue.record(|q| {
            fill_uniform(q, &doubles, generator)?;
            fill_range(q, &integers, generator, range.clone())?;
            fill_normal(q, &floats, generator, 3f32, 0.5).map(drop)
        })?;
        queue.replay(&graph)?;
        assert_eq!(doubles.to_vec()?, draws(generator, count, Philox::uniform::<f64>));
        assert_eq!(integers.to_vec()?, draws(generator, count, |it| it.range(range.clone())));
        assert_eq!(
            floats.to_vec()?,
            Vec::from_iter(normals::<f32>(generator, count).iter().map(|x| x.mul_add(0.5, 3.0)))
        );
        Ok(())
    });
}

#[test]
fn an_empty_range_is_refused_by_name_and_changes_nothing() -> falx::Result<()> {
    let out = Buffer::from(vec![9; 3]);
    let error = fill_range(&Queue::on(&Device::reference())?, &out, Philox::new(0, 0), 4..4).unwrap_err();
    assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains("4..4 as `range`"), "{error}");
    assert_eq!(out.to_vec()?, [9; 3]);
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn skipping_is_drawing(seed: u64, stream: u64, before in 0..9usize, words in 0..30usize) {
        let (mut generator, all) = (Philox::new(seed, stream), draws(Philox::new(seed, stream), 50, Philox::uniform::<u32>));
        for _ in 0..before {
            generator.range(0..3u32 << 30);
        }
        generator.skip(words as u64);
        prop_assert_eq!(&draws(generator, 9, Philox::uniform::<u32>), &all[before + words..][..9]);
    }

    #[test]
    fn a_view_of_any_shape_is_filled_in_order_and_nothing_beside_it(
        height in 0..5usize, width in 0..14usize, margin in 0..3usize, words in 0..8u64,
    ) {
        let queue = Queue::on(&Device::find("reference")?)?;
        let (generator, whole) = (skipped(3, 4, words), Buffer::<i16, 2>::new([height, width + 2 * margin]));
        let view = whole.slice((.., margin..margin + width))?;
        fill_uniform(&queue, view, generator)?;
        prop_assert_eq!(view.to_vec()?, draws(generator, height * width, Philox::uniform::<i16>));
        let beside = [whole.slice((.., ..margin))?.to_vec()?, whole.slice((.., margin + width..))?.to_vec()?];
        prop_assert_eq!(beside.concat(), vec![0; 2 * height * margin]);
    }
}

const SAMPLES: usize = 100_000;

/// Requires each mean of a power to be within five standard errors. `moment(k)` is the expected `k`th power.
fn assert_moments<T: Scalar>(samples: &[T], moment: impl Fn(i32) -> f64) {
    let count = samples.len() as f64;
    for power in 1..=4 {
        let mean = samples.iter().map(|x| x.cast::<f64>().powi(power)).sum::<f64>() / count;
        let error = ((moment(2 * power) - moment(power).powi(2)) / count).sqrt();
        assert!((mean - moment(power)).abs() < 5.0 * error, "moment {power} is {mean}");
    }
}

fn normal_moment(power: i32) -> f64 {
    if power % 2 == 1 { 0.0 } else { (1..power).step_by(2).product::<i32>().into() }
}

#[test]
fn uniform_floats_have_their_moments_along_a_stream_and_across_streams() {
    let moment = |power| 1.0 / f64::from(power + 1);
    assert_moments(&draws(Philox::new(1, 0), SAMPLES, Philox::uniform::<f32>), moment);
    assert_moments(&draws(Philox::new(2, 0), SAMPLES, Philox::uniform::<f64>), moment);
    assert_moments(&Vec::from_iter((0..SAMPLES).map(|k| Philox::new(3, k as u64).uniform::<f32>())), moment);
}

#[test]
fn normal_numbers_have_their_moments_and_those_of_a_pair_are_independent() {
    assert_moments(&normals::<f32>(Philox::new(1, 0), SAMPLES), normal_moment);
    let samples = normals::<f64>(Philox::new(2, 0), SAMPLES);
    assert_moments(&samples, normal_moment);
    let products: Vec<f64> = samples.chunks(2).map(|pair| pair[0] * pair[1]).collect();
    assert_moments(&products, |power| normal_moment(power).powi(2));
}

#[test]
fn the_series_agree_with_the_standard_functions() {
    fn check<T: Real>() {
        let (generator, unit) = (Philox::new(5, 0), 0.5f64.powi(32 * T::WORDS as i32));
        let bits = draws(generator, 20_000, |it| it.uniform::<T::Bits>().cast::<u64>());
        for (bits, pair) in bits.chunks(2).zip(normals::<T>(generator, 20_000).chunks(2)) {
            // A fraction near 1 is rounded to the type first, which moves a small radius by many of its own ULPs.
            let fraction = (bits[0] | 1).cast::<T>().cast::<f64>() * unit;
            let (radius, (sin, cos)) = ((-2.0 * fraction.ln()).sqrt(), (TAU * (bits[1] as f64 * unit - 0.5)).sin_cos());
            let error = (pair[0].cast::<f64>() + radius * cos).hypot(pair[1].cast::<f64>() + radius * sin);
            assert!(error <= 4.0 * T::EPSILON.cast::<f64>() * radius, "{pair:?} is off by {error:e}");
        }
    }
    check::<f32>();
    check::<f64>();
}

#[test]
fn a_range_has_no_bias() {
    fn assert_even(classes: Vec<usize>, count: usize) {
        let expected = classes.len() as f64 / count as f64;
        for class in 0..count {
            let found = classes.iter().filter(|&&it| it == class).count() as f64;
            assert!((found - expected).abs() < 5.0 * expected.sqrt(), "{found} of {class}, and not {expected}");
        }
        assert!(classes.iter().all(|&class| class < count));
    }
    // With no rejection, a product would favour the multiples of 3, and a remainder the lowest third, two to one.
    let generator = Philox::new(6, 0);
    assert_even(
        draws(generator, 20_000, |it| it.range(0..3u32 << 30))
            .iter()
            .map(|x| (x % 3 * 3 + (x >> 30)) as usize)
            .collect(),
        9,
    );
    assert_even(
        draws(generator, 20_000, |it| it.range(0..3u64 << 62))
            .iter()
            .map(|x| (x % 3 * 3 + (x >> 62)) as usize)
            .collect(),
        9,
    );
    assert_even(draws(generator, 20_000, |it| (i32::from(it.range(-100..101i8)) + 100) as usize), 201);
}
