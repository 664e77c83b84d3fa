//! What values are for as long as no work-item of the group has taken a rare path.
//!
//! A work-item that faults goes on to the next barrier with arbitrary values. These meet the true ones, and hide
//! that those were an index or a constant. Vector code runs only while its group has kept off rare paths, so after
//! the barrier it can work them out again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Construct, End, Form, Inst, Kernel, Kind, Label, Node, Region, Value};

#[derive(Default)]
pub(super) struct Usual<'k> {
    /// The pure instruction that defines a value.
    pub insts: FxHashMap<Value, &'k Inst>,
    /// What all the usual paths bring to a result or to a loop's variable, if they agree.
    sources: FxHashMap<Value, Option<Value>>,
    results: FxHashMap<Label, &'k [Value]>,
    /// The variables of loops that have been seen to change.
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

    /// The value that another stands for, which may be itself, and may be visible only in an inner region.
    pub fn source(&self, value: Value) -> Value {
        self.sources.get(&value).copied().flatten().unwrap_or(value)
    }

    fn brings(&self, kernel: &Kernel, arg: Value, known: Value) -> bool {
        let source = self.source(arg);
        source == known || kernel.bits(source).is_some_and(|bits| kernel.bits(known) == Some(bits))
    }

    fn region(&mut self, kernel: &Kernel, region: &'k Region) -> Option<&'k [Value]> {
        for node in &region.nodes {
            match node {
                Node::Inst(inst) if inst.kind == Kind::Rare => return None,
                Node::Inst(inst) => self.insts.extend(inst.result.filter(|_| inst.kind.is_pure()).map(|it| (it, inst))),
                Node::Construct(construct) => self.construct(kernel, construct),
            }
        }
        match &region.end {
            End::Exit(label, args) => {
                for (&arg, &result) in args.iter().zip(self.results[label]) {
                    let known = self.sources.get(&result).copied().unwrap_or(Some(self.source(arg)));
                    self.sources.insert(result, known.filter(|&known| self.brings(kernel, arg, known)));
                }
                None
            }
            End::Continue(args) => Some(args),
            End::Stop | End::GiveUp => None,
        }
    }

    fn construct(&mut self, kernel: &Kernel, construct: &'k Construct) {
        self.results.insert(construct.label, &construct.results);
        for (&arg, &variable) in construct.args.iter().zip(&construct.variables) {
            let is_constant = kernel.bits(self.source(arg)).is_some() && !self.changing.contains(&variable);
            self.sources.insert(variable, is_constant.then(|| self.source(arg)));
        }
        let decided = (construct.form == Form::If).then(|| kernel.bits(self.source(construct.args[0]))).flatten();
        for (k, region) in construct.regions.iter().enumerate() {
            if decided.is_some_and(|truth| k != usize::from(truth == 0)) {
                continue;
            }
            for (&arg, &variable) in self.region(kernel, region).into_iter().flatten().zip(&construct.variables) {
                if self.sources[&variable].is_some_and(|known| !self.brings(kernel, arg, known)) {
                    self.changing.insert(variable);
                }
            }
        }
    }
}
