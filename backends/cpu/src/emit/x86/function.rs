//! A function as blocks of x86 instructions over virtual registers, in SSA form.

use iced_x86::{Code, OpKind};
use regalloc2::{Operand, PReg, RegClass, VReg};
use smallvec::SmallVec;

use super::opcode::Condition;
use crate::code::Isa;

pub(super) const RAX: PReg = PReg::new(0, RegClass::Int);
pub(super) const RCX: PReg = PReg::new(1, RegClass::Int);
pub(super) const RDX: PReg = PReg::new(2, RegClass::Int);
pub(super) const RSI: PReg = PReg::new(6, RegClass::Int);

/// Which part of a register an instruction names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Size {
    Byte,
    Word,
    Dword,
    Qword,
    Xmm,
    Ymm,
    Zmm,
    /// A mask register of AVX-512.
    Mask,
}

impl Size {
    pub fn of_vector(bytes: usize) -> Self {
        match bytes {
            ..=16 => Self::Xmm,
            17..=32 => Self::Ymm,
            _ => Self::Zmm,
        }
    }

    pub fn bytes(self) -> usize {
        if self == Self::Mask { 2 } else { 1 << self as usize }
    }

    /// How many forms of an instruction lie between the one for 32 bits, or for the narrowest vector, and this size's.
    pub fn rank(self) -> usize {
        match self {
            Self::Qword | Self::Ymm => 1,
            Self::Zmm => 2,
            _ => 0,
        }
    }

    /// `regalloc2` has three classes, and its third serves for masks.
    pub fn class(self) -> RegClass {
        match self {
            Self::Mask => RegClass::Vector,
            Self::Xmm | Self::Ymm | Self::Zmm => RegClass::Float,
            _ => RegClass::Int,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reg {
    pub name: VReg,
    pub size: Size,
}

impl Reg {
    pub fn sized(self, size: Size) -> Self {
        Self { size, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Base {
    Reg(VReg),
    Frame,
    /// The place on the stack for the operands of a call, and for vectors whose lanes are read one by one.
    Scratch,
    /// The function's constants.
    Pool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub base: Base,
    /// A register, and the factor that it is scaled by.
    pub index: Option<(Reg, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn new(base: Base, offset: i32) -> Self {
        Self { base, index: None, offset }
    }

    pub fn plus(self, bytes: isize) -> Self {
        Self { offset: self.offset + bytes as i32, ..self }
    }
}

/// An operand or a prefix of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arg {
    Use(Reg),
    Def(Reg),
    /// A result that is written before all the operands have been read, and so shares a register with none.
    EarlyDef(Reg),
    /// A result of an earlier step of the same [`Inst`].
    Again(Reg),
    /// A result that replaces this operand in its register.
    Modify(Reg, VReg),
    Memory(Address),
    Immediate(OpKind, i64),
    /// An operand that the encoding does not name.
    FixedUse(VReg, PReg),
    FixedDef(VReg, PReg),
    /// The register that holds the count of a shift.
    Count(VReg),
    /// Only these lanes are written. The second is for a mask that an earlier step made.
    Masked(VReg),
    MaskedAgain(VReg),
    /// The other lanes become zero.
    Zeroing,
    Lock,
    /// The target of a call: the code that keeps every register while another function runs.
    Trampoline,
}

impl From<Reg> for Arg {
    fn from(reg: Reg) -> Self {
        Self::Use(reg)
    }
}

impl Arg {
    pub fn byte(number: impl Into<u64>) -> Self {
        Self::Immediate(OpKind::Immediate8, number.into() as i64)
    }

    /// A constant for an instruction of 32 or 64 bits, if it can be encoded.
    pub fn number(size: Size, bits: u64) -> Option<Self> {
        match size {
            Size::Qword => {
                i32::try_from(bits as i64).ok().map(|it| Self::Immediate(OpKind::Immediate32to64, it.into()))
            }
            _ => Some(Self::Immediate(OpKind::Immediate32, bits as i64)),
        }
    }
}

/// One machine instruction.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub code: Code,
    pub args: SmallVec<[Arg; 4]>,
}

pub(super) fn step(code: Code, args: &[Arg]) -> Step {
    Step { code, args: args.into() }
}

/// Steps that nothing comes between, such as a comparison and the use of its flags.
#[derive(Clone, Debug, Default)]
pub(super) struct Inst {
    pub steps: SmallVec<[Step; 1]>,
    /// A result that no step writes, since its value does not matter.
    pub undefined: Option<VReg>,
    /// Whether it stays although nothing uses its results.
    pub has_effect: bool,
}

impl Inst {
    /// Appends what the register allocator must know of its operands.
    pub fn operands(&self, all: &mut Vec<Operand>) {
        let first = all.len();
        all.extend(self.undefined.map(Operand::reg_def));
        for &arg in self.steps.iter().flat_map(|step| &step.args) {
            match arg {
                Arg::Use(Reg { name, .. }) | Arg::Masked(name) => all.push(Operand::reg_use(name)),
                Arg::Def(reg) => all.push(Operand::reg_def(reg.name)),
                Arg::EarlyDef(reg) => all.push(Operand::reg_temp(reg.name)),
                Arg::Modify(reg, from) => {
                    all.extend([Operand::reg_use(from), Operand::reg_reuse_def(reg.name, all.len() - first)]);
                }
                Arg::Memory(address) => {
                    if let Base::Reg(base) = address.base {
                        all.push(Operand::reg_use(base));
                    }
                    all.extend(address.index.map(|(index, _)| Operand::reg_use(index.name)));
                }
                Arg::FixedUse(name, register) => all.push(Operand::reg_fixed_use(name, register)),
                Arg::FixedDef(name, register) => all.push(Operand::reg_fixed_def(name, register)),
                Arg::Count(name) => all.push(Operand::reg_fixed_use(name, RCX)),
                _ => {}
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) enum End {
    /// It passes a value for each parameter of the target.
    Jump(usize, Vec<VReg>),
    /// The block's last instruction sets the flags. The first target is for when the condition holds. Neither has
    /// another predecessor.
    Branch(Condition, [usize; 2]),
    #[default]
    Return,
}

/// How often a block runs, by which it is placed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Heat {
    #[default]
    Usual,
    /// Once for a whole loop, on the way out of it.
    Aside,
    Rare,
}

#[derive(Default)]
pub(super) struct Block {
    pub params: Vec<VReg>,
    pub insts: Vec<Inst>,
    pub end: End,
    pub heat: Heat,
    pub is_loop_header: bool,
}

pub(super) struct Function {
    pub isa: Isa,
    pub blocks: Vec<Block>,
    /// The blocks in the order of the source, in which each comes after those that dominate it.
    pub order: Vec<usize>,
    pub registers: usize,
    /// The size of its widest vector.
    pub widest: Size,
    pub pool: Vec<u8>,
    pub has_calls: bool,
    pub uses_scratch: bool,
}
