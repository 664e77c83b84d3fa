//! Functions and their blocks.

use std::collections::HashMap;

use spirv::Op;

use crate::declarations::{Decoder, Definition};
use crate::error::{Result, malformed, require, unsupported};
use crate::flow::{self, Point};
use crate::words::Raw;
use crate::{
    Block, BlockId, Function, FunctionId, Instruction, Location, Merge, Operation, Phi, Space, Terminator, Type,
    TypeId, Types, ValueId, ValueKind,
};

/// The instructions of a body that have no result. The others start with a type and an id.
fn has_no_result(op: Op) -> bool {
    use Op::*;
    matches!(op, Nop | Line | NoLine | LifetimeStart | LifetimeStop | SelectionMerge | LoopMerge)
        || matches!(op, Store | CopyMemory | CopyMemorySized | AtomicStore | ControlBarrier | MemoryBarrier)
        || matches!(op, Branch | BranchConditional | Switch | Return | ReturnValue | Unreachable | Kill)
}

impl Decoder {
    /// Decodes everything from the first `OpFunction` on. Calls and phis refer forward, so all ids are defined first.
    pub fn functions(&mut self, instructions: &[Raw<'_>]) -> Result<()> {
        let is_code = |raw: &&Raw<'_>| raw.op != Op::Nop && !self.is_debug_information(raw);
        let instructions: Vec<Raw<'_>> = instructions.iter().filter(is_code).copied().collect();
        let mut bodies = Vec::new();
        for text in instructions.split_inclusive(|raw| raw.op == Op::FunctionEnd) {
            let Some(start) = text.iter().position(|raw| !matches!(raw.op, Op::Line | Op::NoLine)) else { continue };
            let [head, text @ .., end] = &text[start..] else { return malformed("a function has no end") };
            require(head.op == Op::Function && end.op == Op::FunctionEnd, "an instruction is outside every function")?;
            let (parameters, text) =
                text.split_at(text.iter().position(|raw| raw.op == Op::Label).unwrap_or(text.len()));
            let first_value = self.module.values.len();
            head.read(|head| self.signature(head, parameters))?;
            let mut labels = HashMap::new();
            for raw in text {
                raw.read(|raw| self.predeclare(raw, &mut labels))?;
            }
            bodies.push((text, labels, first_value..self.module.values.len()));
        }

        let first_local = bodies.first().map_or(0, |body| body.2.start);
        for (index, (text, labels, own_values)) in bodies.into_iter().enumerate() {
            let mut body = Body::new(self, FunctionId(index), &labels);
            for raw in text {
                raw.read(|raw| body.take(raw))?;
            }
            let Body { blocks, open, mut uses, definitions, .. } = body;
            require(open.is_none(), "a block has no terminator")?;
            uses.retain(|(value, _)| value.0 >= first_local);
            require(
                uses.iter().all(|(value, _)| own_values.contains(&value.0)),
                "a value of another function is used",
            )?;
            let order = flow::check(&blocks, &definitions, &uses)?;
            let function = &mut self.module.functions[index];
            (function.blocks, function.order) = (blocks, order);
        }
        flow::check_calls(&self.module.functions)
    }

    fn signature(&mut self, head: &mut Raw<'_>, text: &[Raw<'_>]) -> Result<()> {
        let (result, id, _control, ty) = (self.ty(head)?, head.word()?, head.word()?, self.ty(head)?);
        let (mut parameters, mut no_alias) = (Vec::new(), Vec::new());
        for mut raw in text.iter().copied().filter(|raw| !matches!(raw.op, Op::Line | Op::NoLine)) {
            require(raw.op == Op::FunctionParameter, "an instruction comes before the first block")?;
            let (ty, id) = (self.ty(&mut raw)?, raw.word()?);
            let pointee = self.module.types.pointer(ty).map(|(_, pointee)| self.module.types.layout(pointee));
            let is_by_value = self.has_attribute(id, spirv::FunctionParameterAttribute::ByVal)
                && pointee.is_some_and(|layout| layout.bytes > 0);
            let kind = if is_by_value { ValueKind::ByValue } else { ValueKind::Computed };
            let parameter = self.define_value(id, ty, kind)?;
            parameters.push(parameter);
            no_alias.extend(self.has_attribute(id, spirv::FunctionParameterAttribute::NoAlias).then_some(parameter));
        }
        let actual = Type::Function(result, parameters.iter().map(|&value| self.module[value].ty).collect());
        require(self.module.types[ty] == actual, "a function does not match its type")?;
        self.define(id, Definition::Function(FunctionId(self.module.functions.len())))?;
        let name = self.names.remove(&id);
        self.module.functions.push(Function {
            name,
            result,
            parameters,
            no_alias,
            blocks: Vec::new(),
            order: Vec::new(),
        });
        Ok(())
    }

