//! Legalisation: builds every operation from the operations and the types that `emit` has instructions for.

use falx_ir::{Op, Type, Value, ValueList};

use super::Kind;
use super::lower::Lowering;

impl Lowering {
    /// An operation that gives a boolean, or the type of its last operand.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = if op.is_test() { Type::Bool } else { self.kernel.ty(args[args.len() - 1]) };
        self.define(Kind::Op(op), ty, args)
    }

    pub fn op_with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        if matches!((op, bits), (Op::Add, 0) | (Op::Mul, 1)) {
            return value;
        }
        let constant = self.kernel.constant(self.kernel.ty(value), bits);
        self.op(op, &[value, constant])
    }

    /// The negation of a test.
    fn not(&mut self, test: Op, args: &[Value]) -> Value {
        let test = self.op(test, args);
        self.op(Op::Not, &[test])
    }

    /// The value that holds an integer of the source, with its sign extended into the spare bits.
    fn signed(&mut self, source: Value) -> Value {
        let (value, ty) = (self.value(source), self.kernel.ty(source));
        if !matches!(ty, Type::I8 | Type::I16) {
            return value;
        }
        let high = self.op_with(Op::Shl, value, (32 - ty.bits()).into());
        self.op_with(Op::SShr, high, (32 - ty.bits()).into())
    }

    /// Clears the spare bits of a value that holds a `ty`.
    fn wrapped(&mut self, value: Value, ty: Type) -> Value {
        if matches!(ty, Type::I8 | Type::I16) { self.op_with(Op::And, value, ty.mask()) } else { value }
    }

    /// Lowers `op`, whose operands and result are values of the source.
    pub fn operation(&mut self, op: Op, operands: &[Value], result: Value) -> Value {
        use Op::*;
        let signed_operands = match op {
            SDiv | SRem | SMin | SMax | SMulHi | SLt | SLe => 2,
            SShr | SExtend | SToF => 1,
            _ => 0,
        };
        let operand =
            |(k, &source): (usize, &Value)| if k < signed_operands { self.signed(source) } else { self.value(source) };
        let args: ValueList = operands.iter().enumerate().map(operand).collect();
        let (a, b, from) = (args[0], args[args.len() - 1], self.kernel.ty(operands[0]));
        let (ty, held) = (self.kernel.ty(result), self.held_type(result));
        let value = match op {
            Copy => return a,
            // These leave the spare bits clear.
            Select | UDiv | URem | And | Or | Xor | UShr => return self.op(op, &args),
            F32ToF16 => return self.define(Kind::Op(op), held, &args),
            LeadingZeros => {
                let zeros = self.op(op, &args);
                return self.op_with(Sub, zeros, (held.bits() - ty.bits()).into());
            }
            UMulHi | SMulHi if ty != held => {
                let product = self.op(Mul, &args);
                self.op_with(UShr, product, ty.bits().into())
            }

            Eq if from == Type::Bool => self.not(Xor, &args),
            Ne if from == Type::Bool => self.op(Xor, &args),
            Ne => self.not(Eq, &args),
            FNe => self.not(FEq, &args),
            SLe => self.not(SLt, &[b, a]),
            ULe => self.not(ULt, &[b, a]),

            UExtend | SExtend | Truncate if self.kernel.ty(a) == held => a,
            UToF if from.bits() < 32 => self.define(Kind::Op(SToF), held, &args),
            FToS | FToU if ty != held => {
                let (wide, most) = (self.define(Kind::Op(FToS), held, &args), ty.mask() >> u32::from(op == FToS));
                let capped = self.op_with(SMin, wide, most);
                self.op_with(SMax, capped, if op == FToS { !most } else { 0 })
            }
            UExtend | SExtend | Truncate | UToF | SToF | FToS | FToU | FConvert | F16ToF32 | Bitcast => {
                self.define(Kind::Op(op), held, &args)
            }

            _ if ty.is_float() => self.float_operation(op, &args, ty),
            _ => self.op(op, &args),
        };
        self.wrapped(value, ty)
    }

    fn float_operation(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        use Op::*;
        let (a, b) = (args[0], args[args.len() - 1]);
        match (op, self.products.get(&a).copied(), self.products.get(&b).copied()) {
            (FAdd, Some([x, y]), _) => self.op(Fma, &[x, y, b]),
            (FAdd, _, Some([x, y])) => self.op(Fma, &[x, y, a]),
            (FSub, _, Some([x, y])) => {
                let x = self.op(FNeg, &[x]);
                self.op(Fma, &[x, y, a])
            }
            (FMul, ..) => {
                let product = self.op(FMul, args);
                self.products.extend(self.contracts.then_some((product, [a, b])));
                product
            }
            (FMin | FMax, ..) => {
                let prefers_b = self.op(FLt, &if op == FMin { [b, a] } else { [a, b] });
                let (chosen, is_number) = (self.op(Select, &[prefers_b, b, a]), self.op(FEq, &[a, a]));
                self.op(Select, &[is_number, chosen, b])
            }
            _ if op == FRem || op.is_inexact() => self.define(Kind::Math(op), ty, args),
            _ => self.op(op, args),
        }
    }
}
