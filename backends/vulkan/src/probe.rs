//! One small kernel that finds out what a driver's properties leave open.
//!
//! Its operands come from memory, so that the driver's compiler cannot work the answers out in another way.

use falx_hal::{
    Allocate, Argument, BoxCopy, Build, Capabilities, Code, CreateStream, Device, Error, Launch, Location, Result,
    Side, Submission, Workarounds,
};
use spirv::{Capability, ExecutionMode, Op};

use crate::assembler::{Assembler, ENTRY_POINT, Id};

/// Some software drivers end a loop after 65,535 turns, or all of a kernel's loops after that many in all.
const LONG_LOOP: u32 = 70_000;
/// The turns of each of two nested loops.
const NESTED_LOOP: u32 = 270;
const MULTIPLIER: u32 = 747_796_405;

/// What a wrong answer shows.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fault {
    Avoidable(Workarounds),
    Disproves(Workarounds),
    Fatal(&'static str),
}

/// The kernel so far, and the memory that it works on.
struct Probe {
    a: Assembler,
    base: Id,
    /// The float controls that the module asks for, and those of them that the driver vouches for.
    modes: Capabilities,
    promised: Capabilities,
    /// Operands and answers, each in the low bytes of a word.
    memory: Vec<u64>,
    /// The index and the right value of each answer.
    answers: Vec<(usize, u64, Fault)>,
}

/// A type of number, and its size in bytes.
type Number = (Id, u32);

impl Probe {
    fn new_word(&mut self, bits: u64) -> Id {
        let offset = self.a.long(8 * self.memory.len() as u64);
        self.memory.push(bits);
        self.a.op(Op::IAdd, self.a.u64, &[self.base, offset])
    }

    fn operand(&mut self, (id, bytes): Number, bits: u64) -> Id {
        let address = self.new_word(bits);
        self.a.load(id, address, bytes)
    }

    fn expect(&mut self, (id, bytes): Number, value: Id, right: u64, fault: Fault) {
        self.answers.push((self.memory.len(), right, fault));
        let address = self.new_word(right ^ 1);
        self.a.store(id, address, bytes, value);
    }

    fn arithmetic(&mut self, float: Number, op: Op, operands: &[u64], right: u64, fault: Fault) {
        let operands: Vec<Id> = operands.iter().map(|&bits| self.operand(float, bits)).collect();
        let value = self.a.exact(op, float.0, &operands);
        self.expect(float, value, right, fault);
    }

    fn conversion(&mut self, op: Op, (from, bits): (Number, u64), (to, right): (Number, u64), fault: Fault) {
        let operand = self.operand(from, bits);
        let value = self.a.op(op, to.0, &[operand]);
        self.expect(to, value, right, fault);
    }

    fn loops(&mut self) {
        let word = (self.a.u32, 4);
        let [long, nested, start] = [LONG_LOOP, NESTED_LOOP, 1].map(|it| self.operand(word, it.into()));
        let step = |a: &mut Assembler, value: Id| {
            let factor = a.word(MULTIPLIER);
            a.op(Op::IMul, a.u32, &[value, factor])
        };
        let value = self.a.repeat(long, start, step);
        let value = self.a.repeat(nested, value, |a, value| a.repeat(nested, value, step));
        let right = MULTIPLIER.wrapping_pow(LONG_LOOP + NESTED_LOOP * NESTED_LOOP);
        self.expect(word, value, right.into(), Fault::Fatal("its driver ends long loops early"));
    }

