//! Blocks, branches and variables.

use cranelift_codegen::ir::condcodes::{CondCode, IntCC};
use cranelift_codegen::ir::{self, InstBuilder};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Emitter, Parts, register_type, scalar_type};
use crate::code::{Code, Kind, Label, Node, Value, Variable, walk};
use falx_ir::{Op, Type};

/// How many levels of `And` and `Or` in a condition become branches of their own.
const SHORT_CIRCUITS: usize = 3;

type Registers = SmallVec<[cranelift_frontend::Variable; 4]>;

/// Cranelift keeps a table of blocks for each of its variables, so a variable is reused after its last mention.
pub(super) struct Variables {
    mentions: Vec<usize>,
    held: Vec<Registers>,
    free: FxHashMap<ir::Type, Vec<cranelift_frontend::Variable>>,
}

impl Variables {
    pub fn of(code: &Code) -> Self {
        let mut mentions = vec![0; code.variables.len()];
        walk(&code.body, &mut |node| {
            if let &Node::Inst(value) = node
                && let Kind::Get(variable) | Kind::Set(variable) = code[value].kind
            {
                mentions[variable.0] += 1;
            }
        });
        Self { held: vec![Registers::new(); mentions.len()], mentions, free: FxHashMap::default() }
    }
}

/// For each value, whether it is emitted where it is defined. A condition that only branches use is emitted at each
/// branch, so that it fuses with the jump.
pub(super) fn made_in_place(code: &Code) -> Vec<bool> {
    fn branch(code: &Code, condition: Value, depth: usize, is_made: &mut [bool]) {
        let inst = &code[condition];
        match inst.kind {
            Kind::Op(Op::Not) => branch(code, inst.args[0], depth, is_made),
            Kind::Op(Op::And | Op::Or) if depth > 0 => {
                inst.args.iter().for_each(|&arg| branch(code, arg, depth - 1, is_made))
            }
            Kind::Op(op) if op.is_test() => {}
            _ => is_made[condition.0] = true,
        }
    }
    let mut is_made = vec![false; code.insts.len()];
    walk(&code.body, &mut |node| match *node {
        Node::If(condition, _) => branch(code, condition, SHORT_CIRCUITS, &mut is_made),
        Node::Inst(value) => {
            let is_logic =
                matches!(code[value].kind, Kind::Op(op) if op.is_test() || matches!(op, Op::Not | Op::And | Op::Or));
            is_made[value.0] |= !is_logic || code[value].ty != Type::Bool || code[value].is_vector;
        }
        _ => {}
    });
    for (k, inst) in code.insts.iter().enumerate().rev() {
        if is_made[k] {
            inst.args.iter().for_each(|arg| is_made[arg.0] = true);
        }
    }
    is_made
}

