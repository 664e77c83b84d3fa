//! `chain` as a bare loop of `clEnqueueNDRangeKernel`, on the first OpenCL device: the least possible cost.

use std::ptr::{null, null_mut};
use std::time::Instant;

use anyhow::{Context as _, Result, anyhow, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const SOURCE: &str =
    "kernel void chain_step(global uint* a, uint k) { size_t i = get_global_id(0); a[i] = a[i] * 3 + k + (uint)i; }";
const LAUNCHES: u32 = 10_000;
const ITEMS: usize = 64;

fn main() -> Result<()> {
    let device = Device::new(*get_all_devices(CL_DEVICE_TYPE_ALL)?.first().context("OpenCL has no device")?);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, SOURCE, "").map_err(|log| anyhow!(log))?;
    let kernel = Kernel::create(&program, "chain_step")?;
    // This calls the raw API, since the safe wrapper makes an event for each launch.
    let api = cl3::load_library().as_ref().map_err(|cause| anyhow!("{cause}"))?;
    let (mut values, mut times, size) = ([0u32; ITEMS], Vec::new(), ITEMS);
    // SAFETY: the arguments are those of the kernel, which stays within the buffer, and the transfers block.
    unsafe {
        let mut buffer = Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, ITEMS, null_mut())?;
        kernel.set_arg(0, &buffer.get())?;
        for _ in 0..8 {
            queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &[0; ITEMS], &[])?;
            let start = Instant::now();
            for k in 0..LAUNCHES {
                kernel.set_arg(1, &k)?;
                let status = api.clEnqueueNDRangeKernel(
                    queue.get(),
                    kernel.get(),
                    1,
                    null(),
                    &size,
                    &size,
                    0,
                    null(),
                    null_mut(),
                );
                ensure!(status == Some(0), "a launch gave {status:?}");
            }
            queue.finish()?;
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
    }
    times[1..].sort_by(f64::total_cmp);
    let checksum: f64 = values.iter().enumerate().map(|(i, &x)| f64::from(x) * (1 + i % 7) as f64).sum();
    println!(r#"{{"workload":"chain","n":{LAUNCHES},"ms":{:.4},"checksum":{checksum:.10e}}}"#, times[4]);
    Ok(())
}
