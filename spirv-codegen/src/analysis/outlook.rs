//! What the optimiser could make of a kernel in the best case, so that the host knows which facts about a launch are
//! worth a variant.

use falx_ir::analysis::{Definition, Definitions, LaunchValue, Polynomial};
use falx_ir::passes::{self, Facts};
use falx_ir::{Inst, Kernel, Kind, Purpose, Space, Value};
use rustc_hash::FxHashMap;

use crate::Target;
use crate::lower::drop_checks;

/// Parameters are named by their declared numbers.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// The parameters that multiply an index, such as the length of a row.
    pub pitches: Vec<u32>,
    /// Those of them that tell a store from the loads near it, if the rows are known to be long.
    pub separating_pitches: Vec<u32>,
    /// The memories whose accesses could be merged, if their views and pitches were aligned.
    pub mergeable: Vec<u32>,
    /// How many instructions it has, if it is left with no loops, atomics, collective instructions or private arrays.
    /// This and `mergeable` are found only for a target with vector accesses.
    pub straight_size: Option<usize>,
}

impl Outlook {
    pub(super) fn of(kernel: &Kernel, definitions: &Definitions<'_>, target: &Target) -> Self {
        let (mut outlook, mut loads_and_stores) = (Self::default(), FxHashMap::<Value, [usize; 2]>::default());
        let mut pitches = Vec::<(Value, u32)>::new();
        kernel.body.walk(&mut |inst| {
            if matches!(inst.kind, Kind::Load | Kind::Store) && kernel.is_in(inst.args[0], Space::Global) {
                loads_and_stores.entry(inst.args[0]).or_default()[usize::from(inst.kind == Kind::Store)] += 1;
                let products = Polynomial::of(inst.args[1], definitions).0.into_iter().filter(|term| term.0.len() > 1);
                for factor in products.flat_map(|term| term.0) {
                    if let Definition::LaunchValue(LaunchValue::Parameter(number)) = definitions.get(factor) {
                        pitches.push((inst.args[0], number));
                    }
                }
            }
        });
        for (base, number) in pitches {
            outlook.pitches.push(number);
            let [loads, stores] = loads_and_stores[&base];
            outlook.separating_pitches.extend((loads > 1 && stores > 0).then_some(number));
        }
        for list in [&mut outlook.pitches, &mut outlook.separating_pitches] {
            list.sort_unstable();
            list.dedup();
        }
        if target.vector_access {
            outlook.try_passes(kernel.clone());
        }
        outlook
    }

    /// Runs the passes as if no check remained and every parameter were aligned.
    fn try_passes(&mut self, mut kernel: Kernel) {
        drop_checks(&mut kernel, |_| true);
        let kernel = passes::optimize_loops(kernel, &[]);
        let is_heavy = |inst: &Inst| match inst.kind {
            Kind::Load | Kind::Store => kernel.is_in(inst.args[0], Space::Private),
            kind => kind.is_loop() || kind.is_collective() || matches!(kind, Kind::Atomic(..)),
        };
        self.straight_size = (!kernel.body.contains(&is_heavy)).then(|| kernel.body.size());
        let (mut kernel, _) = passes::unroll_partially(kernel, true);
        passes::tidy(&mut kernel, Facts::Ignore);
        let aligned: Vec<Value> = kernel.parameters.iter().map(|parameter| parameter.value).collect();
        let (kernel, bases) = passes::vectorize_accesses(kernel, &aligned);
        for parameter in kernel.parameters.iter().filter(|parameter| bases.contains(&parameter.value)) {
            if let Purpose::Declared(number) = parameter.purpose {
                self.mergeable.push(number);
            }
        }
    }
}
