//! Operations on scalars.

use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::immediates::{Ieee32, Ieee64};
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData};

use super::{Emitter, scalar_type};
use falx_ir::{Op, Type};

/// The functions that Cranelift calls where a processor lacks the instruction.
pub(super) fn library() -> impl Iterator<Item = (&'static str, *const u8)> {
    macro_rules! functions {
        ($($name:literal => $float:ident::$method:ident($($operand:ident),*),)*) => {[$({
            extern "C" fn entry($($operand: $float),*) -> $float {
                $float::$method($($operand),*)
            }
            ($name, entry as *const u8)
        }),*]};
    }
    let functions = functions! {
        "ceilf" => f32::ceil(x),
        "ceil" => f64::ceil(x),
        "floorf" => f32::floor(x),
        "floor" => f64::floor(x),
        "truncf" => f32::trunc(x),
        "trunc" => f64::trunc(x),
        "nearbyintf" => f32::round_ties_even(x),
        "nearbyint" => f64::round_ties_even(x),
        "fmaf" => f32::mul_add(x, y, z),
        "fma" => f64::mul_add(x, y, z),
    };
    functions.into_iter()
}

impl Emitter<'_> {
    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> ir::Value {
        match ty {
            Type::F32 => self.b.ins().f32const(Ieee32::with_bits(bits as u32)),
            Type::F64 => self.b.ins().f64const(Ieee64::with_bits(bits)),
            _ => self.b.ins().iconst(scalar_type(ty), bits as i64),
        }
    }

    /// The same bits as another type.
    pub(super) fn cast(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        if self.b.func.dfg.value_type(value) == to {
            return value;
        }
        self.b.ins().bitcast(to, MemFlagsData::new().with_endianness(ir::Endianness::Little), value)
    }

    /// An operation on scalars that gives a `ty`.
    pub(super) fn operation(&mut self, op: Op, ty: Type, args: &[ir::Value]) -> ir::Value {
        let (to, a, ins) = (scalar_type(ty), args[0], self.b.ins());
        match op {
            Op::Not if ty == Type::Bool => ins.bxor_imm_u(a, 1),
            Op::Select => ins.select(a, args[1], args[2]),
            Op::UExtend => ins.uextend(to, a),
            Op::SExtend => ins.sextend(to, a),
            Op::Truncate => ins.ireduce(to, a),
            Op::FConvert if ty == Type::F64 => ins.fpromote(to, a),
            Op::FConvert => ins.fdemote(to, a),
            Op::CopySign => ins.fcopysign(a, args[1]),
            _ => self.plain_operation(op, to, args),
        }
    }

    /// Emits a comparison, negated if `truth` is false.
    pub(super) fn comparison(&mut self, op: Op, [a, b]: [ir::Value; 2], truth: bool) -> ir::Value {
        fn chosen<C: CondCode>(code: C, truth: bool) -> C {
            if truth { code } else { code.complement() }
        }
        let ins = self.b.ins();
        match op {
            Op::Eq => ins.icmp(chosen(IntCC::Equal, truth), a, b),
            Op::ULt => ins.icmp(chosen(IntCC::UnsignedLessThan, truth), a, b),
            Op::SLt => ins.icmp(chosen(IntCC::SignedLessThan, truth), a, b),
            Op::FEq => ins.fcmp(chosen(FloatCC::Equal, truth), a, b),
            Op::FLt => ins.fcmp(chosen(FloatCC::LessThan, truth), a, b),
            _ => ins.fcmp(chosen(FloatCC::LessThanOrEqual, truth), a, b),
        }
    }

    /// An operation that is one instruction, on scalars and on registers of lanes alike.
    pub(super) fn plain_operation(&mut self, op: Op, to: ir::Type, args: &[ir::Value]) -> ir::Value {
        let (a, b, ins) = (args[0], *args.get(1).unwrap_or(&args[0]), self.b.ins());
        match op {
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::UDiv => ins.udiv(a, b),
            Op::SDiv => ins.sdiv(a, b),
            Op::URem => ins.urem(a, b),
            Op::SRem => ins.srem(a, b),
            Op::And => ins.band(a, b),
            Op::Or => ins.bor(a, b),
            Op::Xor => ins.bxor(a, b),
            Op::Not => ins.bnot(a),
            Op::Shl => ins.ishl(a, b),
            Op::UShr => ins.ushr(a, b),
            Op::SShr => ins.sshr(a, b),
            Op::UMin => ins.umin(a, b),
            Op::SMin => ins.smin(a, b),
            Op::UMax => ins.umax(a, b),
            Op::SMax => ins.smax(a, b),
            Op::UMulHi => ins.umulhi(a, b),
            Op::SMulHi => ins.smulhi(a, b),
            Op::CountOnes => ins.popcnt(a),
            Op::LeadingZeros => ins.clz(a),
            Op::Eq | Op::ULt | Op::SLt | Op::FEq | Op::FLt | Op::FLe => self.comparison(op, [a, b], true),
            Op::UToF => ins.fcvt_from_uint(to, a),
            Op::SToF => ins.fcvt_from_sint(to, a),
            Op::FToU => ins.fcvt_to_uint_sat(to, a),
            Op::FToS => ins.fcvt_to_sint_sat(to, a),
            Op::FAdd => ins.fadd(a, b),
            Op::FSub => ins.fsub(a, b),
            Op::FMul => ins.fmul(a, b),
            Op::FDiv => ins.fdiv(a, b),
            Op::FNeg => ins.fneg(a),
            Op::FAbs => ins.fabs(a),
            Op::Fma => ins.fma(a, b, args[2]),
            Op::Floor => ins.floor(a),
            Op::Ceil => ins.ceil(a),
            Op::Trunc => ins.trunc(a),
            Op::RoundEven => ins.nearest(a),
            Op::Sqrt => ins.sqrt(a),
            Op::Copy | Op::Bitcast => self.cast(a, to),
            _ => unreachable!("{op:?} needs a case here or in `legalize`"),
        }
    }
}
