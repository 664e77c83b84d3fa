//! A fault is reported to the host, and the faulting kernel always ends and stays within its buffers.

use falx::prelude::*;
use falx::{Event, Fault};
use falx_language_tests::next_element;
use falx_language_tests::oracle::on_every_device_and_a_bare_one;
use falx_test_harness::on_every_device;

#[track_caller]
fn fault(submit: falx::Result<Event>) -> Fault {
    let error = submit.expect("a fault is never a refusal").wait().expect_err("the kernel should fault");
    error.fault().unwrap_or_else(|| panic!("{error:?}")).clone()
}

/// Returns the number of the line in this file that ends with `word` as a comment.
fn line_of(word: &str) -> u32 {
    include_str!("faults.rs").lines().position(|line| line.ends_with(&format!("// {word}"))).unwrap() as u32 + 1
}

#[kernel]
fn failing(it: Item<2>, case: u32, zero: i32, data: &[i32], grid: &Grid<i32, 2>) {
    if it.id() != [1, 2] {
        return;
    }
    let (far, maybe) = (zero as usize + 7, data.get(9));
    match case {
        0 => _ = data[far],                                // index
        1 => _ = grid[[0, far]],                           // column
        2 => _ = &data[2..far],                            // end
        3 => _ = &data[3..far - 6],                        // backwards
        4 => _ = 1 / zero,                                 // zero
        5 => _ = i32::MIN % (zero - 1),                    // overflow
        6 => _ = maybe.unwrap(),                           // unwrap
        7 => assert!(far < 3),                             // assert
        8 => assert_eq!((far, true), (1, false)),          // equal
        9 => panic!("{far:>3} and {:.1}", data[1] as f32), // panic
        10 => unreachable!(),                              // unreachable
        11 => _ = zero.clamp(2, 1),                        // library
        12 => panic!("{:?}", [far; 9]),                    // long
        _ => _ = next_element(data, far),
    }
}

#[test]
fn a_fault_names_its_cause_its_line_and_its_work_item() {
    on_every_device(|queue| {
        let (data, grid) = (Buffer::from(vec![1, 2, 3, 4]), Buffer::new([2, 5]));
        let run = |case| fault(queue.parallel_for([3, 4], failing(case, 0, &data, &grid)));
        let cases = [
            ("index", "indexed past the end", Some((7, 4))),
            ("column", "indexed past the end", Some((7, 5))),
            ("end", "indexed past the end", Some((7, 4))),
            ("backwards", "starts at 3 and ends at 1", None),
            ("zero", "divided by zero", None),
            ("overflow", "least integer by -1", None),
            ("unwrap", "`Option::unwrap()` on a `None`", None),
            ("assert", "assertion failed: far < 3", None),
            ("equal", "left (7, true) and right (1, false)", None),
            ("panic", "\"  7 and 2.0\"", None),
            ("unreachable", "entered unreachable code", None),
            ("library", "out of order: 2 and 1", None),
            ("long", "\"{:?}\"", None),
        ];
        for (case, (word, message, bounds)) in (0..).zip(cases) {
            let fault = run(case);
            assert!(fault.message().contains(message) && fault.file().ends_with("faults.rs"), "{fault}");
            assert_eq!((fault.kernel(), fault.line(), fault.work_item()), ("failing", line_of(word), &[1, 2][..]));
            assert_eq!(fault.index().zip(fault.length()), bounds);
        }
        assert!(run(13).file().ends_with("lib.rs"));
        Ok(())
    });
}

#[kernel]
fn overrun(it: Item, out: &mut [i32]) {
    let mut k = it.index();
    loop {
        out[k] = 1;
        k += it.range()[0];
    }
}

#[test]
fn the_bad_access_does_not_happen() {
    on_every_device(|queue| {
        let all = Buffer::from(vec![7; 300]);
        assert_eq!(fault(queue.parallel_for(10, overrun(all.slice(100..200)?))).length(), Some(100));
        assert_eq!([all.slice(..100)?.to_vec()?, all.slice(200..)?.to_vec()?], [[7; 100]; 2]);
        Ok(())
    });
}

