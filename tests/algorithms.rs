//! `falx::algorithms` against `std`.

use std::fmt::Debug;

use falx::algorithms::{SortKey, compact, exclusive_scan, inclusive_scan, reduce, sort, sort_by_key};
use falx::prelude::*;
use falx::{Capabilities, DeviceKind, Error, ErrorKind, Event, ReferenceOptions, Result, Xor};
use falx_test_harness::on_every_device;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs a test on every device, and on two shuffled reference devices. On one, each small work-group handles many
/// tiles. The other has work-groups of one work-item, which forces the algorithms that use serial runs.
fn on_every_shape(test: impl Fn(&Queue) -> Result<()>) {
    on_every_device(&test);
    for (group_size, sub_group_size) in [(12, 3), (1, 1)] {
        let options = ReferenceOptions::new().seed(7).sub_group_size(sub_group_size);
        let device = Device::reference_with(options.limits(|limits| limits.max_group_size = group_size)).unwrap();
        test(&Queue::on(&device).unwrap()).unwrap_or_else(|error| panic!("in groups of {group_size}: {error}"));
    }
}

/// Runs `check` on random words: lengths round the edges of tiles and runs, and then any length. A mask clears some
/// bits of each word, so that values repeat.
fn for_words(check: impl Fn(&Queue, &[u64]) -> Result<()>) {
    let words = |length: usize, seed: u64, mask: u64| -> Vec<u64> {
        let mut random = fastrand::Rng::with_seed(seed);
        (0..length).map(|_| random.u64(..) & mask).collect()
    };
    on_every_shape(|queue| {
        let info = queue.device().info();
        let (edges, longest, cases): (&[usize], usize, u32) = match (info.kind, info.limits.max_group_size) {
            (DeviceKind::Reference, 1) => (&[0, 1, 16_411], 100, 2),
            (DeviceKind::Reference, 12) => (&[0, 1, 55, 56, 57, 1009], 1000, 4),
            (DeviceKind::Reference, _) => (&[0, 1801], 300, 1),
            _ => (&[0, 1, 2, 1792, 16_384, 16_385, 150_001], 40_000, 6),
        };
        edges.iter().try_for_each(|&length| check(queue, &words(length, 1, u64::MAX)))?;
        let config = Config { cases, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Config::default() };
        let masks = prop_oneof![Just(u64::MAX), Just(0x8000_0100_8001_8081), any::<u64>()];
        let run = TestRunner::new(config).run(&(0..longest, any::<u64>(), masks), |(length, seed, mask)| {
            Ok(check(queue, &words(length, seed, mask))?)
        });
        run.map_err(|failure| Error::other(failure.to_string()))
    });
}

fn mapped<T>(words: &[u64], convert: impl Fn(u64) -> T) -> Vec<T> {
    words.iter().copied().map(convert).collect()
}

#[track_caller]
fn assert_same<T: PartialEq + Debug>(got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    if let Some(i) = (0..got.len()).find(|&i| got[i] != expected[i]) {
        panic!("element {i} of {} is {:?}, not {:?}", got.len(), got[i], expected[i]);
    }
}

/// Checks the reduction and both scans against a fold with `combine`.
fn check_totals<T: Element + PartialEq + Debug, Op: Combine<T>>(
    queue: &Queue,
    values: Vec<T>,
    operation: fn() -> Op,
    (identity, combine): (T, fn(T, T) -> T),
) -> Result<()> {
    let mut running = vec![identity];
    values.iter().for_each(|&value| running.push(combine(running[running.len() - 1], value)));
    let (length, input) = (values.len(), Buffer::from(values));
    let (total, inclusive, exclusive) = (Buffer::new(1), Buffer::new(length), Buffer::new(length));
    reduce(queue, &input, &total, operation())?;
    inclusive_scan(queue, &input, &inclusive, operation())?;
    exclusive_scan(queue, &input, &exclusive, operation())?;
    assert_same(&total.into_vec()?, &running[length..]);
    assert_same(&inclusive.into_vec()?, &running[1..]);
    assert_same(&exclusive.into_vec()?, &running[..length]);
    Ok(())
}

