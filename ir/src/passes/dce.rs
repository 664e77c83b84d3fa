//! Dead-code elimination: removes the instructions, results and parameters that nothing depends on.

use crate::{Inst, Jump, Kernel, Kind, Region, Value, ValueList};

pub(super) fn dce(kernel: &mut Kernel) {
    let mut pass = Liveness {
        live: vec![false; kernel.values.len()],
        results: vec![ValueList::new(); kernel.labels],
        again: false,
    };
    loop {
        pass.mark(&kernel.body, &[]);
        if !std::mem::take(&mut pass.again) {
            break;
        }
    }
    pass.sweep(&mut kernel.body, &[]);
    kernel.parameters.retain(|parameter| pass.live[parameter.value.index()]);
}

struct Liveness {
    live: Vec<bool>,
    /// The results of each label, as they were before the sweep.
    results: Vec<ValueList>,
    /// Whether a loop's parameter became live after the marking had passed its next value, so that it must run again.
    again: bool,
}

impl Liveness {
    fn is_live(&self, value: Value) -> bool {
        self.live[value.index()]
    }

    /// Whether an instruction must stay, not counting those inside it. A loop always stays, since it may not end.
    fn matters(&self, inst: &Inst) -> bool {
        let has_effect = inst.kind.writes()
            || matches!(inst.kind, Kind::Check(_) | Kind::Declare)
            || inst.kind.is_loop()
            || inst.kind.is_collective();
        has_effect || inst.results.iter().any(|&result| self.is_live(result))
    }

    /// Marks each of `args` whose receiver is live. Returns whether any was newly marked.
    fn pass(&mut self, args: &[Value], receivers: &[Value]) -> bool {
        let mut changed = false;
        for (arg, &receiver) in args.iter().zip(receivers) {
            if self.is_live(receiver) {
                changed |= !std::mem::replace(&mut self.live[arg.index()], true);
            }
        }
        changed
    }

    /// Marks the values that a region needs. Returns whether the region must stay.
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
                if inst.kind.is_loop() {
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
