//! Gives neighbouring checks one branch, so that the loads behind them can be in flight together.
//!
//! The conditions of a run of checks are computed first, and tested together. If any fails, a copy of the original code
//! makes the checks one by one, so the fault is the same. A condition may need a load that an earlier check guards, so
//! the checks fall into *levels*, each with its own branch.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Builder, Copier, End, Inst, Kernel, Kind, Memory, Op, Region, Space, Value};

/// The most checks in one run, and the most levels. The code for a failure is copied once for each level.
const MAX_CHECKS: usize = 16;
const MAX_LEVEL: usize = 2;

/// The kernel must have no collective instructions, since there a work-item goes on after a fault.
pub fn merge_checks(kernel: Kernel) -> Kernel {
    let parameters: FxHashSet<Value> = kernel.parameters.iter().map(|parameter| parameter.value).collect();
    Builder::edit_regions(kernel, |b, region| {
        let mut run = Run::default();
        for inst in std::mem::take(&mut region.insts) {
            if !run.accepts(&inst) {
                std::mem::take(&mut run).emit(b);
            }
            match run.accepts(&inst) {
                true => run.push(inst, &b.kernel, &parameters),
                false => b.push(inst),
            }
        }
        run.emit(b);
        region.insts = b.take_instructions();
    })
}

/// When a value that is defined in a run can be computed.
#[derive(Clone, Copy, Default)]
struct Schedule {
    /// How many levels of checks must have passed.
    level: usize,
    /// The longest chain of loads that leads to it.
    loads: usize,
    /// Whether it can neither move nor be computed again.
    is_pinned: bool,
}

struct Check {
    index: usize,
    level: usize,
    /// If it compares an index that was loaded in the run with a parameter, the [`Schedule::loads`] of that index.
    loaded_index: Option<usize>,
}

/// Instructions that change nothing and leave only by a fault.
#[derive(Default)]
struct Run {
    insts: Vec<Inst>,
    /// For each value, the index of its instruction and its schedule.
    values: FxHashMap<Value, (usize, Schedule)>,
    checks: Vec<Check>,
}

impl Run {
    fn schedule(&self, args: &[Value]) -> Schedule {
        args.iter().filter_map(|arg| self.values.get(arg)).fold(Schedule::default(), |a, (_, b)| Schedule {
            level: a.level.max(b.level),
            loads: a.loads.max(b.loads),
            is_pinned: a.is_pinned || b.is_pinned,
        })
    }

    fn accepts(&self, inst: &Inst) -> bool {
        let Kind::Check(_) = inst.kind else { return !inst.has_effects() && !inst.may_leave() };
        let Schedule { level, is_pinned, .. } = self.schedule(&inst.args);
        !is_pinned && level <= MAX_LEVEL && self.checks.len() < MAX_CHECKS
    }

    fn definition(&self, value: Value) -> Option<&Inst> {
        self.values.get(&value).map(|it| &self.insts[it.0])
    }

    fn push(&mut self, inst: Inst, kernel: &Kernel, parameters: &FxHashSet<Value>) {
        let mut own = self.schedule(&inst.args);
        match inst.kind {
            Kind::Check(_) => {
                let (level, loaded_index) =
                    (self.schedule(&inst.args[..1]).level, self.loaded_index(&inst, kernel, parameters));
                self.checks.push(Check { index: self.insts.len(), level, loaded_index });
                own.level = own.level.max(level + 1);
            }
            Kind::Op(op) if !op.divides() => {}
            Kind::Builtin(_) => {}
            // A load whose own check was proved may rely on an earlier check. Checking a loaded index against a
            // parameter says something about that index alone, and so matters only to loads further down a chain.
            Kind::Load if kernel.memory(inst.args[0]).is_some_and(Memory::is_immutable) => {
                own.loads += 1;
                let guards =
                    self.checks.iter().filter(|check| check.loaded_index.is_none_or(|loads| loads < own.loads));
                own.level = guards.map(|check| check.level + 1).fold(own.level, usize::max);
            }
            _ => own.is_pinned = true,
        }
        self.values.extend(inst.results.iter().map(|&result| (result, (self.insts.len(), own))));
        self.insts.push(inst);
    }

    fn loaded_index(&self, check: &Inst, kernel: &Kernel, parameters: &FxHashSet<Value>) -> Option<usize> {
        let test = self.definition(check.args[0]).filter(|test| test.kind == Kind::Op(Op::ULt))?;
        let is_fixed = parameters.contains(&test.args[1]) || kernel.values.bits(test.args[1]).is_some();
        let mut index = self.definition(test.args[0])?;
        if let Kind::Op(Op::UExtend | Op::SExtend) = index.kind {
            index = self.definition(index.args[0])?;
        }
        let is_loaded = index.kind == Kind::Load && kernel.is_in(index.args[0], Space::Global);
        (is_fixed && is_loaded).then(|| self.schedule(&index.results).loads)
    }

    /// Marks the instructions that `values` are computed from.
    fn slice(&self, mut values: Vec<Value>) -> Vec<bool> {
        let mut marked = vec![false; self.insts.len()];
        while let Some(value) = values.pop() {
            if let Some(&(index, _)) = self.values.get(&value).filter(|it| !marked[it.0]) {
                marked[index] = true;
                values.extend(&self.insts[index].args);
            }
        }
        marked
    }

    fn emit(self, b: &mut Builder) {
        let levels = self.checks.iter().map(|check| check.level + 1).max().unwrap_or(0);
        if self.checks.len() <= levels {
            return self.insts.into_iter().for_each(|inst| b.push(inst));
        }
        let mut is_emitted = vec![false; self.insts.len()];
        let mut emit = |b: &mut Builder, chosen: &[bool]| {
            for (index, inst) in self.insts.iter().enumerate().filter(|it| chosen[it.0]) {
                match inst.kind {
                    _ if std::mem::replace(&mut is_emitted[index], true) => {}
                    Kind::Check(_) => b.define(inst.results[0], inst.args[1]),
                    _ => b.push(inst.clone()),
                }
            }
        };
        for level in 0..levels {
            let checks: Vec<&Check> = self.checks.iter().filter(|check| check.level == level).collect();
            let Some(last) = checks.last().map(|check| check.index) else { continue };
            let conditions: Vec<Value> = checks.iter().map(|check| self.insts[check.index].args[0]).collect();
            emit(b, &self.slice(conditions.clone()));
            b.at_location(self.insts[last].location);
            let all = conditions[1..].iter().fold(conditions[0], |all, &it| b.op(Op::And, &[all, it]));
            let fails = b.op(Op::Not, &[all]);
            let regions = vec![self.failure(&mut b.kernel, last), Region::default()];
            b.push(Inst { regions, location: b.location(), ..Inst::new(Kind::If, &[fails], &[]) });
        }
        emit(b, &vec![true; self.insts.len()]);
    }

    /// A copy of the checks up to instruction `last`, in their order. It reads only memory that nothing writes, so it
    /// finds the same conditions, and one of the checks fails.
    fn failure(&self, kernel: &mut Kernel, last: usize) -> Region {
        let checks = self.checks.iter().filter(|check| check.index <= last);
        let (chosen, mut copier) =
            (self.slice(checks.map(|it| self.insts[it.index].results[0]).collect()), Copier::default());
        let insts = self.insts.iter().zip(chosen).filter(|it| it.1).map(|(inst, _)| copier.inst(kernel, inst));
        Region::new(insts.collect(), End::never())
    }
}
