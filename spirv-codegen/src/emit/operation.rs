//! The instructions that touch no memory.

use rspirv::dr::Operand::{self, IdRef};
use spirv::{Capability, Decoration, FPFastMathMode, MemorySemantics, Op as Code, PackedVectorFormat, Scope, Word};

use super::Emitter;
use falx_ir::{Builtin, Half, Inst, Kind, Op, Spirv, Type, Value};

impl Emitter<'_> {
    /// Emits any instruction but a construct.
    pub(super) fn simple(&mut self, inst: &Inst) {
        if inst.kind.is_access() || inst.kind.is_collective() {
            self.at(self.kernel.line(inst.location));
        }
        match inst.kind {
            Kind::Op(Op::Copy) => {}
            Kind::Op(Op::Element) => drop(self.elements.insert(inst.results[0], [inst.args[0], inst.args[1]])),
            Kind::Op(Op::Fma) if self.is_relaxed => self.multiply_and_add(&inst.args, inst.results[0]),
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
                let memories = MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::CROSS_WORKGROUP_MEMORY;
                let semantics = self.semantics(MemorySemantics::SEQUENTIALLY_CONSISTENT | memories);
                let scope = self.scope(if inst.kind == Kind::Barrier { Scope::Workgroup } else { Scope::Subgroup });
                self.effect(Code::ControlBarrier, vec![scope.clone(), scope, semantics]);
            }
            Kind::Declare => {}
            kind => unreachable!("the passes leave no {kind:?} to emit"),
        }
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Operand {
        Operand::IdScope(self.module.constant(Type::I32, scope as u64))
    }

    pub(super) fn semantics(&mut self, semantics: MemorySemantics) -> Operand {
        Operand::IdMemorySemantics(self.module.constant(Type::I32, semantics.bits().into()))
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
            Spirv::Library(function) => {
                operands.splice(..0, [IdRef(self.module.library()), Operand::LiteralExtInstInteger(function as u32)]);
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
        let saturates = matches!(op, Op::FToS | Op::FToU);
        if saturates {
            operands = vec![self.without_nan(args[0])];
        }
        let id = self.define(result, code, operands);
        if saturates {
            self.module.decorate(id, Decoration::SaturatedConversion, None);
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

    /// Allows everything but assuming finite values, which would change what casts and comparisons mean.
    fn relax(&mut self, id: Word) {
        let mode = FPFastMathMode::NSZ
            | FPFastMathMode::ALLOW_RECIP
            | FPFastMathMode::ALLOW_CONTRACT
            | FPFastMathMode::ALLOW_REASSOC;
        self.module.require(Capability::FPFastMathModeINTEL);
        self.module.require_extension("SPV_INTEL_fp_fast_math_mode");
        self.module.decorate(id, Decoration::FPFastMathMode, Some(mode.into()));
    }

    /// Emits a multiply-add as two relaxed instructions. As a call it would have masked operands, which slows a loop.
    fn multiply_and_add(&mut self, args: &[Value], result: Value) {
        let (ty, factors) = (self.module.ty(self.kernel.values.ty(result)), self.operands(&args[..2]));
        let product = self.temporary(Code::FMul, ty, factors);
        let terms = vec![IdRef(product), IdRef(self.id(args[2]))];
        let sum = self.define(result, Code::FAdd, terms);
        [product, sum].into_iter().for_each(|id| self.relax(id));
    }

    /// The float, with zero for NaN. Once Intel's CPU compiler has vectorised a saturated conversion, it may turn NaN
    /// into an integer with its top bit set.
    fn without_nan(&mut self, float: Value) -> Operand {
        let (ty, value) = (self.kernel.values.ty(float), IdRef(self.id(float)));
        let (boolean, zero) = (self.module.ty(Type::Bool), IdRef(self.module.constant(ty, 0)));
        let is_nan = self.temporary(Code::FUnordNotEqual, boolean, vec![value.clone(), value.clone()]);
        let ty = self.module.ty(ty);
        IdRef(self.temporary(Code::Select, ty, vec![IdRef(is_nan), zero, value]))
    }

    fn builtin(&mut self, builtin: Builtin, result: Value) {
        let (_, name) = Builtin::table(builtin.dimension().unwrap_or(0))
            .into_iter()
            .find(|row| row.0 == builtin)
            .expect("the table has every built-in");
        let ty = if builtin.dimension().is_some() { self.module.ids() } else { self.module.ty(Type::I32) };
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
