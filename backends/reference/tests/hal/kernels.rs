//! Kernels in the form that Falx emits, on every device, against results worked out on the host.

use falx_hal::{Argument, Build, Capabilities, Code, Error, HostRange};
use falx_reference_rig::assembler::{Assembler, DATA, Id, LOCAL, SCRATCH, kernel};
use falx_reference_rig::{Rig, groups};
use spirv::{BuiltIn, Capability, Decoration, Op, OpenclStd100Op as Math, Scope, StorageClass};

fn having(capability: Capabilities) -> impl Iterator<Item = Rig> {
    Rig::all().into_iter().filter(move |rig| rig.device.info().capabilities.contains(capability))
}

/// A kernel that replaces each element by a function of it.
fn map(function: impl FnOnce(&mut Assembler, Id) -> Id) -> Vec<u32> {
    kernel(|k| {
        let index = k.index();
        let old = k.load(DATA, index);
        let new = function(k, old);
        k.store(DATA, index, new);
    })
}

#[test]
fn phis_that_feed_each_other_change_at_once() {
    let words = map(|k, rounds| {
        let first = [k.u32(1), k.u32(2), k.u32(3), k.u32(0)];
        let last = k.repeat(first, |k, [a, b, c, done]| {
            let done = k.with(Op::IAdd, done, 1);
            ([c, a, b, done], k.op(Op::ULessThan, k.bool, &[done, rounds]))
        });
        last[0]
    });
    for rig in Rig::all() {
        assert_eq!(rig.run(&words, groups(1, 4), &[1u32, 2, 3, 4]), Ok(vec![3, 2, 1, 3]), "{}", rig.name());
    }
}

#[test]
fn private_constant_and_local_arrays_hold_their_values() {
    let words = kernel(|k| {
        let private = k.array(StorageClass::Function, 4, Some(&[10, 20, 30, 40]));
        let table = k.array(StorageClass::UniformConstant, 4, Some(&[1, 2, 3, 4]));
        let tile = k.array(StorageClass::Workgroup, 4, None);
        let (index, lane) = (k.index(), k.built_in(BuiltIn::LocalInvocationId));
        let parts = [k.load(private, lane), k.load(table, lane)];
        let sum = k.op(Op::IAdd, k.uint, &parts);
        k.store(private, lane, index);
        k.store(tile, lane, sum);
        k.barrier(Scope::Workgroup, LOCAL);
        let mirror = k.with(Op::BitwiseXor, lane, 3);
        let value = k.load(tile, mirror);
        k.store(DATA, index, value);
    });
    for rig in Rig::all() {
        assert_eq!(rig.run(&words, groups(2, 4), &[0u32; 8]), Ok([44, 33, 22, 11].repeat(2)), "{}", rig.name());
    }
}

#[test]
fn exact_devices_divide_take_roots_and_convert_as_the_host_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    let special = [0.0, -0.0, f32::NAN, f32::INFINITY, 1e-42, -3e9, 3e9, 2147483520.0];
    let inputs: Vec<f32> = special.into_iter().chain((8..1 << 14).map(|_| f32::from_bits(rng.u32(..)))).collect();
    type Case = (fn(&mut Assembler, Id) -> Id, fn(f32) -> f32);
    let cases: [Case; 4] = [
        (|k, x| k.math(Math::sqrt, k.float, &[x]), f32::sqrt),
        (
            |k, x| {
                let c = k.f32(3.7);
                k.op(Op::FDiv, k.float, &[c, x])
            },
            |x| 3.7 / x,
        ),
        (
            |k, x| {
                let (product, one) = (k.op(Op::FMul, k.float, &[x, x]), k.f32(1.0));
                k.op(Op::FSub, k.float, &[product, one])
            },
            |x| x * x - 1.0,
        ),
        (
            |k, x| {
                let whole = k.op(Op::ConvertFToS, k.uint, &[x]);
                k.decorate(whole, Decoration::SaturatedConversion, &[]);
                k.op(Op::ConvertSToF, k.float, &[whole])
            },
            |x| x as i32 as f32,
        ),
    ];
    for (case, (on_device, on_host)) in cases.into_iter().enumerate() {
        let words = map(|k, bits| {
            let x = k.op(Op::Bitcast, k.float, &[bits]);
            let y = on_device(k, x);
            k.op(Op::Bitcast, k.uint, &[y])
        });
        for rig in having(Capabilities::EXACT_F32) {
            for (&x, got) in inputs.iter().zip(rig.run(&words, groups(inputs.len() / 64, 64), &inputs).unwrap()) {
                let agrees = got.to_bits() == on_host(x).to_bits() || got.is_nan() && on_host(x).is_nan();
                assert!(agrees, "{}: case {case} of {x:e} gave {got:e}", rig.name());
            }
        }
    }
}

