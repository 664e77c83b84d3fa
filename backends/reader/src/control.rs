//! From blocks with merge instructions to nested regions.

use falx_hal::Result;
use falx_ir::{Jump, Kind, Label, ValueList};
use falx_spirv_decode::{BlockId, Merge, Terminator, ValueId};

use crate::{Reader, foreign};

/// How deeply constructs may nest, so that whatever walks the kernel can recurse.
const MAX_NESTING: usize = 2048;

/// A branch, a block or a loop that is being read.
pub(crate) struct Construct {
    header: BlockId,
    merge: Merge,
    label: Option<Label>,
}

impl Reader<'_> {
    /// Defines a new value for each phi of a block.
    fn phis(&mut self, block: BlockId) -> Result<ValueList> {
        self.function.blocks[block.0].phis.iter().map(|phi| self.fresh(phi.result)).collect()
    }

    /// The values that the phis of `to` take along the edge from `from`.
    fn passed(&mut self, from: BlockId, to: BlockId) -> Result<ValueList> {
        let phis = self.function.blocks[to.0].phis.iter();
        let sources = phis.map(|phi| phi.sources.iter().find(|source| source.0 == from).map(|source| source.1));
        let sources: Option<Vec<ValueId>> = sources.collect();
        self.values(&sources.ok_or_else(|| foreign("a phi that lacks a value for an edge"))?)
    }

    /// Ends the region if the edge leaves it, and returns whether it does.
    fn leave(&mut self, from: BlockId, to: BlockId) -> Result<bool> {
        let Some(&Construct { header, merge, .. }) = self.open.last() else { return Ok(false) };
        let (jump, args) = if merge.continuing == Some(to) {
            let latch = &self.function.blocks[to.0];
            let is_bare = latch.phis.is_empty() && latch.instructions.is_empty();
            if !is_bare || !matches!(latch.terminator, Terminator::Jump(next) if next == header) {
                return Err(foreign("a continue target that does more than go to its loop's header"));
            }
            (Jump::Yield, self.passed(to, header)?)
        } else if merge.continuing.is_none() && merge.exit == to {
            (Jump::Yield, self.passed(from, to)?)
        } else if let Some(outer) = self.open.iter().find(|outer| outer.merge.exit == to) {
            let label = outer.label.ok_or_else(|| foreign("an early exit from a branch"))?;
            (Jump::Exit(label), self.passed(from, to)?)
        } else {
            return Ok(false);
        };
        self.b.end(jump, &args);
        Ok(true)
    }

    /// Reads the region that an edge out of a construct's header starts.
    fn arm(&mut self, header: BlockId, start: BlockId) -> Result<()> {
        match self.leave(header, start)? {
            true => Ok(()),
            false if self.function.blocks[start.0].phis.is_empty() => self.region(start),
            false => Err(foreign("a branch to a phi that is in no merge block")),
        }
    }

    /// Reads blocks from `at` on, until control leaves the innermost open construct.
    pub fn region(&mut self, mut at: BlockId) -> Result<()> {
        let blocks = &self.function.blocks;
        // The first values of the variables of the loop whose header is `at`.
        let mut initial = None;
        loop {
            if std::mem::replace(&mut self.is_seen[at.0], true) {
                return Err(foreign("paths that meet outside a merge block"));
            }
            let block = &blocks[at.0];
            block.instructions.iter().try_for_each(|instruction| self.instruction(instruction))?;
            at = match (block.merge, &block.terminator) {
                (Some(merge), _) => self.construct(at, merge, initial.take()).map(|()| merge.exit)?,
                (None, &Terminator::Jump(next)) => {
                    if self.leave(at, next)? {
                        return Ok(());
                    }
                    if blocks[next.0].merge.is_some_and(|merge| merge.continuing.is_some()) {
                        initial = Some(self.passed(at, next)?);
                    } else if !blocks[next.0].phis.is_empty() {
                        return Err(foreign("a jump to a phi that is in no merge block"));
                    }
                    next
                }
                (None, Terminator::Return(None)) if self.open.is_empty() => return Ok(()),
                (None, Terminator::Unreachable) => {
                    self.b.never();
                    return Ok(());
                }
                (None, Terminator::Return(_)) => return Err(foreign("a return inside a construct")),
                (None, _) => return Err(foreign("a branch with no merge instruction")),
            };
        }
    }

    fn construct(&mut self, header: BlockId, merge: Merge, initial: Option<ValueList>) -> Result<()> {
        if self.open.len() == MAX_NESTING {
            return Err(foreign(format_args!("constructs nested more than {MAX_NESTING} deep")));
        }
        let (block, none) = (&self.function.blocks[header.0], ValueList::new);
        let (kind, args, params, starts) = match (&block.terminator, merge.continuing, initial) {
            (Terminator::Branch(condition, starts), None, _) => {
                (Kind::If, self.values(&[*condition])?, none(), &starts[..])
            }
            (Terminator::Switch(_, cases, start), None, _) if cases.is_empty() => {
                (Kind::Block(self.b.kernel.add_label()), none(), none(), std::slice::from_ref(start))
            }
            (Terminator::Jump(start), Some(_), Some(initial)) if block.instructions.is_empty() => {
                let kind = Kind::Loop { label: self.b.kernel.add_label(), bounded: false };
                (kind, initial, self.phis(header)?, std::slice::from_ref(start))
            }
            _ => return Err(foreign("a construct that is no branch, block or plain loop")),
        };
        let results = self.phis(merge.exit)?;
        self.b.open(kind, &args, &params, &results);
        self.open.push(Construct { header, merge, label: kind.label() });
        for (k, &start) in starts.iter().enumerate() {
            if k > 0 {
                self.b.otherwise();
            }
            self.arm(header, start)?;
        }
        self.open.pop();
        self.b.close();
        Ok(())
    }
}
