//! The kernels for GPUs whose sub-groups are warps: they always have 32 lanes, and have ballots.
//!
//! A work-group takes one tile of the data, and its work-items keep that tile in registers.

mod compact;
mod look_back;
mod radix;
mod scan;
mod scatter;
mod tiling;

use falx::{Capabilities, Device, DeviceKind};

pub(super) use compact::Compaction;
pub(super) use radix::Passes;
pub(super) use scan::Scan;

/// The work-items of a warp.
pub(super) const LANES: usize = 32;
/// The size of a work-group, where the device allows it.
const GROUP_SIZE: usize = 256;

/// The size of a work-group of whole warps. It is `None` if the device has no warps.
pub(super) fn group_size(device: &Device) -> Option<usize> {
    let info = device.info();
    let widest = GROUP_SIZE.min(info.limits.max_row_group_size());
    let has_warps = info.sub_group_size == Some(LANES) && info.capabilities.contains(Capabilities::SUB_GROUP_BALLOT);
    (has_warps && info.kind != DeviceKind::Cpu && widest >= LANES).then_some(widest / LANES * LANES)
}
