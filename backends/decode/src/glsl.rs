//! The `GLSL.std.450` functions that Falx uses, each as the `OpenCL.std` function that does the same.

use spirv::GlslStd450Op as Glsl;

use crate::arithmetic::{Class, FLOAT, FLOAT_32, INT, INT_32, WRONG_RESULT};
use crate::body::Body;
use crate::error::{Result, require, unsupported};
use crate::words::Raw;
use crate::{Math, Operation, TypeId, UnaryOp};

/// The function, the types that it takes, and the number of its operands.
fn counterpart(function: Glsl) -> Option<(Math, Class, usize)> {
    Some(match function {
        Glsl::SAbs => (Math::s_abs, INT, 1),
        Glsl::SMin => (Math::s_min, INT, 2),
        Glsl::UMin => (Math::u_min, INT, 2),
        Glsl::SMax => (Math::s_max, INT, 2),
        Glsl::UMax => (Math::u_max, INT, 2),
        Glsl::FAbs => (Math::fabs, FLOAT, 1),
        Glsl::Floor => (Math::floor, FLOAT, 1),
        Glsl::Ceil => (Math::ceil, FLOAT, 1),
        Glsl::Trunc => (Math::trunc, FLOAT, 1),
        Glsl::RoundEven => (Math::rint, FLOAT, 1),
        Glsl::Fma => (Math::fma, FLOAT, 3),
        Glsl::NMin => (Math::fmin, FLOAT, 2),
        Glsl::NMax => (Math::fmax, FLOAT, 2),
        Glsl::Sqrt => (Math::sqrt, FLOAT, 1),
        Glsl::InverseSqrt => (Math::rsqrt, FLOAT, 1),
        Glsl::Exp => (Math::exp, FLOAT_32, 1),
        Glsl::Exp2 => (Math::exp2, FLOAT_32, 1),
        Glsl::Log => (Math::log, FLOAT_32, 1),
        Glsl::Log2 => (Math::log2, FLOAT_32, 1),
        Glsl::Sin => (Math::sin, FLOAT_32, 1),
        Glsl::Cos => (Math::cos, FLOAT_32, 1),
        _ => return None,
    })
}

impl Body<'_> {
    /// The rest of a shader's `OpExtInst`, after its set.
    pub fn glsl(&mut self, result: TypeId, raw: &mut Raw<'_>) -> Result<Operation> {
        let (lane, function) = (self.types().lane(result), raw.named("GLSL.std.450 function", Glsl::from_u32)?);
        if function == Glsl::FindUMsb {
            require(INT_32(lane), WRONG_RESULT)?;
            return Ok(Operation::Unary(UnaryOp::HighestBit, self.operand_of(raw, result)?));
        }
        let Some((function, class, count)) = counterpart(function) else {
            return unsupported(format!("GLSL.std.450 {function:?}"));
        };
        require(class(lane), WRONG_RESULT)?;
        Ok(Operation::Math(function, (0..count).map(|_| self.operand_of(raw, result)).collect::<Result<_>>()?))
    }
}
