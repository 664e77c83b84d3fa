//! A command buffer, and the commands that go into it. Recording a command never adds a barrier.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};
use falx_hal::{Fill, Launch, Result, pack_arguments};
use smallvec::SmallVec;

use crate::arena::Arena;
use crate::buffer::{Area, Buffer};
use crate::context::Context;
use crate::copy_kernel::{CopyKernels, Move};
use crate::error::check;
use crate::handle::from_handle;
use crate::memory_types::Purpose;
use crate::pipeline::Pipeline;
use crate::strided::{self, Place};

/// A pattern is repeated to about this size before it is copied, so that a short fill needs few regions.
const TILE_BYTES: usize = 4096;
const REGIONS_AT_ONCE: usize = 32;

/// It may be dropped, or begun again, only when the device has finished with its commands.
pub(crate) struct Encoder {
    context: Arc<Context>,
    /// A pool for this buffer alone, since resetting a pool is the cheapest way to reuse one.
    pool: vk::CommandPool,
    pub raw: vk::CommandBuffer,
    level: vk::CommandBufferLevel,
    /// The stages that the queue's family has, and their writes and reads.
    scope: (Stages, Access, Access),
    bound: vk::Pipeline,
    /// Patterns, and arguments that do not fit in the push constants.
    constants: Arena,
    packed: Vec<u8>,
}

impl Encoder {
    /// A secondary buffer may be pending several times at once. A primary one is submitted once.
    pub fn new(context: &Arc<Context>, family: u32, level: vk::CommandBufferLevel) -> Result<Self> {
        let mut scope = (Stages::TRANSFER, Access::TRANSFER_WRITE, Access::TRANSFER_READ);
        if context.properties.families[family as usize].queue_flags.contains(vk::QueueFlags::COMPUTE) {
            scope = (scope.0 | Stages::COMPUTE_SHADER, scope.1 | Access::SHADER_WRITE, scope.2 | Access::SHADER_READ);
        }
        // SAFETY: the device has a queue of the family.
        unsafe {
            let pool =
                context.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None);
            let (pool, (raw, bound, packed)) = (check("vkCreateCommandPool", pool)?, Default::default());
            let constants = Arena::new(Purpose::Constants);
            let mut encoder = Self { context: Arc::clone(context), pool, raw, level, scope, bound, constants, packed };
            let request =
                vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level).command_buffer_count(1);
            encoder.raw = check("vkAllocateCommandBuffers", context.allocate_command_buffers(&request))?[0];
            Ok(encoder)
        }
    }

    /// Forgets the commands so far, and starts to record.
    ///
    /// # Safety
    ///
    /// The device has finished with the commands so far.
    pub unsafe fn begin(&mut self) -> Result<()> {
        self.constants.clear();
        self.bound = vk::Pipeline::null();
        let (request, inherited) = (vk::CommandBufferBeginInfo::default(), vk::CommandBufferInheritanceInfo::default());
        let request = match self.level {
            vk::CommandBufferLevel::PRIMARY => request.flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT),
            _ => request.flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE).inheritance_info(&inherited),
        };
        // SAFETY: the caller's promise.
        unsafe {
            check(
                "vkResetCommandPool",
                self.context.reset_command_pool(self.pool, vk::CommandPoolResetFlags::empty()),
            )?;
            check("vkBeginCommandBuffer", self.context.begin_command_buffer(self.raw, &request))
        }
    }
}

/// Each of these needs the encoder to be recording, and what a command names to be valid until the command has ended.
/// One that fails has recorded nothing.
impl Encoder {
    pub unsafe fn end(&mut self) -> Result<()> {
        // SAFETY: the caller's promise.
        check("vkEndCommandBuffer", unsafe { self.context.end_command_buffer(self.raw) })
    }

    /// Makes later commands wait for all earlier ones in the queue, and see what those and any ended work wrote.
    pub unsafe fn barrier(&mut self) {
        let (stages, writes, reads) = self.scope;
        // SAFETY: the caller's promise.
        unsafe { self.barrier_to(stages, writes | reads) }
    }

    /// Lets the host see what earlier commands wrote to mapped memory, once it has waited for them.
    pub unsafe fn show_to_host(&mut self) {
        // SAFETY: the caller's promise.
        unsafe { self.barrier_to(Stages::HOST, Access::HOST_READ | Access::HOST_WRITE) }
    }

    unsafe fn barrier_to(&mut self, stages: Stages, access: Access) {
        let barrier = [vk::MemoryBarrier::default().src_access_mask(self.scope.1).dst_access_mask(access)];
        // SAFETY: the caller's promise.
        unsafe {
            self.context.cmd_pipeline_barrier(self.raw, self.scope.0, stages, Default::default(), &barrier, &[], &[])
        }
    }

