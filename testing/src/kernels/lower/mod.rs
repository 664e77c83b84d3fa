//! From the tree to the IR, as a front end would write it: every variable in memory, and nothing folded.

mod expression;
mod idioms;
mod statement;
mod sub_groups;

use std::collections::BTreeSet;

use falx::Capabilities;
use falx_ir::{self as ir, Builder, Builtin, DataType, Label, Line, Op, Type, Value};

use super::data::{ARRAYS, Array, COUNTER_WORDS, Parameter, first_count};
use super::syntax::{BODY, CELLS, INPUT_WORDS, Kernel, Memory, Name, Statement, VARIABLES, VARYING};

const TABLE: [u64; 8] = [3, 0, 0xffff_ffff, 0x8000_0000, 1, 0x7fff_ffff, 33, 0xdead_beef];

/// A base and an offset.
type Address = (Value, Value);

/// One module for all the kernels. Its first argument says which to run.
pub(super) fn lower(kernels: &[Kernel], capabilities: Capabilities) -> ir::Kernel {
    // What a kernel uses must be set up before it, so a first pass finds that out.
    let mut uses = vec![Uses::default(); kernels.len()];
    module(kernels, capabilities, &mut uses);
    module(kernels, capabilities, &mut uses)
}

fn module(kernels: &[Kernel], capabilities: Capabilities, uses: &mut [Uses]) -> ir::Kernel {
    let mut b = Builder::new(ir::Kernel::new("random", line(1)));
    // The arrays never overlap, but the passes are told so only in some modules.
    b.kernel.is_unaliased = kernels[0].data_seed.is_multiple_of(2);
    let selector = b.scalar_parameter("kernel", Type::I32, Parameter::Selector.purpose());
    let argument = b.scalar_parameter("argument", Type::I64, Parameter::Argument.purpose());
    let pitch = b.scalar_parameter("pitch", Type::I64, Parameter::Pitch.purpose());
    let tile = b.memory_parameter("tile", ir::Memory::LocalParameter, Parameter::Local(4 * CELLS).purpose());
    let mut declare = |&array: &Array| {
        let memory = ir::Memory::Global { read_only: array == Array::Input };
        let base = b.memory_parameter(array.name(), memory, Parameter::Memory(array).purpose());
        (base, b.scalar_parameter(format!("{}_offset", array.name()), Type::I64, Parameter::Offset(array).purpose()))
    };
    let arrays: Vec<Address> = ARRAYS[..Array::FaultRecord as usize].iter().map(&mut declare).collect();
    let cells = (0..).step_by(4).zip(TABLE).map(|(offset, bits)| (offset, b.constant(Type::I32, bits))).collect();
    let table = b.kernel.add_memory(ir::Memory::Constant { bytes: 4 * TABLE.len() as u64, cells });
    let counters = b.kernel.add_memory(ir::Memory::Local(Type::I64.array(COUNTER_WORDS)));
    let shared = Shared { capabilities, argument, pitch, tile, arrays, table, counters };

    let mut statements = 1;
    for (index, (kernel, uses)) in kernels.iter().zip(uses).enumerate() {
        let is_chosen = b.op_with(Op::Eq, selector, index as u64);
        let always = b.constant(Type::Bool, 1);
        b.open_if(if kernels.len() == 1 { always } else { is_chosen });
        Lowering::new(&mut b, &shared, kernel, uses, &mut statements).kernel(kernel);
        b.close();
    }
    b.finish()
}

/// Each statement has a line of its own, which is also the site of its checks.
fn line(line: u32) -> Line {
    Line { file: "random", line, column: 1 }
}

/// What all the kernels of a module have.
struct Shared {
    capabilities: Capabilities,
    argument: Value,
    pitch: Value,
    tile: Value,
    arrays: Vec<Address>,
    table: Value,
    counters: Value,
}

impl Shared {
    /// The nearest type on which the device is exact.
    fn available(&self, ty: Type) -> Type {
        let has = |capability| self.capabilities.contains(capability);
        match ty {
            Type::F64 if !has(Capabilities::F64) => self.available(Type::F32),
            Type::F32 if !has(Capabilities::EXACT_F32) && has(Capabilities::F64) => Type::F64,
            Type::F32 if !has(Capabilities::EXACT_F32) => Type::I32,
            _ => ty,
        }
    }
}

#[derive(Clone, Default)]
struct Uses {
    assigned: [bool; VARIABLES.len()],
    local_cells: bool,
    private_cells: bool,
    /// The words of the local counters.
    local_counters: BTreeSet<u64>,
}

struct Lowering<'a> {
    b: &'a mut Builder,
    shared: &'a Shared,
    uses: &'a mut Uses,
    statements: &'a mut u32,
    is_collective: bool,
    /// The work-item's index in its group, the group's size, the group's index, and the index in the launch.
    rank: Value,
    size: Value,
    group: Value,
    item: Value,
    variables: Vec<Value>,
    private: Value,
    /// A variable that holds a base and an offset.
    reference: Value,
    labels: Vec<(Name, Label)>,
    turns: Vec<(Name, Value)>,
}

