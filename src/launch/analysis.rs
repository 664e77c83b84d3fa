//! Applies a kernel's range and access analyses to one launch: which checks can be removed, and how to coarsen it.

use std::ops::RangeInclusive;

use falx_hal::{Capabilities, DeviceInfo, DeviceKind};
use falx_ir::Builtin;
use falx_ir::passes::VECTOR_BYTES;
use falx_runtime::Requirement;
use falx_scheduler::Region;
use falx_spirv_codegen::{Affine, Analysis, GlobalAccess, LaunchValue, Proved, Reach, Workspace};

use super::Call;
use super::geometry::{Coarsening, fastest_first};
use super::input::first_word;
use super::magnitudes::Watched;
use super::range::Space;
use crate::kernel::trace::{Input, Resource};

/// A kernel with more instructions than this gains nothing from coarsening on a GPU.
const LIGHT_INSTRUCTIONS: usize = 160;
/// How many work-items a GPU's compute unit holds at once, roughly.
const RESIDENT_ITEMS: usize = 2048;

pub(super) struct KernelAnalysis {
    pub facts: Analysis,
    /// The input behind each parameter that the analysis refers to.
    pub inputs: Vec<Input>,
    /// How many fault sites the kernel's function has.
    pub sites: usize,
    pub watched: Watched,
}

/// The analysis that only a launch in pieces needs.
pub(super) struct KernelReach {
    pub facts: Reach,
    /// The input behind each parameter that it refers to.
    pub inputs: Vec<Input>,
}

impl KernelAnalysis {
    /// Returns the checks that cannot fail in this launch, and whether that is all of them. The range is not empty.
    pub fn proved_checks<'w>(&self, work: &'w mut Workspace, call: &Call<'_>, space: &Space) -> &'w (Proved, bool) {
        self.facts.proof.verdict(work, |given| match given {
            LaunchValue::Parameter(number) => {
                self.inputs[number as usize].fixed(&call.arguments, space).map_or(0..=u64::MAX, |bits| bits..=bits)
            }
            LaunchValue::Builtin(builtin) => values_of(builtin, &space.whole(), self.facts.lanes),
        })
    }

    /// The indices of the value words that the proofs depend on.
    pub fn decisive_words(&self, call: &Call<'_>) -> impl Iterator<Item = usize> {
        self.facts.proof.launch_values().iter().filter_map(|&given| match given {
            LaunchValue::Parameter(number) if let Input::Word { argument, word, .. } = self.inputs[number as usize] => {
                Some(first_word(&call.arguments, argument) + word)
            }
            _ => None,
        })
    }

    /// Returns the operand that an access goes to and, if it is affine, its offset from the start of that buffer.
    pub fn locate(&self, access: &GlobalAccess, call: &Call<'_>, space: &Space) -> Option<(usize, Option<Affine>)> {
        let Input::Memory(Resource::Operand(operand)) = self.inputs[access.memory as usize] else { return None };
        let offset = |operand: usize| call.operands().nth(operand).map_or(0, |it| it.offset() as u64);
        let affine = access.affine(|number| match self.inputs[number as usize] {
            Input::Offset(Resource::Operand(operand)) => offset(operand),
            input => input.fixed(&call.arguments, space).unwrap_or(0),
        });
        Some((operand, affine))
    }

    /// The operands that a launch never reads, and of which it stores every element unless it faults.
    pub fn replaced_operands(&self, call: &Call<'_>, space: &Space) -> Vec<usize> {
        let located: Vec<(&GlobalAccess, (usize, Option<Affine>))> =
            self.facts.accesses.iter().filter_map(|it| Some((it, self.locate(it, call, space)?))).collect();
        let is_replaced = |&(operand, view): &(usize, &Requirement<'_>)| {
            let own = || located.iter().filter(|(_, (on, _))| *on == operand);
            let covers = |(access, (_, affine)): &(&GlobalAccess, (usize, Option<Affine>))| {
                access.is_certain && affine.is_some_and(|it| covered(it, access.bytes, space) == Some(view.region()))
            };
            own().all(|(access, _)| access.is_store) && own().any(covers)
        };
        call.operands().enumerate().filter(is_replaced).map(|(operand, _)| operand).collect()
    }

