//! Takes the rare paths out of vector code.
//!
//! Until a bundle *commits*, by doing something that must not happen twice, it can *give up*: scalar code then runs its
//! work-items again from the start of the segment. After that it needs a checkpoint, at which all its lanes are
//! active and from which scalar code can go on. So a rare path costs vector code one branch, and no mask.

use falx_ir::{End, Jump, Label, Op, Value, ValueList};
use rustc_hash::{FxHashMap, FxHashSet};

use super::records::merge_fields;
use super::{Access, Across, Inst, Kernel, Kind, Region, Shapes, Storage, effect, exit, gives_up, is_rare};

/// The most checkpoints in a segment. Each takes a copy of the scalar code that follows it.
const CHECKPOINTS: usize = 4;

/// A segment as vector code runs it.
pub(crate) struct Speculated {
    pub region: Region,
    /// The shapes across a bundle.
    pub shapes: Shapes,
    /// The branch of the original segment that each checkpoint comes before.
    pub checkpoints: Vec<Label>,
}

/// Returns `None` if the work-items cannot run in lockstep.
pub(crate) fn speculate(kernel: &mut Kernel, segment: &Region) -> Option<Speculated> {
    // Vector and scalar code lay private arrays out differently, so scalar code cannot resume with them.
    let has_arrays =
        kernel.memories.iter().any(|memory| matches!(memory.storage, Storage::Private { is_kept: false, .. }));
    let hopeful = attempt(kernel, segment, Some(if has_arrays || kernel.has_sub_groups { 0 } else { CHECKPOINTS }))?;
    if meets_at_checkpoints(&hopeful.region, &hopeful.shapes, true) {
        Some(hopeful)
    } else {
        attempt(kernel, segment, Some(0))
    }
}

/// A segment of a kernel with sub-groups, as vector code that never gives up runs it. That stands in for scalar code.
pub(crate) fn in_lockstep(kernel: &mut Kernel, segment: &Region) -> Speculated {
    attempt(kernel, segment, None).expect("sub-groups always run in lockstep")
}

/// Whether all the lanes are sure to be active at each checkpoint.
fn meets_at_checkpoints(region: &Region, shapes: &Shapes, is_together: bool) -> bool {
    region.insts.iter().all(|inst| match inst.kind.label() {
        None => is_together || !matches!(inst.kind, Kind::Checkpoint(_)),
        Some(label) => {
            let is_together = is_together && !shapes.flow(label).gathers;
            inst.regions.iter().all(|inner| meets_at_checkpoints(inner, shapes, is_together))
        }
    })
}

/// With `None` for the number of checkpoints, a bundle may not give up at all.
fn attempt(kernel: &mut Kernel, segment: &Region, most_checkpoints: Option<usize>) -> Option<Speculated> {
    let (read, exits, constants, checkpoints) = Default::default();
    let mut pass = Speculation { kernel, read, exits, constants, checkpoints, most_checkpoints, loops: 0 };
    segment.walk(&mut |inst| {
        if let Kind::Load(access) = inst.kind {
            pass.read.insert(pass.alias_class(access));
        }
    });
    let mut region = segment.clone();
    pass.region(&mut region, &mut most_checkpoints.is_some());
    let checkpoints: Vec<Label> = pass.checkpoints;
    // Scalar code that resumes from a checkpoint needs values that vector code alone would not.
    let mut used = FxHashSet::default();
    (if checkpoints.is_empty() { &region } else { segment }).walk(&mut |inst| {
        used.extend(inst.regions.iter().flat_map(|inner| &inner.end.args).chain(&inst.args).copied());
    });
    // A work-item that spins on an atomic may be waiting for a neighbour in its bundle, which would deadlock.
    // The compiler gives no such kernel sub-groups.
    let may_spin = drop_unused_old_values(&mut region, &used, false) && !kernel.has_sub_groups;
    let mut shapes = (!may_spin && !gives_up(&region)).then(|| Shapes::of(kernel, &region, Across::Bundle))?;
    if kernel.features.isa.is_wide() && merge_fields(kernel, &mut region, &shapes) {
        shapes = Shapes::of(kernel, &region, Across::Bundle);
    }
    Some(Speculated { region, shapes, checkpoints })
}

/// Removes the unused results of atomic updates. Returns whether the result of an atomic in a loop is used.
fn drop_unused_old_values(region: &mut Region, used: &FxHashSet<Value>, is_in_loop: bool) -> bool {
    let mut uses = false;
    for inst in &mut region.insts {
        if let Kind::Atomic(_, op, _) = inst.kind {
            let is_used = inst.results.iter().any(|old| used.contains(old));
            inst.results.retain(|_| is_used || op.combiner().is_none());
            uses |= is_used && is_in_loop;
        }
        let is_in_loop = is_in_loop || inst.kind.is_loop();
        inst.regions.iter_mut().for_each(|inner| uses |= drop_unused_old_values(inner, used, is_in_loop));
    }
    uses
}

struct Speculation<'k> {
    kernel: &'k Kernel,
    /// The alias classes that the segment loads from.
    read: FxHashSet<Option<usize>>,
    /// The constructs that have an exit, with the values that it passes if it is the only exit.
    exits: FxHashMap<Label, Option<ValueList>>,
    /// The values that are constants now that the rare paths are gone.
    constants: FxHashMap<Value, u64>,
    checkpoints: Vec<Label>,
    most_checkpoints: Option<usize>,
    loops: usize,
}

