//! Everything outside functions: capabilities, names, decorations, types, constants and variables.

use std::collections::{HashMap, HashSet};

use spirv::{AddressingModel, Decoration, MemoryModel, Op, StorageClass};

use crate::error::{Result, malformed, require, unsupported};
use crate::words::{self, Raw};
use crate::{
    BuiltIn, Capability, FunctionId, Module, Packing, Space, Type, TypeId, Value, ValueId, ValueKind, Variable,
};

/// What a SPIR-V id stands for.
#[derive(Clone, Copy)]
pub(crate) enum Definition {
    Type(TypeId),
    Value(ValueId),
    Function(FunctionId),
    String(usize),
    /// `OpenCL.std`, or a shader's `GLSL.std.450`.
    MathSet,
    /// A set of instructions that only carry debug information.
    DebugSet,
    /// A block or a group of decorations.
    Other,
}

#[derive(Default)]
pub(crate) struct Decoder {
    /// Whether the module must be for Vulkan. Otherwise it must be for OpenCL.
    pub is_shader: bool,
    pub module: Module,
    pub ids: HashMap<u32, Definition>,
    pub names: HashMap<u32, String>,
    /// The decorations of each id, each with its first operand, or 0 if it has none.
    decorations: HashMap<u32, HashSet<(Decoration, u32)>>,
    /// The offset of each member of a shader's blocks, by the id of the struct and the index of the member.
    member_offsets: HashMap<(u32, u32), u32>,
    forward_pointers: HashMap<u32, TypeId>,
    has_memory_model: bool,
}

impl Decoder {
    pub fn for_shaders() -> Self {
        Self { is_shader: true, ..Self::default() }
    }

    pub fn decode(mut self, words: &[u32]) -> Result<Module> {
        let instructions;
        (self.module.version, instructions) = words::split(words)?;
        let first_function = instructions.iter().position(|raw| raw.op == Op::Function);
        let (declarations, functions) = instructions.split_at(first_function.unwrap_or(instructions.len()));
        for raw in declarations {
            raw.read(|raw| self.declare(raw))?;
        }
        require(self.has_memory_model, "there is no OpMemoryModel")?;
        require(self.forward_pointers.is_empty(), "a forward pointer is never defined")?;
        self.functions(functions)?;
        for raw in declarations {
            raw.read(|raw| self.entry_point(raw))?;
        }
        Ok(self.module)
    }

    pub fn define(&mut self, id: u32, definition: Definition) -> Result<()> {
        match self.ids.insert(id, definition) {
            Some(_) => malformed(format!("%{id} is defined twice")),
            None => Ok(()),
        }
    }

    pub fn define_value(&mut self, id: u32, ty: TypeId, kind: ValueKind) -> Result<ValueId> {
        let value = ValueId(self.module.values.len());
        let no_contraction = self.decoration(id, Decoration::NoContraction).is_some();
        self.module.values.push(Value { ty, kind, name: self.names.remove(&id), no_contraction });
        self.define(id, Definition::Value(value)).map(|()| value)
    }

    /// The first operand of the id's decoration of this kind. If there are several, it is the least.
    pub fn decoration(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.decorations.get(&id)?.iter().filter(|found| found.0 == kind).map(|found| found.1).min()
    }

    pub fn has_attribute(&self, id: u32, attribute: spirv::FunctionParameterAttribute) -> bool {
        let wanted = (Decoration::FuncParamAttr, attribute as u32);
        self.decorations.get(&id).is_some_and(|all| all.contains(&wanted))
    }

    pub fn ty(&self, raw: &mut Raw<'_>) -> Result<TypeId> {
        let id = raw.word()?;
        match self.ids.get(&id) {
            Some(&Definition::Type(ty)) => Ok(ty),
            _ => malformed(format!("%{id} is not a type")),
        }
    }