impl Emitter<'_> {
    fn mention(&mut self, variable: Variable, is_read: bool) -> Registers {
        let (ty, is_vector) = self.code.variables[variable.0];
        let (ty, count) = if is_vector { (register_type(ty), self.registers(ty)) } else { (scalar_type(ty), 1) };
        let (held, free) = (&mut self.variables.held[variable.0], self.variables.free.entry(ty).or_default());
        while held.len() < count {
            held.push(free.pop().unwrap_or_else(|| self.b.declare_var(ty)));
        }
        self.variables.mentions[variable.0] -= 1;
        // A variable that is last set, and not read, is one that a loop carries into its next turn.
        if self.variables.mentions[variable.0] == 0 && is_read {
            free.extend(held.iter().copied());
        }
        held.clone()
    }

    pub(super) fn get(&mut self, variable: Variable) -> Parts {
        self.mention(variable, true).into_iter().map(|register| self.b.use_var(register)).collect()
    }

    pub(super) fn set(&mut self, variable: Variable, value: Value) {
        for (register, part) in self.mention(variable, false).into_iter().zip(self.parts(value)) {
            self.b.def_var(register, part);
        }
    }

    pub(super) fn block(&mut self) -> ir::Block {
        let block = self.b.create_block();
        if self.is_rare {
            self.b.set_cold_block(block);
        }
        block
    }

    /// Goes on in a block that nothing more will jump to.
    pub(super) fn enter(&mut self, block: ir::Block) {
        self.b.seal_block(block);
        self.b.switch_to_block(block);
    }

    /// The block after a construct. It is not marked cold here, since a rare exit may lead to a usual block.
    fn after(&mut self, label: Label) -> ir::Block {
        *self.exits[label.0].get_or_insert_with(|| self.b.create_block())
    }

    /// Returns whether control reaches the end of the nodes.
    pub(super) fn nodes(&mut self, nodes: &[Node]) -> bool {
        let was_rare = self.is_rare;
        let goes_on = nodes.iter().all(|node| self.node(node));
        self.is_rare = was_rare;
        goes_on
    }

    fn node(&mut self, node: &Node) -> bool {
        match node {
            Node::Inst(value) if self.is_made[value.0] => self.inst(*value),
            Node::Inst(_) => {}
            Node::Rare => {
                self.is_rare = true;
                let block = self.block();
                self.b.ins().jump(block, &[]);
                self.enter(block);
            }
            Node::Exit(label) => {
                let after = self.after(*label);
                self.b.ins().jump(after, &[]);
                return false;
            }
            Node::If(condition, arms) => return self.branch(*condition, arms),
            Node::Block(label, body) => {
                self.nesting[label.0] = self.loops;
                let goes_on = self.nodes(body);
                return self.meet(self.exits[label.0], goes_on);
            }
            Node::Loop(label, body) => {
                self.nesting[label.0] = self.loops;
                let header = self.block();
                self.b.ins().jump(header, &[]);
                self.b.switch_to_block(header);
                self.loops += 1;
                if self.nodes(body) {
                    self.b.ins().jump(header, &[]);
                }
                self.loops -= 1;
                self.b.seal_block(header);
                return self.meet(self.exits[label.0], false);
            }
        }
        true
    }

    /// Joins the current path, if it goes on, with those that have jumped to a block.
    fn meet(&mut self, block: Option<ir::Block>, goes_on: bool) -> bool {
        let Some(block) = block else { return goes_on };
        if goes_on {
            self.b.ins().jump(block, &[]);
        }
        if self.is_rare {
            self.b.set_cold_block(block);
        }
        self.enter(block);
        true
    }

    fn branch(&mut self, condition: Value, arms: &[Vec<Node>; 2]) -> bool {
        if let Some(bits) = self.code.bits(condition) {
            return self.nodes(&arms[usize::from(bits == 0)]);
        }
        let starts = arms.each_ref().map(|arm| {
            let start = self.block();
            if matches!(arm.first(), Some(Node::Rare)) {
                self.b.set_cold_block(start);
            }
            start
        });
        let is_aside = |arm: &[Node]| match arm {
            [Node::Rare, ..] => true,
            [.., Node::Exit(label)] => self.nesting[label.0] < self.loops,
            _ => false,
        };
        let usual = starts[usize::from(is_aside(&arms[0]) && !is_aside(&arms[1]))];
        self.test(condition, starts, usual, SHORT_CIRCUITS);
        let mut join = None;
        let mut goes_on = false;
        for (arm, start) in arms.iter().zip(starts) {
            if goes_on {
                let join = *join.insert(self.b.create_block());
                self.b.ins().jump(join, &[]);
            }
            self.enter(start);
            goes_on = self.nodes(arm);
        }
        self.meet(join, goes_on)
    }

    /// `usual` is the one of the two blocks that should come next.
    fn test(&mut self, condition: Value, [yes, no]: [ir::Block; 2], usual: ir::Block, depth: usize) {
        let inst = &self.code[condition];
        match inst.kind {
            Kind::Op(Op::Not) => self.test(inst.args[0], [no, yes], usual, depth),
            Kind::Op(op @ (Op::And | Op::Or)) if depth > 0 => {
                let second = self.block();
                self.test(inst.args[0], if op == Op::And { [second, no] } else { [yes, second] }, second, depth - 1);
                self.enter(second);
                self.test(inst.args[1], [yes, no], usual, depth - 1);
            }
            // Cranelift puts a branch's second target first, and its register allocator finds loops by that order.
            _ => {
                let (truth, other) = if usual == yes { (false, no) } else { (true, yes) };
                let condition = self.fresh_condition(condition, truth);
                self.b.ins().brif(condition, other, &[], usual, &[]);
            }
        }
    }

    /// Emits a test of whether a condition is `truth`, in a form that Cranelift fuses with the branch.
    fn fresh_condition(&mut self, condition: Value, truth: bool) -> ir::Value {
        let inst = &self.code[condition];
        if let Kind::Op(op) = inst.kind
            && op.is_test()
        {
            let args = [0, 1].map(|k| self.scalar(inst.args[k]));
            return self.comparison(op, args, truth);
        }
        let condition = self.scalar(condition);
        if truth {
            return condition;
        }
        let source = self.b.func.dfg.value_def(condition).inst().map(|inst| self.b.func.dfg.insts[inst]);
        match source {
            Some(ir::InstructionData::IntCompare { cond, args: [a, b], .. }) => {
                self.b.ins().icmp(cond.complement(), a, b)
            }
            _ => self.b.ins().icmp_imm_u(IntCC::Equal, condition, 0),
        }
    }
}
