//! Writes the backend's own small modules, which cannot come from the compiler above the HAL.

use std::collections::HashMap;

use spirv::{
    AddressingModel, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryAccess, MemoryModel, Op,
    StorageClass,
};

pub(crate) const ENTRY_POINT: &str = "main";

pub(crate) type Id = u32;

/// The parts of a module, in their order.
#[derive(Clone, Copy)]
enum Section {
    Capabilities,
    Preamble,
    Modes,
    Decorations,
    Globals,
    Code,
}

/// A module with one function, whose push constants are 64-bit words.
pub(crate) struct Assembler {
    sections: [Vec<u32>; 6],
    /// The types and constants so far, by their opcode and operands.
    declared: HashMap<(Op, Vec<u32>), Id>,
    last_id: Id,
    /// The label of the block that is being written.
    block: Id,
    pub u32: Id,
    pub u64: Id,
}

const FUNCTION: Id = 1;
const GLSL: Id = 2;
const ARGUMENTS: Id = 3;
const GLOBAL_ID: Id = 4;

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Assembler {
    pub fn new(group_size: u32, arguments: u32) -> Self {
        let (sections, declared) = Default::default();
        let mut a = Self { sections, declared, last_id: GLOBAL_ID, block: 0, u32: 0, u64: 0 };
        a.require(&[Capability::Shader, Capability::Int64]);
        a.require(&[Capability::PhysicalStorageBufferAddresses, Capability::VulkanMemoryModel]);
        a.write(Section::Preamble, Op::ExtInstImport, &[vec![GLSL], string("GLSL.std.450")].concat());
        let models = [AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::Vulkan as u32];
        a.write(Section::Preamble, Op::MemoryModel, &models);
        let entry = [vec![ExecutionModel::GLCompute as u32, FUNCTION], string(ENTRY_POINT), vec![ARGUMENTS, GLOBAL_ID]];
        a.write(Section::Preamble, Op::EntryPoint, &entry.concat());
        a.mode(ExecutionMode::LocalSize, &[group_size, 1, 1]);

        (a.u32, a.u64) = (a.declare(Op::TypeInt, &[32, 0]), a.declare(Op::TypeInt, &[64, 0]));
        let block = a.declare(Op::TypeStruct, &vec![a.u64; arguments as usize]);
        a.write(Section::Decorations, Op::Decorate, &[block, Decoration::Block as u32]);
        for k in 0..arguments {
            a.write(Section::Decorations, Op::MemberDecorate, &[block, k, Decoration::Offset as u32, 8 * k]);
        }
        let ids = a.declare(Op::TypeVector, &[a.u32, 3]);
        for (variable, class, contents) in
            [(ARGUMENTS, StorageClass::PushConstant, block), (GLOBAL_ID, StorageClass::Input, ids)]
        {
            let pointer = a.declare(Op::TypePointer, &[class as u32, contents]);
            a.write(Section::Globals, Op::Variable, &[pointer, variable, class as u32]);
        }
        a.write(
            Section::Decorations,
            Op::Decorate,
            &[GLOBAL_ID, Decoration::BuiltIn as u32, BuiltIn::GlobalInvocationId as u32],
        );

        let void = a.declare(Op::TypeVoid, &[]);
        let (signature, first) = (a.declare(Op::TypeFunction, &[void]), a.id());
        a.write(Section::Code, Op::Function, &[void, FUNCTION, 0, signature]);
        a.label(first);
        a
    }

    fn write(&mut self, section: Section, op: Op, operands: &[u32]) {
        let words = &mut self.sections[section as usize];
        words.push((operands.len() as u32 + 1) << 16 | op as u32);
        words.extend(operands);
    }

    fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    fn label(&mut self, label: Id) {
        self.write(Section::Code, Op::Label, &[label]);
        self.block = label;
    }

    pub fn require(&mut self, capabilities: &[Capability]) {
        capabilities.iter().for_each(|&it| self.write(Section::Capabilities, Op::Capability, &[it as u32]));
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        self.write(Section::Modes, Op::ExecutionMode, &[&[FUNCTION, mode as u32], operands].concat());
    }

    /// A type, or with `OpConstant` a constant, whose first operand is its type.
    pub fn declare(&mut self, op: Op, operands: &[u32]) -> Id {
        let (key, mut operands) = ((op, operands.to_vec()), operands.to_vec());
        if !self.declared.contains_key(&key) {
            let id = self.id();
            operands.insert(usize::from(op == Op::Constant), id);
            self.write(Section::Globals, op, &operands);
            self.declared.insert(key.clone(), id);
        }
        self.declared[&key]
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.declare(Op::Constant, &[self.u32, value])
    }

    pub fn long(&mut self, value: u64) -> Id {
        self.declare(Op::Constant, &[self.u64, value as u32, (value >> 32) as u32])
    }

    pub fn op(&mut self, op: Op, result: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.write(Section::Code, op, &[&[result, id], operands].concat());
        id
    }

    /// A float operation that may not be contracted. `OpExtInst` stands for a multiply-add.
    pub fn exact(&mut self, op: Op, result: Id, operands: &[Id]) -> Id {
        let fma = [GLSL, spirv::GlslStd450Op::Fma as u32];
        let id = self.op(op, result, &[if op == Op::ExtInst { &fma[..] } else { &[] }, operands].concat());
        self.write(Section::Decorations, Op::Decorate, &[id, Decoration::NoContraction as u32]);
        id
    }

    pub fn argument(&mut self, index: u32) -> Id {
        let (pointer, index) =
            (self.declare(Op::TypePointer, &[StorageClass::PushConstant as u32, self.u64]), self.word(index));
        let member = self.op(Op::AccessChain, pointer, &[ARGUMENTS, index]);
        self.op(Op::Load, self.u64, &[member])
    }

    /// The work-item's id along the first dimension, in 32 bits.
    pub fn global_id(&mut self) -> Id {
        let vector = self.declare(Op::TypeVector, &[self.u32, 3]);
        let ids = self.op(Op::Load, vector, &[GLOBAL_ID]);
        self.op(Op::CompositeExtract, self.u32, &[ids, 0])
    }

    /// A pointer into global memory. It goes through a block with one member, as in the compiler's modules.
    fn pointer(&mut self, contents: Id, address: Id) -> Id {
        let is_new = !self.declared.contains_key(&(Op::TypeStruct, vec![contents]));
        let block = self.declare(Op::TypeStruct, &[contents]);
        if is_new {
            self.write(Section::Decorations, Op::Decorate, &[block, Decoration::Block as u32]);
            self.write(Section::Decorations, Op::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0]);
        }
        let [outer, inner] = [block, contents]
            .map(|it| self.declare(Op::TypePointer, &[StorageClass::PhysicalStorageBuffer as u32, it]));
        let operands = [self.op(Op::ConvertUToPtr, outer, &[address]), self.word(0)];
        self.op(Op::AccessChain, inner, &operands)
    }

    pub fn load(&mut self, contents: Id, address: Id, alignment: u32) -> Id {
        let pointer = self.pointer(contents, address);
        self.op(Op::Load, contents, &[pointer, MemoryAccess::ALIGNED.bits(), alignment])
    }

    pub fn store(&mut self, contents: Id, address: Id, alignment: u32, value: Id) {
        let pointer = self.pointer(contents, address);
        self.write(Section::Code, Op::Store, &[pointer, value, MemoryAccess::ALIGNED.bits(), alignment]);
    }

    /// Whether the first of two integers is below the second.
    pub fn is_below(&mut self, operands: [Id; 2]) -> Id {
        let boolean = self.declare(Op::TypeBool, &[]);
        self.op(Op::ULessThan, boolean, &operands)
    }

    pub fn only_if(&mut self, condition: Id, body: impl FnOnce(&mut Self)) {
        let [then, merge] = [self.id(), self.id()];
        self.write(Section::Code, Op::SelectionMerge, &[merge, 0]);
        self.write(Section::Code, Op::BranchConditional, &[condition, then, merge]);
        self.label(then);
        body(self);
        self.write(Section::Code, Op::Branch, &[merge]);
        self.label(merge);
    }

    /// Applies `step` to a 32-bit value `count` times, and returns the result.
    pub fn repeat(&mut self, count: Id, start: Id, step: impl FnOnce(&mut Self, Id) -> Id) -> Id {
        let [header, body, latch, merge, next_turn, next_value] = [(); 6].map(|()| self.id());
        let (before, zero, one) = (self.block, self.word(0), self.word(1));
        self.write(Section::Code, Op::Branch, &[header]);
        self.label(header);
        let turn = self.op(Op::Phi, self.u32, &[zero, before, next_turn, latch]);
        let value = self.op(Op::Phi, self.u32, &[start, before, next_value, latch]);
        let goes_on = self.is_below([turn, count]);
        self.write(Section::Code, Op::LoopMerge, &[merge, latch, 0]);
        self.write(Section::Code, Op::BranchConditional, &[goes_on, body, merge]);
        self.label(body);
        let stepped = step(self, value);
        self.write(Section::Code, Op::Branch, &[latch]);
        self.label(latch);
        self.write(Section::Code, Op::CopyObject, &[self.u32, next_value, stepped]);
        self.write(Section::Code, Op::IAdd, &[self.u32, next_turn, turn, one]);
        self.write(Section::Code, Op::Branch, &[header]);
        self.label(merge);
        value
    }

    pub fn finish(mut self) -> Vec<u32> {
        self.write(Section::Code, Op::Return, &[]);
        self.write(Section::Code, Op::FunctionEnd, &[]);
        [vec![spirv::MAGIC_NUMBER, 0x0001_0500, 0, self.last_id + 1, 0], self.sections.concat()].concat()
    }
}