impl<'a> Lowering<'a> {
    fn new(b: &'a mut Builder, shared: &'a Shared, kernel: &Kernel, uses: &'a mut Uses, count: &'a mut u32) -> Self {
        let ((rank, size), mut group) = (b.local_index_and_size(), b.size(0));
        for axis in (0..3).rev() {
            let (id, count) = (b.builtin(Builtin::GroupId(axis)), b.builtin(Builtin::GroupCount(axis)));
            let before = b.op(Op::Mul, &[group, count]);
            group = b.op(Op::Add, &[before, id]);
        }
        let first = b.op(Op::Mul, &[group, size]);
        Self {
            item: b.op(Op::Add, &[first, rank]),
            variables: VARIABLES.iter().map(|&ty| b.variable(shared.available(ty))).collect(),
            private: b.variable(Type::I32.array(CELLS)),
            reference: b.variable(DataType::Struct {
                bytes: 16,
                fields: [(0, Type::Base.into()), (8, Type::I64.into())].into(),
            }),
            is_collective: kernel.is_collective,
            labels: Vec::new(),
            turns: Vec::new(),
            statements: count,
            b,
            shared,
            uses,
            rank,
            size,
            group,
        }
    }

    fn kernel(mut self, kernel: &Kernel) {
        self.prologue();
        self.statement(&Statement::Block(BODY, kernel.body.clone()));
        self.epilogue();
    }

    fn prologue(&mut self) {
        for (index, ty) in VARIABLES.into_iter().enumerate() {
            let ty = self.shared.available(ty);
            let position =
                self.b.op_with(Op::Add, if index < VARYING { self.item } else { self.group }, 7 * index as u64);
            let position = self.b.op_with(Op::URem, position, 8 * INPUT_WORDS as u64 / ty.bytes());
            let (value, start) = (self.input(ty, position), self.b.size(0));
            self.b.store(self.variables[index], start, value);
        }
        let copies = [(Memory::Local, self.uses.local_cells), (Memory::Private, self.uses.private_cells)];
        for (memory, _) in copies.into_iter().filter(|&(_, is_used)| is_used) {
            let (from, to) = (self.cells(Memory::Global, self.rank), self.cells(memory, self.rank));
            for cell in 0..CELLS {
                let (source, target) = (self.b.offset(from.1, 4 * cell), self.b.offset(to.1, 4 * cell));
                let value = self.b.load(Type::I32, from.0, source);
                let value = self.b.op_with(Op::Add, value, memory as u64);
                self.b.store(to.0, target, value);
            }
        }
        self.point(Memory::Global);
        if !self.uses.local_counters.is_empty() {
            self.each_counter(|this, word, at| {
                let first = this.b.size(first_count(word));
                this.b.store(this.shared.counters, at, first);
            });
            self.b.barrier();
        }
    }

    fn epilogue(&mut self) {
        for index in 0..VARIABLES.len() {
            if self.uses.assigned[index] && index < VARYING {
                let (value, row) =
                    (self.variable(index), self.element(Array::Variables, self.item, 8 * VARYING as u64));
                let (bits, at) = (self.bits(value), self.b.offset(row.1, 8 * index as u64));
                self.b.store(row.0, at, bits);
            }
        }
        if !self.uses.local_counters.is_empty() {
            self.b.barrier();
            let row = self.element(Array::Counters, self.group, 8 * COUNTER_WORDS);
            self.each_counter(|this, word, at| {
                let count = this.b.load(Type::I64, this.shared.counters, at);
                let to = this.b.offset(row.1, 8 * (COUNTER_WORDS + word));
                this.b.store(row.0, to, count);
            });
        }
    }

    /// Lets the first work-item of the group go through the local counters in use, by word and by offset.
    fn each_counter(&mut self, mut visit: impl FnMut(&mut Self, u64, Value)) {
        let leads = self.b.op_with(Op::Eq, self.rank, 0);
        self.b.open_if(leads);
        for word in self.uses.local_counters.clone() {
            let at = self.b.size(8 * word);
            visit(self, word, at);
        }
        self.b.close();
    }

    fn indexed(&mut self, (base, offset): Address, index: Value, stride: u64) -> Address {
        let step = self.b.op_with(Op::Mul, index, stride);
        (base, self.b.op(Op::Add, &[offset, step]))
    }

    fn element(&mut self, array: Array, index: Value, stride: u64) -> Address {
        self.indexed(self.shared.arrays[array as usize], index, stride)
    }

    /// The first cell of the work-item of the group with this rank.
    fn cells(&mut self, memory: Memory, rank: Value) -> Address {
        let start = self.b.size(0);
        match memory {
            Memory::Global => {
                let first = self.b.op(Op::Mul, &[self.group, self.size]);
                let item = self.b.op(Op::Add, &[first, rank]);
                self.element(Array::Cells, item, 4 * CELLS)
            }
            Memory::Local => {
                self.uses.local_cells = true;
                self.indexed((self.shared.tile, start), rank, 4 * CELLS)
            }
            Memory::Private => {
                self.uses.private_cells = true;
                (self.private, start)
            }
            Memory::Reference => {
                let second = self.b.size(8);
                (self.b.load(Type::Base, self.reference, start), self.b.load(Type::I64, self.reference, second))
            }
        }
    }

    fn point(&mut self, memory: Memory) {
        let ((base, offset), first, second) = (self.cells(memory, self.rank), self.b.size(0), self.b.size(8));
        self.b.store(self.reference, first, base);
        self.b.store(self.reference, second, offset);
    }
}
