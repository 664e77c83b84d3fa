//! Everything outside the function: capabilities, types, constants and variables, each declared once and on demand.

use rspirv::binary::Assemble;
use rspirv::dr::{self, Instruction, Operand};
use rustc_hash::FxHashMap;
use spirv::{BuiltIn, Capability, CooperativeMatrixUse, Decoration, Op as Code, StorageClass, Word};

use falx_ir::{Half, Kernel, Type};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Type(Type),
    Void,
    Half(Half),
    Matrix(Word, CooperativeMatrixUse),
    Null(Word),
    Ids,
    Array(Type, u64),
    Pointer(StorageClass, Word),
    Constant(Type, u64),
    BuiltIn(BuiltIn),
    File(&'static str),
    Library,
}

pub(super) struct Module {
    module: dr::Module,
    declared: FxHashMap<Key, Word>,
    imports: FxHashMap<String, Word>,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    inputs: Vec<Word>,
    minor_version: u8,
    bound: Word,
}

impl Module {
    pub fn new() -> Self {
        Self {
            module: dr::Module::new(),
            declared: FxHashMap::default(),
            imports: FxHashMap::default(),
            capabilities: vec![Capability::Addresses, Capability::Kernel, Capability::Int64],
            extensions: Vec::new(),
            inputs: Vec::new(),
            minor_version: 0,
            bound: 1,
        }
    }

    pub fn id(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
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
        self.module.types_global_values.push(Instruction::new(code, ty, Some(id), operands));
        id
    }

    pub fn decorate(&mut self, id: Word, decoration: Decoration, rest: impl IntoIterator<Item = Operand>) {
        let operands = [Operand::IdRef(id), Operand::Decoration(decoration)].into_iter().chain(rest).collect();
        self.module.annotations.push(Instruction::new(Code::Decorate, None, None, operands));
    }

