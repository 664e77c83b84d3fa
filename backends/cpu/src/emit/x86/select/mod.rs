//! Instruction selection. A vector is held in as many registers as it needs, which are called its parts.
//!
//! A scalar boolean is 0 or 1, and a 32-bit integer has zeros above it in its register. A mask has one part for each part
//! of a vector of 32-bit lanes: such a vector under AVX2, and a mask register with zeros above its lanes under AVX-512.

mod atomics;
mod calls;
mod conditions;
mod control;
mod conversions;
mod floats;
mod gathers;
mod indexed;
mod integers;
mod lanes;
mod masks;
mod memory;
mod permutes;
mod staging;
mod variables;
mod vectors;

use iced_x86::Code::{self as Opcode, *};
use iced_x86::OpKind;
use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use self::staging::Stage;
use self::variables::{Join, Variables};
use super::function::{Address, Arg, Base, Block, Function, Heat, Inst, Reg, Size, Step, step};
use super::opcode::form;
use crate::code::{Code, Isa, Kind, Node, Value, walk};
use crate::frame::lane_bytes;
use falx_ir::Type;

/// Each is a register, or a constant in memory.
type Parts = SmallVec<[Arg; 4]>;

pub(super) fn select(code: &Code) -> Function {
    // Scalar code has no use for AVX-512, whose encodings are longer.
    let isa = if code.lanes == 1 && code.features.isa == Isa::Avx512 { Isa::Avx2 } else { code.features.isa };
    let (blocks, order, pool) = (vec![Block::default()], vec![0], Vec::new());
    let mut selector = Selector {
        code,
        function: Function {
            isa,
            blocks,
            order,
            registers: 0,
            widest: Size::Xmm,
            pool,
            has_calls: false,
            uses_scratch: false,
        },
        block: 0,
        values: vec![Parts::new(); code.insts.len()],
        uses: count_uses(code),
        depths: vec![0; code.insts.len()],
        depth: 0,
        heat: Heat::Usual,
        variables: Variables::of(code),
        joins: (0..code.labels).map(|_| Join::default()).collect(),
        constants: FxHashMap::default(),
        recent: FxHashMap::default(),
        last_load: None,
        unchanged: None,
        stage: Stage::default(),
    };
    selector.nodes(&code.body);
    selector.function
}

fn count_uses(code: &Code) -> Vec<u32> {
    let mut uses = vec![0; code.insts.len()];
    walk(&code.body, &mut |node| match *node {
        Node::Inst(value) => code[value].args.iter().for_each(|arg| uses[arg.0] += 1),
        Node::If(condition, _) => uses[condition.0] += 1,
        _ => {}
    });
    uses
}

/// What is worth making only once in a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Reused {
    Word(usize, Type),
    /// Some 16 bytes of a vector register.
    Chunk(Reg, usize),
}

struct Selector<'c> {
    code: &'c Code,
    function: Function,
    /// The block that is being written.
    block: usize,
    values: Vec<Parts>,
    uses: Vec<u32>,
    /// How many loops are round the definition of each value, and round the node at hand.
    depths: Vec<usize>,
    depth: usize,
    heat: Heat,
    variables: Variables,
    /// Where control meets after the construct with each label.
    joins: Vec<Join>,
    constants: FxHashMap<Vec<u8>, i32>,
    recent: FxHashMap<Reused, Reg>,
    /// The instruction before this one, if that was a scalar load.
    last_load: Option<(Value, Address)>,
    /// The last scalar load in this block, if nothing has been stored since.
    unchanged: Option<Value>,
    stage: Stage,
}

/// The register for a scalar.
fn scalar_size(ty: Type) -> Size {
    match ty {
        Type::F32 | Type::F64 => Size::Xmm,
        Type::I64 => Size::Qword,
        _ => Size::Dword,
    }
}

/// Chooses between the instructions for 32-bit and for 64-bit numbers.
fn by_width<T>(ty: Type, narrow: T, wide: T) -> T {
    if lane_bytes(ty) == 8 { wide } else { narrow }
}

impl<'c> Selector<'c> {
    fn has_avx512(&self) -> bool {
        self.function.isa == Isa::Avx512
    }

    fn fresh(&mut self, size: Size) -> Reg {
        if size != Size::Mask {
            self.function.widest = self.function.widest.max(size);
        }
        self.function.registers += 1;
        Reg { name: VReg::new(self.function.registers - 1, size.class()), size }
    }

