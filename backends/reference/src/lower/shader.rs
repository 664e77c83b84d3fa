//! What differs in a module for Vulkan: its interface, and its floats.

use falx_hal::{Capabilities, Error, Result, Workarounds};
use falx_spirv_decode::{
    Capability, Conversion, FloatControl, FloatOp, Math, Number, Operation, Space, Type, TypeId, UnaryOp, ValueId,
    ValueKind,
};

use super::Lowering;
use crate::bytecode::{Register, Shader, Step, address};
use crate::eval::loose::{self, Instruction};

/// The name of each constant that a backend copies to device memory.
const TABLE_NAME: &str = "falx.table";
const TABLE_ALIGNMENT: u32 = 64;

/// What a device says about the floats of one width.
struct Width {
    subnormal_mode: Capabilities,
    flushed: Workarounds,
    unfused: Workarounds,
}

fn width(bits: u32) -> Width {
    let (subnormal_mode, flushed, unfused) = match bits {
        64 => (Capabilities::SUBNORMAL_MODE_F64, Workarounds::FLUSHED_F64, Workarounds::UNFUSED_F64),
        _ => (Capabilities::SUBNORMAL_MODE_F32, Workarounds::FLUSHED_F32, Workarounds::UNFUSED_F32),
    };
    Width { subnormal_mode, flushed, unfused }
}

