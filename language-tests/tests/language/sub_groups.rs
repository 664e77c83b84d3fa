//! Sub-groups that take their own paths, and their ballots and barriers.

use falx::prelude::*;
use falx::{Capabilities, ErrorKind, SubGroupMask};
use falx_language_tests::oracle::{on_every_device_and_a_bare_one, pairs, reference, refused};
use falx_test_harness::on_every_device;

/// Also runs the test with sub-groups of odd and of great sizes, with and without an instruction for ballots.
fn on_every_kind_of_sub_group(test: impl Fn(&Queue) -> falx::Result<()>) {
    on_every_device_and_a_bare_one(&test);
    let (none, ballot) = (Capabilities::empty(), Capabilities::SUB_GROUP_BALLOT);
    for (size, lacks) in [(1, none), (3, ballot), (70, none), (100, ballot)] {
        let queue = reference(|options| {
            (options.sub_group_size, options.seed, options.branch_limit) = (size, Some(3), Some(1 << 24));
            options.capabilities -= lacks;
        });
        test(&queue).unwrap();
    }
}

#[device]
fn sub_group_number(it: NdItem) -> usize {
    it.group_index() * it.sub_group().group_count() + it.sub_group().group_index()
}

#[device]
fn row_sum(it: NdItem, row: usize, starts: &[u32], columns: &[u32], x: &[i64]) -> i64 {
    let (lanes, mut sum) = (it.sub_group(), 0);
    for k in (starts[row] as usize + lanes.index()..starts[row + 1] as usize).step_by(lanes.size()) {
        sum += x[columns[k] as usize];
    }
    lanes.reduce(sum, Sum)
}

#[kernel]
fn row_in_a_branch(it: NdItem, starts: &[u32], columns: &[u32], x: &[i64], out: &mut [i64]) {
    let row = sub_group_number(it);
    if row < out.len() {
        let total = row_sum(it, row, starts, columns, x);
        if it.sub_group().index() == 0 {
            out[row] = total;
        }
    }
}

#[kernel]
fn row_after_a_return(it: NdItem, starts: &[u32], columns: &[u32], x: &[i64], out: &mut [i64]) {
    let (lanes, row) = (it.sub_group(), sub_group_number(it));
    if row >= out.len() {
        return;
    }
    // The number of iterations comes from memory, and each has an operation.
    let (end, mut total) = (starts[row + 1] as usize, 0);
    for first in (starts[row] as usize..end).step_by(lanes.size()) {
        let k = first + lanes.index();
        total += lanes.reduce(if k < end { x[columns[k] as usize] } else { 0 }, Sum);
    }
    if lanes.index() != 0 {
        return;
    }
    out[row] = total;
}

/// Each group has a queue of rows in local memory, which its sub-groups share.
#[kernel]
fn rows_from_a_queue(it: NdItem, starts: &[u32], columns: &[u32], x: &[i64], out: &mut [i64]) {
    let (lanes, taken) = (it.sub_group(), it.local::<Atomic<u32>>());
    if it.local_index() == 0 {
        taken.store(0);
    }
    it.barrier();
    loop {
        let ticket = lanes.broadcast(if lanes.index() == 0 { taken.fetch_add(1) } else { 0 }, 0);
        let row = ticket as usize * it.group_range()[0] + it.group_index();
        if row >= out.len() {
            break;
        }
        if starts[row] == starts[row + 1] {
            continue;
        }
        let total = row_sum(it, row, starts, columns, x);
        if lanes.index() == 0 {
            out[row] = total;
        }
    }
    it.barrier();
}

const ROWS: usize = 11;

/// The start of each row of a sparse matrix, and the column of each of its elements.
fn matrix() -> (Vec<u32>, Vec<u32>) {
    let ends = [0, 3, 0, 70, 1, 32, 33, 0, 8, 150, 17, 5].into_iter().scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    (ends.collect(), (0..319).map(|k| k * 7 % 23).collect())
}

