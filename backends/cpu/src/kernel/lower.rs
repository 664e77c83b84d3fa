//! From the compiler's instructions to this device's: parameters, memories, ids and control flow.

use falx_hal::Result;
use falx_ir::{self as ir, Builtin, End, Jump, Label, Op, Scope, Type, Value, ValueList, Verified};
use falx_spirv_reader::foreign;
use rustc_hash::FxHashMap;

use super::{Access, Inst, Kernel, Kind, Memory, Region, Storage, Streams, Usage, effect};
use crate::code::Features;
use crate::frame::{self, SUB_GROUP_SIZE};

/// Returns the kernel and its body. With `contracts`, a product and a sum may become one fused multiply-add.
pub(crate) fn lower(source: Verified, features: Features, contracts: bool) -> Result<(Kernel, Region)> {
    let mut ir = expand_short_functions(ir::passes::scalarize(source.into_kernel()));
    let (body, parameters) = (std::mem::take(&mut ir.body), std::mem::take(&mut ir.parameters));
    let mut lowering = Lowering {
        contracts: contracts && ir.fast_math,
        products: FxHashMap::default(),
        insts: Vec::new(),
        lowered: vec![None; ir.values.len()],
        memories: FxHashMap::default(),
        elements: FxHashMap::default(),
        kernel: Kernel {
            ir,
            features,
            memories: Vec::new(),
            words: frame::ARGUMENTS + parameters.len(),
            carried: Vec::new(),
            has_barriers: false,
            has_sub_groups: false,
            streams: Streams::default(),
            usage: Usage::default(),
        },
    };
    (frame::ARGUMENTS..).zip(&parameters).for_each(|(word, parameter)| lowering.parameter(word, parameter.value));
    body.insts.iter().try_for_each(|inst| lowering.inst(inst))?;
    Ok((lowering.kernel, Region::new(lowering.insts, End::never())))
}

/// Replaces the float functions that are too short to count as calls.
fn expand_short_functions(kernel: ir::Kernel) -> ir::Kernel {
    let short = |inst: &ir::Inst, values: &ir::Values| match inst.kind {
        ir::Kind::Op(op) => falx_math::is_short(op, &inst.args, values).then_some(op),
        _ => None,
    };
    if !kernel.body.contains(&|inst| short(inst, &kernel.values).is_some()) {
        return kernel;
    }
    ir::Builder::map(kernel, |b, inst| {
        let machine = falx_math::Machine::Cpu { fuses: false };
        match short(&inst, &b.kernel.values)
            .and_then(|op| falx_math::expand(b, machine, op, &inst.args, b.ty(inst.args[0])))
        {
            Some(value) => b.define(inst.results[0], value),
            None => b.push(inst),
        }
    })
}

pub(super) struct Lowering {
    pub kernel: Kernel,
    pub contracts: bool,
    /// The factors of each float product that may be contracted.
    pub products: FxHashMap<Value, [Value; 2]>,
    /// The instructions of the innermost open region.
    insts: Vec<Inst>,
    /// For each value of the source, the value that holds it.
    lowered: Vec<Option<Value>>,
    /// For each base that has been met, its index in [`Kernel::memories`].
    memories: FxHashMap<Value, usize>,
    /// The operands of each `Element`.
    elements: FxHashMap<Value, [Value; 2]>,
}

impl Lowering {
    pub fn define(&mut self, kind: Kind, ty: Type, args: &[Value]) -> Value {
        self.kernel.define(&mut self.insts, kind, ty, args)
    }

    /// The type that holds a value of the source.
    pub fn held_type(&self, source: Value) -> Type {
        match self.kernel.ty(source) {
            Type::I8 | Type::I16 => Type::I32,
            other => other,
        }
    }

    /// The value that holds a value of the source.
    pub fn value(&mut self, source: Value) -> Value {
        match self.kernel.bits(source) {
            Some(bits) => self.kernel.constant(self.held_type(source), bits),
            None => self.lowered[source.index()].expect("a verified kernel defines a value before it uses it"),
        }
    }

    pub fn values(&mut self, sources: &[Value]) -> ValueList {
        sources.iter().map(|&source| self.value(source)).collect()
    }

    /// Makes the values that hold some results or parameters of the source.
    fn fresh(&mut self, sources: &[Value]) -> ValueList {
        let fresh = |&source: &Value| {
            let ty = self.held_type(source);
            *self.lowered[source.index()].insert(self.kernel.ir.values.fresh(ty))
        };
        sources.iter().map(fresh).collect()
    }

