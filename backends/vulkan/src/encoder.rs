//! Records the HAL's commands in a command buffer. Recording a command never adds a barrier.

use std::sync::Arc;

use ash::vk::{self, AccessFlags as Access, PipelineStageFlags as Stages};
use falx_hal::{Fill, Launch, Result, pack_arguments};
use smallvec::SmallVec;

use crate::arena::Arena;
use crate::buffer::{Area, Buffer};
use crate::command_buffer::CommandBuffer;
use crate::context::Context;
use crate::copy_kernel::{CopyKernels, Move};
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
    pub commands: CommandBuffer,
    /// The stages that the queue's family has, and their writes and reads.
    scope: (Stages, Access, Access),
    bound: vk::Pipeline,
    /// Patterns, and arguments that do not fit in the push constants.
    constants: Arena,
    packed: Vec<u8>,
}

impl Encoder {
    pub fn new(context: &Arc<Context>, family: u32, level: vk::CommandBufferLevel) -> Result<Self> {
        let mut scope = (Stages::TRANSFER, Access::TRANSFER_WRITE, Access::TRANSFER_READ);
        if context.properties.families[family as usize].queue_flags.contains(vk::QueueFlags::COMPUTE) {
            scope = (scope.0 | Stages::COMPUTE_SHADER, scope.1 | Access::SHADER_WRITE, scope.2 | Access::SHADER_READ);
        }
        let (commands, constants) = (CommandBuffer::new(context, family, level)?, Arena::new(Purpose::Constants));
        Ok(Self {
            context: Arc::clone(context),
            commands,
            scope,
            bound: vk::Pipeline::null(),
            constants,
            packed: Vec::new(),
        })
    }

    /// Forgets the commands so far, and starts to record.
    ///
    /// # Safety
    ///
    /// The device has finished with the commands so far.
    pub unsafe fn begin(&mut self) -> Result<()> {
        self.constants.clear();
        self.bound = vk::Pipeline::null();
        // SAFETY: the caller's promise.
        unsafe { self.commands.begin() }
    }
}

/// Each of these needs the encoder to be recording, and what a command names to be valid until the command has ended.
/// One that fails has recorded nothing.
impl Encoder {
    /// Makes later commands wait for all earlier ones in the queue, and see what those wrote.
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
            self.context.cmd_pipeline_barrier(
                self.commands.raw,
                self.scope.0,
                stages,
                Default::default(),
                &barrier,
                &[],
                &[],
            )
        }
    }

    pub unsafe fn launch(&mut self, launch: &Launch) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let pipeline: &Pipeline = from_handle(launch.program.raw());
            pack_arguments(&launch.arguments, |memory| from_handle::<Buffer>(memory.raw()).address, &mut self.packed);
            for table in &pipeline.tables {
                self.packed.resize(self.packed.len().next_multiple_of(8), 0);
                self.packed.extend(table.to_le_bytes());
            }
            if self.packed.len() > self.context.properties.push_constant_bytes() as usize {
                let copy = self.constants.store(&self.context, &self.packed)?;
                self.packed.clear();
                self.packed.extend((copy.address + copy.place.start).to_le_bytes());
            }
            self.dispatch(pipeline.raw, launch.group_count.map(|it| it as u32));
        }
        Ok(())
    }

    /// Runs a pipeline, with `packed` as its push constants.
    unsafe fn dispatch(&mut self, pipeline: vk::Pipeline, [x, y, z]: [u32; 3]) {
        let Self { context, commands: CommandBuffer { raw, .. }, packed, bound, .. } = self;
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
        unsafe { self.context.cmd_execute_commands(self.commands.raw, &[secondary.commands.raw]) }
    }

    /// Unless the move has few regions and is not local, the queue must have compute shaders.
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
            unsafe { self.context.cmd_copy_buffer(self.commands.raw, work.from.buffer, work.to.buffer, &some) };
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
        let (start, end) = (fill.offset, fill.offset + extent[0]);
        let words = start.next_multiple_of(4)..end & !3;
        if is_one_word && extent[1] == 1 && !words.is_empty() {
            // Vulkan's own fill takes whole words, so the bytes before and after them are copied.
            let word = [0, 1, 2, 3].map(|index| byte(words.start - start + index));
            let tile = (words != (start..end)).then(|| self.constants.store(&self.context, &word)).transpose()?;
            // SAFETY: the caller's promise, and the encoder keeps the tile.
            unsafe {
                for (tile, edge) in tile.into_iter().flat_map(|it| [(it, start..words.start), (it, words.end..end)]) {
                    let [from, to, size] = [edge.start % 4, edge.start, edge.len()].map(|it| it as u64);
                    let region = vk::BufferCopy { src_offset: tile.place.start + from, dst_offset: to, size };
                    if size > 0 {
                        self.context.cmd_copy_buffer(self.commands.raw, tile.buffer, buffer.raw, &[region]);
                    }
                }
                let (offset, size) = (words.start as u64, words.len() as u64);
                self.context.cmd_fill_buffer(self.commands.raw, buffer.raw, offset, size, u32::from_ne_bytes(word));
            }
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
        unsafe { self.copy(kernels, Move { from, to: buffer.area(place), extent, period, is_local: false }) }
    }
}
