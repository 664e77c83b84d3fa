//! Finds what values equal for as long as no work-item of the group has taken a rare path.
//!
//! A work-item that faults goes on to the next barrier with arbitrary values. Those merge with the true values, and so
//! hide that a true value was an index or a constant. Vector code runs only while its group has taken no rare path, so
//! after the barrier it can compute the true value again.

use falx_ir::{Jump, Label, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Inst, Kernel, Kind, Region};

#[derive(Default)]
pub(super) struct Usual<'k> {
    /// The pure instruction that defines each value that has one.
    pub insts: FxHashMap<Value, &'k Inst>,
    /// For a construct's result or a loop's variable, the value that all the usual paths pass to it, if they agree.
    sources: FxHashMap<Value, Option<Value>>,
    results: FxHashMap<Label, &'k [Value]>,
    /// The loop variables that have been seen to change.
    changing: FxHashSet<Value>,
}

impl<'k> Usual<'k> {
    pub fn of(kernel: &Kernel, body: &'k Region) -> Self {
        let mut usual = Self::default();
        loop {
            let known = usual.changing.len();
            usual.region(kernel, body);
            if usual.changing.len() == known {
                return usual;
            }
            usual.sources.clear();
        }
    }

    /// The value that `value` usually equals. That may be `value` itself, or one that only an inner region can see.
    pub fn source(&self, value: Value) -> Value {
        self.sources.get(&value).copied().flatten().unwrap_or(value)
    }

    /// Returns the next values of a loop's variables, if the region is a loop's body and usually reaches its end.
    fn region(&mut self, kernel: &Kernel, region: &'k Region) -> Option<&'k [Value]> {
        for inst in &region.insts {
            match inst.kind.label() {
                Some(label) => self.construct(kernel, inst, label),
                None if inst.kind == Kind::Rare => return None,
                None if inst.kind.is_pure() => drop(self.insts.insert(inst.results[0], inst)),
                None => {}
            }
        }
        if let Jump::Exit(label) = region.end.jump {
            for (&arg, &result) in region.end.args.iter().zip(self.results[&label]) {
                let known = self.sources.get(&result).copied().unwrap_or(Some(self.source(arg)));
                self.sources.insert(result, known.filter(|&known| self.source(arg) == known));
            }
        }
        (region.end.jump == Jump::Yield).then_some(&region.end.args)
    }

    fn construct(&mut self, kernel: &Kernel, construct: &'k Inst, label: Label) {
        let variables = &construct.regions[0].params;
        self.results.insert(label, &construct.results);
        for (&arg, &variable) in construct.args.iter().zip(variables) {
            let is_constant = kernel.bits(self.source(arg)).is_some() && !self.changing.contains(&variable);
            self.sources.insert(variable, is_constant.then(|| self.source(arg)));
        }
        let is_branch = matches!(construct.kind, Kind::If { .. });
        let decided = is_branch.then(|| kernel.bits(self.source(construct.args[0]))).flatten();
        for (k, region) in construct.regions.iter().enumerate() {
            if decided.is_some_and(|truth| k != usize::from(truth == 0)) {
                continue;
            }
            for (&arg, &variable) in self.region(kernel, region).into_iter().flatten().zip(variables) {
                if self.sources[&variable].is_some_and(|known| self.source(arg) != known) {
                    self.changing.insert(variable);
                }
            }
        }
    }
}
