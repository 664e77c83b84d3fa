//! The part of each operand that a section of a launch reads and writes.

use std::ops::Range;
use std::sync::Arc;

use falx_ir::Line;
use falx_runtime::{Part, Requirement};
use falx_scheduler::{Mode, Region};
use falx_spirv_codegen::{LaunchValue, Touch};

use crate::kernel::trace::{Input, Resource};
use crate::launch::Call;
use crate::launch::analysis::{KernelReach, values_of};
use crate::launch::range::Space;
use crate::launch::variants::Family;
use crate::{Device, Result};

/// What the sections along one dimension of a launch touch, on one device.
pub(super) struct Footprints<'c, 'a> {
    call: &'c Call<'a>,
    space: &'c Space,
    dimension: usize,
    pub family: Arc<Family>,
    reach: Arc<KernelReach>,
}

/// What a section does to one operand.
#[derive(Clone, Copy)]
pub(super) struct Footprint {
    /// All that it reads or writes, as a part that is only read.
    pub touched: Part,
    pub written: Region,
}

impl<'c, 'a> Footprints<'c, 'a> {
    pub fn new(call: &'c Call<'a>, space: &'c Space, device: &Device, dimension: usize) -> Result<Self> {
        let (family, _) = call.validate(space, device)?;
        let reach: Arc<KernelReach> = family.reach(call, space, device)?;
        Ok(Self { call, space, dimension, family, reach })
    }

    /// Each access of a section, with its operand and the region that it stays within.
    fn touches(&self, units: &Range<usize>) -> Vec<(Touch, usize, Region)> {
        if self.space.global.contains(&0) {
            return Vec::new();
        }
        let (section, inputs) = (self.space.section(self.dimension, units), &self.reach.inputs);
        let operands: Vec<&Requirement<'_>> = self.call.operands().collect();
        let touches = self.reach.facts.evaluate(|given| match given {
            // So the offsets are counted from the start of each view.
            LaunchValue::Parameter(number) if matches!(inputs[number as usize], Input::Offset(_)) => 0..=0,
            LaunchValue::Parameter(number) => {
                inputs[number as usize].fixed(&self.call.arguments, self.space).map_or(0..=u64::MAX, |bits| bits..=bits)
            }
            LaunchValue::Builtin(builtin) => values_of(builtin, &section, self.family.analysis.facts.lanes),
        });
        let located = |(touch, bytes): (Touch, Range<u64>)| {
            let Input::Memory(Resource::Operand(operand)) = inputs[touch.memory as usize] else { return None };
            // An access outside its view fails a check, and is never made.
            let at = |offset: u64| operands[operand].offset().saturating_add(offset.try_into().unwrap_or(usize::MAX));
            Some((touch, operand, operands[operand].region().restricted_to(at(bytes.start)..at(bytes.end))))
        };
        touches.into_iter().filter_map(located).filter(|(.., region)| !region.is_empty()).collect()
    }

    /// One for each operand. That of a reducer is empty.
    pub fn parts(&self, units: &Range<usize>) -> Vec<Footprint> {
        let touches: Vec<(Touch, usize, Region)> = self.touches(units);
        let footprint = |(operand, view): (usize, &Requirement<'_>)| {
            let hull = |only_writes: bool| {
                let own = touches.iter().filter(|(touch, on, _)| *on == operand && (touch.writes || !only_writes));
                let hull = own.map(|it| it.2.hull()).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
                hull.map_or(Region::EMPTY, |hull| view.region().restricted_to(hull))
            };
            Footprint { touched: Part::of(view, hull(false), Mode::Read), written: hull(true) }
        };
        self.call.operands().enumerate().map(footprint).collect()
    }

    fn describe(&self, touch: &Touch, operand: usize) -> (String, Line) {
        let mut positions =
            (0..self.call.arguments.len()).filter(|&at| self.call.arguments[at].requirement().is_some());
        let name: String =
            self.call.argument_name(positions.nth(operand).expect("the operand is an argument")).to_string();
        (format!("{} `{name}`", if touch.writes { "write to" } else { "read of" }), touch.line)
    }

    /// Adds to the `problem` why a section that is as small as can be does not solve it.
    pub fn obstacle(&self, units: &Range<usize>, problem: String) -> String {
        let touches: Vec<(Touch, usize, Region)> = self.touches(units);
        let Some((widest, operand, region)) = touches.iter().max_by_key(|(.., region)| region.hull().len()) else {
            return problem;
        };
        let parts: Vec<Footprint> = self.parts(units);
        let ((access, line), bytes) = (self.describe(widest, *operand), region.hull().len());
        let (index, span) =
            parts.iter().map(|it| it.touched.region.hull().len()).enumerate().max_by_key(|it| it.1).unwrap_or_default();
        let cause: String = if span > 2 * bytes {
            let own = || touches.iter().filter(|it| it.1 == index);
            let ends = [own().min_by_key(|it| it.2.offset()), own().max_by_key(|it| it.2.end())];
            let [first, last] = ends.map(|end| {
                end.map_or_else(Default::default, |(touch, ..)| {
                    let (access, line) = self.describe(touch, index);
                    format!("the {access} at {line}")
                })
            });
            format!("{first} and {last} lie {span} bytes apart")
        } else {
            format!("the {access} at {line} can reach across {bytes} bytes")
        };
        format!(
            "{problem}, and it cannot run in pieces: even in the smallest, {cause}; pass smaller views, or give the device more memory"
        )
    }
}

/// Refuses shares of which one writes bytes that another touches, or whose devices would compute different things.
pub(super) fn require_independence(footprints: &[Footprints<'_, '_>], shares: &[Range<usize>]) -> Result<(), String> {
    let lanes = |it: &Footprints<'_, '_>| it.family.analysis.facts.lanes;
    let agree = footprints.iter().all(|it| lanes(it).is_some() && lanes(it) == lanes(&footprints[0]));
    if footprints.iter().any(|it| it.reach.facts.uses_sub_groups) && !agree {
        return Err("it uses sub-groups, which may differ in size between the devices".into());
    }
    let active = || footprints.iter().zip(shares).filter(|(_, share)| !share.is_empty());
    let parts: Vec<Vec<Footprint>> = active().map(|(footprints, share)| footprints.parts(share)).collect();
    for (own, (footprints, share)) in active().enumerate() {
        for (touch, operand, _) in footprints.touches(share).iter().filter(|(touch, ..)| touch.writes) {
            let meets = |other: usize| parts[own][*operand].written.overlaps(&parts[other][*operand].touched.region);
            if (0..parts.len()).any(|other| other != own && meets(other)) {
                let (access, line) = footprints.describe(touch, *operand);
                return Err(format!("the {access} at {line} may meet what another device's work-items touch"));
            }
        }
    }
    Ok(())
}
