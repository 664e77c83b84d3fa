//! Value numbering of loads: a load is replaced by the value that was last loaded from its place, or stored there.
//!
//! Offsets are compared as polynomials, so `a[(y + 1) * n + x]` is known to be `a[y * n + x + n]`. A store leaves a value
//! available if the ranges of the two offsets' difference keep them apart.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::analysis::{Definitions, LaunchRanges, Polynomial, Ranges, Sign};
use crate::{Inst, Kernel, Kind, Memory, Op, Order, Region, Scope, Space, Type, Value};

/// How many values are kept available. Each takes a register until its last use.
const MAX_AVAILABLE: usize = 48;

/// The kernel's checks must have been lowered to branches.
pub fn forward_loads(kernel: &mut Kernel, given: &LaunchRanges) {
    let (definitions, ranges) = (Definitions::of(kernel), Ranges::of(kernel, given));
    let mut pass = Forward { kernel, definitions, ranges, replacements: FxHashMap::default() };
    pass.region(&kernel.body, Vec::new());
    let replacements = pass.replacements;
    kernel.body.walk_mut(&mut |inst| {
        if let Some(&value) = inst.results.first().and_then(|result| replacements.get(result)) {
            (inst.kind, inst.args) = (Kind::Op(Op::Copy), [value][..].into());
        }
    });
}

/// A value that memory is known to hold.
#[derive(Clone)]
struct Cell {
    base: Value,
    offset: Rc<Polynomial>,
    value: Value,
}

struct Forward<'k> {
    kernel: &'k Kernel,
    definitions: Definitions<'k>,
    ranges: Ranges,
    /// For the result of each needless load, the value that it would give.
    replacements: FxHashMap<Value, Value>,
}

impl Forward<'_> {
    fn ty(&self, cell: &Cell) -> Type {
        self.kernel.values.ty(cell.value)
    }

    fn cell(&self, access: &Inst, value: Value) -> Cell {
        Cell { base: access.args[0], offset: Polynomial::of(access.args[1], &self.definitions).sorted().into(), value }
    }

    fn region(&mut self, region: &Region, mut available: Vec<Cell>) {
        for inst in &region.insts {
            match inst.kind {
                Kind::Load => {
                    let mut cell = self.cell(inst, inst.results[0]);
                    let is_same =
                        |it: &Cell| (it.base, self.ty(it), &it.offset) == (cell.base, self.ty(&cell), &cell.offset);
                    if let Some(found) = available.iter().position(is_same) {
                        cell = available.remove(found);
                        self.replacements.insert(inst.results[0], cell.value);
                    }
                    available.push(cell);
                }
                Kind::Store => {
                    let cell = self.cell(inst, inst.args[2]);
                    available.retain(|other| !self.may_overlap(&cell, other));
                    // Each use of a value that does not matter may get a different one.
                    available.extend((!self.kernel.values.is_any(cell.value)).then_some(cell));
                }
                // A loop's later iterations follow its stores.
                Kind::Loop { .. } => {
                    self.forget(inst, &mut available);
                    self.region(&inst.regions[0], available.clone());
                }
                _ => {
                    inst.regions.iter().for_each(|inner| self.region(inner, available.clone()));
                    self.forget(inst, &mut available);
                }
            }
            if available.len() > MAX_AVAILABLE {
                available.remove(0);
            }
        }
    }

    /// Forgets what an instruction, or any inside it, may change or let other work-items change.
    fn forget(&self, inst: &Inst, available: &mut Vec<Cell>) {
        match inst.kind {
            _ if available.is_empty() => {}
            Kind::Store | Kind::Declare | Kind::Atomic(_, Order::Relaxed) => {
                available.retain(|cell| !self.may_alias(cell.base, inst.args[0]));
            }
            Kind::Shuffle(Scope::SubGroup) | Kind::Any(Scope::SubGroup) | Kind::Ballot => {}
            // Even a value that cannot change is forgotten, since keeping it across a barrier costs a CPU more.
            kind if kind.is_collective() || kind.writes() => available.clear(),
            _ => inst.regions.iter().flat_map(|region| &region.insts).for_each(|inner| self.forget(inner, available)),
        }
    }

    fn may_alias(&self, a: Value, b: Value) -> bool {
        let is_written = |base: Value| {
            self.kernel.is_in(base, Space::Global) && !self.kernel.memory(base).is_some_and(Memory::is_immutable)
        };
        a == b || !self.kernel.is_unaliased && is_written(a) && is_written(b)
    }

    fn may_overlap(&self, a: &Cell, b: &Cell) -> bool {
        if a.base != b.base {
            return self.may_alias(a.base, b.base);
        }
        let (distance, [a_bytes, b_bytes]) =
            (a.offset.minus(&b.offset, Type::I64), [a, b].map(|it| self.ty(it).bytes()));
        let (least, most) = self.ranges.evaluate(&distance, &self.kernel.values).bounds(Sign::Signed);
        if least >= b_bytes.into() || most <= -i128::from(a_bytes) {
            return false;
        }
        // Different fields of any two elements are apart too.
        let zeros = distance.0.iter().filter(|term| !term.0.is_empty()).map(|term| term.1.trailing_zeros());
        let period = 1 << zeros.fold(32, u32::min);
        let rest = distance.constant_term() % period;
        rest < b_bytes || rest + a_bytes > period
    }
}
