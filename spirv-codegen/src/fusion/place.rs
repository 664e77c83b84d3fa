//! The places in global memory that loads and stores name.

use falx_ir::{Inst, Kernel, Kind, Op, Space, Type, Value};

/// `ty`, at `shift` bytes past the offset `start`. Different bases do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Place {
    pub base: Value,
    start: Value,
    shift: u64,
    ty: Type,
}

impl Place {
    pub fn may_overlap(&self, other: &Self) -> bool {
        let starts_within = |a: &Self, b: &Self| a.shift.wrapping_sub(b.shift) < b.ty.bytes();
        self.base == other.base
            && (self.start != other.start || starts_within(self, other) || starts_within(other, self))
    }
}

/// Finds the places of the accesses of one kernel.
pub(super) struct Places {
    /// For each value that is another value plus a constant, those two.
    sums: Vec<Option<(Value, u64)>>,
}

impl Places {
    pub fn of(kernel: &Kernel) -> Self {
        let mut sums = vec![None; kernel.values.len()];
        kernel.body.walk(&mut |inst| {
            if inst.kind == Kind::Op(Op::Add) {
                sums[inst.results[0].index()] = kernel.values.bits(inst.args[1]).map(|shift| (inst.args[0], shift));
            }
        });
        Self { sums }
    }

    /// The place that a load or a store of global memory names.
    pub fn get(&self, inst: &Inst, kernel: &Kernel) -> Option<Place> {
        let value = match inst.kind {
            Kind::Load => inst.results[0],
            Kind::Store => inst.args[2],
            _ => return None,
        };
        kernel.is_in(inst.args[0], Space::Global).then_some(())?;
        let (start, shift) = self.sums.get(inst.args[1].index()).copied().flatten().unwrap_or((inst.args[1], 0));
        Some(Place { base: inst.args[0], start, shift, ty: kernel.values.ty(value) })
    }
}

/// Whether the instruction may make one work-item's stores visible to another.
pub(super) fn synchronises(inst: &Inst) -> bool {
    inst.kind.is_collective() || matches!(inst.kind, Kind::Atomic(..))
}

/// Whether anything inside a construct passes the test.
pub(super) fn has(construct: &Inst, test: impl Fn(&Inst) -> bool) -> bool {
    construct.regions.iter().any(|region| region.contains(&test))
}