    fn push(&mut self, has_effect: bool, steps: impl IntoIterator<Item = Step>) {
        let inst = Inst { steps: steps.into_iter().collect(), undefined: None, has_effect };
        self.function.blocks[self.block].insts.push(inst);
        self.unchanged.take_if(|_| has_effect);
    }

    fn effect(&mut self, code: Opcode, args: &[Arg]) {
        self.push(true, [step(code, args)]);
    }

    /// An instruction whose first operand is a new register.
    fn define(&mut self, code: Opcode, size: Size, args: &[Arg]) -> Reg {
        let result = self.fresh(size);
        self.push(false, [step(code, &[&[Arg::Def(result)], args].concat())]);
        result
    }

    /// An instruction that changes its first operand.
    fn modify(&mut self, code: Opcode, first: Reg, args: &[Arg]) -> Reg {
        let result = self.fresh(first.size);
        self.push(false, [step(code, &[&[Arg::Modify(result, first.name)], args].concat())]);
        result
    }

    /// The form for a size of vector, of an instruction that both AVX2 and AVX-512 have.
    fn packed(&self, first: Opcode, size: Size) -> Opcode {
        form(first, size.rank() + if self.has_avx512() { 2 } else { 0 })
    }

    /// The same where the two name it differently.
    fn either(&self, avx2: Opcode, avx512: Opcode, size: Size) -> Opcode {
        form(if self.has_avx512() { avx512 } else { avx2 }, size.rank())
    }

    /// The size of each part of a vector.
    fn width(&self, ty: Type) -> Size {
        let bytes = (self.code.lanes * usize::from(lane_bytes(ty))).min(self.function.isa.register_bytes());
        Size::of_vector(bytes)
    }

    fn part_size(&self, ty: Type) -> Size {
        if ty == Type::Bool && self.has_avx512() { Size::Mask } else { self.width(ty) }
    }

    fn lanes_in_part(&self, ty: Type) -> usize {
        self.width(ty).bytes() / usize::from(lane_bytes(ty))
    }

    fn part_count(&self, ty: Type) -> usize {
        self.code.lanes / self.lanes_in_part(ty)
    }

    /// A constant in memory, aligned to its size.
    fn pooled(&mut self, bytes: Vec<u8>) -> Arg {
        let pool = &mut self.function.pool;
        let offset = *self.constants.entry(bytes).or_insert_with_key(|bytes| {
            let offset = pool.len().next_multiple_of(bytes.len());
            pool.resize(offset, 0);
            pool.extend(bytes);
            offset as i32
        });
        Arg::Memory(Address::new(Base::Pool, offset))
    }

    fn integer(&mut self, size: Size, bits: u64) -> Reg {
        let reg = match u32::try_from(bits) {
            Ok(_) => self.define(Mov_r32_imm32, Size::Dword, &[Arg::Immediate(OpKind::Immediate32, bits as i64)]),
            Err(_) => self.define(Mov_r64_imm64, Size::Qword, &[Arg::Immediate(OpKind::Immediate64, bits as i64)]),
        };
        reg.sized(size)
    }

    /// A scalar as the last operand of an instruction, which may be in memory.
    fn operand(&mut self, value: Value) -> Arg {
        let inst = &self.code[value];
        match inst.kind {
            Kind::Constant(bits) if inst.ty.is_float() => self.float_constant(bits),
            Kind::Constant(bits) => self.integer(scalar_size(inst.ty), bits).into(),
            Kind::Word(word) => Arg::Memory(Address::new(Base::Frame, 8 * word as i32)),
            _ => self.values[value.0][0],
        }
    }

    /// A scalar in a register.
    fn scalar(&mut self, value: Value) -> Reg {
        let ty = self.code[value].ty;
        let key = if let Kind::Word(word) = self.code[value].kind { Some(Reused::Word(word, ty)) } else { None };
        if let Some(&reg) = key.and_then(|key| self.recent.get(&key)) {
            return reg;
        }
        let operand = self.operand(value);
        let reg = self.in_register(ty, operand);
        self.recent.extend(key.map(|key| (key, reg)));
        reg
    }

    fn in_register(&mut self, ty: Type, scalar: Arg) -> Reg {
        if let Arg::Use(reg) = scalar { reg } else { self.load_scalar(ty, lane_bytes(ty), scalar) }
    }