#[test]
fn integer_sums_wrap() {
    for_words(|queue, words| check_totals(queue, mapped(words, |word| word as u32), || Sum, (0, u32::wrapping_add)));
}

#[test]
fn float_minima_start_from_infinity() {
    for_words(|queue, words| {
        check_totals(queue, mapped(words, |word| word as i32 as f32), || Min, (f32::INFINITY, f32::min))
    });
}

#[derive(Element, Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Extent {
    low: i16,
    high: i16,
    count: u32,
}

#[device]
struct Hull;

#[device]
impl Combine<Extent> for Hull {
    const IDENTITY: Extent = Extent { low: i16::MAX, high: i16::MIN, count: 0 };

    fn combine(a: Extent, b: Extent) -> Extent {
        Extent { low: a.low.min(b.low), high: a.high.max(b.high), count: a.count + b.count }
    }
}

fn extent(word: u64) -> Extent {
    Extent { low: word as i16, high: (word >> 16) as i16, count: 1 }
}

#[test]
fn structs_combine_by_the_callers_operation() {
    for_words(|queue, words| check_totals(queue, mapped(words, extent), || Hull, (Hull::IDENTITY, Hull::combine)));
}

#[test]
fn compact_keeps_the_flagged_in_order_and_leaves_the_rest() {
    for_words(|queue, words| {
        let (values, untouched) = (mapped(words, extent), Hull::IDENTITY);
        let (input, count) = (Buffer::from(values.clone()), Buffer::from(vec![usize::MAX]));
        for mask in [0, 0x81, 0xff] {
            let flags = mapped(words, |word| (word >> 56) as u8 & mask);
            let kept = values.iter().zip(&flags).filter(|&(_, &flag)| flag != 0);
            let mut expected: Vec<Extent> = kept.map(|(&value, _)| value).collect();
            let output = Buffer::from(vec![untouched; words.len()]);
            compact(queue, &input, &Buffer::from(flags), &output, &count)?;
            assert_eq!(count.to_vec()?, [expected.len()]);
            expected.resize(words.len(), untouched);
            assert_same(&output.into_vec()?, &expected);
        }
        Ok(())
    });
}

/// Sorts with each key's index in its value, which shows whether the sort is stable.
fn check_sort_by_key<K: SortKey + Ord + Debug>(queue: &Queue, keys: Vec<K>) -> Result<()> {
    let values: Vec<[u16; 3]> = (0..keys.len()).map(|i| [i as u16, (i >> 16) as u16, 9]).collect();
    let mut expected: Vec<(K, [u16; 3])> = keys.iter().copied().zip(values.iter().copied()).collect();
    expected.sort_by_key(|pair| pair.0);
    let (keys, values) = (Buffer::from(keys), Buffer::from(values));
    sort_by_key(queue, &keys, &values)?;
    assert_same(&Vec::from_iter(keys.into_vec()?.into_iter().zip(values.into_vec()?)), &expected);
    Ok(())
}

#[test]
fn sorting_by_signed_keys_is_stable() {
    for_words(|queue, words| check_sort_by_key(queue, mapped(words, |word| word as i16)));
}

#[test]
fn sorting_by_keys_of_one_byte_is_stable() {
    for_words(|queue, words| check_sort_by_key(queue, mapped(words, |word| word as u8)));
}

#[test]
fn floats_sort_in_their_total_order() {
    for_words(|queue, words| {
        let mut expected = mapped(words, |word| f32::from_bits(word as u32));
        let keys = Buffer::from(expected.clone());
        expected.sort_by(f32::total_cmp);
        sort(queue, &keys)?;
        assert_same(&keys.reinterpret::<u32>()?.to_vec()?, &Vec::from_iter(expected.into_iter().map(f32::to_bits)));
        Ok(())
    });
}

#[test]
fn every_type_of_key_sorts_its_extremes() {
    macro_rules! check {
        ($queue:ident: $($key:ident)*) => {$(
            let keys = Buffer::from(vec![$key::MAX, 2, $key::MIN, $key::MAX - 1, $key::MAX / 2 + 1, 1]);
            sort($queue, &keys)?;
            assert_eq!(keys.into_vec()?, [$key::MIN, 1, 2, $key::MAX / 2 + 1, $key::MAX - 1, $key::MAX]);
        )*};
    }
    on_every_device(|queue| {
        check!(queue: u8 i8 u16 i16 u32 i32 u64 i64 usize isize);
        Ok(())
    });
}