fn multiply(queue: &Queue, way: usize, size: usize, starts: &[u32], columns: &[u32]) -> falx::Result<Vec<i64>> {
    let (starts, columns) = (Buffer::from(starts.to_vec()), Buffer::from(columns.to_vec()));
    let (x, out) = (Buffer::from(Vec::from_iter((0..23).map(|column| column << 33 | 1))), Buffer::new(ROWS));
    let (groups, launch) = match way {
        0 => (ROWS, row_in_a_branch(&starts, &columns, &x, &out)),
        1 => (ROWS, row_after_a_return(&starts, &columns, &x, &out)),
        _ => (2, rows_from_a_queue(&starts, &columns, &x, &out)),
    };
    queue.parallel_for(NdRange::new(groups * size, size), launch)?.wait()?;
    out.to_vec()
}

#[test]
fn one_sub_group_for_each_row() {
    let (starts, columns) = matrix();
    let sum = |row: &[u32]| columns[row[0] as usize..row[1] as usize].iter().map(|&c| i64::from(c) << 33 | 1).sum();
    let expected: Vec<i64> = starts.windows(2).map(sum).collect();
    on_every_kind_of_sub_group(|queue| {
        for (way, size) in [(0, 128), (0, 75), (1, 75), (2, 75)] {
            assert_eq!(multiply(queue, way, size, &starts, &columns)?, expected, "way {way} in groups of {size}");
        }
        Ok(())
    });
}

#[test]
fn a_bad_row_is_a_fault() {
    let (starts, columns) = matrix();
    let mut bad_columns = columns.clone();
    bad_columns[200] = 99;
    on_every_kind_of_sub_group(|queue| {
        for way in 0..3 {
            // One lane meets the bad column, and a whole sub-group misses the end of the last row.
            for (starts, columns, bad) in [(&starts[..], &bad_columns, (99, 23)), (&starts[..ROWS], &columns, (11, 11))]
            {
                let error = multiply(queue, way, 75, starts, columns).expect_err("an index is out of range");
                let fault = error.fault().unwrap_or_else(|| panic!("{error}"));
                assert_eq!((fault.index(), fault.length()), (Some(bad.0), Some(bad.1)), "way {way}: {fault}");
            }
        }
        Ok(())
    });
}

fn values(count: usize) -> Vec<u64> {
    (0..count as u64).map(|k| k * k * 7919 % 1009).collect()
}

/// The values of each sub-group, given each work-item's index in its own.
fn split<'a>(values: &'a [u64], lanes: impl Iterator<Item = u64>) -> Vec<&'a [u64]> {
    let firsts = lanes.enumerate().filter(|&(_, lane)| lane == 0).map(|(k, _)| k);
    let bounds: Vec<usize> = firsts.chain([values.len()]).collect();
    bounds.windows(2).map(|pair| &values[pair[0]..pair[1]]).collect()
}

#[kernel]
fn paths(it: NdItem, rounds: u64, values: &[u64], out: &mut [[u64; 4]]) {
    let (lanes, x, mut sum, mut steps) = (it.sub_group(), values[it.index()], 0, 0);
    for round in 0..rounds {
        it.barrier();
        let largest = lanes.reduce(x, Max) + round;
        if largest % 3 == 0 {
            continue;
        }
        sum += if largest % 3 == 1 { lanes.inclusive_scan(x, Sum) } else { lanes.shuffle_xor(x, 1) };
    }
    let mut left = lanes.ballot(x % 5 == 0);
    'search: while let Some(lane) = left.first() {
        left = left.without(lane);
        let mut theirs = lanes.broadcast(x, lane) % 8 + x % 2;
        while lanes.any(theirs > 1) {
            if lanes.all(theirs >= 7) {
                break 'search;
            }
            (theirs, steps) = (theirs / 2, steps + 1);
        }
    }
    out[it.index()] = [lanes.index() as u64, sum, steps, it.group().reduce(steps, Max)];
}

