//! How a range is laid over a device: the size of its work-groups, and the launches that cover it.

use falx_hal::{Capabilities, DeviceInfo, DeviceKind, Environment, Limits};
use falx_runtime::Dispatch;
use smallvec::{SmallVec, smallvec};

use super::range::Space;

/// The most launches that one range is split into.
const MAX_PIECES: usize = 1 << 16;

/// A work-group with this many work-items runs about as well as a larger one.
const ENOUGH_ITEMS: usize = 128;
const SMALLEST_GPU_GROUP: usize = 32;
const CACHED_ROWS: usize = 512;

/// Thread coarsening: which indices of a plain range one work-item of the device takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Coarsening {
    None,
    /// Consecutive indices along an axis.
    Adjacent {
        axis: usize,
        count: usize,
    },
    /// Indices along the fastest axis, a work-group's width apart.
    Strided {
        count: usize,
    },
}

impl Coarsening {
    pub fn count(self) -> usize {
        (0..3).map(|axis| self.along(axis)).product()
    }

    pub fn along(self, wanted: usize) -> usize {
        match self {
            Self::Adjacent { axis, count } if axis == wanted => count,
            Self::Strided { count } if wanted == 0 => count,
            _ => 1,
        }
    }
}

/// The facts about a range's layout that a variant is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    /// The size of a work-group, if the variant is compiled for one size.
    pub group: Option<[usize; 3]>,
    /// Whether some work-items lie outside the range.
    pub is_padded: bool,
    /// Whether the range takes several launches.
    pub is_split: bool,
    pub coarsening: Coarsening,
}

impl Layout {
    /// Suits any launch in which a work-item takes one index.
    pub const GENERAL: Self = Self { group: None, is_padded: true, is_split: true, coarsening: Coarsening::None };
}

/// One of the launches that cover a range. Dimensions are in the HAL's order: the first varies fastest.
#[derive(Clone, Copy, Debug)]
pub(super) struct Piece {
    /// Its first work-group, among those of the whole range.
    pub first: [usize; 3],
    pub groups: [usize; 3],
    pub size: [usize; 3],
    /// The work-items that its last work-group lacks.
    pub omitted: [usize; 3],
    /// See [`Input::Count`](crate::kernel::trace::Input::Count).
    pub count: usize,
}

pub(super) type Pieces = SmallVec<[Piece; 1]>;

impl Piece {
    fn row(groups: usize, size: usize, count: usize) -> Self {
        Self { first: [0; 3], groups: [groups, 1, 1], size: [size, 1, 1], omitted: [0; 3], count }
    }

    pub fn group_count(&self) -> usize {
        self.groups.iter().product()
    }
}

pub(super) fn fastest_first(extents: &[usize]) -> [usize; 3] {
    std::array::from_fn(|axis| extents.iter().rev().nth(axis).copied().unwrap_or(1))
}

/// The preferred work-group size for a device, up to `largest`.
fn width(info: &DeviceInfo, for_cpu: usize, largest: usize) -> usize {
    let preferred = if matches!(info.kind, DeviceKind::Cpu | DeviceKind::Reference) { for_cpu } else { 256 };
    let largest_launch = usize::try_from(info.limits.max_launch_size).unwrap_or(usize::MAX);
    preferred.min(largest).min(largest_launch).max(1)
}

/// Rounds an extent of a work-group up to one of a few, on a device that builds a program for each size of group.
fn few_sizes(extent: usize, info: &DeviceInfo) -> usize {
    if info.environment == Environment::Vulkan && extent > 4 { extent.next_power_of_two() } else { extent }
}

/// What a kernel's work-items do with a range.
#[derive(Clone, Copy)]
pub(super) enum Role {
    Map(Coarsening),
    Reduce,
}

/// Returns the launches for a range that is not empty, or why it cannot run. No work-group exceeds `largest`.
pub(super) fn lay_out(
    space: &Space,
    role: Role,
    largest: usize,
    info: &DeviceInfo,
) -> Result<(Layout, Pieces), String> {
    let (global, limits) = (fastest_first(space.launched()), &info.limits);
    let (size, coarsening) = match (&space.local, role) {
        (Some(local), _) => (chosen_group(local, largest, limits)?, Coarsening::None),
        (None, Role::Reduce) if !space.global.is_empty() => {
            let piece = gather(global.iter().product(), largest, info);
            let is_padded = !global[0].is_multiple_of(piece.size[0]);
            let layout = Layout { group: Some(piece.size), is_padded, is_split: false, ..Layout::GENERAL };
            return Ok((layout, smallvec![piece]));
        }
        (None, Role::Reduce) => ([1; 3], Coarsening::None),
        (None, Role::Map(coarsening)) => (
            good_group(std::array::from_fn(|axis| global[axis].div_ceil(coarsening.along(axis))), largest, info),
            coarsening,
        ),
    };
    let covered: [usize; 3] = std::array::from_fn(|axis| size[axis] * coarsening.along(axis));
    let mut pieces = split(std::array::from_fn(|axis| global[axis].div_ceil(covered[axis])), size, limits)?;
    let mut is_padded = (0..3).any(|axis| !global[axis].is_multiple_of(covered[axis]));
    if let ([whole], Coarsening::None) = (&mut pieces[..], coarsening)
        && info.capabilities.contains(Capabilities::PARTIAL_GROUPS)
    {
        (whole.omitted, is_padded) =
            (std::array::from_fn(|axis| whole.groups[axis] * size[axis] - global[axis]), false);
    }
    let layout = Layout {
        // For a plain range the work-group size depends on the range, and a variant for each would gain nothing.
        group: (space.local.is_some() || coarsening != Coarsening::None).then_some(size),
        is_padded,
        is_split: pieces.len() > 1,
        coarsening,
    };
    Ok((layout, pieces))
}

