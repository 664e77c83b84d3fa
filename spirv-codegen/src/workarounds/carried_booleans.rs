//! Carries a loop's booleans as integers. NVIDIA's compiler for Vulkan (driver 580) crashes on some loops that carry one.

use falx_ir::{Builder, Inst, Jump, Kernel, Op, Type, Value};

/// `zero` is an `I32` that the driver cannot prove to be zero, so that it does not find the booleans again.
pub(super) fn carry_as_integers(kernel: Kernel, zero: Value) -> Kernel {
    Builder::edit_regions(kernel, |b, region| {
        for mut inst in std::mem::take(&mut region.insts) {
            if inst.kind.is_loop() {
                widen_variables(b, &mut inst, zero);
            }
            region.insts.extend(b.take_instructions());
            region.insts.push(inst);
        }
    })
}

/// Leaves in the builder what must precede the loop.
fn widen_variables(b: &mut Builder, repeat: &mut Inst, zero: Value) {
    let body = &mut repeat.regions[0];
    let booleans: Vec<usize> = (0..body.params.len()).filter(|&k| b.ty(body.params[k]) == Type::Bool).collect();
    let widen = |b: &mut Builder, values: &mut [Value]| {
        for &k in &booleans {
            let word = b.resize(values[k], false, Type::I32);
            values[k] = b.op(Op::Xor, &[word, zero]);
        }
    };
    for &k in &booleans {
        let word = b.kernel.values.fresh(Type::I32);
        let truth = b.op_with(Op::Ne, word, 0);
        b.define(std::mem::replace(&mut body.params[k], word), truth);
    }
    body.insts.splice(..0, b.take_instructions());
    if body.end.jump == Jump::Yield {
        widen(b, &mut body.end.args);
        body.insts.extend(b.take_instructions());
    }
    widen(b, &mut repeat.args);
}