    fn parameter(&mut self, word: usize, source: Value) {
        let storage = match self.kernel.ir.memory(source) {
            Some(ir::Memory::LocalParameter) => Storage::LocalArgument,
            Some(_) => Storage::Global,
            None => {
                return self.lowered[source.index()] = Some(self.define(Kind::Word(word), self.held_type(source), &[]));
            }
        };
        self.memories.insert(source, self.kernel.memories.len());
        self.kernel.memories.push(Memory { word, storage });
    }

    /// `yields` is where the region goes if it yields: to the exit of its construct, or round its loop.
    fn region(&mut self, region: &ir::Region, yields: Jump) -> Result<Region> {
        let (outer, params) = (std::mem::take(&mut self.insts), self.fresh(&region.params));
        region.insts.iter().try_for_each(|inst| self.inst(inst))?;
        let jump = if region.end.jump == Jump::Yield { yields } else { region.end.jump };
        let end = End { jump, args: self.values(&region.end.args) };
        Ok(Region { params, insts: std::mem::replace(&mut self.insts, outer), end })
    }

    fn construct(&mut self, inst: &ir::Inst) -> Result<()> {
        let label: Label = inst.kind.label().unwrap_or_else(|| self.kernel.ir.add_label());
        let (kind, yields) = match inst.kind {
            ir::Kind::If => (Kind::If { label, may_give_up: false }, Jump::Exit(label)),
            ir::Kind::Block(_) => (Kind::Block(label), Jump::Exit(label)),
            _ => (Kind::Loop(label), Jump::Yield),
        };
        let args = self.values(&inst.args);
        let regions = inst.regions.iter().map(|region| self.region(region, yields)).collect::<Result<_>>()?;
        let construct = Inst { regions, ..Inst::new(kind, &args, &self.fresh(&inst.results)) };
        self.insts.push(construct);
        Ok(())
    }

    fn inst(&mut self, inst: &ir::Inst) -> Result<()> {
        let value = match inst.kind {
            ir::Kind::Op(Op::Element) => {
                self.elements.insert(inst.results[0], [inst.args[0], inst.args[1]]);
                return Ok(());
            }
            ir::Kind::Op(op) => self.operation(op, &inst.args, inst.results[0]),
            ir::Kind::Builtin(builtin) => self.builtin(builtin)?,
            ir::Kind::Barrier => {
                self.kernel.has_barriers = true;
                self.insts.push(effect(Kind::Barrier, &[]));
                return Ok(());
            }
            ir::Kind::Load | ir::Kind::VolatileLoad | ir::Kind::Store | ir::Kind::Atomic(..) => {
                self.access(inst);
                return Ok(());
            }
            kind if kind.scope() == Some(Scope::SubGroup) => return self.collective(inst),
            _ if !inst.regions.is_empty() => return self.construct(inst),
            kind => return Err(foreign(format_args!("{kind:?}"))),
        };
        self.lowered[inst.results[0].index()] = Some(value);
        Ok(())
    }

    /// The index of the memory that a base names. A variable or a table is added when it is first met.
    fn memory(&mut self, base: Value) -> usize {
        *self.memories.entry(base).or_insert_with(|| {
            let memory = self.kernel.ir.memory(base).expect("the reader gives constant bases");
            let bytes = memory.bytes().unwrap_or(0).next_multiple_of(8);
            self.kernel.add_memory(match memory {
                ir::Memory::Constant { cells, .. } => Storage::Constant(self.kernel.ir.constant_words(bytes, cells)),
                ir::Memory::Local(_) => Storage::Local(bytes as usize),
                _ => Storage::Private { bytes: bytes as usize, cell: Some(0), is_kept: false },
            })
        })
    }

    fn access(&mut self, inst: &ir::Inst) {
        let bytes = self.kernel.ir.accessed_type(inst).bytes() as u8;
        let access = Access { memory: self.memory(inst.args[0]), bytes };
        if let Storage::Private { cell, .. } = &mut self.kernel.memories[access.memory].storage {
            *cell = cell.filter(|&cell| cell == 0 || cell == bytes).map(|_| bytes);
        }
        let offset = self.offset(inst.args[1], bytes.into());
        let args: ValueList = [offset].into_iter().chain(self.values(&inst.args[2..])).collect();
        let kind = match inst.kind {
            ir::Kind::Store => Kind::Store(access),
            ir::Kind::Atomic(op, order) => Kind::Atomic(access, op, order),
            _ => Kind::Load(access),
        };
        let access = Inst::new(kind, &args, &self.fresh(&inst.results));
        self.insts.push(access);
    }

