//! Address-space inference: gives every access a constant base.
//!
//! A reference that may point into several memories keeps its base as an integer, and each access through it becomes
//! a branch between those memories. So no pointer crosses address spaces, and no driver needs generic pointers.

use std::collections::BTreeSet;

use crate::{Refusal, Target};
use falx_ir::{Base, Builder, Inst, Jump, Kernel, Kind, Memory, Op, Region, Space, Type, Value, ValueList, Values};

/// Whether any base is held in a value or in memory, or any access has no constant base.
pub(crate) fn has_bases_as_values(kernel: &Kernel) -> bool {
    let is_base = |&value: &Value| kernel.values.ty(value) == Type::Base;
    kernel.body.contains(&|inst| {
        let named = (inst.kind.is_access() || inst.kind == Kind::Declare) && kernel.memory(inst.args[0]).is_some();
        inst.args[usize::from(named)..].iter().chain(&inst.results).any(is_base)
    })
}

pub(crate) fn infer_address_spaces(kernel: Kernel, target: &Target) -> Result<Kernel, Refusal> {
    let points_to = PointsTo::of(&kernel);
    let mut refusal = None;
    let mut kernel = Builder::map(kernel, |b, inst| {
        if !inst.kind.is_access() || b.kernel.memory(inst.args[0]).is_some() {
            return b.push(inst);
        }
        let space = |base: &Base| b.kernel.memories[base.index()].space();
        // The analysis does not tell the fields of a variable apart, so it may list bases of the wrong kind.
        let possible = |base: &Base| match inst.kind {
            Kind::Load => true,
            Kind::Store => space(base) != Space::Constant,
            _ => matches!(space(base), Space::Global | Space::Local),
        };
        let bases: Vec<Base> = points_to.values[inst.args[0].index()].iter().copied().filter(possible).collect();
        if !target.generic_address_space && bases.iter().any(|base| space(base) != space(&bases[0])) {
            refusal.get_or_insert(Refusal::GenericAddressSpace(b.line()));
        }
        choose(b, inst, &bases);
    });
    number_bases(&mut kernel);
    refusal.map_or(Ok(kernel), Err)
}

/// Adds `access` once for each base that it may have.
fn choose(b: &mut Builder, access: Inst, bases: &[Base]) {
    let label = b.kernel.add_label();
    b.open(Kind::Block(label), &[], &[], &access.results);
    for (k, &base) in bases.iter().enumerate() {
        let is_last = k + 1 == bases.len();
        let base = b.kernel.values.base(base);
        if !is_last {
            let chosen = b.op(Op::Eq, &[access.args[0], base]);
            b.open_if(chosen);
        }
        let mut one = access.clone();
        one.args[0] = base;
        // NVIDIA's OpenCL compiler crashes on a constant offset past a private array, even in a branch never taken.
        if let Some(Memory::Private(ty)) = b.kernel.memory(base).filter(|_| bases.len() > 1) {
            let (bytes, size) = (ty.bytes(), b.kernel.accessed_type(&one).bytes());
            one.args[1] = b.op_with(Op::UMin, one.args[1], bytes.saturating_sub(size) / size * size);
        }
        one.results.iter_mut().for_each(|result| *result = b.kernel.values.fresh(b.kernel.values.ty(*result)));
        let results = one.results.clone();
        b.push(one);
        b.end(Jump::Exit(label), &results);
        if !is_last {
            b.close();
        }
    }
    let nothing: ValueList = access.results.iter().map(|&v| b.kernel.values.any(b.kernel.values.ty(v))).collect();
    b.end(Jump::Yield, &nothing);
    b.close();
}

/// Turns every base that is held in a value or in memory into an integer.
fn number_bases(kernel: &mut Kernel) {
    fn number(values: &mut Values, list: &mut [Value]) {
        for value in list {
            if values.ty(*value) == Type::Base {
                match values.bits(*value) {
                    Some(bits) => *value = values.constant(Type::I32, bits),
                    None => values.retype(*value, Type::I32),
                }
            }
        }
    }
    fn region(values: &mut Values, code: &mut Region) {
        number(values, &mut code.params);
        for inst in &mut code.insts {
            let named = inst.kind.is_access() || inst.kind == Kind::Declare;
            number(values, &mut inst.args[usize::from(named)..]);
            number(values, &mut inst.results);
            inst.regions.iter_mut().for_each(|inner| region(values, inner));
        }
        number(values, &mut code.end.args);
    }
    region(&mut kernel.values, &mut kernel.body);
    for memory in &mut kernel.memories {
        if let Memory::Constant { cells, .. } = memory {
            cells.iter_mut().for_each(|(_, value)| number(&mut kernel.values, std::slice::from_mut(value)));
        }
    }
}

/// Points-to analysis: the bases that each value may be, and that each memory may hold.
struct PointsTo {
    values: Vec<BTreeSet<Base>>,
    memories: Vec<BTreeSet<Base>>,
    results: Vec<ValueList>,
    changed: bool,
}

impl PointsTo {
    fn of(kernel: &Kernel) -> Self {
        let held = |memory: &Memory| match memory {
            Memory::Constant { cells, .. } => cells.iter().filter_map(|cell| kernel.values.as_base(cell.1)).collect(),
            _ => BTreeSet::new(),
        };
        let mut points_to = Self {
            values: vec![BTreeSet::new(); kernel.values.len()],
            memories: kernel.memories.iter().map(held).collect(),
            results: vec![ValueList::new(); kernel.labels],
            changed: true,
        };
        while std::mem::take(&mut points_to.changed) {
            points_to.region(kernel, &kernel.body, &[]);
        }
        points_to
    }

    fn bases(&self, kernel: &Kernel, value: Value) -> Vec<Base> {
        self.values[value.index()].iter().copied().chain(kernel.values.as_base(value)).collect()
    }

    fn flow(&mut self, kernel: &Kernel, from: &[Value], to: &[Value]) {
        for (&from, to) in from.iter().zip(to) {
            for base in self.bases(kernel, from) {
                self.changed |= self.values[to.index()].insert(base);
            }
        }
    }

    fn region(&mut self, kernel: &Kernel, region: &Region, yields: &[Value]) {
        for inst in &region.insts {
            if let Some(label) = inst.kind.label() {
                self.results[label.index()].clone_from(&inst.results);
            }
            match inst.kind {
                Kind::Op(Op::Select) => self.flow(kernel, &inst.args[1..], &[inst.results[0]; 2]),
                Kind::Load if kernel.values.ty(inst.results[0]) == Type::Base => {
                    for memory in self.bases(kernel, inst.args[0]) {
                        for &base in &self.memories[memory.index()] {
                            self.changed |= self.values[inst.results[0].index()].insert(base);
                        }
                    }
                }
                Kind::Store => {
                    for base in self.bases(kernel, inst.args[2]) {
                        for memory in self.bases(kernel, inst.args[0]) {
                            self.changed |= self.memories[memory.index()].insert(base);
                        }
                    }
                }
                Kind::Loop { .. } => {
                    let body = &inst.regions[0];
                    self.flow(kernel, &inst.args, &body.params);
                    self.region(kernel, body, &body.params);
                }
                _ => inst.regions.iter().for_each(|inner| self.region(kernel, inner, &inst.results)),
            }
        }
        match region.end.jump {
            Jump::Exit(label) => self.flow(kernel, &region.end.args, &self.results[label.index()].clone()),
            _ => self.flow(kernel, &region.end.args, yields),
        }
    }
}