    fn floats(&mut self, bytes: u32) {
        let (float, word) = ((self.a.declare(Op::TypeFloat, &[8 * bytes]), bytes), (self.a.u32, 4));
        let (digits, keeps_subnormals, flushed, unfused) = match bytes {
            4 => (24, Capabilities::SUBNORMAL_MODE_F32, Workarounds::FLUSHED_F32, Workarounds::UNFUSED_F32),
            _ => (53, Capabilities::SUBNORMAL_MODE_F64, Workarounds::FLUSHED_F64, Workarounds::UNFUSED_F64),
        };
        let bits = |value: f64| if bytes == 4 { (value as f32).to_bits().into() } else { value.to_bits() };
        // The distance from 1 to the next float, and the bits of the smallest normal number.
        let (ulp, normal) = (1.0 / (1u64 << (digits - 1)) as f64, 1u64 << (digits - 1));
        let (one, half) = (bits(1.0), bits(0.5));
        self.a.mode(ExecutionMode::SignedZeroInfNanPreserve, &[8 * bytes]);
        let unfused = Fault::Avoidable(unfused);
        self.arithmetic(float, Op::ExtInst, &[one + 1, bits(1.0 - ulp), bits(-1.0)], bits(-ulp * ulp), unfused);

        if self.modes.contains(keeps_subnormals) {
            self.a.mode(ExecutionMode::DenormPreserve, &[8 * bytes]);
        }
        if !self.promised.contains(keeps_subnormals) {
            let flushed = Fault::Avoidable(flushed);
            self.arithmetic(float, Op::FAdd, &[3, 4], 7, flushed);
            self.arithmetic(float, Op::FSub, &[normal + 1, normal], 1, flushed);
            self.arithmetic(float, Op::FMul, &[normal, half], normal / 2, flushed);
            self.arithmetic(float, Op::FMul, &[normal / 2, bits(2.0)], normal, flushed);
            let in_fma = if bytes == 4 { Fault::Avoidable(Workarounds::FLUSHED_FMA_F32) } else { flushed };
            self.arithmetic(float, Op::ExtInst, &[6, half, 2], 5, in_fma);
            let (operands, boolean) = ([1, 2].map(|it| self.operand(float, it)), self.a.declare(Op::TypeBool, &[]));
            let choices = [self.a.op(Op::FOrdLessThan, boolean, &operands), self.a.word(1), self.a.word(0)];
            let is_less = self.a.op(Op::Select, word.0, &choices);
            self.expect(word, is_less, 1, flushed);
        }

        if self.modes.contains(Capabilities::ROUNDING_MODE) {
            self.a.mode(ExecutionMode::RoundingModeRTE, &[8 * bytes]);
        } else {
            // Each pair is two ties, of which one rounds down and the other up.
            self.arithmetic(float, Op::FAdd, &[one, bits(ulp / 2.0)], one, NOT_EVEN);
            self.arithmetic(float, Op::FAdd, &[one + 1, bits(ulp / 2.0)], one + 2, NOT_EVEN);
            self.arithmetic(float, Op::FMul, &[one + 3, bits(1.5)], bits(1.5) + 4, NOT_EVEN);
            self.arithmetic(float, Op::FMul, &[one + 1, bits(1.5)], bits(1.5) + 2, NOT_EVEN);
            let (integer, power) = (if bytes == 4 { word } else { (self.a.u64, 8) }, 1u64 << digits);
            self.conversion(Op::ConvertUToF, (integer, power + 1), (float, bits(power as f64)), NOT_EVEN);
            self.conversion(Op::ConvertUToF, (integer, power + 3), (float, bits(power as f64) + 2), NOT_EVEN);
        }
    }

