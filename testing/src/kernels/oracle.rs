//! What a kernel means before any pass has touched it: an interpreter of the IR, checks and all.
//!
//! A work-group goes through the code in step, so barriers need no waiting. Each work-item is its own sub-group.

use falx_ir::{self as ir, AtomicOp, Builtin, Inst, Jump, Kind, Label, Memory, Region, Scope, Type, Value};
use falx_spirv_codegen::fault::{DETAILS, Record};
use rustc_hash::FxHashMap;

use super::data::{Array, Data, Parameter};
use super::syntax::Kernel;

/// What a launch may leave.
pub(super) struct Expected {
    pub data: Data,
    /// The launch reports one of these, if there are any.
    pub faults: Vec<Record>,
    /// Whether `data` is the one right result. A group that goes on to a barrier after a fault stops at a point that
    /// depends on the device.
    pub is_settled: bool,
}

/// Runs the kernel numbered `selector` of a module that has come straight from the generator.
pub(super) fn run(module: &ir::Kernel, selector: usize, kernel: &Kernel) -> Expected {
    let (data, items) = (Data::before(kernel), kernel.group_items());
    let (faults, slots, lanes, bases, exits) = Default::default();
    let mut machine =
        Machine { module, kernel, items, group: 0, data, faults, slots, lanes, bases, exits, has_faulted: false };
    for parameter in &module.parameters {
        let bits = match Parameter::of(parameter.purpose) {
            Parameter::Selector => selector as u64,
            Parameter::Argument => machine.data.argument,
            Parameter::Pitch => kernel.pitch(),
            Parameter::Offset(_) | Parameter::FirstSite => 0,
            Parameter::Memory(_) | Parameter::Local(_) => continue,
        };
        let slot = machine.slot(parameter.value);
        machine.lanes[slot..][..items].fill(bits);
    }
    for group in 0..kernel.groups() {
        (machine.group, machine.has_faulted) = (group, false);
        machine.region(&module.body, (0..items).collect());
    }
    let Machine { data, faults, .. } = machine;
    Expected { is_settled: faults.is_empty() || !kernel.is_collective, data, faults }
}

/// The work-items that are at one place in the code, by their index in the group.
type Items = Vec<usize>;

/// The contents of a memory. A kernel writes local and private memory before it reads it, so groups can share it.
enum Backing {
    Array(Array),
    /// The words of the group, or with `is_private` those of each work-item in turn.
    Words {
        words: Vec<u64>,
        is_private: bool,
    },
}

struct Machine<'a> {
    module: &'a ir::Kernel,
    kernel: &'a Kernel,
    /// The size of a work-group.
    items: usize,
    group: usize,
    data: Data,
    faults: Vec<Record>,
    /// Where each value that has been met starts in `lanes`.
    slots: Vec<Option<usize>>,
    /// The bits of each value in each work-item.
    lanes: Vec<u64>,
    /// The contents of each memory that has been met, indexed by its base.
    bases: Vec<Option<Backing>>,
    /// The work-items that have left for each label.
    exits: FxHashMap<Label, Items>,
    /// Whether a work-item of the group has faulted.
    has_faulted: bool,
}

/// The element at `index`, after growing the vector to hold it.
fn grown<T: Default>(items: &mut Vec<T>, index: usize) -> &mut T {
    if items.len() <= index {
        items.resize_with(index + 1, T::default);
    }
    &mut items[index]
}

/// The value that an atomic operation leaves in memory.
fn update(op: AtomicOp, ty: Type, old: u64, [a, b]: [u64; 2]) -> u64 {
    match op {
        AtomicOp::Load => old,
        AtomicOp::CompareSwap if old != a => old,
        AtomicOp::CompareSwap => b,
        _ => op.combiner().and_then(|op| op.evaluate(ty, [old, a, 0], ty)).unwrap_or(a),
    }
}

fn split(index: usize, extent: [usize; 3], axis: u8) -> usize {
    index / extent[..axis.into()].iter().product::<usize>() % extent[usize::from(axis)]
}