    /// Defines the id of the block or value that an instruction makes, without decoding its operands.
    fn predeclare(&mut self, raw: &mut Raw<'_>, labels: &mut HashMap<u32, BlockId>) -> Result<()> {
        if raw.op == Op::Label {
            let id = raw.word()?;
            labels.insert(id, BlockId(labels.len()));
            return self.define(id, Definition::Other);
        }
        if has_no_result(raw.op) {
            return Ok(());
        }
        let Ok(ty) = self.ty(raw) else { return unsupported("this instruction, which has no result type") };
        let id = raw.word()?;
        let kind = match raw.op {
            Op::Variable => self.variable(ty, id, raw)?,
            Op::Undef => ValueKind::Undefined,
            _ => ValueKind::Computed,
        };
        self.define_value(id, ty, kind).map(drop)
    }
}

/// The decoding of one function's blocks.
pub(crate) struct Body<'a> {
    pub decoder: &'a Decoder,
    function: FunctionId,
    labels: &'a HashMap<u32, BlockId>,
    blocks: Vec<Block>,
    /// The block being decoded, until its terminator.
    open: Option<Block>,
    location: Option<Location>,
    definitions: HashMap<ValueId, Point>,
    uses: Vec<(ValueId, Point)>,
}

/// The result of the instruction being decoded.
#[derive(Clone, Copy)]
pub(crate) struct ResultId {
    pub ty: TypeId,
    /// The SPIR-V id, for looking up decorations.
    pub id: u32,
}

impl<'a> Body<'a> {
    fn new(decoder: &'a Decoder, function: FunctionId, labels: &'a HashMap<u32, BlockId>) -> Self {
        let (blocks, definitions, uses) = Default::default();
        Self { decoder, function, labels, blocks, open: None, location: None, definitions, uses }
    }

