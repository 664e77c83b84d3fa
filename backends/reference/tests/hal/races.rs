//! Each race is reported, and the same kernel with synchronisation is not.

use falx_hal::{Argument, Error};
use falx_reference_rig::assembler::{Assembler, Bytes, DATA, GLOBAL, LOCAL, RELAXED, SCRATCH, kernel};
use falx_reference_rig::{Rig, Shape, groups};
use spirv::{BuiltIn, MemorySemantics as Order, Op, Scope};

fn seeded() -> impl Iterator<Item = Rig> {
    [None, Some(1), Some(2), Some(3)].into_iter().map(|seed| Rig::reference(|options| options.seed = seed))
}

#[track_caller]
fn assert_races(words: &[u32], shape: Shape, parts: &[&str]) {
    for rig in seeded() {
        let report = rig.report(words, shape);
        let race = report.lines().next().unwrap();
        assert!(race.contains("data race") && parts.iter().all(|part| race.contains(part)), "{report}");
    }
}

#[track_caller]
fn assert_clean(words: &[u32], shape: Shape, start: &[u32]) {
    for rig in seeded() {
        assert_eq!(rig.run(words, shape, &[0u32; 64]).unwrap()[..start.len()], *start);
    }
}

/// Each work-item writes its element at line 1, and reads that of work-item `index ^ distance` at line 2.
fn exchange(memory: Bytes, distance: u32, between: impl FnOnce(&mut Assembler)) -> Vec<u32> {
    kernel(|k| {
        let index = k.index();
        k.line(1);
        k.store(memory, index, index);
        between(k);
        let (partner, out) = (k.with(Op::BitwiseXor, index, distance), k.with(Op::IAdd, index, 32));
        k.line(2);
        let value = k.load(memory, partner);
        k.store(DATA, out, value);
    })
}

const BOTH_LINES: [&str; 2] = ["writes at k.rs:1", "reads at k.rs:2"];

#[test]
fn a_race_names_the_kernel_the_place_both_work_items_and_both_lines() {
    assert_eq!(
        Rig::reference(|_| ()).report(&exchange(DATA, 1, |_| ()), groups(1, 2)),
        "kernel `k` has a data race in global memory (byte 4 of `data`): work-item [0] reads at k.rs:2 \
         and work-item [1] writes at k.rs:1, with nothing to order them"
    );
}

#[test]
fn work_items_are_named_slowest_dimension_first() {
    let words = exchange(DATA, 0, |_| ());
    let report = Rig::reference(|_| ()).report(&words, ([1, 1, 1], [3, 2, 1]));
    assert!(report.contains("work-item [0, 0]") && report.contains("work-item [1, 0]"), "{report}");
}

#[test]
fn a_barrier_orders_only_the_space_that_it_names() {
    for (memory, own, other, name) in [(DATA, GLOBAL, LOCAL, "global memory"), (SCRATCH, LOCAL, GLOBAL, "local memory")]
    {
        let words = exchange(memory, 1, |k| k.barrier(Scope::Workgroup, other));
        assert_races(&words, groups(2, 4), &[BOTH_LINES[0], BOTH_LINES[1], name]);
        assert_clean(&exchange(memory, 1, |k| k.barrier(Scope::Workgroup, own)), groups(2, 4), &[]);
    }
}

#[test]
fn a_missing_barrier_is_a_race_even_where_the_read_comes_first() {
    assert_races(&exchange(SCRATCH, 1, |_| ()), groups(1, 4), &["local memory", "k.rs:1", "k.rs:2"]);
}

#[test]
fn a_barrier_orders_only_its_own_group() {
    assert_races(&exchange(DATA, 4, |k| k.barrier(Scope::Workgroup, GLOBAL)), groups(2, 4), &BOTH_LINES);
    assert_races(&exchange(DATA, 8, |k| k.barrier(Scope::Subgroup, GLOBAL)), groups(1, 16), &BOTH_LINES);
    assert_clean(&exchange(DATA, 7, |k| k.barrier(Scope::Subgroup, GLOBAL)), groups(1, 16), &[]);
}

