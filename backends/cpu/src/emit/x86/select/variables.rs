//! Turns variables into SSA form. Where paths meet, a variable that differs among them becomes a block's parameter.

use regalloc2::VReg;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::super::function::{End, Inst, Reg, Size};
use super::{Parts, Selector, scalar_size};
use crate::code::{Code, Kind, Node, Value, Variable, walk};

/// The registers that hold a variable, or none if it has not been set.
type Held = SmallVec<[Reg; 4]>;

pub(super) struct Variables {
    held: Vec<Held>,
    /// For each construct, by its address, the variables that are set in it and mentioned outside it.
    changed: FxHashMap<*const Node, Vec<Variable>>,
}

/// The paths that meet after a construct.
#[derive(Default)]
pub(super) struct Join {
    pub variables: Vec<Variable>,
    /// The loops round the construct.
    pub depth: usize,
    /// The last block of each path, and what the variables held there.
    arrivals: Vec<(usize, Vec<Held>)>,
}

impl Variables {
    pub fn of(code: &Code) -> Self {
        let (mut mentions, mut position) = (vec![(usize::MAX, 0); code.variables.len()], 0);
        walk(&code.body, &mut |node| {
            position += 1;
            if let &Node::Inst(value) = node
                && let Kind::Get(variable) | Kind::Set(variable) = code[value].kind
            {
                mentions[variable.0] = (mentions[variable.0].0.min(position), position);
            }
        });
        let mut all = Self { held: vec![Held::new(); mentions.len()], changed: FxHashMap::default() };
        all.find_changed(code, &code.body, &mentions, &mut 0);
        all
    }

    /// Returns the variables that the nodes set. `mentions` has the first and the last position of each variable.
    fn find_changed(
        &mut self,
        code: &Code,
        nodes: &[Node],
        mentions: &[(usize, usize)],
        at: &mut usize,
    ) -> Vec<Variable> {
        let mut set = Vec::new();
        for node in nodes {
            *at += 1;
            if let &Node::Inst(value) = node
                && let Kind::Set(variable) = code[value].kind
            {
                set.push(variable);
            } else if !node.regions().is_empty() {
                let start = *at;
                let mut inner: Vec<Variable> =
                    node.regions().iter().flat_map(|inner| self.find_changed(code, inner, mentions, at)).collect();
                inner.retain(|variable| mentions[variable.0].0 < start || mentions[variable.0].1 > *at);
                inner.sort_unstable_by_key(|variable| variable.0);
                inner.dedup();
                set.extend(&inner);
                self.changed.insert(node, inner);
            }
        }
        set
    }

    pub fn snapshot(&self, variables: &[Variable]) -> Vec<Held> {
        variables.iter().map(|variable| self.held[variable.0].clone()).collect()
    }

    pub fn restore(&mut self, variables: &[Variable], snapshot: Vec<Held>) {
        variables.iter().zip(snapshot).for_each(|(variable, held)| self.held[variable.0] = held);
    }
}

impl Selector<'_> {
    fn sizes(&self, variable: Variable) -> SmallVec<[Size; 4]> {
        let (ty, is_vector) = self.code.variables[variable.0];
        if is_vector { smallvec![self.part_size(ty); self.part_count(ty)] } else { smallvec![scalar_size(ty)] }
    }

    /// The registers of a variable at the end of a block. They are made there if it has not been set.
    fn defined(&mut self, variable: Variable, held: &Held, block: usize) -> Held {
        if !held.is_empty() {
            return held.clone();
        }
        let sizes = self.sizes(variable);
        let undefined = |size: Size| {
            let reg = self.fresh(size);
            self.function.blocks[block].insts.push(Inst { undefined: Some(reg.name), ..Inst::default() });
            reg
        };
        sizes.into_iter().map(undefined).collect()
    }

    pub(super) fn get(&mut self, variable: Variable) -> Parts {
        let held = self.variables.held[variable.0].clone();
        self.defined(variable, &held, self.block).into_iter().map(Into::into).collect()
    }

    pub(super) fn set(&mut self, variable: Variable, value: Value) {
        self.variables.held[variable.0] = self.registers(value);
    }

    pub(super) fn join_after(&mut self, construct: &Node) -> Join {
        let variables = self.variables.changed.remove(&std::ptr::from_ref(construct)).unwrap_or_default();
        Join { variables, depth: self.depth, arrivals: Vec::new() }
    }

    /// Ends the current block on the way to a join.
    pub(super) fn arrive(&self, join: &mut Join) {
        join.arrivals.push((self.block, self.variables.snapshot(&join.variables)));
    }

    /// Goes on where the paths meet. Returns `false` if none arrives.
    pub(super) fn meet(&mut self, join: Join) -> bool {
        let Some((_, first)) = join.arrivals.first() else { return false };
        let (block, mut args) = (self.new_block(), vec![Vec::new(); join.arrivals.len()]);
        for (k, &variable) in join.variables.iter().enumerate() {
            if join.arrivals.iter().all(|(_, held)| held[k] == first[k]) {
                self.variables.held[variable.0] = first[k].clone();
                continue;
            }
            for ((from, held), args) in join.arrivals.iter().zip(&mut args) {
                args.extend(self.defined(variable, &held[k], *from).iter().map(|reg| reg.name));
            }
            self.make_parameter(variable, block);
        }
        for ((from, _), args) in join.arrivals.iter().zip(args) {
            self.function.blocks[*from].end = End::Jump(block, args);
        }
        self.enter(block);
        true
    }

    pub(super) fn make_parameter(&mut self, variable: Variable, block: usize) {
        let held: Held = self.sizes(variable).into_iter().map(|size| self.fresh(size)).collect();
        self.function.blocks[block].params.extend(held.iter().map(|reg| reg.name));
        self.variables.held[variable.0] = held;
    }

    /// Ends the current block with a jump to one that has these variables as its parameters.
    pub(super) fn jump_with(&mut self, target: usize, variables: &[Variable]) {
        let mut args: Vec<VReg> = Vec::new();
        for (&variable, held) in variables.iter().zip(self.variables.snapshot(variables)) {
            args.extend(self.defined(variable, &held, self.block).iter().map(|reg| reg.name));
        }
        self.function.blocks[self.block].end = End::Jump(target, args);
    }
}
