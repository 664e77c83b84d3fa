//! Walks a kernel, keeping the facts that the enclosing branches imply, and derives a formula for each check, or
//! for the offset of each access.

use rustc_hash::FxHashMap;

use super::formula::{Node, NodeId, Proof, Rule, Trend, Variable};
use super::reach::Touch;
use crate::lower::racy_values;
use falx_ir::analysis::{Definition, Definitions, Interval, Polynomial, Relation, Sign};
use falx_ir::{Inst, Jump, Kernel, Kind, Label, Op, Purpose, Region, Site, Space, TileOp, Type, Value};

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

/// The nodes of values.
impl Walk<'_> {
    fn ty(&self, value: Value) -> Type {
        self.definitions.values.ty(value)
    }

    fn is_fixed(&self, value: Value) -> bool {
        matches!(self.definitions.get(value), Definition::Constant(_))
    }

    /// Whether either value may differ from one use to the next, so that no relation between them can be trusted.
    fn may_race(&self, a: Value, b: Value) -> bool {
        self.is_racy[a.index()] || self.is_racy[b.index()]
    }

    fn afresh(&mut self, value: Value) -> NodeId {
        self.steps = MAX_STEPS;
        self.value(value)
    }

    fn value(&mut self, value: Value) -> NodeId {
        let (value, epoch) = (self.definitions.name(value), self.epoch);
        let recent = self.recent[value.index()].filter(|it| it.0 == epoch).map(|it| it.1);
        if let Some(node) = self.facts.get(&Fact::Within(value)).copied().or(recent).or(self.settled[value.index()]) {
            return node;
        }
        let ty = self.ty(value);
        match self.definitions.get(value) {
            _ if !is_integral(ty) => self.anything(ty),
            Definition::Constant(bits) => self.constant(ty, bits),
            Definition::LaunchValue(given) => self.node(Node::LaunchValue(given, ty)),
            Definition::Op(op, operands) if self.steps > 0 && is_integral(self.ty(operands[0])) => {
                self.steps -= 1;
                let node = self.operation(op, operands, ty);
                // A node that ran out of steps is not cached, since a fresh attempt may give a tighter one.
                self.recent[value.index()] = (self.steps > 0).then_some((self.epoch, node));
                node
            }
            Definition::Table(range) => self.node(Node::Known(range)),
            _ => self.anything(ty),
        }
    }

    fn operation(&mut self, op: Op, [a, b, c]: [Value; 3], ty: Type) -> NodeId {
        if op == Op::Select {
            let condition = self.value(a);
            let [yes, no] = [(b, true), (c, false)].map(|(side, holds)| {
                let mark = self.mark();
                self.learn(a, holds);
                let node = self.value(side);
                self.forget(mark);
                node
            });
            return self.derived(Rule::Choice, [yes, no, condition]);
        }
        let order = Relation::of(op);
        if order.is_some_and(|(sign, gap)| self.gap(a, b, sign) >= Some(gap)) {
            return self.truth(true);
        }
        // The second operand is often a length, so it gets its steps first.
        let (right, left) = (self.value(b), self.value(a));
        let mut node = self.apply(op, ty, left, right);
        if let Some((sign, gap)) = order
            && let Some(difference) = self.cancelled(b, a)
        {
            let precedes = self.rule(Rule::Precedes(sign, gap), left, difference);
            node = self.rule(Rule::Meet, node, precedes);
        }
        if op == Op::Sub {
            for sign in [Sign::Unsigned, Sign::Signed] {
                if let Some(gap) = self.gap(b, a, sign) {
                    let excess = self.rule(Rule::Excess(sign, gap), left, right);
                    node = self.rule(Rule::Meet, node, excess);
                }
            }
            for difference in [self.cancelled(a, b), self.less_low_digits(a, b)].into_iter().flatten() {
                node = self.rule(Rule::Meet, node, difference);
            }
        }
        node
    }

    /// The node of `a - b`, if some terms of the two cancel.
    fn cancelled(&mut self, a: Value, b: Value) -> Option<NodeId> {
        if self.is_fixed(a) || self.is_fixed(b) || self.may_race(a, b) {
            return None;
        }
        let difference = Polynomial::cancelled(a, b, self.definitions)?;
        Some(self.polynomial(difference, self.ty(a)))
    }

    /// The node of `a - low`, if `low` is `x & mask` or `x % divisor` and `a` holds a multiple of `x`.
    ///
    /// With `x = high + low`, `rest + n * x - low` is `rest + n * high + (n - 1) * low`, in which nothing is subtracted.
    fn less_low_digits(&mut self, a: Value, low: Value) -> Option<NodeId> {
        let Definition::Op(op @ (Op::And | Op::URem), [p, q, _]) = self.definitions.get(low) else { return None };
        let mut orders = [(p, q), (q, p)].into_iter().take(if op == Op::And { 2 } else { 1 });
        let (x, by, (rest, times)) =
            orders.find_map(|(x, by)| Some((x, by, Polynomial::divide(a, x, self.definitions)?)))?;
        if self.may_race(a, low) {
            return None;
        }
        let (ty, [x, by, low]) = (self.ty(a), [x, by, low].map(|value| self.value(value)));
        let high = if op == Op::And {
            let mask = self.apply(Op::Not, ty, by, by);
            self.apply(Op::And, ty, x, mask)
        } else {
            let quotient = self.apply(Op::UDiv, ty, x, by);
            self.apply(Op::Mul, ty, quotient, by)
        };
        let mut sum = self.polynomial(rest, ty);
        for (part, times) in [(high, times), (low, times.wrapping_sub(1))] {
            let times = self.constant(ty, times);
            let product = self.apply(Op::Mul, ty, times, part);
            sum = self.apply(Op::Add, ty, sum, product);
        }
        Some(sum)
    }

    fn polynomial(&mut self, polynomial: Polynomial, ty: Type) -> NodeId {
        let mut sum = self.constant(ty, 0);
        for (factors, times) in polynomial.0 {
            let mut product = self.constant(ty, times);
            for factor in factors {
                let factor = self.value(factor);
                product = self.apply(Op::Mul, ty, product, factor);
            }
            sum = self.apply(Op::Add, ty, sum, product);
        }
        sum
    }
}

