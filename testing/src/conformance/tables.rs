//! Checks of the tables that a module for Vulkan asks its backend to put in device memory.

use falx_hal::{Argument, Build, Code, Environment};
use falx_ir::{Builder, Builtin, Memory, Op, Type, Value};
use falx_spirv_codegen::Group;

use super::kernels::{PURPOSE, build, module, run};
use super::rig::{Checked, Rig, ensure_equal};

const WIDTHS: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];
const ITEMS: u64 = 4;

/// A byte of the table that has `size` bytes.
fn byte(size: u64, offset: u64) -> u64 {
    (size + offset).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56
}

pub(super) fn tables(rig: &Rig) -> Checked {
    let info = rig.device.info();
    if info.environment != Environment::Vulkan {
        return Ok(());
    }
    let (most, limits) = (info.limits.constant_memory_bytes.min(1 << 16) as u64, &info.limits);
    // With these the address of one table just fits in the push constants, and that of a second does not.
    let filling = (limits.push_constant_bytes.min(limits.max_argument_bytes).min(256) as u64 / 4).saturating_sub(5);
    let cases: [(&[u64], u64); 4] = [(&[most], 0), (&[257, 256, 1003], 1), (&[300], filling), (&[300, 264], filling)];
    let fits = |sizes: &[u64]| sizes.iter().map(|size| size.next_multiple_of(8)).sum::<u64>() <= most;
    cases.into_iter().filter(|case| fits(case.0)).try_for_each(|(sizes, scalars)| check(rig, sizes, scalars))
}

/// Work-item `k` reads from each table the `k`th last number of each width, and adds the scalar arguments to it.
fn read_tables(b: &mut Builder, out: Value, sizes: &[u64], scalars: u64) {
    let (id, mut sum) = (b.builtin(Builtin::LocalId(0)), b.size(0));
    for _ in 0..scalars {
        let value = b.scalar_parameter("value", Type::I32, PURPOSE);
        let value = b.resize(value, false, Type::I64);
        sum = b.op(Op::Add, &[sum, value]);
    }
    let mut to = b.op_with(Op::Mul, id, 8);
    for &bytes in sizes {
        let cells = (0..bytes).map(|offset| (offset, b.constant(Type::I8, byte(bytes, offset)))).collect();
        let table = b.kernel.add_memory(Memory::Constant { bytes, cells });
        for ty in WIDTHS {
            let last = b.size(bytes / ty.bytes() - 1);
            let index = b.op(Op::Sub, &[last, id]);
            let from = b.op_with(Op::Mul, index, ty.bytes());
            let value = b.load(ty, table, from);
            let value = b.resize(value, false, Type::I64);
            let value = b.op(Op::Add, &[value, sum]);
            b.store(out, to, value);
            to = b.offset(to, 8 * ITEMS);
        }
    }
}

fn check(rig: &Rig, sizes: &[u64], scalars: u64) -> Checked {
    let mut expected = Vec::new();
    for (&size, width) in sizes.iter().flat_map(|size| WIDTHS.map(|ty| (size, ty.bytes()))) {
        let number = |index: u64| (0..width).fold(0, |bits, k| bits | byte(size, index * width + k) << (8 * k));
        expected.extend((1..=ITEMS).map(|k| number(size / width - k).wrapping_add((1..=scalars).sum())));
    }
    let (module, size) = (module(rig, |b, out| read_tables(b, out, sizes, scalars))?, [ITEMS as usize, 1, 1]);
    let built = build(rig, &module, &Group { size, local_bytes: Vec::new() })?;
    // SAFETY: the program is this device's.
    let binary = unsafe { rig.device.program_binary(built.program) }?;
    let rebuilt =
        binary.map(|binary| rig.build(&Build::new(Code::Binary(&binary), &module.entry_point))).transpose()?;
    let others: Vec<_> = (1..=scalars).map(|bits| Argument::Scalar { bits, bytes: 4 }).collect();
    [built].into_iter().chain(rebuilt).try_for_each(|built| {
        let found = run(rig, built, [[1; 3], size], expected.len(), &others)?;
        ensure_equal(&expected, &found, format_args!("tables of {sizes:?} bytes after {scalars} scalars"))
    })
}
