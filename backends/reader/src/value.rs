//! Types, constants, parameters and variables.

use falx_hal::Result;
use falx_ir::{Memory, Purpose, Type, Value, ValueList};
use falx_spirv_decode::{self as spirv, BuiltIn, Space, TypeId, ValueId, ValueKind, Variable};

use crate::{Reader, foreign};

/// What a SPIR-V value stands for in the IR.
#[derive(Clone, Copy)]
pub(crate) enum Meaning {
    Value(Value),
    Pointer(Pointer),
    /// All three dimensions of a built-in variable.
    Ids(BuiltIn),
    /// The words of a ballot, or the components of a matrix, as an index into [`Reader::composites`].
    Parts(usize),
}

/// A base, plus a number of bytes, plus perhaps a number of elements.
#[derive(Clone, Copy)]
pub(crate) struct Pointer {
    pub base: Value,
    pub bytes: Value,
    /// The index, and the size of one element.
    pub elements: Option<(Value, u64)>,
}

impl Reader<'_> {
    pub fn convert(&self, ty: TypeId) -> Option<Type> {
        match self.module.types[ty] {
            spirv::Type::Bool => Some(Type::Bool),
            spirv::Type::Int(8) => Some(Type::I8),
            // The IR holds an `f16` as its bits. Only the conversions take it for a float.
            spirv::Type::Int(16) | spirv::Type::Float(16) | spirv::Type::BFloat16 => Some(Type::I16),
            spirv::Type::Int(32) => Some(Type::I32),
            spirv::Type::Int(64) => Some(Type::I64),
            spirv::Type::Float(32) => Some(Type::F32),
            spirv::Type::Float(64) => Some(Type::F64),
            spirv::Type::Vector(lane, lanes) => self.convert(lane)?.vector(lanes.try_into().ok()?),
            _ => None,
        }
    }

    pub fn ty(&self, id: ValueId) -> Result<Type> {
        let ty = self.module[id].ty;
        self.convert(ty).ok_or_else(|| foreign(format_args!("a value of type {:?}", self.module.types[ty])))
    }

    /// Makes the value that an instruction or a phi defines.
    pub fn fresh(&mut self, id: ValueId) -> Result<Value> {
        let ty = self.ty(id)?;
        let value = self.b.kernel.values.fresh(ty);
        self.meanings[id.0] = Some(Meaning::Value(value));
        Ok(value)
    }

    fn start_of(&mut self, base: Value) -> Meaning {
        Meaning::Pointer(Pointer { base, bytes: self.b.size(0), elements: None })
    }

    pub fn parameter(&mut self, number: u32, id: ValueId) -> Result<()> {
        let (name, purpose) = (self.module[id].name.clone().unwrap_or_default(), Purpose::Declared(number));
        let memory = match self.module.types.pointer(self.module[id].ty) {
            Some((Space::Global, _)) => Memory::Global { read_only: false },
            Some((Space::Local, _)) => Memory::LocalParameter,
            _ => {
                let ty = self.ty(id)?;
                self.meanings[id.0] = Some(Meaning::Value(self.b.scalar_parameter(name, ty, purpose)));
                return Ok(());
            }
        };
        let base = self.b.memory_parameter(name, memory, purpose);
        self.b.kernel.parameters[number as usize].no_alias = self.function.no_alias.contains(&id);
        self.meanings[id.0] = Some(self.start_of(base));
        Ok(())
    }

    fn variable(&mut self, variable: Variable) -> Result<Memory> {
        let refusal = || foreign(format_args!("such a variable in the space {:?}", variable.space));
        let spirv::Type::Array(element, len) = self.module.types[variable.ty] else { return Err(refusal()) };
        let element = self.convert(element).filter(|ty| ty.is_int() || ty.is_float()).ok_or_else(refusal)?;
        let ty = element.array(len.into());
        match (variable.space, variable.initializer.map(|id| &self.module[id].kind)) {
            (Space::Local, None) => Ok(Memory::Local(ty)),
            (Space::Private, None) => Ok(Memory::Private(ty)),
            (Space::Constant, Some(ValueKind::Composite(parts))) => {
                let offsets = (0..).step_by(element.bytes() as usize);
                Ok(Memory::Constant { bytes: ty.bytes(), cells: offsets.zip(self.values(parts)?).collect() })
            }
            _ => Err(refusal()),
        }
    }

    pub fn meaning(&mut self, id: ValueId) -> Result<Meaning> {
        if let Some(meaning) = self.meanings[id.0] {
            return Ok(meaning);
        }
        let meaning = match self.module[id].kind {
            ValueKind::Scalar(bits) => Meaning::Value(self.b.constant(self.ty(id)?, bits)),
            ValueKind::Null | ValueKind::Undefined => Meaning::Value(self.b.constant(self.ty(id)?, 0)),
            ValueKind::Variable(variable) => {
                let memory = self.variable(variable)?;
                let base = self.b.kernel.add_memory(memory);
                self.start_of(base)
            }
            _ => return Err(foreign("a composite, or a value that is used outside its construct")),
        };
        self.meanings[id.0] = Some(meaning);
        Ok(meaning)
    }

    pub fn value(&mut self, id: ValueId) -> Result<Value> {
        let Meaning::Value(value) = self.meaning(id)? else { return Err(foreign("a pointer as a value")) };
        Ok(value)
    }

    pub fn values(&mut self, ids: &[ValueId]) -> Result<ValueList> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    pub fn pointer(&mut self, id: ValueId) -> Result<Pointer> {
        let Meaning::Pointer(pointer) = self.meaning(id)? else { return Err(foreign("a computed pointer")) };
        Ok(pointer)
    }
}
