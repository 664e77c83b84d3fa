//! What a variant assumes about the sizes of a launch: that they are small, long or aligned.
//!
//! Small sizes allow 32-bit arithmetic. Long rows tell a store in one row from the loads in the next, and aligned ones
//! allow vector accesses. Nearly every launch of a kernel agrees on these, so they seldom cost a variant.

use std::ops::RangeInclusive;

use falx_hal::{DeviceInfo, Workarounds};
use falx_ir::Builtin;
use falx_ir::passes::VECTOR_BYTES;
use falx_spirv_codegen::{Analysis, LaunchValue};
use smallvec::SmallVec;

use super::Call;
use super::geometry::{Layout, Piece, fastest_first};
use super::range::Space;
use crate::kernel::trace::{Input, Resource};

/// A small size is below this. So a sum of four still fits in a signed 32-bit integer.
const SMALL: u64 = 1 << 29;
/// A long row has at least this many bytes or elements.
const LONG: u64 = 128;
/// A long row of a work-group has at least this many work-items.
const LONG_GROUP_ROW: usize = 32;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Magnitude: u8 {
        const SMALL = 1;
        const LONG = 2;
        const ALIGNED = 4;
    }
}

/// The inputs of a kernel that its variants may assume something of, and what each may be assumed to be.
pub(super) struct Watched(Vec<(Input, Magnitude)>);

/// What holds in one launch. The default assumes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Magnitudes {
    /// In the order of [`Watched`].
    inputs: SmallVec<[Magnitude; 16]>,
    has_small_ids: bool,
    /// It is set only for a device that gains from it.
    pub has_long_rows: bool,
}

impl Watched {
    pub fn new(facts: &Analysis, inputs: &[Input]) -> Self {
        let outlook = &facts.outlook;
        let is_mergeable =
            |resource: Resource| outlook.mergeable.iter().any(|&it| inputs[it as usize] == Input::Memory(resource));
        let useful = |(number, &input): (u32, &Input)| {
            let mut useful = match input {
                Input::Extent { .. } | Input::Stride { .. } | Input::Range(_) | Input::GroupRange(_) => {
                    Magnitude::SMALL
                }
                // The cache of recent calls tells apart only the words that the proofs depend on.
                Input::Word { .. } if facts.proof.launch_values().contains(&LaunchValue::Parameter(number)) => {
                    Magnitude::SMALL
                }
                Input::Offset(resource @ Resource::Operand(_)) if is_mergeable(resource) => Magnitude::ALIGNED,
                _ => return None,
            };
            if outlook.separating_pitches.contains(&number) {
                useful |= Magnitude::LONG;
            }
            if !outlook.mergeable.is_empty() && outlook.pitches.contains(&number) {
                useful |= Magnitude::ALIGNED;
            }
            Some((input, useful))
        };
        Self((0..).zip(inputs).filter_map(useful).collect())
    }

    pub fn measure(
        &self,
        call: &Call<'_>,
        space: &Space,
        layout: &Layout,
        first: &Piece,
        info: &DeviceInfo,
    ) -> Magnitudes {
        let magnitude = |&(input, useful): &(Input, Magnitude)| {
            let value = match input {
                Input::Offset(Resource::Operand(operand)) => call.operands().nth(operand).map(|it| it.offset() as u64),
                _ => input.fixed(&call.arguments, space),
            };
            let mut found = Magnitude::empty();
            found.set(Magnitude::SMALL, value.is_some_and(|it| it < SMALL));
            found.set(Magnitude::LONG, value.is_some_and(|it| it >= LONG));
            found.set(Magnitude::ALIGNED, value.is_some_and(|it| it.is_multiple_of(VECTOR_BYTES)));
            found & useful
        };
        // Padding adds less than a work-group's indices to the range. A reduction has a geometry of its own.
        let is_small = |&extent: &usize| extent as u64 <= SMALL / 2;
        let has_small_ids = !layout.is_split && !call.reduces() && fastest_first(&space.global).iter().all(is_small);
        let has_long_rows = info.workarounds.contains(Workarounds::MASKED_ACCESSES) && first.size[0] >= LONG_GROUP_ROW;
        Magnitudes { inputs: self.0.iter().map(magnitude).collect(), has_small_ids, has_long_rows }
    }

    /// For a module with these `inputs`: the ranges of its launch values, and the numbers of its aligned parameters.
    pub fn assumptions(
        &self,
        magnitudes: &Magnitudes,
        inputs: &[Input],
        layout: &Layout,
    ) -> (Vec<(LaunchValue, RangeInclusive<u64>)>, Vec<u32>) {
        let (mut ranges, mut aligned) = (Vec::new(), Vec::new());
        for (number, input) in (0..).zip(inputs) {
            if magnitudes.has_small_ids
                && matches!(input, Input::Origin(_) | Input::SectionRange(_) | Input::GroupOrigin(_))
            {
                ranges.push((LaunchValue::Parameter(number), 0..=SMALL / 2));
            }
            let Some((_, found)) = self.0.iter().zip(&magnitudes.inputs).find(|it| it.0.0 == *input) else { continue };
            let least = if found.contains(Magnitude::LONG) { LONG } else { 0 };
            ranges.extend(found.contains(Magnitude::SMALL).then_some((LaunchValue::Parameter(number), least..=SMALL)));
            aligned.extend(found.contains(Magnitude::ALIGNED).then_some(number));
        }
        for axis in (0..3).filter(|_| magnitudes.has_small_ids) {
            let ids = SMALL / layout.coarsening.along(axis.into()) as u64;
            let size = layout.group.map(|size| size[usize::from(axis)] as u64);
            let bounds = [
                (Builtin::GlobalId(axis), ids),
                (Builtin::GroupId(axis), ids / size.unwrap_or(1)),
                (Builtin::LocalId(axis), size.map_or(ids, |size| size - 1)),
            ];
            ranges.extend(bounds.map(|(builtin, most)| (LaunchValue::Builtin(builtin), 0..=most)));
        }
        (ranges, aligned)
    }
}