    fn parts(&mut self, vector: Value) -> Parts {
        let inst = &self.code[vector];
        match (inst.kind, inst.args.first().and_then(|&first| self.code.bits(first))) {
            (Kind::Ramp(stride), Some(first)) => self.constant_ramp(inst.ty, first, stride),
            (Kind::Pack, _) if let Some(lanes) = self.code.constant_lanes(vector) => {
                self.constant_vector(inst.ty, &lanes)
            }
            _ => self.values[vector.0].clone(),
        }
    }

    /// A part of a vector, in a register.
    fn held(&mut self, size: Size, part: Arg) -> Reg {
        match part {
            Arg::Use(reg) => reg.sized(size),
            _ if size == Size::Mask => self.define(VEX_Kmovw_kr_km16, size, &[part]),
            _ => self.define(self.packed(VEX_Vmovups_xmm_xmmm128, size), size, &[part]),
        }
    }

    /// A scalar or a vector, in registers.
    fn registers(&mut self, value: Value) -> SmallVec<[Reg; 4]> {
        if !self.code[value].is_vector {
            return smallvec![self.scalar(value)];
        }
        let size = self.part_size(self.code[value].ty);
        self.parts(value).into_iter().map(|part| self.held(size, part)).collect()
    }

    /// Whether a value was defined in this loop, so that fusing it into a user keeps no other value alive for longer.
    fn is_near(&self, value: Value) -> bool {
        self.depths[value.0] == self.depth
    }

    /// The operands of a value, if it is such an operation and worth fusing into a user.
    fn fusible(&self, value: Value, op: falx_ir::Op) -> Option<&'c [Value]> {
        (self.code[value].kind == Kind::Op(op) && self.is_near(value)).then(|| &self.code[value].args[..])
    }

    fn inst(&mut self, value: Value) {
        let (inst, last_load) = (&self.code[value], self.last_load.take());
        let scalar = |reg: Reg| -> Parts { smallvec![reg.into()] };
        self.depths[value.0] = self.depth;
        self.values[value.0] = match inst.kind {
            Kind::Constant(_) | Kind::Word(_) => return,
            Kind::Frame => scalar(self.define(Lea_r64_m, Size::Qword, &[Arg::Memory(Address::new(Base::Frame, 0))])),
            Kind::Op(op) if inst.is_vector => self.vector_operation(op, value),
            Kind::Op(op) if op.is_test() => scalar(self.truth(value)),
            Kind::Op(op) => scalar(self.scalar_operation(op, value)),
            Kind::Ramp(stride) => self.ramp(inst.args[0], stride, last_load),
            Kind::Pack => {
                let lanes: Vec<Reg> = inst.args.iter().map(|&arg| self.scalar(arg)).collect();
                self.pack(inst.ty, &lanes)
            }
            Kind::Lane(lane) => scalar(self.lane(inst.args[0], lane)),
            Kind::Any | Kind::All => scalar(self.truth(value)),
            Kind::Bits => scalar(self.bits(inst.args[0])),
            Kind::Call(routine) => self.call(routine, inst),
            Kind::Get(variable) => self.get(variable),
            Kind::Set(variable) => return self.set(variable, inst.args[0]),
            Kind::Load(place) => self.load(place, value),
            Kind::Store(place) => return self.store(place, inst),
            Kind::Prefetch(offset) => return self.prefetch(inst.args[0], offset),
            Kind::Stream(place) => return self.stream(place, inst),
            Kind::Permute => self.permute(inst.args[0], inst.args[1]),
            Kind::Interleave { is_upper } => self.interleave(is_upper, inst),
            Kind::Refill => self.refill(inst.args[0], inst.args[1]),
            Kind::LoadEach { place, scale, is_padded } => self.load_each(place, scale, is_padded, inst),
            Kind::StoreEach(place, scale) => return self.store_each(place, scale, inst),
            Kind::LoadRecords(place, scale, row) => self.load_records(place, scale, row, inst),
            Kind::StoreRecords(place, scale, row) => return self.store_records(place, scale, row, inst),
            Kind::Gather(place, scale) => self.gather(place, scale, inst),
            Kind::Scatter(place, scale) => return self.scatter(place, scale, inst),
            Kind::Atomic(op, order) => scalar(self.atomic(op, order, value)),
        };
    }
}
