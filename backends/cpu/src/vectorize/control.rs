//! Control flow: jumps where the lanes agree, and masks where they may not.

use super::Vectorizer;
use crate::code::{Label, Node, Value, Variable};
use crate::kernel::{Inst, Kind, Region, Shape, gives_up, is_rare};
use falx_ir::{self as ir, Jump, Op, Type};

/// The most operations in an arm that runs without a test of whether any lane takes it.
const CHEAP_ARM: usize = 12;
/// How deeply the branches that get a copy of one arm may nest, and the most instructions in such an arm.
const COPIES: usize = 3;
const COPIED_ARM: usize = 400;

/// The variables in which the lanes that exit a construct leave its results.
#[derive(Clone)]
pub(super) struct Target {
    label: Label,
    results: Vec<(ir::Value, Variable)>,
    /// The mask of the lanes that have arrived, or `None` if every lane that entered will arrive.
    arrived: Option<Variable>,
    /// The number of loops round the construct, or `None` once code has been made for its first exit.
    awaits_first: Option<usize>,
}

impl Vectorizer<'_> {
    pub(super) fn insts(&mut self, insts: &[Inst]) {
        insts.iter().for_each(|inst| self.inst(inst));
    }

    /// If the region is the body of a loop, the caller passes on the values that it yields.
    pub(super) fn region(&mut self, region: &Region) {
        let saves = self.saves;
        self.insts(&region.insts);
        match region.end.jump {
            Jump::Exit(label) => self.exit(label, &region.end.args, self.mask),
            Jump::Never if !gives_up(region) => self.b.push(Node::Exit(self.done)),
            _ => {}
        }
        self.saves = saves;
    }

    fn variable_for(&mut self, value: ir::Value) -> (ir::Value, Variable) {
        (value, self.b.variable(self.kernel.ty(value), self.is_vector(value)))
    }

    fn clear(&mut self, variable: Variable) {
        let zero = self.b.constant(self.b.code.variables[variable.0].0, 0);
        let zeros = self.b.splat(zero);
        self.b.set(variable, zeros);
    }

    fn fetch(&mut self, variables: &[(ir::Value, Variable)]) {
        for &(value, variable) in variables {
            self.values.insert(value, self.b.get(variable));
        }
    }

    pub(super) fn construct(&mut self, construct: &Inst, name: ir::Label) {
        let (flow, label, entered) = (self.shapes.flow(name), self.b.label(), self.mask);
        let results: Vec<_> = construct.results.iter().map(|&result| self.variable_for(result)).collect();
        let arrived = flow.thins.then(|| self.b.variable(Type::Bool, true));
        let target = Target { label, results: results.clone(), arrived, awaits_first: Some(self.loops) };
        self.targets.insert(name, target);
        if flow.gathers {
            let vectors = results.iter().filter(|result| self.is_vector(result.0)).map(|result| result.1);
            vectors.chain(arrived).collect::<Vec<_>>().into_iter().for_each(|variable| self.clear(variable));
            self.resumes.push(label);
        }
        if construct.kind.is_loop() {
            self.repeat(construct, label, flow.gathers || flow.thins);
        } else {
            self.b.open();
            if matches!(construct.kind, Kind::If { .. }) {
                self.branch(construct)
            } else {
                self.region(&construct.regions[0])
            }
            self.b.close_block(label);
        }
        self.resumes.pop_if(|_| flow.gathers);
        self.mask = arrived.map(|arrived| self.b.get(arrived)).or(entered);
        if let (true, true, Some(mask), Some(&resume)) = (flow.gathers, flow.thins, self.mask, self.resumes.last()) {
            let goes_on = self.b.any(mask);
            self.b.exit_unless(goes_on, resume);
        }
        self.fetch(&results);
    }

    /// Makes the active lanes exit. The results are written under the mask `written`, which must include the active
    /// lanes and no lane that has exited before.
    fn exit(&mut self, label: ir::Label, args: &[ir::Value], written: Option<Value>) {
        let gathers = self.shapes.flow(label).gathers;
        let target = self.targets[&label].clone();
        self.targets.entry(label).and_modify(|target| target.awaits_first = None);
        // The first lanes to arrive may write over the others, which will write their own values later or never arrive.
        let is_alone = !gathers || target.awaits_first == Some(self.loops);
        for (&arg, &(result, variable)) in args.iter().zip(&target.results) {
            let mut value = self.held_like(arg, result);
            if let Some(mask) = written.filter(|_| !is_alone) {
                let others = self.b.get(variable);
                value = self.b.op(Op::Select, &[mask, value, others]);
            }
            self.b.set(variable, value);
        }
        if let Some(arrived) = target.arrived {
            let mut lanes = self.b.or_all_lanes(self.mask);
            if !is_alone {
                let others = self.b.get(arrived);
                lanes = self.b.op(Op::Or, &[others, lanes]);
            }
            self.b.set(arrived, lanes);
        }
        self.b.push(Node::Exit(self.resumes.last().copied().filter(|_| gathers).unwrap_or(target.label)));
    }

    /// A lane that has left never looks at the loop's variables again, so they need no blending.
    fn repeat(&mut self, repeat: &Inst, label: Label, loses_lanes: bool) {
        let variables: Vec<_> = repeat.regions[0].params.iter().map(|&variable| self.variable_for(variable)).collect();
        let active = loses_lanes.then(|| self.b.variable(Type::Bool, true));
        let assign = |this: &mut Self, args: &[ir::Value]| {
            for (&arg, &(like, variable)) in args.iter().zip(&variables) {
                let value = this.held_like(arg, like);
                this.b.set(variable, value);
            }
            if let Some(active) = active {
                let lanes = this.b.or_all_lanes(this.mask);
                this.b.set(active, lanes);
            }
        };
        assign(self, &repeat.args);
        self.b.open_loop();
        self.loops += 1;
        self.fetch(&variables);
        self.mask = active.map(|active| self.b.get(active)).or(self.mask);
        self.region(&repeat.regions[0]);
        if repeat.regions[0].end.jump == Jump::Yield {
            assign(self, &repeat.regions[0].end.args);
        }
        self.loops -= 1;
        self.b.close_loop(label);
    }

    /// The code for an arm that all the active lanes take.
    fn whole_arm(&mut self, arm: &Region, before: impl FnOnce(&mut Self)) -> Vec<Node> {
        let entered = self.mask;
        self.b.open();
        before(self);
        self.region(arm);
        self.mask = entered;
        self.b.close()
    }

    fn branch(&mut self, branch: &Inst) {
        let (condition, arms) = (branch.args[0], &branch.regions);
        if self.shapes.value(condition) == Shape::UNIFORM {
            let node = Node::If(self.held(condition), [0, 1].map(|k| self.whole_arm(&arms[k], |_| ())));
            return self.b.push(node);
        }
        let lanes = self.vector(condition);
        let sizes = [0, 1].map(|k| if is_rare(&arms[k]) { 0 } else { 1 + arms[k].count(|it| it.kind != Kind::GiveUp) });
        let (usual, truth) = if sizes[0] >= sizes[1] { (0, true) } else { (1, false) };
        let is_sure = self.surely(lanes, truth);
        if !self.shapes.diverges(branch) {
            let is_sure = is_sure.unwrap_or_else(|| self.in_all_active_lanes(lanes, truth));
            let first = self.whole_arm(&arms[usual], |_| ());
            let second = self.whole_arm(&arms[1 - usual], |this| this.expect(condition, !truth));
            return self.b.push(Node::If(is_sure, [first, second]));
        }
        let is_worth_a_copy = is_rare(&arms[1 - usual]) || !is_cheap(&arms[usual]);
        match is_sure.filter(|_| is_worth_a_copy && self.copies < COPIES && sizes[usual] <= COPIED_ARM) {
            None => self.masked_arms(lanes, arms),
            Some(is_sure) => {
                let outer = self.copies;
                self.copies += 1;
                let first = self.whole_arm(&arms[usual], |_| ());
                self.copies = COPIES;
                self.b.open();
                if is_rare(&arms[1 - usual]) {
                    self.b.push(Node::Rare);
                }
                self.masked_arms(lanes, arms);
                let second = self.b.close();
                self.copies = outer;
                self.b.push(Node::If(is_sure, [first, second]));
            }
        }
    }

    fn masked_arms(&mut self, condition: Value, arms: &[Region]) {
        let entered = self.mask;
        for (k, arm) in arms.iter().enumerate() {
            let takes = if k == 0 { condition } else { self.b.not(condition) };
            let (mask, label) = (self.b.within(entered, takes), self.b.label());
            let is_wanted = (!is_cheap(arm)).then(|| self.b.any(mask));
            self.mask = Some(mask);
            self.resumes.push(label);
            self.b.open();
            self.b.open();
            match (arm.end.jump, k, is_wanted) {
                // The lanes that stay will bring their own results later, so the blend need not wait for the condition.
                (Jump::Exit(target), 0, None) => {
                    self.insts(&arm.insts);
                    self.exit(target, &arm.end.args, entered);
                }
                _ => self.region(arm),
            }
            let always = self.b.constant(Type::Bool, 1);
            self.b.close_if(is_wanted.unwrap_or(always));
            self.b.close_block(label);
            self.resumes.pop();
        }
    }
}

/// Whether an arm is short, and harmless with no lane active.
fn is_cheap(arm: &Region) -> bool {
    let is_harmless = |inst: &Inst| matches!(inst.kind, Kind::Op(op) | Kind::SpeculativeExtend(op) if !op.divides());
    matches!(arm.end.jump, Jump::Exit(_)) && arm.insts.len() <= CHEAP_ARM && arm.insts.iter().all(is_harmless)
}
