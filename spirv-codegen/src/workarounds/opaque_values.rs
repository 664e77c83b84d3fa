//! Hides from Intel's CPU compiler (2026.2) the patterns that it gets wrong.
//!
//! - `CHAINED_PHIS`: its vectoriser recurses without end on some loops in which a phi of the header feeds another, such as
//!   `(x, y) = (y, x + y)` when only the trip count differs between work-items.
//! - `WIDENED_FLOAT_BITS`: on AMD's processors with AVX-512 it finds no instruction for the bits of an `f32` that are
//!   widened and stored beside a zero.
//! - `UNIFORM_NEGATION`: it takes a negated float to be the same in a whole group, so after a barrier every work-item
//!   has the last one's value. It also makes negations of its own from `x * -1.0` and the like, even if it has to
//!   unroll a loop to find the constant. So in a kernel with barriers every float constant is hidden, except an
//!   arithmetic operand that cannot lead to a negation.
//! - `SELECTED_INDICES`: its vectoriser stores to the wrong element of a private array if it finds that the index is one
//!   of two constants, as in `a[usize::from(x > y)] = 0`. So each index that may differ between work-items is hidden.
//!
//! A value is hidden by XORing it with, or shifting it by, a zero that is known only at run time.

use falx_hal::Workarounds;
use falx_ir::analysis::counters;
use falx_ir::{Builder, Inst, Jump, Kernel, Kind, Op, Region, Space, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) fn make_opaque(kernel: Kernel, workarounds: Workarounds) -> Kernel {
    let hides_phis = workarounds.contains(Workarounds::CHAINED_PHIS);
    let hides_bits = workarounds.contains(Workarounds::WIDENED_FLOAT_BITS);
    let hides_floats = workarounds.contains(Workarounds::UNIFORM_NEGATION) && kernel.cooperates();
    let hides_indices = workarounds.contains(Workarounds::SELECTED_INDICES);
    if !(hides_phis || hides_bits || hides_floats || hides_indices) {
        return kernel;
    }
    let (mut b, mut body) = Builder::rewrite(kernel);
    let zero = super::opaque_zero(&mut b);
    let prologue = b.take_instructions();
    let (regular, elements) = (b.kernel.parameters.iter().map(|it| it.value).collect(), FxHashMap::default());
    let mut pass =
        Opaque { b, zero, hides_phis, hides_bits, hides_floats, hides_indices, regular, elements, is_needed: false };
    pass.region(&mut body);
    if pass.is_needed {
        body.insts.splice(..0, prologue);
    }
    let mut kernel = pass.b.finish();
    kernel.body = body;
    kernel
}

struct Opaque {
    b: Builder,
    zero: Value,
    hides_phis: bool,
    hides_bits: bool,
    hides_floats: bool,
    hides_indices: bool,
    /// The values that come only from parameters and loop counters. Hiding those would keep small arrays in memory.
    regular: FxHashSet<Value>,
    /// The operands of each `Element`.
    elements: FxHashMap<Value, [Value; 2]>,
    is_needed: bool,
}

impl Opaque {
    fn with_zero(&mut self, op: Op, value: Value) -> Value {
        self.is_needed = true;
        let bits = self.b.to_bits(value);
        let zero = self.b.resize(self.zero, false, self.b.ty(bits));
        self.b.op(op, &[bits, zero])
    }

    /// Hides the bits of a float with a shift. The compiler would merge an XOR with a later one, and find a negation.
    fn opaque_bits(&mut self, float: Value) -> Value {
        self.with_zero(Op::UShr, float)
    }

    fn opaque(&mut self, value: Value) -> Value {
        let bits = self.with_zero(Op::Xor, value);
        self.b.reinterpret(bits, self.b.ty(value))
    }

    /// Hides the float constants among `args`. An operand of arithmetic stays unless its magnitude is zero or one.
    fn constants(&mut self, args: &mut [Value], is_arithmetic: bool) {
        if !self.hides_floats {
            return;
        }
        for arg in args {
            let size = match (self.b.ty(*arg), self.b.kernel.values.bits(*arg)) {
                (ty, Some(bits)) if ty.is_float() => ty.float(bits).abs(),
                _ => continue,
            };
            if !is_arithmetic || size == 0.0 || size == 1.0 {
                *arg = self.opaque(*arg);
            }
        }
    }

