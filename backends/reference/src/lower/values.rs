//! Allocates registers for values, and regions for variables.

use falx_hal::{Error, Result};
use falx_spirv_decode::{Space, Type, TypeId, Types, ValueId, ValueKind, Variable};

use super::Lowering;
use crate::bytecode::{Access, Region, Register, Step, Word, address};
use crate::storage::{Storage, reserve};

const MAX_REGISTERS: usize = 1 << 22;
/// Leaves the other half of the regions to arguments.
const MAX_VARIABLES: usize = address::MAX_REGIONS / 2;
const MAX_PRIVATE_BYTES: usize = 1 << 20;

/// One access for each scalar of a `ty` at `pointer`, in the order of the value's registers.
pub(super) fn accesses(types: &Types, ty: TypeId, pointer: Register, align: u32) -> Vec<Access> {
    fn walk(types: &Types, ty: TypeId, at: Access, all: &mut Vec<Access>) {
        if types.bits(ty) > 0 && types.lanes(ty).1 == 1 {
            return all.push(Access { bytes: types.layout(ty).bytes as u8, ..at });
        }
        for (index, (part, before, _)) in types.parts(ty).enumerate() {
            // Compilers move a vector of three as one of four.
            let may_be_padding = match types[ty] {
                Type::Vector(_, count) => at.may_be_padding || (index, count) == (3, 4),
                _ => true,
            };
            walk(types, part, Access { offset: at.offset + before, may_be_padding, ..at }, all);
        }
    }
    let mut all = Vec::new();
    let start = Access {
        pointer,
        offset: 0,
        bytes: 0,
        align_log: align.ilog2() as u8,
        may_be_padding: false,
        is_private: false,
    };
    walk(types, ty, start, &mut all);
    all
}