/// Facts.
impl Walk<'_> {
    fn mark(&self) -> Mark {
        Mark(self.undo.len(), self.reached)
    }

    fn forget(&mut self, Mark(length, reached): Mark) {
        for (fact, old) in self.undo.drain(length..).rev() {
            match old {
                Some(node) => self.facts.insert(fact, node),
                None => self.facts.remove(&fact),
            };
            self.epoch += 1;
        }
        self.reached = reached;
    }

    fn note(&mut self, fact: Fact, node: NodeId) {
        self.undo.push((fact, self.facts.insert(fact, node)));
        self.epoch += 1;
    }

    /// By how much `a` is known to be less than `b`.
    fn gap(&self, a: Value, b: Value, sign: Sign) -> Option<u8> {
        [1, 0].into_iter().find(|&gap| self.facts.contains_key(&Fact::Below(a, b, sign, gap)))
    }

    fn relate(&mut self, a: Value, b: Value, relations: [Relation; 2]) {
        if self.may_race(a, b) {
            return;
        }
        let nodes = [self.value(b), self.value(a)];
        for (value, relation, this, other) in
            [(a, relations[0], nodes[1], nodes[0]), (b, relations[1], nodes[0], nodes[1])]
        {
            let refined = self.rule(Rule::Refine(relation), this, other);
            self.confine(value, refined);
        }
    }

    fn confine(&mut self, value: Value, node: NodeId) {
        match self.definitions.get(value) {
            Definition::Constant(_) => return,
            // Bounds on `i + 1` also bound `i`.
            Definition::Op(op @ (Op::Add | Op::Sub), [base, shift, _]) if self.steps > 0 && self.is_fixed(shift) => {
                self.steps -= 1;
                let (old, shift) = (self.value(base), self.value(shift));
                let new = self.apply(if op == Op::Add { Op::Sub } else { Op::Add }, self.ty(value), node, shift);
                let both = self.rule(Rule::Meet, old, new);
                self.confine(base, both);
            }
            _ => {}
        }
        self.note(Fact::Within(value), node);
    }

    fn order(&mut self, a: Value, b: Value, sign: Sign, gap: u8) {
        if self.may_race(a, b) {
            return;
        }
        self.relate(a, b, [Relation::Below(sign, gap), Relation::Above(sign, gap)]);
        self.note(Fact::Below(a, b, sign, gap), self.reached);
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        let Definition::Op(op, [a, b, c]) = self.definitions.get(condition) else { return };
        let Some(steps) = self.steps.checked_sub(1) else { return };
        self.steps = steps;
        let rules_out = |side: Value| self.definitions.values.bits(side) == Some(u64::from(!holds));
        let parts: &[(Value, bool)] = match (op, holds) {
            (Op::Not, _) => &[(a, !holds)],
            (Op::And, true) | (Op::Or, false) => &[(a, holds), (b, holds)],
            (Op::Select, _) if rules_out(c) => &[(a, true), (b, holds)],
            (Op::Select, _) if rules_out(b) => &[(a, false), (c, holds)],
            (Op::Eq, true) | (Op::Ne, false) if self.ty(a).is_int() => {
                self.order(a, b, Sign::Unsigned, 0);
                return self.order(b, a, Sign::Unsigned, 0);
            }
            (Op::Eq | Op::Ne, _) if self.ty(a).is_int() => return self.relate(a, b, [Relation::Differs; 2]),
            _ => match Relation::of(op) {
                Some((sign, gap)) if holds => return self.order(a, b, sign, gap),
                Some((sign, gap)) => return self.order(b, a, sign, 1 - gap),
                None => &[],
            },
        };
        parts.iter().for_each(|&(part, holds)| self.learn(part, holds));
    }

    /// Adds the facts that follow from `condition` being `holds`.
    fn assume(&mut self, condition: Value, holds: bool) {
        let node = self.afresh(condition);
        let node = if holds { node } else { self.not(node) };
        if self.known(node).is_none_or(|it| it.as_point() == Some(0)) {
            self.reached = self.apply(Op::And, Type::Bool, self.reached, node);
        }
        self.steps = MAX_STEPS;
        self.learn(condition, holds);
    }
}

