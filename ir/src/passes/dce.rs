//! Removes the instructions, results and parameters that nothing depends on.

use crate::{Inst, Jump, Kernel, Kind, Region, Value, ValueList};

pub fn dce(kernel: &mut Kernel) {
    let mut pass =
        Prune { live: vec![false; kernel.values.len()], results: vec![ValueList::new(); kernel.labels], again: false };
    loop {
        pass.mark(&kernel.body, &[]);
        if !std::mem::take(&mut pass.again) {
            break;
        }
    }
    pass.sweep(&mut kernel.body, &[]);
    kernel.parameters.retain(|parameter| pass.live[parameter.value.index()]);
}

struct Prune {
    live: Vec<bool>,
    /// The results of each label, as they were before the sweep.
    results: Vec<ValueList>,
    /// Whether a loop's parameter came alive after its next value was passed over.
    again: bool,
}

impl Prune {
    fn is_live(&self, value: Value) -> bool {
        self.live[value.index()]
    }

    /// Whether an instruction matters, leaving aside what is inside it. A loop does, since it may not end.
    fn matters(&self, inst: &Inst) -> bool {
        let has_effect = matches!(inst.kind, Kind::Store | Kind::Atomic(..) | Kind::Check(_) | Kind::Declare)
            || matches!(inst.kind, Kind::Loop { .. })
            || inst.kind.is_collective();
        has_effect || inst.results.iter().any(|&result| self.is_live(result))
    }

    /// Marks each of `args` whose receiver is live, and says whether that was news.
    fn pass(&mut self, args: &[Value], receivers: &[Value]) -> bool {
        let mut news = false;
        for (arg, &receiver) in args.iter().zip(receivers) {
            if self.is_live(receiver) {
                news |= !std::mem::replace(&mut self.live[arg.index()], true);
            }
        }
        news
    }

    /// Marks what a region needs, and says whether the region matters.
    fn mark(&mut self, region: &Region, yields: &[Value]) -> bool {
        match region.end.jump {
            Jump::Exit(label) => self.pass(&region.end.args, &self.results[label.index()].clone()),
            _ => self.pass(&region.end.args, yields),
        };
        let mut matters = region.end.jump != Jump::Yield;
        for inst in region.insts.iter().rev() {
            let mut stays = self.matters(inst);
            if let Some(label) = inst.kind.label() {
                self.results[label.index()].clone_from(&inst.results);
            }
            if let (Kind::Loop { .. }, [body]) = (inst.kind, &inst.regions[..]) {
                self.mark(body, &body.params);
                self.again |= body.end.jump == Jump::Yield && self.pass(&body.end.args, &body.params);
                self.pass(&inst.args, &body.params);
            } else {
                inst.regions.iter().for_each(|inner| stays |= self.mark(inner, &inst.results));
                if stays {
                    inst.args.iter().for_each(|arg| self.live[arg.index()] = true);
                }
            }
            matters |= stays;
        }
        matters
    }

    fn retain(&self, args: &mut ValueList, receivers: &[Value]) {
        let mut receivers = receivers.iter();
        args.retain(|_| receivers.next().is_some_and(|&receiver| self.is_live(receiver)));
    }

    fn sweep(&self, region: &mut Region, yields: &[Value]) {
        match region.end.jump {
            Jump::Exit(label) => self.retain(&mut region.end.args, &self.results[label.index()]),
            _ => self.retain(&mut region.end.args, yields),
        }
        region.insts.retain_mut(|inst| {
            let mut stays = self.matters(inst);
            for inner in &mut inst.regions {
                if matches!(inst.kind, Kind::Loop { .. }) {
                    let params = inner.params.clone();
                    self.sweep(inner, &params);
                    self.retain(&mut inst.args, &params);
                    self.retain(&mut inner.params, &params);
                } else {
                    self.sweep(inner, &inst.results);
                }
                stays |= !inner.insts.is_empty() || inner.end.jump != Jump::Yield;
            }
            if !inst.regions.is_empty() {
                inst.results.retain(|result| self.is_live(*result));
            }
            stays
        });
    }
}