    /// Results that are all but ties, which no estimate rounds correctly, and operands past the range of an estimate.
    fn quotients(&mut self, bytes: u32) {
        let float = (self.a.declare(Op::TypeFloat, &[8 * bytes]), bytes);
        let bits = |value: f64| if bytes == 4 { (value as f32).to_bits().into() } else { value.to_bits() };
        let single = [f32::EPSILON, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
        let [ulp, least, most] = if bytes == 4 { single } else { [f64::EPSILON, f64::MIN_POSITIVE, f64::MAX] };
        let steps = [1.0, 3.0, 13.0, 87.0, 341.0].map(|odd| odd * ulp);
        let near_ties = steps.into_iter().flat_map(|it| [[1.0 + it, 1.0 - ulp / 2.0], [1.0 - it / 2.0, 1.0 + it]]);
        let extremes = [[3.0 * least * ulp, 7.0 * least * ulp], [least, 3.0], [most, most / 4.0], [7.0, most]];
        for [a, b] in near_ties.chain(extremes).chain([[0.0, 5.0], [f64::INFINITY, 0.0], [-0.0, f64::INFINITY]]) {
            self.arithmetic(
                float,
                Op::FDiv,
                &[bits(a), bits(b)],
                bits(a / b),
                Fault::Disproves(Workarounds::ROUNDED_DIVISION),
            );
        }
    }

    fn between_widths(&mut self) {
        let [single, double] = [4, 8].map(|bytes| (self.a.declare(Op::TypeFloat, &[8 * bytes]), bytes));
        let narrow = |value: f64| [(double, value.to_bits()), (single, (value as f32).to_bits().into())];
        if !self.promised.contains(Capabilities::SUBNORMAL_MODE_F32) {
            let ([wide, tiny], flushed) =
                (narrow(f32::from_bits(5).into()), Fault::Avoidable(Workarounds::FLUSHED_F32));
            self.conversion(Op::FConvert, wide, tiny, flushed);
            self.conversion(Op::FConvert, tiny, wide, flushed);
        }
        if !self.promised.contains(Capabilities::ROUNDING_MODE) {
            for [from, to] in [0.5, 1.5].map(|ulps| narrow(1.0 + ulps * f64::from(f32::EPSILON))) {
                self.conversion(Op::FConvert, from, to, NOT_EVEN);
            }
        }
    }

    fn new(promised: Capabilities, modes: Capabilities) -> Self {
        // A second argument keeps the block of push constants apart from the block that holds one word of memory.
        let mut a = Assembler::new(1, 2);
        let optional = [
            (Capability::Float64, Capabilities::F64),
            (Capability::RoundingModeRTE, Capabilities::ROUNDING_MODE),
            (Capability::DenormPreserve, Capabilities::SUBNORMAL_MODE_F32 | Capabilities::SUBNORMAL_MODE_F64),
        ];
        a.require(&[Capability::SignedZeroInfNanPreserve]);
        optional.into_iter().filter(|&(_, any)| modes.intersects(any)).for_each(|(it, _)| a.require(&[it]));
        let mut probe = Self { base: a.argument(0), a, modes, promised, memory: Vec::new(), answers: Vec::new() };
        probe.loops();
        probe.floats(4);
        if modes != promised {
            probe.quotients(4);
            if promised.contains(Capabilities::F64) {
                probe.quotients(8);
            }
        }
        if promised.contains(Capabilities::F64) {
            probe.floats(8);
            probe.between_widths();
        }
        probe
    }
}

const NOT_EVEN: Fault = Fault::Fatal("it does not round floats to even");

/// Returns the workarounds that the device needs, or why it cannot be used. The kernel asks for the float
/// controls that the device lists, and for `unlisted` too.
///
/// Only a driver that is known to do more than it lists is asked whether its quotients are correctly rounded.
pub(crate) fn run(device: &dyn Device, unlisted: Capabilities) -> Result<Workarounds> {
    let promised = device.info().capabilities;
    let Probe { a, mut memory, answers, .. } = Probe::new(promised, promised | unlisted);
    // SAFETY: the module keeps to the ABI, and touches only the words that it was made with.
    unsafe { execute(device, &a.finish(), &mut memory) }?;
    let mut wrong = answers.into_iter().filter(|&(index, right, _)| memory[index] != right);
    wrong.try_fold(
        if unlisted.is_empty() { Workarounds::empty() } else { Workarounds::ROUNDED_DIVISION },
        |found, (index, right, fault)| {
            log::debug!("{} gave {:#x} for {right:#x} in word {index} of the probe", device.info().name, memory[index]);
            match fault {
                Fault::Avoidable(workaround) => Ok(found | workaround),
                Fault::Disproves(workaround) => Ok(found - workaround),
                Fault::Fatal(reason) => Err(Error::Unsupported(reason.into())),
            }
        },
    )
}

/// # Safety
///
/// The module is one that a [`Probe`] made with these words.
unsafe fn execute(device: &dyn Device, module: &[u32], words: &mut [u64]) -> Result<()> {
    let (extent, host) = ([size_of_val(words), 1, 1], Side::new(Location::Host(words.as_mut_ptr().cast()), 0, [0; 2]));
    let (mut program, mut memory, mut stream) = (None, None, None);
    // SAFETY: the caller's promise. Each handle is released after the wait, whatever became of the work.
    unsafe {
        let mut add = || {
            let program = *program.insert(device.build(&Build::new(Code::Spirv(module), ENTRY_POINT))?.program);
            let memory = *memory.insert(device.allocate(&Allocate::new(extent[0]))?);
            let submission = Submission::new(*stream.insert(device.create_stream(&CreateStream::default())?), 0);
            let (side, mut launch) =
                (Side::new(Location::Device(memory), 0, [0; 2]), Launch::new(program, [1; 3], [1; 3]));
            launch.arguments.extend([Argument::Memory(memory); 2]);
            device.copy(&submission, &BoxCopy::new(host, side, extent))?;
            device.launch(&submission, &launch)?;
            device.copy(&submission, &BoxCopy::new(side, host, extent)).map(drop)
        };
        let mut result = add();
        if let Some(stream) = stream {
            result = result
                .and(device.finish(stream))
                .and(device.take_failures(stream).pop().map_or(Ok(()), |it| Err(it.error)));
            device.release_stream(stream);
        }
        memory.into_iter().for_each(|memory| device.release_memory(memory));
        program.into_iter().for_each(|program| device.release_program(program));
        result
    }
}