#[test]
fn one_writer_among_many_readers_is_found_whichever_it_is() {
    for writer in [0, 1, 5, 7] {
        let words = kernel(|k| {
            let zero = k.u32(0);
            k.line(2);
            k.load(DATA, zero);
            k.barrier(Scope::Workgroup, GLOBAL);
            k.only(writer, |k| {
                k.line(1);
                k.store(DATA, zero, zero);
            });
        });
        assert_races(&words, groups(2, 4), &BOTH_LINES);
        assert_clean(&words, groups(1, 8), &[]);
    }
}

#[test]
fn neighbouring_bytes_do_not_race_but_a_byte_of_a_word_does() {
    let bytes = |with_word: bool| {
        kernel(|k| {
            let (index, byte, zero) = (k.index(), k.ty(Op::TypeInt, &[8, 0]), k.u32(0));
            if with_word {
                k.only(0, |k| _ = k.load(DATA, zero));
            }
            let (pointer, value) = (k.at(DATA, index, byte), k.op(Op::UConvert, byte, &[index]));
            k.statement(Op::Store, &[pointer, value]);
        })
    };
    assert_clean(&bytes(false), groups(1, 4), &[0x0302_0100]);
    assert_races(&bytes(true), groups(1, 4), &["work-item [0] reads"]);
}

#[test]
fn two_arguments_that_are_one_memory_are_one_memory() {
    let mut words = exchange(SCRATCH, 0, |_| ());
    // This makes `scratch` a global pointer. The kernel writes it at 0 to 63, and `data` at 32 to 95.
    let pointer = 4 << 16 | Op::TypePointer as u32;
    for at in 0..words.len() - 2 {
        if words[at] == pointer && words[at + 2] == spirv::StorageClass::Workgroup as u32 {
            words[at + 2] = spirv::StorageClass::CrossWorkgroup as u32;
        }
    }
    let rig = Rig::reference(|_| ());
    let (program, [a, b]) = (rig.build(&words).unwrap(), [(); 2].map(|()| Argument::Memory(rig.allocate(384))));
    assert_eq!(rig.launch(program, groups(1, 64), &[a, b]), Ok(()));
    assert!(
        matches!(rig.launch(program, groups(1, 64), &[a, a]), Err(Error::Undefined(text)) if text.contains("race"))
    );
}

#[test]
fn atomics_race_with_plain_accesses_and_not_with_each_other() {
    let count = |with_read: bool| {
        kernel(|k| {
            let zero = k.u32(0);
            k.atomic(Op::AtomicIIncrement, DATA, 0, RELAXED, &[]);
            k.atomic(Op::AtomicLoad, DATA, 0, RELAXED, &[]);
            if with_read {
                k.only(3, |k| _ = k.load(DATA, zero));
            }
        })
    };
    assert_clean(&count(false), groups(4, 4), &[16]);
    assert_races(&count(true), groups(4, 4), &["atomically writes", "work-item [3] reads"]);
}

#[test]
fn the_winner_of_a_claim_may_write_plainly() {
    let words = kernel(|k| {
        let (zero, one) = (k.u32(0), k.u32(1));
        let old = k.atomic(Op::AtomicCompareExchange, DATA, 0, RELAXED, &[zero, one, zero]);
        let has_won = k.with(Op::IEqual, old, 0);
        k.when(has_won, |k| k.store(DATA, one, one));
    });
    assert_clean(&words, groups(4, 4), &[1, 1]);
}

