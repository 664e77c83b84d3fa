//! Follows control flow, and notes each check and access on the way.

use super::{Brought, MAX_STEPS, Walk, is_integral};
use crate::analysis::formula::{Node, NodeId, Rule, Trend, Variable};
use crate::analysis::reach::Touch;
use falx_ir::analysis::{Definition, Sign};
use falx_ir::{Inst, Jump, Kernel, Kind, Label, Op, Purpose, Region, Site, Space, TileOp, Type, Value};

impl Walk<'_> {
    /// Walks a region. The facts that hold at its end stay in force.
    pub(super) fn run(&mut self, region: &Region) {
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
