//! Finds the trip count of loops, and what unrolling them would gain, by running a kernel on its constants alone.
//!
//! So any counter will do: one that falls, is halved, or starts at that of an outer loop.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Inst, Jump, Kernel, Kind, Label, Memory, Op, Region, Value};

/// The largest private array that is worth keeping in values. A larger one would only be spilt again.
const MAX_PROMOTED_BYTES: u64 = 512;

/// What a loop would become if it were unrolled, with the loops inside it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// How many times its body is entered at most.
    pub iterations: usize,
    /// The instructions that would be left after folding.
    pub size: usize,
    /// Whether a check or a load from a constant table would fold.
    pub folds: bool,
    /// Whether it indexes a small private array, all of whose offsets would be constant.
    pub frees_an_array: bool,
}

/// Estimates each loop that has a constant trip count, and that would have at most `max_size` instructions.
pub(super) fn estimate_loops(kernel: &Kernel, max_size: usize) -> FxHashMap<Label, Estimate> {
    let mut run = Run {
        kernel,
        max_size,
        known: vec![None; kernel.values.len()],
        is_uncertain: vec![false; kernel.labels],
        exit_tests: 0,
        trial: None,
        found: Vec::new(),
        dynamic: FxHashSet::default(),
    };
    run.region(&kernel.body);
    let estimate = |(label, iterations, trial): &(Label, usize, Trial)| {
        let frees_an_array = trial.indexed.iter().any(|base| !run.dynamic.contains(base));
        (*label, Estimate { iterations: *iterations, size: trial.size, folds: trial.folds, frees_an_array })
    };
    run.found.iter().map(estimate).collect()
}

/// What the iterations of one loop have met so far.
#[derive(Default)]
struct Trial {
    size: usize,
    /// How many instructions have been run, including those that fold.
    steps: usize,
    folds: bool,
    /// The small private arrays that were accessed at an offset which unrolling would make constant.
    indexed: FxHashSet<Value>,
    /// The private arrays that were accessed at an unknown offset.
    dynamic: FxHashSet<Value>,
}

struct Run<'k> {
    kernel: &'k Kernel,
    max_size: usize,
    /// The bits of each computed value, if they are known.
    known: Vec<Option<u64>>,
    /// For each open construct, whether it may have been left from a branch whose condition was unknown.
    is_uncertain: Vec<bool>,
    /// How many times a known condition has kept control from an exit.
    exit_tests: usize,
    /// The outermost loop that is being run iteration by iteration.
    trial: Option<Trial>,
    /// Each loop that came to an end, with its number of iterations.
    found: Vec<(Label, usize, Trial)>,
    /// The private arrays that must stay in memory, whatever is unrolled.
    dynamic: FxHashSet<Value>,
}

/// Where a region goes, with what is known of the values that it passes.
type Flow = (Jump, Vec<Option<u64>>);

