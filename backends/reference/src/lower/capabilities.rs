//! Checks that the device has the capabilities that a module needs.

use falx_hal::{Capabilities, DeviceInfo, Environment, Error, Result};
use falx_spirv_decode::{Capability, Conversion, Instruction, Module, Number, Operation, Type, ValueId};

pub(super) const ANY_SUB_GROUPS: Capabilities = Capabilities::SUB_GROUPS.union(Capabilities::INTEL_SUB_GROUPS);

/// Fails unless the device has at least one of the capabilities in `any`.
pub(super) fn need(device: &DeviceInfo, kernel: &str, any: Capabilities, what: &str) -> Result<()> {
    if device.capabilities.intersects(any) {
        return Ok(());
    }
    let why = format!("kernel `{kernel}` needs {what}, which this device lacks");
    Err(if device.environment == Environment::Vulkan { Error::Unsupported(why) } else { Error::Build(why) })
}

pub(super) fn check_declared(module: &Module, kernel: &str, device: &DeviceInfo) -> Result<()> {
    let (major, minor) = module.version;
    if (major, minor) > (device.spirv_version.major, device.spirv_version.minor) {
        return Err(Error::Unsupported(format!("SPIR-V {major}.{minor}")));
    }
    if module.types.iter().any(|ty| *ty == Type::Float(64)) {
        need(device, kernel, Capabilities::F64, "f64")?;
    }
    module.capabilities.iter().try_for_each(|capability| {
        let any = match capability {
            Capability::Float64 => Capabilities::F64,
            Capability::Float16 => Capabilities::F16_CONVERSIONS | Capabilities::COOPERATIVE_MATRIX,
            Capability::BFloat16ConversionINTEL => Capabilities::BF16_CONVERSIONS,
            Capability::DotProduct => Capabilities::PACKED_DOT,
            Capability::CooperativeMatrixKHR => Capabilities::COOPERATIVE_MATRIX,
            Capability::Int64Atomics => Capabilities::ATOMIC_64,
            Capability::AtomicFloat32AddEXT => Capabilities::ATOMIC_F32_ADD,
            Capability::AtomicFloat64AddEXT => Capabilities::ATOMIC_F64_ADD,
            Capability::GroupNonUniform
            | Capability::GroupNonUniformVote
            | Capability::GroupNonUniformArithmetic
            | Capability::GroupNonUniformShuffle
            | Capability::GroupNonUniformShuffleRelative => Capabilities::SUB_GROUPS,
            Capability::GroupNonUniformBallot => Capabilities::SUB_GROUPS | Capabilities::SUB_GROUP_BALLOT,
            Capability::RoundingModeRTE => Capabilities::ROUNDING_MODE,
            Capability::SubgroupShuffleINTEL => Capabilities::INTEL_SUB_GROUPS,
            _ => return Ok(()),
        };
        need(device, kernel, any, &format!("the capability {capability:?}"))
    })
}

/// Fails if an instruction computes with floats of 16 bits. The interpreter only moves them and converts them.
pub(super) fn check_halves(module: &Module, instruction: &Instruction) -> Result<()> {
    let is_half = |value: ValueId| *module.types.lane(module[value].ty) == Type::Float(16);
    let operands = match &instruction.operation {
        Operation::Convert(Conversion { from: Number::Float, to: Number::Float, .. }, _) => return Ok(()),
        Operation::Unary(_, value) | Operation::Convert(_, value) => std::slice::from_ref(value),
        Operation::Float(_, operands) | Operation::Compare(_, operands) | Operation::Dot(operands) => operands,
        Operation::Math(_, operands) => &operands[..],
        Operation::Atomic(_) | Operation::Group(_) => &[],
        _ => return Ok(()),
    };
    if operands.iter().copied().chain(instruction.result).any(is_half) {
        return Err(Error::Unsupported(format!("Op{:?} on floats of 16 bits", instruction.opcode)));
    }
    Ok(())
}
