//! The instructions that touch no memory.

use spirv::{Capability, Decoration, MemorySemantics, Op as Code, PackedVectorFormat, Scope};

use super::binary::Operand::{self, IdRef};
use super::{Emitter, vulkan};
use falx_ir::{Builtin, Half, Inst, Kind, Op, Signature, Spirv, Type, Value};

impl Emitter<'_> {
    /// Emits any instruction but a construct.
    pub(super) fn simple(&mut self, inst: &Inst) {
        if inst.kind.is_access() || inst.kind.is_collective() {
            self.at(self.kernel.line(inst.location));
        }
        if self.is_vulkan() && inst.kind.scope() == Some(falx_ir::Scope::SubGroup) {
            self.module.require(Capability::GroupNonUniform);
        }
        match inst.kind {
            Kind::Op(Op::Copy) => {}
            Kind::Op(Op::Element) => drop(self.elements.insert(inst.results[0], [inst.args[0], inst.args[1]])),
            Kind::Op(Op::Fma) if self.is_relaxed => self.multiply_and_add(&inst.args, inst.results[0]),
            Kind::Op(Op::LeadingZeros) if self.is_vulkan() => self.leading_zeros(inst.args[0], inst.results[0]),
            Kind::Op(op) => self.operation(op, &inst.args, inst.results[0]),
            Kind::Builtin(builtin) => self.builtin(builtin, inst.results[0]),
            Kind::Load | Kind::VolatileLoad => self.load(inst),
            Kind::Store => self.store(inst),
            Kind::Atomic(op, order) => self.atomic(op, order, inst),
            Kind::Shuffle(_) => self.shuffle(inst),
            Kind::Any(_) => self.any(inst),
            Kind::Ballot => self.ballot(inst),
            Kind::Tile(op) => self.tile(op, inst),
            Kind::Barrier | Kind::SubGroupBarrier => {
                let semantics = self.barriers.take(self.target.environment);
                let semantics = self.semantics(semantics);
                let scope = self.scope(if inst.kind == Kind::Barrier { Scope::Workgroup } else { Scope::Subgroup });
                self.effect(Code::ControlBarrier, vec![scope.clone(), scope, semantics]);
            }
            Kind::Declare => {}
            kind => unreachable!("the passes leave no {kind:?} to emit"),
        }
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Operand {
        IdRef(self.module.constant(Type::I32, scope as u64))
    }

    pub(super) fn semantics(&mut self, semantics: MemorySemantics) -> Operand {
        IdRef(self.module.constant(Type::I32, semantics.bits().into()))
    }

    fn operation(&mut self, op: Op, args: &[Value], result: Value) {
        let mut operands = self.operands(args);
        let code = match op.spirv(self.kernel.values.ty(args[0])) {
            // Intel's GPU compiler (22.43) ends the process when it reads an `OpLogicalNot`.
            Spirv::Core(Code::LogicalNot) => {
                operands.push(IdRef(self.module.constant(Type::Bool, 0)));
                Code::LogicalEqual
            }
            Spirv::Core(code) => code,
            Spirv::Library(_) if self.is_vulkan() && op == Op::CountOnes => Code::BitCount,
            Spirv::Library(function) => {
                let function = if self.is_vulkan() { vulkan::function(op) as u32 } else { function as u32 };
                operands.splice(..0, [IdRef(self.module.library()), Operand::LiteralBit32(function)]);
                Code::ExtInst
            }
        };
        match op {
            Op::F16ToF32 | Op::F32ToF16 => return self.through_f16(op, operands, result),
            Op::Bf16ToF32 | Op::F32ToBf16 => {
                self.module.require(Capability::BFloat16ConversionINTEL);
                self.module.require_extension("SPV_INTEL_bfloat16_conversion");
            }
            Op::SDot | Op::UDot | Op::SUDot => {
                self.module.require(Capability::DotProduct);
                self.module.require(Capability::DotProductInput4x8BitPacked);
                self.module.require_extension("SPV_KHR_integer_dot_product");
                operands.push(PackedVectorFormat::PackedVectorFormat4x8Bit.into());
            }
            _ => {}
        }
        let saturates = matches!(op, Op::FToS | Op::FToU) && !self.is_vulkan();
        if saturates {
            operands = vec![self.without_nan(args[0])];
        }
        let id = self.define(result, code, operands);
        if saturates {
            self.module.decorate(id, Decoration::SaturatedConversion, None);
        }
        // Mesa merges a chain of conversions, and so skips a rounding, unless they are decorated too.
        let converts =
            matches!(op.signature(), Signature::IntToFloat | Signature::FloatToInt | Signature::FloatToFloat);
        if self.is_vulkan() && !self.kernel.fast_math && (converts || matches!(op.signature(), Signature::Float(_))) {
            self.module.decorate(id, Decoration::NoContraction, None);
        }
        if self.is_relaxed && matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv) {
            self.relax(id);
        }
    }

    /// Converts between an `F32` and the bits of an `f16`, by way of SPIR-V's own type for that.
    fn through_f16(&mut self, op: Op, operands: Vec<Operand>, result: Value) {
        let [first, second] =
            if op == Op::F16ToF32 { [Code::Bitcast, Code::FConvert] } else { [Code::FConvert, Code::Bitcast] };
        let ty = self.module.half(Half::F16);
        let half = self.temporary(first, ty, operands);
        self.define(result, second, vec![IdRef(half)]);
    }

    fn builtin(&mut self, builtin: Builtin, result: Value) {
        let (_, name) = Builtin::table(builtin.dimension().unwrap_or(0))
            .into_iter()
            .find(|row| row.0 == builtin)
            .expect("the table has every built-in");
        if self.is_vulkan() {
            return self.narrow_builtin(builtin, name, result);
        }
        let ty = if builtin.dimension().is_some() { self.module.ids(Type::I64) } else { self.module.ty(Type::I32) };
        let variable = vec![IdRef(self.module.builtin(name, ty))];
        match builtin.dimension() {
            Some(dimension) => {
                let all = self.temporary(Code::Load, ty, variable);
                self.define(result, Code::CompositeExtract, vec![IdRef(all), Operand::LiteralBit32(dimension.into())])
            }
            None => self.define(result, Code::Load, variable),
        };
    }
}