#[test]
fn doubles_sort_even_on_a_device_without_them() {
    let sorted = [-f64::NAN, f64::NEG_INFINITY, -2.0, -5e-324, -0.0, 0.0, 1.0, 1.0 + f64::EPSILON, f64::NAN];
    let check = |queue: &Queue| {
        let keys = Buffer::from([5, 8, 2, 7, 0, 4, 6, 1, 3].map(|i| sorted[i]).to_vec());
        sort(queue, &keys)?;
        assert_eq!(keys.reinterpret::<u64>()?.to_vec()?, sorted.map(f64::to_bits));
        Ok(())
    };
    on_every_device(check);
    let device = Device::reference_with(ReferenceOptions::new().without(Capabilities::F64)).unwrap();
    check(&Queue::on(&device).unwrap()).unwrap();
}

#[test]
fn millions_of_elements_are_sorted_and_scanned() {
    on_every_device(|queue| {
        if queue.device().info().kind == DeviceKind::Reference {
            return Ok(());
        }
        // The length is prime, so the multiples are a permutation.
        let length: u64 = 3_000_017;
        let keys = Buffer::from(Vec::from_iter((0..length).map(|i| (i * 1_234_567 % length) as u32)));
        let sums = Buffer::new(keys.len());
        sort(queue, &keys)?;
        inclusive_scan(queue, &keys, &sums, Sum)?;
        assert_same(&sums.into_vec()?, &Vec::from_iter((0..length).map(|i| (i * (i + 1) / 2) as u32)));
        Ok(())
    });
}

#[test]
fn tiles_shrink_to_the_local_memory() {
    // With some of these, the tiles of one algorithm just fit.
    for (bytes, missing) in [0, 384, 544, 768, 1056].into_iter().flat_map(|bytes| {
        [Capabilities::empty(), Capabilities::SUB_GROUPS | Capabilities::INTEL_SUB_GROUPS].map(|it| (bytes, it))
    }) {
        let options = ReferenceOptions::new().without(missing).limits(|limits| limits.local_memory_bytes = bytes);
        let check = |queue: Queue| -> Result<()> {
            let [keys, sums, kept] = [(); 3].map(|()| Buffer::from_iter((0..130).rev()));
            sort::<u8>(&queue, &keys)?;
            compact(&queue, &keys, &keys, &kept, &Buffer::new(1))?;
            inclusive_scan(&queue, &kept, &sums, Sum)?;
            assert_same(&sums.slice(..129)?.to_vec()?, &Vec::from_iter((1..130).map(|i| (i * (i + 1) / 2) as u8)));
            let ones = Buffer::from(vec![1u32; 130]);
            exclusive_scan(&queue, ones.slice(..65)?, ones.slice(65..)?, Sum)?;
            assert_same(&ones.slice(65..)?.to_vec()?, &Vec::from_iter(0..65));
            Ok(())
        };
        let outcome = Device::reference_with(options).and_then(|device| Queue::on(&device)).and_then(check);
        outcome.unwrap_or_else(|error| panic!("with {bytes} bytes: {error}"));
    }
}

#[test]
fn the_largest_elements_can_be_values() {
    on_every_device(|queue| {
        let (keys, values) = (Buffer::from(vec![2u8, 0, 1]), Buffer::from(vec![[2u32; 1024], [0; 1024], [1; 1024]]));
        let kept = Buffer::new(3);
        sort_by_key(queue, &keys, &values)?;
        compact(queue, &values, &keys, &kept, &Buffer::new(1))?;
        assert!(kept.into_vec()? == [[1; 1024], [2; 1024], [0; 1024]]);
        Ok(())
    });
}