fn chosen_group(local: &[usize], largest: usize, limits: &Limits) -> Result<[usize; 3], String> {
    let size = fastest_first(local);
    let largest = largest.min(usize::try_from(limits.max_launch_size).unwrap_or(usize::MAX));
    if crate::data::shape::element_count(&size).is_none_or(|count| count > largest) {
        return Err(format!(
            "its work-group size is {local:?}, and the limit is {largest} work-items; use smaller groups"
        ));
    }
    if size.iter().zip(limits.max_group_extent).any(|(&size, limit)| size > limit) {
        let limit: Vec<&usize> = limits.max_group_extent[..local.len()].iter().rev().collect();
        return Err(format!("its work-group size is {local:?}, and the limit is {limit:?}; use smaller groups"));
    }
    Ok(size)
}

/// Picks a work-group size for a plain range. Where that costs little, the size divides the range, so that no work-item
/// has to test whether it is inside.
fn good_group(global: [usize; 3], largest: usize, info: &DeviceInfo) -> [usize; 3] {
    // On a CPU a work-group is a loop on one thread. Longer loops are cheaper, as long as each thread gets a few.
    let per_group = global.iter().product::<usize>() / (4 * info.compute_units.max(1));
    let mut room = width(info, per_group.next_power_of_two().clamp(64, 4096), largest);
    if info.kind == DeviceKind::Gpu {
        // A small range is spread over as many of a GPU's compute units as it can fill a sub-group on.
        room = room.min((2 * per_group).next_power_of_two().max(SMALLEST_GPU_GROUP));
    }
    let mut items = 1;
    std::array::from_fn(|axis| {
        let (extent, most) = (global[axis], room.min(info.limits.max_group_extent[axis]));
        let divisor = 1 << extent.trailing_zeros().min(most.ilog2());
        let size = match extent <= most {
            true => few_sizes(extent, info).min(most),
            false if items * divisor >= ENOUGH_ITEMS => divisor,
            false => most,
        };
        (room, items) = (room / size, items * size);
        size
    })
}

/// Whether each work-item of a reduction stores its own partial result. On a CPU a work-group is one vector, and a
/// barrier costs more than the few records that it would save.
pub(super) fn has_partial_per_item(space: &Space, info: &DeviceInfo) -> bool {
    info.kind == DeviceKind::Cpu && space.local.is_none()
}

/// The first stage of a reduction over `total` indices. Few groups run, so that there is little to combine.
fn gather(total: usize, largest: usize, info: &DeviceInfo) -> Piece {
    let is_cpu = info.kind == DeviceKind::Cpu;
    let size = width(info, if is_cpu { 16 } else { 64 }, largest.min(info.limits.max_group_extent[0]));
    let rows = total.div_ceil(size);
    let most = (info.limits.max_launch_size / size as u64).min(info.limits.max_group_count[0] as u64) as usize;
    let mut groups = 8 * info.compute_units;
    if is_cpu {
        // Keeps a group's data in the cache, since a CPU may pass over it once for each of several narrower vectors.
        groups = groups.max(rows.div_ceil(CACHED_ROWS).min(1 << 16));
    }
    let iterations = rows.div_ceil(groups.min(most).max(1)).max(rows.min(if is_cpu { 16 } else { 2 }));
    Piece::row(rows.div_ceil(iterations), size, iterations)
}

/// The second stage of a reduction, over `partials` records.
pub(super) fn finish(partials: usize, largest: usize, info: &DeviceInfo) -> Piece {
    let size = if finishes_alone(info) { 1 } else { width(info, 16, largest.min(info.limits.max_group_extent[0])) };
    Piece::row(1, size.min(few_sizes(partials.div_ceil(4).max(1), info)), partials)
}

/// Whether a reduction's launches have the work-group sizes that they would have if the program allowed the device's
/// largest. Those sizes alone decide the order in which values are combined.
pub(super) fn reduces_as_usual(space: &Space, dispatches: &[Dispatch], info: &DeviceInfo) -> bool {
    let largest = info.limits.max_group_size;
    lay_out(space, Role::Reduce, largest, info).is_ok_and(|(_, pieces)| {
        let last = finish(partials(&pieces, space, info), largest, info);
        pieces.iter().chain([&last]).map(|it| it.size).eq(dispatches.iter().map(|it| it.group_size))
    })
}

/// How many records the first stage of a reduction leaves.
pub(super) fn partials(pieces: &[Piece], space: &Space, info: &DeviceInfo) -> usize {
    pieces.iter().map(|it| it.group_count() * if has_partial_per_item(space, info) { it.size[0] } else { 1 }).sum()
}

/// Whether the second stage has a single work-item. A CPU would run a larger work-group on one thread anyway.
pub(super) fn finishes_alone(info: &DeviceInfo) -> bool {
    info.kind == DeviceKind::Cpu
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
        let groups = std::array::from_fn(|axis| step[axis].min(groups[axis] - first[axis]));
        Piece { first, groups, size, omitted: [0; 3], count: 0 }
    };
    Ok((0..total).map(piece).collect())
}
