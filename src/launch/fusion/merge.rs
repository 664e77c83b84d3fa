//! Merges the calls of a [`FusionGroup`](super::FusionGroup) into one call.

use std::sync::Arc;

use falx_runtime::{Slot, Storage};

use super::{Candidate, Launches};
use crate::kernel::Definition;
use crate::kernel::trace::{Input, Packed, Resource};
use crate::launch::argument::{Argument, Kind};
use crate::launch::callee::{Callee, Fusion, Part};
use crate::launch::variants::Variants;
use crate::launch::{Call, geometry};
use crate::{Device, ErrorKind, Result};

/// How many of its kernels the name of a fused one lists.
const NAMED_KERNELS: usize = 4;

/// A fused call that has been analysed.
pub(crate) struct Merged<'a> {
    fused: Candidate<'a>,
    temporaries: Vec<usize>,
}

fn name(candidates: &[&Candidate<'_>]) -> &'static str {
    let listed: Vec<&str> = candidates.iter().take(NAMED_KERNELS).map(|it| it.name()).collect();
    falx_ir::intern(&match candidates.len() - listed.len() {
        0 => listed.join("+"),
        more => format!("{}+{more} more", listed.join("+")),
    })
}

/// The arguments of a fused call. Its kernels share equal views and equal ranges.
#[derive(Default)]
struct Pool<'a> {
    arguments: Vec<Argument<'a>>,
    ranges: Vec<usize>,
}

impl<'a> Pool<'a> {
    fn push(&mut self, argument: Kind<'a>) -> usize {
        self.arguments.push(Argument(argument));
        self.arguments.len() - 1
    }

    fn add(&mut self, argument: &Kind<'a>, specialize: bool) -> usize {
        for (position, known) in self.arguments.iter_mut().enumerate() {
            if let (Kind::View(known), Kind::View(view)) = (&mut known.0, argument)
                && known.is_same_view(view)
            {
                known.writable |= view.writable;
                return position;
            }
        }
        self.push(match argument.clone() {
            Kind::Value { packed, .. } if !specialize => Kind::passed(packed),
            other => other,
        })
    }

    fn add_range(&mut self, range: &[usize]) -> usize {
        let mut packed = Packed::default();
        range.iter().for_each(|&extent| packed.push(&(extent as u64).to_le_bytes()));
        let is_same =
            |it: &usize| matches!(&self.arguments[*it].0, Kind::Value { packed: known, .. } if *known == packed);
        self.ranges.iter().copied().find(is_same).unwrap_or_else(|| {
            let position = self.push(Kind::passed(packed));
            *self.ranges.push_mut(position)
        })
    }

    /// The buffer of the argument at a position, if it is a view.
    fn viewed(&self, position: usize) -> Option<&'a Storage> {
        if let Kind::View(view) = &self.arguments[position].0 { Some(view.storage) } else { None }
    }

    fn bases(&self) -> Vec<usize> {
        let share = |a: usize, b: usize| self.viewed(a).zip(self.viewed(b)).is_some_and(|(a, b)| std::ptr::eq(a, b));
        (0..self.arguments.len()).map(|own| (0..own).find(|&first| share(first, own)).unwrap_or(own)).collect()
    }
}

impl<'a> Merged<'a> {
    /// Merges two or more candidates from one group. Nothing outside them reads a buffer that `is_temporary`.
    pub fn new(
        candidates: &[&Candidate<'a>],
        is_temporary: impl Fn(&Storage) -> bool,
        device: &Device,
    ) -> Result<Self> {
        let largest = candidates.iter().max_by_key(|it| it.count).expect("there are several");
        // The candidates may be only part of a group. This is the one rule that a part can break while the whole keeps
        // it.
        if !candidates.iter().all(|it| super::group::holds(&largest.space.global, &it.space.global)) {
            return Err(falx_runtime::invalid("none of its kernels has a range that holds all of the others"));
        }
        let (mut pool, mut parts, mut key) = (Pool::default(), Vec::new(), Vec::<u64>::new());
        for Candidate { call, space, family, .. } in candidates {
            let Callee::One(source) = &call.callee else { unreachable!("only a graph's plan has fused calls") };
            let resolve = |kind| if let &Kind::Alias(first) = kind { &call.arguments[first].0 } else { kind };
            let kinds = call.arguments.iter().map(|it| resolve(&it.0));
            let arguments: Vec<usize> = kinds.map(|kind| pool.add(kind, family.specialize)).collect();
            let range = (space.global != largest.space.global).then(|| pool.add_range(&space.global));
            key.extend([family.serial, range.map_or(u64::MAX, |position| position as u64)]);
            key.extend(arguments.iter().map(|&position| position as u64));
            parts.push(Part { source: source.clone(), arguments, range });
        }
        let bases = pool.bases();
        let is_spare =
            |&position: &usize| bases[position] == position && pool.viewed(position).is_some_and(&is_temporary);
        let temporaries: Vec<usize> = (0..bases.len()).filter(is_spare).collect();
        key.push(u64::MAX);
        key.extend(bases.iter().chain(&temporaries).map(|&position| position as u64));

        let definition = Definition { name: name(candidates), parameters: &[], ..*parts[0].source.definition() };
        let fusion = Fusion { definition, parts, bases, temporaries: temporaries.clone(), structure: key };
        let call = Call { callee: Callee::Fused(Arc::new(fusion)), arguments: pool.arguments.into_iter().collect() };
        let family = Variants::of(device).family(&call, &largest.space, device)?;
        Ok(Self {
            fused: Candidate { call, space: largest.space.clone(), count: largest.count, family, replaced: Vec::new() },
            temporaries,
        })
    }

    /// The buffers that must exist in memory: all except the temporaries whose values stay in registers.
    pub fn needed(&self) -> impl Iterator<Item = &'a Storage> {
        let (call, analysis) = (&self.fused.call, &self.fused.family.analysis);
        let is_touched = move |resource: Resource| {
            let brings = |number: u32| matches!(analysis.inputs[number as usize], Input::Memory(it) if it == resource);
            analysis.facts.accesses.iter().any(|access| brings(access.memory))
        };
        let is_needed = move |position: usize| {
            let base = call.callee.base_of(position);
            !self.temporaries.contains(&base) || is_touched(call.resource(base))
        };
        let arguments = call.arguments.iter().enumerate().filter(move |it| is_needed(it.0));
        arguments.filter_map(|(_, argument)| Some(argument.requirement()?.storage))
    }

    /// Compiles the call, or fails if fusing would change a result. No temporary may be [`needed`](Self::needed).
    pub fn build(&self, device: &Device) -> Result<Launches<'a>> {
        let (Candidate { call, space, .. }, info) = (&self.fused, device.info());
        let launches = self.fused.build(device)?;
        let why = if launches.list.uses(Slot::Fault) {
            "combining its partial results may fault"
        } else if self.temporaries.iter().any(|&base| launches.list.uses(call.resource(base).into())) {
            "it still uses a temporary"
        } else if call.reduces() && !geometry::reduces_as_usual(space, &launches.list.dispatches, info) {
            "it needs smaller work-groups, which would change the order of a reduction"
        } else {
            return Ok(launches);
        };
        Err(call.refusal(ErrorKind::Limit, info, why))
    }
}
