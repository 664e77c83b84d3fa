//! The control flow of a structured function, as a tree.

use crate::error::{Result, unsupported};
use crate::{BlockId, Function, Instruction, Merge, Terminator, ValueId};

/// How deeply constructs may nest, so that whatever walks a tree can recurse.
pub const MAX_NESTING: usize = 2048;

/// Steps that run in order.
#[derive(Clone, Debug)]
pub struct Region<'m> {
    /// The steps.
    pub nodes: Vec<Node<'m>>,
    /// What follows them.
    pub end: End,
}

/// One step of a region.
#[derive(Clone, Debug)]
pub enum Node<'m> {
    /// An instruction.
    Instruction(&'m Instruction),
    /// A branch, a block or a loop.
    Construct(Construct<'m>),
}

/// Control flow with one way in, and one place where its paths meet again.
#[derive(Clone, Debug)]
pub struct Construct<'m> {
    /// Its merge block, by which an [`End::Exit`] names it.
    pub label: BlockId,
    /// The phis of that block. Each path that leaves the construct brings a value for each.
    pub results: Vec<ValueId>,
    /// What is in it.
    pub shape: Shape<'m>,
}

/// The inside of a construct.
#[derive(Clone, Debug)]
pub enum Shape<'m> {
    /// Runs the first region if the truth value holds, and else the second.
    If(ValueId, [Region<'m>; 2]),
    /// Runs the region, which may leave early.
    Block(Region<'m>),
    /// Runs the body until it exits.
    Loop {
        /// The phis of its header.
        variables: Vec<ValueId>,
        /// Their values for the first turn. The body yields those for the next, all at once.
        initial: Vec<ValueId>,
        /// One turn.
        body: Region<'m>,
    },
}

/// The end of a region.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum End {
    /// Out of the region's own `If` or `Block`, round its own `Loop` again, or out of the function.
    Yield(Vec<ValueId>),
    /// Out of a construct that encloses the region.
    Exit(BlockId, Vec<ValueId>),
    /// Control never gets here.
    Never,
}

impl Function {
    /// Its body as a tree, if its control flow has the form that Falx emits.
    pub fn tree(&self) -> Result<Region<'_>> {
        if self.blocks.is_empty() {
            return unsupported("a function with no body");
        }
        Walk { function: self, seen: vec![false; self.blocks.len()], open: Vec::new() }.region(BlockId(0))
    }
}

fn unstructured<T>(what: &str) -> Result<T> {
    unsupported(format!("control flow that Falx does not emit: {what}"))
}

/// A construct that the walk is inside.
struct Open {
    merge: Merge,
    header: BlockId,
}

struct Walk<'m> {
    function: &'m Function,
    seen: Vec<bool>,
    open: Vec<Open>,
}

impl<'m> Walk<'m> {
    fn phis(&self, block: BlockId) -> Vec<ValueId> {
        self.function.blocks[block.0].phis.iter().map(|phi| phi.result).collect()
    }

    /// What the phis of `to` take along the edge from `from`.
    fn brought(&self, from: BlockId, to: BlockId) -> Result<Vec<ValueId>> {
        let phis = self.function.blocks[to.0].phis.iter();
        let values = phis.map(|phi| phi.sources.iter().find(|source| source.0 == from).map(|source| source.1));
        values.collect::<Option<_>>().map_or_else(|| unstructured("a phi lacks a value for an edge"), Ok)
    }

    /// The end that an edge makes, if it leaves the region.
    fn leave(&self, from: BlockId, to: BlockId) -> Result<Option<End>> {
        if let Some(&Open { merge, header }) = self.open.last() {
            match merge.continuing {
                Some(latch) if latch == to => {
                    let block = &self.function.blocks[latch.0];
                    let is_bare = block.phis.is_empty() && block.instructions.is_empty();
                    if !is_bare || !matches!(block.terminator, Terminator::Jump(next) if next == header) {
                        return unstructured("a continue target does more than go to its loop's header");
                    }
                    return Ok(Some(End::Yield(self.brought(latch, header)?)));
                }
                None if merge.exit == to => return Ok(Some(End::Yield(self.brought(from, to)?))),
                _ => {}
            }
        }
        let leaves = self.open.iter().any(|open| open.merge.exit == to);
        leaves.then(|| Ok(End::Exit(to, self.brought(from, to)?))).transpose()
    }

    /// The region that an edge out of a construct's header starts.
    fn arm(&mut self, header: BlockId, start: BlockId) -> Result<Region<'m>> {
        match self.leave(header, start)? {
            Some(end) => Ok(Region { nodes: Vec::new(), end }),
            None if self.function.blocks[start.0].phis.is_empty() => self.region(start),
            None => unstructured("a branch leads to a phi that is in no merge block"),
        }
    }

    fn region(&mut self, mut at: BlockId) -> Result<Region<'m>> {
        let (blocks, mut nodes) = (&self.function.blocks, Vec::new());
        let mut initial = None;
        let end = loop {
            if std::mem::replace(&mut self.seen[at.0], true) {
                return unstructured("two paths meet outside a merge block");
            }
            let block = &blocks[at.0];
            nodes.extend(block.instructions.iter().map(Node::Instruction));
            if let Some(merge) = block.merge {
                let shape = self.shape(at, merge, initial.take())?;
                nodes.push(Node::Construct(Construct { label: merge.exit, results: self.phis(merge.exit), shape }));
                at = merge.exit;
                continue;
            }
            match block.terminator {
                Terminator::Jump(next) => {
                    if let Some(end) = self.leave(at, next)? {
                        break end;
                    }
                    if blocks[next.0].merge.is_some_and(|merge| merge.continuing.is_some()) {
                        initial = Some(self.brought(at, next)?);
                    } else if !blocks[next.0].phis.is_empty() {
                        return unstructured("a jump leads to a phi that is in no merge block");
                    }
                    at = next;
                }
                Terminator::Return(None) if self.open.is_empty() => break End::Yield(Vec::new()),
                Terminator::Unreachable => break End::Never,
                Terminator::Return(_) => return unstructured("a return has a value, or is inside a construct"),
                _ => return unstructured("a branch has no merge instruction"),
            }
        };
        Ok(Region { nodes, end })
    }

    fn shape(&mut self, header: BlockId, merge: Merge, initial: Option<Vec<ValueId>>) -> Result<Shape<'m>> {
        if self.open.len() == MAX_NESTING {
            return unsupported(format!("constructs nested more than {MAX_NESTING} deep"));
        }
        self.open.push(Open { merge, header });
        let block = &self.function.blocks[header.0];
        let shape = match (&block.terminator, merge.continuing, initial) {
            (&Terminator::Branch(condition, [yes, no]), None, _) => {
                Shape::If(condition, [self.arm(header, yes)?, self.arm(header, no)?])
            }
            (Terminator::Switch(_, cases, start), None, _) if cases.is_empty() => {
                Shape::Block(self.arm(header, *start)?)
            }
            (&Terminator::Jump(start), Some(_), Some(initial)) if block.instructions.is_empty() => {
                Shape::Loop { variables: self.phis(header), initial, body: self.arm(header, start)? }
            }
            _ => return unstructured("a construct is no branch, block or plain loop"),
        };
        self.open.pop();
        Ok(shape)
    }
}