#[test]
fn both_kinds_of_sub_group_shuffle_work_where_they_are_offered() {
    for capability in [Capabilities::SUB_GROUPS, Capabilities::INTEL_SUB_GROUPS] {
        let words = map(|k, value| {
            let lane = k.built_in(BuiltIn::SubgroupLocalInvocationId);
            let (partner, scope) = (k.with(Op::BitwiseXor, lane, 1), k.u32(Scope::Subgroup as u32));
            if capability == Capabilities::SUB_GROUPS {
                k.version = 3;
                k.need(Capability::GroupNonUniformShuffle);
                return k.op(Op::GroupNonUniformShuffle, k.uint, &[scope, value, partner]);
            }
            k.need(Capability::SubgroupShuffleINTEL);
            k.extension("SPV_INTEL_subgroups");
            k.op(Op::SubgroupShuffleINTEL, k.uint, &[value, partner])
        });
        for rig in having(capability) {
            let swapped = rig.run(&words, groups(2, 32), &Vec::from_iter(0..64u32));
            assert_eq!(swapped, Ok((0..64).map(|n| n ^ 1).collect()), "{}: {capability:?}", rig.name());
        }
    }
}

#[test]
fn wide_and_float_atomics_work_in_both_spaces_where_they_are_offered() {
    let cases = [
        (Capabilities::ATOMIC_64, &[Capability::Int64Atomics][..], 64u64),
        (Capabilities::ATOMIC_F32_ADD, &[Capability::AtomicFloat32AddEXT], 64f32.to_bits().into()),
        (Capabilities::ATOMIC_F64_ADD, &[Capability::AtomicFloat64AddEXT, Capability::Float64], 64f64.to_bits()),
    ];
    for (capability, declared, expected) in cases {
        let words = kernel(|k| {
            declared.iter().for_each(|&capability| k.need(capability));
            let (ty, convert, add) = match capability {
                Capabilities::ATOMIC_64 => (k.ulong, Op::UConvert, Op::AtomicIAdd),
                Capabilities::ATOMIC_F32_ADD => (k.float, Op::ConvertUToF, Op::AtomicFAddEXT),
                _ => (k.ty(Op::TypeFloat, &[64]), Op::ConvertUToF, Op::AtomicFAddEXT),
            };
            if add == Op::AtomicFAddEXT {
                k.extension("SPV_EXT_shader_atomic_float_add");
            }
            let (zero, one, scope) = (k.u32(0), k.u32(1), k.u32(Scope::Device as u32));
            let (none, step) = (k.op(convert, ty, &[zero]), k.op(convert, ty, &[one]));
            let (local, global, lane) =
                (k.at(SCRATCH, zero, ty), k.at(DATA, zero, ty), k.built_in(BuiltIn::LocalInvocationId));
            let leads = k.with(Op::IEqual, lane, 0);
            k.when(leads, |k| k.statement(Op::Store, &[local, none]));
            k.barrier(Scope::Workgroup, LOCAL);
            k.op(add, ty, &[local, scope, zero, step]);
            k.barrier(Scope::Workgroup, LOCAL);
            k.when(leads, |k| {
                let sum = k.op(Op::Load, ty, &[local]);
                k.op(add, ty, &[global, scope, zero, sum]);
            });
        });
        for rig in having(capability) {
            assert_eq!(rig.run(&words, groups(4, 16), &[0u64]), Ok(vec![expected]), "{}: {capability:?}", rig.name());
        }
    }
}

