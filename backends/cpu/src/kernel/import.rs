//! From a decoded module to a kernel: its parameters, memories and control flow.

use falx_hal::{Error, Result};
use falx_spirv_decode::{self as spirv, BlockId, BuiltIn, Module, Operation, Space, ValueId, ValueKind};
use rustc_hash::FxHashMap;

use super::{Access, Construct, End, Form, Kernel, Kind, Label, Node, Region, Root, Storage, Value, Values};
use crate::frame;
use crate::op::{Atomic, Op, Type};

/// The kernel of an entry point, and its body. With `contracts`, a product and a sum may become one operation.
pub(crate) fn import(words: &[u32], entry_point: &str, contracts: bool) -> Result<(Kernel, Region)> {
    let module = spirv::decode(words).map_err(rejection)?;
    let entry = module.entry_points.iter().find(|entry| entry.name == entry_point);
    let entry = entry.ok_or_else(|| Error::Build(format!("the module has no entry point `{entry_point}`")))?;
    let function = &module.functions[entry.function.0];
    let words = frame::ARGUMENTS + function.parameters.len();
    let mut importer = Importer {
        module: &module,
        kernel: Kernel { words, group_size: entry.group_size, ..Kernel::default() },
        contracts: contracts && entry.may_contract,
        products: FxHashMap::default(),
        nodes: Vec::new(),
        meanings: vec![None; module.values.len()],
        defined: Vec::new(),
        labels: FxHashMap::default(),
    };
    for (word, &parameter) in (frame::ARGUMENTS..).zip(&function.parameters) {
        importer.parameter(word, parameter)?;
    }
    let mut nodes = std::mem::take(&mut importer.nodes);
    nodes.extend(importer.region(&function.tree().map_err(rejection)?, |_| End::Stop)?.nodes);
    Ok((importer.kernel, Region { nodes, end: End::Stop }))
}

fn rejection(error: spirv::Error) -> Error {
    match error {
        spirv::Error::Malformed(_) => Error::Build(error.to_string()),
        spirv::Error::Unsupported(what) => foreign(what),
    }
}

pub(super) fn foreign(what: impl std::fmt::Display) -> Error {
    Error::Unsupported(format!("the cpu device takes only the SPIR-V that Falx emits, and this has {what}"))
}

#[derive(Clone, Copy)]
enum Meaning {
    Value(Value),
    /// A root and an offset.
    Pointer(usize, Value),
    /// All three dimensions of it.
    BuiltIn(BuiltIn),
}

pub(super) struct Importer<'m> {
    pub module: &'m Module,
    pub kernel: Kernel,
    pub contracts: bool,
    /// The factors of each float product.
    pub products: FxHashMap<Value, [Value; 2]>,
    /// Those of the innermost open region.
    nodes: Vec<Node>,
    meanings: Vec<Option<Meaning>>,
    /// The ids that the open regions have defined.
    defined: Vec<ValueId>,
    labels: FxHashMap<BlockId, Label>,
}

