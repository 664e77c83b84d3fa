//! Checks of programs and of the kernel ABI.

use falx_hal::{Argument, Build, Built, Capabilities, Code, Environment, Error, Launch, Record};
use falx_ir::{AtomicOp, Builder, Builtin, Kernel, Line, Memory, Op, Order, Purpose, Type, Value, Verified};
use falx_spirv_codegen::{Compiled, Group, compile};

use super::rig::{Checked, Owned, Rig, ensure, ensure_equal};

pub(super) const PURPOSE: Purpose = Purpose::Declared(0);

/// A module whose first parameter is global memory. `body` uses every parameter, so that none is dropped.
pub(super) fn module(rig: &Rig, body: impl FnOnce(&mut Builder, Value)) -> Checked<Compiled> {
    let mut b = Builder::new(Kernel::new("conformance", Line { file: file!(), line: line!(), column: 1 }));
    let out = b.memory_parameter("out", Memory::Global { read_only: false }, PURPOSE);
    body(&mut b, out);
    Ok(compile(Verified::new(b.finish())?, &falx::__private::target(rig.device.info()), &Default::default())?)
}

pub(super) fn build(rig: &Rig, module: &Compiled, group: &Group) -> Checked<Built> {
    rig.build(&Build::new(Code::Spirv(&module.words(group)), &module.entry_point))
}

