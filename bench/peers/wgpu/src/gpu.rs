//! Buffers, pipelines and timing on wgpu. Every check that wgpu makes by default stays on.

use bytemuck::Pod;
use wgpu::util::{BufferInitDescriptor, DeviceExt};
use wgpu::{Buffer, BufferUsages, CommandEncoder, ComputePass, Features};

use crate::standalone::{Outcome, checksum, median_ms, rows_of_groups, uniform_values};

const USAGES: BufferUsages = BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

/// The source of a file in `shaders/`, with the functions that they all share.
macro_rules! shader {
    ($name:literal) => {
        concat!(include_str!(concat!("shaders/", $name, ".wgsl")), include_str!("shaders/index.wgsl"))
    };
}
pub(crate) use shader;

pub struct Gpu {
    device: wgpu::Device,
    queue: wgpu::Queue,
}

impl Gpu {
    pub fn open() -> Self {
        let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        let adapter = pollster::block_on(instance.request_adapter(&options)).expect("wgpu found no Vulkan device");
        let descriptor = wgpu::DeviceDescriptor {
            required_features: adapter.features()
                & (Features::IMMEDIATES | Features::SHADER_F64 | Features::SHADER_INT64),
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor)).expect("cannot open the device");
        Self { device, queue }
    }

    /// The size of the largest buffer that a shader can use.
    pub fn most_bytes(&self) -> u64 {
        let limits = self.device.limits();
        limits.max_storage_buffer_binding_size.min(limits.max_buffer_size)
    }

    fn buffer(&self, size: u64, usage: BufferUsages) -> Buffer {
        self.device.create_buffer(&wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false })
    }

    pub fn zeros<T>(&self, n: usize) -> Buffer {
        self.buffer((n * size_of::<T>()) as u64, USAGES)
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Buffer {
        let contents = bytemuck::cast_slice(values);
        self.device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage: USAGES })
    }

    pub fn collect<T: Pod>(&self, values: impl Iterator<Item = T>) -> Buffer {
        self.upload(&values.collect::<Vec<T>>())
    }

    pub fn uniform(&self, n: usize, salt: u32) -> Buffer {
        self.collect(uniform_values(n, salt))
    }

    /// Builds an entry point, and binds the buffers to it in the order of their binding numbers.
    pub fn kernel(&self, source: &str, entry_point: &str, buffers: &[&Buffer]) -> Kernel {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
            entry_point: Some(entry_point),
            compilation_options: Default::default(),
            cache: None,
        });
        self.bind(pipeline, buffers)
    }

    /// The same pipeline, with other buffers.
    pub fn rebind(&self, kernel: &Kernel, buffers: &[&Buffer]) -> Kernel {
        self.bind(kernel.pipeline.clone(), buffers)
    }

    fn bind(&self, pipeline: wgpu::ComputePipeline, buffers: &[&Buffer]) -> Kernel {
        let entries: Vec<wgpu::BindGroupEntry<'_>> = (buffers.iter().zip(0..))
            .map(|(buffer, binding)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let group =
            self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries });
        Kernel { pipeline, group }
    }

    /// Records one command buffer, submits it, and waits for it.
    pub fn run(&self, record: impl FnOnce(&mut CommandEncoder)) {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        record(&mut encoder);
        self.queue.submit([encoder.finish()]);
        self.device.poll(wgpu::PollType::wait_indefinitely()).expect("the device failed");
    }

    /// Times one compute pass, from its recording to its end. `reset` comes before each run, and is not timed.
    pub fn time_after(&self, reset: impl Fn(&mut CommandEncoder), run: impl Fn(&mut ComputePass<'_>)) -> f64 {
        median_ms(&mut (), |()| self.run(&reset), |()| self.run(|encoder| run(&mut begin_pass(encoder))))
    }

    pub fn time(&self, run: impl Fn(&mut ComputePass<'_>)) -> f64 {
        self.time_after(|_| (), run)
    }

    /// A buffer through which the host can read one of the same size.
    pub fn staging(&self, buffer: &Buffer) -> Buffer {
        self.buffer(buffer.size(), BufferUsages::MAP_READ | BufferUsages::COPY_DST)
    }

    /// Runs what `record` records, and then reads `from`, with one submit.
    pub fn read_after<T: Pod>(
        &self,
        record: impl FnOnce(&mut CommandEncoder),
        from: &Buffer,
        staging: &Buffer,
    ) -> Vec<T> {
        self.run(|encoder| {
            record(encoder);
            copy(encoder, from, staging);
            encoder.map_buffer_on_submit(staging, wgpu::MapMode::Read, .., |mapped| mapped.expect("cannot map"));
        });
        let values = bytemuck::cast_slice(&staging.get_mapped_range(..).expect("it has been mapped")).to_vec();
        staging.unmap();
        values
    }

    /// The outcome whose result is these buffers of `T`, end to end.
    pub fn outcome<T: Pod + Into<f64>>(&self, ms: f64, parts: &[Buffer]) -> Outcome {
        let values = parts.iter().flat_map(|part| self.read_after::<T>(|_| (), part, &self.staging(part)));
        Outcome { ms, checksum: checksum(values) }
    }
}

pub fn begin_pass(encoder: &mut CommandEncoder) -> ComputePass<'_> {
    encoder.begin_compute_pass(&Default::default())
}

pub fn copy(encoder: &mut CommandEncoder, from: &Buffer, to: &Buffer) {
    encoder.copy_buffer_to_buffer(from, 0, to, 0, from.size());
}

/// A pipeline and its buffers. Its scalar arguments are immediates, which are Vulkan's push constants.
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    group: wgpu::BindGroup,
}

impl Kernel {
    /// wgpu passes over a pipeline or a bind group that is already set.
    pub fn dispatch(&self, pass: &mut ComputePass<'_>, [x, y]: [u32; 2], scalars: &[u32]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.group, &[]);
        if !scalars.is_empty() {
            pass.set_immediates(0, bytemuck::cast_slice(scalars));
        }
        pass.dispatch_workgroups(x, y, 1);
    }

    /// Dispatches `n` work-items, in groups of 256.
    pub fn each(&self, pass: &mut ComputePass<'_>, n: usize, scalars: &[u32]) {
        self.dispatch(pass, rows_of_groups(n), scalars);
    }

    /// Dispatches a plane of work-items, in groups of 8 rows of 32.
    pub fn each_in_plane(&self, pass: &mut ComputePass<'_>, [height, width]: [usize; 2], scalars: &[u32]) {
        self.dispatch(pass, [width.div_ceil(32) as u32, height.div_ceil(8) as u32], scalars);
    }
}
