//! Global value numbering: values that are the same expression get the same name, wherever they are defined.

use rustc_hash::FxHashMap;

use super::interval::Interval;
use crate::{Builtin, Inst, Jump, Kernel, Kind, Memory, Op, Purpose, Region, Type, Value, Values};

/// A value that is fixed, or has a known range, once a launch is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaunchValue {
    /// The scalar parameter that was declared with this number.
    Parameter(u32),
    Builtin(Builtin),
}

/// The expression that defines a value. Operands are names, and the last is repeated if there are fewer than three.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Definition {
    Constant(u64),
    LaunchValue(LaunchValue),
    /// The result of an `If` counts as a `Select`.
    Op(Op, [Value; 3]),
    /// A load from a constant table, all of whose entries lie in this interval.
    Table(Interval),
    /// The result of any other load, or of a block or a loop.
    Opaque,
}

pub struct Definitions<'k> {
    pub values: &'k Values,
    memories: &'k [Memory],
    table: Vec<Definition>,
    names: Vec<Option<Value>>,
    named: FxHashMap<(Definition, Type), Value>,
    /// How many exits each label has.
    exits: Vec<u32>,
}

impl<'k> Definitions<'k> {
    pub fn of(kernel: &'k Kernel) -> Self {
        let (values, count) = (&kernel.values, kernel.values.len());
        let mut all = Self {
            values,
            memories: &kernel.memories,
            table: vec![Definition::Opaque; count],
            names: vec![None; count],
            named: Default::default(),
            exits: vec![0; kernel.labels],
        };
        for parameter in &kernel.parameters {
            if let Purpose::Declared(number) = parameter.purpose {
                all.define(parameter.value, Definition::LaunchValue(LaunchValue::Parameter(number)));
            }
        }
        kernel.body.insts.iter().for_each(|inst| all.add(inst));
        all
    }

    fn add(&mut self, inst: &Inst) {
        for region in &inst.regions {
            region.insts.iter().for_each(|inner| self.add(inner));
            if let Jump::Exit(label) = region.end.jump {
                self.exits[label.index()] += 1;
            }
        }
        match (inst.kind, &inst.regions[..]) {
            (Kind::Op(op), _) => {
                let operands = std::array::from_fn(|k| self.name(inst.args[k.min(inst.args.len() - 1)]));
                self.define(inst.results[0], Definition::Op(op, operands));
            }
            (Kind::Builtin(builtin), _) => {
                self.define(inst.results[0], Definition::LaunchValue(LaunchValue::Builtin(builtin)))
            }
            // It keeps its own name, since two such loads may give different entries.
            (Kind::Load, _) if let Some(range) = self.entries(inst) => {
                self.table[inst.results[0].index()] = Definition::Table(range);
            }
            (Kind::Check(_), _) => self.names[inst.results[0].index()] = Some(self.name(inst.args[1])),
            (Kind::If, [yes, no]) if yes.end.jump == Jump::Yield && no.end.jump == Jump::Yield => {
                self.choose(&inst.results, inst.args[0], [yes, no]);
            }
            // `a || b`, and an `if` whose sides do some work, leave a block in one of two ways.
            (Kind::Block(label), [body]) if body.end.jump == Jump::Yield && self.exits[label.index()] == 1 => {
                let leaves = |side: &Region| side.end.jump == Jump::Exit(label);
                for fork in body.insts.iter().filter(|it| it.kind == Kind::If) {
                    match &fork.regions[..] {
                        [yes, _] if leaves(yes) => self.choose(&inst.results, fork.args[0], [yes, body]),
                        [_, no] if leaves(no) => self.choose(&inst.results, fork.args[0], [body, no]),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    /// The range of a load from a constant table that holds nothing but integers of the loaded type.
    fn entries(&self, load: &Inst) -> Option<Interval> {
        let Memory::Constant { bytes, cells } = &self.memories[self.values.as_base(load.args[0])?.index()] else {
            return None;
        };
        let ty = Some(self.values.ty(load.results[0]))
            .filter(|ty| ty.is_int() && ty.bytes() * cells.len() as u64 == *bytes)?;
        let entry = |&(_, cell): &(u64, Value)| {
            (self.values.ty(cell) == ty).then_some(Interval::point(ty, self.values.bits(cell)?))
        };
        let mut entries = cells.iter().map(entry);
        let first = entries.next()??;
        entries.try_fold(first, |range, entry| Some(range.join(entry?)))
    }

    fn choose(&mut self, results: &[Value], condition: Value, [yes, no]: [&Region; 2]) {
        for ((&result, &a), &b) in results.iter().zip(&yes.end.args).zip(&no.end.args) {
            self.define(result, Definition::Op(Op::Select, [condition, a, b].map(|it| self.name(it))));
        }
    }

    fn define(&mut self, value: Value, definition: Definition) {
        self.table[value.index()] = definition;
        self.names[value.index()] = Some(*self.named.entry((definition, self.values.ty(value))).or_insert(value));
    }

    /// A value's name: the first value that is the same expression.
    pub fn name(&self, value: Value) -> Value {
        self.names[value.index()].unwrap_or(value)
    }

    pub fn get(&self, value: Value) -> Definition {
        let value = self.name(value);
        self.values.bits(value).map_or(self.table[value.index()], Definition::Constant)
    }
}
