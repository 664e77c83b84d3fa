//! Blocks and branches.

use super::super::function::{Block, End, Heat};
use super::Selector;
use super::conditions::Test;
use super::variables::Join;
use crate::code::{Label, Node, Value};
use falx_ir::Op;

/// How many levels of `And` and `Or` in a condition become branches of their own.
const SHORT_CIRCUITS: usize = 3;

impl Selector<'_> {
    pub(super) fn new_block(&mut self) -> usize {
        self.function.blocks.push(Block::default());
        self.function.blocks.len() - 1
    }

    pub(super) fn enter(&mut self, block: usize) {
        self.function.blocks[block].heat = self.heat;
        self.function.order.push(block);
        (self.block, self.last_load, self.unchanged) = (block, None, None);
        self.recent.clear();
        self.stage.clear();
    }

    /// Ends the current block with a jump that passes nothing.
    fn jump(&mut self, target: usize) {
        self.jump_with(target, &[]);
    }

    /// Ends the current block, and returns new blocks for when the test holds and for when it fails.
    pub(super) fn fork(&mut self, test: Test) -> [usize; 2] {
        let targets = [self.new_block(), self.new_block()];
        self.push(true, [test.step]);
        self.function.blocks[self.block].end = End::Branch(test.condition, targets);
        targets
    }

    /// Returns whether control reaches the end of the nodes.
    pub(super) fn nodes(&mut self, nodes: &[Node]) -> bool {
        let heat = self.heat;
        let goes_on = nodes.iter().all(|node| self.node(node));
        self.heat = heat;
        goes_on
    }

    fn node(&mut self, node: &Node) -> bool {
        match node {
            Node::Inst(value) => self.inst(*value),
            Node::Rare => {
                let block = self.new_block();
                self.jump(block);
                self.heat = Heat::Rare;
                self.enter(block);
            }
            Node::Exit(label) => {
                self.exit(*label);
                return false;
            }
            Node::If(condition, arms) => {
                let join = self.join_after(node);
                return self.branch(*condition, arms, join);
            }
            Node::Block(label, body) => {
                self.joins[label.0] = self.join_after(node);
                if self.nodes(body) {
                    self.exit(*label);
                }
                return self.meet_after(*label);
            }
            Node::Loop(label, body) => {
                self.joins[label.0] = self.join_after(node);
                self.repeat(*label, body);
                return self.meet_after(*label);
            }
        }
        true
    }

    fn exit(&mut self, label: Label) {
        let mut join = std::mem::take(&mut self.joins[label.0]);
        self.arrive(&mut join);
        self.joins[label.0] = join;
    }

    fn meet_after(&mut self, label: Label) -> bool {
        let join = std::mem::take(&mut self.joins[label.0]);
        self.meet(join)
    }

    fn repeat(&mut self, label: Label, body: &[Node]) {
        let (header, variables) = (self.new_block(), self.joins[label.0].variables.clone());
        self.jump_with(header, &variables);
        variables.iter().for_each(|&variable| self.make_parameter(variable, header));
        self.enter(header);
        self.function.blocks[header].is_loop_header = true;
        self.depth += 1;
        if self.nodes(body) {
            self.jump_with(header, &variables);
        }
        self.depth -= 1;
    }

    fn heat_of(&self, arm: &[Node]) -> Heat {
        let is_straight = || arm.iter().all(|node| node.regions().is_empty());
        self.heat.max(match arm {
            [Node::Rare, ..] => Heat::Rare,
            [.., Node::Exit(label)] if self.joins[label.0].depth < self.depth && is_straight() => Heat::Aside,
            _ => Heat::Usual,
        })
    }

    fn branch(&mut self, condition: Value, arms: &[Vec<Node>; 2], mut join: Join) -> bool {
        if let Some(bits) = self.code.bits(condition) {
            let goes_on = self.nodes(&arms[usize::from(bits == 0)]);
            return goes_on && {
                self.arrive(&mut join);
                self.meet(join)
            };
        }
        let (starts, heat) = ([self.new_block(), self.new_block()], self.heat);
        let heats = arms.each_ref().map(|arm| self.heat_of(arm));
        self.decide(condition, [0, 1].map(|k| (starts[k], heats[k])), SHORT_CIRCUITS);
        let before = self.variables.snapshot(&join.variables);
        // The allocator takes the blocks up to a loop's last jump back for its body, so the way out of one comes last.
        for k in if heats[0] > heats[1] { [1, 0] } else { [0, 1] } {
            self.variables.restore(&join.variables, before.clone());
            self.heat = heats[k];
            self.enter(starts[k]);
            if self.nodes(&arms[k]) {
                self.arrive(&mut join);
            }
        }
        self.heat = heat;
        self.meet(join)
    }

    /// Goes to the first target if the condition holds, and else to the second.
    fn decide(&mut self, condition: Value, [yes, no]: [(usize, Heat); 2], depth: usize) {
        if let Some(&[inner]) = self.fusible(condition, Op::Not) {
            return self.decide(inner, [no, yes], depth);
        }
        for op in [Op::And, Op::Or] {
            if let Some(&[first, second]) = self.fusible(condition, op).filter(|_| depth > 0) {
                let undecided = (self.new_block(), self.heat);
                self.decide(first, if op == Op::And { [undecided, no] } else { [yes, undecided] }, depth - 1);
                self.enter(undecided.0);
                return self.decide(second, [yes, no], depth - 1);
            }
        }
        // Each edge gets a block, since the allocator needs a place for its moves. Those that stay empty are not encoded.
        let (test, heat) = (self.test(condition), self.heat);
        for (edge, target) in self.fork(test).into_iter().zip([yes, no]) {
            self.heat = target.1;
            self.enter(edge);
            self.jump(target.0);
        }
        self.heat = heat;
    }
}
