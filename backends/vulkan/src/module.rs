//! Reads the start of a module, and refuses one that asks for what the device lacks.

use std::collections::HashMap;

use ash::vk;
use falx_hal::{Capabilities, Error, Result};
use spirv::{Capability, ExecutionMode, Op};

use crate::info::capabilities;
use crate::properties::{Properties, text};

/// The name of each constant that is copied to device memory.
const TABLE_NAME: &str = "falx.table";

/// What a pipeline needs to know about its module.
pub(crate) struct Interface {
    pub uses_sub_groups: bool,
    /// The bytes of each table that the module reads through a device address.
    pub tables: Vec<Vec<u8>>,
}

fn spells(words: &[u32], text: &str) -> bool {
    words.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).eq(text.bytes())
}

pub(crate) fn inspect(words: &[u32], entry_point: &str, properties: &Properties) -> Result<Interface> {
    let malformed = || Error::Build("the module is not SPIR-V".into());
    let mut rest = words.strip_prefix(&[spirv::MAGIC_NUMBER]).and_then(|it| it.get(4..)).ok_or_else(malformed)?;
    let (mut interface, mut is_found) = (Interface { uses_sub_groups: false, tables: Vec::new() }, false);
    let (mut table_ids, mut constants) = (Vec::new(), HashMap::new());
    while let Some(&first) = rest.first() {
        let (instruction, after) = rest.split_at_checked((first >> 16) as usize).ok_or_else(malformed)?;
        rest = after;
        match (Op::from_u32(first & 0xffff), instruction.get(1..).ok_or_else(malformed)?) {
            (Some(Op::Capability), &[number]) => {
                let capability = Capability::from_u32(number).ok_or_else(malformed)?;
                interface.uses_sub_groups |= capability == Capability::GroupNonUniform;
                if let Some(feature) = missing_feature(capability, properties) {
                    let device = text(properties.core.device_name_as_c_str());
                    let problem = format!("the kernel needs SPIR-V's `{capability:?}`, and {device} lacks {feature}");
                    return Err(Error::Unsupported(problem));
                }
            }
            (Some(Op::EntryPoint), [_, _, name @ ..]) => is_found |= spells(name, entry_point),
            (Some(Op::Name), [id, name @ ..]) if spells(name, TABLE_NAME) => table_ids.push(*id),
            (Some(Op::Constant), &[_, id, low, high]) if !table_ids.is_empty() => {
                constants.insert(id, (u64::from(high) << 32 | u64::from(low)).to_le_bytes());
            }
            (Some(Op::ConstantComposite), [_, id, parts @ ..]) if table_ids.contains(id) => {
                let words: Option<Vec<_>> = parts.iter().map(|part| constants.get(part).copied()).collect();
                let words = words.ok_or_else(|| Error::Build("a table is not made of 64-bit constants".into()))?;
                interface.tables.push(words.into_flattened());
            }
            (Some(Op::ExecutionMode), &[_, mode, x, y, z]) if mode == ExecutionMode::LocalSize as u32 => {
                let (most, extent) = (properties.max_group_size(), properties.core.limits.max_compute_work_group_size);
                if x > extent[0] || y > extent[1] || z > extent[2] || x.saturating_mul(y).saturating_mul(z) > most {
                    let problem =
                        format!("a work-group of {:?} is past the limit of {most}, within {extent:?}", [x, y, z]);
                    return Err(Error::Unsupported(problem));
                }
            }
            (Some(Op::Function), _) => break,
            _ => {}
        }
    }
    if is_found { Ok(interface) } else { Err(Error::Build(format!("the module has no entry point `{entry_point}`"))) }
}

/// What the device would need for modules with this capability, in Vulkan's words, unless it has it.
fn missing_feature(capability: Capability, properties: &Properties) -> Option<&'static str> {
    use Capability::*;
    use vk::SubgroupFeatureFlags as Operations;
    let Properties { features, v1_1, v1_2, .. } = properties;
    let has = |capability| capabilities(properties).contains(capability);
    let on = |feature: vk::Bool32| feature == vk::TRUE;
    let sub_groups = |it| has(Capabilities::SUB_GROUPS) && v1_1.subgroup_supported_operations.contains(it);
    let (is_there, feature) = match capability {
        Shader | Matrix | Int64 | PhysicalStorageBufferAddresses | SignedZeroInfNanPreserve => return None,
        VulkanMemoryModel | VulkanMemoryModelDeviceScope => return None,
        Int8 => (on(features.narrow.shader_int8), "shaderInt8"),
        Int16 => (on(features.core.shader_int16), "shaderInt16"),
        Float16 => (on(features.narrow.shader_float16), "shaderFloat16"),
        Float64 => (has(Capabilities::F64), "shaderFloat64 with shaderSignedZeroInfNanPreserveFloat64"),
        StorageBuffer8BitAccess => (on(features.storage_8.storage_buffer8_bit_access), "storageBuffer8BitAccess"),
        StorageBuffer16BitAccess => (on(features.storage_16.storage_buffer16_bit_access), "storageBuffer16BitAccess"),
        Int64Atomics => (has(Capabilities::ATOMIC_64), "shaderBufferInt64Atomics with shaderSharedInt64Atomics"),
        AtomicFloat32AddEXT => (has(Capabilities::ATOMIC_F32_ADD), "shaderBufferFloat32AtomicAdd"),
        AtomicFloat64AddEXT => (has(Capabilities::ATOMIC_F64_ADD), "shaderBufferFloat64AtomicAdd"),
        DotProduct | DotProductInput4x8BitPacked => (has(Capabilities::PACKED_DOT), "shaderIntegerDotProduct"),
        RoundingModeRTE => (has(Capabilities::ROUNDING_MODE), "shaderRoundingModeRTEFloat32"),
        DenormPreserve => (
            on(v1_2.shader_denorm_preserve_float32)
                || on(v1_2.shader_denorm_preserve_float64)
                || properties.may_keep_subnormals_unlisted(),
            "shaderDenormPreserveFloat32",
        ),
        GroupNonUniform | GroupNonUniformVote | GroupNonUniformShuffle => {
            (has(Capabilities::SUB_GROUPS), "full sub-groups of up to 32 with shaderMaximalReconvergence")
        }
        GroupNonUniformBallot => (sub_groups(Operations::BALLOT), "ballots in sub-groups"),
        GroupNonUniformArithmetic => (sub_groups(Operations::ARITHMETIC), "arithmetic in sub-groups"),
        GroupNonUniformShuffleRelative => (sub_groups(Operations::SHUFFLE_RELATIVE), "relative shuffles in sub-groups"),
        _ => (false, "it, as Falx opens the device"),
    };
    (!is_there).then_some(feature)
}