    /// Whether the compiler might fold this instruction to a float constant, although the others are hidden.
    fn reveals_a_float(&self, inst: &Inst) -> bool {
        let is_own = |base: Value| {
            self.b.kernel.memory(base).is_some_and(|it| matches!(it.space(), Space::Private | Space::Constant))
        };
        let is_source = match inst.kind {
            Kind::Load => is_own(inst.args[0]),
            kind => matches!(kind, Kind::Op(Op::SToF | Op::UToF | Op::Bitcast)),
        };
        self.hides_floats && is_source && self.b.ty(inst.results[0]).is_float()
    }

    /// Adds code to replace the instruction and returns its result, or returns `None` if the instruction can stay.
    fn replacement(&mut self, inst: &Inst) -> Option<Value> {
        let from = inst.args.first().map(|&first| (first, self.b.ty(first)));
        match (inst.kind, from) {
            (Kind::Op(Op::Bitcast), Some((value, Type::F32))) if self.hides_bits || self.hides_floats => {
                Some(self.opaque_bits(value))
            }
            (Kind::Op(Op::Bitcast), Some((value, Type::F64))) if self.hides_floats => Some(self.opaque_bits(value)),
            (Kind::Op(Op::FNeg), Some((value, ty))) if self.hides_floats => {
                let bits = self.opaque_bits(value);
                let flipped = self.b.op_with(Op::Xor, bits, 1 << (ty.bits() - 1));
                Some(self.b.reinterpret(flipped, ty))
            }
            _ if self.reveals_a_float(inst) => {
                let plain = self.b.kernel.values.fresh(self.b.ty(inst.results[0]));
                self.b.push(Inst { results: [plain][..].into(), ..inst.clone() });
                Some(self.opaque(plain))
            }
            _ => None,
        }
    }

    fn is_regular(&self, value: Value) -> bool {
        self.regular.contains(&value) || self.b.kernel.values.bits(value).is_some()
    }

    /// Notes what the instruction defines, and hides its index if it accesses a private array.
    fn index(&mut self, inst: &mut Inst) {
        match inst.kind {
            Kind::Loop { .. } => {
                let regular = counters(inst, &self.b.kernel.values).filter(|it| self.is_regular(it.first));
                self.regular.extend(regular.map(|it| it.value).collect::<Vec<Value>>());
            }
            Kind::Op(op) => {
                self.regular.extend(inst.args.iter().all(|&arg| self.is_regular(arg)).then_some(inst.results[0]));
                self.elements.extend((op == Op::Element).then(|| (inst.results[0], [inst.args[0], inst.args[1]])));
            }
            kind if kind.is_access() && self.b.kernel.is_in(inst.args[0], Space::Private) => {
                let hide = |this: &mut Self, part: Value| if this.is_regular(part) { part } else { this.opaque(part) };
                inst.args[1] = match self.elements.get(&inst.args[1]).copied() {
                    _ if self.is_regular(inst.args[1]) => return,
                    Some(parts) => {
                        let parts = parts.map(|part| hide(self, part));
                        self.b.op(Op::Element, &parts)
                    }
                    None => hide(self, inst.args[1]),
                };
            }
            _ => {}
        }
    }

    fn region(&mut self, region: &mut Region) {
        for mut inst in std::mem::take(&mut region.insts) {
            if self.hides_indices {
                self.index(&mut inst);
            }
            inst.regions.iter_mut().for_each(|inner| self.region(inner));
            let is_arithmetic = matches!(inst.kind, Kind::Op(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Fma));
            if !matches!(inst.kind, Kind::Op(op) if op.is_test()) {
                self.constants(&mut inst.args, is_arithmetic);
            }
            match self.replacement(&inst) {
                Some(value) => self.b.define(inst.results[0], value),
                None => self.b.push(inst),
            }
            region.insts.extend(self.b.take_instructions());
        }
        self.constants(&mut region.end.args, false);
        if self.hides_phis && region.end.jump == Jump::Yield {
            for next in region.end.args.iter_mut().filter(|next| region.params.contains(next)) {
                *next = self.opaque(*next);
            }
        }
        region.insts.extend(self.b.take_instructions());
    }
}