    /// The offset in bytes of an access that moves `size` bytes.
    fn offset(&mut self, source: Value, size: u64) -> Value {
        let Some(parts) = self.elements.get(&source).copied() else { return self.value(source) };
        let [start, index] = parts.map(|part| self.value(part));
        let step = self.op_with(Op::Mul, index, size);
        if self.kernel.bits(start) == Some(0) { step } else { self.op(Op::Add, &[start, step]) }
    }

    fn builtin(&mut self, builtin: Builtin) -> Result<Value> {
        let axis = usize::from(builtin.dimension().unwrap_or(0));
        let size = self.kernel.ir.group_size.map(|size| u64::from(size[axis]));
        Ok(match (builtin, size) {
            (Builtin::LocalId(_), Some(1)) => self.kernel.constant(Type::I64, 0),
            (Builtin::LocalId(_), _) => self.define(Kind::LocalId(axis), Type::I64, &[]),
            (Builtin::GroupId(_), _) => self.define(Kind::Word(frame::GROUP_ID + axis), Type::I64, &[]),
            (Builtin::GroupSize(_), Some(size)) => self.kernel.constant(Type::I64, size),
            (Builtin::GroupSize(_), None) => self.define(Kind::Word(frame::GROUP_SIZE + axis), Type::I64, &[]),
            (Builtin::GroupCount(_), _) => self.define(Kind::Word(frame::GROUP_COUNT + axis), Type::I64, &[]),
            (Builtin::GlobalId(axis), _) => {
                let group = [self.builtin(Builtin::GroupId(axis))?, self.builtin(Builtin::GroupSize(axis))?];
                let parts = [self.op(Op::Mul, &group), self.builtin(Builtin::LocalId(axis))?];
                self.op(Op::Add, &parts)
            }
            (Builtin::Lane, _) => {
                self.require_sub_groups()?;
                self.define(Kind::Lane, Type::I32, &[])
            }
            (Builtin::SubGroupId, _) => {
                let (mut index, mut step) = (self.define(Kind::FirstColumn, Type::I64, &[]), 1);
                for (axis, extent) in (1..3).zip(self.require_sub_groups()?) {
                    step *= u64::from(extent);
                    let id = self.builtin(Builtin::LocalId(axis))?;
                    let before = self.op_with(Op::Mul, id, step);
                    index = self.op(Op::Add, &[index, before]);
                }
                let id = self.op_with(Op::UDiv, index, SUB_GROUP_SIZE as u64);
                self.define(Kind::Op(Op::Truncate), Type::I32, &[id])
            }
            (Builtin::SubGroupSize | Builtin::MaxSubGroupSize | Builtin::SubGroupCount, _) => {
                let items = self.require_sub_groups()?.iter().map(|&extent| u64::from(extent)).product();
                let only =
                    builtin.range_in_group(items, SUB_GROUP_SIZE as u64).expect("it is a variable of sub-groups");
                self.kernel.constant(Type::I32, *only.start())
            }
        })
    }

    /// Makes each bundle a sub-group, and returns the size of the work-group.
    fn require_sub_groups(&mut self) -> Result<[u32; 3]> {
        self.kernel.has_sub_groups = true;
        let fits =
            |size: &[u32; 3]| self.kernel.features.isa.is_wide() && size[0].is_multiple_of(SUB_GROUP_SIZE as u32);
        self.kernel.ir.group_size.filter(fits).ok_or_else(|| foreign("sub-groups that are not whole vectors"))
    }

    fn collective(&mut self, inst: &ir::Inst) -> Result<()> {
        self.require_sub_groups()?;
        let mut args = self.values(&inst.args);
        let kind = match inst.kind {
            ir::Kind::Shuffle(_) if self.kernel.ty(args[0]) == Type::I32 => {
                args[1] = self.define(Kind::Op(Op::Truncate), Type::I32, &args[1..]);
                Kind::Shuffle
            }
            ir::Kind::Any(_) => Kind::Any,
            ir::Kind::Ballot => Kind::Ballot,
            ir::Kind::SubGroupBarrier => Kind::SubGroupBarrier,
            kind => return Err(foreign(format_args!("{kind:?}"))),
        };
        // The later words of a ballot are for lanes past the 32nd.
        let (first, later) = inst.results.split_at(inst.results.len().min(1));
        later.iter().for_each(|word| self.lowered[word.index()] = Some(self.kernel.constant(Type::I32, 0)));
        let collective = Inst::new(kind, &args, &self.fresh(first));
        self.insts.push(collective);
        Ok(())
    }
}