#[test]
fn views_of_one_buffer_leave_their_surroundings_alone() {
    on_every_shape(|queue| {
        let all = Buffer::from(vec![99u32, 3, 1, 2, 99, 30, 10, 20, 99, 0, 0, 0, 99]);
        sort_by_key(queue, all.slice(1..4)?, all.slice(5..8)?)?;
        exclusive_scan(queue, all.slice(5..8)?, all.slice(9..12)?, Sum)?;
        assert_eq!(all.to_vec()?, [99, 1, 2, 3, 99, 10, 20, 30, 99, 0, 10, 30, 99]);
        let total = Buffer::new(1);
        reduce(queue, &all, &total, Sum)?;
        assert_eq!(total.into_vec()?, [4 * 99 + 106]);
        Ok(())
    });
}

#[test]
fn a_recording_of_them_follows_the_data_at_each_replay() {
    on_every_shape(|queue| {
        let [input, kept, sums] = [(); 3].map(|()| Buffer::<u32>::new(5));
        let (count, total) = (Buffer::new(1), Buffer::new(1));
        let graph = queue.record(|q| {
            q.fill(&kept, 100)?;
            compact(q, &input, &input, &kept, &count)?;
            sort(q, &kept)?;
            inclusive_scan(q, &kept, &sums, Sum)?;
            reduce(q, &sums, &total, Sum).map(drop)
        })?;
        for (data, expected) in [([5, 0, 2, 0, 1], (3, [1, 3, 8, 108, 208])), ([4; 5], (5, [4, 8, 12, 16, 20]))] {
            input.write_from(&data)?;
            queue.replay(&graph)?;
            assert_eq!((count.to_vec()?[0], sums.to_vec()?), (expected.0, expected.1.to_vec()));
            assert_eq!(total.to_vec()?, [expected.1.iter().sum()]);
        }
        Ok(())
    });
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    #[track_caller]
    fn refused(result: Result<Event>, words: &str) {
        let error = result.expect_err(words);
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error:?}");
    }
    on_every_device(|queue| {
        let (data, short, count) = (Buffer::from(vec![4u8, 3, 2, 1]), Buffer::new(3), Buffer::from(vec![77]));
        let (front, back) = (data.slice(..3)?, data.slice(1..)?);
        refused(reduce(queue, &data, &short, Xor), "one element as `result`, and was given 3");
        refused(inclusive_scan(queue, &data, &short, Xor), "4 elements as `input` and 3 as `output`");
        refused(compact(queue, front, &data, &short, &count), "3 elements as `input` and 4 as `flags`");
        refused(compact(queue, &data, &data, &short, &count), "4 elements as `input` and 3 as `output`");
        refused(compact(queue, front, front, &short, count.slice(..0)?), "one element as `count`");
        refused(sort_by_key(queue, &data, &short), "4 elements as `keys` and 3 as `values`");
        refused(reduce(queue, &data, data.slice(3..)?, Xor), "overlap");
        refused(exclusive_scan(queue, front, back, Xor), "overlap");
        refused(compact(queue, &short, front, back, &count), "overlap");
        refused(sort_by_key(queue, front, back), "overlap");
        refused(sort_by_key(queue, data.reinterpret::<u16>()?, data.reinterpret::<u16>()?), "overlap");
        assert_eq!((data.to_vec()?, short.to_vec()?, count.to_vec()?), (vec![4, 3, 2, 1], vec![0; 3], vec![77]));

        let [impossible, other] = [(); 2].map(|()| Buffer::<u32>::new(usize::MAX));
        assert_eq!(sort(queue, &impossible).unwrap_err().kind(), ErrorKind::OutOfMemory);
        assert_eq!(inclusive_scan(queue, &impossible, &other, Sum).unwrap_err().kind(), ErrorKind::OutOfMemory);
        Ok(())
    });
}

#[test]
fn poison_reaches_the_event_and_the_results() {
    on_every_device(|queue| {
        let (keys, values) = (Buffer::from(vec![2i16, 1]), Buffer::<[u16; 3]>::new(2));
        queue.try_host_task(values.write_only(), |_| Err(Error::other("no values")))?;
        assert_eq!(sort_by_key(queue, &keys, &values)?.wait().unwrap_err().to_string(), "no values");
        assert_eq!(keys.to_vec().unwrap_err().to_string(), "no values");
        Ok(())
    });
}