impl Machine<'_> {
    /// Where a value's lanes start.
    fn slot(&mut self, value: Value) -> usize {
        if let Some(&Some(slot)) = self.slots.get(value.index()) {
            return slot;
        }
        let (slot, bits) = (self.lanes.len(), self.module.values.bits(value).unwrap_or(0));
        self.lanes.resize(slot + self.items, bits);
        *grown(&mut self.slots, value.index()) = Some(slot);
        if let Some(memory) = self.module.memory(value) {
            *grown(&mut self.bases, bits as usize) = Some(self.backing(value, memory));
        }
        slot
    }

    fn backing(&self, base: Value, memory: &Memory) -> Backing {
        let parameter = self.module.parameters.iter().find(|parameter| parameter.value == base);
        if let Some(Parameter::Memory(array)) = parameter.map(|it| Parameter::of(it.purpose)) {
            return Backing::Array(array);
        }
        let words = match memory {
            Memory::Constant { bytes, cells } => self.module.constant_words(*bytes, cells),
            _ => Vec::new(),
        };
        Backing::Words { words, is_private: matches!(memory, Memory::Private(_)) }
    }

    /// Returns the work-items that reach the region's end and yield.
    fn region(&mut self, region: &Region, mut items: Items) -> Items {
        for inst in &region.insts {
            if items.is_empty() {
                break;
            }
            items = self.inst(inst, items);
        }
        match region.end.jump {
            Jump::Yield => return items,
            Jump::Exit(label) => self.exits.entry(label).or_default().extend(items),
            Jump::Never => assert!(items.is_empty(), "a work-item got where the generator said that none would"),
        }
        Items::new()
    }

    fn inst(&mut self, inst: &Inst, mut items: Items) -> Items {
        match inst.kind {
            Kind::If => {
                let condition = self.slot(inst.args[0]);
                let (yes, no) = items.into_iter().partition(|&item| self.lanes[condition + item] != 0);
                items = self.region(&inst.regions[0], yes);
                items.extend(self.region(&inst.regions[1], no));
            }
            Kind::Block(label) => {
                items = self.region(&inst.regions[0], items);
                items.extend(self.exits.remove(&label).unwrap_or_default());
            }
            Kind::Loop { label, .. } => {
                while !items.is_empty() {
                    items = self.region(&inst.regions[0], items);
                }
                items = self.exits.remove(&label).unwrap_or_default();
            }
            Kind::Barrier | Kind::Shuffle(Scope::Group) if self.has_faulted => items.clear(),
            Kind::Barrier | Kind::SubGroupBarrier | Kind::Declare => {}
            _ => self.simple(inst, &mut items),
        }
        items
    }

    /// Runs an instruction in each work-item, and drops those that fault.
    fn simple(&mut self, inst: &Inst, items: &mut Items) {
        // The generator's instructions have at most four operands. Those that one lacks are never looked at.
        let [a, b, c, d] = std::array::from_fn(|k| inst.args.get(k).map_or(0, |&arg| self.slot(arg)));
        let (result, values) = (inst.results.first().map(|&result| self.slot(result)), &self.module.values);
        let from = inst.args.first().map_or(Type::I64, |&arg| values.ty(arg));
        let ty = values.ty(*inst.results.first().unwrap_or_else(|| &inst.args[2]));
        let (mask, mut all) = (ty.mask(), std::mem::take(&mut self.lanes));
        let lanes = &mut all[..];
        items.retain(|&item| {
            let (own, a, b, c, d) = (a, lanes[a + item], lanes[b + item], lanes[c + item], lanes[d + item]);
            let bits = match inst.kind {
                Kind::Op(op) => op.evaluate(from, [a, b, c], ty).expect("the generator makes only exact operations"),
                Kind::Builtin(builtin) => self.builtin(builtin, item) as u64,
                Kind::Load => self.access((a, b), item, ty, |old| old),
                Kind::Store => self.access((a, b), item, ty, |_| c),
                Kind::Atomic(op, _) => self.access((a, b), item, ty, |old| update(op, ty, old, [c, d])),
                Kind::Check(site) if a == 0 => {
                    let mut details = [0; DETAILS];
                    details[..2].copy_from_slice(&[c, d]);
                    self.faults.push(Record { site, details });
                    self.has_faulted = true;
                    return false;
                }
                Kind::Check(_) => b,
                Kind::Shuffle(Scope::Group) => lanes[own + b as usize],
                // The higher words of a ballot stay zero.
                Kind::Shuffle(Scope::SubGroup) | Kind::Any(Scope::SubGroup) | Kind::Ballot => a,
                kind => unreachable!("{kind:?} is not run by one work-item"),
            };
            if let Some(result) = result {
                lanes[result + item] = bits & mask;
            }
            true
        });
        self.lanes = all;
    }

    fn builtin(&self, builtin: Builtin, item: usize) -> usize {
        let Kernel { group_size, group_count, .. } = *self.kernel;
        match builtin {
            Builtin::LocalId(axis) => split(item, group_size, axis),
            Builtin::GroupId(axis) => split(self.group, group_count, axis),
            Builtin::GroupSize(axis) => group_size[usize::from(axis)],
            Builtin::GroupCount(axis) => group_count[usize::from(axis)],
            Builtin::GlobalId(axis) => {
                split(self.group, group_count, axis) * group_size[usize::from(axis)] + split(item, group_size, axis)
            }
            Builtin::Lane => 0,
            Builtin::SubGroupSize | Builtin::MaxSubGroupSize => 1,
            Builtin::SubGroupId => item,
            Builtin::SubGroupCount => self.items,
        }
    }

    /// Replaces the `ty` at a base and an offset with what `change` makes of it, and gives what it was.
    fn access(&mut self, (base, offset): (u64, u64), item: usize, ty: Type, change: impl FnOnce(u64) -> u64) -> u64 {
        let index = offset as usize / 8;
        let word = match self.bases[base as usize].as_mut().expect("a base starts as a constant") {
            Backing::Array(array) => &mut self.data.arrays[*array as usize][index],
            Backing::Words { words, is_private: false } => grown(words, index),
            Backing::Words { words, is_private: true } => grown(words, index * self.items + item),
        };
        let (shift, mask) = (8 * (offset % 8), ty.as_int().mask());
        let old = *word >> shift & mask;
        *word = *word & !(mask << shift) | (change(old) & mask) << shift;
        old
    }
}
