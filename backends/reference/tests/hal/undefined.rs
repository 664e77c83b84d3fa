//! The reference device's reports of undefined behaviour other than races.

use falx_hal::{Argument, Discard, Error, Location};
use falx_reference_rig::assembler::{Assembler, DATA, Id, LOCAL, RELAXED, SCRATCH, kernel};
use falx_reference_rig::{Rig, groups, whole};
use spirv::{BuiltIn, Decoration, Op, OpenclStd100Op as Math, Scope, StorageClass};

/// Runs `body` in one work-item, with the value 0 and at source line 7, and returns the report.
fn report(body: impl FnOnce(&mut Assembler, Id)) -> String {
    let words = kernel(|k| {
        let zero = k.u32(0);
        k.line(7);
        body(k, zero);
    });
    let report = Rig::reference(|_| ()).report(&words, groups(1, 1));
    report.strip_prefix("kernel `k` at k.rs:7: work-item [0] ").unwrap_or_else(|| panic!("{report}")).to_owned()
}

#[test]
fn accesses_out_of_bounds_or_misaligned_are_reported() {
    let at = |offset: i32| {
        report(|k, _| {
            let offset = k.u32(offset as u32);
            let pointer = k.at(DATA, offset, k.uint);
            k.op(Op::Load, k.uint, &[pointer]);
        })
    };
    assert_eq!(at(256), "reads out of bounds: 4 bytes at offset 256 of `data`, which has 256");
    assert!(at(-4).starts_with("reads out of bounds: 4 bytes at offset -4"));
    assert!(at(2).starts_with("reads misaligned: offset 2"));

    for class in [StorageClass::Function, StorageClass::Workgroup] {
        let past = report(|k, zero| {
            let (array, two) = (k.array(class, 2, None), k.u32(2));
            k.store(array, two, zero);
        });
        assert_eq!(past, "writes out of bounds: 4 bytes at offset 8 of a variable, which has 8");
    }
    let too_wide = report(|k, zero| {
        let array = k.array(StorageClass::Function, 2, Some(&[1, 2]));
        let pointer = k.at(array, zero, k.ulong);
        k.op(Op::Load, k.ulong, &[pointer]);
    });
    assert_eq!(too_wide, "reads misaligned: offset 0 of a variable (aligned to 4) as if aligned to 8");
}

#[test]
fn null_wild_and_constant_pointers_are_reported() {
    let store_through = |source: fn(&mut Assembler, Id) -> Id| {
        report(|k, zero| {
            let (address, ty) =
                (source(k, zero), k.ty(Op::TypePointer, &[StorageClass::CrossWorkgroup as u32, k.uint]));
            let pointer = k.op(Op::ConvertUToPtr, ty, &[address]);
            k.statement(Op::Store, &[pointer, zero]);
        })
    };
    assert_eq!(store_through(|_, zero| zero), "writes through a null or invented pointer");
    let constant = store_through(|k, zero| {
        let table = k.array(StorageClass::UniformConstant, 1, Some(&[1]));
        let pointer = k.element(table, zero);
        k.op(Op::ConvertPtrToU, k.ulong, &[pointer])
    });
    assert_eq!(constant, "writes to a variable, which is constant");
    let wild = store_through(|k, _| {
        let (one, shift) = (k.u32(1), k.u32(44));
        let one = k.op(Op::UConvert, k.ulong, &[one]);
        let far = k.op(Op::ShiftLeftLogical, k.ulong, &[one, shift]);
        let pointer = k.at(DATA, far, k.uint);
        k.op(Op::ConvertPtrToU, k.ulong, &[pointer])
    });
    assert!(wild.contains("a pointer moved far out of bounds"), "{wild}");
}

#[test]
fn bad_divisions_and_unreachable_code_are_reported() {
    for op in [Op::UDiv, Op::UMod, Op::SDiv, Op::SRem, Op::SMod] {
        assert_eq!(report(|k, zero| _ = k.with(op, zero, 0)), "divides by zero");
    }
    for op in [Op::SDiv, Op::SRem] {
        let overflow = report(|k, _| {
            let least = k.u32(i32::MIN as u32);
            k.with(op, least, u32::MAX);
        });
        assert_eq!(overflow, "divides the least integer by -1");
    }
    let unreachable = report(|k, _| {
        k.statement(Op::Unreachable, &[]);
        let after = k.id();
        k.label(after);
    });
    assert_eq!(unreachable, "reaches OpUnreachable");
}

