//! Writes the SPIR-V of a kernel `k(data: global bytes, scratch: local bytes)`, in the form that Falx emits.

use std::collections::HashMap;

use spirv::{BuiltIn, Capability, Decoration, MemorySemantics, Op, OpenclStd100Op, Scope, StorageClass};

pub type Id = u32;

pub const RELAXED: MemorySemantics = MemorySemantics::empty();
pub const GLOBAL: MemorySemantics = MemorySemantics::CROSS_WORKGROUP_MEMORY;
pub const LOCAL: MemorySemantics = MemorySemantics::WORKGROUP_MEMORY;

/// A pointer to bytes.
#[derive(Clone, Copy)]
pub struct Bytes(Id, StorageClass);

pub const DATA: Bytes = Bytes(4, StorageClass::CrossWorkgroup);
pub const SCRATCH: Bytes = Bytes(5, StorageClass::Workgroup);
const KERNEL: Id = 1;
const FILE: Id = 2;
const MATH: Id = 3;

#[derive(Default)]
pub struct Assembler {
    /// The minor version of SPIR-V.
    pub version: u32,
    /// What comes before `k` in the entry point's name.
    pub prefix: &'static str,
    pub uint: Id,
    pub ulong: Id,
    pub float: Id,
    pub bool: Id,
    last_id: Id,
    pub block: Id,
    capabilities: Vec<u32>,
    extensions: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    declared: HashMap<Vec<u32>, Id>,
    inputs: Vec<(BuiltIn, Id)>,
    body: Vec<u32>,
}

fn encode(op: Op, operands: &[&[u32]]) -> Vec<u32> {
    let operands = operands.concat();
    [&[(operands.len() as u32 + 1) << 16 | op as u32], &operands[..]].concat()
}

fn text(string: &str) -> Vec<u32> {
    let mut bytes = string.as_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
    bytes.chunks(4).map(|word| u32::from_le_bytes(word.try_into().unwrap())).collect()
}

pub fn kernel(body: impl FnOnce(&mut Assembler)) -> Vec<u32> {
    let mut k = Assembler { last_id: SCRATCH.0, ..Assembler::default() };
    [Capability::Addresses, Capability::Kernel, Capability::Int8, Capability::Int64]
        .into_iter()
        .for_each(|c| k.need(c));
    (k.uint, k.ulong) = (k.ty(Op::TypeInt, &[32, 0]), k.ty(Op::TypeInt, &[64, 0]));
    (k.float, k.bool) = (k.ty(Op::TypeFloat, &[32]), k.ty(Op::TypeBool, &[]));
    let (void, data, scratch) = (k.ty(Op::TypeVoid, &[]), k.byte_pointer(DATA.1), k.byte_pointer(SCRATCH.1));
    let signature = k.ty(Op::TypeFunction, &[void, data, scratch]);
    k.statement(Op::Function, &[void, KERNEL, 0, signature]);
    k.statement(Op::FunctionParameter, &[data, DATA.0]);
    k.statement(Op::FunctionParameter, &[scratch, SCRATCH.0]);
    let entry = k.id();
    k.label(entry);
    body(&mut k);
    k.statement(Op::Return, &[]);
    k.statement(Op::FunctionEnd, &[]);

    let inputs: Vec<Id> = k.inputs.iter().map(|input| input.1).collect();
    [
        vec![spirv::MAGIC_NUMBER, 1 << 16 | k.version << 8, 0, k.last_id + 1, 0],
        k.capabilities,
        k.extensions,
        encode(Op::ExtInstImport, &[&[MATH], &text("OpenCL.std")]),
        encode(Op::MemoryModel, &[&[spirv::AddressingModel::Physical64 as u32, spirv::MemoryModel::OpenCL as u32]]),
        encode(
            Op::EntryPoint,
            &[&[spirv::ExecutionModel::Kernel as u32, KERNEL], &text(&format!("{}k", k.prefix)), &inputs],
        ),
        encode(Op::ExecutionMode, &[&[KERNEL, spirv::ExecutionMode::ContractionOff as u32]]),
        encode(Op::String, &[&[FILE], &text("k.rs")]),
        encode(Op::Name, &[&[DATA.0], &text("data")]),
        k.decorations,
        k.declarations,
        k.body,
    ]
    .concat()
}

