//! One walk that folds constants, eliminates common subexpressions, and removes needless branches and blocks.

use rustc_hash::FxHashMap;

use super::fold::{exact_reciprocal, fold};
use crate::{End, Inst, Jump, Kernel, Kind, Label, Memory, Op, Region, Type, Value, ValueList};

/// Whether a branch that was taken may settle a later test of the same condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Facts {
    /// Never. This is needed until the checks are lowered, since a faulted work-item may skip a branch and go on.
    Ignore,
    Use,
}

pub(super) fn simplify(kernel: &mut Kernel, facts: Facts) {
    let body = std::mem::take(&mut kernel.body);
    let mut pass = Simplify {
        info: vec![Info::default(); kernel.values.len()],
        exits: vec![None; kernel.labels],
        kernel,
        facts,
        known: FxHashMap::default(),
        learned: Vec::new(),
        clock: 0,
    };
    let body = pass.region(body, None);
    kernel.body = body;
}

/// Whether a region has no way out, not even a fault. Such a region remains when a panic is proved impossible.
fn is_never_entered(region: &Region) -> bool {
    let may_leave = |inst: &Inst| !inst.regions.is_empty() || matches!(inst.kind, Kind::Check(_));
    region.end.jump == Jump::Never && !region.insts.iter().any(may_leave)
}

/// Everything that the result of a pure instruction depends on.
type Key = (Kind, Type, [Option<Value>; 3]);

#[derive(Clone, Copy, Default)]
struct Info {
    /// The value that replaces this one.
    alias: Option<Value>,
    /// The `clock` at its definition. Constants and parameters have 0.
    defined_at: u32,
    definition: Option<(Op, Value, Option<Value>)>,
    /// What the branches taken so far say of a boolean.
    fact: Option<bool>,
}

enum Learned {
    Value(Key),
    Fact(Value),
}

struct Simplify<'k> {
    kernel: &'k mut Kernel,
    facts: Facts,
    info: Vec<Info>,
    /// For each label with an exit so far, and each of its results, the value that all those exits pass, if they agree.
    exits: Vec<Option<Vec<Option<Value>>>>,
    known: FxHashMap<Key, Value>,
    /// What to forget at the end of each open region.
    learned: Vec<Learned>,
    clock: u32,
}