impl Lowering<'_> {
    /// Fails if the module breaks a rule of the HAL's page on Vulkan.
    fn require(&self, holds: bool, otherwise: impl std::fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(Error::Build(format!("kernel `{}` {otherwise}", self.kernel.name))) }
    }

    pub(super) fn begin_shader(&mut self) -> Result<()> {
        let (entry, has_sub_groups) = (self.entry, self.module.capabilities.contains(&Capability::GroupNonUniform));
        self.require(entry.group_size.is_some(), "has no LocalSize")?;
        if let (true, Some([row, ..]), Some(size)) = (has_sub_groups, entry.group_size, self.device.sub_group_size) {
            self.require(
                (row as usize).is_multiple_of(size),
                format_args!("has rows of {row} and sub-groups of {size}"),
            )?;
            self.require(entry.reconverges, "has sub-groups, and does not ask for MaximallyReconvergesKHR")?;
        }
        for &(_, bits) in entry.float_controls.iter().filter(|control| control.0 == FloatControl::DenormPreserve) {
            self.need(width(bits).subnormal_mode, &format!("DenormPreserve for {bits} bits"))?;
        }
        let (argument_names, tables) = (self.argument_names(), self.tables()?);
        self.kernel.shader = Some(Shader { push_constants: None, argument_names, tables, has_sub_groups });
        Ok(())
    }

    /// Gives each table in device memory a region of its own, and returns their addresses.
    fn tables(&mut self) -> Result<Vec<u64>> {
        let (module, mut addresses) = (self.module, Vec::new());
        for (index, value) in module.values.iter().enumerate() {
            if matches!(value.kind, ValueKind::Composite(_)) && value.name.as_deref() == Some(TABLE_NAME) {
                let bytes = module.types.layout(value.ty).bytes as usize;
                let region = self.region(Space::Constant, bytes, TABLE_ALIGNMENT, "a table".into())?;
                self.pending_constants.push((self.kernel.regions[region].start, ValueId(index)));
                addresses.push(address::start_of(region));
            }
        }
        Ok(addresses)
    }

    /// Falx loads the arguments one after another in the first block, and names each value that it loads.
    fn argument_names(&self) -> Vec<(u64, String)> {
        let first_block = &self.module.functions[self.entry.function.0].blocks[0].instructions;
        let named = first_block.windows(2).filter_map(|pair| match (&pair[0].operation, &pair[1].operation) {
            (&Operation::Offset { bytes, .. }, &Operation::Load { pointer, .. }) if pair[0].result == Some(pointer) => {
                Some((bytes, self.module[pair[1].result?].name.clone()?))
            }
            _ => None,
        });
        named.collect()
    }

    /// Makes each launch point a register at its push constants, which are a `block`.
    pub(super) fn push_constants(&mut self, block: TypeId, register: Register) -> Result<()> {
        let (types, limit) = (&self.module.types, self.device.limits.push_constant_bytes);
        let bytes = types.parts(block).last().map_or(0, |(last, offset, _)| offset + types.layout(last).bytes);
        self.require(bytes as usize <= limit, format_args!("has {bytes} bytes of push constants, of {limit} at most"))?;
        let earlier = self.kernel.shader.as_mut().and_then(|shader| shader.push_constants.replace(register));
        self.require(earlier.is_none(), "has two blocks of push constants")
    }

    fn asks_for(&self, control: FloatControl, bits: u8) -> bool {
        self.entry.float_controls.contains(&(control, bits.into()))
    }

    /// Whether the instructions that obey `DenormPreserve` flush subnormals of this width.
    fn flushes(&self, bits: u8) -> bool {
        let Width { subnormal_mode, flushed, .. } = width(bits.into());
        self.device.workarounds.contains(flushed)
            || self.device.capabilities.contains(subnormal_mode) && !self.asks_for(FloatControl::DenormPreserve, bits)
    }

    fn flushed(&mut self, from: Register, bits: u8) -> Result<Register> {
        self.temporary(|to| Step::Loose { instruction: Instruction::Flush, bits, to, operands: [from; 3] })
    }

    /// Lowers an operation that computes with floats, or returns `false` for any other.
    pub(super) fn shader_floats(&mut self, operation: &Operation, result: ValueId) -> Result<bool> {
        let (module, to_bits) = (self.module, self.bits(result));
        let is_float = |value: ValueId| matches!(module.types.lane(module[value].ty), Type::Float(_));
        let mut operands = match operation {
            Operation::Float(_, operands) | Operation::Compare(_, operands) => operands.to_vec(),
            Operation::Math(_, operands) => operands.clone(),
            Operation::Unary(UnaryOp::FNegate, value)
            | Operation::Convert(Conversion { from: Number::Float, to: Number::Float, .. }, value) => vec![*value],
            _ => return Ok(false),
        };
        if !is_float(operands[0]) {
            return Ok(false);
        }
        let bits = self.bits(operands[0]);
        let has_rounding_mode = self.device.capabilities.contains(Capabilities::ROUNDING_MODE);
        let needed = has_rounding_mode.then_some(FloatControl::RoundingModeRte);
        for control in needed.into_iter().chain([FloatControl::SignedZeroInfNanPreserve]) {
            self.require(self.asks_for(control, bits), format_args!("does not ask for {control:?} for {bits} bits"))?;
        }
        if self.scalars(result) > 1 || matches!(operation, Operation::Float(FloatOp::Rem | FloatOp::Mod, _)) {
            return Err(Error::Unsupported(
                "a shader's arithmetic on vectors of floats, or its OpFRem or OpFMod".into(),
            ));
        }

        let contracted = self.contract(operation, result);
        operands = contracted.map_or(operands, Vec::from);
        let estimates = !self.device.workarounds.contains(Workarounds::ROUNDED_DIVISION);
        // `DenormPreserve` binds only some instructions.
        let always_flushes = match *operation {
            Operation::Float(op, _) => op == FloatOp::Div && estimates,
            Operation::Math(Math::fma, _) => {
                bits == 32 && self.device.workarounds.contains(Workarounds::FLUSHED_FMA_F32)
            }
            Operation::Math(function, _) => !matches!(function, Math::fabs | Math::fmin | Math::fmax),
            _ => false,
        };
        let mut registers = Vec::new();
        for operand in operands {
            let register = self.register(operand)?;
            registers.push(if always_flushes || self.flushes(bits) { self.flushed(register, bits)? } else { register });
        }
        let operands @ [a, b, _] = std::array::from_fn(|n| registers.get(n).copied().unwrap_or(registers[0]));
        let is_unfused = self.device.workarounds.contains(width(bits.into()).unfused);
        let computed = self.temporary(|to| {
            let loose = |instruction| Step::Loose { instruction, bits, to, operands };
            let exact = |function| Step::Math { function, bits, stored: false, to, operands };
            match *operation {
                _ if contracted.is_some() => exact(Math::fma),
                Operation::Float(FloatOp::Div, _) if estimates => loose(Instruction::Divide),
                Operation::Float(op, _) => Step::Float { op, bits, to, a, b },
                Operation::Compare(comparison, _) => Step::Compare { comparison, bits, to, a, b },
                Operation::Convert(conversion, _) => Step::Convert { conversion, bits, to_bits, to, a },
                Operation::Math(Math::fma, _) if is_unfused => loose(Instruction::Unfused),
                Operation::Math(function, _) if loose::is_inexact(function) => loose(Instruction::Function(function)),
                Operation::Math(function @ (Math::fmin | Math::fmax), _) => loose(Instruction::Function(function)),
                Operation::Math(function, _) => exact(function),
                _ => Step::Unary { op: UnaryOp::FNegate, bits, to, a },
            }
        })?;
        let is_flushed = is_float(result) && (always_flushes || self.flushes(to_bits));
        self.registers_of[result.0] = Some(if is_flushed { self.flushed(computed, to_bits)? } else { computed });
        Ok(true)
    }

    /// The operands of a multiply-add, if this is a sum with a product and neither is `NoContraction`.
    fn contract(&mut self, operation: &Operation, result: ValueId) -> Option<[ValueId; 3]> {
        match *operation {
            _ if self.module[result].no_contraction => None,
            Operation::Float(FloatOp::Mul, factors) => {
                self.contractible.insert(result, factors);
                None
            }
            Operation::Float(FloatOp::Add, [x, y]) => [[x, y], [y, x]]
                .into_iter()
                .find_map(|[product, addend]| self.contractible.get(&product).map(|&[a, b]| [a, b, addend])),
            _ => None,
        }
    }
}