/// Runs a program on `words` zeros and then the other arguments, and gives the words.
pub(super) fn run(
    rig: &Rig,
    built: Built,
    groups: [[usize; 3]; 2],
    words: usize,
    others: &[Argument],
) -> Checked<Vec<u64>> {
    let (limits, [count, size]) = (&rig.device.info().limits, groups);
    let fits = (0..3).all(|k| size[k] <= limits.max_group_extent[k] && count[k] <= limits.max_group_count[k]);
    ensure(fits && size.iter().product::<usize>() <= built.max_group_size, "the check needs larger work-groups")?;
    let (memory, mut launch) = (rig.upload(&vec![0; 8 * words])?, Launch::new(built.program, count, size));
    launch.arguments.extend([Argument::Memory(memory)].into_iter().chain(others.iter().copied()));
    // SAFETY: the launch is within the limits, and each kernel here keeps within the words that its check gives it.
    rig.submit((rig.stream, true), |submission| unsafe { rig.device.launch(submission, &launch) })?;
    Ok(rig.download(memory, 8 * words)?.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
}

/// Each work-item adds one to its first word, and writes its built-ins into its second, a hexadecimal digit each.
fn ids_module(rig: &Rig) -> Checked<Compiled> {
    module(rig, |b, out| {
        let (mut index, mut digits) = (b.size(0), b.size(0));
        for axis in (0..3).rev() {
            let parts = [Builtin::LocalId, Builtin::GroupId, Builtin::GroupSize, Builtin::GroupCount];
            let parts = parts.map(|builtin| b.builtin(builtin(axis)));
            let (extent, id) = (b.op(Op::Mul, &parts[2..]), b.builtin(Builtin::GlobalId(axis)));
            let before = b.op(Op::Mul, &[index, extent]);
            index = b.op(Op::Add, &[before, id]);
            for part in parts {
                let shifted = b.op_with(Op::Shl, digits, 4);
                digits = b.op(Op::Or, &[shifted, part]);
            }
        }
        let (first, one) = (b.op_with(Op::Mul, index, 16), b.constant(Type::I32, 1));
        let second = b.offset(first, 8);
        b.atomic(AtomicOp::Add, Order::Relaxed, Type::I32, &[out, first, one]);
        b.store(out, second, digits);
    })
}

/// Runs [`ids_module`] in several shapes. `rebuild` turns each program that is built from it into the one to run.
fn check_ids(rig: &Rig, module: &Compiled, rebuild: impl Fn(Built) -> Checked<Built>) -> Checked {
    let mut for_any_group = None;
    [[[1, 1, 1], [1, 1, 1]], [[3, 2, 4], [5, 3, 2]], [[7, 1, 1], [1, 1, 3]]].into_iter().try_for_each(
        |[count, size]| {
            let group = Group { size, local_bytes: Vec::new() };
            let built = for_any_group.map_or_else(|| rebuild(build(rig, module, &group)?), Ok)?;
            for_any_group = (rig.device.info().environment == Environment::OpenCl).then_some(built);
            let extent = [0, 1, 2].map(|axis| count[axis] * size[axis]);
            let words = |index: usize| {
                let id = [index % extent[0], index / extent[0] % extent[1], index / extent[0] / extent[1]];
                let parts = [2, 1, 0].into_iter().flat_map(|k| [id[k] % size[k], id[k] / size[k], size[k], count[k]]);
                [1, parts.fold(0, |digits, part| digits << 4 | part as u64)]
            };
            let expected: Vec<u64> = (0..extent.iter().product()).flat_map(words).collect();
            let found = run(rig, built, [count, size], expected.len(), &[])?;
            ensure_equal(&expected, &found, format_args!("{count:?} groups of {size:?}"))
        },
    )
}

pub(super) fn ids(rig: &Rig) -> Checked {
    check_ids(rig, &ids_module(rig)?, Ok)
}

pub(super) fn arguments(rig: &Rig) -> Checked {
    const TYPES: [Type; 5] = [Type::I8, Type::I64, Type::I16, Type::F32, Type::I32];
    // Two work-items each put their own copy of a scalar in local memory, and write out the other's.
    let module = module(rig, |b, out| {
        let id = b.builtin(Builtin::LocalId(0));
        let other = b.op_with(Op::Xor, id, 1);
        let slots = TYPES.map(|ty| {
            let value = b.scalar_parameter("value", ty, PURPOSE);
            let (local, bits) = (b.memory_parameter("local", Memory::LocalParameter, PURPOSE), b.to_bits(value));
            let (own, at) = (b.resize(id, false, ty.as_int()), b.op_with(Op::Mul, id, ty.bytes()));
            let marked = b.op(Op::Xor, &[bits, own]);
            b.store(local, at, marked);
            local
        });
        b.barrier();
        for (k, (ty, local)) in (0..).zip(TYPES.into_iter().zip(slots)) {
            let (from, to) = (b.op_with(Op::Mul, other, ty.bytes()), b.op_with(Op::Mul, id, 8));
            let (value, to) = (b.load(ty.as_int(), local, from), b.offset(to, 16 * k));
            b.store(out, to, value);
        }
    })?;
    let local_bytes = TYPES.map(|ty| 2 * ty.bytes() as usize).into();
    let built = build(rig, &module, &Group { size: [2, 1, 1], local_bytes })?;
    // The second launch shows a backend that keeps the arguments of the first.
    [0x8899_aabb_c0dd_eeff_u64, 0x0123_4567_3f2b_4d6e].into_iter().try_for_each(|bits| {
        let scalar = |ty: Type| Argument::Scalar { bits: bits & ty.mask(), bytes: ty.bytes() as u8 };
        let others = TYPES.map(|ty| [scalar(ty), Argument::Local(2 * ty.bytes() as usize)]);
        let expected = TYPES.map(|ty| [(bits ^ 1) & ty.mask(), bits & ty.mask()]);
        let found = run(rig, built, [[1; 3], [2, 1, 1]], 2 * TYPES.len(), others.as_flattened())?;
        ensure_equal(expected.as_flattened(), &found, format_args!("arguments from {bits:#x}"))
    })
}

pub(super) fn many_arguments(rig: &Rig) -> Checked {
    // On a device for Vulkan these just fill the push constants, and then pass them.
    let limits = &rig.device.info().limits;
    let fitting = limits.push_constant_bytes.min(256) / 8;
    for count in [fitting, fitting + 1].into_iter().filter(|&count| 8 * count <= limits.max_argument_bytes) {
        let module = module(rig, |b, out| {
            for k in 1..count.max(2) as u64 {
                let (value, at) = (b.scalar_parameter("value", Type::I64, PURPOSE), b.size(8 * (k - 1)));
                b.store(out, at, value);
            }
        })?;
        let built = build(rig, &module, &Group::default())?;
        for factor in [0x0101_0101_0101, 0x0003_0005_0007] {
            let values: Vec<u64> = (1..count.max(2) as u64).map(|k| k * factor).collect();
            let others: Vec<_> = values.iter().map(|&bits| Argument::Scalar { bits, bytes: 8 }).collect();
            let found = run(rig, built, [[1; 3]; 2], values.len(), &others)?;
            ensure_equal(&values, &found, format_args!("{count} arguments"))?;
        }
    }
    Ok(())
}

pub(super) fn binary(rig: &Rig) -> Checked {
    let module = ids_module(rig)?;
    check_ids(rig, &module, |built| {
        // SAFETY: the program is this device's.
        let binary = unsafe { rig.device.program_binary(built.program) }?;
        binary.map_or(Ok(built), |binary| rig.build(&Build::new(Code::Binary(&binary), &module.entry_point)))
    })
}

pub(super) fn sequence(rig: &Rig) -> Checked {
    if !rig.has(Capabilities::SEQUENCES) {
        return Ok(());
    }
    // Each launch appends its argument to a word, as a hexadecimal digit.
    let module = module(rig, |b, out| {
        let (digit, start) = (b.scalar_parameter("digit", Type::I64, PURPOSE), b.size(0));
        let old = b.load(Type::I64, out, start);
        let shifted = b.op_with(Op::Shl, old, 4);
        let new = b.op(Op::Or, &[shifted, digit]);
        b.store(out, start, new);
    })?;
    let (program, memory) = (build(rig, &module, &Group::default())?.program, rig.upload(&[0; 8])?);
    let launches = [1, 2, 3, 4].map(|bits| {
        let mut launch = Launch::new(program, [1; 3], [1; 3]);
        launch.arguments.extend([Argument::Memory(memory), Argument::Scalar { bits, bytes: 8 }]);
        launch
    });
    // SAFETY: the device has sequences, and the kernel keeps to its word.
    unsafe {
        let sequence = rig.device.record(&Record::new(rig.stream, &launches[..3]))?;
        rig.own(Owned::Sequence(sequence));
        rig.submit((rig.stream, false), |to| rig.device.replay(to, sequence))?;
        rig.submit((rig.stream, false), |to| rig.device.launch(to, &launches[3]))?;
        rig.submit((rig.stream, true), |to| rig.device.replay(to, sequence))?;
    }
    ensure_equal(&0x0123_4123_u64.to_le_bytes(), &rig.download(memory, 8)?, "two replays with a launch between")
}

pub(super) fn missing_entry_point(rig: &Rig) -> Checked {
    let module = ids_module(rig)?;
    // SAFETY: the module is valid.
    match unsafe { rig.device.build(&Build::new(Code::Spirv(&module.words(&Group::default())), "absent")) } {
        Err(Error::Build(text)) => ensure(text.contains("absent"), "the error does not name the entry point"),
        Err(other) => Err(format!("the error is not `Build`: {other:?}").into()),
        Ok(built) => {
            rig.own(Owned::Program(built.program));
            Err("it built".into())
        }
    }
}
