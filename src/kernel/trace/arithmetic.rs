//! Operators and casts, with Rust's meaning in a release build.

use falx_ir::{Op, Type, Value};

use super::{Cause, Describe, Id, Operand, Overload, Traced, Tracer, Ty};

/// An operator with two operands, other than a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as in `std`")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
}

/// `-` or `!`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "named as in `std`")]
pub enum Unary {
    Neg,
    Not,
}

impl Tracer {
    /// `a op b`.
    #[track_caller]
    pub fn binary(&mut self, op: Binary, overload: Overload, a: Id, b: Id) -> Id {
        self.step(|t| match overload.only() {
            Some(function) => t.invoke(function, t.get_all(&[a, b])?),
            None => t.primitive(op, t.get(a)?, &t.get(b)?),
        })
    }

    /// `place op= b`.
    #[track_caller]
    pub fn compound(&mut self, op: Binary, overload: Overload, place: Id, b: Id) {
        self.attempt(|t| {
            let (place, b) = (t.get(place)?, t.get(b)?);
            if let Some(function) = overload.only() {
                let place = t.reference(place, true)?;
                return t.invoke(function, [place, b]).map(drop);
            }
            let (value, address) = (t.primitive(op, place.clone(), &b)?, t.address(place, true)?);
            t.store(value.ty, &address, value)
        });
    }

    /// `op a`.
    #[track_caller]
    pub fn unary(&mut self, op: Unary, overload: Overload, a: Id) -> Id {
        self.step(|t| match overload.only() {
            Some(function) => t.invoke(function, [t.get(a)?]),
            None => t.primitive_unary(op, t.get(a)?),
        })
    }

    pub(crate) fn primitive_unary(&mut self, op: Unary, a: Operand) -> Traced {
        if self.is_vector(&a) {
            return self.vector_unary(op, a);
        }
        if self.is_wide(a.ty) {
            return self.on_wide(a.ty, if op == Unary::Neg { "neg" } else { "not" }, [a]);
        }
        let a = self.peeled(a)?;
        if self.types.half(a.ty).is_some() {
            return self.apply([Op::FNeg; 2], std::slice::from_ref(&a), a.ty);
        }
        let (value, ty, _) = self.number(&a)?;
        let result = match op {
            Unary::Not => self.b.op(Op::Not, &[value]),
            Unary::Neg if ty.is_float() => self.b.op(Op::FNeg, &[value]),
            Unary::Neg => {
                let zero = self.b.constant(ty, 0);
                self.b.op(Op::Sub, &[zero, value])
            }
        };
        Ok(Operand::value(a.ty, result))
    }

    /// `value as ty`.
    #[track_caller]
    pub fn cast(&mut self, value: Id, ty: Describe) -> Id {
        self.step(|t| {
            let ty = ty(&mut t.types);
            t.convert(t.get(value)?, ty)
        })
    }

    /// The value, IR type and sign of a scalar behind any number of references. A float of 16 bits is widened.
    pub(crate) fn number(&mut self, operand: &Operand) -> Traced<(Value, Type, bool)> {
        let operand = self.peeled(operand.clone())?;
        let Some((ty, signed)) = self.types.scalar(operand.ty) else { return self.mismatch("this operand") };
        let value = self.scalar(&operand)?;
        Ok(match self.types.half(operand.ty) {
            Some(half) => (self.widen_half(half, value), Type::F32, true),
            None => (value, ty, signed),
        })
    }

    pub(crate) fn convert(&mut self, value: Operand, ty: Ty) -> Traced {
        if self.is_wide(value.ty) || self.is_wide(ty) {
            return self.convert_wide(value, ty);
        }
        let Some((to, to_signed)) = self.types.scalar(ty) else { return self.coerced(value, ty) };
        if value.ty == ty {
            return Ok(Operand::value(ty, self.scalar(&value)?));
        }
        let (value, from, signed) = self.number(&value)?;
        if let Some(half) = self.types.half(ty) {
            return Ok(Operand::value(ty, self.round_to_half(half, value, signed)));
        }
        let result = match (from.is_float(), to.is_float()) {
            _ if from == to => value,
            (false, false) => self.b.resize(value, signed, to),
            (false, true) => {
                let value = if from == Type::Bool { self.b.resize(value, false, Type::I32) } else { value };
                self.b.convert(if signed { Op::SToF } else { Op::UToF }, value, to)
            }
            (true, false) => self.b.convert(if to_signed { Op::FToS } else { Op::FToU }, value, to),
            (true, true) => self.b.convert(Op::FConvert, value, to),
        };
        Ok(Operand::value(ty, result))
    }

