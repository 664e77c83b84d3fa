//! Copies code, with new values and labels for all that it defines.

use rustc_hash::FxHashMap;

use crate::{Inst, Jump, Kernel, Kind, Label, Region, Value};

/// Makes copies that belong together: a later one uses the values that an earlier one defined.
///
/// A copy has no `Declare`, since a variable is declared only once. Its variables must be declared ahead of it.
#[derive(Debug, Default)]
pub struct Copier {
    values: FxHashMap<Value, Value>,
    labels: FxHashMap<Label, Label>,
}

impl Copier {
    /// A copier that puts each of `new` in the place of the corresponding one of `old`.
    pub fn replacing(old: &[Value], new: &[Value]) -> Self {
        Self { values: old.iter().copied().zip(new.iter().copied()).collect(), labels: FxHashMap::default() }
    }

    pub fn replace(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    /// Whether the copies have a value of their own in the place of this one.
    pub fn has(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    /// What stands for `value` in the copies.
    pub fn value(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    pub fn insts(&mut self, kernel: &mut Kernel, insts: &[Inst]) -> Vec<Inst> {
        insts.iter().filter(|inst| inst.kind != Kind::Declare).map(|inst| self.inst(kernel, inst)).collect()
    }

    pub fn inst(&mut self, kernel: &mut Kernel, inst: &Inst) -> Inst {
        let (mut kind, args) = (inst.kind, inst.args.iter().map(|&arg| self.value(arg)).collect());
        if let Kind::Block(label) | Kind::Loop { label, .. } = &mut kind {
            let old = std::mem::replace(label, kernel.add_label());
            self.labels.insert(old, *label);
            if kernel.unrolled.contains(&old) {
                kernel.unrolled.push(*label);
            }
        }
        let regions = inst.regions.iter().map(|region| self.region(kernel, region)).collect();
        let results = inst.results.iter().map(|&result| self.define(kernel, result)).collect();
        Inst { kind, args, results, regions, location: inst.location }
    }

    pub fn region(&mut self, kernel: &mut Kernel, region: &Region) -> Region {
        let params = region.params.iter().map(|&param| self.define(kernel, param)).collect();
        let (insts, mut end) = (self.insts(kernel, &region.insts), region.end.clone());
        end.args.iter_mut().for_each(|arg| *arg = self.value(*arg));
        if let Jump::Exit(label) = &mut end.jump {
            *label = self.labels.get(label).copied().unwrap_or(*label);
        }
        Region { params, insts, end }
    }

    fn define(&mut self, kernel: &mut Kernel, old: Value) -> Value {
        let new = kernel.values.fresh(kernel.values.ty(old));
        self.replace(old, new);
        new
    }
}

/// Copies of some code share its variables, which are then all live at once. That is allowed for this many bytes.
const MAX_DECLARED_BYTES: u64 = 2048;

impl Region {
    /// Whether copying it would add little to the private memory that a kernel needs.
    pub fn declares_little(&self, kernel: &Kernel) -> bool {
        let mut bytes: u64 = 0;
        self.walk(&mut |inst| {
            let declared = (inst.kind == Kind::Declare).then(|| kernel.memory(inst.args[0])?.bytes()).flatten();
            bytes = bytes.saturating_add(declared.unwrap_or(0));
        });
        bytes <= if kernel.is_short_of_room { 0 } else { MAX_DECLARED_BYTES }
    }

    /// Takes out every `Declare` at any depth, so that they can go ahead of the region's copies.
    pub fn take_declarations(&mut self) -> Vec<Inst> {
        let mut declarations: Vec<Inst> = self.insts.extract_if(.., |inst| inst.kind == Kind::Declare).collect();
        for inner in self.insts.iter_mut().flat_map(|inst| &mut inst.regions) {
            declarations.append(&mut inner.take_declarations());
        }
        declarations
    }
}
