//! Makes a group take the turns of a loop together, where each turn reads a row that its work-items share out.
//!
//! A bundle that runs such a loop alone walks down a narrow column of memory, which defeats the caches. With a barrier
//! in each turn, the group goes through one whole row after another.

use rustc_hash::FxHashMap;

use super::{Across, Construct, End, Form, Kernel, Kind, Node, Region, Shape, Shapes, Storage, Value};
use crate::op::Op;

/// The fewest work-items in a row that repay a barrier.
const WIDE: u32 = 64;
/// The fewest bytes between the addresses of two turns that make a column.
const FAR: u64 = 256;
/// What a factor that is known only at run time is taken to be.
const PITCH: i64 = 1 << 10;

pub(crate) fn interchange_loops(kernel: &mut Kernel, body: &mut Region) {
    let has_loop = body.count(|node| matches!(node, Node::Construct(it) if it.form == Form::Loop)) > 0;
    if has_loop && kernel.group_size.is_some_and(|[row, ..]| row >= WIDE) {
        let [group, bundle] = [Across::Group, Across::Bundle].map(|across| Shapes::of(kernel, body, across));
        kernel.has_barriers |= Interchange { kernel, group, bundle }.region(body);
    }
}

struct Interchange<'k> {
    kernel: &'k Kernel,
    group: Shapes,
    bundle: Shapes,
}

impl Interchange<'_> {
    /// The whole group runs the region. Says whether a barrier was added.
    fn region(&self, region: &mut Region) -> bool {
        let mut has_added = false;
        for node in &mut region.nodes {
            match node {
                Node::Construct(construct) if self.group.flow(construct.label).gathers => {}
                Node::Construct(repeat) if self.walks_down_columns(repeat) => {
                    repeat.regions[0].nodes.push(Node::effect(Kind::Barrier, &[]));
                    has_added = true;
                }
                Node::Construct(other) => other.regions.iter_mut().for_each(|inner| has_added |= self.region(inner)),
                Node::Inst(_) => {}
            }
        }
        has_added
    }

    fn walks_down_columns(&self, repeat: &Construct) -> bool {
        let body = &repeat.regions[0];
        let End::Continue(next) = &body.end else { return false };
        // How much each value grows in a turn. Those from outside the loop are absent, and do not.
        let mut steps: FxHashMap<Value, Option<i64>> = repeat.variables.iter().map(|&it| (it, None)).collect();
        body.walk(&mut |node| {
            if let Node::Inst(inst) = node
                && let (Kind::Op(Op::Add), &[variable, by], Some(sum)) = (inst.kind, &inst.args[..], inst.result)
                && repeat.variables.iter().zip(next).any(|pair| pair == (&variable, &sum))
            {
                steps.insert(variable, Some(self.factor(by)));
            }
        });
        let (mut has_column, mut is_innermost) = (false, true);
        body.walk(&mut |node| match node {
            Node::Construct(inner) => {
                is_innermost &= inner.form != Form::Loop;
                steps.extend(inner.results.iter().map(|&result| (result, None)));
            }
            Node::Inst(inst) => {
                let step = |k: usize| inst.args.get(k).and_then(|arg| steps.get(arg).copied()).unwrap_or(Some(0));
                is_innermost &= inst.kind != Kind::Barrier;
                if let Kind::Load(access) | Kind::Store(access) = inst.kind {
                    has_column |= self.kernel.roots[access.root].storage == Storage::Global
                        && self.bundle.value(inst.args[0]) == Shape::Linear(access.bytes.into())
                        && step(0).is_some_and(|step| step.unsigned_abs() >= FAR);
                }
                let grows = match (inst.kind, step(0), step(1)) {
                    (kind, Some(0), Some(0)) if kind.is_pure() => step(2).filter(|&step| step == 0),
                    (Kind::Op(Op::UExtend | Op::SExtend | Op::Truncate), step, _) => step,
                    (Kind::Op(Op::Add), Some(a), Some(b)) => a.checked_add(b),
                    (Kind::Op(Op::Sub), Some(a), Some(b)) => a.checked_sub(b),
                    (Kind::Op(Op::Mul), Some(a), Some(0)) => a.checked_mul(self.factor(inst.args[1])),
                    (Kind::Op(Op::Mul), Some(0), Some(b)) => b.checked_mul(self.factor(inst.args[0])),
                    (Kind::Op(Op::Shl), Some(a), _) => self.kernel.bits(inst.args[1]).map(|by| a << (by % 64)),
                    _ => None,
                };
                steps.extend(inst.result.map(|result| (result, grows)));
            }
        });
        has_column && is_innermost
    }

    fn factor(&self, value: Value) -> i64 {
        self.kernel.bits(value).map_or(PITCH, |bits| self.kernel.ty(value).signed(bits))
    }
}