#[test]
fn an_undefined_value_is_reported_with_its_origin_where_it_is_used_and_not_before() {
    type Source = fn(&mut Assembler, Id) -> Id;
    type Usage = fn(&mut Assembler, Id);
    fn truncate(k: &mut Assembler, op: Op, value: f32) -> Id {
        let value = k.f32(value);
        k.op(op, k.uint, &[value])
    }
    let sources: [(Source, &str); 10] = [
        (|k, zero| k.with(Op::ShiftLeftLogical, zero, 32), "a shift by the width of its type or more at k.rs:3"),
        (|k, _| truncate(k, Op::ConvertFToU, -1.0), "a conversion"),
        (|k, _| truncate(k, Op::ConvertFToS, 2147483648.0), "a conversion"),
        (|k, _| truncate(k, Op::ConvertFToS, f32::NAN), "a conversion"),
        (|k, _| k.op(Op::Undef, k.uint, &[]), "OpUndef"),
        (
            |k, _| {
                let zero = k.f32(0.0);
                let rest = k.op(Op::FRem, k.float, &[zero, zero]);
                k.op(Op::Bitcast, k.uint, &[rest])
            },
            "OpFRem",
        ),
        (
            |k, zero| {
                let one = k.u32(1);
                k.math(Math::u_clamp, k.uint, &[zero, one, zero])
            },
            "`u_clamp`",
        ),
        (
            |k, zero| {
                let below = k.with(Op::ISub, zero, 1);
                k.decorate(below, Decoration::NoUnsignedWrap, &[]);
                below
            },
            "an overflow",
        ),
        (
            |k, zero| {
                let absent = k.u32(1);
                k.op(Op::SubgroupShuffleINTEL, k.uint, &[zero, absent])
            },
            "a shuffle",
        ),
        (
            |k, zero| {
                let array = k.array(StorageClass::Function, 1, None);
                k.load(array, zero)
            },
            "a read of memory to which nothing wrote a defined value at k.rs:3",
        ),
    ];
    let usages: [(Usage, &str); 3] = [
        (
            |k, value| {
                let zero = k.u32(0);
                k.store(DATA, zero, value)
            },
            "stores",
        ),
        (|k, value| _ = k.load(DATA, value), "uses as an address"),
        (
            |k, value| {
                let holds = k.with(Op::IEqual, value, 1);
                k.when(holds, |_| ())
            },
            "branches on",
        ),
    ];
    for (source, origin) in sources {
        for (usage, verb) in usages {
            let report = report(|k, zero| {
                k.line(3);
                let value = source(k, zero);
                k.line(7);
                let value = k.with(Op::IAdd, value, 1);
                usage(k, value);
            });
            assert!(report.starts_with(&format!("{verb} an undefined value, which comes from {origin}")), "{report}");
        }
        let discarded = kernel(|k| {
            let (zero, five) = (k.u32(0), k.u32(5));
            let (value, never) = (source(k, zero), k.with(Op::IEqual, zero, 1));
            let chosen = k.op(Op::Select, k.uint, &[never, value, five]);
            k.store(DATA, zero, chosen);
        });
        assert_eq!(Rig::reference(|_| ()).run(&discarded, groups(1, 1), &[0u32]), Ok(vec![5]));
    }
}

#[test]
fn local_memory_is_unwritten_again_in_each_group() {
    let words = kernel(|k| {
        let zero = k.u32(0);
        k.only(0, |k| k.store(SCRATCH, zero, zero));
        k.line(9);
        k.load(SCRATCH, zero);
    });
    assert_eq!(
        Rig::reference(|_| ()).report(&words, groups(2, 1)),
        "kernel `k` at k.rs:9: work-item [1] reads local memory (byte 0 of argument 1) that nothing wrote"
    );
    assert!(report(|k, _| _ = k.atomic(Op::AtomicIIncrement, SCRATCH, 0, RELAXED, &[])).ends_with("nothing wrote"));
}

