//! From the compiler's instructions to this device's: parameters, memories, ids and control flow.

use falx_hal::Result;
use falx_ir::{self as ir, Builtin, End, Jump, Label, Op, Type, Value, ValueList, Verified};
use falx_spirv_reader::foreign;
use rustc_hash::FxHashMap;

use super::{Access, Inst, Kernel, Kind, Memory, Region, Storage, effect};
use crate::code::Features;
use crate::frame;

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
            _ => return Err(foreign(format_args!("the built-in {builtin:?}"))),
        })
    }
}
