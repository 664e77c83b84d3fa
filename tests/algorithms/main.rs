//! `falx::algorithms` against `std`. This file has what the functions share: limits, views, graphs and errors.

mod axes;
mod inputs;
mod scans;
mod sorts;

use falx::algorithms::{compact, exclusive_scan, inclusive_scan, reduce, reduce_axis, sort, sort_by_key};
use falx::prelude::*;
use falx::{Capabilities, DeviceKind, Error, ErrorKind, Event, ReferenceOptions, Result, Xor};
use falx_test_harness::on_every_device;

use crate::inputs::{assert_same, on_every_shape};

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
fn warps_give_way_where_local_memory_is_short() {
    // With the last three, the scan, the compaction and the sort just fit.
    for bytes in [128, 208, 8400, 17_728] {
        let options = ReferenceOptions::new().sub_group_size(32).limits(|limits| limits.local_memory_bytes = bytes);
        let check = |queue: Queue| -> Result<()> {
            let ([keys, kept], sums) =
                ([(); 2].map(|()| Buffer::from(vec![3u8, 0, 1])), Buffer::from(vec![1u32; 9000]));
            sort(&queue, &keys)?;
            compact(&queue, &keys, &keys, &kept, &Buffer::new(1))?;
            exclusive_scan(&queue, &sums, &sums, Sum)?;
            assert_eq!(kept.into_vec()?, [1, 3, 1]);
            assert_same(&sums.into_vec()?, &Vec::from_iter(0..9000));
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
    let overlap =
        |function, first, second| format!("`{function}` was given views that overlap as `{first}` and `{second}`");
    on_every_shape(|queue| {
        let (data, short, count) = (Buffer::from(vec![4u8, 3, 2, 1]), Buffer::new(3), Buffer::from(vec![77]));
        let (front, back) = (data.slice(..3)?, data.slice(1..)?);
        refused(reduce(queue, &data, &short, Xor), "one element as `result`, and was given 3");
        refused(inclusive_scan(queue, &data, &short, Xor), "4 elements as `input` and 3 as `output`");
        refused(compact(queue, front, &data, &short, &count), "3 elements as `input` and 4 as `flags`");
        refused(compact(queue, &data, &data, &short, &count), "4 elements as `input` and 3 as `output`");
        refused(compact(queue, front, front, &short, count.slice(..0)?), "one element as `count`");
        refused(sort_by_key(queue, &data, &short), "4 elements as `keys` and 3 as `values`");
        refused(reduce(queue, &data, data.slice(3..)?, Xor), &overlap("reduce", "input", "result"));
        refused(exclusive_scan(queue, front, back, Xor), &overlap("exclusive_scan", "input", "output"));
        refused(compact(queue, &short, front, back, &count), &overlap("compact", "flags", "output"));
        refused(compact(queue, front, &short, front, &count), &overlap("compact", "input", "output"));
        let [one, other] = [(); 2].map(|()| Buffer::<usize>::new(1));
        refused(compact(queue, &count, &one, &other, &count), &overlap("compact", "input", "count"));
        refused(compact(queue, &one, &count, &other, &count), &overlap("compact", "flags", "count"));
        refused(compact(queue, &one, &one, &count, &count), &overlap("compact", "output", "count"));
        refused(sort_by_key(queue, front, back), &overlap("sort_by_key", "keys", "values"));
        refused(sort_by_key(queue, data.reinterpret::<u16>()?, data.reinterpret::<u16>()?), "overlap");
        let (table, tall) = (data.reshape([2, 2])?, Buffer::<u8, 2>::new([2000, 2]));
        refused(reduce_axis(queue, table, 2, &short, Xor), "given 2 as `axis`, and `input` has the axes 0 to 1");
        refused(
            reduce_axis(queue, table, 0, &short, Xor),
            "needs [2] or [1, 2] as the shape of `output`, and was given [3]",
        );
        refused(reduce_axis(queue, table, 0, table.slice((..1, ..))?, Xor), &overlap("reduce_axis", "input", "output"));
        refused(reduce_axis(queue, &tall, 0, tall.slice((..1, ..))?, Xor), &overlap("reduce_axis", "input", "output"));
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
