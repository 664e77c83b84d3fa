//! Floats of 16 bits and packed dot products. In OpenCL C there is only `f16`.
//!
//! A sum, difference or product of two 16-bit floats is the same whether it is rounded at once or by way of `f32`, so
//! that pattern becomes one call. The steps that it leaves unused are printed too, and the compiler drops them.

use std::collections::HashMap;

use falx_ir::{Half, Kernel, Kind, Op, Payloads, Signature, Type, Value};

use crate::Dialect;
use crate::printer::Printer;

/// The functions that the expressions call.
pub(crate) fn prelude(dialect: Dialect) -> &'static str {
    dialect.pick(include_str!("packed.cl"), include_str!("packed.cu"))
}

/// Whether a kernel has an operation that this module prints.
pub(crate) fn is_needed(kernel: &Kernel) -> bool {
    let mut found = false;
    kernel.body.walk(&mut |inst| {
        found |= matches!(inst.kind, Kind::Op(op) if Half::converted_by(op).is_some() || dot_function(op).is_some());
    });
    found
}

fn dot_function(op: Op) -> Option<&'static str> {
    match op {
        Op::SDot => Some("signed_dot"),
        Op::UDot => Some("unsigned_dot"),
        Op::SUDot => Some("mixed_dot"),
        _ => None,
    }
}

/// Where a kernel's values come from.
pub(crate) struct Origins {
    /// The operation that gives each value, with its first and last operands.
    definitions: HashMap<Value, (Op, [Value; 2])>,
}

impl Origins {
    pub fn of(kernel: &Kernel) -> Self {
        let mut definitions = HashMap::new();
        kernel.body.walk(&mut |inst| {
            if let Kind::Op(op) = inst.kind {
                definitions.insert(inst.results[0], (op, [inst.args[0], inst.args[inst.args.len() - 1]]));
            }
        });
        Self { definitions }
    }
}

impl Printer<'_> {
    /// The expression for `op`, if it is one that this module prints or a sum that takes in a dot product.
    pub fn packed_operation(&self, op: Op, args: &[Value], result: Value) -> Option<String> {
        let origins = self.origins.as_ref()?;
        let dot = |(op, [a, b]): (Op, [Value; 2]), sum: String| {
            Some(format!("{}({}, {}, {sum})", dot_function(op)?, self.value(a), self.value(b)))
        };
        match op.signature() {
            Signature::PackedDot => dot((op, [args[0], args[1]]), "0u".into()),
            Signature::FromHalf => {
                Some(self.conversion("widen", Half::converted_by(op)?, args[0], self.payloads.may_be_seen(result)))
            }
            Signature::ToHalf => {
                let (half, source) = (Half::converted_by(op)?, origins.definitions.get(&args[0]).copied());
                let has_payload = !source.is_some_and(|(op, _)| Payloads::are_ignored_by(op));
                let arithmetic = source.and_then(|(op, operands)| self.half_arithmetic(half, op, operands));
                arithmetic.or_else(|| Some(self.conversion("narrow", half, args[0], has_payload)))
            }
            _ if op == Op::Add => [[args[0], args[1]], [args[1], args[0]]]
                .into_iter()
                .find_map(|[product, sum]| dot(*origins.definitions.get(&product)?, self.value(sum))),
            _ => None,
        }
    }

    fn conversion(&self, direction: &str, half: Half, value: Value, keeps_payload: bool) -> String {
        let variant = if keeps_payload { "_with_payload" } else { "" };
        format!("{direction}_{}{variant}({})", suffix(half), self.value(value))
    }

    /// `op` as an instruction on 16 bits, if there is one and both operands are such floats.
    fn half_arithmetic(&self, half: Half, op: Op, [a, b]: [Value; 2]) -> Option<String> {
        let name = match op {
            Op::FAdd => "add",
            Op::FSub => "sub",
            Op::FMul => "mul",
            _ => return None,
        };
        Some(format!("{name}_{}({}, {})", suffix(half), self.as_half(half, a)?, self.as_half(half, b)?))
    }

    /// The bits of the 16-bit float that an `f32` is known to equal.
    fn as_half(&self, half: Half, value: Value) -> Option<String> {
        if let Some(bits) = self.kernel.values.bits(value) {
            let narrow = half.narrow(bits as u32);
            return (u64::from(half.widen(narrow)) == bits).then(|| self.literal(Type::I16, narrow.into()));
        }
        let &(op, [source, _]) = self.origins.as_ref()?.definitions.get(&value)?;
        (op == half.widening()).then(|| self.value(source))
    }
}

fn suffix(half: Half) -> &'static str {
    ["f16", "bf16"][half as usize]
}