/// Every work-item adds to element 1 under a spin lock at element 0.
fn locked(acquire: Order, release: Order, fences: bool) -> Vec<u32> {
    kernel(|k| {
        let (zero, one) = (k.u32(0), k.u32(1));
        k.repeat([], |k, []| {
            let old = k.atomic(Op::AtomicCompareExchange, DATA, 0, acquire, &[zero, one, zero]);
            ([], k.with(Op::INotEqual, old, 0))
        });
        if fences {
            k.fence(Order::ACQUIRE);
        }
        let old = k.load(DATA, one);
        let new = k.with(Op::IAdd, old, 1);
        k.store(DATA, one, new);
        if fences {
            k.fence(Order::RELEASE);
        }
        k.atomic(Op::AtomicStore, DATA, 0, release, &[zero]);
    })
}

#[test]
fn a_lock_needs_both_its_acquire_and_its_release() {
    assert_clean(&locked(Order::ACQUIRE, Order::RELEASE, false), groups(500, 8), &[0, 4000]);
    assert_clean(&locked(RELAXED, RELAXED, true), groups(4, 8), &[0, 32]);
    assert_races(&locked(RELAXED, Order::RELEASE, false), groups(4, 8), &["byte 4"]);
    assert_races(&locked(Order::ACQUIRE, RELAXED, false), groups(4, 8), &["byte 4"]);
}

#[test]
fn drivers_such_as_intels_keep_the_orderings_of_a_lock() {
    let locks = [locked(Order::ACQUIRE, Order::RELEASE, false), locked(RELAXED, RELAXED, true)];
    for rig in Rig::opencl() {
        // Each group has one work-item, since work-items in the lanes of one vector cannot wait for each other.
        let counts = locks.each_ref().map(|words| rig.run(words, groups(200_000, 1), &[0u32; 2]).unwrap()[1]);
        assert_eq!(counts, [200_000; 2], "{}", rig.name());
    }
}

#[test]
fn a_work_item_may_wait_for_a_later_one_and_sees_only_what_came_before_the_release() {
    let message = |writes_late: bool| {
        kernel(|k| {
            let (one, two) = (k.u32(1), k.u32(2));
            k.only(0, |k| {
                k.repeat([], |k, []| {
                    let flag = k.atomic(Op::AtomicLoad, DATA, 0, Order::ACQUIRE, &[]);
                    ([], k.with(Op::IEqual, flag, 0))
                });
                let value = k.load(DATA, one);
                k.store(DATA, two, value);
            });
            k.only(1, |k| {
                k.store(DATA, one, two);
                k.atomic(Op::AtomicStore, DATA, 0, Order::RELEASE, &[one]);
                if writes_late {
                    k.store(DATA, one, two);
                }
            });
        })
    };
    assert_clean(&message(false), groups(1, 2), &[1, 2, 2]);
    assert_races(&message(true), groups(1, 2), &["byte 4"]);
}

#[test]
fn the_last_group_to_arrive_may_read_what_all_groups_wrote() {
    let last_reads = |arrival: Order| {
        kernel(|k| {
            let (index, lane, zero) = (k.index(), k.built_in(BuiltIn::LocalInvocationId), k.u32(0));
            let own = k.with(Op::IAdd, index, 16);
            k.store(DATA, own, index);
            k.barrier(Scope::Workgroup, GLOBAL);
            let leads = k.with(Op::IEqual, lane, 0);
            k.when(leads, |k| {
                let before = k.atomic(Op::AtomicIIncrement, DATA, 0, arrival, &[]);
                k.store(SCRATCH, zero, before);
            });
            k.barrier(Scope::Workgroup, GLOBAL | LOCAL);
            let before = k.load(SCRATCH, zero);
            let is_last = k.with(Op::IEqual, before, 3);
            k.when(is_last, |k| {
                for first in [16, 20, 24, 28] {
                    let theirs = k.with(Op::IAdd, lane, first);
                    let value = k.load(DATA, theirs);
                    k.atomic(Op::AtomicIAdd, DATA, 1, RELAXED, &[value]);
                }
            });
        })
    };
    assert_clean(&last_reads(Order::ACQUIRE_RELEASE), groups(4, 4), &[4, (0..16).sum()]);
    assert_races(&last_reads(RELAXED), groups(4, 4), &[]);
}