#[test]
fn sub_groups_take_their_own_paths_between_barriers() {
    let steps = |all: &[u64]| {
        let mut steps = 0;
        for leader in all.iter().filter(|&x| x % 5 == 0) {
            let mut theirs: Vec<u64> = all.iter().map(|x| leader % 8 + x % 2).collect();
            while theirs.iter().any(|&it| it > 1) {
                if theirs.iter().all(|&it| it >= 7) {
                    return steps;
                }
                (theirs, steps) = (theirs.iter().map(|it| it / 2).collect(), steps + 1);
            }
        }
        steps
    };
    on_every_kind_of_sub_group(|queue| {
        let (values, out) = (values(171), Buffer::new(171));
        queue.parallel_for(NdRange::new(171, 171), paths(2, &Buffer::from(values.clone()), &out))?;
        let out = out.to_vec()?;
        let sub_groups = split(&values, out.iter().map(|found| found[0]));
        let (most, mut expected) = (sub_groups.iter().map(|all| steps(all)).max().unwrap(), vec![]);
        for all in sub_groups {
            for lane in 0..all.len() {
                let term = |round| match (all.iter().max().unwrap() + round) % 3 {
                    0 => 0,
                    1 => all[..=lane].iter().sum(),
                    _ => *all.get(lane ^ 1).unwrap_or(&all[lane]),
                };
                expected.push([lane as u64, term(0) + term(1), steps(all), most]);
            }
        }
        assert_eq!(out, expected);
        Ok(())
    });
}

#[kernel]
fn ballots(it: NdItem, values: &[u64], out: &mut [[u64; 5]]) {
    let (lanes, x) = (it.sub_group(), values[it.index()]);
    let (odd, lane) = (lanes.ballot(x % 2 == 1), lanes.index());
    let [low, high] = odd.to_bits();
    out[it.index()] = [lane as u64, low, high, odd.below(lane).count() as u64, lanes.ballot(true).count() as u64];
}

#[test]
fn a_ballot_has_a_bit_for_each_lane_that_exists() {
    on_every_kind_of_sub_group(|queue| {
        for size in [37, 128] {
            let (values, out) = (values(2 * size), Buffer::new(2 * size));
            queue.parallel_for(NdRange::new(2 * size, size), ballots(&Buffer::from(values.clone()), &out))?;
            let (out, mut expected) = (out.to_vec()?, vec![]);
            for all in split(&values, out.iter().map(|found| found[0])) {
                let bits = all.iter().rev().fold(0u128, |bits, x| bits << 1 | u128::from(x % 2));
                for lane in 0..all.len() {
                    let rank = all[..lane].iter().map(|x| x % 2).sum();
                    expected.push([lane as u64, bits as u64, (bits >> 64) as u64, rank, all.len() as u64]);
                }
            }
            assert_eq!(out, expected, "in groups of {size}");
        }
        Ok(())
    });
}

#[test]
fn a_ballot_of_more_lanes_than_it_has_bits_is_an_error() {
    let (queue, out) = (reference(|options| options.sub_group_size = 129), Buffer::new(129));
    let event = queue.parallel_for(NdRange::new(129, 129), ballots(&Buffer::new(129), &out)).unwrap();
    assert!(event.wait().unwrap_err().to_string().contains("a ballot has 128 lanes"));
}

#[kernel]
fn masks(it: Item, inputs: &[[u64; 3]], out: &mut [[u64; 12]]) {
    let [low, high, index] = inputs[it.index()];
    let (mask, other) = (SubGroupMask::from_bits([low, high]), SubGroupMask::from_bits([high, 5]));
    let ([a, b], [c, d]) = (mask.below(index as usize).to_bits(), mask.without(index as usize).to_bits());
    let [e, f] = ((mask & other) ^ (mask | other)).to_bits();
    let (first, last) = (mask.first().unwrap_or(128) as u64, mask.last().unwrap_or(128) as u64);
    let (is_empty, has) = (mask.is_empty() as u64, mask.contains(index as usize) as u64);
    out[it.index()] =
        [a, b, c, d, e, f, first, last, mask.count() as u64, is_empty, has, (mask == SubGroupMask::EMPTY) as u64];
}

