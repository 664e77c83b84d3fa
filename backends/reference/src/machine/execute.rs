//! The loop that runs one work-item.

use falx_spirv_decode::IntOp;

use super::{Halt, Item, Machine};
use crate::bytecode::{Origin, Register, Rendezvous, Step, Word, address};
use crate::eval;

/// After this many atomic accesses a work-item yields, since it may be spinning on another work-item.
const ATOMICS_IN_A_TURN: u32 = 64;

/// Why a work-item stopped running.
pub(super) enum Pause {
    Ended,
    Yielded,
    Waiting(Rendezvous),
}

impl Item {
    #[inline]
    pub(super) fn get(&self, register: Register) -> Word {
        self.registers[register as usize]
    }

    #[inline]
    pub(super) fn set(&mut self, register: Register, word: Word) {
        self.registers[register as usize] = word;
    }
}

impl Machine<'_> {
    pub(super) fn execute(&mut self, item: &mut Item) -> Result<Pause, Halt> {
        let kernel = self.kernel;
        let (mut next, mut atomics) = (item.position, 0);
        loop {
            let here = next;
            next += 1;
            // An undefined result keeps its operand's origin if that was undefined. Otherwise this step is the origin.
            let outcome = |bits: Option<u64>, origin: Origin| match bits {
                Some(bits) => Word { bits, origin },
                None => Word { bits: 0, origin: if origin == Origin::DEFINED { Origin::step(here) } else { origin } },
            };
            match kernel.steps[here as usize] {
                Step::Move { to, from } => item.set(to, item.get(from)),
                Step::Unary { op, bits, to, a } => {
                    let a = item.get(a);
                    item.set(to, Word { bits: eval::unary(op, bits, a.bits), ..a });
                }
                Step::Int { op, bits, to, a, b } => {
                    let (a, b) = (item.get(a), item.get(b));
                    let result = eval::int(op, bits, a.bits, b.bits);
                    if matches!(op, IntOp::UDiv | IntOp::UMod | IntOp::SDiv | IntOp::SRem | IntOp::SMod) {
                        self.defined(item, here, b, "divides by")?;
                        if result.is_none() {
                            let what = if b.bits == 0 { "divides by zero" } else { "divides the least integer by -1" };
                            return Err(self.undefined_behaviour(item, here, what));
                        }
                    }
                    item.set(to, outcome(result, a.origin.max(b.origin)));
                }
                Step::NoWrap { op, bits, signed, to, a, b } => {
                    if eval::wraps(op, bits, signed, item.get(a).bits, item.get(b).bits) {
                        item.set(to, outcome(None, item.get(to).origin));
                    }
                }
                Step::Float { op, bits, to, a, b } => {
                    let (a, b) = (item.get(a), item.get(b));
                    item.set(to, outcome(eval::float(op, bits, a.bits, b.bits), a.origin.max(b.origin)));
                }
                Step::Compare { comparison, bits, to, a, b } => {
                    let (a, b) = (item.get(a), item.get(b));
                    let holds = eval::compare(comparison, bits, a.bits, b.bits);
                    item.set(to, Word { bits: holds.into(), origin: a.origin.max(b.origin) });
                }
                Step::Convert { conversion, bits, to_bits, to, a } => {
                    let a = item.get(a);
                    item.set(to, outcome(eval::convert(conversion, bits, to_bits, a.bits), a.origin));
                }
                Step::Select { to, condition, a, b } => {
                    let condition = item.get(condition);
                    let chosen = item.get(if condition.bits != 0 { a } else { b });
                    item.set(to, Word { origin: chosen.origin.max(condition.origin), ..chosen });
                }
                Step::Math { function, bits, stored, to, operands } => {
                    let [a, b, c] = operands.map(|operand| item.get(operand));
                    let result = eval::math(function, bits, stored, [a.bits, b.bits, c.bits]);
                    item.set(to, outcome(result, a.origin.max(b.origin).max(c.origin)));
                }
                Step::Loose { instruction, bits, to, operands } => {
                    let [a, b, c] = operands.map(|operand| item.get(operand));
                    let result = eval::loose::evaluate(instruction, bits, [a.bits, b.bits, c.bits], self.seed);
                    item.set(to, outcome(result, a.origin.max(b.origin).max(c.origin)));
                }
                Step::ExtractElement { to, first, count, index } => {
                    let index = item.get(index);
                    let picked = (index.bits < count.into()).then(|| item.get(first + index.bits as u32));
                    let origin = picked.map_or(index.origin, |picked| picked.origin.max(index.origin));
                    item.set(to, outcome(picked.map(|picked| picked.bits), origin));
                }
                Step::InsertElement { from, first, count, index } => match item.get(index) {
                    Word { bits, origin: Origin::DEFINED } if bits < count.into() => {
                        item.set(first + bits as u32, item.get(from));
                    }
                    index => item.registers[first as usize..][..count as usize].fill(outcome(None, index.origin)),
                },

                Step::Offset { to, base, index, bits, stride } => {
                    let (base, index) = (item.get(base), item.get(index));
                    let moved =
                        base.bits.wrapping_add_signed(eval::signed(index.bits, bits).wrapping_mul(stride.into()));
                    let stays = address::region(moved) == address::region(base.bits);
                    item.set(to, outcome(stays.then_some(moved), base.origin.max(index.origin)));
                }
                Step::Load { to, access } => {
                    let word = self.load(item, here, access)?;
                    item.set(to, word);
                }
                Step::Store { from, access } => self.store(item, here, access, item.get(from))?,
                Step::CopyMemory { target, source, count, bytes } => {
                    let count = self.defined(item, here, item.get(count), "sizes a copy with")?;
                    self.copy(item, here, target, source, count.saturating_mul(bytes.into()))?;
                }
                Step::Uninit { region } => {
                    let region = &self.regions[region as usize];
                    item.private.mark_unwritten(region.start..region.start + region.bytes);
                }
                Step::Atomic(index) => {
                    self.atomic(item, here, &kernel.atomics[index as usize])?;
                    atomics += 1;
                    if atomics == ATOMICS_IN_A_TURN || self.shuffle.as_mut().is_some_and(fastrand::Rng::bool) {
                        item.position = next;
                        return Ok(Pause::Yielded);
                    }
                }
                Step::CopyAsync { to, from, reads } => {
                    item.position = here;
                    self.start_copy(item, [to, from, reads])?;
                }
                Step::AwaitCopies(pending) => self.await_copies(item, pending)?,
                Step::Fence(ordering) => self.order.fence(&mut item.observer, ordering),
                Step::Rendezvous(index) => {
                    item.position = here;
                    return Ok(Pause::Waiting(kernel.rendezvous[index as usize]));
                }

                Step::Jump(target) => {
                    self.count_branch(item, here)?;
                    next = target;
                }
                Step::Branch { condition, targets } => {
                    self.count_branch(item, here)?;
                    next = targets[usize::from(self.defined(item, here, item.get(condition), "branches on")? == 0)];
                }
                Step::Switch { selector, cases, default } => {
                    self.count_branch(item, here)?;
                    let selector = self.defined(item, here, item.get(selector), "branches on")?;
                    let cases = &kernel.cases[cases as usize];
                    next = cases.binary_search_by_key(&selector, |case| case.0).map_or(default, |found| cases[found].1);
                }
                Step::Call(target) => {
                    self.count_branch(item, here)?;
                    item.returns.push(next);
                    next = target;
                }
                Step::Return => match item.returns.pop() {
                    Some(caller) => next = caller,
                    None => return Ok(Pause::Ended),
                },
                Step::Unreachable => return Err(self.undefined_behaviour(item, here, "reaches OpUnreachable")),
            }
        }
    }
}