impl Run<'_> {
    fn get(&self, value: Value) -> Option<u64> {
        self.kernel.values.bits(value).or(self.known[value.index()])
    }

    fn set(&mut self, values: &[Value], bits: &[Option<u64>]) {
        for (k, value) in values.iter().enumerate() {
            self.known[value.index()] = bits.get(k).copied().flatten();
        }
    }

    fn has_given_up(&self) -> bool {
        self.trial.as_ref().is_some_and(|trial| trial.size > self.max_size || trial.steps > 8 * self.max_size)
    }

    fn region(&mut self, region: &Region) -> Flow {
        for inst in &region.insts {
            if self.has_given_up() {
                return (Jump::Never, Vec::new());
            }
            self.trial.iter_mut().for_each(|trial| trial.steps += 1);
            let (jump, results) = match inst.kind {
                Kind::If => self.branch(inst),
                Kind::Block(label) | Kind::Loop { label, .. } => self.labelled(inst, label),
                _ => {
                    self.simple(inst);
                    continue;
                }
            };
            if jump != Jump::Yield {
                return (jump, results);
            }
            self.set(&inst.results, &results);
        }
        (region.end.jump, region.end.args.iter().map(|&arg| self.get(arg)).collect())
    }

    fn simple(&mut self, inst: &Inst) {
        let (values, args) =
            (&self.kernel.values, [0, 1, 2].map(|k| inst.args.get(k).map_or(Some(0), |&it| self.get(it))));
        let memory = inst.kind.is_access().then(|| self.kernel.memory(inst.args[0])).flatten();
        let (mut result, mut is_free, mut folds) = (None, inst.kind == Kind::Declare, false);
        match (inst.kind, memory, args) {
            (Kind::Op(Op::Select), _, [Some(holds), yes, no]) => {
                (result, is_free) = (if holds != 0 { yes } else { no }, true)
            }
            (Kind::Op(op), _, [Some(a), Some(b), Some(c)]) => {
                result = op.evaluate(values.ty(inst.args[0]), [a, b, c], values.ty(inst.results[0]));
            }
            (Kind::Check(_), _, [Some(1), value, _]) => (result, is_free, folds) = (value, true, true),
            (Kind::Load, Some(Memory::Constant { cells, .. }), [_, Some(offset), _]) => {
                let cell = cells.binary_search_by_key(&offset, |cell| cell.0).ok();
                (result, folds) = (cell.and_then(|cell| values.bits(cells[cell].1)), true);
            }
            (_, Some(Memory::Private(ty)), [_, offset, _]) => match (&mut self.trial, offset) {
                (None, None) => drop(self.dynamic.insert(inst.args[0])),
                (Some(trial), None) => drop(trial.dynamic.insert(inst.args[0])),
                (Some(trial), Some(_)) if values.bits(inst.args[1]).is_none() && ty.bytes() <= MAX_PROMOTED_BYTES => {
                    trial.indexed.insert(inst.args[0]);
                }
                _ => {}
            },
            _ => {}
        }
        self.set(&inst.results, &[result]);
        if let Some(trial) = &mut self.trial {
            trial.size += usize::from(result.is_none() && !is_free);
            trial.folds |= folds;
        }
    }

    fn branch(&mut self, inst: &Inst) -> Flow {
        if let Some(holds) = self.get(inst.args[0]) {
            self.exit_tests += usize::from(matches!(inst.regions[usize::from(holds != 0)].end.jump, Jump::Exit(_)));
            return self.region(&inst.regions[usize::from(holds == 0)]);
        }
        self.trial.iter_mut().for_each(|trial| trial.size += 1);
        let jumps = [0, 1].map(|side| self.region(&inst.regions[side]).0);
        jumps.into_iter().for_each(|jump| self.may_take(jump));
        (if jumps.contains(&Jump::Yield) { Jump::Yield } else { Jump::Never }, Vec::new())
    }

    /// Notes a jump that is taken only for some data.
    fn may_take(&mut self, jump: Jump) {
        if let Jump::Exit(label) = jump {
            self.is_uncertain[label.index()] = true;
        }
    }

    fn labelled(&mut self, inst: &Inst, label: Label) -> Flow {
        self.is_uncertain[label.index()] = false;
        let (jump, results) =
            if inst.kind.is_loop() { self.repeat(inst, label) } else { self.region(&inst.regions[0]) };
        if self.is_uncertain[label.index()] {
            self.may_take(jump);
            return (Jump::Yield, Vec::new());
        }
        (if jump == Jump::Exit(label) { Jump::Yield } else { jump }, results)
    }

    fn repeat(&mut self, repeat: &Inst, label: Label) -> Flow {
        let (body, is_outermost) = (&repeat.regions[0], self.trial.is_none());
        self.trial.get_or_insert_default();
        let outer_tests = self.exit_tests;
        let (mut flow, mut iterations): (Flow, usize) =
            ((Jump::Yield, repeat.args.iter().map(|&it| self.get(it)).collect()), 0);
        while flow.0 == Jump::Yield {
            let before = self.exit_tests;
            self.set(&body.params, &flow.1);
            (flow, iterations) = (self.region(body), iterations + 1);
            // If no exit depends on constants alone, then no later iteration is sure to leave either.
            if self.exit_tests == before {
                break;
            }
        }
        // These tests say nothing about the end of an enclosing loop.
        self.exit_tests = outer_tests;
        let has_ended = flow.0 != Jump::Yield && !self.has_given_up();
        if !is_outermost && has_ended {
            return flow;
        } else if !is_outermost {
            self.once(body);
            return (Jump::Never, Vec::new());
        }
        let trial = self.trial.take().unwrap_or_default();
        if has_ended && body.end.jump == Jump::Yield {
            self.dynamic.extend(&trial.dynamic);
            self.found.push((label, iterations, trial));
            // The loops inside get their own estimates, in case this one is not worth unrolling.
            let dynamic = std::mem::take(&mut self.dynamic);
            self.once(body);
            self.dynamic = dynamic;
        } else {
            self.once(body);
        }
        (Jump::Never, Vec::new())
    }

    /// Runs a loop's body once with nothing known of its variables, which covers every iteration.
    fn once(&mut self, body: &Region) {
        self.set(&body.params, &[]);
        let (jump, _) = self.region(body);
        self.may_take(jump);
    }
}
