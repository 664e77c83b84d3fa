//! What is particular to Vulkan's dialect: push constants, typed variables, device addresses and execution modes.

use falx_hal::{Workarounds, argument_layout};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, GlslStd450Op as Glsl, Op as Code, StorageClass, Word};

use super::Emitter;
use super::binary::Operand::{self, IdRef, LiteralBit32};
use crate::vulkan::has_address;
use falx_ir::{Base, Builtin, Inst, Memory, Op, Space, Type, Value};

/// The function of `GLSL.std.450` for an operation that OpenCL has a function for.
pub(super) fn function(op: Op) -> Glsl {
    match op {
        Op::SMin => Glsl::SMin,
        Op::UMin => Glsl::UMin,
        Op::SMax => Glsl::SMax,
        Op::UMax => Glsl::UMax,
        Op::Fma => Glsl::Fma,
        Op::FMin => Glsl::NMin,
        Op::FMax => Glsl::NMax,
        Op::FAbs => Glsl::FAbs,
        Op::Floor => Glsl::Floor,
        Op::Ceil => Glsl::Ceil,
        Op::Trunc => Glsl::Trunc,
        Op::RoundEven => Glsl::RoundEven,
        Op::Sqrt => Glsl::Sqrt,
        Op::Rsqrt => Glsl::InverseSqrt,
        Op::Exp => Glsl::Exp,
        Op::Exp2 => Glsl::Exp2,
        Op::Ln => Glsl::Log,
        Op::Log2 => Glsl::Log2,
        Op::Sin => Glsl::Sin,
        Op::Cos => Glsl::Cos,
        _ => unreachable!("the passes leave no {op:?} to emit for Vulkan"),
    }
}

/// The name of each constant that the backend copies to device memory.
const TABLE_NAME: &str = "falx.table";

fn class(memory: &Memory) -> StorageClass {
    match memory.space() {
        Space::Constant if !has_address(memory) => StorageClass::Private,
        Space::Global | Space::Constant => StorageClass::PhysicalStorageBuffer,
        Space::Local => StorageClass::Workgroup,
        Space::Private => StorageClass::Function,
    }
}

