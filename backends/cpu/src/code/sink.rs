//! Code sinking: moves a pure instruction into the only arm that uses it, or copies it into each rare path that does.

use smallvec::SmallVec;

use super::{Code, Kind, Node, Value};

/// The most rare paths that get a copy of one instruction.
const COPIES: usize = 16;

/// A list of nodes, or the rare end of one.
struct Scope {
    parent: usize,
    depth: usize,
    loops: usize,
    /// The outermost rare scope that it is in.
    rare: Option<usize>,
    /// The instructions that move to its start, in reverse order.
    sunk: Vec<Value>,
}

#[derive(Clone, Default)]
struct Uses {
    /// The innermost scope that holds all the uses.
    all: Option<usize>,
    rare: SmallVec<[usize; 2]>,
    has_usual: bool,
}

struct Sinker<'c> {
    code: &'c Code,
    scopes: Vec<Scope>,
    uses: Vec<Uses>,
    has_moved: Vec<bool>,
}

impl Code {
    /// Afterwards several nodes may define one value. A use takes the nearest definition before it.
    pub(super) fn sink(&mut self) {
        let (mut body, count) = (std::mem::take(&mut self.body), self.insts.len());
        let root = Scope { parent: 0, depth: 0, loops: 0, rare: None, sunk: Vec::new() };
        let (uses, has_moved) = (vec![Uses::default(); count], vec![false; count]);
        let mut sinker = Sinker { code: self, scopes: vec![root], uses, has_moved };
        sinker.plan(&body, 0, false);
        sinker.rebuild(&mut body, &mut 0);
        self.body = body;
    }
}

fn rare_start(nodes: &[Node]) -> Option<usize> {
    nodes.iter().position(|node| matches!(node, Node::Rare))
}

impl Sinker<'_> {
    fn open(&mut self, parent: usize, is_loop: bool, is_rare: bool) -> usize {
        let (outer, own) = (&self.scopes[parent], self.scopes.len());
        let (depth, loops, rare) = (outer.depth + 1, outer.loops + usize::from(is_loop), outer.rare);
        self.scopes.push(Scope { parent, depth, loops, rare: rare.or(is_rare.then_some(own)), sunk: Vec::new() });
        own
    }

    fn note_use(&mut self, value: Value, scope: usize) {
        let uses = &mut self.uses[value.0];
        let (mut a, mut b) = (uses.all.unwrap_or(scope), scope);
        while a != b {
            let deeper = if self.scopes[a].depth > self.scopes[b].depth { &mut a } else { &mut b };
            *deeper = self.scopes[*deeper].parent;
        }
        uses.all = Some(a);
        match self.scopes[scope].rare {
            Some(rare) if uses.rare.contains(&rare) => {}
            Some(rare) if uses.rare.len() < COPIES => uses.rare.push(rare),
            _ => uses.has_usual = true,
        }
    }

    /// Walks backwards, so that it meets all the uses of a value before its definition.
    fn plan(&mut self, nodes: &[Node], parent: usize, is_loop: bool) {
        let usual = self.open(parent, is_loop, false);
        let rare = rare_start(nodes).map(|start| (start, self.open(usual, false, true)));
        for (k, node) in nodes.iter().enumerate().rev() {
            let scope = rare.filter(|&(start, _)| k > start).map_or(usual, |(_, rare)| rare);
            node.regions().iter().for_each(|inner| self.plan(inner, scope, matches!(node, Node::Loop(..))));
            match *node {
                Node::If(condition, _) => self.note_use(condition, scope),
                Node::Inst(value) => self.place(value, scope),
                _ => {}
            }
        }
    }

    fn place(&mut self, value: Value, scope: usize) {
        let (inst, uses) = (&self.code[value], std::mem::take(&mut self.uses[value.0]));
        let is_pure = matches!(
            inst.kind,
            Kind::Op(_) | Kind::Ramp(_) | Kind::Pack | Kind::Lane(_) | Kind::Any | Kind::All | Kind::Bits
        ) || matches!(inst.kind, Kind::Permute | Kind::Interleave { .. } | Kind::Refill);
        let mut homes = uses.rare;
        if !is_pure || uses.has_usual || self.scopes[scope].rare.is_some() {
            let mut home = uses.all.filter(|_| is_pure).unwrap_or(scope);
            while self.scopes[home].loops > self.scopes[scope].loops {
                home = self.scopes[home].parent;
            }
            homes = [home][..].into();
        }
        self.has_moved[value.0] = homes[..] != [scope];
        for home in homes {
            self.scopes[home].sunk.extend(self.has_moved[value.0].then_some(value));
            inst.args.iter().for_each(|&arg| self.note_use(arg, home));
        }
    }

    /// Meets the scopes in the same order as `plan`. `last` is the index of the last scope that was met.
    fn rebuild(&mut self, nodes: &mut Vec<Node>, last: &mut usize) {
        nodes.retain(|node| !matches!(node, Node::Inst(value) if self.has_moved[value.0]));
        let (usual, rare) = (*last + 1, rare_start(nodes));
        *last = usual + usize::from(rare.is_some());
        for node in nodes.iter_mut().rev() {
            node.regions_mut().iter_mut().for_each(|inner| self.rebuild(inner, last));
        }
        for (at, scope) in rare.map(|start| (start + 1, usual + 1)).into_iter().chain([(0, usual)]) {
            nodes.splice(at..at, self.scopes[scope].sunk.drain(..).rev().map(Node::Inst));
        }
    }
}