/// Each case would hang or misbehave if its one faulting work-item simply stopped, or simply carried on.
#[kernel]
fn stubborn(it: NdItem, case: u32, data: &[u32], out: &mut [u32]) {
    let (mine, shared) = (it.local_index(), it.local::<[u32; 8]>());
    let bad = if it.index() == 11 { 1 << 40 } else { 0 };
    match case {
        0 => loop {
            shared[mine] = data[bad];
            it.barrier();
        },
        1 => {
            shared[mine] = data[bad];
            it.barrier();
            while shared[3] != 1 {}
        }
        2 => {
            let mut step = 0;
            assert!(mine > 99);
            while step != 1 {
                step += 2 * data[0];
            }
            for _ in 0..step {
                it.barrier();
            }
        }
        3 => {
            let far = 1 << 40;
            assert!(far + mine < data.len());
            for _ in 0..data[far] {
                it.barrier();
            }
        }
        4 => {
            for _ in 0..data[it.group_index() + 1] {
                it.barrier();
            }
        }
        5 => {
            let step = it.group().broadcast(data[bad], 3);
            let mut k = mine as u32;
            while k < 100 {
                k += step;
            }
        }
        6 => loop {
            out[it.index()] = it.sub_group().shuffle_xor(data[bad], 1);
        },
        _ => {
            it.barrier();
            loop {
                if data[bad] == 1 {
                    return;
                }
            }
        }
    }
    out[it.index()] = 1;
}

#[test]
fn a_fault_among_barriers_always_ends() {
    on_every_device_and_a_bare_one(|queue| {
        let data = Buffer::from(vec![1, 1]);
        for case in 0..8 {
            // In the cases that never end without a fault, only the faulty group runs.
            let (range, out) =
                (if matches!(case, 0 | 6) { NdRange::new(16, 16) } else { NdRange::new(16, 8) }, Buffer::new(16));
            let fault = fault(queue.parallel_for(range, stubborn(case, &data, &out)));
            assert!(matches!(case, 0 | 2 | 3 | 4) || fault.work_item() == [11], "{fault}");
        }
        Ok(())
    });
}

#[kernel]
fn sum_past_the_end(it: Item<2>, data: &[i32], sum: &mut Reducer<i32, Sum>) {
    sum.combine(data[it.index()]);
}

#[kernel]
fn hopeless(it: Item, sum: &mut Reducer<i32, Sum>) {
    todo!()
}

#[test]
fn a_fault_in_a_reduction_poisons_its_result() {
    on_every_device(|queue| {
        let (data, sum) = (Buffer::new(4999), Buffer::new(1));
        assert_eq!(fault(queue.parallel_for([50, 100], sum_past_the_end(&data, &sum))).work_item(), [49, 99]);
        assert!(sum.to_vec().is_err());
        assert!(fault(queue.parallel_for(5, hopeless(&Buffer::new(1)))).message().contains("not implemented"));
        Ok(())
    });
}

/// Each loop is left at an index that lies a gigabyte past the data, and that all the work-items share.
#[kernel]
fn leap(it: Item, case: u32, step: usize, data: &[u32], cells: &[Atomic<u32>], out: &mut [u32]) {
    const TABLE: [u32; 1024] = [7; 1024];
    let (mut i, mut sum) = (0, 0);
    match case {
        0 => (0..data.len()).step_by(step).for_each(|i| sum += data[i]),
        1 => (0..cells.len()).step_by(step).for_each(|i| sum += cells[i].load()),
        2 => (0..TABLE.len()).step_by(step).for_each(|i| sum += TABLE[i]),
        3 => {
            while i < data.len() {
                (sum, i) = (sum + data[i], i + step);
            }
        }
        _ => (0..step).for_each(|_| sum = data[sum as usize]),
    }
    out[it.index()] = sum;
}

#[test]
fn no_load_follows_the_exit_of_a_loop() {
    const FAR: u32 = 1 << 28;
    on_every_device(|queue| {
        let (data, cells) = (Buffer::from(vec![FAR; 1024]), Buffer::from(vec![5; 1024]));
        for (case, expected) in (0..).zip([FAR, 5, 7, FAR]) {
            let out = Buffer::new(64);
            queue.parallel_for(64, leap(case, FAR as usize, &data, &cells, &out))?;
            assert_eq!(out.into_vec()?, [expected; 64]);
        }
        let alone = Buffer::new(1);
        queue.parallel_for(1, leap(3, FAR as usize, &data, &cells, &alone))?;
        assert_eq!(alone.into_vec()?, [FAR]);
        let fault = fault(queue.parallel_for(64, leap(4, 5, &data, &cells, &Buffer::new(64))));
        assert!(fault.to_string().contains("index 268435456"), "{fault}");
        Ok(())
    });
}