impl Emitter<'_> {
    /// Declares each variable as an array of the one type that its accesses move. Also declares the contents of the
    /// tables in device memory, and returns those tables in order.
    pub(super) fn typed_variables(&mut self) -> Vec<Base> {
        let (kernel, mut tables) = (self.kernel, Vec::new());
        kernel.body.walk(&mut |inst| {
            let Some(base) = inst.kind.is_access().then(|| kernel.values.as_base(inst.args[0])).flatten() else {
                return;
            };
            match &kernel.memories[base.index()] {
                _ if self.bases.contains_key(&base) || tables.contains(&base) => {}
                memory if !has_address(memory) => self.typed_variable(base, kernel.accessed_type(inst)),
                Memory::Constant { bytes, cells } => {
                    let contents = self.contents(*bytes, cells, Type::I64);
                    self.module.name(contents, TABLE_NAME);
                    tables.push(base);
                }
                _ => {}
            }
        });
        tables
    }

    /// Declares a table's bytes as a constant array of `element`.
    fn contents(&mut self, bytes: u64, cells: &[(u64, Value)], element: Type) -> Word {
        let (words, count) = (self.kernel.constant_words(bytes, cells), bytes.div_ceil(element.bytes()).max(1));
        let array = self.module.array(element, count);
        let cell = |byte: u64| words[byte as usize / 8] >> (byte % 8 * 8) & element.mask();
        let cells = (0..count).map(|k| IdRef(self.module.constant(element, cell(k * element.bytes())))).collect();
        self.module.global(Code::ConstantComposite, Some(array), cells)
    }

    fn typed_variable(&mut self, base: Base, element: Type) {
        let memory = &self.kernel.memories[base.index()];
        let bytes = memory.bytes().expect("local memory has been given its size");
        let (class, count) = (class(memory), bytes.div_ceil(element.bytes()).max(1));
        let array = self.module.array(element, count);
        let (pointer, mut operands) = (self.module.pointer(class, array), vec![Operand::from(class)]);
        if let Memory::Constant { cells, .. } = memory {
            operands.push(IdRef(self.contents(bytes, cells, element)));
        }
        let id = match class {
            StorageClass::Function => self.temporary(Code::Variable, pointer, operands),
            _ => self.module.interface_variable(pointer, operands),
        };
        if class == StorageClass::Private {
            self.module.decorate(id, Decoration::NonWritable, None);
        }
        self.bases.insert(base, id);
    }

    /// Loads the parameters and the tables' addresses from the push constants, or from the memory that those point to.
    pub(super) fn load_parameters(&mut self, tables: &[Base]) {
        let kernel = self.kernel;
        let zero = self.target.workarounds.contains(Workarounds::INACTIVE_LOADS).then(|| self.divergent_zero());
        let passed = |value: Value| match kernel.values.ty(value) {
            Type::Base => Type::I64,
            Type::I8 | Type::I16 => Type::I32,
            ty => ty,
        };
        let mut types: Vec<Type> = kernel.parameters.iter().map(|parameter| passed(parameter.value)).collect();
        types.extend(tables.iter().map(|_| Type::I64));
        let places: Vec<_> = argument_layout(types.iter().map(|ty| ty.bytes() as usize)).collect();
        let Some(last) = places.last() else { return };
        let members: Vec<(Type, u32)> = types.iter().zip(&places).map(|(&ty, at)| (ty, at.start as u32)).collect();
        let (class, block) = if last.end <= self.target.push_constant_bytes {
            (StorageClass::PushConstant, self.push_constants(&members))
        } else {
            let pushed = self.push_constants(&[(Type::I64, 0)]);
            let address = self.load_member(StorageClass::PushConstant, pushed, 0, Type::I64);
            let (class, block) = (StorageClass::PhysicalStorageBuffer, self.module.block(&members, true));
            let pointer = self.module.pointer(class, block);
            (class, self.temporary(Code::ConvertUToPtr, pointer, vec![IdRef(address)]))
        };
        for ((k, parameter), ty) in (0..).zip(&kernel.parameters).zip(types) {
            let id = self.load_member(class, block, k, ty);
            self.module.name(id, &super::label(&parameter.name));
            if let Some(base) = kernel.values.as_base(parameter.value) {
                self.bases.insert(base, id);
            } else if kernel.values.ty(parameter.value) == ty {
                self.ids[parameter.value.index()] = Some(id);
            } else {
                self.define(parameter.value, Code::UConvert, vec![IdRef(id)]);
            }
        }
        for (k, &table) in (kernel.parameters.len() as u64..).zip(tables) {
            let address = self.load_member(class, block, k, Type::I64);
            self.bases.insert(table, address);
        }
        if let Some(zero) = zero {
            let parameters = kernel.parameters.iter().filter_map(|it| kernel.values.as_base(it.value));
            for base in parameters.chain(tables.iter().copied()) {
                let address = self.integer(Code::IAdd, Type::I64, &[self.bases[&base], zero]);
                self.bases.insert(base, address);
            }
        }
    }

    /// An `I64` zero that the driver must assume to differ among lanes, even in a group of one. It passes through private
    /// memory, at two indices that are not known to be equal: no launch has 2^31 work-groups along a dimension.
    /// It declares a variable, so only variables may come before it in the function.
    fn divergent_zero(&mut self) -> Word {
        let (class, array) = (StorageClass::Function, self.module.array(Type::I32, 2));
        let (pointer, to_cell) = (self.module.pointer(class, array), self.pointer_to(class, Type::I32));
        let cells = self.temporary(Code::Variable, pointer, vec![class.into()]);
        let (word, ids) = (self.module.ty(Type::I32), self.module.ids(Type::I32));
        let variable = self.module.builtin(BuiltIn::NumWorkgroups, ids);
        let counts = self.temporary(Code::Load, ids, vec![IdRef(variable)]);
        let [(count, written), (_, read)] = [1, 2].map(|dimension| {
            let count = self.temporary(Code::CompositeExtract, word, vec![IdRef(counts), LiteralBit32(dimension)]);
            let operands = [count, self.module.constant(Type::I32, 31)];
            let zero = self.integer(Code::ShiftRightLogical, Type::I32, &operands);
            (count, self.temporary(Code::AccessChain, to_cell, vec![IdRef(cells), IdRef(zero)]))
        });
        self.effect(Code::Store, vec![IdRef(written), IdRef(count)]);
        let loaded = self.temporary(Code::Load, word, vec![IdRef(read)]);
        let zero = self.integer(Code::BitwiseXor, Type::I32, &[loaded, count]);
        self.integer(Code::UConvert, Type::I64, &[zero])
    }

    fn push_constants(&mut self, members: &[(Type, u32)]) -> Word {
        let block = self.module.block(members, false);
        let pointer = self.module.pointer(StorageClass::PushConstant, block);
        self.module.interface_variable(pointer, vec![StorageClass::PushConstant.into()])
    }

    fn member(&mut self, class: StorageClass, block: Word, member: u64, ty: Type) -> Word {
        let (pointer, member) = (self.pointer_to(class, ty), self.module.constant(Type::I32, member));
        self.temporary(Code::AccessChain, pointer, vec![IdRef(block), IdRef(member)])
    }

    fn load_member(&mut self, class: StorageClass, block: Word, member: u64, ty: Type) -> Word {
        let mut operands = vec![IdRef(self.member(class, block, member, ty))];
        if class == StorageClass::PhysicalStorageBuffer {
            operands.extend([spirv::MemoryAccess::ALIGNED.into(), LiteralBit32(ty.bytes() as u32)]);
        }
        let ty = self.module.ty(ty);
        self.temporary(Code::Load, ty, operands)
    }

    /// A pointer to the `ty` that an access names: at a device address, or an element of a variable.
    pub(super) fn typed_address(&mut self, access: &Inst, ty: Type) -> Word {
        let base = self.kernel.values.as_base(access.args[0]).expect("every base has been resolved");
        let memory = &self.kernel.memories[base.index()];
        let (class, start) = (class(memory), self.bases[&base]);
        let (bytes, elements) = match self.elements.get(&access.args[1]) {
            Some(&[bytes, elements]) => (bytes, Some(elements)),
            None => (access.args[1], None),
        };
        if class == StorageClass::PhysicalStorageBuffer {
            let offset = self.id(bytes);
            let mut address = self.integer(Code::IAdd, Type::I64, &[start, offset]);
            if let Some(elements) = elements {
                let operands = [self.id(elements), self.module.constant(Type::I64, ty.bytes())];
                let offset = self.integer(Code::IMul, Type::I64, &operands);
                address = self.integer(Code::IAdd, Type::I64, &[address, offset]);
            }
            match ty.lane() {
                Type::I8 => self.module.require(Capability::StorageBuffer8BitAccess),
                Type::I16 => self.module.require(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let block = self.module.block(&[(ty, 0)], memory.is_immutable());
            let pointer = self.module.pointer(class, block);
            let block = self.temporary(Code::ConvertUToPtr, pointer, vec![IdRef(address)]);
            return self.member(class, block, 0, ty);
        }
        let index = match elements {
            Some(elements) if self.kernel.values.bits(bytes) == Some(0) => self.low_word(elements),
            _ => {
                let mut offset = self.low_word(bytes);
                if let Some(elements) = elements {
                    let operands = [self.low_word(elements), self.module.constant(Type::I32, ty.bytes())];
                    let more = self.integer(Code::IMul, Type::I32, &operands);
                    offset = self.integer(Code::IAdd, Type::I32, &[offset, more]);
                }
                let shift = self.module.constant(Type::I32, ty.bytes().ilog2().into());
                self.integer(Code::ShiftRightLogical, Type::I32, &[offset, shift])
            }
        };
        let pointer = self.pointer_to(class, ty);
        self.temporary(Code::AccessChain, pointer, vec![IdRef(start), IdRef(index)])
    }

    fn low_word(&mut self, value: Value) -> Word {
        let id = self.id(value);
        self.integer(Code::UConvert, Type::I32, &[id])
    }

    fn integer(&mut self, code: Code, ty: Type, operands: &[Word]) -> Word {
        let ty = self.module.ty(ty);
        self.temporary(code, ty, operands.iter().copied().map(IdRef).collect())
    }

    /// Counts the leading zeros of an `I32`. The highest set bit of zero is number -1.
    pub(super) fn leading_zeros(&mut self, value: Value, result: Value) {
        let (ty, library) = (self.module.ty(Type::I32), IdRef(self.module.library()));
        let operands = vec![library, Operand::LiteralBit32(Glsl::FindUMsb as u32), IdRef(self.id(value))];
        let operands = [self.module.constant(Type::I32, 31), self.temporary(Code::ExtInst, ty, operands)];
        self.define(result, Code::ISub, operands.map(IdRef).into());
    }

    /// Vulkan's ids have 32 bits.
    pub(super) fn narrow_builtin(&mut self, builtin: Builtin, variable: BuiltIn, result: Value) {
        let word = self.module.ty(Type::I32);
        let Some(dimension) = builtin.dimension() else {
            self.module.require(Capability::GroupNonUniform);
            let variable = self.module.builtin(variable, word);
            self.define(result, Code::Load, vec![IdRef(variable)]);
            return;
        };
        let ty = self.module.ids(Type::I32);
        let variable = self.module.builtin(variable, ty);
        let all = self.temporary(Code::Load, ty, vec![IdRef(variable)]);
        let id = self.temporary(Code::CompositeExtract, word, vec![IdRef(all), LiteralBit32(dimension.into())]);
        self.define(result, Code::UConvert, vec![IdRef(id)]);
    }

    /// Asks for the float controls, and for sub-groups that meet again where their branches do.
    pub(super) fn vulkan_modes(&mut self) {
        let controls = self.target.float_controls;
        for (ty, keeps_subnormals) in [(Type::F32, controls.subnormal_f32), (Type::F64, controls.subnormal_f64)] {
            let modes = [
                (true, Capability::SignedZeroInfNanPreserve, ExecutionMode::SignedZeroInfNanPreserve),
                (controls.round_to_even, Capability::RoundingModeRTE, ExecutionMode::RoundingModeRTE),
                (keeps_subnormals, Capability::DenormPreserve, ExecutionMode::DenormPreserve),
            ];
            for (is_offered, capability, mode) in modes {
                if is_offered && self.module.has_type(ty) {
                    self.module.require(capability);
                    self.module.mode(mode, &[ty.bits()]);
                }
            }
        }
        if self.module.requires(Capability::GroupNonUniform) {
            self.module.require_extension("SPV_KHR_maximal_reconvergence");
            self.module.mode(ExecutionMode::MaximallyReconvergesKHR, &[]);
        }
    }
}