    pub fn types(&self) -> &'a Types {
        &self.decoder.module.types
    }

    pub fn type_of(&self, value: ValueId) -> TypeId {
        self.decoder.module[value].ty
    }

    fn here(&self) -> Point {
        let step = self.open.as_ref().map_or(0, |block| block.instructions.len()) + 1;
        Point { block: BlockId(self.blocks.len()), step }
    }

    pub fn operand(&mut self, raw: &mut Raw<'_>) -> Result<ValueId> {
        let value = self.decoder.value(raw)?;
        self.uses.push((value, self.here()));
        Ok(value)
    }

    pub fn operand_where(&mut self, raw: &mut Raw<'_>, fits: impl FnOnce(TypeId) -> bool) -> Result<ValueId> {
        let value = self.operand(raw)?;
        require(fits(self.type_of(value)), "an operand has the wrong type").map(|()| value)
    }

    pub fn operand_of(&mut self, raw: &mut Raw<'_>, ty: TypeId) -> Result<ValueId> {
        self.operand_where(raw, |found| found == ty)
    }

    pub fn integer_operand(&mut self, raw: &mut Raw<'_>) -> Result<ValueId> {
        let types = self.types();
        self.operand_where(raw, |ty| matches!(types[ty], Type::Int(_)))
    }

    fn label(&self, raw: &mut Raw<'_>) -> Result<BlockId> {
        let id = raw.word()?;
        self.labels
            .get(&id)
            .map_or_else(|| malformed(format!("%{id} is no block of this function")), |block| Ok(*block))
    }

    fn block(&mut self) -> Result<&mut Block> {
        self.open.as_mut().map_or_else(|| malformed("an instruction is outside every block"), Ok)
    }

    fn take(&mut self, raw: &mut Raw<'_>) -> Result<()> {
        match raw.op {
            Op::Line => {
                let Some(&Definition::String(file)) = self.decoder.ids.get(&raw.word()?) else {
                    return malformed("the file is not a string");
                };
                self.location = Some(Location { file, line: raw.word()? });
            }
            Op::NoLine => self.location = None,
            Op::LifetimeStart | Op::LifetimeStop | Op::Undef => {}
            Op::Label => {
                require(self.open.is_none(), "a block has no terminator")?;
                let (phis, instructions, merge, location) = Default::default();
                self.open = Some(Block { phis, instructions, merge, terminator: Terminator::Unreachable, location });
            }
            Op::SelectionMerge | Op::LoopMerge => {
                let exit = self.label(raw)?;
                let continuing = if raw.op == Op::LoopMerge { Some(self.label(raw)?) } else { None };
                self.block()?.merge = Some(Merge { exit, continuing });
            }
            Op::Branch | Op::BranchConditional | Op::Switch | Op::Return | Op::ReturnValue | Op::Unreachable => {
                let (terminator, location) = (self.terminator(raw)?, self.location.take());
                let block = self.block()?;
                (block.terminator, block.location) = (terminator, location);
                self.blocks.extend(self.open.take());
            }
            op if has_no_result(op) => {
                let operation = match op {
                    Op::Store | Op::CopyMemory | Op::CopyMemorySized => self.write(raw)?,
                    Op::AtomicStore => self.atomic_store(raw)?,
                    Op::ControlBarrier | Op::MemoryBarrier => self.barrier(raw)?,
                    _ => return unsupported("this instruction"),
                };
                self.push(op, None, operation)?;
            }
            _ => {
                let result_id = ResultId { ty: self.decoder.ty(raw)?, id: raw.word()? };
                let Some(&Definition::Value(result)) = self.decoder.ids.get(&result_id.id) else {
                    return malformed("the result is not a value");
                };
                if raw.op == Op::Phi {
                    return self.phi(result, raw);
                }
                let operation = self.operation(result, result_id, raw)?;
                self.definitions.insert(result, self.here());
                self.push(raw.op, Some(result), operation)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, opcode: Op, result: Option<ValueId>, operation: Operation) -> Result<()> {
        let location = self.location;
        self.block().map(|block| block.instructions.push(Instruction { result, opcode, operation, location }))
    }

    fn phi(&mut self, result: ValueId, raw: &mut Raw<'_>) -> Result<()> {
        require(self.block()?.instructions.is_empty(), "a phi is not at the start of its block")?;
        let sources = raw.list(|raw| {
            let (value, block) = (self.decoder.value(raw)?, self.label(raw)?);
            self.uses.push((value, Point { block, step: usize::MAX }));
            require(self.type_of(value) == self.type_of(result), "an operand has the wrong type")?;
            Ok((block, value))
        })?;
        self.definitions.insert(result, Point { step: 0, ..self.here() });
        self.block().map(|block| block.phis.push(Phi { result, sources }))
    }

    fn operation(&mut self, result: ValueId, result_id: ResultId, raw: &mut Raw<'_>) -> Result<Operation> {
        match raw.op {
            Op::Variable => {
                let kind = &self.decoder.module[result].kind;
                let is_private = matches!(kind, ValueKind::Variable(variable) if variable.space == Space::Private);
                return require(is_private, "a function's variable is not private").map(|()| Operation::Variable);
            }
            Op::FunctionCall => {
                let function = self.decoder.function(raw)?;
                let callee = &self.decoder.module.functions[function.0];
                let arguments = raw.list(|raw| self.operand(raw))?;
                let types = |values: &[ValueId]| values.iter().map(|&value| self.type_of(value)).collect::<Vec<_>>();
                let fits = callee.result == result_id.ty && types(&arguments) == types(&callee.parameters);
                require(fits, "a call does not fit its callee")?;
                let tile = callee.name.as_ref().and_then(|name| self.imported_call(name, &arguments, result_id.ty));
                return Ok(tile.map_or(Operation::Call(function, arguments), Operation::Tile));
            }
            Op::ExtInst => return self.math(result_id, raw),
            _ => {}
        }
        for family in
            [Self::arithmetic, Self::conversion, Self::access, Self::composite, Self::atomic, Self::group, Self::matrix]
        {
            if let Some(operation) = family(self, result_id, raw)? {
                return Ok(operation);
            }
        }
        unsupported("this instruction")
    }

    fn terminator(&mut self, raw: &mut Raw<'_>) -> Result<Terminator> {
        let (types, result) = (self.types(), self.decoder.module.functions[self.function.0].result);
        Ok(match raw.op {
            Op::Branch => Terminator::Jump(self.label(raw)?),
            Op::BranchConditional => {
                let condition = self.operand_where(raw, |ty| types[ty] == Type::Bool)?;
                Terminator::Branch(condition, [self.label(raw)?, self.label(raw)?])
            }
            Op::Switch => {
                let (selector, default) = (self.integer_operand(raw)?, self.label(raw)?);
                let bits = types.bits(self.type_of(selector));
                Terminator::Switch(selector, raw.list(|raw| Ok((raw.literal(bits)?, self.label(raw)?)))?, default)
            }
            Op::Return => {
                require(types[result] == Type::Void, "a function returns without its value")?;
                Terminator::Return(None)
            }
            Op::ReturnValue => Terminator::Return(Some(self.operand_of(raw, result)?)),
            _ => Terminator::Unreachable,
        })
    }
}