/// Control flow.
impl Walk<'_> {
    /// Walks a region. The facts that hold at its end stay in force.
    fn run(&mut self, region: &Region) {
        for inst in &region.insts {
            match inst.kind {
                Kind::Check(site) => self.check(site, inst.args[0]),
                kind if kind.is_access() && self.touches.is_some() => self.access(inst),
                Kind::If => self.branch(inst),
                Kind::Block(label) | Kind::Loop { label, .. } => self.labelled(label, inst),
                _ => {}
            }
        }
        if let Jump::Exit(label) = region.end.jump {
            self.leave(label, &region.end.args);
        }
    }

    fn access(&mut self, inst: &Inst) {
        let kernel: &Kernel = self.kernel;
        if !kernel.is_in(inst.args[0], Space::Global) {
            return;
        }
        let purpose = kernel.parameters.iter().find(|it| it.value == inst.args[0]).map(|it| it.purpose);
        let Some(Purpose::Declared(memory)) = purpose else { unreachable!("a front end declares all global memory") };
        let (writes, bytes) = (matches!(inst.kind, Kind::Store | Kind::Atomic(..)), kernel.accessed_type(inst).bytes());
        // Of the instructions of tensor cores, only a copy touches just the bytes at its offset.
        let is_plain = !matches!(inst.kind, Kind::Tile(op) if op != TileOp::CopyAsync);
        let offset: NodeId = if is_plain { self.afresh(inst.args[1]) } else { self.anything(Type::I64) };
        self.proof.offsets.push([offset, self.reached]);
        let touch = Touch { memory, writes, line: kernel.line(inst.location), bytes };
        self.touches.iter_mut().for_each(|touches| touches.push(touch));
    }

    fn check(&mut self, site: Site, condition: Value) {
        let (holds, is_unreached) = (self.afresh(condition), self.not(self.reached));
        let mut safe = self.apply(Op::Or, Type::Bool, holds, is_unreached);
        if let Some(&elsewhere) = self.checks.get(&site) {
            safe = self.apply(Op::And, Type::Bool, safe, elsewhere);
        }
        self.checks.insert(site, safe);
        // This leaves `reached` alone. `merge_checks` moves loads above a check that may be sure to fail.
        if self.faults_stop {
            self.steps = MAX_STEPS;
            self.learn(condition, true);
        }
    }

    fn branch(&mut self, inst: &Inst) {
        let sides = || inst.regions.iter().zip([true, false]);
        let mut yielded: Vec<Option<Brought>> = vec![None; if self.touches.is_some() { inst.results.len() } else { 0 }];
        for (region, holds) in sides() {
            if region.insts.is_empty() && region.end.jump == Jump::Yield && yielded.is_empty() {
                continue;
            }
            let mark = self.mark();
            self.assume(inst.args[0], holds);
            self.run(region);
            if region.end.jump == Jump::Yield {
                self.bring(&mut yielded, &region.end.args);
            }
            self.forget(mark);
        }
        self.settle(&inst.results, yielded);
        for (region, holds) in sides() {
            if matches!(region.end.jump, Jump::Exit(_)) || (region.end.jump == Jump::Never && self.faults_stop) {
                self.assume(inst.args[0], !holds);
            }
        }
    }

    fn leave(&mut self, label: Label, args: &[Value]) {
        let mut brought = self.exits.remove(&label).unwrap_or_else(|| vec![None; args.len()]);
        self.bring(&mut brought, args);
        self.exits.insert(label, brought);
        if self.touches.is_some() {
            let earlier: NodeId = self.arrivals.get(&label).copied().unwrap_or(self.reached);
            let any: NodeId = self.apply(Op::Or, Type::Bool, earlier, self.reached);
            self.arrivals.insert(label, any);
        }
    }

    /// Joins what this path passes for each result with what the earlier paths did.
    fn bring(&mut self, brought: &mut [Option<Brought>], args: &[Value]) {
        for (so_far, &arg) in brought.iter_mut().zip(args) {
            if is_integral(self.ty(arg)) {
                let own = Brought(self.afresh(arg), self.reached);
                *so_far = Some(so_far.map_or(own, |other| self.either(other, own)));
            }
        }
    }

    /// A section of a launch often takes only one of two paths, such as that for the interior of a stencil. A whole
    /// launch seldom does, so the proofs of checks save the nodes for that.
    fn either(&mut self, Brought(a, takes_a): Brought, Brought(b, takes_b): Brought) -> Brought {
        let both: NodeId = self.rule(Rule::Join, a, b);
        if self.touches.is_none() {
            return Brought(both, takes_a);
        }
        let given_a: NodeId = self.derived(Rule::Choice, [both, a, takes_b]);
        Brought(self.derived(Rule::Choice, [given_a, b, takes_a]), self.apply(Op::Or, Type::Bool, takes_a, takes_b))
    }

    fn settle(&mut self, results: &[Value], brought: Vec<Option<Brought>>) {
        self.epoch += u64::from(!brought.is_empty());
        for (result, brought) in results.iter().zip(brought) {
            self.settled[result.index()] = brought.map(|Brought(node, _)| node);
        }
    }

    fn labelled(&mut self, label: Label, inst: &Inst) {
        let (mark, body) = (self.mark(), &inst.regions[0]);
        if inst.kind == Kind::Block(label) {
            self.run(body);
            if body.end.jump == Jump::Yield {
                self.leave(label, &body.end.args);
            }
        } else {
            self.repeat(&inst.args, body);
        }
        self.forget(mark);
        // A work-item that goes on after a fault may get here by no exit.
        let has_dead_ends = |inst: &Inst| inst.regions.iter().any(|region| region.end.jump == Jump::Never);
        if let Some(arrives) = self.arrivals.remove(&label)
            && inst.kind == Kind::Block(label)
            && (self.faults_stop || !inst.is_or_contains(&has_dead_ends))
        {
            self.reached = self.apply(Op::And, Type::Bool, self.reached, arrives);
        }
        let brought: Vec<Option<Brought>> = self.exits.remove(&label).unwrap_or_default();
        self.settle(&inst.results, brought);
        self.epoch += 1;
    }

    fn repeat(&mut self, firsts: &[Value], body: &Region) {
        let nexts = if body.end.jump == Jump::Yield { &body.end.args[..] } else { firsts };
        let mut guessed = Vec::new();
        for ((&own, &first), &next) in body.params.iter().zip(firsts).zip(nexts) {
            let (ty, (trend, step)) = (self.ty(own), self.trend(own, next));
            if !ty.is_int() {
                continue;
            }
            let counts = trend == Trend::Rising
                && [first, step].map(|it| self.definitions.values.bits(it)) == [Some(0), Some(1)];
            if let Some(last) = counts.then(|| self.last_count(own, body)).flatten() {
                self.steps = MAX_STEPS;
                self.order(own, last, Sign::Unsigned, 0);
                continue;
            }
            let (first, step, index) = (self.afresh(first), self.afresh(step), self.proof.variables.len());
            let node = self.node(Node::Variable(index));
            self.proof.variables.push((Variable { trend, first, step, next: first, repeats: first }, node));
            guessed.push((index, own, next, node));
        }
        guessed.iter().for_each(|&(_, own, _, node)| self.settled[own.index()] = Some(node));
        self.epoch += 1;
        self.run(body);
        for (index, _, next, _) in guessed {
            let next = self.afresh(next);
            let variable = &mut self.proof.variables[index].0;
            (variable.next, variable.repeats) = (next, self.reached);
        }
    }

    /// Returns the trend of a loop variable and, if it rises, its step.
    fn trend(&self, own: Value, next: Value) -> (Trend, Value) {
        let is_negative =
            |step: Value| self.definitions.values.bits(step).is_some_and(|it| it > self.ty(step).mask() / 2);
        match self.definitions.get(next) {
            Definition::Op(Op::Add, [a, b, _]) if a == own && is_negative(b) => (Trend::Falling, own),
            Definition::Op(Op::Add, [a, b, _]) if a == own || b == own => (Trend::Rising, if a == own { b } else { a }),
            Definition::Op(Op::Sub | Op::UShr | Op::SShr | Op::UDiv | Op::SDiv, [a, ..]) if a == own => {
                (Trend::Falling, own)
            }
            _ => (Trend::Unknown, own),
        }
    }

    /// Finds a loop-invariant value such that the loop ends in the iteration where `counter` equals it.
    fn last_count(&self, counter: Value, body: &Region) -> Option<Value> {
        let mut exits =
            body.insts.iter().filter(|it| it.kind == Kind::If && matches!(it.regions[0].end.jump, Jump::Exit(_)));
        let Definition::Op(Op::Eq, [a, b, _]) = self.definitions.get(exits.next_back()?.args[0]) else { return None };
        let last = if a == counter { b } else { (b == counter).then_some(a)? };
        let defines =
            |inst: &Inst| inst.results.contains(&last) || inst.regions.iter().any(|it| it.params.contains(&last));
        (!body.params.contains(&last) && !body.contains(&defines)).then_some(last)
    }
}
