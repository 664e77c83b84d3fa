//! Which bytes of global memory each work-item accesses.

use smallvec::SmallVec;

use falx_ir::analysis::{Definition, Definitions, LaunchValue, Polynomial};
use falx_ir::{Builtin, Inst, Jump, Kernel, Kind, Purpose, Region, Space};

#[derive(Clone, Debug)]
pub struct GlobalAccess {
    /// The number of the parameter that points to the memory.
    pub memory: u32,
    /// Whether it is a store or an atomic operation.
    pub writes: bool,
    pub is_store: bool,
    pub bytes: u64,
    /// Whether it is a store that every work-item makes, unless it faults.
    pub is_certain: bool,
    /// Its offset as a sum of products, or `None` if it depends on anything but launch values.
    offset: Option<Vec<(SmallVec<[LaunchValue; 4]>, u64)>>,
}

/// An offset that is affine in a work-item's global ids: `start` plus each id times its step, with wrapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    /// The offset for the first work-item.
    pub start: u64,
    /// The step along each dimension, the fastest first.
    pub steps: [u64; 3],
}

impl GlobalAccess {
    /// Its offset in a launch whose parameters have these values, or `None` if that is not affine.
    pub fn affine(&self, parameter: impl Fn(u32) -> u64) -> Option<Affine> {
        let mut affine = Affine { start: 0, steps: [0; 3] };
        for (factors, times) in self.offset.as_ref()? {
            let (mut product, mut along) = (*times, None);
            for &factor in factors {
                match factor {
                    LaunchValue::Parameter(number) => product = product.wrapping_mul(parameter(number)),
                    LaunchValue::Builtin(Builtin::GlobalId(axis)) if along.is_none() => along = Some(usize::from(axis)),
                    LaunchValue::Builtin(_) => return None,
                }
            }
            let sum = along.map_or(&mut affine.start, |axis| &mut affine.steps[axis]);
            *sum = sum.wrapping_add(product);
        }
        Some(affine)
    }
}

/// Lists the stores that come before any branch out of the region. Returns whether the region's end does too.
fn certain_stores<'k>(region: &'k Region, stores: &mut Vec<&'k Inst>) -> bool {
    region.insts.iter().all(|inst| match inst.kind {
        Kind::Store => {
            stores.push(inst);
            true
        }
        Kind::Block(_) => certain_stores(&inst.regions[0], stores) || !inst.exits_outwards(),
        _ => !inst.exits_outwards(),
    }) && region.end.jump == Jump::Yield
}

pub(super) fn global_accesses(kernel: &Kernel, definitions: &Definitions<'_>) -> Vec<GlobalAccess> {
    let (mut accesses, mut certain) = (Vec::new(), Vec::new());
    certain_stores(&kernel.body, &mut certain);
    kernel.body.walk(&mut |inst| {
        if !inst.kind.is_access() || !kernel.is_in(inst.args[0], Space::Global) {
            return;
        }
        let purpose = kernel.parameters.iter().find(|it| it.value == inst.args[0]).map(|it| it.purpose);
        let Some(Purpose::Declared(memory)) = purpose else { return };
        let given =
            |factor| if let Definition::LaunchValue(given) = definitions.get(factor) { Some(given) } else { None };
        let terms = Polynomial::of(inst.args[1], definitions).0.into_iter();
        accesses.push(GlobalAccess {
            memory,
            writes: matches!(inst.kind, Kind::Store | Kind::Atomic(..)),
            is_store: inst.kind == Kind::Store,
            is_certain: certain.iter().any(|&it| std::ptr::eq(it, inst)),
            bytes: kernel.accessed_type(inst).bytes(),
            offset: terms
                .map(|(factors, times)| Some((factors.into_iter().map(given).collect::<Option<_>>()?, times)))
                .collect(),
        });
    });
    accesses
}
