//! A function's stack: its prologue and epilogue, the moves of spilt registers, and the trampoline for calls.
//!
//! A function follows the System V convention on every system. From its stack pointer up lie the spill slots, the
//! scratch area, and the stack pointer that it was entered with.

use iced_x86::Code::{self, *};
use iced_x86::{IcedError, Instruction, MemoryOperand, Register};
use regalloc2::{Allocation, PReg, RegClass};

use super::allocate::{Allocated, SLOT_BYTES};
use super::function::Size;
use super::opcode::form;
use crate::code::Isa;
use crate::frame::call;

/// The register that holds the address of the frame.
pub(super) const FRAME: Register = Register::RDI;
const KEPT_FOR_CALLER: [Register; 6] =
    [Register::RBX, Register::RBP, Register::R12, Register::R13, Register::R14, Register::R15];
const LOST_IN_CALLS: [Register; 9] = {
    use Register::*;
    [RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11]
};
const SCRATCH_BYTES: usize = (8 * call::WORDS).next_multiple_of(ALIGNMENT);
const ALIGNMENT: usize = 64;
const PAGE_BYTES: usize = 4096;

pub(super) type Instructions = Result<Vec<Instruction>, IcedError>;

pub(super) fn register(register: PReg, size: Size) -> Register {
    let number = register.hw_enc() as u32;
    match size {
        // `iced-x86` lists the four high bytes after the first four low ones.
        Size::Byte => Register::AL + (number + if number < 4 { 0 } else { 4 }),
        Size::Word => Register::AX + number,
        Size::Dword => Register::EAX + number,
        Size::Qword => Register::RAX + number,
        Size::Xmm => Register::XMM0 + number,
        Size::Ymm => Register::YMM0 + number,
        Size::Zmm => Register::ZMM0 + number,
        Size::Mask => Register::K0 + number,
    }
}

pub(super) fn on_stack(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RSP, offset as i64)
}

pub(super) struct Stack {
    isa: Isa,
    widest: Size,
    pub scratch: usize,
    pub bytes: usize,
}

impl Stack {
    pub fn of(allocated: &Allocated) -> Self {
        let function = &allocated.graph.function;
        let scratch = (allocated.output.num_spillslots * SLOT_BYTES).next_multiple_of(ALIGNMENT);
        let bytes = scratch + usize::from(function.has_calls || function.uses_scratch) * SCRATCH_BYTES + ALIGNMENT;
        Self { isa: function.isa, widest: function.widest, scratch, bytes }
    }

    pub fn prologue(&self) -> Instructions {
        let mut all: Vec<_> = KEPT_FOR_CALLER.map(|it| Instruction::with1(Push_r64, it)).into();
        all.push(Instruction::with2(Mov_r64_rm64, Register::RAX, Register::RSP));
        all.push(Instruction::with2(And_rm64_imm8, Register::RSP, -(ALIGNMENT as i32)));
        // Touching each page in turn makes an overflow meet the guard page.
        for below in (0..self.bytes).step_by(PAGE_BYTES / 2) {
            let step = (self.bytes - below).min(PAGE_BYTES / 2);
            all.push(Instruction::with2(Sub_rm64_imm32, Register::RSP, step as i32));
            all.push(Instruction::with2(Mov_rm64_r64, on_stack(0), Register::RAX));
        }
        all.push(Instruction::with2(Mov_rm64_r64, on_stack(self.bytes - 8), Register::RAX));
        all.into_iter().collect()
    }

    pub fn epilogue(&self) -> Instructions {
        let mut all = vec![Instruction::with2(Mov_r64_rm64, Register::RSP, on_stack(self.bytes - 8))];
        all.extend(KEPT_FOR_CALLER.into_iter().rev().map(|it| Instruction::with1(Pop_r64, it)));
        all.extend(self.leave_wide_state());
        all.push(Ok(Instruction::with(Retnq)));
        all.into_iter().collect()
    }

