//! How a range is laid over a device: the size of its work-groups, and the launches that cover it.

use falx_hal::{DeviceInfo, DeviceKind, Limits};
use smallvec::{SmallVec, smallvec};

use super::range::Space;

/// The most launches that one range is split into.
const MAX_PIECES: usize = 1 << 16;

/// One launch. Dimensions are in the HAL's order: the first varies fastest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// Its first work-group, among those of the whole range.
    pub first: [usize; 3],
    pub groups: [usize; 3],
    pub size: [usize; 3],
    /// See [`Input::Count`](super::Input::Count).
    pub count: usize,
}

pub(super) type Pieces = SmallVec<[Piece; 1]>;

impl Piece {
    fn row(groups: usize, size: usize, count: usize) -> Self {
        Self { first: [0; 3], groups: [groups, 1, 1], size: [size, 1, 1], count }
    }

    pub fn group_count(&self) -> usize {
        self.groups.iter().product()
    }
}

fn fastest_first(extents: &[usize]) -> [usize; 3] {
    std::array::from_fn(|axis| extents.iter().rev().nth(axis).copied().unwrap_or(1))
}

/// The work-group that suits a device, and that fits in `largest`.
fn width(info: &DeviceInfo, for_cpu: usize, largest: usize) -> usize {
    let preferred = if matches!(info.kind, DeviceKind::Cpu | DeviceKind::Reference) { for_cpu } else { 256 };
    let largest_launch = usize::try_from(info.limits.max_launch_size).unwrap_or(usize::MAX);
    preferred.min(largest).min(largest_launch).max(1)
}

/// The launches for a range that is not empty, or why there can be none. No work-group exceeds `largest`.
pub(super) fn pieces(space: &Space, reduces: bool, largest: usize, info: &DeviceInfo) -> Result<Pieces, String> {
    let (global, limits) = (fastest_first(&space.global), &info.limits);
    let size = match &space.local {
        Some(local) => {
            let size = fastest_first(local);
            let largest = largest.min(usize::try_from(limits.max_launch_size).unwrap_or(usize::MAX));
            if crate::shape::element_count(&size).is_none_or(|count| count > largest) {
                return Err(format!(
                    "its work-group size is {local:?}, and the limit is {largest} work-items; use smaller groups"
                ));
            }
            if size.iter().zip(limits.max_group_extent).any(|(&size, limit)| size > limit) {
                let limit: Vec<&usize> = limits.max_group_extent[..local.len()].iter().rev().collect();
                return Err(format!(
                    "its work-group size is {local:?}, and the limit is {limit:?}; use smaller groups"
                ));
            }
            size
        }
        None if reduces && !space.global.is_empty() => {
            return Ok(smallvec![gather(global.iter().product(), largest, info)]);
        }
        None => {
            // On a CPU a group is a loop on one thread: a long one is cheaper, while every thread has a few.
            let share = global.iter().product::<usize>() / (4 * info.compute_units.max(1));
            let mut room = width(info, share.next_power_of_two().clamp(64, 4096), largest);
            std::array::from_fn(|axis| {
                let size = global[axis].min(room).min(limits.max_group_extent[axis]);
                room /= size;
                size
            })
        }
    };
    split(std::array::from_fn(|axis| global[axis].div_ceil(size[axis])), size, limits)
}

/// The first stage of a reduction over `total` indices. Few groups run, so that there is little to combine.
fn gather(total: usize, largest: usize, info: &DeviceInfo) -> Piece {
    let size = width(info, 64, largest.min(info.limits.max_group_extent[0])).min(total);
    let rows = total.div_ceil(size);
    let most = (info.limits.max_launch_size / size as u64).min(info.limits.max_group_count[0] as u64) as usize;
    let turns = rows.div_ceil((8 * info.compute_units).min(most).max(1)).max(rows.min(16));
    Piece::row(rows.div_ceil(turns), size, turns)
}

/// The second stage of a reduction, over `partials` records.
pub(super) fn finish(partials: usize, largest: usize, info: &DeviceInfo) -> Piece {
    let size = width(info, 16, largest.min(info.limits.max_group_extent[0]));
    Piece::row(1, size.min(partials.div_ceil(16).max(1)), partials)
}

fn split(groups: [usize; 3], size: [usize; 3], limits: &Limits) -> Result<Pieces, String> {
    let mut room = (limits.max_launch_size / size.iter().product::<usize>() as u64) as usize;
    let step: [usize; 3] = std::array::from_fn(|axis| {
        let step = groups[axis].min(limits.max_group_count[axis]).min(room).max(1);
        room /= step;
        step
    });
    let counts: [usize; 3] = std::array::from_fn(|axis| groups[axis].div_ceil(step[axis]));
    let total = counts.iter().fold(1usize, |total, &count| total.saturating_mul(count));
    if total > MAX_PIECES {
        return Err(format!(
            "its range needs {total} launches on this device, and the limit is {MAX_PIECES}; submit it in parts"
        ));
    }
    let piece = |k: usize| {
        let first = [k % counts[0] * step[0], k / counts[0] % counts[1] * step[1], k / counts[0] / counts[1] * step[2]];
        Piece { first, groups: std::array::from_fn(|axis| step[axis].min(groups[axis] - first[axis])), size, count: 0 }
    };
    Ok((0..total).map(piece).collect())
}
