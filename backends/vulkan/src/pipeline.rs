//! Compute pipelines: the HAL's programs, and the backend's own kernels.

use std::ffi::CString;
use std::sync::Arc;

use ash::vk;
use falx_hal::{Error, Result};

use crate::arena::Arena;
use crate::command_buffer::CommandBuffer;
use crate::context::Context;
use crate::error::check;
use crate::fence::Fence;
use crate::memory_types::Purpose;
use crate::{binary, module};

pub(crate) struct Pipeline {
    context: Arc<Context>,
    pub raw: vk::Pipeline,
    /// Holds the driver's data for this pipeline alone.
    cache: vk::PipelineCache,
    words: Vec<u32>,
    /// The device addresses of the module's tables, which follow the arguments of each launch.
    pub tables: Vec<u64>,
    _table_memory: Arena,
}

impl Pipeline {
    /// # Safety
    ///
    /// The module is valid and keeps to the ABI. `cached` is empty, or is what this driver made of the module.
    pub unsafe fn new(context: &Arc<Context>, words: Vec<u32>, entry_point: &str, cached: &[u8]) -> Result<Self> {
        let interface = module::inspect(&words, entry_point, &context.properties)?;
        // The memory is coherent, so every later submission to any queue sees these writes.
        let (mut memory, mut tables) = (Arena::new(Purpose::Constants), Vec::new());
        for bytes in &interface.tables {
            let copy = memory.store(context, bytes)?;
            tables.push(copy.address + copy.place.start);
        }
        let name = CString::new(entry_point).map_err(|error| Error::Build(error.to_string()))?;
        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE).name(&name);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        if let Some(size) = context.properties.sub_group_size().filter(|_| interface.uses_sub_groups) {
            stage.flags = vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS;
            required.required_subgroup_size = size;
            if context.properties.can_choose_sub_group_size() {
                stage = stage.push_next(&mut required);
            }
        }
        // SAFETY: the caller's promise, and the device has what the module asks for.
        unsafe {
            let cache =
                context.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(cached), None);
            let cache = check("vkCreatePipelineCache", cache)?;
            let raw = vk::Pipeline::null();
            let mut pipeline = Self { context: Arc::clone(context), raw, cache, words, tables, _table_memory: memory };
            let shader =
                context.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&pipeline.words), None);
            let shader = check("vkCreateShaderModule", shader).map_err(as_build_error)?;
            let request = vk::ComputePipelineCreateInfo::default().stage(stage.module(shader)).layout(context.layout);
            let made = context.create_compute_pipelines(cache, &[request], None).map_err(|(_, code)| code);
            context.destroy_shader_module(shader, None);
            pipeline.raw = check("vkCreateComputePipelines", made).map_err(as_build_error)?[0];
            if context.properties.v1_2.driver_id == vk::DriverId::MESA_LLVMPIPE {
                pipeline.dispatch_nothing()?;
            }
            Ok(pipeline)
        }
    }

    /// Lavapipe compiles a pipeline at its first dispatch, on a thread of its own, and crashes if the process exits
    /// meanwhile. A dispatch of no work-groups gets that done now.
    fn dispatch_nothing(&self) -> Result<()> {
        let (context, queue) = (&self.context, &self.context.queues.compute[0]);
        let mut commands = CommandBuffer::new(context, queue.family, vk::CommandBufferLevel::PRIMARY)?;
        let (mut fence, zeros) = (Fence::new(context)?, vec![0; context.properties.push_constant_bytes() as usize]);
        // SAFETY: the command buffer is new and outlives the wait, and no work-item runs.
        unsafe {
            commands.begin()?;
            context.cmd_bind_pipeline(commands.raw, vk::PipelineBindPoint::COMPUTE, self.raw);
            context.cmd_push_constants(commands.raw, context.layout, vk::ShaderStageFlags::COMPUTE, 0, &zeros);
            context.cmd_dispatch(commands.raw, 0, 1, 1);
            commands.end()?;
            fence.submit(queue, commands.raw)?;
        }
        fence.wait()
    }

    /// # Safety
    ///
    /// If the binary is sound and for this driver, its module is valid and keeps to the ABI.
    pub unsafe fn from_binary(context: &Arc<Context>, binary: &[u8], entry_point: &str) -> Result<Self> {
        let (words, cached) = binary::decode(&context.properties.core, binary)?;
        // SAFETY: the caller's promise.
        unsafe { Self::new(context, words, entry_point, cached) }
    }

    pub fn to_binary(&self) -> Result<Vec<u8>> {
        // SAFETY: the cache is alive.
        let data = check("vkGetPipelineCacheData", unsafe { self.context.get_pipeline_cache_data(self.cache) })?;
        Ok(binary::encode(&self.context.properties.core, &self.words, &data))
    }
}

fn as_build_error(error: Error) -> Error {
    if let Error::Driver(cause) = error { Error::Build(cause) } else { error }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // SAFETY: the work that used the pipeline has ended.
        unsafe {
            self.context.destroy_pipeline(self.raw, None);
            self.context.destroy_pipeline_cache(self.cache, None);
        }
    }
}
