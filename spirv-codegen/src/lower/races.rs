//! Keeps every access in bounds in a kernel that has a data race.
//!
//! Safe code can race, so two loads of one element of writable global or local memory may give two values. Falx's own
//! passes never repeat a load. A driver's compiler assumes that there is no race, so it may repeat one, and then check
//! one value and use the other. Two rules exclude that:
//!
//! - A load is volatile if its value reaches an offset or a check that is still made. The driver performs it once.
//! - A proof learns nothing from comparing or subtracting values that come from such memory. It uses only ranges that
//!   hold whatever was loaded, such as that of `x & 15`.

use smallvec::SmallVec;

use falx_ir::{Inst, Jump, Kernel, Kind, Memory, Region, Space, Value, ValueList};

/// Whether another work-item may write what the instruction loads.
fn may_race(inst: &Inst, kernel: &Kernel) -> bool {
    let is_shared = |memory: &Memory| matches!(memory.space(), Space::Global | Space::Local) && !memory.is_immutable();
    inst.kind == Kind::Load && kernel.memory(inst.args[0]).is_some_and(is_shared)
}

/// For each value, by its index, whether it depends on a load that may race.
pub(crate) fn racy_values(kernel: &Kernel) -> Vec<bool> {
    let mut loads = Vec::<Value>::new();
    kernel.body.walk(&mut |inst| loads.extend(may_race(inst, kernel).then(|| inst.results[0])));
    reachable(kernel, loads, |Edge { from, to }| (from, to))
}

/// Makes a load volatile if it may race and its value reaches an offset or a check.
pub(crate) fn make_index_loads_volatile(kernel: &mut Kernel) {
    let mut guarded = Vec::<Value>::new();
    kernel.body.walk(&mut |inst| match inst.kind {
        Kind::Check(_) => guarded.extend(&inst.args[..2]),
        kind if kind.is_access() || matches!(kind, Kind::Shuffle(_)) => guarded.push(inst.args[1]),
        _ => {}
    });
    let is_needed = reachable(kernel, guarded, |Edge { from, to }| (to, from));
    let mut body = std::mem::take(&mut kernel.body);
    body.walk_mut(&mut |inst| {
        if may_race(inst, kernel) && is_needed[inst.results[0].index()] {
            inst.kind = Kind::VolatileLoad;
        }
    });
    kernel.body = body;
}

/// The value `to` is computed from the value `from`. A private base stands for all that is stored in it.
struct Edge {
    from: Value,
    to: Value,
}

/// Marks the values that can be reached from `start`, along edges in the direction that `orient` gives them.
fn reachable(kernel: &Kernel, mut start: Vec<Value>, orient: fn(Edge) -> (Value, Value)) -> Vec<bool> {
    let mut seen = vec![false; kernel.values.len()];
    if !kernel.body.contains(&|inst| may_race(inst, kernel)) {
        return seen;
    }
    let mut flow = DataFlow { kernel, results: vec![ValueList::new(); kernel.labels], edges: Vec::new() };
    flow.region(&kernel.body, &[]);
    let mut successors = vec![SmallVec::<[Value; 2]>::new(); seen.len()];
    flow.edges.into_iter().map(orient).for_each(|(first, second)| successors[first.index()].push(second));
    while let Some(value) = start.pop() {
        if !std::mem::replace(&mut seen[value.index()], true) {
            start.extend(&successors[value.index()]);
        }
    }
    seen
}

struct DataFlow<'k> {
    kernel: &'k Kernel,
    /// The results of each block and loop, by its label.
    results: Vec<ValueList>,
    edges: Vec<Edge>,
}

impl DataFlow<'_> {
    fn each_to_each(&mut self, from: &[Value], to: &[Value]) {
        self.edges.extend(from.iter().flat_map(|&from| to.iter().map(move |&to| Edge { from, to })));
    }

    fn pairwise(&mut self, from: &[Value], to: &[Value]) {
        self.edges.extend(from.iter().zip(to).map(|(&from, &to)| Edge { from, to }));
    }

    fn region(&mut self, region: &Region, yields: &[Value]) {
        region.insts.iter().for_each(|inst| self.inst(inst));
        match region.end.jump {
            Jump::Exit(label) => self.pairwise(&region.end.args, &self.results[label.index()].clone()),
            _ => self.pairwise(&region.end.args, yields),
        }
    }

    fn inst(&mut self, inst: &Inst) {
        if let Some(label) = inst.kind.label() {
            self.results[label.index()].clone_from(&inst.results);
        }
        match inst.kind {
            Kind::Op(_) => self.each_to_each(&inst.args, &inst.results),
            Kind::Check(_) => self.each_to_each(&inst.args[1..2], &inst.results),
            Kind::Load if self.kernel.is_in(inst.args[0], Space::Private) => {
                self.each_to_each(&inst.args[..1], &inst.results)
            }
            Kind::Store if self.kernel.is_in(inst.args[0], Space::Private) => {
                self.each_to_each(&inst.args[2..], &inst.args[..1])
            }
            // A compiler may turn a branch into a selection, whose result follows from the condition.
            Kind::If => {
                self.each_to_each(&inst.args, &inst.results);
                inst.regions.iter().for_each(|side| self.region(side, &inst.results));
            }
            Kind::Block(_) => {
                let branches = inst.regions[0].insts.iter().filter(|inner| inner.kind == Kind::If);
                branches.for_each(|branch| self.each_to_each(&branch.args, &inst.results));
                self.region(&inst.regions[0], &inst.results);
            }
            Kind::Loop { .. } => {
                self.pairwise(&inst.args, &inst.regions[0].params);
                self.region(&inst.regions[0], &inst.regions[0].params);
            }
            _ => {}
        }
    }
}
