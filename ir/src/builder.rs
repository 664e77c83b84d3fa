//! Writes a kernel's body from first instruction to last.

use rustc_hash::FxHashSet;

use crate::{
    AtomicOp, Builtin, DataType, End, Inst, Jump, Kernel, Kind, Label, Line, Location, Memory, Op, Order, Parameter,
    Purpose, Region, Scope, Site, TileOp, Type, Value, ValueList,
};

/// Adds instructions to the innermost open region. It drops those that are added where control cannot reach.
#[derive(Debug)]
pub struct Builder {
    /// The kernel. Its body is empty until [`finish`](Self::finish).
    pub kernel: Kernel,
    region: Region,
    reachable: bool,
    open: Vec<Open>,
    exited: FxHashSet<Label>,
    location: Location,
    count: usize,
}

/// A construct that is being built, and the region that will hold it.
#[derive(Debug)]
struct Open {
    inst: Inst,
    outer: Region,
    reachable: bool,
}

impl Builder {
    /// Starts the body of `kernel` afresh.
    pub fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            region: Region::default(),
            reachable: true,
            open: Vec::new(),
            exited: FxHashSet::default(),
            location: Location::default(),
            count: 0,
        }
    }

    /// Returns the kernel. Every construct must have been closed.
    pub fn finish(mut self) -> Kernel {
        self.kernel.body = self.region;
        self.kernel
    }

    pub fn is_reachable(&self) -> bool {
        self.reachable
    }

    pub fn depth(&self) -> usize {
        self.open.len()
    }

    pub fn loop_depth(&self) -> usize {
        self.open.iter().filter(|open| open.inst.kind.is_loop()).count()
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Says where the instructions that follow come from.
    pub fn at(&mut self, line: Line) {
        self.location = self.kernel.add_line(line);
    }

    pub fn line(&self) -> Line {
        self.kernel.line(self.location)
    }

    pub fn location(&self) -> Location {
        self.location
    }

    /// Like [`at`](Self::at), for a line that the kernel already has.
    pub fn at_location(&mut self, location: Location) {
        self.location = location;
    }

    pub fn ty(&self, value: Value) -> Type {
        self.kernel.values.ty(value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.kernel.values.constant(ty, bits)
    }

    /// An `I64` constant: an index, a length or an offset.
    pub fn size(&mut self, size: u64) -> Value {
        self.constant(Type::I64, size)
    }

    pub fn scalar_parameter(&mut self, name: impl Into<String>, ty: Type, purpose: Purpose) -> Value {
        let value = self.kernel.values.fresh(ty);
        self.kernel.parameters.push(Parameter { name: name.into(), value, purpose, no_alias: false });
        value
    }

    /// Adds a parameter that points to a memory, and returns its base.
    pub fn memory_parameter(&mut self, name: impl Into<String>, memory: Memory, purpose: Purpose) -> Value {
        let value = self.kernel.add_memory(memory);
        self.kernel.parameters.push(Parameter { name: name.into(), value, purpose, no_alias: false });
        value
    }

    pub fn push(&mut self, inst: Inst) {
        if self.reachable {
            self.count += 1;
            self.region.insts.push(inst);
        }
    }

    fn inst(&self, kind: Kind, args: &[Value], results: &[Value]) -> Inst {
        Inst { location: self.location, ..Inst::new(kind, args, results) }
    }

    fn effect(&mut self, kind: Kind, args: &[Value]) {
        self.push(self.inst(kind, args, &[]));
    }

    fn value(&mut self, kind: Kind, args: &[Value], ty: Type) -> Value {
        let result = self.kernel.values.fresh(ty);
        self.push(self.inst(kind, args, &[result]));
        result
    }

    /// An operation other than a conversion.
    pub fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = match op {
            Op::Select => self.ty(args[1]),
            Op::Extract => self.ty(args[0]).lane(),
            _ if op.is_test() => Type::Bool,
            _ => self.ty(args[0]),
        };
        self.value(Kind::Op(op), args, ty)
    }

    /// An operation on `value` and a constant of its type.
    pub fn op_with(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.ty(value), bits);
        self.op(op, &[value, constant])
    }

    pub fn convert(&mut self, op: Op, value: Value, to: Type) -> Value {
        self.value(Kind::Op(op), &[value], to)
    }

    /// An integer or a boolean as an integer of any width.
    pub fn resize(&mut self, value: Value, signed: bool, to: Type) -> Value {
        let from = self.ty(value);
        if from == Type::Bool {
            let (one, zero) = (self.constant(to, 1), self.constant(to, 0));
            return self.op(Op::Select, &[value, one, zero]);
        }
        match from.bytes().cmp(&to.bytes()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Less => self.convert(if signed { Op::SExtend } else { Op::UExtend }, value, to),
            std::cmp::Ordering::Greater => self.convert(Op::Truncate, value, to),
        }
    }

    /// The bits of a number or a boolean, as an integer of its size.
    pub fn to_bits(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty.is_float() {
            self.convert(Op::Bitcast, value, ty.as_int())
        } else {
            self.resize(value, false, ty.as_int())
        }
    }

    /// The number or boolean of type `ty` that the low bits of an integer hold.
    pub fn reinterpret(&mut self, bits: Value, ty: Type) -> Value {
        let bits = self.resize(bits, false, ty.as_int());
        match ty {
            Type::Bool => self.op_with(Op::Ne, bits, 0),
            Type::F32 | Type::F64 => self.convert(Op::Bitcast, bits, ty),
            _ => bits,
        }
    }

    /// `offset + bytes`. A constant offset stays constant, so that `mem2reg` can tell a variable's fields apart at once.
    pub fn offset(&mut self, offset: Value, bytes: u64) -> Value {
        match self.kernel.values.bits(offset) {
            Some(known) => self.size(known.wrapping_add(bytes)),
            None if bytes == 0 => offset,
            None => self.op_with(Op::Add, offset, bytes),
        }
    }

    pub fn builtin(&mut self, builtin: Builtin) -> Value {
        self.value(Kind::Builtin(builtin), &[], builtin.ty())
    }

    /// The work-item's linear index in its group, and the group's size.
    pub fn local_index_and_size(&mut self) -> (Value, Value) {
        let (mut index, mut size) = (self.size(0), self.size(1));
        for dimension in 0..3 {
            let (id, extent) = (self.builtin(Builtin::LocalId(dimension)), self.builtin(Builtin::GroupSize(dimension)));
            let step = self.op(Op::Mul, &[id, size]);
            (index, size) = (self.op(Op::Add, &[index, step]), self.op(Op::Mul, &[size, extent]));
        }
        (index, size)
    }

    /// The number of work-items in this one's sub-group, as an `I64`.
    ///
    /// Mesa's rusticl reports the full width for a last sub-group that is not full. So the last sub-group's size is
    /// capped at the work-items that would remain if every earlier sub-group had the reported size. That never changes
    /// a correct report, because no earlier sub-group is smaller than the last.
    pub fn sub_group_size(&mut self) -> Value {
        let [reported, id, count] = [Builtin::SubGroupSize, Builtin::SubGroupId, Builtin::SubGroupCount].map(|it| {
            let value = self.builtin(it);
            self.resize(value, false, Type::I64)
        });
        let (next, before) = (self.op_with(Op::Add, id, 1), self.op(Op::Mul, &[id, reported]));
        let (is_last, (_, group_size)) = (self.op(Op::Eq, &[next, count]), self.local_index_and_size());
        let left = self.op(Op::Sub, &[group_size, before]);
        let cut = self.op(Op::UMin, &[reported, left]);
        self.op(Op::Select, &[is_last, cut, reported])
    }

    /// Declares a private variable, and returns its base.
    pub fn variable(&mut self, ty: impl Into<DataType>) -> Value {
        let base = self.kernel.add_memory(Memory::Private(ty.into()));
        self.effect(Kind::Declare, &[base]);
        base
    }

    pub fn load(&mut self, ty: Type, base: Value, offset: Value) -> Value {
        self.value(Kind::Load, &[base, offset], ty)
    }

    pub fn volatile_load(&mut self, ty: Type, base: Value, offset: Value) -> Value {
        self.value(Kind::VolatileLoad, &[base, offset], ty)
    }

    pub fn store(&mut self, base: Value, offset: Value, value: Value) {
        self.effect(Kind::Store, &[base, offset, value]);
    }

    /// See [`Kind::Atomic`]. `args` starts with the base and the offset.
    pub fn atomic(&mut self, op: AtomicOp, order: Order, ty: Type, args: &[Value]) -> Option<Value> {
        if op == AtomicOp::Store {
            self.effect(Kind::Atomic(op, order), args);
            return None;
        }
        Some(self.value(Kind::Atomic(op, order), args, ty))
    }

    pub fn check(&mut self, site: Site, condition: Value, value: Value, details: &[Value]) -> Value {
        let args: ValueList = [condition, value].iter().chain(details).copied().collect();
        self.value(Kind::Check(site), &args, self.ty(value))
    }

    pub fn barrier(&mut self) {
        self.effect(Kind::Barrier, &[]);
    }

    pub fn shuffle(&mut self, scope: Scope, value: Value, source: Value) -> Value {
        self.value(Kind::Shuffle(scope), &[value, source], self.ty(value))
    }

    pub fn sub_group_barrier(&mut self) {
        self.effect(Kind::SubGroupBarrier, &[]);
    }

    pub fn any(&mut self, scope: Scope, condition: Value) -> Value {
        self.value(Kind::Any(scope), &[condition], Type::Bool)
    }

    pub fn ballot(&mut self, condition: Value) -> [Value; 4] {
        let words = [(); 4].map(|()| self.kernel.values.fresh(Type::I32));
        self.push(self.inst(Kind::Ballot, &[condition], &words));
        words
    }

    /// An instruction for tiles that gives `count` values of type `ty`.
    pub fn tile(&mut self, op: TileOp, args: &[Value], ty: Type, count: usize) -> ValueList {
        let results: ValueList = (0..count).map(|_| self.kernel.values.fresh(ty)).collect();
        self.push(self.inst(Kind::Tile(op), args, &results));
        results
    }

    pub fn tile_effect(&mut self, op: TileOp, args: &[Value]) {
        self.effect(Kind::Tile(op), args);
    }

    /// Two `I32`s as one `I64`.
    pub fn join_words(&mut self, low: Value, high: Value) -> Value {
        let (low, high) = (self.resize(low, false, Type::I64), self.resize(high, false, Type::I64));
        let high = self.op_with(Op::Shl, high, 32);
        self.op(Op::Or, &[low, high])
    }

    /// The position of the next instruction in its region.
    pub fn mark(&self) -> usize {
        self.region.insts.len()
    }

    /// The instructions of the innermost region that follow a mark.
    pub fn since(&self, mark: usize) -> &[Inst] {
        &self.region.insts[mark..]
    }

    /// Moves the instructions that follow the mark `middle` in front of those between the marks `start` and `middle`.
    pub fn swap_since(&mut self, start: usize, middle: usize) {
        self.region.insts[start..].rotate_left(middle - start);
    }

    /// Takes out the instructions of the innermost region, to be put elsewhere.
    pub fn take_instructions(&mut self) -> Vec<Inst> {
        std::mem::take(&mut self.region.insts)
    }

    /// Opens a construct that [`close`](Self::close) ends.
    pub fn open(&mut self, kind: Kind, args: &[Value], params: &[Value], results: &[Value]) {
        let inst = self.inst(kind, args, results);
        let outer = std::mem::replace(&mut self.region, Region { params: params.into(), ..Region::default() });
        self.open.push(Open { inst, outer, reachable: self.reachable });
    }

    /// Opens the first branch of an `If`. A branch that a constant rules out cannot be reached.
    pub fn open_if(&mut self, condition: Value) {
        self.open(Kind::If, &[condition], &[], &[]);
        if self.kernel.values.bits(condition) == Some(0) {
            self.never();
        }
    }

    /// Ends the first branch of an `If`, and opens the second.
    pub fn otherwise(&mut self) {
        let open = self.open.last_mut().expect("an `If` is open");
        open.inst.regions.push(std::mem::take(&mut self.region));
        self.reachable = open.reachable;
        if self.kernel.values.bits(open.inst.args[0]) == Some(1) {
            self.never();
        }
    }

    pub fn open_block(&mut self) -> Label {
        let label = self.kernel.add_label();
        self.open(Kind::Block(label), &[], &[], &[]);
        label
    }

    pub fn open_loop(&mut self, bounded: bool) -> Label {
        let label = self.kernel.add_label();
        self.open(Kind::Loop { label, bounded }, &[], &[], &[]);
        label
    }

    /// Asks for the innermost open loop to be unrolled.
    pub fn unroll(&mut self) {
        let innermost = self.open.iter().rfind(|open| open.inst.kind.is_loop());
        self.kernel.unrolled.extend(innermost.and_then(|open| open.inst.kind.label()));
    }

    pub fn close(&mut self) {
        let Open { mut inst, outer, reachable } = self.open.pop().expect("a construct is open");
        inst.regions.push(std::mem::replace(&mut self.region, outer));
        if inst.kind == Kind::If && inst.regions.len() == 1 {
            inst.regions.push(Region::default());
        }
        let yields = inst.regions.iter().any(|region| region.end.jump == Jump::Yield);
        let exited = inst.kind.label().is_some_and(|label| self.exited.remove(&label));
        let goes_on = exited || (yields && !inst.kind.is_loop());
        self.reachable = reachable;
        self.push(inst);
        if !goes_on {
            self.never();
        }
    }

    pub fn end(&mut self, jump: Jump, args: &[Value]) {
        if std::mem::take(&mut self.reachable) {
            if let Jump::Exit(label) = jump {
                self.exited.insert(label);
            }
            self.region.end = End { jump, args: args.into() };
        }
    }

    /// Leaves the enclosing construct that has this label.
    pub fn exit(&mut self, label: Label) {
        self.end(Jump::Exit(label), &[]);
    }

    /// Leaves it if `condition` holds.
    pub fn exit_if(&mut self, condition: Value, label: Label) {
        self.open_if(condition);
        self.exit(label);
        self.close();
    }

    /// Leaves it unless `condition` holds.
    pub fn exit_unless(&mut self, condition: Value, label: Label) {
        let fails = self.op(Op::Not, &[condition]);
        self.exit_if(fails, label);
    }

    pub fn never(&mut self) {
        self.end(Jump::Never, &[]);
    }

    /// Rebuilds the constructs of `region`, and calls `each` to add every other instruction or its replacement.
    /// Returns the region's end.
    pub fn replay(&mut self, region: Region, each: &mut impl FnMut(&mut Self, Inst)) -> End {
        for inst in region.insts {
            self.replay_inst(inst, each);
        }
        region.end
    }

    /// Like [`replay`](Self::replay), for one instruction.
    pub fn replay_inst(&mut self, inst: Inst, each: &mut impl FnMut(&mut Self, Inst)) {
        self.location = inst.location;
        if inst.regions.is_empty() {
            return each(self, inst);
        }
        self.open(inst.kind, &inst.args, &inst.regions[0].params, &inst.results);
        for (k, region) in inst.regions.into_iter().enumerate() {
            if k > 0 {
                self.otherwise();
            }
            let end = self.replay(region, each);
            self.end(end.jump, &end.args);
        }
        self.close();
    }

    /// Takes the body out of `kernel`, to be added again with changes.
    pub fn rewrite(mut kernel: Kernel) -> (Self, Region) {
        let body = std::mem::take(&mut kernel.body);
        (Self::new(kernel), body)
    }

    /// Rebuilds a kernel, calling `each` as [`replay`](Self::replay) does.
    pub fn map(kernel: Kernel, mut each: impl FnMut(&mut Self, Inst)) -> Kernel {
        let (mut b, body) = Self::rewrite(kernel);
        let end = b.replay(body, &mut each);
        b.end(end.jump, &end.args);
        b.finish()
    }

    /// Calls `edit` on every region of a kernel, the innermost first. It takes out whatever it adds to the builder.
    pub fn edit_regions(kernel: Kernel, mut edit: impl FnMut(&mut Self, &mut Region)) -> Kernel {
        fn visit(b: &mut Builder, region: &mut Region, edit: &mut impl FnMut(&mut Builder, &mut Region)) {
            region.insts.iter_mut().flat_map(|inst| &mut inst.regions).for_each(|inner| visit(b, inner, edit));
            edit(b, region);
        }
        let (mut b, mut body) = Self::rewrite(kernel);
        visit(&mut b, &mut body, &mut edit);
        b.kernel.body = body;
        b.kernel
    }

    /// Defines `result`, which has not been defined yet, as `value`.
    pub fn define(&mut self, result: Value, value: Value) {
        self.push(self.inst(Kind::Op(Op::Copy), &[value], &[result]));
    }
}
