//! Computing on a `wgpu` program's own device, and lending it buffers with no copy. It needs the `wgpu` feature.
//!
//! Make the program's instance with [`instance`], request a device from it as usual, and give that to [`Bridge::new`].
//!
//! ```no_run
//! use falx::prelude::*;
//!
//! let instance = falx::wgpu::instance(wgpu::InstanceDescriptor::new_without_display_handle())?;
//! let adapter = pollster::block_on(instance.request_adapter(&Default::default()))?;
//! let (gpu, gpu_queue) = pollster::block_on(adapter.request_device(&Default::default()))?;
//!
//! let bridge = falx::wgpu::Bridge::new(&gpu, &gpu_queue)?;
//! let (queue, points) = (Queue::on(bridge.device())?, Buffer::<[f32; 4]>::new(1000));
//! queue.fill(&points, [0.0, 0.0, 0.0, 1.0])?;
//! bridge.lend(&points, |vertices| {
//!     let encoder = gpu.create_command_encoder(&Default::default());
//!     // Record a pass that draws from `vertices`.
//!     gpu_queue.submit([encoder.finish()]);
//! })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bridge;
mod instance;
mod layer;
mod loan;

pub use bridge::Bridge;
pub use instance::instance;