    pub fn value(&self, raw: &mut Raw<'_>) -> Result<ValueId> {
        let id = raw.word()?;
        match self.ids.get(&id) {
            Some(&Definition::Value(value)) => match self.module[value].kind {
                ValueKind::BuiltIn(name) => unsupported(format!("using the address of {name:?} other than to load it")),
                _ => Ok(value),
            },
            _ => malformed(format!("%{id} is not a value")),
        }
    }

    pub fn function(&self, raw: &mut Raw<'_>) -> Result<FunctionId> {
        let id = raw.word()?;
        match self.ids.get(&id) {
            Some(&Definition::Function(function)) => Ok(function),
            _ => malformed(format!("%{id} is not a function")),
        }
    }

    pub fn integer(&self, value: ValueId) -> Option<u64> {
        match (&self.module.types[self.module[value].ty], &self.module[value].kind) {
            (Type::Int(_), &ValueKind::Scalar(bits)) => Some(bits),
            (Type::Int(_), ValueKind::Null) => Some(0),
            _ => None,
        }
    }

    pub fn is_debug_information(&self, raw: &Raw<'_>) -> bool {
        let set = raw.rest.get(2).and_then(|set| self.ids.get(set));
        raw.op == Op::ExtInst && matches!(set, Some(Definition::DebugSet))
    }

    fn declare(&mut self, raw: &mut Raw<'_>) -> Result<()> {
        match raw.op {
            Op::MemberDecorate if self.is_shader => {
                let member = (raw.word()?, raw.word()?);
                if raw.word()? == Decoration::Offset as u32 {
                    self.member_offsets.insert(member, raw.word()?);
                }
            }
            Op::Nop | Op::Line | Op::NoLine | Op::Extension | Op::ModuleProcessed | Op::MemberName => {}
            Op::Source | Op::SourceContinued | Op::SourceExtension | Op::MemberDecorate | Op::DecorateString => {}
            Op::EntryPoint | Op::ExecutionMode => {}
            Op::ExtInst if self.is_debug_information(raw) => {}
            Op::Capability => self.module.capabilities.push(raw.named("capability", Capability::from_u32)?),
            Op::MemoryModel => {
                let addressing = raw.named("addressing model", AddressingModel::from_u32)?;
                let memory = raw.named("memory model", MemoryModel::from_u32)?;
                let expected = match self.is_shader {
                    true => (AddressingModel::PhysicalStorageBuffer64, MemoryModel::Vulkan),
                    false => (AddressingModel::Physical64, MemoryModel::OpenCL),
                };
                if (addressing, memory) != expected {
                    return unsupported(format!("{addressing:?} addressing with the {memory:?} memory model"));
                }
                self.has_memory_model = true;
            }
            Op::ExtInstImport => {
                let (id, name) = (raw.word()?, raw.string()?);
                let definition = match name.as_str() {
                    "OpenCL.std" if !self.is_shader => Definition::MathSet,
                    "GLSL.std.450" if self.is_shader => Definition::MathSet,
                    "OpenCL.DebugInfo.100" | "SPIRV.debug" | "DebugInfo" => Definition::DebugSet,
                    _ if name.starts_with("NonSemantic.") => Definition::DebugSet,
                    _ => return unsupported(format!("the instruction set {name}")),
                };
                self.define(id, definition)?;
            }
            Op::String => {
                self.define(raw.word()?, Definition::String(self.module.strings.len()))?;
                self.module.strings.push(raw.string()?);
            }
            Op::Name => drop(self.names.insert(raw.word()?, raw.string()?)),
            Op::Decorate => {
                let (id, kind) = (raw.word()?, raw.named("decoration", Decoration::from_u32)?);
                let operand = raw.rest.first().copied().unwrap_or(0);
                if kind == Decoration::LinkageAttributes {
                    self.names.entry(id).or_insert(raw.string()?);
                }
                self.decorations.entry(id).or_default().insert((kind, operand));
            }
            Op::DecorationGroup => self.define(raw.word()?, Definition::Other)?,
            Op::GroupDecorate => {
                let group = self.decorations.get(&raw.word()?).cloned().unwrap_or_default();
                raw.rest.iter().for_each(|&id| self.decorations.entry(id).or_default().extend(&group));
            }
            Op::TypeForwardPointer => {
                let (id, space) = (raw.word()?, self.space(raw)?);
                let ty = self.module.types.forward(space)?;
                self.forward_pointers.insert(id, ty);
                self.define(id, Definition::Type(ty))?;
            }
            Op::Variable => {
                let (ty, id) = (self.ty(raw)?, raw.word()?);
                let kind = self.variable(ty, id, raw)?;
                let is_private = matches!(kind, ValueKind::Variable(Variable { space: Space::Private, .. }));
                require(!is_private, "a private variable is outside every function")?;
                self.define_value(id, ty, kind)?;
            }
            op if op.is_type() => self.declare_type(raw)?,
            op if op.is_constant() || op == Op::Undef => {
                let (ty, id) = (self.ty(raw)?, raw.word()?);
                let kind = self.constant(ty, raw)?;
                self.define_value(id, ty, kind)?;
            }
            _ => return unsupported("this instruction outside a function"),
        }
        Ok(())
    }

