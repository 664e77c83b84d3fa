//! Splits each exit that Vulkan's structured control flow forbids into steps that it allows.
//!
//! A branch may leave the innermost loop, or the innermost block within that loop, or the kernel. A farther exit leaves
//! the nearer construct with a flag raised and its values as extra results, and a test of the flag then takes it on.

use falx_ir::{End, Inst, Jump, Kernel, Kind, Label, Region, Type, ValueList, Values};

/// Returns the label that now stands for the end of the kernel. No construct has it.
pub(crate) fn structure_exits(kernel: &mut Kernel) -> Label {
    let end = kernel.add_label();
    let mut pass = Exits { values: &mut kernel.values, open: Vec::new(), end };
    pass.region(&mut kernel.body, true);
    end
}

/// A loop or a block that encloses the code at hand.
struct Open {
    label: Label,
    is_loop: bool,
    /// Whether the kernel ends when it does.
    is_last: bool,
    /// The farther labels that exits pass through it to reach, each with the types of its values.
    passing: Vec<(Label, Vec<Type>)>,
}

struct Exits<'k> {
    values: &'k mut Values,
    open: Vec<Open>,
    end: Label,
}

impl Exits<'_> {
    /// `yield_ends` says whether the kernel ends when the region yields.
    fn region(&mut self, region: &mut Region, yield_ends: bool) {
        let ends = match region.end.jump {
            Jump::Yield => yield_ends,
            Jump::Exit(label) => self.open.iter().any(|open| open.label == label && open.is_last),
            Jump::Never => false,
        };
        let count = region.insts.len();
        for (k, mut inst) in std::mem::take(&mut region.insts).into_iter().enumerate() {
            let is_last = ends && k + 1 == count;
            let Some(label) = inst.kind.label() else {
                inst.regions.iter_mut().for_each(|branch| self.region(branch, is_last));
                region.insts.push(inst);
                continue;
            };
            let is_loop = inst.kind.is_loop();
            self.open.push(Open { label, is_loop, is_last, passing: Vec::new() });
            self.region(&mut inst.regions[0], is_last && !is_loop);
            let open = self.open.pop().expect("it was just pushed");
            let tests = self.pass_through(&mut inst, &open);
            region.insts.push(inst);
            region.insts.extend(tests);
        }
        self.route(&mut region.end);
    }

    /// Notes a far exit with the construct that it must leave first, or makes it end the kernel.
    fn route(&mut self, end: &mut End) {
        let Jump::Exit(label) = end.jump else { return };
        let target = self.open.iter().rposition(|open| open.label == label).expect("an enclosing construct has it");
        let innermost_loop = self.open.iter().rposition(|open| open.is_loop).filter(|&it| it >= target);
        let first = innermost_loop.unwrap_or(self.open.len() - 1);
        if first == target {
            return;
        }
        if self.open[target].is_last {
            *end = End { jump: Jump::Exit(self.end), args: ValueList::new() };
        } else if !self.open[first].passing.iter().any(|it| it.0 == label) {
            self.open[first].passing.push((label, end.args.iter().map(|&arg| self.values.ty(arg)).collect()));
        }
    }

    /// Gives a construct a flag and results for each label that passes through it. Returns the tests that follow it.
    fn pass_through(&mut self, inst: &mut Inst, open: &Open) -> Vec<Inst> {
        if open.passing.is_empty() {
            return Vec::new();
        }
        let own: Vec<Type> = inst.results.iter().map(|&result| self.values.ty(result)).collect();
        let values = &mut *self.values;
        let mut extend = |end: &mut End, target: Label| {
            let mut given = Some(std::mem::take(&mut end.args));
            for (label, types) in [(open.label, &own)].into_iter().chain(open.passing.iter().map(|it| (it.0, &it.1))) {
                end.args.extend((label != open.label).then(|| values.constant(Type::Bool, (label == target).into())));
                match given.take_if(|_| label == target) {
                    Some(args) => end.args.extend(args),
                    None => end.args.extend(types.iter().map(|&ty| values.any(ty))),
                }
            }
        };
        let body = &mut inst.regions[0];
        if body.end.jump == Jump::Yield && !open.is_loop {
            body.end.jump = Jump::Exit(open.label);
        }
        for_each_end(body, &mut |end| {
            if let Jump::Exit(target) = end.jump
                && (target == open.label || open.passing.iter().any(|it| it.0 == target))
            {
                extend(end, target);
                end.jump = Jump::Exit(open.label);
            }
        });

        let test = |(label, types): &(Label, Vec<Type>)| {
            let flag = self.values.fresh(Type::Bool);
            let args: ValueList = types.iter().map(|&ty| self.values.fresh(ty)).collect();
            inst.results.extend([flag].into_iter().chain(args.iter().copied()));
            let mut end = End { jump: Jump::Exit(*label), args };
            self.route(&mut end);
            let regions = vec![Region::new(Vec::new(), end), Region::default()];
            Inst { regions, location: inst.location, ..Inst::new(Kind::If, &[flag], &[]) }
        };
        open.passing.iter().map(test).collect()
    }
}

/// Visits the ends of a region and of those inside it, but not those inside loops, which no far exit leaves any more.
fn for_each_end(region: &mut Region, visit: &mut impl FnMut(&mut End)) {
    for inst in region.insts.iter_mut().filter(|inst| !inst.kind.is_loop()) {
        inst.regions.iter_mut().for_each(|inner| for_each_end(inner, visit));
    }
    visit(&mut region.end);
}
