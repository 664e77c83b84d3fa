//! Splits one launch into *sections* of its range: one for each device, and more where a device has too little room.
//!
//! Work-groups run in no promised order, so running sections one after another on one device is always the same launch.
//! It only has to fit. Devices run their sections at the same time, so they may share nothing that one of them writes.

mod parts;
mod pieces;

use std::ops::Range;

use falx_runtime::{PIECES_IN_FLIGHT, Part};

use self::parts::Footprints;
pub(crate) use self::pieces::Split;
use super::Call;
use super::range::Space;
use crate::{Device, Error, ErrorKind, Result};

/// A section that moves this many bytes keeps a bus busy. Larger ones would only delay the first kernel.
const AMPLE_BYTES: usize = 48 << 20;
const MAX_SECTIONS: usize = 1 << 16;

/// A device that can take part in a launch.
pub(crate) struct Member<'a> {
    pub device: &'a Device,
    pub queue: &'a falx_runtime::Queue,
    /// Its share of the range, relative to the others'.
    pub weight: u32,
}

/// A range of work-groups, or of indices of a plain range, along one dimension.
struct Section {
    member: usize,
    units: Range<usize>,
    /// Whether it is one of several that pass through its device.
    is_transient: bool,
}

/// How a launch is cut up.
struct Cut<'c, 'a> {
    dimension: usize,
    /// One for each member.
    footprints: Vec<Footprints<'c, 'a>>,
    sections: Vec<Section>,
}

impl Call<'_> {
    /// Plans a launch in pieces that fit their devices. It fails if they cannot, or the devices cannot share it.
    pub(crate) fn split(&self, space: &Space, members: &[Member<'_>]) -> Result<Split> {
        let mut refusal: Option<Error> = None;
        // The slowest dimension comes first, since its sections have the fewest gaps.
        let dimensions = (0..space.global.len()).filter(|&dimension| space.units(dimension) > 1);
        for dimension in dimensions.chain([0]) {
            match self.cut(space, members, dimension) {
                Ok(cut) => return self.pieces(space, members, &cut),
                Err(error) => _ = refusal.get_or_insert(error),
            }
        }
        Err(refusal.expect("a dimension was tried"))
    }

    fn cut<'c>(&'c self, space: &'c Space, members: &[Member<'_>], dimension: usize) -> Result<Cut<'c, 'c>> {
        let footprints = members.iter().map(|member| Footprints::new(self, space, member.device, dimension));
        let footprints: Vec<Footprints<'_, '_>> = footprints.collect::<Result<_>>()?;
        let shares: Vec<Range<usize>> = shares(space.units(dimension), members);
        if members.len() > 1 {
            parts::require_independence(&footprints, &shares)
                .map_err(|why| self.refusal(ErrorKind::Invalid, members[0].device.info(), why))?;
        }
        let mut each: Vec<std::vec::IntoIter<Range<usize>>> = Vec::new();
        for ((member, footprints), share) in members.iter().zip(&footprints).zip(shares) {
            let refuse = |why: String| self.refusal(ErrorKind::OutOfMemory, member.device.info(), why);
            each.push(fit(member, footprints, share).map_err(refuse)?.into_iter());
        }
        // The devices take turns, so that all have work from the start.
        let (counts, mut sections) = (each.iter().map(ExactSizeIterator::len).collect::<Vec<usize>>(), Vec::new());
        while sections.len() < counts.iter().sum() {
            for (member, rest) in each.iter_mut().enumerate() {
                sections.extend(rest.next().map(|units| Section { member, units, is_transient: counts[member] > 1 }));
            }
        }
        Ok(Cut { dimension, footprints, sections })
    }
}

/// Rounds a number of units down to one that work-groups and vectors divide, where that changes it little.
fn rounded(units: usize, scale: usize) -> usize {
    let multiple: usize = 1 << (scale / 16).clamp(1, 1024).ilog2();
    units / multiple * multiple
}

/// Each member's units. Some may be empty.
fn shares(units: usize, members: &[Member<'_>]) -> Vec<Range<usize>> {
    let total: u128 = members.iter().map(|member| u128::from(member.weight)).sum();
    let (mut start, mut so_far) = (0, 0);
    let share = |member: &Member<'_>| {
        so_far += u128::from(member.weight);
        let end = (units as u128 * so_far).div_ceil(total) as usize;
        let end: usize = if so_far == total { units } else { rounded(end, units / members.len()) };
        std::mem::replace(&mut start, end)..end
    };
    members.iter().map(share).collect()
}

/// Cuts a share into sections that fit on its device, several at a time if that can be.
fn fit(member: &Member<'_>, footprints: &Footprints<'_, '_>, share: Range<usize>) -> Result<Vec<Range<usize>>, String> {
    let room: usize = member.queue.room();
    let bytes = |units: &Range<usize>| {
        let parts: Vec<Part> = footprints.parts(units).into_iter().map(|it| it.touched).collect();
        member.queue.bytes_for(&parts).unwrap_or(usize::MAX)
    };
    let refusal = |units: &Range<usize>| {
        let most: u64 = member.device.info().limits.max_allocation_bytes;
        let problem: String = match bytes(units) {
            usize::MAX => format!("a buffer is too large, since one allocation may have {most} bytes"),
            _ => format!("its data does not fit in the {room} bytes of memory that there is room for"),
        };
        footprints.obstacle(units, problem)
    };
    if share.is_empty() || bytes(&share) <= room {
        return Ok(Vec::from_iter((!share.is_empty()).then_some(share)));
    }
    // What one unit needs is roughly what every section shares, such as a table that each work-item searches.
    let middle: usize = share.start.midpoint(share.end);
    let least: usize = bytes(&(middle..middle + 1));
    if least > room {
        return Err(refusal(&(middle..middle + 1)));
    }
    let goal: usize = least + ((room - least) / PIECES_IN_FLIGHT).min(AMPLE_BYTES);
    let shortest: usize = share.len().div_ceil(MAX_SECTIONS);
    let around = |step: usize| middle - step / 2..middle - step / 2 + step;
    let (mut step, mut too_long) = (shortest, share.len());
    while step + 1 < too_long {
        let probe: usize = step.midpoint(too_long);
        if bytes(&around(probe)) <= goal { step = probe } else { too_long = probe }
    }
    step = rounded(step, step).max(shortest);
    let mut sections: Vec<Range<usize>> = Vec::new();
    for start in share.clone().step_by(step) {
        // A section at a border may reach further than the others, so it alone is halved.
        let mut rest: Vec<Range<usize>> = Vec::from_iter(Some(start..share.end.min(start + step)));
        while let Some(section) = rest.pop() {
            if bytes(&section) <= room {
                sections.push(section);
            } else if section.len() == 1 || sections.len() >= MAX_SECTIONS {
                return Err(refusal(&section));
            } else {
                let half: usize = section.start + rounded(section.len() / 2, section.len() / 2);
                rest.extend([half..section.end, section.start..half]);
            }
        }
    }
    Ok(sections)
}