#[test]
fn a_mask_is_a_set_of_128_bits() {
    let words = pairs(&[0, 1, 1 << 63, u64::MAX, 0x0123_4567_89ab_cde0]);
    let with_indices = |&[low, high]: &[u64; 2]| [0, 1, 63, 64, 70, 127, 128, 1 << 40].map(|index| [low, high, index]);
    let inputs: Vec<[u64; 3]> = words.iter().flat_map(with_indices).collect();
    let model = |&[low, high, index]: &[u64; 3]| {
        let bits = u128::from(high) << 64 | u128::from(low);
        let (bit, is_empty) = (if index < 128 { 1u128 << index } else { 0 }, u64::from(bits == 0));
        let [[a, b], [c, d]] = [bits & bit.wrapping_sub(1), bits & !bit].map(|it| [it as u64, (it >> 64) as u64]);
        let [first, last, count] =
            [bits.trailing_zeros(), bits.checked_ilog2().unwrap_or(128), bits.count_ones()].map(u64::from);
        [a, b, c, d, low ^ high, high ^ 5, first, last, count, is_empty, u64::from(bits & bit != 0), is_empty]
    };
    on_every_device(|queue| {
        let out = Buffer::new(inputs.len());
        queue.parallel_for(inputs.len(), masks(&Buffer::from(inputs.clone()), &out))?;
        assert_eq!(out.to_vec()?, Vec::from_iter(inputs.iter().map(model)));
        Ok(())
    });
}

/// Sub-group `n` turns its values round `n % 3` times, through local and through global memory. `reach` is 0, or else
/// moves the reads into another sub-group.
#[kernel]
fn rotate(it: NdItem, waits: bool, reach: usize, tile: &mut [u64], values: &mut [u64], lanes_out: &mut [u64]) {
    let (lanes, mine) = (it.sub_group(), it.local_index());
    let next = (mine - lanes.index() + (lanes.index() + 1) % lanes.size() + reach) % tile.len();
    lanes_out[mine] = lanes.index() as u64;
    for _ in 0..lanes.group_index() % 3 + 1 {
        tile[mine] = values[next];
        if waits {
            lanes.barrier();
        }
        values[mine] = tile[next];
        lanes.barrier();
    }
}

fn rotated(queue: &Queue, waits: bool, reach: usize) -> falx::Result<(Vec<u64>, Vec<u64>)> {
    let (data, lanes) = (Buffer::from(values(107)), Buffer::new(107));
    queue.parallel_for(NdRange::new(107, 107), rotate(waits, reach, Local::new(107), &data, &lanes))?.wait()?;
    Ok((data.to_vec()?, lanes.to_vec()?))
}

#[test]
fn a_barrier_orders_the_accesses_of_its_sub_group() {
    on_every_kind_of_sub_group(|queue| {
        let ((found, lanes), values, mut expected) = (rotated(queue, true, 0)?, values(107), Vec::<u64>::new());
        for (number, all) in split(&values, lanes.into_iter()).into_iter().enumerate() {
            expected.extend(all.iter().cycle().skip(2 * (number % 3 + 1)).take(all.len()));
        }
        assert_eq!(found, expected);
        Ok(())
    });
}

#[test]
fn the_reference_device_finds_the_races_that_a_barrier_leaves() {
    for (waits, reach) in [(false, 0), (true, 8)] {
        let message = rotated(&reference(|_| {}), waits, reach).expect_err("it races").to_string();
        assert!(message.contains("data race") || message.contains("nothing wrote"), "{message}");
    }
}