    fn declare_type(&mut self, raw: &mut Raw<'_>) -> Result<()> {
        let id = raw.word()?;
        let ty = match raw.op {
            Op::TypeVoid => Type::Void,
            Op::TypeBool => Type::Bool,
            Op::TypeInt => match raw.word()? {
                bits @ (8 | 16 | 32 | 64) => Type::Int(bits as u8),
                bits => return unsupported(format!("integers of {bits} bits")),
            },
            Op::TypeFloat => match raw.word()? {
                16 if raw.rest == [spirv::FPEncoding::BFloat16KHR as u32] => Type::BFloat16,
                _ if !raw.rest.is_empty() => return unsupported("floats in this format"),
                bits @ (16 | 32 | 64) => Type::Float(bits as u8),
                bits => return unsupported(format!("floats of {bits} bits")),
            },
            Op::TypeVector => Type::Vector(self.ty(raw)?, raw.word()?),
            Op::TypeArray => {
                let (element, length) = (self.ty(raw)?, self.integer(self.value(raw)?));
                let Some(length) = length else { return malformed("an array's length is not an integer constant") };
                let stride = self.decoration(id, Decoration::ArrayStride).filter(|_| self.is_shader);
                if stride.is_some_and(|stride| stride != self.module.types.layout(element).bytes) {
                    return unsupported("an array with gaps");
                }
                Type::Array(element, length.try_into().unwrap_or(u32::MAX))
            }
            Op::TypeCooperativeMatrixKHR => self.matrix_type(raw)?,
            Op::TypeStruct => {
                let members = raw.list(|raw| self.ty(raw))?;
                let packing = self.packing(id, members.len());
                Type::Struct(members, packing)
            }
            Op::TypeFunction => Type::Function(self.ty(raw)?, raw.list(|raw| self.ty(raw))?),
            Op::TypePointer => {
                let (space, pointee) = (self.space(raw)?, self.ty(raw)?);
                if let Some(forward) = self.forward_pointers.remove(&id) {
                    self.module.types.complete(forward, space, pointee);
                    return Ok(());
                }
                Type::Pointer(space, pointee)
            }
            _ => return unsupported("this type"),
        };
        let ty = self.module.types.add(ty)?;
        self.define(id, Definition::Type(ty))
    }

    fn packing(&self, id: u32, members: usize) -> Packing {
        let offsets = (0..members as u32).map(|index| self.member_offsets.get(&(id, index)).copied());
        match offsets.collect::<Option<Vec<u32>>>().filter(|_| self.is_shader) {
            Some(offsets) => Packing::Offsets(offsets),
            None if self.decoration(id, Decoration::CPacked).is_some() => Packing::Packed,
            None => Packing::Aligned,
        }
    }