    /// Emits one IR operation on scalars, with a result of type `ty`. The first argument's sign picks the opcode.
    pub(crate) fn apply(&mut self, [signed, unsigned]: [Op; 2], args: &[Operand], ty: Ty) -> Traced {
        if self.is_wide(args[0].ty) {
            let name = match unsigned {
                Op::CountOnes => "count_ones",
                Op::LeadingZeros => "leading_zeros",
                _ => "high_product",
            };
            return self.on_wide(args[0].ty, name, args.iter().cloned());
        }
        let (op, half) = (if self.number(&args[0])?.2 { signed } else { unsigned }, self.types.half(args[0].ty));
        let args = args.iter().map(|arg| self.scalar(arg)).collect::<Traced<Vec<Value>>>()?;
        if let Some(half) = half {
            return Ok(Operand::value(ty, self.on_halves(half, op, &args)));
        }
        let result = self.b.op(op, &args);
        match self.types.scalar(ty) {
            Some((to, _)) if to.is_int() => Ok(Operand::value(ty, self.b.resize(result, false, to))),
            _ => Ok(Operand::value(ty, result)),
        }
    }

    /// Reinterprets the bits of a scalar as another type of the same size.
    pub(crate) fn transmute(&mut self, value: &Operand, ty: Ty) -> Traced {
        let Some((to, _)) = self.types.scalar(ty) else { return self.mismatch("this conversion") };
        let value = self.scalar(value)?;
        let bits = self.b.to_bits(value);
        Ok(Operand::value(ty, self.b.reinterpret(bits, to)))
    }

    pub(crate) fn primitive(&mut self, op: Binary, a: Operand, b: &Operand) -> Traced {
        if self.is_vector(&a) || self.is_vector(b) {
            return self.vector_binary(op, a, b);
        }
        let (a, mut b) = (self.peeled(a)?, b.clone());
        if matches!(op, Binary::Shl | Binary::Shr) && (self.is_wide(a.ty) || self.is_wide(b.ty)) {
            let count = self.types.of::<u32>();
            b = self.convert(b, count)?;
        }
        if self.is_wide(a.ty) {
            let name = ["add", "sub", "mul", "div", "rem", "bitand", "bitor", "bitxor", "shl", "shr"][op as usize];
            return self.on_wide(a.ty, name, [a, b]);
        }
        let ((left, ty, signed), mut right) = (self.number(&a)?, self.number(&b)?.0);
        let pick = |float: Op, signed_int: Op, unsigned_int: Op| match (ty.is_float(), signed) {
            (true, _) => float,
            (false, true) => signed_int,
            (false, false) => unsigned_int,
        };
        let instruction = match op {
            Binary::Add => pick(Op::FAdd, Op::Add, Op::Add),
            Binary::Sub => pick(Op::FSub, Op::Sub, Op::Sub),
            Binary::Mul => pick(Op::FMul, Op::Mul, Op::Mul),
            Binary::Div => pick(Op::FDiv, Op::SDiv, Op::UDiv),
            Binary::Rem => pick(Op::FRem, Op::SRem, Op::URem),
            Binary::BitAnd => Op::And,
            Binary::BitOr => Op::Or,
            Binary::BitXor => Op::Xor,
            Binary::Shl => Op::Shl,
            Binary::Shr if signed => Op::SShr,
            Binary::Shr => Op::UShr,
        };
        match op {
            Binary::Shl | Binary::Shr => {
                let count = self.b.resize(right, false, ty);
                right = self.b.op_with(Op::And, count, u64::from(ty.bits()) - 1);
            }
            Binary::Div | Binary::Rem if ty.is_int() => right = self.divisor(left, right, signed),
            _ => {}
        }
        let result = self.b.op(instruction, &[left, right]);
        Ok(Operand::value(a.ty, self.types.half(a.ty).map_or(result, |half| self.round_to_half(half, result, true))))
    }

    /// Checks that `left` can be divided by `right`, and returns the checked `right`.
    fn divisor(&mut self, left: Value, right: Value, signed: bool) -> Value {
        let is_not_zero = self.b.op_with(Op::Ne, right, 0);
        let checked = self.check(Cause::Plain("divided by zero"), is_not_zero, right, &[]);
        if !signed {
            return checked;
        }
        let min = 1 << (self.b.ty(left).bits() - 1);
        let escapes = [self.b.op_with(Op::Ne, left, min), self.b.op_with(Op::Ne, right, u64::MAX)];
        let fits = self.b.op(Op::Or, &escapes);
        self.check(Cause::Plain("overflowed in a division of the least integer by -1"), fits, checked, &[])
    }
}