    /// Code that was compiled without AVX runs slowly while the upper halves of the vector registers are in use.
    fn leave_wide_state(&self) -> Option<Result<Instruction, IcedError>> {
        (self.widest > Size::Xmm).then(|| Ok(Instruction::with(VEX_Vzeroupper)))
    }

    /// Calls the address in `rax` with the scratch area, `rsi` and `rdx`, and keeps every register. Calls are rare, and so
    /// they cost the other paths no spills.
    pub fn trampoline(&self) -> Instructions {
        let masks = (1..8).filter(|_| self.isa == Isa::Avx512).map(|number| PReg::new(number, RegClass::Vector));
        let kept = (0..self.isa.registers()).map(|number| PReg::new(number, RegClass::Float)).chain(masks);
        let kept: Vec<(PReg, usize)> = kept.zip((0..).step_by(self.widest.bytes())).collect();
        let room = kept.len() * self.widest.bytes();
        let pushed = 8 * (1 + LOST_IN_CALLS.len());

        let mut all: Vec<_> = LOST_IN_CALLS.map(|it| Instruction::with1(Push_r64, it)).into();
        all.push(Instruction::with2(Lea_r64_m, Register::RDI, on_stack(pushed + self.scratch)));
        all.push(Instruction::with2(Sub_rm64_imm32, Register::RSP, room as i32));
        all.extend(kept.iter().map(|&(register, offset)| self.store(offset, register)));
        all.extend(self.leave_wide_state());
        all.push(Instruction::with1(Call_rm64, Register::RAX));
        all.extend(kept.iter().map(|&(register, offset)| self.load(register, offset)));
        all.push(Instruction::with2(Add_rm64_imm32, Register::RSP, room as i32));
        all.extend(LOST_IN_CALLS.into_iter().rev().map(|it| Instruction::with1(Pop_r64, it)));
        all.push(Ok(Instruction::with(Retnq)));
        all.into_iter().collect()
    }

    /// A move that the register allocator asks for. It leaves the flags alone.
    pub fn transfer(&self, from: Allocation, to: Allocation) -> Result<Instruction, IcedError> {
        match (from.as_reg(), to.as_reg()) {
            (Some(from), Some(to)) => {
                let (size, [code, _]) = self.moves(from.class());
                Instruction::with2(code, register(to, size), register(from, size))
            }
            (Some(from), None) => self.store(to.index() * SLOT_BYTES, from),
            (None, Some(to)) => self.load(to, from.index() * SLOT_BYTES),
            (None, None) => unreachable!("the allocator moves nothing from one slot to another"),
        }
    }

    fn load(&self, to: PReg, offset: usize) -> Result<Instruction, IcedError> {
        let (size, [code, _]) = self.moves(to.class());
        Instruction::with2(code, register(to, size), on_stack(offset))
    }

    fn store(&self, offset: usize, from: PReg) -> Result<Instruction, IcedError> {
        let (size, [_, code]) = self.moves(from.class());
        Instruction::with2(code, on_stack(offset), register(from, size))
    }

    /// The size of a whole register of a class, and the instructions that load and store it.
    fn moves(&self, class: RegClass) -> (Size, [Code; 2]) {
        let vectors = [VEX_Vmovups_xmm_xmmm128, VEX_Vmovups_xmmm128_xmm];
        match (class, self.isa) {
            (RegClass::Int, _) => (Size::Qword, [Mov_r64_rm64, Mov_rm64_r64]),
            (RegClass::Vector, _) => (Size::Mask, [VEX_Kmovw_kr_km16, VEX_Kmovw_m16_kr]),
            (_, Isa::Avx512) => (self.widest, vectors.map(|code| form(code, 2 + self.widest.rank()))),
            (_, Isa::Avx2) => (self.widest, vectors.map(|code| form(code, self.widest.rank()))),
            _ => (Size::Xmm, [Movups_xmm_xmmm128, Movups_xmmm128_xmm]),
        }
    }
}
