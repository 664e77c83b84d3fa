//! Calls of routines and of the host, whose operands and results go through the stack.

use iced_x86::Code::Call_rel32_64;
use smallvec::smallvec;

use super::super::function::{Arg, RAX, RDX, RSI, Reg, Size};
use super::staging::SCRATCH;
use super::{Parts, Selector};
use crate::code::Inst;
use crate::frame::{call, lane_bytes};
use falx_ir::{Op, Type};

/// The types of the operations that the host may have to evaluate.
const TYPES: [Type; 4] = [Type::I32, Type::I64, Type::F32, Type::F64];

/// Replaces the first of three operands by the result of an exact operation. The others are indices into their tables.
///
/// # Safety
///
/// `operands` points to three initialised words.
unsafe extern "sysv64" fn evaluate(operands: *mut u64, op: usize, ty: usize) {
    // SAFETY: the caller's promise.
    let (operands, ty) = (unsafe { &mut *operands.cast::<[u64; 3]>() }, TYPES[ty]);
    operands[0] = Op::ALL[op].evaluate(ty, operands.map(|bits| bits & ty.mask()), ty).unwrap_or_default();
}

impl Selector<'_> {
    /// The function gets the scratch area, and then these numbers.
    fn call_address(&mut self, function: usize, numbers: &[usize]) {
        let mut args = vec![Arg::Trampoline];
        for (&bits, register) in [function].iter().chain(numbers).zip([RAX, RSI, RDX]) {
            args.push(Arg::FixedUse(self.integer(Size::Qword, bits as u64).name, register));
        }
        self.effect(Call_rel32_64, &args);
        self.function.has_calls = true;
        self.stage.clear();
    }

    pub(super) fn call(&mut self, routine: usize, inst: &Inst) -> Parts {
        let count = self.integer(Size::Qword, if inst.is_vector { self.code.lanes as u64 } else { 1 });
        self.store_scalar(SCRATCH.plus(8 * call::LANES as isize), 8, count);
        for (&arg, word) in inst.args.iter().zip(call::OPERANDS) {
            let (address, bytes) = (SCRATCH.plus(8 * word as isize), lane_bytes(self.code[arg].ty));
            if inst.is_vector {
                self.store_vector(bytes, address, None, arg);
            } else {
                let operand = self.scalar(arg);
                self.store_scalar(address, bytes, operand);
            }
        }
        self.call_address(routine, &[]);
        let bytes = lane_bytes(inst.ty);
        match inst.is_vector {
            true => self.load_vector(inst.ty, bytes, SCRATCH, None),
            false => smallvec![self.load_scalar(inst.ty, bytes, Arg::Memory(SCRATCH)).into()],
        }
    }

    /// An operation on scalars that SSE2 has no instruction for.
    pub(super) fn evaluate_on_host(&mut self, op: Op, ty: Type, args: &[Reg]) -> Reg {
        for (k, &operand) in args.iter().cycle().take(3).enumerate() {
            let whole = if ty.is_float() { operand } else { operand.sized(Size::Qword) };
            self.store_scalar(SCRATCH.plus(8 * k as isize), 8, whole);
        }
        let number = TYPES.iter().position(|&it| it == ty).expect("scalars have these types");
        self.call_address(evaluate as *const () as usize, &[op as usize, number]);
        self.load_scalar(ty, lane_bytes(ty), Arg::Memory(SCRATCH))
    }
}
