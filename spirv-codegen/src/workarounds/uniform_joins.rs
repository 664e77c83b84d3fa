//! Keeps Intel's vectoriser for CPUs (2026.2) from crashing where uniform branches join round a divergent exit.
//!
//! Take a branch that all the lanes of a vector follow together, inside which some lanes may leave, by a `return` or a
//! failed check. The vectoriser takes the values that meet at its end to be uniform. If three or more paths meet there,
//! it finds only while it builds its masks that they are not. It then revises each later branch on those values, with an
//! analysis of blocks that it has since replaced, and reads out of bounds.
//!
//! So the condition of such a branch is combined with a zero that seems to differ between work-items. The values are
//! then divergent from the start. The compiler adds values and merges joins of its own, so every such branch is treated.

use rustc_hash::FxHashSet;

use falx_ir::analysis::counters;
use falx_ir::{Builder, Builtin, Inst, Jump, Kernel, Kind, Label, Op, Region, Space, Spirv, Value};

pub(super) fn make_joins_divergent(kernel: Kernel) -> Kernel {
    let mut search = Search {
        kernel: &kernel,
        lanes: vec![Lanes::Uniform; kernel.values.len()],
        depths: vec![0; kernel.labels],
        leaky_blocks: FxHashSet::default(),
        branches: Vec::new(),
    };
    // A branch out of a leaky block becomes a divergent exit, which may make an enclosing block leaky.
    loop {
        let known = search.leaky_blocks.len();
        search.branches.clear();
        search.region(&kernel.body, Nesting::default());
        if search.leaky_blocks.len() == known {
            break;
        }
    }
    let mut chosen = search.branches.into_iter();
    if kernel.vector_width == Some(1) || !chosen.as_slice().contains(&true) {
        return kernel;
    }

    let (mut b, mut body) = Builder::rewrite(kernel);
    let zero = super::divergent_zero(&mut b);
    let never = b.op_with(Op::Ne, zero, 0);
    let prologue = b.take_instructions();
    rewrite(&mut body, &mut |branch| {
        if chosen.next() == Some(true) {
            branch.args[0] = b.op(Op::Xor, &[branch.args[0], never]);
        }
        b.take_instructions()
    });
    body.insts.splice(..0, prologue);
    let mut kernel = b.finish();
    kernel.body = body;
    kernel
}

/// Visits each `If` after those inside it, and puts the instructions that `visit` gives in front of it.
fn rewrite(region: &mut Region, visit: &mut impl FnMut(&mut Inst) -> Vec<Inst>) {
    for mut inst in std::mem::take(&mut region.insts) {
        inst.regions.iter_mut().for_each(|inner| rewrite(inner, visit));
        if inst.kind == Kind::If {
            region.insts.extend(visit(&mut inst));
        }
        region.insts.push(inst);
    }
}

/// How the vectoriser classifies a value. `Either` means that we cannot tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    Uniform,
    Either,
    Divergent,
}

#[derive(Clone, Copy, Default)]
struct Nesting {
    depth: usize,
    /// The depth of the inside of the innermost loop.
    loop_depth: usize,
}

/// The depth of the outermost construct that some code exits at all, and of the outermost that only some lanes may exit.
#[derive(Clone, Copy)]
struct Exits {
    any: usize,
    divergent: usize,
}

impl Exits {
    const NONE: Self = Self { any: usize::MAX, divergent: usize::MAX };

    fn and(self, other: Self) -> Self {
        Self { any: self.any.min(other.any), divergent: self.divergent.min(other.divergent) }
    }

    fn all_divergent(self) -> Self {
        Self { divergent: self.any, ..self }
    }
}

struct Search<'k> {
    kernel: &'k Kernel,
    lanes: Vec<Lanes>,
    /// The depth of each block and loop, by its label.
    depths: Vec<usize>,
    /// The blocks whose end some lanes may bypass.
    leaky_blocks: FxHashSet<Label>,
    /// Whether to treat each `If`, in the order of [`rewrite`].
    branches: Vec<bool>,
}

impl Search<'_> {
    fn widest(&self, values: &[Value]) -> Lanes {
        values.iter().map(|value| self.lanes[value.index()]).max().unwrap_or(Lanes::Uniform)
    }

    fn region(&mut self, region: &Region, nesting: Nesting) -> Exits {
        let mut exits = Exits::NONE;
        for inst in &region.insts {
            exits = exits.and(self.construct(inst, nesting));
            let lanes = self.lanes_of(inst);
            inst.results.iter().for_each(|result| self.lanes[result.index()] = lanes);
        }
        if let Jump::Exit(label) = region.end.jump {
            exits.any = exits.any.min(self.depths[label.index()]);
        }
        exits
    }

    fn lanes_of(&self, inst: &Inst) -> Lanes {
        match inst.kind {
            Kind::Builtin(Builtin::GlobalId(0) | Builtin::LocalId(0) | Builtin::Lane) => Lanes::Divergent,
            Kind::Builtin(builtin) if builtin.is_uniform() => Lanes::Uniform,
            Kind::Any(_) if self.kernel.is_convergent => Lanes::Uniform,
            Kind::Op(op) if matches!(op.spirv(self.kernel.values.ty(inst.args[0])), Spirv::Core(_)) => {
                self.widest(&inst.args)
            }
            Kind::Load if !self.kernel.is_in(inst.args[0], Space::Private) => self.widest(&inst.args),
            Kind::Op(_) | Kind::VolatileLoad => self.widest(&inst.args).max(Lanes::Either),
            _ => Lanes::Either,
        }
    }

    fn construct(&mut self, inst: &Inst, nesting: Nesting) -> Exits {
        let (depth, mut inside) = (nesting.depth, Nesting { depth: nesting.depth + 1, ..nesting });
        if let Some(label) = inst.kind.label() {
            self.depths[label.index()] = depth;
        }
        if let (Kind::Loop { .. }, [body]) = (inst.kind, &inst.regions[..]) {
            inside.loop_depth = inside.depth;
            // A counter is as uniform as its start. Any other variable of a loop may be either.
            body.params.iter().for_each(|param| self.lanes[param.index()] = Lanes::Either);
            for counter in counters(inst, &self.kernel.values) {
                self.lanes[counter.value.index()] = self.lanes[counter.first.index()];
            }
        }
        let exits = inst.regions.iter().fold(Exits::NONE, |exits, inner| exits.and(self.region(inner, inside)));
        let leaks = exits.divergent < depth;
        match inst.kind {
            Kind::If => {
                let skips_a_leak = |side: &Region| match side.end.jump {
                    Jump::Exit(label) => {
                        self.leaky_blocks.contains(&label) && self.depths[label.index()] >= nesting.loop_depth
                    }
                    _ => false,
                };
                let (condition, has_barriers) =
                    (self.widest(&inst.args), |side: &Region| side.contains(&|it| it.kind == Kind::Barrier));
                let is_chosen = condition != Lanes::Divergent
                    && (leaks || inst.regions.iter().any(skips_a_leak))
                    && !inst.regions.iter().any(has_barriers);
                self.branches.push(is_chosen);
                if is_chosen || condition != Lanes::Uniform { exits.all_divergent() } else { exits }
            }
            Kind::Block(label) if leaks && !inst.regions[0].contains(&|it| it.kind == Kind::Barrier) => {
                self.leaky_blocks.insert(label);
                exits
            }
            // Once lanes leave a loop in different iterations, each of its exits is divergent.
            Kind::Loop { .. } if exits.divergent <= depth => exits.all_divergent(),
            _ => exits,
        }
    }
}
