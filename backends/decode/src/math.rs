//! The signatures of the `OpenCL.std` functions.

use crate::arithmetic::{Class, FLOAT, INT, NUMBER, WRONG_RESULT};
use crate::body::{Body, ResultId};
use crate::declarations::Definition;
use crate::error::{Result, malformed, require, unsupported};
use crate::words::Raw;
use crate::{Math, Operation, Type, TypeId, Types};

/// The type that an operand must have, relative to the result's. "As many" means one for each lane of the result.
#[derive(Clone, Copy)]
enum Expect {
    Same,
    /// As many 32-bit integers.
    Int32,
    /// As many integers of the same width.
    Mask,
    /// As many integers of half the width.
    Half,
    /// As many floats.
    Floats,
    /// A scalar or a vector whose element type is the result's.
    Vector,
    /// A pointer to the result's type.
    PointerToSame,
    /// A pointer to as many 32-bit integers.
    PointerToInt32,
}

impl Expect {
    fn admits(self, types: &Types, result: TypeId, ty: TypeId) -> bool {
        let same_lanes = types.lanes(ty).1 == types.lanes(result).1;
        let points_at =
            |inner: Self| types.pointer(ty).is_some_and(|(_, pointee)| inner.admits(types, result, pointee));
        match self {
            Self::Same => ty == result,
            Self::Int32 => same_lanes && *types.lane(ty) == Type::Int(32),
            Self::Mask => same_lanes && *types.lane(ty) == Type::Int(types.bits(result)),
            Self::Half => same_lanes && *types.lane(ty) == Type::Int(types.bits(result) / 2),
            Self::Floats => same_lanes && FLOAT(types.lane(ty)),
            Self::Vector => types.lanes(ty).0 == result,
            Self::PointerToSame => points_at(Self::Same),
            Self::PointerToInt32 => points_at(Self::Int32),
        }
    }
}

/// The type class of the result, and the type of each operand.
#[rustfmt::skip]
fn signature(function: Math) -> Option<(Class, &'static [Expect])> {
    use Expect::*;
    use Math::*;
    Some(match function {
        acos | acosh | acospi | asin | asinh | asinpi | atan | atanh | atanpi | cbrt | ceil | cos | cosh | cospi | erf
        | erfc | exp | exp2 | exp10 | expm1 | fabs | floor | lgamma | log | log2 | log10 | log1p | logb | rint | round
        | rsqrt | sin | sinh | sinpi | sqrt | tan | tanh | tanpi | tgamma | trunc | degrees | radians | sign
        | half_cos | half_exp | half_exp2 | half_exp10 | half_log | half_log2 | half_log10 | half_recip | half_rsqrt
        | half_sin | half_sqrt | half_tan | native_cos | native_exp | native_exp2 | native_exp10 | native_log
        | native_log2 | native_log10 | native_recip | native_rsqrt | native_sin | native_sqrt | native_tan
        | normalize | fast_normalize => (FLOAT, &[Same]),
        atan2 | atan2pi | copysign | fdim | fmax | fmin | fmod | hypot | maxmag | minmag | nextafter | pow | powr
        | remainder | half_divide | half_powr | native_divide | native_powr | fmax_common | fmin_common | step
        | cross => (FLOAT, &[Same, Same]),
        fma | mad | fclamp | mix | smoothstep => (FLOAT, &[Same, Same, Same]),
        ldexp | pown | rootn => (FLOAT, &[Same, Int32]),
        fract | modf | sincos => (FLOAT, &[Same, PointerToSame]),
        frexp | lgamma_r => (FLOAT, &[Same, PointerToInt32]),
        nan => (FLOAT, &[Mask]),
        ilogb => (|ty| *ty == Type::Int(32), &[Floats]),
        length | fast_length => (FLOAT, &[Vector]),
        distance | fast_distance => (FLOAT, &[Vector, Vector]),
        s_abs | u_abs | clz | ctz | popcount => (INT, &[Same]),
        s_abs_diff | u_abs_diff | s_add_sat | u_add_sat | s_sub_sat | u_sub_sat | s_hadd | u_hadd | s_rhadd | u_rhadd
        | s_max | u_max | s_min | u_min | s_mul_hi | u_mul_hi | s_mul24 | u_mul24 | rotate => (INT, &[Same, Same]),
        s_clamp | u_clamp | s_mad_hi | u_mad_hi | s_mad_sat | u_mad_sat | s_mad24 | u_mad24 => {
            (INT, &[Same, Same, Same])
        }
        s_upsample | u_upsample => (INT, &[Half, Half]),
        bitselect => (NUMBER, &[Same, Same, Same]),
        select => (NUMBER, &[Same, Same, Mask]),
        _ => return None,
    })
}

impl Body<'_> {
    pub fn math(&mut self, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Operation> {
        let (types, result) = (self.types(), result_id.ty);
        let Some(Definition::MathSet) = self.decoder.ids.get(&raw.word()?) else {
            return malformed("the instruction set was not imported");
        };
        if self.decoder.is_shader {
            return self.glsl(result, raw);
        }
        let function = raw.named("OpenCL.std function", Math::from_u32)?;
        if matches!(function, Math::vloadn | Math::vstoren) {
            let data = if function == Math::vstoren { Some(self.operand(raw)?) } else { None };
            require(data.is_none() || types[result] == Type::Void, WRONG_RESULT)?;
            let vector = data.map_or(result, |data| self.type_of(data));
            let (index, (pointer, _, pointee)) = (self.integer_operand(raw)?, self.pointer(raw)?);
            require(NUMBER(&types[pointee]) && types.lanes(vector).0 == pointee, "the pointee is not the element")?;
            return Ok(Operation::Math(function, data.into_iter().chain([index, pointer]).collect()));
        }

        let Some((class, expected)) = signature(function) else {
            return unsupported(format!("OpenCL.std {function:?}"));
        };
        require(class(types.lane(result)), WRONG_RESULT)?;
        require(function != Math::cross || matches!(types.lanes(result).1, 3 | 4), WRONG_RESULT)?;
        let operands = expected.iter().map(|expect| self.operand_where(raw, |ty| expect.admits(types, result, ty)));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        if let (Math::distance | Math::fast_distance, &[first, second]) = (function, &operands[..]) {
            require(self.type_of(first) == self.type_of(second), "an operand has the wrong type")?;
        }
        Ok(Operation::Math(function, operands))
    }
}
