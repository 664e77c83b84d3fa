//! Kernels that are written straight in the IR: each row of the table of operations, and vectors.

use falx::__private::{RawArgument, RawKernel, target};
use falx::{Buffer, Capabilities, Device, Operand, Queue, ReadWrite};
use falx_ir::{Builder, Inst, Kernel, Kind, Line, Memory, Op, Purpose, Type, Value, Verified};
use falx_test_harness::on_every_device;

/// Runs one work-item, and returns the words. `body` gets their base and their offset.
fn run(queue: &Queue, words: Vec<u64>, body: impl FnOnce(&mut Builder, Value, Value)) -> falx::Result<Vec<u64>> {
    let mut b = Builder::new(Kernel::new("by_hand", Line { file: file!(), line: line!(), column: 1 }));
    let base = b.memory_parameter("words", Memory::Global { read_only: false }, Purpose::Declared(0));
    let start = b.scalar_parameter("start", Type::I64, Purpose::Declared(1));
    body(&mut b, base, start);
    let (kernel, device) = (Verified::new(b.finish()).unwrap(), queue.device());
    let module = falx_spirv_codegen::compile(kernel, &target(device.info()), &Default::default()).unwrap();
    // Memory that Falx allocates is aligned for vectors.
    let buffer = Buffer::new(words.len());
    buffer.write_from(&words)?;
    let operands = [Operand::<u64, 1, ReadWrite>::into_requirement(&buffer)];
    // SAFETY: the module was compiled for this device, and each test keeps within its words.
    unsafe {
        let raw = RawKernel::build(device, &module.words(&Default::default()), &module.entry_point, "by_hand")?;
        raw.submit(
            queue.command_group(),
            ([1; 3], [1; 3]),
            &operands,
            &[RawArgument::Memory(0), RawArgument::Offset(0)],
        )?;
    }
    buffer.into_vec()
}

/// The first types that fit an operation.
fn types(op: Op, numbers: &[Type]) -> Option<(Vec<Type>, Type)> {
    let (arity, count) = (op.signature().arity() as u32, numbers.len());
    let choice = |n: usize| -> Vec<Type> { (0..=arity).map(|digit| numbers[n / count.pow(digit) % count]).collect() };
    let mut all = (0..count.pow(arity + 1)).map(choice);
    all.find(|it| op.signature().fits(&it[1..], it[0])).map(|it| (it[1..].to_vec(), it[0]))
}

#[test]
fn every_device_has_every_operation_of_the_table() {
    on_every_device(|queue| {
        let has_f64 = queue.device().info().capabilities.contains(Capabilities::F64);
        let numbers = &[Type::I32, Type::F32, Type::I64, Type::Bool, Type::I16, Type::F64][..5 + usize::from(has_f64)];
        let ops = Op::ALL.iter().filter(|&&op| op != Op::Element).filter_map(|&op| Some((op, types(op, numbers)?)));
        let ops: Vec<_> = ops.collect();
        // Only `Element`, `Extract`, `Insert` and perhaps `FConvert` are left out.
        assert_eq!(ops.len(), Op::ALL.len() - 4 + usize::from(has_f64));

        // Each operation has four words: its operands, and then its result.
        let operand = |op, ty: Type, k: usize| match ty {
            Type::Bool => 1,
            _ if ty.is_int() => [0x8123_4567, 3, 5][k],
            _ => ty.float_bits([if op == Op::Acosh { 2.25 } else { 0.5625 }, 0.25, 3.0][k]),
        };
        let row = |(op, (args, _)): &(Op, (Vec<Type>, Type))| -> [u64; 4] {
            std::array::from_fn(|k| args.get(k).map_or(0, |&ty| operand(*op, ty, k)))
        };
        let words: Vec<u64> = ops.iter().flat_map(row).collect();
        let body = |b: &mut Builder, base, start| {
            for (n, (op, (args, ty))) in (0..).zip(&ops) {
                let at = [0, 1, 2, 3].map(|k| b.offset(start, 8 * (4 * n + k)));
                let args: Vec<Value> = args.iter().zip(at).map(|(&ty, at)| b.load(ty, base, at)).collect();
                let result = b.kernel.values.fresh(*ty);
                b.push(Inst::new(Kind::Op(*op), &args, &[result]));
                b.store(base, at[3], result);
            }
        };
        let (found, reference) =
            (run(queue, words.clone(), body)?, run(&Queue::on(&Device::reference())?, words, body)?);
        for (n, (op, (args, ty))) in ops.iter().enumerate() {
            let [a, b, c, result] = found[4 * n..][..4].try_into().unwrap();
            match op.evaluate(args[0], [a, b, c], *ty) {
                Some(exact) => assert_eq!(result, exact, "{op:?}"),
                None => assert!(result.abs_diff(reference[4 * n + 3]) <= 16 && result != 0, "{op:?}"),
            }
        }
        Ok(())
    });
}

#[test]
fn a_vector_is_loaded_rotated_in_a_loop_and_stored() {
    on_every_device(|queue| {
        for (lane, lanes) in [(Type::F32, 4), (Type::I8, 4), (Type::I16, 2), (Type::I32, 2), (Type::I64, 2)] {
            let (ty, turns) = (lane.vector(lanes).unwrap(), 3);
            let input = [0x3f81_8283_4004_0506, 0x4117_1819_3e1a_1b1c];
            let found = run(queue, vec![input[0], input[1], 0, 0, turns], |b, base, start| {
                let ([from, to, count], vector, left) =
                    ([0, 16, 32].map(|at| b.offset(start, at)), b.variable(ty), b.variable(Type::I64));
                let zero = b.size(0);
                let firsts = [b.load(ty, base, from), b.load(Type::I64, base, count)];
                b.store(vector, zero, firsts[0]);
                b.store(left, zero, firsts[1]);
                let label = b.open_loop(false);
                let (old, now) = (b.load(ty, vector, zero), b.load(Type::I64, left, zero));
                let (is_done, next) = (b.op_with(Op::Eq, now, 0), b.op_with(Op::Sub, now, 1));
                b.exit_if(is_done, label);
                let mut new = b.kernel.values.any(ty);
                for k in 0..lanes {
                    let [this, following] = [k, (k + 1) % lanes].map(|k| b.constant(Type::I32, k.into()));
                    let moved = b.op(Op::Extract, &[old, following]);
                    new = b.op(Op::Insert, &[new, moved, this]);
                }
                b.store(vector, zero, new);
                b.store(left, zero, next);
                b.close();
                let last = b.load(ty, vector, zero);
                b.store(base, to, last);
            })?;
            let bytes = |words: &[u64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<u8>>();
            let mut expected = bytes(&input)[..ty.bytes() as usize].to_vec();
            expected.rotate_left((turns % u64::from(lanes) * lane.bytes()) as usize);
            expected.resize(16, 0);
            assert_eq!(bytes(&found[2..4]), expected, "{ty}");
        }
        Ok(())
    });
}
