//! The float functions that no instruction gives, as code for any number of lanes. `falx-math` has their formulas.
//!
//! Only a formula's usual path is inlined. If a lane needs a rare path, the bundle calls a *routine*, which is the
//! whole formula as scalar code. Both give the same bits, so a result does not depend on a work-item's place in its
//! group.

mod formula;
mod routine;

use std::collections::hash_map::Entry;

use falx_hal::Result;
use falx_ir::Op;
use rustc_hash::FxHashMap;

use self::formula::{Formula, Name};
use crate::code::{Builder, Kind, Node, Value};
use crate::emit::Machine;
use crate::kernel::{self, Kernel, Region};

/// The functions that one kernel calls.
pub(crate) struct Functions {
    /// Each has the address of its routine, unless it never needs one.
    formulas: FxHashMap<Name, (Formula, Option<usize>)>,
    inlines: bool,
}

impl Functions {
    /// Compiles any routine that `body` needs and the process lacks. Without `inlines`, every use is a call.
    pub fn of(kernel: &Kernel, body: &Region, machine: &Machine, inlines: bool) -> Result<Self> {
        let mut names = Vec::new();
        body.walk(&mut |inst| {
            if let kernel::Kind::Math(function) = inst.kind {
                names.push((function, kernel.ty(inst.results[0])));
            }
        });
        let mut formulas = FxHashMap::default();
        for name in names {
            if let Entry::Vacant(entry) = formulas.entry(name) {
                let formula = Formula::new(name, machine.features.has_fma);
                let is_called = !inlines || formula.has_rare_path();
                let address = is_called.then(|| routine::address(name, &formula, machine)).transpose()?;
                entry.insert((formula, address));
            }
        }
        Ok(Self { formulas, inlines })
    }

    /// Builds `function` of `args`. Lanes outside the mask get arbitrary results.
    pub fn apply(&self, b: &mut Builder, function: Op, args: &[Value], mask: Option<Value>) -> Value {
        let (ty, is_vector) = (b.code[args[0]].ty, b.code[args[0]].is_vector);
        let (formula, address) = &self.formulas[&(function, ty)];
        let call = |b: &mut Builder| b.pinned(Kind::Call(address.expect("it has a routine")), ty, is_vector, args);
        if !self.inlines {
            return call(b);
        }
        let (usual, is_rare) = formula.usual_path(b, args);
        let Some(is_rare) = is_rare else { return usual };
        let (result, is_rare) = (b.variable_from(usual), b.within(mask, is_rare));
        let needs_call = if is_vector { b.any(is_rare) } else { is_rare };
        b.open();
        b.push(Node::Rare);
        let complete = call(b);
        b.set(result, complete);
        b.close_if(needs_call);
        b.get(result)
    }
}