#[test]
fn fresh_and_discarded_memory_is_unwritten_wherever_it_is_copied() {
    let rig = Rig::reference(|_| ());
    let program = rig.build(&kernel(|k| {
        let index = k.index();
        k.load(DATA, index);
    }));
    let read = |memory, count| match rig.launch(
        program.clone()?,
        groups(1, count),
        &[Argument::Memory(memory), Argument::Local(4)],
    ) {
        Err(Error::Undefined(report)) if report.ends_with("that nothing wrote") => Ok::<_, Error>(false),
        outcome => outcome.map(|()| true),
    };
    let (fresh, given, copy) = (rig.allocate(8), rig.upload(&[1u32, 2]), rig.upload(&[0u32, 0]));
    assert_eq!((read(fresh, 1), read(given, 2)), (Ok(false), Ok(true)));
    // SAFETY: both are in bounds.
    unsafe {
        rig.device.discard(rig.stream, &Discard::new(given, 7, [0; 2], [1, 1, 1])).unwrap();
        rig.copy(whole(Location::Device(given)), whole(Location::Device(copy)), [8, 1, 1]);
    }
    assert_eq!((read(copy, 1), read(copy, 2)), (Ok(true), Ok(false)));
    assert_eq!(rig.download::<u32>(copy, 2), [1, 2]);
}

#[test]
fn a_barrier_that_part_of_a_group_skips_is_reported() {
    let barrier_in = |items: &'static [u32]| {
        let words = kernel(|k| {
            for &item in items {
                k.only(item, |k| {
                    k.line(10 + item);
                    k.barrier(Scope::Workgroup, LOCAL);
                });
            }
        });
        Rig::reference(|_| ()).report(&words, groups(1, 2))
    };
    let start =
        "kernel `k` has a divergent barrier at k.rs:10: work-item [0] waits there, but work-item [1] of its work-group";
    assert_eq!(barrier_in(&[0]), format!("{start} has ended"));
    assert_eq!(barrier_in(&[0, 1]), format!("{start} waits at k.rs:11"));
}

#[test]
fn in_a_module_of_falx_even_a_non_uniform_operation_needs_its_whole_sub_group() {
    let mut rig = Rig::reference(|_| ());
    rig.entry_point = "falx_k";
    for op in [Op::GroupNonUniformShuffle, Op::GroupNonUniformBallot, Op::GroupAny, Op::ControlBarrier] {
        let partial = kernel(|k| {
            k.prefix = "falx_";
            let (scope, one, words) = (k.u32(Scope::Subgroup as u32), k.u32(1), k.ty(Op::TypeVector, &[k.uint, 4]));
            let vote = k.op(Op::IEqual, k.bool, &[one, one]);
            k.only(9, |k| match op {
                Op::GroupNonUniformShuffle => _ = k.op(op, k.uint, &[scope, one, one]),
                Op::GroupNonUniformBallot => _ = k.op(op, words, &[scope, vote]),
                Op::GroupAny => _ = k.op(op, k.bool, &[scope, vote]),
                _ => k.barrier(Scope::Subgroup, LOCAL),
            });
        });
        let report = rig.report(&partial, groups(1, 16));
        assert!(report.contains("has a divergent") && report.contains("[8] of its sub-group"), "{op:?}: {report}");
    }
}

#[test]
fn a_group_operation_needs_its_whole_group_and_one_source() {
    let rig = Rig::reference(|_| ());
    let partial = kernel(|k| {
        let (scope, zero) = (k.u32(Scope::Subgroup as u32), k.u32(0));
        k.only(9, |k| _ = k.op(Op::GroupIAdd, k.uint, &[scope, 0, zero]));
    });
    let report = rig.report(&partial, groups(1, 16));
    assert!(report.contains("divergent group operation") && report.contains("[8] of its sub-group"), "{report}");
    let disagreeing = kernel(|k| {
        let (scope, lane) = (k.u32(Scope::Workgroup as u32), k.built_in(BuiltIn::LocalInvocationId));
        k.op(Op::GroupBroadcast, k.uint, &[scope, lane, lane]);
    });
    assert!(rig.report(&disagreeing, groups(1, 2)).contains("work-item [1] names another work-item for a broadcast"));
}
