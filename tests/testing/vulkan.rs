//! The reference device for Vulkan finds the mistakes that Falx's lowering could make. Each test makes one on purpose.

use falx::__private::{RawArgument, RawKernel, target};
use falx::{Buffer, Device, Environment, Operand, Queue, ReadWrite, ReferenceOptions, Workarounds};
use falx_ir::{AtomicOp, Builder, Builtin, Kernel, Line, Memory, Op, Order, Purpose, Type, Value, Verified};
use falx_spirv_codegen::{Group, compile};
use spirv::{BuiltIn, Decoration, MemoryAccess, MemorySemantics as Semantics, Op as Code};

/// The work-items of the one work-group, which is two sub-groups.
const ITEMS: usize = 16;

fn vulkan(workarounds: Workarounds) -> Device {
    Device::reference_with(ReferenceOptions::new().environment(Environment::Vulkan).workarounds(workarounds)).unwrap()
}

/// A module for a faultless device. `body` gets the base of the words, the offset of the first, and the local id.
fn module(body: impl FnOnce(&mut Builder, Value, Value, Value)) -> Vec<u32> {
    let mut b = Builder::new(Kernel::new("k", Line { file: file!(), line: line!(), column: 1 }));
    b.kernel.group_size = Some([ITEMS as u32, 1, 1]);
    let base = b.memory_parameter("words", Memory::Global { read_only: false }, Purpose::Declared(0));
    let (start, id) = (b.scalar_parameter("start", Type::I64, Purpose::Declared(1)), b.builtin(Builtin::LocalId(0)));
    body(&mut b, base, start, id);
    let target = target(vulkan(Workarounds::empty()).info());
    let compiled = compile(Verified::new(b.finish()).unwrap(), &target, &Default::default()).unwrap();
    compiled.words(&Group { size: [ITEMS, 1, 1], local_bytes: Vec::new() })
}

/// The module with the operands of each instruction of one kind changed. At least one must change.
#[track_caller]
fn edited(module: &[u32], code: Code, change: impl Fn(&mut [u32])) -> Vec<u32> {
    let (mut words, mut at) = (module.to_vec(), 5);
    while let Some(&first) = words.get(at) {
        let end = at + (first >> 16) as usize;
        if first & 0xffff == code as u32 {
            change(&mut words[at + 1..end]);
        }
        at = end;
    }
    assert_ne!(words, module, "no Op{code:?} was changed");
    words
}

/// The module with these flags taken out of each constant that is a barrier's or an atomic's semantics.
#[track_caller]
fn without(module: &[u32], flags: Semantics) -> Vec<u32> {
    let is_semantics = |word| word & Semantics::WORKGROUP_MEMORY.bits() != 0 && word > 0x2000;
    edited(module, Code::Constant, |operands| operands[2] &= if is_semantics(operands[2]) { !flags.bits() } else { !0 })
}

fn run_on(device: &Device, module: &[u32], words: &[u32]) -> falx::Result<Vec<u32>> {
    let buffer = Buffer::from(words.to_vec());
    let operands = [Operand::<u32, 1, ReadWrite>::into_requirement(&buffer)];
    let arguments = [RawArgument::Memory(0), RawArgument::Offset(0)];
    // SAFETY: a reference device takes any module.
    unsafe {
        let raw = RawKernel::build(device, module, "falx_k", "k")?;
        raw.submit(Queue::on(device)?.command_group(), ([1; 3], [ITEMS, 1, 1]), &operands, &arguments)?.wait()?;
    }
    buffer.into_vec()
}

fn run(module: &[u32]) -> falx::Result<Vec<u32>> {
    run_on(&vulkan(Workarounds::empty()), module, &[0; 2 * ITEMS])
}

#[track_caller]
fn assert_reports(module: &[u32], what: &str) {
    let report = run(module).unwrap_err().to_string();
    assert!(report.contains(what), "{report}");
}

fn word(b: &mut Builder, start: Value, index: Value) -> Value {
    let bytes = b.op_with(Op::Mul, index, 4);
    b.op(Op::Add, &[start, bytes])
}

#[test]
fn a_barrier_orders_only_what_it_names_and_makes_visible() {
    let exchange = module(|b, base, start, id| {
        let (other, out) = (b.op_with(Op::Xor, id, 1), b.op_with(Op::Add, id, ITEMS as u64));
        let ([own, other, out], value) =
            ([id, other, out].map(|it| word(b, start, it)), b.resize(id, false, Type::I32));
        b.store(base, own, value);
        b.barrier();
        let value = b.load(Type::I32, base, other);
        b.store(base, out, value);
    });
    assert_eq!(run(&exchange).unwrap()[ITEMS..][..4], [1, 0, 3, 2]);
    for flag in [Semantics::UNIFORM_MEMORY, Semantics::MAKE_AVAILABLE, Semantics::MAKE_VISIBLE] {
        assert_reports(&without(&exchange, flag), "data race in global memory");
    }
    let private = edited(&exchange, Code::Store, |operands| operands[2] &= !MemoryAccess::NON_PRIVATE_POINTER.bits());
    assert_reports(&private, "of `words`");
}