/// Each case would hang or misbehave if work-item 11 simply stopped at its fault, or simply carried on.
#[kernel]
fn stubborn(it: NdItem, case: u32, data: &[u32], out: &mut [u32]) {
    let (lanes, shared, is_bad) = (it.sub_group(), it.local::<[u32; 64]>(), it.index() == 11);
    let (bad, has_bad) = (if is_bad { 1 << 40 } else { 0 }, lanes.any(is_bad));
    let victim = lanes.ballot(is_bad).first().unwrap_or(0);
    match case {
        0 => {
            let (step, mut k) = (lanes.broadcast(data[bad], victim), it.index() as u32);
            while k < 100 {
                k += step;
            }
        }
        1 => {
            let mut left = 3;
            while lanes.any(left != 0) {
                left -= data[bad];
            }
        }
        2 => {
            shared[it.local_index()] = data[bad];
            lanes.barrier();
            while shared[it.local_index() - lanes.index() + victim] != 1 {}
        }
        3 => {
            while has_bad {
                out[it.index()] = data[bad];
                if data[0] == 7 {
                    lanes.barrier();
                }
            }
            it.barrier();
        }
        4 => 'all: {
            'some: {
                if data[0] == 1 {
                    it.barrier();
                    if !has_bad {
                        break 'all;
                    }
                    if !is_bad {
                        break 'some;
                    }
                    panic!();
                }
            }
            out[it.index()] = lanes.shuffle_xor(1, 1);
        }
        _ => {
            'all: {
                if data[0] == 1 {
                    it.barrier();
                    out[it.index()] = data[bad];
                    if has_bad {
                        break 'all;
                    }
                }
                out[it.index()] = lanes.reduce(1, Sum);
            }
            lanes.barrier();
        }
    }
}

#[test]
fn a_fault_never_leaves_its_sub_group_waiting() {
    on_every_kind_of_sub_group(|queue| {
        for case in 0..6 {
            let launch =
                queue.parallel_for(NdRange::new(128, 64), stubborn(case, &Buffer::from(vec![1]), &Buffer::new(128)));
            let error = launch?.wait().expect_err("a work-item faults");
            assert!(error.fault().is_some_and(|fault| fault.work_item() == [11]), "case {case}: {error}");
        }
        Ok(())
    });
}

#[test]
fn an_operation_that_some_lanes_might_skip_is_refused_with_its_line() {
    macro_rules! divergent {
        (|$it:ident, $lanes:ident, $data:ident| $($what:literal: $body:expr;)*) => {$({
            #[kernel]
            fn divergent($it: NdItem, $data: &mut [usize]) {
                let $lanes = $it.sub_group();
                $body;
            }
            on_every_device(|queue| {
                let words = ["`divergent`", concat!("might skip the ", $what, " at "), "sub_groups.rs:"];
                refused(queue.parallel_for(NdRange::new(4, 4), divergent(&Buffer::new(4))), ErrorKind::Invalid, &words);
                Ok(())
            });
        })*};
    }
    divergent! {
        |it, lanes, data|
        "sub-group barrier": if lanes.index() == 0 { lanes.barrier() };
        "sub-group operation": { if it.index() >= data.len() { return; } lanes.reduce(1, Sum) };
        "sub-group operation": for _ in (lanes.index()..9).step_by(lanes.size()) { lanes.ballot(true); };
        "sub-group operation": if data[lanes.group_index()] > 0 { lanes.any(true); };
        "sub-group operation": if lanes.shuffle_xor(it.index(), 1) > 0 { lanes.all(true); };
        "sub-group operation": if lanes.inclusive_scan(1, Sum) > 1 { lanes.shuffle(1, 0); };
        "sub-group barrier": if lanes.ballot(true).contains(lanes.index()) { lanes.barrier() };
        "barrier": if lanes.group_index() == 0 { it.barrier() };
        "group operation": if lanes.size() == 4 { it.group().any(true); };
    }
}

#[test]
fn a_refusal_names_the_operation_and_the_branch() {
    const BEFORE: u32 = line!();
    #[kernel]
    fn half(it: NdItem, out: &mut [u32]) {
        if it.index() < 2 {
            out[it.index()] = it.sub_group().reduce(1, Sum);
        }
    }
    let error = reference(|_| {}).parallel_for(NdRange::new(4, 4), half(&Buffer::new(4))).unwrap_err().to_string();
    let (operation, branch) = error.split_once("because of the branch").unwrap();
    let has_line = |text: &str, offset: u32| text.contains(&format!("sub_groups.rs:{}", BEFORE + offset));
    assert!(has_line(operation, 4) && has_line(branch, 3), "{error}");
}
