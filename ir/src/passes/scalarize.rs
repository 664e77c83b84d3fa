//! Replaces each vector with its lanes, for a backend that has no vectors in this sense.

use rustc_hash::FxHashMap;

use crate::{Builder, Inst, Kernel, Kind, Op, Region, Type, Value, ValueList};

/// Afterwards no value is a vector.
pub fn scalarize(kernel: Kernel) -> Kernel {
    let (b, mut body) = Builder::rewrite(kernel);
    let mut pass = Scalarize { b, lanes: FxHashMap::default(), elements: FxHashMap::default() };
    pass.region(&mut body);
    let mut kernel = pass.b.finish();
    kernel.body = body;
    kernel
}

struct Scalarize {
    b: Builder,
    lanes: FxHashMap<Value, ValueList>,
    /// The operands of each `Element`.
    elements: FxHashMap<Value, [Value; 2]>,
}

impl Scalarize {
    /// The values with each vector replaced by its lanes.
    fn expand(&mut self, list: &[Value]) -> ValueList {
        let (values, mut scalars) = (&mut self.b.kernel.values, ValueList::new());
        for &value in list {
            let Type::Vector(lane, count) = values.ty(value) else {
                scalars.push(value);
                continue;
            };
            let is_constant = values.bits(value).is_some();
            let one = |_| if is_constant { values.constant(lane.ty(), 0) } else { values.fresh(lane.ty()) };
            scalars.extend_from_slice(self.lanes.entry(value).or_insert_with(|| (0..count).map(one).collect()));
        }
        scalars
    }

    fn region(&mut self, region: &mut Region) {
        region.params = self.expand(&region.params);
        for mut inst in std::mem::take(&mut region.insts) {
            if inst.regions.is_empty() && inst.args.iter().chain(&inst.results).any(|&it| self.b.ty(it).is_vector()) {
                self.split(&inst);
                region.insts.extend(self.b.take_instructions());
                continue;
            }
            if inst.kind == Kind::Op(Op::Element) {
                self.elements.insert(inst.results[0], [inst.args[0], inst.args[1]]);
            }
            inst.regions.iter_mut().for_each(|inner| self.region(inner));
            (inst.args, inst.results) = (self.expand(&inst.args), self.expand(&inst.results));
            region.insts.push(inst);
        }
        region.end.args = self.expand(&region.end.args);
    }

    /// Adds the scalar instructions that do what one with a vector does.
    fn split(&mut self, inst: &Inst) {
        let (mut args, results) = (self.expand(&inst.args), self.expand(&inst.results));
        self.b.at_location(inst.location);
        if inst.kind.is_access() {
            let lanes = if inst.kind == Kind::Store { &args[2..] } else { &results[..] };
            for (k, &lane) in (0..).zip(lanes) {
                let offset = match self.elements.get(&args[1]) {
                    Some(&[start, index]) => {
                        let first = self.b.op_with(Op::Mul, index, lanes.len() as u64);
                        let index = self.b.offset(first, k);
                        self.b.op(Op::Element, &[start, index])
                    }
                    None => self.b.offset(args[1], k * self.b.ty(lane).bytes()),
                };
                match inst.kind {
                    Kind::Store => self.b.store(args[0], offset, lane),
                    load => self.b.push(Inst::new(load, &[args[0], offset], &[lane])),
                }
            }
            return;
        }
        let lane = self.b.kernel.values.bits(args[args.len() - 1]).unwrap_or(0) as usize;
        match inst.kind {
            Kind::Op(Op::Extract) => args[0] = args[lane],
            Kind::Op(Op::Insert) => args[lane] = args[results.len()],
            _ => {}
        }
        results.iter().zip(args).for_each(|(&result, arg)| self.b.define(result, arg));
    }
}