#[test]
fn a_release_and_an_acquire_order_only_what_they_name() {
    // The work-items run in order, so each finds the flag of the one before it.
    let relay = module(|b, base, start, _| {
        let (data, one) = (b.offset(start, 4), b.constant(Type::I32, 1));
        b.atomic(AtomicOp::Load, Order::Acquire, Type::I32, &[base, start]);
        let old = b.load(Type::I32, base, data);
        let new = b.op(Op::Add, &[old, one]);
        b.store(base, data, new);
        b.atomic(AtomicOp::Add, Order::Release, Type::I32, &[base, start, one]);
    });
    assert_eq!(run(&relay).unwrap()[..2], [ITEMS as u32; 2]);
    for flag in [Semantics::UNIFORM_MEMORY, Semantics::MAKE_AVAILABLE, Semantics::MAKE_VISIBLE] {
        assert_reports(&without(&relay, flag), "data race in global memory");
    }
}

#[test]
fn an_address_stays_with_the_memory_that_it_came_from() {
    let store_at = |bytes: u64| {
        module(|b, base, start, _| {
            let (at, one) = (b.offset(start, bytes), b.constant(Type::I32, 1));
            b.atomic(AtomicOp::Add, Order::Relaxed, Type::I32, &[base, at, one]);
        })
    };
    assert_reports(&store_at(1 << 30), "out of bounds");
    (44..64).for_each(|bit| assert_reports(&store_at(1 << bit), "invented pointer"));
}

#[test]
fn the_local_ids_of_a_sub_group_are_not_consecutive() {
    let lanes = module(|b, base, start, id| {
        let (at, lane) = (word(b, start, id), b.builtin(Builtin::Lane));
        b.store(base, at, lane);
    });
    assert_eq!(run(&lanes).unwrap()[6..10], [6, 7, 0, 1]);

    // Each work-item takes the next place, and writes its local index there in place of its lane.
    let in_turn = module(|b, base, start, _| {
        let (counter, one) = (b.offset(start, 4 * ITEMS as u64), b.constant(Type::I32, 1));
        let place = b.atomic(AtomicOp::Add, Order::Relaxed, Type::I32, &[base, counter, one]).unwrap();
        let (place, lane) = (b.resize(place, false, Type::I64), b.builtin(Builtin::Lane));
        let at = word(b, start, place);
        b.store(base, at, lane);
    });
    let indices = edited(&in_turn, Code::Decorate, |operands| {
        if operands[1..] == [Decoration::BuiltIn as u32, BuiltIn::SubgroupLocalInvocationId as u32] {
            operands[2] = BuiltIn::LocalInvocationIndex as u32;
        }
    });
    let mut found = run(&indices).unwrap()[..ITEMS].to_vec();
    assert!(found[..8].windows(2).all(|pair| pair[0].abs_diff(pair[1]) > 1), "{found:?}");
    found.sort_unstable();
    assert_eq!(found, Vec::from_iter(0..ITEMS as u32));
}

/// The first work-item replaces the first word by a function of the first three.
fn of_floats(function: impl FnOnce(&mut Builder, [Value; 3]) -> Value) -> Vec<u32> {
    module(|b, base, start, id| {
        let is_first = b.op_with(Op::Eq, id, 0);
        b.open_if(is_first);
        let operands = [0, 4, 8].map(|bytes| {
            let at = b.offset(start, bytes);
            b.load(Type::F32, base, at)
        });
        let result = function(b, operands);
        b.store(base, start, result);
        b.close();
    })
}

fn result(workarounds: Workarounds, module: &[u32], operands: [f32; 3]) -> f32 {
    f32::from_bits(run_on(&vulkan(workarounds), module, &operands.map(f32::to_bits)).unwrap()[0])
}

#[test]
fn floats_are_flushed_fused_and_unfused_where_vulkan_allows() {
    let (none, near_one) = (Workarounds::empty(), 1.0 + f32::EPSILON);
    let (operands, fused) = ([near_one, near_one, -(near_one * near_one)], f32::EPSILON * f32::EPSILON);
    let fma = of_floats(|b, operands| b.op(Op::Fma, &operands));
    assert_eq!([none, Workarounds::UNFUSED_F32].map(|faults| result(faults, &fma, operands)), [fused, 0.0]);

    let apart = of_floats(|b, [x, y, z]| {
        let product = b.op(Op::FMul, &[x, y]);
        b.op(Op::FAdd, &[product, z])
    });
    let contractible = edited(&apart, Code::Decorate, |operands| {
        if operands[1] == Decoration::NoContraction as u32 {
            operands[1] = Decoration::Uniform as u32;
        }
    });
    assert_eq!([&apart, &contractible].map(|module| result(none, module, operands)), [0.0, fused]);

    let by_default = edited(&apart, Code::ExecutionMode, |operands| {
        if operands[1] == spirv::ExecutionMode::DenormPreserve as u32 {
            operands[1] = spirv::ExecutionMode::DenormFlushToZero as u32;
        }
    });
    let tiny = [f32::MIN_POSITIVE, 0.5, 0.0];
    let half = f32::MIN_POSITIVE / 2.0;
    assert_eq!([result(none, &apart, tiny), result(none, &by_default, tiny)], [half, 0.0]);
    assert_eq!(result(Workarounds::FLUSHED_F32, &by_default, tiny), 0.0);
}
