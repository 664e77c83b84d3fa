//! Which bytes of global memory each work-item touches.

use smallvec::SmallVec;

use super::LaunchValue;
use super::definitions::{Definition, Definitions};
use super::polynomial::Polynomial;
use falx_ir::{Builtin, Kernel, Kind, Purpose, Space};

/// One access to global memory.
#[derive(Clone, Debug)]
pub struct GlobalAccess {
    /// The number of the parameter that brings the memory.
    pub memory: u32,
    /// Whether it is a store or an atomic operation.
    pub writes: bool,
    /// How many bytes it takes.
    pub bytes: u64,
    /// Its offset as a sum of products, if that depends on nothing but what the launch gives.
    offset: Option<Vec<(SmallVec<[LaunchValue; 4]>, u64)>>,
}

/// An offset that is `start`, plus a step for each of a work-item's global ids. All of it wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Affine {
    /// The offset for the first work-item.
    pub start: u64,
    /// The step along each dimension, the fastest first.
    pub steps: [u64; 3],
}

impl GlobalAccess {
    /// Where it falls in a launch whose parameters have these values, if it falls evenly.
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

pub(super) fn global_accesses(kernel: &Kernel, definitions: &Definitions<'_>) -> Vec<GlobalAccess> {
    let mut accesses = Vec::new();
    kernel.body.walk(&mut |inst| {
        if !inst.kind.is_access() || kernel.memory(inst.args[0]).is_none_or(|it| it.space() != Space::Global) {
            return;
        }
        let purpose = kernel.parameters.iter().find(|it| it.value == inst.args[0]).map(|it| it.purpose);
        let Some(Purpose::Declared(memory)) = purpose else { return };
        let given =
            |factor| if let Definition::LaunchValue(given) = definitions.get(factor) { Some(given) } else { None };
        let terms = Polynomial::of(inst.args[1], definitions).0.into_iter();
        accesses.push(GlobalAccess {
            memory,
            writes: inst.kind != Kind::Load,
            bytes: kernel.values.ty(*inst.results.first().unwrap_or_else(|| &inst.args[2])).bytes(),
            offset: terms
                .map(|(factors, times)| Some((factors.into_iter().map(given).collect::<Option<_>>()?, times)))
                .collect(),
        });
    });
    accesses
}