    pub fn name(&mut self, id: Word, name: &str) {
        self.module.debug_names.push(Instruction::new(Code::Name, None, None, vec![Operand::IdRef(id), name.into()]));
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
                operands.push(Operand::FPEncoding(spirv::FPEncoding::BFloat16KHR));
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
    fn function(&mut self, result: Word, parameters: Vec<Instruction>, blocks: Vec<dr::Block>) -> Word {
        let types = [result].into_iter().chain(parameters.iter().filter_map(|it| it.result_type));
        let types: Vec<Operand> = types.map(Operand::IdRef).collect();
        let is_same = |it: &&Instruction| it.class.opcode == Code::TypeFunction && it.operands == types;
        let known = self.module.types_global_values.iter().find(is_same).and_then(|it| it.result_id);
        let (signature, id) = (known.unwrap_or_else(|| self.global(Code::TypeFunction, None, types)), self.id());
        let operands = vec![Operand::FunctionControl(spirv::FunctionControl::NONE), Operand::IdRef(signature)];
        self.module.functions.push(dr::Function {
            def: Some(Instruction::new(Code::Function, Some(result), Some(id), operands)),
            end: Some(Instruction::new(Code::FunctionEnd, None, None, Vec::new())),
            parameters,
            blocks,
        });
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
        let linkage = [Operand::from(name), Operand::LinkageType(spirv::LinkageType::Import)];
        self.decorate(id, Decoration::LinkageAttributes, linkage);
        self.imports.insert(name.into(), id);
        id
    }

    pub fn ids(&mut self) -> Word {
        self.once(Key::Ids, |module| {
            let element = Operand::IdRef(module.ty(Type::I64));
            module.global(Code::TypeVector, None, vec![element, Operand::LiteralBit32(3)])
        })
    }

    pub fn array(&mut self, element: Type, len: u64) -> Word {
        self.once(Key::Array(element, len), |module| {
            let operands = [module.ty(element), module.constant(Type::I64, len)];
            module.global(Code::TypeArray, None, operands.map(Operand::IdRef).into())
        })
    }

    pub fn pointer(&mut self, class: StorageClass, to: Word) -> Word {
        self.once(Key::Pointer(class, to), |module| {
            module.global(Code::TypePointer, None, vec![Operand::StorageClass(class), Operand::IdRef(to)])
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
            let id = module.global(Code::Variable, Some(pointer), vec![Operand::StorageClass(StorageClass::Input)]);
            module.decorate(id, Decoration::BuiltIn, Some(Operand::BuiltIn(builtin)));
            module.decorate(id, Decoration::Constant, None);
            module.inputs.push(id);
            id
        })
    }

    pub fn file(&mut self, path: &'static str) -> Word {
        self.once(Key::File(path), |module| {
            let id = module.id();
            module.module.debug_string_source.push(Instruction::new(Code::String, None, Some(id), vec![path.into()]));
            id
        })
    }

    /// The `OpenCL.std` instruction set.
    pub fn library(&mut self) -> Word {
        self.once(Key::Library, |module| {
            let id = module.id();
            let import = Instruction::new(Code::ExtInstImport, None, Some(id), vec!["OpenCL.std".into()]);
            module.module.ext_inst_imports.push(import);
            id
        })
    }

    /// Adds the entry point, and assembles the module.
    pub fn finish(mut self, kernel: &Kernel, parameters: Vec<Instruction>, blocks: Vec<dr::Block>) -> Vec<Word> {
        let plain = |code: Code, operands: Vec<Operand>| Instruction::new(code, None, None, operands);
        let void = self.void();
        let function = self.function(void, parameters, blocks);

        let mut module = self.module;
        let mut entry = vec![
            spirv::ExecutionModel::Kernel.into(),
            Operand::IdRef(function),
            super::entry_point(&kernel.name).into(),
        ];
        entry.extend(self.inputs.into_iter().map(Operand::IdRef));
        module.entry_points.push(plain(Code::EntryPoint, entry));
        if let Some(size) = kernel.group_size {
            let mode = [Operand::IdRef(function), spirv::ExecutionMode::LocalSize.into()];
            let operands = mode.into_iter().chain(size.map(Operand::LiteralBit32)).collect();
            module.execution_modes.push(plain(Code::ExecutionMode, operands));
        }
        if let Some(width @ 2..) = kernel.vector_width {
            self.capabilities.push(Capability::SubgroupDispatch);
            self.minor_version = self.minor_version.max(1);
            let mode =
                [Operand::IdRef(function), spirv::ExecutionMode::SubgroupSize.into(), Operand::LiteralBit32(width)];
            module.execution_modes.push(plain(Code::ExecutionMode, mode.into()));
        }
        if kernel.vector_width == Some(1) {
            // A driver does not vectorise a kernel whose hint says that it already uses vectors: here, of four floats.
            let mode = vec![
                Operand::IdRef(function),
                spirv::ExecutionMode::VecTypeHint.into(),
                Operand::LiteralBit32(4 << 16 | 5),
            ];
            module.execution_modes.push(plain(Code::ExecutionMode, mode));
        }
        if !kernel.fast_math {
            let mode = vec![Operand::IdRef(function), spirv::ExecutionMode::ContractionOff.into()];
            module.execution_modes.push(plain(Code::ExecutionMode, mode));
        }
        // With no language named, Intel's CPU runtime takes a lock for each atomic operation on local memory.
        let language = vec![spirv::SourceLanguage::OpenCL_C.into(), Operand::LiteralBit32(200_000)];
        module.debug_string_source.push(plain(Code::Source, language));
        let model = vec![spirv::AddressingModel::Physical64.into(), spirv::MemoryModel::OpenCL.into()];
        module.memory_model = Some(plain(Code::MemoryModel, model));
        module.capabilities = self.capabilities.iter().map(|&it| plain(Code::Capability, vec![it.into()])).collect();
        module.extensions = self.extensions.iter().map(|&it| plain(Code::Extension, vec![it.into()])).collect();
        let mut header = dr::ModuleHeader::new(self.bound);
        header.set_version(1, self.minor_version);
        module.header = Some(header);
        module.assemble()
    }
}
