//! Draws particles as points. This is ordinary wgpu, and knows nothing of Falx.

use std::error::Error;

use image::RgbaImage;

use crate::simulation::Particle;

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

pub struct Renderer {
    device: wgpu::Device,
    queue: wgpu::Queue,
    pipeline: wgpu::RenderPipeline,
    target: wgpu::Texture,
}

/// A picture on its way to the host.
pub struct Frame {
    device: wgpu::Device,
    pixels: wgpu::Buffer,
    side: u32,
}

impl Renderer {
    /// The pictures are squares. `side` is a multiple of 64, so that their rows need no padding.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, side: u32) -> Self {
        let module = &device.create_shader_module(wgpu::include_wgsl!("points.wgsl"));
        let particles = wgpu::VertexBufferLayout {
            array_stride: size_of::<Particle>() as u64,
            step_mode: wgpu::VertexStepMode::Vertex,
            attributes: &wgpu::vertex_attr_array![0 => Float32x2],
        };
        let one = wgpu::BlendFactor::One;
        let add = wgpu::BlendComponent { src_factor: one, dst_factor: one, operation: wgpu::BlendOperation::Add };
        let blend = Some(wgpu::BlendState { color: add, alpha: add });
        let options = wgpu::PipelineCompilationOptions { constants: &[("side", side.into())], ..Default::default() };
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: options.clone(),
                buffers: &[Some(particles)],
            },
            primitive: wgpu::PrimitiveState { topology: wgpu::PrimitiveTopology::PointList, ..Default::default() },
            depth_stencil: None,
            multisample: Default::default(),
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: options,
                targets: &[Some(wgpu::ColorTargetState { blend, ..FORMAT.into() })],
            }),
            multiview_mask: None,
            cache: None,
        });
        let target = device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: side, height: side, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        Self { device, queue, pipeline, target }
    }

    /// Submits a frame, and does not wait for it.
    pub fn draw(&self, particles: &wgpu::Buffer) -> Frame {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let view = &self.target.create_view(&Default::default());
        let ops = wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Store };
        let color = wgpu::RenderPassColorAttachment { view, depth_slice: None, resolve_target: None, ops };
        let mut pass = encoder
            .begin_render_pass(&wgpu::RenderPassDescriptor { color_attachments: &[Some(color)], ..Default::default() });
        pass.set_pipeline(&self.pipeline);
        pass.set_vertex_buffer(0, particles.slice(..));
        pass.draw(0..(particles.size() / size_of::<Particle>() as u64) as u32, 0..1);
        drop(pass);

        let side = self.target.width();
        let pixels = self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: u64::from(4 * side * side),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * side), ..Default::default() };
        let to = wgpu::TexelCopyBufferInfo { buffer: &pixels, layout };
        encoder.copy_texture_to_buffer(self.target.as_image_copy(), to, self.target.size());
        self.queue.submit([encoder.finish()]);
        Frame { device: self.device.clone(), pixels, side }
    }
}

impl Frame {
    /// Waits for the picture.
    pub fn read(&self) -> Result<RgbaImage, Box<dyn Error>> {
        // If the mapping fails, so does `get_mapped_range`.
        self.pixels.map_async(wgpu::MapMode::Read, .., drop);
        self.device.poll(wgpu::PollType::wait_indefinitely())?;
        let bytes = self.pixels.get_mapped_range(..)?.to_vec();
        self.pixels.unmap();
        Ok(RgbaImage::from_raw(self.side, self.side, bytes).expect("the buffer has the picture's size"))
    }
}