#[test]
fn a_local_argument_is_aligned_to_16_beside_a_local_variable() {
    let words = kernel(|k| {
        let (tile, zero) = (k.array(StorageClass::Workgroup, 3, None), k.u32(0));
        let pointer = k.element(SCRATCH, zero);
        let address = k.op(Op::ConvertPtrToU, k.uint, &[pointer]);
        let index = k.load(DATA, zero);
        k.store(tile, index, address);
        k.barrier(Scope::Workgroup, LOCAL);
        let address = k.load(tile, zero);
        k.store(DATA, zero, address);
    });
    for rig in Rig::all() {
        assert_eq!(rig.run(&words, groups(1, 1), &[0u32]).unwrap()[0] % 16, 0, "{}", rig.name());
    }
}

#[test]
fn one_program_serves_many_threads_and_short_lived_memories() {
    let words = map(|k, value| k.with(Op::IAdd, value, 1));
    for rig in Rig::all() {
        let (program, device) = (rig.build(&words).unwrap(), &rig.device);
        std::thread::scope(|scope| {
            for thread in 0..4u32 {
                scope.spawn(move || {
                    for value in (thread..200).step_by(4) {
                        let rig = Rig::on(device.clone());
                        let memory = rig.upload(&[value]);
                        for _ in 0..2 {
                            rig.launch(program, groups(1, 1), &[Argument::Memory(memory), Argument::Local(4)]).unwrap();
                        }
                        assert_eq!(rig.download::<u32>(memory, 1), [value + 2]);
                    }
                });
            }
        });
    }
}

#[test]
fn an_import_is_the_hosts_memory_itself() {
    let words = map(|k, value| k.with(Op::IMul, value, 3));
    for rig in having(Capabilities::SHARED_HOST_MEMORY) {
        let (program, alignment) = (rig.build(&words).unwrap(), rig.device.info().limits.import_alignment);
        let mut host = vec![1u32; 2048];
        let skipped = host.as_ptr().align_offset(alignment);
        let start = host[skipped..].as_mut_ptr();
        // SAFETY: the five elements outlive the imports, and the host touches them only between commands.
        unsafe {
            let imports = [20, 12].map(|bytes| rig.device.import(&HostRange::new(start.cast(), bytes)).unwrap());
            let triple =
                |memory, count| rig.launch(program, groups(count, 1), &[Argument::Memory(memory), Argument::Local(4)]);
            start.write(2);
            triple(imports[0], 4).unwrap();
            assert_eq!(start.cast::<[u32; 5]>().read(), [6, 3, 3, 3, 1]);
            triple(imports[1], 2).unwrap();
            start.add(4).write(7);
            imports.into_iter().for_each(|memory| rig.device.release_memory(memory));
        }
        assert_eq!(host[skipped..][..6], [18, 9, 3, 3, 7, 1]);
    }
}

#[test]
fn a_programs_binary_builds_the_same_kernel_and_a_fast_build_runs() {
    let words = map(|k, value| k.with(Op::IAdd, value, 5));
    for rig in Rig::opencl() {
        // SAFETY: the module is valid, the binary is this device's, and each program is released once.
        unsafe {
            let binary = rig.device.program_binary(rig.build(&words).unwrap()).unwrap().unwrap();
            let mut fast = Build::new(Code::Spirv(&words), "k");
            fast.fast_math = true;
            for request in [Build::new(Code::Binary(&binary), "k"), fast] {
                let (program, memory) = (rig.device.build(&request).unwrap().program, rig.upload(&[1u32]));
                rig.launch(program, groups(1, 1), &[Argument::Memory(memory), Argument::Local(4)]).unwrap();
                assert_eq!(rig.download::<u32>(memory, 1), [6]);
                rig.device.release_program(program);
            }
        }
    }
}

#[test]
fn a_missing_entry_point_or_a_foreign_binary_fails_to_build() {
    let words = kernel(|_| ());
    for rig in Rig::all() {
        // SAFETY: the module is valid, and drivers check the header of a binary.
        let (absent, junk) = unsafe {
            let build = |code, name| rig.device.build(&Build::new(code, name));
            (build(Code::Spirv(&words), "absent"), build(Code::Binary(&[7; 64]), "k"))
        };
        assert!(matches!(&absent, Err(Error::Build(text)) if text.contains("`absent`")), "{}: {absent:?}", rig.name());
        assert!(matches!(junk, Err(Error::Build(_))), "{}: {junk:?}", rig.name());
    }
}