impl Speculation<'_> {
    fn bits(&self, value: Value) -> Option<u64> {
        self.kernel.bits(value).or_else(|| self.constants.get(&value).copied())
    }

    fn pass_on(&mut self, from: &[Value], to: &[Value]) {
        for (&from, &to) in from.iter().zip(to) {
            self.constants.extend(self.bits(from).map(|bits| (to, bits)));
        }
    }

    /// Accesses of different classes never overlap. Two global memories may be the same bytes, so they share a class.
    fn alias_class(&self, access: Access) -> Option<usize> {
        (*self.kernel.storage(access) != Storage::Global).then_some(access.memory)
    }

    /// Whether running the segment again would go differently after this instruction. A store that the segment never
    /// reads is just made again, and private memory starts undefined unless a barrier came before.
    fn commits(&self, inst: &Inst) -> bool {
        match inst.kind {
            Kind::Store(access) => match self.kernel.storage(access) {
                Storage::Private { is_kept: false, .. } => false,
                _ => self.read.contains(&self.alias_class(access)),
            },
            kind => matches!(kind, Kind::Atomic(..) | Kind::Barrier),
        }
    }

    /// Whether the usual paths of the region have an instruction that commits.
    fn may_commit(&self, region: &Region) -> bool {
        let mut usual = region.insts.iter().take_while(|inst| inst.kind != Kind::Rare);
        usual.any(|inst| self.commits(inst) || inst.regions.iter().any(|inner| self.may_commit(inner)))
    }

    /// `is_clean` says that no earlier instruction in program order commits. Program order is what counts, because
    /// under masks both arms of a branch run.
    fn region(&mut self, region: &mut Region, is_clean: &mut bool) {
        let (was_clean, checkpoints) = (*is_clean, self.checkpoints.len());
        let mut insts = Vec::with_capacity(region.insts.len());
        for mut inst in std::mem::take(&mut region.insts) {
            if let Some(label) = inst.kind.label() {
                let results = inst.results.clone();
                self.construct(inst, label, &mut insts, is_clean);
                let Some(only) = self.exits.remove(&label) else {
                    region.end = End::never();
                    break;
                };
                self.pass_on(&only.unwrap_or_default(), &results);
                continue;
            }
            match inst.kind {
                Kind::Rare if *is_clean => {
                    insts.push(effect(Kind::GiveUp, &[]));
                    region.end = End::never();
                    break;
                }
                Kind::Usually => {
                    let value = inst.args[usize::from(self.most_checkpoints.is_some())];
                    (inst.kind, inst.args) = (Kind::Op(Op::Copy), [value][..].into());
                }
                Kind::Op(op @ (Op::UExtend | Op::SExtend)) if *is_clean => inst.kind = Kind::SpeculativeExtend(op),
                _ => {}
            }
            if inst.kind == Kind::Op(Op::Copy) {
                self.pass_on(&inst.args, &inst.results);
            }
            *is_clean &= !self.commits(&inst);
            insts.push(inst);
        }
        *is_clean &= self.checkpoints.len() == checkpoints;
        // A barrier ends the segment for every lane, so what it commits does not affect the code after this region.
        if insts.iter().any(|inst| inst.kind == Kind::Barrier) {
            *is_clean = was_clean;
        }
        if let Jump::Exit(label) = region.end.jump {
            self.exits.entry(label).and_modify(|only| *only = None).or_insert_with(|| Some(region.end.args.clone()));
        }
        region.insts = insts;
    }

    fn construct(&mut self, mut construct: Inst, label: Label, insts: &mut Vec<Inst>, is_clean: &mut bool) {
        if let Kind::If { .. } = construct.kind {
            let mut dropped = self.bits(construct.args[0]).map(|truth| truth as usize);
            let rare = construct.regions.iter().position(is_rare).filter(|_| dropped.is_none());
            if rare.is_some() && !*is_clean && self.checkpoints.len() < self.most_checkpoints.unwrap_or(0) {
                insts.push(effect(Kind::Checkpoint(self.checkpoints.len()), &[]));
                self.checkpoints.push(label);
                *is_clean = true;
            }
            if let Some(arm) = rare.filter(|_| *is_clean) {
                insts.push(effect(Kind::Expect(arm == 1), &construct.args));
                dropped = Some(arm);
            }
            // An edge in a loop, or among the local ids of a small group, may cross most bundles.
            let is_common = self.loops > 0 || self.kernel.has_barriers || self.kernel.has_sub_groups;
            construct.kind = Kind::If { label, may_give_up: *is_clean && !is_common };
            if let Some(arm) = dropped {
                construct.regions.remove(arm);
                (construct.kind, construct.args) = (Kind::Block(label), ValueList::new());
            }
        }
        let is_loop = construct.kind.is_loop();
        *is_clean &= !(is_loop && self.may_commit(&construct.regions[0]));
        self.loops += usize::from(is_loop);
        construct.regions.iter_mut().for_each(|inner| self.region(inner, is_clean));
        self.loops -= usize::from(is_loop);
        let body = &construct.regions[0];
        if construct.kind != Kind::Block(label) || !body.insts.is_empty() || body.end != exit(label, &[]) {
            insts.push(construct);
        }
    }
}