    /// Picks the coarsening for a plain range whose kernel cannot fault. A GPU needs several loads in flight for each
    /// work-item to reach its memory bandwidth. A CPU's vectoriser works best with one index for each.
    pub fn coarsening(&self, call: &Call<'_>, space: &Space, info: &DeviceInfo) -> Coarsening {
        let global = fastest_first(space.launched());
        let fills_device = global.iter().product::<usize>() / (4 * RESIDENT_ITEMS) >= info.compute_units;
        let is_light = self.facts.outlook.straight_size.is_some_and(|size| size <= LIGHT_INSTRUCTIONS);
        if info.kind != DeviceKind::Gpu || !fills_device || !is_light {
            return Coarsening::None;
        }
        // Neighbouring rows often read the same elements.
        if global[1] >= 16 {
            return Coarsening::Adjacent { axis: 1, count: 4 };
        }
        let mut widest = 1;
        let mut is_wide = |access: &GlobalAccess| match self.locate(access, call, space) {
            Some((_, Some(Affine { steps: [0, ..], .. }))) => true,
            Some((_, Some(Affine { start, steps: [step, rows, planes] }))) => {
                widest = widest.max(step);
                step == access.bytes && (start | rows | planes) % VECTOR_BYTES == 0
            }
            _ => false,
        };
        if call.starts_buffers(space, info) && self.facts.accesses.iter().all(&mut is_wide) {
            return Coarsening::Adjacent { axis: 0, count: (VECTOR_BYTES / widest).min(8) as usize };
        }
        if global[0] >= 4096 { Coarsening::Strided { count: 4 } } else { Coarsening::None }
    }
}

impl Call<'_> {
    /// Whether every view starts at offset 0 of its device allocation.
    pub(super) fn starts_buffers(&self, space: &Space, info: &DeviceInfo) -> bool {
        space.section.is_none()
            && !info.capabilities.contains(Capabilities::SHARED_HOST_MEMORY)
            && self.operands().all(|it| it.offset() == 0)
    }
}

/// The bytes that the work-items of a launch access together, if they leave no gap between them.
fn covered(Affine { start, steps }: Affine, bytes: u64, space: &Space) -> Option<Region> {
    let mut axes: Vec<(i64, usize)> =
        steps.map(u64::cast_signed).into_iter().zip(fastest_first(&space.global)).collect();
    axes.retain(|&(_, extent)| extent != 1);
    axes.sort_unstable_by_key(|(step, _)| step.unsigned_abs());
    let (mut first, mut len) = (start, bytes);
    for (step, extent) in axes {
        let all: u64 = len.checked_mul(extent as u64).filter(|&all| all > 0 && step.unsigned_abs() == len)?;
        (first, len) = (if step < 0 { first.checked_sub(all - len)? } else { first }, all);
    }
    Some(Region::span(first.try_into().ok()?..first.checked_add(len)?.try_into().ok()?))
}

/// The values that a built-in can have in a range or its section, in a kernel that was traced for analysis.
pub(super) fn values_of(builtin: Builtin, space: &Space, lanes: Option<u32>) -> RangeInclusive<u64> {
    let ids = |axis: u8, unit: u64| {
        let Some(dimension) = space.global.len().checked_sub(usize::from(axis) + 1) else { return 0..=0 };
        let first: u64 = space.origin(dimension) as u64;
        first / unit..=(first + space.launched()[dimension] as u64) / unit - 1
    };
    let local = space.local.as_deref().map(|local| fastest_first(local).map(|extent| extent as u64));
    match (builtin, local) {
        (Builtin::GlobalId(axis), _) => ids(axis, 1),
        (Builtin::LocalId(axis), Some(local)) => 0..=local[usize::from(axis)] - 1,
        (Builtin::GroupSize(axis), Some(local)) => local[usize::from(axis)]..=local[usize::from(axis)],
        (Builtin::GroupId(axis), Some(local)) => ids(axis, local[usize::from(axis)]),
        // Drivers disagree about sub-groups whose size they choose, so no proof rests on what they report of those.
        _ => (local.zip(lanes).and_then(|(local, lanes)| builtin.range_in_group(local.iter().product(), lanes.into())))
            .unwrap_or(0..=u64::MAX),
    }
}