impl Simplify<'_> {
    fn info(&self, value: Value) -> Info {
        self.info.get(value.index()).copied().unwrap_or_default()
    }

    fn alias(&mut self, values: &[Value], to: &[Value]) {
        values.iter().zip(to).for_each(|(value, &to)| self.info[value.index()].alias = Some(to));
    }

    fn substitute(&mut self, args: &mut [Value]) {
        for arg in args {
            *arg = self.info(*arg).alias.unwrap_or(*arg);
            if let Some(holds) = self.info(*arg).fact {
                *arg = self.kernel.values.constant(Type::Bool, holds.into());
            }
        }
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        if self.facts == Facts::Use && self.kernel.values.bits(condition).is_none() {
            self.info[condition.index()].fact = Some(holds);
            self.learned.push(Learned::Fact(condition));
            if let Some((Op::Not, inner, _)) = self.info(condition).definition {
                self.learn(inner, !holds);
            }
        }
    }

    fn stamp(&mut self, values: &[Value]) {
        self.clock += 1;
        values.iter().for_each(|value| self.info[value.index()].defined_at = self.clock);
    }

    fn keep(&mut self, inst: Inst, out: &mut Vec<Inst>) {
        self.stamp(&inst.results);
        out.push(inst);
    }

    /// Simplifies a region in a scope of its own, where `given` holds.
    fn region(&mut self, mut region: Region, given: Option<(Value, bool)>) -> Region {
        let mark = self.learned.len();
        if let Some((condition, holds)) = given {
            self.learn(condition, holds);
        }
        let params = std::mem::take(&mut region.params);
        self.stamp(&params);
        let mut insts = Vec::with_capacity(region.insts.len());
        let end = self.inline(region, &mut insts);
        for learned in self.learned.drain(mark..) {
            match learned {
                Learned::Value(key) => drop(self.known.remove(&key)),
                Learned::Fact(condition) => self.info[condition.index()].fact = None,
            }
        }
        Region { params, insts, end }
    }

    /// Appends the simplified region to `out`, and returns its end. The caller records an exit with `commit`.
    fn inline(&mut self, region: Region, out: &mut Vec<Inst>) -> End {
        for inst in region.insts {
            if let Some(end) = self.inst(inst, out) {
                return end;
            }
        }
        let mut end = region.end;
        self.substitute(&mut end.args);
        end
    }

    fn commit(&mut self, end: &End) {
        if let Jump::Exit(label) = end.jump {
            self.arrive(label, &end.args);
        }
    }

    fn arrive(&mut self, label: Label, args: &[Value]) {
        let merged = match self.exits[label.index()].take() {
            None => args.iter().copied().map(Some).collect(),
            Some(seen) => seen.iter().zip(args).map(|(&seen, &arg)| self.agree(seen?, arg)).collect(),
        };
        self.exits[label.index()] = Some(merged);
    }

    /// Returns a value that can replace both, if there is one.
    fn agree(&self, a: Value, b: Value) -> Option<Value> {
        let values = &self.kernel.values;
        let yields_to = |weak: Value, other: Value| values.is_any(weak) && values.bits(other).is_some();
        if a == b || yields_to(b, a) { Some(a) } else { yields_to(a, b).then_some(b) }
    }

    /// Continues after a construct that was replaced by its body. Returns `end` if the body does not yield.
    fn go_on(&mut self, results: &[Value], end: End) -> Option<End> {
        if end.jump != Jump::Yield {
            return Some(end);
        }
        self.alias(results, &end.args);
        None
    }

    /// Returns the new end of the region if control does not get past this instruction.
    fn inst(&mut self, mut inst: Inst, out: &mut Vec<Inst>) -> Option<End> {
        self.substitute(&mut inst.args);
        match inst.kind {
            Kind::Op(op) => self.operation(op, inst, out),
            Kind::Builtin(_) => self.reuse(inst, out),
            Kind::Load => self.load(inst, out),
            Kind::Check(_) => match self.kernel.values.bits(inst.args[0]) {
                Some(0) => {
                    self.keep(inst, out);
                    return Some(End::never());
                }
                Some(_) => self.alias(&inst.results, &inst.args[1..]),
                None => self.reuse(inst, out),
            },
            Kind::If => return self.branch(inst, out),
            Kind::Block(label) | Kind::Loop { label, .. } => return self.labelled(label, inst, out),
            _ => self.keep(inst, out),
        }
        None
    }

    /// Keeps an instruction unless an earlier one gave the same result.
    fn reuse(&mut self, inst: Inst, out: &mut Vec<Inst>) {
        let (kind, args) = match inst.kind {
            Kind::Check(_) => (Kind::Check(crate::Site(0)), &inst.args[..2]),
            kind => (kind, &inst.args[..]),
        };
        let key = (kind, self.kernel.values.ty(inst.results[0]), std::array::from_fn(|k| args.get(k).copied()));
        if let Some(&earlier) = self.known.get(&key) {
            return self.alias(&inst.results, &[earlier]);
        }
        self.known.insert(key, inst.results[0]);
        self.learned.push(Learned::Value(key));
        self.keep(inst, out);
    }

    fn operation(&mut self, op: Op, mut inst: Inst, out: &mut Vec<Inst>) {
        if op == Op::FDiv
            && let Some(reciprocal) = exact_reciprocal(&mut self.kernel.values, inst.args[1])
        {
            (inst.kind, inst.args[1]) = (Kind::Op(Op::FMul), reciprocal);
            return self.operation(Op::FMul, inst, out);
        }
        let values = &mut self.kernel.values;
        let rank = |value: Value| (values.bits(value).is_some(), value);
        if op.commutes() && rank(inst.args[0]) > rank(inst.args[1]) {
            inst.args.swap(0, 1);
        }
        let ty = values.ty(inst.results[0]);
        if let Some(value) = fold(values, op, &inst.args, ty) {
            return self.alias(&inst.results, &[value]);
        }
        match (op, self.info(inst.args[0]).definition) {
            (Op::Not, Some((Op::Not, inner, _))) => return self.alias(&inst.results, &[inner]),
            (Op::Bitcast, Some((Op::Bitcast, inner, _))) => return self.alias(&inst.results, &[inner]),
            (Op::Add, Some((Op::Add, base, Some(first)))) => {
                let values = &mut self.kernel.values;
                if let (Some(first), Some(second)) = (values.bits(first), values.bits(inst.args[1])) {
                    inst.args = [base, values.constant(ty, first.wrapping_add(second))][..].into();
                }
            }
            _ => {}
        }
        // A reversed iterator adds its counter times -1.
        if let (Op::Add, Some((Op::Mul, count, Some(factor)))) =
            (op, inst.args.get(1).and_then(|&it| self.info(it).definition))
            && self.kernel.values.bits(factor) == Some(ty.mask())
        {
            (inst.kind, inst.args[1]) = (Kind::Op(Op::Sub), count);
            return self.operation(Op::Sub, inst, out);
        }
        self.info[inst.results[0].index()].definition = Some((op, inst.args[0], inst.args.get(1).copied()));
        self.reuse(inst, out);
    }

    fn load(&mut self, inst: Inst, out: &mut Vec<Inst>) {
        let (memory, values) = (self.kernel.memory(inst.args[0]), &self.kernel.values);
        if let (Some(Memory::Constant { cells, .. }), Some(offset)) = (memory, values.bits(inst.args[1]))
            && let Ok(found) = cells.binary_search_by_key(&offset, |&(at, _)| at)
            && values.ty(cells[found].1) == values.ty(inst.results[0])
        {
            return self.alias(&inst.results, &[cells[found].1]);
        }
        if memory.is_some_and(Memory::is_immutable) { self.reuse(inst, out) } else { self.keep(inst, out) }
    }

    fn branch(&mut self, mut inst: Inst, out: &mut Vec<Inst>) -> Option<End> {
        let condition = inst.args[0];
        let [yes, no]: [Region; 2] = std::mem::take(&mut inst.regions).try_into().expect("an `If` has two regions");
        let decided = self.kernel.values.bits(condition).map(|bits| bits != 0);
        if let Some(holds) =
            decided.or(is_never_entered(&yes).then_some(false)).or(is_never_entered(&no).then_some(true))
        {
            let end = self.inline(if holds { yes } else { no }, out);
            return self.go_on(&inst.results, end);
        }

        // If one side never yields, the other side moves out of the branch and follows it.
        let mut yes = self.region(yes, Some((condition, true)));
        if yes.end.jump != Jump::Yield {
            self.commit(&yes.end);
            let results = std::mem::take(&mut inst.results);
            out.push(Inst { regions: vec![yes, Region::default()], ..inst });
            self.learn(condition, false);
            let end = self.inline(no, out);
            return self.go_on(&results, end);
        }
        let mut no = self.region(no, Some((condition, false)));
        if no.end.jump != Jump::Yield {
            self.commit(&no.end);
            let results = std::mem::take(&mut inst.results);
            out.push(Inst { regions: vec![Region::default(), no], ..inst });
            self.learn(condition, true);
            out.extend(yes.insts);
            return self.go_on(&results, yes.end);
        }

        // `a && b` yields `a` where `a` is false. Range analysis learns more from the constant `false`.
        let negated = self.info(condition).definition.filter(|it| it.0 == Op::Not).map(|it| it.1);
        for (side, holds) in [(&mut yes, true), (&mut no, false)] {
            for arg in side.end.args.iter_mut().filter(|arg| **arg == condition || Some(**arg) == negated) {
                *arg = self.kernel.values.constant(Type::Bool, ((*arg == condition) == holds).into());
            }
        }
        let is_choice = yes.insts.is_empty() && no.insts.is_empty();
        for ((&result, &a), &b) in inst.results.iter().zip(&yes.end.args).zip(&no.end.args) {
            if let Some(value) = self.agree(a, b) {
                self.alias(&[result], &[value]);
            } else if is_choice {
                let (args, results) = ([condition, a, b][..].into(), [result][..].into());
                let select = Inst { kind: Kind::Op(Op::Select), args, results, regions: Vec::new(), ..inst };
                self.operation(Op::Select, select, out);
            }
        }
        if !is_choice {
            self.keep(Inst { regions: vec![yes, no], ..inst }, out);
        }
        None
    }

    fn labelled(&mut self, label: Label, mut inst: Inst, out: &mut Vec<Inst>) -> Option<End> {
        let start = self.clock;
        let mut body = inst.regions.pop().expect("a block or a loop has one region");
        if inst.kind != Kind::Block(label) {
            if body.end.jump == Jump::Yield {
                for ((&param, &next), &first) in body.params.iter().zip(&body.end.args).zip(&inst.args) {
                    if next == param || next == first {
                        self.alias(&[param], &[first]);
                    }
                }
            } else {
                self.alias(&std::mem::take(&mut body.params), &inst.args);
                (inst.kind, inst.args) = (Kind::Block(label), ValueList::new());
            }
        }
        let is_block = inst.kind == Kind::Block(label);
        let mut body = self.region(body, None);
        if is_block && body.end.jump == Jump::Exit(label) {
            body.end.jump = Jump::Yield;
        }
        if is_block && self.exits[label.index()].is_none() {
            out.append(&mut body.insts);
            return self.go_on(&inst.results, body.end);
        }
        self.commit(&body.end);
        if is_block && body.end.jump == Jump::Yield {
            self.arrive(label, &body.end.args);
        }
        inst.regions.push(body);
        let Some(merged) = self.exits[label.index()].take() else {
            self.keep(inst, out);
            return Some(End::never());
        };
        for (&result, value) in inst.results.iter().zip(merged) {
            if let Some(value) = value.filter(|&value| self.info(value).defined_at <= start) {
                self.alias(&[result], &[value]);
            }
        }
        self.keep(inst, out);
        None
    }
}