impl Lowering<'_> {
    pub(super) fn scalars(&self, value: ValueId) -> u32 {
        self.module.types.layout(self.module[value].ty).scalars
    }

    pub(super) fn bits(&self, value: ValueId) -> u8 {
        self.module.types.bits(self.module[value].ty)
    }

    /// Allocates `count` consecutive registers, undefined until a step writes them.
    pub(super) fn fresh(&mut self, count: u32) -> Result<Register> {
        let first = self.kernel.registers.len();
        if first + count as usize > MAX_REGISTERS {
            return Err(Error::Unsupported(format!("a kernel whose values hold more than {MAX_REGISTERS} scalars")));
        }
        self.kernel.registers.resize(first + count as usize, Word::UNDEFINED);
        Ok(first as Register)
    }

    /// Emits a step that writes one new register, and returns the register.
    pub(super) fn temporary(&mut self, step: impl FnOnce(Register) -> Step) -> Result<Register> {
        let to = self.fresh(1)?;
        self.emit(step(to));
        Ok(to)
    }

    pub(super) fn literal(&mut self, bits: u64) -> Result<Register> {
        if let Some(&register) = self.literals.get(&bits) {
            return Ok(register);
        }
        let register = self.fresh(1)?;
        self.kernel.registers[register as usize] = Word::new(bits);
        self.literals.insert(bits, register);
        Ok(register)
    }

    /// The first register of a value, allocated on first use.
    pub(super) fn register(&mut self, value: ValueId) -> Result<Register> {
        if let Some(register) = self.registers_of[value.0] {
            return Ok(register);
        }
        let first = self.fresh(self.scalars(value))?;
        self.registers_of[value.0] = Some(first);
        self.preset(value, first as usize)?;
        Ok(first)
    }

    fn preset(&mut self, value: ValueId, at: usize) -> Result<()> {
        let module = self.module;
        match &module[value].kind {
            &ValueKind::Scalar(bits) => self.kernel.registers[at] = Word::new(bits),
            ValueKind::Null => {
                let count = self.scalars(value) as usize;
                self.kernel.registers[at..][..count].fill(Word::new(0));
            }
            &ValueKind::Variable(Variable { space: Space::PushConstant, ty, .. }) => {
                self.push_constants(ty, at as Register)?
            }
            ValueKind::Variable(_) => self.kernel.registers[at] = Word::new(address::start_of(self.variable(value)?)),
            ValueKind::Composite(parts) => {
                for (&part, (_, _, before)) in parts.iter().zip(module.types.parts(module[value].ty)) {
                    self.preset(part, at + before as usize)?;
                }
            }
            ValueKind::Undefined | ValueKind::BuiltIn(_) | ValueKind::ByValue | ValueKind::Computed => {}
        }
        Ok(())
    }

    pub(super) fn region(&mut self, space: Space, bytes: usize, align: u32, label: String) -> Result<usize> {
        let (name, limit) = match space {
            Space::Local => ("local", self.device.limits.local_memory_bytes),
            Space::Private => ("private", MAX_PRIVATE_BYTES),
            _ => ("constant", self.device.limits.constant_memory_bytes),
        };
        let declared = self.declared_bytes.entry(space).or_default();
        *declared += bytes;
        if *declared > limit {
            let kernel = &self.kernel.name;
            return Err(Error::Build(format!("kernel `{kernel}` has more than {limit} bytes of {name} memory")));
        }
        self.uncounted_region(space, bytes, align, label)
    }

    fn uncounted_region(&mut self, space: Space, bytes: usize, align: u32, label: String) -> Result<usize> {
        let kernel = &mut self.kernel;
        if kernel.regions.len() >= MAX_VARIABLES {
            return Err(Error::Unsupported(format!("a kernel of more than {MAX_VARIABLES} variables")));
        }
        let start = match space {
            Space::Local => reserve(&mut kernel.local_bytes, bytes),
            Space::Private => reserve(&mut kernel.private_bytes, bytes),
            _ => kernel.constants.append(Storage::new(bytes)?),
        };
        kernel.regions.push(Region { space, memory: 0, start, bytes, align, label });
        Ok(kernel.regions.len() - 1)
    }

    fn variable_label(&self, value: ValueId) -> String {
        self.module[value].name.as_ref().map_or_else(|| "a variable".into(), |name| format!("variable `{name}`"))
    }

    fn variable(&mut self, value: ValueId) -> Result<usize> {
        if let Some(&region) = self.variables.get(&value) {
            return Ok(region);
        }
        let ValueKind::Variable(variable) = self.module[value].kind else { return Ok(0) };
        let bytes = self.module.types.layout(variable.ty).bytes as usize;
        let region = self.region(variable.space, bytes, variable.align, self.variable_label(value))?;
        self.variables.insert(value, region);
        match (variable.space, variable.initializer) {
            (Space::Constant, Some(value)) => self.pending_constants.push((self.kernel.regions[region].start, value)),
            (Space::Constant, None) => return Err(Error::Build("a constant variable has no initializer".into())),
            (Space::Local, Some(value)) if self.module[value].kind != ValueKind::Undefined => {
                return Err(Error::Build("a local variable has an initializer, which OpenCL does not allow".into()));
            }
            _ => {}
        }
        Ok(region)
    }

    /// Starts the life of a private variable.
    pub(super) fn enter_variable(&mut self, value: ValueId) -> Result<()> {
        let region = self.variable(value)?;
        let ValueKind::Variable(Variable { initializer: Some(initializer), .. }) = self.module[value].kind else {
            self.emit(Step::Uninit { region: region as u32 });
            return Ok(());
        };
        let bytes = self.kernel.regions[region].bytes;
        let image = self.uncounted_region(Space::Constant, bytes, 1, self.variable_label(value))?;
        self.pending_constants.push((self.kernel.regions[image].start, initializer));
        let (target, source, count) =
            (self.register(value)?, self.literal(address::start_of(image))?, self.literal(1)?);
        self.emit(Step::CopyMemory { target, source, count, bytes: bytes as u32 });
        Ok(())
    }

    /// Implements a `ByVal` parameter: copies the pointee, and points the parameter at the copy.
    pub(super) fn take_by_value(&mut self, parameter: ValueId) -> Result<()> {
        let types = &self.module.types;
        let Some((_, pointee)) = types.pointer(self.module[parameter].ty) else { return Ok(()) };
        let layout = types.layout(pointee);
        let label = self.variable_label(parameter);
        let copy = self.region(Space::Private, layout.bytes as usize, layout.align.max(128), label)?;
        let (target, source, count) =
            (self.literal(address::start_of(copy))?, self.register(parameter)?, self.literal(1)?);
        self.emit(Step::CopyMemory { target, source, count, bytes: layout.bytes });
        self.emit(Step::Move { to: source, from: target });
        Ok(())
    }

    pub(super) fn initialise_constants(&mut self) -> Result<()> {
        let module = self.module;
        while let Some((at, value)) = self.pending_constants.pop() {
            let ty = module[value].ty;
            let bytes = module.types.layout(ty).bytes as usize;
            match &module[value].kind {
                ValueKind::Scalar(bits) => self.kernel.constants.write(at, &bits.to_le_bytes()[..bytes]),
                ValueKind::Variable(_) => {
                    let start = address::start_of(self.variable(value)?);
                    self.kernel.constants.write(at, &start.to_le_bytes());
                }
                ValueKind::Null => self.kernel.constants.write(at, &vec![0; bytes]),
                ValueKind::Composite(parts) => {
                    let places = module.types.parts(ty).map(|(_, before, _)| at + before as usize);
                    self.pending_constants.extend(places.zip(parts.iter().copied()));
                }
                _ => {}
            }
        }
        Ok(())
    }
}