impl Assembler {
    pub fn id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }

    pub fn need(&mut self, capability: Capability) {
        self.capabilities.extend(encode(Op::Capability, &[&[capability as u32]]));
    }

    pub fn extension(&mut self, name: &str) {
        self.extensions.extend(encode(Op::Extension, &[&text(name)]));
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.extend(encode(Op::Decorate, &[&[id, decoration as u32], operands]));
    }

    fn declare(&mut self, op: Op, ty: &[Id], operands: &[u32]) -> Id {
        let key = encode(op, &[ty, operands]);
        if let Some(&id) = self.declared.get(&key).filter(|_| op != Op::Variable) {
            return id;
        }
        let id = self.id();
        self.declarations.extend(encode(op, &[ty, &[id], operands]));
        self.declared.insert(key, id);
        id
    }

    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare(op, &[], operands)
    }

    fn byte_pointer(&mut self, class: StorageClass) -> Id {
        let byte = self.ty(Op::TypeInt, &[8, 0]);
        self.ty(Op::TypePointer, &[class as u32, byte])
    }

    pub fn u32(&mut self, value: u32) -> Id {
        self.declare(Op::Constant, &[self.uint], &[value])
    }

    pub fn f32(&mut self, value: f32) -> Id {
        self.declare(Op::Constant, &[self.float], &[value.to_bits()])
    }

    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        self.body.extend(encode(op, &[operands]));
    }

    pub fn op(&mut self, op: Op, ty: Id, operands: &[u32]) -> Id {
        let id = self.id();
        self.statement(op, &[&[ty, id], operands].concat());
        id
    }

    /// Applies `op` to a `uint` and a constant.
    pub fn with(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let is_comparison = (Op::IEqual as u32..=Op::SLessThanEqual as u32).contains(&(op as u32));
        let constant = self.u32(constant);
        self.op(op, if is_comparison { self.bool } else { self.uint }, &[value, constant])
    }

    pub fn math(&mut self, function: OpenclStd100Op, ty: Id, operands: &[Id]) -> Id {
        self.op(Op::ExtInst, ty, &[&[MATH, function as u32], operands].concat())
    }

    pub fn line(&mut self, line: u32) {
        self.statement(Op::Line, &[FILE, line, 0]);
    }

    pub fn label(&mut self, block: Id) {
        self.block = block;
        self.statement(Op::Label, &[block]);
    }

    /// Loads a built-in variable as a `uint`. If it is a vector, this loads its first component.
    pub fn built_in(&mut self, name: BuiltIn) -> Id {
        let is_scalar = name as u32 >= BuiltIn::SubgroupSize as u32;
        let ty = if is_scalar { self.uint } else { self.ty(Op::TypeVector, &[self.ulong, 3]) };
        if !self.inputs.iter().any(|input| input.0 == name) {
            let pointer = self.ty(Op::TypePointer, &[StorageClass::Input as u32, ty]);
            let variable = self.declare(Op::Variable, &[pointer], &[StorageClass::Input as u32]);
            self.decorate(variable, Decoration::BuiltIn, &[name as u32]);
            self.inputs.push((name, variable));
        }
        let variable = self.inputs.iter().find(|input| input.0 == name).unwrap().1;
        let value = self.op(Op::Load, ty, &[variable]);
        if is_scalar {
            return value;
        }
        let first = self.op(Op::CompositeExtract, self.ulong, &[value, 0]);
        self.op(Op::UConvert, self.uint, &[first])
    }

    pub fn index(&mut self) -> Id {
        self.built_in(BuiltIn::GlobalInvocationId)
    }

    /// Declares an array of `uint`. A private array must be declared before the kernel's other instructions.
    pub fn array(&mut self, class: StorageClass, length: u32, contents: Option<&[u32]>) -> Bytes {
        let length = self.u32(length);
        let ty = self.ty(Op::TypeArray, &[self.uint, length]);
        let (pointer, mut operands) = (self.ty(Op::TypePointer, &[class as u32, ty]), vec![class as u32]);
        if let Some(contents) = contents {
            let parts: Vec<Id> = contents.iter().map(|&value| self.u32(value)).collect();
            operands.push(self.declare(Op::ConstantComposite, &[ty], &parts));
        }
        let variable = match class {
            StorageClass::Function => self.op(Op::Variable, pointer, &operands),
            _ => self.declare(Op::Variable, &[pointer], &operands),
        };
        let bytes = self.byte_pointer(class);
        Bytes(self.op(Op::Bitcast, bytes, &[variable]), class)
    }

    /// A pointer to a `ty` at a signed offset in bytes.
    pub fn at(&mut self, base: Bytes, offset: Id, ty: Id) -> Id {
        let (bytes, pointer) = (self.byte_pointer(base.1), self.ty(Op::TypePointer, &[base.1 as u32, ty]));
        let moved = self.op(Op::PtrAccessChain, bytes, &[base.0, offset]);
        if bytes == pointer { moved } else { self.op(Op::Bitcast, pointer, &[moved]) }
    }

    pub fn element(&mut self, base: Bytes, index: Id) -> Id {
        let offset = self.with(Op::IMul, index, 4);
        self.at(base, offset, self.uint)
    }

    pub fn load(&mut self, base: Bytes, index: Id) -> Id {
        let pointer = self.element(base, index);
        self.op(Op::Load, self.uint, &[pointer])
    }

    pub fn store(&mut self, base: Bytes, index: Id, value: Id) {
        let pointer = self.element(base, index);
        self.statement(Op::Store, &[pointer, value]);
    }

    /// Applies an atomic instruction to an element. For a store, the returned id means nothing.
    pub fn atomic(&mut self, op: Op, base: Bytes, index: u32, semantics: MemorySemantics, values: &[Id]) -> Id {
        let index = self.u32(index);
        let start = [self.element(base, index), self.u32(Scope::Device as u32), self.u32(semantics.bits())];
        let operands = [&start, values].concat();
        if op == Op::AtomicStore {
            self.statement(op, &operands);
            return 0;
        }
        self.op(op, self.uint, &operands)
    }

    pub fn barrier(&mut self, scope: Scope, spaces: MemorySemantics) {
        let (scope, semantics) = (self.u32(scope as u32), self.u32((spaces | MemorySemantics::ACQUIRE_RELEASE).bits()));
        self.statement(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    pub fn fence(&mut self, semantics: MemorySemantics) {
        let operands = [self.u32(Scope::Device as u32), self.u32((semantics | GLOBAL).bits())];
        self.statement(Op::MemoryBarrier, &operands);
    }

    pub fn when(&mut self, condition: Id, body: impl FnOnce(&mut Self)) {
        let (then, merge) = (self.id(), self.id());
        self.statement(Op::SelectionMerge, &[merge, 0]);
        self.statement(Op::BranchConditional, &[condition, then, merge]);
        self.label(then);
        body(self);
        self.statement(Op::Branch, &[merge]);
        self.label(merge);
    }

    /// Runs `body` only in the work-item whose global index is `item`.
    pub fn only(&mut self, item: u32, body: impl FnOnce(&mut Self)) {
        let index = self.index();
        let is_it = self.with(Op::IEqual, index, item);
        self.when(is_it, body);
    }

    /// Loops over `N` values of `uint`, and returns their final values. `body` returns their next values and the
    /// condition to go round again.
    pub fn repeat<const N: usize>(
        &mut self,
        first: [Id; N],
        body: impl FnOnce(&mut Self, [Id; N]) -> ([Id; N], Id),
    ) -> [Id; N] {
        let (before, [head, inside, tail, merge]) = (self.block, [(); 4].map(|()| self.id()));
        self.statement(Op::Branch, &[head]);
        self.label(head);
        let mut holes = Vec::new();
        let carried = first.map(|first| {
            holes.push(self.body.len() + 5);
            self.op(Op::Phi, self.uint, &[first, before, 0, tail])
        });
        self.statement(Op::LoopMerge, &[merge, tail, 0]);
        self.statement(Op::Branch, &[inside]);
        self.label(inside);
        let (next, again) = body(self, carried);
        holes.into_iter().zip(next).for_each(|(hole, next)| self.body[hole] = next);
        self.statement(Op::BranchConditional, &[again, tail, merge]);
        self.label(tail);
        self.statement(Op::Branch, &[head]);
        self.label(merge);
        next
    }
}