    pub unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            pack_arguments(&launch.arguments, |memory| from_handle::<Buffer>(memory.raw()).address, &mut self.packed);
            if self.packed.len() > self.context.properties.push_constant_bytes() as usize {
                let copy = self.constants.store(&self.context, &self.packed)?;
                self.packed.clear();
                self.packed.extend((copy.address + copy.place.start).to_le_bytes());
            }
            self.dispatch(from_handle::<Pipeline>(launch.program.raw()).raw, launch.group_count.map(|it| it as u32));
        }
        Ok(())
    }

    /// Runs a pipeline, with `packed` as its push constants.
    unsafe fn dispatch(&mut self, pipeline: vk::Pipeline, [x, y, z]: [u32; 3]) {
        let Self { context, raw, packed, bound, .. } = self;
        // SAFETY: the caller's promise.
        unsafe {
            if std::mem::replace(bound, pipeline) != pipeline {
                context.cmd_bind_pipeline(*raw, vk::PipelineBindPoint::COMPUTE, pipeline);
            }
            if !packed.is_empty() {
                context.cmd_push_constants(*raw, context.layout, vk::ShaderStageFlags::COMPUTE, 0, packed);
            }
            context.cmd_dispatch(*raw, x, y, z);
        }
    }

    /// Runs the commands of a secondary buffer.
    pub unsafe fn execute(&mut self, secondary: &Self) {
        self.bound = vk::Pipeline::null();
        // SAFETY: the caller's promise.
        unsafe { self.context.cmd_execute_commands(self.raw, &[secondary.raw]) }
    }

    /// Unless the move has few regions, the queue must have compute shaders.
    pub unsafe fn copy(&mut self, kernels: &CopyKernels, work: Move) -> Result<()> {
        if let Some((pipeline, unit)) = kernels.choose(&self.context, &work)? {
            for (arguments, groups) in work.launches(unit) {
                self.packed.clear();
                self.packed.extend(arguments.iter().flat_map(|word| word.to_le_bytes()));
                // SAFETY: the caller's promise.
                unsafe { self.dispatch(pipeline, [groups, 1, 1]) };
            }
            return Ok(());
        }
        let mut regions = work.regions().peekable();
        while regions.peek().is_some() {
            let some: SmallVec<[_; REGIONS_AT_ONCE]> = regions.by_ref().take(REGIONS_AT_ONCE).collect();
            // SAFETY: the caller's promise.
            unsafe { self.context.cmd_copy_buffer(self.raw, work.from.buffer, work.to.buffer, &some) };
        }
        Ok(())
    }

    pub unsafe fn fill(&mut self, kernels: &CopyKernels, fill: &Fill<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        let (buffer, pattern): (&Buffer, _) = (unsafe { from_handle(fill.memory.raw()) }, fill.pattern);
        let place = Place { start: fill.offset as u64, pitch: fill.pitch.map(|pitch| pitch as u64) };
        let ([place], extent) = strided::simplify([place], fill.extent);
        let byte = |index: usize| pattern[index % pattern.len()];
        let is_one_word = (0..pattern.len()).all(|index| byte(index) == byte(index + 4));
        if is_one_word && extent[1] == 1 && (fill.offset | extent[0]).is_multiple_of(4) {
            let word = u32::from_ne_bytes([0, 1, 2, 3].map(byte));
            // SAFETY: the caller's promise.
            unsafe { self.context.cmd_fill_buffer(self.raw, buffer.raw, place.start, extent[0] as u64, word) };
            return Ok(());
        }
        // A multiple of 16 patterns lets the kernel move 16 bytes at a time.
        let repeats = if pattern.len() > TILE_BYTES { 1 } else { (TILE_BYTES / pattern.len()).next_multiple_of(16) };
        let period = extent[0].min(repeats * pattern.len());
        self.packed.clear();
        self.packed.extend(pattern.iter().cycle().take(period));
        let tile = self.constants.store(&self.context, &self.packed)?;
        let from = Area { place: Place { pitch: [0; 2], ..tile.place }, ..tile };
        // SAFETY: the caller's promise, and the encoder keeps the tile.
        unsafe { self.copy(kernels, Move { from, to: buffer.area(place), extent, period }) }
    }
}

impl Drop for Encoder {
    fn drop(&mut self) {
        // SAFETY: the device has finished with the commands.
        unsafe { self.context.destroy_command_pool(self.pool, None) }
    }
}
