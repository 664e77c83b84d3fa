//! Regions and constructs as blocks, branches and phis.

use spirv::{LoopControl, Op as Code, SelectionControl, Word};

use super::Emitter;
use super::binary::Operand::{self, IdRef};
use falx_ir::{Inst, Jump, Kind, Region, Type, Value, ValueList};

/// A merge block, and for each of its predecessors so far, the values that it passes to the phis.
#[derive(Clone, Default)]
pub(super) struct Merge {
    block: Word,
    arrivals: Vec<(Word, ValueList)>,
}

impl Emitter<'_> {
    pub(super) fn body(&mut self) {
        let mut end = self.merge();
        self.region(&self.kernel.body, &mut end);
        self.start_block(end.block);
        self.effect(Code::Return, Vec::new());
    }

    fn merge(&mut self) -> Merge {
        Merge { block: self.module.id(), arrivals: Vec::new() }
    }

    fn region(&mut self, region: &Region, yields: &mut Merge) {
        for inst in &region.insts {
            if inst.regions.is_empty() { self.simple(inst) } else { self.construct(inst) }
        }
        let from = self.block;
        let merge = match region.end.jump {
            Jump::Yield => yields,
            Jump::Exit(label) if Some(label) == self.end => return self.effect(Code::Return, Vec::new()),
            Jump::Exit(label) => &mut self.merges[label.index()],
            Jump::Never => return self.effect(Code::Unreachable, Vec::new()),
        };
        merge.arrivals.push((from, region.end.args.clone()));
        let to = merge.block;
        self.effect(Code::Branch, vec![IdRef(to)]);
    }

    /// Starts the block of `merge`, and defines `results` as its phis.
    fn meet(&mut self, merge: &Merge, results: &[Value]) {
        self.start_block(merge.block);
        for (k, &result) in results.iter().enumerate() {
            let pairs: Vec<Operand> =
                merge.arrivals.iter().flat_map(|(from, args)| [IdRef(self.id(args[k])), IdRef(*from)]).collect();
            self.define(result, if pairs.is_empty() { Code::Undef } else { Code::Phi }, pairs);
        }
    }

    fn construct(&mut self, inst: &Inst) {
        let mut merge = self.merge();
        if let Some(label) = inst.kind.label() {
            self.merges[label.index()] = merge.clone();
        }
        let selection = vec![IdRef(merge.block), Operand::from(SelectionControl::NONE)];
        let starts: Vec<Word> = inst.regions.iter().map(|_| self.module.id()).collect();
        match inst.kind {
            Kind::If => {
                let condition = self.id(inst.args[0]);
                self.at(self.kernel.line(inst.location));
                self.effect(Code::SelectionMerge, selection);
                self.effect(Code::BranchConditional, [condition, starts[0], starts[1]].map(IdRef).into());
            }
            Kind::Block(_) => {
                let selector = self.module.constant(Type::I32, 0);
                self.effect(Code::SelectionMerge, selection);
                self.effect(Code::Switch, vec![IdRef(selector), IdRef(starts[0])]);
            }
            _ => self.repeat(inst, starts[0], merge.block),
        }
        if !inst.kind.is_loop() {
            for (region, start) in inst.regions.iter().zip(starts) {
                self.start_block(start);
                self.region(region, &mut merge);
            }
        }
        if let Some(label) = inst.kind.label() {
            merge.arrivals.append(&mut self.merges[label.index()].arrivals);
        }
        self.meet(&merge, &inst.results);
    }

    fn repeat(&mut self, inst: &Inst, start: Word, exit: Word) {
        let body = &inst.regions[0];
        let (mut header, mut latch) = (self.merge(), self.merge());
        let next = if body.end.jump == Jump::Yield { &body.end.args } else { &inst.args };
        header.arrivals = vec![(self.block, inst.args.clone()), (latch.block, next.clone())];
        self.effect(Code::Branch, vec![IdRef(header.block)]);
        self.meet(&header, &body.params);
        let is_unrolled = inst.kind.label().is_some_and(|label| self.kernel.unrolled.contains(&label));
        let control = if is_unrolled { LoopControl::UNROLL } else { LoopControl::NONE };
        self.effect(Code::LoopMerge, vec![IdRef(exit), IdRef(latch.block), Operand::from(control)]);
        self.effect(Code::Branch, vec![IdRef(start)]);
        self.start_block(start);
        self.region(body, &mut latch);
        self.start_block(latch.block);
        self.effect(Code::Branch, vec![IdRef(header.block)]);
    }
}
