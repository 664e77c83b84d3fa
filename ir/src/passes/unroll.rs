//! Full unrolling of loops whose trip count is constant.
//!
//! The main gain is indirect. Offsets that came from the counter become constants, so `mem2reg` can turn a small private
//! array into values, and loads from constant tables and checks fold away.
//!
//! The pass peels iterations off a loop and leaves the loop itself behind them, which is right for any number of
//! iterations. `simplify` then finds that the last peeled iteration exits, and removes the rest.

use rustc_hash::FxHashMap;

use super::trip_count::{Estimate, estimate_loops};
use crate::{Copier, End, Inst, Kernel, Kind, Label, Region, Space, Value, ValueList};

/// The most instructions that a loop may become if unrolling only saves its branches.
const SMALL: usize = 48;
/// The same if it loads from local memory, whose offsets would become constants.
const LOCAL: usize = 256;
/// The same if it loads from global memory, or if checks or loads from tables would fold.
const FOLDING: usize = 512;
/// The same if it loads from a memory that it also stores to, so that stored values may be forwarded.
const FORWARDING: usize = 2048;
/// The same if a private array would become values, or if the user asked for it.
const LARGE: usize = 4096;
/// The most instructions that all the loops of a kernel may become, and the most that one may have before folding.
const TOTAL: usize = 2 * LARGE;
const UNFOLDED: usize = 16 * LARGE;
const MAX_FORWARDING_ITERATIONS: usize = 17;

/// Unrolls the outermost loops that are worth it, and returns whether there were any.
pub(super) fn unroll(kernel: &mut Kernel) -> bool {
    if !kernel.body.contains(&|inst| inst.kind.is_loop()) {
        return false;
    }
    let (estimates, mut body) = (estimate_loops(kernel, LARGE), std::mem::take(&mut kernel.body));
    let changed = Unroller { kernel, estimates, budget: TOTAL }.region(&mut body);
    kernel.body = body;
    changed
}

struct Unroller<'k> {
    kernel: &'k mut Kernel,
    estimates: FxHashMap<Label, Estimate>,
    /// How many instructions the loops that are yet to be unrolled may have in all.
    budget: usize,
}

impl Unroller<'_> {
    fn region(&mut self, region: &mut Region) -> bool {
        let mut changed = false;
        for inst in &mut region.insts {
            match inst.kind.label().and_then(|label| Some((label, self.worthwhile(inst, label)?))) {
                Some((label, estimate)) => {
                    self.budget -= estimate.size;
                    self.peel(inst, label, estimate.iterations);
                    changed = true;
                }
                None => inst.regions.iter_mut().for_each(|inner| changed |= self.region(inner)),
            }
        }
        changed
    }

    fn worthwhile(&self, repeat: &Inst, label: Label) -> Option<Estimate> {
        let estimate = *self.estimates.get(&label).filter(|_| repeat.regions[0].declares_little(self.kernel))?;
        let loads_locally = |inst: &Inst| inst.kind == Kind::Load && self.kernel.is_in(inst.args[0], Space::Local);
        let limit = match estimate {
            _ if self.kernel.unrolled.contains(&label) => LARGE,
            Estimate { frees_an_array: true, .. } => LARGE,
            // Each copy of a barrier costs a CPU's compiler much time.
            _ if repeat.regions[0].contains(&|inst| inst.kind.is_collective()) => 0,
            _ if self.reloads(&repeat.regions[0]) && estimate.iterations <= MAX_FORWARDING_ITERATIONS => FORWARDING,
            _ if estimate.folds || !self.accessed(&repeat.regions[0], Kind::Load).is_empty() => FOLDING,
            _ if repeat.regions[0].contains(&loads_locally) => LOCAL,
            _ => SMALL,
        };
        let unfolded = estimate.iterations * repeat.regions[0].size();
        (estimate.size <= limit.min(self.budget) && unfolded <= UNFOLDED).then_some(estimate)
    }

    /// The global bases of the accesses of one kind.
    fn accessed(&self, body: &Region, kind: Kind) -> Vec<Value> {
        let mut bases = Vec::new();
        body.walk(&mut |inst| bases.extend((inst.kind == kind).then(|| inst.args[0])));
        bases.retain(|&base| self.kernel.is_in(base, Space::Global));
        bases
    }

    fn reloads(&self, body: &Region) -> bool {
        let loaded = self.accessed(body, Kind::Load);
        self.accessed(body, Kind::Store).iter().any(|base| loaded.iter().filter(|&it| it == base).count() > 1)
    }

    /// Replaces a loop by a block that holds `count` copies of its body, and then the loop.
    fn peel(&mut self, repeat: &mut Inst, label: Label, count: usize) {
        let mut body = repeat.regions.pop().expect("a loop has a body");
        let (mut insts, mut args) = (body.take_declarations(), std::mem::take(&mut repeat.args));
        for _ in 0..count {
            let mut copier = Copier::replacing(&body.params, &args);
            insts.extend(copier.insts(self.kernel, &body.insts));
            args = body.end.args.iter().map(|&arg| copier.value(arg)).collect();
        }
        // The exits of the remaining loop lead out of the block, so that loop has no results.
        let bounded = matches!(repeat.kind, Kind::Loop { bounded: true, .. });
        let kind = Kind::Loop { label: self.kernel.add_label(), bounded };
        insts.push(Inst { kind, args, results: ValueList::new(), regions: vec![body], location: repeat.location });
        (repeat.kind, repeat.regions) = (Kind::Block(label), vec![Region::new(insts, End::never())]);
    }
}
