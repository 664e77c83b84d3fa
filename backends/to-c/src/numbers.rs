//! Each operation as a C expression. The variable that takes the expression truncates it to its width.

use falx_ir::{Op, Spirv, Type, Value};

use crate::Dialect;
use crate::printer::Printer;

impl Printer<'_> {
    fn signed(&self, value: Value) -> String {
        format!("(i{}){}", self.ty(value).bits(), self.value(value))
    }

    /// C would promote a narrow integer to `int`, which can overflow. So it is widened to `u32` first.
    fn unsigned(&self, value: Value) -> String {
        format!("{}{}", if matches!(self.ty(value), Type::I8 | Type::I16) { "(u32)" } else { "" }, self.value(value))
    }

    /// One lane of a vector.
    pub fn lane(&self, vector: Value, lane: Value) -> String {
        let letter = ["x", "y", "z", "w"][self.kernel.values.bits(lane).unwrap_or(0) as usize];
        format!("({}).{letter}", self.value(vector))
    }

    /// The expression for `op`.
    pub fn operation(&self, op: Op, args: &[Value], result: Value) -> String {
        use Op::*;
        let ty = self.ty(result);
        let (first, second) = (args[0], args[args.len().min(2) - 1]);
        let ([a, b], [sa, sb]) =
            ([first, second].map(|it| self.unsigned(it)), [first, second].map(|it| self.signed(it)));
        let (name, bits) = (self.dialect.type_name(ty), self.ty(first).bits());
        let pick = |opencl: &'static str, cuda: &'static str| self.dialect.pick(opencl, cuda);
        match op {
            Copy => a,
            Select => format!("{a} ? {} : {}", self.value(second), self.value(args[2])),
            Extract => self.lane(first, second),

            Add if ty == Type::I16 => format!("in_32_bits({a} + {b})"),
            Sub if ty == Type::I16 => format!("in_32_bits({a} - {b})"),
            Mul if ty == Type::I16 => format!("in_32_bits({a} * {b})"),
            Add | FAdd => format!("{a} + {b}"),
            Sub | FSub => format!("{a} - {b}"),
            Mul | FMul => format!("{a} * {b}"),
            UDiv | FDiv => format!("{a} / {b}"),
            URem => format!("{a} % {b}"),
            SDiv => format!("{sa} / {sb}"),
            SRem => format!("{sa} % {sb}"),
            And => format!("{a} & {b}"),
            Or => format!("{a} | {b}"),
            Xor => format!("{a} ^ {b}"),
            Not => format!("{}{a}", if ty == Type::Bool { '!' } else { '~' }),
            Shl => format!("{a} << {b}"),
            UShr => format!("{a} >> {b}"),
            SShr => format!("{sa} >> {sb}"),
            UMin => format!("{a} < {b} ? {a} : {b}"),
            UMax => format!("{a} < {b} ? {b} : {a}"),
            SMin => format!("{sa} < {sb} ? {sa} : {sb}"),
            SMax => format!("{sa} < {sb} ? {sb} : {sa}"),
            UMulHi if bits == 64 => format!("{}({a}, {b})", pick("mul_hi", "__umul64hi")),
            SMulHi if bits == 64 => format!("{}({sa}, {sb})", pick("mul_hi", "__mul64hi")),
            UMulHi => format!("(u64){a} * {b} >> {bits}"),
            SMulHi => format!("(i64){sa} * {sb} >> {bits}"),
            CountOnes => format!("{}({a})", pick("popcount", if bits == 64 { "__popcll" } else { "__popc" })),
            LeadingZeros if bits == 64 => format!("{}({a})", pick("clz", "__clzll")),
            LeadingZeros => format!("{}({a}) - {}", pick("clz", "__clz"), 32 - bits),

            Eq | FEq => format!("{a} == {b}"),
            Ne | FNe => format!("{a} != {b}"),
            ULt | FLt => format!("{a} < {b}"),
            ULe | FLe => format!("{a} <= {b}"),
            SLt => format!("{sa} < {sb}"),
            SLe => format!("{sa} <= {sb}"),

            UExtend | Truncate | UToF | FConvert => format!("({name}){a}"),
            SExtend | SToF => format!("({name}){sa}"),
            FToS | FToU => self.saturating_cast(first, op == FToS, ty),
            Bitcast => self.dialect.reinterpret(ty, &a),

            // NVIDIA's instructions for these change a NaN's payload, so they work on the bits if that could be seen.
            // Otherwise they are free, as part of the instruction that uses them.
            FNeg if self.dialect == Dialect::Cuda && !self.payloads.may_be_seen(result) => format!("-{a}"),
            FAbs if self.dialect == Dialect::Cuda && !self.payloads.may_be_seen(result) => self.call(op, args, ty),
            FNeg | FAbs | CopySign => {
                let [a, b] = [a, b].map(|float| self.dialect.reinterpret(ty.as_int(), &float));
                let sign = self.literal(ty.as_int(), ty.sign_bit());
                let bits = match op {
                    FNeg => format!("{a} ^ {sign}"),
                    FAbs => format!("{a} & ~{sign}"),
                    _ => format!("({a} & ~{sign}) | ({b} & {sign})"),
                };
                self.dialect.reinterpret(ty, &bits)
            }
            // An `f32` cannot hold every exponent, and CUDA's own power of an integer is a loose product.
            PowInt if self.dialect == Dialect::Cuda => format!("({name})pow((f64){a}, (f64){sb})"),
            PowInt => format!("pown({a}, {sb})"),
            Gamma if self.dialect != Dialect::Cuda => format!("gamma_{name}({a})"),
            // Floats this large are whole already. PoCL drops the code that follows its `rint` of such a constant.
            Floor | Ceil | Trunc | Round | RoundEven if self.dialect != Dialect::Cuda => {
                let whole = if ty == Type::F32 { "8388608.0f" } else { "4503599627370496.0" };
                format!("fabs({a}) < {whole} ? {} : {a}", self.call(op, args, ty))
            }
            _ => self.call(op, args, ty),
        }
    }

    /// A float function, which has the same name in both languages as in `OpenCL.std`.
    fn call(&self, op: Op, args: &[Value], ty: Type) -> String {
        let (Spirv::Library(function), true) = (op.spirv(ty), ty.is_float()) else {
            unreachable!("{op:?} needs a case")
        };
        let args: Vec<String> = args.iter().map(|&arg| self.value(arg)).collect();
        format!("{function:?}{}({})", self.dialect.pick("", if ty == Type::F32 { "f" } else { "" }), args.join(", "))
    }

    /// Converts a float to an integer as Rust's `as` does.
    fn saturating_cast(&self, float: Value, is_signed: bool, to: Type) -> String {
        let (from, x, name, bits) = (self.ty(float), self.value(float), self.dialect.type_name(to), to.bits());
        let (letter, least, greatest) =
            if is_signed { ('i', to.sign_bit(), to.mask() / 2) } else { ('u', 0, to.mask()) };
        // Each bound is zero or a power of two, and so is exact as a float.
        let bounds = [0.0 - least as f64, (u128::from(greatest) + 1) as f64];
        let [low, high] = bounds.map(|bound| self.literal(from, from.float_bits(bound)));
        let [least, greatest, zero] = [least, greatest, 0].map(|bits| self.literal(to, bits));
        format!(
            "{x} >= {high} ? {greatest} : {x} > {low} ? ({name})({letter}{bits}){x} : {x} <= {low} ? {least} : {zero}"
        )
    }
}