    fn constant(&self, ty: TypeId, raw: &mut Raw<'_>) -> Result<ValueKind> {
        let types = &self.module.types;
        Ok(match raw.op {
            Op::Undef => ValueKind::Undefined,
            Op::ConstantNull => ValueKind::Null,
            Op::ConstantTrue | Op::SpecConstantTrue | Op::ConstantFalse | Op::SpecConstantFalse => {
                require(types[ty] == Type::Bool, "a truth value has another type")?;
                ValueKind::Scalar(matches!(raw.op, Op::ConstantTrue | Op::SpecConstantTrue).into())
            }
            Op::Constant | Op::SpecConstant => {
                require(matches!(types[ty], Type::Int(_) | Type::Float(_)), "a number has another type")?;
                ValueKind::Scalar(raw.literal(types.bits(ty))?)
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                let parts = raw.list(|raw| self.value(raw))?;
                let fits = parts.iter().map(|&part| self.module[part].ty).eq(types.parts(ty).map(|part| part.0));
                require(fits && !parts.is_empty(), "the parts do not make up the type")?;
                ValueKind::Composite(parts)
            }
            _ => return unsupported("this constant"),
        })
    }

    /// The rest of an `OpVariable`, after its type and id.
    pub fn variable(&self, pointer: TypeId, id: u32, raw: &mut Raw<'_>) -> Result<ValueKind> {
        let types = &self.module.types;
        let Some((mut space, ty)) = types.pointer(pointer) else { return malformed("a variable is not a pointer") };
        require(self.space(raw)? == space, "a variable's storage class is not its pointer's")?;
        if let Some(number) = self.decoration(id, Decoration::BuiltIn) {
            let name = BuiltIn::from_u32(number);
            return name.map_or_else(|| unsupported(format!("built-in {number}")), |name| Ok(ValueKind::BuiltIn(name)));
        }
        if space == Space::Global && self.decoration(id, Decoration::Constant).is_some() {
            space = Space::Constant;
        }
        if !matches!(space, Space::Local | Space::Private | Space::Constant | Space::PushConstant) {
            return unsupported(format!("a variable in the {space:?} space"));
        }
        require(types.layout(ty).bytes > 0, "a variable has no size")?;
        let align = self.decoration(id, Decoration::Alignment).unwrap_or(1);
        require(align.is_power_of_two(), "an alignment is not a power of two")?;
        let initializer = if raw.rest.is_empty() { None } else { Some(self.value(raw)?) };
        if let Some(Value { ty: given, kind, .. }) = initializer.map(|value| &self.module[value]) {
            let is_constant = match kind {
                ValueKind::Variable(variable) => variable.space != Space::Private,
                kind => !matches!(kind, ValueKind::Computed | ValueKind::ByValue),
            };
            require(*given == ty && is_constant, "an initializer is not a constant of the variable's type")?;
        }
        Ok(ValueKind::Variable(Variable { space, ty, align: align.max(types.layout(ty).align), initializer }))
    }

    fn space(&self, raw: &mut Raw<'_>) -> Result<Space> {
        Ok(match (raw.named("storage class", StorageClass::from_u32)?, self.is_shader) {
            (StorageClass::CrossWorkgroup, false) | (StorageClass::PhysicalStorageBuffer, true) => Space::Global,
            (StorageClass::Workgroup, _) => Space::Local,
            (StorageClass::Function, _) => Space::Private,
            (StorageClass::UniformConstant, false) | (StorageClass::Private, true) => Space::Constant,
            (StorageClass::Generic, false) => Space::Generic,
            (StorageClass::Input, _) => Space::Input,
            (StorageClass::PushConstant, true) => Space::PushConstant,
            (class, _) => return unsupported(format!("the {class:?} storage class")),
        })
    }
}
