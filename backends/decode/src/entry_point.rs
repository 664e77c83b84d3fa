//! Entry points and their execution modes.

use spirv::{ExecutionMode, ExecutionModel, Op};

use crate::declarations::Decoder;
use crate::error::{Result, require, unsupported};
use crate::words::Raw;
use crate::{EntryPoint, FloatControl, Type};

impl Decoder {
    /// Takes any declaration, once the functions are known, and ignores those that are not about an entry point.
    pub fn entry_point(&mut self, raw: &mut Raw<'_>) -> Result<()> {
        if raw.op == Op::EntryPoint {
            let model = raw.named("execution model", ExecutionModel::from_u32)?;
            if model != if self.is_shader { ExecutionModel::GLCompute } else { ExecutionModel::Kernel } {
                return unsupported(format!("the {model:?} execution model"));
            }
            let (function, name) = (self.function(raw)?, raw.string()?);
            let code = &self.module.functions[function.0];
            require(!code.blocks.is_empty(), "a kernel has no body")?;
            require(self.module.types[code.result] == Type::Void, "a kernel returns a value")?;
            require(!self.is_shader || code.parameters.is_empty(), "a shader has parameters")?;
            let (group_size, float_controls, reconverges) = Default::default();
            let entry = EntryPoint { name, function, group_size, may_contract: true, float_controls, reconverges };
            self.module.entry_points.push(entry);
        } else if raw.op == Op::ExecutionMode {
            let (function, mode) = (self.function(raw)?, raw.named("execution mode", ExecutionMode::from_u32)?);
            for entry in self.module.entry_points.iter_mut().filter(|entry| entry.function == function) {
                set_mode(entry, mode, *raw)?;
            }
        }
        Ok(())
    }
}

fn set_mode(entry: &mut EntryPoint, mode: ExecutionMode, mut operands: Raw<'_>) -> Result<()> {
    let mut word = || operands.word();
    match mode {
        ExecutionMode::LocalSize => entry.group_size = Some([word()?, word()?, word()?]),
        ExecutionMode::ContractionOff => entry.may_contract = false,
        ExecutionMode::MaximallyReconvergesKHR => entry.reconverges = true,
        ExecutionMode::DenormPreserve => entry.float_controls.push((FloatControl::DenormPreserve, word()?)),
        ExecutionMode::RoundingModeRTE => entry.float_controls.push((FloatControl::RoundingModeRte, word()?)),
        ExecutionMode::SignedZeroInfNanPreserve => {
            entry.float_controls.push((FloatControl::SignedZeroInfNanPreserve, word()?));
        }
        _ => {}
    }
    Ok(())
}
