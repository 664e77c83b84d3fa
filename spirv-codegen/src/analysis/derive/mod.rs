//! Walks a kernel, keeping the facts that the enclosing branches imply, and derives a formula for each check, or
//! for the offset of each access.

mod control;
mod facts;
mod values;

use rustc_hash::FxHashMap;

use super::formula::{Node, NodeId, Proof, Rule};
use super::reach::Touch;
use crate::lower::racy_values;
use falx_ir::analysis::{Definitions, Interval, Sign};
use falx_ir::{Kernel, Label, Op, Site, Type, Value};

/// How many operations are followed to bound one value. An operand beyond them may be anything.
const MAX_STEPS: u32 = 96;

/// With `has_collectives` a work-item goes on after a fault, so having passed a check implies nothing.
pub(super) fn derive(kernel: &Kernel, definitions: &Definitions<'_>, has_collectives: bool) -> Proof {
    let mut walk = walk(kernel, definitions, has_collectives, false);
    walk.proof.checks = walk.checks.into_iter().collect();
    walk.proof.trimmed()
}

/// A proof of where each access to global memory goes, and those accesses.
pub(super) fn derive_offsets(kernel: &Kernel, definitions: &Definitions<'_>) -> (Proof, Vec<Touch>) {
    let walk = walk(kernel, definitions, kernel.has_collectives(), true);
    (walk.proof.trimmed(), walk.touches.unwrap_or_default())
}

fn walk<'a>(
    kernel: &'a Kernel,
    definitions: &'a Definitions<'a>,
    has_collectives: bool,
    finds_offsets: bool,
) -> Walk<'a> {
    let count = kernel.values.len();
    let mut walk = Walk {
        kernel,
        touches: finds_offsets.then(Vec::new),
        definitions,
        is_racy: racy_values(kernel),
        faults_stop: !has_collectives,
        proof: Proof::default(),
        numbers: FxHashMap::default(),
        facts: FxHashMap::default(),
        undo: Vec::new(),
        recent: vec![None; count],
        epoch: 0,
        steps: 0,
        reached: NodeId(0),
        settled: vec![None; count],
        exits: FxHashMap::default(),
        arrivals: FxHashMap::default(),
        checks: FxHashMap::default(),
    };
    walk.reached = walk.truth(true);
    walk.run(&kernel.body);
    walk
}

/// Whether intervals describe values of the type.
fn is_integral(ty: Type) -> bool {
    ty.is_int() || ty == Type::Bool
}

/// Something that is known at a point of the walk. Its values are names from `Definitions`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    /// The value lies in this node's interval.
    Within(Value),
    /// The first is less than the second by at least this much.
    Below(Value, Value, Sign, u8),
}

/// The state to restore at the end of a scope: the length of `undo`, and `reached`.
#[derive(Clone, Copy)]
struct Mark(usize, NodeId);

/// The values that some paths bring to a result, and a boolean node that is false if none of the paths can be taken.
#[derive(Clone, Copy)]
struct Brought(NodeId, NodeId);

struct Walk<'a> {
    kernel: &'a Kernel,
    /// The accesses so far, if their offsets are wanted.
    touches: Option<Vec<Touch>>,
    definitions: &'a Definitions<'a>,
    /// For each value, whether it depends on a load that may race.
    is_racy: Vec<bool>,
    faults_stop: bool,
    proof: Proof,
    numbers: FxHashMap<Node, NodeId>,
    facts: FxHashMap<Fact, NodeId>,
    undo: Vec<(Fact, Option<NodeId>)>,
    /// A cache of each value's node. An entry is valid in its epoch, which ends when the facts change.
    recent: Vec<Option<(u64, NodeId)>>,
    epoch: u64,
    steps: u32,
    /// A boolean node that is false if control cannot get here.
    reached: NodeId,
    /// The nodes of the results of blocks and loops, and of the variables of loops.
    settled: Vec<Option<NodeId>>,
    /// For each open block or loop, the join of what its exits so far pass for each result.
    exits: FxHashMap<Label, Vec<Option<Brought>>>,
    /// If offsets are wanted, a boolean node for each open block or loop that is false if none of those exits is taken.
    arrivals: FxHashMap<Label, NodeId>,
    checks: FxHashMap<Site, NodeId>,
}

/// Making nodes.
impl Walk<'_> {
    fn node(&mut self, node: Node) -> NodeId {
        *self.numbers.entry(node).or_insert_with(|| {
            self.proof.nodes.push(node);
            NodeId(self.proof.nodes.len() as u32 - 1)
        })
    }

    fn known(&self, id: NodeId) -> Option<Interval> {
        if let Node::Known(interval) = self.proof.nodes[id.0 as usize] { Some(interval) } else { None }
    }

    fn constant(&mut self, ty: Type, bits: u64) -> NodeId {
        self.node(Node::Known(Interval::point(ty, bits)))
    }

    fn truth(&mut self, holds: bool) -> NodeId {
        self.constant(Type::Bool, holds.into())
    }

    fn anything(&mut self, ty: Type) -> NodeId {
        self.node(Node::Known(Interval::full(ty)))
    }

    fn derived(&mut self, rule: Rule, operands: [NodeId; 3]) -> NodeId {
        match operands.map(|id| self.known(id)) {
            [Some(a), Some(b), Some(c)] => self.node(Node::Known(rule.evaluate([a, b, c]))),
            _ => self.node(Node::Derived(rule, operands)),
        }
    }

    fn rule(&mut self, rule: Rule, a: NodeId, b: NodeId) -> NodeId {
        self.derived(rule, [a, b, b])
    }

    fn apply(&mut self, op: Op, ty: Type, a: NodeId, b: NodeId) -> NodeId {
        let decisive = u64::from(op == Op::Or);
        for (this, other) in [(a, b), (b, a)] {
            if let (Op::And | Op::Or, Type::Bool, Some(bit)) = (op, ty, self.known(this).and_then(Interval::as_point)) {
                return if bit == decisive { this } else { other };
            }
        }
        self.rule(Rule::Apply(op, ty), a, b)
    }

    fn not(&mut self, truth: NodeId) -> NodeId {
        self.apply(Op::Not, Type::Bool, truth, truth)
    }
}
