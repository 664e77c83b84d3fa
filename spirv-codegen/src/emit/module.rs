//! Everything outside the function: capabilities, types, constants and variables, each declared once and on demand.

use falx_hal::Environment;
use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, BuiltIn, Capability, CooperativeMatrixUse, Decoration, ExecutionMode, ExecutionModel, MemoryModel,
    Op as Code, StorageClass, Word,
};

use super::binary::{Instruction, Operand};
use falx_ir::{Half, Kernel, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Type(Type),
    Void,
    Half(Half),
    Matrix(Word, CooperativeMatrixUse),
    Null(Word),
    Ids,
    Block(Type, bool),
    Array(Type, u64),
    Pointer(StorageClass, Word),
    Constant(Type, u64),
    BuiltIn(BuiltIn),
    File(&'static str),
    Library,
}

pub(super) struct Module {
    environment: Environment,
    library: Option<Instruction>,
    sources: Vec<Instruction>,
    names: Vec<Instruction>,
    annotations: Vec<Instruction>,
    /// Types, constants and variables.
    globals: Vec<Instruction>,
    functions: Vec<Word>,
    declared: FxHashMap<Key, Word>,
    imports: FxHashMap<String, Word>,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    /// The variables that the entry point lists.
    interface: Vec<Word>,
    modes: Vec<(ExecutionMode, Vec<u32>)>,
    minor_version: u8,
    bound: Word,
}

impl Module {
    pub fn new(environment: Environment) -> Self {
        use Capability::*;
        let (capabilities, minor_version) = match environment {
            Environment::OpenCl => (vec![Addresses, Kernel, Int64], 0),
            Environment::Vulkan => (vec![Shader, PhysicalStorageBufferAddresses, VulkanMemoryModel, Int64], 5),
        };
        Self {
            environment,
            library: None,
            sources: Vec::new(),
            names: Vec::new(),
            annotations: Vec::new(),
            globals: Vec::new(),
            functions: Vec::new(),
            declared: FxHashMap::default(),
            imports: FxHashMap::default(),
            capabilities,
            extensions: Vec::new(),
            interface: Vec::new(),
            modes: Vec::new(),
            minor_version,
            bound: 1,
        }
    }

    pub fn id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    pub fn requires(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.requires(capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn require_extension(&mut self, name: &'static str) {
        if !self.extensions.contains(&name) {
            self.extensions.push(name);
        }
    }

    pub fn require_version(&mut self, minor: u8) {
        self.minor_version = self.minor_version.max(minor);
    }

    pub fn mode(&mut self, mode: ExecutionMode, literals: &[u32]) {
        self.modes.push((mode, literals.into()));
    }

    pub fn has_type(&self, ty: Type) -> bool {
        self.declared.contains_key(&Key::Type(ty))
    }

    fn once(&mut self, key: Key, declare: impl FnOnce(&mut Self) -> Word) -> Word {
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = declare(self);
        self.declared.insert(key, id);
        id
    }

    pub fn global(&mut self, code: Code, ty: Option<Word>, operands: Vec<Operand>) -> Word {
        let id = self.id();
        self.globals.push(Instruction::new(code, ty, Some(id), operands));
        id
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, rest: impl IntoIterator<Item = Operand>) {
        let operands = [Operand::IdRef(id), Operand::from(decoration)].into_iter().chain(rest).collect();
        self.annotations.push(Instruction::new(Code::Decorate, None, None, operands));
    }

    pub fn name(&mut self, id: Word, name: &str) {
        self.names.push(Instruction::new(Code::Name, None, None, vec![Operand::IdRef(id), name.into()]));
    }

    pub fn ty(&mut self, ty: Type) -> Word {
        self.once(Key::Type(ty), |module| {
            match ty {
                Type::I8 => module.require(Capability::Int8),
                Type::I16 => module.require(Capability::Int16),
                Type::F64 => module.require(Capability::Float64),
                _ => {}
            }
            let width = Operand::LiteralBit32(ty.bits());
            match ty {
                Type::Bool => module.global(Code::TypeBool, None, Vec::new()),
                Type::Vector(lane, lanes) => {
                    let operands = vec![Operand::IdRef(module.ty(lane.ty())), Operand::LiteralBit32(lanes.into())];
                    module.global(Code::TypeVector, None, operands)
                }
                Type::F32 | Type::F64 => module.global(Code::TypeFloat, None, vec![width]),
                _ => module.global(Code::TypeInt, None, vec![width, Operand::LiteralBit32(0)]),
            }
        })
    }

    pub fn void(&mut self) -> Word {
        self.once(Key::Void, |module| module.global(Code::TypeVoid, None, Vec::new()))
    }

    /// A float type of 16 bits, which the IR lacks.
    pub fn half(&mut self, half: Half) -> Word {
        self.once(Key::Half(half), |module| {
            let mut operands = vec![Operand::LiteralBit32(16)];
            if half == Half::Bf16 {
                module.require(Capability::BFloat16TypeKHR);
                module.require_extension("SPV_KHR_bfloat16");
                operands.push(Operand::from(spirv::FPEncoding::BFloat16KHR));
            } else {
                module.require(Capability::Float16);
            }
            module.global(Code::TypeFloat, None, operands)
        })
    }

    /// The type of a sub-group's cooperative matrix, and such a matrix of zeros. The shape follows from the rest.
    pub fn matrix(&mut self, component: Word, shape: [usize; 2], usage: CooperativeMatrixUse) -> (Word, Word) {
        let ty = self.once(Key::Matrix(component, usage), |module| {
            module.require(Capability::CooperativeMatrixKHR);
            module.require_extension("SPV_KHR_cooperative_matrix");
            module.require_version(3);
            if module.declared.get(&Key::Half(Half::Bf16)) == Some(&component) {
                module.require(Capability::BFloat16CooperativeMatrixKHR);
            }
            let numbers = [spirv::Scope::Subgroup as usize, shape[0], shape[1], usage as usize];
            let numbers = numbers.map(|number| module.constant(Type::I32, number as u64));
            let operands = [component].into_iter().chain(numbers).map(Operand::IdRef).collect();
            module.global(Code::TypeCooperativeMatrixKHR, None, operands)
        });
        (ty, self.once(Key::Null(ty), |module| module.global(Code::ConstantNull, Some(ty), Vec::new())))
    }

    /// Adds a function, and returns its id. One with no blocks is imported.
    fn function(&mut self, result: Word, parameters: Vec<Instruction>, blocks: Vec<Word>) -> Word {
        let types = [result].into_iter().chain(parameters.iter().filter_map(|it| it.result_type));
        let types: Vec<Operand> = types.map(Operand::IdRef).collect();
        let is_same = |it: &&Instruction| it.code == Code::TypeFunction && it.operands == types;
        let known = self.globals.iter().find(is_same).and_then(|it| it.result_id);
        let (signature, id) = (known.unwrap_or_else(|| self.global(Code::TypeFunction, None, types)), self.id());
        let operands = vec![Operand::from(spirv::FunctionControl::NONE), Operand::IdRef(signature)];
        Instruction::new(Code::Function, Some(result), Some(id), operands).append_to(&mut self.functions);
        parameters.iter().for_each(|parameter| parameter.append_to(&mut self.functions));
        self.functions.extend(blocks);
        Instruction::new(Code::FunctionEnd, None, None, Vec::new()).append_to(&mut self.functions);
        id
    }

    /// A function that the backend supplies.
    pub fn import(&mut self, name: &str, result: Word, parameters: &[Word]) -> Word {
        if let Some(&id) = self.imports.get(name) {
            return id;
        }
        self.require(Capability::Linkage);
        let declare = |&ty: &Word| Instruction::new(Code::FunctionParameter, Some(ty), Some(self.id()), Vec::new());
        let parameters = parameters.iter().map(declare).collect();
        let id = self.function(result, parameters, Vec::new());
        let linkage = [Operand::from(name), Operand::from(spirv::LinkageType::Import)];
        self.decorate(id, Decoration::LinkageAttributes, linkage);
        self.imports.insert(name.into(), id);
        id
    }

    /// A struct with members at these offsets, as Vulkan wants for memory that the host lays out.
    pub fn block(&mut self, members: &[(Type, u32)], is_read_only: bool) -> Word {
        let declare = |module: &mut Self| {
            let types = members.iter().map(|member| Operand::IdRef(module.ty(member.0))).collect();
            let id = module.global(Code::TypeStruct, None, types);
            module.decorate(id, Decoration::Block, None);
            for (k, &(_, offset)) in (0..).zip(members) {
                let mut decorate = |rest: &[Operand]| {
                    let operands = [&[Operand::IdRef(id), Operand::LiteralBit32(k)], rest].concat();
                    module.annotations.push(Instruction::new(Code::MemberDecorate, None, None, operands));
                };
                decorate(&[Decoration::Offset.into(), Operand::LiteralBit32(offset)]);
                if is_read_only {
                    decorate(&[Decoration::NonWritable.into()]);
                    decorate(&[Decoration::Restrict.into()]);
                }
            }
            id
        };
        if let [(ty, 0)] = *members { self.once(Key::Block(ty, is_read_only), declare) } else { declare(self) }
    }

    /// A variable that the entry point lists.
    pub fn interface_variable(&mut self, pointer: Word, operands: Vec<Operand>) -> Word {
        let id = self.global(Code::Variable, Some(pointer), operands);
        self.interface.push(id);
        id
    }

    /// The type of the built-in variables that have three dimensions.
    pub fn ids(&mut self, element: Type) -> Word {
        self.once(Key::Ids, |module| {
            let element = Operand::IdRef(module.ty(element));
            module.global(Code::TypeVector, None, vec![element, Operand::LiteralBit32(3)])
        })
    }

    pub fn array(&mut self, element: Type, len: u64) -> Word {
        self.once(Key::Array(element, len), |module| {
            let size = if module.environment == Environment::Vulkan { Type::I32 } else { Type::I64 };
            let operands = [module.ty(element), module.constant(size, len)];
            module.global(Code::TypeArray, None, operands.map(Operand::IdRef).into())
        })
    }

    pub fn pointer(&mut self, class: StorageClass, to: Word) -> Word {
        self.once(Key::Pointer(class, to), |module| {
            module.global(Code::TypePointer, None, vec![Operand::from(class), Operand::IdRef(to)])
        })
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Word {
        self.once(Key::Constant(ty, bits), |module| {
            let id = Some(module.ty(ty));
            match ty {
                Type::Bool => {
                    module.global(if bits == 0 { Code::ConstantFalse } else { Code::ConstantTrue }, id, vec![])
                }
                Type::Vector(..) => module.global(Code::ConstantNull, id, vec![]),
                Type::I64 | Type::F64 => module.global(Code::Constant, id, vec![Operand::LiteralBit64(bits)]),
                _ => module.global(Code::Constant, id, vec![Operand::LiteralBit32(bits as u32)]),
            }
        })
    }

    pub fn builtin(&mut self, builtin: BuiltIn, ty: Word) -> Word {
        self.once(Key::BuiltIn(builtin), |module| {
            let pointer = module.pointer(StorageClass::Input, ty);
            let id = module.interface_variable(pointer, vec![Operand::from(StorageClass::Input)]);
            module.decorate(id, Decoration::BuiltIn, Some(Operand::from(builtin)));
            if module.environment == Environment::OpenCl {
                module.decorate(id, Decoration::Constant, None);
            }
            id
        })
    }

    pub fn file(&mut self, path: &'static str) -> Word {
        self.once(Key::File(path), |module| {
            let id = module.id();
            module.sources.push(Instruction::new(Code::String, None, Some(id), vec![path.into()]));
            id
        })
    }

    /// The environment's set of extended instructions.
    pub fn library(&mut self) -> Word {
        self.once(Key::Library, |module| {
            let id = module.id();
            let name = if module.environment == Environment::Vulkan { "GLSL.std.450" } else { "OpenCL.std" };
            module.library = Some(Instruction::new(Code::ExtInstImport, None, Some(id), vec![name.into()]));
            id
        })
    }

    /// Adds the entry point, and assembles the module.
    pub fn finish(mut self, kernel: &Kernel, parameters: Vec<Instruction>, blocks: Vec<Word>) -> Vec<Word> {
        let plain = |code: Code, operands: Vec<Operand>| Instruction::new(code, None, None, operands);
        let void = self.void();
        let function = self.function(void, parameters, blocks);

        let (execution, addressing, memory) = match self.environment {
            Environment::OpenCl => (ExecutionModel::Kernel, AddressingModel::Physical64, MemoryModel::OpenCL),
            Environment::Vulkan => {
                (ExecutionModel::GLCompute, AddressingModel::PhysicalStorageBuffer64, MemoryModel::Vulkan)
            }
        };
        let mut entry =
            vec![execution.into(), Operand::IdRef(function), super::entry_point(&kernel.name).as_str().into()];
        entry.extend(self.interface.into_iter().map(Operand::IdRef));
        let mut head: Vec<Instruction> =
            self.capabilities.iter().map(|&it| plain(Code::Capability, vec![it.into()])).collect();
        head.extend(self.extensions.iter().map(|&it| plain(Code::Extension, vec![it.into()])));
        head.extend(self.library);
        head.push(plain(Code::MemoryModel, vec![addressing.into(), memory.into()]));
        head.push(plain(Code::EntryPoint, entry));
        for (mode, literals) in self.modes {
            let literals = literals.into_iter().map(Operand::LiteralBit32);
            let operands = [Operand::IdRef(function), mode.into()].into_iter().chain(literals).collect();
            head.push(plain(Code::ExecutionMode, operands));
        }
        if self.environment == Environment::OpenCl {
            // With no language named, Intel's CPU runtime takes a lock for each atomic operation on local memory.
            let language = vec![spirv::SourceLanguage::OpenCL_C.into(), Operand::LiteralBit32(200_000)];
            self.sources.push(plain(Code::Source, language));
        }
        let (version, generator, schema) = (Word::from_be_bytes([0, 1, self.minor_version, 0]), 0, 0);
        let mut words: Vec<Word> = vec![spirv::MAGIC_NUMBER, version, generator, self.bound, schema];
        let sections = [head, self.sources, self.names, self.annotations, self.globals];
        sections.iter().flatten().for_each(|inst| inst.append_to(&mut words));
        words.extend(self.functions);
        words
    }
}
