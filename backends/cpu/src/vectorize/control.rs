//! Control flow: jumps where the lanes agree, and masks where they may not.

use super::Vectorizer;
use crate::code::{Label, Node, Value, Variable};
use crate::kernel::{self, Construct, End, Form, Kind, Region, Shape};
use crate::op::{Op, Type};

/// The most operations in an arm that runs without asking whether any lane wants it.
const CHEAP_ARM: usize = 12;
/// How deeply the branches that get a copy of one arm may nest, and the most nodes in such an arm.
const COPIES: usize = 3;
const COPIED_ARM: usize = 400;

/// Where the lanes that leave a construct put what they bring.
#[derive(Clone)]
pub(super) struct Target {
    label: Label,
    results: Vec<(kernel::Value, Variable)>,
    /// The lanes that have arrived, unless those are bound to be all that entered.
    arrived: Option<Variable>,
    /// The number of loops round the construct, until the first exit in the text has been made.
    awaits_first: Option<usize>,
}

impl Vectorizer<'_> {
    pub(super) fn nodes(&mut self, nodes: &[kernel::Node]) {
        for node in nodes {
            match node {
                kernel::Node::Inst(inst) => self.inst(inst),
                kernel::Node::Construct(construct) => self.construct(construct),
            }
        }
    }

    /// The end of a loop's body is left to the loop.
    pub(super) fn region(&mut self, region: &Region) {
        let saves = self.saves;
        self.nodes(&region.nodes);
        match &region.end {
            End::Exit(label, args) => self.exit(*label, args, self.mask),
            End::Continue(_) => {}
            End::Stop => self.b.push(Node::Exit(self.done)),
            End::GiveUp => self.give_up(),
        }
        self.saves = saves;
    }

    fn active_lanes(&mut self) -> Value {
        let yes = self.b.constant(Type::Bool, 1);
        self.mask.unwrap_or_else(|| self.b.splat(yes))
    }

    fn variable_for(&mut self, value: kernel::Value) -> (kernel::Value, Variable) {
        (value, self.b.variable(self.kernel.ty(value), self.is_vector(value)))
    }

    fn clear(&mut self, variable: Variable) {
        let zero = self.b.constant(self.b.code.variables[variable.0].0, 0);
        let zeros = self.b.splat(zero);
        self.b.set(variable, zeros);
    }

    fn fetch(&mut self, variables: &[(kernel::Value, Variable)]) {
        for &(value, variable) in variables {
            self.values.insert(value, self.b.get(variable));
        }
    }

    fn construct(&mut self, construct: &Construct) {
        let (flow, label, entered) = (self.shapes.flow(construct.label), self.b.label(), self.mask);
        let results: Vec<_> = construct.results.iter().map(|&result| self.variable_for(result)).collect();
        let arrived = flow.thins.then(|| self.b.variable(Type::Bool, true));
        let target = Target { label, results: results.clone(), arrived, awaits_first: Some(self.loops) };
        self.targets.insert(construct.label, target);
        if flow.gathers {
            let vectors = results.iter().filter(|result| self.is_vector(result.0)).map(|result| result.1);
            vectors.chain(arrived).collect::<Vec<_>>().into_iter().for_each(|variable| self.clear(variable));
            self.resumes.push(label);
        }
        if construct.form == Form::Loop {
            self.repeat(construct, label, flow.gathers || flow.thins);
        } else {
            self.b.open();
            if construct.form == Form::If {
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

    /// The active lanes leave. Results go to the lanes of `written`, which has those and none that has left before.
    fn exit(&mut self, label: kernel::Label, args: &[kernel::Value], written: Option<Value>) {
        let gathers = self.shapes.flow(label).gathers;
        let target = self.targets[&label].clone();
        self.targets.entry(label).and_modify(|target| target.awaits_first = None);
        // The first lanes to arrive may write over the others, which will bring their own values or never come.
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
            let mut lanes = self.active_lanes();
            if !is_alone {
                let others = self.b.get(arrived);
                lanes = self.b.op(Op::Or, &[others, lanes]);
            }
            self.b.set(arrived, lanes);
        }
        self.b.push(Node::Exit(self.resumes.last().copied().filter(|_| gathers).unwrap_or(target.label)));
    }

    /// A lane that has left never looks at the loop's variables again, so they need no blending.
    fn repeat(&mut self, repeat: &Construct, label: Label, loses_lanes: bool) {
        let variables: Vec<_> = repeat.variables.iter().map(|&variable| self.variable_for(variable)).collect();
        let active = loses_lanes.then(|| self.b.variable(Type::Bool, true));
        let assign = |this: &mut Self, args: &[kernel::Value]| {
            for (&arg, &(like, variable)) in args.iter().zip(&variables) {
                let value = this.held_like(arg, like);
                this.b.set(variable, value);
            }
            if let Some(active) = active {
                let lanes = this.active_lanes();
                this.b.set(active, lanes);
            }
        };
        assign(self, &repeat.args);
        self.b.open_loop();
        self.loops += 1;
        self.fetch(&variables);
        self.mask = active.map(|active| self.b.get(active)).or(self.mask);
        self.region(&repeat.regions[0]);
        if let End::Continue(args) = &repeat.regions[0].end {
            assign(self, args);
        }
        self.loops -= 1;
        self.b.close_loop(label);
    }

    /// The nodes of an arm that all the active lanes take.
    fn whole_arm(&mut self, arm: &Region, before: impl FnOnce(&mut Self)) -> Vec<Node> {
        let entered = self.mask;
        self.b.open();
        before(self);
        self.region(arm);
        self.mask = entered;
        self.b.close()
    }

    fn branch(&mut self, branch: &Construct) {
        let (condition, arms) = (branch.args[0], &branch.regions);
        if self.shapes.value(condition) == Shape::UNIFORM {
            let node = Node::If(self.held(condition), [0, 1].map(|k| self.whole_arm(&arms[k], |_| ())));
            return self.b.push(node);
        }
        let lanes = self.vector(condition);
        let sizes = [0, 1].map(|k| if arms[k].is_rare() { 0 } else { 1 + arms[k].size() });
        let (usual, truth) = if sizes[0] >= sizes[1] { (0, true) } else { (1, false) };
        let is_sure = self.surely(lanes, truth);
        if !self.shapes.diverges(branch) {
            let is_sure = is_sure.unwrap_or_else(|| self.in_all_active_lanes(lanes, truth));
            let first = self.whole_arm(&arms[usual], |_| ());
            let second = self.whole_arm(&arms[1 - usual], |this| this.expect(condition, !truth));
            return self.b.push(Node::If(is_sure, [first, second]));
        }
        let is_worth_a_copy = arms[1 - usual].is_rare() || !is_cheap(&arms[usual]);
        match is_sure.filter(|_| is_worth_a_copy && self.copies < COPIES && sizes[usual] <= COPIED_ARM) {
            None => self.masked_arms(lanes, arms),
            Some(is_sure) => {
                let outer = self.copies;
                self.copies += 1;
                let first = self.whole_arm(&arms[usual], |_| ());
                self.copies = COPIES;
                self.b.open();
                if arms[1 - usual].is_rare() {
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
            match (&arm.end, k, is_wanted) {
                // The lanes that stay will bring their own results later, so the blend need not wait for the condition.
                (End::Exit(target, args), 0, None) => {
                    self.nodes(&arm.nodes);
                    self.exit(*target, args, entered);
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
    let is_harmless = |node: &kernel::Node| match node {
        kernel::Node::Inst(inst) => matches!(inst.kind, Kind::Op(op) if !op.divides()),
        kernel::Node::Construct(_) => false,
    };
    matches!(arm.end, End::Exit(..)) && arm.nodes.len() <= CHEAP_ARM && arm.nodes.iter().all(is_harmless)
}
