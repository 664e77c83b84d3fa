//! A kernel that copies a box, or repeats a pattern over one. Vulkan's own copy takes a region for each row.

use std::sync::{Arc, OnceLock};

use ash::vk;
use falx_hal::Result;
use spirv::{Capability, Op};

use crate::assembler::{Assembler, ENTRY_POINT};
use crate::buffer::Area;
use crate::context::Context;
use crate::pipeline::Pipeline;
use crate::strided::{self, Extent};

/// Every device allows this many work-items in a group, and this many groups.
const GROUP_SIZE: usize = 128;
const MAX_GROUPS: usize = 65_535;
/// The bytes that one work-item may move.
const UNITS: [usize; 3] = [16, 4, 1];
/// A copy with more regions than this is quicker with the kernel.
const MAX_REGIONS: usize = 16;
/// So is a copy of this size within a GPU's memory, which a driver may give to an engine that is made for the bus.
const LARGE_BYTES: usize = 1 << 20;

/// A copy between boxes of buffers, in which each row of the source may repeat.
#[derive(Clone, Copy)]
pub(crate) struct Move {
    pub from: Area,
    pub to: Area,
    pub extent: Extent,
    /// After how many bytes a row of the source starts again.
    pub period: usize,
    /// Whether both boxes are in the device's own memory.
    pub is_local: bool,
}

impl Move {
    pub fn copy(from: Area, to: Area, extent: Extent) -> Self {
        let ([source, target], extent) = strided::simplify([from.place, to.place], extent);
        Self {
            from: Area { place: source, ..from },
            to: Area { place: target, ..to },
            extent,
            period: extent[0],
            is_local: false,
        }
    }

    pub fn has_few_regions(&self) -> bool {
        self.extent[0].div_ceil(self.period) * self.extent[1] * self.extent[2] <= MAX_REGIONS
    }

    pub fn regions(self) -> impl Iterator<Item = vk::BufferCopy> {
        strided::rows(self.extent).flat_map(move |corner| {
            (0..self.extent[0]).step_by(self.period).map(move |done| vk::BufferCopy {
                src_offset: self.from.place.moved(corner).start,
                dst_offset: self.to.place.moved(corner).start + done as u64,
                size: self.period.min(self.extent[0] - done) as u64,
            })
        })
    }

    /// The arguments and the number of groups of each launch, for a kernel that moves `unit` bytes at a time.
    pub fn launches(self, unit: usize) -> impl Iterator<Item = ([u64; 11], u32)> {
        strided::pieces(self.extent, unit * GROUP_SIZE * MAX_GROUPS).map(move |(corner, extent)| {
            // A source that does not repeat within the piece is entered at the piece's first byte.
            let phase = corner[0] % self.period;
            let (skipped, period) =
                if phase + extent[0] <= self.period { (phase, extent[0]) } else { (0, self.period) };
            let (from, to) = (self.from.place.moved([skipped, corner[1], corner[2]]), self.to.place.moved(corner));
            let units = |bytes: usize| (bytes / unit) as u64;
            let count = units(strided::bytes_in(extent));
            let (source, target) = (self.from.address + from.start, self.to.address + to.start);
            let ([a, b], [c, d], [row, period, phase]) =
                (from.pitch, to.pitch, [extent[0], period, phase - skipped].map(units));
            let arguments = [source, a, b, target, c, d, count, row, extent[1] as u64, period, phase];
            (arguments, count.div_ceil(GROUP_SIZE as u64) as u32)
        })
    }
}

/// The kernel for each unit, built when it is first needed.
#[derive(Default)]
pub(crate) struct CopyKernels([OnceLock<Pipeline>; 3]);

impl CopyKernels {
    /// The kernel for a move and its unit, or `None` if Vulkan's own copy should do it.
    pub fn choose(&self, context: &Arc<Context>, work: &Move) -> Result<Option<(vk::Pipeline, usize)>> {
        let places = [work.from.place, work.to.place].map(|it| it.start | it.pitch[0] | it.pitch[1]);
        let bits = places[0] | places[1] | (work.extent[0] | work.period) as u64;
        let index = UNITS.iter().position(|&unit| bits.is_multiple_of(unit as u64)).unwrap_or(2);
        let has_bytes = context.properties.features.storage_8.storage_buffer8_bit_access == vk::TRUE;
        let is_gpu = context.properties.core.device_type != vk::PhysicalDeviceType::CPU;
        let is_large = work.is_local && is_gpu && UNITS[index] > 1 && strided::bytes_in(work.extent) >= LARGE_BYTES;
        if work.has_few_regions() && !is_large || UNITS[index] == 1 && !has_bytes {
            return Ok(None);
        }
        let pipeline = match self.0[index].get() {
            Some(pipeline) => pipeline,
            None => {
                // SAFETY: the module is valid.
                let pipeline = unsafe { Pipeline::new(context, module(UNITS[index] as u32), ENTRY_POINT, &[]) }?;
                self.0[index].get_or_init(|| pipeline)
            }
        };
        Ok(Some((pipeline.raw, UNITS[index])))
    }
}

fn module(unit: u32) -> Vec<u32> {
    let mut a = Assembler::new(GROUP_SIZE as u32, 11);
    let (u32, u64) = (a.u32, a.u64);
    let contents = match unit {
        1 => {
            a.require(&[Capability::StorageBuffer8BitAccess]);
            a.declare(Op::TypeInt, &[8, 0])
        }
        4 => u32,
        _ => a.declare(Op::TypeVector, &[u32, 4]),
    };
    let [count, row, rows, period, phase] = [6, 7, 8, 9, 10].map(|index| {
        let argument = a.argument(index);
        a.op(Op::UConvert, u32, &[argument])
    });
    let id = a.global_id();
    let is_inside = a.is_below([id, count]);
    a.only_if(is_inside, |a| {
        let (x, line) = (a.op(Op::UMod, u32, &[id, row]), a.op(Op::UDiv, u32, &[id, row]));
        let (y, z) = (a.op(Op::UMod, u32, &[line, rows]), a.op(Op::UDiv, u32, &[line, rows]));
        let shifted = a.op(Op::IAdd, u32, &[x, phase]);
        let repeating = a.op(Op::UMod, u32, &[shifted, period]);
        let [from, to] = [(0, repeating), (3, x)].map(|(first, x)| {
            let (start, steps) =
                (a.argument(first), [a.long(unit.into()), a.argument(first + 1), a.argument(first + 2)]);
            [x, y, z].into_iter().zip(steps).fold(start, |address, (index, step)| {
                let index = a.op(Op::UConvert, u64, &[index]);
                let offset = a.op(Op::IMul, u64, &[index, step]);
                a.op(Op::IAdd, u64, &[address, offset])
            })
        });
        let value = a.load(contents, from, unit);
        a.store(contents, to, unit, value);
    });
    a.finish()
}