impl Importer<'_> {
    pub fn define(&mut self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        self.kernel.define(&mut self.nodes, kind, ty, args)
    }

    pub fn type_of(&self, id: ValueId) -> Result<Type> {
        match &self.module.types[self.module[id].ty] {
            spirv::Type::Bool => Ok(Type::Bool),
            spirv::Type::Int(64) => Ok(Type::I64),
            spirv::Type::Int(_) => Ok(Type::I32),
            spirv::Type::Float(32) => Ok(Type::F32),
            spirv::Type::Float(64) => Ok(Type::F64),
            other => Err(foreign(format_args!("a value of type {other:?}"))),
        }
    }

    /// The width that the module gives a value.
    pub fn width(&self, id: ValueId) -> u32 {
        self.module.types.bits(self.module[id].ty).into()
    }

    fn bind(&mut self, id: ValueId, meaning: Meaning) {
        self.meanings[id.0] = Some(meaning);
        self.defined.push(id);
    }

    fn start_of(&mut self, root: usize) -> Meaning {
        Meaning::Pointer(root, self.kernel.constant(Type::I64, 0))
    }

    fn parameter(&mut self, word: usize, id: ValueId) -> Result<()> {
        let storage = match self.module.types.pointer(self.module[id].ty) {
            Some((Space::Global, _)) => Storage::Global,
            Some((Space::Local, _)) => Storage::LocalArgument,
            None if self.type_of(id)? != Type::Bool => {
                let value = self.define(Kind::Word(word), self.type_of(id)?, &[]);
                self.bind(id, Meaning::Value(value));
                return Ok(());
            }
            _ => return Err(foreign("a parameter that is neither a number nor global or local memory")),
        };
        self.kernel.roots.push(Root { word, storage });
        self.meanings[id.0] = Some(self.start_of(self.kernel.roots.len() - 1));
        Ok(())
    }

    fn variable(&mut self, variable: spirv::Variable) -> Result<Storage> {
        let bytes = self.module.types.layout(variable.ty).bytes as usize;
        let word = |id: &ValueId| match self.module[*id].kind {
            ValueKind::Scalar(bits) if self.width(*id) == 64 => Ok(bits),
            _ => Err(foreign("a table that is not of 64-bit words")),
        };
        match (variable.space, variable.initializer.map(|id| &self.module[id].kind)) {
            (Space::Local, None) => Ok(Storage::Local(bytes)),
            (Space::Private, None) => Ok(Storage::Private { bytes, cell: Some(0), is_kept: false }),
            (Space::Constant, Some(ValueKind::Composite(words))) => {
                Ok(Storage::Constant(words.iter().map(word).collect::<Result<_>>()?))
            }
            _ => Err(foreign(format_args!("such a variable in the space {:?}", variable.space))),
        }
    }

    fn meaning(&mut self, id: ValueId) -> Result<Meaning> {
        if let Some(meaning) = self.meanings[id.0] {
            return Ok(meaning);
        }
        let meaning = match self.module[id].kind {
            ValueKind::Scalar(bits) => Meaning::Value(self.kernel.constant(self.type_of(id)?, bits)),
            ValueKind::Null | ValueKind::Undefined => Meaning::Value(self.kernel.constant(self.type_of(id)?, 0)),
            ValueKind::Variable(variable) => {
                let storage = self.variable(variable)?;
                let root = self.kernel.root(storage);
                self.start_of(root)
            }
            _ => return Err(foreign("a composite, or a value that is used outside its construct")),
        };
        self.meanings[id.0] = Some(meaning);
        Ok(meaning)
    }

    pub fn value(&mut self, id: ValueId) -> Result<Value> {
        let Meaning::Value(value) = self.meaning(id)? else { return Err(foreign("a pointer or a vector as a value")) };
        Ok(value)
    }

    pub fn values(&mut self, ids: &[ValueId]) -> Result<Values> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    fn pointer(&mut self, id: ValueId) -> Result<(usize, Value)> {
        let Meaning::Pointer(root, offset) = self.meaning(id)? else { return Err(foreign("a computed pointer")) };
        Ok((root, offset))
    }

    fn fresh(&mut self, ids: &[ValueId]) -> Result<Values> {
        let fresh = |&id: &ValueId| {
            let value = self.kernel.value(self.type_of(id)?);
            self.bind(id, Meaning::Value(value));
            Ok(value)
        };
        ids.iter().map(fresh).collect()
    }

    /// Ends the life of all but the first ids.
    fn forget_after(&mut self, count: usize) {
        self.defined.drain(count..).for_each(|id| self.meanings[id.0] = None);
    }

    fn region(&mut self, region: &spirv::Region<'_>, yields: impl Fn(Values) -> End) -> Result<Region> {
        let (outer, visible) = (std::mem::take(&mut self.nodes), self.defined.len());
        for node in &region.nodes {
            match node {
                spirv::Node::Instruction(instruction) => self.instruction(instruction)?,
                spirv::Node::Construct(construct) => self.construct(construct)?,
            }
        }
        let end = match &region.end {
            spirv::End::Yield(args) => yields(self.values(args)?),
            spirv::End::Exit(block, args) => End::Exit(self.labels[block], self.values(args)?),
            spirv::End::Never => End::Stop,
        };
        self.forget_after(visible);
        Ok(Region { nodes: std::mem::replace(&mut self.nodes, outer), end })
    }

    fn construct(&mut self, construct: &spirv::Construct<'_>) -> Result<()> {
        let (label, visible) = (self.kernel.label(), self.defined.len());
        self.labels.insert(construct.label, label);
        let (leaves, mut variables) = (|args| End::Exit(label, args), Values::new());
        let (form, args, regions) = match &construct.shape {
            spirv::Shape::If(condition, [yes, no]) => {
                (Form::If, self.values(&[*condition])?, vec![self.region(yes, leaves)?, self.region(no, leaves)?])
            }
            spirv::Shape::Block(body) => (Form::Block, Values::new(), vec![self.region(body, leaves)?]),
            spirv::Shape::Loop { variables: ids, initial, body } => {
                let initial = self.values(initial)?;
                variables = self.fresh(ids)?;
                (Form::Loop, initial, vec![self.region(body, End::Continue)?])
            }
        };
        self.forget_after(visible);
        let results = self.fresh(&construct.results)?;
        let construct = Construct { form, label, args, variables, regions, results, may_give_up: false };
        self.nodes.push(Node::Construct(construct));
        Ok(())
    }

    fn instruction(&mut self, instruction: &spirv::Instruction) -> Result<()> {
        let meaning = match (&instruction.operation, instruction.result) {
            (Operation::Variable, _) => return Ok(()),
            (Operation::Barrier(spirv::Scope::WorkGroup, _), _) => {
                self.kernel.has_barriers = true;
                self.nodes.push(Node::effect(Kind::Barrier, &[]));
                return Ok(());
            }
            (&Operation::Store { pointer, value, .. }, _) => {
                let ((access, offset), value) = (self.access(pointer, value)?, self.value(value)?);
                self.nodes.push(Node::effect(Kind::Store(access), &[offset, value]));
                return Ok(());
            }
            (Operation::Atomic(atomic), result) => return self.atomic(atomic, result),
            (&Operation::Copy(id), _) => self.meaning(id)?,
            (&Operation::BuiltIn(name), _) => Meaning::BuiltIn(name),
            (&Operation::Extract { composite, first_scalar }, _) => match self.meaning(composite)? {
                Meaning::BuiltIn(name) => Meaning::Value(self.built_in(name, first_scalar as usize)?),
                _ => return Err(foreign("a composite")),
            },
            (Operation::Offset { base, bytes, strides }, _) => {
                let (root, mut offset) = self.pointer(*base)?;
                for stride in strides {
                    let index = self.signed(stride.index)?;
                    let index = self.resize(index, Op::SExtend, Type::I64);
                    let bytes = self.op_with(Op::Mul, index, stride.bytes.into());
                    offset = self.op(Op::Add, &[offset, bytes]);
                }
                Meaning::Pointer(root, self.op_with(Op::Add, offset, *bytes))
            }
            (&Operation::Load { pointer, .. }, Some(result)) => {
                let (access, offset) = self.access(pointer, result)?;
                Meaning::Value(self.define(Kind::Load(access), self.type_of(result)?, &[offset]))
            }
            (operation, Some(result)) => Meaning::Value(self.operation(operation, result)?),
            (operation, None) => return Err(foreign(format_args!("{operation:?}"))),
        };
        instruction.result.into_iter().for_each(|result| self.bind(result, meaning));
        Ok(())
    }

    /// An access that moves `data`, and its offset.
    fn access(&mut self, pointer: ValueId, data: ValueId) -> Result<(Access, Value)> {
        if self.type_of(data)? == Type::Bool {
            return Err(foreign("a truth value in memory"));
        }
        let ((root, offset), bytes) = (self.pointer(pointer)?, (self.width(data) / 8) as u8);
        if let Storage::Private { cell, .. } = &mut self.kernel.roots[root].storage {
            *cell = cell.filter(|&cell| cell == 0 || cell == bytes).map(|_| bytes);
        }
        Ok((Access { root, bytes }, offset))
    }

    fn atomic(&mut self, atomic: &spirv::Atomic, result: Option<ValueId>) -> Result<()> {
        use spirv::{AtomicOp, Combine};
        let what = match atomic.op {
            AtomicOp::Load => Atomic::Load,
            AtomicOp::Store => Atomic::Store(atomic.ordering.release),
            AtomicOp::Exchange => Atomic::Exchange,
            AtomicOp::CompareExchange => Atomic::CompareExchange,
            AtomicOp::Sub => Atomic::Update(Op::Sub),
            AtomicOp::Combine(Combine::IAdd) => Atomic::Update(Op::Add),
            AtomicOp::Combine(Combine::FAdd) => Atomic::Update(Op::FAdd),
            AtomicOp::Combine(Combine::And) => Atomic::Update(Op::And),
            AtomicOp::Combine(Combine::Or) => Atomic::Update(Op::Or),
            AtomicOp::Combine(Combine::Xor) => Atomic::Update(Op::Xor),
            AtomicOp::Combine(Combine::UMin) => Atomic::Update(Op::UMin),
            AtomicOp::Combine(Combine::SMin) => Atomic::Update(Op::SMin),
            AtomicOp::Combine(Combine::UMax) => Atomic::Update(Op::UMax),
            AtomicOp::Combine(Combine::SMax) => Atomic::Update(Op::SMax),
            other => return Err(foreign(format_args!("the atomic operation {other:?}"))),
        };
        let data = atomic.value.or(result).ok_or_else(|| foreign("an atomic operation with no data"))?;
        let (access, offset) = self.access(atomic.pointer, data)?;
        let mut args = Values::from_slice(&[offset]);
        for id in atomic.value.into_iter().chain(atomic.comparator.map(|(expected, _)| expected)) {
            args.push(self.value(id)?);
        }
        match result {
            Some(result) => {
                let old = self.define(Kind::Atomic(access, what), self.type_of(result)?, &args);
                self.bind(result, Meaning::Value(old));
            }
            None => self.nodes.push(Node::effect(Kind::Atomic(access, what), &args)),
        }
        Ok(())
    }

    fn built_in(&mut self, name: BuiltIn, axis: usize) -> Result<Value> {
        Ok(match (name, self.kernel.group_size) {
            (BuiltIn::LocalInvocationId, Some(size)) if size[axis] == 1 => self.kernel.constant(Type::I64, 0),
            (BuiltIn::LocalInvocationId, _) => self.define(Kind::LocalId(axis), Type::I64, &[]),
            (BuiltIn::WorkgroupId, _) => self.define(Kind::Word(frame::GROUP_ID + axis), Type::I64, &[]),
            (BuiltIn::WorkgroupSize, Some(size)) => self.kernel.constant(Type::I64, size[axis].into()),
            (BuiltIn::WorkgroupSize, None) => self.define(Kind::Word(frame::GROUP_SIZE + axis), Type::I64, &[]),
            (BuiltIn::NumWorkgroups, _) => self.define(Kind::Word(frame::GROUP_COUNT + axis), Type::I64, &[]),
            (BuiltIn::GlobalInvocationId, _) => {
                let group = [self.built_in(BuiltIn::WorkgroupId, axis)?, self.built_in(BuiltIn::WorkgroupSize, axis)?];
                let parts = [self.op(Op::Mul, &group), self.built_in(BuiltIn::LocalInvocationId, axis)?];
                self.op(Op::Add, &parts)
            }
            _ => return Err(foreign(format_args!("the built-in {name:?}"))),
        })
    }
}
